"""How many members are solved in one batch."""

from collections.abc import Iterator

from ..algebra.axes import Sizes

CHUNK_CELLS = 40_000
"""Slots × devices × members in one batch: enough to hide NumPy's call overhead, and few enough for the cache."""


def effort(sizes: Sizes) -> int:
    """The work and memory of one step, in cells. A slot's own variables cost about as much as ten devices."""
    return sizes.slots * max(sizes.devices, min(sizes.slots, 10))


def chunks(count: int, sizes: Sizes) -> Iterator[slice]:
    """Equal parts of `count` members, of bounded memory."""
    return equal_parts(count, max(1, CHUNK_CELLS // effort(sizes)))


def equal_parts(count: int, most: int) -> Iterator[slice]:
    """The fewest parts of up to `most` items, as even as can be."""
    parts = -(-count // most)
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))
