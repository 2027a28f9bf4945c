"""Repeat convex steps, and keep a point only if the problem itself finds it feasible and no worse."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.backend import VIOLATION_TOLERANCE
from uavfl.util.arrays import Floats

from .extrapolation import Extrapolation
from .rules import RADIUS
from .solvers import ConeSolver
from .step import convex_step

ASTRAY = 1e-2
"""A step that breaks a constraint or raises the objective by more than this is a breakdown, not an inaccuracy."""
WILD = 0.1
"""An extrapolation that does so by more than this has usually shrunk a length to nothing, and is not worth a step."""


@dataclass(frozen=True, eq=False)
class Iterate:
    """A point, with what the problem itself says of it."""

    point: Floats
    multipliers: Floats
    objective: float
    rows: Floats
    residual: float

    @classmethod
    def at(cls, batch: Batch, point: Floats, multipliers: Floats) -> Iterate:
        objective, rows, _ = batch.values(point)
        return cls(point, multipliers, objective.item(), rows, batch.first_order_residual(point, multipliers).item())

    @property
    def violation(self) -> float:
        """Infinite outside a function's domain."""
        return float(self.rows.max(initial=0)) if np.isfinite(self.objective + self.rows.sum()) else np.inf

    @property
    def feasible(self) -> bool:
        return self.violation <= VIOLATION_TOLERANCE


class Descent:
    """`best` changes only to a feasible point, and once it is feasible its objective never rises."""

    def __init__(
        self, batch: Batch, start: Floats, solver: ConeSolver, tighten: Callable[[Floats], Floats], extrapolate: bool
    ) -> None:
        self._batch, self._solver, self._tighten, self._extrapolate = batch, solver, tighten, extrapolate
        self.best = Iterate.at(batch, tighten(start), np.zeros((batch.rows.size, 1)))
        self.setbacks = 0
        """Steps in a row that brought no better point."""
        self._anchor, self._radius = self.best.point, RADIUS
        self._extrapolation, self._leapt = Extrapolation(), False

    def step(self) -> None:
        best, trial = self.best, self._trial()
        if trial and trial.feasible and (trial.objective <= best.objective or not best.feasible):
            self._accept(trial)
            return
        self.setbacks += 1
        if trial:
            self.best = min(best, Iterate.at(self._batch, best.point, trial.multipliers), key=lambda it: it.residual)
        if self._leapt:
            self._anchor = best.point
        elif trial and trial.violation < ASTRAY and trial.objective < best.objective + ASTRAY:
            # The solver was merely inexact. Going on from its point gets further than repeating the step.
            self._anchor = trial.point
        else:
            self._anchor, self._radius = best.point, self._radius / 4
        self._extrapolation, self._leapt = Extrapolation(), False

    def _trial(self) -> Iterate | None:
        best = self.best
        # What is left to gain is about the square of the residual, and the solver's gap must be well under that.
        gap = np.clip(1e-3 * best.residual**2 / 10**self.setbacks, 1e-12, 1e-7)
        self._solver.aim(float(gap), self.setbacks)
        # A constraint that is broken within the tolerance may stay so: mending it could raise the objective.
        slack = np.maximum(best.rows, 0) if best.feasible else 0
        step = convex_step(self._batch, self._anchor, -self._radius, self._radius, self._solver, slack)
        return Iterate.at(self._batch, self._tighten(step.point), step.multipliers) if step else None

    def _accept(self, trial: Iterate) -> None:
        batch, leap = self._batch, None
        self.best, self.setbacks, self._radius = trial, 0, min(2 * self._radius, RADIUS)
        if self._extrapolate:
            gradient = batch.values(trial.point)[2](trial.multipliers)
            leap = self._extrapolation.leap(
                trial.point, np.sign(gradient) * batch.reachable_fall(trial.point, gradient)
            )
        self._anchor, self._leapt = trial.point, False
        for change in () if leap is None else (leap, leap / 4):
            anchor = self._tighten(np.clip(trial.point + change, *batch.bounds))
            objective, rows, _ = batch.values(anchor)
            if rows.max(initial=objective.item() - trial.objective) < WILD:
                self._anchor, self._leapt = anchor, True
                return
