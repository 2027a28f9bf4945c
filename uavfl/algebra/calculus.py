"""The value and two derivatives of every operation, written once, on traced arrays.

Derivatives are those of a node's logarithm with respect to its children's logarithms, or to a coordinate
divided by its scale. They are pure numbers of about 1, whatever the units.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import mul
from typing import NamedTuple

from .axes import Axes
from .expression import (
    COUNT,
    Add,
    Apply,
    Exponential,
    Expression,
    Index,
    Linear,
    Max,
    Parameter,
    Positive,
    Power,
    Product,
    Select,
    SquaredDistance,
    Sum,
    Unknown,
)
from .smoothing import Row, SmoothProblem
from .tracing import Stage, Tape, Traced


@dataclass(frozen=True)
class Local:
    """A node's derivatives with respect to the children that vary."""

    partials: list[tuple[Expression, Traced]]
    second_partials: list[tuple[Expression, Expression, Traced]] = field(default_factory=list)
    """Second derivatives, each unordered pair once."""
    is_total: bool = False
    """If set, the node is the logarithm of a sum, and its Hessian is `second_partials` − partials · partialsᵀ."""


class AffineForm(NamedTuple):
    """A coordinate as `fixed` + Σ weight · leaf. A leaf is a variable as solvers see it, or an `Index` of one."""

    fixed: Traced
    weights: dict[Expression, Traced]


