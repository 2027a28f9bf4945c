"""The scenario's own model, with the few parts replaced that a mission under way needs. No equation is restated."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from ..algebra.axes import Axes
from ..algebra.expression import Expression, squared_distance
from ..algebra.problem import Limit
from ..model.formulation import Model, formulate
from ..model.parts.base import DEVICE, LEG, SLOT, SLOTS
from ..model.parts.declarations import part
from ..model.structure import structure_of
from ..scenario.keys import CUSTOM
from ..scenario.tables import Scenario
from ..util.arrays import Floats

_PREFIX = "twin_"
NOTHING = 1e-30
"""Stands for 0, which has no logarithm."""


class Deviating(Model):
    """Each device has its own error in the gain, and each phase of its round is stretched by its own factor."""

    def _own(self, name: str, over: Axes = Axes.NONE) -> Expression:
        return self.given(f"{CUSTOM}.{_PREFIX}{name}", over)

    def _its(self, name: str, over: Axes = Axes.NONE) -> Expression:
        """The same for a number that each UAV has."""
        self.own(name)  # It stops the model of a whole fleet, so that each UAV builds the part itself.
        return self._own(f"{name}_{max(self.number - 1, 0)}", over)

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

    @part
    def rounds_per_slot(self) -> Expression:
        return self._own("rounds", SLOT)

    def _battery_used(self, ratio: Expression) -> Expression:
        """By one UAV. Without an end, the flight home is no part of the plan, but the battery must hold it."""
        if not self.structure.end:
            last = [self.at_last_slot(coordinate) for coordinate in (self.uav_x, self.uav_y, self.uav_z)]
            home = [self._its(f"home_{axis}") for axis in "xyz"]
            back = self._own("per_metre") * squared_distance((*last, 1), (*home, 0)) ** 0.5
            ratio = ratio + back / self.given("uav.battery")
        return ratio / self._its("charge")

    def limits(self) -> Iterator[Limit]:
        uavs = iter(self.uavs)
        for limit in super().limits():
            if limit.key == "devices.mean_power":
                mean = self.if_served(self._own("unflown", SLOT) * self.power).sum(SLOT) / SLOTS
                limit = Limit(limit.key, mean / self.given(limit.key))
            elif limit.key == "uav.battery" and (uav := next(uavs, None)):
                limit = Limit(limit.key, uav._battery_used(limit.ratio))
            yield limit


class Held(Remaining):
    """UAVs that hover keep the times of their legs. As variables, those of no length would double a solver's steps."""

    @part
    def leg_time(self) -> Expression:
        return self._own("leg_s", LEG)

    @part
    def leg_flown(self) -> Expression:
        return self._its("flown", LEG)

    def _propulsion_limits(self) -> Iterator[Limit]:
        return iter(())


@cache
def _on_top(ours: type, theirs: type | None) -> type:
    """One class for each pair, since compiled code is cached by class."""
    return ours if theirs is None or theirs is Model else type(ours.__name__, (ours, theirs), {})


def modelled(scenario: Scenario, model: type, numbers: Mapping[str, Floats | float]) -> Scenario:
    """The scenario under one of these models, with those of the numbers that its Problem reads."""
    scenario = replace(scenario, model=_on_top(model, scenario.model))
    read = formulate(structure_of(scenario)).asked_for
    given = {**scenario.custom, **{_PREFIX + name: tuple(np.ravel(values)) for name, values in numbers.items()}}
    return replace(scenario, custom={name: values for name, values in given.items() if f"{CUSTOM}.{name}" in read})
