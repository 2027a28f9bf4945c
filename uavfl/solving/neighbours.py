"""Warm starts: where a run may begin from the answer to a similar problem, with its multipliers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..algebra.axes import Sizes
from ..algebra.batch import Batch
from ..algebra.smoothing import SmoothProblem, smooth
from ..backend import DEFAULT, Run
from ..model.formulation import formulate
from ..model.options import lacking
from ..model.parameters import ScenarioBatch
from ..model.plan import Plan
from ..model.starts import start_on
from ..model.structure import sizes_of, structure_of
from ..scenario.tables import Scenario
from ..util.arrays import Floats
from .candidates import Candidate, evaluate_runs, multipliers_of, points_of, run_backend
from .paths import first_path, may_have_other_optima, path_of

FEWEST_CELLS = 2000
"""A smaller batch has too few iterations to save, beside the cost of posing and judging the scouts."""
FOLLOWERS = 150
"""The members that start from one scout."""
SCOUTING = {"tolerance": 1e-3, "max_iterations": 30}


def run_near(batch: Batch, runs: Sequence[Run]) -> list[Candidate]:
    """Solve each member with the default backend, from where a run on a similar problem ended."""
    return _run_from(batch, points_of(runs, batch), multipliers_of(runs, batch))


def _run_from(batch: Batch, points: Floats, multipliers: Floats) -> list[Candidate]:
    return evaluate_runs(DEFAULT, batch, run_backend(DEFAULT, batch, points, multipliers=multipliers))


def after_scouts(data: ScenarioBatch, batch: Batch) -> dict[int, Candidate]:
    """Solve a few members of a large batch roughly, and then each member from the nearest of those.

    It gives only the optima of the members that have no other, so that no answer depends on a neighbour.
    """
    structure = structure_of(data.scenarios[0])
    if batch.members < 10 or batch.members * batch.sizes.cells < FEWEST_CELLS or structure.has_assignment:
        return {}
    if lacking(structure, "convex" if structure.path_pinned else "one_start"):
        return {}
    count = -(-batch.members // FOLLOWERS)
    members = [batch.members * (2 * i + 1) // (2 * count) for i in range(count)]
    its_data, scouts = ScenarioBatch([data.scenarios[i] for i in members]), batch.take(members)
    runs = run_backend(DEFAULT, scouts, start_on(first_path(its_data), its_data, scouts), SCOUTING)
    is_lost = any(not 0 < len(run.history) <= SCOUTING["max_iterations"] or run.history[-1, 2] > 1e-3 for run in runs)
    if is_lost or may_have_other_optima(its_data, scouts, ends := points_of(runs, scouts)).any():
        return {}
    nearest = np.arange(batch.members) * count // batch.members
    found = _run_from(batch, ends.take(nearest, 1).clip(*batch.bounds), multipliers_of(runs, scouts).take(nearest, 1))
    unsure = may_have_other_optima(data, batch, points_of([one.run for one in found], batch)).tolist()
    return {i: one for i, one in enumerate(found) if one.status == "optimal" and not unsure[i]}


def carried(run: Run, source: Batch, target: Batch) -> Run:
    """A run as a start for a problem that has only some of the variables, and perhaps other constraints."""
    parts = dict(zip((one.name for one in source.problem.unknowns), source.unknowns.slices, strict=True))
    point = np.concatenate([run.point[:0], *(run.point[parts[one.name]] for one in target.problem.unknowns)])
    rows, others = ([(row.key, row.axes) for row in batch.problem.rows] for batch in (source, target))
    return replace(run, point=point, multipliers=run.multipliers if rows == others else None)


class Origin(NamedTuple):
    """The run that gave a plan. The plan holds neither the multipliers nor the solver's own variables."""

    problem: SmoothProblem
    sizes: Sizes
    run: Run
    values: list[bytes]

    def suits(self, start: Plan, batch: Batch) -> bool:
        """The solver measures waypoints by the area, so in another area the same point is another path."""
        if self[:2] != (batch.problem, batch.sizes):
            return False
        return bool(np.abs(path_of(batch, self.run.point[:, None]).ravel() - start.uav_m.ravel()).max() < 1e-3)


_origins: WeakKeyDictionary[Plan, Origin] = WeakKeyDictionary()


def remember(plan: Plan, batch: Batch, run: Run) -> None:
    """For as long as the plan lives."""
    _origins[plan] = Origin(batch.problem, batch.sizes, run, _values(plan, batch.problem))


def origin_of(plan: Plan, scenario: Scenario) -> Origin | None:
    """If the plan came from a scenario of this form and size, and is unchanged. It then needs no check."""
    origin = _origins.get(plan)
    if origin and origin[:2] == (smooth(formulate(structure_of(scenario))), sizes_of(scenario)):
        return origin if origin.values == _values(plan, origin.problem) else None
    return None


def _values(plan: Plan, problem: SmoothProblem) -> list[bytes]:
    return [np.asarray(plan.get(field)).tobytes() for field in (*problem.source.fields, "served_by")]
