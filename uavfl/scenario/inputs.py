"""What a scenario was made from, checked key by key, so that it can be varied without reading files again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..util.arrays import Floats, Indices
from .keys import KEYS

HEIGHTS = frozenset(("devices.z", "devices.elevation"))
"""Two ways to give one value, so an override of either replaces a column of the other too."""


class DeviceTable(NamedTuple):
    label: str
    row_numbers: Indices
    columns: dict[str, Floats | tuple[str, ...]]
    """By dotted key. An empty cell is NaN, or "" among the names."""
    checks: tuple[str, ...] = ()
    row_noun: str = "row"


class Inputs(NamedTuple):
    label: str
    """What messages call the scenario: its path, if it has one."""
    folder: Path
    values: dict[str, Any]
    """By dotted key, in SI units."""
    overridden: frozenset[str] = frozenset()
    table: DeviceTable | None = None
    model: type | None = None
    own_units: Mapping[str, str] = {}
    """For the keys of the table `custom`, the SI unit of what the user wrote."""

    def get(self, name: str) -> Any:
        return self.values.get(name, KEYS[name].default)

    @property
    def columns(self) -> dict[str, Floats | tuple[str, ...]]:
        """The table's columns, less those that an override replaces or removes."""
        columns = self.table.columns if self.table else {}
        replaced = self.overridden | HEIGHTS if self.overridden & HEIGHTS else self.overridden
        return {name: column for name, column in columns.items() if name not in replaced}

    @property
    def pinning_key(self) -> str:
        return "uav.path" if "uav.path" in self.values else "uav.position"

    def device(self, index: int) -> str:
        """Where the user finds this device."""
        table = self.table
        return f"{table.row_noun} {table.row_numbers[index]} of {table.label}" if table else f"device {index + 1}"
