"""Run several searches in step, so that what they ask is solved in batches."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...backend import DEFAULT, VIOLATION_TOLERANCE
from ...model.formulation import formulate
from ...model.parameters import ScenarioBatch
from ...model.starts import start_on
from ...model.structure import sizes_of, structure_of
from ...scenario.tables import Scenario
from ...solving.candidates import points_of, violation_at
from ...solving.chunking import chunks
from ...solving.driver import solve_unexplained
from ...solving.feasibility import violation_runs
from ...solving.paths import first_path, path_of
from ...util.arrays import Floats

_OPTIONS = {"max_iterations": 40}
"""After this many iterations a run hardly lowers its violation."""


class FeasibilityProblem(NamedTuple):
    """A request for the least constraint violation from one start, which is far cheaper than a solve."""

    scenario: Scenario
    path: Floats | None
    """The initial path. None means the default one."""


class FeasibilityResult(NamedTuple):
    miss: float
    """The logarithm of the largest ratio to a constraint: 0 or less if all hold, and infinite if the run broke down."""
    path: Floats


Found = TypeVar("Found")
Steps = Generator[Sequence[FeasibilityProblem] | Sequence[Scenario], list[Any], Found]
"""A search, as a generator. It yields feasibility problems or scenarios, and is sent their results."""


def run_together(searches: Sequence[Steps[Found]]) -> list[Found]:
    found: dict[int, Found] = {}
    asked: dict[int, Sequence[Any]] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(searches)))
    while answers:
        for i, answer in answers.items():
            try:
                asked[i] = searches[i].send(answer)
            except StopIteration as stop:
                found[i] = stop.value
                asked.pop(i, None)
        # Full solves wait until no search has a feasibility problem left, so that they share a batch.
        feasibility = {i: ask for i, ask in asked.items() if ask and isinstance(ask[0], FeasibilityProblem)}
        served = feasibility or asked
        items = [item for ask in served.values() for item in ask]
        replies = iter(_solve_all(items) if feasibility else solve_unexplained(items))
        answers = {i: list(islice(replies, len(ask))) for i, ask in served.items()}
    return [found[i] for i in range(len(searches))]


def _solve_all(problems: list[FeasibilityProblem]) -> list[FeasibilityResult]:
    groups = defaultdict(list)
    for i, problem in enumerate(problems):
        groups[structure_of(problem.scenario)].append(i)
    reached: dict[int, FeasibilityResult] = {}
    for group in groups.values():
        for part in chunks(len(group), sizes_of(problems[0].scenario)):
            reached |= zip(group[part], _solve_batch([problems[i] for i in group[part]]), strict=True)
    return [reached[i] for i in range(len(problems))]


def _solve_batch(problems: list[FeasibilityProblem]) -> list[FeasibilityResult]:
    data = ScenarioBatch([problem.scenario for problem in problems])
    batch, paths = data.batch(formulate(structure_of(problems[0].scenario))), first_path(data).copy()
    for member, problem in enumerate(problems):
        if problem.path is not None:
            paths[..., member] = problem.path
    relaxed, runs = violation_runs(DEFAULT, batch, start_on(paths, data, batch), _OPTIONS)
    point = points_of(runs, relaxed)
    violation = violation_at(batch, point[:-1])
    misses = np.where(violation <= VIOLATION_TOLERANCE / 10, np.minimum(point[-1], 0), np.log1p(violation))
    misses[np.isnan(misses)] = np.inf
    return list(map(FeasibilityResult, misses.tolist(), path_of(batch, point[:-1]).transpose(2, 0, 1)))
