"""An assignment says who is served by which UAV: for each slot and device, the UAV from 1, or 0 to sit out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..algebra.problem import MARK
from ..scenario.tables import Scenario
from ..util.arrays import Flags, Floats, Indices
from .counts import Counts, with_counts


def in_turn(scenario: Scenario) -> Indices:
    """The schedule in which the devices take turns in the order of their table, as 0 and 1."""
    slots, devices, per_round = scenario.uav.slots, scenario.devices.count, scenario.devices_per_round
    return ((np.arange(devices) - per_round * np.arange(slots)[:, None]) % devices < per_round).astype(np.intp)


def any_assignment(scenario: Scenario) -> Indices:
    """One that keeps every rule."""
    dealt, own = np.arange(scenario.devices.count) % scenario.uav.count + 1, scenario.devices.uav
    return in_turn(scenario) * (dealt if own is None else np.where(own, own.astype(np.intp), dealt))


def with_assignment(scenario: Scenario, served_by: Indices | None) -> Scenario:
    return scenario if served_by is None else replace(scenario, served_by=served_by)


class Choices(NamedTuple):
    """The whole numbers that a solve chose."""

    counts: Counts | None = None
    served_by: Indices | None = None

    def made_in(self, scenario: Scenario) -> Scenario:
        return with_assignment(with_counts(scenario, self.counts) if self.counts else scenario, self.served_by)


def links(served_by: Indices, uavs: int) -> Flags:
    """Whether each UAV serves each device. A second axis, for the UAVs, comes before that of the devices."""
    return np.equal(served_by[:, None], np.arange(1, uavs + 1).reshape(-1, *[1] * (served_by.ndim - 1)))


def loads(served_by: Indices, uavs: int) -> Indices:
    """How many devices each UAV serves. The second axis holds the UAVs, in place of the devices."""
    return np.asarray(links(served_by, uavs).sum(axis=2))


def _load(served_by: Indices, number: int, scenario: Scenario) -> Floats:
    """For each link, how many devices its UAV serves."""
    counts = np.take_along_axis(loads(served_by, scenario.uav.count), np.maximum(served_by - 1, 0), axis=1)
    return np.asarray(np.maximum(counts, 1.0))


_MASKS: dict[str, Callable[[Indices, int, Scenario], Floats | Flags]] = {
    "served.any": lambda served_by, number, scenario: served_by > 0,
    "served.own": lambda served_by, number, scenario: served_by == number,
    "served.busy": lambda served_by, number, scenario: (served_by == number).any(axis=1, keepdims=True),
    "served.load": _load,
    "served.sharers": lambda served_by, number, scenario: (
        _load(served_by, number, scenario) if scenario.radio.access == "shared" else np.ones(served_by.shape)
    ),
}
"""The parameters that follow from assignments of the shape (slots, devices, members), and from a UAV's number."""


def masks(names: Iterable[str], served_by: Indices, scenario: Scenario) -> dict[str, Floats]:
    """Those of the named parameters that follow from the assignments."""
    parts = {name: name.partition(MARK) for name in names}
    return {
        name: _MASKS[plain](served_by, int(number or 1), scenario).astype(float)
        for name, (plain, _, number) in parts.items()
        if plain in _MASKS
    }


class Rule(NamedTuple):
    """`values` may not differ from `limits`, or may not fall below them. They have a dimension for each of `axes`."""

    key: str
    exact: bool
    values: Indices
    limits: Indices | int
    axes: tuple[str, ...]

    @property
    def holds(self) -> bool:
        return bool(np.all(self.values == self.limits if self.exact else self.values >= self.limits))


def rules(scenario: Scenario, served_by: Indices) -> Iterator[Rule]:
    counts = np.count_nonzero(served_by, axis=1), np.count_nonzero(served_by, axis=0)
    yield Rule("learning.devices_per_round", True, counts[0], scenario.devices_per_round, ("slot",))
    if scenario.schedule and scenario.schedule.min_slots:
        yield Rule("learning.min_slots", False, counts[1], scenario.schedule.min_slots, ("device",))
    if (own := scenario.devices.uav) is not None:
        wanted = np.where(own * served_by, own.astype(np.intp), 1)
        yield Rule("devices.uav", True, np.where(own * served_by, served_by, 1), wanted, ("slot", "device"))
