"""`newton`: an interior-point method that runs as machine code.

It eliminates each device's variables, and then factorises the small Schur complement that remains: the border.
"""

from uavfl.algebra.batch import Batch
from uavfl.backend import Backend, Options, Run
from uavfl.util.arrays import Floats

from .elimination import chained_unknowns
from .interior import CONVERGED
from .solver import negative_curvature, run
from .starting import cold, near, warm, well_inside

MOST_WARM_ITERATIONS = 50
MAX_CELLS = 2_000_000
MAX_SLOTS = 5_000
MAX_CHAINED_CELLS = 2_000


def _solve(batch: Batch, starts: Floats, options: Options) -> list[Run]:
    return run(batch, cold, well_inside(batch, starts), None, options)


def _solve_near(batch: Batch, points: Floats, multipliers: Floats | None, options: Options) -> list[Run]:
    """A member that does not converge starts again from its point, but far from the constraints."""
    most = min(options["max_iterations"], MOST_WARM_ITERATIONS)
    runs = run(batch, near if multipliers is None else warm, points, multipliers, {**options, "max_iterations": most})
    stuck = [
        i for i, one in enumerate(runs) if one.message != CONVERGED and len(one.history) <= options["max_iterations"]
    ]
    for i, again in zip(stuck, _solve(batch.take(stuck), points[:, stuck], options) if stuck else (), strict=True):
        runs[i] = again
    return runs


def _refusal(batch: Batch) -> str | None:
    slots, devices = batch.sizes.slots, batch.sizes.devices
    if slots > MAX_SLOTS:
        return f"it takes up to {MAX_SLOTS:,} slots, and there are {slots:,}"
    if slots * devices > MAX_CELLS:
        return f"it takes up to {MAX_CELLS:,} slots × devices, and there are {slots * devices:,}"
    if slots * devices > MAX_CHAINED_CELLS and chained_unknowns(batch.problem):
        return f"where devices depend on each other in a chain, it takes up to {MAX_CHAINED_CELLS:,} slots × devices"
    return None


BACKEND = Backend(
    _solve,
    {"tolerance": 1e-7, "max_iterations": 200},
    refusal=_refusal,
    screening={"max_iterations": 120},
    solve_near=_solve_near,
    negative_curvature=negative_curvature,
)
