"""Follow one drifting number through noisy reports."""

import math
from typing import NamedTuple

MEMORY = 0.99
"""The forgetting factor: the share of the evidence on noise and drift that is kept at each report."""
SURPRISE = 6.0
"""In standard deviations. One such report is dropped as a glitch; a second in a row is believed as a jump."""


class Prior(NamedTuple):
    """Standard deviations before any report, and the paces of drift to choose between."""

    level: float
    slope: float
    noise: float
    paces: tuple[tuple[float, float], ...]
    """The growth per second of the slope's variance, and the logarithm of that pace's odds."""


class Forecast(NamedTuple):
    value: float
    spread: float
    slope: float
    slope_spread: float


class Filter:
    """A Kalman filter for a level and its slope. Plain floats are ten times faster here than arrays."""

    __slots__ = ("both", "evidence", "level", "odds", "of_level", "of_slope", "pace", "slope")

    def __init__(self, level: float, prior: Prior, pace: float, odds: float) -> None:
        self.level, self.slope, self.pace, self.odds, self.evidence = level, 0.0, pace, odds, 0.0
        self.of_level, self.both, self.of_slope = prior.level**2, 0.0, prior.slope**2

    def variance(self, gap: float) -> float:
        return self.of_level + gap * (2 * self.both + gap * (self.of_slope + self.pace * abs(gap) / 3))

    def update(self, gap: float, value: float, noise: float, jump: float) -> None:
        of_level, both = self.variance(gap) + jump, self.both + gap * (self.of_slope + self.pace * gap / 2)
        total, error = of_level + noise, value - self.level - self.slope * gap
        self.level = value - error * noise / total
        self.slope += error * both / total
        self.of_slope += self.pace * gap - both * both / total
        self.of_level, self.both = of_level * noise / total, both * noise / total
        self.evidence = MEMORY * self.evidence - (error * error / total + math.log(total)) / 2


class Track:
    """A filter for each pace of drift, weighted by how well it has predicted. The noise is learnt too."""

    def __init__(self, level: float, prior: Prior) -> None:
        self._filters = [Filter(level, prior, *pace) for pace in prior.paces]
        self._squares, self._count = 10 * prior.noise**2, 10.0
        self._least_noise = (prior.noise / 10) ** 2
        self.last = level
        """The latest report that was believed."""
        self.doubted: float | None = None
        """The latest report, if it was dropped as a glitch."""
        self.time: float | None = None

    def update(self, time: float, value: float) -> None:
        gap = 0.0 if self.time is None else time - self.time
        noise, quickest = max(self._squares / self._count, self._least_noise), self._filters[-1]
        miss = (value - quickest.level - quickest.slope * gap) ** 2
        surprising = miss > SURPRISE**2 * (quickest.variance(gap) + noise)
        if self.time is not None:
            # Drift is slow, so the step between two reports is nearly all noise.
            self._squares = MEMORY * self._squares + min((value - self.last) ** 2 / 2, SURPRISE**2 * noise)
            self._count = MEMORY * self._count + 1
        if surprising and self.doubted is None:
            self.doubted = value
            return
        for one in self._filters:
            one.update(gap, value, noise, miss * surprising)
        self.time, self.last, self.doubted = time, value, None

    def at(self, time: float) -> Forecast:
        gap = 0.0 if self.time is None else time - self.time
        best = max(one.odds + one.evidence for one in self._filters)
        total = value = slope = square = slope_square = 0.0
        base = self._filters[0].level  # Sums of squares about 0 would lose a map coordinate's digits.
        for one in self._filters:
            weight, level = math.exp(one.odds + one.evidence - best), one.level - base + one.slope * gap
            total, value, slope = total + weight, value + weight * level, slope + weight * one.slope
            square += weight * (one.variance(gap) + level * level)
            slope_square += weight * (one.of_slope + one.slope * one.slope)
        value, slope = value / total, slope / total
        spread, of_slope = square / total - value * value, slope_square / total - slope * slope
        return Forecast(base + value, math.sqrt(max(spread, 0)), slope, math.sqrt(max(of_slope, 0)))
