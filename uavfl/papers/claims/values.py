"""The values that a claims file states: "50 %", "at least 95 %", "5 to 10" or a word."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

from ...util.errors import BadInput
from ...util.messages import shown
from ...util.units import Dimension, Unit, find_unit, split_quantity
from .measures import Value

_BOUND = re.compile(r"(at least|at most)\s+(.*)", re.DOTALL | re.IGNORECASE)
_DIGITS = re.compile(r"[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?")


class Published(NamedTuple):
    text: str
    span: tuple[float, float] | None
    """The numbers that agree with it, in its own unit. None for a word."""
    symbol: str = ""
    numbers: tuple[float, ...] = ()
    """As printed: the number, the bound, or the two ends of the range."""

    def side_of(self, value: Value) -> int | None:
        """0 if the value agrees, -1 if it is below, 1 if it is above, and None if it is another word."""
        if self.span is None or isinstance(value.value, str):
            return 0 if value.value == self.text else None
        number = number_in(value, self.symbol)
        return -1 if number < self.span[0] else 0 if number <= self.span[1] else 1


def read_published(text: str, tolerance: float) -> Published:
    bound = _BOUND.fullmatch(text)
    first, _, last = (bound[2] if bound else text).partition(" to ")
    (low, low_symbol), (high, symbol) = read_number(first), read_number(last or first)
    if bound and not last:
        span = (low, math.inf) if bound[1].lower() == "at least" else (-math.inf, high)
        return Published(text, span, symbol, (low,))
    if bound or low > high or low_symbol not in ("", symbol):
        raise BadInput(f'expected a range in one unit, such as "5 to 10 J", got {shown(text)}')
    margin = 0 if last else tolerance * abs(low)
    return Published(text, (low - margin, high + margin), symbol, (low, high) if last else (low,))


def read_number(text: str) -> tuple[float, str]:
    number, symbol = split_quantity(text) or (math.nan, "")
    if not math.isfinite(number) or re.match("[,.0-9]", symbol):
        raise BadInput(f'expected a number with a decimal point and its unit, such as "41.5 J", got {shown(text)}')
    return number, symbol


def _unit(symbol: str, dimension: Dimension) -> Unit:
    return Unit("%", "number", 0.01) if (symbol, dimension) == ("%", "number") else find_unit(symbol, dimension)


def in_si(number: float, symbol: str, dimension: Dimension) -> float:
    return float(_unit(symbol, dimension).to_si(number))


def number_in(value: Value, symbol: str) -> float:
    """A numeric value in that unit."""
    unit = _unit(symbol, value.dimension)
    number = float(value.value) / unit.scale
    return (10 * math.log10(number) if number > 0 else -math.inf) if unit.in_decibels else number


def written(value: Value, symbol: str) -> str:
    """To three digits, but to at most three decimals, which keeps a solver's noise out of sight."""
    if isinstance(value.value, str):
        return value.value
    number = round(number_in(value, symbol), 3) + 0.0
    is_whole = abs(number) >= 99.95 or (value.dimension == "number" and not symbol and number.is_integer())
    digits = f"{number:.0f}" if is_whole else f"{number:.3f}" if abs(number) < 1 else f"{number:#.3g}"
    return f"{digits} {symbol}".rstrip()


def is_stored_as(value: Value, stored: str) -> bool:
    """Whether they differ by less than one in the last digit that is stored, or by the margin of "85 ± 2 %"."""
    if not isinstance(value.value, str) and "±" in stored:
        centre, _, rest = stored.partition("±")
        (number, own_symbol), (margin, symbol) = read_number(centre.strip()), read_number(rest.strip())
        if own_symbol or margin < 0:
            raise BadInput(f'expected a number, its margin and then the unit, such as "85 ± 2 %", got {shown(stored)}')
        return abs(number_in(value, symbol) - number) <= margin
    if isinstance(value.value, str) or split_quantity(stored) is None:
        return value.value == stored
    (number, symbol), digits = read_number(stored), _DIGITS.findall(stored)[0]
    last_place = float(Decimal(f"1e{Decimal(digits).as_tuple().exponent}"))
    return abs(number_in(value, symbol) - number) < last_place
