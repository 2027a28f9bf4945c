"""From scenarios to results: group them by shape, settle their whole counts, search, and report."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np

from ..backend import DEFAULT, Options, find_backend, general_backends
from ..model.checks import refuse_wrong_signs
from ..model.formulation import formulate
from ..model.parameters import ScenarioBatch
from ..model.plan import Plan
from ..model.structure import sizes_of, structure_of
from ..results.result import Result
from ..scenario.tables import Scenario
from ..util.errors import BadInput
from ..util.process import one_blas_thread
from .chunking import chunks
from .integer_counts import settle_counts
from .multistart import MultiStart
from .neighbours import Origin, remember
from .report import Explainer, build_results


def solve_unexplained(
    scenarios: Sequence[Scenario], backend: str | None = None, options: Options | None = None
) -> list[Result]:
    """A result for each scenario, whatever its status, with no explanations and no warnings."""
    return in_chunks(scenarios, backend, options, lambda parts: [solve_chunk(part, backend, options) for part in parts])


def in_chunks(
    scenarios: Sequence[Scenario],
    backend: str | None,
    options: Options | None,
    solve: Callable[[list[list[Scenario]]], list[list[Result]]],
) -> list[Result]:
    """Split scenarios into chunks of one shape, have `solve` solve those, and put the results back in order."""
    parts = [
        group[part]
        for group in check_solvable(scenarios, backend, options)
        for part in chunks(len(group), sizes_of(scenarios[group[0]]))
    ]
    solved = solve([[scenarios[i] for i in part] for part in parts])
    by_index = {i: result for part, its in zip(parts, solved, strict=True) for i, result in zip(part, its, strict=True)}
    return [by_index[i] for i in range(len(scenarios))]


def solve_chunk(
    scenarios: Sequence[Scenario],
    backend: str | None,
    options: Options | None,
    start: Plan | None = None,
    explainer: Explainer | None = None,
    *,
    watched: bool = False,
    origin: Origin | None = None,
) -> list[Result]:
    """A search for an assignment that is `watched` shows its progress, and Ctrl-C only cuts it short."""
    began = time.perf_counter()
    with numerics():
        search = multi_start(scenarios, backend, options, start, watched=watched, origin=origin)
        results = build_results(search, scenarios, time.perf_counter() - began, explainer)
    if len(results) == 1 and results[0].plan and results[0].status == "optimal":
        remember(results[0].plan, search.batch, search.candidates[0].run)
    return results


def multi_start(
    scenarios: Sequence[Scenario],
    backend: str | None,
    options: Options | None,
    start: Plan | None,
    *,
    watched: bool = False,
    origin: Origin | None = None,
) -> MultiStart:
    if scenarios[0].model:
        refuse_wrong_signs(ScenarioBatch(scenarios).batch(formulate(structure_of(scenarios[0]))), scenarios[0].name)
    if not scenarios[0].has_assignment:
        settled, leads = settle_counts(scenarios, start=start)
        search = MultiStart(settled, formulate(structure_of(settled[0])), backend, options or {})
        # Another backend, or one with the user's options or start, must find the answer by itself.
        found = None if start or options or search.backend != DEFAULT else leads.found
        search.run(start, leads.paths, found, origin)
        for i in found or ():
            search.starts[i] += leads.starts[i] - 1
        return search
    from .association.choice import choose_assignment  # Few solves need this import.

    choices = [choose_assignment(scenario, start, watched=watched) for scenario in scenarios]
    settled = [choice.scenario for choice in choices]
    search = MultiStart(settled, formulate(structure_of(settled[0])), backend, options or {})
    search.reports = [choice.report for choice in choices]
    paths = [[choice.path] for choice in choices if choice.path is not None]
    found = {i: choice.candidate for i, choice in enumerate(choices) if choice.candidate}
    search.run(start, paths if len(paths) == len(choices) else None, found, origin)
    return search


def checked_jobs(jobs: object) -> int:
    if not isinstance(jobs, int | np.integer) or not (jobs >= 1 or jobs == -1):
        raise BadInput(f"jobs: expected a whole number from 1, or -1 for every core, got {jobs!r}")
    return int(jobs)


def checked_scenario(scenario: object) -> Scenario:
    if not isinstance(scenario, Scenario):
        raise BadInput(f"expected a scenario from uavfl.load(), got {scenario!r:.60}")
    return scenario


def check_solvable(scenarios: Sequence[Scenario], backend: str | None, options: Options | None) -> list[list[int]]:
    """Refuse what the backend cannot take, before any solve. Gives the scenarios' indices, grouped by shape.

    Each Problem and its smooth form are first built, and cached, here.
    """
    name = backend or DEFAULT
    find_backend(name).options(options)
    groups: dict[object, list[int]] = defaultdict(list)
    group_of = cache(lambda scenario: groups[structure_of(scenario), sizes_of(scenario)])
    for i, scenario in enumerate(map(checked_scenario, scenarios)):
        group_of(scenario.unmoved).append(i)
    for scenario in (scenarios[group[0]] for group in groups.values()):
        batch = ScenarioBatch([scenario]).batch(formulate(structure_of(scenario)))
        if reason := find_backend(name).refusal(batch):
            able = next((other for other in general_backends() if not find_backend(other).refusal(batch)), None)
            advice = f"use the backend {able}" if able else "no backend can take it, so use fewer slots or devices"
            fault = "too large for" if find_backend(name).general else "outside the scope of"
            raise BadInput(f"{scenario.name} is {fault} {name}: {reason}; {advice}")
    return list(groups.values())


@contextmanager
def numerics() -> Iterator[None]:
    """The floating-point and thread settings for a solve.

    Trial points may overflow, and every final point is checked afterwards, so NumPy's warnings are turned off.
    """
    with np.errstate(all="ignore"), one_blas_thread():
        yield
