"""Decide where a backend starts and how often, for scenarios of one shape. docs/solving.md states the rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..algebra.batch import Batch
from ..algebra.problem import Problem
from ..arrays import Floats
from ..backend import DEFAULT, FALLBACK, Options, find_backend
from ..model.parameters import Stack
from ..model.routes import first_route, may_have_other_optima, other_routes, route_of
from ..model.starts import start_at, start_on
from ..plan import Plan
from ..scenario.tables import Scenario
from .attempts import Attempt, best, judge, points_of, run_backend, stay_at
from .feasibility import Closest, closest_points, fixed_conflicts

CHUNK_CELLS = 40_000
"""Slots × devices × members in one batch: enough to hide NumPy's call overhead, and few enough for the cache."""

Found = TypeVar("Found")


def chunks(count: int, slots: int, devices: int) -> Iterator[slice]:
    """Equal parts of `count` members, of bounded memory. The dense part of a step grows with slots²."""
    return equal_parts(count, max(1, CHUNK_CELLS // (slots * max(devices, slots))))


def equal_parts(count: int, most: int) -> Iterator[slice]:
    """The fewest parts of up to `most` items, as even as can be."""
    parts = -(-count // most)
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))


class Search:
    """After `run`, each member has an attempt, and an entry in `infeasible` if no plan can exist."""

    def __init__(self, scenarios: Sequence[Scenario], problem: Problem, backend: str | None, options: Options) -> None:
        self.stack = Stack(scenarios)
        self.batch = self.stack.batch(problem)
        self.backend, self.options, self.may_fall_back = backend or DEFAULT, options, backend is None
        self.attempts: list[Attempt] = []
        self.infeasible: dict[int, Closest] = {}
        self.feasible: dict[int, Floats] = {}
        """A point within every limit, for members whose first attempt failed."""
        self.starts = [1] * len(scenarios)
        self.start_given = False

    @cached_property
    def _own_starts(self) -> Floats:
        return start_on(first_route(self.stack), self.stack, self.batch)

    def run(self, start: Plan | None) -> None:
        self.start_given = start is not None
        first = start_at(start, self.stack, self.batch) if start else self._own_starts
        self.infeasible = fixed_conflicts(self.batch, first)
        if self.infeasible:
            self.attempts = judge(self.backend, self.batch, stay_at(first, "it was not needed", None))
            self._retry(self.backend, {i: first[:, i] for i in self._open()})
        else:
            self.attempts = self._attempt(self.backend, self.batch, first)
        self._diagnose([i for i in self._open() if self.attempts[i].status == "failed"])
        if not start:
            self._retry(self.backend, self.feasible)
            if find_backend(self.backend).general:
                self._explore()
        if self.may_fall_back and self._unconverged() and not find_backend(FALLBACK).refusal(self.batch):
            valid = {i: self.attempts[i].run.point for i in self._open() if self.attempts[i].status == "feasible"}
            for points in (self.feasible | valid, dict(enumerate(first.T))):
                self._retry(FALLBACK, {i: points[i] for i in self._unconverged() if i in points})

    def surest_start(self) -> Floats:
        """For one scenario, in place of `run`: the start that leads to the best optimum. It holds no solved value."""
        routes = [first_route(self.stack)[..., 0]]
        attempts = self._scout({0: routes})[0]
        if self._unsure(attempts):
            routes += other_routes(self.stack.scenarios[0])
            attempts += self._scout({0: routes[1:]})[0]
        winner = best(attempts)
        winning = [route for route, attempt in zip(routes, attempts, strict=True) if not winner.beats(attempt)]
        if len(winning) == len(routes):
            return self._own_starts
        # From the edge of a valley, another solver may slide into the next. The nearest route is the safest.
        goal = route_of(self.batch, points_of([winner.run], self.batch))[..., 0]
        nearest = min(winning, key=lambda route: float(np.linalg.norm(route - goal)))
        return start_on(nearest[..., None], self.stack, self.batch)

    def _open(self) -> list[int]:
        return [i for i in range(self.batch.members) if i not in self.infeasible]

    def _unconverged(self) -> list[int]:
        return [i for i in self._open() if self.attempts[i].status != "optimal"]

    def _attempt(self, backend: str, batch: Batch, starts: Floats) -> list[Attempt]:
        options = self.options if backend == self.backend else None
        return judge(backend, batch, run_backend(backend, batch, starts, options))

    def _retry(self, backend: str, starts: dict[int, Floats]) -> None:
        if starts:
            again = self._attempt(backend, self.batch.take(list(starts)), np.stack(list(starts.values()), axis=1))
            for i, attempt in zip(starts, again, strict=True):
                if attempt.beats(self.attempts[i]) or not len(self.attempts[i].run.history):
                    self.attempts[i] = attempt

    def _on_routes(
        self, routes: dict[int, list[Floats]], work: Callable[[Batch, Floats], Sequence[Found]]
    ) -> dict[int, list[Found]]:
        """`work` from a start on each of each member's routes, in batches."""
        pairs = [(i, route) for i, its in routes.items() for route in its]
        found: dict[int, list[Found]] = {i: [] for i in routes}
        for part in chunks(len(pairs), *self.batch.sizes):
            members = [i for i, _ in pairs[part]]
            batch, stack = self.batch.take(members), Stack([self.stack.scenarios[i] for i in members])
            starts = start_on(np.stack([route for _, route in pairs[part]], axis=-1), stack, batch)
            for i, item in zip(members, work(batch, starts), strict=True):
                found[i].append(item)
        return found

    def _scout(self, routes: dict[int, list[Floats]]) -> dict[int, list[Attempt]]:
        return self._on_routes(routes, lambda batch, starts: self._attempt(DEFAULT, batch, starts))

    def _unsure(self, attempts: Sequence[Attempt]) -> list[int]:
        """The members for which another route may do better than this attempt."""
        point = points_of([attempt.run for attempt in attempts], self.batch)
        rugged = may_have_other_optima(self.stack, self.batch, point)
        return [i for i in self._open() if rugged[i] or attempts[i].status == "failed"]

    def _diagnose(self, members: list[int]) -> None:
        """Tell a solver's breakdown from limits that conflict."""
        if not members:
            return
        first = dict(zip(members, closest_points(self.batch.take(members), self._own_starts[:, members]), strict=True))
        routes = {i: [] if first[i].feasible else other_routes(self.stack.scenarios[i]) for i in members}
        for i, others in self._on_routes(routes, closest_points).items():
            found = [first[i], *others]
            closest = min(found, key=lambda item: (not item.feasible, not item.conflicts, item.violation))
            self.starts[i] = len(found)
            if closest.feasible:
                self.feasible[i] = closest.point
            elif all(item.conflicts for item in found):
                self.infeasible[i] = closest

    def _explore(self) -> None:
        """Screen other routes with the batched backend. Another backend starts afresh on the waypoints that won."""
        members = self._unsure(self.attempts)
        if not members or find_backend(DEFAULT).refusal(self.batch):
            return
        routes = {i: other_routes(self.stack.scenarios[i]) for i in members}
        if self.backend != DEFAULT:
            # From the same start, two solvers may end in different valleys.
            first = first_route(self.stack)
            routes = {i: [first[..., i], *others] if others else [] for i, others in routes.items()}
        winners = {}
        for i, scouts in self._scout(routes).items():
            self.starts[i] = max(len(scouts) + (self.backend == DEFAULT), 1)
            if scouts and (winner := best(scouts)).beats(self.attempts[i]):
                winners[i] = winner
        if self.backend == DEFAULT:
            self.attempts = [winners.get(i, attempt) for i, attempt in enumerate(self.attempts)]
            return
        route = route_of(
            self.batch, points_of([winners.get(i, a).run for i, a in enumerate(self.attempts)], self.batch)
        )
        starts = start_on(route, self.stack, self.batch)
        clearly = {i for i, winner in winners.items() if winner.beats(self.attempts[i], by=5e-7)}
        self._retry(self.backend, {i: starts[:, i] for i in sorted(clearly)})
