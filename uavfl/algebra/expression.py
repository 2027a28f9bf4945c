"""The expression language: a graph of positive quantities with axes.

Positive quantities have logarithms, and solvers work on those, so 1e-28 is as well scaled as 1.
Coordinates are the one exception. They have any sign, so they may be added, subtracted and scaled by fixed numbers.
They become positive quantities through `SquaredDistance` and `Exponential`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, NoReturn, TypeGuard, overload

from numpy.typing import NDArray

from ..util.errors import BadInput
from .axes import Axes, repeat_row
from .functions import Function


class Expression:
    """A node of the graph. Nodes are compared by identity."""

    @property
    def children(self) -> tuple[Expression, ...]:
        return ()

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return self

    @cached_property
    def axes(self) -> Axes:
        return self._own_axes()

    def _own_axes(self) -> Axes:
        axes = Axes.NONE
        for child in self.children:
            axes |= child.axes
        if Axes.SLOT in axes and Axes.LEG in axes:
            raise BadInput(
                "cannot mix a value for each slot with a value for each leg; "
                "read the slot's value through self.at_leg_start(...) or self.at_leg_end(...)"
            )
        return axes

    @cached_property
    def unknowns(self) -> tuple[Unknown, ...]:
        """The decision variables that the value depends on."""
        if isinstance(self, Unknown):
            return (self,)
        return tuple(dict.fromkeys(unknown for child in self.children for unknown in child.unknowns))

    @cached_property
    def varies(self) -> bool:
        return bool(self.unknowns)

    @property
    def is_coordinate(self) -> bool:
        """Whether it varies and may have any sign."""
        return False

    def __mul__(self, other: Expression | float) -> Expression:
        if self.is_coordinate or (_is_number(other) and other <= 0 and not self.varies):
            return _linear((_signed(other), self))
        if isinstance(other, Expression):
            return other * self if other.is_coordinate else Product(1.0, ((self, 1.0), (other, 1.0)))
        return Product(_positive(other), ((self, 1.0),))

    __rmul__ = __mul__

    def __truediv__(self, other: Expression | float) -> Expression:
        if isinstance(other, Expression) and not self.is_coordinate:
            return Product(1.0, ((self, 1.0), (other, -1.0)))
        if not (isinstance(other, Expression) or _signed(other).coefficient):
            raise BadInput("cannot divide by 0")
        return self * (1 / other)

    def __rtruediv__(self, other: float) -> Expression:
        return Product(_positive(other), ((self, -1.0),))

    def __pow__(self, exponent: Expression | float) -> Expression:
        if not isinstance(exponent, Expression):
            return Product(1.0, ((self, _signed(exponent).coefficient),))
        if exponent.varies:
            raise BadInput("an exponent cannot depend on a variable; write e ** a as Apply(a, EXP)")
        return Power(self, exponent)

    def __rpow__(self, base: float) -> NoReturn:
        raise BadInput(
            "cannot compile a number to the power of a quantity; write b ** a as Apply(math.log(b) * a, EXP)"
        )

    def __add__(self, other: Expression | float) -> Expression:
        if _is_number(other) and other == 0:
            return self  # So that the built-in sum works.
        term = _signed(other)
        if self.is_coordinate or term.is_coordinate or (_is_number(other) and other < 0):
            return _linear((_ONE, self), (_ONE, term))
        return Add((self, term))

    __radd__ = __add__

    def __neg__(self) -> Expression:
        return _linear((_MINUS_ONE, self))

    def __sub__(self, other: Expression | float) -> Expression:
        return _linear((_ONE, self), (_MINUS_ONE, _signed(other)))

    def __rsub__(self, other: float) -> Expression:
        return _signed(other) - self

    def __abs__(self) -> NoReturn:
        raise BadInput("cannot compile 'abs'; write |a - b| of coordinates as squared_distance([a], [b]) ** 0.5")

    def __getitem__(self, index: object) -> NoReturn:
        raise BadInput("cannot compile an index; choose slots or devices with a mask, as in where(mask, a, b)")

    def __le__(self, other: object) -> NoReturn:
        raise BadInput(
            "cannot compile a comparison; write a ≤ b as a ratio, in Limit(name, a / b), "
            "or for coordinates as Limit(name, self.at_most(a, b))"
        )

    __lt__ = __ge__ = __gt__ = __le__

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        """NumPy's numbers combine with quantities as Python's do. Its functions cannot be compiled."""
        arithmetic = {
            "multiply": operator.mul,
            "divide": operator.truediv,
            "add": operator.add,
            "subtract": operator.sub,
        }
        if ufunc.__name__ not in arithmetic or not all(isinstance(item, Expression | Real) for item in operands):
            raise BadInput(f"cannot compile NumPy's {ufunc.__name__!r}; use * / ** + on numbers, or a `Function`")
        return arithmetic[ufunc.__name__](*(item if isinstance(item, Expression) else float(item) for item in operands))

    def __float__(self) -> NoReturn:
        raise BadInput("cannot compile a function of plain numbers, such as math's; define it as a `Function`")

    def sum(self, over: Axes) -> Expression:
        """The sum over axes. Over an axis that the quantity lacks, that is the quantity times the axis's length."""
        total = Sum(self, over & self.axes) if _checked_axes(over) & self.axes else self
        for axis in over & ~self.axes:
            total = total * COUNT[axis]
        return total

    def max(self, over: Axes) -> Expression:
        return Max(self, over & self.axes) if _checked_axes(over) & self.axes else self

    def min(self, over: Axes) -> Expression:
        return 1 / (1 / self).max(over)


