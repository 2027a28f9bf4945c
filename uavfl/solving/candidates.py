"""Run a backend, and evaluate its final point on the original problem."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np

from ..algebra.batch import Batch
from ..backend import RESIDUAL_TOLERANCE, VIOLATION_TOLERANCE, Options, Run, find_backend
from ..model.starts import exact
from ..util.arrays import Floats
from ..util.errors import BadInput

SAME_OBJECTIVE = 2e-7
"""Two objectives with a smaller relative difference count as the same optimum."""


class Candidate(NamedTuple):
    backend: str
    run: Run
    objective: float
    violation: float
    """Infinite if the point has no finite objective or constraints."""
    residual: float

    @property
    def status(self) -> Literal["optimal", "feasible", "failed"]:
        if self.violation > VIOLATION_TOLERANCE:
            return "failed"
        return "optimal" if self.residual <= RESIDUAL_TOLERANCE else "feasible"

    def beats(self, other: Candidate, by: float = SAME_OBJECTIVE) -> bool:
        """Whether it is valid and clearly lower, or no higher and better verified."""
        if "failed" in (self.status, other.status):
            return self.status != "failed"
        if self.status == other.status:
            return self.objective < other.objective * (1 - by)
        # A point may undercut the optimum by using the tolerance on its constraints.
        allowance = 1 + RESIDUAL_TOLERANCE
        if self.status == "optimal":
            return self.objective <= other.objective * allowance
        return self.objective * allowance < other.objective


def best(candidates: Sequence[Candidate]) -> Candidate:
    """The best candidate. Among equal ones, the earliest wins."""
    winner = candidates[0]
    for candidate in candidates[1:]:
        winner = candidate if candidate.beats(winner) else winner
    return winner


def run_backend(
    name: str,
    batch: Batch,
    starts: Floats,
    options: Options | None = None,
    *,
    screening: bool = False,
    warm: bool = False,
    multipliers: Floats | None = None,
    cutoffs: Floats | None = None,
) -> Sequence[Run]:
    """One run for each member. If the solver raises an exception, the run's point is NaN.

    `warm` says that the starts solve similar problems, and so do their `multipliers`. A backend may ignore both.
    The default backend stops a member that clearly cannot get below its log objective in `cutoffs`.
    """
    backend = find_backend(name)
    if not batch.unknowns.size:
        return stay_at(starts, "every value is pinned", np.zeros(0))
    try:
        chosen = backend.options(options)
        if screening:
            chosen |= {**backend.screening, **(options or {}), "screened": True}
        chosen |= {} if cutoffs is None else {"cutoffs": cutoffs}
        if backend.solve_near and (warm or multipliers is not None):
            return backend.solve_near(batch, starts, multipliers, chosen)
        return backend.solve(batch, starts, chosen)
    except (BadInput, MemoryError):
        raise
    except Exception as error:
        if batch.members == 1:
            return stay_at(starts * np.nan, f"it raised {type(error).__name__}: {error}", None)
    # One member must not take the others down with it.
    return [
        run_backend(name, batch.take([i]), starts[:, [i]], options, screening=screening)[0]
        for i in range(batch.members)
    ]


def stay_at(starts: Floats, message: str, multipliers: Floats | None) -> list[Run]:
    return [Run(start, multipliers, np.zeros((0, 3)), message) for start in starts.T]


def points_of(runs: Sequence[Run], batch: Batch) -> Floats:
    """The runs' final points, clipped to the bounds, which solvers may overstep by a rounding error."""
    return np.ascontiguousarray(np.array([run.point for run in runs]).T).clip(*batch.bounds)


def multipliers_of(runs: Sequence[Run], batch: Batch) -> Floats:
    """The runs' multipliers. Where a backend gives none they are 0, which can only overstate the residual."""
    found = [np.zeros(batch.rows.size) if run.multipliers is None else run.multipliers for run in runs]
    return np.ascontiguousarray(np.array(found).T)


def objective_and_excess(batch: Batch, point: Floats) -> tuple[Floats, Floats]:
    """The true objective, and each constraint's largest relative excess in the shape (constraints, members)."""
    problem = batch.problem.source
    objective, *ratios = batch.evaluate(
        [problem.objective, *(limit.plain or limit.ratio for limit in problem.limits)], exact(point, batch)
    )
    worst = np.array([ratio.max(axis=(0, 1)) for ratio in ratios]).reshape(-1, batch.members)
    return objective[0, 0], np.maximum(worst - 1, 0)


def violation_at(batch: Batch, point: Floats) -> Floats:
    """Each member's largest relative excess over any constraint."""
    violation: Floats = objective_and_excess(batch, point)[1].max(axis=0, initial=0)
    return violation


def evaluate_runs(name: str, batch: Batch, runs: Sequence[Run]) -> list[Candidate]:
    point = points_of(runs, batch)
    objective, excess = objective_and_excess(batch, point)
    violation = excess.max(axis=0, initial=0)
    violation[~(np.isfinite(objective + violation + point.sum(axis=0)) & (objective > 0))] = np.inf
    residual = batch.first_order_residual(point, multipliers_of(runs, batch))
    return list(map(Candidate, repeat(name), runs, objective.tolist(), violation.tolist(), residual.tolist()))
