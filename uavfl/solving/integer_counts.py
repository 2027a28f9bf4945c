"""Choose the integer numbers of rounds and local iterations. The default backend does this for every backend.

It is a cutting-plane search. With the waypoints fixed, the logarithm of the objective is convex in those of the counts,
and so is that of the least violation. The multipliers of each solved pair therefore bound all the other pairs.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..algebra.batch import Batch
from ..backend import DEFAULT, RESIDUAL_TOLERANCE, VIOLATION_TOLERANCE, Run
from ..model.counts import Counts, candidate_counts, counts_at, relaxed, rounds_buy_time, rounds_in_slots, with_counts
from ..model.formulation import Model, formulate
from ..model.layouts import changed_alike
from ..model.plan import Plan
from ..model.starts import start_on
from ..model.structure import sizes_of, structure_of
from ..scenario.tables import Scenario, Search
from ..util.arrays import Floats
from ..util.errors import BadInput
from .candidates import Candidate, multipliers_of, points_of
from .chunking import CHUNK_CELLS, chunks, effort, equal_parts
from .feasibility import violation_runs
from .multistart import MultiStart
from .neighbours import carried

MOST_WAVES = 30
MOST_STRETCHES = 32
"""Each elasticity costs an evaluation of the whole problem. So on a long path, neighbouring slots share one."""
_FACTOR = 1 + 1e-6
_FLIGHT_MARGIN = 0.5
"""In flight, rounds also set the legs' times, which is not convex. A predicted change may be off by this fraction."""
_DEALING_MARGIN = 0.25
"""Moving rounds between slots has a linear estimate and a strict but weak bound. This is the bound's weight."""


def chooses_counts(scenario: Scenario) -> bool:
    return scenario.learning.whole and scenario.learning.local_factor is not None and not scenario.learning.eta


class Leads(NamedTuple):
    """What the search found on the way: each member's good paths, its number of starts, and its best candidate."""

    paths: list[list[Floats]] | None = None
    starts: Sequence[int] = ()
    found: dict[int, Candidate] | None = None


def settle_counts(
    scenarios: Sequence[Scenario], known: list[list[Floats]] | None = None, start: Plan | None = None
) -> tuple[Sequence[Scenario], Leads]:
    """The scenarios with their best integer counts filled in."""
    first = scenarios[0]
    if not first.learning.whole or first.learning.local_factor is None:
        return scenarios, Leads()
    if any(
        getattr(first.model or Model, law, None) is not getattr(Model, law) for law in ("rounds", "local_iterations")
    ):
        raise BadInput("learning.whole needs the standard laws for the rounds and the local iterations")
    if first.learning.eta:
        return [with_counts(one, counts_at(one.learning, one.learning.eta or 0)) for one in scenarios], Leads()
    # Even if any plan will do, the first fractional one may lead to no whole one.
    fractional = _search(changed_alike(scenarios, lambda one: replace(relaxed(one, None), search=Search())))
    fractional.run(start, known)
    [rounds] = fractional.batch.evaluate([fractional.batch.problem.source.quantities["rounds"]], fractional.points())
    runs = fractional.good_runs()
    paths = fractional.paths_of(runs)
    searches = [_PairSearch(one, around) for one, around in zip(scenarios, rounds.ravel().tolist(), strict=True)]
    # Fractional counts are a relaxation, unless whole rounds are dealt to the slots.
    active = [i for i, search in enumerate(searches) if i not in fractional.infeasible or search.in_slots is not None]
    for _ in range(MOST_WAVES):
        wave = [(i, pair) for i in active for pair in searches[i].next_pairs()]
        for part in (wave[part] for part in chunks(len(wave), sizes_of(first))):
            solve = _search([searches[i].scenario_at(pair) for i, pair in part])
            solve.run_near([[carried(run, fractional.batch, solve.batch) for run in runs[i]] for i, _ in part])
            _learn_from(solve, [(searches[i], pair) for i, pair in part], [paths[i] for i, _ in part])
        active = list(dict(wave))
    found = {i: search.found[search.best] for i, search in enumerate(searches) if search.best in search.found}
    return [search.scenario_at(search.best) for search in searches], Leads(paths, fractional.starts, found)


