"""Solve one chunk, and read its rows of the table off the batch's arrays."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..model.layouts import Layouts
from ..scenario.checks import input_checks
from ..scenario.tables import Scenario
from ..solving.driver import check_solvable, multi_start, numerics
from ..solving.report import Report
from ..util.arrays import Floats
from ..util.errors import BadInput
from .chunks import Chunk
from .columns import BETWEEN_CHECKS, ENERGIES_BY_DEVICE, MEASURES, OTHER_ENERGIES, SOLVED
from .variants import layout_positions

Rows = dict[str, list[Any]]
"""By column."""
DRAWN = "drawn results"
"""No column: in `Rows`, it lists pairs of a row of the table and its whole result, for `Chunk.drawn`."""


def solve_chunk(chunk: Chunk) -> Rows:
    if layouts := _as_layouts(chunk):
        texts = [BETWEEN_CHECKS.join(input_checks(base)) for base in layouts.bases]
        return _solve(chunk, range(len(layouts)), layouts, [texts[base] for base in layouts.which.tolist()])
    scenarios, parts = {}, list[tuple[list[int], Rows]]()
    for place, (case, layout) in enumerate(chunk.points):
        try:
            scenarios[place], drawn = case.variant(layout)
            parts.append(([place], {name: [value] for name, value in drawn.items()}))
        except BadInput as fault:
            parts.append(([place], {"message": [f"what was drawn is not a valid scenario: {fault}"]}))
    # A draw may change the form of a problem.
    valid, kept = list(scenarios), []
    for group in check_solvable(list(scenarios.values()), chunk.backend, chunk.options):
        places = [valid[i] for i in group]
        its = [scenarios[place] for place in places]
        solved = _solve(chunk, places, its, [BETWEEN_CHECKS.join(input_checks(one)) for one in its])
        kept += solved.pop(DRAWN)
        parts.append((places, solved))
    blank = {"status": "failed", **dict.fromkeys(MEASURES, math.nan), "iterations": 0, "message": "", "checks": ""}
    blank |= {name: math.nan for _, columns in parts for name in columns if name not in blank}
    rows: Rows = {name: [value] * len(chunk.points) for name, value in blank.items()}
    for places, columns in parts:
        for name, values in columns.items():
            for place, value in zip(places, values, strict=True):
                rows[name][place] = value
    return rows | {DRAWN: kept}


def _as_layouts(chunk: Chunk) -> Layouts | None:
    """The points with no scenario of their own, if only their layouts are drawn."""
    cases = {id(case): case for case, _ in chunk.points}
    if not all(case.sampling.new_layouts and not case.scheme.varies for case in cases.values()):
        return None
    bases = [case.variant(0)[0] for case in cases.values()]
    # Otherwise each layout must be checked for a device in the UAV's way.
    if any(base.devices.position[:, 2].max() >= 0.999 * base.uav.heights[0] for base in bases):
        return None
    numbers = {key: number for number, key in enumerate(cases)}
    which, seed = np.array([numbers[id(case)] for case, _ in chunk.points]), chunk.points[0][0].sampling.seed
    return Layouts(bases, which, layout_positions(bases, which, seed, [layout for _, layout in chunk.points]))


def _solve(chunk: Chunk, places: Sequence[int], scenarios: Sequence[Scenario], checks: list[str]) -> Rows:
    """For those of a chunk's points, which have one shape. `checks` are those of their inputs."""
    began = time.perf_counter()
    with numerics():
        report = Report(multi_start(scenarios, chunk.backend, chunk.options, None))
        search, statuses, seconds = report.search, report.statuses, time.perf_counter() - began
        measures = np.where([status in SOLVED for status in statuses], _measures(report), np.nan)
        kept = []
        for i in (places.index(place) for place in chunk.drawn if place in places):
            result = report.result(i, scenarios[i], tuple(input_checks(scenarios[i])), seconds, None)
            kept.append([chunk.rows[places[i]], result.to_dict()])
    for i, more in report.plan_checks.items():
        checks[i] = BETWEEN_CHECKS.join(filter(None, [checks[i], *more]))
    return {
        "status": list(statuses),
        **dict(zip(MEASURES, measures.tolist(), strict=True)),
        "iterations": [max(len(candidate.run.history) - 1, 0) for candidate in search.candidates],
        "message": [
            "" if statuses[i] == "optimal" and candidate.backend == search.backend else report.message(i)
            for i, candidate in enumerate(search.candidates)
        ],
        "checks": checks,
        DRAWN: kept,
    }


def _measures(report: Report) -> list[Floats]:
    """In the order of MEASURES."""
    outcomes, count = report.outcomes, len(report.statuses)
    places = [column.reshape(count, -1).mean(axis=1) for column in outcomes.columns("uav_m")]
    return [
        np.array([candidate.objective for candidate in report.search.candidates]),
        *(outcomes.energy[name].sum(axis=1) for name in ENERGIES_BY_DEVICE),
        *(outcomes.energy[name] for name in OTHER_ENERGIES),
        *map(outcomes.read, ("elapsed", "rounds", "local_iterations")),
        *(outcomes.columns("eta") or [np.full(count, np.nan)]),
        *np.reshape(places, (-1, 3, count)).mean(axis=0),
    ]
