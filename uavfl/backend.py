"""What a backend is, and how backends are found: through the `uavfl.backends` entry points, when first used."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .algebra.batch import Batch
from .util.arrays import Floats, Indices
from .util.messages import check_between, check_known, check_whole
from .util.process import require_full_exit

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

DEFAULT = "newton"
FALLBACK = "ipopt"
_BUNDLED = "uavfl_backends."

VIOLATION_TOLERANCE = 1e-6
"""The core accepts a plan that breaks no constraint by more than this, relative."""
RESIDUAL_TOLERANCE = 1e-4
"""The core calls an accepted plan optimal if its `Batch.first_order_residual` is at most this."""

MOST_TRACED = 2000
"""The most variables for which a run keeps its iterates."""

Options = Mapping[str, Any]


@dataclass(eq=False, slots=True)  # A frozen one takes four times as long to make.
class Run:
    """Where a solver stopped for one member. The core judges it; nothing here claims success."""

    point: Floats
    multipliers: Floats | None
    """One for each constraint, for the Lagrangian log objective + Σ multiplier · log constraint."""
    history: Floats
    """A line for the start and each iteration: seconds so far, log objective, largest log constraint."""
    message: str
    """Why the solver stopped, in its own terms."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Anything else that the solver reports, ready for JSON."""
    iterates: Sequence[Floats] = ()
    """The point behind each line of the history, or none. Only a batch of one small member need keep them."""


Solver = Callable[[Batch, Floats, Options], Sequence[Run]]


@dataclass(frozen=True)
class Backend:
    solve: Solver
    """(batch, starts, options) -> a run for each member. It raises BadInput for an option that it cannot honour."""
    defaults: Options = field(default_factory=dict)
    """Every option that a user may set. The core checks the values of `tolerance` and `max_iterations`."""
    packages: tuple[str, ...] = ()
    """The distributions whose versions a result records."""
    refusal: Callable[[Batch], str | None] = lambda batch: None
    """Why it cannot take a problem of this size or form, if it cannot."""
    general: bool = True
    """False for a method that is there to be studied. It runs only when named, and from one start."""
    screening: Options = field(default_factory=dict)
    """Extra options for a batch of further starts. The option "screened" then says to keep near each start.
    Only the default backend screens starts."""
    negative_curvature: Callable[[Batch, Floats, Floats], Floats] | None = None
    """(batch, points, multipliers) -> for each member, a direction in which the Lagrangian curves down while the
    active constraints hold, or zeros. The core asks the default backend, whichever one found the points."""
    solve_near: Callable[[Batch, Floats, Floats | None, Options], Sequence[Run]] | None = None
    """(batch, points, multipliers or None, options): `solve` with a warm start, from similar problems' answers."""

    def options(self, given: Options | None) -> dict[str, Any]:
        for name, value in (given or {}).items():
            check_known("option", name, self.defaults)
            if name == "tolerance":
                check_between("option 'tolerance'", value, 0, 1)
            elif name == "max_iterations":
                check_whole("option 'max_iterations'", value, 0, 10**9)
        return {**self.defaults, **(given or {})}


def one_at_a_time(solve: Callable[[Batch, Floats, Options], Run]) -> Solver:
    """A solver for batches, from one for a batch of one member and a start of the shape (variables, 1)."""
    return lambda batch, starts, options: [
        solve(batch.take([member]), starts[:, [member]], options) for member in range(batch.members)
    ]


def too_large(*sizes: tuple[str, int, int]) -> str | None:
    """A `Backend.refusal` for the first size that is too large. Each is (what is counted, count, most allowed)."""
    past = (f"it has {count:,} {what}, and the limit is {limit:,}" for what, count, limit in sizes if count > limit)
    return next(past, None)


class History:
    """Collects `Run.history` and `Run.iterates` for one member. The clock starts when it is made."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._lines: list[tuple[float, float, float]] = []
        self.iterates: list[Floats] = []

    def add(self, log_objective: float, log_rows: Floats, point: Floats | None = None) -> None:
        if point is not None and point.size <= MOST_TRACED:
            self.iterates.append(point.flatten())
        self._lines.append((time.perf_counter() - self._began, log_objective, log_rows.max(initial=-np.inf)))

    def array(self) -> Floats:
        return np.array(self._lines).reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class Export:
    """A batch of one member, for another program to solve from `start`. `title` may hold any text."""

    title: str
    batch: Batch
    start: Floats
    served_by: Indices | None = None
    """In a fleet or a schedule, the assignment that the batch's masks fix."""


ExportedFiles = Mapping[str, str | Mapping[str, Floats]]
"""By file name: text, or named arrays."""


@dataclass(frozen=True)
class Exporter:
    """Found through the `uavfl.exporters` entry points."""

    write: Callable[[Export], ExportedFiles]
    refuse_if_too_large: Callable[[Batch], None]
    file_names: Callable[[], list[str]]
    """Of what `write` gives, which is known before any solving."""


@cache
def _entry_points() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group="uavfl.backends")


def backend_names() -> list[str]:
    """The installed backends, the default first."""
    return sorted(_entry_points().names, key=lambda name: (name != DEFAULT, name))


def general_backends() -> list[str]:
    return [name for name in backend_names() if find_backend(name).general]


@cache
def find_backend(name: str) -> Backend:
    if name == DEFAULT:  # Reading the entry points takes longer than a solve.
        return cast(Backend, import_module(_BUNDLED + DEFAULT).BACKEND)
    entry = _entry_points()[check_known("backend", name, backend_names())]
    if not entry.module.startswith(_BUNDLED):
        require_full_exit()
    return cast(Backend, entry.load())
