"""What one UAV flies: straight legs, what they take, and the way around the no-fly zones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..backend import VIOLATION_TOLERANCE
from ..model.parts.base import SMOOTHING
from ..model.rotor import least_power_speed, level_flight_power
from ..scenario.tables import Scenario
from ..solving.detours import depths, shortest, turning_points
from ..util.arrays import Flags, Floats

ALLOWED = 1 + 2 * VIOLATION_TOLERANCE
"""A solver's plan may pass a limit by this factor."""


@dataclass(frozen=True, eq=False)
class Course:
    """Straight legs, each at a steady speed. In the papers' model they take no time."""

    points: Floats
    """Shape (legs + 1, 3)."""
    seconds: Floats

    @classmethod
    def leg(cls, begin: ArrayLike, end: ArrayLike | None = None, seconds: float = 0.0) -> Course:
        """By default it goes nowhere."""
        return cls(np.array([begin, begin if end is None else end], float), np.array([seconds], float))

    @property
    def end(self) -> Floats:
        return np.asarray(self.points[-1])

    @property
    def moves(self) -> Floats:
        return np.asarray(self.points[1:] - self.points[:-1])

    @property
    def times(self) -> Floats:
        """At each point."""
        return np.concatenate([[0], self.seconds.cumsum()])

    @property
    def duration(self) -> float:
        return float(self.seconds.sum())

    @property
    def first(self) -> Course:
        return Course(self.points[:2], self.seconds[:1])

    def at(self, times: Floats | float) -> Floats:
        """It stays at its last point."""
        passed = self.times
        return np.stack([np.interp(times, passed, along) for along in self.points.T], axis=-1)

    def then(self, other: Course) -> Course:
        return Course(np.vstack([self.points, other.points[1:]]), np.concatenate([self.seconds, other.seconds]))

    def after(self, time: float) -> Course:
        """What is left by then."""
        ahead = self.times > time
        if not ahead.any():
            return Course.leg(self.end)
        return Course(np.vstack([self.at(time), self.points[ahead]]), np.diff(self.times[ahead], prepend=time))


