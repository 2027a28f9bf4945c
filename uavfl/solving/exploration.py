"""A local search over one scenario's paths, in waves that the caller solves in batches."""

import math

from ..model.structure import structure_of
from ..scenario.tables import Scenario
from ..util.arrays import Floats
from .paths import affordable_paths, paths_without_tours
from .tours import all_extra_paths, distinct, evenly, moves, other_sides

LEADERS = 2
"""Moves start from this many of the best local minima, since the best order may not yet have its best shares."""
MOST_WAVES = 12
FEW = 8
"""Timed legs make a run slow. So a wave has only this many paths, until two runs end in different local minima."""
BUDGET = 3
"""With timed legs, no wave begins after this many times the paths that one wave can afford."""


def first_wave(scenario: Scenario) -> int | None:
    """The most paths in a wave while all runs agree. None is no limit."""
    return min(FEW, affordable_paths(scenario)) if structure_of(scenario).timed_legs else None


class Exploration:
    """`wave` holds the paths to start from next. It is empty once the search is over."""

    def __init__(self, scenario: Scenario, same: float, *, with_tours: bool = True) -> None:
        """Scores within `same` of each other are taken for one local minimum."""
        self.scenario, self.same = scenario, same
        self.with_tours = with_tours and scenario.uav.slots > 1 and not scenario.has_assignment
        self._reserve = all_extra_paths(scenario) if with_tours else paths_without_tours(scenario)
        self._few = first_wave(scenario)
        self._budget = BUDGET * affordable_paths(scenario) if self._few else math.inf
        self.wave = evenly(self._reserve, self._few)
        self.tried: list[Floats] = []
        self._minima: list[tuple[float, Floats]] = []
        self._expanded: list[float] = []
        self._waves = 0

    def add(self, score: float, end: Floats) -> None:
        """Record where a run ended.

        Lower scores are better. Infinity is a failure, and its negative ends the search.
        """
        if all(abs(score - other) > self.same and score != other for other, _ in self._minima):
            self._minima.append((score, end))

    def begin(self) -> None:
        """Call this after adding the first run. Where the first wave is small, some moves join it."""
        if self._few and self.wave:
            self._expand(self._minima, self._few // 2)

    def follow(self, paths: list[Floats], *, instead: bool) -> None:
        """Also start from the good paths of a similar problem, or `instead` of the paths that it has tried."""
        if instead:
            self.wave, self._reserve, self._expanded = [], [], []
        self.wave += paths

    def advance(self) -> None:
        """Go on from the best minima, even if all starts ended alike: a stay of one slot may still pay."""
        self.tried, self.wave, self._waves = self.tried + self.wave, [], self._waves + 1
        leaders = sorted(self._minima, key=lambda minimum: minimum[0])[:LEADERS]
        if not 0 < len(self.tried) < self._budget or self._waves >= MOST_WAVES or leaders[0][0] == -math.inf:
            return
        if self._few and sum(score < math.inf for score, _ in leaders) != 1:
            self.wave, self._few = evenly(self._reserve, affordable_paths(self.scenario)), None
        self._expand(leaders, self._few)

    def _expand(self, leaders: list[tuple[float, Floats]], most: int | None) -> None:
        for score, end in leaders if self.with_tours else ():
            if score < math.inf and score not in self._expanded:
                self._expanded.append(score)
                self.wave += other_sides(self.scenario, end) + evenly(moves(self.scenario, end), most)
        ends = [end for score, end in self._minima if score < math.inf]
        self.wave = distinct(self.scenario, self.wave, self.tried + ends) if self.wave else []
