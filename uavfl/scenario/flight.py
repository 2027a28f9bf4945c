"""The UAV's keys, checked against each other, the area and the devices."""

from collections.abc import Callable
from dataclasses import fields

import numpy as np

from ..util.arrays import Flags, Floats
from ..util.errors import BadInput
from ..util.units import ROUNDING
from .inputs import Inputs
from .site import Site, stated_heights
from .tables import Area, Point, Propulsion, Uav


def assemble_uav(inputs: Inputs, site: Site) -> Uav:
    altitude = _altitude(inputs)
    path, count = _pinned_path(inputs, site, altitude), inputs.get("uav.count")
    if count > 1 and path is not None:
        raise BadInput(
            f"{inputs.pinning_key} would put all {count} UAVs of uav.count in one place; remove one of the two keys"
        )
    starts, ends = (_terminals(site, key, count) for key in ("uav.start", "uav.end"))
    return Uav(
        slots=(inputs.get("uav.slots") or 1) if path is None else len(path),
        altitude=altitude,
        path=path,
        start=starts[0][:2] if starts else None,
        end=ends[0][:2] if ends else None,
        max_step=inputs.get("uav.max_step"),
        max_power=inputs.get("uav.max_power"),
        power_deviation=inputs.get("uav.power_deviation"),
        max_speed=inputs.get("uav.max_speed"),
        battery=inputs.get("uav.battery"),
        serve=inputs.get("uav.serve") if inputs.get("uav.max_speed") or inputs.get("propulsion.model") else None,
        loiter_radius=inputs.get("uav.loiter_radius"),
        start_height=starts[0][2] if starts else 0.0,
        end_height=ends[0][2] if ends else 0.0,
        count=count,
        separation=inputs.get("uav.separation"),
        starts=starts if count > 1 else (),
        ends=ends if count > 1 else (),
        reserve=inputs.get("uav.reserve"),
    )


def assemble_propulsion(inputs: Inputs) -> Propulsion | None:
    if not inputs.get("propulsion.model"):
        return None
    craft = {field.name: inputs.get(f"propulsion.{field.name}") for field in fields(Propulsion)}
    in_hover = (craft["weight"] / (2 * craft["air_density"] * craft["disc_area"])) ** 0.5
    return Propulsion(**craft | {"induced_velocity": craft["induced_velocity"] or in_hover})


def refuse_unflyable_heights(inputs: Inputs, uav: Uav, site: Site) -> None:
    """The UAV must not be under the ground, nor able to get to a device's own position, where the gain is infinite."""
    positions, (lowest, highest) = site.devices, uav.heights
    if positions[:, 2].max() < lowest * (1 - ROUNDING):
        return
    _refuse_underground(inputs, site, highest)
    if uav.path is not None:
        key, verb, met = inputs.pinning_key, "is", _on_path(uav.path, positions)
    else:
        key, verb, met = (
            "uav.altitude",
            "could be",
            np.any([_within_reach(one, site.area, positions) for one in uav.each], axis=0),
        )
    if met.any():
        index = int(met.argmax())
        raise BadInput(
            f"{key}: the UAV {verb} at the very position of {inputs.device(index)}, {_metres(positions[index])}, "
            "where the gain is infinite; expected a height that keeps it clear of every device, so raise it above "
            f"the highest device, at {positions[:, 2].max():.9g} m"
            + ", or give area.ground if the devices' heights count from the sea"
            * (site.area.ground is None)
        )


def _refuse_underground(inputs: Inputs, site: Site, highest: float) -> None:
    heights, ground = site.devices[:, 2], site.area.ground
    if ground is None:
        # Empty cells among heights from the sea would stand at sea level, and hide that the others are too high.
        stated = heights[~np.isnan(stated_heights(inputs, heights))]
        heights = stated if 2 * len(stated) >= max(len(heights), 4) else heights
    if heights.min() > highest:
        top = f"{heights.max():.9g} m"
        from_sea = f'. If the heights count from the sea, give that level as area.ground instead, such as "{top}"'
        raise BadInput(
            f"devices.z: every device stands above the UAV's highest altitude of {highest:.9g} m, so the UAV would "
            f"be under the ground; raise uav.altitude above {top}. Both count from the take-off level"
            + (from_sea if ground is None else f", which area.ground puts {ground:.9g} m above the sea")
        )


