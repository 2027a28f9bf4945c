"""The choices in a scenario that change the form of its Problem. Scenarios that share them share compiled code."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from ..algebra.axes import Sizes
from ..scenario.tables import Access, Scenario, Uav
from ..util.arrays import Floats
from ..util.units import ROUNDING
from .options import option

Freedom = Literal["capped", "ranged", "partly pinned", "pinned"]
"""Of a value that every device has: a cap alone, floors too, some devices fixed, or all."""

_BENIGN = {"convex": True, "certifiable": True, "one_start": True}
_ASSIGNED = "leaves a choice of who is served, for which there is no proof"
_FREEDOMS = ("capped", "ranged", "partly pinned", "pinned")


class Structure(NamedTuple):
    """Each field declares what is known about it while it is in use, which is when its value is true.

    A field that states nothing gets many starts, and `certify` refuses it by name.
    """

    several_slots: bool = option("uav.slots", **_BENIGN)
    access: Access = option("radio.access", **_BENIGN, values=("shared", "tdma", "fdma"))
    free_space: bool = option("radio.path_loss_exponent", **_BENIGN)
    """The path-loss exponent is 2, so no power need be taken."""
    path_pinned: bool = option("uav.path", **_BENIGN)
    altitude_pinned: bool = option("uav.altitude", **_BENIGN)
    unconfined: bool = option(
        "a UAV that is not confined",
        convex=True,
        certifiable=lambda s: s.path_pinned or not s.nearness_can_hurt,
        one_start=True,
        advice="may do best far from every device, with a floor on power on a shared band; give area.size",
    )
    step_limit: bool = option("uav.max_step", **_BENIGN)
    start: bool = option("uav.start", **_BENIGN)
    end: bool = option("uav.end", **_BENIGN)
    download: bool = option("learning.download", **_BENIGN)
    eta: Literal["free", "pinned", "counts given", "counts chosen"] = option(
        "learning.eta", **_BENIGN, values=("free", "pinned", "counts given", "counts chosen")
    )
    """Once whole counts have been chosen, η is only reported."""
    total_deadline: bool = option("deadline.total", **_BENIGN)
    round_deadline: bool = option("deadline.round", **_BENIGN)
    time_weight: bool = option("objective.time_weight", **_BENIGN)
    cpu: Freedom = option("devices.min_cpu", **_BENIGN, values=_FREEDOMS)
    power: Freedom = option(
        "devices.min_power",
        convex=True,
        certifiable=True,
        one_start=lambda s: not s.nearness_can_hurt,
        values=_FREEDOMS,
    )
    mean_power: bool = option("devices.mean_power", **_BENIGN)
    battery: bool = option("devices.battery", **_BENIGN)
    circuit_power: bool = option("devices.circuit_power", **_BENIGN)
    overhead_energy: bool = option("learning.overhead_energy", **_BENIGN)
    overhead_time: bool = option("learning.overhead_time", **_BENIGN)
    speed_limit: bool = option(
        "uav.max_speed",
        convex=True,
        certifiable=lambda s: (s.path_pinned and s.altitude_pinned) or not s.timed_legs,
        one_start=True,
        advice="ties the waypoints to the durations; pin the UAV, or use uav.max_step",
    )
    propulsion: bool = option(
        "propulsion",
        convex=lambda s: not s.timed_legs,
        certifiable=True,
        one_start=True,
        advice="makes a leg's energy non-convex in its duration; use one slot with no start or end",
    )
    in_flight: bool = option("uav.serve", **_BENIGN)
    """The UAV serves while it flies, and does not stop at the waypoints."""
    loiter: bool = option("uav.loiter_radius", **_BENIGN)
    no_fly: int = option(
        "no_fly",
        convex=lambda s: s.path_pinned or not s.has_legs,
        certifiable=lambda s: s.path_pinned,
        one_start=lambda s: s.path_pinned,
        advice="leaves a choice of sides; pin the UAV",
    )
    uav_battery: bool = option("uav.battery", **_BENIGN)
    uav_weight: Literal["none", "full", "given"] = option(
        "objective.uav_weight", **_BENIGN, values=("none", "full", "given")
    )
    sight: bool = option(
        "radio.environment or radio.los_a",
        convex=True,
        certifiable=lambda s: s.path_pinned,
        advice="makes the gain depend on the elevation too; pin the UAV",
    )
    fading: bool = option("radio.fading", **_BENIGN)
    free_shares: bool = option("radio.shares", **_BENIGN)
    broadcast: bool = option("radio.downlink", **_BENIGN)
    decode_order: tuple[int, ...] | None = option("radio.cancellation", **_BENIGN)
    """With cancellation, the devices from the first decoded to the last."""
    whole: bool = option(
        "learning.whole",
        convex=True,
        certifiable=lambda s: s.eta != "free",
        one_start=True,
        advice="leaves a choice among whole counts; give the counts, or pin learning.eta",
    )
    minimise: Literal["time", "worst-device"] | None = option("objective.minimise", convex=True, certifiable=True)
    """None for the energy."""
    several_uavs: int = option("uav.count", convex=True, advice=_ASSIGNED)
    """Their number, or 0 for a lone UAV."""
    straight: tuple[int, ...] = option("uav.max_step", **_BENIGN)
    """In a fleet whose path is not pinned, the UAVs that only a straight line takes to their ends."""
    separation: bool = option("uav.separation", advice="leaves a choice of sides")
    scheduled: bool = option("learning.devices_per_round", convex=True, advice=_ASSIGNED)
    model: type | None = option("a model of your own", advice="is not known to be convex once the waypoints are fixed")

    @property
    def nearness_can_hurt(self) -> bool:
        """On a shared band, a near device that cannot lower its power drowns the others."""
        return self.access == "shared" and self.power != "capped"

    @property
    def has_assignment(self) -> bool:
        return bool(self.several_uavs) or self.scheduled

    @property
    def fixed_routes(self) -> tuple[int, ...]:
        """The UAVs, from 1, whose way over the ground is not free."""
        return tuple(range(1, (self.several_uavs or 1) + 1)) if self.path_pinned else self.straight

    @property
    def waits_for_uavs(self) -> bool:
        """Whether each UAV's round has phases of its own, and the slot's round is the longest of them."""
        return bool(self.several_uavs) and self.access != "fdma"

    @property
    def counts_given(self) -> bool:
        return self.eta in ("counts given", "counts chosen")

    @property
    def has_legs(self) -> bool:
        return self.several_slots or self.start or self.end

    @property
    def hovering(self) -> bool:
        """Whether each leg takes a time of its own."""
        return self.timed_legs and not self.in_flight

    @property
    def flying(self) -> bool:
        """Whether the legs are flown during the rounds."""
        return self.timed_legs and self.in_flight

    @property
    def rounds_dealt(self) -> bool:
        """Whether each slot holds whole rounds."""
        return self.hovering and self.whole and self.counts_given and self.several_slots

    @property
    def lengthened(self) -> bool:
        """Whether the distance flown on each leg is a variable."""
        return self.has_legs and self.loiter

    @property
    def zigzags(self) -> bool:
        """Whether a UAV with time to spare can save power only by flying to and fro."""
        return self.flying and self.propulsion and not self.loiter

    @property
    def climbs(self) -> bool:
        """Whether the height that each leg gains is a variable."""
        return self.has_legs and self.propulsion and not self.altitude_pinned

    @property
    def timed_legs(self) -> bool:
        """Whether the UAV moves, and the time that this takes matters."""
        return self.has_legs and (self.speed_limit or self.propulsion)


def sizes_of(scenario: Scenario) -> Sizes:
    uav = scenario.uav
    return Sizes(uav.slots, scenario.devices.count, (uav.start is not None) + (uav.end is not None))


def structure_of(scenario: Scenario) -> Structure:
    return _structure_of(scenario.unmoved)


@lru_cache(maxsize=4)  # One solve asks many times.
def _structure_of(scenario: Scenario) -> Structure:
    uav, learning, devices = scenario.uav, scenario.learning, scenario.devices
    radio, objective, alone = scenario.radio, scenario.objective, devices.count == uav.count == 1
    straight = tuple(number for number, one in enumerate(uav.each, 1) if _has_no_slack(one))
    path_pinned = uav.path is not None or len(straight) == uav.count
    return Structure(
        several_slots=uav.slots > 1,
        # A lone device hears no interference, and the shared band's form would lose digits at a high SNR.
        access="tdma" if alone else radio.access,
        free_space=radio.path_loss_exponent == 2,
        path_pinned=path_pinned,
        altitude_pinned=uav.path is not None or uav.altitude is None or uav.altitude[0] == uav.altitude[1],
        unconfined=scenario.area.size is None,
        step_limit=uav.max_step is not None,
        start=uav.start is not None,
        end=uav.end is not None,
        download=learning.download is not None,
        eta=("counts given" if learning.eta is None else "counts chosen")
        if learning.local_factor is None
        else ("free" if learning.eta is None else "pinned"),
        total_deadline=scenario.deadline.total is not None,
        round_deadline=scenario.deadline.round is not None,
        time_weight=scenario.objective.time_weight > 0,
        cpu=_freedom(devices.min_cpu, devices.max_cpu),
        power=_freedom(devices.min_power, devices.max_power),
        mean_power=_any_finite(devices.mean_power),
        battery=_any_finite(devices.battery),
        circuit_power=bool(np.count_nonzero(devices.circuit_power)),
        overhead_energy=learning.overhead_energy > 0,
        overhead_time=learning.overhead_time > 0,
        speed_limit=uav.max_speed is not None,
        propulsion=scenario.propulsion is not None,
        in_flight=uav.serve == "flying",
        loiter=uav.loiter_radius > 0 and scenario.propulsion is not None,
        no_fly=len(scenario.no_fly),
        uav_battery=uav.battery is not None,
        uav_weight="none" if not objective.counts_uav else "full" if objective.uav_weight == 1 else "given",
        sight=radio.sight is not None,
        fading=radio.fading_margin != 1,
        free_shares=radio.free_shares and not alone,
        broadcast=radio.broadcast,
        decode_order=tuple(devices.decode_order.argsort(kind="stable").tolist())
        if radio.cancellation and not alone
        else None,
        whole=learning.whole,
        minimise=None if objective.minimise == "energy" else objective.minimise,
        several_uavs=uav.count if uav.count > 1 else 0,
        straight=() if path_pinned else straight,
        separation=uav.least_gap > 0,
        scheduled=scenario.schedule is not None,
        model=scenario.model,
    )


def _has_no_slack(uav: Uav) -> bool:
    """Whether only the straight line can reach the end. Its constraints have no multipliers, so it is fixed instead."""
    if uav.start is None or uav.end is None or uav.max_step is None:
        return False
    return math.dist(uav.start, uav.end) >= (uav.slots + 1) * uav.max_step * (1 - ROUNDING)


def _any_finite(caps: Floats) -> bool:
    return bool(caps[caps.argmin()] < math.inf)  # A fifth of the time of min(), which shows in a study.


def _freedom(floor: Floats, cap: Floats) -> Freedom:
    if not np.count_nonzero(floor):
        return "capped"
    pinned = np.count_nonzero(floor == cap)
    if pinned:
        return "pinned" if pinned == len(cap) else "partly pinned"
    return "ranged"
