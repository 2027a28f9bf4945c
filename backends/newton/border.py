"""The border of the Newton system: assemble it, make it convex, and solve it for a whole batch."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from uavfl.algebra.axes import Axes, Layout, Sizes
from uavfl.algebra.expression import Expression, Index
from uavfl.util.arrays import Flags, Floats, Indices

from .cholesky import Factors
from .elimination import NewtonCode, is_waypoint
from .orders import Banded, Dense, Rows

FIRST_SHIFT, LEAST_SHIFT, GREATEST_SHIFT = 1e-4, 1e-12, 1e20
LEG_STIFFNESS = 1000.0
"""Slow flight takes less power than hovering, so the cost bends down sharply where a leg of no length would grow.

A shift resists a change in a leg this many times as much as a move of a waypoint. Those at one place can then still
move together.
"""


class Border:
    def __init__(self, code: NewtonCode, sizes: Sizes, legs_vanish: bool) -> None:
        self._nodes = [*code.border, *code.columns]
        self._all = Layout([node.axes for node in self._nodes], sizes)
        self.layout = Layout([node.axes for node in code.border], sizes)
        self.entries = Layout([a.axes | b.axes for a, b in code.entries], sizes)
        self._primal = sum(self.layout.counts[: code.primal])
        self._metric = self._metric_of(code, legs_vanish)
        places = np.empty((2, self.entries.size), int)
        mirrored = np.empty(self.entries.size, bool)
        for (a, b), part, shape in zip(code.entries, self.entries.slices, self.entries.shapes, strict=True):
            places[0, part].reshape(shape)[...] = self._positions(a)
            places[1, part].reshape(shape)[...] = self._positions(b)
            mirrored[part] = a is not b
        rows = self._rows(code)
        self._orders: list[Dense | Banded] = [Dense(rows), *([Banded(rows)] if rows.slot.max(initial=0) else [])]
        self._storage = cache(lambda order: _Storage(order, places, mirrored))
        self._quickest = lru_cache(256)(lambda *counts: min(self._orders, key=lambda order: order.seconds(*counts)))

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
        return Rows(self.layout.size, primal, multiplier, slot, lane, self._metric)

    def _metric_of(self, code: NewtonCode, legs_vanish: bool) -> tuple[Indices, Indices, Floats]:
        """See `Rows.metric`."""
        # A waypoint is measured in sides of the area, so the cost bends far more along it than along a logarithm.
        primal, every = code.border[: code.primal], np.arange(self._primal)
        scales = [1.0 if is_waypoint(node) else 0.03 if node.is_coordinate else 0.001 for node in primal]
        tied = [node for node in primal if legs_vanish and is_waypoint(node) and node.axes is Axes.SLOT]
        ends = np.concatenate([every[:0], *(self._positions(node).ravel()[1:] for node in tied)])
        diagonal = np.repeat(scales, self.layout.counts[: code.primal])
        diagonal += LEG_STIFFNESS * np.bincount(np.concatenate([ends, ends - 1]), minlength=self._primal)
        rows, columns = np.concatenate([every, ends, ends - 1]), np.concatenate([every, ends - 1, ends])
        return rows, columns, np.append(diagonal, np.full(2 * len(ends), -LEG_STIFFNESS))

    def _factor(self, entries: Floats, shifted: int) -> Factors:
        order = self._quickest(entries.shape[1], shifted)
        return order.factor(self._storage(order).filled(entries))

    def factor(
        self, entries: Floats, last_shift: Floats, wanted: Flags
    ) -> tuple[Callable[[Floats], Floats], Floats, Flags]:
        """A solver for right-hand sides of the shape (size, members), each member's latest shift, and who needed one.

        A matrix that is not convex gets a shift, so that steps lead away from saddles. The search for
        it starts below `last_shift`, which the result keeps for the others. A member that breaks down gets NaN.
        """
        # About half of the members that have ever needed a shift will need one now.
        factors = self._factor(entries, (int(np.count_nonzero(last_shift)) + 1) // 2)
        failed = wanted > factors.convex
        if np.count_nonzero(failed):
            failed &= np.isfinite(entries.sum(axis=0))
            members, last_shift = np.flatnonzero(failed), last_shift.copy()
            known = last_shift[members] > 0
            first = np.where(known, np.maximum(last_shift[members] / 10, LEAST_SHIFT), FIRST_SHIFT)
            last_shift[members] = self._enough_shift(factors, members, first, np.where(known, 2, 10))
            # A shift that only just suffices leaves a flat direction, in which the step would go far off.
            factors.shift(members, 1.1 * last_shift[members])
        return lambda right_side: factors.solve(right_side.T[:, :, None])[:, :, 0].T, last_shift, failed

    def _enough_shift(self, factors: Factors, members: Indices, first: Floats, growth: Floats) -> Floats:
        """For each of these members, the first shift of a geometric series that makes it convex."""
        shifts, pending = first.copy(), np.arange(len(members))
        while len(pending):
            convex = factors.shift(members[pending], shifts[pending])
            pending = pending[~convex & (shifts[pending] < GREATEST_SHIFT)]
            shifts[pending] *= growth[pending]
        return shifts

    def negative_curvature(self, entries: Floats) -> dict[Expression, Floats]:
        """For each variable of the border, its part of a direction in which the matrix curves down, or zeros."""
        factors, primal = self._factor(entries, 0), self._primal
        vector = np.zeros((entries.shape[1], self.layout.size, 1))
        if len(members := np.flatnonzero(~factors.convex & np.isfinite(entries.sum(axis=0)))):
            # Inverse iteration, with a shift that is within a tenth of the least eigenvalue.
            shifts = np.full(len(members), LEAST_SHIFT)
            for growth in (30, 3, 1.1):
                shifts = self._enough_shift(factors, members, shifts, np.full(len(members), growth)) / growth
            factors.shift(members, 1.11 * shifts)
            rows, columns, values = self._metric
            own = np.random.default_rng(0).normal(size=(len(members), primal))
            for _ in range(12):
                vector[members, :primal, 0] = [np.bincount(rows, values * its[columns]) for its in own]
                own = factors.solve(vector)[members, :primal, 0]
                own /= np.abs(own).max(axis=1, keepdims=True)
            vector[members, :primal, 0] = own
        return dict(zip(self._nodes, self.layout.split(vector[:, :, 0].T), strict=False))


class _Storage:
    """The members' matrices as one order stores them, in the shape (members, order.size)."""

    def __init__(self, order: Dense | Banded, places: Indices, mirrored: Flags) -> None:
        self.order = order
        sources = np.concatenate([np.arange(len(mirrored)), np.flatnonzero(mirrored)])
        targets = order.places(*np.concatenate([places, places[::-1, mirrored]], axis=1))
        self._sources, self._targets = sources[targets >= 0], targets[targets >= 0]

    def filled(self, entries: Floats) -> Floats:
        """A waypoint ends one leg and starts the next, so several entries may fall on one place."""
        members, size = entries.shape[1], self.order.size
        targets = self._targets if members == 1 else (np.arange(members)[:, None] * size + self._targets).ravel()
        values = entries.take(self._sources, axis=0).T.ravel()
        stored = np.asarray(np.bincount(targets, values, members * size), float).reshape(members, size)
        stored[:, self.order.padding] = 1
        return stored
