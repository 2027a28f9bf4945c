"""No-fly zones, and the separation of UAVs. Both hold along whole legs.

A leg clears a ball if some point Q outside the ball has both ends of the leg beyond it, as seen from the centre.
The point of the leg that is nearest to the centre is the best such Q, and each leg has a variable for it. Two UAVs fly
their legs in the same time, so the gap between them also moves along a straight line, which must clear a ball.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from ...algebra.expression import Expression, squared_distance, where
from ...algebra.problem import Limit
from ...scenario.tables import Scenario, Uav
from ...util.arrays import Floats
from .base import LEG, Base, Reader
from .declarations import variable

_LIFT_M = 1e-4
_Line = Callable[[Reader], list[Floats]]
"""Gives the coordinates at which each leg begins, and then those at which it ends, as seen from the centre."""


def nearest_on_legs(begin: Floats, move: Floats) -> Floats:
    """The point of each leg that is nearest to the origin. The first axis holds the coordinates."""
    along = -(begin * move).sum(axis=0) / ((move**2).sum(axis=0) + 1e-30)
    return np.asarray(begin + along.clip(0, 1) * move)


def least_distances(points: Floats) -> Floats:
    """From the origin to each leg between points of the shape (coordinates, points, ...), or to a lone point."""
    begin, move = (points[:, :-1], np.diff(points, axis=1)) if points.shape[1] > 1 else (points, 0 * points)
    return np.asarray(np.linalg.norm(nearest_on_legs(begin, move), axis=0))


def distances_from_zones(scenario: Scenario, waypoints: Floats) -> Floats:
    """From each zone's centre to each leg of one UAV, or to a UAV that has none, in the shape (legs, zones)."""
    uav = scenario.uav
    route = np.array([point for point in (uav.start, *waypoints[:, :2].tolist(), uav.end) if point]).T[:, :, None]
    return least_distances(route - np.array([zone.centre for zone in scenario.no_fly]).T[:, None])


def terminal_gap(uav: Uav, key: str, one: int, other: int) -> Floats | None:
    """Between two UAVs' starts, or ends. None if they have none, or are so near there that the leg is excused."""
    points = uav.starts if key == "start" else uav.ends
    gap = np.subtract(points[one], points[other]) if points else None
    return gap if gap is not None and np.linalg.norm(gap) >= uav.least_gap else None


def gaps_between_uavs(uav: Uav, waypoints: Floats) -> Floats:
    """The least distance on each leg, for waypoints (slots, UAVs, 3), in the shape (legs, pairs of UAVs)."""
    pairs = []
    for one, other in combinations(range(uav.count), 2):
        gaps = waypoints[:, one] - waypoints[:, other]
        first, last = (terminal_gap(uav, key, one, other) for key in ("start", "end"))
        before, after = [gaps[0] if first is None else first], [gaps[-1] if last is None else last]
        pairs.append([*before * bool(uav.start), *gaps, *after * bool(uav.end)])
    return least_distances(np.array(pairs).T)


def _zone_line(zone: str, at: Reader) -> list[Floats]:
    return [at(f"leg_{end}_{axis}") - at(f"{zone}.{axis}") for end in ("start", "end") for axis in "xy"]


def _pair_line(pair: str, axes: str, at: Reader) -> list[Floats]:
    return [at(f"{pair}_{end}_{axis}") for end in ("start", "end") for axis in axes]


def _nearest_point(line: _Line, at: Reader) -> Floats:
    begin, end = np.split(np.array(np.broadcast_arrays(*line(at))), 2)
    nearest = nearest_on_legs(begin, move := end - begin)
    # A leg through the very centre must still take a side.
    nearest[:2] += 1e-10 * np.array([-move[1] + 1, move[0]])
    return nearest


def _nearest(line: _Line, axis: int, at: Reader) -> Floats:
    return np.asarray(_nearest_point(line, at)[axis])


