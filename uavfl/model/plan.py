"""A plan: the values that a solve chooses, in SI units."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..util import records
from ..util.arrays import Floats, Indices

CUSTOM_PREFIX = "custom."


@dataclass(frozen=True, eq=False)
class Plan:
    """Actual values. A device with a known deviation must be commanded to more: see `Result.commands`."""

    uav_m: Floats
    """Waypoints, shape (slots, 3), or (slots, UAVs, 3) in a fleet."""
    power_w: Floats
    """Shape (slots, devices). It is 0 where a device sits out."""
    cpu_hz: Floats
    eta: float | None
    """The local accuracy. None when the scenario gives the counts of rounds and iterations."""
    downlink_power_w: Floats | None
    """The UAV's power on each link, for each slot, and in a fleet for each UAV. None without a download."""
    bandwidth_hz: Floats | None = field(default=None, metadata=records.OPTIONAL)
    """Each uplink's band, shape (slots, devices). None unless the shares are free."""
    round_s: Floats | None = field(default=None, metadata=records.OPTIONAL)
    """The length of a round in each slot, with any wait for the UAV. None unless the legs take time."""
    custom: Mapping[str, Any] | None = field(default=None, metadata=records.OPTIONAL)
    """Every other variable, by name, such as those that a user's model adds."""
    leg_s: Floats | None = field(default=None, metadata=records.OPTIONAL)
    """The time of each leg: from the start, between the waypoints, and to the end. None unless the UAV hovers."""
    served_by: Indices | None = field(default=None, metadata=records.OPTIONAL)
    """For each slot and device, the UAV from 1, or 0 to sit out. None if one UAV always serves all the devices."""

    def get(self, field: str) -> Any:
        """By the field that a variable declares, such as "cpu_hz" or "custom.kept". None if it is absent."""
        name = field.removeprefix(CUSTOM_PREFIX)
        return getattr(self, field) if name == field else (self.custom or {}).get(name)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Plan":
        """From values by such fields."""
        named: dict[str, Any] = {"eta": None, "downlink_power_w": None}
        for key, value in values.items():
            if key.startswith(CUSTOM_PREFIX):
                named.setdefault("custom", {})[key.removeprefix(CUSTOM_PREFIX)] = value
            else:
                named[key] = value
        return cls(**named)
