"""Formulas, names and comments, in the syntax that MATLAB and Octave share."""

from __future__ import annotations

import math
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

from uavfl.util.errors import BadInput

WIDTH = 116
_LONGEST_NAME = 58
"""MATLAB's limit is 63, and a repeated name needs room for its number."""
_KEYWORDS = (
    "break case catch classdef continue do else elseif end end_try_catch end_unwind_protect endfor endfunction endif "
    "endswitch endwhile for function global if otherwise parfor persistent return spmd switch try until "
    "unwind_protect unwind_protect_cleanup while"
)
_FUNCTIONS = {name: name for name in ("exp", "log", "log1p", "expm1", "sqrt")} | {"arctan": "atan"}
CALLED = (*_FUNCTIONS.values(), "sum", "max", "ones", "horzcat", "cat", "isfield", "struct", "where", "Inf")
"""A variable of one of these names would hide the function."""
_SIGNS = str.maketrans({"·": "*", "×": "x", "−": "-", "–": "-", "²": "^2", "≤": "<=", "≥": ">=", "‖": "|", "Σ": "sum"})


class Binding(IntEnum):
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


@dataclass(frozen=True)
class Formula:
    """Elementwise arithmetic on formulas gives the text of that arithmetic."""

    text: str
    binding: Binding = Binding.ATOM
    __array_ufunc__ = None  # A NumPy number on the left then leaves the operation to this class.

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"

    def __add__(self, other: Formula | float) -> Formula:
        return _infix(self, "+", other, Binding.SUM)

    def __radd__(self, other: float) -> Formula:
        return _infix(other, "+", self, Binding.SUM)

    def __sub__(self, other: Formula | float) -> Formula:
        return _infix(self, "-", other, Binding.SUM)

    def __rsub__(self, other: float) -> Formula:
        return _infix(other, "-", self, Binding.SUM)

    def __mul__(self, other: Formula | float) -> Formula:
        return _infix(self, ".*", other, Binding.PRODUCT)

    def __rmul__(self, other: float) -> Formula:
        return _infix(other, ".*", self, Binding.PRODUCT)

    def __truediv__(self, other: Formula | float) -> Formula:
        return _infix(self, "./", other, Binding.PRODUCT)

    def __rtruediv__(self, other: float) -> Formula:
        return _infix(other, "./", self, Binding.PRODUCT)

    def __pow__(self, exponent: Formula | float) -> Formula:
        return Formula(f"{self.within(Binding.ATOM)}.^{formula(exponent).within(Binding.ATOM)}", Binding.POWER)

    def __neg__(self) -> Formula:
        return Formula(f"-{self.within(Binding.PRODUCT)}", Binding.SUM)


def _infix(left: Formula | float, sign: str, right: Formula | float, binding: Binding) -> Formula:
    after = formula(right)
    # Brackets on the right can go only if the order of operations there does not matter.
    needed = binding if sign in ("+", ".*") and not after.text.startswith("-") else binding + 1
    return Formula(f"{formula(left).within(binding)} {sign} {after.within(needed)}", binding)


def formula(value: Formula | float) -> Formula:
    if isinstance(value, Formula):
        return value
    if value == math.log(2):
        return Formula("log(2)")
    return Formula(repr(float(value)).removesuffix(".0"), Binding.SUM if value < 0 else Binding.ATOM)


def call(function: str, *arguments: Formula | float) -> Formula:
    return Formula(f"{function}({', '.join(formula(argument).text for argument in arguments)})")


class Functions:
    """The namespace `m` of a `Function`."""

    def __getattr__(self, name: str) -> Callable[[Formula | float], Formula]:
        if name not in _FUNCTIONS:
            raise BadInput(f"cannot write {name!r} as MATLAB; a function's formula may use {', '.join(_FUNCTIONS)}")
        return lambda argument: call(_FUNCTIONS[name], argument)


class Names:
    """Hands out valid identifiers, each once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*_KEYWORDS.split(), *taken}

    def new(self, wish: str) -> str:
        stem = re.sub(r"^(?![A-Za-z])", "q", re.sub(r"\W+", "_", _in_ascii(wish)).strip("_"))[:_LONGEST_NAME]
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name


def comment(text: str) -> list[str]:
    """Whatever the text holds, each line is a plain comment, in ASCII so that every editor shows it alike."""
    return textwrap.wrap(_in_ascii(text), WIDTH, initial_indent="% ", subsequent_indent="% ")


def assignment(target: str, value: Formula) -> list[str]:
    """A long line is continued after an operator, or before a struct's field."""
    first, *pieces = re.split(r"(?<=[+*/]) |(?<=,) (?=')", f"{target} = {value.text};")
    lines = [first]
    for piece in pieces:
        if len(lines[-1]) + len(piece) < WIDTH - 4:
            lines[-1] += f" {piece}"
        else:
            lines[-1] += " ..."
            lines.append(f"    {piece}")
    return lines


def _in_ascii(text: str) -> str:
    return re.sub(r"[^ -~]", lambda found: _spelt(found[0]), " ".join(text.translate(_SIGNS).split()))


def _spelt(character: str) -> str:
    if (name := unicodedata.name(character, "")).startswith("GREEK"):
        return name.split()[-1].lower()
    return unicodedata.normalize("NFKC", character).encode("unicode_escape").decode()
