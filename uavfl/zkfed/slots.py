"""Vectors of small unsigned integers, packed for the wire and for a commitment."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .multiexp import SCALAR_BYTES
from .wire import Reader, Rejected

Slots = NDArray[np.uint32]

VALUE_BITS = 16
SCALAR_BITS = 254  # Any number this long is below the order of the group, so packing never wraps.
WIDEST = 32  # The bits of a slot in memory.


@dataclass(frozen=True)
class Layout:
    """One slot for each parameter, wide enough for the sum of all clients' values."""

    parameters: int
    clients: int
    bits: int = VALUE_BITS
    """Of one client's value."""

    @property
    def width(self) -> int:
        return self.bits + (self.clients - 1).bit_length()

    @property
    def per_scalar(self) -> int:
        return SCALAR_BITS // self.width

    @property
    def scalars(self) -> int:
        return -(-self.parameters // self.per_scalar)

    @property
    def bytes_sent(self) -> int:
        return -(-self.parameters * self.width // 8)

    def wrap(self, slots: Slots) -> Slots:
        """Modulo 2^width, where masks are added."""
        return np.asarray(slots & np.uint32(2**self.width - 1))

    def to_bytes(self, slots: Slots) -> bytes:
        # Eight slots fill exactly `width` bytes.
        return self._pack(slots, 8)[:, : self.width].tobytes()[: self.bytes_sent]

    def read(self, reader: Reader) -> Slots:
        data = reader.take(self.bytes_sent)
        rows = -(-self.parameters // 8)
        padded = data.ljust(rows * self.width + 8, b"\0")
        slots = np.empty((rows, 8), np.uint32)
        for place in range(8):
            start, shift = divmod(place * self.width, 8)
            words = np.ndarray(rows, "<u8", padded, offset=start, strides=self.width)
            slots[:, place] = words >> np.uint64(shift)
        found, spare = np.split(self.wrap(slots.ravel()), [self.parameters])
        if spare.any():
            raise Rejected(f"{reader.what} has stray bits after its last slot")
        return found

    def to_scalars(self, slots: Slots) -> list[int]:
        """Slots side by side in scalars, so that adding the scalars adds the slots."""
        rows = self._pack(slots, self.per_scalar).view(f"V{SCALAR_BYTES}")
        return [int.from_bytes(row, "little") for row in rows.ravel().tolist()]

    def _pack(self, slots: Slots, per_row: int) -> NDArray[np.uint8]:
        """Rows of a scalar's length, each with `per_row` slots side by side, lowest bit first."""
        table = np.pad(self.wrap(slots), (0, -len(slots) % per_row)).reshape(-1, per_row)
        words = np.zeros((len(table), SCALAR_BYTES // 8), "<u8")
        for place in range(per_row):
            column = table[:, place].astype(np.uint64)
            word, shift = divmod(place * self.width, 64)
            words[:, word] |= column << np.uint64(shift)
            if shift + self.width > 64:
                words[:, word + 1] |= column >> np.uint64(64 - shift)
        return words.view(np.uint8)
