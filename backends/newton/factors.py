"""The machine's instructions for LDLᵀ with no pivoting, of a symmetric matrix that is a band and a dense corner.

Only the upper triangle is stored. It is overwritten by D · Lᵀ, whose diagonal has the signs of the eigenvalues.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from uavfl.util.arrays import Floats, Indices

from .machine.instructions import LANES, Instructions, Op, instructions, padded
from .machine.linker import Linker

WIDEST_UNBLOCKED, PANEL = 96, 32
"""Rows that reach farther are eliminated in panels, so that most of the work is a product of matrices."""
FEWEST_FOR_BLAS = 600_000
"""Multiplications. A smaller product of matrices is done before NumPy would have begun."""


class _Matrix(NamedTuple):
    first: int
    stride: int

    def at(self, row: Indices | int, column: Indices | int) -> Indices:
        return np.asarray(self.first + row * self.stride + column)

    def view(self, memory: Floats, rows: range, columns: range) -> Floats:
        first, size = int(self.at(rows.start, columns.start)), memory.itemsize
        return np.ndarray((len(rows), len(columns)), float, memory, first * size, (self.stride * size, size))


class Rows:
    """Consecutive rows, each tied to those among them up to its `last`, and to all of the `ties` later rows.

    A row's memory overlaps its neighbours' where both are 0, so that a band looks like a whole matrix.
    """

    def __init__(self, link: Linker, last: Indices, ties: int) -> None:
        self._link, self._last, self.count, self._ties = link, last, len(last), ties
        self._each = np.arange(self.count)
        widest = int((last - self._each).max(initial=0))
        self._panel = PANEL if widest > WIDEST_UNBLOCKED else max(self.count, 1)
        margin = PANEL if widest > WIDEST_UNBLOCKED else LANES
        stride = padded(min(2 * (widest + margin), self.count))
        self.own = _Matrix(link.allocate(self.count * (stride + 1) + LANES), stride)
        self.ties = _Matrix(link.allocate(self.count * padded(ties)), padded(ties))
        self.end = link.top

    def diagonal(self, row: Indices | int) -> Indices:
        return self.own.at(row, row)

    def eliminate(self) -> list[Instructions]:
        """Each row gives up its multiples of the rows before it."""
        each, code = self._each, []
        earliest = np.maximum(np.searchsorted(self._last, each), each - each % self._panel)
        aligned = each - each % LANES
        weights = self.own.at(earliest, each), self.own.stride, earliest, each - earliest
        in_turn = [
            self._subtract(*weights, self.own, aligned, self.own.at(each, aligned), self._last + 1 - aligned),
            self._subtract(*weights, self.ties, 0, self.ties.at(each, 0), self._ties),
        ]
        for first in range(0, self.count, self._panel):
            panel = range(first, min(first + self._panel, self.count))
            if earlier := range(int(np.searchsorted(self._last, first)), first):
                code.append(self._link.in_python(partial(self._update_panel, earlier, panel)))
            code.append(_interleaved(*(its[panel.start : panel.stop] for its in in_turn)))
        return code

    def update(self, corner: "Rows") -> Instructions:
        """Subtract from the later rows what the elimination of these leaves there."""
        if self.count * self._ties**2 >= 2 * FEWEST_FOR_BLAS:
            return self._link.in_python(partial(self._update_corner, corner.own))
        each = np.arange(self._ties)
        aligned = each - each % LANES
        weights = self.ties.at(0, each), self.ties.stride, 0, self.count
        return self._subtract(*weights, self.ties, aligned, corner.own.at(each, aligned), self._ties - aligned)

    def forward(self, x: int, later: int) -> list[Instructions]:
        """For the right-hand side at the address x, and that of the later rows."""
        each = self._each
        return [
            self._subtract(x + each, 0, each, 1, self.own, each + 1, x + each + 1, self._last - each),
            self._subtract(x, 1, 0, self.count, self.ties, 0, later, self._ties),
        ]

    def backward(self, x: int, later: int) -> list[Instructions]:
        """x becomes −(its right-hand side) / diagonal, so that one product with its whole row then gives each entry."""
        link, each, count = self._link, self._each[::-1], self.count
        diagonal, sums = link.allocate(count), link.allocate(count)
        every = {"count": count, "a_step": LANES, "c_step": LANES}
        code = [instructions(Op.GATHER, out=diagonal, count=count, b=link.constant(self.diagonal(self._each)))]
        if self._ties:
            along = {"rows": count, "count": self._ties, "a_step": self.ties.stride, "c_step": LANES}
            code.append(instructions(Op.DOT, out=sums, a=self.ties.first, b=later, c=link.one, k=link.one, **along))
            ones = {"b": link.one, "k": link.one, "m": link.minus_one}
            code.append(instructions(Op.MULTIPLY_ADD, out=x, a=x, c=sums, **ones, **every))
        signs = {"k": link.minus_one, "m": link.zero, "c": link.zero, "c_step": 0, "b_step": LANES}
        code.append(instructions(Op.DIVIDE_ADD, out=x, a=x, b=diagonal, **every | signs))
        rows = {"a": self.diagonal(each), "c": self.diagonal(each), "count": self._last[each] + 1 - each}
        return [*code, instructions(Op.DOT, out=x + each, b=x + each, k=link.minus_one, c_step=LANES, **rows)]

    def _subtract(
        self,
        weights: Indices | int,
        weight_step: int,
        first: Indices | int,
        rows: Indices | int,
        source: _Matrix,
        column: Indices | int,
        out: Indices | int,
        count: Indices | int,
    ) -> Instructions:
        """out −= Σ weight / diagonal · source[row, column:], over the `rows` rows from the `first`."""
        arrays = {"out": out, "a": weights, "b": source.at(first, column), "c": self.diagonal(first)}
        steps = {"a_step": weight_step, "b_step": source.stride, "c_step": self.own.stride + 1}
        op = np.where(np.equal(rows, 1), Op.ADD_ROW, Op.COMBINE)
        return instructions(op, count=count, rows=rows, k=self._link.minus_one, **arrays, **steps)

    def _update_panel(self, earlier: range, panel: range, memory: Floats) -> None:
        weights = self.own.view(memory, earlier, panel) / self._pivots(memory, earlier)
        reached = range(panel.start, int(self._last[earlier[-1]]) + 1)
        for matrix, columns in ((self.own, reached), (self.ties, range(self._ties))):
            matrix.view(memory, panel, columns)[...] -= weights.T @ matrix.view(memory, earlier, columns)

    def _update_corner(self, corner: _Matrix, memory: Floats) -> None:
        """NumPy knows that a matrix times its own transpose is symmetric, and does half of the work."""
        rows, later = range(self.count), range(self._ties)
        pivots = self._pivots(memory, rows)
        scaled = self.ties.view(memory, rows, later) / np.sqrt(np.abs(pivots))
        corner.view(memory, later, later)[...] -= scaled.T @ scaled
        if len(negative := scaled[pivots[:, 0] < 0]):
            corner.view(memory, later, later)[...] += 2 * (negative.T @ negative)

    def _pivots(self, memory: Floats, rows: range) -> Floats:
        """As a column."""
        return _Matrix(self.own.first, self.own.stride + 1).view(memory, rows, range(1))


def _interleaved(*tables: Instructions) -> Instructions:
    return np.stack(tables, axis=1).reshape(-1, tables[0].shape[1])


class Factors:
    """The matrix has entries at (`rows`, `columns`), with rows ≤ columns. Its first `band` rows form the band."""

    def __init__(self, link: Linker, size: int, band: int, rows: Indices, columns: Indices) -> None:
        last, inside = np.arange(band), columns < band
        np.maximum.at(last, rows[inside], columns[inside])
        self.band = Rows(link, np.maximum.accumulate(last), size - band)
        self.corner = Rows(link, np.full(size - band, size - band - 1), 0)
        self._x = link.allocate(band + LANES), link.allocate(size - band + LANES)
        self.vector = range(self._x[0], link.top)
        """The addresses of the right-hand side, which `solve` turns into the solution."""

    def places(self, rows: Indices, columns: Indices) -> Indices:
        """The addresses of entries, with rows ≤ columns."""
        band, corner, count = self.band, self.corner, self.band.count
        in_band = np.where(columns < count, band.own.at(rows, columns), band.ties.at(rows, columns - count))
        return np.where(rows < count, in_band, corner.own.at(rows - count, columns - count))

    def in_vector(self, rows: Indices) -> Indices:
        return np.where(rows < self.band.count, self._x[0] + rows, self._x[1] + rows - self.band.count)

    def eliminate_band(self) -> list[Instructions]:
        return [*self.band.eliminate(), self.band.update(self.corner)]

    def solve(self) -> list[Instructions]:
        x, later = self._x
        middle = [*self.corner.forward(later, 0), *self.corner.backward(later, 0)]
        return [*self.band.forward(x, later), *middle, *self.band.backward(x, later)]
