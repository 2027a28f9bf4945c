"""How each operation bounds Δ, the change in its logarithm over a step: convex from above, concave from below.

Every bound is exact to first order. So a convex step keeps every constraint, and cannot raise the objective.
`forms.py` states each rule as a paper would.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain

from uavfl.algebra.axes import Axes
from uavfl.algebra.calculus import Calculus
from uavfl.algebra.expression import (
    Add,
    Apply,
    Exponential,
    Expression,
    Index,
    Linear,
    Positive,
    Power,
    Product,
    Select,
    SquaredDistance,
    Sum,
    Unknown,
)
from uavfl.algebra.functions import EXP, LOG1P
from uavfl.algebra.smoothing import Row, SmoothProblem, Term
from uavfl.algebra.tracing import Traced
from uavfl.util.errors import BadInput

from .affine import Affine, Cone, Entry, Variable

UPPER, LOWER = 1, -1
RADIUS = 4.0
"""The most that a variable moves in a step, as solvers see it."""
OPERATIONS = (Unknown, Index, Product, Power, Select, Add, Sum, Apply, Linear, SquaredDistance, Exponential, Positive)


class Surrogate:
    """The convex problem of one step. Its first variables are the steps of the decision variables."""

    def __init__(self, problem: SmoothProblem) -> None:
        for node in problem.nodes:
            if node.varies and not isinstance(node, OPERATIONS):
                raise BadInput(f"sca cannot compile {type(node).__name__!r}: it has no rule for that operation")
        self.calculus = Calculus(problem)
        self.tape = self.calculus.tape
        self._changes = {unknown: Variable(unknown.axes) for unknown in problem.unknowns}
        self.variables = list(self._changes.values())
        self.linear: list[Cone] = []
        """(a,): a ≤ 0"""
        self.exponential: list[Cone] = []
        """(a, b): exp(a) ≤ b"""
        self.quadratic: list[Cone] = []
        """(b, a, ...): a² + ... ≤ b"""
        self.rotated: list[Cone] = []
        """(b, c, a, ...): a² + ... ≤ b · c"""
        self.curvatures: dict[tuple[Apply, int], Traced] = {}
        """For each side of a function that has no rule of its own, an input: the factor of its curvature term."""
        self._bounds: dict[tuple[Expression, int], Affine] = {}
        self._one = Affine((Entry(self.tape.traced(1)),))
        self.objective = self._row(problem.objective)
        self.rows = [Cone(row.axes, (self._row(row),)) for row in problem.rows]
        """(a,): a is an upper bound on the constraint's Δ."""

    def bound(self, node: Expression, side: int) -> Affine:
        if not node.varies:
            return Affine()
        if (node, side) not in self._bounds:
            self._bounds[node, side] = self._rule(node, side)
        return self._bounds[node, side]

    def _rule(self, node: Expression, side: int) -> Affine:
        match node:
            case Unknown() | Index():
                return self._change(node)
            case Product():
                return _total(self.bound(base, side if power > 0 else -side) * power for base, power in node.factors)
            case Add() if side == UPPER:
                return self._total_above([Term(term, Axes.NONE) for term in node.terms], self._value(node), node.axes)
            case Sum() if side == UPPER:
                return self._total_above([Term(node.argument, node.over)], self._value(node), node.axes)
            case Sum():
                # A variable of its own keeps the sum's many entries out of every use.
                least = self._variable(node.axes)
                self.linear.append(Cone(node.axes, (least - self._tangent(node, LOWER).sum(node.over),)))
                return least
            case Apply() if node.function is EXP and side == UPPER and (quotient := quotient_of(node.argument)):
                return self._quotient_above(node.argument, *quotient)
            case Apply():
                return self._function(node, side)
            case Positive():
                return self._distance_partial(node) if side == UPPER else self._distance_below(node)
            case SquaredDistance():
                return self._distance_above(node) if side == UPPER else self._distance_below(node)
        # The logarithm of a sum is convex in those of its terms. That of every other operation is linear.
        return self._tangent(node, side)

    def _value(self, node: Expression) -> Traced:
        return self.calculus.value(node)

    def _variable(self, axes: Axes) -> Affine:
        self.variables.append(Variable(axes))
        return Affine((Entry(self.tape.traced(1), self.variables[-1]),))

    def _change(self, node: Expression) -> Affine:
        unknown, index = (node.source, node) if isinstance(node, Index) else (node, None)
        assert isinstance(unknown, Unknown)
        return Affine((Entry(self.tape.traced(1), self._changes[unknown], index),))

    def _tangent(self, node: Expression, children: int) -> Affine:
        """The tangent in logarithms, with each child's Δ replaced by its bound on the side `children`."""
        return _total(self.bound(child, children) * partial for child, partial in self.calculus.local(node).partials)

    def _row(self, row: Row) -> Affine:
        return self._total_above(row.terms, self.calculus.row_total(row), row.axes)

    def _total_above(self, terms: Sequence[Term], total: Traced, axes: Axes) -> Affine:
        parts = [(self._value(term.value) / total, self.bound(term.value, UPPER), term.over) for term in terms]
        return self._log_sum_exp(parts, axes)

    def _log_sum_exp(self, parts: Sequence[tuple[Traced, Affine, Axes]], axes: Axes) -> Affine:
        """t with Σ share · exp(change − t) ≤ 1, for parts (share, change, axes to sum over) whose shares total 1."""
        if len(parts) == 1 and not parts[0][2]:
            return parts[0][1]
        epigraph, total = self._variable(axes), Affine()
        for share, change, over in parts:
            growth = self._variable(axes | over)
            self.exponential.append(Cone(axes | over, (change - epigraph, growth)))
            total += (growth * share).sum(over)
        self.linear.append(Cone(axes, (total - self._one,)))
        return epigraph

    def _squares_above(self, parts: Sequence[Affine], axes: Axes) -> Affine:
        epigraph = self._variable(axes)
        self.quadratic.append(Cone(axes, (epigraph, *parts)))
        return epigraph

    def _function(self, node: Apply, side: int) -> Affine:
        [(argument, partial)] = self.calculus.local(node).partials
        if node.function is LOG1P and side == LOWER:
            # 1 / log1p(x) is concave in 1 / x, so it lies under its tangent there.
            parts = [(1 - partial, Affine(), Axes.NONE), (partial, self.bound(argument, LOWER) * -1, Axes.NONE)]
            return self._log_sum_exp(parts, node.axes) * -1
        if node.function.trend:
            tangent = self._tangent(node, side * node.function.trend)
        else:
            rising, falling = self.tape.maximum(partial, 0), self.tape.minimum(partial, 0)
            tangent = self.bound(argument, side) * rising + self.bound(argument, -side) * falling
        if node.function.log_log_shape == ("concave" if side == UPPER else "convex"):
            return tangent
        reach = self._variable(node.axes)
        self.linear += [Cone(node.axes, (self.bound(argument, end) * end - reach,)) for end in (UPPER, LOWER)]
        curvature = self.curvatures[node, side] = self.tape.input(node.axes)
        return tangent + self._squares_above([reach * self.tape.sqrt(curvature)], node.axes) * side

    def _quotient_above(self, node: Expression, squared: SquaredDistance, length: Positive) -> Affine:
        """The exact change of k · squared / length, which is convex. No coefficient grows as the length vanishes."""
        k = self._value(node) * self._value(length) / self._value(squared)
        gaps = [self._moved(a) - self._moved(b) for a, b in zip(squared.here, squared.there, strict=True)]
        epigraph = self._variable(node.axes)
        self.rotated.append(Cone(node.axes, (epigraph, self._moved(length.argument) * k, *(gap * k for gap in gaps))))
        return epigraph - self._one * self._value(node)

    def _moved(self, node: Expression) -> Affine:
        """A coordinate, or a fixed number, after the step."""
        weights = self.calculus.affine(node).weights.items()
        return self._one * self._value(node) + _total(self._change(leaf) * weight for leaf, weight in weights)

    def _distance_partial(self, node: SquaredDistance | Positive) -> Affine:
        return _total(self._change(end) * partial for end, partial in self.calculus.local(node).partials)

    def _distance_above(self, node: SquaredDistance) -> Affine:
        """d²/d₀² − 1. Its square of the move is one cone for all the fixed points, in units of the nearest."""
        gaps, axes = [gap.weights.items() for gap in self.calculus.gaps(node) if gap.weights], Axes.NONE
        for leaf, weight in chain(*gaps):
            axes |= leaf.axes | weight.axes
        nearest = 1 / self._value((1 / node).max(node.axes & ~axes))
        moves = [_total(self._change(leaf) * weight for leaf, weight in gap) for gap in gaps]
        square = self._squares_above([move * (1 / self.tape.sqrt(nearest)) for move in moves], axes)
        return self._distance_partial(node) + square * (nearest / self._value(node))

    def _distance_below(self, node: SquaredDistance | Positive) -> Affine:
        """The logarithm of the tangent plane of d²/d₀²."""
        least = self._variable(node.axes)
        self.exponential.append(Cone(node.axes, (least, self._one + self._distance_partial(node))))
        return least


surrogate_of = lru_cache(maxsize=64)(Surrogate)


def quotient_of(node: Expression) -> tuple[SquaredDistance, Positive] | None:
    """Its two parts, if the node is a fixed multiple of a squared distance over a positive coordinate."""
    match sorted(_varying_factors(node, 1), key=lambda factor: -factor[1]):
        case [(SquaredDistance() as squared, 1), (Positive() as length, -1)]:
            return squared, length
    return None


def _varying_factors(node: Expression, power: float) -> list[tuple[Expression, float]]:
    if isinstance(node, Product):
        return [factor for base, inner in node.factors for factor in _varying_factors(base, power * inner)]
    return [(node, power)] * node.varies


def _total(parts: Iterable[Affine]) -> Affine:
    return sum(parts, Affine())
