"""A checked scenario in SI units: one frozen class for each table of the file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Literal

import numpy as np

from ..util.arrays import Floats, Indices
from ..util.errors import BadInput
from ..util.units import ROUNDING
from .geography import Place
from .inputs import Inputs
from .readers.mat_scenarios import write_scenario

Access = Literal["shared", "tdma", "fdma"]
Point = tuple[float, float, float]


@dataclass(frozen=True)
class Area:
    """The square that the UAV stays in. Where the UAV is not confined, it is the square around the site."""

    size: float | None
    """None if the UAV is not confined."""
    origin: tuple[float, float] = (0.0, 0.0)
    """The south-west corner."""
    extent: float | None = None
    """The side of the square around the site, if there is no `size`."""
    ground: float | None = None
    """The take-off level above the sea, if the heights were given from the sea."""
    centre: Place | None = None
    """On a site that was given in degrees, the point from which x counts east and y north."""

    @property
    def side(self) -> float:
        return self.size or self.extent or 0.0

    @property
    def corners(self) -> Floats:
        """The south-west corner and the north-east one, as rows."""
        return np.add(self.origin, [[0.0], [self.side]])

    def distance_to(self, points: Floats) -> Floats:
        """From the square to each row of (x, y). It is 0 inside."""
        distance: Floats = np.hypot(*(points - points.clip(*self.corners)).T)
        return distance


@dataclass(frozen=True, eq=False)
class Uav:
    slots: int
    altitude: tuple[float, float] | None
    """Lowest and highest, equal for one height. None only if `path` is given."""
    path: Floats | None
    """Fixed waypoints, in the shape of `Plan.uav_m`. The file's `position` is repeated for every slot."""
    start: tuple[float, float] | None
    end: tuple[float, float] | None
    """In a fleet, these and their heights are the first UAV's. `each` gives those of the others."""
    max_step: float | None
    max_power: float | None
    power_deviation: float
    max_speed: float | None
    battery: float | None
    serve: Literal["hovering", "flying"] | None = None
    """None where flight takes no time, as in the papers' model."""
    loiter_radius: float = 0.0
    start_height: float = 0.0
    end_height: float = 0.0
    reserve: float | None = None
    """What the twin keeps in the battery. None stands for its default."""

    count: int = 1
    separation: float = 0.0
    starts: tuple[Point, ...] = ()
    ends: tuple[Point, ...] = ()
    """In a fleet, the x, y and height for each UAV, if they are given."""

    @property
    def each(self) -> list["Uav"]:
        """Each UAV of the fleet by itself."""
        return [self] if self.count == 1 else list(map(self._alone, range(self.count)))

    def _alone(self, index: int) -> "Uav":
        own: dict[str, Any] = {} if self.path is None else {"path": self.path[:, index]}
        for key, points in (("start", self.starts), ("end", self.ends)):
            own |= {key: points[index][:2], f"{key}_height": points[index][2]} if points else {}
        return replace(self, count=1, starts=(), ends=(), **own)

    @property
    def least_gap(self) -> float:
        """Between any two UAVs, with room for both to circle. It is 0 if they may meet."""
        return self.separation + 2 * self.loiter_radius if self.separation and self.count > 1 else 0.0

    def clearance(self, zone: "Zone") -> float:
        """The least distance of its path from a zone's centre, with room to circle."""
        return zone.radius + self.loiter_radius

    @property
    def fewest_rounds(self) -> int:
        """With whole counts, a UAV that hovers stays for a round or more at each waypoint."""
        return self.slots if self.serve == "hovering" else 1

    @property
    def top_speed(self) -> float:
        """Without a limit, a speed that no rotary-wing craft reaches."""
        return self.max_speed or 100.0

    @property
    def has_legs(self) -> bool:
        return self.slots > 1 or self.start is not None or self.end is not None

    @property
    def heights(self) -> tuple[float, float]:
        """The lowest and the highest at which it may fly."""
        if self.path is not None:
            return float(self.path[..., 2].min()), float(self.path[..., 2].max())
        assert self.altitude
        return self.altitude

    def straight_path(self, height: float) -> Floats:
        """Evenly spaced waypoints between the start and the end, shape (slots, 3)."""
        assert self.start and self.end
        return np.linspace((*self.start, height), (*self.end, height), self.slots + 2)[1:-1]


@dataclass(frozen=True)
class Zone:
    """A circle that the UAV may not enter at any height."""

    centre: tuple[float, float]
    radius: float


@dataclass(frozen=True)
class Propulsion:
    """A rotary-wing craft, as in Zeng, Xu & Zhang."""

    weight: float
    air_density: float
    disc_area: float
    tip_speed: float
    solidity: float
    fuselage_drag: float
    profile_drag: float
    induced_correction: float
    induced_velocity: float


@dataclass(frozen=True)
class Sight:
    """Al-Hourani et al.'s law for the chance of a line of sight, and the losses with and without one, as ratios."""

    a: float
    b: float
    los_loss: float
    nlos_loss: float


@dataclass(frozen=True)
class Radio:
    access: Access
    bandwidth: float
    noise_density: float
    """In W/Hz. Noise that the file gives as a power is spread over the whole band."""
    reference_gain: float
    path_loss_exponent: float
    sight: Sight | None
    fading_margin: float
    """The fraction of the mean gain that a link can count on. 1 without fading."""
    interference_margin: float
    """The same for an uplink on a shared band, whose interference fades too."""
    free_shares: bool
    broadcast: bool
    cancellation: bool


