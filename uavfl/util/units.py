"""Quantities as text: from "26 dBm" to SI, and from SI to something readable."""

import math
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from .arrays import Floats
from .errors import BadInput
from .messages import either, shown

Dimension = Literal[
    "number", "ratio", "length", "time", "frequency", "power", "power density", "energy", "data", "speed", "rate",
    "force", "area", "density",
]  # fmt: skip
Magnitude = TypeVar("Magnitude", float, Floats)

# The most that converting units changes a value, relatively: "1.1 km" is not exactly "1100 m".
ROUNDING = 1e-12

_WATTS = {"pW": 1e-12, "nW": 1e-9, "µW": 1e-6, "mW": 1e-3, "W": 1.0, "kW": 1e3}
# The units that results are printed in, smallest first.
_PRINTED: dict[Dimension, dict[str, float]] = {
    "number": {"": 1.0},
    "ratio": {"": 1.0},
    "length": {"m": 1.0, "km": 1e3},
    "time": {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0},
    "frequency": {"Hz": 1.0, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    "power": _WATTS,
    "power density": {"W/Hz": 1.0},
    "energy": {"pJ": 1e-12, "nJ": 1e-9, "µJ": 1e-6, "mJ": 1e-3, "J": 1.0, "kJ": 1e3, "MJ": 1e6},
    "data": {"bit": 1.0, "kB": 8e3, "MB": 8e6, "GB": 8e9},
    "speed": {"m/s": 1.0},
    "force": {"N": 1.0},
    "area": {"m^2": 1.0},
    "density": {"kg/m^3": 1.0},
    "rate": {"bit/s": 1.0, "kbit/s": 1e3, "Mbit/s": 1e6, "Gbit/s": 1e9},
}
_ALSO_READ: dict[Dimension, dict[str, float]] = {
    "ratio": {"dB": 1.0},
    "length": {"mm": 1e-3, "cm": 1e-2, "ft": 0.3048},
    "power": {"dBm": 1e-3, "dBW": 1.0},
    "power density": {"mW/Hz": 1e-3, "dBm/Hz": 1e-3, "dBW/Hz": 1.0},
    "speed": {"km/h": 1 / 3.6},
    "area": {"m²": 1.0, "m2": 1.0},
    "density": {"kg/m³": 1.0, "kg/m3": 1.0},
    "energy": {"mWh": 3.6, "Wh": 3600.0},
    "data": {"kbit": 1e3, "Mbit": 1e6, "Gbit": 1e9, "B": 8.0, "KiB": 2.0**13, "MiB": 2.0**23, "GiB": 2.0**33},
}
# The endings of keys and columns. The longer of two with one ending comes first.
SUFFIXES: dict[Dimension, str] = {
    "power density": "_w_hz", "speed": "_m_s", "force": "_n", "area": "_m2", "density": "_kg_m3", "rate": "_bit_s",
    "length": "_m", "time": "_s", "frequency": "_hz", "power": "_w", "energy": "_j", "data": "_bit",
}  # fmt: skip
_WORDS = {
    "m": "metre|meter", "ft": "foot|feet", "s": "sec|second", "min": "min|minute", "h": "hr|hour",
    "W": "watt", "J": "joule", "bit": "bit", "kbit": "kbit", "Mbit": "mbit", "Gbit": "gbit", "B": "byte",
}  # fmt: skip
_NUMBER_THEN_UNIT = re.compile(r"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)\s*(.*)", re.DOTALL)
_MORE_DIGITS, _ARITHMETIC = re.compile(r",[0-9]"), re.compile(r"\^|\*\*|[*x×·]\s*10")
# Word processors and PDF viewers put these in place of a minus sign, and there are two signs for micro.
_TYPOGRAPHY = str.maketrans("−–\N{GREEK SMALL LETTER MU}", "--µ")


class Unit(NamedTuple):
    symbol: str
    dimension: Dimension
    scale: float

    @property
    def in_decibels(self) -> bool:
        return self.symbol.startswith("dB")

    def to_si(self, number: Magnitude) -> Magnitude:
        """Overflow gives infinity, which every range check refuses."""
        with np.errstate(over="ignore"):
            linear: Magnitude = np.power(10.0, number / 10) if self.in_decibels else number
            return linear * self.scale


class Quantity(NamedTuple):
    si: float
    unit: Unit
    """As it was written."""


_UNITS = {
    dimension: [Unit(symbol, dimension, scale) for symbol, scale in (scales | _ALSO_READ.get(dimension, {})).items()]
    for dimension, scales in _PRINTED.items()
}


def split_quantity(text: str) -> tuple[float, str] | None:
    """The leading number and whatever follows it, or None if there is no number."""
    match = _NUMBER_THEN_UNIT.fullmatch((text if text.isascii() else text.translate(_TYPOGRAPHY)).strip())
    return (float(match[1]), match[2]) if match else None


def parse_quantity(text: str, *dimensions: Dimension) -> Quantity:
    """Read a number and a unit of one of the dimensions, such as "0.5 MHz"."""
    parts = split_quantity(text)
    if parts is None:
        raise BadInput(f"expected {describe(*dimensions)}, got {shown(text)}")
    number, symbol = parts
    if _MORE_DIGITS.match(symbol):
        raise BadInput(
            f"the comma in {shown(text)} could mark decimals or thousands; "
            "write a decimal point and no thousands separator"
        )
    if _ARITHMETIC.match(symbol):
        raise BadInput(f"{shown(text)} is arithmetic; write a power of ten with e, as in 1e-28 or 2.5e6")
    unit = find_unit(symbol, *dimensions)
    return Quantity(float(unit.to_si(number)) if unit.in_decibels else number * unit.scale, unit)


@lru_cache(maxsize=256)
def find_unit(symbol: str, *dimensions: Dimension) -> Unit:
    """The unit with this symbol. Letter case is forgiven wherever it cannot change the meaning."""
    symbol = "".join(symbol.translate(_TYPOGRAPHY).split())
    if "data" in dimensions and (match := re.fullmatch(r"([kKmMgG]?)b", symbol)):
        prefix = match[1].upper().replace("K", "k")
        raise BadInput(f"the unit {symbol!r} is ambiguous; write {prefix}B for bytes or {prefix}bit for bits")
    unit = _spelt(symbol, dimensions)
    if unit is None:
        raise BadInput(f"{_why_not(symbol, dimensions)}; expected {describe(*dimensions)}")
    if symbol.startswith("M") and symbol != unit.symbol and re.fullmatch(r"M(m|s|J|W.*)", symbol, re.IGNORECASE):
        raise BadInput(f"the M of {symbol!r} could be mega or milli; write {unit.symbol} for milli")
    return unit


@lru_cache(maxsize=256)
def dimension_of(symbol: str) -> Dimension | None:
    unit = _spelt(symbol, tuple(_UNITS))
    return unit.dimension if unit else None


def split_unit(field: str, names: Collection[str]) -> tuple[str, str]:
    """A name and the unit at its end, from such as noise_w_per_hz. It prefers a split that gives one of `names`."""
    words = field.split("_")
    splits = [
        ("_".join(words[:i]).lower(), "_".join(words[i:]).replace("_per_", "/")) for i in range(1, len(words) + 1)
    ]
    with_units = [(name, symbol) for name, symbol in splits if dimension_of(symbol)]
    return next((split for split in reversed(with_units) if split[0] in names), with_units[0])


def describe(*dimensions: Dimension) -> str:
    """What a value of these dimensions looks like, to follow the word "expected"."""
    fixed = {"number": "a number without a unit", "ratio": "a plain ratio or a value in dB"}
    return " or ".join(
        fixed.get(dimension) or f"{dimension} in {either(unit.symbol for unit in _UNITS[dimension])}"
        for dimension in dimensions
    )


def si_symbol(dimension: Dimension) -> str:
    return next(symbol for symbol, scale in _PRINTED[dimension].items() if scale == 1)


def format_quantity(value_si: float, dimension: Dimension) -> str:
    """Three significant digits in the unit that suits the size: "56.0 J", "1.2 mW", "16.7 min", "340 MHz"."""
    scales = _PRINTED[dimension]
    if value_si == 0 or not math.isfinite(value_si):
        return f"{value_si + 0.0:g} {si_symbol(dimension)}".rstrip()
    # Rounding comes before the choice, so that 999.7 mW becomes 1.0 W.
    rounded = [(float(f"{value_si / scale:.3g}"), symbol) for symbol, scale in scales.items()]
    number, symbol = next((pair for pair in reversed(rounded) if abs(pair[0]) >= 1), rounded[0])
    digits = repr(number) if abs(number) < 100 else f"{number:g}"
    return f"{digits} {symbol}".rstrip()


def _spelt(symbol: str, dimensions: tuple[Dimension, ...]) -> Unit | None:
    units = [unit for dimension in dimensions for unit in _UNITS[dimension]]
    lower = re.sub("^u", "µ", symbol.lower())
    exact = [unit for unit in units if unit.symbol == symbol]
    loose = (
        unit
        for unit in units
        if unit.symbol.lower() == lower or (unit.symbol in _WORDS and re.fullmatch(f"({_WORDS[unit.symbol]})s?", lower))
    )
    return exact[0] if exact else next(loose, None)


def _why_not(symbol: str, dimensions: tuple[Dimension, ...]) -> str:
    found = dimension_of(symbol)
    if not symbol:
        return "the unit is missing"
    if found == "ratio" and "power" in dimensions:
        return "dB is a ratio, not a power (did you mean dBm?)"
    return f"{symbol} is a unit of {found}" if found else f"unknown unit {shown(symbol)}"
