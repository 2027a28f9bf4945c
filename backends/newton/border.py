"""The border of the Newton system: assemble it, make it convex, and solve it.

Its matrix has a row for each entry of the border, and then one for each column that the devices have left. One solve
gives the steps of both. To derive the columns' from the border's would multiply rounding errors by barrier weights.
"""

from collections.abc import Callable

import numpy as np

from uavfl.algebra.axes import Axes, Layout, Sizes
from uavfl.algebra.expression import Expression, Index
from uavfl.util.arrays import Floats, Indices

from .elimination import NewtonCode, is_waypoint
from .factors import Factors
from .machine.code import Array, Code
from .machine.instructions import Instructions, Op, instructions
from .machine.linker import Linker

FIRST_SHIFT, LEAST_SHIFT, GREATEST_SHIFT = 1e-4, 1e-12, 1e20
LEG_STIFFNESS = 1000.0
"""Slow flight takes less power than hovering, so the cost bends down sharply where a leg of no length would grow.

A shift resists a change in a leg this many times as much as a move of a waypoint. Those at one place can then still
move together.
"""


class Border:
    """Routines that read `entries` and `right_side`, and fill `step`."""

    def __init__(self, code: Code, traced: NewtonCode) -> None:
        self._code, self._traced = code, traced
        self.entries = code.variable([a.axes | b.axes for a, b in traced.entries])
        rows = [node.axes for node in traced.solved]
        self.right_side, self.step, self._pivots = (code.variable(rows) for _ in range(3))
        self.shift, self.growth, self.convex = (code.variable() for _ in range(3))
        self._eliminate = code.routine(self._find_pivots)
        self.factor = code.routine(lambda: self._factor_after(_Matrix.assemble, self.entries))
        """It says whether the matrix is `convex`: whether it has one negative eigenvalue for each multiplier."""
        self.factor_shifted = code.routine(lambda: self._factor_after(_Matrix.shift, self.shift))
        """After `factor`: the same with `shift` times the metric added."""
        self.solve = code.routine(lambda: self._later(_Matrix.solve, self.step, self.right_side))
        self.search = code.routine(self._search)
        """Multiply the shift by `growth` until the matrix is convex."""

    def _later(self, write: Callable[..., list[Instructions]], out: Array, *operands: Array) -> None:
        def linked(link: Linker) -> Instructions:
            if self not in link.shared:
                link.shared[self] = _Matrix(link, self._traced)
            return np.concatenate(write(link.shared[self], *map(link.address, (out, *operands))))

        self._code.later(linked, out, *operands)

    def _factor_after(self, prepare: Callable[..., list[Instructions]], source: Array) -> None:
        self._later(lambda matrix, _, address: prepare(matrix, address), self._pivots, source)
        self._eliminate()

    def _find_pivots(self) -> None:
        self._later(_Matrix.eliminate, self._pivots)
        shape = tuple(node.axes for node in self._traced.solved if node in self._traced.duals)
        multipliers = self._code.table((Axes.NONE,), lambda sizes: np.full(1, Layout(shape, sizes).size))
        negative, zero = (self._pivots < 0).sum(), (~(abs(self._pivots) > 0)).sum()
        self.convex.assign(abs(negative - multipliers) + zero < 1)

    def _search(self) -> None:
        with self._code.loop():
            self.factor_shifted()
            self._code.go_on_if(~self.convex & (self.shift < GREATEST_SHIFT))
            self.shift.assign(self.shift * self.growth)

    def needs_shift(self) -> Array:
        """After `factor`. No shift can mend numbers that have overflowed."""
        return ~self.convex & (abs(self.entries.sum()) < np.inf)

    def make_convex(self, last_shift: Array) -> Array:
        """`factor`, with a shift if one is needed, so that steps lead away from saddles. Says whether one was.

        The search begins below `last_shift`, and updates it.
        """
        self.factor()
        with self._code.when(shifted := self.needs_shift()):
            known = last_shift > 0
            self.shift.assign(known.where((last_shift / 10).at_least(LEAST_SHIFT), FIRST_SHIFT))
            self.growth.assign(known.where(2, 10))
            self.search()
            last_shift.assign(self.shift)
            # A shift that only just suffices leaves a flat direction, in which the step would go far off.
            self.shift.assign(1.1 * self.shift)
            self.factor_shifted()
        return shifted


