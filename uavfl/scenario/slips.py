"""Positions that cannot be meant: degrees given as metres, a row without a fix, and different maps or levels."""

import math

import numpy as np

from ..util.errors import BadInput
from .geography import to_degrees
from .inputs import Inputs
from .site import stated_heights
from .tables import Area, Scenario

FAR_M = 50_000.0
"""No UAV serves devices that are farther apart than this."""
_APART = 20
"""A place is far from a group if it is also this many times the group's own size away."""
STEEP_M = 100.0
"""Devices seldom stand this far below the take-off level, or below all the others."""


def refuse_misplaced(scenario: Scenario, inputs: Inputs) -> None:
    _refuse_other_level(scenario, inputs)
    if "devices.count" in inputs.values:
        return
    positions = scenario.devices.position[:, :2]
    spread = float(np.ptp(positions, axis=0).max())
    if (within := spread_if_degrees(scenario)) < 1:
        raise BadInput(
            f"devices.x and devices.y look like degrees: as metres, the devices would lie within {within:.2g} m of "
            "each other. Give them as devices.latitude and devices.longitude, by those headings or by "
            "devices.columns. If they really are metres, give area.size and an area.origin next to them"
        )
    if spread == 0 and scenario.area.centre and not any(scenario.area.centre):
        raise BadInput('devices.latitude and devices.longitude are 0 in every row; loggers write that for "no fix"')
    if spread > FAR_M:
        _refuse_outlier(scenario, inputs)
    _refuse_other_map(scenario, inputs, spread)


def spread_if_degrees(scenario: Scenario) -> float:
    """The spread of positions that lie close together, away from 0, in the range of degrees, and are finely given.

    It is infinite for any others. Rows at (0, 0) do not count, as loggers write that for "no fix".
    """
    area, positions = scenario.area, scenario.devices.position[:, :2]
    positions = positions[positions.any(axis=1)]
    if area.centre or (area.size and area.origin != (0, 0)) or not len(positions):
        return math.inf
    nearer, farther = sorted(np.abs(positions).max(axis=0))
    spread = float(np.ptp(positions, axis=0).max())
    if not (nearer <= 90 and farther <= 360 and 0 < spread < farther / 5):
        return math.inf
    has_cm, has_mm = ((np.abs(positions - positions.round(digits)) > 1e-9).any(axis=0) for digits in (1, 2))
    return spread if has_mm.any() or (has_cm.all() and spread < 0.5) else math.inf


def lone_zero(scenario: Scenario, inputs: Inputs, gap: float) -> str | None:
    """Names a height of exactly 0 from the sea, if the others are `gap` away, and farther than their own spread."""
    if scenario.area.ground is None or inputs.get("area.ground") == 0:
        return None
    above_sea = scenario.devices.position[:, 2] + scenario.area.ground
    others = above_sea[above_sea != 0]
    if len(others) in (0, len(above_sea)) or np.abs(others).min() <= max(gap, np.ptp(others)):
        return None
    return (
        f"devices.elevation is 0 for {inputs.device(int(np.abs(above_sea).argmin()))}"
        + f" and {len(above_sea) - len(others) - 1:,} more" * (len(above_sea) - len(others) > 1)
        + f', which loggers write for "no fix", while the others are at {others.min():.6g} to {others.max():.6g} m; '
        "correct it, or leave it empty. If the device really is at sea level, write 0.01 m"
    )


def _refuse_other_level(scenario: Scenario, inputs: Inputs) -> None:
    if fault := lone_zero(scenario, inputs, STEEP_M):
        raise BadInput(fault)
    if ground := inputs.get("area.ground"):
        # Only z is in doubt. An elevation says that it counts from the sea.
        stated = stated_heights(inputs, scenario.devices.position[:, 2] + ground)
        highest = np.fmax.reduce(stated)
        if "devices.elevation" not in inputs.columns and highest < min(STEEP_M, ground - 2 * STEEP_M):
            raise BadInput(
                f"area.ground makes devices.z count from the sea, so the highest device, at {highest:.6g} m, would be "
                f"{ground - highest:,.0f} m below the take-off level. If z counts from the take-off level, leave out "
                "area.ground; if it really counts from the sea, give it as devices.elevation"
            )


def _refuse_outlier(scenario: Scenario, inputs: Inputs) -> None:
    area, positions = scenario.area, scenario.devices.position[:, :2]
    as_given = to_degrees(area.centre, positions) if area.centre else positions
    # Loggers write (0, 0) for "no fix", at times in most of their rows.
    at_zero = (np.abs(as_given) < 1e-7).all(axis=1)
    others = positions[~at_zero]
    distance = np.linalg.norm(positions - np.median(others, axis=0), axis=1)
    usual = np.quantile(distance[~at_zero], 0.75, method="lower")
    far = (distance > FAR_M) & ((distance > _APART * usual) | (at_zero & bool(area.centre)))
    if area.size:
        far &= area.distance_to(positions) > 0
    if far.any():
        index, count = int(far.argmax()), int(far.sum())
        place = ", ".join(f"{value + 0.0:.9g}" for value in as_given[index].round(7))
        raise BadInput(
            f"{inputs.device(index)} is at ({place}), {_km(distance[index])} from the other devices"
            + f" ({count:,} devices are that far)" * (count > 1)
            + "; correct or delete it. If it really is there, give an area.size that covers it"
        )


def _refuse_other_map(scenario: Scenario, inputs: Inputs, spread: float) -> None:
    area, uav, positions = scenario.area, scenario.uav, scenario.devices.position[:, :2]
    reach = max(FAR_M, _APART * spread)
    if area.centre or not area.size:
        terminals = ("uav.start", uav.starts or uav.start), ("uav.end", uav.ends or uav.end)
        for key, point in (*terminals, (inputs.pinning_key, uav.path)):
            if point is None:
                continue
            points = np.array(point, ndmin=2)[:, :2]
            index = int(np.hypot(*(points - positions[0]).T).argmax())
            if (gap := float(np.hypot(*(positions - points[index]).T).min())) > reach:
                entry = f": entry {index + 1}" * (key == "uav.path" or len(set(map(tuple, points))) > 1)
                raise on_other_map(f"{key}{entry}", gap, area)
    if area.size and (gap := float(area.distance_to(positions).min())) > max(reach, area.size):
        corner = 'origin = ["{:.0f} m", "{:.0f} m"]'.format(*np.floor(positions.min(axis=0)))
        raise BadInput(
            f"the nearest device is {_km(gap)} from the area; set area.origin to the area's south-west corner in "
            f"the devices' own coordinates{'' if area.centre else f', as in {corner}'}, or leave out [area]"
        )


def on_other_map(subject: str, gap: float, area: Area) -> BadInput:
    slip = "are latitude and longitude swapped?" if area.centre else "it must be in their coordinates"
    return BadInput(f"{subject} is {_km(gap)} from the nearest device; {slip}")


def _km(metres: float) -> str:
    return f"{metres / 1e3:,.0f} km"
