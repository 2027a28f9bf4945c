"""The state of the physical system, whether true or believed, and the command for one round."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ..model.plan import Plan
from ..scenario.tables import Scenario
from ..util.arrays import Flags, Floats, Indices
from .courses import Course


@dataclass(frozen=True, eq=False)
class State:
    """Hardware delivers its setting times a factor. An array of sources has the devices, and then the UAVs."""

    cpu: Floats
    power: Floats
    """Of each source."""
    gain: Floats
    """The channel's gain over the model's."""
    position: Floats
    """Of each device."""
    online: Flags
    """Of each source."""
    battery: Floats
    """What is left of each source's, in joules. Infinite where there is no limit."""
    leak: Floats
    """The watts that each battery loses beyond the model."""
    uav_at: Floats | None = None
    """Where each UAV is. None stands for where its commands have led it."""

    @classmethod
    def nominal(cls, scenario: Scenario) -> State:
        devices, uav = scenario.devices, scenario.uav
        battery = np.append(devices.battery, [uav.battery or np.inf] * uav.count)
        each, sources = np.ones(devices.count), np.ones(len(battery))
        return cls(each, sources, each, devices.position, sources > 0, battery, 0 * sources)


class Margins(NamedTuple):
    """The logarithm of the factor by which a plan lets each phase of each device overrun, and what it holds back."""

    training: Floats
    upload: Floats
    download: Floats
    battery: Floats
    """In joules, for each source."""
    leak: Floats
    """In watts."""

    @classmethod
    def even(cls, scenario: Scenario, margin: float = 0) -> Margins:
        """Every round may take longer than planned by the fraction `margin`."""
        stretch = np.full(scenario.devices.count, np.log1p(margin))
        none = np.zeros(len(stretch) + scenario.uav.count)
        return cls(stretch, stretch, stretch, none, none)

    def scaled(self, share: float) -> Margins:
        return Margins(*(share * margin for margin in self))


class Order(NamedTuple):
    """What one UAV is to do."""

    status: Literal["serve", "return", "land"]
    toward: Course
    """One leg, from where it is to its waypoint."""
    onward: Course
    """One leg, from there to the next waypoint."""
    route: Course
    """The way home from the waypoint. For a UAV that leaves, the whole way from where it is."""

    @classmethod
    def leaving(cls, status: Literal["return", "land"], route: Course) -> Order:
        rest = Course(route.points[1:3], route.seconds[1:2]) if len(route.seconds) > 1 else Course.leg(route.end)
        return cls(status, route.first, rest, route)

    @property
    def serves(self) -> bool:
        return self.status == "serve"


@dataclass(frozen=True, eq=False)
class Command:
    """Rounds and slots count from 0 here, and from 1 in what users see."""

    round: int
    slot: int
    served_by: Indices
    """For each device, its UAV from 1, or 0 if it is not asked to take part."""
    settings: Plan | None
    """For this slot and the devices that take part, without the known deviations. None if there is no round."""
    orders: tuple[Order, ...]
    lands: bool = False
    """Whether the UAVs fly their routes after this round."""
    round_s: float | None = None
    """If they serve in flight, the shortest time that the round may last."""
    due_s: Floats | None = None
    """If the round is long enough for updates, the time from the command by which each device must have trained."""

    @property
    def active(self) -> Flags:
        return self.served_by > 0

    @property
    def lead_s(self) -> float:
        """From the command to the start of the round."""
        return 0.0 if self.round_s else max((one.toward.duration for one in self.orders if one.serves), default=0.0)

    def course(self, uav: int) -> Course:
        """What a UAV flies from this command to the next."""
        order = self.orders[uav]
        if not order.serves:
            return order.route
        return order.toward.then(order.route if self.lands else order.onward) if self.round_s else order.toward
