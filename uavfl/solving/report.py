"""Write up a finished search as results."""

import math
import platform
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ..algebra.batch import Batch
from ..backend import RESIDUAL_TOLERANCE, VIOLATION_TOLERANCE, Options, Run, find_backend
from ..model.assignments import Choices
from ..model.checks import flown_checks, plan_checks, schedule_checks, speed_checks
from ..model.counts import Counts
from ..model.plan import Plan
from ..model.replay import replay
from ..results.outcome import Outcome, Outcomes
from ..results.result import Convergence, Explanation, Result, SearchReport, Status
from ..results.site import Site
from ..scenario.checks import checks_of_each
from ..scenario.tables import Scenario
from ..util.arrays import Floats
from ..util.text import counted
from ..util.version import VERSION
from .candidates import Candidate, points_of
from .feasibility import LeastViolation
from .multistart import MultiStart
from .paths import path_of

Explainer = Callable[[Scenario, Choices, tuple[Floats, Floats] | None], Callable[[], Explanation]]
"""Takes a scenario, what the solve chose, and its optimal point and multipliers, or None if it is infeasible."""
_NONE = Explanation()
_GEOMETRIC = {"no_fly", "uav.max_step", "uav.altitude", "area.size"}
"""The counts have no part in a conflict among these keys."""
_VALID = ("optimal", "feasible")


def build_results(
    search: MultiStart, given: Sequence[Scenario], seconds: float, explainer: Explainer | None
) -> list[Result]:
    """`given` are the search's scenarios before any whole counts were settled."""
    report, checks = Report(search), checks_of_each(given, search.data["devices.position"])
    return [report.result(i, scenario, checks[i], seconds, explainer) for i, scenario in enumerate(given)]


class Report:
    """What a search found. A study reads it as it is, and asks for a `Result` only where it needs one."""

    def __init__(self, search: MultiStart) -> None:
        self.search, data, batch = search, search.data, search.batch
        point = points_of([candidate.run for candidate in search.candidates], batch)
        self.outcomes = outcomes = Outcomes(data, batch, point)
        self.statuses: list[Status] = [candidate.status for candidate in search.candidates]
        for i in search.infeasible:
            self.statuses[i] = "infeasible"
        with_plan = [i for i, status in enumerate(self.statuses) if status in _VALID]
        self._flown = replay(data, batch, point, with_plan)
        checks = defaultdict(list, plan_checks(data, batch.problem.source, outcomes.plan, outcomes.commands))
        for i in with_plan if data.scenarios[0].schedule else ():
            checks[i] += schedule_checks(data.scenarios[i], outcomes.outcome(i).rounds)
        for i, totals in self._flown.items():
            checks[i] += flown_checks(totals, outcomes.outcome(i).totals)
        uav = data.scenarios[0].uav
        for i in with_plan if uav.serve and not uav.max_speed else ():
            checks[i] += speed_checks(outcomes.outcome(i).speed_m_s)
        self.plan_checks = {i: its for i, its in checks.items() if its and self.statuses[i] in _VALID}
        """By member, for those that have any."""

    def message(self, i: int) -> str:
        search = self.search
        candidate, report, least = search.candidates[i], search.reports[i], self._least_violations.get(i)
        tried = report.text if report else f"best of {counted(search.starts[i], 'start')}"
        message = _conflict_message(least, report) if least else _message(candidate, tried, i in search.feasible)
        if candidate.backend == search.backend:
            return message
        return f"{message}; {search.backend} did not converge, so {candidate.backend} took over"

    def result(
        self, i: int, given: Scenario, checks: tuple[str, ...], seconds: float, explainer: Explainer | None
    ) -> Result:
        """`checks` are those of the inputs, and `seconds` those of the whole search."""
        search, status, least = self.search, self.statuses[i], self._least_violations.get(i)
        candidate, report, valid = search.candidates[i], search.reports[i], status in _VALID
        kind, violation = search.batch.problem.source.objective_kind, (least or candidate).violation
        fallback_from = search.backend if candidate.backend != search.backend else None
        starts = search.starts[i] + (report.solves if report else 0)
        values = {
            "status": status,
            "backend": candidate.backend,
            "objective": candidate.objective if valid else None,
            "message": self.message(i),
            "violation": violation if math.isfinite(violation) else None,
            "residual": candidate.residual if valid and math.isfinite(candidate.residual) else None,
            "conflicts": least.conflicts if least else (),
            "starts": starts,
            "solve_time_s": seconds / search.batch.members,
            "fallback_from": fallback_from,
            "options": dict(find_backend(candidate.backend).defaults if fallback_from else self._options),
            "versions": _versions(candidate.backend).copy(),
            "details": candidate.run.details,
            "lower_bound": None,
            "objective_name": kind.name,
            "objective_unit": kind.unit,
            "checks": (*checks, *self.plan_checks[i]) if i in self.plan_checks else checks,
            "flown": self._flown.get(i),
            "search": report,
        }
        run = candidate.run if starts == 1 else _detached(candidate.run)
        solved, traced = search.data.scenarios[i], self._traced if run.iterates else None
        builder = _Builder(self.outcomes, i, status, given, solved, run, kind.unit, traced, explainer)
        return Result.with_builder(builder, values)

    @cached_property
    def _least_violations(self) -> dict[int, LeastViolation]:
        found = dict(self.search.infeasible)
        for i, least in found.items():
            learning = self.search.data.scenarios[i].learning
            if learning.whole and learning.eta and set(least.conflicts) - _GEOMETRIC:
                found[i] = replace(least, conflicts=(*least.conflicts, "learning.whole"))
        return found

    @cached_property
    def _options(self) -> Options:
        return find_backend(self.search.backend).options(self.search.options)

    @cached_property
    def _traced(self) -> Batch | None:
        """The numbers by which iterates become waypoints, if the histories are to have those."""
        search = self.search
        wanted = search.start_given or not find_backend(search.backend).general
        return search.batch.posing(search.batch.problem) if wanted else None


