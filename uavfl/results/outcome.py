"""What a plan leads to, read off the model's named quantities."""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from ..algebra.axes import Axes
from ..algebra.batch import Batch
from ..algebra.expression import Expression
from ..algebra.problem import MARK, Variable, of_uav
from ..model.parameters import ScenarioBatch
from ..model.plan import Plan
from ..model.plans import by_member, plan_arrays, row_of
from ..model.replay import Totals
from ..model.starts import exact
from ..util import records
from ..util.arrays import Floats
from ..util.objective import ENERGY

_BY_DEVICE = ("training_energy", "upload_energy", "circuit_energy", "overhead_energy", "download_energy")
_READ = {
    *_BY_DEVICE,
    *("objective", "propulsion_energy", "uav_energy", "rounds", "local_iterations", "uplink_efficiency"),
    *("elapsed", "round_time", "training_time", "upload_time", "download_time"),
    *("leg_time", "leg_flown", "reported_speed"),
}
"""The quantities that an outcome is made of."""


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


class Outcomes:
    """Those of a whole batch, with its plans, as arrays with the members first. Each is worked out when first read.

    A study reads the arrays, and needs no objects. Results keep this, so it holds no scenario and no traced code.
    """

    def __init__(self, data: ScenarioBatch, batch: Batch, point: Floats, *, as_given: bool = False) -> None:
        """Unless the point is to be taken `as_given`, each variable that has an exact value is set to that."""
        first, self._problem = data.scenarios[0], batch.problem.source
        self._batch, self._point = batch.posing(batch.problem), point if as_given else exact(point, batch)
        self._weights = data["objective.uav_weight"], data["objective.time_weight"]
        self._deviations = {one.deviation: data[one.deviation] for one in self._problem.variables if one.deviation}
        self._served_by = data.served_by.transpose(2, 0, 1) if first.has_assignment else None
        self._served = self._served_by > 0 if first.schedule and self._served_by is not None else None

    def plan(self, member: int) -> Plan:
        return self._plan_from(self._plans, member)

    def commands(self, member: int) -> Plan:
        """What to ask of the hardware in order to get the plan."""
        return self._plan_from(self._commands, member)

    def outcome(self, member: int) -> Outcome:
        energy, times, counts, rest = ([row_of(its, member) for its in group] for group in self._outcomes)
        return Outcome(counts[0], counts[1], Energy(*energy), Times(*times), *rest)

    def read(self, name: str, axes: Axes = Axes.NONE) -> Floats:
        """A quantity that the scenario lacks is 0."""
        if name not in self._values:
            assert name.partition(MARK)[0] in _READ, f"{name} is never evaluated, so it would always be 0"
            return by_member(np.zeros((1, 1, 1)), axes, self._batch)
        values, own = self._values[name]
        return by_member(values, axes | own, self._batch)

    def columns(self, field: str) -> list[Floats]:
        """Of a field of the plan, such as x, y and z for each UAV. There are none if the plan lacks it."""
        variables = self._problem.fields.get(field, ())
        return [by_member(self._variables[one], one.axes, self._batch) for one in variables]

    @cached_property
    def energy(self) -> dict[str, Floats]:
        """By the fields of `Energy`, in their order."""
        by_device = [self.read(name, Axes.DEVICE) for name in _BY_DEVICE]
        by_device = by_device if self._served is None else [spent * self._served.any(axis=1) for spent in by_device]
        propulsion = self._of_uavs("propulsion_energy").reshape(self._batch.members, -1).sum(axis=1)
        is_energy = self._problem.objective_kind == ENERGY
        weight = np.where(is_energy, self._weights[0], 1.0)
        time_cost = self.read("elapsed") * self._weights[1] * is_energy
        on_devices, on_uavs = np.sum(by_device[:-1], axis=(0, 2)), by_device[-1].sum(axis=1) + propulsion
        known = on_devices + weight * on_uavs + time_cost
        custom = self.read("objective") - known if is_energy else np.zeros_like(known)
        custom[np.abs(custom) < 1e-12 * known] = 0
        values = [*by_device, propulsion, weight, time_cost, custom, on_devices + on_uavs]
        values += [self._of_uavs("uav_energy")] if self._problem.uav_count > 1 else []
        return dict(zip((item.name for item in fields(Energy)), values, strict=False))

    def _evaluate(self, expressions: list[Expression]) -> list[Floats]:
        """On a batch of its own, whose intermediate values are then freed."""
        with np.errstate(all="ignore"):
            return self._batch.posing(self._batch.problem).evaluate(expressions, self._point)

    @cached_property
    def _variables(self) -> dict[Variable, Floats]:
        reported = [one for one in self._problem.variables if one.field]
        return dict(zip(reported, self._evaluate([one.value for one in reported]), strict=True))

    @cached_property
    def _values(self) -> dict[str, tuple[Floats, Axes]]:
        named = self._problem.named
        nodes = {name: node for name, node in self._problem.quantities.items() if name.partition(MARK)[0] in _READ}
        if "leg_time" in nodes:
            nodes["hover_rounds"] = named["rounds_per_slot"]
        if flown := {name: node for name, node in named.items() if name.startswith("leg_flown")}:
            nodes |= flown | {"leg_time": named["leg_time"]}
        found = zip(nodes.items(), self._evaluate(list(nodes.values())), strict=True)
        return {name: (values, node.axes) for (name, node), values in found}

    @cached_property
    @np.errstate(all="ignore")
    def _plans(self) -> dict[str, Any]:
        return plan_arrays(self._batch, self._variables)

    @cached_property
    @np.errstate(all="ignore")
    def _commands(self) -> dict[str, Any]:
        return plan_arrays(self._batch, self._variables, self._deviations)

    def _plan_from(self, arrays: dict[str, Any], member: int) -> Plan:
        values = {field: row_of(its, member) for field, its in arrays.items()}
        return Plan.of(values if self._served_by is None else values | {"served_by": self._served_by[member].copy()})

    @cached_property
    @np.errstate(all="ignore")
    def _outcomes(self) -> list[list[Floats | None]]:
        """The fields of `Energy`, those of `Times`, and those of `Outcome` that come before and after them."""
        read, of_uavs, of_links, values = self.read, self._of_uavs, self._of_links, self._values
        times = read("elapsed"), read("round_time", Axes.SLOT), read("training_time", Axes.DEVICE)
        loiters = any(name.startswith("leg_flown") for name in values)
        return [
            list(self.energy.values()),
            [*times, of_links("upload_time"), of_links("download_time") if "download_time" in values else None],
            [read("rounds"), read("local_iterations")],
            [
                np.expm1(of_links("uplink_efficiency")),
                of_uavs("reported_speed", Axes.LEG),
                read("hover_rounds", Axes.SLOT) if "hover_rounds" in values else None,
                (of_uavs("leg_flown", Axes.LEG).T / read("leg_time", Axes.LEG).T).T if loiters else None,
            ],
        ]

    def _of_uavs(self, name: str, axes: Axes = Axes.NONE) -> Floats:
        """With a last axis for the UAVs of a fleet."""
        if (count := self._problem.uav_count) == 1:
            return self.read(name, axes)
        return np.stack([self.read(of_uav(name, i), axes) for i in range(1, count + 1)], axis=-1)

    def _of_links(self, name: str) -> Floats:
        found = self.read(name, Axes.SLOT | Axes.DEVICE)
        return found if self._served is None else found * self._served
