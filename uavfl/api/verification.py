"""Check a plan from any source against the constraints, exactly as it is given."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from operator import attrgetter
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ..algebra.axes import Axes
from ..algebra.batch import Batch
from ..algebra.expression import Expression
from ..backend import VIOLATION_TOLERANCE
from ..model.assignments import rules, with_assignment
from ..model.counts import counts_at, with_counts
from ..model.formulation import formulate
from ..model.parameters import ScenarioBatch
from ..model.parts.zones import distances_from_zones, gaps_between_uavs
from ..model.plan import Plan
from ..model.plans import in_use, unpinned
from ..model.starts import start_at
from ..model.structure import sizes_of, structure_of
from ..results.outcome import Outcome, Outcomes
from ..results.plan_files import PlanSource, read_plan
from ..results.rows import check_rows, objective_rows
from ..scenario.checks import warn_of
from ..scenario.keys import KEYS
from ..scenario.tables import Scenario
from ..solving.driver import checked_scenario, numerics
from ..util import records
from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.objective import ENERGY, ObjectiveKind
from ..util.text import counted, table
from ..util.units import format_quantity
from .solving import solve_any_status

Side = Literal["cap", "floor", "pin"]


@dataclass(frozen=True)
class Violation:
    """A violated constraint, at the place where it is violated most. Values are in SI units."""

    key: str
    """The scenario key that states the constraint."""
    side: Side
    value: float
    limit: float
    excess: float
    """The violation as a fraction of the bound. For x, y and a fixed point, it is a fraction of the area's size."""
    where: str
    count: int
    """How many values break it."""

    def __str__(self) -> str:
        dimension = KEYS[self.key].dimension if self.key in KEYS else "number"
        value, limit = (format_quantity(number, dimension) for number in (self.value, self.limit))
        relation = {"cap": "above", "floor": "below", "pin": "off"}[self.side]
        places = ", ".join(filter(None, [self.where, f"the worst of {self.count:,}" * (self.count > 1)]))
        return f"{value} is {_percent(self.excess)} {relation} {limit}" + f" ({places})" * bool(places)


@dataclass(frozen=True, eq=False)
class Verdict:
    """Print it for a summary."""

    scenario: str
    objective: float = field(metadata=records.IN_UNIT)
    violations: tuple[Violation, ...]
    """The worst first."""
    optimum: float | None = field(metadata=records.IN_UNIT)
    """What `solve` finds for the scenario. None if it finds no plan."""
    optimum_message: str
    outcome: Outcome
    checks: tuple[str, ...]
    objective_kind: ObjectiveKind = field(default=ENERGY, metadata=records.UNSAVED)

    @property
    def valid(self) -> bool:
        return not self.violations

    @property
    def gap(self) -> float | None:
        """How far above the optimum the plan is, as a fraction. A plan that breaks a constraint may well be below."""
        return None if self.optimum is None else self.objective / self.optimum - 1

    def to_dict(self) -> dict[str, Any]:
        return {"valid": self.valid, "gap": self.gap, **records.encode(self, self.objective_kind.suffix)}

    def __str__(self) -> str:
        verdict = "valid" if self.valid else f"not valid: it breaks {counted(len(self.violations), 'limit')}"
        rows = [("Scenario", self.scenario), ("Plan", verdict)]
        rows += [(f"  {violation.key}", str(violation)) for violation in self.violations]
        rows += objective_rows(self.objective_kind, self.objective, self.outcome)
        optimum = "none" if self.optimum is None else self.objective_kind.text(self.optimum)
        rows.append(("Optimum", f"{optimum}: {self.optimum_message}"))
        if self.gap is not None:
            unfair = ", which a plan outside the limits does not earn" * (self.gap < 0 and not self.valid)
            rows.append(("Gap", f"{'+' * (self.gap > 0)}{_percent(self.gap)}{unfair}"))
        return table([*rows, *check_rows(self.checks)])


def _percent(fraction: float) -> str:
    """Three significant digits, and 13,500% rather than 1.35e+04%."""
    return f"{float(f'{100 * fraction:.3g}'):,.9g}%"


