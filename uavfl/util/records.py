"""Dataclasses to JSON and back, by their annotations."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from .arrays import Floats, Indices
from .errors import BadInput
from .files import read_bytes, read_text
from .matfiles import is_mat, read_mat, readable, write_mat
from .output import write_file

Record = TypeVar("Record")

OPTIONAL = {"optional": True}
"""The metadata of a field that is left out when it is None."""
UNSAVED = {"unsaved": True}
"""The metadata of a field that is never written, and is read as its default."""
IN_UNIT = {"in_unit": True}
"""The metadata of a field in the objective's unit. Its key is its name and the `suffix` of `encode` or `decode`."""


def _saved(record: Any) -> list[Field[Any]]:
    return [item for item in fields(record) if item.metadata != UNSAVED]


def encode(value: Any, suffix: str = "") -> Any:
    """Plain dicts, lists, numbers and text. JSON has no NaN or infinity, so those become null."""
    if is_dataclass(value):
        present = (item for item in _saved(value) if item.metadata != OPTIONAL or getattr(value, item.name) is not None)
        return {
            item.name + suffix * (item.metadata == IN_UNIT): encode(getattr(value, item.name), suffix)
            for item in present
        }
    if isinstance(value, np.ndarray | np.generic):
        finite = np.isfinite(np.asarray(value))
        return value.tolist() if finite.all() else np.where(finite, np.asarray(value, object), np.array(None)).tolist()
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else repr(value)


def decode(kind: type[Record], data: Any, where: str = "", suffix: str = "") -> Record:
    """The dataclass `kind`. A missing key is the field's default, or else the same as null."""
    if not isinstance(data, Mapping):
        readable(data)
        raise BadInput(f"{where.rstrip('.') or 'the file'}: expected an object")
    hints, values = get_type_hints(kind), {}
    for item in _saved(kind):
        key = item.name + suffix * (item.metadata == IN_UNIT)
        if data.get(key) is not None or item.default is MISSING:
            values[item.name] = _decode_value(hints[item.name], data.get(key), where + key, suffix)
    return kind(**values)


def _decode_value(hint: Any, value: Any, where: str, suffix: str) -> Any:
    if get_origin(hint) in (Union, UnionType):
        [hint] = (choice for choice in get_args(hint) if choice is not NoneType)
        if value is None:
            return None
    if value is None:
        raise BadInput(f"{where} is missing")
    if is_dataclass(hint):
        return decode(hint, value, f"{where}.", suffix)  # type: ignore[arg-type]
    readable(value)
    try:
        if hint in (Floats, Indices):
            return np.array(value, dtype=float if hint == Floats else np.intp)
        if get_origin(hint) is Literal:
            return get_args(hint)[get_args(hint).index(value)]
        return {tuple: tuple, Mapping: dict}.get(get_origin(hint), hint)(value)
    except (TypeError, ValueError, OverflowError):
        expected = "numbers in rows of equal length" if hint in (Floats, Indices) else "a value as uavfl writes it"
        raise BadInput(f"{where}: expected {expected}, got {value!r:.60}") from None


def write_json(path: str | PathLike[str], data: Any) -> None:
    write_file(path, json.dumps(data, allow_nan=False) + "\n")


def write(path: str | PathLike[str], data: Mapping[str, Any]) -> None:
    """As a .mat file if the name says so, and otherwise as JSON."""
    if is_mat(path):
        write_mat(path, data, with_layout=True)
    else:
        write_json(path, data)


def read(path: str | PathLike[str], interpret: Callable[[Any], Record]) -> Record:
    try:
        file = Path(path)
        return interpret(read_mat(read_bytes(file)) if is_mat(file) else json.loads(read_text(file)))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: expected JSON: {error}") from None
