"""Solve chunks on a Dask cluster."""

from concurrent.futures import CancelledError
from functools import partial
from itertools import islice
from uuid import uuid4

from ..util.errors import BadInput
from ..util.extras import needs_extra
from .chunks import Chunk
from .rows import solve_chunk
from .workers import Keep, WorkersLost

CONNECT_S = 10
_QUEUED = 1000
"""Enough chunks for a large cluster, without flooding its scheduler."""


def solve_on_cluster(chunks: dict[int, Chunk], address: str, keep: Keep) -> None:
    """The scheduler itself hands a dead worker's chunks to another."""
    with needs_extra("dask", "a cluster"):
        from distributed import Client, KilledWorker, as_completed
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise BadInput(f"cluster: no Dask scheduler answers at {address}: {error}") from None
    with client:
        numbers, running, finished = iter(chunks), {}, as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for number in islice(numbers, count):
                # Dask would search a bare tuple for tasks, point by point.
                future = client.submit(partial(solve_chunk, chunks[number]), key=f"uavfl-{uuid4().hex}")
                running[future] = number
                finished.add(future)

        submit(_QUEUED)
        for future in finished:
            try:
                rows = future.result()
            except (KilledWorker, CancelledError) as error:
                raise WorkersLost(f"the cluster at {address} lost its workers or its scheduler: {error}") from None
            keep(running.pop(future), rows)
            submit(1)
