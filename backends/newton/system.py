"""The traced Newton system as routines of the machine. Bounds count as constraints, and each reads value ≤ 0."""

import numpy as np

from uavfl.algebra.axes import Axes, Layout, Sizes
from uavfl.algebra.batch import Batch
from uavfl.algebra.smoothing import SmoothProblem
from uavfl.util.arrays import Floats

from .border import Border
from .elimination import is_waypoint, trace_newton
from .machine.code import Array, Code
from .machine.traced import Stages


class System:
    """Each routine reads some of the arrays, fills others, and follows the one before it."""

    def __init__(self, code: Code, problem: SmoothProblem) -> None:
        self.code, self.problem, self.traced = code, problem, (traced := trace_newton(problem))
        self.rows = len(problem.rows)
        """The blocks of the problem's own constraints, which come before the bounds."""
        unknowns = tuple(unknown.axes for unknown in problem.unknowns)
        constraints = (*(row.axes for row in problem.rows), *(unknown.axes for unknown, _ in traced.bounds))
        self.parameters = code.variable([value.axes for value in traced.parameters.values()])
        self.lower, self.upper, self.point, self.gradient, self.step = (code.variable(unknowns) for _ in range(5))
        self.constraints, self.multipliers, self.barrier_weights, self.weights, self.change = (
            code.variable(constraints) for _ in range(5)
        )
        self.objective, self.damping = code.variable(), code.variable([Axes.NONE] * len(unknowns))
        self.counts = code.table(self.damping.shape, lambda sizes: np.array(Layout(unknowns, sizes).counts))
        self.shares = code.table(constraints, self._shares)
        self.border = Border(code, traced)
        self._stages = Stages(code, traced.outputs)

        self.prepare = code.routine(self._prepare)
        """From the `parameters`, the `lower` and `upper` bounds."""
        self.evaluate = code.routine(self._evaluate)
        """From the `point`, the log `objective` and the `constraints`."""
        self.differentiate = code.routine(lambda: self.gradient.assign(*self._stage(2, self.multipliers)))
        """From the `multipliers`, the `gradient` of the Lagrangian."""
        self.assemble = code.routine(
            lambda: self.border.entries.assign(*self._stage(3, self.barrier_weights, self.damping))
        )
        """The Lagrangian's Hessian + Σ `barrier_weights` · ∇constraint · ∇constraintᵀ + each variable's `damping`."""
        self.solve = code.routine(self._solve)
        """Once the border is factorised: the `step` against the gradient of objective + Σ `weights` · constraint, and
        each constraint's `change`."""

    def _stage(self, number: int, *flats: Array) -> list[Array | float]:
        for inputs, flat in zip(self.traced.inputs[number], flats, strict=True):
            self._stages.give(inputs, flat)
        return self._stages.record(number)

    def _prepare(self) -> None:
        bounds = self._stage(0, self.parameters)
        self.lower.assign(*bounds[::2])
        self.upper.assign(*bounds[1::2])

    def _evaluate(self) -> None:
        objective, *constraints = self._stage(1, self.point)
        self.objective.assign(objective)
        self.constraints.assign(*constraints)

    def _solve(self) -> None:
        self.border.right_side.assign(*self._stage(4, self.weights))
        self.border.solve()
        changes, count = self._stage(5, self.border.step), len(self.change.shape)
        self.change.assign(*changes[:count])
        self.step.assign(*changes[count:])

    def _shares(self, sizes: Sizes) -> Floats:
        """Each block of constraints gets an equal share of the barrier parameter, divided among its entries.

        A waypoint's bounds get a small share, or they would pull the start toward another local minimum.
        """
        blocks = [1.0] * self.rows + [0.01 if is_waypoint(unknown) else 1.0 for unknown, _ in self.traced.bounds]
        counts = Layout(self.constraints.shape, sizes).counts
        return np.repeat(np.divide(blocks, counts) / sum(blocks), counts)

    def pressure_on_bounds(self) -> tuple[Array, Array]:
        """After `evaluate`: the multipliers of the problem's own constraints, and how hard each bound is pressed.

        A run has no multipliers for the bounds. What is left of the gradient at a bound stands for its multiplier.
        """
        own, bounds = self.multipliers.part(0, self.rows).at_least(0), self.constraints.shape[self.rows :]
        self.multipliers.assign(own, self.code.zeros(bounds))
        self.differentiate()
        gradient = dict(zip(self.problem.unknowns, self.gradient.blocks(), strict=True))
        pressure = self.code.variable(bounds)
        pressure.assign(*(gradient[unknown] * -sign for unknown, sign in self.traced.bounds))
        return own, pressure

    def parameters_of(self, batch: Batch) -> Floats:
        """With a row for each member."""
        return np.concatenate([batch.parameters[name].reshape(-1, batch.members) for name in self.traced.parameters]).T
