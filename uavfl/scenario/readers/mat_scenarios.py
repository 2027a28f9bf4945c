"""A whole scenario as a .mat file: a struct for each table, with each field's unit at the end of its name."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ...util.errors import BadInput
from ...util.files import read_bytes
from ...util.matfiles import read_mat, write_mat
from ...util.messages import located
from ...util.output import checked_suffix
from ...util.units import Quantity, si_symbol, split_unit
from ..geography import Place
from ..inputs import Inputs
from ..keys import CUSTOM, KEYS, TABLES, Key, find_key
from ..mat_strangers import scenario_variables
from .mat_tables import TABLE, require_unit, with_unit

_CENTRE, _RADIUS = Key("no_fly.centre", "length", kind="point 2-D"), Key("no_fly.radius", "length")


def write_scenario(inputs: Inputs, names: tuple[str, ...], path: str | PathLike[str]) -> None:
    checked_suffix(path, ".mat")
    variables = _structs(inputs)
    if inputs.table:
        # Where overrides have replaced every column, the names still say how many devices there are.
        columns = inputs.columns or {"devices.name": names}
        variables[TABLE] = dict(_field(KEYS[name], column) for name, column in columns.items())
    write_mat(path, variables, with_layout=True)


def _structs(inputs: Inputs) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for name, value in inputs.values.items():
        if name == "no_fly":
            variables[name] = [dict([_field(_CENTRE, centre), _field(_RADIUS, radius)]) for centre, radius in value]
        elif "." not in name:
            variables[name] = value
        elif name not in ("devices.file", "devices.columns"):
            variables.setdefault(name.partition(".")[0], {}).update([_field(find_key(name), value)])
    return variables


def _field(key: Key, value: Any) -> tuple[str, Any]:
    if isinstance(value, Place):
        return key.name.partition(".")[2], _struct(value)
    if key.kind.startswith("point") and isinstance(value[0], Place):
        return key.name.partition(".")[2], list(map(_struct, value))
    dimension, value = (value.unit.dimension, value.si) if isinstance(value, Quantity) else (key.dimension, value)
    return with_unit(key.name.partition(".")[2], si_symbol(dimension)), value


def _struct(place: Place) -> dict[str, float]:
    height = {} if place.altitude is None else {"altitude_m": place.altitude}
    return {"latitude": place.latitude, "longitude": place.longitude} | height


def read_scenario(path: Path) -> dict[str, object]:
    """By dotted key, as a TOML file would have it."""
    variables = read_mat(read_bytes(path))
    if not variables.keys() & set(TABLES) - {"devices"}:
        raise BadInput("expected a scenario, with structs such as area and radio; a device table goes in devices.file")
    variables = scenario_variables(variables)
    document: dict[str, object] = {}
    if variables.pop(TABLE, None) is not None:
        document["devices.file"] = path.name
    if (zones := variables.pop("no_fly", None)) is not None:
        document["no_fly"] = [_zone(struct) for struct in _zone_structs(zones)]
    for table, struct in variables.items():
        if not (isinstance(struct, dict) and table in (*TABLES, CUSTOM)):
            document[table] = struct
            continue
        leaves = [name.partition(".")[2] for name in KEYS if name.startswith(f"{table}.")]
        for field, value in struct.items():
            leaf, symbol = (field, "") if table == CUSTOM else split_unit(field, leaves)
            key = find_key(f"{table}.{leaf}")
            with located(f"{table}.{field}"):
                if key.name in document:
                    raise BadInput(f"{key.name} is given twice; keep one")
                document[key.name] = _as_written(_unpacked(value, key), key, field, symbol)
    return document


def _zone_structs(zones: Any) -> list[Any]:
    """From a struct array, a cell array, or one struct with a row for each zone in each field."""
    if isinstance(zones, dict) and all(isinstance(rows, np.ndarray) for rows in zones.values()):
        columns = {name: rows.ravel().tolist() if 1 in rows.shape else rows.tolist() for name, rows in zones.items()}
        if len(set(map(len, columns.values()))) == 1:
            return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return zones if isinstance(zones, list) else [zones]


def _zone(struct: Any) -> Any:
    if not isinstance(struct, dict):
        raise BadInput("no_fly: expected a struct for each zone, such as struct('centre_m', [100 50], 'radius_m', 30)")
    zone = {}
    for field, value in struct.items():
        leaf, symbol = split_unit(field, ("centre", "center", "radius"))
        key = _RADIUS if leaf == "radius" else _CENTRE
        with located(f"no_fly.{field}"):
            if leaf in zone:
                raise BadInput(f"{leaf} is given twice; keep one")
            zone[leaf] = _as_written(_unpacked(value, key), key, field, symbol)
    return zone


def _unpacked(value: Any, key: Key) -> Any:
    """A row and a column are both a list, except that a path always has a row for each point."""
    if isinstance(value, dict) and key.kind.startswith("point"):
        value = [value] if key.kind == "points" else value
    if not isinstance(value, np.ndarray):
        return value
    return (value.ravel() if value.size == max(value.shape) and key.kind != "points" else value).tolist()


def _as_written(value: Any, key: Key, field: str, symbol: str) -> Any:
    if isinstance(value, list):
        return [_as_written(item, key, field, symbol) for item in value]
    if isinstance(value, dict) and key.kind.startswith("point"):
        parts = {split_unit(name, Place._fields): item for name, item in value.items()}
        return {name: f"{item!r} {unit}" if unit else item for (name, unit), item in parts.items()}
    if not isinstance(value, float):
        return value
    if key.kind == "switch":
        return {0.0: False, 1.0: True}.get(value, value)
    require_unit(key, field, symbol)
    return f"{value!r} {symbol}" if symbol else value
