"""The traced Newton system of a batch, on flat arrays. Bounds count as constraints, and each reads value ≤ 0."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from uavfl.algebra.axes import Axes, Layout, Sizes
from uavfl.algebra.batch import Batch
from uavfl.algebra.expression import Expression, Positive
from uavfl.algebra.program import Memory
from uavfl.algebra.smoothing import SmoothProblem
from uavfl.util.arrays import Flags, Floats

from .border import Border
from .elimination import is_waypoint, trace_newton
from .members import arithmetic

MOST_KEPT_BYTES = 100e6

_idle: list[Memory] = []


@contextmanager
def borrowed_memory() -> Iterator[Memory]:
    """Memory is kept for the next run, which then finds its pages mapped and its programs bound."""
    try:
        memory = _idle.pop()
    except IndexError:
        memory = Memory()
        # Once glibc has seen a block this large freed, it keeps smaller ones, and each step need not map them anew.
        np.empty(30_000_000, np.uint8)
    yield memory
    if memory.array.nbytes <= MOST_KEPT_BYTES and len(_idle) < 4:
        _idle.append(memory)
    else:
        memory.bind.cache_clear()


class System:
    """What all batches of one problem and size have in common."""

    def __init__(self, problem: SmoothProblem, sizes: Sizes) -> None:
        self.code = code = trace_newton(problem)
        unknowns = Layout([unknown.axes for unknown in problem.unknowns], sizes)
        blocks = [problem.unknowns.index(unknown) for unknown, _ in code.bounds]
        self.bounded = np.concatenate([np.zeros(0, int), *(unknowns.positions(block).ravel() for block in blocks)])
        """For each bound, its variable's place in a point. The bounds come after the problem's own constraints."""
        self.signs = Layout([unknown.axes for unknown, _ in code.bounds], sizes).join([x for _, x in code.bounds], 1)
        """-1 for a lower bound, and 1 for an upper one."""
        self.counts = np.array(unknowns.counts)[:, None]
        self.waypoints = np.array([[is_waypoint(unknown)] for unknown in problem.unknowns])
        self.maxima = sum(unknowns.counts[problem.unknowns.index(unknown)] for unknown in problem.maxima)
        direct = {node.argument for node in problem.nodes if isinstance(node, Positive)}
        sliced = zip(problem.unknowns, unknowns.slices, strict=True)
        self.positive = [part for unknown, part in sliced if unknown in direct and not unknown.offset]
        """The places of the variables that are positive, but not seen as logarithms."""
        legs_vanish = any(unknown in direct and unknown.axes is Axes.LEG for unknown in problem.unknowns)
        self.border = Border(code, sizes, legs_vanish)
        # Each block of constraints gets an equal share of the barrier parameter, divided among its entries.
        # A waypoint's bounds get a small share, or they would pull the start toward another local minimum.
        constraints = Layout([row.axes for row in problem.rows] + [one.axes for one, _ in code.bounds], sizes)
        shares = constraints.shares()
        shares[constraints.size - len(self.bounded) :] *= np.where(self.waypoints[:, 0], 0.01, 1).repeat(
            unknowns.counts
        )[self.bounded, None]
        self.shares: Floats = shares / shares.sum()


system_of = lru_cache(maxsize=64)(System)


class Evaluation:
    """The arrays of a batch's Newton system. Each method reads some, fills others, and follows the one before it.

    With one member, they have no axis for the members.
    """

    def __init__(self, system: System, batch: Batch, memory: Memory) -> None:
        self.system, self.each = system, arithmetic(batch.members)
        bound = memory.bind(system.code.program, batch.sizes, batch.members)
        self._run, flats = bound.run, bound.flats
        self.damping, self._entries, self._right_side, self._border_step = flats[7], flats[8], flats[10], flats[11]
        _, self.point, _, self.constraints, self.multipliers, self.gradient, *later = map(self.each.of, flats)
        self.barrier_weights, _, _, self.weights, _, _, self.change, self.step, *self.spare = later
        self._objective = flats[2][0]
        parameters = [batch.parameters[name].reshape(-1, batch.members) for name in system.code.reads]
        np.concatenate(parameters, out=flats[0])
        self._run(0)

    @property
    def objective(self) -> Any:
        return self.each.of(self._objective)

    def evaluate(self) -> None:
        """From `point`, the `objective` and the `constraints`."""
        self._run(1)

    def differentiate(self) -> None:
        """From `multipliers`, the `gradient` of the Lagrangian."""
        self._run(2)

    def factor(self, last_shift: Floats, wanted: Flags) -> tuple[Floats, Flags]:
        """The Lagrangian's Hessian + Σ `barrier_weights` · ∇constraint · ∇constraintᵀ + each variable's `damping`.

        See `Border.factor` for the shift.
        """
        self._run(3)
        self._solve_border, shift, shifted = self.system.border.factor(self._entries, last_shift, wanted)
        return shift, shifted

    def solve(self) -> None:
        """The `step` against the gradient of objective + Σ `weights` · constraint, and each constraint's `change`."""
        self._run(4)
        self._border_step[...] = self._solve_border(self._right_side)
        self._run(5)

    def negative_curvature(self) -> dict[Expression, Floats]:
        """In place of `factor`: a direction in which its matrix curves down, or zeros, for the border's variables."""
        self._run(3)
        return self.system.border.negative_curvature(self._entries)
