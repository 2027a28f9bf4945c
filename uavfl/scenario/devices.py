"""The devices, from keys, lists and the table's columns."""

from collections.abc import Iterable
from dataclasses import fields
from functools import lru_cache

import numpy as np

from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.units import ROUNDING
from .fleets import own_uavs
from .inputs import Inputs
from .keys import COLUMNS, KEYS
from .tables import Devices


def assemble_devices(inputs: Inputs, given: dict[str, Floats], positions: Floats) -> Devices:
    count = len(positions)
    arrays = {field.name: given[field.name] for field in fields(Devices) if field.name in given} | {
        "position": positions,
        "cycles": _cycles(inputs, given, count),
        "min_cpu": _floor(inputs, given, "cpu", "Hz"),
        "min_power": _floor(inputs, given, "power", "W"),
    }
    own = own_uavs(inputs, arrays.pop("uav").astype(float))
    for array in arrays.values():
        array.flags.writeable = False
    return Devices(names=_names(inputs, count), uav=own, **arrays)


def per_device(inputs: Inputs, names: Iterable[str] = COLUMNS) -> dict[str, Floats]:
    """The values of each of these device keys that has any, by its short name."""
    columns, count = inputs.columns, _count(inputs)
    given: dict[str, Floats] = {}
    for name in names:
        key = COLUMNS[name]
        value, column = inputs.get(key.name), columns.get(key.name)
        if isinstance(column, np.ndarray):
            given[name] = column if key.default is None else np.where(np.isnan(column), value, column)
        elif value is not None and key.kind != "text":
            given[name] = np.full(count, value)
    if "devices.z" in columns:
        given.pop("elevation", None)
    return given


def _cycles(inputs: Inputs, given: dict[str, Floats], count: int) -> Floats:
    if "samples" in given:
        return given["samples"] * given["cycles_per_sample"]
    data = given["data"] if "data" in given else float(inputs.get("devices.total_data")) / count
    return data * given["cycles_per_bit"]


def _floor(inputs: Inputs, given: dict[str, Floats], quantity: str, unit: str) -> Floats:
    """The floor, made exactly equal to the cap where only rounding parts them."""
    floor, cap = given[f"min_{quantity}"], given[f"max_{quantity}"]
    if not np.count_nonzero(floor):
        return floor
    above = floor > cap * (1 + ROUNDING)
    if above.any():
        index = int(above.argmax())
        raise BadInput(
            f"devices.min_{quantity} ({floor[index]:.13g} {unit}) is above devices.max_{quantity} "
            f"({cap[index]:.13g} {unit}) for {inputs.device(index)}; expected a floor no higher than its cap"
        )
    return np.where(floor >= cap * (1 - ROUNDING), cap, floor)


def _count(inputs: Inputs) -> int:
    lists = {
        key.name: len(value) for key in COLUMNS.values() if isinstance(value := inputs.values.get(key.name), tuple)
    }
    if inputs.table:
        source, count = inputs.table.label, len(inputs.table.row_numbers)
    elif "devices.count" in inputs.values:
        source, count = "devices.count", inputs.get("devices.count")
    else:
        source, count = next(iter(lists.items()), ("", 1))
    for name, length in lists.items():
        is_replaced = name in inputs.columns and KEYS[name].required
        if length != count and not is_replaced:
            raise BadInput(f"{name}: expected a value for each of the {count} devices of {source}, got {length}")
    return count


def _names(inputs: Inputs, count: int) -> tuple[str, ...]:
    stated, column = inputs.get("devices.name"), inputs.columns.get("devices.name")
    names: tuple[str, ...] = (stated,) * count if isinstance(stated, str) else stated or _numbered(count)
    if isinstance(column, tuple):
        names = tuple(own or fallback for own, fallback in zip(column, names, strict=True))
    elif stated is None:
        return names
    first_use: dict[str, int] = {}
    for index, name in enumerate(names):
        if first_use.setdefault(name, index) != index:
            raise BadInput(
                f"devices.name: {name!r} names both {inputs.device(first_use[name])} and {inputs.device(index)}; "
                "expected a different name for each device"
            )
    return names


@lru_cache(maxsize=1)
def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"device-{number}" for number in range(1, count + 1))
