"""The rules of `rules.py` as a paper states them. A change to one belongs in the other, and a test compares the two.

There, a bound is on Δ = ln(q / q̄), where q̄ is the value at the current point. Here it is on q itself, as q̄ · exp(Δ).
"""

from collections import defaultdict

from uavfl.algebra.expression import (
    Add,
    Apply,
    Expression,
    Index,
    Max,
    Positive,
    Product,
    SquaredDistance,
    Sum,
    Unknown,
)
from uavfl.algebra.functions import EXP, LOG1P

from ..latex.formula import (
    FUNCTIONS,
    Formula,
    Name,
    Over,
    Times,
    accented,
    as_product,
    call,
    formula,
    names_in,
    product,
    total,
)
from ..latex.statements import ABBREVIATION, Statement
from ..latex.symbols import indices_of
from ..latex.translation import Translation
from .rules import LOWER, UPPER, quotient_of

_ACCENTS, _SIGNS = {UPPER: "hat", LOWER: "check"}, {UPPER: "<=", LOWER: ">="}
_TANGENT_PLANE = "A convex function lies above its tangent plane:"
_LOGARITHM = r"Since $\ln x \le x - 1$, we have"
_MEANS = "The weighted inequality of arithmetic and geometric means gives"
_INVERSE = r"Since $1/\ln(1+x)$ is concave in $1/x$, its tangent gives"
_TANGENT = "The function is {} in logarithms, so its tangent there gives"
_CURVED = "The tangent in logarithms, with a term for the curvature, gives"
_CARRIED = "It follows that"
_SLACK = r"\xi"


def _bar(one: Formula) -> Formula:
    return accented(one, "bar")


