"""From recorded code to instructions for given sizes."""

import math
from collections.abc import Callable, Hashable
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from uavfl.algebra.axes import Axes, Sizes
from uavfl.util.arrays import Floats, Indices

from .code import NUMBER, Array, Code, Shape, Statement
from .instructions import ADDRESSES, FIELDS, LANES, Instructions, Op, instructions, padded
from .optimiser import optimised

_VECTOR: Shape = NUMBER * LANES
_DEVICES: Shape = (Axes.DEVICE,)
_TARGET = FIELDS.index("b")


class _Numbering(dict[Any, int]):
    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]


class Template:
    """Instructions for any sizes. An address is the number of an array, and any other field is that of a shape."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.arrays, self.shapes = _Numbering(), _Numbering()
        self._one, self._zero = code.array(1), code.array(0)
        self._factor = cache(lambda number: self.arrays[code.array(number)])
        self._numbers = cache(lambda *form: [self.shapes[shape] for shape in _numbers(*form)])
        rows: list[list[int]] = []
        self.later: list[tuple[int, Callable[[Linker], Instructions]]] = []
        self.places: dict[Statement, int] = {}
        """For the labels, the jumps and the calls: their rows."""
        for one in optimised(code.statements):
            if one.write:
                self.later.append((len(rows), one.write))
            elif one.op is None or one.target:
                self.places[one] = len(rows)
            if one.op is Op.COMBINE:
                rows.append(self._row(Statement(Op.MULTIPLY_ADD, one.out, self._zero)))
            # A row of no length holds the place of a label, or of instructions that come later.
            rows.append(self._row(one))
        self.rows = np.array(rows, np.int32)

    def _row(self, one: Statement) -> list[int]:
        op, zero, arrays = one.op, self._zero, self.arrays
        out, a = zero if one.out is None else one.out, zero if one.a is None else one.a
        b, c = self._one if one.b is None else one.b, zero if one.c is None else one.c
        numbers = self._numbers(op, out.shape, a.shape, b.shape, c.shape)
        if op is Op.DOT:
            c = self._one
        elif op is Op.COMBINE:
            a, b, c = self._one, a, self._one
        places = arrays[out.register], arrays[a.register], arrays[b.register], arrays[c.register]
        return [Op.PAUSE if op is None else op, *places, self._factor(one.k), self._factor(one.m), *numbers]


def _numbers(op: Op | None, out: Shape, a: Shape, b: Shape, c: Shape) -> tuple[Shape, ...]:
    """The shapes whose sizes are an instruction's count, rows and steps."""
    if op is None:
        return (), (), (), (), ()
    if op <= Op.EXP:
        return out, NUMBER, _step(a), _step(b), _step(c)
    if op in (Op.TOTAL, Op.LARGEST):
        return a, NUMBER, (), _step(b), ()
    if op is Op.DOT:
        return _DEVICES, out, _DEVICES, _step(b) and _DEVICES, _step(b)
    if op is Op.COMBINE:
        return _DEVICES, _rows(a), (), _DEVICES, ()
    if op in (Op.REPEAT, Op.TILE):
        return _DEVICES, _rows(out), (), (), ()
    return NUMBER, NUMBER, (), (), ()


def _step(shape: Shape) -> Shape:
    return () if shape == NUMBER else _VECTOR


def _rows(shape: Shape) -> Shape:
    return (shape[0] & ~Axes.DEVICE,)


