"""Solve many assignments of one scenario in one batch. They differ only in their masks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...algebra.batch import Batch
from ...backend import DEFAULT
from ...model.assignments import masks
from ...model.formulation import formulate
from ...model.parameters import ScenarioBatch
from ...model.starts import start_on
from ...model.structure import structure_of
from ...scenario.tables import Scenario
from ...util.arrays import Floats, Indices
from ..candidates import multipliers_of, points_of, run_backend
from ..paths import path_of
from .prices import Prices, link_derivatives

TOLERANCE = 1e-4
"""Of a trial's log objective. The best trials are then solved in full."""
_OPTIONS = {"tolerance": TOLERANCE, "max_iterations": 40}


class Move(NamedTuple):
    """An assignment, and the waypoints (slots, UAVs, 3) from which to solve it."""

    served_by: Indices
    routes: Floats
    cutoff: float = math.inf
    """The score beyond which its trial is of no use."""

    @property
    def path(self) -> Floats:
        return self.routes.reshape(len(self.routes), -1)


@dataclass(frozen=True, eq=False)
class Trial:
    scenario: Scenario
    served_by: Indices
    routes: Floats
    score: float
    """The logarithm of the objective, or of the largest ratio to a constraint. Infinite if the run found no plan."""
    derivatives: Floats

    @property
    def move(self) -> Move:
        return Move(self.served_by, self.routes)

    @cached_property
    def prices(self) -> Prices:
        if self.score == math.inf:
            return Prices.by_path_loss(self.scenario)
        return Prices.at(self.scenario, self.served_by, self.routes, self.derivatives)


class Trials:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.data = scenario, ScenarioBatch([scenario])
        self.batch = self.data.batch(formulate(structure_of(scenario)))

    def posed(self, moves: Sequence[Move]) -> tuple[Batch, Floats]:
        """A member for each move, and its start."""
        self.data.served_by = np.stack([move.served_by for move in moves], axis=-1)
        many = self.batch.take([0] * len(moves))
        parameters = many.parameters | masks(many.parameters, self.data.served_by, self.scenario)
        batch = Batch(many.problem, many.sizes, parameters, many.members)
        paths = np.stack([move.path for move in moves], axis=-1)
        return batch, start_on(paths, self.data, batch)

    def solve(self, moves: Sequence[Move], *, for_violation: bool = False) -> list[Trial]:
        plain, starts = self.posed(moves)
        batch, starts = plain.relaxed_from(starts) if for_violation else (plain, starts)
        runs = run_backend(DEFAULT, batch, starts, _OPTIONS, cutoffs=np.array([move.cutoff for move in moves]))
        point = points_of(runs, batch)
        derivatives = link_derivatives(batch, point, multipliers_of(runs, batch))
        ends = path_of(plain, point[: plain.unknowns.size])
        objective, rows, _ = batch.values(point)
        scores = np.where((rows <= TOLERANCE).all(axis=0) & np.isfinite(objective), objective, math.inf).tolist()
        return [
            Trial(
                self.scenario,
                move.served_by,
                ends[..., i].reshape(move.routes.shape) if scores[i] < math.inf else move.routes,
                scores[i],
                derivatives[..., i].copy(),
            )
            for i, move in enumerate(moves)
        ]