class Calculus:
    """Traces one smooth problem. `parameters` and `point` are the inputs of the code that results."""

    def __init__(self, problem: SmoothProblem) -> None:
        self.problem = problem
        self.tape = Tape()
        self.parameters = {node: self.tape.input(node.axes, fixed=True) for node in parameters_of(problem)}
        self.point: dict[Expression, Traced] = {unknown: self.tape.input(unknown.axes) for unknown in problem.unknowns}
        self._values: dict[Expression, Traced] = {}
        self._locals: dict[Expression, Local] = {}

    def compile(self, outputs: Sequence[Traced], *later: tuple[Sequence[Sequence[Traced]], Sequence[Traced]]) -> Stage:
        """Code whose first stage takes the parameters, and whose second takes the point and gives `outputs`."""
        parameters, point = list(self.parameters.values()), list(self.point.values())
        return self.tape.compile([([parameters], []), ([point], outputs), *later])

    def value(self, node: Expression) -> Traced:
        if node not in self._values:
            self._values[node] = self._value(node)
        return self._values[node]

    def _value(self, node: Expression) -> Traced:
        tape = self.tape
        match node:
            case Parameter():
                return self.parameters[node]
            case Unknown():
                return self._evaluate(self.affine(node)) if node.scale else tape.exp(self.point[node])
            case Linear():
                return tape.total(self.value(weight) * self.value(term) for weight, term in node.terms)
            case Positive():
                return self._evaluate(self.affine(node.argument))
            case Exponential():
                return tape.exp(self._evaluate(self.affine(node.argument)))
            case Index():
                return self.gather(node, self.value(node.source))
            case Product():
                return self._product(node)
            case Add():
                return tape.total(self.value(term) for term in node.terms)
            case Apply():
                return tape.traced(node.function.value(tape, self.value(node.argument)))
            case Sum():
                return self.sum(self.value(node.argument), node.argument.axes, node.axes)
            case Max():
                values = self.value(node.argument)
                largest = f"np.maximum.reduce({{}}, {node.over.dimensions}, None, None, True)"
                return tape.call(largest, values, axes=values.axes & node.axes) if values.step else values
            case Power():
                # Twice as fast as NumPy's own power.
                return tape.exp(self.value(node.exponent) * tape.log(self.value(node.base)))
            case Select():
                return tape.call("np.where({}, {}, {})", *(self.value(child) for child in node.children))
            case SquaredDistance():
                return tape.total(self._evaluate(gap) ** 2 for gap in self.gaps(node))
        raise TypeError(f"no rule for the value of {type(node).__name__}")

    def _product(self, node: Product) -> Traced:
        factors = sorted(((self.value(base), power) for base, power in node.factors), key=lambda pair: pair[0].cost())
        scale = reduce(mul, (factor.scale**power for factor, power in factors if power % 1 == 0), node.coefficient)
        product = self.tape.traced(scale)
        for factor, power in factors:
            base = Traced(self.tape, 1, factor.step) if power % 1 == 0 else factor
            product = (product * base**power if power > 0 else product / base**-power).settled()
        return product

    def affine(self, node: Expression) -> AffineForm:
        """The fixed parts are gathered first, so a map's offset of millions of metres costs no digits or time."""
        leaf = node.source if isinstance(node, Index) else node
        if isinstance(leaf, Unknown) and leaf.scale:
            fixed = self.value(leaf.offset) if leaf.offset else self.tape.traced(0)
            return AffineForm(fixed, {node: self.value(leaf.scale)})
        if isinstance(node, Linear) and node.varies:
            return self._combined([(self.value(weight), term) for weight, term in node.terms])
        return AffineForm(self.value(node), {})

    def gaps(self, node: SquaredDistance) -> list[AffineForm]:
        """here − there, along each dimension."""
        one = self.tape.traced(1)
        return [self._combined([(one, a), (-one, b)]) for a, b in zip(node.here, node.there, strict=True)]

    def _combined(self, terms: list[tuple[Traced, Expression]]) -> AffineForm:
        forms = [(factor, self.affine(term)) for factor, term in terms]
        weights: dict[Expression, Traced] = {}
        for factor, form in forms:
            for leaf, weight in form.weights.items():
                weights[leaf] = factor * weight + weights.get(leaf, 0)
        return AffineForm(self.tape.total(factor * form.fixed for factor, form in forms), weights)

    def _evaluate(self, form: AffineForm) -> Traced:
        def seen(leaf: Expression) -> Traced:
            return self.gather(leaf, seen(leaf.source)) if isinstance(leaf, Index) else self.point[leaf]

        return self.tape.total([form.fixed, *(seen(leaf) * weight.settled() for leaf, weight in form.weights.items())])

    def gather(self, node: Index, values: Traced) -> Traced:
        if node.along not in values.axes:  # Its factors along that axis have cancelled.
            return values
        source = f"{{}}[{node.index!r}]"
        source = source if node.repeated is None else f"repeat_row({source}, {node.repeated})"
        return self.tape.call(source, values, axes=node.axes & (values.axes | Axes.LEG))

    def local(self, node: Expression) -> Local:
        """The derivatives of a node that is neither a variable nor an `Index` of one."""
        if node not in self._locals:
            self._locals[node] = self._local(node)
        return self._locals[node]

    def _local(self, node: Expression) -> Local:
        match node:
            case Product():
                return Local([(base, self.tape.traced(power)) for base, power in node.factors if base.varies])
            case Positive():
                weights = self.affine(node.argument).weights
                return Local([(leaf, weight / self.value(node)) for leaf, weight in weights.items()], is_total=True)
            case Exponential():
                return Local(list(self.affine(node.argument).weights.items()))
            case Power():
                return Local([(node.base, self.value(node.exponent))])
            case Select():
                mask = self.value(node.mask)
                return Local([pair for pair in ((node.chosen, mask), (node.otherwise, 1 - mask)) if pair[0].varies])
            case Apply():
                partial, second = node.function.log_derivatives(self.tape, self.value(node.argument), self.value(node))
                return Local([(node.argument, partial)], [(node.argument, node.argument, second)])
            case Add() | Sum():
                shares = [(term, self.value(term) / self.value(node)) for term in node.children if term.varies]
                return Local(shares, [(term, term, share) for term, share in shares], is_total=True)
            case SquaredDistance():
                return self._distance_local(node)
        raise TypeError(f"no rule for the derivatives of {type(node).__name__}")

    def _distance_local(self, node: SquaredDistance) -> Local:
        gaps, total = self.gaps(node), self.tape.total
        leaves = list(dict.fromkeys(leaf for gap in gaps for leaf in gap.weights))
        local = Local([], is_total=True)
        for i, leaf in enumerate(leaves):
            along = [(gap, 2 * gap.weights[leaf] / self.value(node)) for gap in gaps if leaf in gap.weights]
            local.partials.append((leaf, total(self._evaluate(gap) * rate for gap, rate in along)))
            for other in leaves[i:]:
                if shared := [rate * gap.weights[other] for gap, rate in along if other in gap.weights]:
                    local.second_partials.append((leaf, other, total(shared)))
        return local

    def sum(self, values: Traced, spread_over: Axes, onto: Axes) -> Traced:
        """Sum an array that stands for one with the axes `spread_over`, until only the axes `onto` are left."""
        if spread_over is onto:
            return values
        over = spread_over & ~onto
        if values.step and over & values.axes:
            left = values.axes & ~over
            dimensions = (over & values.axes).dimensions
            source = f"np.add.reduce({{}}, {dimensions[0]}, None, None, True)" if left else "total({})"
            step = self.tape.record(source, values.step, axes=left)
            over, values = over & ~values.axes, Traced(self.tape, values.scale, step)
        for axis in over:
            values = values * self.parameters[COUNT[axis]]
        return values

    def row_total(self, row: Row) -> Traced:
        return self.tape.total(self.sum(self.value(term.value), row.axes | term.over, row.axes) for term in row.terms)

    def row_value(self, row: Row) -> Traced:
        return self.tape.log(self.row_total(row))

    def row_partials(self, row: Row) -> list[tuple[Expression, Traced]]:
        """Each varying term's share of its constraint, which is the derivative of the constraint's logarithm."""
        total = self.row_total(row)
        return [(term.value, self.value(term.value) / total) for term in row.terms if term.value.varies]

    def to_solver(self, unknown: Unknown, value: Traced) -> Traced:
        """A value of a variable, as solvers see it."""
        if unknown.scale:
            return (value - self.affine(unknown).fixed) / self.value(unknown.scale)
        return self.tape.log(self.tape.maximum(value, 1e-150))  # A floor may be 0, which has no logarithm.

    def bounds(self, unknown: Unknown) -> tuple[Traced | None, Traced | None]:
        """The lower and upper bound as solvers see them."""
        bounds = (unknown.lower, unknown.upper)
        lower, upper = (self.to_solver(unknown, self.value(bound.value)) if bound else None for bound in bounds)
        return lower, upper

    def all_bounds(self) -> list[Traced]:
        """The lower and the upper bound of each variable in turn, infinite where there is none."""
        return [
            bound or self.tape.traced(absent)
            for unknown in self.problem.unknowns
            for bound, absent in zip(self.bounds(unknown), (-math.inf, math.inf), strict=True)
        ]

    def adjoints(self, multipliers: Sequence[Traced]) -> dict[Expression, Traced]:
        """The derivative of log objective + Σ multiplier · log constraint by every varying node, in reverse mode."""
        pending = Accumulator(self)
        rows = (self.problem.objective, *self.problem.rows)
        for row, seed in zip(rows, (self.tape.traced(1), *multipliers), strict=True):
            for term, share in self.row_partials(row):
                pending.add(term, seed * share, row.axes | term.axes)
        adjoints = {}
        for node in reversed(self.problem.nodes):
            if node.varies:
                adjoint = adjoints[node] = pending.pop(node, node.axes)
                if isinstance(node, Index):
                    pending.add(node.source, self.scatter(node, adjoint), node.source.axes)
                elif not isinstance(node, Unknown | Linear):
                    for child, partial in self.local(node).partials:
                        pending.add(child, adjoint * partial, node.axes | child.axes)
        return defaultdict(lambda: self.tape.traced(0), adjoints)

    def scatter(self, node: Index, values: Traced) -> Traced:
        """The transpose of `gather`: the values in their places, and 0 in the others."""
        assert isinstance(node.source, Unknown)
        source = f"spread({{}}, {node.index!r}, {node.repeated}, {{}})"
        return self.tape.call(source, values, self.point[node.source], axes=node.source.axes)

    def tangent(self, node: Expression, known: dict[Expression, Traced]) -> Traced:
        """A node's change, to first order, in forward mode. `known` holds the variables' changes, and grows."""
        if node not in known:
            if isinstance(node, Index):
                known[node] = self.gather(node, self.tangent(node.source, known))
            else:
                known[node] = self.combine(self.local(node).partials, node.axes, known)
        return known[node]

    def combine(
        self, partials: Iterable[tuple[Expression, Traced]], axes: Axes, known: dict[Expression, Traced]
    ) -> Traced:
        """Σ partial derivative · change of the node, summed onto `axes`."""
        changes = Accumulator(self)
        for node, partial in partials:
            changes.add(None, partial * self.tangent(node, known), axes | node.axes)
        return changes.pop(None, axes)


class Accumulator:
    """Contributions by key. Those with the same axes are added before the costlier sum over axes."""

    def __init__(self, calculus: Calculus) -> None:
        self._calculus = calculus
        self._parts: dict[Hashable, dict[Axes, list[Traced]]] = defaultdict(lambda: defaultdict(list))

    def add(self, key: Hashable, values: Traced, spread_over: Axes) -> None:
        self._parts[key][spread_over].append(values)

    def pop(self, key: Hashable, onto: Axes) -> Traced:
        total = self._calculus.tape.total
        parts: Mapping[Axes, list[Traced]] = self._parts.pop(key, {})
        return total(self._calculus.sum(total(values), axes, onto) for axes, values in parts.items())


def parameters_of(problem: SmoothProblem) -> list[Parameter]:
    """The fixed inputs of traced code, in order."""
    return list(dict.fromkeys([*COUNT.values(), *problem.source.parameters]))
