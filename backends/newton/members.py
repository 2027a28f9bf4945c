"""Arithmetic on a value for each member. With one member that is a number, which is ten times faster than an array."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from uavfl.util.arrays import Floats


class Members(NamedTuple):
    of: Callable[[Any], Any]
    """From an array whose last axis is the members. With one member, it drops that axis."""
    rows: Callable[[Floats], Floats]
    """The way back, with the members first."""
    most: Callable[[Any, Any], Any]
    least: Callable[[Any, Any], Any]
    any: Callable[[Any], Any]
    dot: Callable[[Floats, Floats], Any]

    def sum(self, values: Floats) -> Any:
        return _ones(len(values)).dot(values)


_ones = lru_cache(maxsize=64)(np.ones)

ONE = Members(lambda values: values.T[0], lambda values: values[None], max, min, bool, np.ndarray.dot)
MANY = Members(
    lambda values: values, np.transpose, np.maximum, np.minimum, np.count_nonzero, partial(np.einsum, "ib,ib->b")
)


def arithmetic(members: int) -> Members:
    return ONE if members == 1 else MANY
