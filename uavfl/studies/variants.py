"""Variants of a scenario that plain overrides cannot state: another layout, and a table of another length."""

import struct
import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from ..scenario.assembly import assemble, reassemble
from ..scenario.inputs import Inputs
from ..scenario.keys import COLUMNS
from ..scenario.tables import Scenario
from ..util.arrays import Floats, Indices
from ..util.errors import BadInput

PLACING_KEYS = ("devices.x", "devices.y", "devices.latitude", "devices.longitude", "devices.seed")


def generator(seed: int, layout: int, purpose: str) -> np.random.Generator:
    """A stream that depends on nothing else, so that all schemes, values and backends see the same draws."""
    # The words that SeedSequence(seed, spawn_key=(layout, checksum)) mixes. Passing them saves a third of the time.
    words = seed.to_bytes(4 * max(4, -(-seed.bit_length() // 32)), "little")
    words += struct.pack("<II", layout, zlib.crc32(purpose.encode()))
    return np.random.Generator(np.random.PCG64(np.frombuffer(words, "<u4")))


def inputs_of(scenario: Scenario) -> Inputs:
    if scenario.inputs is None:
        raise BadInput(f"{scenario.name}: only a scenario that came unchanged from `load` can be swept")
    return scenario.inputs


def with_values(scenario: Scenario, checked: Mapping[str, object]) -> Scenario:
    """As `load` with overrides, for values that are in SI units already."""
    if not checked:
        return scenario
    inputs = inputs_of(scenario)
    values = {name: value for name, value in {**inputs.values, **checked}.items() if value is not None}
    return reassemble(scenario, inputs._replace(values=values, overridden=inputs.overridden.union(checked)), checked)


def in_metres(scenario: Scenario) -> Scenario:
    """A site that was given in degrees, with the same places in metres, so that computed ones can join them."""
    if scenario.area.centre is None:
        return scenario
    uav, (x, y, _) = scenario.uav, scenario.devices.position.T.tolist()
    path = [] if uav.path is None else list(map(tuple, uav.path.tolist()))
    points = {
        "uav.start": uav.start and (*uav.start, uav.start_height),
        "uav.end": uav.end and (*uav.end, uav.end_height),
        "uav.position": path and path[0],
        "uav.path": tuple(path),
        "no_fly": tuple((zone.centre, zone.radius) for zone in scenario.no_fly),
    }
    values: dict[str, object] = {key: point for key, point in points.items() if key in inputs_of(scenario).values}
    values |= {"area.origin": scenario.area.origin if scenario.area.size else None}
    values |= {"devices.x": tuple(x), "devices.y": tuple(y), "devices.latitude": None, "devices.longitude": None}
    return with_values(scenario, values)


def layout_values(scenario: Scenario, seed: int, layout: int) -> dict[str, object]:
    x, y, _ = layout_positions([scenario], np.zeros(1, np.intp), seed, [layout])[..., 0].T.tolist()
    return {"devices.x": tuple(x), "devices.y": tuple(y), "devices.count": None, "devices.seed": None}


def layout_positions(bases: Sequence[Scenario], which: Indices, seed: int, layouts: Sequence[int]) -> Floats:
    """Uniform positions in the area of each of `bases[which]`, in the shape (devices, 3, layouts).

    The first devices stand in the same places whatever the count.
    """
    if any(base.area.size is None for base in bases):
        raise BadInput("random layouts need area.size; to keep the devices where they are, give draws instead")
    drawn = {layout: generator(seed, layout, "layout").random((bases[0].devices.count, 2)) for layout in set(layouts)}
    positions = np.array([base.devices.position for base in bases])[which]
    squares = np.array([(base.area.size, *base.area.origin) for base in bases])[which, None]
    positions[..., :2] = np.array([drawn[layout] for layout in layouts]) * squares[..., :1] + squares[..., 1:]
    return np.ascontiguousarray(positions.transpose(1, 2, 0))


def resized(scenario: Scenario, count: int) -> Scenario:
    """With the first `count` devices, repeated from the top if there are too few. A layout is to place them."""
    inputs, rows = inputs_of(scenario), np.arange(count) % scenario.devices.count
    values, table = dict(inputs.values), inputs.table
    if "devices.count" in values:
        values["devices.count"] = count
    for key in COLUMNS.values():
        if isinstance(listed := values.get(key.name), tuple):
            values[key.name] = tuple(listed[row % len(listed)] for row in rows.tolist())
    if table:
        columns = {name: column[rows] for name, column in table.columns.items() if isinstance(column, np.ndarray)}
        table = table._replace(row_numbers=table.row_numbers[rows], columns=dict(columns))
    elif "devices.count" not in values:
        first = "devices.latitude" if scenario.area.centre else "devices.x"
        values[first] = tuple(np.resize(values[first], count).tolist())
    values.pop("devices.name", None)
    return assemble(inputs._replace(values=values, table=table))