def _checked_axes(axes: object) -> Axes:
    if not isinstance(axes, Axes):
        raise BadInput(f"expected the axes SLOT, DEVICE or LEG, as in a.sum(SLOT | DEVICE), got {axes!r:.60}")
    return axes


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real)


@overload
def _signed(value: float) -> Product: ...
@overload
def _signed(value: Expression) -> Expression: ...
def _signed(value: Expression | float) -> Expression:
    """An expression as it is, or a number of any sign as one."""
    if isinstance(value, Expression):
        return value
    if not (_is_number(value) and math.isfinite(value)):
        raise BadInput(
            f"expected a quantity or one finite number, got {value!r:.60}; "
            'put a list of numbers in the table [custom], and read it with self.given("custom.name", DEVICE)'
        )
    return Product(float(value), ())


def _linear(*terms: tuple[Expression, Expression]) -> Expression:
    if any(weight.varies for weight, _ in terms):
        raise BadInput("cannot multiply a coordinate by a variable; for its square, use squared_distance([a], [0])")
    if any(term.varies and not term.is_coordinate for _, term in terms):
        raise BadInput(
            "cannot compile 'subtract', nor add a coordinate, where a positive quantity varies; "
            "write a - b ≤ c as a / (b + c) ≤ 1"
        )
    return Linear(terms)


def _positive(number: float) -> float:
    if not _signed(number).coefficient > 0:
        raise BadInput(f"quantities are positive and finite, so {number} cannot be part of one")
    return float(number)


def constant(number: float) -> Expression:
    return Product(_positive(number), ())


@dataclass(frozen=True, eq=False)
class Parameter(Expression):
    """A number of the scenario, given at solve time, so that one compiled form serves every scenario of its shape."""

    name: str
    over: Axes = Axes.NONE

    def _own_axes(self) -> Axes:
        return self.over


COUNT = {axis: Parameter(f"{str(axis.name).lower()}_count") for axis in Axes}
"""The length of each axis."""


