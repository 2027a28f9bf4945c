"""One key's value, from whatever TOML or Python gave to a checked value in SI units."""

import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..util.errors import BadInput
from ..util.messages import either, located, shown, suggestion
from ..util.numerals import read_degrees
from ..util.units import Dimension, Quantity, describe, dimension_of, parse_quantity, split_quantity
from .geography import Place
from .keys import COLUMNS, KEYS, MAX_DEVICES, MAX_SLOTS, MAX_UAVS, MAX_ZONES, Key, Kind

WINDOWS_PATHS = (
    "In double quotes, a backslash starts an escape; write a Windows path in single quotes, as in "
    "file = 'C:\\data\\sensors.csv', or with forward slashes"
)
_NUMPY = np.ndarray | np.generic


def read_value(key: Key, raw: object) -> Any:
    """The type of the result follows from the key's kind. A list with a value per device becomes a tuple."""
    read = _READERS[key.kind]
    raw = _plain(raw)
    if key.per_device and isinstance(raw, list | tuple):
        return _each(read, key, raw, range(1, MAX_DEVICES + 1), f"a value for each of 1 to {MAX_DEVICES:,} devices")
    return read(key, raw)


def _plain(raw: object) -> object:
    return raw.tolist() if isinstance(raw, _NUMPY) else raw


def _each(read: Callable[[Key, object], Any], key: Key, raw: object, lengths: range, expected: str) -> tuple[Any, ...]:
    if not isinstance(raw, list | tuple):
        raise BadInput(f"expected {expected}, got {shown(raw)}")
    if len(raw) not in lengths:
        raise BadInput(f"expected {expected}, got a list of {len(raw):,}")
    values: list[Any] = []
    try:
        for item in raw:
            values.append(read(key, _plain(item)))
    except BadInput as fault:
        raise BadInput(f"entry {len(values) + 1}: {fault}") from None
    return tuple(values)


def _measured(key: Key, raw: object, *dimensions: Dimension) -> Quantity:
    if not isinstance(raw, str):
        if isinstance(raw, bool) or not isinstance(raw, int | float):
            raise BadInput(f"expected {describe(*dimensions)}, got {shown(raw)}")
        try:
            number = float(raw)
        except OverflowError:
            number = math.inf
        if not math.isfinite(number):
            raise key.range.refusal(number, raw)
    quantity = parse_quantity(str(raw), *dimensions)
    if not key.range.holds(quantity.si):
        raise key.range.refusal(quantity.si, raw)
    return quantity


def _quantity(key: Key, raw: object) -> float:
    return _measured(key, raw, key.dimension).si


def _noise(key: Key, raw: object) -> Quantity:
    return _measured(key, raw, "power", "power density")


def _whole(key: Key, raw: object) -> int:
    number = _quantity(key, raw)
    if not number.is_integer():
        raise BadInput(f"expected a whole number, got {shown(raw)}")
    return raw if isinstance(raw, int) else int(number)  # A float would round a long seed.


def _text(key: Key, raw: object) -> str:
    if not isinstance(raw, str) or not raw.strip():
        raise BadInput(f"expected text in quotes, got {shown(raw)}")
    return raw.strip()


def _path(key: Key, raw: object) -> str:
    if isinstance(raw, str) and re.search(r"[\a\b\t\n\v\f\r]", raw.rstrip()):
        raise BadInput(f"{shown(raw)} holds a control character. {WINDOWS_PATHS}")
    return _text(key, os.fspath(raw) if isinstance(raw, os.PathLike) else raw)


def _degrees(key: Key, raw: object) -> float:
    degrees = read_degrees(raw, "NS" if key.name.endswith("latitude") else "EW") if isinstance(raw, str) else raw
    if isinstance(degrees, bool) or not isinstance(degrees, int | float):
        raise BadInput(f"expected {key.range.wording}, got {shown(raw)}")
    if not key.range.holds(degrees):
        slip = "are latitude and longitude swapped?" if abs(degrees) <= 180 else "for map coordinates, use x and y"
        raise BadInput(f"expected {key.range.wording}, got {shown(raw)}; {slip}")
    return float(degrees)


def _columns(key: Key, raw: object) -> dict[str, str]:
    if not (isinstance(raw, Mapping) and raw):
        example = '{ x = "easting [m]", y = "northing [m]" }'
        raise BadInput(f"expected a heading for each key, such as {example}, got {shown(raw)}")
    for name in raw:
        if name not in COLUMNS:
            raise BadInput(f"{shown(name)} is not a key of each device; {suggestion(name, COLUMNS)}")
    return {name: _text(key, heading) for name, heading in raw.items()}


def _choice(key: Key, raw: object) -> str:
    choice = "-".join(raw.lower().replace("_", " ").split()) if isinstance(raw, str) else ""
    if choice not in key.choices:
        raise BadInput(f"expected {either(key.choices)}, got {shown(raw)}")
    return choice


