"""Values that the model can take, but that are more often a slip than meant. Each sentence names its key."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from ..util.arrays import Floats
from ..util.errors import CheckWarning
from .fleets import fleet_checks
from .inputs import HEIGHTS, Inputs
from .slips import FAR_M, STEEP_M, lone_zero, spread_if_degrees
from .tables import Radio, Scenario

# Over 70 dB above thermal noise, and where the usual noise powers begin.
_LOUD_DBM_PER_HZ = -100.5
# The thermal noise of a receiver at 65 K. At room temperature it is -174.
_QUIET_DBM_PER_HZ = -180.5
# Published chips have 1e-28 to 1e-26.
_LARGE_CAPACITANCE = 1e-15
# Most countries let a UAV fly up to 120 m above the ground.
_HIGH_FLIGHT_M = 150.0
# Positions in degrees that are read as metres lie closer together than this.
_HUDDLED_M = 5.0
MOST_CHECKS = 10
"""That are shown at once. A study can have another for each of its points."""


def input_checks(scenario: Scenario) -> Iterator[str]:
    """Those that need no solve. A study calls this for every point, so the usual path makes few NumPy calls."""
    yield from _radio_checks(scenario.radio)
    devices, inputs = scenario.devices, scenario.inputs
    if (capacitance := devices.capacitance.item(devices.capacitance.argmax())) > _LARGE_CAPACITANCE:
        yield f"devices.capacitance reaches {capacitance:.3g}; about 1e-28 is usual"
    heights = devices.position[:, 2]
    if heights.item(heights.argmax()) > scenario.uav.heights[0]:
        yield _above_the_uav(scenario)
    if inputs:
        yield from _stated_checks(scenario, inputs)
        if devices.uav is not None or scenario.objective.minimise != "energy":
            yield from fleet_checks(scenario, inputs)


def checks_of_each(scenarios: Sequence[Scenario], positions: Floats) -> list[tuple[str, ...]]:
    """`input_checks`, with the positions side by side. Layouts of one scenario share theirs, unless they look odd."""
    if len(scenarios) == 1:
        return [tuple(input_checks(scenarios[0]))]
    spread = np.ptp(positions[:, :2], axis=0).max(axis=0)
    usual = (spread >= _HUDDLED_M) & (spread <= FAR_M) & positions[:, :2].any(axis=1).all(axis=0)
    keys = [(one.unmoved, None if is_usual else one) for one, is_usual in zip(scenarios, usual.tolist(), strict=True)]
    checks = {key: tuple(input_checks(one)) for key, one in dict(zip(keys, scenarios, strict=True)).items()}
    return [checks[key] for key in keys]


def warn_of(checks: Iterable[str]) -> None:
    """Call this from a public function, so that each warning points at its caller's line."""
    for check in islice(dict.fromkeys(checks), MOST_CHECKS):
        warnings.warn(check, CheckWarning, stacklevel=3)


def _radio_checks(radio: Radio) -> Iterator[str]:
    if radio.reference_gain > 1:
        yield f"radio.reference_gain is {_decibels(radio.reference_gain):+.3g} dB, which amplifies; is a minus missing?"
    density = _decibels(radio.noise_density) + 30
    if density > _LOUD_DBM_PER_HZ:
        power = density + _decibels(radio.bandwidth)
        yield f"radio.noise is {power:.3g} dBm over the band; is it a power written with /Hz, or is a minus missing?"
    elif density < _QUIET_DBM_PER_HZ:
        yield (
            f"radio.noise amounts to {density:.0f} dBm/Hz, far below thermal noise (-174 dBm/Hz); "
            "is it a density written without /Hz, or dBW written as dBm?"
        )


def _above_the_uav(scenario: Scenario) -> str:
    heights, lowest = scenario.devices.position[:, 2], scenario.uav.heights[0]
    index, others = int(heights.argmax()), int(np.count_nonzero(heights > lowest)) - 1
    return (
        f"devices.z puts {scenario.devices.names[index]!r} at {heights[index]:.6g} m"
        + f" and {others:,} more" * bool(others)
        + f" above the UAV's lowest altitude of {lowest:.6g} m, and the terrain is not known; "
        "raise uav.altitude" + ", or give area.ground if heights count from the sea" * (scenario.area.ground is None)
    )


def _stated_checks(scenario: Scenario, inputs: Inputs) -> Iterator[str]:
    if (accuracy := inputs.values.get("learning.accuracy", 0)) >= 0.5:
        yield (
            f"learning.accuracy is {accuracy:g}, but it is the fraction of the first loss gap that may remain, "
            "such as 1e-3, and not a test accuracy: a smaller value trains for longer"
        )
    positions = scenario.devices.position
    if "devices.count" not in inputs.values:
        may_be_huddled = abs(positions.item(0) - positions.item(-3)) < _HUDDLED_M
        if may_be_huddled and (spread := spread_if_degrees(scenario)) < _HUDDLED_M:
            yield f"devices.x and devices.y all lie within {spread:.2g} m; for degrees, use devices.latitude"
        may_be_wide = positions.item(positions.argmax()) - positions.item(positions.argmin()) > FAR_M
        if may_be_wide and (spread := np.ptp(positions[:, :2], axis=0).max()) > FAR_M:
            keys = "devices.latitude and devices.longitude" if scenario.area.centre else "devices.x and devices.y"
            yield f"{keys} span {spread / 1e3:,.0f} km, but the model's earth is flat"
    if scenario.area.ground is not None:
        yield from _level_checks(scenario, inputs, scenario.area.ground)
    if inputs.table:
        for key in inputs.values.keys() & HEIGHTS:
            for column in (HEIGHTS - {key}).intersection(inputs.columns):
                yield f"{key} is left out, as the table gives {column}; the two are not added"
        yield from inputs.table.checks


def _level_checks(scenario: Scenario, inputs: Inputs, ground: float) -> Iterator[str]:
    """Where some heights count from the sea, others are easily given from the wrong level."""
    depth, lowest = -scenario.devices.position[:, 2].max(), scenario.uav.heights[0]
    # Below half of the ground's level, a height is nearer to 0 than to the ground.
    if depth > min(STEEP_M, max(ground / 2, 5)):
        yield (
            f"area.ground puts every device at least {depth:,.0f} m below the take-off level; "
            "leave it out unless the devices' heights count from the sea"
        )
    if lowest > ground > _HIGH_FLIGHT_M:
        key = next(key for key in ("uav.path", "uav.position", "uav.altitude") if key in inputs.values)
        yield (
            f"{key} keeps the UAV {lowest:,.6g} m above the take-off level, which is {ground:,.6g} m above the sea; "
            f"if you meant a height above the sea, write {lowest - ground:.6g} m"
        )
    if doubt := lone_zero(scenario, inputs, STEEP_M / 5):
        yield doubt


def _decibels(ratio: float) -> float:
    return 10 * math.log10(ratio)
