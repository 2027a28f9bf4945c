"""Two orders in which to factorise the border, each with its own way to store the matrix as a flat array.

The matrix has a row for each entry of the border, and then a row for each column that the devices have left. In the
right-hand side, those last rows are 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from uavfl.util.arrays import Flags, Floats, Indices

from .cholesky import Factors, Pivot, scaled_spectrum


@dataclass(frozen=True, eq=False)
class Rows:
    """What is known of each row of the matrix."""

    border: int
    """How many of them belong to the border."""
    primal: Flags
    multiplier: Flags
    slot: Indices
    """Its slot or leg, or -1 if it may be tied to every slot. Other rows are tied only to those of adjacent slots."""
    lane: Indices
    """Its place among the rows of a slot. The primal ones come first."""
    metric: tuple[Indices, Indices, Floats]
    """The rows, columns and values of the positive definite matrix by which the primal rows are shifted."""


class Dense:
    """The devices' columns first, which fills the border in. It costs O(border² · columns + border³)."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self._border, self._all = rows, rows.border, len(rows.slot)
        self._primal = int(rows.primal[: rows.border].sum())
        self.size = self._border * self._all + self._all - self._border
        self.padding = np.zeros(0, int)
        self._signs, first = [], 0
        for is_negative, group in groupby(rows.multiplier[rows.border :].tolist()):
            self._signs.append(
                (slice(first, first := first + len(list(group))), np.add if is_negative else np.subtract)
            )

    def places(self, row: Indices, column: Indices) -> Indices:
        """Where these entries are stored, or -1 if only their mirror images are."""
        pivots = np.where(row == column, self._border * (self._all - 1) + row, -1)
        return np.where(row < self._border, row * self._all + column, pivots)

    def seconds(self, members: int, shifted: int) -> float:
        """Roughly, to choose between the orders. A member that is `shifted` is factorised several times."""
        size, columns = self._border, self._all - self._border
        return (members + shifted) * _dense_seconds(size) + members * (size * columns * (3e-11 * size + 3e-9))

    def factor(self, stored: Floats) -> Factors:
        size, cut = self._border, self._border * self._all
        matrix = stored[:, :cut].reshape(len(stored), size, self._all)
        if size < self._all:
            # NumPy knows that a matrix times its own transpose is symmetric, and does half of the work.
            columns, matrix = matrix[:, :, size:] / np.sqrt(np.abs(stored[:, None, cut:])), matrix[:, :, :size]
            for part, combine in self._signs:
                update = columns[:, :, part] @ columns[:, :, part].mT
                matrix = combine(matrix, update, out=update)
        pivot = Pivot(matrix, self._primal)
        return Factors(
            pivot.convex, pivot.solve, lambda members, by: pivot.shift(members, by[:, None, None] * self._metric)
        )

    @cached_property
    def _metric(self) -> Floats:
        metric, (row, column, values) = np.zeros((self._primal, self._primal)), self._rows.metric
        metric[row, column] = values
        return metric


