"""An iterated local search over assignments. Several descents advance in step, and share the cost of posing a batch."""

import math
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter

import numpy as np

from ...algebra.batch import Batch
from ...model.assignments import in_turn
from ...scenario.tables import Scenario
from ...util.arrays import Floats
from .exchanges import exchanges
from .moves import Moves
from .prices import Prices
from .programme import Symmetry, every_assignment
from .trials import TOLERANCE, Move, Trial, Trials

Descent = Generator[list[Move], list[Trial], None]
"""It yields the moves to try, and is sent their trials."""

STARTS = 10
WAVE_CELLS, WAVE_SOLVES = 4000, (4, 16)
"""Slots × devices × solves in one batch, and the range of its solves. A larger one would learn less often."""
FRESH, FRESH_ON_TOUR = 0.3, 0.05
"""The share of the later descents that begin afresh, which falls in a long search. The others change a good plan."""
PROMISING, CLOSE = 0.04, 0.005
"""Within these fractions of the best objective, a descent tries a few local moves, or many."""
PATIENCE = 250
"""Without a stated budget, a search stops once this many tries, and as many as it had made before, gained nothing."""
POOL, HANDICAP = 100, 0.01
"""Later descents begin near the ends of earlier ones. Each use of an end makes it count as this fraction worse."""
MOST_ALTERNATIONS = 20
MOST_WORK = 50_000_000
"""Variables and constraints × solves, weighted for the UAVs and for timed legs. That takes about 20 seconds."""


class Effort:
    """What all the stages of one search have spent."""

    def __init__(self, scenario: Scenario, progress: Callable[[int, int], None]) -> None:
        self.progress, self.rng = progress, np.random.default_rng(scenario.search.seed)
        self.began, self.solves, self.budget = time.perf_counter(), 0, 0
        self.assignments: set[bytes] = set()


def default_budget(scenario: Scenario, batch: Batch) -> int:
    """More links need more solves, but each of those also takes longer."""
    uav = scenario.uav
    wanted = (80 if uav.count > 1 and uav.slots > 1 else 60) * math.sqrt(uav.slots * scenario.devices.count * uav.count)
    work = (batch.unknowns.size + batch.rows.size) * (4 + uav.count**2) * (2.5 if uav.serve else 1)
    if scenario.radio.cancellation:
        # Each link then has a row in the matrix that newton factorises, either whole or slot by slot.
        work += (scenario.devices.count * uav.count) ** 3 * min(uav.slots**3 / 1200, uav.slots / 40)
    return int(np.clip(min(wanted, MOST_WORK / work), 20, 2000))


def _best_below(trial: Trial, moves: list[Move]) -> Generator[list[Move], list[Trial], Trial | None]:
    """The best of these moves, if it is clearly better than the trial. One that ties is still solved to its end."""
    found = (yield [move._replace(cutoff=trial.score + 2 * TOLERANCE) for move in moves]) if moves else []
    return min((one for one in found if one.score < trial.score - TOLERANCE), key=attrgetter("score"), default=None)