class Bounds:
    """`plain` prints a node itself, in the solver's variables."""

    def __init__(self, plain: Translation) -> None:
        self._plain, self._sheet, self._symbols = plain, plain.sheet, plain.symbols
        self._done: dict[tuple[Expression, int], Formula] = {}
        self.slacks: dict[Name, Statement] = {}
        """For each maximum, a variable and the constraint that keeps it above the terms."""
        self.curvatures: list[Name] = []

    def bound(self, node: Expression, side: int) -> Formula:
        """It equals the plain formula where the subproblem keeps the node as it is."""
        if not node.varies or node.is_coordinate or isinstance(node, Unknown):
            return self._plain(node)
        if (node, side) not in self._done:
            self._done[node, side] = self._rule(node, side)
        return self._done[node, side]

    def _rule(self, node: Expression, side: int) -> Formula:
        match node:
            case Max():
                return self._slack(node)
            case Add() | Sum() if side == LOWER:
                return self._replaced(node, side, self._mean_below(node), _MEANS)
            case Apply() if node.function is EXP and side == UPPER and quotient_of(node.argument):
                return self._plain(node)
            case Apply():
                return self._function(node, side)
            case Positive() | SquaredDistance() if side == UPPER:
                term = self._named(node)
                return self._replaced(node, side, _bar(term) * call("exp", term / _bar(term) - 1), _LOGARITHM)
            case Positive():
                return self._plain(node)
            case SquaredDistance():
                moves = [2 * _bar(gap) * (gap - _bar(gap)) for gap in self._plain.gaps(node)]
                return self._replaced(node, side, total([_bar(self._named(node)), *moves]), _TANGENT_PLANE)
            case Product():
                factors = [(self.bound(base, side if power > 0 else -side), power) for base, power in _factors(node)]
                return self._carried(node, side, product(factors))
        return self._carried(node, side, self._plain.written_out(node, lambda child: self.bound(child, side)))

    def _mean_below(self, node: Add | Sum) -> Formula:
        whole = _bar(self._named(node))
        factors = []
        for term in (term for term in node.children if term.varies):
            now = _bar(self._plain(term))
            factor = (self.bound(term, LOWER) / now) ** self._coefficient(now / whole, r"\omega")
            for letter in reversed(indices_of(node.over)) if isinstance(node, Sum) else ():
                factor = Over("prod", letter, factor)
            factors.append((factor, 1.0))
        return whole * product(factors)

    def _function(self, node: Apply, side: int) -> Formula:
        function, argument = node.function, node.argument
        value, now = _bar(self._named(node)), _bar(self._named(argument))
        slope = self._coefficient(formula(function.log_derivatives(FUNCTIONS, now, value)[0]), r"\varepsilon")

        def growth(side: int) -> Formula:
            return self._carried(argument, side, self.bound(argument, side), always=True) / now

        if function is LOG1P and side == LOWER:
            return self._replaced(node, side, value / (1 - slope + slope / growth(LOWER)), _INVERSE)
        if function.trend:
            tangent = value * growth(side * function.trend) ** slope
        else:
            tangent = value * growth(side) ** call("max", slope, 0) * growth(-side) ** call("min", slope, 0)
        if function.log_log_shape == ("concave" if side == UPPER else "convex"):
            return self._replaced(node, side, tangent, _TANGENT.format(function.log_log_shape))
        up, down = (call("ln", growth(end)) for end in (UPPER, LOWER))
        self.curvatures.append(curvature := self._symbols.made_up(r"\gamma", accented(value, _ACCENTS[side]), False))
        reach = up if up == down else call("max", up, -down)
        return self._replaced(node, side, tangent * call("exp", side * curvature * reach**2), _CURVED)

    def _slack(self, node: Max) -> Formula:
        slack = self._symbols.made_up(_SLACK, self._plain(node))
        self.slacks[slack] = Statement((self.bound(node.argument, UPPER), slack), ("<=",), "the maxima")
        return slack

    def _coefficient(self, value: Formula, head: str) -> Formula:
        if isinstance(value, Name) or not as_product(value).factors:
            return value
        self._sheet.define(Statement((name := self._symbols.made_up(head, value, False), value), ("=",)))
        return name

    def _named(self, node: Expression) -> Formula:
        """The node as one symbol, so that it can take an accent."""
        plain = self._plain(node)
        return plain if isinstance(plain, Name) or node in self._symbols.of else self._sheet.abbreviated(plain, r"\psi")

    def _carried(self, node: Expression, side: int, bound: Formula, always: bool = False) -> Formula:
        """A node whose operands have bounds. A named one gets a bound with a name."""
        if not any(name.accent or name.head in (_SLACK, ABBREVIATION) for name in names_in(bound)):
            return self._named(node) if always else self._plain(node)
        is_named = self._plain(node) == self._symbols.of.get(node)
        if (always or is_named) and not _is_symbol(bound):
            return self._replaced(node, side, bound, _CARRIED)
        return self._sheet.bounded(bound)

    def _replaced(self, node: Expression, side: int, bound: Formula, reason: str) -> Formula:
        term = self._named(node)
        name = accented(term, _ACCENTS[side])
        self._sheet.define(Statement((term, name, bound), (_SIGNS[side], "="), reason))
        return name


def _is_symbol(one: Formula) -> bool:
    match as_product(one):
        case Times(1, [(Name(), 1 | 2)]):
            return True
    return False


def _factors(node: Product) -> list[tuple[Expression, float]]:
    """As the solver has them if a factor cancels between two products, and otherwise as the model names them."""
    powers: dict[Expression, list[float]] = defaultdict(list)

    def gather(part: Expression, power: float) -> None:
        if isinstance(part, Product) and part.varies:
            powers[Product(part.coefficient, ())].append(power)
            for base, inner in part.factors:
                gather(base, inner * power)
        else:
            powers[part].append(power)

    gather(node, 1)
    if any(
        min(its) < 0 < max(its) and base.varies and not isinstance(base, Unknown | Index)
        for base, its in powers.items()
    ):
        return [(base, sum(its)) for base, its in powers.items()]
    return [(Product(node.coefficient, ()), 1), *node.factors]
