"""The problem and its convex subproblem, each as variables, definitions, an objective and constraints."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from uavfl.algebra.expression import Bound, Expression, Parameter, Positive, Product, Select, Unknown
from uavfl.algebra.problem import Variable

from ..sca.forms import Bounds
from ..sca.rules import UPPER
from .formula import Formula, Name, names_in
from .statements import Sheet, Statement, at_most_one, words
from .symbols import Symbols
from .translation import Convert, Translation


class Program(NamedTuple):
    sheet: Sheet
    variables: list[Formula]
    definitions: list[Statement]
    objective: Statement
    constraints: list[Statement]
    slacks: list[Name]
    curvatures: list[Name]

    @property
    def statements(self) -> list[Statement]:
        return [*self.definitions, self.objective, *self.constraints, *self.sheet.edges]


def problem_of(symbols: Symbols) -> Program:
    """In the variables that a plan reports."""
    problem, sheet = symbols.problem, Sheet(symbols)
    variables = [one for one in problem.variables if one.unknown]
    plain = Translation(sheet, symbols.notation.restated, [one.value for one in variables], tidy=True)
    objective, constraints = plain(problem.objective), list(_constraints(plain, plain))
    keys = {limit.key for limit in problem.limits}
    for one in variables:
        constraints += _range(plain, one.value, *_stated_bounds(one, keys))
    return _program(sheet, [plain(one.value) for one in variables], objective, constraints, None)


def subproblem_of(symbols: Symbols, problem: Program) -> Program:
    """In the variables that solvers see. It leaves out the definitions that `problem` has already given."""
    sheet, notation = Sheet(symbols), symbols.notation
    plain = Translation(
        sheet, {old: new for old, new in notation.restated.items() if _is_same(symbols, old, new)}, (), False
    )
    bounds = Bounds(plain)

    def above(node: Expression) -> Formula:
        return bounds.bound(node, UPPER)

    objective, constraints = above(symbols.problem.objective), list(_constraints(plain, above))
    constraints += bounds.slacks.values()
    for unknown in symbols.problem.unknowns:
        constraints += _range(plain, unknown, unknown.lower, unknown.upper)
    variables = [plain(unknown) for unknown in symbols.problem.unknowns]
    found = _program(sheet, variables, objective, constraints, problem)
    return found._replace(slacks=list(bounds.slacks), curvatures=bounds.curvatures)


def _program(
    sheet: Sheet, variables: list[Formula], goal: Formula, constraints: list[Statement], problem: Program | None
) -> Program:
    [objective], constraints = sheet.finished([Statement((goal,))]), sheet.finished(_chained(constraints))
    given, chosen = (problem.definitions, problem.variables) if problem else ([], [])
    known = {name.key for side in (*chosen, *(one.sides[0] for one in given)) for name in names_in(side)}
    definitions = [one for one in sheet.needed_by([objective, *constraints], known) if one not in given]
    sheet.edges = dict.fromkeys(sorted(sheet.finished(sheet.edges), key=lambda one: str(one.subject.indices[0])))
    return Program(sheet, variables, definitions, objective, constraints, [], [])


def _is_same(symbols: Symbols, old: Expression, new: Expression) -> bool:
    """Whether a restated node is fixed, and a solver may be shown it in its new form."""
    if isinstance(old, Parameter) and isinstance(new, Parameter):
        values = symbols.notation.values(old)
        return np.allclose(values, symbols.notation.values(new), atol=1e-15 * values.max())
    return not old.varies


def _constraints(plain: Translation, convert: Convert) -> Iterator[Statement]:
    for limit in (limit for limit in plain.symbols.problem.limits if limit.ratio.varies):
        ratio, condition = limit.ratio, None
        match ratio:
            case Select(mask, chosen, Product(number, [])) if number <= 1:
                ratio, condition = chosen, plain(mask)
        yield Statement(at_most_one(convert(ratio)), ("<=",), words(plain.symbols.notation.topic(limit.key)), condition)


def _stated_bounds(variable: Variable, keys: set[str]) -> list[Bound | None]:
    """After a change of variable, a bound is among the constraints. Without one, the solver's own bounds count too."""
    stated = [variable.lower, variable.upper]
    if variable.per:
        return [bound if bound and bound.key not in keys else None for bound in stated]
    unknown = variable.value.argument if isinstance(variable.value, Positive) else variable.value
    return [stated[0] or unknown.lower, stated[1] or unknown.upper] if isinstance(unknown, Unknown) else stated


def _range(plain: Translation, node: Expression, *bounds: Bound | None) -> list[Statement]:
    lower, upper = ([plain(bound.value)] if bound else [] for bound in bounds)
    if bounds[0] and isinstance(floor := bounds[0].value, Parameter) and not node.is_coordinate:
        lower *= bool(plain.symbols.notation.values(floor).any())
    sides = (*lower, plain(node), *upper)
    return [Statement(sides, ("<=",) * (len(sides) - 1))] * (len(sides) > 1)


def _chained(constraints: Iterable[Statement]) -> list[Statement]:
    """b ≤ c, followed by a ≤ b, becomes a ≤ b ≤ c."""
    found: list[Statement] = []
    for one in constraints:
        last = found[-1] if found else None
        if (
            last
            and len(last.sides) == len(one.sides) == 2
            and (last.sides[0], last.condition) == (one.sides[1], one.condition)
            and isinstance(last.sides[0], Name)
            and not any(it.varies for it in names_in(one.sides[0]))
        ):
            found[-1] = Statement((one.sides[0], *last.sides), ("<=", "<="), "", one.condition)
        else:
            found.append(one)
    return found
