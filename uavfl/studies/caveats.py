"""Whether a scheme solves the problem of its reference. One that only fixes or tightens something does."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ..scenario.tables import Scenario
from ..util.units import ROUNDING

EASIER, DIFFERENT = "easier problem", "different problem"

_EASIER_IF_HIGHER = {
    *("deadline.total", "deadline.round"),
    *("uav.count", "uav.slots", "uav.max_step", "uav.max_speed", "uav.max_power", "uav.battery"),
    *("radio.bandwidth", "radio.reference_gain", "radio.fading", "radio.shares", "radio.cancellation"),
    *("devices.max_cpu", "devices.max_power", "devices.mean_power", "devices.battery"),
}
_EASIER_IF_LOWER = {
    *("radio.noise", "radio.path_loss_exponent"),
    *("learning.upload", "learning.download", "learning.round_factor", "learning.whole"),
    *("uav.separation", "learning.overhead_energy", "learning.overhead_time"),
    *("devices.cycles", "devices.capacitance", "devices.min_cpu", "devices.min_power", "devices.circuit_power"),
}
_EASIER_IF_ABSENT = {"uav.path", "uav.start", "uav.end", "learning.eta", "propulsion", "devices.uav"}
_KEYS = {
    "radio.noise_density": "radio.noise",
    "radio.fading_margin": "radio.fading",
    "radio.free_shares": "radio.shares",
    "radio.broadcast": "radio.downlink",
    "radio.sight": "radio.environment",
    "uav.start_height": "uav.start",
    "uav.end_height": "uav.end",
}
"""Of the fields whose keys have other names."""
_PASSED_OVER = {
    *("name", "inputs", "area", "no_fly", "uav.altitude", "radio.interference_margin"),
    *("schedule", "search", "served_by", "uav.starts", "uav.ends", "uav.reserve"),
    *("devices.names", "devices.cpu_deviation", "devices.power_deviation", "uav.power_deviation"),
}
"""These are compared apart, follow from others, or have no part in the problem."""


def caveat(reference: Scenario, variants: Iterable[Scenario]) -> str:
    """What a reader must know to compare a scheme's variants with the reference, if anything."""
    changes = [change for variant in variants for change in _changes(reference, variant)]
    relaxed, others = (dict.fromkeys(key for key, is_easier in changes if is_easier == side) for side in (True, False))
    if relaxed:
        return f"{EASIER}: it relaxes {', '.join(relaxed)}"
    return f"{DIFFERENT}: it changes {', '.join(others)}" if others else ""


def article(text: str) -> str:
    """A caveat as the end of a sentence."""
    return f"{'an' if text.startswith(EASIER) else 'a'} {text}"


def marked(name: str, text: str | None) -> str:
    """A label, with the kind of its caveat."""
    return f"{name} ({text.partition(':')[0]})" if text else name


def _changes(reference: Scenario, variant: Scenario) -> Iterator[tuple[str, bool]]:
    """The key of each change that is no restriction, and whether it is known to make the problem easier."""
    uav, area = variant.uav, variant.area
    is_parked = uav.slots == 1 or (uav.path is not None and not np.ptp(uav.path, axis=0).any())
    stays = is_parked and uav.start is None and uav.end is None
    is_resampled = reference.devices_per_round != variant.devices_per_round and bool(
        reference.schedule or variant.schedule
    )
    for key, old, new in _differences(reference, variant, ""):
        if key == "learning.round_factor" and is_resampled:
            continue
        if key in _EASIER_IF_ABSENT:
            if old is not None:
                yield key, new is None
        elif key not in _EASIER_IF_HIGHER | _EASIER_IF_LOWER:
            # It is None exactly when there is neither a speed limit nor propulsion.
            if not (key == "uav.serve" and None in (old, new)):
                yield key, False
        elif old is None or (stays and key in ("uav.max_step", "uav.max_speed", "uav.slots")):
            continue
        elif new is None or (
            np.shape(old) == np.shape(new) and (_above(new, old) if key in _EASIER_IF_HIGHER else _above(old, new))
        ):
            yield key, True
    if reference.uav.path is None and not _within(uav.heights, reference.uav.heights):
        yield "uav.altitude", True
    if reference.area.size and not (area.size and _within(area.corners, reference.area.corners)):
        yield "area.size", True
    if is_resampled:
        yield "learning.devices_per_round", False
    elif reference.schedule and variant.schedule and variant.schedule.min_slots < reference.schedule.min_slots:
        yield "learning.min_slots", True
    for key, before, after in (
        ("uav.start", reference.uav.starts, uav.starts),
        ("uav.end", reference.uav.ends, uav.ends),
    ):
        if before and not set(after) <= set(before):
            yield key, False
    if not set(reference.no_fly) <= set(variant.no_fly):
        yield "no_fly", True


def _differences(old: Any, new: Any, table: str) -> Iterator[tuple[str, Any, Any]]:
    for name in (item.name for item in fields(old) if table + item.name not in _PASSED_OVER):
        before, after = getattr(old, name), getattr(new, name)
        if not table and is_dataclass(before) and is_dataclass(after):
            yield from _differences(before, after, f"{name}.")
        elif not np.array_equal(before, after):
            yield _KEYS.get(table + name, table + name), before, after


def _above(values: Any, limits: Any) -> bool:
    return bool(np.any(values > limits + np.abs(limits) * ROUNDING))


def _within(inner: Any, outer: Any) -> bool:
    """Each is a pair of the lowest and the highest."""
    return not (_above(outer[0], inner[0]) or _above(inner[1], outer[1]))
