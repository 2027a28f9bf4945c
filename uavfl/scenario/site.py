"""Where the devices and the UAV's given points lie, in metres, and the area around them."""

from typing import Any, NamedTuple

import numpy as np

from ..util.arrays import Floats
from ..util.errors import BadInput
from .geography import Place, projected, to_metres
from .inputs import Inputs
from .keys import POINT_KEYS
from .tables import Area, Zone

SITE_COLUMNS = ("x", "y", "z", "latitude", "longitude", "elevation")
"""The device keys that `assemble_site` reads."""


class Site(NamedTuple):
    area: Area
    devices: Floats
    """Shape (devices, 3)."""
    points: dict[str, Floats]
    """By key, those of the UAV's points that are given, with a row for each point."""
    zones: tuple[Zone, ...]


def assemble_site(inputs: Inputs, given: dict[str, Floats]) -> Site:
    """`given` holds each device key's values, by its short name."""
    centre, size = None, inputs.get("area.size")
    if "latitude" in given:
        centre, ground_plan = projected(given["latitude"], given["longitude"])
    points = {key: _in_metres(key, inputs.values[key], centre) for key in POINT_KEYS if key in inputs.values}
    corner = points.pop("area.origin", None)
    origin = (0.0, 0.0) if corner is None else _pair(corner[0])
    if "devices.count" in inputs.values:
        count = inputs.get("devices.count")
        ground_plan = np.random.default_rng(inputs.get("devices.seed")).uniform(0, size, (count, 2)) + origin
    elif centre is None:
        ground_plan = np.column_stack([given["x"], given["y"]])
    ground, heights = _heights(inputs, given)
    extent = None
    if size is None or (centre and corner is None):
        everything = np.concatenate([ground_plan, *(rows[:, :2] for rows in points.values())])
        low, high = everything.min(axis=0), everything.max(axis=0)
        if size is None:
            # A site of one point still needs a length to measure steps by.
            extent = max(float((high - low).max()), *inputs.values.get("uav.altitude", ()), 1.0)
        origin = _pair((low + high - (size or extent)) / 2)
    circles = inputs.values.get("no_fly", ())
    zones = tuple(Zone(_pair(_in_metres("no_fly", middle, centre)[0]), radius) for middle, radius in circles)
    return Site(Area(size, origin, extent, ground, centre), np.column_stack([ground_plan, heights]), points, zones)


def _pair(point: Floats) -> tuple[float, float]:
    return float(point[0]), float(point[1])


def _heights(inputs: Inputs, given: dict[str, Floats]) -> tuple[float | None, Floats]:
    """The take-off level above the sea, if heights are given from the sea, and each device's height above it."""
    ground = inputs.get("area.ground")
    if ground is None and "elevation" not in given:
        return None, given["z"]
    above_sea = given["elevation"] if "elevation" in given else stated_heights(inputs, given["z"])
    known = ~np.isnan(above_sea)
    if ground is None and known.any():
        ground = float(above_sea[known].max())
    return ground, np.where(known, above_sea - (ground or 0), 0)


def stated_heights(inputs: Inputs, heights: Floats) -> Floats:
    """The heights, with NaN for each device that only has the default."""
    if "devices.z" in inputs.values:
        return heights
    return np.where(np.isnan(np.asarray(inputs.columns.get("devices.z", np.nan), float)), np.nan, heights)


def _in_metres(key: str, value: Any, centre: Place | None) -> Floats:
    points = list(value) if isinstance(value[0], tuple | list) else [value]
    if any(isinstance(point, Place) != bool(centre) for point in points):
        raise BadInput(
            f"{key}: the devices are given in degrees, so expected a point such as "
            f"{{ latitude = {centre.latitude:.5f}, longitude = {centre.longitude:.5f} }}"
            if centre
            else f"{key}: the devices are given in metres, so expected a point in metres too, not in degrees"
        )
    if centre is None:
        return np.array(points)
    latitude, longitude, altitude = np.array(points, float).T
    return np.column_stack([to_metres(centre, latitude, longitude), np.nan_to_num(altitude)])
