"""Formulas as a person writes them. Unlike the graph, they have explicit indices, and equal formulas compare equal."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import NamedTuple


class Copy(NamedTuple):
    """The index of one among several copies, such as the second zone. `letter` counts them."""

    letter: str
    number: int


class At(NamedTuple):
    """An index that is computed from others, such as j − 1. `form` has a %s for each."""

    form: str
    of: tuple[Subscript, ...] = ()


Subscript = str | Copy | At


class Formula:
    __array_ufunc__ = None

    @property
    def parts(self) -> tuple[Formula, ...]:
        return ()

    def __add__(self, other: Formula | float) -> Formula:
        return total([self, formula(other)])

    def __sub__(self, other: Formula | float) -> Formula:
        return self + -formula(other)

    def __rsub__(self, other: float) -> Formula:
        return formula(other) - self

    def __radd__(self, other: float) -> Formula:
        return formula(other) + self

    def __neg__(self) -> Formula:
        return self * -1

    def __mul__(self, other: Formula | float) -> Formula:
        return product([(self, 1), (formula(other), 1)])

    __rmul__ = __mul__

    def __truediv__(self, other: Formula | float) -> Formula:
        return product([(self, 1), (formula(other), -1)])

    def __rtruediv__(self, other: float) -> Formula:
        return formula(other) / self

    def __pow__(self, exponent: Formula | float) -> Formula:
        power = as_product(formula(exponent))
        return Call("power", (self, formula(exponent))) if power.factors else product([(self, power.number)])

    def __rpow__(self, base: float) -> Formula:
        return formula(base) ** self


@dataclass(frozen=True)
class Name(Formula):
    head: str
    upper: str = ""
    lower: str = ""
    """These three are LaTeX."""
    indices: tuple[Subscript, ...] = ()
    accent: str = ""
    varies: bool = field(default=False, compare=False)
    signed: bool = field(default=False, compare=False)

    @property
    def key(self) -> Name:
        """The same for all its entries."""
        return Name(self.head, self.upper, self.lower, (), self.accent)


@dataclass(frozen=True)
class Times(Formula):
    """A number has no factors."""

    number: float
    factors: tuple[tuple[Formula, float], ...] = ()

    @property
    def parts(self) -> tuple[Formula, ...]:
        return tuple(base for base, _ in self.factors)


@dataclass(frozen=True)
class Plus(Formula):
    terms: tuple[Formula, ...]

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.terms


@dataclass(frozen=True)
class Call(Formula):
    function: str
    arguments: tuple[Formula, ...]

    @property
    def parts(self) -> tuple[Formula, ...]:
        return self.arguments


@dataclass(frozen=True)
class Over(Formula):
    """A sum, product or maximum over a letter, without the entry `but` if that is given."""

    operator: str
    letter: str
    body: Formula
    but: str = ""

    @property
    def parts(self) -> tuple[Formula, ...]:
        return (self.body,)


ZERO, ONE = Times(0), Times(1)
_LN2, _PI = Call("ln", (Times(2),)), Name(r"\pi")
_CONSTANTS: Mapping[float, Formula] = {
    math.log(2): _LN2,
    1 / math.log(2): Times(1, ((_LN2, -1),)),
    math.pi: _PI,
    2 * math.pi: Times(2, ((_PI, 1),)),
}


def formula(value: Formula | float) -> Formula:
    return value if isinstance(value, Formula) else _CONSTANTS.get(value) or Times(float(value))


def as_product(one: Formula) -> Times:
    return one if isinstance(one, Times) else Times(1, ((one, 1),))


def terms_of(one: Formula) -> tuple[Formula, ...]:
    return one.terms if isinstance(one, Plus) else () if one == ZERO else (one,)


def product(factors: Iterable[tuple[Formula, float]]) -> Formula:
    """Like factors are merged, and ln x / ln 2 becomes log₂ x."""
    number, powers = 1.0, dict[Formula, float]()
    for base, power in factors:
        is_open = isinstance(base, Times) and _opens(base, power)
        number *= as_product(base).number ** power if is_open else 1
        for factor, own in as_product(base).factors if is_open else [(base, 1)]:
            powers[factor] = powers.get(factor, 0) + own * power
    for base, power in list(powers.items()):
        if isinstance(base, Call) and base.function == "ln" and power and powers.get(_LN2) == -power:
            powers[base], powers[_LN2], powers[Call("log2", base.arguments)] = 0, 0, power
    left = tuple((base, power) for base, power in powers.items() if power and number)
    if any(isinstance(base, Times) and _opens(base, power) for base, power in left):
        return product([(Times(number), 1), *left])
    return _simplest(number, left)


def _simplest(number: float, factors: tuple[tuple[Formula, float], ...]) -> Formula:
    match factors:
        case [(base, 1)] if number == 1:
            return base
        case [(Plus(terms), 1)] if number == -1:
            return total(-term for term in terms)
    return Times(number, factors)


def _opens(base: Formula, power: float) -> bool:
    """Whether a power is taken of each factor. A root stays over a product, and √(x²) is not x for any sign."""
    match base:
        case Times(_, []) | Times(1, [(Name(signed=False), _)]):
            return True
    return power % 1 == 0


def total(terms: Iterable[Formula]) -> Formula:
    """Like terms are merged. A 1 stands first, and otherwise a positive term."""
    numbers: dict[tuple[tuple[Formula, float], ...], float] = {}
    for term in (as_product(part) for one in terms for part in terms_of(one)):
        numbers[term.factors] = numbers.get(term.factors, 0) + term.number
    left = [_simplest(number, factors) for factors, number in numbers.items() if number]
    if any(isinstance(term, Plus) for term in left):
        return total(left)
    positive = [term for term in left if as_product(term).number > 0]
    first = ONE if ONE in positive else next(iter(positive), None)
    left.sort(key=lambda term: term != first)
    return Plus(tuple(left)) if len(left) > 1 else left[0] if left else ZERO


def call(function: str, *arguments: Formula | float) -> Formula:
    match function, arguments:
        case "exp", [Call("ln", [inner])]:
            return inner
    return Call(function, tuple(map(formula, arguments)))


def summed(letter: str, body: Formula) -> Formula:
    """Factors without the letter stand before the sum."""
    whole = as_product(body)
    inside = [pair for pair in whole.factors if letter in letters_of(pair[0])] or list(whole.factors)
    before = [pair for pair in whole.factors if pair not in inside]
    return product([(Times(whole.number), 1), *before, (Over("sum", letter, product(inside)), 1)])


FUNCTIONS = SimpleNamespace(
    exp=lambda x: call("exp", x),
    log=lambda x: call("ln", x),
    log1p=lambda x: call("ln", 1 + x),
    expm1=lambda x: call("exp", x) - 1,
    sqrt=lambda x: formula(x) ** 0.5,
    arctan=lambda x: call("arctan", x),
)
"""The namespace in which a `Function` of the graph gives its own formula."""


def mapped(one: Formula, change: Callable[[Formula], Formula]) -> Formula:
    """With each of its parts changed."""
    match one:
        case Times():
            return product([(Times(one.number), 1), *((change(base), power) for base, power in one.factors)])
        case Plus():
            return total(map(change, one.terms))
        case Call():
            return Call(one.function, tuple(map(change, one.arguments)))
        case Over():
            return replace(one, body=change(one.body))
    return one


def accented(one: Formula, accent: str) -> Formula:
    """With the accent on everything in it that varies."""
    if isinstance(one, Name):
        return replace(one, accent=accent) if one.varies else one
    return mapped(one, lambda part: accented(part, accent))


def names_in(one: Formula) -> Iterator[Name]:
    if isinstance(one, Name):
        yield one
    for part in one.parts:
        yield from names_in(part)


def _leaves(index: Subscript) -> list[str | Copy]:
    return [leaf for inner in index.of for leaf in _leaves(inner)] if isinstance(index, At) else [index]


def _free(one: Formula) -> set[str | Copy]:
    if isinstance(one, Name):
        return {leaf for index in one.indices for leaf in _leaves(index)}
    found = {leaf for part in one.parts for leaf in _free(part)}
    return (found | {one.but}) - {one.letter, ""} if isinstance(one, Over) else found


def letters_of(*formulas: Formula) -> list[str]:
    """The free letters, with slots and legs before devices."""
    letters = {leaf for one in formulas for leaf in _free(one) if isinstance(leaf, str)}
    return sorted(letters, key=lambda letter: ("sjki".find(letter[0]) % 9, letter))


def copies_of(*formulas: Formula) -> list[Copy]:
    return sorted({leaf for one in formulas for leaf in _free(one) if isinstance(leaf, Copy)})


def substituted(one: Formula, indices: Mapping[Subscript, Subscript]) -> Formula:
    def moved(index: Subscript) -> Subscript:
        return At(index.form, tuple(map(moved, index.of))) if isinstance(index, At) else indices.get(index, index)

    if isinstance(one, Name):
        return replace(one, indices=tuple(map(moved, one.indices)))
    if isinstance(one, Over):
        # A letter that comes in from outside must not be captured.
        one = _renamed(one, {leaf for index in _free(one) for leaf in _leaves(moved(index))})
        inner = {old: new for old, new in indices.items() if old != one.letter}
        return replace(one, body=substituted(one.body, inner), but=str(moved(one.but)))
    return mapped(one, lambda part: substituted(part, indices))


def unshadowed(one: Formula, outer: set[str | Copy]) -> Formula:
    """A sum over a letter that is in use around it gets a prime."""
    if isinstance(one, Over):
        one = _renamed(one, outer)
        outer = outer | {one.letter}
    return mapped(one, lambda part: unshadowed(part, outer))


def _renamed(one: Over, taken: set[str | Copy]) -> Over:
    letter = one.letter
    while letter in taken:
        letter += "'"
    return (
        one if letter == one.letter else replace(one, letter=letter, body=substituted(one.body, {one.letter: letter}))
    )