@dataclass(eq=False, slots=True)
class _Builder:
    """Builds the parts of one result. Of the other members of its batch it keeps only numbers."""

    outcomes: Outcomes
    member: int
    status: Status
    given: Scenario
    solved: Scenario
    run: Run
    unit: str
    traced: Batch | None
    explainer: Explainer | None

    def plan(self) -> Plan | None:
        return self.outcomes.plan(self.member) if self.status in _VALID else None

    def commands(self) -> Plan | None:
        return self.outcomes.commands(self.member) if self.status in _VALID else None

    def outcome(self) -> Outcome | None:
        return self.outcomes.outcome(self.member) if self.status in _VALID else None

    def site(self) -> Site:
        return Site.of(self.solved)

    @np.errstate(all="ignore")
    def history(self) -> Convergence:
        (seconds, log_objective, log_row), iterates, paths = self.run.history.T, self.run.iterates, None
        if self.traced:
            batch = self.traced.take([self.member] * len(iterates))
            paths = path_of(batch, np.stack(iterates, axis=1)).transpose(2, 0, 1)
        violation = np.expm1(np.minimum(np.maximum(log_row, 0), 700))
        return Convergence(seconds.copy(), np.exp(log_objective), violation, paths, self.unit)

    def explain(self) -> Callable[[], Explanation]:
        if self.explainer is None:
            return _NONE
        given, learning, run = self.given, self.solved.learning, self.run
        is_whole = learning is not given.learning
        counts = Counts(round(learning.rounds or 0), round(learning.local_iterations or 0)) if is_whole else None
        choices = Choices(counts, self.solved.served_by)
        if self.status == "optimal" and run.multipliers is not None:
            # As views they would keep the whole batch alive in a copy of the result.
            return self.explainer(given, choices, (run.point.copy(), run.multipliers.copy()))
        return self.explainer(given, choices, None) if self.status == "infeasible" else _NONE


def _detached(run: Run) -> Run:
    """As views, its arrays would keep those of all the other starts alive."""
    return replace(run, point=copy(run.point), multipliers=copy(run.multipliers), history=copy(run.history))


def _message(candidate: Candidate, tried: str, known_feasible: bool) -> str:
    if candidate.status == "optimal":
        return f"local optimum, {tried}"
    stop = f"{candidate.backend} stopped: {candidate.run.message}"
    if candidate.status == "feasible":
        shortfall = f"the first-order residual is {candidate.residual:.1e}, above {RESIDUAL_TOLERANCE:.0e}"
        return f"the limits hold, but {shortfall} ({stop})"
    outlook = "a valid plan exists" if known_feasible else "a valid plan may exist"
    if math.isfinite(candidate.violation):
        stop += (
            f"; its last point breaks a limit by {candidate.violation:.1e}, and {VIOLATION_TOLERANCE:.0e} is allowed"
        )
    return f"no valid plan was found ({stop}); {outlook}, so try another backend, start or options"


def _conflict_message(least: LeastViolation, report: SearchReport | None) -> str:
    keys = least.conflicts
    blame = f"{keys[0]} cannot be met" if len(keys) == 1 else f"these limits conflict: {', '.join(keys)}"
    return f"{blame}; the closest plan still misses by {100 * least.violation:.3g}%" + (
        f" ({report.text})" if report else ""
    )


@cache
def _versions(backend: str) -> dict[str, str]:
    versions = {"uavfl": VERSION, "python": platform.python_version(), "numpy": np.__version__}
    for package in find_backend(backend).packages:
        from importlib import metadata  # It is slow to import, and the default backend names no package.

        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
