"""Choose a scenario's assignment. The default backend does this for every backend, as it does for whole counts.

The search begins on an easier problem, with fractional counts and no separation. It goes on with the real one only if
that costs more for the best assignment so far.
"""

import time
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...model.assignments import rules, with_assignment
from ...model.counts import relaxed
from ...model.plan import Plan
from ...results.result import SearchReport
from ...scenario.tables import Scenario
from ...util.arrays import Floats
from ...util.progress import progress_bar
from ..candidates import Candidate, best
from ..integer_counts import chooses_counts, settle_counts
from .moves import Moves
from .prices import Prices
from .search import Effort, LocalSearch
from .trials import TOLERANCE, Move, Trial, Trials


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


class _Stages:
    def __init__(self, scenario: Scenario, effort: Effort, watched: bool) -> None:
        self.scenario, self.effort, self.watched = scenario, effort, watched
        self.interrupted = False

    def choice(self) -> Choice:
        scenario = self.scenario
        easier = relaxed(scenario, None) if chooses_counts(scenario) else settle_counts([scenario])[0][0]
        search = self._search(replace(easier, uav=replace(easier.uav, separation=0.0)), [])
        leaders = search.leaders
        real, path, candidate = self._finished(leaders)
        costs_more = candidate.status == "failed" or np.log(candidate.objective) > leaders[0].score + TOLERANCE
        was_easier = scenario.uav.least_gap or chooses_counts(scenario)
        if costs_more and was_easier and search.has_plan and not self.interrupted:
            # The second stage has a budget of its own, so that a first one that used it all cannot starve it.
            self.effort.budget += self.effort.solves
            search = self._search(replace(real, served_by=None), [trial.move for trial in leaders])
            again = self._finished(search.leaders)
            real, path, candidate = (real, path, candidate) if candidate.beats(again[2]) else again
        # A plan of the easier problem counts only if the real one costs no more.
        history = np.array([pair for pair in search.history if pair[1] > candidate.objective * (1 + TOLERANCE)])
        history = history.reshape(-1, 2)
        if candidate.status != "failed":
            near = [seconds for seconds, _ in search.history[len(history) :]] or [
                time.perf_counter() - self.effort.began
            ]
            history = np.vstack([history, [near[0], candidate.objective]])
        effort, exhaustive = self.effort, search.every is not None and not self.interrupted
        spent = len(effort.assignments), exhaustive, effort.solves, effort.budget, self.interrupted
        return Choice(real, path, candidate, SearchReport(scenario.search.method, *spent, *history.T))

    def _search(self, scenario: Scenario, seeds: list[Move]) -> LocalSearch:
        search = LocalSearch(scenario, self.effort)
        try:
            search.run(seeds)
        except KeyboardInterrupt:
            if not (self.watched and search.has_plan):
                raise
            self.interrupted = True
        return search

    def _finished(self, leaders: list[Trial]) -> tuple[Scenario, Floats, Candidate]:
        """The best of the trials that only the search's tolerance parts, solved in full on the real problem."""
        close = [trial for trial in leaders if trial.score <= leaders[0].score + 2 * TOLERANCE]
        first = with_assignment(self.scenario, close[0].served_by)
        [real], _ = settle_counts([first], [[close[0].move.path]])
        trials = Trials(real)
        finished = trials.finish([trial.move for trial in close])
        winner = best([candidate for candidate, _ in finished])
        [(trial, path)] = [(trial, path) for trial, (its, path) in zip(close, finished, strict=True) if its is winner]
        return with_assignment(real, trial.served_by), path, winner
