"""What each link would cost, estimated from the multipliers of one solve. It only ranks the moves of the search.

The derivatives of the Lagrangian give, for each link in use, what its training costs, what its transmission costs, and
how that grows with the distance. The part of a transmission's cost that does not grow with the distance is what it
takes from the UAV's other devices: their time with TDMA, and their SINR on a shared band.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...algebra.axes import Axes
from ...algebra.batch import Batch
from ...algebra.calculus import Calculus
from ...algebra.expression import Expression, Parameter, Product, Select, SquaredDistance
from ...algebra.graph import walk
from ...algebra.smoothing import SmoothProblem
from ...algebra.tracing import Stage
from ...model.assignments import links
from ...model.parts.fleet import NEGLIGIBLE
from ...scenario.tables import Scenario
from ...util.arrays import Floats, Indices

_LINK = Axes.SLOT | Axes.DEVICE
_FLOOR = 0.1
"""A device that does not set a maximum has no price. It gets this part of the mean, so that it stays near its UAV."""


def link_derivatives(batch: Batch, point: Floats, multipliers: Floats) -> Floats:
    """By the logarithms of each link's training, transmission and squared distance: (3, slots, devices, members)."""
    _, following = batch.run(_code(batch.problem), point)
    shape = (*batch.sizes.shape(_LINK), batch.members)
    return np.array([np.broadcast_to(its, shape) for its in following(batch.rows.operands(multipliers))[0]])


@lru_cache(maxsize=64)
def _code(problem: SmoothProblem) -> Stage:
    calculus = Calculus(problem)
    multipliers = [calculus.tape.input(row.axes) for row in problem.rows]
    adjoints = calculus.adjoints(multipliers)
    nodes = [node for node in problem.nodes if node.varies and Axes.DEVICE in node.axes]
    in_sums = [node for node in nodes if _is_masked_term(node)]
    training = [node for node in in_sums if _reads(node, "devices.cycles")]
    kinds = training, [node for node in in_sums if node not in training], [*filter(_is_distance, nodes)]
    return calculus.compile([], ([multipliers], [calculus.tape.total(adjoints[node] for node in its) for its in kinds]))


def _is_masked_term(node: Expression) -> bool:
    return isinstance(node, Select) and isinstance(other := node.otherwise, Product) and other.coefficient == NEGLIGIBLE


def _is_distance(node: Expression) -> bool:
    return isinstance(node, SquaredDistance)


def _reads(node: Expression, key: str) -> bool:
    return any(isinstance(leaf, Parameter) and leaf.name == key for leaf in walk([node]))


def offsets(scenario: Scenario, routes: Floats) -> Floats:
    """From each device to each waypoint, in the shape (slots, UAVs, devices, 3)."""
    return np.asarray(routes[:, :, None] - scenario.devices.position)


class Prices(NamedTuple):
    """A link costs fixed + weight · crowding · distance^exponent."""

    fixed: Floats
    weight: Floats
    """One of each for each device."""
    crowding: Floats
    """Shape (slots, UAVs, 1)."""
    exponent: float

    @classmethod
    def by_path_loss(cls, scenario: Scenario) -> "Prices":
        """As the usual method has them."""
        ones = np.ones(scenario.devices.count)
        return cls(0 * ones, ones, np.ones((1, 1, 1)), scenario.radio.path_loss_exponent)

    @classmethod
    def at(cls, scenario: Scenario, served_by: Indices, routes: Floats, derivatives: Floats) -> "Prices":
        own = links(served_by, scenario.uav.count)
        training, link, by_distance = np.maximum(derivatives, 0) * (served_by > 0)
        radiated = by_distance / (scenario.radio.path_loss_exponent / 2)
        link = np.maximum(link, radiated)
        if not 0 < radiated.sum() < np.inf:
            return cls.by_path_loss(scenario)
        growth = 1.0 if scenario.radio.access == "fdma" else max(radiated.sum() / link.sum(), 0.2)
        crowding = (own * (link - radiated)[:, None]).sum(axis=2, keepdims=True)
        crowding /= np.maximum(own.sum(axis=2, keepdims=True), 1)
        crowding = (crowding + _FLOOR * crowding.mean() + 1e-300) ** (1 - growth)
        exponent, turns = growth * scenario.radio.path_loss_exponent, own.sum(axis=(0, 1))
        loss = (own * crowding * np.linalg.norm(offsets(scenario, routes), axis=-1) ** exponent).sum(axis=(0, 1))
        weight = np.where(turns, link.sum(axis=0) / (loss + 1e-300), link.sum() / loss.sum())
        # Training costs more with more data. That is all that is known of a device that never takes part.
        size = scenario.devices.capacitance * scenario.devices.cycles**3
        fixed = np.where(turns, training.sum(axis=0) / np.maximum(turns, 1), size * training.sum() / (size @ turns))
        return cls(fixed, weight + _FLOOR * link.sum() / loss.sum(), crowding, exponent)

    def of_links(self, scenario: Scenario, routes: Floats) -> Floats:
        """In the shape (slots, UAVs, devices)."""
        squares = offsets(scenario, routes) ** 2
        squared = squares[..., 0] + squares[..., 1] + squares[..., 2]
        return np.asarray(self.fixed + self.weight * self.crowding * squared ** (self.exponent / 2))