class Craft:
    """One UAV of a scenario."""

    def __init__(self, scenario: Scenario, first_waypoint: Floats) -> None:
        self.scenario, self.uav = scenario, scenario.uav
        uav, craft = self.uav, scenario.propulsion
        self.timed = uav.serve is not None
        self.start = np.array([*uav.start, uav.start_height]) if uav.start else first_waypoint.copy()
        self.home = np.array([*uav.end, uav.end_height]) if uav.end else self.start
        """The end, or else the start, or else the first waypoint."""
        if not self.timed:
            self.start[2] = self.home[2] = first_waypoint[2]
        self.step = math.inf if uav.serve == "flying" else uav.max_step or math.inf
        self.loiter = least_power_speed(craft, uav.top_speed) if craft and uav.loiter_radius else 0.0
        speeds = np.linspace(uav.top_speed, 0, 400, endpoint=False)
        self.cruise = float(speeds[(self._watts(speeds) / speeds).argmin()])
        """The speed that goes farthest on a joule."""
        self.idle_watts, cruising_watts = self._watts(np.array([self.loiter, self.cruise])).tolist()
        self.joules_per_metre, self.flying_watts = cruising_watts / self.cruise, max(self.idle_watts, cruising_watts)

    def _watts(self, speeds: Floats) -> Floats:
        craft = self.scenario.propulsion
        return level_flight_power(craft, speeds**2) if craft else 0 * speeds

    def speeds(self, course: Course) -> tuple[Floats, Floats]:
        """Over the ground and upward. A UAV that may circle keeps as near to the speed of least power as it can."""
        east, north, up = course.moves.T / np.where(course.seconds > 0, course.seconds, np.inf)
        circling = np.minimum(self.loiter, np.sqrt(np.maximum(self.uav.top_speed**2 - up**2, 0)))
        return np.maximum(np.hypot(east, north), circling * (course.seconds > 0)), up

    def joules(self, course: Course, until: float | None = None, stays: bool = True) -> float:
        """For propulsion, up to a time or to the end. After its last leg the UAV stays aloft, or has landed."""
        if not (craft := self.scenario.propulsion):
            return 0.0
        ground, up = self.speeds(course)
        each = (self._watts(ground) + craft.weight * np.maximum(up, 0)) * course.seconds
        if until is None:
            return float(each.sum())
        flown = np.interp(until, course.times, np.concatenate([[0], each.cumsum()]))
        return float(flown + stays * self.idle_watts * max(until - course.duration, 0))

    def cruising(self, points: ArrayLike) -> Course:
        through = np.array(points, float)
        return Course(through, np.linalg.norm(np.diff(through, axis=0), axis=1) / self.cruise * self.timed)

    def blocked(self, begins: Floats, ends: Floats) -> Flags:
        """Whether each leg enters a zone. One that begins inside a zone must not go deeper."""
        begins, ends = begins[..., :2], ends[..., :2]
        if not self.scenario.no_fly:
            return np.zeros(np.broadcast_shapes(begins.shape, ends.shape)[:-1], bool)
        begins, ends = np.broadcast_arrays(begins, ends)
        at_first = np.maximum(depths(self.scenario, begins, begins) + 1e-12, ALLOWED - 1)
        return np.asarray((depths(self.scenario, begins, ends) > at_first).any(axis=0))

    def in_zone(self, point: Floats) -> bool:
        return bool(self.scenario.no_fly and depths(self.scenario, point[:2], point[:2]).max() > ALLOWED - 1)

    def way(self, begin: Floats, end: Floats, height: float) -> Course | None:
        """The shortest that clears the zones and keeps to `uav.max_step`, with any turns at this height."""
        turns = self._turns(begin[:2], end[:2]) if self.blocked(begin, end) else np.zeros((0, 2))
        if turns is None:
            return None
        points = [begin]
        for point in [*np.insert(turns, 2, height, axis=1), end]:
            steps = math.ceil(math.dist(points[-1][:2], point[:2]) / self.step / ALLOWED)
            points += list(np.linspace(points[-1], point, steps + 1)[1:]) if steps > 1 else [point]
        return self.cruising(points)

    def way_home(self, begin: Floats) -> Course | None:
        """It keeps its height until the last leg, and never crosses the site near the ground."""
        lowest = self.uav.heights[0]
        home = self.home if self.timed else np.append(self.home[:2], begin[2])
        way = self.way(begin, home, max(begin[2], lowest))
        is_low = max(begin[2], home[2]) < lowest / 2 and math.dist(begin[:2], home[:2]) > SMOOTHING
        if way and len(way.seconds) == 1 and is_low:
            return self.cruising([begin, np.append((begin + home)[:2] / 2, lowest), home])
        return way

    def way_down(self, begin: Floats) -> Course:
        return self.cruising([begin, np.append(begin[:2], min(begin[2], 0))])

    def _turns(self, begin: Floats, end: Floats) -> Floats | None:
        corners, between = self._corners
        nodes = np.vstack([begin, end, corners])
        lengths = np.pad(between, (2, 0), constant_values=np.inf)
        lengths[0], lengths[:, 1] = self._lengths(begin, nodes), self._lengths(nodes, end)
        if self.in_zone(begin) and np.isfinite(lengths[0, 2:]).any():  # Out of it first, by the nearest corner.
            lengths[0, lengths[0] > lengths[0, 2:].min()] = np.inf
        route = shortest(lengths, len(nodes))
        return nodes[route[1:-1]] if route else None

    @cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        corners = turning_points(self.scenario)
        return corners, self._lengths(corners[:, None], corners)

    def _lengths(self, begins: Floats, ends: Floats) -> Floats:
        return np.where(self.blocked(begins, ends), np.inf, np.linalg.norm(ends - begins, axis=-1))
