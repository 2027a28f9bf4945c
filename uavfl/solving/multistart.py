"""The whole solve of scenarios of one shape, from the first start to the best candidate.

`paths` and `tours` supply the initial paths. docs/background/solving.md states when further starts are tried.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import TypeVar

import numpy as np

from ..algebra.axes import Sizes
from ..algebra.batch import Batch
from ..algebra.problem import Problem
from ..backend import DEFAULT, FALLBACK, RESIDUAL_TOLERANCE, Options, Run, find_backend
from ..model.options import lacking
from ..model.parameters import ScenarioBatch
from ..model.plan import Plan
from ..model.starts import scattered, start_at, start_on
from ..model.structure import structure_of
from ..results.result import SearchReport
from ..scenario.tables import Scenario
from ..util.arrays import Floats
from .candidates import Candidate, best, evaluate_runs, points_of, run_backend, stay_at
from .exploration import FEW, Exploration, first_wave
from .feasibility import LeastViolation, fixed_conflicts, least_violations
from .neighbours import Origin, after_scouts, run_near
from .paths import PROBES, effort, first_path, may_have_other_optima, path_of, probes
from .saddles import ways_down
from .tours import evenly

CHUNK_CELLS = 40_000
"""Slots × devices × members in one batch: enough to hide NumPy's call overhead, and few enough for the cache."""

SAME_MINIMUM = 1e-6
"""Screening runs whose log objectives differ by less than this have found the same local minimum."""
CLEARLY_BETTER = 5e-7
"""The chosen backend runs again only if screening lowers the objective by more than this fraction."""
MOST_SADDLES = 5
MOST_KEPT, NEARLY_AS_GOOD = 4, 0.05
"""Up to this many local minima, within this fraction of the best, are kept as starts for a similar problem."""

Found = TypeVar("Found")
Work = Callable[[Batch, Floats], Sequence[Found]]


