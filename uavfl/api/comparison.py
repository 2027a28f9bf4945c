"""One scenario on several backends."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from ..backend import Options, find_backend, general_backends
from ..model.formulation import formulate
from ..model.structure import structure_of
from ..results.result import Result, Status, kind_of
from ..results.rows import check_lines
from ..scenario import Scenario, load
from ..scenario.checks import warn_of
from ..solving.driver import checked_scenario
from ..util.errors import BadInput
from ..util.messages import check_known, shown
from ..util.objective import ENERGY, ObjectiveKind
from ..util.text import table
from ..util.units import format_quantity
from .solving import solve_any_status

Standing = Status | Literal["refused"]


@dataclass(frozen=True)
class Entry:
    """How one backend fared. `result` is None if it refused the scenario."""

    backend: str
    status: Standing
    message: str
    result: Result | None

    @property
    def objective(self) -> float | None:
        return self.result.objective if self.result else None


@dataclass(frozen=True)
class Comparison:
    """Print it for a table."""

    scenario: str
    entries: tuple[Entry, ...]
    objective_kind: ObjectiveKind = ENERGY

    @property
    def best(self) -> float | None:
        """The lowest objective of a valid plan."""
        return min((entry.objective for entry in self.entries if entry.objective is not None), default=None)

    @property
    def status(self) -> Standing:
        """The best status that any backend reached."""
        order: list[Standing] = ["optimal", "feasible", "infeasible", "failed", "refused"]
        return min((entry.status for entry in self.entries), key=order.index)

    @property
    def checks(self) -> tuple[str, ...]:
        """Each sentence of the results' `checks`, once."""
        return tuple(dict.fromkeys(check for entry in self.entries if entry.result for check in entry.result.checks))

    def gap(self, entry: Entry) -> float | None:
        """How far above the best it ended, as a fraction of the best."""
        return None if entry.objective is None or self.best is None else entry.objective / self.best - 1

    def to_dict(self) -> dict[str, Any]:
        key = f"objective{self.objective_kind.suffix}"
        rows = [
            {
                "backend": entry.backend,
                "status": entry.status,
                "message": entry.message,
                key: entry.objective,
                "gap": self.gap(entry),
                "result": entry.result and entry.result.to_dict(),
            }
            for entry in self.entries
        ]
        headline = {"scenario": self.scenario, "status": self.status, key: self.best}
        return headline | {"backends": rows, "checks": list(self.checks)}

    def __str__(self) -> str:
        kinds = (kind_of(entry.result) for entry in self.entries if entry.result and entry.result.plan)
        name = next(kinds, self.objective_kind).title
        seconds = "Solve time" if name == "Time" else "Time"
        heading = "Backend", "Status", name, "Gap", "Violation", "Iterations", seconds
        notes: dict[str, list[str]] = {}
        for entry in self.entries:
            if entry.status != "optimal":
                notes.setdefault(entry.message, []).append(entry.backend)
        lines = (f"{', '.join(backends)}: {message}" for message, backends in notes.items())
        return "\n".join([table([heading, *map(self._row, self.entries)]), *lines, *check_lines(self.checks)])

    def _row(self, entry: Entry) -> tuple[str, ...]:
        result = entry.result
        if result is None:
            return entry.backend, entry.status, *"-" * 5
        objective = "-" if result.objective is None else self.objective_kind.text(result.objective)
        small = ("-" if x is None else f"{x:.1e}" if x else "0" for x in (self.gap(entry), result.violation))
        seconds = format_quantity(result.solve_time_s, "time")
        return entry.backend, entry.status, objective, *small, str(result.iterations), seconds


def compare(scenario: Scenario, backends: Iterable[str] | None = None, *, options: Options | None = None) -> Comparison:
    """Solve on each of `backends`, by default the general ones. One that fails or refuses is an entry that says so.

    No backend takes over from another, and the times leave out the importing of libraries. Each of `options`
    goes to the backends that take it.
    """
    entries = tuple(entries_for(scenario, backends, options))
    comparison = Comparison(scenario.name, entries, formulate(structure_of(scenario)).objective_kind)
    warn_of(comparison.checks)
    return comparison


def entries_for(scenario: Scenario, backends: Iterable[str] | None, options: Options | None = None) -> Iterator[Entry]:
    checked_scenario(scenario)
    names = chosen_backends(backends)
    for backend, its in zip(names, shared_out(options or {}, names), strict=True):
        _warm_up(backend)
        yield entry_for(scenario, backend, its)


def shared_out(options: Options, backends: Sequence[str]) -> list[Options]:
    """For each backend, those of the options that it takes. One that none of them takes is refused."""
    if not isinstance(options, Mapping):
        raise BadInput(f"options: expected a mapping from names to values, got {shown(options)}")
    known = [find_backend(name).defaults for name in backends]
    for option in options:
        check_known("option", option, dict.fromkeys(name for its in known for name in its))
    return [{option: value for option, value in options.items() if option in its} for its in known]


def chosen_backends(backends: Iterable[str] | None) -> list[str]:
    """The named backends without repeats, or the general ones. A misspelt name is refused before any solve."""
    names = [backends] if isinstance(backends, str) else list(dict.fromkeys(backends or ())) or general_backends()
    for name in names:
        find_backend(name)
    return names


def entry_for(scenario: Scenario, backend: str, options: Options | None = None) -> Entry:
    try:
        result = solve_any_status(scenario, backend, None, options)
    except BadInput as refusal:
        return Entry(backend, "refused", str(refusal), None)
    return Entry(backend, result.status, result.message, result)


@cache
def _warm_up(backend: str) -> None:
    """Solvers import and link their libraries on first use, which can take longer than a solve. Spend that here."""
    for example in ("tdma", "dang-shin", "al-zami"):
        if entry_for(load(example, {"devices.file": None, "devices.count": 2, "devices.seed": 0}), backend).result:
            return
