"""For each bound that alone can make an infeasible scenario feasible, find the value that just does so.

Cheap feasibility problems find the edge, where the least violation reaches 0, for one choice of waypoints and integer
counts. Full solves then check both sides of that edge. If one finds a plan on the infeasible side, the search continues
from that plan's waypoints and counts.
"""

import math
from dataclasses import replace
from itertools import islice, product

from ...backend import DEFAULT, find_backend
from ...model.assignments import Choices, with_assignment
from ...model.counts import Counts, candidate_counts, counts_at, relaxed, rounds_buy_time, with_counts
from ...model.formulation import formulate
from ...model.parameters import ScenarioBatch
from ...model.structure import sizes_of, structure_of
from ...results.result import Explanation, Result
from ...scenario.inputs import Inputs
from ...scenario.tables import Scenario
from ...solving.exploration import first_wave
from ...solving.tours import all_extra_paths, evenly
from ...util.arrays import Floats
from ..certify.relaxation import violation_bound
from .adjustable import AdjustableBound, adjustable_bounds, eta_steps
from .trials import FeasibilityProblem, FeasibilityResult, Steps, run_together
from .values import overridden

MAX_CELLS = 10_000
"""Slots × devices. The search costs tens of solves, and nobody should wait minutes to hear that there is no plan."""
SHARPNESS = 1e-3
"""A remedy works when eased by this fraction, and not when tightened by it."""

# The remaining constants are log steps: logarithms of the factor by which a bound changes.
_PRECISION = 4e-5
_MARGIN = 4e-5
"""A remedy lies this far beyond the edge, so that the feasible set has an interior."""
_FIRST, _LEAP, _FARTHEST = 0.01, math.log(1e3), math.log(1e15)
_FIRST_WITH_ROUNDS = 0.3
_FURTHER = (4e-4, 4e-3, 0.04, 0.4)
"""Where to look if a solve finds no plan at the edge."""
_MOST_TRIALS, _MOST_RESTARTS, _MOST_STEPS, _MOST_NUDGES = 60, 8, 100, 20
_NEIGHBOURS, _PATHS = (1, 2, 3, 4, 6, 10, 20, 60), 2
"""Other counts are sought this far each way among the candidates, on this many of the best paths."""
_WORTH_A_PROOF = 2000
"""Paths × slots × devices. Fewer are screened in less time than a proof takes."""


def explain_conflict(scenario: Scenario, choices: Choices) -> Explanation:
    inputs = scenario.inputs
    if inputs is None:
        return Explanation()
    problem = formulate(structure_of(scenario))
    if scenario.uav.slots * scenario.devices.count > MAX_CELLS:
        return Explanation(advice=(f"none are sought beyond {MAX_CELLS:,} slots × devices",))
    if reason := find_backend(DEFAULT).refusal(ScenarioBatch([scenario]).batch(problem)):
        return Explanation(advice=(f"they need the backend {DEFAULT}, but {reason}",))
    bounds = list(adjustable_bounds(scenario, inputs, problem))
    values = run_together([_BoundSearch(bound, inputs, choices).remedy() for bound in bounds])
    cures: dict[str, tuple[AdjustableBound, float]] = {}
    found = [(bound, value) for bound, value in zip(bounds, values, strict=True) if value]
    for bound, value in sorted(found, key=lambda cure: cure[0].log_step(cure[1])):
        cures.setdefault(bound.key, (bound, value))
    return Explanation(
        remedies={key: value for key, (_, value) in cures.items()},
        advice=tuple(bound.advice(value) for bound, value in cures.values())
        or ("none, as no one limit can cure it alone",),
    )


