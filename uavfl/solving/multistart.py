"""The whole solve of scenarios of one shape, from the first start to the best candidate.

`paths` and `tours` supply the initial paths. docs/background/solving.md states when further starts are tried.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ..algebra.problem import Problem
from ..backend import DEFAULT, FALLBACK, Options, Run, find_backend
from ..model.options import lacking
from ..model.parameters import ScenarioBatch
from ..model.plan import Plan
from ..model.starts import scattered, start_at, start_on
from ..model.structure import structure_of
from ..results.result import SearchReport
from ..scenario.tables import Scenario
from ..util.arrays import Floats
from .candidates import Candidate, best, evaluate_runs, points_of, run_backend, stay_at
from .chunking import chunks
from .diagnosis import diagnose
from .exploration import FEW, first_wave
from .feasibility import LeastViolation, fixed_conflicts, forced_together
from .neighbours import Origin, after_scouts, run_near
from .paths import first_path, path_of, probes
from .saddles import ways_down
from .screening import SAME_MINIMUM, Screening, score_and_point, score_of
from .tours import evenly

CLEARLY_BETTER = 5e-7
"""The chosen backend runs again only if screening lowers the objective by more than this fraction."""
MOST_SADDLES = 5
MOST_KEPT, NEARLY_AS_GOOD = 4, 0.05
"""Up to this many local minima, within this fraction of the best, are kept as starts for a similar problem."""


class MultiStart:
    """After `run`, each member has a candidate, and an entry in `infeasible` if no start led to a feasible plan."""

    def __init__(self, scenarios: Sequence[Scenario], problem: Problem, backend: str | None, options: Options) -> None:
        self.data = ScenarioBatch(scenarios)
        self.batch = self.data.batch(problem)
        self.backend, self.options, self.may_fall_back = backend or DEFAULT, options, backend is None
        self.screening = Screening(self.data, self.batch, options if self.backend == DEFAULT else None)
        self.candidates: list[Candidate] = []
        self.infeasible: dict[int, LeastViolation] = {}
        self.feasible: dict[int, Floats] = {}
        """A feasible point, for the members whose first run failed."""
        self.starts = [1] * len(scenarios)
        self.start_given = False
        self.any_plan = scenarios[0].search.any_plan
        """Whether a member that has a valid plan needs no further starts."""
        self.reports: Sequence[SearchReport | None] = [None] * len(scenarios)
        """How each member's assignment was chosen."""
        self._others: dict[int, list[Candidate]] = {}
        self._unimodal: set[int] = set()
        """The members that are known to have one local minimum."""
        self._multimodal: list[int] | None = None
        """The members that may have several, once that has been judged."""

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
            self.screening.own_starts = start_on(
                np.stack([paths[0] for paths in known], axis=-1), self.data, self.batch
            )
        self.start_given = start is not None
        first = cache(lambda: start_at(start, self.data, self.batch) if start else self.screening.own_starts)
        near = origin.run if start and origin and origin.suits(start, self.batch) else None
        self._begin(first, found, near)
        self._adopt({i: [candidate] for i, candidate in found.items()})
        self._diagnose()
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

    def _begin(self, starts: Callable[[], Floats], found: dict[int, Candidate], near: Run | None) -> None:
        """Give each member its first candidate. The default backend needs no cold run where an optimum is at hand."""
        batch, settled = self.batch, {}
        if any(not limit.ratio.varies for limit in batch.problem.source.limits):
            self.infeasible = fixed_conflicts(batch, starts())
        for i, scenario in enumerate(self.data.scenarios if self.data.scenarios[0].uav.least_gap else ()):
            if shortfall := forced_together(scenario):
                conflicts = "uav.separation", "uav.max_step", "uav.altitude"
                self.infeasible.setdefault(i, LeastViolation(starts()[:, i], shortfall, conflicts))
        if self.infeasible:
            self.candidates = evaluate_runs(self.backend, batch, stay_at(starts(), "it was not needed", None))
            self._retry(self.backend, {i: starts()[:, i] for i in self._open()})
            return
        if self.backend == DEFAULT and not self.options:
            if near:
                found = dict(enumerate(run_near(batch, [near])))
            settled = {i: one for i, one in found.items() if one.status == "optimal"}
            if not (found or self.start_given):
                settled = after_scouts(self.data, batch)
                self._unimodal = set(settled)
        if rest := [i for i in range(batch.members) if i not in settled]:
            batch, points = batch.take(rest), starts().take(rest, axis=1)
            runs = run_backend(self.backend, batch, points, self.options, warm=self.start_given)
            settled |= zip(rest, evaluate_runs(self.backend, batch, runs), strict=True)
        self.candidates = [settled[i] for i in range(len(settled))]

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
        is_finite = np.isfinite(point).all(axis=0)
        return point if is_finite.all() else np.where(is_finite, point, self.screening.own_starts)

    def good_runs(self) -> list[list[Run]]:
        """For each member, the runs to its few best local minima, the best first."""
        runs = [
            [one.run] if one.status == "optimal" else stay_at(point[:, None], "", None)
            for one, point in zip(self.candidates, self.points().T, strict=True)
        ]
        for i, others in self._others.items():
            last = lowest = score_of(self.candidates[i])
            for other in sorted(others, key=score_of):
                score = score_of(other)
                if last + SAME_MINIMUM < score < lowest + NEARLY_AS_GOOD and len(runs[i]) < MOST_KEPT:
                    runs[i], last = [*runs[i], other.run], score
        return runs

    def paths_of(self, runs: list[list[Run]]) -> list[list[Floats]]:
        return list(self.screening.paths_at({i: [run.point for run in its] for i, its in enumerate(runs)}).values())

    def _open(self) -> list[int]:
        return [i for i in range(self.batch.members) if i not in self.infeasible]

    def _unconverged(self) -> list[int]:
        return [i for i in self._open() if self.candidates[i].status != "optimal"]

    def _retry(self, backend: str, starts: dict[int, Floats]) -> None:
        if starts:
            batch, options = self.batch.take(list(starts)), self.options if backend == self.backend else None
            runs = run_backend(backend, batch, np.stack(list(starts.values()), axis=1), options)
            for i, candidate in zip(starts, evaluate_runs(backend, batch, runs), strict=True):
                if candidate.beats(self.candidates[i]) or not len(self.candidates[i].run.history):
                    self.candidates[i] = candidate

    def _maybe_multimodal(self) -> list[int]:
        if self._multimodal is None:
            members = [i for i in self._open() if i not in self._unimodal]
            self._multimodal = self.screening.maybe_multimodal(members, self.candidates)
        return self._multimodal

    def _diagnose(self) -> None:
        failed = [i for i in self._open() if self.candidates[i].status == "failed"]
        for i, least, starts, conclusive in diagnose(self.screening, failed):
            self.starts[i] = starts
            if least.feasible:
                self.feasible[i] = least.point
            elif conclusive:
                self.infeasible[i] = least

    def _explore(self, known: list[list[Floats]] | None, led: set[int]) -> None:
        """Screen the further starts.

        The members in `led` have come from each of their known paths, and so need only the moves between those.
        """
        members = [i for i in self._maybe_multimodal() if not (known and i in led and len(known[i]) == 1)]
        members = [i for i in members if not self.any_plan or self.candidates[i].status == "failed"]
        if not members or find_backend(DEFAULT).refusal(self.batch):
            return
        probed = self._probe([i for i in members if self.candidates[i].status == "optimal"], known)
        if members := [i for i in members if i not in probed or not _agree([self.candidates[i], *probed[i]])]:
            self._screen_all(members, known, led)
        for i, its in probed.items():
            self.starts[i] += len(its)
            self._others[i] = [*self._others.get(i, ()), *its]
        self._adopt(self._others)

    def _probe(self, members: list[int], known: list[list[Floats]] | None) -> dict[int, list[Candidate]]:
        """The runs from each member's `probes` and known paths, if it has probes."""
        if not structure_of(self.data.scenarios[0]).timed_legs:
            return {}
        ends = self.screening.paths_at({i: [self.candidates[i].run.point] for i in members})
        paths = probes([self.data.scenarios[i] for i in members], [ends[i][0] for i in members])
        return self.screening.from_paths(
            {i: its + (known[i] if known else []) for i, its in zip(members, paths, strict=True) if its}
        )

    def _screen_all(self, members: list[int], known: list[list[Floats]] | None, led: set[int]) -> None:
        explorations = self.screening.explorations(members, self.candidates)
        if self.backend != DEFAULT:
            # From the same start, two solvers may end in different local minima.
            first = first_path(self.data)
            for i, one in explorations.items():
                one.wave = [first[..., i], *one.wave] if one.wave else []
        for i, one in explorations.items():
            if known and one.wave:
                one.follow(known[i], instead=i in led)
        screened = self._others = self.screening.in_waves(explorations, self.screening.screen, score_and_point)
        for i in members:
            self.starts[i] = max(len(screened[i]) + (self.backend == DEFAULT), 1)
        # Zones and legs with times of their own make only lengths and times non-convex, and those are not scattered.
        structure = structure_of(self.data.scenarios[0])
        if lacking(structure._replace(no_fly=0, propulsion=structure.zigzags), "convex"):
            leaders = {i: best([self.candidates[i], *screened[i]]).run.point for i in members}
            most = first_wave(self.data.scenarios[0])
            points = {i: evenly(scattered(point, self.batch), most) for i, point in leaders.items()}
            for i, more in self.screening.from_points(points).items():
                screened[i] += more
                self.starts[i] += len(more)

    def _leave_saddles(self) -> None:
        """The first-order conditions also hold at a saddle, where a symmetric start stays."""
        multimodal = self._maybe_multimodal()
        if not (multimodal and self.batch.unknowns.size) or find_backend(DEFAULT).refusal(self.batch):
            return
        for _ in range(MOST_SADDLES):
            members = [i for i in multimodal if self.candidates[i].status == "optimal"]
            if not members:
                return
            starts = ways_down(self.batch.take(members), [self.candidates[i].run for i in members])
            # The two sides run apart, because only a batch of one member keeps its iterates for the history.
            one, other = (
                self.screening.from_points({members[at]: [its[side]] for at, its in starts.items()}) for side in (0, 1)
            )
            multimodal = self._adopt({i: one[i] + other[i] for i in one})

    def _adopt(self, screened: dict[int, list[Candidate]]) -> list[int]:
        """Adopt each member's best screening run if it is better, and return the members that improved.

        Another backend starts afresh from that run's waypoints. It gets the whole point only if it converges to a
        higher local minimum: a backend that stalls must not report the screening run's work as its own.
        """
        if not screened:
            return []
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


def _agree(candidates: list[Candidate]) -> bool:
    scores = [score_of(one) for one in candidates]
    return max(scores) - min(scores) < SAME_MINIMUM
