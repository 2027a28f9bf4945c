"""A checked scenario in SI units: one frozen class for each table of the file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal

import numpy as np

from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.units import ROUNDING
from .geography import Place
from .inputs import Inputs
from .readers.mat_scenarios import write_scenario

Access = Literal["shared", "tdma", "fdma"]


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
    """Fixed waypoints, shape (slots, 3). The file's `position` is repeated for every slot."""
    start: tuple[float, float] | None
    end: tuple[float, float] | None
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
            return float(self.path[:, 2].min()), float(self.path[:, 2].max())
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
    inputs: Inputs | None = field(default=None, init=False, repr=False)
    """What `load` varies. `dataclasses.replace` drops it, so that a change made that way is never silently undone."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write one .mat file, device table included, that `uavfl.load` reads back exactly. `model` is not saved."""
        if self.inputs is None:
            raise BadInput(f"{self.name}: only a scenario that came unchanged from `load` can be saved")
        write_scenario(self.inputs, self.devices.names, path)
