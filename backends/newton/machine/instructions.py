"""The instruction set. Memory is one array of floats, and an address is an index into it."""

from enum import IntEnum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

LANES = 4
"""The entries of a vector. Loops work on whole vectors, so they may write up to LANES − 1 entries past their end.

A number that stands for a whole array is stored LANES times.
"""

ADDRESSES = ("out", "a", "b", "c", "k", "m")
NUMBERS = ("count", "rows", "a_step", "b_step", "c_step")
FIELDS = ("op", *ADDRESSES, *NUMBERS)

Instructions = NDArray[np.int32]
"""A row for each instruction, and a column for each field."""


class Op(IntEnum):
    """k and m are numbers. The index j runs to `count`, and r to `rows`."""

    # For each entry. From one vector to the next, an operand moves on by its step, which is LANES or 0.
    MULTIPLY_ADD = 0
    """k · a · b + m · c"""
    DIVIDE_ADD = auto()
    """k · a / b + m · c"""
    MAXIMUM = auto()
    """Of k · a and m · c. If either is NaN, it is the second."""
    MINIMUM = auto()
    LESS = auto()
    """1 if k · a < m · c, and otherwise 0."""
    WHERE = auto()
    """b if a is not 0, and otherwise c."""
    SQRT = auto()
    """Of k · a"""
    LOG = auto()
    EXP = auto()
    """exp(k · a) + m · c, which keeps its digits if m · c is −1."""

    BROADCAST = auto()
    """a[0], stored LANES times."""

    # For each row. From one row to the next, an operand moves on by its step.
    REPEAT = auto()
    """out[r · count + j] = a[r]"""
    TILE = auto()
    """out[r · count + j] = a[j]"""
    DOT = auto()
    """out[r] = k · Σ a[r, j] · b[r, j] / c. It writes nothing past its end. b moves on by `c_step` for each vector."""
    TOTAL = auto()
    """k · Σ a[j] · b[j], stored LANES times. b moves on by its step for each vector."""
    LARGEST = auto()
    """Of k · a[j], stored LANES times."""
    COMBINE = auto()
    """out[j] += k · Σ a[r] / c[r] · b[r, j]"""
    ADD_ROW = auto()
    """COMBINE for one row."""
    GATHER = auto()
    """out[j] = a[b[j]]"""
    SCATTER = auto()
    """out[c[j]] += k · a[b[j]]"""

    # b is the number of an instruction.
    JUMP_UNLESS = auto()
    """Go to b if a is 0."""
    CALL = auto()
    """Go to b, and note in `out` where to return to."""
    RETURN = auto()
    """Go to the instruction that a has noted."""
    PAUSE = auto()
    """Hand over to Python, which may run its function number b and then resume."""


def instructions(op: Op | NDArray[np.integer], **fields: Any) -> Instructions:
    """One, or one for each entry of `out`. Each field is an integer, or an array of that length."""
    table = np.zeros((np.size(fields.get("out", 0)), len(FIELDS)), np.int32)
    for name, values in {"op": op, "count": 1, "rows": 1, **fields}.items():
        table[:, FIELDS.index(name)] = values
    return table


def padded(count: Any) -> Any:
    """Up to whole vectors."""
    return count + -count % LANES
