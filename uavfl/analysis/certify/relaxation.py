"""The convex problem of a box: each distance may take any value that it has somewhere in the box."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...algebra.batch import Batch
from ...algebra.expression import Bound, Expression, Unknown, constant
from ...algebra.problem import Limit
from ...algebra.smoothing import smooth
from ...backend import DEFAULT, VIOLATION_TOLERANCE, Run
from ...model.formulation import Model, formulate
from ...model.options import lacking
from ...model.parameters import ScenarioBatch
from ...model.parts.base import DEVICE
from ...model.parts.declarations import part
from ...model.starts import start_on
from ...model.structure import structure_of
from ...scenario.tables import Scenario
from ...solving.candidates import points_of, run_backend, violation_at
from ...solving.feasibility import violation_runs
from ...util.arrays import Flags, Floats
from .boxes import Boxes, whole_space
from .cuts import DISTANCE, Cuts, cuts_from

ACCURATE = {"tolerance": 1e-10, "max_iterations": 60}
"""A cut is weaker by the remaining gradient times the variables' range, so the tolerance is tight."""
_ENDS = ("box.nearest", "box.farthest")


class BoxModel(Model):
    """The relaxed problem. It is convex in the logarithms of its variables, which include the distances."""

    @part
    def squared_distance(self) -> Expression:
        axes = self.per_slot | DEVICE
        nearest, farthest = (Bound(self.given(end, axes)) for end in _ENDS)
        return Unknown(DISTANCE, axes, nearest, farthest)

    @part
    def uav_x(self) -> Expression:
        """The waypoints are no variables here. The boxes themselves are kept within the step limit."""
        return constant(1)

    uav_y, uav_z = part(uav_x.func), part(uav_x.func)

    def _path_limits(self) -> Iterator[Limit]:
        yield from ()


def accurate_runs(batch: Batch, starts: Floats) -> Sequence[Run]:
    return run_backend(DEFAULT, batch, starts, ACCURATE)


def _relaxed(data: ScenarioBatch, original: Batch, boxes: Boxes) -> tuple[Batch, Floats]:
    """The problem of each box, and its start."""
    [scenario] = data.scenarios
    nearest, farthest = boxes.squared_distances(scenario.devices.position)
    # A cut holds at all distances, so these ends may be moved to suit the solver: away from 0 and from each other.
    ends = dict(zip(_ENDS, (np.maximum(nearest, 1e-9 * farthest), farthest * (1 + 1e-5)), strict=True))
    problem = smooth(formulate(structure_of(scenario)._replace(model=BoxModel)))
    batch = Batch(problem, original.sizes, original.take([0] * len(boxes)).parameters | ends, len(boxes))
    return batch, start_on(boxes.centre, data, batch)


def _violation_bounds(data: ScenarioBatch, batch: Batch, starts: Floats, boxes: Boxes) -> Floats:
    """Every plan in a box has a constraint whose logarithm is at least this."""
    return cuts_from(*violation_runs(DEFAULT, batch, starts, ACCURATE)).over(boxes, data.scenarios[0].devices.position)


def relax(data: ScenarioBatch, original: Batch, boxes: Boxes) -> tuple[Cuts, Flags]:
    """A cut for each box, and whether the box is proven to hold no valid plan."""
    batch, starts = _relaxed(data, original, boxes)
    runs = accurate_runs(batch, starts)
    excess = violation_at(batch, points_of(runs, batch))
    undecided = np.flatnonzero(~(excess <= VIOLATION_TOLERANCE))
    infeasible = np.zeros(len(boxes), bool)
    if len(undecided):
        least = _violation_bounds(data, batch.take(undecided), starts[:, undecided], boxes[undecided])
        infeasible[undecided] = least > 0
    return cuts_from(batch, runs), infeasible


def violation_bound(scenario: Scenario) -> float:
    """A lower bound on the log violation, on any path. It is minus infinity where the proof does not apply."""
    structure = structure_of(scenario)
    if structure.path_pinned or lacking(structure, "certifiable"):
        return -np.inf
    data, space = ScenarioBatch([scenario]), whole_space(scenario)
    return float(_violation_bounds(data, *_relaxed(data, data.batch(formulate(structure)), space), space)[0])