class _BoundSearch:
    """The search for the smallest change of one bound that makes the scenario feasible."""

    def __init__(self, bound: AdjustableBound, inputs: Inputs, choices: Choices) -> None:
        self.bound, self.inputs = bound, inputs
        self.counts, self.served_by = choices
        self.path: Floats | None = None

    def remedy(self) -> Steps[float | None]:
        bound = self.bound
        tried, edge = yield from self._edge(math.inf)
        if edge == math.inf:
            far = bound.value(tried)
            if not ((yield from self._screened(far)) and (yield from self._solves(far))[0]):
                return None
            _, edge = yield from self._edge(tried)
        if self.counts and bound.key == "learning.eta":
            return (yield from self._integer_eta(bound.value(edge)))
        for _ in range(_MOST_RESTARTS):
            value = bound.value(edge + _MARGIN * (edge > 0))
            eased, tighter = (value * (1 + way * SHARPNESS) for way in (bound.way, -bound.way))
            works: list[bool] | None
            if bound.log_step(tighter) < 0:
                works = yield from self._solves(value, eased)
            elif self.counts and "learning.eta" not in self.inputs.values:
                # Showing by a solve that no pair of counts has a plan can take a hundred times as long as this.
                works = None if (yield from self._other_counts(tighter)) else (yield from self._solves(value, eased))
            else:
                *works, too_easy = yield from self._solves(value, eased, tighter)
                works = None if too_easy else works
            if works is not None:
                return value if all(works) else (yield from self._beyond(edge))
            _, edge = yield from self._edge(bound.log_step(tighter))
        return (yield from self._bisected(0, edge))

    def _edge(self, good: float) -> Steps[tuple[float, float]]:
        """The largest infeasible log step and the smallest feasible one. `good` is known to be feasible.

        A convex violation lies above its extended secants, so the secant method approaches from the infeasible side.
        """
        missed: list[tuple[float, float]] = []
        log_step, wall = 0.0, math.inf
        for _ in range(_MOST_TRIALS):
            miss = yield from self._violation(log_step)
            if miss <= 0:
                good = log_step
            elif math.isfinite(miss):
                missed.append((log_step, miss))
            else:
                wall = log_step
            if not missed:
                return 0, good
            bad, end, root = missed[-1][0], min(good, wall), _secant(missed)
            hopeless = end == math.inf and root > _FARTHEST and bad >= _LEAP
            if hopeless or end - bad <= (_PRECISION if good <= wall else _FIRST):
                break
            log_step = min(root + _PRECISION / 4, bad + _LEAP)
            if log_step > end - _PRECISION / 2:
                log_step = end - 0.9 * _PRECISION if abs(log_step - end) < _PRECISION else (bad + end) / 2
        return missed[-1][0], good

    def _violation(self, log_step: float) -> Steps[float]:
        """The least log violation at this step. It is infinite where the value is not a valid input."""
        scenario = self._at(self.bound.value(log_step))
        if scenario is None:
            return math.inf
        if self.counts:
            on_eta = self.bound.key == "learning.eta"
            scenario = relaxed(scenario, scenario.learning.eta) if on_eta else with_counts(scenario, self.counts)
        reached: list[FeasibilityResult] = yield [FeasibilityProblem(scenario, self.path)]
        return reached[0].miss

    def _screened(self, value: float) -> Steps[list[Floats]]:
        """The most promising initial paths at this value. The counts may be fractional, which is a relaxation."""
        scenario = self._at(value)
        if scenario is None:
            return []
        fractional, paths = relaxed(scenario, scenario.learning.eta), all_extra_paths(scenario)
        # A solve, too, tries only a few of them where legs take time. Zones part the paths, so all are kept there.
        paths = paths if scenario.no_fly else evenly(paths, first_wave(scenario))
        # Most keys cannot cure a conflict. One convex problem often proves that, in place of a run from every path.
        if len(paths) * sizes_of(scenario).cells >= _WORTH_A_PROOF and violation_bound(fractional) > SHARPNESS:
            return []
        reached: list[FeasibilityResult] = yield [FeasibilityProblem(fractional, path) for path in [*paths, None]]
        return [path for miss, path in sorted(reached, key=lambda one: one.miss)[:_PATHS] if miss < SHARPNESS]

    def _other_counts(self, value: float) -> Steps[bool]:
        """Whether a plan exists with integer counts near the present ones. If so, the search adopts the best."""
        paths, scenario = (yield from self._screened(value)), self._at(value)
        if not (paths and scenario and self.counts):
            return False
        candidates = candidate_counts(scenario, self.counts.rounds)
        here = int(candidates[:, 0].searchsorted(self.counts.rounds))
        near = [here + way * offset for offset in _NEIGHBOURS for way in (1, -1)]
        pairs = [self.counts, *(Counts(*candidates[i].tolist()) for i in near if 0 <= i < len(candidates))]
        choices = list(product(pairs, [self.path, *paths]))
        reached: list[FeasibilityResult] = yield [
            FeasibilityProblem(with_counts(scenario, pair), path) for pair, path in choices
        ]
        best = min(range(len(choices)), key=lambda i: reached[i].miss)
        if reached[best].miss <= 0:
            self.counts, self.path = choices[best]
        return reached[best].miss <= 0

    def _integer_eta(self, fractional: float) -> Steps[float | None]:
        """The η that works lies at a step near or beyond that for fractions, unless rounding up buys time."""
        way, scenario = self.bound.way, self._at(fractional)
        assert scenario
        before = _FIRST_WITH_ROUNDS if rounds_buy_time(scenario) else _FIRST
        steps = eta_steps(scenario.learning, self.bound.value(max(self.bound.log_step(fractional) - before, 0)), way)
        etas = list(islice(steps, _MOST_STEPS))
        pairs = (counts_at(scenario.learning, eta) for eta in etas)
        reached: list[FeasibilityResult] = yield [
            FeasibilityProblem(with_counts(scenario, pair), self.path) for pair in pairs
        ]
        for eta, (miss, _) in zip(etas, reached, strict=True):
            if miss <= 0:
                sides = yield from self._solves(*(eta * (1 + side * SHARPNESS) for side in (0, way, -way)))
                if sides == [True, True, False]:
                    return eta
        return None

    def _at(self, value: float) -> Scenario | None:
        scenario = overridden(self.inputs, self.bound.key, value)
        return scenario and with_assignment(scenario, self.served_by)

    def _solves(self, *values: float) -> Steps[list[bool]]:
        """Whether `solve` finds a plan at each value. Later feasibility problems start from the last plan."""
        scenarios = [self._at(value) for value in values]
        results: list[Result] = yield [_for_any_plan(scenario) for scenario in scenarios if scenario]
        for result in results:
            if result.plan and result.outcome:
                self.path, self.served_by = result.plan.uav_m.reshape(len(result.plan.uav_m), -1), result.plan.served_by
                self.counts = self.counts and Counts(
                    round(result.outcome.rounds), round(result.outcome.local_iterations)
                )
        planned = (result.plan is not None for result in results)
        return [scenario is not None and next(planned) for scenario in scenarios]

    def _beyond(self, edge: float) -> Steps[float | None]:
        for further in _FURTHER:
            if (yield from self._solves(self.bound.value(edge + further)))[0]:
                return (yield from self._bisected(edge, edge + further))
        return None

    def _bisected(self, bad: float, good: float) -> Steps[float | None]:
        """Bisection with full solves. It is slow, but does not assume convexity."""
        bound = self.bound
        while abs(bound.value(good) / bound.value(bad) - 1) > SHARPNESS / 2:
            middle = (bad + good) / 2
            bad, good = (bad, middle) if (yield from self._solves(bound.value(middle)))[0] else (middle, good)
        # Near the edge, a search for an assignment finds a plan at one value and may miss it at the next.
        value, works = bound.value(good), True
        for _ in range(_MOST_NUDGES):
            [eased_works] = yield from self._solves(eased := value * (1 + bound.way * SHARPNESS))
            if works and eased_works:
                return value
            value, works = eased, eased_works
        return None


def _for_any_plan(scenario: Scenario) -> Scenario:
    """The solve runs as it will for the user, but only up to its first plan."""
    return replace(scenario, served_by=None, search=replace(scenario.search, any_plan=True))


def _secant(missed: list[tuple[float, float]]) -> float:
    """The log step at which the secant through the last two violations reaches 0."""
    if len(missed) == 1:
        return _FIRST
    (before, larger), (log_step, miss) = missed[-2:]
    return log_step + miss * (log_step - before) / (larger - miss) if larger > miss else math.inf
