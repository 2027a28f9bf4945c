"""Run the members of a batch from many starts each.

Screening solves with `newton`, with the waypoints damped so that each start leads to the local minimum near it.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..algebra.batch import Batch
from ..backend import DEFAULT, Options
from ..model.parameters import ScenarioBatch
from ..model.starts import start_on
from ..util.arrays import Floats
from .candidates import Candidate, best, evaluate_runs, points_of, run_backend
from .chunking import chunks
from .exploration import Exploration
from .paths import first_path, may_have_other_optima, path_of

SAME_MINIMUM = 1e-6
"""Screening runs whose log objectives differ by less than this have found the same local minimum."""

Found = TypeVar("Found")
Work = Callable[[Batch, Floats], Sequence[Found]]
ByMember = dict[int, list[Found]]


class Screening:
    def __init__(self, data: ScenarioBatch, batch: Batch, options: Options | None = None) -> None:
        self.data, self.batch, self.options = data, batch, options

    @cached_property
    def own_starts(self) -> Floats:
        """Each member's first start."""
        return start_on(first_path(self.data), self.data, self.batch)

    def part(self, members: list[int]) -> tuple[ScenarioBatch, Batch]:
        """Of these members, which may repeat."""
        if (batch := self.batch.take(members)) is self.batch:
            return self.data, batch
        return ScenarioBatch([self.data.scenarios[i] for i in members]), batch

    def screen(self, batch: Batch, starts: Floats) -> list[Candidate]:
        return evaluate_runs(DEFAULT, batch, run_backend(DEFAULT, batch, starts, self.options, screening=True))

    def from_paths(self, paths: ByMember[Floats]) -> ByMember[Candidate]:
        return self.on_paths(paths, self.screen)

    def from_points(self, points: ByMember[Floats]) -> ByMember[Candidate]:
        return self._in_batches(points, lambda members, starts: self.screen(self.batch.take(members), starts))

    def on_paths(self, paths: ByMember[Floats], work: Work[Found]) -> ByMember[Found]:
        """Apply `work` to an initial point on each of each member's paths."""

        def from_paths(members: list[int], paths: Floats) -> Sequence[Found]:
            data, batch = self.part(members)
            return work(batch, start_on(paths, data, batch))

        return self._in_batches(paths, from_paths)

    def paths_at(self, points: ByMember[Floats]) -> ByMember[Floats]:
        return self._in_batches(
            points, lambda members, at: list(path_of(self.batch.take(members), at).transpose(2, 0, 1))
        )

    def _in_batches(
        self, items: ByMember[Floats], work: Callable[[list[int], Floats], Sequence[Found]]
    ) -> ByMember[Found]:
        """Apply `work` to each member's items. It is given a list of members, and their items side by side."""
        pairs = [(i, item) for i, its in items.items() for item in its]
        found: ByMember[Found] = {i: [] for i in items}
        for part in chunks(len(pairs), self.batch.sizes):
            members = [i for i, _ in pairs[part]]
            for i, one in zip(members, work(members, np.stack([x for _, x in pairs[part]], axis=-1)), strict=True):
                found[i].append(one)
        return found

    def maybe_multimodal(self, members: list[int], candidates: Sequence[Candidate]) -> list[int]:
        """Those of the members for which another initial point may lead to a better minimum."""
        if not members:
            return []
        data, batch = self.part(members)
        multimodal = may_have_other_optima(data, batch, points_of([candidates[i].run for i in members], batch))
        return [
            i for i, may in zip(members, multimodal.tolist(), strict=True) if may or candidates[i].status == "failed"
        ]

    def explorations(self, members: list[int], candidates: Sequence[Candidate]) -> dict[int, Exploration]:
        """For each of the members, one that begins at its candidate."""
        explorations = {i: Exploration(self.data.scenarios[i], SAME_MINIMUM) for i in members}
        self._tell(explorations, {i: [score_and_point(candidates[i])] for i in members})
        for one in explorations.values():
            one.begin()
        return explorations

    def in_waves(
        self, explorations: dict[int, Exploration], work: Work[Found], outcome: Callable[[Found], tuple[float, Floats]]
    ) -> ByMember[Found]:
        """Run the members' explorations side by side."""
        found: ByMember[Found] = {i: [] for i in explorations}
        while waves := {i: one.wave for i, one in explorations.items() if one.wave}:
            latest = self.on_paths(waves, work)
            self._tell(explorations, {i: list(map(outcome, its)) for i, its in latest.items()})
            for i, its in latest.items():
                found[i] += its
                explorations[i].advance()
        return found

    def _tell(self, explorations: dict[int, Exploration], outcomes: ByMember[tuple[float, Floats]]) -> None:
        for i, ends in self.paths_at({i: [point for _, point in its] for i, its in outcomes.items()}).items():
            for (score, _), end in zip(outcomes[i], ends, strict=True):
                explorations[i].add(score, end)

    def surest_start(self) -> Floats:
        """For one scenario: the initial point that leads to the best optimum, not yet optimised."""
        paths = [first_path(self.data)[..., 0]]
        candidates = self.from_paths({0: paths})[0]
        if self.maybe_multimodal([0], candidates):
            explorations = self.explorations([0], candidates)
            candidates += self.in_waves(explorations, self.screen, score_and_point)[0]
            paths += explorations[0].tried
        winner = best(candidates)
        winning = [path for path, candidate in zip(paths, candidates, strict=True) if not winner.beats(candidate)]
        if len(winning) == len(paths):
            return self.own_starts
        # From the edge of a basin, another solver may reach a different minimum. The nearest path is safest.
        goal = path_of(self.batch, points_of([winner.run], self.batch))[..., 0]
        nearest = min(winning, key=lambda path: float(np.linalg.norm(path - goal)))
        return start_on(nearest[..., None], self.data, self.batch)


def score_of(candidate: Candidate) -> float:
    return math.inf if candidate.status == "failed" else math.log(candidate.objective)


def score_and_point(candidate: Candidate) -> tuple[float, Floats]:
    return score_of(candidate), candidate.run.point
