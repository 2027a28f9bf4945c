"""Record arithmetic on arrays, with loops and subroutines, before the sizes are known."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from uavfl.algebra.axes import Axes, Sizes
from uavfl.util.arrays import Floats

from .instructions import Instructions, Op

Shape = tuple[Axes, ...]
"""The blocks of a flat array."""
NUMBER: Shape = (Axes.NONE,)
_GRIDS = (Axes.SLOT | Axes.DEVICE,), (Axes.LEG | Axes.DEVICE,)
Writer = Callable[[Any], Instructions]
"""It is given the `Linker`."""


@dataclass(eq=False, slots=True)
class Statement:
    """An instruction whose operands are still arrays. An absent b is 1, and an absent c is 0."""

    op: Op | None
    out: Array | None = None
    a: Array | None = None
    b: Array | None = None
    c: Array | None = None
    k: float = 1.0
    m: float = 1.0
    target: Statement | None = None
    """Where a jump or a call leads."""
    write: Writer | None = None
    """In place of `op`, it gives any instructions once the sizes are known. A statement with neither is a label."""


class Array:
    """As in NumPy, each operation gives a new array. Only a variable can be changed, and a part is a view of it.

    A test gives 1 where it holds, and 0 elsewhere.
    """

    __slots__ = ("code", "first", "is_variable", "reads", "register", "shape", "whole")

    def __init__(self, code: Code, shape: Shape, is_variable: bool = False) -> None:
        self.code, self.shape, self.is_variable = code, shape, is_variable
        self.whole = self
        self.first = 0
        """For a part: the number of its first block in the `whole`."""
        self.reads, self.register = 0, self
        """For the optimiser: how many statements read it, and the array whose memory it shares."""

    def __add__(self, other: Array | float) -> Array:
        return self.code.each(Op.MULTIPLY_ADD, self, None, other)

    def __sub__(self, other: Array | float) -> Array:
        return self.code.each(Op.MULTIPLY_ADD, self, None, other, m=-1)

    def __rsub__(self, other: float) -> Array:
        return self.code.each(Op.MULTIPLY_ADD, self, None, other, k=-1)

    def __mul__(self, other: Array | float) -> Array:
        if isinstance(other, Array):
            return self.code.each(Op.MULTIPLY_ADD, self, other)
        return self.code.each(Op.MULTIPLY_ADD, self, k=other)

    __radd__, __rmul__, __and__ = __add__, __mul__, __mul__

    def __neg__(self) -> Array:
        return self * -1

    def __truediv__(self, other: Array | float) -> Array:
        return self.code.each(Op.DIVIDE_ADD, self, other) if isinstance(other, Array) else self * (1 / other)

    def __rtruediv__(self, other: float) -> Array:
        return self.code.each(Op.DIVIDE_ADD, other, self)

    def __lt__(self, other: Array | float) -> Array:
        return self.code.each(Op.LESS, self, None, other)

    def __gt__(self, other: Array | float) -> Array:
        return self.code.each(Op.LESS, other, None, self)

    def __invert__(self) -> Array:
        return 1 - self

    def __abs__(self) -> Array:
        return self.code.each(Op.MAXIMUM, self, None, self, m=-1)

    def __bool__(self) -> bool:
        raise TypeError("the value is not known yet; use Code.when")

    def at_least(self, other: Array | float) -> Array:
        """NaN stays NaN."""
        return self.code.each(Op.MAXIMUM, other, None, self)

    def at_most(self, other: Array | float) -> Array:
        return self.code.each(Op.MINIMUM, other, None, self)

    def where(self, then: Array | float, otherwise: Array | float) -> Array:
        return self.code.each(Op.WHERE, self, then, otherwise)

    def sqrt(self) -> Array:
        return self.code.each(Op.SQRT, self)

    def log(self) -> Array:
        return self.code.each(Op.LOG, self)

    def exp(self, plus: float | None = None) -> Array:
        return self.code.each(Op.EXP, self, None, plus)

    def copy(self) -> Array:
        copy = self.code.variable(self.shape)
        copy.assign(self)
        return copy

    def sum(self, onto: Axes = Axes.NONE) -> Array:
        """Over all the axes but this one."""
        op = Op.TOTAL if onto is Axes.NONE else Op.COMBINE if onto is Axes.DEVICE else Op.DOT
        return self.code.result(op, (onto,), self)

    def dot(self, other: Array) -> Array:
        return (self * other).sum()

    def max(self) -> Array:
        return self.code.result(Op.LARGEST, NUMBER, self)

    def part(self, first: int, end: int | None = None) -> Array:
        """A run of its blocks."""
        part = Array(self.code, self.shape[first:end], self.is_variable)
        part.whole, part.first = self.whole, self.first + first
        return part

    def blocks(self) -> list[Array]:
        """Each as a view, but a number as a copy, which can stand for a whole array."""
        parts = (self.part(i, i + 1) for i in range(len(self.shape)))
        return [self.code.result(Op.BROADCAST, NUMBER, part) if part.shape == NUMBER else part for part in parts]

    def assign(self, *parts: Array | float) -> None:
        """From one value, or from one for each block, or else from arrays that fill it end to end."""
        assert self.is_variable and self.whole is self
        first = 0
        for part in map(self.code.array, parts):
            # Each copy spoils the beginning of the next part, so they go in order.
            length = 1 if len(parts) == len(self.shape) and len(part.shape) == 1 else len(part.shape)
            target = self if len(parts) == 1 else self.part(first, first := first + length)
            self.code.add(Statement(Op.MULTIPLY_ADD, target, self.code.widened(part, target.shape)))
        self.code.forget()


class Code:
    """Every statement belongs to a routine."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.routines: dict[Routine, Statement] = {}
        """With the call by which Python enters each."""
        self.variables: list[Array] = []
        self.constants: dict[float, Array] = {}
        self.tables: dict[Array, Callable[[Sizes], Floats]] = {}
        self._widened: dict[tuple[Array, Shape], Array] = {}
        self._ends: list[Statement] = []
        self.add, self.forget = self.statements.append, self._widened.clear

    def variable(self, shape: Sequence[Axes] = NUMBER) -> Array:
        self.variables.append(Array(self, tuple(shape), is_variable=True))
        return self.variables[-1]

    def array(self, value: Array | float) -> Array:
        if isinstance(value, Array):
            return value
        if value not in self.constants:
            self.constants[value] = Array(self, NUMBER)
        return self.constants[value]

    def zeros(self, shape: Shape) -> Array:
        return self.result(Op.MULTIPLY_ADD, shape, self.array(0))

    def table(self, shape: Shape, values: Callable[[Sizes], Floats]) -> Array:
        """Constants that depend on the sizes."""
        self.tables[array := Array(self, shape)] = values
        return array

    def result(self, op: Op, shape: Shape, a: Array) -> Array:
        self.add(Statement(op, out := Array(self, shape), a))
        return out

    def each(
        self,
        op: Op,
        a: Array | float,
        b: Array | float | None = None,
        c: Array | float | None = None,
        k: float = 1.0,
        m: float = 1.0,
    ) -> Array:
        """An operation on each entry, with broadcasting."""
        x, y, z = self.array(a), None if b is None else self.array(b), None if c is None else self.array(c)
        shape, is_mixed = x.shape, False
        for other in (y, z):
            if other is not None and other.shape not in (shape, NUMBER):
                is_mixed = shape != NUMBER
                assert not is_mixed or len(shape) == len(other.shape) == 1, "only single blocks broadcast"
                shape = (shape[0] | other.shape[0],) if is_mixed else other.shape
        if is_mixed:
            x = self.widened(x, shape)
            y, z = (None if one is None else self.widened(one, shape) for one in (y, z))
        self.add(Statement(op, out := Array(self, shape), x, y, z, k, m))
        return out

    def widened(self, array: Array, shape: Shape) -> Array:
        """With one axis repeated along the other. Loops over flat arrays are then all that is needed."""
        if array.shape in (shape, NUMBER):
            return array
        assert shape in _GRIDS, "the machine would write past the end of any other shape"
        if (array, shape) not in self._widened:
            op = Op.TILE if array.shape == (Axes.DEVICE,) else Op.REPEAT
            self._widened[array, shape] = self.result(op, shape, array)
        return self._widened[array, shape]

    def later(self, write: Writer, out: Array, *operands: Array) -> None:
        """Instructions that depend on the sizes. They fill `out` from up to three operands."""
        statement = Statement(None, out, write=write)
        statement.a, statement.b, statement.c = (*operands, None, None, None)[:3]
        self.add(statement)

    def routine(self, body: Callable[[], object]) -> Routine:
        """Record a function. The arrays that it computes keep their values until it runs again."""
        routine = Routine(self, Statement(None), self.variable())
        self.routines[routine] = routine()
        self._control(Statement(Op.PAUSE), routine.label)
        body()
        self._control(Statement(Op.RETURN, a=routine.return_to))
        return routine

    @contextmanager
    def when(self, condition: Array) -> Iterator[None]:
        self._control(Statement(Op.JUMP_UNLESS, a=condition, target=(end := Statement(None))))
        yield
        self._control(end)

    @contextmanager
    def loop(self) -> Iterator[None]:
        """It repeats until `go_on_if` ends it."""
        self._control(top := Statement(None))
        self._ends.append(Statement(None))
        yield
        self._control(Statement(Op.JUMP_UNLESS, a=self.array(0), target=top), self._ends.pop())

    def go_on_if(self, condition: Array) -> None:
        self._control(Statement(Op.JUMP_UNLESS, a=condition, target=self._ends[-1]))

    def _control(self, *statements: Statement) -> None:
        self.statements += statements
        self.forget()


@dataclass(frozen=True, eq=False)
class Routine:
    code: Code
    label: Statement
    return_to: Array

    def __call__(self) -> Statement:
        self.code._control(call := Statement(Op.CALL, self.return_to, target=self.label))
        return call
