"""Keep the UAVs of a fleet apart, when they do not all fly the legs of one plan."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from ..model.parts.zones import least_distances
from ..scenario.tables import Scenario, Zone
from .courses import ALLOWED, Course, Craft
from .state import Command, Order

_SIDESTEPS = 1.05 * np.array([(math.cos(turn), math.sin(turn), 0) for turn in np.arange(8) * np.pi / 4])
_Way = tuple[Literal["return", "land"], Course]


class _Move(NamedTuple):
    course: Course
    is_final: bool = False
    """Whether the UAV's flight ends with it."""


class Traffic:
    """The UAVs that leave choose their ways first. Those that serve move on if they then can, and otherwise stay."""

    def __init__(self, scenario: Scenario, crafts: Sequence[Craft], command: Command) -> None:
        self._gap, self._crafts, self._command = scenario.uav.least_gap, crafts, command

    def orders(self, round_s: float) -> tuple[Order, ...]:
        """`round_s` is about how long the round will last."""
        command, orders = self._command, list(self._command.orders)
        servers = [uav for uav, order in enumerate(orders) if order.serves]
        wanted = dict(enumerate(map(self._move, orders)))
        if not self._are_apart(wanted, taking_off=command.round == 0):
            moves = wanted | {uav: _Move(Course.leg(orders[uav].toward.points[0])) for uav in servers}
            for uav, (status, way) in self._ways(moves, [uav for uav in wanted if uav not in servers]).items():
                orders[uav] = Order.leaving("land" if orders[uav].status == "land" else status, way)
            for group in (servers, *([uav] for uav in servers)):
                if self._are_apart(trial := moves | {uav: wanted[uav] for uav in group}, command.round == 0):
                    moves = trial
            for uav in servers:
                orders[uav] = orders[uav] if moves[uav] is wanted[uav] else self._staying(uav)
        if command.lands:
            since = (command.round_s or 0) / 2 or replace(command, orders=tuple(orders)).lead_s + round_s
            moves = {
                uav: _Move(one.route if one.serves else one.route.after(since), True) for uav, one in enumerate(orders)
            }
            for uav, (_, way) in self._ways(moves, [] if self._are_apart(moves) else servers).items():
                orders[uav] = orders[uav]._replace(route=way)
            return tuple(one._replace(onward=one.route.first) if one.serves else one for one in orders)
        ending = command.slot + 1 == self._crafts[0].uav.slots
        if not command.round_s and not self._are_apart({uav: _Move(orders[uav].onward, ending) for uav in servers}):
            orders = [one._replace(onward=Course.leg(one.toward.end)) if one.serves else one for one in orders]
        return tuple(orders)

    def _move(self, order: Order) -> _Move:
        if not order.serves:
            return _Move(order.route, True)
        return _Move(
            order.toward.then(order.onward) if self._command.round_s and not self._command.lands else order.toward
        )

    def _staying(self, uav: int) -> Order:
        here = self._command.orders[uav].toward.points[0]
        stay = Course.leg(here)
        waiting = Course.leg(here, here, (self._command.round_s or 0) / 2)
        return Order("serve", waiting, stay, self._crafts[uav].way_home(here) or stay)

    def _ways(self, moves: dict[int, _Move], leaving: list[int]) -> dict[int, _Way]:
        """A way for each of these in turn, which `moves` then holds. One that has yet to choose can always wait."""
        chosen: dict[int, _Way] = {}
        for place, uav in enumerate(leaving):
            others = {other: move for other, move in moves.items() if other != uav}
            waiting = others | {
                other: _Move(Course.leg(moves[other].course.points[0])) for other in leaving[place + 1 :]
            }
            trials = (
                (status, way)
                for status, way in self._options(uav, moves[uav].course, waiting)
                for traffic in (others, waiting)
                if all(self._is_clear(uav, _Move(way, True), *other) for other in traffic.items())
            )
            chosen[uav] = next(trials, ("return", moves[uav].course))
            moves[uav] = _Move(chosen[uav][1], True)
        return chosen

    def _options(self, uav: int, wanted: Course, others: dict[int, _Move]) -> Iterator[_Way]:
        """The wanted way, one around those that stay, either of them after a wait, and last a landing close by."""
        yield "return", wanted
        craft, here = self._crafts[uav], wanted.points[0]
        if self._command.orders[uav].status != "land":
            places = [move.course.end[:2] for move in others.values() if not move.is_final]
            radius = self._gap - craft.uav.loiter_radius
            zones = [Zone((x, y), radius) for x, y in places if math.dist((x, y), craft.home[:2]) > self._gap]
            wary = Craft(replace(craft.scenario, no_fly=(*craft.scenario.no_fly, *zones)), craft.start)
            ways = list(filter(None, [wanted, wary.way_home(here)]))
            yield from (("return", way) for way in ways[1:])
            longest = max((self._clocked(move.course).duration for move in others.values()), default=0)
            for wait in (
                (2 * self._gap / craft.cruise, longest / 2, longest) if craft.timed else range(1, int(longest) + 1)
            ):
                pause = Course.leg(here, here, wait) if craft.timed else craft.cruising([here] * (int(wait) + 1))
                yield from (("return", pause.then(way)) for way in ways)
        yield "land", craft.way_down(here)
        for aside in here + self._gap * _SIDESTEPS:
            if way := craft.way(here, aside, here[2]):
                yield "land", way.then(craft.way_down(aside))

    def _clocked(self, course: Course) -> Course:
        """Where legs take no time, the UAVs fly them in step."""
        return course if self._crafts[0].timed else Course(course.points, np.ones(len(course.seconds)))

    def _are_apart(self, moves: dict[int, _Move], taking_off: bool = False) -> bool:
        return all(self._is_clear(*one, *other, taking_off) for one, other in combinations(moves.items(), 2))

    def _is_clear(self, uav: int, move: _Move, other: int, its: _Move, taking_off: bool = False) -> bool:
        """Two that are already too near must not get nearer. Shared starts and homes excuse a leg, as in the model."""
        first, second = self._crafts[uav], self._crafts[other]
        courses, axes = [self._clocked(one.course) for one in (move, its)], 3 if first.timed else 2
        since, until = 0.0, max(course.duration for course in courses)
        if taking_off and first.uav.start and math.dist(first.start[:axes], second.start[:axes]) < self._gap:
            since = max(course.seconds[0] for course in courses)
        for course, one in zip(courses, (move, its), strict=True):
            if one.is_final and (course.end[2] <= 0 or not first.timed):  # It is on the ground from then on.
                until = min(until, course.duration * one.course.moves.any())
        if move.is_final and its.is_final and math.dist(first.home[:axes], second.home[:axes]) < self._gap:
            until = min(until, max(course.times[-2] for course in courses))
        if until <= since:
            return True
        times = np.unique(np.concatenate([course.times for course in courses]).clip(since, until))
        gaps = (courses[0].at(times) - courses[1].at(times)).T
        least = least_distances(gaps).min()
        return bool(least * ALLOWED >= min(self._gap, np.linalg.norm(gaps[:, 0])))
