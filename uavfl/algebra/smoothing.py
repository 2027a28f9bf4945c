"""Turn a Problem into the smooth form that every backend solves.

Maxima become variables, products are flattened so that factors cancel, and outer sums are exposed as terms.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from ..util.errors import BadInput
from .axes import Axes
from .expression import (
    COUNT,
    Add,
    Apply,
    Bound,
    Exponential,
    Expression,
    Index,
    Linear,
    Max,
    Positive,
    Product,
    Reduction,
    SquaredDistance,
    Sum,
    Unknown,
    constant,
)
from .graph import rewrite, walk
from .problem import Problem


@dataclass(frozen=True, eq=False)
class Term:
    """`value`, summed over those of its axes that its `Row` lacks."""

    value: Expression
    over: Axes


@dataclass(frozen=True, eq=False)
class Row:
    """The objective or a block of constraints, as a sum of terms.

    A constraint reads log Σ terms ≤ 0, and its multiplier belongs to that form.
    """

    key: str | None
    """The constraint's key. It is None for the objective, and for a constraint that only defines a variable."""
    axes: Axes
    terms: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class SmoothProblem:
    """Minimise log `objective` subject to the constraints and the variables' bounds.

    Constraints that no variable can move are left out: the core checks those itself.
    """

    source: Problem
    unknowns: tuple[Unknown, ...]
    objective: Row
    rows: tuple[Row, ...]
    maxima: Mapping[Unknown, Expression]
    """The epigraph variables, each with the maximum that it replaces."""

    @cached_property
    def nodes(self) -> list[Expression]:
        """Every node of the objective and the constraints, children first."""
        return walk(_term_values([self.objective, *self.rows]))

    @cached_property
    def inner_sums(self) -> dict[Sum, int]:
        """The sums that lie inside a term, children first, each with its monotonicity (see `monotonicity_of`).

        A backend that wants sparse second derivatives gives each sum a variable. If the monotonicity is 1, variable ≥
        sum is enough, since that is tight at an optimum. If it is -1, variable ≤ sum is enough. At 0 they must be
        equal.
        """
        monotonicity = monotonicity_of(_term_values([self.objective, *self.rows]))
        return {node: monotonicity[node] for node in self.nodes if isinstance(node, Sum) and node.varies}


def _term_values(rows: Iterable[Row]) -> list[Expression]:
    return [term.value for row in rows for term in row.terms]


def monotonicity_of(roots: list[Expression]) -> dict[Expression, int]:
    """For each node: 1 if no root can fall when it rises, -1 if none can rise, and 0 if neither is sure."""
    monotonicity = dict.fromkeys(roots, 1)
    for node in reversed(walk(roots)):
        if isinstance(node, Product):
            signs = [1 if power > 0 else -1 for _, power in node.factors]
        else:
            signs = [node.function.trend if isinstance(node, Apply) else 1] * len(node.children)
        for child, sign in zip(node.children, signs, strict=True):
            if monotonicity.setdefault(child, sign * monotonicity[node]) != sign * monotonicity[node]:
                monotonicity[child] = 0
    return monotonicity


@lru_cache(maxsize=256)
def smooth(problem: Problem) -> SmoothProblem:
    limits = [limit for limit in problem.limits if limit.ratio.varies]
    roots = [problem.objective, *(limit.ratio for limit in limits)]
    _check(problem, roots)
    flat = rewrite(roots, lambda _, node: _flatten(_indexed_inside(node)))
    monotonicity = monotonicity_of([flat[root] for root in roots])
    maxima: dict[Unknown, Expression] = {}
    epigraphs: list[Row] = []

    def lift(original: Expression, node: Expression) -> Expression:
        if not (isinstance(node, Max) and node.varies):
            return node
        if monotonicity[original] != 1:
            # The epigraph constraint would not be tight, so the variable could exceed the true maximum.
            raise BadInput("cannot compile 'max': a larger maximum must never help the objective or a limit")
        epigraph = Unknown(f"maximum_{len(maxima) + 1}", node.axes)
        maxima[epigraph] = original
        epigraphs.append(_row(None, node.argument / epigraph))
        return epigraph

    lifted = rewrite([flat[root] for root in roots], lift)
    rows = [_row(None if limit.defines else limit.key, lifted[flat[limit.ratio]]) for limit in limits]
    objective = _row(None, lifted[flat[problem.objective]])
    return SmoothProblem(problem, (*problem.unknowns, *maxima), objective, (*rows, *epigraphs), maxima)