def _altitude(inputs: Inputs) -> tuple[float, float] | None:
    if "uav.altitude" not in inputs.values:
        return None
    lowest, highest = inputs.get("uav.altitude")
    if lowest > highest * (1 + ROUNDING):
        raise BadInput(f"uav.altitude: expected [lowest, highest], but {lowest:.9g} m is above {highest:.9g} m")
    return (highest if lowest >= highest * (1 - ROUNDING) else lowest), highest


def _pinned_path(inputs: Inputs, site: Site, altitude: tuple[float, float] | None) -> Floats | None:
    key, slots = inputs.pinning_key, inputs.get("uav.slots")
    if key not in inputs.values:
        return None
    points = site.points[key]
    if key == "uav.path" and slots not in (None, len(points)):
        raise BadInput(f"uav.path: expected a point for each of the {slots} uav.slots, got {len(points)}")
    _keep_in_area(site.area, key, points)
    lowest, highest = altitude or (0.0, np.inf)
    expected = f"a height within uav.altitude, {lowest:.9g} to {highest:.9g} m" if altitude else "a height of 0 or more"
    _keep_within(key, points, slice(2, 3), lowest, highest, expected, _metres)
    path = np.repeat(points, slots or 1, axis=0) if key == "uav.position" else points
    path.flags.writeable = False
    return path


def _terminals(site: Site, key: str, count: int) -> tuple[Point, ...]:
    """A point for each UAV, or none. One without a height is on the ground."""
    if key not in site.points:
        return ()
    points = site.points[key]
    if len(points) not in (1, count):
        raise BadInput(
            f"{key}: expected one point, or one for each UAV, but got {len(points)} with uav.count = {count}"
        )
    _keep_in_area(site.area, key, points)
    return tuple((x, y, sum(height, 0.0)) for x, y, *height in points.tolist()) * (count // len(points))


def _keep_in_area(area: Area, key: str, points: Floats) -> None:
    if area.size:
        low, high = area.corners
        ranges = " and ".join(dict.fromkeys(f"{a:.9g} to {b:.9g} m" for a, b in zip(low, high, strict=True)))
        # On a site in degrees, the user has never seen these metres.
        inside = "a point inside the area" if area.centre else f"x and y inside the area, {ranges}"
        got = (lambda point: f"one {area.distance_to(point[:2]):,.6g} m outside it") if area.centre else _metres
        _keep_within(key, points, slice(0, 2), low, high, f"{inside} (area.size, from the corner area.origin)", got)


def _keep_within(
    key: str,
    points: Floats,
    axes: slice,
    lowest: Floats | float,
    highest: Floats | float,
    expected: str,
    got: Callable[[Floats], str],
) -> None:
    """Refuse points beyond the limits, and move onto a limit those that only rounding put beyond it."""
    outside = ~_between(points[:, axes], lowest, highest).all(axis=1)
    if outside.any():
        index = int(outside.argmax())
        entry = f"entry {index + 1}: " if len(points) > 1 else ""
        raise BadInput(f"{key}: {entry}expected {expected}, got {got(points[index])}")
    points[:, axes] = points[:, axes].clip(lowest, highest)


def _between(values: Floats, lowest: Floats | float, highest: Floats | float) -> Flags:
    return (values >= lowest - np.abs(lowest) * ROUNDING) & (values <= highest + np.abs(highest) * ROUNDING)


def _on_path(path: Floats, positions: Floats) -> Flags:
    # Matching to the nanometre in a set stays linear, where all distances would cost slots × devices.
    waypoints = set(map(tuple, path.round(9).tolist()))
    met = _between(positions[:, 2], path[:, 2].min(), path[:, 2].max())
    met[met] = [tuple(position) in waypoints for position in positions[met].round(9).tolist()]
    return met


def _within_reach(uav: Uav, area: Area, positions: Floats) -> Flags:
    assert uav.altitude is not None
    met = _between(positions[:, 2], *uav.altitude)
    if not met.any():
        return met
    steps = np.zeros(len(positions))
    for terminal in (uav.start, uav.end):
        distance = 0.0 if terminal is None else np.hypot(*(positions[:, :2] - terminal).T)
        steps += np.maximum(1, np.ceil(distance / (uav.max_step or np.inf) * (1 - ROUNDING)))
    if area.size:
        met &= _between(positions[:, :2], *area.corners).all(axis=1)
    return met & (steps <= uav.slots + 1)


def _metres(point: Floats) -> str:
    return f"({', '.join(f'{coordinate:.9g}' for coordinate in point)}) m"