class _Check(NamedTuple):
    """`values` and `limits` broadcast together, with a dimension for each of `axes`."""

    key: str
    side: Side
    values: Floats | float
    limits: Floats | float
    axes: tuple[str, ...]
    scale: float | None = None
    uav: int = 0
    """In a fleet, the one that it concerns, from 1."""


def verify(scenario: Scenario, plan: PlanSource) -> Verdict:
    """The true objective of a plan, each constraint that it breaks by more than 1e-6, and its gap to the optimum.

    `plan` is a Plan, a Result, the JSON object of either, or the path of a JSON or .mat file.
    """
    given = read_plan(plan, checked_scenario(scenario), whole=True)
    with numerics():
        # Zones and separation go through auxiliary points, so `_flight` measures those in metres instead.
        flown = _as_flown(scenario, given)
        data, batch = unpinned(replace(flown, no_fly=(), uav=replace(flown.uav, separation=0.0)))
        point = start_at(given, data, batch)
        objective = batch.evaluate([batch.problem.source.objective], point)[0].item()
        outcome = Outcomes(data, batch, point, as_given=True).outcome(0)
        if not np.isfinite(objective + outcome.times.elapsed_s):
            raise BadInput("the plan has no finite energy or time; expected SI units, and the UAV clear of each device")
        checks = [*_bounds(given, scenario), *_limits(batch, point, scenario), *_flight(given, flown)]
        checks += _assignment(given, scenario)
        violations = sorted(filter(None, (_violation(check, scenario) for check in checks)), key=lambda v: -v.excess)
    ours = solve_any_status(scenario)
    warn_of(ours.checks)
    optimum = ours.objective, ours.message
    return Verdict(scenario.name, objective, tuple(violations), *optimum, outcome, ours.checks, ours.objective_kind)


def _as_flown(scenario: Scenario, plan: Plan) -> Scenario:
    """With whole numbers, the counts are those that the plan's η asks for, rounded up."""
    learning, scenario = scenario.learning, with_assignment(scenario, plan.served_by)
    return with_counts(scenario, counts_at(learning, plan.eta)) if learning.whole and plan.eta else scenario


def _bounds(plan: Plan, scenario: Scenario) -> Iterator[_Check]:
    """Each variable's declared bounds and fixed value, which `unpinned` leaves out, on the plan's own numbers."""
    data, sizes = ScenarioBatch([scenario]), sizes_of(scenario)
    for name, columns in formulate(structure_of(scenario)).fields.items():
        if plan.get(name) is None:
            continue
        values = np.reshape(plan.get(name), (*sizes.shape(columns[0].axes), len(columns)))
        if plan.served_by is not None:
            values = np.where(in_use(columns, plan.served_by, scenario), values, np.nan)
        limited: dict[tuple[str, Side, int], dict[int, Expression]] = defaultdict(dict)
        for i, one in enumerate(columns):
            for side, bound in zip(get_args(Side), (one.upper, one.lower, one.fixed), strict=True):
                if bound and (key := _stated_key(bound.key or name, scenario)):
                    limited[key, side, one.uav][i] = bound.value
        for (key, side, uav), bounds in limited.items():
            limits = np.concatenate(np.broadcast_arrays(*data.evaluate(list(bounds.values()))), axis=2)
            # A length that may be 0 is measured against the area.
            scale = scenario.area.side if columns[0].signed and key != "uav.altitude" else None
            axes = _along(columns[0].axes, key), "device", "coordinate"
            yield _Check(key, side, values[:, :, list(bounds)], limits, axes, scale, uav)


def _stated_key(key: str, scenario: Scenario) -> str | None:
    """A path is also fixed by `uav.position`, or by a step limit that leaves no slack, which has its own check."""
    if key == "uav.path" and scenario.inputs and "uav.position" in scenario.inputs.values:
        return "uav.position"
    return None if key == "uav.path" and scenario.uav.path is None else key