def _check(problem: Problem, roots: list[Expression]) -> None:
    """Refuse what a user's own terms can get wrong."""
    if problem.objective.axes:
        raise BadInput("the objective must be one number; sum each term over its axes, as in cost.sum(SLOT | DEVICE)")
    names = [unknown.name for unknown in problem.unknowns]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise BadInput(f"two variables are named {repeated[0]!r}; define each once, as a part")
    users = [
        node for node in walk(roots) if not isinstance(node, SquaredDistance | Exponential | Positive | Linear | Index)
    ]
    for operand in [*roots, *(child for node in users for child in node.children)]:
        if operand.is_coordinate:
            raise BadInput(
                f"cannot use the coordinate {operand.unknowns[0].name!r} as a positive quantity: it may be 0. Write "
                "its size as squared_distance([a], [0]) ** 0.5, and a ≤ b as Limit(name, self.at_most(a, b))"
            )


def _indexed_inside(node: Expression) -> Expression:
    """Move an `Index` of an expression inside it, since backends can index only variables."""
    if not isinstance(node, Index) or isinstance(node.source, Unknown) or not node.varies:
        return node
    gathered: dict[Expression, Expression] = {}

    def gather(part: Expression) -> Expression:
        if node.along in part.axes and part not in gathered:
            is_leaf = isinstance(part, Unknown) or not part.varies
            if not is_leaf and isinstance(part, Reduction | Index):
                raise BadInput(
                    "cannot read a sum or maximum over devices at the ends of a leg; declare a variable for each "
                    "slot, keep it above that value with a Limit, and read the variable instead"
                )
            gathered[part] = (
                replace(node, source=part) if is_leaf else part.with_children([*map(gather, part.children)])
            )
        return gathered.get(part, part)

    return gather(node.source)


LEAST_EXCESS = 0.9
"""How far inside every constraint a search for a feasible point may stop."""


@lru_cache(maxsize=256)
def least_violation(problem: SmoothProblem) -> SmoothProblem:
    """The problem of minimising the largest ratio among the constraints. That ratio is one more variable, the last."""
    excess = Unknown("excess", lower=Bound(constant(LEAST_EXCESS)))

    def relax(row: Row) -> Row:
        terms = tuple(Term(_flatten(term.value / excess), term.over) for term in row.terms)
        return replace(row, terms=terms) if row.key else row

    return replace(
        problem,
        unknowns=(*problem.unknowns, excess),
        objective=_row(None, excess),
        rows=tuple(relax(row) for row in problem.rows),
    )


def _flatten(node: Expression) -> Expression:
    """A product with the products among its factors merged in, or a sum with the sums among its terms."""
    if isinstance(node, Add):
        return Add(tuple(part for term in node.terms for part in (term.terms if isinstance(term, Add) else (term,))))
    if not isinstance(node, Product):
        return node
    coefficient = node.coefficient
    powers: dict[Expression, float] = defaultdict(float)
    for factor, power in node.factors:
        if isinstance(factor, Product):
            coefficient *= factor.coefficient**power
        for base, inner in factor.factors if isinstance(factor, Product) else ((factor, 1.0),):
            powers[base] += power * inner
    return Product(coefficient, tuple((base, power) for base, power in powers.items() if power))


def _row(key: str | None, expression: Expression) -> Row:
    flat = _flatten(expression)
    return Row(key, flat.axes, tuple(_expand(flat, flat.axes)))


def _expand(node: Expression, taken: Axes) -> list[Term]:
    """Multiply out the sums over axes, so that they need no variables. `taken` are the axes already in use."""
    terms = [Term(node, Axes.NONE)]
    if not node.varies:
        return terms
    # A term of a leg cannot also run over the slots, nor the reverse.
    if isinstance(node, Sum) and not node.over & taken and Axes.SLOT | Axes.LEG not in node.over | taken:
        return [_summed(term, node.over) for term in _expand(node.argument, taken | node.over)]
    if isinstance(node, Add):
        parts = [term for child in node.terms for term in _expand(child, taken)]
        return parts if any(term.over for term in parts) else terms
    if isinstance(node, Product):
        for factor, power in node.factors:
            parts = _expand(factor, taken) if power == 1 else []
            if any(term.over for term in parts):
                rest = Product(node.coefficient, tuple(pair for pair in node.factors if pair[0] is not factor))
                return [Term(_flatten(rest * term.value), term.over) for term in parts]
    return terms


def _summed(term: Term, over: Axes) -> Term:
    value = term.value
    for axis in over & ~value.axes:
        value = _flatten(value * COUNT[axis])
    return Term(value, term.over | (over & value.axes))
