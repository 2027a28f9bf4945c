"""`solve` and `solve_many`."""

import time
from collections.abc import Iterable, Sequence

from ..backend import Options
from ..model.plan import Plan
from ..results.errors import Infeasible, SolverFailed
from ..results.plan_files import PlanSource, read_plan
from ..results.result import Result
from ..scenario.checks import warn_of
from ..scenario.tables import Scenario
from ..solving.driver import check_solvable, checked_jobs, in_chunks, multi_start, numerics, solve_chunk
from ..solving.neighbours import origin_of
from .deferred import Deferred


def solve(
    scenario: Scenario,
    backend: str | None = None,
    *,
    start: PlanSource | None = None,
    options: Options | None = None,
    certify: bool = False,
) -> Result:
    """The minimum-energy plan, verified against the scenario's own constraints.

    Parameters
    ----------
    backend
        "newton", "ipopt", "sca" or "slsqp". By default newton runs, and ipopt takes over if it cannot converge.
    start
        A plan, in any form that `verify` takes, to use as the only start: fmincon's x0. It need not be feasible.
        A plan that `solve` has just given also brings its multipliers, which saves about half of the time.
        In a fleet or a schedule, its assignment is kept.
    options
        The backend's own.
    certify
        Also prove a `lower_bound` on the objective, and return a better plan if the proof meets one.

    Raises
    ------
    Infeasible, SolverFailed
        If there is no valid plan to give. The exception's `result` says why.
    BadInput
        For an unknown backend or option, a start of the wrong shape, or a scenario too large for the backend
        or outside what `certify` covers.
    """
    result = solve_any_status(scenario, backend, start, options, certify, watched=True)
    warn_of(result.checks)
    return raise_if_unsolved(result)


def solve_any_status(
    scenario: Scenario,
    backend: str | None = None,
    start: PlanSource | None = None,
    options: Options | None = None,
    certify: bool = False,
    *,
    watched: bool = False,
) -> Result:
    """As `solve`, for the package's own use: it gives any status, and no warnings."""
    check_solvable([scenario], backend, options)
    plan = start.plan if isinstance(start, Result) else start
    origin = origin_of(plan, scenario) if isinstance(plan, Plan) else None
    first = start if origin and isinstance(start, Plan) else None if start is None else read_plan(start, scenario)
    if not certify:
        return solve_chunk([scenario], backend, options, first, Deferred, watched=watched, origin=origin)[0]
    from ..analysis.certify.certificate import certified_result, check_certifiable  # Few solves need this import.

    check_certifiable(scenario)
    began = time.perf_counter()
    with numerics():
        return certified_result(multi_start([scenario], backend, options, first), scenario, began, Deferred)


def raise_if_unsolved(result: Result) -> Result:
    """The result if it has a valid plan. Otherwise it is raised."""
    if result.status == "infeasible":
        raise Infeasible(result)
    if result.status == "failed":
        raise SolverFailed(result)
    return result


def solve_many(
    scenarios: Iterable[Scenario], backend: str | None = None, *, jobs: int = 1, options: Options | None = None
) -> list[Result]:
    """A result for each scenario, in order. One that is infeasible or fails is a result with that status.

    Scenarios of one shape are solved together. `jobs` is the number of processes, or -1 for one per core;
    the results do not depend on it.
    """
    jobs = checked_jobs(jobs)

    def solve_chunks(parts: list[list[Scenario]]) -> list[list[Result]]:
        if jobs == 1 or len(parts) < 2:
            return [solve_chunk(part, backend, options, None, Deferred) for part in parts]
        from joblib import Parallel, delayed

        solved: list[list[Result]] = Parallel(n_jobs=jobs)(
            delayed(_solve_elsewhere)(part, backend, options) for part in parts
        )
        for part, results in zip(parts, solved, strict=True):
            _attach(results, part)
        return solved

    results = in_chunks(
        [scenarios] if isinstance(scenarios, Scenario | str) else list(scenarios), backend, options, solve_chunks
    )
    warn_of(check for result in results for check in result.checks)
    return results


def _solve_elsewhere(scenarios: Sequence[Scenario], backend: str | None, options: Options | None) -> list[Result]:
    """The caller has the scenarios, so the results travel back without them."""
    results = solve_chunk(scenarios, backend, options, None, Deferred)
    _attach(results, [None] * len(results))
    return results


def _attach(results: Sequence[Result], scenarios: Sequence[Scenario | None]) -> None:
    for result, scenario in zip(results, scenarios, strict=True):
        if isinstance(result.explain, Deferred):
            result.explain.scenario = scenario
