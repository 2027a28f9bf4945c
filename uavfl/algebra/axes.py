"""The axes of a quantity, and how quantities are packed into flat vectors.

Every array has three dimensions: (slot or leg, device, batch member). An absent axis has length 1.
"""

from collections.abc import Sequence
from enum import Flag
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..util.arrays import Floats, Indices


class Axes(Flag):
    NONE = 0
    SLOT = 1
    DEVICE = 2
    LEG = 4
    """The moves between slots, from a start and to an end. No quantity has both this axis and SLOT."""

    # Tracing does these very often, and `Flag` does them slowly.
    __hash__ = object.__hash__
    if not TYPE_CHECKING:
        __or__, __and__ = cache(Flag.__or__), cache(Flag.__and__)

    @cached_property
    def count(self) -> int:
        return self.value.bit_count()

    @cached_property
    def dimensions(self) -> tuple[int, ...]:
        return tuple(sorted(1 if axis is Axes.DEVICE else 0 for axis in self))


class Sizes(NamedTuple):
    slots: int
    devices: int
    ends: int = 0
    """How many of a start and an end there are. Each adds a leg."""

    @property
    def cells(self) -> int:
        return self.slots * self.devices

    @lru_cache(maxsize=1024)  # noqa: B019 (it holds three numbers)
    def shape(self, axes: Axes) -> tuple[int, int]:
        first = self.slots if Axes.SLOT in axes else self.slots - 1 + self.ends if Axes.LEG in axes else 1
        return first, self.devices if Axes.DEVICE in axes else 1


class Layout:
    """Blocks laid end to end in an array of shape (size, batch members)."""

    def __init__(self, axes: Sequence[Axes], sizes: Sizes) -> None:
        self.shapes = [sizes.shape(block) for block in axes]
        self.counts = [rows * columns for rows, columns in self.shapes]
        self.size = sum(self.counts)
        ends = np.cumsum(self.counts, dtype=int).tolist()
        self.slices = [slice(end - count, end) for end, count in zip(ends, self.counts, strict=True)]
        # A block with one axis needs indexing alone. For a small problem, reshaping would be a third of the work.
        self._views = [
            ((None, part), None) if shape[0] == 1 else ((part, None), None) if shape[1] == 1 else (part, (*shape, -1))
            for part, shape in zip(self.slices, self.shapes, strict=True)
        ]
        self._single_views = [
            ((part.start, 0), None) if block is Axes.NONE else view
            for block, part, view in zip(axes, self.slices, self._views, strict=True)
        ]

    def split(self, flat: Floats) -> list[Floats]:
        return [flat[index].reshape(shape) if shape else flat[index] for index, shape in self._views]

    def operands(self, flat: Floats) -> list[Any]:
        """`split`, for traced code. With one member, a block with no axes is a scalar: ten times faster to work on."""
        views = self._single_views if flat.shape[1] == 1 else self._views
        return [flat[index].reshape(shape) if shape else flat[index] for index, shape in views]

    def join(self, blocks: Sequence[Floats | float], members: int) -> Floats:
        flat = np.empty((self.size, members))
        for (index, shape), block in zip(self._views, blocks, strict=True):
            if shape:
                flat[index].reshape(shape)[...] = block
            else:
                flat[index] = block
        return flat

    def positions(self, block: int) -> Indices:
        """Where a block's entries lie in the flat vector, in the block's two-dimensional shape."""
        return np.arange(self.slices[block].start, self.slices[block].stop).reshape(self.shapes[block])

    def shares(self) -> Floats:
        """A column that gives every block a total of 1, spread evenly over its entries."""
        return self.join([1 / count for count in self.counts], 1)


def repeat_row(array: NDArray[Any], row: int) -> NDArray[Any]:
    """The array with its first row (0) or its last (-1) given twice."""
    return np.concatenate((array, array[-1:]) if row else (array[:1], array))


def fold_row(array: Floats, row: int) -> Floats:
    """The transpose of `repeat_row`: the two rows at that end are added into one."""
    folded = (array[:-1] if row else array[1:]).copy()
    folded[row] += array[row]
    return folded
