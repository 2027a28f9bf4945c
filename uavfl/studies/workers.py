"""Where chunks are solved: in this process, or in local workers once they pay."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from itertools import islice

from ..util.errors import UavflError
from .chunks import Chunk
from .rows import Rows, solve_chunk

Keep = Callable[[int, Rows], None]
"""Takes each chunk's number and rows as soon as it is solved."""

START_UP_S = 1.5
"""About what a process spends on imports and compiling before it solves at full speed."""
_POOLS = 3


class WorkersLost(UavflError):
    """Workers died again and again."""


def solve_locally(chunks: dict[int, Chunk], jobs: int, keep: Keep) -> None:
    """Chunks are solved here until the rest is seen to be worth starting workers for."""
    from joblib import cpu_count

    workers, waiting = cpu_count() if jobs == -1 else jobs, dict(chunks)
    left = dict.fromkeys((chunk.kind for chunk in chunks.values()), 0.0)
    for chunk in chunks.values():
        left[chunk.kind] += chunk.seconds
    # The guesses are corrected by the clock. That decides only where a chunk is solved, and so changes no result.
    correction, warm = dict.fromkeys(left, 1.0), set[str | None]()
    for number, chunk in chunks.items():
        useful = min(workers, len(waiting))
        if sum(left[kind] * correction[kind] for kind in left) * (1 - 1 / useful) > START_UP_S:
            _solve_in_pools(waiting, useful, keep)
            return
        began = time.perf_counter()
        keep(number, solve_chunk(waiting.pop(number)))
        seconds = time.perf_counter() - began - (0 if chunk.backend in warm else START_UP_S)
        if seconds > 0:
            correction[chunk.kind] = seconds / chunk.seconds
        left[chunk.kind] -= chunk.seconds
        warm.add(chunk.backend)


def _solve_in_pools(waiting: dict[int, Chunk], workers: int, keep: Keep) -> None:
    """One killed worker breaks its whole pool, so a new pool takes up what is left."""
    # Unlike the standard pool, this one sends lambdas and needs no `if __name__ == "__main__"` in a user's script.
    from joblib.externals.loky import ProcessPoolExecutor

    fruitless = 0
    while fruitless < _POOLS:
        before = len(waiting)
        pool = ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),))
        try:
            _share_out(pool, waiting, 2 * workers, keep)
            return
        except BrokenExecutor:
            fruitless = fruitless + 1 if len(waiting) == before else 0
        finally:
            pool.shutdown(kill_workers=True)
    raise WorkersLost(f"a worker was killed {_POOLS} times in a row, perhaps for want of memory; try fewer jobs")


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # On Windows a launcher stands between the two, and a parent's number outlasts it anyway.
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _share_out(executor: Executor, waiting: dict[int, Chunk], at_once: int, keep: Keep) -> None:
    """Solve the chunks, and take each from `waiting` when it is kept."""
    running: dict[Future[Rows], int] = {}
    numbers = iter(list(waiting))
    while waiting:
        for number in islice(numbers, at_once - len(running)):
            running[executor.submit(solve_chunk, waiting[number])] = number
        # Those that ended well go first, so that one error costs no other chunk.
        for future in sorted(wait(running, return_when=FIRST_COMPLETED).done, key=lambda it: bool(it.exception())):
            keep(running[future], future.result())
            del waiting[running.pop(future)]
