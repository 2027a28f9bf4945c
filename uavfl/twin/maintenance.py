"""Predictive maintenance: batteries that will not last, and deviations that keep growing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..util import records
from ..util.arrays import Floats
from .mission import Mission
from .planner import Verdict
from .tracks import Track

GROWTH = 0.05
"""How much a deviation must have grown for a warning, beyond what noise explains. Temperature alone moves it less."""


@dataclass(frozen=True)
class Alert:
    kind: Literal[
        "battery", "cpu", "power", "dropout", "telemetry", "state", "tight", "infeasible", "failed", "return", "land"
    ]
    round: int
    """The round, from 1, before which it was raised."""
    source: str | None
    """A device's name, "uav" or "uav-2", or None for the mission."""
    message: str
    runs_out_in_round: int | None = field(default=None, metadata=records.OPTIONAL)


def alerts_of(verdicts: Sequence[Verdict], number: int, mission: Mission) -> list[Alert]:
    names = mission.sources[mission.scenario.devices.count :]
    return [
        Alert(status, number, None if uav is None else names[uav], message)
        for status, message, uav in verdicts
        if status != "planned" and message
    ]


class Maintenance:
    """Each fault is announced once, and a battery again if its end comes sooner."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)
        self._ends: dict[int, int] = {}
        self._ranges: dict[tuple[str, int], tuple[float, float]] = {}
        self._worn: set[tuple[str, int]] = set()

    def batteries(self, number: int, left: Floats, drawn: Floats) -> Iterator[Alert]:
        """`drawn` has a row for round `number` and for each that follows."""
        is_empty = drawn.cumsum(axis=0) > left * (1 + 1e-5)
        for source in np.flatnonzero(is_empty[-1]).tolist():
            end, name = number + int(is_empty[:, source].argmax()), self._names[source]
            if end < self._ends.get(source, math.inf):
                self._ends[source] = end
                message = f"the battery of {name} has {left[source]:.3g} J left, and will run out in round {end}"
                yield Alert("battery", number, name, message, end)

    def growth(
        self, number: int, now: float, kind: Literal["cpu", "power"], tracks: Sequence[Track]
    ) -> Iterator[Alert]:
        """A deviation has moved away from 0 by GROWTH since it was at its best, and is still moving that way."""
        for source, track in enumerate(tracks):
            if track.time is None or (kind, source) in self._worn:
                continue
            value, spread, slope, _ = track.at(min(now, track.time))
            lowest, highest = self._ranges.get((kind, source), (math.inf, -math.inf))
            self._ranges[kind, source] = min(lowest, value + 2 * spread), max(highest, value - 2 * spread)
            grown = value - lowest if value > 0 else highest - value
            if grown - spread > GROWTH and slope * value > 0:
                self._worn.add((kind, source))
                name, subject = self._names[source], "CPU" if kind == "cpu" else kind
                gives = f"{abs(math.expm1(value)):.1%} {'more' if value > 0 else 'less'} than is set"
                yield Alert(kind, number, name, f"the {subject} deviation of {name} keeps growing: it gives {gives}")