@dataclass(frozen=True)
class Learning:
    """Either `local_factor` is given, or both `rounds` and `local_iterations` are."""

    upload: float
    download: float | None
    local_factor: float | None
    round_factor: float
    eta: float | None
    rounds: float | None
    local_iterations: float | None
    whole: bool
    overhead_energy: float
    """Of each device in each round."""
    overhead_time: float

    def whole_rounds(self, eta: float) -> int:
        """The fewest that η allows. A rounding error must not cost a whole round."""
        return max(math.ceil(self.round_factor / (1 - eta) * (1 - ROUNDING)), math.floor(self.round_factor) + 1)


@dataclass(frozen=True)
class Deadline:
    total: float | None
    round: float | None


@dataclass(frozen=True)
class Objective:
    time_weight: float
    uav_weight: float
    minimise: Literal["energy", "time", "worst-device"] = "energy"

    @property
    def counts_uav(self) -> bool:
        """Whether the UAV's energy is a part of it."""
        return self.minimise == "energy" and self.uav_weight > 0


@dataclass(frozen=True)
class Schedule:
    """How many devices take part in each slot, and in how many slots each device must."""

    per_round: int
    min_slots: int


@dataclass(frozen=True)
class Search:
    """How the solve chooses who is served by which UAV."""

    method: str = "full"
    budget: int | None = None
    """The most solves. None leaves that to the scenario's size."""
    seed: int = 0
    any_plan: bool = False
    """Whether it ends at the first valid plan, which is all that a check of a remedy needs."""


@dataclass(frozen=True, eq=False)
class Devices:
    """Read-only arrays with one entry per device. An absent floor is 0 and an absent cap is infinite.

    A floor that fixes a value equals its cap exactly.
    """

    names: tuple[str, ...]
    position: Floats
    """Shape (devices, 3), with heights from the take-off level."""
    cycles: Floats
    """CPU cycles per local iteration."""
    capacitance: Floats
    min_cpu: Floats
    max_cpu: Floats
    min_power: Floats
    max_power: Floats
    mean_power: Floats
    battery: Floats
    circuit_power: Floats
    decode_order: Floats
    """With cancellation, the lowest is decoded first, and equals go by their order in the table."""
    cpu_deviation: Floats
    power_deviation: Floats
    uav: Floats | None = None
    """The only UAV that may serve each device, from 1, or 0 for any. None if no device is bound to one."""

    @property
    def count(self) -> int:
        return len(self.names)


@dataclass(frozen=True, eq=False)
class Scenario:
    """Everything that defines one problem. Make one with `uavfl.load`."""

    name: str
    area: Area
    uav: Uav
    radio: Radio
    learning: Learning
    deadline: Deadline
    objective: Objective
    devices: Devices
    propulsion: Propulsion | None
    custom: Mapping[str, float | tuple[Any, ...]]
    """The numbers of the `custom` table."""
    model: type | None
    """A subclass of `uavfl.extend.Model` that stands in for the standard one."""
    no_fly: tuple[Zone, ...] = ()
    schedule: Schedule | None = None
    """None if every device takes part in every slot."""
    search: Search = Search()
    served_by: Indices | None = None
    """The assignment, as in `Plan`, once it is chosen. A solve keeps one that is set here."""
    inputs: Inputs | None = field(default=None, init=False, repr=False)
    """What `load` varies. `dataclasses.replace` drops it, so that a change made that way is never silently undone."""
    _unmoved = None  # No field: `dataclasses.replace` must drop it, and a study's hash must not see it.

    @property
    def unmoved(self) -> "Scenario":
        """The scenario from which `moved` made this one, or else itself. The two differ only in the devices' x and y.

        So whatever does not depend on those is worked out once for all the layouts of a study.
        """
        return self._unmoved or self

    def moved(self, position: Floats) -> "Scenario":
        """With the devices at other places, at the same heights. Nothing is checked."""
        position.flags.writeable = False
        scenario = replace(self, devices=replace(self.devices, position=position))
        object.__setattr__(scenario, "_unmoved", self.unmoved)
        return scenario

    @property
    def devices_per_round(self) -> int:
        return self.schedule.per_round if self.schedule else self.devices.count

    @property
    def has_assignment(self) -> bool:
        """Whether a plan must say who is served by which UAV."""
        return self.uav.count > 1 or self.schedule is not None

    @property
    def clearances(self) -> Floats:
        """The least distance of a path from the centre of each zone."""
        return np.array([self.uav.clearance(zone) for zone in self.no_fly])

    @property
    def each_uav(self) -> list["Scenario"]:
        """The scenario of each UAV by itself, for whatever concerns only its flight."""
        return [self] if self.uav.count == 1 else [replace(self, uav=one, served_by=None) for one in self.uav.each]

    def save(self, path: str | PathLike[str]) -> None:
        """Write one .mat file, device table included, that `uavfl.load` reads back exactly. `model` is not saved."""
        if self.inputs is None:
            raise BadInput(f"{self.name}: only a scenario that came unchanged from `load` can be saved")
        write_scenario(self.inputs, self.devices.names, path)
