"""`newton`: a batched interior-point method.

It eliminates each device's variables, and then factorises the small Schur complement that remains: the border.
"""

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.backend import Backend, Options, Run
from uavfl.util.arrays import Floats

from .curvature import negative_curvature
from .elimination import chained_unknowns
from .interior import CONVERGED, InteriorPoint
from .starting import Start, cold, warm
from .system import borrowed_memory

MOST_WARM_ITERATIONS = 50
MAX_CELLS = 2_000_000
MAX_SLOTS = 5_000
MAX_CHAINED_CELLS = 2_000


def _solve(batch: Batch, starts: Floats, options: Options) -> list[Run]:
    return _run(batch, cold(batch, starts), options)


def _solve_near(batch: Batch, points: Floats, multipliers: Floats | None, options: Options) -> list[Run]:
    """A member that does not converge starts again from its point, but far from the constraints."""
    most = min(options["max_iterations"], MOST_WARM_ITERATIONS)
    runs = _run(batch, warm(batch, points, multipliers), {**options, "max_iterations": most})
    stuck = [
        i for i, run in enumerate(runs) if run.message != CONVERGED and len(run.history) <= options["max_iterations"]
    ]
    for i, run in zip(stuck, _solve(batch.take(stuck), points[:, stuck], options) if stuck else (), strict=True):
        runs[i] = run
    return runs


def _run(batch: Batch, start: Start, options: Options) -> list[Run]:
    with np.errstate(all="ignore"), borrowed_memory() as memory:
        return InteriorPoint(batch, start, options, memory).solve()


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
