"""A surrogate at given sizes, as a parametrised cvxpy problem that is compiled once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from uavfl.algebra.axes import Axes, Layout, Sizes
from uavfl.algebra.smoothing import SmoothProblem
from uavfl.util.arrays import Floats, Indices

from .affine import Affine, Cone
from .rules import surrogate_of
from .solvers import IN_USE, ConeSolver

CHUNK = 1000
"""Entries in one product of a parameter and a variable. cvxpy needs time and memory in the square of this."""


@dataclass(frozen=True, eq=False)
class Answer:
    change: Floats
    """Of the variables."""
    multipliers: Floats
    objective: float
    """The upper bound on the change of the log objective."""


class Program:
    """Variables are one vector and like cones are stacked, since cvxpy's cost per solve is per object."""

    def __init__(self, problem: SmoothProblem, sizes: Sizes, exponential_cones: bool) -> None:
        self.surrogate = surrogate = surrogate_of(problem)
        self._sizes = sizes
        goal = Cone(Axes.NONE, (surrogate.objective,))
        cones = [goal, *surrogate.rows, *surrogate.linear, *surrogate.exponential, *surrogate.quadratic]
        cones += surrogate.rotated
        entries = [entry for cone in cones for part in cone.parts for entry in part.entries]
        self._block = {item: i for items in (entries, surrogate.variables) for i, item in enumerate(items)}
        self._entries = Layout([entry.coefficient.axes for entry in entries], sizes)
        self._variables = Layout([variable.axes for variable in surrogate.variables], sizes)
        self._unknowns = sum(self._variables.counts[: len(problem.unknowns)])
        self.code = surrogate.calculus.compile(
            [], ([list(surrogate.curvatures.values())], [entry.coefficient for entry in entries])
        )
        """From a point, and then the curvatures, to the coefficients."""

        self._x = cp.Variable(self._variables.size)
        self._parameters: list[tuple[Any, Indices]] = []
        change = self._x[: self._unknowns]
        limited = cp.hstack([-change, change, *([self._stack(surrogate.rows, 0)] if surrogate.rows else [])])
        self._caps = cp.Parameter(limited.size)
        self._limits = limited <= self._caps
        objective = cp.Minimize(self._stack([goal], 0)[0])
        self._problem = cp.Problem(objective, [self._limits, *self._cones(exponential_cones)])

    def _cones(self, exponential_cones: bool) -> list[Any]:
        linear, exponential = self.surrogate.linear, self.surrogate.exponential
        cones = [self._stack(linear, 0) <= 0] if linear else []
        if exponential:
            exponent, cap = self._stack(exponential, 0), self._stack(exponential, 1)
            ones = np.ones(cap.size)
            # exp(a) ≤ 1 / (1 − a), and the two touch at a = 0, where every exponent starts.
            cones.append(cp.ExpCone(exponent, ones, cap) if exponential_cones else squares([ones], cap, 1 - exponent))
        for cone in self.surrogate.quadratic:
            cap, *parts = (self._stack([cone], i) for i in range(len(cone.parts)))
            cones.append(squares(parts, cap, 1))
        for cone in self.surrogate.rotated:
            first, second, *parts = (self._stack([cone], i) for i in range(len(cone.parts)))
            cones.append(squares(parts, first, second))
        return cones

    def _stack(self, cones: Sequence[Cone], part: int) -> Any:
        """That part of each cone, end to end, as one cvxpy vector."""
        layout = Layout([cone.axes for cone in cones], self._sizes)
        blocks = [self._indices(cone.parts[part], cone.axes, layout.positions(i)) for i, cone in enumerate(cones)]
        row, coefficient, column = np.hstack(blocks)
        varies, fixed = np.flatnonzero(column >= 0), np.flatnonzero(column < 0)
        chunks = np.array_split(varies, -(-len(varies) // CHUNK)) if len(varies) else []
        items = [cp.multiply(self._parameter(coefficient[chunk]), self._x[column[chunk]]) for chunk in chunks]
        items += [self._parameter(coefficient[fixed])] if len(fixed) else []
        places = (row[np.hstack([varies, fixed])], np.arange(len(row)))
        return sparse.csc_array((np.ones(len(row)), places), shape=(layout.size, len(row))) @ cp.hstack(items)

    def _parameter(self, coefficients: Indices) -> Any:
        self._parameters.append((cp.Parameter(len(coefficients)), coefficients))
        return self._parameters[-1][0]

    def _indices(self, affine: Affine, axes: Axes, rows: Indices) -> Indices:
        """For every product in it: its constraint, its coefficient, and its variable or else -1."""
        found = [np.zeros((3, 0), np.intp)]
        for entry in affine.entries:
            columns = self._variables.positions(self._block[entry.variable]) if entry.variable else np.array([[-1]])
            columns = entry.index.take(columns) if entry.index else columns
            arrays = (rows, self._entries.positions(self._block[entry]), columns)
            shape = self._sizes.shape(axes | entry.summed)
            found.append(np.stack([np.broadcast_to(array, shape).ravel() for array in arrays]))
        return np.hstack(found)

    def solve(
        self, coefficients: Sequence[Floats], lower: Floats, upper: Floats, room: Floats, solver: ConeSolver
    ) -> Answer | None:
        """The best change within [lower, upper] that raises no log constraint by more than `room`, or None."""
        values, caps = self._entries.join(coefficients, 1)[:, 0], np.vstack([-lower, upper, room])[:, 0]
        if not np.isfinite(values.sum() + caps.sum()):
            return None
        # cvxpy keeps the parameters' values in the compiled problem, which threads share.
        with IN_USE:
            for parameter, indices in self._parameters:
                parameter.save_value(values[indices])  # Setting `value` would check it again, and slowly.
            self._caps.save_value(caps)
            solution = solver.solve(self._problem)
        if solution.status not in cp.settings.SOLUTION_PRESENT:
            return None
        change = solution.primal_vars[self._x.id][: self._unknowns, None]
        multipliers = solution.dual_vars[self._limits.id][2 * self._unknowns :, None]
        return Answer(change, multipliers, solution.opt_val)


@lru_cache(maxsize=16)
def program_of(problem: SmoothProblem, sizes: Sizes, solver: str, exponential_cones: bool) -> Program:
    """The solver is part of the key since cvxpy keeps a problem's compiled form for the last solver only."""
    return Program(problem, sizes, exponential_cones)


def squares(parts: Sequence[Any], first: Any, second: Any) -> Any:
    """Σ part² ≤ first · second, entry by entry."""
    return cp.SOC(first + second, cp.vstack([first - second, *(2 * part for part in parts)]))