class _PairSearch:
    """What is known of one scenario's pairs of counts, which are numbered by rising rounds."""

    def __init__(self, scenario: Scenario, around: float) -> None:
        self.scenario, self.pairs = scenario, candidate_counts(scenario, around)
        dealt = scenario.uav.fewest_rounds > 1
        self.in_slots = rounds_in_slots(self.pairs[:, 0], scenario.uav.slots) if dealt else None
        # Rounds beyond those that the iterations need seldom pay, unless they buy time.
        self._likely = (np.diff(self.pairs[:, 1], prepend=0) != 0) | rounds_buy_time(scenario)
        self.best = int(np.where(self._likely, np.abs(self.pairs[:, 0] - around), np.inf).argmin())
        self._cost = math.inf, math.inf
        """Of the best pair: the logarithm of its violation, which is 0 if it has a plan, and that of its objective."""
        self._least = np.full((2, len(self.pairs)), -np.inf)
        """Lower bounds on both for every pair."""
        self.found: dict[int, Candidate] = {}
        self._untried = np.ones(len(self.pairs), bool)

    def scenario_at(self, pair: int) -> Scenario:
        return with_counts(self.scenario, Counts(*self.pairs[pair].tolist()))

    def next_pairs(self) -> list[int]:
        """On each side of the best pair: the nearest that may beat it, and later also the middle one of those."""
        is_first = self._untried.all()
        hopeful = np.flatnonzero(
            (self._likely if is_first else self._untried)
            & (self._least[0] <= VIOLATION_TOLERANCE)
            & (self._least[1] < self._cost[1] - 1e-9)
        )
        sides = hopeful[hopeful < self.best][::-1].tolist(), hopeful[hopeful > self.best].tolist()
        chosen = {side[at] for side in sides if side for at in (0, 0 if is_first else len(side) // 2)}
        pairs = sorted(chosen | {self.best} if is_first else chosen)
        self._untried[pairs] = False
        return pairs

    def record(self, pair: int, has_plan: bool, value: float, elasticities: Floats | None) -> None:
        """`value` is the logarithm of the objective, or else of the violation. Elasticities need a converged run."""
        cost = (0.0, value) if has_plan else (max(value, 1e-300), math.inf)
        if cost < self._cost:
            self.best, self._cost = pair, cost
        if elasticities is None:
            return
        change = np.log(self.pairs / self.pairs[pair]) @ elasticities[:2]
        if self.in_slots is not None and (total := (by_slot := np.maximum(elasticities[2:], 0)).sum()):
            ratios = self.in_slots / self.in_slots[pair]
            estimate, strict = total * np.log(ratios @ by_slot / total), np.log(ratios) @ by_slot
            change += estimate + _DEALING_MARGIN * (strict - estimate)
        if self.scenario.uav.serve == "flying":
            change -= _FLIGHT_MARGIN * np.abs(change)
        np.maximum(self._least[int(has_plan)], value + change, out=self._least[int(has_plan)])


def _search(scenarios: Sequence[Scenario]) -> MultiStart:
    return MultiStart(scenarios, formulate(structure_of(scenarios[0])), None, {})


def _learn_from(solve: MultiStart, pairs: list[tuple[_PairSearch, int]], paths: list[list[Floats]]) -> None:
    failed = [i for i, candidate in enumerate(solve.candidates) if candidate.status == "failed"]
    solved = [i for i in range(len(pairs)) if i not in failed]
    for i in solved:
        pairs[i][0].found[pairs[i][1]] = solve.candidates[i]
    if solved:
        runs, residuals = [solve.candidates[i].run for i in solved], [solve.candidates[i].residual for i in solved]
        _record([pairs[i] for i in solved], True, solve.batch.take(solved), runs, residuals)
    if failed:
        starts = start_on(np.stack([its[0] for its in paths], axis=-1), solve.data, solve.batch)
        batch, ends = violation_runs(DEFAULT, solve.batch.take(failed), starts[:, failed], {"tolerance": 3e-6})
        residuals = batch.first_order_residual(points_of(ends, batch), multipliers_of(ends, batch)).tolist()
        _record([pairs[i] for i in failed], False, batch, ends, residuals)


def _record(
    pairs: list[tuple[_PairSearch, int]], has_plan: bool, batch: Batch, runs: Sequence[Run], residuals: list[float]
) -> None:
    values, elasticities = _elasticities(batch, points_of(runs, batch), multipliers_of(runs, batch))
    for i, (search, pair) in enumerate(pairs):
        search.record(pair, has_plan, values[i], elasticities[:, i] if residuals[i] <= RESIDUAL_TOLERANCE else None)


def _elasticities(batch: Batch, point: Floats, multipliers: Floats) -> tuple[list[float], Floats]:
    """Each member's log objective, and its elasticities by the rounds, the iterations, and any dealt rounds by slot."""
    dealt = batch.parameters.get("slots.rounds")
    stretches = [] if dealt is None else list(equal_parts(len(dealt), -(-len(dealt) // MOST_STRETCHES)))
    # Each copy of the batch but the first has one value changed.
    changes = [None, *((name, slice(None)) for name in ("learning.rounds", "learning.local_iterations"))]
    changes += [("slots.rounds", stretch) for stretch in stretches]
    objectives, lagrangians = [], []
    for part in equal_parts(len(changes), max(1, CHUNK_CELLS // (effort(batch.sizes) * batch.members))):
        members = np.tile(np.arange(batch.members), len(changes[part]))
        parameters = {name: values.take(members, axis=-1) for name, values in batch.parameters.items()}
        for copy, change in enumerate(changes[part]):
            if change and change[0] in parameters:
                parameters[change[0]][change[1], :, copy * batch.members : (copy + 1) * batch.members] *= _FACTOR
        objective, rows, _ = Batch(batch.problem, batch.sizes, parameters, len(members)).values(point[:, members])
        objectives.append(objective)
        lagrangians.append((objective + (multipliers[:, members] * rows).sum(axis=0)).reshape(-1, batch.members))
    found = np.concatenate(lagrangians)
    found = (found[1:] - found[0]) / math.log(_FACTOR)
    if dealt is not None:
        shares = (dealt[stretch, 0] / dealt[stretch, 0].sum(axis=0) for stretch in stretches)
        found = np.concatenate([found[:2], *map(np.multiply, found[2:], shares)])
    return objectives[0][: batch.members].tolist(), found
