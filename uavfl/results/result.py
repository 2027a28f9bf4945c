"""What a solve gives back, and its JSON form.

A field's name ends in its SI unit. The objective and its bound gain theirs when saved, as in `objective_j`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from ..model.plan import Plan
from ..model.replay import Totals
from ..util import records
from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.objective import ENERGY, WEIGHTED, ObjectiveKind, checked_kind
from ..util.on_demand import OnDemand
from ..util.output import write_file
from ..util.text import counted
from ..util.units import format_quantity
from .outcome import Outcome
from .rows import Row, check_rows, flight_rows, flown_rows, objective_rows
from .site import Site
from .waypoint_files import SUFFIXES, as_csv, as_geojson

MOST_SENSITIVITIES = 5
FORMAT_VERSION = 1
BEFORE_ADVICE = ". Remedies: "

Status = Literal["optimal", "feasible", "infeasible", "failed"]


@dataclass(frozen=True, eq=False)
class Convergence:
    """The start and each iteration of the run that gave the result, as its solver saw them."""

    time_s: Floats
    objective: Floats = field(metadata=records.IN_UNIT)
    violation: Floats
    uav_m: Floats | None = field(default=None, metadata=records.UNSAVED)
    """The waypoints, of the shape (lines, slots, 3 × UAVs). Only for a small problem with a `start`, or for study."""
    unit: str = field(default=ENERGY.unit, metadata=records.UNSAVED)

    @property
    def objective_j(self) -> Floats:
        if self.unit != ENERGY.unit:
            raise AttributeError(f'this objective is in "{self.unit}", not in joules; read history.objective')
        return self.objective


@dataclass(frozen=True, eq=False)
class SearchReport:
    """How the assignment was chosen: who is served by which UAV in each slot."""

    method: str
    """That of `search.method`, or "given" if the assignment came with the start."""
    assignments: int
    """How many were tried."""
    exhaustive: bool
    """Whether those were all that the scenario allows."""
    solves: int
    budget: int
    interrupted: bool
    time_s: Floats
    objective: Floats = field(metadata=records.IN_UNIT)
    """Each plan that was the best so far, and when it was found."""

    @property
    def text(self) -> str:
        if self.method == "given":
            return "for the given assignment"
        tried = counted(self.assignments, "assignment")
        if self.exhaustive:
            return f"best of all {tried}" if self.assignments > 1 else "for the only possible assignment"
        if self.interrupted:
            return f"best of {tried}, when the search was interrupted"
        return f"best of {tried} tried" + f" by the method {self.method}" * (self.method != "full")


@dataclass(frozen=True, eq=False)
class Explanation:
    """See the properties of `Result` that have these names."""

    binding: tuple[str, ...] = ()
    sensitivities: Mapping[str, float] = field(default_factory=dict)
    remedies: Mapping[str, float] = field(default_factory=dict)
    advice: tuple[str, ...] = ()

    def __call__(self) -> Explanation:
        """Return itself, so that a finished explanation can be used wherever a deferred one is expected."""
        return self


@dataclass(frozen=True, eq=False)
class Result(OnDemand):
    """A checked answer. `objective`, `plan`, `commands` and `outcome` are None unless it is optimal or feasible."""

    status: Status
    backend: str
    """The backend whose answer this is."""
    objective: float | None = field(metadata=records.IN_UNIT)
    plan: Plan | None
    message: str
    violation: float | None
    """The largest relative constraint violation. If infeasible, the least that can be reached."""
    residual: float | None
    """The scaled first-order residual."""
    conflicts: tuple[str, ...]
    """If infeasible, the scenario keys of the constraints that cannot hold together."""
    commands: Plan | None
    """The plan plus the known deviations: what to ask of the hardware."""
    outcome: Outcome | None
    site: Site
    history: Convergence
    starts: int
    """How many starting points were tried."""
    solve_time_s: float
    """The whole solve. Scenarios that were solved together share their time equally."""
    fallback_from: str | None
    """The default backend, if it did not converge and `backend` took over."""
    options: Mapping[str, Any]
    versions: Mapping[str, str]
    details: Mapping[str, Any]
    """The backend's own report."""
    lower_bound: float | None = field(default=None, metadata=records.IN_UNIT, kw_only=True)
    """With `certify`, a proven bound: no valid plan has a lower objective."""
    objective_name: str = field(default=ENERGY.name, kw_only=True)
    objective_unit: str = field(default=ENERGY.unit, kw_only=True)
    checks: tuple[str, ...] = field(default=(), kw_only=True)
    """A sentence for each value that was used as given, but looks like a slip."""
    flown: Totals | None = field(default=None, metadata=records.OPTIONAL, kw_only=True)
    """If the UAV serves in flight: what the plan takes with the UAV where it really is."""
    search: SearchReport | None = field(default=None, metadata=records.OPTIONAL, kw_only=True)
    """With a fleet or a schedule."""
    explain: Callable[[], Explanation] = field(default=Explanation(), metadata=records.UNSAVED, kw_only=True)
    """Gives the explanation. The first call computes it."""

    @property
    def objective_kind(self) -> ObjectiveKind:
        return ObjectiveKind(self.objective_name, self.objective_unit)

    @property
    def binding(self) -> tuple[str, ...]:
        """If optimal, the scenario keys of the active constraints, the largest multiplier first."""
        return self.explain().binding if self.status == "optimal" else ()

    @property
    def sensitivities(self) -> Mapping[str, float]:
        """If optimal, the % by which the objective changes per 1% of each stated value, the largest first."""
        return self.explain().sensitivities if self.status == "optimal" else {}

    @property
    def remedies(self) -> Mapping[str, float]:
        """If infeasible, the value in SI units that would work for each constraint that can cure it alone."""
        return self.explain().remedies if self.status == "infeasible" else {}

    @property
    def advice(self) -> tuple[str, ...]:
        """The remedies in words, the smallest change first, or why there are none."""
        return self.explain().advice if self.status == "infeasible" else ()

    def advised(self) -> Result:
        """The same result, with the advice at the end of its message."""
        if not self.advice:
            return self
        finding = self.message.partition(BEFORE_ADVICE)[0]
        return replace(self, message=finding + BEFORE_ADVICE + ", or ".join(self.advice))

    @property
    def iterations(self) -> int:
        return max(len(self.history.time_s) - 1, 0)

    @property
    def uav_deg(self) -> Floats | None:
        """The latitude and longitude of each waypoint, on a site that was given in degrees."""
        return None if self.plan is None else self.site.degrees(self.plan.uav_m)

    def to_dict(self) -> dict[str, Any]:
        parts = records.encode(self, self.objective_kind.suffix) | records.encode(self.explain())
        return {"format_version": FORMAT_VERSION, **parts, "iterations": self.iterations} | (
            {} if (degrees := self.uav_deg) is None else {"uav_deg": degrees.tolist()}
        )

    @classmethod
    def from_dict(cls, data: Any) -> Result:
        version = data.get("format_version") if isinstance(data, dict) else None
        if version != FORMAT_VERSION:
            raise BadInput(f"format_version: expected a uavfl result of version {FORMAT_VERSION}, got {version!r}")
        explanation = records.decode(Explanation, records.encode(Explanation()) | data)
        # A .mat file gives the empty unit of a pure number back as None.
        kind = checked_kind(data.get("objective_name", ENERGY.name), data.get("objective_unit", ENERGY.unit) or "")
        result = records.decode(cls, data | {"objective_unit": kind.unit}, suffix=kind.suffix)
        return replace(result, history=replace(result.history, unit=kind.unit), explain=explanation)

    def save(self, path: str | PathLike[str]) -> None:
        """Write JSON, or a .mat file if the name ends so. A .csv or .geojson file gets only the waypoints.

        An old file is replaced only once the new one is complete.
        """
        if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
            records.write(path, self.to_dict())
        elif self.plan and self.outcome:
            write_file(path, (as_csv if suffix == ".csv" else as_geojson)(self.site, self.plan, self.outcome))
        else:
            raise BadInput(f"{path}: there are no waypoints to write, as the status is {self.status}")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Result:
        return records.read(path, cls.from_dict)

    def status_rows(self) -> Iterator[Row]:
        effort = f"{counted(self.iterations, 'iteration')}, {format_quantity(self.solve_time_s, 'time')}"
        yield "Status", f"{self.status}: {self.message.partition(BEFORE_ADVICE)[0]}"
        if self.lower_bound is not None:
            yield "Lower bound", self.objective_kind.text(self.lower_bound)
        yield "Backend", f"{self.backend}, {effort}"

    def explanation_rows(self) -> Iterator[Row]:
        for i, advice in enumerate(self.advice):
            yield "  or" if i else "Remedies", advice + _to_paste(advice)
        if self.status == "optimal":
            yield "Binding limits", ", ".join(self.binding) or "none"
        largest = [(key, slope) for key, slope in self.sensitivities.items() if abs(slope) >= 0.001]
        if largest:
            yield "Sensitivities", "the objective's change per 1% of a value"
        for key, slope in largest[:MOST_SENSITIVITIES]:
            yield f"  {slope:+.3f}%", key
        yield from check_rows(self.checks)

    def _repr_html_(self) -> str:
        """The rows of the summary that need no scenario, as a table for a notebook."""
        from html import escape

        rows = [("Scenario", self.site.scenario), *self.status_rows()]
        if self.objective is not None and self.plan and self.outcome:
            rows += objective_rows(self.objective_kind, self.objective, self.outcome)
            rows += [*flight_rows(self.site, self.plan, self.outcome), *flown_rows(self.flown, self.outcome)]
        style = 'style="text-align: left; white-space: pre-wrap"'
        lines = (
            f"<tr><th {style}>{escape(label)}</th><td {style}>{escape(text)}</td></tr>"
            for label, text in [*rows, *self.explanation_rows()]
        )
        # The classes keep MathJax from reading dollar signs in a name as mathematics.
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>'

    def __repr__(self) -> str:
        objective = "" if self.objective is None else f", {self.objective_kind.text(self.objective)}"
        return f"<Result of {self.site.scenario!r} on {self.backend}: {self.status}{objective}>"


# Most results of a study are read only for their status and objective.
Result.build_on_demand("plan", "commands", "outcome", "site", "history", "explain")


def kind_of(result: Result) -> ObjectiveKind:
    """For a heading or an axis, which says "energy" only of the plain energy."""
    is_plain = not result.outcome or math.isclose(result.objective or 0, result.outcome.energy.total_j, rel_tol=1e-6)
    return result.objective_kind if is_plain or result.objective_kind != ENERGY else WEIGHTED


def _to_paste(advice: str) -> str:
    """A thousands separator is easy to read, but `--set` refuses it."""
    match = re.fullmatch(r"(\S+) must be at \w+ ([0-9]+,[0-9].*)", advice)
    return f' (--set {match[1]}="{match[2].replace(",", "")}")' if match else ""
