"""An optimisation problem, as its author writes it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..util.arrays import Floats
from ..util.objective import ENERGY, ObjectiveKind
from .axes import Axes
from .expression import Bound, Expression, Parameter, Select, Unknown
from .graph import walk

MARK = "@"
"""In a fleet, the name of a variable, a part or a parameter of one UAV ends in this and the UAV's number."""


def of_uav(name: str, number: int) -> str:
    """UAVs count from 1. The number 0 gives the name as it is."""
    return f"{name}{MARK}{number}" if number else name


@dataclass(frozen=True, eq=False)
class Limit:
    """`ratio` ≤ 1, at every index of its axes. `key` names it to the user, and several constraints may share one."""

    key: str
    ratio: Expression
    plain: Expression | None = None
    """The value over its cap, if `ratio` is a smoother stand-in that is 1 at the same points. It is only evaluated."""
    defines: bool = False
    """Whether it only defines an auxiliary variable. Such a constraint is never relaxed, nor part of a conflict."""


@dataclass(frozen=True, eq=False)
class Label:
    """What the author calls a node, and says of it. A node may have several."""

    node: Expression
    name: str
    comment: str = ""


Start = Callable[[Callable[[str], Floats]], Floats | float]
"""From a function that reads any named quantity or parameter at the starting point, to a variable's value there."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A value that a solution reports, in the user's terms. Solvers may see it through a change of variable."""

    name: str
    value: Expression
    axes: Axes
    """As it is reported. `value` may lack some of these."""
    unknown: Unknown | None
    """What solvers choose for it. None if it is fixed."""
    start: Start
    field: str | None
    """Its name in a result, or None if it only follows from the others. Several in one field are its columns."""
    unit: str = ""
    symbol: str = ""
    signed: bool = False
    lower: Bound | None = None
    upper: Bound | None = None
    fixed: Bound | None = None
    """The bounds and the fixed value as the user states them. The solver's own are those of `unknown`."""
    per: Expression | None = None
    to_solver: Callable[[Floats], Floats] | None = None
    """The change of variable: `unknown` is the value times `per`, or `to_solver` of the value."""
    default: Start | None = None
    """Its value in a plan that leaves it out. Without this, a plan must have it."""
    deviation: str | None = None
    """The parameter by which a command must exceed it."""
    exact: Start | None = None
    """Its best value given the others, which a solver reaches only to its tolerance. Results are evaluated there."""
    reads: tuple[Parameter, ...] = ()
    """The parameters that `exact` needs."""
    uav: int = 0
    """In a fleet, the UAV that it belongs to, from 1."""
    in_use: Parameter | None = None
    """A mask. Where that is 0 the variable has no effect, and is reported as 0."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise `objective` subject to the constraints and the variables' bounds.

    It holds no numbers and no sizes: a `Batch` adds those. `quantities` names the expressions worth reporting.
    """

    objective: Expression
    limits: tuple[Limit, ...]
    quantities: Mapping[str, Expression] = field(default_factory=dict)
    labels: tuple[Label, ...] = ()
    """For those who print the problem. They change nothing in it."""
    traits: Mapping[str, object] = field(default_factory=dict)
    """The choices that gave it its form, so that a method written for one form can refuse the others."""
    variables: tuple[Variable, ...] = ()
    groups: Mapping[str, tuple[Unknown, ...]] = field(default_factory=dict)
    """By the name that a block of a schedule uses. A group is empty if its variables are fixed or absent."""
    asked_for: frozenset[str] = frozenset()
    """The name of every parameter that its author read, even for a term that this form leaves out."""
    objective_kind: ObjectiveKind = ENERGY

    @cached_property
    def unknowns(self) -> tuple[Unknown, ...]:
        roots = [self.objective, *(limit.ratio for limit in self.limits)]
        return tuple(dict.fromkeys(unknown for root in roots for unknown in root.unknowns))

    @cached_property
    def masks(self) -> set[str]:
        """The names of the parameters that choose between two values, and so cannot change by a little."""
        nodes = walk([self.objective, *(limit.ratio for limit in self.limits)])
        return {
            leaf.name
            for leaf in walk(node.mask for node in nodes if isinstance(node, Select))
            if isinstance(leaf, Parameter)
        }

    @cached_property
    def named(self) -> dict[str, Expression]:
        return {label.name: label.node for label in self.labels}

    @cached_property
    def uav_count(self) -> int:
        return max([1, *(variable.uav for variable in self.variables)])

    @cached_property
    def fields(self) -> dict[str, list[Variable]]:
        """The reported variables, by their names in a result."""
        fields = defaultdict(list)
        for variable in self.variables:
            fields[variable.field].append(variable)
        return {name: columns for name, columns in fields.items() if name}

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        roots = [self.objective, *(limit.ratio for limit in self.limits), *self.quantities.values()]
        roots += [limit.plain for limit in self.limits if limit.plain]
        roots += [
            node
            for variable in self.variables
            for node in (variable.value, variable.per, variable.in_use, *variable.reads)
            if node
        ]
        for unknown in self.unknowns:
            roots += [bound.value for bound in (unknown.lower, unknown.upper) if bound]
            roots += unknown.frame
        return tuple(node for node in walk(roots) if isinstance(node, Parameter))
