"""Trace the Newton system of a smooth problem, and the elimination of every variable that belongs to a device.

The system is the Hessian of the Lagrangian plus the barrier's terms. It is built by edge pushing (Gower & Mello):
a symmetric table of second derivatives between nodes is pushed from each node to its children, so all terms that
share a node are added before that node's own derivatives multiply them. A sum over an axis would make the table
dense, so it gets a multiplier of its own instead. Eliminating a variable is one more push: it becomes a linear
function of its neighbours. What is left is the border.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass

from uavfl.algebra.axes import Axes
from uavfl.algebra.calculus import Accumulator, Calculus
from uavfl.algebra.expression import Expression, Index, Linear, Positive, Sum, Unknown
from uavfl.algebra.smoothing import Row, SmoothProblem
from uavfl.algebra.tracing import Traced

Partials = list[tuple[Expression, Traced]]

SMALLEST_PIVOT = 1e-30


@dataclass(frozen=True, eq=False)
class NewtonCode:
    """The stages of a step. Bounds count as constraints, and each reads value ≤ 0.

    0. the parameters -> each variable's lower and upper bound
    1. point -> log objective, the constraints' values
    2. the constraints' multipliers -> the gradient of the Lagrangian
    3. multipliers / slacks, a diagonal shift for each variable -> the values of `entries`
    4. a weight for each constraint -> the right-hand side of `solved`, for the gradient of objective + Σ weight · value
    5. the step of `solved` -> the change in each constraint, and in each variable
    """

    parameters: dict[str, Traced]
    inputs: list[list[list[Traced]]]
    """For each stage, the blocks of each flat array that it reads."""
    outputs: list[list[Traced]]
    bounds: list[tuple[Unknown, int]]
    """The variable and the sign of each bound. The bounds come after the problem's own constraints."""
    border: list[Expression]
    """Sums and multipliers, and then variables of the problem. In this order, they need no pivoting."""
    columns: list[Expression]
    """The devices' variables that tie every slot to every other. They are untied from each other, but stay in the
    system, so that the border can choose their turn."""
    duals: set[Expression]
    entries: list[tuple[Expression, Expression]]
    """Of the symmetric matrix, each pair once."""
    positive: list[int]
    """The numbers of the variables that are positive, but not seen as logarithms."""
    legs_vanish: bool
    """Whether a leg has such a variable, as its length or its time."""

    @property
    def solved(self) -> list[Expression]:
        """The nodes of the system that is left to factorise."""
        return [*self.border, *self.columns]


class _Table:
    """A symmetric table between nodes. An entry has the axes of both of its nodes."""

    def __init__(self, calculus: Calculus) -> None:
        self._entries = Accumulator(calculus)
        self._neighbours: dict[Expression, dict[Expression, None]] = defaultdict(dict)

    def add(self, a: Expression, b: Expression, values: Traced, spread_over: Axes) -> None:
        if values.scale:
            self._entries.add(frozenset((a, b)), values, spread_over | a.axes | b.axes)
            self._neighbours[a][b] = self._neighbours[b][a] = None

    def pop(self, node: Expression) -> tuple[Traced, Partials]:
        """Remove a node. Gives its diagonal entry and the others."""
        others = [other for other in self._neighbours.pop(node, {}) if other is not node]
        for other in others:
            del self._neighbours[other][node]
        entries = [(other, self._entries.pop(frozenset((node, other)), node.axes | other.axes)) for other in others]
        return self._entries.pop(frozenset((node,)), node.axes), entries

    def nodes(self) -> list[Expression]:
        return list(self._neighbours)


