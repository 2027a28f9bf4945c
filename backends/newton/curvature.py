"""The second-order test of a point that meets the first-order conditions, for the cost of one Newton step."""

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.util.arrays import Floats

from .system import Evaluation, borrowed_memory, system_of

LEAST_SLACK = 1e-8
"""An active constraint gets the barrier weight multiplier / this. A larger one would cause rounding errors."""
LEAST_MULTIPLIER = 1e-12
FLAT = 1e-6
"""Curvature above minus this counts as none. It is in fractions of the objective, per unit step squared."""


def negative_curvature(batch: Batch, point: Floats, multipliers: Floats) -> Floats:
    """See `Backend.negative_curvature`.

    The barrier's Hessian is stiff across the active constraints, so it is indefinite only if the Lagrangian's is
    indefinite along them.
    """
    system, rows = system_of(batch.problem, batch.sizes), batch.rows.size
    with borrowed_memory() as memory:
        here = Evaluation(system, batch, memory)
        here.point[...] = here.each.of(point)
        here.evaluate()
        here.multipliers[:rows], here.multipliers[rows:] = np.maximum(here.each.of(multipliers), 0), 0
        here.differentiate()
        # A run has no multipliers for the bounds. Each is what is left of the gradient, and counts only with no slack.
        weights = np.concatenate([here.multipliers[:rows], np.abs(here.gradient[system.bounded])])
        here.barrier_weights[...] = np.maximum(weights, LEAST_MULTIPLIER) / np.maximum(-here.constraints, LEAST_SLACK)
        here.damping[...] = FLAT / system.counts
        parts = here.negative_curvature()
    return batch.unknowns.join([parts.get(unknown, 0.0) for unknown in batch.problem.unknowns], batch.members)
