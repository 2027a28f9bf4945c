"""Put labels on a map where they cover the least."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from ..util.arrays import Floats
from .style import in_print

_ANGLES = np.pi / 4 + np.arange(12) * np.pi / 6
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_ROOMY = 6.0
"""More points of clearance than this are no better."""


class Labels:
    """Lengths are in points. The layout comes later, so they follow from the map's usual width."""

    def __init__(self, axes: Axes, corners: Floats, inches: float) -> None:
        self._axes, self._scale = axes, 72 * inches / max(float(np.ptp(corners, axis=0).max()), 1)
        self._corners = corners * self._scale + [[-8], [8]]
        self._taken = np.zeros((0, 4))
        """A row of the centre and the half sides of each box."""
        self._lines = np.zeros((0, 2))

    def avoid_marks(self, points: Floats, radius: float) -> None:
        self._taken = np.vstack(
            [self._taken, np.column_stack([points * self._scale, np.full((len(points), 2), radius)])]
        )

    def avoid_lines(self, begins: Floats, ends: Floats) -> None:
        """A label may lie over a line, but only for want of a better place."""
        self._lines = np.vstack(
            [
                self._lines,
                np.linspace(begins, ends, int(np.clip(4000 // max(len(ends), 1), 2, 40))).reshape(-1, 2) * self._scale,
            ]
        )

    def put(self, text: str, point: Floats, *, badge: bool = False, **look: Any) -> Annotation | None:
        """Beside the point. If it would cover something on every side it is left out, unless it is a badge."""
        size = (6.5 if in_print() else 8) if badge else (6 if in_print() else 7)
        half = size * np.array([0.3 * len(text), 0.42]) + 2.5 * badge
        offsets = np.vstack([_DIRECTIONS * (half + gap) for gap in ((7, 12) if badge else (5.5,))])
        centres = point * self._scale + offsets
        room = (np.abs(centres[:, None] - self._taken[:, :2]) - self._taken[:, 2:] - half).max(axis=2).min(axis=1)
        from_lines = (np.abs(centres[:, None] - self._lines) - half).max(axis=2).min(axis=1, initial=_ROOMY)
        outside = ((centres - half < self._corners[0]) | (centres + half > self._corners[1])).any(axis=1)
        is_free = (room > -0.5) & ~outside
        best = (100 * is_free + np.minimum(room, _ROOMY) + 2 * np.minimum(from_lines, 2.5)).argmax()
        if not (badge or is_free[best]):
            return None
        self._taken = np.vstack([self._taken, [*centres[best], *half]])
        label = self._axes.annotate(text, tuple(point), tuple(offsets[best]), textcoords="offset points", **look)
        label.set(ha="center", va="center_baseline", fontsize=size, parse_math=False, in_layout=False, zorder=6)
        return label
