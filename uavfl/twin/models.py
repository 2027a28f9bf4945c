"""The scenario's own model, with the few parts replaced that a mission under way needs. No equation is restated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from ..algebra.axes import Axes
from ..algebra.expression import Bound, Expression, Unknown
from ..algebra.problem import Limit
from ..arrays import Floats
from ..model.formulation import Model, formulate
from ..model.parts.base import DEVICE, SLOT, SLOTS, part
from ..model.parts.path import Legs
from ..model.structure import structure_of
from ..scenario.keys import CUSTOM
from ..scenario.tables import Scenario

_PREFIX = "twin_"
NOTHING = 1e-30
"""Stands for 0, which has no logarithm."""


class Deviating(Model):
    """Each device has its own error in the gain, and each phase of its round is stretched by its own factor."""

    def _own(self, name: str, over: Axes = Axes.NONE) -> Expression:
        return self.given(f"{CUSTOM}.{_PREFIX}{name}", over)

    @part
    def gain(self) -> Expression:
        return super().gain * self._own("gain", DEVICE)

    @part
    def training_time(self) -> Expression:
        return super().training_time * self._own("training", DEVICE)

    @part
    def upload_time(self) -> Expression:
        return super().upload_time * self._own("upload", DEVICE)

    @part
    def downlink_efficiency(self) -> Expression:
        return super().downlink_efficiency / self._own("download", DEVICE)


class Remaining(Deviating):
    """The slots that are left, each with its own number of rounds. The first may be partly flown."""

    @cached_property
    def _slot_rounds(self) -> Expression:
        return self._own("rounds", self.per_slot)

    def over_rounds(self, each: Expression) -> Expression:
        return (self._slot_rounds * each).sum(SLOT)

    def _boxed(self, axis: str, coordinate: Expression) -> Expression:
        """A box for each slot, so that one under way can keep its waypoint without a change of structure."""
        if not isinstance(coordinate, Unknown):
            return coordinate
        key = coordinate.upper.key if coordinate.upper else None
        lower, upper = (Bound(self._own(f"{end}_{axis}", self.per_slot), key) for end in ("least", "most"))
        return replace(coordinate, lower=lower, upper=upper)

    def _horizontal(self, axis: str) -> Expression:
        return self._boxed(axis, super()._horizontal(axis))

    @part
    def uav_z(self) -> Expression:
        return self._boxed("z", super().uav_z)

    def _leg_time(self, kind: str) -> Expression:
        """What is still to fly of a leg."""
        ends = ("leg_start", "leg_end") if kind == "between" else ("first",) if kind == "first" else ("last",)
        halves = [self._at(self._slot_rounds, end) * self._at(self.round_time, end) / 2 for end in ends]  # type: ignore[arg-type]
        return sum(halves[1:], halves[0])

    def _squared_speed(self, legs: Legs, coordinates: int) -> Expression:
        if legs.kind == "first":
            flown = self._own("flown_toward")
        else:
            flown = self._at(self._own("flown_from", self.per_slot), "last" if legs.kind == "last" else "leg_start")
        return legs.squared_length(coordinates) / (flown + self._leg_time(legs.kind)) ** 2

    def limits(self) -> Iterator[Limit]:
        for limit in super().limits():
            if limit.key == "devices.mean_power":
                mean = (self._own("unflown", self.per_slot) * self.power).sum(SLOT) / SLOTS
                limit = Limit(limit.key, mean / self.given(limit.key))
            yield limit


class Airborne(Remaining):
    """Unlike the mission's start, the point that the UAV has reached has a height, so the climb from it counts."""

    @cached_property
    def legs(self) -> list[Legs]:
        first, *others = super().legs
        here, there = (*first.here, self._own("height")), (*first.there, self._at(self.uav_z, "first"))
        return [Legs("first", here, there), *others]


@cache
def _on_top(ours: type, theirs: type | None) -> type:
    """One class for each pair, since compiled code is cached by class."""
    return ours if theirs is None or theirs is Model else type(ours.__name__, (ours, theirs), {})


def modelled(scenario: Scenario, model: type, numbers: Mapping[str, Floats | float]) -> Scenario:
    """The scenario under one of these models, with those of the numbers that its Problem reads."""
    scenario = replace(scenario, model=_on_top(model, scenario.model))
    read = {node.name for node in formulate(structure_of(scenario)).parameters}
    given = {**scenario.custom, **{_PREFIX + name: tuple(np.ravel(values)) for name, values in numbers.items()}}
    return replace(scenario, custom={name: values for name, values in given.items() if f"{CUSTOM}.{name}" in read})
