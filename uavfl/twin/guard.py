"""The hard limits. Every command passes through `guarded` before it leaves, whatever it does to a deadline."""

import math
from dataclasses import replace

import numpy as np

from ..model.plan import Plan
from ..scenario.tables import Scenario
from ..util.arrays import Flags, Floats
from .courses import ALLOWED, Course, Craft
from .mission import Mission
from .separation import Traffic
from .state import Command, Order


def guarded(mission: Mission, draft: Command) -> Command:
    """The nearest command within the speed, the step, the zones, the separation and the ranges of the settings."""
    scenario, orders = mission.scenario, tuple(map(_flyable, mission.crafts, draft.orders))
    if scenario.uav.least_gap:
        orders = Traffic(scenario, mission.crafts, replace(draft, orders=orders)).orders(mission.round_s[draft.round])
    settings = draft.settings and _within_ranges(scenario, draft.settings, draft.active)
    round_s = draft.round_s and max(draft.round_s, *(2 * one.toward.duration for one in orders if one.serves))
    return replace(draft, orders=orders, settings=settings, round_s=round_s)


def _within_ranges(scenario: Scenario, settings: Plan, on: Flags) -> Plan:
    devices, downlink, bands = scenario.devices, settings.downlink_power_w, settings.bandwidth_hz
    return replace(
        settings,
        cpu_hz=settings.cpu_hz.clip(devices.min_cpu[on], devices.max_cpu[on]),
        power_w=settings.power_w.clip(devices.min_power[on], devices.max_power[on]),
        downlink_power_w=None if downlink is None else downlink.clip(0, scenario.uav.max_power),
        bandwidth_hz=None if bands is None else bands / max(bands.sum() / scenario.radio.bandwidth, 1),
    )


def _flyable(craft: Craft, order: Order) -> Order:
    """A waypoint that no leg reaches gives way to the first point of the way there."""
    if order.status != "serve":
        return Order.leaving(order.status, _mended(craft, order.route, order.route.points[0]))
    toward = _mended(craft, order.toward, order.toward.points[0]).first
    route = order.route if np.array_equal(toward.end, order.toward.end) else craft.way_home(toward.end)
    route = _mended(craft, route or Course.leg(toward.end), toward.end)
    return Order("serve", toward, _mended(craft, order.onward, toward.end).first, route)


def _mended(craft: Craft, course: Course, begin: Floats) -> Course:
    """From this point through the course's others. It stops where zones leave no way on."""
    is_moved = not np.array_equal(begin, course.points[0])
    course = Course(np.vstack([begin, course.points[1:]]), course.seconds)
    moves, top = course.moves, craft.uav.top_speed
    lengths = np.linalg.norm(moves, axis=1)
    broken = craft.blocked(course.points[:-1], course.points[1:]) | (np.hypot(*moves.T[:2]) > craft.step * ALLOWED)
    broken[0] |= is_moved
    if not broken.any():
        return Course(course.points, np.maximum(course.seconds, lengths / top * craft.timed))
    parts = []
    for a, b, seconds, is_broken in zip(course.points, course.points[1:], course.seconds, broken, strict=False):
        height = float(np.clip(max(a[2], b[2]), *craft.uav.heights))
        part = craft.way(a, b, height) if is_broken else Course.leg(a, b, max(seconds, math.dist(a, b) / top))
        if part is None:
            break
        parts.append(part)
    points = np.vstack([begin, *(part.points[1:] for part in parts)])
    return (
        Course(points, np.concatenate([part.seconds for part in parts]) * craft.timed) if parts else Course.leg(begin)
    )
