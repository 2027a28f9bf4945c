"""`newton`: a batched interior-point method.

It eliminates each device's variables, and then factorises the small Schur complement that remains: the border.
"""

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.backend import Backend, Options, Run
from uavfl.util.arrays import Floats

from .curvature import negative_curvature
from .elimination import chained_unknowns
from .interior import InteriorPoint

MAX_CELLS = 2_000_000
MAX_SLOTS = 5_000
MAX_CHAINED_CELLS = 2_000


def _solve(batch: Batch, starts: Floats, options: Options) -> list[Run]:
    with np.errstate(all="ignore"):
        return InteriorPoint(batch, starts, options).solve()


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
    # While the barrier is strong, it draws the waypoints together and out of any shallow basin.
    screening={"waypoint_damping": 1000},
    negative_curvature=negative_curvature,
)
