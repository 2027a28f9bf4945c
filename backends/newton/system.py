"""The traced Newton system of a batch, on flat arrays. Bounds count as constraints, and each reads value ≤ 0."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from uavfl.algebra.axes import Layout, Sizes
from uavfl.algebra.batch import Batch
from uavfl.algebra.smoothing import SmoothProblem
from uavfl.algebra.tracing import Stage
from uavfl.util.arrays import Floats

from .border import Border
from .elimination import NewtonCode, trace_newton


@dataclass(frozen=True, eq=False)
class Change:
    """A Newton step, and what it does to first order."""

    point: Floats
    constraints: Floats


Solver = Callable[[Floats], Change]
"""From a weight for each constraint to the Newton step against the gradient of objective + Σ weight · constraint."""


@dataclass(frozen=True, eq=False)
class System:
    code: NewtonCode
    constraints: Layout
    """The problem's own constraints first, then the bounds."""
    border: Border


@lru_cache(maxsize=64)
def system_of(problem: SmoothProblem, sizes: Sizes) -> System:
    code = trace_newton(problem)
    constraints = [row.axes for row in problem.rows] + [unknown.axes for unknown in code.bounded]
    return System(code, Layout(constraints, sizes), Border(code, sizes))


class Evaluation:
    """The values at a point. `gradient` and then `factor` go on from them, each computing only what is new."""

    _assemble: Stage

    def __init__(self, system: System, batch: Batch, point: Floats) -> None:
        self._system, self._batch, self.point = system, batch, point
        (objective, *constraints), self._differentiate = batch.run(system.code.stages, point)
        self.objective: Floats = objective.reshape(-1)
        self.constraints = system.constraints.join(constraints, batch.members)

    def gradient(self, multipliers: Floats) -> Floats:
        """The gradient of the Lagrangian."""
        blocks, self._assemble = self._differentiate(self._system.constraints.operands(multipliers))
        return self._batch.unknowns.join(blocks, self._batch.members)

    def negative_curvature(self, barrier_weights: Floats, shifts: list[Any]) -> Floats:
        """A direction in which the matrix of `factor` curves down, or zeros. It leaves out the eliminated variables."""
        batch = self._batch
        blocks, _ = self._assemble(self._system.constraints.operands(barrier_weights), shifts)
        parts = self._system.border.negative_curvature(self._system.border.entries.join(blocks, batch.members))
        return batch.unknowns.join([parts.get(unknown, 0.0) for unknown in batch.problem.unknowns], batch.members)

    def factor(self, barrier_weights: Floats, shifts: list[Any], last_shift: Floats) -> tuple[Solver, Floats]:
        """Factorise the Lagrangian's Hessian + Σ barrier weight · ∇constraint · ∇constraintᵀ + diagonal shifts."""
        constraints, border, members = self._system.constraints, self._system.border, self._batch.members
        blocks, reduce = self._assemble(constraints.operands(barrier_weights), shifts)
        solve_border, last_shift = border.factor(border.entries.join(blocks, members), last_shift)
        count = len(constraints.counts)

        def solve(weights: Floats) -> Change:
            right_side, expand = reduce(constraints.operands(weights))
            changes, _ = expand(border.layout.operands(solve_border(border.layout.join(right_side, members))))
            return Change(
                self._batch.unknowns.join(changes[count:], members), constraints.join(changes[:count], members)
            )

        return solve, last_shift
