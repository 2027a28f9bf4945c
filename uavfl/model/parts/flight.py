"""How long rounds and legs take.

A UAV that hovers flies each leg in a time of its own, and stays at each waypoint for the slot's rounds. One that serves
in flight passes each waypoint in the middle of its slot, so a leg has half of the slot at each of its ends.
"""

from collections.abc import Iterator

import numpy as np

from ...algebra.expression import (
    Bound,
    Expression,
    Positive,
    Unknown,
    constant,
    squared_distance,
    where,
)
from ...algebra.problem import Limit
from ...util.arrays import Floats
from .base import DEVICE, LEG, SLOT, SMOOTHING, Base, Reader, each_uav
from .declarations import part, variable
from .fleet import NO_TIME

USUAL_SPEED = 10.0
"""In m/s. It sets the scale of a leg's time, and its start."""
SHORTEST_LEG_S = constant(1e-5)


def _length(at: Reader) -> Floats:
    """The longest among the UAVs, which share the leg's time."""
    squared = each_uav(at, lambda own: own("leg_dx") ** 2 + own("leg_dy") ** 2 + own("leg_dz") ** 2)
    return np.asarray(np.sqrt(squared.max(axis=0) + SMOOTHING**2))


def _longest_work(at: Reader) -> Floats:
    return np.asarray(each_uav(at, lambda own: own("work_time")).max(axis=0))


def _exact_leg_time(at: Reader) -> Floats:
    """No less than the speed limit allows. Unless propulsion counts, a slower leg gains nothing."""
    return np.asarray(np.maximum(at("leg_time") * at("uav.speed_costs"), _length(at) * at("uav.least_pace")))


def _first_leg_time(at: Reader) -> Floats:
    """A little under the top speed, and with time for a short leg to grow."""
    speed = np.minimum(at("uav.top_speed"), 1.5 * USUAL_SPEED)
    return 1.1 * (_length(at) + 0.3 * at("hop")) / speed


class Flight(Base):
    @part
    def work_time(self) -> Expression:
        """Of a UAV's devices in a round. With FDMA each runs alone; otherwise each phase waits for the slowest."""
        download = [self.download_time] if self.structure.download else []
        if self.structure.access == "fdma":
            return self.if_served(sum(download, self.training_time + self.upload_time), NO_TIME).max(DEVICE)

        def slowest(phase: Expression) -> Expression:
            return (self.if_own(phase, NO_TIME) if DEVICE in phase.axes else phase).max(DEVICE)

        upload = self.upload_time
        uploads = self.if_own(upload).sum(DEVICE) if self.structure.access == "tdma" else slowest(upload)
        return sum(map(slowest, download), slowest(self.training_time) + uploads)

    longest_work = variable(
        SLOT,
        unit="s",
        about="the longest of the UAVs' rounds",
        field=None,
        when=lambda structure: structure.waits_for_uavs,
        start=lambda at: 2 * _longest_work(at),
        default=_longest_work,
        exact=_longest_work,
        reads=("uav.count",),
    )

    @part
    def busy_time(self) -> Expression:
        """What a round needs."""
        time = self.longest_work if self.structure.waits_for_uavs else self.work_time
        return time + self.given("learning.overhead_time") if self.structure.overhead_time else time

    @variable(
        SLOT,
        unit="s",
        symbol="T",
        field="round_s",
        when=lambda structure: structure.flying,
        start=lambda at: 1.5 * at("busy_time"),
        default=lambda at: at("busy_time"),
    )
    def round_time(self) -> Expression:
        """T_s. Where the UAV serves in flight, a round may last longer than it needs, to wait for the UAV."""
        return Unknown("round_time", self.per_slot) if self.structure.flying else self.busy_time

    @part
    def elapsed(self) -> Expression:
        in_rounds = self.over_rounds(self.round_time)
        return in_rounds + self.leg_time.sum(LEG) if self.structure.hovering else in_rounds

    @part
    def half_slot_time(self) -> Expression:
        return self.rounds_per_slot * self.round_time / 2

    @part
    def hop(self) -> Expression:
        """A typical length of a leg."""
        return self.given("area.side") / self.given("area.hops")

    @variable(
        LEG,
        unit="s",
        symbol="τ",
        field="leg_s",
        when=lambda structure: structure.hovering,
        start=_first_leg_time,
        exact=_exact_leg_time,
        reads=("uav.least_pace", "uav.speed_costs", "uav.count"),
    )
    def leg_time(self) -> Expression:
        """τ. In flight it is half of the slot at each end of the leg, and an end leg has a slot at only one."""
        if self.structure.hovering:
            if self.structure.path_pinned and not (self.structure.propulsion or self.structure.several_uavs):
                return self._squared_length(self.leg_dx, self.leg_dy, self.leg_dz) ** 0.5 / self.given("uav.max_speed")
            return Positive(
                Unknown("leg_time", LEG, Bound(SHORTEST_LEG_S), scale=self.hop / USUAL_SPEED, auxiliary=True)
            )
        halves = self.at_leg_start(self.half_slot_time) + self.at_leg_end(self.half_slot_time)
        if not (self.structure.start or self.structure.end):
            return halves
        return halves * where(self.given("legs.from_start") + self.given("legs.to_end"), 0.5, 1)

    @part
    def leg_speed(self) -> Expression:
        """For use in a constraint or a cost. Like a leg's length, it is never 0."""
        return self._squared_speed(self._squared_length(self.leg_dx, self.leg_dy, self.leg_dz)) ** 0.5

    @part
    def reported_speed(self) -> Expression:
        return self._squared_speed(squared_distance((self.leg_dx, self.leg_dy, self.leg_dz), (0, 0, 0))) ** 0.5

    def _time_and_speed_limits(self) -> Iterator[Limit]:
        structure = self.structure
        if structure.total_deadline:
            yield Limit("deadline.total", self.elapsed / self.given("deadline.total"))
        if structure.round_deadline:
            yield Limit("deadline.round", self.round_time / self.given("deadline.round"))
        if structure.flying:
            yield Limit("plan.round_s", self.busy_time / self.round_time, defines=True)
        for uav in self.uavs if structure.waits_for_uavs else ():
            yield Limit("the longest round", uav.work_time / self.longest_work, defines=True)
        for uav in self.uavs if structure.speed_limit and structure.has_legs else ():
            yield uav._speed_limit()

    def _speed_limit(self) -> Limit:
        top, time = self.given("uav.max_speed"), self.leg_time
        if self.structure.lengthened:
            squared = squared_distance((self.leg_flown, self.leg_dz), (0, 0))
        else:
            squared = self._squared_length(self.leg_dx, self.leg_dy, self.leg_dz)
        ratio = self._squared_speed(squared) / top**2
        # As with steps: the logarithm of the speed itself would have a deep well at 0.
        smooth = self._within(squared, top * time.argument) if isinstance(time, Positive) else (ratio + 1) / 2
        return Limit("uav.max_speed", smooth, self.reported_speed / top)