class Banded:
    """The slots first, and then a dense corner of the other rows. It costs O(slots · corner² + corner³).

    The slots form a block tridiagonal band, which is factorised by cyclic reduction: every second block is eliminated
    at once, and those between them form a band of half the length. A slot's rows are stored as its own block, its ties
    to the slot before and to the slot after, and its ties to the corner.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows, inside = rows, rows.slot >= 0
        self._length, self._width = int(rows.slot.max()) + 1, int(rows.lane[inside].max()) + 1
        self._primal = int(rows.lane[inside & rows.primal].max(initial=-1)) + 1
        corner = np.concatenate([np.flatnonzero(~inside & rows.primal), np.flatnonzero(~inside & ~rows.primal)])
        self._corner, self._corner_primal = len(corner), int(rows.primal[corner].sum())
        self._multipliers = int(rows.multiplier[corner].sum())
        self._band, self._stride = self._length * self._width, 3 * self._width + self._corner
        self._order = rows.slot * self._width + rows.lane
        self._order[corner] = self._band + np.arange(self._corner)
        self.size = self._band * self._stride + self._corner**2
        places = self.places(*rows.metric[:2])
        self._shifted, self._metric = places[places >= 0], rows.metric[2][places >= 0]
        absent = np.setdiff1d(np.arange(self._band), self._order)
        self.padding = absent * self._stride + absent % self._width
        """The diagonal entries of the lanes that a slot lacks, which must be set to 1."""

    def places(self, row: Indices, column: Indices) -> Indices:
        slot, width, i, j = self._rows.slot, self._width, self._order[row], self._order[column] - self._band
        beside = np.array([0, 2, 1])[(slot[column] - slot[row]) % 3] * width + self._rows.lane[column]
        in_band = i * self._stride + np.where(j < 0, beside, 3 * width + j)
        in_corner = np.where(j < 0, -1, self._band * self._stride + (i - self._band) * self._corner + j)
        return np.where(i < self._band, in_band, in_corner)

    def seconds(self, members: int, shifted: int) -> float:
        width, corner = self._width, self._corner
        a_slot = 1.5e-6 + width * (corner**2 * 4e-11 + self._stride * (4e-10 * width + 6e-9))
        calls, a_member = 1e-4 * self._length.bit_length(), self._length * a_slot + _dense_seconds(corner)
        return calls * (4 if shifted else 1) + a_member * (members + 5 * shifted)

    def factor(self, stored: Floats) -> Factors:
        convex, solve = self._factor(stored)
        added = np.zeros(len(stored))

        def shifted(members: Indices) -> Floats:
            matrices = stored[members]
            matrices[:, self._shifted] += added[members, None] * self._metric
            return matrices

        def shift(members: Indices, by: Floats) -> Flags:
            nonlocal solve
            added[members] = by
            convex, of_these = self._factor(shifted(members))
            solve = of_these if len(members) == len(stored) else None
            return convex

        def solve_all(right_side: Floats) -> Floats:
            nonlocal solve
            solve = solve or self._factor(shifted(np.arange(len(stored))))[1]
            return solve(right_side) if solve else right_side * np.nan

        return Factors(convex, solve_all, shift)

    def _factor(self, stored: Floats) -> tuple[Flags, Callable[[Floats], Floats] | None]:
        members, width, cut = len(stored), self._width, self._band * self._stride
        band = stored[:, :cut].reshape(members, self._length, width, self._stride)
        corner = stored[:, cut:].reshape(members, self._corner, self._corner)
        levels: list[_Level] = []
        negative = np.zeros(members)
        while band.shape[1]:
            pivot = Pivot(band[:, ::2, :, :width], self._primal)
            if not pivot.convex.all():
                negative += pivot.allow_negative().sum(axis=1)
                if (negative > self._multipliers).all():
                    return np.zeros(members, bool), None
            levels.append(_Level(pivot, band))
            band, corner = levels[-1].remainder(band, corner)
        last, primal = Pivot(corner, self._corner_primal), self._corner_primal
        convex = last.convex & (negative <= self._multipliers)
        # An active constraint in the corner, such as a deadline, can hold a direction in which the band curves down.
        if (unsure := convex & (negative > 0)).any():
            values, _ = scaled_spectrum(corner[unsure, primal:, primal:])
            convex[unsure] = (values < 0).sum(axis=1) + negative[unsure] == self._multipliers
        return convex, lambda right_side: self._solve(levels, last, right_side)

    def _solve(self, levels: list["_Level"], last: Pivot, right_side: Floats) -> Floats:
        members, order = len(right_side), self._order[: self._rows.border]
        whole = np.zeros((members, self._band + self._corner, 1))
        whole[:, order] = right_side
        # With a block of zeros at each end, every slot has two neighbours. Each level works on a view of this.
        padded = np.zeros((members, 2 ** len(levels) + 1, self._width, 1))
        padded[:, 1 : self._length + 1] = whole[:, : self._band].reshape(members, -1, self._width, 1)
        corner, views = whole[:, self._band :], [padded[:, :: 2**depth] for depth in range(len(levels))]
        for level, view in zip(levels, views, strict=True):
            level.forward(view, corner)
        corner[...] = last.solve(corner)
        padded[:, 0] = padded[:, self._length + 1 :] = 0
        for level, view in zip(levels[::-1], views[::-1], strict=True):
            level.backward(view, corner)
        whole[:, : self._band] = padded[:, 1 : self._length + 1].reshape(members, -1, 1)
        return whole[:, order]


class _Level:
    """The elimination of the first, third, fifth, ... block of a band."""

    def __init__(self, pivot: Pivot, band: Floats) -> None:
        self._width = width = band.shape[2]
        self._left, self._right = pivot.halves
        ties = band[:, ::2, :, width:]
        self._ties, self._end = self._right @ ties, 2 * ties.shape[1]
        self._left_ties = self._ties if self._left is self._right else self._left @ ties

    def remainder(self, band: Floats, corner: Floats) -> tuple[Floats, Floats]:
        """The shorter band, and the corner."""
        w, kept = self._width, band[:, 1::2].copy()
        if count := kept.shape[1]:
            from_before = self._left_ties[:, :count, :, w : 2 * w].mT @ self._ties[:, :count]
            from_after = self._left_ties[:, 1:, :, :w].mT @ self._ties[:, 1:]
            kept[..., :w] -= from_before[..., w : 2 * w]
            np.negative(from_before[..., :w], out=kept[..., w : 2 * w])
            kept[..., 3 * w :] -= from_before[..., 2 * w :]
            followed = kept[:, : from_after.shape[1]]
            followed[..., :w] -= from_after[..., :w]
            np.negative(from_after[..., w : 2 * w], out=followed[..., 2 * w : 3 * w])
            followed[..., 3 * w :] -= from_after[..., 2 * w :]
        left, right = (_stacked(ties)[..., 2 * w :] for ties in (self._left_ties, self._ties))
        return kept, corner - left.mT @ right

    def forward(self, blocks: Floats, corner: Floats) -> None:
        w, end = self._width, self._end
        own = blocks[:, 1:end:2] = self._right @ blocks[:, 1:end:2]
        passed = self._left_ties.mT @ own
        blocks[:, 0:end:2] -= passed[:, :, :w]
        blocks[:, 2 : end + 1 : 2] -= passed[:, :, w : 2 * w]
        corner -= passed[:, :, 2 * w :].sum(axis=1)

    def backward(self, blocks: Floats, corner: Floats) -> None:
        w, end = self._width, self._end
        known = np.empty((*self._ties.shape[:2], self._ties.shape[3], 1))
        known[:, :, :w], known[:, :, w : 2 * w] = blocks[:, 0:end:2], blocks[:, 2 : end + 1 : 2]
        known[:, :, 2 * w :] = corner[:, None]
        blocks[:, 1:end:2] = self._left.mT @ (blocks[:, 1:end:2] - self._ties @ known)


def _stacked(blocks: Floats) -> Floats:
    return blocks.reshape(len(blocks), -1, blocks.shape[3])


def _dense_seconds(size: int) -> float:
    return size**2 * (3e-11 * size + 1.4e-8)
