"""Rows of a summary that need only a plan and its outcome, in readable units."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..model.plan import Plan
from ..model.replay import Totals
from ..scenario.checks import MOST_CHECKS
from ..util.arrays import Flags, Floats
from ..util.objective import ENERGY, ObjectiveKind
from ..util.text import counted
from ..util.units import Dimension, format_quantity
from .outcome import Outcome
from .site import Site
from .timetable import Timetable, flights, timetable

Row = tuple[str, str]
_SAME_PLACE_M = 1.0
"""The best plan often hovers at one point. Its waypoints then lie centimetres apart, and those legs mean nothing."""


def check_rows(checks: Sequence[str]) -> list[Row]:
    more = [f"and {len(checks) - MOST_CHECKS:,} more"] * (len(checks) > MOST_CHECKS)
    return [("Check", check) for check in (*checks[:MOST_CHECKS], *more)]


def check_lines(checks: Sequence[str]) -> list[str]:
    """For below a table of other columns."""
    return ["  ".join(row) for row in check_rows(checks)]


def objective_rows(kind: ObjectiveKind, objective: float, outcome: Outcome) -> Iterator[Row]:
    energy, total = outcome.energy, objective
    if kind != ENERGY:
        yield kind.title, kind.text(objective)
        total = sum(energy.in_objective.values())
    is_weighted = energy.time_cost_j or energy.custom_j or energy.uav_weight != 1
    yield "Objective" if is_weighted else "Energy" if kind == ENERGY else "Total energy", ENERGY.text(total)
    for name, amount in energy.in_objective.items():
        yield f"  {name}", f"{format_quantity(amount, 'energy')} ({amount / total:.1%})"
    if energy.uav_weight != 1:
        spent = format_quantity(float(energy.download_j.sum()) + energy.propulsion_j, "energy")
        yield "UAV's energy", f"{spent}, counted with the weight {energy.uav_weight:g}"
    if is_weighted:
        yield "Total energy", f"{ENERGY.text(energy.total_j)}, with no weights or costs"


def flight_rows(site: Site, plan: Plan, outcome: Outcome) -> Iterator[Row]:
    each, by_uav = flights(site, plan, outcome), outcome.energy.by_uav_j
    for number, flight in enumerate(each, 1):
        yield from _flight_rows(f"UAV {number}" if each[1:] else "UAV", *flight)
        if plan.served_by is not None:
            yield "  serves", _served(plan.served_by == number)
        if by_uav is not None and by_uav.any():
            yield "  spends", format_quantity(float(by_uav[number - 1]), "energy")


def _served(own: Flags) -> str:
    counts, devices = own.sum(axis=1), counted(int(own.any(axis=0).sum()), "device")
    at_once = from_to(str(counts.min()), str(counts.max()))
    return devices if len(own) == 1 else f"{devices}, {at_once} in each slot"


def _flight_rows(name: str, site: Site, plan: Plan, outcome: Outcome) -> Iterator[Row]:
    path, degrees, ground = plan.uav_m, site.degrees(plan.uav_m), site.ground_m
    if degrees is None:
        first, last = (f"({x:.1f}, {y:.1f}) m" for x, y, _ in path[[0, -1]])
    else:
        first, last = (f"latitude {north:.6f}, longitude {east:.6f}" for north, east in degrees[[0, -1]])
    length = float(np.linalg.norm(np.diff(path[:, :2], axis=0), axis=1).sum())
    if length == 0 or (plan.leg_s is not None and np.ptp(path[:, :2], axis=0).max() < _SAME_PLACE_M):
        yield f"{name} position", first
    else:
        yield f"{name} path", f"{first} to {last}, {format_quantity(length, 'length')} along {len(path)} waypoints"
    yield (
        "  altitude",
        span(path[:, 2], "length")
        + ("" if ground is None else f" above the take-off level, which is {ground:.6g} m above the sea"),
    )
    if plan.leg_s is not None:
        yield from _hovering_rows(timetable(site, plan, outcome), outcome)
    elif outcome.speed_m_s.any():
        # The waypoints of a UAV that stays in one place differ by the solver's tolerance.
        yield "  implied speed", span(outcome.speed_m_s.round(3), "speed")
    if site.loiter_radius_m and site.loiter_speed_m_s:
        speed, radius = format_quantity(site.loiter_speed_m_s, "speed"), format_quantity(site.loiter_radius_m, "length")
        yield "  circling", f"at {speed} within {radius}, when there is time to spare"
    if plan.downlink_power_w is not None and plan.downlink_power_w.any():
        yield "  power per link", span(in_use(plan.downlink_power_w), "power")


def _hovering_rows(table: Timetable, outcome: Outcome) -> Iterator[Row]:
    legs = format_quantity(float(table.leg_s.sum()), "time")
    if (real := table.leg_m >= _SAME_PLACE_M).any():
        speeds = outcome.speed_m_s
        if outcome.ground_speed_m_s is not None:
            speeds = np.hypot(outcome.ground_speed_m_s, np.diff(table.points_m[:, 2]) / table.leg_s)
        top = format_quantity(float(speeds[real].max()), "speed")
        legs += f" for {format_quantity(float(table.leg_m.sum()), 'length')}, at up to {top}"
    yield "  in legs", legs
    rounds = from_to(f"{outcome.slot_rounds.min():.4g}", f"{outcome.slot_rounds.max():.4g}")
    where = f"each of {len(outcome.slot_rounds)}" if len(outcome.slot_rounds) > 1 else "the only one"
    stays = format_quantity(float(table.stay_s.sum()), "time")
    yield "  at waypoints", f"{stays}, with {rounds} round{'s' * (rounds != '1')} at {where}"


def flown_rows(flown: Totals | None, outcome: Outcome) -> Iterator[Row]:
    def beside(real: float, planned: float, dimension: Dimension) -> str:
        return f"{format_quantity(real, dimension)} ({round(real / planned - 1, 3) + 0:+.1%})"

    if flown:
        planned = outcome.totals
        yield "As flown", "with the UAV where it really is, against the plan"
        yield "  elapsed", beside(flown.elapsed_s, planned.elapsed_s, "time")
        yield "  all energy", beside(flown.energy_j, planned.energy_j, "energy")
        if flown.devices_j != flown.energy_j:
            yield "  devices' energy", beside(flown.devices_j, planned.devices_j, "energy")


def in_use(values: Floats) -> Floats:
    """Without the zeros of the links that are idle."""
    return np.asarray(values[values != 0])


def span(values: Floats, dimension: Dimension) -> str:
    return from_to(format_quantity(float(values.min()), dimension), format_quantity(float(values.max()), dimension))


def from_to(least: str, most: str) -> str:
    return least if least == most else f"{least} to {most}"
