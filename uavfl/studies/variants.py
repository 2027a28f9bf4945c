"""Variants of a scenario that plain overrides cannot state: another layout, and a table of another length."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..scenario.assembly import assemble, reassemble
from ..scenario.inputs import Inputs
from ..scenario.keys import COLUMNS
from ..scenario.tables import Scenario
from ..util.arrays import Floats, Indices
from ..util.errors import BadInput
from .streams import generator

PLACING_KEYS = ("devices.x", "devices.y", "devices.latitude", "devices.longitude", "devices.seed")
LAYOUT = "layout"
"""The purpose of the stream that places the devices."""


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
    x, y, _ = layout_positions([scenario], np.zeros(1, np.intp), [generator(seed, layout, LAYOUT)])[..., 0].T.tolist()
    return {"devices.x": tuple(x), "devices.y": tuple(y), "devices.count": None, "devices.seed": None}


def layout_positions(bases: Sequence[Scenario], which: Indices, streams: Iterable[np.random.Generator]) -> Floats:
    """Uniform positions in the area of each of `bases[which]`, in the shape (devices, 3, layouts).

    The first devices stand in the same places whatever the count.
    """
    if any(base.area.size is None for base in bases):
        raise BadInput("random layouts need area.size; to keep the devices where they are, give draws instead")
    shape = bases[0].devices.count, 2
    drawn = np.array([stream.random(shape) for stream in streams])
    positions = np.array([base.devices.position for base in bases])[which]
    squares = np.array([(base.area.size, *base.area.origin) for base in bases])[which, None]
    positions[..., :2] = drawn * squares[..., :1] + squares[..., 1:]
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
