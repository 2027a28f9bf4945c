"""A whole run: first to a feasible point, then downhill."""

from collections import deque

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.algebra.smoothing import LEAST_EXCESS, least_violation
from uavfl.backend import RESIDUAL_TOLERANCE, VIOLATION_TOLERANCE, History, Options, Run
from uavfl.util.arrays import Floats
from uavfl.util.errors import BadInput
from uavfl.util.messages import shown

from ..newton import BACKEND as NEWTON
from .descent import Descent, Iterate
from .rules import surrogate_of
from .solvers import ConeSolver
from .step import has_lengths

MOST_SETBACKS = 8
HOPELESS = 0.02
"""The search for a feasible point ends when it can remove no more than this part of the violation."""
LAST_DIGITS = 1e-5
"""Refining a point may change its log objective by no more than this."""
STALL = 3
"""A run has stalled if this many steps together gain only the last digits, and do not halve the residual."""


class _Phases:
    def __init__(self, batch: Batch, options: Options) -> None:
        self.batch, self.history = batch, History()
        self.solver = ConeSolver(options["solver"], may_jam=has_lengths(batch))
        self.tolerance, self.steps_left = options["tolerance"], options["max_iterations"]
        self.extrapolate = options["extrapolate"]
        self.refined: Iterate | None = None
        if not isinstance(self.extrapolate, bool):
            raise BadInput(f"option 'extrapolate': expected true or false, got {shown(self.extrapolate)}")

    def run(self, start: Floats) -> tuple[Iterate, str]:
        descent = self._descent_from(np.clip(start, *self.batch.bounds))
        self.history.add(descent.best.objective, descent.best.rows, descent.best.point)
        if descent.best.violation == np.inf:
            return descent.best, "the objective or a limit has no finite value at the start"
        if not descent.best.feasible and self.steps_left:
            # Any solution of a convex step is feasible, so one step often spares the first phase.
            descent.step()
            self._record(descent.best)
        if not descent.best.feasible:
            descent = self._descent_from(self._nearest_to_feasible(descent.best.point))
        recent = deque([descent.best], STALL + 1)
        while descent.best.feasible and descent.best.residual > self.tolerance and self._may_step(descent):
            descent.step()
            self._record(best := descent.best)
            recent.append(best)
            gain = recent[0].objective - best.objective
            if len(recent) > STALL and gain < LAST_DIGITS and best.residual > recent[0].residual / 2:
                self.refined = _refined(self.batch, best)
                if self.refined:
                    return best, "the objective had settled"
        best = descent.best
        if best.feasible and best.residual <= self.tolerance:
            return best, "the first-order residual is within the tolerance"
        if not self.steps_left:
            return best, "it reached max_iterations"
        return best, f"{self.solver.name} found no better point" if best.feasible else "it found no feasible point"

    def _descent_from(self, point: Floats) -> Descent:
        return Descent(self.batch, point, self.solver, self.batch.tighten, self.extrapolate)

    def _may_step(self, descent: Descent) -> bool:
        return bool(self.steps_left) and descent.setbacks < MOST_SETBACKS

    def _record(self, iterate: Iterate) -> None:
        self.steps_left -= 1
        self.history.add(iterate.objective, iterate.rows, iterate.point)

    def _nearest_to_feasible(self, start: Floats) -> Floats:
        """The first phase: minimise the largest ratio among the constraints, until that is 1 or can fall no further."""
        batch = self.batch

        def tighten(point: Floats) -> Floats:
            point = batch.tighten(point[:-1])
            worst = batch.values(point)[1][limits].max(axis=0, initial=np.log(LEAST_EXCESS))
            return np.vstack([point, worst])

        limits = np.repeat([row.key is not None for row in batch.problem.rows], batch.rows.counts)
        descent = Descent(
            batch.posing(least_violation(batch.problem)), np.vstack([start, 0]), self.solver, tighten, self.extrapolate
        )
        while self._may_step(descent):
            descent.step()
            best = descent.best
            self._record(Iterate.at(batch, best.point[:-1], best.multipliers))
            if best.feasible and (best.objective <= VIOLATION_TOLERANCE or best.residual < HOPELESS * best.objective):
                break
        return descent.best.point[:-1]


def _refined(batch: Batch, found: Iterate) -> Iterate | None:
    """The same optimum with its last digits and multipliers from `newton`, where a cone solver cannot give them.

    On a leg of next to no length, the gradient turns within a centimetre. A waypoint that is a tenth of a millimetre
    off then leaves a large residual, though the objective is right to seven digits.
    """
    if not (has_lengths(batch) and found.feasible and found.residual > RESIDUAL_TOLERANCE) or NEWTON.refusal(batch):
        return None
    [run] = NEWTON.solve(batch, found.point, NEWTON.options(None))
    if run.multipliers is None:
        return None
    refined = Iterate.at(batch, run.point[:, None], run.multipliers[:, None])
    is_same = refined.feasible and abs(refined.objective - found.objective) <= LAST_DIGITS
    return refined if is_same and refined.residual < found.residual else None


def solve(batch: Batch, start: Floats, options: Options) -> Run:
    surrogate_of(batch.problem)  # Names an operation that has no rule, before anything tries to evaluate it.
    phases = _Phases(batch, options)
    best, message = phases.run(start)
    details = {"solver": phases.solver.name, "solver_time_s": phases.solver.seconds}
    if refined := phases.refined or _refined(batch, best):
        best, message, details = refined, f"{message}, and newton refined it", details | {"refined_by": "newton"}
    history = phases.history
    return Run(best.point[:, 0], best.multipliers[:, 0], history.array(), message, details, history.iterates)