class LocalSearch:
    """After `run`, `leaders` has the best trials. If none has a plan, they are those of the least violation."""

    def __init__(self, scenario: Scenario, effort: Effort) -> None:
        self.scenario, self.effort, self.method = scenario, effort, scenario.search.method
        self.trials, self.moves, self.symmetry = Trials(scenario), Moves(scenario, effort.rng), Symmetry(scenario)
        budget = scenario.search.budget or default_budget(scenario, self.trials.batch)
        # A second stage has a budget of its own, so that a first one that used it all cannot starve it.
        effort.budget = effort.solves + (budget // 2 if effort.solves else budget)
        self.patience = max(PATIENCE, budget - 800)
        self.starts = min(STARTS, max(budget // 12, 2)) if self.method == "full" else STARTS
        self.width = int(np.clip(WAVE_CELLS / (scenario.uav.slots * scenario.devices.count), *WAVE_SOLVES))
        self.tours = scenario.uav.count > 1 and bool(scenario.schedule) and self.moves.routes.tied
        """Such a fleet has many local minima. A better one often turns up late, and seldom from a fresh start."""
        self.every = every_assignment(scenario, max(budget, 2)) if self.method == "full" else None
        self.among = None
        """Who takes part in each slot, where a baseline fixes that."""
        if self.method == "round-robin":
            self.among = in_turn(scenario) > 0
        elif self.method == "random-schedule":
            shape = scenario.uav.slots, scenario.uav.count, scenario.devices.count
            self.among = self.moves.cheapest(np.random.default_rng(scenario.search.seed).random(shape)) > 0
        self._begin(for_violation=False)

    def _begin(self, *, for_violation: bool) -> None:
        self.for_violation = for_violation
        self.history: list[tuple[float, float]] = []
        """The time and the objective of each plan that was the best so far."""
        self._seen: set[bytes] = set()
        self._best: dict[bytes, Trial] = {}
        self._ends: list[Trial] = []
        """Where descents ended."""
        self._uses = Counter[int]()
        self._lowest, self._tries, self._tries_to_best = math.inf, 0, 0

    @property
    def leaders(self) -> list[Trial]:
        ends = [trial for trial in self._ends if trial.score < math.inf and self.method != "full"]
        return sorted(ends or self._best.values(), key=lambda trial: trial.score)

    @property
    def has_plan(self) -> bool:
        return self._lowest < (0 if self.for_violation else math.inf)

    def run(self, seeds: list[Move]) -> None:
        self._search(seeds)
        if not self.has_plan:
            self._begin(for_violation=True)
            self._search(seeds)
            if self.has_plan and not self.scenario.search.any_plan:
                feasible = [trial for trial in self.leaders if trial.score < 0]
                self._begin(for_violation=False)
                self._search([trial.move for trial in feasible])
                if not self.has_plan:
                    self.for_violation, self._best, self._ends, self._lowest = True, {b"": feasible[0]}, [], -1

    def _search(self, seeds: list[Move]) -> None:
        if self.every:
            self._in_step(map(self._alone, chain(seeds, map(self.moves.fresh, self.every))), 4 * self.width)
        else:
            seeds = seeds[: self.starts]
            fresh = (self._fresh() for _ in range(self.starts - len(seeds)))
            descents = map(self._descent if self.method == "full" else self._alternation, chain(seeds, fresh))
            self._in_step(chain(descents, self._later_descents()), self.width)
        if self._lowest < math.inf and not self._is_answered():
            if self.every and self.scenario.uav.least_gap:
                self._in_step(map(self._other_formations, self.leaders), 4 * self.width)
            leaders = self.leaders[: 3 if self.every else 1]
            self._in_step(map(self._other_routes, leaders), 4 * self.width)

    def _is_answered(self) -> bool:
        return self.has_plan and (self.for_violation or self.scenario.search.any_plan)

    def _is_spent(self) -> bool:
        return self._is_answered() or self.effort.solves >= self.effort.budget

    def _later_descents(self) -> Iterator[Descent | None]:
        """None stands for no more until the next wave."""
        yield None
        is_open_ended = self.scenario.search.budget is None and (self.for_violation or not self.tours)
        fresh = FRESH_ON_TOUR if self.tours else FRESH
        while self.method == "full" and self._lowest < math.inf and not self._is_spent():
            # Where the assignments run out, no budget can be spent.
            if self._tries > (2 * self._tries_to_best + self.patience if is_open_ended else 3 * self.effort.budget):
                return
            is_fresh = self.effort.rng.random() < fresh * PATIENCE / max(self._tries, PATIENCE)
            yield self._descent(self._fresh() if is_fresh else self.moves.kick(self._parent()))

    def _parent(self) -> Trial:
        """The best plan that has not been changed too often, so that one basin does not get all the tries."""

        def kind(trial: Trial) -> int:
            return round(trial.score / (2 * TOLERANCE))

        def handicapped(trial: Trial) -> float:
            return trial.score + HANDICAP * self._uses[kind(trial)]

        self._ends = sorted(self._ends, key=handicapped)[:POOL]
        parent = min([self._leader, *self._ends[:1]], key=handicapped)
        self._uses[kind(parent)] += 1
        return parent

    def _in_step(self, descents: Iterator[Descent | None], width: int) -> None:
        asked: dict[Descent, list[Move]] = {}
        while not self._is_answered():
            while sum(map(len, asked.values())) < width and (descent := next(descents, None)):
                if moves := next(descent, None):
                    asked[descent] = moves
            if not asked:
                return
            trials = iter(self._solve([move for moves in asked.values() for move in moves]))
            for descent, moves in list(asked.items()):
                try:
                    asked[descent] = descent.send(list(islice(trials, len(moves))))
                except StopIteration:
                    del asked[descent]

    def _solve(self, moves: list[Move]) -> list[Trial]:
        trials, effort = self.trials.solve(moves, for_violation=self.for_violation), self.effort
        effort.solves, self._tries = effort.solves + len(moves), self._tries + len(moves)
        for trial in trials:
            effort.assignments.add(key := self.symmetry.key(trial.served_by))
            if key not in self._best or trial.score < self._best[key].score:
                self._best[key] = trial
        if (leader := min(trials, key=lambda trial: trial.score)).score < self._lowest:
            self._tries_to_best = self._tries if leader.score < self._lowest - TOLERANCE else self._tries_to_best
            self._lowest, self._leader = leader.score, leader
            self.history += [(time.perf_counter() - effort.began, math.exp(leader.score))] * (not self.for_violation)
        self._best = dict(sorted(self._best.items(), key=lambda item: item[1].score)[:STARTS])
        effort.progress(effort.solves, max(effort.budget, effort.solves))
        return trials

    def _untried(self, moves: Iterable[Move]) -> Iterator[Move]:
        for move in moves:
            if (key := self.symmetry.key(move.served_by)) not in self._seen:
                self._seen.add(key)
                yield move

    def _fresh(self) -> Move:
        routes, prices = self.moves.routes.spread(), Prices.by_path_loss(self.scenario)
        if self.method == "full":
            return self.moves.settled(routes, prices, self.moves.any_loads())
        return self._as_baseline(routes)

    def _alone(self, move: Move) -> Descent:
        yield list(self._untried([move]))

    def _other_routes(self, trial: Trial) -> Descent:
        """One assignment can have several local minima."""
        if better := (yield from _best_below(trial, self.moves.other_routes(trial))):
            self._ends = [better] if self._ends else []
            yield from self._other_routes(better)

    def _other_formations(self, trial: Trial) -> Descent:
        """Where the separation binds, one start says little of an assignment."""
        if not (self.scenario.search.budget and self._is_spent()):
            yield self.moves.other_formations(trial)

    def _descent(self, start: Move) -> Descent:
        if not list(self._untried([start])):
            self._tries += 2
            return
        [trial] = yield [start]
        while trial.score < math.inf:
            for moves in self._neighbours(trial):
                if self._is_spent():
                    return
                if better := (yield from _best_below(trial, moves)):
                    trial = better
                    break
            else:
                self._ends.append(trial)
                return

    def _neighbours(self, trial: Trial) -> Iterator[list[Move]]:
        """In waves, of which each is tried only if those before it gained nothing."""
        yield list(self._untried([self.moves.reassigned(trial)]))
        if trial.score > self._lowest + PROMISING:
            return
        swaps = self._untried(exchanges(trial, self.moves.routes))
        yield [*islice(swaps, 3), *self.moves.other_sides(trial)]
        # A lone UAV takes its devices along to the new slots. In a fleet, each such move costs a linear programme.
        each = 4 if self.scenario.uav.count > 1 else 10
        reroutes = self._untried(islice(self.moves.reroutes(trial), 3 * each))
        for margin in (CLOSE, TOLERANCE):
            if trial.score <= self._lowest + margin:
                yield [*islice(swaps, 6), *islice(reroutes, each)]

    def _as_baseline(self, routes: Floats) -> Move:
        most = self.moves.even_load if self.method == "alternate" else None
        return self.moves.on_routes(routes, Prices.by_path_loss(self.scenario), most, self.among)

    def _alternation(self, move: Move) -> Descent:
        """The usual method: the least path loss for the routes, then the best routes for that, and so on."""
        seen: dict[bytes, Trial] = {}
        while move.served_by.tobytes() not in seen and len(seen) < MOST_ALTERNATIONS:
            [trial] = yield [move]
            seen[move.served_by.tobytes()], move = trial, self._as_baseline(trial.routes)
        self._ends.append(min(seen.values(), key=lambda one: one.score) if self.method == "alternate" else trial)