def _outside(line: _Line, radius: str, axis: int, at: Reader) -> Floats:
    """The nearest point, moved out of the ball on the side where the leg passes."""
    nearest = _nearest_point(line, at)
    return np.asarray(nearest[axis] * np.maximum(0.9, 1.02 * at(radius) / np.linalg.norm(nearest, axis=0)))


class Zones(Base):
    def _zone_limits(self) -> Iterator[Limit]:
        for number in range(self.structure.no_fly):
            zone = f"no_fly.{number}"
            if self.structure.path_pinned:
                # The ratio stays finite for a path through the very centre.
                yield Limit("no_fly", self.given(f"{zone}.intrusion"))
                continue
            x, y, radius = self.given(f"{zone}.x"), self.given(f"{zone}.y"), f"{zone}.clearance"
            if self.structure.has_legs:
                ends = (self.leg_start_x - x, self.leg_start_y - y), (self.leg_end_x - x, self.leg_end_y - y)
                yield from self._clears("no_fly", zone, ends, partial(_zone_line, zone), radius)
            else:
                yield Limit("no_fly", self.given(radius) / squared_distance((self.uav_x, self.uav_y), (x, y)) ** 0.5)

    def _separation_limits(self) -> Iterator[Limit]:
        structure, key, radius = self.structure, "uav.separation", "uav.least_gap"
        # UAVs at one altitude may still take off from different heights.
        axes = "xy" if structure.altitude_pinned and not (structure.timed_legs or structure.path_pinned) else "xyz"
        # Two UAVs that must fly straight may meet, and the ratio must stay finite there.
        lift = [_LIFT_M] * bool(structure.fixed_routes)
        for one, other in combinations(self.uavs, 2) if structure.separation else ():
            pair = f"gap_{one.number}_{other.number}"
            gaps = {axis: getattr(one, f"uav_{axis}") - getattr(other, f"uav_{axis}") for axis in axes}
            if structure.has_legs:
                ends = [[self._gap_at(pair, end, axis, one, other) for axis in axes] for end in ("start", "end")]
                yield from self._clears(key, pair, ends, partial(_pair_line, pair, axes), radius, *lift)
            else:
                yield Limit(key, self.given(radius) / _squared(list(gaps.values())) ** 0.5)

    def _gap_at(self, pair: str, end: str, axis: str, one: Base, other: Base) -> Expression:
        """At one end of each leg. A leg that is excused has the gap of its waypoint at both ends."""
        at_end = self.at_leg_start if end == "start" else self.at_leg_end
        gap = at_end(getattr(one, f"uav_{axis}")) - at_end(getattr(other, f"uav_{axis}"))
        if getattr(self.structure, end):
            terminal = f"pairs.{one.number}.{other.number}.{end}"
            gap = where(self.given(f"legs.{terminal}"), self.given(f"{terminal}.{axis}"), gap)
        self._named[f"{pair}_{end}_{axis}"] = gap
        return gap

    def _clears(
        self, key: str, name: str, ends: Sequence[Sequence[Expression]], line: _Line, radius: str, *lift: float
    ) -> Iterator[Limit]:
        """`ends` are the two ends of each leg, as seen from the centre of the ball. A `lift` keeps them off it."""
        nearest = []
        for axis in range(len(ends[0])):
            exact, start = partial(_nearest, line, axis), partial(_outside, line, radius, axis)
            declaration = variable(
                LEG, unit="m", signed=True, field=None, start=start, default=exact, exact=exact, groups=("path",)
            )
            declaration.each_uav = bool(self.number)
            nearest.append(self._declare(f"{name}.nearest_{'xyz'[axis]}".replace(".", "_"), declaration))
        squared = _squared(nearest)
        for end in ends:
            yield Limit(key, (squared_distance(end, nearest) + squared) / _squared([*end, *lift]))
        yield Limit(key, self.given(radius) / squared**0.5)


def _squared(point: Sequence[Expression | float]) -> Expression:
    return squared_distance(point, [0] * len(point))