class Linker:
    """Gives each array its address. Constants lie below address 0, and all else from there up."""

    def __init__(self, template: Template, sizes: Sizes) -> None:
        self.sizes = sizes
        counts = cache(lambda axes: math.prod(sizes.shape(axes)))
        self.size: Callable[[Shape], int] = cache(lambda shape: sum(map(counts, shape)))
        self._offsets = cache(lambda whole: [0, *accumulate(map(counts, whole.shape))])
        self.top = self.bottom = 0
        self.constants: list[Floats] = []
        self.functions: list[Callable[[Floats], object]] = [lambda memory: None]
        self.shared: dict[Hashable, Any] = {}
        """For whatever several statements have in common."""
        numbers = template.code.constants
        first = self.constant(np.repeat(np.array(list(numbers), float), LANES))
        self._addresses = {array: first + LANES * i for i, array in enumerate(numbers.values())}
        for array, values in template.code.tables.items():
            self._addresses[array] = self.constant(values(sizes).repeat(LANES if array.shape == NUMBER else 1))
        self.one, self.minus_one, self.zero = (self.constant(np.full(LANES, x)) for x in (1, -1, 0))

    def address(self, array: Array) -> int:
        whole = array.whole.register
        if whole not in self._addresses:
            # A block or a row may begin anywhere, and is written in whole vectors.
            has_parts = len(whole.shape) != 1 or whole.shape[0].count > 1
            self._addresses[whole] = self.allocate(self.size(whole.shape) + (LANES - 1) * has_parts)
        return self._addresses[whole] + (self._offsets(whole)[array.first] if array.first else 0)

    def span(self, array: Array) -> slice:
        return slice(first := self.address(array), first + self.size(array.shape))

    def allocate(self, count: int) -> int:
        first, self.top = self.top, self.top + padded(max(count, 1))
        return first

    def constant(self, values: Floats | Indices) -> int:
        self.constants.append(stored := np.zeros(padded(values.size)))
        stored[: values.size], self.bottom = values.ravel(), self.bottom - len(stored)
        return self.bottom

    def in_python(self, function: Callable[[Floats], object]) -> Instructions:
        """It is given the memory from address 0."""
        self.functions.append(function)
        return instructions(Op.PAUSE, b=len(self.functions) - 1)

    def fill(self, out: int, count: int, source: int | None = None) -> Instructions:
        """With zeros, or with a copy."""
        a, step = (self.zero, 0) if source is None else (source, LANES)
        ones = {"b": self.one, "k": self.one, "c": self.zero, "m": self.zero}
        return instructions(Op.MULTIPLY_ADD, out=out, count=count, a=a, a_step=step, **ones)

    def scatter(self, out: int, targets: Indices, a: int, sources: Indices, k: int | None = None) -> Instructions:
        tables = {"b": self.constant(sources), "c": self.constant(targets)}
        return instructions(Op.SCATTER, out=out, a=a, count=targets.size, k=self.one if k is None else k, **tables)


class Program:
    """Code for given sizes. Any number of machines may run it at once."""

    def __init__(self, template: Template, sizes: Sizes) -> None:
        link = Linker(template, sizes)
        table, cut = template.rows.copy(), 1 + len(ADDRESSES)
        table[:, 1:cut] = np.array(list(map(link.address, template.arrays)))[table[:, 1:cut]]
        table[:, cut:] = np.array(list(map(link.size, template.shapes)))[table[:, cut:]]
        lengths, later = _has_work(table).astype(int), []
        for row, write in template.later:
            its = write(link)
            later.append((row, its := its[_has_work(its)]))
            lengths[row] = len(its)
        firsts = (np.cumsum(lengths) - lengths).tolist()
        for one, row in template.places.items():
            if one.target:
                table[row, _TARGET] = firsts[template.places[one.target]]
        table[table[:, 0] == Op.PAUSE, _TARGET] = 0
        self.table = table = table.repeat(lengths, axis=0)
        for row, its in later:
            table[firsts[row] : firsts[row] + len(its)] = its
        self.entries = {routine: firsts[template.places[call]] for routine, call in template.code.routines.items()}
        pauses = np.flatnonzero((table[:, 0] == Op.PAUSE) & (table[:, _TARGET] > 0))
        self.pauses = {row: link.functions[table[row, _TARGET]] for row in pauses.tolist()}
        self.constants = np.concatenate(link.constants[::-1])
        link.constants.clear()
        link.shared.clear()
        # An array that no statement uses gets its address here, so that `memory` holds them all.
        self.span = cache(link.span)
        for array in template.code.variables:
            link.address(array)
        self.memory = len(self.constants) + link.top + LANES
        """How many floats it needs."""
        if self.memory > np.iinfo(table.dtype).max:
            raise MemoryError(f"newton would need {8e-9 * self.memory:,.0f} GB, and can address 17 GB")


def _has_work(table: Instructions) -> Any:
    """The kernel's loops run at least once. A sum of nothing still has a result."""
    op, count, rows = (table[:, FIELDS.index(name)] for name in ("op", "count", "rows"))
    return (rows > 0) & ((count > 0) | (op == Op.TOTAL) | (op == Op.LARGEST))
