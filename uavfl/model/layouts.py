"""Many scenarios that differ only in where the devices stand, held as one array."""

from collections.abc import Sequence
from typing import Any

from ..scenario.tables import Scenario
from ..util.arrays import Floats, Indices


class Layouts(Sequence[Scenario]):
    """Member i is `bases[which[i]]` with its devices at `positions[..., i]`. It is built only if it is read.

    The caller vouches that every layout is valid, as none is checked.
    """

    def __init__(self, bases: Sequence[Scenario], which: Indices, positions: Floats) -> None:
        self.bases, self.which, self.positions = bases, which, positions
        self._built: dict[int, Scenario] = {}

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, member: Any) -> Any:
        if isinstance(member, slice):
            return Layouts(self.bases, self.which[member], self.positions[..., member])
        if member not in self._built:
            self._built[member] = self.bases[self.which[member]].moved(self.positions[..., member].copy())
        return self._built[member]
