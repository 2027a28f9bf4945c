"""A smooth problem with its sizes and numbers: what a backend is given."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..util.arrays import Floats, Indices
from .axes import Axes, Layout, Sizes
from .calculus import Calculus, parameters_of
from .expression import COUNT, Expression, Unknown
from .smoothing import LEAST_EXCESS, SmoothProblem, least_violation
from .tracing import Stage

Parameters = Mapping[str, Floats] | Callable[[], Mapping[str, Floats]]
"""A function gives them on first use, which spares a caller that asks only for the sizes."""


class Batch:
    """Several instances of one problem, called members, side by side on the last axis of every array.

    A point has the shape (unknowns.size, members) and holds the decision variables as solvers see them. The
    constraints' values and multipliers have the shape (rows.size, members).
    """

    def __init__(self, problem: SmoothProblem, sizes: Sizes, parameters: Parameters, members: int) -> None:
        self.problem, self.sizes, self.members, self._given = problem, sizes, members, parameters
        self.unknowns, self.rows = _layouts(problem, sizes)
        self._bound: dict[Stage, Stage] = {}

    @cached_property
    def parameters(self) -> dict[str, Floats]:
        """By name, with the lengths of the axes among them."""
        parameters = dict(self._given() if callable(self._given) else self._given)
        for axis, node in COUNT.items():
            if node.name not in parameters:
                parameters[node.name] = np.full((1, 1, self.members), float(math.prod(self.sizes.shape(axis))))
        return parameters

    def take(self, members: Indices | Sequence[int]) -> Batch:
        """The batch of these members, which may repeat."""
        if len(members) == self.members and list(members) == list(range(self.members)):
            return self
        which = np.asarray(members, np.intp)
        parameters = {name: values.take(which, -1) for name, values in self.parameters.items()}
        taken = Batch(self.problem, self.sizes, parameters, len(which))
        if known := vars(self).get("bounds"):
            taken.bounds = known[0].take(which, -1), known[1].take(which, -1)
        return taken

    def posing(self, problem: SmoothProblem) -> Batch:
        """A batch of another problem with the same sizes and parameters."""
        return Batch(problem, self.sizes, self.parameters, self.members)

    def relaxed_from(self, point: Floats) -> tuple[Batch, Floats]:
        """The least-violation problem, and the point with one more entry that makes it strictly feasible."""
        worst = self.values(point)[1].max(axis=0, initial=np.log(LEAST_EXCESS))
        return self.posing(least_violation(self.problem)), np.vstack([point, worst + 0.1])

    def run(self, code: Stage, point: Floats) -> tuple[list[Any], Any]:
        """The outputs and next stage of code from `Calculus.compile`, at a point."""
        if code not in self._bound:
            self._bound[code] = code(self._operands)[1]
        return self._bound[code](self.unknowns.operands(point))

    @cached_property
    def _operands(self) -> list[Any]:
        parameters, alone = self.parameters, self.members == 1
        return [
            parameters[name][0, 0, 0] if alone and is_number else parameters[name]
            for name, is_number in _inputs(self.problem)
        ]

    def evaluate(self, expressions: Sequence[Expression], point: Floats) -> list[Floats]:
        """The values of any expressions in the problem's variables and parameters, each with its full shape."""
        values, _ = self.run(_value_code(self.problem, tuple(expressions)), point)
        for i, expression in enumerate(expressions):
            shape = (*self.sizes.shape(expression.axes), self.members)
            if getattr(values[i], "shape", None) != shape:
                whole = np.empty(shape)
                whole[...], values[i] = values[i], whole
        return values

    def values(self, point: Floats) -> tuple[Floats, Floats, Callable[[Floats], Floats]]:
        """log objective, log constraints, and a function from multipliers to the gradient of the Lagrangian."""
        (objective, *rows), following = self.run(_row_code(self.problem), point)

        def gradient(multipliers: Floats) -> Floats:
            return self.unknowns.join(following(self.rows.operands(multipliers))[0], self.members)

        return objective.reshape(-1), self.rows.join(rows, self.members), gradient

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and greatest point, infinite where there is no bound."""
        blocks, _ = self.run(_bound_code(self.problem), np.zeros((self.unknowns.size, self.members)))
        return self.unknowns.join(blocks[::2], self.members), self.unknowns.join(blocks[1::2], self.members)

    def point(self, values: Mapping[str, Floats | float]) -> Floats:
        """The point nearest to these values of the variables, by name and in their own units. Others are 1."""
        point = np.zeros((self.unknowns.size, self.members))
        for unknown, block in zip(self.problem.unknowns, self.unknowns.split(point), strict=True):
            block[...] = self.to_solver(unknown, values.get(unknown.name, 1.0))
        return np.clip(point, *self.bounds)

    def to_solver(self, unknown: Unknown, value: Floats | float) -> Floats:
        """A value of a variable as solvers see it."""
        if unknown.scale is None:
            return np.asarray(np.log(value))
        scale, *offset = (self._frames[node] for node in unknown.frame)
        return np.asarray((value - sum(offset)) / scale)

    @cached_property
    def _frames(self) -> dict[Expression, Floats]:
        """The scales and offsets of all the variables."""
        nodes = list(dict.fromkeys(node for unknown in self.problem.unknowns for node in unknown.frame))
        return dict(zip(nodes, self.evaluate(nodes, np.zeros((self.unknowns.size, self.members))), strict=True))

    def tighten(self, point: Floats) -> Floats:
        """The point with every epigraph variable set to the maximum that it replaces."""
        maxima = dict(zip(self.problem.maxima, self.evaluate(list(self.problem.maxima.values()), point), strict=True))
        blocks = zip(self.problem.unknowns, self.unknowns.split(point), strict=True)
        tight = [np.log(maxima[unknown]) if unknown in maxima else block for unknown, block in blocks]
        return self.unknowns.join(tight, self.members)

    def first_order_residual(self, point: Floats, multipliers: Floats) -> Floats:
        """How far each member is from the first-order conditions, as a fraction of its objective.

        It is the most that the linearised Lagrangian can fall when each variable moves by up to 1 within its bounds,
        plus Σ multiplier · |constraint|, plus the largest violation of a constraint. It is 0 exactly at a KKT point.
        """
        multipliers = np.maximum(multipliers, 0)
        _, rows, gradient = self.values(point)
        fall = self.reachable_fall(point, gradient(multipliers)).sum(axis=0)
        residual: Floats = fall + (multipliers * np.abs(rows)).sum(axis=0) + rows.max(axis=0, initial=0)
        return residual

    def reachable_fall(self, point: Floats, gradient: Floats) -> Floats:
        lower, upper = self.bounds
        fall: Floats = np.abs(gradient) * np.where(gradient > 0, point - lower, upper - point).clip(0, 1)
        return fall


@lru_cache(maxsize=256)
def _layouts(problem: SmoothProblem, sizes: Sizes) -> tuple[Layout, Layout]:
    unknowns: list[Axes] = [unknown.axes for unknown in problem.unknowns]
    return Layout(unknowns, sizes), Layout([row.axes for row in problem.rows], sizes)


@lru_cache(maxsize=256)
def _inputs(problem: SmoothProblem) -> list[tuple[str, bool]]:
    """The name of each fixed input of traced code, and whether it has no axes."""
    return [(node.name, node.axes is Axes.NONE) for node in parameters_of(problem)]


@lru_cache(maxsize=2048)
def _value_code(problem: SmoothProblem, expressions: tuple[Expression, ...]) -> Stage:
    calculus = Calculus(problem)
    return calculus.compile([calculus.value(expression) for expression in expressions])


@lru_cache(maxsize=256)
def _row_code(problem: SmoothProblem) -> Stage:
    calculus = Calculus(problem)
    tape = calculus.tape
    multipliers = [tape.input(row.axes) for row in problem.rows]
    adjoints = calculus.adjoints(multipliers)
    gradient = [adjoints[unknown] for unknown in problem.unknowns]
    values = [calculus.row_value(row) for row in (problem.objective, *problem.rows)]
    return calculus.compile(values, ([multipliers], gradient))


@lru_cache(maxsize=256)
def _bound_code(problem: SmoothProblem) -> Stage:
    calculus = Calculus(problem)
    return calculus.compile(calculus.all_bounds())
