"""A study's random numbers. Each stream depends only on the seed, the layout and its purpose.

So all schemes, values and backends see the same draws. A stored study resumes only while the streams stay the same.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray

Words = NDArray[np.uint32]

# The constants of O'Neill's seed_seq: the first multiplier and its growth, for words that go into the pool or come out.
_INTO, _OUT_OF = (0x43B0D7E5, 0x931E8875), (0x8B51F9DD, 0x58F38DED)
_KEPT, _ADDED = np.uint32(0xCA01F9DD), np.uint32(0x4973F715)
_POOL = 4


def generator(seed: int, layout: int, purpose: str) -> Generator:
    return Generator(PCG64(SeedSequence(seed, spawn_key=(layout, zlib.crc32(purpose.encode())))))


def generators(seed: int, layouts: Sequence[int], purpose: str) -> Iterator[Generator]:
    """`generator` for each layout. SeedSequence takes longer than a warm solve, so its hash is done here on arrays."""
    pool, taken = np.array(SeedSequence(seed).pool, np.uint32), max(_POOL, -(-seed.bit_length() // 32))
    for i, words in enumerate((layouts, [zlib.crc32(purpose.encode())]), taken):
        pool = _folded(_KEPT * pool - _ADDED * _hashed(np.array(words, np.uint32)[:, None], _INTO, _POOL * i, _POOL))
    states = _hashed(np.tile(pool, 2), _OUT_OF, 0, 2 * _POOL).astype("<u4").view("<u8").astype(np.uint64)
    return (Generator(PCG64(_Seed(state))) for state in states)  # type: ignore[arg-type]


def _hashed(words: Words, constants: tuple[int, int], done: int, count: int) -> Words:
    """A column for each of the next `count` multipliers."""
    first, growth = constants
    multipliers = np.array([first * pow(growth, done + i, 2**32) % 2**32 for i in range(count + 1)], np.uint32)
    return _folded((words ^ multipliers[:-1]) * multipliers[1:])


def _folded(words: Words) -> Words:
    return words ^ (words >> np.uint32(16))


class _Seed(ISeedSequence):
    def __init__(self, state: NDArray[np.uint64]) -> None:
        self._state = state

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[np.uint64]:
        return self._state