@dataclass(frozen=True, eq=False)
class Bound:
    """A floor or cap on a variable. `key` is the scenario key that sets it, if one does."""

    value: Expression
    key: str | None = None

    def __post_init__(self) -> None:
        if _is_number(self.value):
            object.__setattr__(self, "value", _signed(self.value))
        if _signed(self.value).varies:
            raise BadInput("a bound cannot depend on a variable; write it as a constraint, with Limit(name, a / b)")


@dataclass(frozen=True, eq=False)
class Unknown(Expression):
    """A quantity to choose. Solvers see its logarithm or, for a coordinate, (value − `offset`) / `scale`."""

    name: str
    over: Axes = Axes.NONE
    lower: Bound | None = None
    upper: Bound | None = None
    scale: Expression | None = None
    offset: Expression | None = None
    auxiliary: bool = False
    """Whether it is a coordinate that follows the waypoints, such as a leg's time, and so chooses no local minimum."""

    @property
    def frame(self) -> list[Expression]:
        """The scale and the offset, as far as it has them."""
        return [node for node in (self.scale, self.offset) if node]

    def __post_init__(self) -> None:
        if Axes.SLOT | Axes.LEG in _checked_axes(self.over):
            raise BadInput(f"the variable {self.name!r} cannot have both the axes SLOT and LEG")
        for bound in filter(None, (self.lower, self.upper)):
            if not isinstance(bound, Bound) or bound.value.axes not in self.over:
                raise BadInput(f"{self.name}: expected Bound(value), with no axis that the variable lacks")

    @property
    def is_coordinate(self) -> bool:
        return self.scale is not None

    def _own_axes(self) -> Axes:
        return self.over


@dataclass(frozen=True, eq=False)
class Index(Expression):
    """A quantity at the first or last slot, at either end of each leg, or at another device."""

    source: Expression
    part: Literal["first", "last", "leg_start", "leg_end", "other_device"]
    devices: tuple[int, ...] = ()
    """For "other_device", a permutation: the device that each device reads."""
    ends: tuple[bool, bool] = (False, False)
    """Whether there are legs from a start and to an end. Such a leg has only one slot, which both of its ends read."""

    @property
    def along(self) -> Axes:
        return Axes.DEVICE if self.devices else Axes.SLOT

    @property
    def index(self) -> tuple[slice, slice | list[int]]:
        """Into the source's slots and devices."""
        slots = {
            "first": slice(1),
            "last": slice(-1, None),
            "leg_start": slice(None if self.ends[1] else -1),
            "leg_end": slice(None if self.ends[0] else 1, None),
        }
        return slots.get(self.part, slice(None)), list(self.devices) or slice(None)

    @property
    def repeated(self) -> int | None:
        """The row of `source[index]` that is read twice, if any: 0 or -1."""
        return {"leg_start": 0 if self.ends[0] else None, "leg_end": -1 if self.ends[1] else None}.get(self.part)

    def take(self, array: NDArray[Any]) -> NDArray[Any]:
        """From any array in the source's shape."""
        return array[self.index] if self.repeated is None else repeat_row(array[self.index], self.repeated)

    @property
    def children(self) -> tuple[Expression, ...]:
        return (self.source,)

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return replace(self, source=children[0])

    @property
    def is_coordinate(self) -> bool:
        return self.source.is_coordinate

    def _own_axes(self) -> Axes:
        legs = Axes.LEG if self.part.startswith("leg") else Axes.NONE
        return self.source.axes if self.devices else legs | (self.source.axes & Axes.DEVICE)