class _Elimination:
    def __init__(self, problem: SmoothProblem) -> None:
        self.problem = problem
        self.calculus = calculus = Calculus(problem)
        self.tape = tape = calculus.tape
        self.bounds = [
            (unknown, sign, bound)
            for unknown in problem.unknowns
            for sign, bound in zip((-1, 1), calculus.bounds(unknown), strict=True)
            if bound
        ]
        self.constraints: list[tuple[Axes, Partials]] = [(row.axes, calculus.row_partials(row)) for row in problem.rows]
        self.constraints += [(unknown.axes, [(unknown, tape.traced(sign))]) for unknown, sign, _ in self.bounds]
        self.multipliers, self.barrier_weights, self.weights = (
            [tape.input(a) for a, _ in self.constraints] for _ in range(3)
        )
        self.shifts = [tape.input(Axes.NONE) for _ in problem.unknowns]
        self.adjoints = calculus.adjoints(self.multipliers[: len(problem.rows)])
        self.table = _Table(calculus)
        self.duals: list[Expression] = []
        self.row_duals: dict[int, Expression] = {}
        """For each constraint that holds a sum, the change in its multiplier."""
        self.sum_duals: dict[Expression, Expression] = {}
        """For each sum inside an expression, the multiplier that ties it to its terms."""
        self.sweep: list[tuple[Expression, Partials, Traced | None]] = []
        """Every push, in order: the node, its partial derivatives, and its pivot if it is an eliminated variable."""
        self.columns: dict[Expression, Partials] = {}

    def trace(self) -> NewtonCode:
        self._seed()
        border = self._eliminate_devices()
        entries: dict[tuple[Expression, Expression], Traced] = {}
        for node in self.table.nodes():
            diagonal, others = self.table.pop(node)
            entries |= {(node, other): entry for other, entry in [(node, diagonal), *others]}
        entries |= {(node, other): entry for node, column in self.columns.items() for other, entry in column}
        right_side, offsets = self._forward(border)
        offsets |= {node: self.tape.input(node.axes) for node in (*border, *self.columns)}
        steps = [offsets[node] for node in (*border, *self.columns)]
        changes = self._backward(border, offsets)
        calculus, unknowns = self.calculus, self.problem.unknowns
        direct = {node.argument for node in self.problem.nodes if isinstance(node, Positive)}
        parameters, point = list(calculus.parameters.values()), list(calculus.point.values())
        return NewtonCode(
            {node.name: value for node, value in calculus.parameters.items()},
            [[parameters], [point], [self.multipliers], [self.barrier_weights, self.shifts], [self.weights], [steps]],
            [calculus.all_bounds(), self._values(), self._gradient(), list(entries.values()), right_side, changes],
            [(unknown, sign) for unknown, sign, _ in self.bounds],
            border,
            list(self.columns),
            set(self.duals),
            list(entries),
            [i for i, unknown in enumerate(unknowns) if unknown in direct and not unknown.offset],
            any(unknown in direct and unknown.axes is Axes.LEG for unknown in unknowns),
        )

    def _values(self) -> list[Traced]:
        rows = [self.calculus.row_value(row) for row in (self.problem.objective, *self.problem.rows)]
        return rows + [(self.calculus.point[unknown] - bound) * sign for unknown, sign, bound in self.bounds]

    def _gradient(self) -> list[Traced]:
        gradient = {unknown: self.adjoints[unknown] for unknown in self.problem.unknowns}
        for (unknown, sign, _), multiplier in zip(self.bounds, self.multipliers[len(self.problem.rows) :], strict=True):
            gradient[unknown] += multiplier * sign
        return list(gradient.values())

    def _seed(self) -> None:
        table, one = self.table, self.tape.traced(1)
        self._seed_terms(self.problem.objective, one)
        for i, (axes, partials) in enumerate(self.constraints):
            row = self.problem.rows[i] if i < len(self.problem.rows) else None
            if row:
                self._seed_terms(row, self.multipliers[i])
            if row and any(term.over for term in row.terms):
                dual = self.row_duals[i] = self._dual(axes, partials)
                table.add(dual, dual, -1 / self.barrier_weights[i], axes)
            elif partials:  # The variables of a row may all cancel.
                table.add(partials[0][0], partials[0][0], self.barrier_weights[i], axes)
        for total in self.problem.inner_sums:
            [(term, share)] = self.calculus.local(total).partials
            self.sum_duals[total] = self._dual(total.axes, [(term, share), (total, -one)])
            table.add(term, term, self.adjoints[total] * share, term.axes)
            table.add(total, total, -self.adjoints[total], total.axes)
        for unknown, shift in zip(self.problem.unknowns, self.shifts, strict=True):
            table.add(unknown, unknown, shift, unknown.axes)

    def _seed_terms(self, row: Row, multiplier: Traced) -> None:
        """The curvature of the constraint's sum over its present value, not of its logarithm.

        The difference is multiplier · gradient · gradientᵀ: dense, convex, and without effect near a solution.
        """
        for term, share in self.calculus.row_partials(row):
            self.table.add(term, term, multiplier * share, row.axes)

    def _dual(self, axes: Axes, partials: Partials) -> Expression:
        self.duals.append(Unknown("multiplier", axes))
        for node, partial in partials:
            self.table.add(self.duals[-1], node, partial, axes)
        return self.duals[-1]

    def _eliminate_devices(self) -> list[Expression]:
        """Push every node, and eliminate each variable as early as possible, while it has few neighbours."""
        kept, cell = chained_unknowns(self.problem), _cell(self.problem)
        fields = [*self.problem.unknowns, *self.duals, *self.problem.inner_sums]
        own = [node for node in fields if Axes.DEVICE in node.axes and node not in kept]
        local = [node for node in own if node.axes == cell]
        leaves = Unknown | Index | Sum | Linear
        inner = [node for node in self.problem.nodes if node.varies and not isinstance(node, leaves)]
        above_local = set(local)
        for node in inner:
            if not above_local.isdisjoint(child for child, _ in self.calculus.local(node).partials):
                above_local.add(node)
        for node in reversed(inner):
            if node in above_local:
                self._push(node)
        for node in local:
            self._eliminate(node, self.table.nodes())
        for node in reversed(inner):
            if node not in above_local:
                self._push(node)
        border: list[Expression] = []
        for total, dual in self.sum_duals.items():
            border += [] if total in own else [dual, self._sheared(total, dual)]
        # Multipliers go first: their pivots are surely negative, and leave the others' positive.
        for dual in self.row_duals.values():
            if dual in own and dual not in local:
                self._to_column(dual, own)
        for total, dual in reversed(self.sum_duals.items()):
            if total in own:
                own[own.index(total)] = self._sheared(total, dual)
                self._to_column(dual, own)
        for node in own:
            if node not in local and node not in self.columns:
                self._to_column(node, own)
        # The waypoints come last, because they reach into the next slot.
        rest = (*self.row_duals.values(), *sorted(self.problem.unknowns, key=is_waypoint))
        return border + [node for node in rest if node not in own]

    def _to_column(self, node: Expression, own: list[Expression]) -> None:
        """Its elimination from the rest would tie every slot to every other, so that is left to the border."""
        self.columns[node] = self._eliminate(node, own)

    def _sheared(self, total: Expression, dual: Expression) -> Expression:
        """A new variable, with total = new + a multiple of the dual.

        The diagonals of both may be 0. This gives the dual a negative term there, so that it can be a pivot.
        """
        diagonal, others = self.table.pop(total)
        new = Unknown("sum", total.axes)
        self._substitute(
            total, [(new, self.tape.traced(1)), (dual, 1 / (1 + self.tape.abs(diagonal)))], diagonal, others
        )
        return new

    def _push(self, node: Expression) -> None:
        local, adjoint = self.calculus.local(node), self.adjoints[node]
        diagonal, others = self.table.pop(node)
        if local.is_total:
            diagonal -= adjoint
        self._substitute(node, local.partials, diagonal, others)
        for a, b, second in local.second_partials:
            self.table.add(a, b, adjoint * second, node.axes)

    def _substitute(self, node: Expression, partials: Partials, diagonal: Traced, others: Partials) -> None:
        for i, (child, partial) in enumerate(partials):
            for other, entry in others:
                self.table.add(child, other, entry * partial * (2 if child is other else 1), node.axes)
            for j, (sibling, its_partial) in enumerate(partials[i:]):
                twice = 2 if j and sibling is child else 1
                self.table.add(child, sibling, diagonal * partial * its_partial * twice, node.axes)
        self.sweep.append((node, partials, None))

    def _eliminate(self, node: Expression, among: Container[Expression]) -> Partials:
        """From the equations of those neighbours. Gives what is left of its own: its pivot, and the other entries.

        A pivot of the wrong sign is flipped. That adds to the diagonal, and keeps the step a descent.
        """
        diagonal, others = self.table.pop(node)
        pivot = (self.tape.abs(diagonal) + SMALLEST_PIVOT) * (-1 if node in self.duals else 1)
        untied, left = ([pair for pair in others if (pair[0] in among) is its] for its in (True, False))
        partials = [(other, -entry / pivot) for other, entry in untied]
        for i, (a, partial) in enumerate(partials):
            for b, entry in untied[i:] + left:
                self.table.add(a, b, partial * entry, node.axes)
        self.sweep.append((node, partials, pivot))
        return [(node, pivot), *left]

    def _forward(self, border: list[Expression]) -> tuple[list[Traced], dict[Expression, Traced]]:
        """The right-hand side, and each eliminated variable's step if its neighbours stood still."""
        pending = Accumulator(self.calculus)
        for node, partial in self.calculus.row_partials(self.problem.objective):
            pending.add(node, -partial, node.axes)
        # Sums enter with their present multipliers, and the system gives the changes. Solving for the multipliers
        # themselves would leave rounding errors, which barrier weights of 1e9 would make as large as the answer.
        for i, (axes, partials) in enumerate(self.constraints):
            weight = self.multipliers[i] if i in self.row_duals else self.weights[i]
            for node, partial in partials:
                pending.add(node, -weight * partial, axes | node.axes)
        for i, dual in self.row_duals.items():
            pending.add(dual, self._give(i), dual.axes)
        for total in self.problem.inner_sums:
            [(term, share)] = self.calculus.local(total).partials
            pending.add(term, -self.adjoints[total] * share, term.axes)
            pending.add(total, self.adjoints[total], total.axes)
        offsets, of_columns = {}, []
        for node, partials, pivot in self.sweep:
            force = pending.pop(node, node.axes)
            for other, partial in partials:
                pending.add(other, force * partial, node.axes | other.axes)
            if node in self.columns:
                of_columns.append(force)
            elif pivot:
                offsets[node] = force / pivot
        for node in self.problem.nodes:
            if isinstance(node, Index) and node.varies:
                pending.add(node.source, self.calculus.scatter(node, pending.pop(node, node.axes)), node.source.axes)
        return [pending.pop(node, node.axes) for node in border] + of_columns, offsets

    def _give(self, constraint: int) -> Traced:
        """The change in a constraint's value if its multiplier stayed as it is."""
        return (self.multipliers[constraint] - self.weights[constraint]) / self.barrier_weights[constraint]

    def _backward(self, border: list[Expression], offsets: dict[Expression, Traced]) -> list[Traced]:
        combine, changes = self.calculus.combine, {node: offsets[node] for node in border}
        for node, partials, pivot in reversed(self.sweep):
            if pivot:
                changes[node] = offsets[node] + combine(partials, node.axes, changes)
            elif node in self.sum_duals:
                changes[node] = combine(partials, node.axes, changes)
        constraints = [combine(partials, axes, changes) for axes, partials in self.constraints]
        for i, dual in self.row_duals.items():
            constraints[i] = changes[dual] / self.barrier_weights[i] + self._give(i)
        return [*constraints, *(changes[unknown] for unknown in self.problem.unknowns)]


def _cell(problem: SmoothProblem) -> Axes:
    """The axes of the variables whose elimination ties no slot or leg to another."""
    spans = {node.axes for node in problem.nodes}
    spans |= {row.axes | term.over for row in problem.rows for term in row.terms}
    is_spread = Axes.LEG | Axes.DEVICE in spans or any(Axes.SLOT in axes for axes in spans)
    return Axes.DEVICE | Axes.SLOT if is_spread else Axes.DEVICE


def is_waypoint(node: Expression) -> bool:
    return isinstance(node, Unknown) and node.is_coordinate and not node.auxiliary


def chained_unknowns(problem: SmoothProblem) -> set[Expression]:
    """The devices' variables that are read at another device or slot, or lie on legs.

    They cannot be eliminated one by one, so they join the border.
    """
    indexed = {node.source for node in problem.nodes if isinstance(node, Index) and node.varies}
    return {
        node for node in problem.unknowns if Axes.DEVICE in node.axes and (node in indexed or Axes.LEG in node.axes)
    }


def trace_newton(problem: SmoothProblem) -> NewtonCode:
    return _Elimination(problem).trace()
