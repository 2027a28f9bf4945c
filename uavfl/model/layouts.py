"""Many scenarios that differ only in where the devices stand, held as one array."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ..scenario.tables import Scenario
from ..util.arrays import Floats, Indices


def changed_alike(scenarios: Sequence[Scenario], change: Callable[[Scenario], Scenario]) -> list[Scenario]:
    """Each scenario after a change that leaves the devices alone. Layouts of one scenario stay such."""
    changed = cache(change)
    return [
        changed(one) if one.unmoved is one else changed(one.unmoved).moved(one.devices.position) for one in scenarios
    ]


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
