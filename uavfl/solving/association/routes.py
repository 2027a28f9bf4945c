"""Routes to start from, in the shape (slots, UAVs, 3): new ones, and changes to those of a plan."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from ...model.parameters import ScenarioBatch
from ...model.structure import structure_of
from ...scenario.tables import Scenario
from ...util.arrays import Floats, Indices
from ..paths import path_toward, usual_altitude
from .programme import Flow
from .trials import Trial

TRADES = 3
"""A trade between two UAVs is the shortest of this many random ones."""


class Routes:
    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self.scenario, self.rng, self.data = scenario, rng, ScenarioBatch([scenario])
        structure = structure_of(scenario)
        self.movable = not structure.path_pinned
        self.tied = self.movable and structure.has_legs and (structure.step_limit or structure.timed_legs)
        """Whether the order of the waypoints matters."""
        self._matching = Flow(np.ones((scenario.uav.count, 1, scenario.uav.count), bool), 1, 1)

    def spread(self) -> Floats:
        """Waypoints over devices that lie far apart, dealt to the UAVs by their bearing, and flown in a short order."""
        scenario, uav = self.scenario, self.scenario.uav
        positions, count = scenario.devices.position[:, :2], uav.slots * uav.count
        # Where every device takes part in every slot, a UAV has no reason to tour.
        stops = positions[_far_apart(positions, count if scenario.schedule else uav.count, self.rng)]
        stops = stops if scenario.schedule else stops.repeat(uav.slots, axis=0)
        angle = self.rng.uniform(0, np.pi)
        stops = stops[np.argsort(stops @ [np.cos(angle), np.sin(angle)])].reshape(uav.count, uav.slots, 2)
        routes = np.empty((uav.slots, uav.count, 3))
        routes[..., :2] = stops[self._nearest_uavs(stops)].swapaxes(0, 1)
        routes[..., 2] = usual_altitude(self.data)[0] if self.movable else 0
        for index in range(uav.count) if self.tied else ():
            routes[:, index] = routes[self._short_order(routes[:, index], index), index]
        return self.reachable(routes)

    def _nearest_uavs(self, stops: Floats) -> Indices:
        """For each UAV, the set of stops that lies nearest to its start, its end and its own devices."""
        scenario, centres = self.scenario, stops.mean(axis=1)
        cost = self.rng.uniform(0, 0.1 * scenario.area.side, (len(stops), len(stops)))
        for index, uav in enumerate(scenario.uav.each):
            own = [] if scenario.devices.uav is None else scenario.devices.position[scenario.devices.uav == index + 1]
            for point in (*filter(None, (uav.start, uav.end)), *own):
                cost[index] += np.hypot(*(centres - point[:2]).T)
        matched = self._matching.cheapest(cost[:, None], 1)
        assert matched is not None
        return np.asarray(matched[:, 0].argmax(axis=1))

    def _short_order(self, route: Floats, index: int) -> Indices:
        """By reversing stretches for as long as that shortens the route."""
        order = self.rng.permutation(len(route))
        between = _between(self._with_ends(route[order], index))
        while (change := _reversals(between)).min() < -1e-6:
            first, last = np.unravel_index(change.argmin(), change.shape)
            for along in (order, between[1:], between.T[1:]):
                along[first : last + 1] = along[first : last + 1][::-1].copy()
        return order

    def _with_ends(self, route: Floats, index: int) -> Floats:
        """An absent end is NaN."""
        uav = self.data.each_uav[index].scenarios[0].uav
        return np.vstack([uav.start or (np.nan, np.nan), route[:, :2], uav.end or (np.nan, np.nan)])

    def reachable(self, routes: Floats) -> Floats:
        if not self.movable:
            return np.stack([data.pinned_path()[..., 0] for data in self.data.each_uav], axis=1)
        if self.scenario.area.size:
            routes[..., :2] = routes[..., :2].clip(*self.scenario.area.corners)
        each = [path_toward(data, routes[:, i, :, None], reach=0.95) for i, data in enumerate(self.data.each_uav)]
        return np.stack(each, axis=1)[..., 0]

    def rearranged(self, routes: Floats) -> Iterator[tuple[Floats, slice]]:
        """With a stretch flown backwards, or traded between two UAVs, and that stretch. The shortest come first."""
        if not self.tied:
            return
        count = self.scenario.uav.count
        changes: list[tuple[float, tuple[Any, ...]]] = []
        for index in range(count):
            longer = _reversals(_between(self._with_ends(routes[:, index], index)))
            for first, last in zip(*np.triu_indices(len(routes), 1), strict=True):
                changes.append((longer[first, last], (index, None, first, last)))
        for one, other in combinations(range(count), 2):
            a, b = (self._with_ends(routes[:, index], index) for index in (one, other))
            crossed = np.nan_to_num(_lengths(a, b) + _lengths(b, a) - _lengths(a, a) - _lengths(b, b))
            for first, last in zip(*np.triu_indices(len(routes)), strict=True):
                changes.append((crossed[first] + crossed[last + 1], (one, other, first, last)))
        for _, (one, other, first, last) in sorted(changes, key=lambda change: change[0]):
            moved, stretch = routes.copy(), slice(first, last + 1)
            if other is not None:
                moved[stretch, [one, other]] = routes[stretch, [other, one]]
            else:
                moved[stretch, one] = routes[stretch, one][::-1]
            yield moved, stretch

    def relocated(self, trial: Trial) -> Floats:
        """One or two waypoints go to devices that are dear to serve, and take their best places in the routes."""
        scenario, routes, prices = self.scenario, trial.routes.copy(), trial.prices
        dear = np.sqrt((prices.of_links(scenario, routes) - prices.fixed).min(axis=(0, 1)))
        for _ in range(self.rng.integers(1, 3)):
            slot, index = self.rng.integers(routes.shape[:2])
            stop = scenario.devices.position[self.rng.choice(len(dear), p=dear / dear.sum()), :2]
            routes[slot if scenario.schedule else slice(None), index, :2] = stop
            if self.tied and scenario.schedule:
                routes[:, index] = self._replaced(routes[:, index], index, slot, routes[slot, index])[1]
        return routes

    def _replaced(self, route: Floats, index: int, slot: int, waypoint: Floats) -> tuple[float, Floats]:
        """The length and the route with a waypoint in place of that of `slot`, flown where it is the least detour."""
        rest = np.delete(route, slot, axis=0)
        points = self._with_ends(rest, index)
        away, legs = np.nan_to_num([np.hypot(*(points - waypoint[:2]).T), np.append(_lengths(points, points), 0)])
        detour = away[:-1] + away[1:] - legs[:-1]
        return legs.sum() + detour.min(), np.insert(rest, detour.argmin(), waypoint, axis=0)

    def traded(self, trial: Trial) -> Floats:
        """Two UAVs trade a waypoint each, which shifts those in between by a slot."""
        routes, (one, other) = trial.routes.copy(), self.rng.permutation(self.scenario.uav.count)[:2]
        ours, theirs = routes[:, one], routes[:, other]
        trades = [
            (self._replaced(ours, one, i, theirs[j]), self._replaced(theirs, other, j, ours[i]))
            for i, j in self.rng.integers(len(routes), size=(TRADES, 2))
        ]
        (_, ours[:]), (_, theirs[:]) = min(trades, key=lambda trade: trade[0][0] + trade[1][0])
        return routes

    def shaken(self, trial: Trial) -> Floats:
        """Each waypoint moves by about the distance to its devices."""
        routes, (slot, device) = trial.routes.copy(), trial.served_by.nonzero()
        links = routes[slot, trial.served_by[slot, device] - 1] - self.scenario.devices.position[device]
        routes[..., :2] += self.rng.normal(0, links[:, :2].std(), routes[..., :2].shape)
        return routes

    def reordered(self, trial: Trial) -> Floats:
        """One UAV flies a stretch backwards, or a slot earlier or later, even if that makes its route longer."""
        routes, index = trial.routes.copy(), self.rng.integers(self.scenario.uav.count)
        first, last = np.sort(self.rng.choice(len(routes), 2, replace=False))
        stretch, shift = routes[first : last + 1, index], self.rng.integers(-1, 2)
        stretch[:] = np.roll(stretch, shift, axis=0) if shift else stretch[::-1].copy()
        return routes


def _between(points: Floats) -> Floats:
    """From each point of a route to each other. An absent end is at no distance."""
    return np.asarray(np.nan_to_num(np.linalg.norm(points[:, None] - points, axis=-1)))


def _reversals(between: Floats) -> Floats:
    """By how much it lengthens a route to fly each stretch [first, last] of its waypoints backwards."""
    legs = np.diagonal(between, 1)
    return np.asarray(np.triu(between[:-2, 1:-1] + between[1:-1, 2:] - legs[:-1, None] - legs[1:], 1))


def _lengths(here: Floats, there: Floats) -> Floats:
    """From each point of one route to the next point of another."""
    return np.asarray(np.hypot(*(there[1:] - here[:-1]).T))


def _far_apart(positions: Floats, count: int, rng: np.random.Generator) -> list[int]:
    """As k-means++ does: each is drawn with a chance that grows with the squared distance from those before it."""
    chosen: list[int] = []
    squared = np.full(len(positions), np.inf)
    while len(chosen) < count:
        if not 0 < squared.sum() < np.inf:
            squared = np.full(len(positions), 1e100)
        chosen.append(int(rng.choice(len(positions), p=squared / squared.sum())))
        squared = np.minimum(squared, ((positions - positions[chosen[-1]]) ** 2).sum(axis=1))
    return chosen
