"""The assignments and routes to try next, the most promising first."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from ...model.assignments import loads
from ...model.parameters import ScenarioBatch
from ...model.structure import structure_of
from ...scenario.tables import Scenario
from ...util.arrays import Flags, Floats, Indices
from ..paths import path_toward, routes_over, usual_altitude
from ..tours import other_sides
from .prices import Prices, offsets
from .programme import allowed_links, cheapest
from .trials import Move, Trial

MORE_ROUTES, FORMATIONS = 4, 8
MOST_LINKS = 300
"""Exchanges are ranked among this many of the links in use, since their number grows with the square of that."""


class Moves:
    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self.scenario, self.rng, self.data = scenario, rng, ScenarioBatch([scenario])
        structure = structure_of(scenario)
        self.movable = not structure.path_pinned
        self.tied = self.movable and structure.has_legs and (structure.step_limit or structure.timed_legs)
        """Whether the order of the waypoints matters."""
        self.shares_band = scenario.uav.count > 1 and scenario.radio.access != "fdma"
        self.even_load = -(-scenario.devices_per_round // scenario.uav.count) if self.shares_band else None

    # Starts

    def fresh(self, served_by: Indices) -> Move:
        """With each waypoint over the devices that it serves."""
        paths = routes_over(self.data, served_by[..., None])
        return Move(served_by, paths.reshape(len(served_by), -1, 3))

    def spread_routes(self) -> Floats:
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
        return self._reachable(routes)

    def _nearest_uavs(self, stops: Floats) -> Indices:
        """For each UAV, the set of stops that lies nearest to its start, its end and its own devices."""
        from scipy.optimize import linear_sum_assignment

        scenario, centres = self.scenario, stops.mean(axis=1)
        cost = self.rng.uniform(0, 0.1 * scenario.area.side, (len(stops), len(stops)))
        for index, uav in enumerate(scenario.uav.each):
            own = [] if scenario.devices.uav is None else scenario.devices.position[scenario.devices.uav == index + 1]
            for point in (*filter(None, (uav.start, uav.end)), *own):
                cost[index] += np.hypot(*(centres - point[:2]).T)
        return np.asarray(linear_sum_assignment(cost)[1])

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

    def _reachable(self, routes: Floats) -> Floats:
        if not self.movable:
            return np.stack([data.pinned_path()[..., 0] for data in self.data.each_uav], axis=1)
        if self.scenario.area.size:
            routes[..., :2] = routes[..., :2].clip(*self.scenario.area.corners)
        each = [path_toward(data, routes[:, i, :, None], reach=0.95) for i, data in enumerate(self.data.each_uav)]
        return np.stack(each, axis=1)[..., 0]

    def on_routes(self, routes: Floats, prices: Prices, most: Indices | int | None, among: Flags | None = None) -> Move:
        """The cheapest assignment for these waypoints."""
        return Move(cheapest(self.scenario, prices.of_links(self.scenario, routes), most, among), routes)

    def settled(self, routes: Floats, prices: Prices, most: Indices | int | None) -> Move:
        """The same after steps that move each waypoint over its devices, as far as those cost less than solves."""
        # Without a schedule, and with the loads left free, such a step needs no linear programme.
        is_quick = not self.scenario.schedule
        steps = 3 if is_quick or routes.size * self.scenario.devices.count > 5000 else 1
        before = np.zeros(0, np.intp)
        for _ in range(steps * self.movable):
            move = self.on_routes(routes, prices, None if is_quick else most)
            if np.array_equal(before, move.served_by):
                break
            before, routes = move.served_by, self.fresh(move.served_by).routes
        return self.on_routes(routes, prices, most)

    # From a plan

    def reassigned(self, trial: Trial) -> Move:
        """The step of the usual method, with the multipliers' prices. Those hold only while the loads change little."""
        return self.on_routes(trial.routes, trial.prices, self._loads_near(trial))

    def _loads_near(self, trial: Trial) -> Indices | None:
        if not self.shares_band:
            return None
        now = loads(trial.served_by, self.scenario.uav.count)
        return np.asarray(now + 1 + now // 10)

    def exchanges(self, trial: Trial) -> Iterator[tuple[float, Move]]:
        """Each with its estimated change of the log objective: two devices swap their places, one is handed over to
        another UAV, or one takes another's turn."""
        scenario, served_by, prices = self.scenario, trial.served_by, trial.prices
        slot, device = served_by.nonzero()
        some = self.rng.permutation(len(slot))[:MOST_LINKS]
        slot, device = slot[some], device[some]
        uav, allowed = served_by[slot, device] - 1, allowed_links(scenario)
        cost, away = prices.of_links(scenario, trial.routes), offsets(scenario, trial.routes)
        # Each link pulls on its waypoint as a spring does. A waypoint that loses or gains a link yields to the change.
        stiffness = (cost - prices.fixed) * prices.exponent / (away**2).sum(axis=-1)
        pull = stiffness * (away[..., 0] + 1j * away[..., 1]) * self.movable
        held = (stiffness * (served_by[:, None] == np.arange(1, len(allowed) + 1)[:, None])).sum(axis=2)
        cost = np.where(allowed, cost, np.inf)

        def change(s: Indices, u: Indices, leaves: Indices | None, joins: Indices | None) -> Floats:
            totals = [
                sum(sign * its[s, u, k] for sign, k in ((-1, leaves), (1, joins)) if k is not None)
                for its in (cost, pull, stiffness)
            ]
            give = 0.35 if self.tied else 0.5
            return np.asarray(totals[0] - give * np.abs(totals[1]) ** 2 / (held[s, u] + totals[2] + 1e-9 * held.max()))

        s, u, k, everyone = slot[:, None], uav[:, None], device[:, None], np.arange(served_by.shape[1])
        replacing = change(s, u, k, everyone)
        is_free = served_by[slot] == 0
        swaps = np.where(is_free[:, device] | ((s == slot) & (u != uav)), replacing[:, device], np.inf)
        swaps = swaps + swaps.T + np.tril(np.full(swaps.shape, np.inf))
        others = np.arange(len(allowed))
        handovers = np.where(u != others, change(s, u, k, None) + change(s, others, None, k), np.inf)
        spare = np.count_nonzero(served_by, axis=0) > (scenario.schedule.min_slots if scenario.schedule else np.inf)
        estimates = np.hstack([swaps, handovers, np.where(is_free & spare[k], replacing, np.inf)])
        [possible] = np.isfinite(estimates.ravel()).nonzero()
        for place in possible[estimates.ravel()[possible].argsort()]:
            i, j = divmod(int(place), estimates.shape[1])
            moved = served_by.copy()
            moved[slot[i], device[i]] = 0
            if j < len(slot):
                moved[slot[j], device[j]] = 0
                moved[slot[i], device[j]], moved[slot[j], device[i]] = uav[i] + 1, uav[j] + 1
            elif j < len(slot) + len(others):
                moved[slot[i], device[i]] = j - len(slot) + 1
            else:
                moved[slot[i], j - len(slot) - len(others)] = uav[i] + 1
            yield estimates[i, j], Move(moved, trial.routes)

    def other_sides(self, trial: Trial) -> list[Move]:
        """Of each zone that a route touches."""
        is_own = np.eye(self.scenario.uav.count, dtype=bool)[..., None]
        return [
            Move(trial.served_by, np.where(is_own[index], path[:, None], trial.routes))
            for index, data in enumerate(self.data.each_uav if self.movable else ())
            for path in other_sides(data.scenarios[0], trial.routes[:, index])
        ]

    def other_routes(self, trial: Trial) -> list[Move]:
        """For the same assignment: with each waypoint over its devices, or near one of them, or past a zone."""
        served_by, moves = trial.served_by, [self.fresh(trial.served_by)]
        for _ in range(MORE_ROUTES * self.movable):
            draw = self.rng.random(served_by.shape) * (
                served_by[None] == np.arange(1, self.scenario.uav.count + 1)[:, None, None]
            )
            stops = self.scenario.devices.position[draw.argmax(axis=2).T, :2]
            routes, moved = trial.routes.copy(), draw.any(axis=2).T & (self.rng.random(stops.shape[:2]) < 0.7)
            routes[moved, :2] = stops[moved]
            moves.append(Move(served_by, self._reachable(routes)))
        return [*moves, *self.other_sides(trial)]

    def other_formations(self, trial: Trial) -> list[Move]:
        """For the same assignment, with each route shifted by about the separation. UAVs cannot pass each other."""
        uav = self.scenario.uav
        shifts = self.rng.normal(0, uav.least_gap, (FORMATIONS * self.movable, uav.count, 3)) * (1, 1, 0)
        return [Move(trial.served_by, self._reachable(trial.routes + shift)) for shift in shifts]

    def reroutes(self, trial: Trial) -> Iterator[Move]:
        """Stretches flown backwards, or traded between two UAVs. Those that make the routes shortest come first."""
        if not self.tied:
            return
        routes, count = trial.routes, self.scenario.uav.count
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
            if count == 1:
                served_by = trial.served_by.copy()
                served_by[stretch] = served_by[stretch][::-1]
                yield Move(served_by, moved)
            else:
                yield self.on_routes(moved, trial.prices, self._loads_near(trial))

    def kick(self, trial: Trial) -> Move:
        """A random change that is too large for a descent to undo."""
        prices, most = trial.prices, self._loads_near(trial)
        kinds = [self._relocated, self._shaken] * self.movable
        kinds += [self._reordered] * (self.tied and len(trial.routes) > 2)
        kind = self.rng.integers(len(kinds) + 1)
        if kind == len(kinds):
            cost = prices.of_links(self.scenario, trial.routes)
            return Move(
                cheapest(
                    self.scenario, cost * np.exp(self.rng.normal(0, self.rng.uniform(0.3, 0.7), cost.shape)), most
                ),
                trial.routes,
            )
        routes = self._reachable(kinds[kind](trial))
        level = prices._replace(crowding=prices.crowding.mean(keepdims=True))
        return self.settled(routes, level, self.any_loads())

    def _relocated(self, trial: Trial) -> Floats:
        """One or two waypoints go to devices that are dear to serve, and take their best places in the routes."""
        scenario, routes, prices = self.scenario, trial.routes.copy(), trial.prices
        dear = np.sqrt((prices.of_links(scenario, routes) - prices.fixed).min(axis=(0, 1)))
        for _ in range(self.rng.integers(1, 3)):
            slot, index = self.rng.integers(routes.shape[:2])
            stop = scenario.devices.position[self.rng.choice(len(dear), p=dear / dear.sum()), :2]
            routes[slot if scenario.schedule else slice(None), index, :2] = stop
            if self.tied and scenario.schedule:
                rest = np.delete(routes[:, index], slot, axis=0)
                points = self._with_ends(rest, index)
                away = np.nan_to_num(np.hypot(*(points - stop).T))
                detour = away[:-1] + away[1:] - np.nan_to_num(_lengths(points, points))
                routes[:, index] = np.insert(rest, detour.argmin(), routes[slot, index], axis=0)
        return routes

    def _shaken(self, trial: Trial) -> Floats:
        """Each waypoint moves by about the distance to its devices."""
        routes, (slot, device) = trial.routes.copy(), trial.served_by.nonzero()
        links = routes[slot, trial.served_by[slot, device] - 1] - self.scenario.devices.position[device]
        routes[..., :2] += self.rng.normal(0, links[:, :2].std(), routes[..., :2].shape)
        return routes

    def _reordered(self, trial: Trial) -> Floats:
        """One UAV flies a stretch backwards, or a slot earlier or later, even if that makes its route longer."""
        routes, index = trial.routes.copy(), self.rng.integers(self.scenario.uav.count)
        first, last = np.sort(self.rng.choice(len(routes), 2, replace=False))
        stretch, shift = routes[first : last + 1, index], self.rng.integers(-1, 2)
        stretch[:] = np.roll(stretch, shift, axis=0) if shift else stretch[::-1].copy()
        return routes

    def any_loads(self) -> int | None:
        """A limit on each UAV's devices: mostly near an even split, and at times none."""
        return self.even_load and int(self.even_load * (1 + self.rng.exponential(0.3)))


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