def _switch(key: Key, raw: object) -> bool:
    if str(raw).lower() not in ("true", "false"):
        raise BadInput(f"expected true or false, got {shown(raw)}")
    return str(raw).lower() == "true"


def _own(key: Key, raw: object) -> float | tuple[Any, ...]:
    """A number, with a unit of any dimension or in SI without one, or a list of those."""
    if isinstance(raw, list | tuple):
        return _each(_own, key, raw, range(1, MAX_DEVICES + 1), "a value for each device or slot")
    return _measured(key, raw, own_dimension(raw)).si


def own_dimension(raw: object) -> Dimension:
    """Of a value in the table `custom`, or of the first in a list."""
    if isinstance(raw, list | tuple) and raw:
        return own_dimension(raw[0])
    parts = split_quantity(raw) if isinstance(raw, str) else None
    return (parts and dimension_of(parts[1])) or "number"


def _span(key: Key, raw: object) -> tuple[float, ...]:
    if isinstance(raw, list | tuple):
        return _each(_quantity, key, raw, range(2, 3), "one value or [lowest, highest]")
    return (_quantity(key, raw),) * 2


def _place(key: Key, raw: Mapping[Any, object], *names: str) -> Place:
    if set(raw) != set(names):
        example = ", ".join(("latitude = 52.24", "longitude = 6.85", 'altitude = "80 m"')[: len(names)])
        raise BadInput(f"expected a point such as {{ {example} }}, got {shown(raw)}")
    values = []
    for name in names:
        with located(name):
            values.append(_degrees(COLUMNS[name], _plain(raw[name])) if name in COLUMNS else _quantity(key, raw[name]))
    return Place(*values)


def _point_2d(key: Key, raw: object) -> tuple[float | None, ...]:
    if isinstance(raw, Mapping):
        return _place(key, raw, "latitude", "longitude")
    return _each(_quantity, key, raw, range(2, 3), 'a point [x, y], such as ["0 m", "50 m"]')


def _point_3d(key: Key, raw: object) -> tuple[float | None, ...]:
    if isinstance(raw, Mapping):
        height = {"altitude": raw["z"]} if "z" in raw and "altitude" not in raw else {}
        others = {name: value for name, value in raw.items() if not (height and name == "z")}
        return _place(key, others | height, "latitude", "longitude", "altitude")
    return _each(_quantity, key, raw, range(3, 4), 'a point [x, y, z], such as ["0 m", "50 m", "80 m"]')


def _point(key: Key, raw: object) -> tuple[float | None, ...]:
    """With a height or without."""
    if isinstance(raw, Mapping):
        return (_point_3d if len(raw) > 2 else _point_2d)(key, raw)
    return _each(_quantity, key, raw, range(2, 4), 'a point [x, y] or [x, y, z], such as ["0 m", "50 m"]')


def _point_of_each(key: Key, raw: object) -> tuple[Any, ...]:
    """One point for all the UAVs, or a list with a point for each."""
    if not (isinstance(raw, list | tuple) and raw and isinstance(_plain(raw[0]), list | tuple | Mapping)):
        return _point(key, raw)
    points = _each(_point, key, raw, range(1, MAX_UAVS + 1), f"a point for each of 1 to {MAX_UAVS} UAVs")
    width = max(map(len, points))
    return tuple(point if isinstance(point, Place) else (*point, 0.0)[:width] for point in points)


def _zones(key: Key, raw: object) -> tuple[tuple[Any, float], ...]:
    """Pairs of a centre and a radius."""
    listed = [raw] if isinstance(raw, Mapping) else raw
    return _each(_zone, key, listed, range(MAX_ZONES + 1), f"up to {MAX_ZONES} tables [[no_fly]]")


def _zone(key: Key, raw: object) -> tuple[Any, float]:
    table = raw if isinstance(raw, Mapping) else {}
    given = {"centre" if name == "center" else name: its for name, its in table.items()}
    if given.keys() != {"centre", "radius"} or len(table) != 2:
        raise BadInput(f'expected {{ centre = ["100 m", "50 m"], radius = "30 m" }}, got {shown(raw)}')
    with located("centre"):
        centre = _point_2d(key, _plain(given["centre"]))
    with located("radius"):
        return centre, _quantity(KEYS["uav.max_step"], _plain(given["radius"]))


def _points(key: Key, raw: object) -> tuple[tuple[float, ...], ...]:
    return _each(_point_3d, key, raw, range(1, MAX_SLOTS + 1), f"a point for each of 1 to {MAX_SLOTS:,} slots")


_READERS: dict[Kind, Callable[[Key, object], Any]] = {
    "quantity": _quantity,
    "whole": _whole,
    "text": _text,
    "path": _path,
    "degrees": _degrees,
    "columns": _columns,
    "choice": _choice,
    "switch": _switch,
    "own": _own,
    "noise": _noise,
    "span": _span,
    "point 2-D": _point_2d,
    "point 3-D": _point_3d,
    "point": _point_of_each,
    "zones": _zones,
    "points": _points,
}
