"""Arithmetic on LLVM's vectors, with Python's operators, and the exponential and the logarithm of a whole vector.

The C library has those two only for one number at a time, which takes four times as long.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from .instructions import LANES

FLOAT, INTEGER = ir.DoubleType(), ir.IntType(64)
FLOATS, INTEGERS = ir.VectorType(FLOAT, LANES), ir.VectorType(INTEGER, LANES)

_WHOLE = 2.0**52
"""From here on, the last bits of a float count in ones."""
_LN2_HIGH = round(math.log(2) * 2**32) / 2**32
_LN2_LOW = math.log(2) - _LN2_HIGH + 2.3190468138462996e-17
"""With the part of ln 2 that a float cannot hold."""


class Vector:
    """LANES floats. Each operation adds an instruction to the function that is being built."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _of(self, other: Vector | float) -> Any:
        return other.value if isinstance(other, Vector) else ir.Constant(FLOATS, [float(other)] * LANES)

    def _new(self, value: Any) -> Vector:
        return Vector(self.builder, value)

    # "contract" lets a product and a sum become one instruction.
    def __add__(self, other: Vector | float) -> Vector:
        return self._new(self.builder.fadd(self.value, self._of(other), flags=["contract"]))

    def __sub__(self, other: Vector | float) -> Vector:
        return self._new(self.builder.fsub(self.value, self._of(other), flags=["contract"]))

    def __mul__(self, other: Vector | float) -> Vector:
        return self._new(self.builder.fmul(self.value, self._of(other), flags=["contract"]))

    def __truediv__(self, other: Vector) -> Vector:
        return self._new(self.builder.fdiv(self.value, other.value))

    def test(self, relation: str, other: Vector | float) -> Any:
        """It is false for NaN."""
        return self.builder.fcmp_ordered(relation, self.value, self._of(other))

    def choose(self, relation: str, other: Vector | float, then: Vector | float, otherwise: Vector | float) -> Vector:
        return self._new(self.builder.select(self.test(relation, other), self._of(then), self._of(otherwise)))

    def masked(self, mask: Any, otherwise: Vector | float) -> Vector:
        return self._new(self.builder.select(mask, self.value, self._of(otherwise)))

    def maximum(self, other: Vector) -> Vector:
        return self.choose(">", other, self, other)

    def swapped(self, distance: int) -> Vector:
        """Each entry changes places with the one this far away, which is a power of 2."""
        return self._shuffled([lane ^ distance for lane in range(LANES)])

    def lane(self, number: int) -> Vector:
        """That entry, in every lane."""
        return self._shuffled([number] * LANES)

    def _shuffled(self, lanes: list[int]) -> Vector:
        order = ir.Constant(ir.VectorType(ir.IntType(32), LANES), lanes)
        return self._new(self.builder.shuffle_vector(self.value, self.value, order))

    def sqrt(self) -> Vector:
        function = ir.Function(self.builder.module, ir.FunctionType(FLOATS, [FLOATS]), f"llvm.sqrt.v{LANES}f64")
        return self._new(self.builder.call(function, [self.value]))

    def exp(self, plus: Vector) -> Vector:
        """As 2ⁿ · exp(r), with |r| ≤ ln 2 / 2. It is 0 below about −708."""
        x = self.choose("<", -708.5, -708.5, self)
        x = x.choose(">", 710, 710, x)
        rounded = x * (1 / math.log(2)) + (_WHOLE + 1022)
        n = rounded - (_WHOLE + 1022)
        r = x - n * _LN2_HIGH - n * _LN2_LOW
        growth = r * r * r._series([1 / math.factorial(i) for i in range(2, 14)]) + r
        # Half of 2ⁿ, since 2¹⁰²⁴ is no float.
        half = self._from_bits(self.builder.shl(rounded._bits(), _integers(52)))
        return (half * growth + (plus * 0.5 + half)) * 2

    def log(self) -> Vector:
        """As n · ln 2 + 2 · artanh((f − 1) / (f + 1)), with f between √½ and √2."""
        builder, least = self.builder, _bits_of(math.sqrt(0.5))
        moved = builder.add(self._bits(), _integers(_bits_of(1) - least))
        n = self._from_bits(builder.or_(builder.lshr(moved, _integers(52)), _integers(_bits_of(_WHOLE))))
        f = self._from_bits(builder.add(builder.and_(moved, _integers(2**52 - 1)), _integers(least)))
        s = (f - 1) / (f + 1)
        found = (n - (_WHOLE + 1023)) * math.log(2) + s * (s * s)._series([2 / i for i in range(1, 21, 2)])
        found = self.choose("<", math.inf, found, self)
        return self.choose(">", 0, found, self.choose("==", 0, -math.inf, math.nan))

    def _series(self, coefficients: Sequence[float]) -> Vector:
        """Σ coefficient · selfⁱ, for an even number of them. Pairs of terms need not wait for each other."""
        square = self * self
        total, *pairs = (self * odd + even for even, odd in zip(coefficients[-2::-2], coefficients[::-2], strict=True))
        for pair in pairs:
            total = total * square + pair
        return total

    def _bits(self) -> Any:
        return self.builder.bitcast(self.value, INTEGERS)

    def _from_bits(self, bits: Any) -> Vector:
        return self._new(self.builder.bitcast(bits, FLOATS))


def _bits_of(number: float) -> int:
    return int(np.float64(number).view(np.int64))


def _integers(number: int) -> Any:
    return ir.Constant(INTEGERS, [number] * LANES)
