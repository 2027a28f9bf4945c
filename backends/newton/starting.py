"""The first point, slacks and multipliers of a run."""

from collections.abc import Callable

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.util.arrays import Floats

from .system import Evaluation

FIRST_GAP = 3.0
"""The first duality gap. A start far from every constraint converges faster than one near the wrong ones."""
FIRST_SLACK = 0.3

Start = Callable[[Evaluation, Floats], None]
"""It sets and evaluates the point, and fills the multipliers and the given array of slacks."""


def cold(batch: Batch, points: Floats) -> Start:
    def start(here: Evaluation, slacks: Floats) -> None:
        inside = batch.tighten(_inside(batch, points, 1.0))
        inside[batch.unknowns.size - here.system.maxima :] += FIRST_SLACK
        here.point[...], rows = here.each.of(inside), batch.rows.size
        here.evaluate()
        np.negative(here.constraints, slacks)
        np.maximum(slacks[:rows], FIRST_SLACK, out=slacks[:rows])
        np.divide(FIRST_GAP * here.each.of(here.system.shares), slacks, here.multipliers)

    return start


def warm(batch: Batch, points: Floats, multipliers: Floats | None) -> Start:
    """From the solutions of similar problems. The less they suit this one, the larger is the first gap."""

    def start(here: Evaluation, slacks: Floats) -> None:
        each, rows, system = here.each, batch.rows.size, here.system
        shares, given, constraints = each.of(system.shares), here.multipliers, here.constraints
        here.point[...], given[...] = each.of(_inside(batch, points, 1e-9)), 0
        here.evaluate()
        if multipliers is None:
            gap = each.least(np.maximum.reduce(constraints, initial=0.01), 0.3)
            depth, scale = 0.1 * gap, 0.03 * gap
        else:
            given[:rows] = np.maximum(each.of(multipliers), 0)
            here.differentiate()
            # What is left of the gradient at a bound is that bound's multiplier.
            pressing = here.gradient[system.bounded] * -each.of(system.signs)
            given[rows:] = np.where(-constraints[rows:] < pressing, pressing, 0)
            error = each.sum(given * np.abs(constraints) + shares * np.maximum(constraints, 0))
            gap = each.least(each.most(0.1 * error, 1e-7), 0.1)
            depth, scale = gap, 1.0
        here.point[...] = each.of(_inside(batch, points, depth))
        here.evaluate()
        # The point of the central path at which slack − scale · multiplier / share is as before.
        lead = -constraints[:rows] - scale * given[:rows] / shares[:rows]
        larger = (np.sqrt(lead * lead + 4 * gap * scale) + np.abs(lead)) / 2
        slacks[:rows] = np.where(lead > 0, larger, gap * scale / larger)
        slacks[rows:], given[:rows] = -constraints[rows:], 0
        np.maximum(given, gap * shares / slacks, out=given)

    return start


def _inside(batch: Batch, points: Floats, depth: Floats | float) -> Floats:
    """The points, moved a little inside their bounds."""
    lower, upper = batch.bounds
    margin = depth * np.minimum(0.05 * (upper - lower), 0.1)
    return np.minimum(np.maximum(points, lower + margin), upper - margin)
