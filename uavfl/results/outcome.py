"""What a plan leads to, read off the model's named quantities."""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import repeat

import numpy as np

from ..algebra.axes import Axes
from ..algebra.batch import Batch
from ..algebra.problem import of_uav
from ..model.parameters import ScenarioBatch
from ..model.plan import Plan
from ..model.plans import by_member, plans_and_commands
from ..model.replay import Totals
from ..model.starts import exact
from ..util import records
from ..util.arrays import Floats
from ..util.objective import ENERGY

_BY_DEVICE = ("training_energy", "upload_energy", "circuit_energy", "overhead_energy", "download_energy")


@dataclass(frozen=True, eq=False)
class Energy:
    """Over the whole training. The arrays have one entry per device."""

    training_j: Floats
    upload_j: Floats
    circuit_j: Floats
    overhead_j: Floats
    download_j: Floats
    """Spent by the UAV."""
    propulsion_j: float
    uav_weight: float
    """The objective counts the UAV's energy this many times. It is 1 if the objective is not the energy."""
    time_cost_j: float
    """The time weight times the elapsed time."""
    custom_j: float
    """What a user's model adds to the objective."""
    total_j: float = math.nan
    """All that the devices and the UAVs spend, with no weights and no cost of time."""
    by_uav_j: Floats | None = field(default=None, metadata=records.OPTIONAL)
    """In a fleet, what each UAV spends on its downloads and its flight."""

    def __post_init__(self) -> None:
        if math.isnan(self.total_j):
            total = sum(spent.sum() for spent in (*self.by_device.values(), self.download_j)) + self.propulsion_j
            object.__setattr__(self, "total_j", float(total))

    @property
    def by_device(self) -> dict[str, Floats]:
        """What each device spends itself, by kind."""
        kinds = ("training", "upload", "circuit", "overhead")
        return {kind: getattr(self, f"{kind}_j") for kind in kinds}

    @property
    def in_objective(self) -> dict[str, float]:
        """The kinds that are not 0, with the UAV's weighted. They add up to an objective that is the energy."""
        totals = {kind: float(spent.sum()) for kind, spent in self.by_device.items()}
        totals["download"] = self.uav_weight * float(self.download_j.sum())
        totals["propulsion"] = self.uav_weight * self.propulsion_j
        totals |= {"time cost": self.time_cost_j, "custom": self.custom_j}
        return {kind: total for kind, total in totals.items() if total}


