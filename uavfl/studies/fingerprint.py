"""A digest of content, by which a folder knows its study.

A field of ours that holds its default is passed over, so adding one leaves the digests of stored studies valid.
"""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import Field, fields, is_dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np

from ..scenario.inputs import Inputs


def fingerprint(value: object) -> str:
    digest = hashlib.sha256()
    for piece in _pieces(value, ()):
        digest.update(b"%d:%b" % (len(piece), piece))
    return digest.hexdigest()[:20]


def _pieces(value: object, within: tuple[int, ...]) -> Iterator[bytes]:
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif id(value) not in within:
        parts, within = _parts(value), (*within, id(value))
        yield f"({len(parts)}".encode()
        if all(type(part) in (str, float) for part in parts):  # Names and coordinates, many times faster.
            yield repr(parts).encode()
            return
        for part in parts:
            yield from _pieces(part, within)


def _parts(value: object) -> list[object]:
    """What makes a value what it is. Where its files lie does not, so a study can move."""
    if isinstance(value, Inputs):
        placeless = value._replace(label="", folder=None, overridden=None, table=None)  # type: ignore[arg-type]
        return [placeless[: Inputs._fields.index("own_units")], value.columns]  # Units are only labels.
    if isinstance(value, list | tuple | np.ndarray):
        return list(value)
    if isinstance(value, Mapping):
        return [part for key in sorted(value, key=str) for part in (key, value[key])]
    if isinstance(value, set | frozenset):
        return [*sorted(map(fingerprint, value))]
    if is_dataclass(value) and not isinstance(value, type):
        held = [(item, getattr(value, item.name)) for item in fields(value)]
        is_ours = _is_library(type(value).__module__)
        return [type(value), *(part for item, part in held if not (is_ours and _is_default(item, part)))]
    return _code_parts(value)


def _is_default(item: Field[object], value: object) -> bool:
    return type(value) is type(item.default) and value == item.default


def _code_parts(value: object) -> list[object]:
    """A user's class or function counts by what it does: its bytecode, and the values that this refers to."""
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, type | FunctionType) and _is_library(value.__module__):
        return [value.__qualname__]
    if isinstance(value, type):
        members = {
            name: member
            for name, member in vars(value).items()
            if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
        }
        return [members, value.__bases__]
    if isinstance(value, FunctionType):
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    # An object's default text holds its address, which differs from run to run.
    return [type(value), vars(value) if hasattr(value, "__dict__") else repr(value).partition(" at 0x")[0]]


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in ("uavfl", "numpy", "scipy", *sys.stdlib_module_names)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
