"""Turn updates into integers on a grid that all clients share, block by block, without ever clipping one."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from ..util.arrays import Floats
from ..util.errors import BadInput
from .federation import Federation
from .models import Form
from .slots import VALUE_BITS, WIDEST, Layout, Slots
from .wire import Rejected

Exponents = NDArray[np.int8]

SMALLEST_EXPONENT, LARGEST_EXPONENT = -128, 127
SPARE_BITS = {"private": 3, "screened": 6}
"""How much of the others' precision a client may take with it out of the sum. A screen often meets a large update."""


def exponents_of(peaks: Floats) -> Exponents:
    """For each block, the least e with every |value| < 2^e. A client announces them before anyone rounds."""
    exponents: NDArray[np.intc] = np.frexp(np.maximum(peaks, 2.0 ** (SMALLEST_EXPONENT - 1)))[1]
    if exponents.max() > LARGEST_EXPONENT:
        limit = f"past the limit of 2^{LARGEST_EXPONENT}"
        raise BadInput(f"the update reaches {peaks.max():.3g}, {limit}: training has diverged")
    return exponents.astype(np.int8)


class Grid:
    """For each block, the finest grid that holds every client's weighted update.

    A huge update would coarsen the grid for all, even if it were then left out. So up to `max_excluded` clients that
    dwarf the rest are `oversized`: each rounds on a grid of its own, and cannot be part of the sum. Against any other
    client that may be left out, the values get more bits.
    """

    def __init__(self, federation: Federation, form: Form, announced: Mapping[int, Exponents]) -> None:
        self._form, self._shares, self._spare = form, federation.shares, SPARE_BITS[federation.mode]
        exponents = np.full((len(self._shares), len(form.block_starts)), SMALLEST_EXPONENT)
        exponents[list(announced)] = list(announced.values())
        peaks = exponents.max(axis=1)
        fits = peaks <= np.sort(peaks)[-1 - federation.max_excluded] + self._spare
        self.oversized = tuple(np.flatnonzero(~fits).tolist())
        ranges = np.ldexp(self._shares[:, None], exponents)
        # Zeros are exact on any grid, so they ask for no precision.
        demands = np.where(fits[:, None] & (exponents > SMALLEST_EXPONENT), ranges, 0)
        self._by_layer = np.maximum.reduceat(demands, form.first_blocks, axis=1)
        self.layout = Layout(form.size, len(fits), self._bits(federation.max_excluded + federation.max_dropouts))
        self._zero = 2 ** (self.layout.bits - 1) - 1  # The slot for 0, and the most steps that a value lies from it.
        self._steps = np.where(fits[:, None], ranges[fits].max(axis=0), ranges) / self._zero
        self._limits = np.minimum(np.ceil(ranges / self._steps), self._zero)

    def _bits(self, losses: int) -> int:
        """Enough for each layer even if the sum loses its largest clients, as far as a slot has room."""
        falling = -np.sort(-self._by_layer, axis=0)[: losses + 1]
        ratio = np.divide(falling[0], falling, out=np.ones_like(falling), where=falling > 0).max()
        extra = max(math.ceil(math.log2(ratio)) - self._spare, 0)
        return VALUE_BITS + min(extra, WIDEST - Layout(0, len(self._shares)).width)

    def check_precision(self, kept: Sequence[int]) -> None:
        left = self._by_layer[list(kept)].max(axis=0) * 2.0 ** (self.layout.bits - VALUE_BITS + self._spare)
        if (dwarfing := ((self._by_layer > left) & (left > 0)).any(axis=1)).any():
            raise Rejected(
                f"client {dwarfing.argmax()} is not in the sum, but announced so large a range that the other updates "
                "were rounded away; start a new round without its offer"
            )

    def encode(self, client: int, update: Floats) -> Slots:
        steps = self._form.spread(self._steps[client])
        slots: Slots = (np.rint(update * self._shares[client] / steps) + self._zero).astype(np.uint32)
        return slots

    def holds(self, clients: list[int], total: Slots) -> bool:
        """Whether these clients could reach this sum within the ranges that they announced."""
        return bool((self._form.peaks(self._centred(clients, total)) <= self._limits[clients].sum(axis=0)).all())

    def decode(self, clients: list[int], total: Slots) -> Floats:
        """The weighted average of these clients' updates, from the sum of their slots."""
        steps = self._steps[clients[0]] / math.fsum(self._shares[clients])
        return self._centred(clients, total) * self._form.spread(steps)

    def _centred(self, clients: list[int], total: Slots) -> Floats:
        return total.astype(np.float64) - float(len(clients) * self._zero)
