"""Who has gone silent, judged by how often each source usually reports."""

import math

import numpy as np

from ..util.arrays import Flags

MISSED = 4
"""A source is silent once it has missed this many reports."""
SHORTEST_SILENCE, UNTIL_LEARNT = 20.0, 150.0
"""In seconds. The second holds until a source has reported four times."""
_GAPS = 8


class Links:
    def __init__(self, count: int) -> None:
        self.heard = np.full(count, -math.inf)
        self._gaps: list[list[float]] = [[] for _ in range(count)]
        self._patience = np.full(count, UNTIL_LEARNT)
        self._awaited = np.full(count, math.inf)
        """Since when each source could have been heard, and was not."""
        self._latest = -math.inf

    def take(self, source: int, time: float) -> None:
        if self._latest == -math.inf:
            self._awaited[:] = time
        elif time - self._latest > self._patience[source]:  # The whole link was down, which is no source's fault.
            self._awaited[~self.dropped(self._latest)] = time
        if self.heard[source] > -math.inf:
            gaps = self._gaps[source] = [*self._gaps[source][1 - _GAPS :], time - float(self.heard[source])]
            # The longest gap may be an absence, and the short ones may lie within a burst of lines.
            least, period = (SHORTEST_SILENCE, sorted(gaps)[-2]) if len(gaps) > 2 else (UNTIL_LEARNT, max(gaps))
            self._patience[source] = max(least, MISSED * period)
        self.heard[source] = self._awaited[source] = time
        self._latest = max(self._latest, time)

    def silent(self, now: float) -> Flags:
        """Those that were never heard, too."""
        return np.asarray(now - self.heard > self._patience)

    def dropped(self, now: float, among: slice = slice(None)) -> Flags:
        """Those that are silent while others of their kind report, so that losing the whole link drops nobody."""
        latest = min(self.heard[among].max(), now)
        return np.asarray(latest - self._awaited[among] > self._patience[among])
