"""Where the UAV is, and when."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..model.plan import Plan
from ..util.arrays import Floats
from .outcome import Outcome
from .site import Site


class Timetable(NamedTuple):
    """An entry for the start, each waypoint and the end. There is one leg fewer than there are entries."""

    names: list[str]
    points_m: Floats
    stay_s: Floats
    rounds: Floats
    leg_s: Floats
    serve: str
    """Either "hovering" or "flying"; or "untimed", if the UAV moves but the scenario gives its legs no time."""

    @property
    def arrival_s(self) -> Floats:
        return np.append(0, np.cumsum(self.stay_s[:-1] + self.leg_s))

    @property
    def leg_m(self) -> Floats:
        return np.asarray(np.linalg.norm(np.diff(self.points_m, axis=0), axis=1))


def flights(site: Site, plan: Plan, outcome: Outcome) -> list[tuple[Site, Plan, Outcome]]:
    """For each UAV: the site, the plan and the outcome, with only its own ends, waypoints, speeds and power."""
    if plan.uav_m.ndim == 2:
        return [(site, plan, outcome)]

    def own(values: Floats | None, index: int) -> Floats | None:
        return None if values is None else values.reshape(-1, plan.uav_m.shape[1])[:, index]

    return [
        (
            site.of_uav(i),
            replace(plan, uav_m=plan.uav_m[:, i], downlink_power_w=own(plan.downlink_power_w, i)),
            replace(outcome, speed_m_s=own(outcome.speed_m_s, i), ground_speed_m_s=own(outcome.ground_speed_m_s, i)),  # type: ignore[arg-type]
        )
        for i in range(plan.uav_m.shape[1])
    ]


def timetable(site: Site, plan: Plan, outcome: Outcome) -> Timetable:
    """For one of the `flights`. Unless it hovers, the UAV passes each waypoint in the middle of its slot."""
    waypoints, rounds = plan.uav_m, outcome.slot_rounds
    slot_s = rounds * outcome.times.round_s
    first = _terminal(site.start_m, site.start_height_m, waypoints[0])
    last = _terminal(site.end_m, site.end_height_m, waypoints[-1])
    names = ["start"] * len(first) + [f"waypoint {i + 1}" for i in range(len(waypoints))] + ["end"] * len(last)
    ends = len(first), len(last)
    if plan.leg_s is not None or len(names) == 1:
        serve, stay_s, leg_s = "hovering", np.pad(slot_s, ends), np.zeros(0) if plan.leg_s is None else plan.leg_s
    else:
        serve, halves = "untimed" if plan.round_s is None else "flying", np.pad(slot_s / 2, ends)
        stay_s, leg_s = np.zeros(len(names)), halves[:-1] + halves[1:]
        stay_s[[0, -1]] = halves[[0, -1]]
    return Timetable(names, np.array([*first, *waypoints, *last]), stay_s, np.pad(rounds, ends), leg_s, serve)


def _terminal(point: tuple[float, ...] | None, height: float | None, nearest: Floats) -> list[tuple[float, ...]]:
    return [] if point is None else [(*point[:2], nearest[2] if height is None else height)]
