"""Branch and bound over the UAV's position, and the looser bound for a path."""

import math
from dataclasses import dataclass

import numpy as np

from ...algebra.batch import Batch
from ...backend import DEFAULT
from ...model.parameters import ScenarioBatch
from ...model.starts import start_on
from ...model.structure import structure_of
from ...solving.candidates import Candidate, best, evaluate_runs, run_backend
from ...solving.chunking import CHUNK_CELLS
from ...solving.paths import first_path, path_of
from ...util.arrays import Floats
from .boxes import Boxes, whole_space
from .cuts import cuts_from
from .relaxation import accurate_runs, relax

GAP = 5e-4
"""A box is closed once no plan in it can be lower than the best one by this fraction."""
MOST_BOXES = 20_000
MOST_CELLS = 3_000_000
"""Boxes × devices."""
BOXES_AT_ONCE = 256
FIRST_HALVINGS = 4
"""Larger boxes are seldom closed, so it does not pay to solve them."""
LOCAL_SOLVES, BOXES_PER_LOCAL_SOLVE = 4, 4
"""Each wave looks for a better plan from the centres of a few boxes. Small waves take turns at that."""
CLEARLY_LOWER = 1e-5
TILE_HALVINGS, MOST_TILE_CELLS = 10, 1_000_000


@dataclass(frozen=True, eq=False)
class Proof:
    log_bound: float
    """No valid plan has a lower log objective. Infinite if there is no valid plan."""
    candidate: Candidate
    """The best known candidate: the given one, unless the search found one that is clearly better."""
    boxes: int


def prove(data: ScenarioBatch, batch: Batch, candidate: Candidate) -> Proof:
    """Prove a lower bound for one scenario, given a candidate. Its model must be convex for fixed waypoints."""
    structure = structure_of(data.scenarios[0])
    if structure.path_pinned:
        runs = accurate_runs(batch, start_on(first_path(data), data, batch))
        return Proof(float(cuts_from(batch, runs).level[0]), _better(candidate, evaluate_runs(DEFAULT, batch, runs)), 1)
    return (_bound_path if structure.several_slots else _branch)(data, batch, candidate)


def _better(candidate: Candidate, rivals: list[Candidate]) -> Candidate:
    rival = best(rivals)
    return rival if rival.beats(candidate, by=CLEARLY_LOWER) else candidate


def _branch(data: ScenarioBatch, batch: Batch, candidate: Candidate) -> Proof:
    """The lowest boxes go first, in waves. A box keeps its parent's bound until it gets a higher one."""
    [scenario] = data.scenarios
    devices = scenario.devices.position
    budget = max(min(MOST_BOXES, MOST_CELLS // len(devices)), 1)
    at_once = max(min(BOXES_AT_ONCE, CHUNK_CELLS // len(devices)), 1)
    boxes = whole_space(scenario)
    for _ in range(FIRST_HALVINGS if budget >= 2**FIRST_HALVINGS else 0):
        boxes = boxes.halves().within_reach(scenario)
    bounds, solved, searched = np.where(boxes.empty[0], np.inf, -np.inf), 0, 0
    while solved < budget:
        enough = math.inf if candidate.status == "failed" else math.log(candidate.objective / (1 + GAP))
        order = bounds.argsort(kind="stable")
        count = min(int(np.count_nonzero(bounds < enough)), at_once, budget - solved)
        if not count:
            break
        wave, rest = order[:count], order[count:]
        cuts, infeasible = relax(data, batch, boxes[wave])
        reached = np.where(infeasible, np.inf, np.fmax(bounds[wave], cuts.over(boxes[wave], devices)))
        solved += count
        still_open = np.flatnonzero(reached < enough)
        due = min(LOCAL_SOLVES, math.ceil(solved / BOXES_PER_LOCAL_SOLVE) - searched)
        if len(lowest := wave[still_open[reached[still_open].argsort()[:due]]]):
            searched += len(lowest)
            candidate = _better(candidate, _solve_locally(data, batch, boxes[lowest].centre))
        # Cuts cost far less than solves, so each box is quartered and its own cut is tried on the parts.
        parts, parent = boxes[wave[still_open]].halves().halves().within_reach(scenario), np.tile(still_open, 4)
        of_parts = np.where(parts.empty[0], np.inf, np.fmax(reached[parent], cuts[parent].over(parts, devices)))
        closed = np.flatnonzero(reached >= enough)
        boxes = boxes[rest] + boxes[wave[closed]] + parts
        bounds = np.concatenate([bounds[rest], reached[closed], of_parts])
    return Proof(float(bounds.min()), candidate, solved)


def _solve_locally(data: ScenarioBatch, batch: Batch, paths: Floats) -> list[Candidate]:
    several = batch.take([0] * paths.shape[-1])
    return evaluate_runs(DEFAULT, several, run_backend(DEFAULT, several, start_on(paths, data, several)))


def _bound_path(data: ScenarioBatch, batch: Batch, candidate: Candidate) -> Proof:
    """Two cuts, from the whole space and from the plan's own path. Under a cut, each waypoint is placed on its own."""
    [scenario] = data.scenarios
    boxes = tiles = whole_space(scenario)
    if candidate.status != "failed":
        path = path_of(batch, candidate.run.point[:, None])
        boxes += Boxes(path, path)
    cuts, infeasible = relax(data, batch, boxes)
    for _ in range(min(TILE_HALVINGS, (MOST_TILE_CELLS // batch.sizes.cells).bit_length() - 1)):
        tiles = tiles.halves().within_reach(scenario)
    bounds = [
        cuts.level[i] + cuts[np.array([i])].sums_over(tiles, scenario.devices.position).min(axis=1).sum()
        for i in range(len(boxes))
    ]
    return Proof(math.inf if infeasible[0] else float(np.fmax.reduce([-np.inf, *bounds])), candidate, len(boxes))
