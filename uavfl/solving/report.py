"""Write up a finished search as results."""

import math
import platform
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import accumulate, pairwise

import numpy as np

from ..backend import RESIDUAL_TOLERANCE, VIOLATION_TOLERANCE, Options, find_backend
from ..model.assignments import Choices
from ..model.checks import flown_checks, plan_checks, speed_checks
from ..model.counts import Counts
from ..model.replay import replay
from ..model.starts import exact
from ..results.outcome import Outcomes
from ..results.result import Convergence, Explanation, Result, SearchReport, Status
from ..results.site import Site
from ..scenario.checks import input_checks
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
    report = Report(search)
    return [report.result(i, scenario, seconds, explainer) for i, scenario in enumerate(given)]


class Report:
    """What a search found. A study reads it as it is, and asks for a `Result` only where it needs one."""

    def __init__(self, search: MultiStart) -> None:
        self.search, data, batch = search, search.data, search.batch
        point = points_of([candidate.run for candidate in search.candidates], batch)
        self.outcomes = outcomes = Outcomes(data, batch, exact(point, batch))
        self.statuses: list[Status] = [candidate.status for candidate in search.candidates]
        for i in search.infeasible:
            self.statuses[i] = "infeasible"
        with_plan = [i for i, status in enumerate(self.statuses) if status in _VALID]
        self._flown = replay(data, batch, point, with_plan)
        checks = defaultdict(list, plan_checks(data, batch.problem.source, lambda i: outcomes.members[i][:2]))
        for i, totals in self._flown.items():
            checks[i] += flown_checks(totals, outcomes.members[i][2].totals)
        for i in with_plan if data.scenarios[0].uav.serve else ():
            checks[i] += speed_checks(data.scenarios[i].uav, outcomes.members[i][2].speed_m_s)
        self.plan_checks = {i: its for i, its in checks.items() if its and self.statuses[i] in _VALID}
        """By member, for those that have any."""

    def message(self, i: int) -> str:
        search, least = self.search, self._least_violation(i)
        candidate, report = search.candidates[i], search.reports[i]
        tried = report.text if report else f"best of {counted(search.starts[i], 'start')}"
        message = _conflict_message(least, report) if least else _message(candidate, tried, i in search.feasible)
        if candidate.backend == search.backend:
            return message
        return f"{message}; {search.backend} did not converge, so {candidate.backend} took over"

    def result(self, i: int, given: Scenario, seconds: float, explainer: Explainer | None) -> Result:
        """`seconds` are those of the whole search."""
        search, status, least = self.search, self.statuses[i], self._least_violation(i)
        scenario, candidate, report = search.data.scenarios[i], search.candidates[i], search.reports[i]
        kind, valid = search.batch.problem.source.objective_kind, status in _VALID
        plan, commands, outcome = self.outcomes.members[i] if valid else (None, None, None)
        violation = least.violation if least else candidate.violation
        fallback_from = search.backend if candidate.backend != search.backend else None
        return Result(
            status=status,
            backend=candidate.backend,
            objective=candidate.objective if valid else None,
            plan=plan,
            message=self.message(i),
            violation=violation if math.isfinite(violation) else None,
            residual=candidate.residual if valid and math.isfinite(candidate.residual) else None,
            conflicts=least.conflicts if least else (),
            commands=commands,
            outcome=outcome,
            site=Site.of(scenario),
            history=self._histories[i],
            starts=search.starts[i] + (report.solves if report else 0),
            solve_time_s=seconds / search.batch.members,
            fallback_from=fallback_from,
            options=dict(find_backend(candidate.backend).defaults if fallback_from else self._options),
            versions=dict(_versions(candidate.backend)),
            details=candidate.run.details,
            objective_name=kind.name,
            objective_unit=kind.unit,
            checks=(*input_checks(given), *self.plan_checks.get(i, ())),
            flown=self._flown.get(i),
            search=report,
            explain=_explanation(explainer, status, given, scenario, candidate) if explainer else _NONE,
        )

    def _least_violation(self, i: int) -> LeastViolation | None:
        if least := self.search.infeasible.get(i):
            learning = self.search.data.scenarios[i].learning
            if learning.whole and learning.eta and set(least.conflicts) - _GEOMETRIC:
                return replace(least, conflicts=(*least.conflicts, "learning.whole"))
        return least

    @cached_property
    def _options(self) -> Options:
        return find_backend(self.search.backend).options(self.search.options)

    @cached_property
    def _histories(self) -> list[Convergence]:
        search, unit = self.search, self.search.batch.problem.source.objective_kind.unit
        histories = _convergence([candidate.run.history for candidate in search.candidates], unit)
        if search.start_given or not find_backend(search.backend).general:
            return [_with_waypoints(history, search, i) for i, history in enumerate(histories)]
        return histories


def _explanation(
    explainer: Explainer, status: Status, given: Scenario, solved: Scenario, candidate: Candidate
) -> Callable[[], Explanation]:
    learning, run = solved.learning, candidate.run
    is_whole = learning is not given.learning
    counts = Counts(round(learning.rounds or 0), round(learning.local_iterations or 0)) if is_whole else None
    choices = Choices(counts, solved.served_by)
    if status == "optimal" and run.multipliers is not None:
        # As views they would keep the whole batch alive.
        return explainer(given, choices, (run.point.copy(), run.multipliers.copy()))
    return explainer(given, choices, None) if status == "infeasible" else _NONE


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


def _convergence(histories: list[Floats], unit: str) -> list[Convergence]:
    seconds, log_objective, log_row = np.concatenate(histories).T
    objective, violation = np.exp(log_objective), np.expm1(np.clip(log_row, 0, 700))
    ends = pairwise(accumulate(map(len, histories), initial=0))
    return [Convergence(seconds[a:b], objective[a:b], violation[a:b], unit=unit) for a, b in ends]


def _with_waypoints(history: Convergence, search: MultiStart, member: int) -> Convergence:
    iterates = search.candidates[member].run.iterates
    if not iterates:
        return history
    paths = path_of(search.batch.take([member] * len(iterates)), np.stack(iterates, axis=1))
    return replace(history, uav_m=paths.transpose(2, 0, 1))


@cache
def _versions(backend: str) -> dict[str, str]:
    versions = {"uavfl": VERSION, "python": platform.python_version(), "numpy": np.__version__}
    for package in find_backend(backend).packages:
        from importlib import metadata  # It is slow to import, and the default backend names no package.

        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
