"""Complete starting points, from waypoints alone or from a user's plan."""

import math
from itertools import combinations

import numpy as np

from ..algebra.batch import Batch
from ..algebra.expression import Expression, Parameter, Unknown
from ..algebra.problem import MARK, Variable
from ..util.arrays import Floats
from .parameters import ScenarioBatch
from .parts.base import axes_of
from .plan import Plan
from .structure import structure_of

SCATTER = 3.0
"""In a logarithm, so up to a factor of 20."""
SCATTERED_PAIRS = 4


def start_on(path: Floats, data: ScenarioBatch, batch: Batch) -> Floats:
    """Each variable at its declared start, for waypoints of the shape (slots, 3 × UAVs, members)."""
    paths = [path[:, first : first + 3] for first in range(0, path.shape[1], 3)]
    if "uav.least_gap" in batch.parameters:
        # A little more than the gap, since two UAVs at one place have no direction in which to part.
        gap = 1.05 * batch.parameters["uav.least_gap"][0, 0]
        for one, other in combinations(range(len(paths)), 2):
            paths[other] = _outside(paths[other], paths[one][:, 0], paths[one][:, 1], gap, other)
        # UAVs that can only fly straight can only part in height.
        structure = structure_of(data.scenarios[0])
        for level, number in enumerate(structure.fixed_routes):
            if level and not structure.altitude_pinned:
                (lowest, highest), paths[number - 1] = data["uav.altitude"], paths[number - 1].copy()
                paths[number - 1][:, 2] = lowest + (highest - lowest) * level / (len(paths) - 1)
    for zone in (f"no_fly.{number}" for number in range(len(data.scenarios[0].no_fly))):
        if f"{zone}.x" in batch.parameters:  # A pinned path has no use for it.
            x, y, radius = (batch.parameters[f"{zone}.{part}"][0, 0] for part in ("x", "y", "clearance"))
            paths = [_outside(one, x, y, radius) for one in paths]
    columns = np.concatenate(paths, axis=1)[:, :, None].swapaxes(0, 1)
    names = (variable.name for variable in batch.problem.source.fields["uav_m"])
    return _Start(data, batch, dict(zip(names, columns, strict=True))).completed()


def _outside(path: Floats, x: Floats, y: Floats, radius: Floats, bearing: float = 0) -> Floats:
    """With the waypoints in a circle moved to its edge. One at the very centre takes the bearing, in radians."""
    east, north = path[:, 0] - x + 1e-9 * math.cos(bearing), path[:, 1] - y + 1e-9 * math.sin(bearing)
    stretch = np.maximum(radius / np.hypot(east, north), 1)
    return np.stack([x + east * stretch, y + north * stretch, path[:, 2]], axis=1)


def start_at(plan: Plan, data: ScenarioBatch, batch: Batch) -> Floats:
    """The point of a plan, moved inside the variables' bounds. Values that the scenario fixes are not read."""
    given: dict[str, Floats] = {}
    for field, columns in batch.problem.source.fields.items():
        if (values := plan.get(field)) is not None:
            grid = np.reshape(values, (*batch.sizes.shape(columns[0].axes), len(columns), 1))
            given |= {variable.name: grid[:, :, i] for i, variable in enumerate(columns)}
    return start_with(given, data, batch)


def start_with(given: dict[str, Floats], data: ScenarioBatch, batch: Batch) -> Floats:
    """The same for every member at once, from each variable's values in the shape that `Batch.evaluate` gives."""
    return _Start(data, batch, given, with_defaults=True).completed()


def exact(point: Floats, batch: Batch) -> Floats:
    """The point with each variable that has an exact value, given the others, set to that value."""
    variables = [one for one in batch.problem.source.variables if one.exact and one.unknown]
    return _Start(None, batch, {}).made_exact(point, variables) if variables else point


class _Start:
    """A point that is filled in as it is read, since one variable's start may depend on another's."""

    def __init__(
        self, data: ScenarioBatch | None, batch: Batch, given: dict[str, Floats], with_defaults: bool = False
    ) -> None:
        self._data, self._batch, self._given, self._with_defaults = data, batch, given, with_defaults
        self._point = np.zeros((batch.unknowns.size, batch.members))
        blocks = zip(*map(batch.unknowns.split, (self._point, *batch.bounds)), strict=True)
        self._blocks = dict(zip(batch.problem.unknowns, blocks, strict=True))
        self._pending = {one.unknown: one for one in batch.problem.source.variables if one.unknown}
        self._values: dict[Expression, Floats] = {}

    def completed(self) -> Floats:
        for unknown in self._blocks:
            self._settle(unknown)
        return self._batch.tighten(self._point)

    def made_exact(self, point: Floats, variables: list[Variable]) -> Floats:
        """In the order of their declarations."""
        self._point[...], self._pending = point, {}
        for variable in variables:
            assert variable.exact and variable.unknown
            unknown = variable.unknown
            self._blocks[unknown][0][...] = self._batch.to_solver(unknown, variable.exact(self._read))
            self._values = {node: its for node, its in self._values.items() if unknown not in node.unknowns}
        return self._point

    def _read(self, name: str) -> Floats:
        """What one UAV does not have of its own, it shares with the others."""
        for key in (name, name.partition(MARK)[0]):
            if key in self._batch.parameters:
                return self._batch.parameters[key]
            if node := self._batch.problem.source.named.get(key):
                return self._value(node)
        assert self._data, f"{name} is not among the keys that the variable reads"
        return self._data.array(Parameter(name, axes_of(name)), self._batch.sizes)

    def _value(self, node: Expression) -> Floats:
        if node not in self._values:
            for unknown in node.unknowns:
                self._settle(unknown)
            [self._values[node]] = self._batch.evaluate([node], self._point)
        return self._values[node]

    def _settle(self, unknown: Unknown) -> None:
        if (variable := self._pending.pop(unknown, None)) is None:
            return
        value = self._given.get(variable.name)
        if value is None:
            value = np.asarray(((self._with_defaults and variable.default) or variable.start)(self._read))
        elif variable.in_use:
            value = np.where(value > 0, value, variable.start(self._read))
        value = value * self._value(variable.per) if variable.per else value
        block, lower, upper = self._blocks[unknown]
        seen = self._batch.to_solver(unknown, variable.to_solver(value) if variable.to_solver else value)
        if seen.size > block.size:  # A subclass has given the variable fewer axes than a plan has.
            seen = seen.mean(axis=tuple(axis for axis in (0, 1) if block.shape[axis] == 1), keepdims=True)
        block[...] = np.minimum(np.maximum(seen, lower), upper)


def scattered(point: Floats, batch: Batch) -> list[Floats]:
    """Starts with a point's waypoints and other values far from its own, for a problem that may not be convex there."""
    spread = batch.unknowns.join([0.0 if unknown.scale else SCATTER for unknown in batch.problem.unknowns], 1)[:, 0]
    if not (spread.any() and np.isfinite(point).all()):
        return []
    # The seed is fixed, so that a solve repeats. Each shift is also tried reversed, so every value goes both ways.
    shifts = spread * np.random.default_rng(0).uniform(-1, 1, (SCATTERED_PAIRS, len(point)))
    return [*(point + shifts), *(point - shifts)]
