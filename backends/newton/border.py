"""The border of the Newton system: assemble it, make it convex, and solve it for a whole batch."""

from collections.abc import Callable
from functools import cache

import numpy as np

from uavfl.algebra.axes import Axes, Layout, Sizes
from uavfl.algebra.expression import Expression, Index
from uavfl.util.arrays import Flags, Floats, Indices

from .elimination import NewtonCode, is_waypoint
from .orders import Banded, Dense, Rows

FIRST_SHIFT, LEAST_SHIFT, GREATEST_SHIFT = 1e-4, 1e-12, 1e20


class Border:
    def __init__(self, code: NewtonCode, sizes: Sizes) -> None:
        self._nodes = [*code.border, *code.columns]
        self._all = Layout([node.axes for node in self._nodes], sizes)
        self.layout = Layout([node.axes for node in code.border], sizes)
        self.entries = Layout([a.axes | b.axes for a, b in code.entries], sizes)
        self._primal = sum(self.layout.counts[: code.primal])
        # A waypoint is measured in sides of the area, so the cost bends far more along it than along a logarithm.
        primal = code.border[: code.primal]
        metric = [1 if is_waypoint(node) else 0.03 if node.is_coordinate else 0.001 for node in primal]
        self._metric = np.repeat(metric, self.layout.counts[: code.primal])
        places = np.empty((2, self.entries.size), int)
        mirrored = np.empty(self.entries.size, bool)
        for (a, b), part, shape in zip(code.entries, self.entries.slices, self.entries.shapes, strict=True):
            places[0, part].reshape(shape)[...] = self._positions(a)
            places[1, part].reshape(shape)[...] = self._positions(b)
            mirrored[part] = a is not b
        rows = self._rows(code)
        self._orders: list[Dense | Banded] = [Dense(rows), *([Banded(rows)] if rows.slot.max(initial=0) else [])]
        self._storage = cache(lambda order: _Storage(order, places, mirrored, self._metric))
        self._quickest = cache(lambda members: min(self._orders, key=lambda order: order.seconds(members)))

    def _positions(self, node: Expression) -> Indices:
        if isinstance(node, Index):
            return node.take(self._positions(node.source))
        return self._all.positions(self._nodes.index(node))

    def _rows(self, code: NewtonCode) -> Rows:
        primal, multiplier = np.zeros((2, self._all.size), bool)
        slot, lane, lanes = np.full(self._all.size, -1), np.zeros(self._all.size, int), 0
        for i, (node, part, shape) in enumerate(zip(self._nodes, self._all.slices, self._all.shapes, strict=True)):
            multiplier[part] = node in code.multipliers
            primal[part] = i < code.primal or (i >= len(code.border) and node not in code.multipliers)
            if node.axes & (Axes.SLOT | Axes.LEG):
                slot[part], lane[part] = np.indices(shape).reshape(2, -1) + np.array([[0], [lanes]])
                lanes += shape[1]
        for node in {node for pair in code.entries for node in pair}:
            if isinstance(node, Index) and node.part in ("first", "last"):
                slot[self._positions(node)] = -1
        return Rows(self.layout.size, primal, multiplier, slot, lane)

    def _assemble(self, entries: Floats) -> tuple["_Storage", Floats]:
        storage = self._storage(self._quickest(entries.shape[1]))
        return storage, storage.filled(entries)

    def factor(
        self, entries: Floats, last_shift: Floats, wanted: Flags
    ) -> tuple[Callable[[Floats], Floats], Floats, Flags]:
        """A solver for right-hand sides of the shape (size, members), each member's latest shift, and who needed one.

        A matrix that is not convex gets a shift on its diagonal, so that steps lead away from saddles. The search for
        it starts from `last_shift`, which the result keeps for the others. A member that breaks down gets NaN.
        """
        storage, stored = self._assemble(entries)
        factors = storage.order.factor(stored)
        failed = wanted > factors.convex
        if np.count_nonzero(failed):
            failed &= np.isfinite(stored.sum(axis=1))
            known = last_shift > 0
            first = np.where(known, np.maximum(last_shift / 10, LEAST_SHIFT), FIRST_SHIFT)
            shift = storage.enough_shift(stored, failed, first, np.where(known, 2, 10))
            # A shift that only just suffices leaves a flat direction, in which the step would go far off.
            factors = storage.order.factor(storage.shifted(stored, 1.1 * shift))
            last_shift = np.where(failed, shift, last_shift)
        return lambda right_side: factors.solve(right_side.T[:, :, None])[:, :, 0].T, last_shift, failed

    def negative_curvature(self, entries: Floats) -> dict[Expression, Floats]:
        """For each variable of the border, its part of a direction in which the matrix curves down, or zeros."""
        storage, stored = self._assemble(entries)
        direction = np.zeros((len(stored), self.layout.size, 1))
        if (failed := ~storage.order.factor(stored).convex & np.isfinite(stored.sum(axis=1))).any():
            # Inverse iteration, with a shift that is within a tenth of the least eigenvalue.
            stored, shift = stored[failed], np.full(failed.sum(), LEAST_SHIFT)
            for growth in (30, 3, 1.1):
                shift = storage.enough_shift(stored, shift > 0, shift, np.full(len(shift), growth)) / growth
            solve = storage.order.factor(storage.shifted(stored, shift * 1.11)).solve
            vector = np.tile(np.random.default_rng(0).normal(size=(self.layout.size, 1)), (len(stored), 1, 1))
            for _ in range(12):
                vector[:, self._primal :] = 0
                vector[:, : self._primal, 0] *= self._metric
                vector = solve(vector / np.abs(vector).max(axis=1, keepdims=True))
            direction[failed, : self._primal] = vector[:, : self._primal]
        return dict(zip(self._nodes, self.layout.split(direction[:, :, 0].T), strict=False))


class _Storage:
    """The members' matrices as one order stores them, in the shape (members, order.size)."""

    def __init__(self, order: Dense | Banded, places: Indices, mirrored: Flags, metric: Floats) -> None:
        self.order, self._metric = order, metric
        sources = np.concatenate([np.arange(len(mirrored)), np.flatnonzero(mirrored)])
        targets = order.places(*np.concatenate([places, places[::-1, mirrored]], axis=1))
        self._sources, self._targets = sources[targets >= 0], targets[targets >= 0]
        self._diagonal = order.places(np.arange(len(metric)), np.arange(len(metric)))

    def filled(self, entries: Floats) -> Floats:
        """A waypoint ends one leg and starts the next, so several entries may fall on one place."""
        members, size = entries.shape[1], self.order.size
        targets = self._targets if members == 1 else (np.arange(members)[:, None] * size + self._targets).ravel()
        values = entries.take(self._sources, axis=0).T.ravel()
        stored = np.asarray(np.bincount(targets, values, members * size), float).reshape(members, size)
        stored[:, self.order.padding] = 1
        return stored

    def shifted(self, stored: Floats, shift: Floats) -> Floats:
        """In place."""
        stored[:, self._diagonal] += shift[:, None] * self._metric
        return stored

    def enough_shift(self, stored: Floats, failed: Flags, first: Floats, growth: Floats) -> Floats:
        """For the members that failed, the first shift of a geometric series that makes them convex."""
        shift, pending = np.where(failed, first, 0), np.flatnonzero(failed)
        while len(pending):
            convex = self.order.factor(self.shifted(stored[pending], shift[pending])).convex
            pending = pending[~convex & (shift[pending] < GREATEST_SHIFT)]
            shift[pending] *= growth[pending]
        return shift
