"""The energy that a UAV must keep in order to come home. None of this needs a solver."""

import numpy as np

from ..util.arrays import Flags, Floats
from .courses import Course, Craft
from .physics import play
from .planner import Planner
from .remainder import Progress, reserve_of
from .state import Command, Margins, Order, State

ON_GROUND = 5.0
"""In metres of height."""
GAUGE_MARGIN = 0.02
"""The most that a plan keeps for a gauge's error on top of the reserve, as a fraction of the battery."""
_ROUNDING = 1e-4


def way_home(progress: Progress, uav: int, begin: Floats, slot: int) -> Course | None:
    """Around a zone, the plan's waypoints from this slot on may give a shorter way than the zone's corners."""
    craft = progress.crafts[uav]
    way = craft.way_home(begin)
    if craft.uav.end and craft.timed and craft.blocked(begin, craft.home):
        points = np.vstack([begin, progress.waypoints[slot:, uav], craft.home])
        along = craft.cruising(points[np.append(True, np.diff(points, axis=0).any(axis=1))])
        if not craft.blocked(points[:-1], points[1:]).any() and (not way or along.duration < way.duration):
            return along
    return way


def _left_after(progress: Progress, uav: int, way: Course, state: State) -> float:
    source = progress.scenario.devices.count + uav
    return float(state.battery[source] - progress.crafts[uav].joules(way) - state.leak[source] * way.duration)


def fits(progress: Progress, uav: int, way: Course, state: State, margins: Margins) -> bool:
    """A UAV in the air may spend the reserve on it. One on the ground is safer there, unless it would keep that."""
    source, scenario = progress.scenario.devices.count + uav, progress.scenario
    least = margins.battery[source]
    if progress.serving[uav] and way.points[0, 2] < ON_GROUND and way.duration:
        least += max(reserve_of(scenario, scenario.uav.battery or 0), margins.leak[source] * way.duration)
    return bool(_left_after(progress, uav, way, state) > least)


def takeoff_charge(craft: Craft, command: Command, order: Order) -> float | None:
    """For the craft to check on its own gauge, of which the twin may have heard nothing yet."""
    if command.round or not (order.serves and craft.uav.battery and craft.start[2] < ON_GROUND):
        return None
    return craft.joules(order.toward) + craft.joules(order.route) + reserve_of(craft.scenario, craft.uav.battery)


def spent(progress: Progress, state: State, full: Floats) -> list[int]:
    """The serving UAVs for which even the straight way home takes from the reserve. A solver is slow to prove that."""
    return [
        uav
        for uav, (craft, here) in enumerate(zip(progress.crafts, progress.here, strict=True))
        if progress.serving[uav]
        and np.isfinite(full[uav])
        and _left_after(progress, uav, craft.cruising([here, craft.home]), state)
        < reserve_of(craft.scenario, full[uav]) - GAUGE_MARGIN * full[uav]
    ]


def planning_margins(planner: Planner, margins: Margins, silent: Flags | None) -> Margins:
    """The reserve covers doubt about a UAV's battery, and the margin what it does not. `silent` flags the gauges."""
    progress, scenario = planner.progress, planner.mission.scenario
    if not (full := scenario.uav.battery):
        return margins
    battery, ahead = margins.battery.copy(), planner.mission.command_s[progress.round :]
    for uav, craft in enumerate(progress.crafts):
        source = scenario.devices.count + uav
        home = np.linalg.norm(progress.waypoints[progress.slot, uav] - craft.home) / craft.cruise
        blind = ahead.sum() if silent is not None and silent[uav] else min(ahead[0] + home, ahead.sum())
        # The last round can save almost nothing, so it must absorb the gauge's noise by a narrower margin.
        gauge = min(battery[source], GAUGE_MARGIN * full) * (1 if len(ahead) > 1 else 0.5)
        # A tenth more than `short_of_home` will ask, since the times are only those of the first plan.
        doubt = 1.1 * (battery[source] + margins.leak[source] * blind)
        battery[source] = max(gauge, doubt - reserve_of(scenario, full))
    return margins._replace(battery=battery)


def short_of_home(planner: Planner, command: Command, state: State, margins: Margins, full: Floats) -> int | None:
    """A UAV that could not come home after this command. `full` are the batteries' capacities."""
    mission, outlook, count = planner.mission, planner.outlook, len(state.cpu)
    if not np.isfinite(full).any():
        return None
    if command.settings is None:
        round_s, radio = float(mission.round_s[command.round]), 0.0
    elif outlook and outlook.round == command.round:
        round_s, radio = outlook.round_s, outlook.downlink_j
    else:
        played = play(mission.scenario, command, state)
        round_s, radio = played.seconds, float(played.drawn[count:].sum())
    for uav, (craft, order) in enumerate(zip(mission.crafts, command.orders, strict=True)):
        if not (order.serves and np.isfinite(full[uav])):
            continue
        source, course, home = count + uav, command.course(uav), order.route
        seconds = command.lead_s + max(round_s, command.round_s or 0)
        if command.round_s and command.lands:
            home = course.after(seconds)
        elif command.round_s:
            home = way_home(planner.progress, uav, course.at(seconds), command.slot + 1) or home
        used = craft.joules(course, seconds) + radio + state.leak[source] * seconds
        doubt = margins.battery[source] + margins.leak[source] * (seconds + home.duration)
        least = max(reserve_of(craft.scenario, full[uav]), doubt) - _ROUNDING * full[uav]
        if _left_after(planner.progress, uav, home, state) - used < least:
            return uav
    return None
