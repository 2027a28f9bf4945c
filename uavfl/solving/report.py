"""Write up a finished search as results."""

import math
import platform
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import metadata
from itertools import accumulate, pairwise

import numpy as np

from ..backend import RESIDUAL_TOLERANCE, VIOLATION_TOLERANCE, find_backend
from ..model.assignments import Choices
from ..model.checks import flown_checks, plan_checks, speed_checks
from ..model.counts import Counts
from ..model.replay import replay
from ..results.outcome import plans_and_outcomes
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
    point = points_of([candidate.run for candidate in search.candidates], search.batch)
    solved = plans_and_outcomes(search.data, search.batch, point)
    options = {search.backend: find_backend(search.backend).options(search.options)}
    kind = search.batch.problem.source.objective_kind
    histories = _convergence([candidate.run.history for candidate in search.candidates], kind.unit)
    if search.start_given or not find_backend(search.backend).general:
        histories = [_with_waypoints(history, search, i) for i, history in enumerate(histories)]
    of_plans = plan_checks(search.data, search.batch.problem.source, *list(zip(*solved, strict=True))[:2])
    with_plan = [i for i, one in enumerate(search.candidates) if one.status in _VALID and not search.infeasible.get(i)]
    flown = replay(search.data, search.batch, point, with_plan)
    for i, totals in flown.items():
        of_plans.setdefault(i, []).extend(flown_checks(totals, solved[i][2].totals))
    results = []
    for i, (scenario, candidate) in enumerate(zip(search.data.scenarios, search.candidates, strict=True)):
        least = search.infeasible.get(i)
        if least and scenario.learning.whole and scenario.learning.eta and set(least.conflicts) - _GEOMETRIC:
            least = replace(least, conflicts=(*least.conflicts, "learning.whole"))
        status: Status = "infeasible" if least else candidate.status
        valid = status in _VALID
        plan, commands, outcome = solved[i]
        of_plan = [*of_plans.get(i, ()), *speed_checks(scenario.uav, outcome.speed_m_s)] if valid else []
        violation = least.violation if least else candidate.violation
        fallback_from = search.backend if candidate.backend != search.backend else None
        report = search.reports[i]
        tried = report.text if report else f"best of {counted(search.starts[i], 'start')}"
        message = _conflict_message(least, report) if least else _message(candidate, tried, i in search.feasible)
        results.append(
            Result(
                status=status,
                backend=candidate.backend,
                objective=candidate.objective if valid else None,
                plan=plan if valid else None,
                message=message
                + (f"; {fallback_from} did not converge, so {candidate.backend} took over" * bool(fallback_from)),
                violation=violation if math.isfinite(violation) else None,
                residual=candidate.residual if valid and math.isfinite(candidate.residual) else None,
                conflicts=least.conflicts if least else (),
                commands=commands if valid else None,
                outcome=outcome if valid else None,
                site=Site.of(scenario),
                history=histories[i],
                starts=search.starts[i] + (report.solves if report else 0),
                solve_time_s=seconds / search.batch.members,
                fallback_from=fallback_from,
                options=dict(options.get(candidate.backend) or find_backend(candidate.backend).defaults),
                versions=dict(_versions(candidate.backend)),
                details=candidate.run.details,
                objective_name=kind.name,
                objective_unit=kind.unit,
                checks=(*input_checks(given[i]), *of_plan),
                flown=flown.get(i),
                search=report,
                explain=_explanation(explainer, status, given[i], scenario, candidate) if explainer else _NONE,
            )
        )
    return results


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
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
