"""The power of a rotary-wing craft in level flight, by Zeng, Xu & Zhang."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..scenario.tables import Propulsion


def blade_power(craft: Any) -> Any:
    """For numbers and for the model's expressions alike. `craft` has the attributes of a scenario's `propulsion`."""
    return craft.profile_drag / 8 * _swept(craft) * craft.tip_speed**3


def induced_power(craft: Any) -> Any:
    return (1 + craft.induced_correction) * craft.weight**1.5 / (2 * craft.air_density * craft.disc_area) ** 0.5


def _swept(craft: Any) -> Any:
    return craft.air_density * craft.solidity * craft.disc_area


def level_flight_power(craft: Any, squared_speed: Any, in_hover: tuple[Any, Any] | None = None) -> Any:
    """A model that has named the blade power and the induced power gives them as `in_hover`."""
    blades, induced = in_hover or (blade_power(craft), induced_power(craft))
    if isinstance(squared_speed, int) and not squared_speed:
        return blades + induced
    x = squared_speed / (2 * craft.induced_velocity**2)
    # Their √(1 + x²) − x is written as 1 / (√(1 + x²) + x), which subtracts nothing.
    return (
        blades * (1 + 3 * squared_speed / craft.tip_speed**2)
        + induced / ((1 + x**2) ** 0.5 + x) ** 0.5
        + craft.fuselage_drag * _swept(craft) / 2 * squared_speed**1.5
    )


@lru_cache(maxsize=256)
def least_power_speed(craft: Propulsion, top_speed: float) -> float:
    """The power falls to one minimum and then rises, so a grid that is refined around its best point finds it."""
    speeds = np.array([1e-3, top_speed])
    for _ in range(6):
        speeds = np.linspace(speeds[0], speeds[-1], 65)
        best = int(level_flight_power(craft, speeds**2).argmin())
        found, speeds = float(speeds[best]), speeds[max(best - 1, 0) : best + 2]
    return found
