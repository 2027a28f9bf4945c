"""Find the least possible violation of the constraints, and which of them conflict."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..algebra.batch import Batch
from ..backend import DEFAULT, FALLBACK, RESIDUAL_TOLERANCE, VIOLATION_TOLERANCE, Options, Run, find_backend
from ..model.parameters import ScenarioBatch
from ..model.parts.zones import gaps_between_uavs
from ..model.structure import structure_of
from ..scenario.tables import Scenario
from ..util.arrays import Floats
from .candidates import multipliers_of, objective_and_excess, points_of, run_backend, violation_at

_EFFORTS: tuple[tuple[str, Options], ...] = (
    # Most variables do not affect the least violation, so it converges slowly. A loose tolerance usually decides.
    (DEFAULT, {"tolerance": 3e-6}),
    (DEFAULT, {}),
    (FALLBACK, {"max_iterations": 200}),
)

INVOLVED = 1e-3
"""A constraint takes part in a conflict if easing it by 1% lowers the least violation by this many percent."""


@dataclass(frozen=True, eq=False)
class LeastViolation:
    """The point with the smallest constraint violation that was found from one start."""

    point: Floats
    violation: float
    conflicts: tuple[str, ...]
    """Empty unless the point is shown to be a local minimum of the violation, above the tolerance."""

    @property
    def feasible(self) -> bool:
        return self.violation <= VIOLATION_TOLERANCE


def fixed_conflicts(batch: Batch, starts: Floats) -> dict[int, LeastViolation]:
    """The members whose fixed values alone break a constraint."""
    limits = batch.problem.source.limits
    fixed = [i for i, limit in enumerate(limits) if not limit.ratio.varies]
    if not fixed:
        return {}
    excess = objective_and_excess(batch, starts)[1][fixed]
    broken = excess > VIOLATION_TOLERANCE
    return {
        member: LeastViolation(
            starts[:, member],
            float(excess[:, member].max()),
            tuple(dict.fromkeys(limits[fixed[i]].key for i in np.flatnonzero(broken[:, member]))),
        )
        for member in np.flatnonzero(broken.any(axis=0)).tolist()
    }


def forced_together(scenario: Scenario) -> float:
    """By which fraction of the separation two UAVs must miss it, since both can only fly straight at one altitude.

    No run can show that, because UAVs that meet have no direction in which to part.
    """
    structure, uav = structure_of(scenario), scenario.uav
    straight = structure.fixed_routes
    if not (structure.separation and structure.altitude_pinned and len(straight) > 1):
        return 0
    lines = np.concatenate([one.pinned_path() for one in ScenarioBatch([scenario]).each_uav], axis=2).swapaxes(1, 2)
    pairs = [{*pair} <= {*straight} for pair in combinations(range(1, uav.count + 1), 2)]
    shortfall = 1 - float(gaps_between_uavs(uav, lines)[:, pairs].min()) / uav.least_gap
    return shortfall if shortfall > VIOLATION_TOLERANCE else 0


def least_violations(batch: Batch, starts: Floats) -> list[LeastViolation]:
    found: dict[int, LeastViolation] = {}
    unsettled = list(range(batch.members))
    for backend, options in _EFFORTS:
        if unsettled and not (found and find_backend(backend).refusal(batch)):
            again = _minimise_violation(backend, batch.take(unsettled), starts[:, unsettled], options)
            found |= dict(zip(unsettled, again, strict=True))
            unsettled = [i for i in unsettled if not (found[i].feasible or found[i].conflicts)]
    return list(found.values())


def violation_runs(
    backend: str, batch: Batch, starts: Floats, options: Options | None = None
) -> tuple[Batch, Sequence[Run]]:
    """The problem of the least violation, whose points have one more entry, and a run on it from each start."""
    relaxed, inside = batch.relaxed_from(starts)
    return relaxed, run_backend(backend, relaxed, inside, options)


def _minimise_violation(backend: str, batch: Batch, starts: Floats, options: Options) -> list[LeastViolation]:
    relaxed, runs = violation_runs(backend, batch, starts, options)
    point, multipliers = points_of(runs, relaxed), multipliers_of(runs, relaxed)
    violation = violation_at(batch, point[:-1])
    # The residual estimates how much lower the violation could be, so it must be well under the violation itself.
    enough = np.minimum(RESIDUAL_TOLERANCE, (violation - VIOLATION_TOLERANCE) / 2)
    proven = relaxed.first_order_residual(point, multipliers) < enough
    influence = _influence(relaxed, point, multipliers)
    return [
        LeastViolation(
            point[:-1, i],
            float(violation[i]),
            tuple(key for key, effect in influence.items() if proven[i] and effect[i] > INVOLVED),
        )
        for i in range(batch.members)
    ]


def _influence(batch: Batch, point: Floats, multipliers: Floats) -> dict[str, Floats]:
    """For each scenario key, the sum of the multipliers of its constraints and bounds."""
    effects = [(row.key, block) for row, block in zip(batch.problem.rows, batch.rows.split(multipliers), strict=True)]
    gradient = batch.values(point)[2](multipliers)
    for unknown, block in zip(batch.problem.unknowns, batch.unknowns.split(gradient), strict=True):
        bounds = ((unknown.lower, 1), (unknown.upper, -1))
        effects += [(bound.key, np.maximum(sign * block, 0)) for bound, sign in bounds if bound]
    influence: dict[str, Floats] = {}
    for key, effect in effects:
        if key:
            influence[key] = influence.get(key, 0) + effect.sum(axis=(0, 1))
    return influence
