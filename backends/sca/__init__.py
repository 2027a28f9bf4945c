"""`sca`: successive convex approximation, with cvxpy and a cone solver."""

from collections.abc import Sequence

from uavfl.algebra.batch import Batch
from uavfl.backend import Backend, Options, Run, one_at_a_time, too_large
from uavfl.util.arrays import Floats

MOST_CELLS = 5000
"""Slots × devices. Each brings several cones, and a step's time grows faster than their number."""


def _solve(batch: Batch, starts: Floats, options: Options) -> Sequence[Run]:
    from .phases import solve

    return one_at_a_time(solve)(batch, starts, options)


def _refusal(batch: Batch) -> str | None:
    return too_large(("slots × devices", batch.sizes.cells, MOST_CELLS))


BACKEND = Backend(
    _solve,
    {"solver": "clarabel", "tolerance": 1e-5, "max_iterations": 200, "extrapolate": True},
    ("cvxpy", "clarabel", "ecos", "scs"),
    _refusal,
)