class Places:
    """Where each node's entries lie among the rows, as the nodes are listed."""

    def __init__(self, traced: NewtonCode, sizes: Sizes) -> None:
        self._traced, self._nodes = traced, {node: i for i, node in enumerate(traced.solved)}
        self._layout = Layout([node.axes for node in self._nodes], sizes)
        self._entries = Layout([a.axes | b.axes for a, b in traced.entries], sizes)
        self.size, self.border = self._layout.size, sum(self._layout.counts[: len(traced.border)])

    def of(self, node: Expression) -> Indices:
        if isinstance(node, Index):
            return node.take(self.of(node.source))
        return self._layout.positions(self._nodes[node])

    def entries(self) -> tuple[Indices, Indices, Indices]:
        """The row and the column of each pair, and which entry is added at each.

        An entry between two nodes counts twice on the diagonal, as where one waypoint is at both ends of a leg.
        """
        layout, of = self._entries, {node: self.of(node) for pair in self._traced.entries for node in pair}
        rows, columns, mirrored = np.empty((3, layout.size), int)
        for (a, b), part, shape in zip(self._traced.entries, layout.slices, layout.shapes, strict=True):
            rows[part].reshape(shape)[...], columns[part].reshape(shape)[...], mirrored[part] = of[a], of[b], a is not b
        sources = np.concatenate([np.arange(layout.size), np.flatnonzero(mirrored & (rows == columns))])
        return rows[sources], columns[sources], sources

    def slots(self) -> Indices:
        """Each row's slot or leg, or −1 if it may be tied to every slot. Others are tied only to adjacent slots."""
        slots = np.full(self.size, -1)
        for node, part, shape in zip(self._nodes, self._layout.slices, self._layout.shapes, strict=True):
            if node.axes & (Axes.SLOT | Axes.LEG):
                slots[part] = np.arange(shape[0]).repeat(shape[1])
        for node in {node for pair in self._traced.entries for node in pair}:
            if isinstance(node, Index) and node.part in ("first", "last"):
                slots[self.of(node)] = -1
        return slots

    def metric(self) -> tuple[Indices, Indices, Floats]:
        """One triangle of the matrix by which the rows other than multipliers are shifted. It is positive definite."""
        # A waypoint is measured in sides of the area, so the cost bends far more along it than along a logarithm.
        nodes, every = self._traced.border, np.arange(self.border)
        scales = [
            0 if node in self._traced.duals else 1.0 if is_waypoint(node) else 0.03 if node.is_coordinate else 0.001
            for node in nodes
        ]
        tied = [node for node in nodes if self._traced.legs_vanish and is_waypoint(node) and node.axes is Axes.SLOT]
        ends = np.concatenate([every[:0], *(self.of(node).ravel()[1:] for node in tied)])
        diagonal = np.repeat(np.array(scales, float), self._layout.counts[: len(nodes)])
        diagonal += LEG_STIFFNESS * np.bincount(np.concatenate([ends, ends - 1]), minlength=self.border)
        rows, columns = np.concatenate([every, ends - 1]), np.concatenate([every, ends])
        return rows, columns, np.append(diagonal, np.full(len(ends), -LEG_STIFFNESS))


def slots_go_first(slots: Indices, border: int) -> bool:
    """Whether the slots make the cheaper band. The other band is the devices' columns, which is a diagonal."""
    band = int(np.count_nonzero(slots >= 0))
    return bool(band) and _work(band, band / (slots.max() + 1), len(slots) - band) < _work(
        len(slots) - border, 0, border
    )


def _work(band: int, width: float, corner: int) -> float:
    """In multiplications outside BLAS, roughly. A loop costs as much to start as 30 of them."""
    ties = band * corner * min(corner / 2 + 30, corner / 4 + 8)
    return band * (width * (width / 2 + corner + 60) + 300 * bool(width)) + ties + corner**2 * (corner / 6 + 15)


class _Matrix:
    """The instructions for given sizes. Each method takes the addresses of its result and its operands."""

    def __init__(self, link: Linker, traced: NewtonCode) -> None:
        self._link, places = link, Places(traced, link.sizes)
        slots, is_column = places.slots(), np.arange(places.size) >= places.border
        self._slots_first = slots_go_first(slots, places.border)
        in_band = slots >= 0 if self._slots_first else is_column
        # With no pivoting, the order within a slot or the corner must be that of the nodes, after the columns.
        self._turn = np.lexsort((~is_column, slots * in_band, ~in_band)).argsort()
        rows, columns, self._sources = places.entries()
        *of_metric, self._metric = places.metric()
        # The band must hold the metric too, which may tie waypoints that no entry does.
        pairs = self._ordered(*np.concatenate([(rows, columns), of_metric], axis=1))
        self._factors = factors = Factors(link, places.size, int(in_band.sum()), *pairs)
        self._targets, self._metric_targets = np.split(factors.places(*pairs), [len(rows)])
        # The shift does not touch the columns, so they need be eliminated only once.
        self._shifted = range((factors.band if self._slots_first else factors.corner).own.first, factors.corner.end)
        self._saved = link.allocate(len(self._shifted))

    def _ordered(self, rows: Indices, columns: Indices) -> tuple[Indices, Indices]:
        rows, columns = self._turn[rows], self._turn[columns]
        return np.minimum(rows, columns), np.maximum(rows, columns)

    def assemble(self, entries: int) -> list[Instructions]:
        link, factors = self._link, self._factors
        return [
            link.fill(first := factors.band.own.first, factors.corner.end - first),
            link.scatter(0, self._targets, entries, self._sources),
            *([] if self._slots_first else factors.eliminate_band()),
            link.fill(self._saved, len(self._shifted), self._shifted.start),
        ]

    def shift(self, shift: int) -> list[Instructions]:
        link, metric = self._link, self._metric
        return [
            link.fill(self._shifted.start, len(self._shifted), self._saved),
            link.scatter(0, self._metric_targets, link.constant(metric), np.arange(len(metric)), shift),
        ]

    def eliminate(self, pivots: int) -> list[Instructions]:
        factors, diagonal = self._factors, self._link.constant(self._factors.places(self._turn, self._turn))
        return [
            *(factors.eliminate_band() if self._slots_first else []),
            *factors.corner.eliminate(),
            instructions(Op.GATHER, out=pivots, count=len(self._turn), b=diagonal),
        ]

    def solve(self, step: int, right_side: int) -> list[Instructions]:
        link, factors, count = self._link, self._factors, len(self._turn)
        places = factors.in_vector(self._turn)
        return [
            link.fill(factors.vector.start, len(factors.vector)),
            link.scatter(0, places, right_side, np.arange(count)),
            *factors.solve(),
            instructions(Op.GATHER, out=step, count=count, b=link.constant(places)),
        ]
