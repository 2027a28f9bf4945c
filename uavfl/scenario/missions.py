"""Missions that cannot be flown as they are stated, whatever the plan."""

import math

import numpy as np

from ..util.errors import BadInput
from ..util.units import ROUNDING
from .inputs import Inputs
from .slips import FAR_M, on_other_map
from .tables import Scenario

TIGHTEST_CIRCLE_M = 10.0
"""The model makes turns free, which is far from true of a tighter circle."""


def refuse_unflyable_mission(inputs: Inputs, scenario: Scenario) -> None:
    uav = scenario.uav
    if 0 < uav.loiter_radius < TIGHTEST_CIRCLE_M * (1 - ROUNDING):
        raise BadInput(
            f"uav.loiter_radius: expected 0, or at least {TIGHTEST_CIRCLE_M:g} m, got {uav.loiter_radius:.9g} m; "
            "turns cost nothing in the model, which is far from true of a tighter circle"
        )
    heights = [pair for one in uav.each for pair in (("uav.start", one.start_height), ("uav.end", one.end_height))]
    for key, height in heights:
        if height < 0:
            raise BadInput(f"{key}: expected a height of 0 or more above the take-off level, got {height:.9g} m")
        if height and uav.serve is None:
            raise BadInput(
                f"{key}: a height needs uav.max_speed or propulsion.model, as climbing is free without them; "
                "give one of those, or leave out the height"
            )
    _refuse_misplaced_zones(scenario)
    if uav.serve == "hovering" and uav.has_legs:
        _refuse_empty_slots(scenario)
        if uav.max_speed is None and not (scenario.objective.counts_uav or uav.battery):
            minimise = scenario.objective.minimise
            cause = "objective.uav_weight is 0" if minimise == "energy" else f'objective.minimise is "{minimise}"'
            raise BadInput(
                f"{cause} and nothing limits the UAV's speed or energy, so its legs would take no time; give "
                "uav.max_speed or uav.battery"
            )


def _refuse_misplaced_zones(scenario: Scenario) -> None:
    """A fixed waypoint in a zone is left to the solve, so that a baseline in a study comes out as infeasible."""
    uav, area = scenario.uav, scenario.area
    for number, zone in enumerate(scenario.no_fly, 1):
        gap = float(np.hypot(*(scenario.devices.position[:, :2] - zone.centre).T).min())
        if gap - zone.radius > max(FAR_M, 2 * area.side):
            raise on_other_map(f"no_fly: entry {number}: the centre", gap, area)
        clearance = uav.clearance(zone)
        for key, point in (pair for one in uav.each for pair in (("uav.start", one.start), ("uav.end", one.end))):
            if point and (distance := math.dist(point, zone.centre)) < clearance * (1 - ROUNDING):
                raise BadInput(
                    f"{key} is {distance:,.6g} m from the centre of no_fly entry {number}; expected at least "
                    f"{clearance:,.6g} m, its radius{' plus uav.loiter_radius' * bool(uav.loiter_radius)}"
                )


def _refuse_empty_slots(scenario: Scenario) -> None:
    learning, slots = scenario.learning, scenario.uav.slots
    rounds = learning.rounds or (learning.eta and learning.whole_rounds(learning.eta))
    if learning.whole and rounds and rounds < slots:
        key = "learning.rounds" if learning.rounds else "learning.eta"
        raise BadInput(
            f"{key} gives fewer whole rounds than uav.slots, {rounds:,.0f} against {slots:,}, but a UAV that hovers "
            f'stays for a round or more at each waypoint; lower uav.slots, raise {key}, or set uav.serve = "flying"'
        )
