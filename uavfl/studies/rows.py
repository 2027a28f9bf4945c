"""Solve one chunk, and keep of each result only its row of the table."""

import math
from typing import Any

import numpy as np

from ..results.result import Result
from ..solving.driver import solve_unexplained
from ..util.errors import BadInput
from .columns import BETWEEN_CHECKS, ENERGIES_BY_DEVICE, MEASURES, OTHER_ENERGIES
from .design import Chunk

Rows = dict[str, list[Any]]
"""By column."""
DRAWN = "drawn results"
"""No column: in `Rows`, it lists pairs of a row of the table and its whole result, for `Chunk.drawn`."""


def solve_chunk(chunk: Chunk) -> Rows:
    scenarios, draws, refusals = {}, [], {}
    for index, (case, layout) in enumerate(chunk.points):
        try:
            scenarios[index], drawn = case.variant(layout)
        except BadInput as fault:
            drawn, refusals[index] = {}, f"what was drawn is not a valid scenario: {fault}"
        draws.append(drawn)
    results = dict(
        zip(scenarios, solve_unexplained(list(scenarios.values()), chunk.backend, chunk.options), strict=True)
    )
    rows = [
        _row(results[index]) if index in results else ("failed", *[math.nan] * len(MEASURES), 0, refusals[index], "")
        for index in range(len(chunk.points))
    ]
    columns = dict(
        zip(("status", *MEASURES, "iterations", "message", "checks"), map(list, zip(*rows, strict=True)), strict=True)
    )
    names = dict.fromkeys(name for drawn in draws for name in drawn)
    if chunk.drawn:
        columns[DRAWN] = [[chunk.rows[index], results[index].to_dict()] for index in chunk.drawn if index in results]
    return columns | {name: [drawn.get(name, math.nan) for drawn in draws] for name in names}


def _row(result: Result) -> tuple[object, ...]:
    is_routine = result.status == "optimal" and result.fallback_from is None
    message = "" if is_routine else result.message
    return result.status, *_measures(result), result.iterations, message, BETWEEN_CHECKS.join(result.checks)


def _measures(result: Result) -> list[float]:
    """In the order of MEASURES."""
    plan, outcome = result.plan, result.outcome
    if result.objective is None or plan is None or outcome is None:
        return [math.nan] * len(MEASURES)
    energy = outcome.energy
    return [
        result.objective,
        *np.add.reduce([getattr(energy, name) for name in ENERGIES_BY_DEVICE], axis=1).tolist(),
        *(getattr(energy, name) for name in OTHER_ENERGIES),
        outcome.times.elapsed_s,
        outcome.rounds,
        outcome.local_iterations,
        math.nan if plan.eta is None else plan.eta,
        *(np.add.reduce(plan.uav_m) / len(plan.uav_m)).tolist(),
    ]
