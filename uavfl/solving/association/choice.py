"""Choose a scenario's assignment. The default backend does this for every backend, as it does for whole counts.

The search begins on an easier problem, with fractional counts and no separation. It goes on with the real one only if
that costs more for the best assignment so far.
"""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from ...model.assignments import rules, with_assignment
from ...model.counts import relaxed
from ...model.formulation import formulate
from ...model.parameters import ScenarioBatch
from ...model.plan import Plan
from ...model.structure import structure_of
from ...results.result import SearchReport
from ...scenario.tables import Scenario
from ...util.arrays import Floats
from ...util.progress import progress_bar
from ..candidates import Candidate, best
from ..feasibility import forced_together
from ..integer_counts import chooses_counts, settle_counts
from ..screening import Screening
from .moves import Moves
from .prices import Prices
from .search import Effort, LocalSearch
from .trials import TOLERANCE, Move, Trial

_Made = TypeVar("_Made")
_ROUNDING_UP = 0.03
"""Whole counts may change the order of assignments whose objectives differ by less than this fraction."""


class Choice(NamedTuple):
    scenario: Scenario
    """With its assignment and its whole counts."""
    path: Floats | None
    candidate: Candidate | None
    """Where the search ended, if there was one."""
    report: SearchReport


def choose_assignment(scenario: Scenario, start: Plan | None = None, *, watched: bool = False) -> Choice:
    """If it is `watched`, the search shows its progress, and Ctrl-C ends it with the best assignment so far."""
    if start is not None or scenario.served_by is not None:
        [given], _ = settle_counts([_as_given(scenario, start)])
        return Choice(given, None, None, SearchReport("given", 1, False, 0, 0, False, np.zeros(0), np.zeros(0)))
    with ExitStack() as stack:
        effort = Effort(scenario, stack.enter_context(progress_bar("solves")) if watched else lambda done, total: None)
        return _Stages(scenario, effort, watched).choice()


def _as_given(scenario: Scenario, start: Plan | None) -> Scenario:
    """A start keeps its assignment if the rules allow that, and otherwise gets the cheapest for its waypoints."""
    if scenario.served_by is not None or start is None:
        return scenario
    if start.served_by is not None and all(rule.holds for rule in rules(scenario, start.served_by)):
        return with_assignment(scenario, start.served_by)
    moves, routes = Moves(scenario, np.random.default_rng(0)), start.uav_m.reshape(scenario.uav.slots, -1, 3)
    return with_assignment(scenario, moves.on_routes(routes, Prices.by_path_loss(scenario), moves.even_load).served_by)


class _Finish(NamedTuple):
    scenario: Scenario
    path: Floats
    candidate: Candidate


class _Stages:
    def __init__(self, scenario: Scenario, effort: Effort, watched: bool) -> None:
        self.scenario, self.effort, self.watched = scenario, effort, watched
        self.interrupted = False

    def choice(self) -> Choice:
        scenario, effort = self.scenario, self.effort
        easier = relaxed(scenario, None) if chooses_counts(scenario) else settle_counts([scenario])[0][0]
        search = self._search(replace(easier, uav=replace(easier.uav, separation=0.0)), [])
        if self.interrupted and not search.has_plan:
            raise KeyboardInterrupt
        finish = self._completed(self._finished, search.leaders)
        if search.has_plan and not self.interrupted and self._may_gain(finish.candidate, search.leaders[0]):
            search = self._search(replace(finish.scenario, served_by=None), [trial.move for trial in search.leaders])
            again = self._completed(self._finished, search.leaders) if search.leaders else finish
            finish = finish if finish.candidate.beats(again.candidate) else again
        exhaustive = search.every is not None and not self.interrupted
        spent = len(effort.assignments), exhaustive, effort.solves, effort.budget, self.interrupted
        return Choice(*finish, SearchReport(scenario.search.method, *spent, *self._history(search, finish.candidate)))

    def _search(self, scenario: Scenario, seeds: list[Move]) -> LocalSearch:
        search = self._completed(LocalSearch, scenario, self.effort)
        self._completed(lambda: None if self.interrupted else search.run(seeds))
        return search

    def _completed(self, step: Callable[..., _Made], *arguments: object) -> _Made:
        """The first Ctrl-C ends the search, but a step that it cuts short is begun again, as the plan needs it."""
        try:
            return step(*arguments)
        except KeyboardInterrupt:
            if self.interrupted or not self.watched:
                raise
            self.interrupted = True
            return step(*arguments)

    def _may_gain(self, real: Candidate, easier: Trial) -> bool:
        """Whether a second stage, on the real problem, is of any use."""
        if not (self.scenario.uav.least_gap or chooses_counts(self.scenario)):
            return False
        if real.status == "failed":
            return not forced_together(self.scenario)
        return not self.scenario.search.any_plan and math.log(real.objective) > easier.score + TOLERANCE

    def _finished(self, leaders: list[Trial]) -> _Finish:
        """The leaders that may turn out best are solved in full on the real problem, each with its own whole counts."""
        margin, most = (_ROUNDING_UP, 3) if chooses_counts(self.scenario) else (2 * TOLERANCE, 5)
        close = [trial.move for trial in leaders[:most] if trial.score <= leaders[0].score + margin]
        real, _ = settle_counts(
            [with_assignment(self.scenario, move.served_by) for move in close], [[move.path] for move in close]
        )
        data = ScenarioBatch(real)
        screening = Screening(data, data.batch(formulate(structure_of(real[0]))))
        candidates = [its[0] for its in screening.from_paths({i: [one.path] for i, one in enumerate(close)}).values()]
        at = candidates.index(winner := best(candidates))
        path = close[at].path if winner.status == "failed" else screening.paths_at({at: [winner.run.point]})[at][0]
        return _Finish(real[at], path, winner)

    def _history(self, search: LocalSearch, final: Candidate) -> Floats:
        """Its last line is the final plan, at the time when the search first came that low."""
        if final.status == "failed":
            return np.zeros((2, 0))
        above = [line for line in search.history if line[1] > final.objective * (1 + TOLERANCE)]
        reached = search.history[len(above) :] or [(time.perf_counter() - self.effort.began, 0)]
        return np.array([*above, (reached[0][0], final.objective)]).T