def chunks(count: int, sizes: Sizes) -> Iterator[slice]:
    """Equal parts of `count` members, of bounded memory."""
    return equal_parts(count, max(1, CHUNK_CELLS // effort(sizes)))


def equal_parts(count: int, most: int) -> Iterator[slice]:
    """The fewest parts of up to `most` items, as even as can be."""
    parts = -(-count // most)
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))


class MultiStart:
    """After `run`, each member has a candidate, and an entry in `infeasible` if no start led to a feasible plan."""

    def __init__(self, scenarios: Sequence[Scenario], problem: Problem, backend: str | None, options: Options) -> None:
        self.data = ScenarioBatch(scenarios)
        self.batch = self.data.batch(problem)
        self.backend, self.options, self.may_fall_back = backend or DEFAULT, options, backend is None
        self.candidates: list[Candidate] = []
        self.infeasible: dict[int, LeastViolation] = {}
        self.feasible: dict[int, Floats] = {}
        """A feasible point, for the members whose first run failed."""
        self.starts = [1] * len(scenarios)
        self.start_given = False
        self.any_plan = False
        """Whether a member that has a valid plan needs no further starts."""
        self.reports: Sequence[SearchReport | None] = [None] * len(scenarios)
        """How each member's assignment was chosen."""
        self._others: dict[int, list[Candidate]] = {}
        self._probed: dict[int, list[Candidate]] = {}
        """The runs from `probes`."""
        self._multimodal: list[int] | None = None
        """The members that may have several local minima, once that has been judged."""

    @cached_property
    def _own_starts(self) -> Floats:
        return start_on(first_path(self.data), self.data, self.batch)

    def run(
        self,
        start: Plan | None,
        known: list[list[Floats]] | None = None,
        found: dict[int, Candidate] | None = None,
        origin: Origin | None = None,
    ) -> None:
        """The first start, the feasibility problem if that fails, further starts, the fallback, and then saddles.

        `known` are each member's good paths from a similar problem. They are among its further starts, or the only
        ones where a run is very slow. With an assignment there are no further starts: its search has tried them.
        `found` are the candidates at which a search for whole counts or for an assignment has ended.
        `origin` is the run that gave the plan `start`.
        """
        scenario, found = self.data.scenarios[0], found or {}
        is_settled = scenario.has_assignment or (known and (first_wave(scenario) or FEW) < FEW)
        if known and is_settled:
            self._own_starts = start_on(np.stack([paths[0] for paths in known], axis=-1), self.data, self.batch)
        self.start_given = start is not None
        first = cache(lambda: start_at(start, self.data, self.batch) if start else self._own_starts)
        near = origin.run if start and origin and origin.suits(start, self.batch) else None
        self._begin(first, found, near, explores=not (start or known or is_settled or self.any_plan))
        self._adopt({i: [candidate] for i, candidate in found.items()})
        self._diagnose([i for i in self._open() if self.candidates[i].status == "failed"])
        if not start:
            self._retry(self.backend, self.feasible)
            if find_backend(self.backend).general and not is_settled:
                self._explore(known, {i for i, one in found.items() if one.status == "optimal"})
        if self.any_plan and all(self.candidates[i].status != "failed" for i in self._open()):
            return
        if self.may_fall_back and self._unconverged() and not find_backend(FALLBACK).refusal(self.batch):
            valid = {i: self.candidates[i].run.point for i in self._open() if self.candidates[i].status == "feasible"}
            # A given start stays the only one, so that the answer shows where that start leads.
            for points in (valid if start else self.feasible | valid, dict(enumerate(first().T))):
                self._retry(FALLBACK, {i: points[i] for i in self._unconverged() if i in points})
        if find_backend(self.backend).general:
            self._leave_saddles()

    def _begin(
        self, starts: Callable[[], Floats], found: dict[int, Candidate], near: Run | None, *, explores: bool
    ) -> None:
        """Give each member its first candidate. The default backend needs no cold run where an optimum is at hand."""
        batch, settled = self.batch, {}
        if any(not limit.ratio.varies for limit in batch.problem.source.limits):
            self.infeasible = fixed_conflicts(batch, starts())
        if self.infeasible:
            self.candidates = evaluate_runs(self.backend, batch, stay_at(starts(), "it was not needed", None))
            self._retry(self.backend, {i: starts()[:, i] for i in self._open()})
            return
        if self.backend == DEFAULT and not self.options:
            if near:
                found = dict(enumerate(run_near(batch, [near])))
            settled = {i: one for i, one in found.items() if one.status == "optimal"}
            settled = settled if found or self.start_given else after_scouts(self.data, batch)
            settled = self._beside_probes() if explores and batch.members == 1 and not found else settled
        if rest := [i for i in range(batch.members) if i not in settled]:
            batch, points = (batch.take(rest), starts()[:, rest]) if settled else (batch, starts())
            runs = run_backend(self.backend, batch, points, self.options, warm=self.start_given)
            settled |= zip(rest, evaluate_runs(self.backend, batch, runs), strict=True)
        self.candidates = [settled[i] for i in range(len(settled))]

    def _beside_probes(self) -> dict[int, Candidate]:
        """The optimum of a lone member's first run, if it is sure to need probes. Beside it they cost little."""
        scenario = self.data.scenarios[0]
        is_sure = lacking(structure_of(scenario), "one_start") and not scenario.no_fly
        if not is_sure or effort(self.batch.sizes) * (1 + PROBES) > CHUNK_CELLS:
            return {}
        first = first_path(self.data)[..., 0]
        if not (paths := probes(scenario, first)):
            return {}

        def side_by_side(batch: Batch, starts: Floats) -> list[Candidate]:
            runs = run_backend(DEFAULT, batch, starts, screening=np.arange(batch.members) > 0)
            return evaluate_runs(DEFAULT, batch, runs)

        candidate, *self._probed[0] = self._on_paths({0: [first, *paths]}, side_by_side)[0]
        return {0: candidate} if candidate.status == "optimal" else {}

    def run_near(self, runs: list[list[Run]]) -> None:
        """In place of `run`: the best run from each member's given runs on similar problems, and nothing more."""
        pairs, found = [(i, run) for i, its in enumerate(runs) for run in its], defaultdict(list)
        for members, its in (zip(*pairs[part], strict=True) for part in chunks(len(pairs), self.batch.sizes)):
            for i, candidate in zip(members, run_near(self.batch.take(members), its), strict=True):
                found[i].append(candidate)
        self.candidates = list(map(best, found.values()))

    def points(self) -> Floats:
        """Where each member ended. For an infeasible one, that is its point of least violation."""
        point = points_of([candidate.run for candidate in self.candidates], self.batch)
        for i, least in self.infeasible.items():
            point[:, i] = least.point
        return np.where(np.isfinite(point).all(axis=0), point, self._own_starts)

    def good_runs(self) -> list[list[Run]]:
        """For each member, the runs to its few best local minima, the best first."""
        runs = [
            [one.run] if one.status == "optimal" else stay_at(point[:, None], "", None)
            for one, point in zip(self.candidates, self.points().T, strict=True)
        ]
        for i, others in self._others.items():
            last = lowest = _outcome(self.candidates[i])[0]
            for other in sorted(others, key=lambda one: _outcome(one)[0]):
                score = _outcome(other)[0]
                if last + SAME_MINIMUM < score < lowest + NEARLY_AS_GOOD and len(runs[i]) < MOST_KEPT:
                    runs[i], last = [*runs[i], other.run], score
        return runs

    def paths_of(self, runs: list[list[Run]]) -> list[list[Floats]]:
        return list(self._paths_at({i: [run.point for run in its] for i, its in enumerate(runs)}).values())

    def surest_start(self) -> Floats:
        """For one scenario, in place of `run`: the initial point that leads to the best optimum, not yet optimised."""
        paths = [first_path(self.data)[..., 0]]
        candidates = self._screen_paths({0: paths})[0]
        if self._maybe_multimodal(candidates):
            explorations = self._explorations([0], candidates)
            candidates += self._in_waves(explorations, self._screen, _outcome)[0]
            paths += explorations[0].tried
        winner = best(candidates)
        winning = [path for path, candidate in zip(paths, candidates, strict=True) if not winner.beats(candidate)]
        if len(winning) == len(paths):
            return self._own_starts
        # From the edge of a basin, another solver may reach a different minimum. The nearest path is safest.
        goal = path_of(self.batch, points_of([winner.run], self.batch))[..., 0]
        nearest = min(winning, key=lambda path: float(np.linalg.norm(path - goal)))
        return start_on(nearest[..., None], self.data, self.batch)

    def _open(self) -> list[int]:
        return [i for i in range(self.batch.members) if i not in self.infeasible]

    def _unconverged(self) -> list[int]:
        return [i for i in self._open() if self.candidates[i].status != "optimal"]

    def _run_from(self, backend: str, batch: Batch, starts: Floats, *, screening: bool = False) -> list[Candidate]:
        options = self.options if backend == self.backend else None
        return evaluate_runs(backend, batch, run_backend(backend, batch, starts, options, screening=screening))

    def _retry(self, backend: str, starts: dict[int, Floats]) -> None:
        if starts:
            again = self._run_from(backend, self.batch.take(list(starts)), np.stack(list(starts.values()), axis=1))
            for i, candidate in zip(starts, again, strict=True):
                if candidate.beats(self.candidates[i]) or not len(self.candidates[i].run.history):
                    self.candidates[i] = candidate

    def _in_batches(
        self, items: dict[int, list[Floats]], work: Callable[[list[int], Floats], Sequence[Found]]
    ) -> dict[int, list[Found]]:
        """Apply `work` to each member's items. It is given a list of members, and their items side by side."""
        pairs = [(i, item) for i, its in items.items() for item in its]
        found: dict[int, list[Found]] = {i: [] for i in items}
        for part in chunks(len(pairs), self.batch.sizes):
            members = [i for i, _ in pairs[part]]
            for i, one in zip(members, work(members, np.stack([x for _, x in pairs[part]], axis=-1)), strict=True):
                found[i].append(one)
        return found

    def _on_paths(self, paths: dict[int, list[Floats]], work: Work[Found]) -> dict[int, list[Found]]:
        """Apply `work` to an initial point on each of each member's paths."""

        def from_paths(members: list[int], paths: Floats) -> Sequence[Found]:
            batch = self.batch.take(members)
            return work(batch, start_on(paths, ScenarioBatch([self.data.scenarios[i] for i in members]), batch))

        return self._in_batches(paths, from_paths)

    def _screen(self, batch: Batch, starts: Floats) -> list[Candidate]:
        return self._run_from(DEFAULT, batch, starts, screening=True)

    def _screen_paths(self, paths: dict[int, list[Floats]]) -> dict[int, list[Candidate]]:
        return self._on_paths(paths, self._screen)

    def _screen_points(self, points: dict[int, list[Floats]]) -> dict[int, list[Candidate]]:
        return self._in_batches(points, lambda members, starts: self._screen(self.batch.take(members), starts))

    def _paths_at(self, points: dict[int, list[Floats]]) -> dict[int, list[Floats]]:
        return self._in_batches(
            points, lambda members, at: list(np.moveaxis(path_of(self.batch.take(members), at), 2, 0))
        )

    def _in_waves(
        self, explorations: dict[int, Exploration], work: Work[Found], outcome: Callable[[Found], tuple[float, Floats]]
    ) -> dict[int, list[Found]]:
        """Run the members' explorations side by side."""
        found: dict[int, list[Found]] = {i: [] for i in explorations}
        while waves := {i: one.wave for i, one in explorations.items() if one.wave}:
            latest = self._on_paths(waves, work)
            self._tell(explorations, {i: list(map(outcome, its)) for i, its in latest.items()})
            for i, its in latest.items():
                found[i] += its
                explorations[i].advance()
        return found

    def _tell(self, explorations: dict[int, Exploration], outcomes: dict[int, list[tuple[float, Floats]]]) -> None:
        for i, ends in self._paths_at({i: [point for _, point in its] for i, its in outcomes.items()}).items():
            for (score, _), end in zip(outcomes[i], ends, strict=True):
                explorations[i].add(score, end)

    def _explorations(self, members: list[int], candidates: Sequence[Candidate]) -> dict[int, Exploration]:
        explorations = {i: Exploration(self.data.scenarios[i], SAME_MINIMUM) for i in members}
        self._tell(explorations, {i: [_outcome(candidates[i])] for i in members})
        for one in explorations.values():
            one.begin()
        return explorations

    def _maybe_multimodal(self, candidates: Sequence[Candidate]) -> list[int]:
        """The members for which another initial point may lead to a better minimum."""
        point = points_of([candidate.run for candidate in candidates], self.batch)
        multimodal = may_have_other_optima(self.data, self.batch, point)
        return [i for i in self._open() if multimodal[i] or candidates[i].status == "failed"]

    def _diagnose(self, members: list[int]) -> None:
        """For members without a valid plan, decide whether the solver failed or the constraints conflict."""
        if not members:
            return
        batch, scenarios = self.batch.take(members), [self.data.scenarios[i] for i in members]
        first = dict(zip(members, least_violations(batch, self._own_starts[:, members]), strict=True))
        multimodal = may_have_other_optima(
            ScenarioBatch(scenarios), batch, np.stack([one.point for one in first.values()], axis=1)
        )
        explorations = {
            i: Exploration(scenario, RESIDUAL_TOLERANCE, with_tours=bool(with_tours))
            for i, scenario, with_tours in zip(members, scenarios, multimodal, strict=True)
            if not first[i].feasible
        }
        others = self._in_waves(explorations, least_violations, _shortfall)
        for i in members:
            found = [first[i], *others.get(i, [])]
            least = min(found, key=lambda item: (not item.feasible, not item.conflicts, item.violation))
            self.starts[i] = len(found)
            # A few runs may break down, as long as none of them got nearer to a plan.
            stalled = [item.violation for item in found if not item.conflicts]
            if least.feasible:
                self.feasible[i] = least.point
            elif 4 * len(stalled) <= len(found) and not any(violation < least.violation for violation in stalled):
                self.infeasible[i] = least

    def _explore(self, known: list[list[Floats]] | None, led: set[int]) -> None:
        """Screening: solve from each further start with `newton`, with the waypoints damped to stay in their basin.

        The members in `led` have come from each of their known paths, and so need only the moves between those.
        """
        members = self._multimodal = self._maybe_multimodal(self.candidates)
        members = [i for i in members if not (known and i in led and len(known[i]) == 1)]
        members = [i for i in members if not self.any_plan or self.candidates[i].status == "failed"]
        if not members or find_backend(DEFAULT).refusal(self.batch):
            return
        alone = self._probe([i for i in members if self.candidates[i].status == "optimal"], known)
        if members := [i for i in members if i not in alone]:
            self._screen_all(members, known, led)
        for i, its in self._probed.items():
            self.starts[i] += len(its)
            self._others[i] = [*self._others.get(i, ()), *its]
        self._adopt(self._others)

    def _probe(self, members: list[int], known: list[list[Floats]] | None) -> set[int]:
        """The members whose `probes` and known paths all lead to the minimum that they have."""
        if not structure_of(self.data.scenarios[0]).timed_legs:
            return set()
        ends = self._paths_at({i: [self.candidates[i].run.point] for i in members})
        paths = {i: its for i, [end] in ends.items() if (its := probes(self.data.scenarios[i], end))}
        if not self._probed:
            self._probed = self._screen_paths({i: its + (known[i] if known else []) for i, its in paths.items()})
        return {i for i in paths if _agree([self.candidates[i], *self._probed[i]])}

    def _screen_all(self, members: list[int], known: list[list[Floats]] | None, led: set[int]) -> None:
        explorations = self._explorations(members, self.candidates)
        if self.backend != DEFAULT:
            # From the same start, two solvers may end in different local minima.
            first = first_path(self.data)
            for i, one in explorations.items():
                one.wave = [first[..., i], *one.wave] if one.wave else []
        for i, one in explorations.items():
            if known and one.wave:
                one.follow(known[i], instead=i in led)
        screened = self._others = self._in_waves(explorations, self._screen, _outcome)
        for i in members:
            self.starts[i] = max(len(screened[i]) + (self.backend == DEFAULT), 1)
        # Zones and legs with times of their own make only lengths and times non-convex, and those are not scattered.
        structure = structure_of(self.data.scenarios[0])
        if lacking(structure._replace(no_fly=0, propulsion=structure.zigzags), "convex"):
            leaders = {i: best([self.candidates[i], *screened[i]]).run.point for i in members}
            most = first_wave(self.data.scenarios[0])
            points = {i: evenly(scattered(point, self.batch), most) for i, point in leaders.items()}
            for i, more in self._screen_points(points).items():
                screened[i] += more
                self.starts[i] += len(more)

    def _leave_saddles(self) -> None:
        """The first-order conditions also hold at a saddle, where a symmetric start stays."""
        multimodal = self._maybe_multimodal(self.candidates) if self._multimodal is None else self._multimodal
        if not (multimodal and self.batch.unknowns.size) or find_backend(DEFAULT).refusal(self.batch):
            return
        for _ in range(MOST_SADDLES):
            members = [i for i in multimodal if self.candidates[i].status == "optimal"]
            if not members:
                return
            batch = self.batch if len(members) == self.batch.members else self.batch.take(members)
            starts = ways_down(batch, [self.candidates[i].run for i in members])
            # The two sides run apart, because only a batch of one member keeps its iterates for the history.
            one, other = (
                self._screen_points({members[at]: [its[side]] for at, its in starts.items()}) for side in (0, 1)
            )
            multimodal = self._adopt({i: one[i] + other[i] for i in one})

    def _adopt(self, screened: dict[int, list[Candidate]]) -> list[int]:
        """Adopt each member's best screening run if it is better, and return the members that improved.

        Another backend starts afresh from that run's waypoints. It gets the whole point only if it converges to a
        higher local minimum: a backend that stalls must not report the screening run's work as its own.
        """
        before = list(self.candidates)
        winners = {i: winner for i, its in screened.items() if its and (winner := best(its)).beats(before[i])}

        def behind() -> list[int]:
            return [i for i, winner in winners.items() if winner.beats(self.candidates[i], by=CLEARLY_BETTER)]

        if self.backend == DEFAULT:
            self.candidates = [winners.get(i, candidate) for i, candidate in enumerate(before)]
        elif winners:
            points = points_of([winners.get(i, candidate).run for i, candidate in enumerate(before)], self.batch)
            afresh = start_on(path_of(self.batch, points), self.data, self.batch)
            self._retry(self.backend, {i: afresh[:, i] for i in behind()})
            self._retry(self.backend, {i: points[:, i] for i in behind() if self.candidates[i].status == "optimal"})
        return [i for i in winners if self.candidates[i] is not before[i]]


def _outcome(candidate: Candidate) -> tuple[float, Floats]:
    return math.inf if candidate.status == "failed" else math.log(candidate.objective), candidate.run.point


def _agree(candidates: list[Candidate]) -> bool:
    scores = [_outcome(one)[0] for one in candidates]
    return max(scores) - min(scores) < SAME_MINIMUM


def _shortfall(least: LeastViolation) -> tuple[float, Floats]:
    """The score and point of a feasibility run. A feasible point scores minus infinity, which ends the search."""
    return -math.inf if least.feasible else least.violation if least.conflicts else math.inf, least.point