def _along(axes: Axes, key: str) -> str:
    return "slot" if Axes.LEG not in axes else "step" if key == "uav.max_step" else "leg"


def _flight(plan: Plan, scenario: Scenario) -> Iterator[_Check]:
    """The distance from each zone's centre along whole legs, and a whole round for each waypoint."""
    uav = scenario.uav
    if scenario.no_fly:
        each = zip(scenario.each_uav, plan.uav_m.reshape(uav.slots, -1, 3).swapaxes(0, 1), strict=True)
        distances = np.array([distances_from_zones(*pair) for pair in each])
        yield _Check("no_fly", "floor", distances, scenario.clearances, ("UAV", "leg", "zone"))
    if uav.least_gap:
        yield _Check("uav.separation", "floor", gaps_between_uavs(uav, plan.uav_m), uav.least_gap, ("leg", "pair"))
    if structure_of(scenario).rounds_dealt:
        yield _Check("learning.rounds", "floor", scenario.learning.rounds or 0, uav.slots, ())


def _assignment(plan: Plan, scenario: Scenario) -> Iterator[_Check]:
    for rule in () if plan.served_by is None else rules(scenario, plan.served_by):
        yield _Check(
            rule.key,
            "pin" if rule.exact else "floor",
            rule.values.astype(float),
            np.asarray(rule.limits, float),
            rule.axes,
        )


def _limits(batch: Batch, point: Floats, scenario: Scenario) -> Iterator[_Check]:
    """The problem's own constraints, each a ratio to the cap that its key states. Any other is a ratio to 1."""
    problem = batch.problem.source
    as_bounds = {one.upper.key for one in problem.variables if one.upper and one.per}
    hidden = {one.unknown for one in problem.variables if one.field is None}
    # `start_at` satisfies exactly the constraints that define an auxiliary variable.
    limits = [
        limit
        for limit in problem.limits
        if limit.key not in as_bounds and not (limit.defines and hidden.intersection(limit.ratio.unknowns))
    ]
    ratios = batch.evaluate([limit.plain or limit.ratio for limit in limits], point)
    for limit, ratio in zip(limits, ratios, strict=True):
        cap = _cap(limit.key, scenario)
        # The constraints that the UAVs have in turn share a key.
        same = [other for other in limits if other.key == limit.key]
        uav = same.index(limit) + 1 if len(same) == scenario.uav.count > 1 else 0
        axes = _along(limit.ratio.axes, limit.key), "device"
        yield _Check(limit.key, "cap", cap * ratio[:, :, 0], cap, axes, uav=uav)


def _cap(key: str, scenario: Scenario) -> Floats | float:
    with suppress(AttributeError):
        if key in KEYS and isinstance(cap := attrgetter(key)(scenario), float | np.ndarray):
            return cap
    return 1.0


def _violation(check: _Check, scenario: Scenario) -> Violation | None:
    values, limits = np.broadcast_arrays(check.values, check.limits)
    beyond = values - limits
    excess = {"cap": beyond, "floor": -beyond, "pin": abs(beyond)}[check.side] / (check.scale or limits)
    # A device without the constraint has an infinite cap, and so an excess of NaN, which is never counted.
    broken = excess > VIOLATION_TOLERANCE
    if not broken.any():
        return None
    worst = np.unravel_index(np.where(broken, excess, 0).argmax(), excess.shape)
    places = [f"UAV {check.uav}"] * bool(check.uav) + [
        _place(axis, int(i), scenario) for axis, i, n in zip(check.axes, worst, excess.shape, strict=True) if n > 1
    ]
    value, limit, most = (float(array[worst]) for array in (values, limits, excess))
    return Violation(check.key, check.side, value, limit, most, ", ".join(places), int(broken.sum()))


def _place(axis: str, index: int, scenario: Scenario) -> str:
    if axis == "pair":
        return "UAVs {} and {}".format(*list(combinations(range(1, scenario.uav.count + 1), 2))[index])
    if axis == "coordinate":
        return "xyz"[index]
    return f"{axis} {scenario.devices.names[index] if axis == 'device' else index + 1}"
