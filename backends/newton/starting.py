"""The first point, slacks and multipliers of a run. Each function begins at the system's `point`."""

from collections.abc import Callable

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.util.arrays import Floats

from .machine.code import Array
from .system import System

FIRST_GAP = 3.0
"""The first duality gap. A start far from every constraint converges faster than one near the wrong ones."""
FIRST_SLACK = 0.3
MARGIN_FRACTION, MOST_MARGIN = 0.05, 0.1
"""Of the distance between a variable's bounds, by which a cold start keeps away from them."""

Start = Callable[[System, Array], None]
"""It evaluates the point, and fills the multipliers and the given array of slacks."""


def well_inside(batch: Batch, points: Floats) -> Floats:
    """The points for `cold`, with each epigraph variable above its maximum."""
    lower, upper = batch.bounds
    margin = np.minimum(MARGIN_FRACTION * (upper - lower), MOST_MARGIN)
    inside = batch.tighten(np.minimum(np.maximum(points, lower + margin), upper - margin))
    for unknown, part in zip(batch.problem.unknowns, batch.unknowns.slices, strict=True):
        if unknown in batch.problem.maxima:
            inside[part] += FIRST_SLACK
    return inside


def cold(system: System, slacks: Array) -> None:
    system.evaluate()
    rows, bounds = system.constraints.part(0, system.rows), system.constraints.part(system.rows)
    slacks.assign((-rows).at_least(FIRST_SLACK), -bounds)
    system.multipliers.assign(FIRST_GAP * system.shares / slacks)


def near(system: System, slacks: Array) -> None:
    """From the solution of a similar problem. The less it suits this one, the larger is the first gap."""
    given = system.point.copy()
    _evaluate_inside(system, given, 1e-9)
    system.multipliers.assign(0)
    gap = system.constraints.max().at_least(0.01).at_most(0.3)
    _centre(system, slacks, given, gap, 0.1 * gap, 0.03 * gap)


def warm(system: System, slacks: Array) -> None:
    """The same, with the `multipliers` of the problem's own constraints too."""
    given, multipliers, constraints = system.point.copy(), system.multipliers, system.constraints
    _evaluate_inside(system, given, 1e-9)
    own, pressure = system.pressure_on_bounds()
    multipliers.assign(own, (-constraints.part(system.rows) < pressure).where(pressure, 0))
    error = multipliers.dot(abs(constraints)) + system.shares.dot(constraints.at_least(0))
    gap = (0.1 * error).at_least(1e-7).at_most(0.1)
    _centre(system, slacks, given, gap, gap, 1.0)


def _centre(system: System, slacks: Array, given: Array, gap: Array, depth: Array, scale: Array | float) -> None:
    """Go to the point of the central path at which slack − scale · multiplier / share is as before."""
    _evaluate_inside(system, given, depth)
    rows, multipliers, shares = (
        x.part(0, system.rows) for x in (system.constraints, system.multipliers, system.shares)
    )
    lead = -rows - scale * multipliers / shares
    larger = ((lead * lead + 4 * gap * scale).sqrt() + abs(lead)) / 2
    slacks.assign((lead > 0).where(larger, gap * scale / larger), -system.constraints.part(system.rows))
    central = gap * system.shares / slacks
    of_bounds = system.multipliers.part(system.rows).at_least(central.part(system.rows))
    system.multipliers.assign(central.part(0, system.rows), of_bounds)


def _evaluate_inside(system: System, point: Array, depth: Array | float) -> None:
    margin = depth * (MARGIN_FRACTION * (system.upper - system.lower)).at_most(MOST_MARGIN)
    system.point.assign(point.at_least(system.lower + margin).at_most(system.upper - margin))
    system.evaluate()
