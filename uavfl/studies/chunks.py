"""Divide a study into chunks of about equal work.

The last digits of a result depend on what it is batched with, so only the design decides the chunks: no clock does.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..backend import DEFAULT, Options
from ..model.options import lacking
from ..model.structure import sizes_of, structure_of
from ..scenario.tables import Scenario
from ..solving import chunking
from ..solving.driver import check_solvable, multi_start, numerics
from .design import Case, Design

CHUNK_S = 1.0
"""The work in a chunk. More would share out badly and lose more when stopped, and less would waste the batching."""
MOST_POINTS = 1000

# Rough seconds for a cell, which is a slot and a device. They err on the high side, as small chunks cost little.
_ONE_START_S, _MANY_STARTS_S, _ONE_BY_ONE_S, _SEARCH_S = 5e-6, 1e-3, 1e-3, 2e-2
_SETTING_UP_S = 0.04
"""Of each point, on a backend that takes one at a time."""
_WORTH_A_TRIAL_S = 4.0


class Chunk(NamedTuple):
    """Points of one shape for one backend: all that a worker needs."""

    backend: str | None
    options: Options
    points: list[tuple[Case, int]]
    rows: list[int]
    """Their places in the table."""
    drawn: list[int]
    """The places among `points` of those whose whole results are kept, for the map of the schemes' paths."""
    kind: int
    """Chunks of one kind have the same backend and shape, and so take about as long for each point."""
    seconds: float
    """A guess."""


def point_seconds(cases: Sequence[Scenario], count: int, backend: str | None) -> float:
    """For `count` points of these cases, which have one shape."""
    structure, cells = structure_of(cases[0]), sizes_of(cases[0]).cells
    if structure.has_assignment:
        return max(_SEARCH_S * cells, CHUNK_S)
    needs_many = bool(lacking(structure, "convex" if structure.path_pinned else "one_start"))
    if not needs_many and structure.several_slots and count * cells * _MANY_STARTS_S > _WORTH_A_TRIAL_S:
        # Only a solve shows that a path has other optima, or no plan. Either takes a hundred times as long.
        with numerics():
            needs_many = max(multi_start([*dict.fromkeys((cases[0], cases[-1]))], None, None, None).starts) > 1
    pace = _MANY_STARTS_S / (1 if structure.several_slots else 4) if needs_many else _ONE_START_S
    pace *= 3 if structure.whole else 1
    return cells * pace if backend in (None, DEFAULT) else cells * (pace + _ONE_BY_ONE_S) + _SETTING_UP_S


def _by_cost(count: int, each_s: float, scenario: Scenario) -> int:
    """The most points in a chunk."""
    widest = max(part.stop - part.start for part in chunking.chunks(count, sizes_of(scenario)))
    return max(min(widest, MOST_POINTS, int(CHUNK_S / each_s)), 1)


def _as_first_released(count: int, backend: str | None, scenario: Scenario) -> int:
    """A folder that the first release began must be finished in the same chunks."""
    slots, devices = scenario.uav.slots, scenario.devices.count
    parts = chunking.equal_parts(count, max(1, 40_000 // (slots * max(devices, slots))))
    return min(max(part.stop - part.start for part in parts), 500 if backend in (None, DEFAULT) else 4)


def chunks_of(design: Design, *, as_first_released: bool = False) -> list[Chunk]:
    """A case that is the same in every draw has only its first row among them."""
    is_repeated = as_first_released or design.sampling.new_layouts
    layouts, drawn_rows, found = design.sampling.size, set(design.drawn_rows), list[tuple[int, Chunk]]()
    for place, (backend, options) in enumerate(design.backends.items()):
        for group in check_solvable(design.firsts, backend, options):
            counts = (layouts if is_repeated or design.cases[index].scheme.varies else 1 for index in group)
            points = [(index, layout) for index, count in zip(group, counts, strict=True) for layout in range(count)]
            first, kind = design.firsts[group[0]], len(found)
            each_s = point_seconds([design.firsts[index] for index in group], len(points), backend)
            most = (
                _as_first_released(len(points), backend, first)
                if as_first_released
                else _by_cost(len(points), each_s, first)
            )
            for rank, part in enumerate(chunking.equal_parts(len(points), most)):
                rows = [(index * len(design.backends) + place) * layouts + layout for index, layout in points[part]]
                its = [(design.cases[index], layout) for index, layout in points[part]]
                drawn = [at for at, row in enumerate(rows) if row in drawn_rows]
                found.append((rank, Chunk(backend, options, its, rows, drawn, kind, each_s * len(rows))))
    # Taking the kinds in turn shows a bad option at once, and gives an early measure of each one's speed.
    return [chunk for _, chunk in sorted(found, key=lambda pair: pair[0])]
