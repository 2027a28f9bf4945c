"""The assignments and routes to try next, the most promising first."""

from collections.abc import Iterator

import numpy as np

from ...model.assignments import links, loads
from ...scenario.tables import Scenario
from ...util.arrays import Flags, Floats, Indices
from ..paths import routes_over
from ..tours import other_sides
from .prices import Prices
from .programme import Programme
from .routes import Routes
from .trials import Move, Trial

MORE_ROUTES, FORMATIONS = 4, 8


class Moves:
    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        self.scenario, self.rng, self.routes = scenario, rng, Routes(scenario, rng)
        self.cheapest = Programme(scenario).cheapest
        self.shares_band = scenario.uav.count > 1 and scenario.radio.access != "fdma"
        self.even_load = -(-scenario.devices_per_round // scenario.uav.count) if self.shares_band else None

    # Starts

    def fresh(self, served_by: Indices) -> Move:
        """With each waypoint over the devices that it serves."""
        paths = routes_over(self.routes.data, served_by[..., None])
        return Move(served_by, paths.reshape(len(served_by), -1, 3))

    def on_routes(self, routes: Floats, prices: Prices, most: Indices | int | None, among: Flags | None = None) -> Move:
        """The cheapest assignment for these waypoints."""
        return Move(self.cheapest(prices.of_links(self.scenario, routes), most, among), routes)

    def settled(self, routes: Floats, prices: Prices, most: Indices | int | None) -> Move:
        """The same after steps that move each waypoint over its devices, as far as those cost less than solves."""
        # Without a schedule, and with the loads left free, such a step needs no linear programme.
        is_quick = not self.scenario.schedule
        steps = 3 if is_quick or routes.size * self.scenario.devices.count > 5000 else 1
        before = np.zeros(0, np.intp)
        for _ in range(steps * self.routes.movable):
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

    def other_sides(self, trial: Trial) -> list[Move]:
        """Of each zone that a route touches."""
        is_own = np.eye(self.scenario.uav.count, dtype=bool)[..., None]
        return [
            Move(trial.served_by, np.where(is_own[index], path[:, None], trial.routes))
            for index, data in enumerate(self.routes.data.each_uav if self.routes.movable else ())
            for path in other_sides(data.scenarios[0], trial.routes[:, index])
        ]

    def other_routes(self, trial: Trial) -> list[Move]:
        """For the same assignment: with each waypoint over its devices, or near one of them, or past a zone."""
        served_by, moves = trial.served_by, [self.fresh(trial.served_by)]
        for _ in range(MORE_ROUTES * self.routes.movable):
            draw = self.rng.random(served_by.shape)[:, None] * links(served_by, self.scenario.uav.count)
            stops = self.scenario.devices.position[draw.argmax(axis=2), :2]
            routes, moved = trial.routes.copy(), draw.any(axis=2) & (self.rng.random(stops.shape[:2]) < 0.7)
            routes[moved, :2] = stops[moved]
            moves.append(Move(served_by, self.routes.reachable(routes)))
        return [*moves, *self.other_sides(trial)]

    def other_formations(self, trial: Trial) -> list[Move]:
        """For the same assignment, with each route shifted by about the separation. UAVs cannot pass each other."""
        uav = self.scenario.uav
        shifts = self.rng.normal(0, uav.least_gap, (FORMATIONS * self.routes.movable, uav.count, 3)) * (1, 1, 0)
        return [Move(trial.served_by, self.routes.reachable(trial.routes + shift)) for shift in shifts]

    def reroutes(self, trial: Trial) -> Iterator[Move]:
        """A lone UAV takes the devices of a stretch along with its waypoints."""
        for moved, stretch in self.routes.rearranged(trial.routes):
            if self.scenario.uav.count == 1:
                served_by = trial.served_by.copy()
                served_by[stretch] = served_by[stretch][::-1]
                yield Move(served_by, moved)
            else:
                yield self.on_routes(moved, trial.prices, self._loads_near(trial))

    def kick(self, trial: Trial) -> Move:
        """A random change that is too large for a descent to undo."""
        prices, most = trial.prices, self._loads_near(trial)
        kinds = [self.routes.relocated, self.routes.shaken] * self.routes.movable
        kinds += [self.routes.reordered] * (self.routes.tied and len(trial.routes) > 2)
        kinds += [self.routes.traded] * (self.routes.tied and min(trial.routes.shape[:2]) > 1)
        kind = self.rng.integers(len(kinds) + 1)
        if kind == len(kinds):
            cost = prices.of_links(self.scenario, trial.routes)
            noise = self.rng.normal(0, self.rng.uniform(0.3, 0.7), cost.shape)
            return Move(self.cheapest(cost * np.exp(noise), most), trial.routes)
        routes = self.routes.reachable(kinds[kind](trial))
        level = prices._replace(crowding=prices.crowding.mean(keepdims=True))
        return self.settled(routes, level, self.any_loads())

    def any_loads(self) -> int | None:
        """A limit on each UAV's devices: mostly near an even split."""
        return self.even_load and int(self.even_load * (1 + self.rng.exponential(0.3)))
