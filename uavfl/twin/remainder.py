"""How far a mission has come, and the scenario of what is left of it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..model.parts.base import SMOOTHING
from ..model.plan import Plan
from ..scenario.tables import Deadline, Scenario, Schedule, Uav
from ..util.arrays import Flags, Floats, Indices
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
        self.plan = replace(plan, leg_s=None, served_by=None)
        """The standing plan, in actual values, for every slot and device."""
        self.served_by = np.ones(plan.power_w.shape, np.intp) if plan.served_by is None else plan.served_by.copy()
        self.leg_s = np.zeros(scenario.uav.slots + 1)
        """If the UAVs hover, the time of the leg to each waypoint, and then of the leg to the end."""
        self.round, self.elapsed = 0, 0.0
        self.here = np.array([craft.start for craft in crafts])
        """Where each UAV is."""
        self.serving = np.ones(len(crafts), bool)
        self.power_used = np.zeros(scenario.devices.count)
        """The sum over slots of each device's power, as far as they are flown."""
        self.turns, self._turn = np.zeros((2, scenario.devices.count))
        """In how many of the slots that are over each device has taken part, and in how much of the current one."""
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

    def advance(self, elapsed: float, active: Flags) -> None:
        """The next round begins, after one in which these devices were asked to take part."""
        slot = self.slot
        share = active / np.count_nonzero(self.slot_of == slot)
        self.power_used, self._turn = self.power_used + share * self.plan.power_w[slot], self._turn + share
        self.leg_s[slot] = 0
        self.round, self.elapsed = self.round + 1, elapsed
        if self.slot != slot:
            self.turns, self._turn = self.turns + self._turn, 0 * self._turn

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
    on, battery = state.online[:count], state.battery - margins.battery
    subset = Subset(whole, np.arange(progress.slot, whole.uav.slots), on, progress.serving)
    left, stated = subset.scenario(), whole.devices.battery
    allowance, power = whole.devices.mean_power * whole.uav.slots, state.power[:count][on]
    devices = replace(
        left.devices,
        position=state.position[on],
        min_cpu=left.devices.min_cpu * state.cpu[on],
        max_cpu=left.devices.max_cpu * state.cpu[on],
        min_power=left.devices.min_power * power,
        max_power=left.devices.max_power * power,
        mean_power=np.maximum(allowance - progress.power_used, SPENT * allowance)[on] / len(rounds),
        battery=np.maximum(battery[:count], SPENT * stated)[on],
    )
    uav = _under_way(progress, left.uav, hold)
    left = replace(
        left,
        uav=replace(uav, max_power=uav.max_power and uav.max_power * state.power[count + subset.uavs].min()),
        devices=devices,
        learning=replace(left.learning, rounds=float(rounds.sum())),
        deadline=deadline,
        schedule=left.schedule and Schedule(min(left.schedule.per_round, devices.count), 0),
        no_fly=() if hold else left.no_fly,
    )
    numbers: dict[str, Floats | float] = {
        "gain": state.gain[on],
        **{phase: np.exp(getattr(margins, phase)[on]) for phase in ("training", "upload", "download")},
        "rounds": rounds.astype(float),
        "unflown": progress.unflown,
        "per_metre": progress.crafts[0].joules_per_metre,
        "leg_s": progress.legs_of(left),
    }
    is_held = hold and uav.serve == "hovering" and uav.has_legs
    for place, index in enumerate(subset.uavs.tolist()):
        craft, path = progress.crafts[index], progress.waypoints[progress.slot :, index]
        numbers |= {f"home_{axis}_{place}": craft.home[i] for i, axis in enumerate("xyz")}
        if full := uav.battery:
            usable = battery[count + index] - reserve_of(whole, full) - _beyond_the_model(craft, path[-1])
            numbers[f"charge_{place}"] = max(usable / full, SPENT)
        if is_held and craft.loiter:
            route = np.vstack([progress.here[index], path, craft.home])[uav.start is None : None if uav.end else -1]
            course = Course(route, progress.legs_of(left))
            numbers[f"flown_{place}"] = np.maximum(craft.speeds(course)[0] * course.seconds, SMOOTHING)
    return subset, modelled(left, Held if is_held else Remaining, numbers)


def starting_at(uav: Uav, points: Floats | None) -> Uav:
    """With a start for each UAV, or with none."""
    if points is None:
        return replace(uav, start=None, starts=())
    starts = [(x, y, z) for x, y, z in points.tolist()]
    return replace(uav, start=starts[0][:2], start_height=starts[0][2], starts=tuple(starts) * (uav.count > 1))


def _under_way(progress: Progress, uav: Uav, hold: bool) -> Uav:
    here, path = progress.here[progress.serving], progress.waypoints[progress.slot :, progress.serving]
    if hold:
        is_there = uav.serve is None or (uav.serve == "hovering" and np.array_equal(here, path[0]))
        uav = replace(uav, path=path if uav.count > 1 else path[:, 0], max_step=None, separation=0.0)
        return starting_at(uav if uav.serve else replace(uav, end=None, ends=()), None if is_there else here)
    # The model excuses the leg of two UAVs that start too near, which they must not do by a rounding error alone.
    lacks = [uav.least_gap - math.dist(*pair) for pair in combinations(here, 2)]
    if slight := [lack for lack in lacks if 0 < lack < 1e-5 * uav.separation]:
        uav = replace(uav, separation=uav.separation - 2 * max(slight))
    is_bound = uav.serve or uav.max_step or uav.least_gap or progress.scenario.no_fly
    return starting_at(uav, here if is_bound else None)


def _beyond_the_model(craft: Craft, last: Floats) -> float:
    """The joules by which the real way home from the last waypoint exceeds the straight one."""
    if craft.uav.end and not craft.blocked(last, craft.home):
        return 0.0
    way = craft.way_home(last)
    return max(craft.joules(way) - craft.joules_per_metre * math.dist(last, craft.home), 0) if way else 0.0
