"""The few process-wide settings that the library must borrow. Each is given back, in whatever order threads leave."""

import atexit
import gc
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from threading import Lock
from typing import Any

Limits = list[tuple[Any, int]]
"""BLAS libraries, each with a number of threads."""


class _BlasGuard:
    def __init__(self) -> None:
        self._lock, self._holders = Lock(), 0
        self._owed: Limits = []

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep BLAS to one thread, until the last of the overlapping blocks ends.

        The matrices are small: more threads gain little, cost a factor of ten on a busy machine, and reorder sums.
        """
        with self._lock:
            found = [(library, library.num_threads) for library in _blas().lib_controllers]
            taken = [(library, threads) for library, threads in found if threads != 1]
            _set([(library, 1) for library, _ in taken])
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                self._give_back(taken)

    def _give_back(self, taken: Limits) -> None:
        if self._holders:
            # MKL and OpenMP may keep a limit for each thread, which only that thread can give back.
            shared = [limit for limit in taken if _binds_other_threads(limit[0])]
            self._owed += shared
            due = [limit for limit in taken if limit not in shared]
        else:
            due, self._owed = self._owed + taken, []
        # Any other number is one that the caller has set since.
        _set([(library, threads) for library, threads in due if library.num_threads == 1])


one_blas_thread = _BlasGuard().held


def _blas() -> Any:
    return _loaded_blas("scipy.linalg.cython_blas" in sys.modules)


@cache
def _loaded_blas(with_scipy: bool) -> Any:
    """The search takes milliseconds, so it is repeated only when SciPy has brought its own BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _set(limits: Limits) -> None:
    if limits:
        for library, threads in limits:
            library.set_num_threads(threads)
        # threadpoolctl may ignore all other threads until the one that set a limit has left a block like this.
        with _blas().limit(limits=None):
            pass


def _binds_other_threads(library: Any) -> bool:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as other:
        return bool(other.submit(library.get_num_threads).result() == 1)


@contextmanager
def ignoring_warnings_of(package: str) -> Iterator[None]:
    """Drop the warnings that one package raises, and no others.

    `catch_warnings` would drop those of every thread, and two threads would restore each other's filters.
    """
    filters: Any = warnings.filters
    entry = ("ignore", None, Warning, re.compile(rf"{re.escape(package)}(\.|$)"), 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # The caller may have reset the filters.
            filters.remove(entry)


def allow_quick_exit() -> None:
    """For the command's own process. Python would search every object for cycles as it exits."""
    atexit.register(_skip_last_collection)


def require_full_exit() -> None:
    """Call before running a user's code. A file that it leaves open is written out only by that last search."""
    atexit.unregister(_skip_last_collection)


def _skip_last_collection() -> None:
    gc.freeze()
