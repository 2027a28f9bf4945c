"""A plan's timetable as CSV or GeoJSON."""

import json
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from ..model.plan import Plan
from ..util.arrays import Floats
from .outcome import Outcome
from .site import Site
from .timetable import flights, timetable

SUFFIXES = (".csv", ".geojson")
_DEGREE_DIGITS = 8
"""About a millimetre."""
_CORNERS = 180
"""Of the polygon that stands for a zone."""
_LONGEST_LINE_M = 500
"""GeoJSON's lines are straight in degrees, and ours in metres. Over this length the two differ by millimetres."""


def as_csv(site: Site, plan: Plan, outcome: Outcome) -> str:
    """No cell holds a user's text, so none needs quotes, or a guard against a spreadsheet's formulas."""
    rows = [row for _, its in _flights(site, plan, outcome) for row in its]
    lines = [list(rows[0]), *(map(_cell, row.values()) for row in rows)]
    return "".join(",".join(line) + "\n" for line in lines)


def _cell(value: str | float | None) -> str:
    return np.format_float_positional(value, trim="-") if isinstance(value, float) else str(value or "")


def _flights(site: Site, plan: Plan, outcome: Outcome) -> Iterator[tuple[Floats, list[dict[str, Any]]]]:
    """Each UAV's points and rows. With an assignment, a row names its UAV, and the devices served there, from 1."""
    for number, flight in enumerate(flights(site, plan, outcome), 1):
        rows = _rows(*flight)
        if plan.served_by is not None:
            devices = [" ".join(map(str, np.flatnonzero(slot == number) + 1)) for slot in plan.served_by]
            devices = [""] * (site.start_m is not None) + devices + [""] * (site.end_m is not None)
            rows = [{"uav": number, **row, "devices": its} for row, its in zip(rows, devices, strict=True)]
        yield timetable(*flight).points_m[:, :2], rows


def as_geojson(site: Site, plan: Plan, outcome: Outcome) -> str:
    """By RFC 7946, which has only WGS84. The features of a site in metres therefore have no geometry.

    A third coordinate would be a height above the ellipsoid, which we do not know, so heights are properties.
    """
    located = site.centre_deg is not None
    features: list[tuple[dict[str, Any], dict[str, Any] | None]] = []
    for points, rows in _flights(site, plan, outcome):
        for row in rows:
            place = {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]} if located else None
            features.append(({"kind": row["point"].split()[0], **row}, place))
        if located and len(points) > 1:
            features.append(({"kind": "route"} | {key: row[key] for key in row.keys() & {"uav"}}, _route(site, points)))
    for x, y, radius in site.zones:
        centre = {name: float(its[0]) for name, its in _place(site, np.array([[x, y]])).items()}
        features.append(
            ({"kind": "no-fly", **centre, "radius_m": radius}, _zone(site, x, y, radius) if located else None)
        )
    listed = [{"type": "Feature", "geometry": geometry, "properties": about} for about, geometry in features]
    return json.dumps({"type": "FeatureCollection", "name": site.scenario, "features": listed}, allow_nan=False) + "\n"


def _place(site: Site, points: Floats) -> dict[str, Floats]:
    if (degrees := site.degrees(points)) is None:
        return dict(zip(("x_m", "y_m"), points.round(3).T, strict=False))
    return dict(zip(("latitude", "longitude"), degrees.round(_DEGREE_DIGITS).T, strict=True))


def _rows(site: Site, plan: Plan, outcome: Outcome) -> list[dict[str, Any]]:
    """A row's speeds are those of the leg that leads to its point, so the first row has none."""
    table = timetable(site, plan, outcome)
    heights, ground_speed = table.points_m[:, 2], outcome.ground_speed_m_s
    if ground_speed is None:
        ground_speed = np.hypot(*np.diff(table.points_m[:, :2], axis=0).T) / table.leg_s
    numbers = {"height_m": heights} | ({} if site.ground_m is None else {"above_sea_m": heights + site.ground_m})
    numbers |= {"arrival_s": table.arrival_s, "stay_s": table.stay_s}
    numbers |= {"speed_m_s": np.append(np.nan, table.leg_m / table.leg_s)}
    numbers |= {"ground_speed_m_s": np.append(np.nan, ground_speed), "rounds": table.rounds}
    if site.loiter_radius_m and site.loiter_speed_m_s:
        numbers["circle_radius_m"] = np.full(len(heights), site.loiter_radius_m)
        numbers["circle_speed_m_s"] = np.where(table.stay_s > 0, site.loiter_speed_m_s, np.nan)
    columns = _place(site, table.points_m) | {name: its.round(4) for name, its in numbers.items()}
    return [
        {"point": point}
        | {name: None if np.isnan(its[i]) else float(its[i]) + 0 for name, its in columns.items()}
        | {"serve": table.serve}
        for i, point in enumerate(table.names)
    ]


def _route(site: Site, points: Floats) -> dict[str, Any]:
    steps = np.ceil(np.hypot(*np.diff(points, axis=0).T) / _LONGEST_LINE_M).clip(1, 100).astype(int)
    legs = (np.linspace(*ends, count, endpoint=False) for ends, count in zip(pairwise(points), steps, strict=True))
    return _geometry("LineString", [line for _, line in _cut(site, np.vstack([*legs, points[-1]]))])


def _zone(site: Site, x: float, y: float, radius: float) -> dict[str, Any]:
    """The ring runs anticlockwise, and encloses the circle."""
    angles, reach = 2 * np.pi * (np.arange(_CORNERS + 1) % _CORNERS) / _CORNERS, radius / np.cos(np.pi / _CORNERS)
    rings: dict[int, list[list[float]]] = {}
    for side, arc in _cut(site, np.column_stack([x + reach * np.cos(angles), y + reach * np.sin(angles)])):
        rings.setdefault(side, []).extend(arc)
    return _geometry("Polygon", [[[corner for corner, _ in groupby([*ring, ring[0]])]] for ring in rings.values()])


def _geometry(kind: str, parts: list[Any]) -> dict[str, Any]:
    return (
        {"type": kind, "coordinates": parts[0]} if len(parts) == 1 else {"type": f"Multi{kind}", "coordinates": parts}
    )


def _cut(site: Site, points: Floats) -> list[tuple[int, list[list[float]]]]:
    """A line as [longitude, latitude], in pieces that do not cross 180°. Each comes with the side that it lies on."""
    degrees = site.degrees(points)
    assert degrees is not None
    line = np.column_stack([np.unwrap(degrees[:, 1], period=360), degrees[:, 0]])
    pieces: list[tuple[int, list[Floats]]] = [(round(line[0, 0] / 360), [line[0]])]
    for here, there in pairwise(line):
        if (side := round(there[0] / 360)) != pieces[-1][0]:
            crossing = here + (there - here) * (180 * (side + pieces[-1][0]) - here[0]) / (there[0] - here[0])
            pieces[-1][1].append(crossing)
            pieces.append((side, [crossing]))
        pieces[-1][1].append(there)
    return [(side, np.subtract(piece, (360 * side, 0)).round(_DEGREE_DIGITS).tolist()) for side, piece in pieces]