@dataclass(frozen=True, eq=False)
class Product(Expression):
    """coefficient · Π factor^exponent"""

    coefficient: float
    factors: tuple[tuple[Expression, float], ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return tuple(factor for factor, _ in self.factors)

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return replace(self, factors=tuple(zip(children, (power for _, power in self.factors), strict=True)))


_ONE, _MINUS_ONE = Product(1.0, ()), Product(-1.0, ())


@dataclass(frozen=True, eq=False)
class Linear(Expression):
    """Σ weight · term, of any sign. The weights are fixed, and each term is fixed or a coordinate."""

    terms: tuple[tuple[Expression, Expression], ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return tuple(node for pair in self.terms for node in pair)

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return Linear(tuple(zip(children[::2], children[1::2], strict=True)))

    @property
    def is_coordinate(self) -> bool:
        return self.varies


@dataclass(frozen=True, eq=False)
class Add(Expression):
    terms: tuple[Expression, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.terms

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return Add(tuple(children))


@dataclass(frozen=True, eq=False)
class _Unary(Expression):
    argument: Expression

    @property
    def children(self) -> tuple[Expression, ...]:
        return (self.argument,)

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return replace(self, argument=children[0])


@dataclass(frozen=True, eq=False)
class Apply(_Unary):
    function: Function

    def __post_init__(self) -> None:
        if not (isinstance(self.argument, Expression) and isinstance(self.function, Function)):
            raise BadInput("expected Apply(quantity, function), with a `Function` such as LOG1P")


class Positive(_Unary):
    """A coordinate that its bounds keep above 0, as a positive quantity.

    Solvers see the value and not its logarithm. That suits one that may all but vanish, such as a leg's time.
    """


class Exponential(_Unary):
    """exp of a coordinate. Its logarithm is linear, so as a constraint it is a linear one."""


@dataclass(frozen=True, eq=False)
class Reduction(_Unary):
    over: Axes

    def _own_axes(self) -> Axes:
        return self.argument.axes & ~self.over


class Sum(Reduction):
    pass


class Max(Reduction):
    pass


@dataclass(frozen=True, eq=False)
class Power(Expression):
    """A power whose exponent is a positive parameter. A fixed exponent makes a `Product`."""

    base: Expression
    exponent: Expression

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.base, self.exponent

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return Power(*children)


@dataclass(frozen=True, eq=False)
class Select(Expression):
    """`chosen` where the mask is 1 and `otherwise` where it is 0."""

    mask: Expression
    chosen: Expression
    otherwise: Expression

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.mask, self.chosen, self.otherwise

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return Select(*children)


@dataclass(frozen=True, eq=False)
class SquaredDistance(Expression):
    """‖here − there‖². Each of their entries is fixed or a coordinate."""

    here: tuple[Expression, ...]
    there: tuple[Expression, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.here + self.there

    def with_children(self, children: Sequence[Expression]) -> Expression:
        return SquaredDistance(tuple(children[: len(self.here)]), tuple(children[len(self.here) :]))


def squared_distance(here: Sequence[Expression | float], there: Sequence[Expression | float]) -> Expression:
    """Between two points, each a list of as many coordinates or fixed numbers."""
    if not (isinstance(here, Sequence) and isinstance(there, Sequence) and 0 < len(here) == len(there)):
        raise BadInput("a distance needs two points of one dimension, as in squared_distance([x, y], [0, 0])")
    node = SquaredDistance(tuple(map(_signed, here)), tuple(map(_signed, there)))
    if any(end.varies and not end.is_coordinate for end in node.children):
        raise BadInput(
            "cannot compile 'squared_distance' of a positive quantity that varies; "
            "it takes coordinates, their linear sums, and fixed numbers"
        )
    return node


def where(mask: Expression, chosen: Expression | float, otherwise: Expression | float) -> Expression:
    """`chosen` where the mask is 1, and `otherwise` where it is 0. Either may be the number 0."""
    if not isinstance(mask, Expression) or mask.varies:
        raise BadInput('a mask must be fixed, such as self.given("custom.mask", DEVICE) with the values 0 and 1')
    first, second = _signed(chosen), _signed(otherwise)
    if first.is_coordinate or second.is_coordinate:
        return _linear((mask, first), (1 - mask, second))
    for value, weight, other in ((otherwise, mask, first), (chosen, 1 - mask, second)):
        if _is_number(value) and value == 0:
            return weight * other
    return Select(mask, first, second)
