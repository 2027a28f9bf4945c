"""How far a mission has come, and the scenario of what is left of it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.parts.base import SMOOTHING
from ..model.plan import Plan
from ..scenario.tables import Deadline, Scenario
from ..util.arrays import Floats, Indices
from .courses import Course, Craft
from .models import Held, Remaining, modelled
from .state import Margins, State
from .subsets import Subset

SPENT = 1e-6
"""What stands for a time or an energy that has run out, as a fraction of the whole."""
RESERVE = 0.1
"""The default of `uav.reserve`, as a fraction of the battery."""


def reserve_of(scenario: Scenario, full: float) -> float:
    return RESERVE * full if scenario.uav.reserve is None else scenario.uav.reserve


class Progress:
    def __init__(self, scenario: Scenario, crafts: Sequence[Craft], slot_of: Indices, plan: Plan) -> None:
        self.scenario, self.crafts, self.slot_of = scenario, crafts, slot_of
        self.plan = replace(plan, leg_s=None)
        """The standing plan, in actual values, for every slot and device."""
        self.leg_s = np.zeros(scenario.uav.slots + 1)
        """If the UAVs hover, the time of the leg to each waypoint, and then of the leg to the end."""
        self.round, self.elapsed = 0, 0.0
        self.here = np.array([craft.start for craft in crafts])
        """Where each UAV is."""
        self.serving = np.ones(len(crafts), bool)
        self.power_used = np.zeros(scenario.devices.count)
        """The sum over slots of each device's power, as far as they are flown."""
        self.take_legs(plan, scenario)

    @property
    def slot(self) -> int:
        return int(self.slot_of[self.round])

    @property
    def rounds_left(self) -> Indices:
        """In the current slot and each that follows."""
        return np.bincount(self.slot_of[self.round :])[self.slot :]

    @property
    def unflown(self) -> Floats:
        """The same, as fractions of the slots."""
        return self.rounds_left / np.bincount(self.slot_of)[self.slot :]

    @property
    def waypoints(self) -> Floats:
        """In the shape (slots, UAVs, 3)."""
        return self.plan.uav_m.reshape(len(self.plan.uav_m), -1, 3)

    def take_legs(self, plan: Plan, left: Scenario) -> None:
        """From a plan for what is left."""
        if plan.leg_s is not None:
            self.leg_s[self.slot :] = np.pad(plan.leg_s, (int(left.uav.start is None), int(left.uav.end is None)))

    def advance(self, elapsed: float) -> None:
        """The next round begins."""
        self.power_used += self.plan.power_w[self.slot] / np.count_nonzero(self.slot_of == self.slot)
        self.leg_s[self.slot] = 0
        self.round, self.elapsed = self.round + 1, elapsed

    def divert(self, here: Floats, waypoints: Floats) -> None:
        """The UAVs fly this slot from and to other points, so the legs on both sides need the time for that."""
        path, slot = self.waypoints.copy(), self.slot
        self.here, path[slot] = here, waypoints
        self.plan = replace(self.plan, uav_m=path.reshape(self.plan.uav_m.shape))
        for uav in np.flatnonzero(self.serving).tolist():
            craft = self.crafts[uav]
            onward = path[slot + 1, uav] if slot + 1 < len(path) else craft.home
            seconds = craft.cruising([here[uav], waypoints[uav], onward]).seconds
            self.leg_s[slot : slot + 2] = np.maximum(self.leg_s[slot : slot + 2], seconds)

    def legs_of(self, left: Scenario) -> Floats:
        """The times of those legs that what is left has. In the model even a leg of no length takes some."""
        legs = self.leg_s[self.slot :][left.uav.start is None : None if left.uav.end else -1]
        return np.asarray(np.maximum(legs, 2 * SMOOTHING / left.uav.top_speed))


def remainder(
    progress: Progress, state: State, margins: Margins, deadline: Deadline, hold: bool = False
) -> tuple[Subset, Scenario]:
    """What is left, for the devices that are online. A plan holds actual values, so caps move with the factors.

    With `hold`, the route is the standing plan's. Whether its legs can be flown is then left to the guard.
    """
    whole, count, rounds = progress.scenario, progress.scenario.devices.count, progress.rounds_left
    on = state.online[:count]
    subset = Subset(whole, np.arange(progress.slot, whole.uav.slots), on)
    left, stated = subset.scenario(), State.nominal(whole).battery
    battery = state.battery - margins.battery
    [craft], [here], path = progress.crafts, progress.here, progress.waypoints[progress.slot :, 0]
    if whole.uav.battery:
        battery[count] -= reserve_of(whole, whole.uav.battery) + _beyond_the_model(craft, path[-1])
    battery = np.where(np.isinf(stated), np.inf, np.maximum(battery, SPENT * stated))
    allowance, power = whole.devices.mean_power * whole.uav.slots, state.power[:count][on]
    devices = replace(
        left.devices,
        position=state.position[on],
        min_cpu=left.devices.min_cpu * state.cpu[on],
        max_cpu=left.devices.max_cpu * state.cpu[on],
        min_power=left.devices.min_power * power,
        max_power=left.devices.max_power * power,
        mean_power=np.maximum(allowance - progress.power_used, SPENT * allowance)[on] / len(rounds),
        battery=battery[:count][on],
    )
    uav = replace(
        left.uav,
        max_power=left.uav.max_power and left.uav.max_power * state.power[count],
        battery=left.uav.battery and battery[count],
    )
    is_bound = craft.timed or (not hold and bool(uav.max_step or whole.no_fly))
    is_there = hold and whole.uav.serve != "flying" and np.array_equal(here, path[0])
    x, y, height = here.tolist()
    uav = replace(uav, start=(x, y) if is_bound and not is_there else None, start_height=height * craft.timed)
    if hold:
        uav = replace(uav, path=path, max_step=None, end=uav.end if craft.timed else None)
    learning = replace(left.learning, rounds=float(rounds.sum()))
    left = replace(left, uav=uav, devices=devices, learning=learning, deadline=deadline)
    numbers: dict[str, Floats | float] = {
        "gain": state.gain[on],
        **{phase: np.exp(getattr(margins, phase)[on]) for phase in ("training", "upload", "download")},
        "rounds": rounds.astype(float),
        "unflown": progress.unflown,
        "per_metre": craft.joules_per_metre,
        **{f"home_{axis}": craft.home[i] for i, axis in enumerate("xyz")},
    }
    if hold and uav.serve == "hovering" and uav.has_legs:
        route = np.vstack([here, path, craft.home])[uav.start is None : None if uav.end else -1]
        course = Course(route, progress.legs_of(left))
        numbers |= {"leg_s": course.seconds, "flown": np.maximum(craft.speeds(course)[0] * course.seconds, SMOOTHING)}
        return subset, modelled(replace(left, no_fly=()), Held, numbers)
    return subset, modelled(replace(left, no_fly=()) if hold else left, Remaining, numbers)


def _beyond_the_model(craft: Craft, last: Floats) -> float:
    """The joules by which the real way home from the last waypoint exceeds the straight one."""
    if craft.uav.end and not craft.blocked(last, craft.home):
        return 0.0
    way = craft.way_home(last)
    return max(craft.joules(way) - craft.joules_per_metre * math.dist(last, craft.home), 0) if way else 0.0
