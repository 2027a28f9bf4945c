"""The scenario values that a remedy may change, and in which direction."""

import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import NamedTuple

import numpy as np

from ...algebra.expression import Parameter
from ...algebra.graph import walk
from ...algebra.problem import Problem
from ...model.counts import Counts, counts_at, eta_range
from ...scenario.inputs import Inputs
from ...scenario.keys import CUSTOM, find_key
from ...scenario.tables import Devices, Learning, Scenario
from ...util.units import find_unit, format_quantity

UP, DOWN = 1, -1
_CAPS = (
    "deadline.total", "deadline.round", "radio.bandwidth", "uav.max_step", "uav.max_speed", "uav.max_power",
    "uav.battery",
)  # fmt: skip


class AdjustableBound(NamedTuple):
    """One scenario value that a remedy may raise or lower from `start`.

    The change is measured as a log step. For fixed waypoints, the smallest constraint violation is convex in it.
    """

    key: str
    way: int
    start: float
    uneven: bool = False
    """Whether the devices have different values of the key now."""

    def value(self, log_step: float) -> float:
        if self.key == "learning.eta":
            return float(self.start ** math.exp(-self.way * log_step))
        return self.start * math.exp(self.way * log_step)

    def log_step(self, value: float) -> float:
        if self.key == "learning.eta":
            return -self.way * math.log(math.log(value) / math.log(self.start))
        return self.way * math.log(value / self.start)

    def advice(self, value: float) -> str:
        """The remedy as a sentence. The value has four digits, and is rounded toward the feasible side."""
        dimension = find_key(self.key).dimension
        symbol = "s" if dimension == "time" and value >= 1 else format_quantity(value, dimension).partition(" ")[2]
        number = Decimal(f"{value / find_unit(symbol, dimension).scale:.14g}")
        rounded = Context(4, ROUND_CEILING if self.way == UP else ROUND_FLOOR).plus(number)
        key = f"{self.key}, if set for every device," if self.uneven else self.key
        return f"{key} must be at {'least' if self.way == UP else 'most'} {float(rounded):,.10g} {symbol}".rstrip()


def eta_steps(learning: Learning, eta: float, way: int) -> Iterator[float]:
    """The further values of η at which an integer count falls: iterations as η rises, rounds as it falls."""
    rounds, iterations = counts_at(learning, eta)
    if way == UP:
        return (eta_range(learning, Counts(rounds, fewer))[0] for fewer in range(iterations - 1, 0, -1))
    fewest = math.floor(learning.round_factor)
    return (eta_range(learning, Counts(fewer, iterations))[1] for fewer in range(rounds - 1, fewest, -1))


def _is_uneven(devices: Devices, name: str) -> bool:
    values = getattr(devices, name)
    return bool(values.min() < values.max())


def adjustable_bounds(scenario: Scenario, inputs: Inputs, problem: Problem) -> Iterator[AdjustableBound]:
    yield from (AdjustableBound(key, UP, inputs.values[key]) for key in _CAPS if key in inputs.values)
    if scenario.uav.least_gap:
        yield AdjustableBound("uav.separation", DOWN, scenario.uav.separation)
    devices = scenario.devices
    # One value for all devices starts from the tightest of theirs, as far as every floor stays under every cap.
    for name in ("cpu", "power"):
        floor, cap = float(getattr(devices, f"min_{name}").max()), float(getattr(devices, f"max_{name}").min())
        yield AdjustableBound(f"devices.max_{name}", UP, max(floor, cap), _is_uneven(devices, f"max_{name}"))
        if floor:
            yield AdjustableBound(f"devices.min_{name}", DOWN, min(floor, cap), _is_uneven(devices, f"min_{name}"))
    for name in ("mean_power", "battery"):
        if np.isfinite(tightest := getattr(devices, name).min()):
            yield AdjustableBound(f"devices.{name}", UP, float(tightest), _is_uneven(devices, name))
    if scenario.uav.path is None and scenario.uav.altitude:
        lowest, highest = scenario.uav.altitude
        yield AdjustableBound("uav.altitude", DOWN, lowest)
        if scenario.radio.sight or scenario.model or scenario.radio.access == "shared" or devices.position[:, 2].any():
            yield AdjustableBound("uav.altitude", UP, highest)
        if (area := scenario.area).size and (devices.position[:, :2] > area.corners[1]).any():
            yield AdjustableBound("area.size", UP, area.size)
    # These have no side that is known beforehand, so both are tried.
    used = (node.name for node in walk(limit.ratio for limit in problem.limits) if isinstance(node, Parameter))
    for key in ("learning.eta", *(name for name in used if name.startswith(f"{CUSTOM}."))):
        if isinstance(value := inputs.values.get(key), float) and value > 0 and key not in problem.masks:
            yield from (AdjustableBound(key, UP, value), AdjustableBound(key, DOWN, value))