@dataclass(frozen=True, eq=False)
class Times:
    """All but `elapsed_s` are for one round."""

    elapsed_s: float
    round_s: Floats
    """One entry per slot, with any wait for the UAV."""
    training_s: Floats
    """One entry per device."""
    upload_s: Floats
    """Shape (slots, devices). It is 0 where a device sits out."""
    download_s: Floats | None


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the plan leads to."""

    rounds: float
    local_iterations: float
    energy: Energy
    times: Times
    uplink_sinr: Floats
    """Shape (slots, devices)."""
    speed_m_s: Floats
    """On each leg, from the start, between waypoints and to the end: its straight length in 3-D over its time.

    In a fleet it has a column for each UAV.
    """
    hover_rounds: Floats | None = field(default=None, metadata=records.OPTIONAL)
    """If the UAV hovers, the rounds at each waypoint."""
    ground_speed_m_s: Floats | None = field(default=None, metadata=records.OPTIONAL)
    """If the UAV may loiter, its speed over the ground on each leg, with any circles."""

    @property
    def slot_rounds(self) -> Floats:
        """The rounds in each slot."""
        slots = len(self.times.round_s)
        return np.full(slots, self.rounds / slots) if self.hover_rounds is None else self.hover_rounds

    @property
    def totals(self) -> Totals:
        energy = self.energy
        devices = float(sum(spent.sum() for spent in energy.by_device.values()))
        return Totals(self.times.elapsed_s, energy.total_j, devices)


def plans_and_outcomes(
    data: ScenarioBatch, batch: Batch, point: Floats, *, as_given: bool = False
) -> list[tuple[Plan, Plan, Outcome]]:
    """For each member: the plan, the commands that give it, and its outcome.

    Unless the point is to be taken `as_given`, each variable that has an exact value is set to that first.
    """
    return Outcomes(data, batch, point if as_given else exact(point, batch)).members


class Outcomes:
    """Those of a whole batch, as arrays with the members first. A study reads the arrays, and needs no objects."""

    def __init__(self, data: ScenarioBatch, batch: Batch, point: Floats) -> None:
        problem, self._data, self._batch = batch.problem.source, data, batch
        quantities, reported = dict(problem.quantities), [one for one in problem.variables if one.field]
        if "leg_time" in quantities:
            quantities["hover_rounds"] = problem.named["rounds_per_slot"]
        self._flown = {name: node for name, node in problem.named.items() if name.startswith("leg_flown")}
        if self._flown:
            quantities |= self._flown | {"leg_time": problem.named["leg_time"]}
        found = batch.evaluate([*(one.value for one in reported), *quantities.values()], point)
        self._variables, self._quantities = dict(zip(reported, found, strict=False)), quantities
        self._values = dict(zip(quantities, found[len(reported) :], strict=True))
        self._served = data.served_by.transpose(2, 0, 1) > 0 if data.scenarios[0].schedule else None

    def read(self, name: str, axes: Axes = Axes.NONE) -> Floats:
        """A quantity that the scenario lacks is 0."""
        if name not in self._values:
            return by_member(np.zeros((1, 1, 1)), axes, self._batch)
        return by_member(self._values[name], axes | self._quantities[name].axes, self._batch)

    def columns(self, field: str) -> list[Floats]:
        """Of a field of the plan, such as x, y and z for each UAV. There are none if the plan lacks it."""
        variables = self._batch.problem.source.fields.get(field, ())
        return [by_member(self._variables[one], one.axes, self._batch) for one in variables]

    @cached_property
    def energy(self) -> dict[str, Floats]:
        """By the fields of `Energy`, in their order."""
        by_device = [self.read(name, Axes.DEVICE) for name in _BY_DEVICE]
        by_device = by_device if self._served is None else [spent * self._served.any(axis=1) for spent in by_device]
        propulsion = self._of_uavs("propulsion_energy").reshape(self._batch.members, -1).sum(axis=1)
        is_energy = self._batch.problem.source.objective_kind == ENERGY
        weight = np.where(is_energy, self._data["objective.uav_weight"], 1.0)
        time_cost = self.read("elapsed") * self._data["objective.time_weight"] * is_energy
        on_devices, on_uavs = np.sum(by_device[:-1], axis=(0, 2)), by_device[-1].sum(axis=1) + propulsion
        known = on_devices + weight * on_uavs + time_cost
        custom = self.read("objective") - known if is_energy else np.zeros_like(known)
        custom[np.abs(custom) < 1e-12 * known] = 0
        values = [*by_device, propulsion, weight, time_cost, custom, on_devices + on_uavs]
        values += [self._of_uavs("uav_energy")] if self._batch.problem.source.uav_count > 1 else []
        return dict(zip((item.name for item in fields(Energy)), values, strict=False))

    @cached_property
    def members(self) -> list[tuple[Plan, Plan, Outcome]]:
        """See `plans_and_outcomes`."""
        read, of_uavs, of_links, values = self.read, self._of_uavs, self._of_links, self._values
        energies = map(Energy, *(its.tolist() if its.ndim == 1 else its for its in self.energy.values()))
        phases = read("round_time", Axes.SLOT), read("training_time", Axes.DEVICE), of_links("upload_time")
        download = of_links("download_time") if "download_time" in values else repeat(None)
        times = map(Times, read("elapsed").tolist(), *phases, download)
        counts = read("rounds").tolist(), read("local_iterations").tolist()
        flight = (
            of_uavs("reported_speed", Axes.LEG),
            read("hover_rounds", Axes.SLOT) if "hover_rounds" in values else repeat(None),
            (of_uavs("leg_flown", Axes.LEG).T / read("leg_time", Axes.LEG).T).T if self._flown else repeat(None),
        )
        outcomes = map(Outcome, *counts, energies, times, np.expm1(of_links("uplink_efficiency")), *flight)
        return list(zip(*plans_and_commands(self._data, self._batch, self._variables), outcomes, strict=True))

    def _of_uavs(self, name: str, axes: Axes = Axes.NONE) -> Floats:
        """With a last axis for the UAVs of a fleet."""
        if (count := self._batch.problem.source.uav_count) == 1:
            return self.read(name, axes)
        return np.stack([self.read(of_uav(name, i), axes) for i in range(1, count + 1)], axis=-1)

    def _of_links(self, name: str) -> Floats:
        found = self.read(name, Axes.SLOT | Axes.DEVICE)
        return found if self._served is None else found * self._served
