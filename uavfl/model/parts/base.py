"""What every subject of the model is made from, and what the subjects read of each other."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from ...algebra.axes import Axes
from ...algebra.expression import (
    COUNT,
    Apply,
    Exponential,
    Expression,
    Index,
    Parameter,
    Positive,
    squared_distance,
    where,
)
from ...algebra.functions import EXP
from ...algebra.problem import of_uav
from ...util.arrays import Floats
from ...util.errors import BadInput
from ..structure import Freedom, Structure
from .declarations import part, variable
from .fleet import Fleet

SLOT, DEVICE, LEG = Axes.SLOT, Axes.DEVICE, Axes.LEG
SLOTS, DEVICES = COUNT[SLOT], COUNT[DEVICE]
Reader = Callable[[str], Floats]
"""Reads a part or a key at a point."""
SMOOTHING = 0.01
"""In metres. A distance that may be 0 has no logarithm and no derivative there, so this is added in quadrature."""


_OF_EACH_UAV = re.compile(r"uav\.(start|end|path)(\.|_height)|served\.(own|busy)|no_fly.*intrusion")


def each_uav(at: Reader, read: Callable[[Reader], Floats]) -> Floats:
    """What `read` gives for each UAV, along a first axis. A variable that uses this `reads` uav.count."""
    numbers = range(1, int(at("uav.count").max()) + 1)
    return np.array(np.broadcast_arrays(*(read(partial(_read_of_uav, at, number)) for number in numbers)))


def _read_of_uav(at: Reader, number: int, name: str) -> Floats:
    return at(of_uav(name, number))


def axes_of(name: str, over: Axes = Axes.NONE) -> Axes:
    """Of a scenario's number. `over` are those of one that a model adds."""
    if not isinstance(over, Axes):
        raise BadInput(f"{name}: expected the axes SLOT, DEVICE or LEG, got {over!r:.60}")
    known = {"devices.": DEVICE, "uav.path": SLOT, "legs.": LEG, "slots.": SLOT, "custom.": over, "box.": over}
    known |= {"served.busy": SLOT, "served.": SLOT | DEVICE}
    return next((axes for prefix, axes in known.items() if name.startswith(prefix)), Axes.NONE)


class Base(Fleet):
    # From Path
    uav_x: part
    uav_y: part
    uav_z: part
    leg_start_x: part
    leg_start_y: part
    leg_end_x: part
    leg_end_y: part
    leg_dx: part
    leg_dy: part
    leg_dz: part
    # From Training
    rounds_per_slot: part
    training_time: part
    # From Radio
    upload_time: part
    download_time: part
    # From Flight
    round_time: part
    elapsed: part
    half_slot_time: part
    hop: part
    leg_time: part
    # From Propulsion
    leg_flown: part

    def __init__(self, structure: Structure) -> None:
        self.per_slot = SLOT if structure.several_slots else Axes.NONE
        """The axis of a value that each slot has. With a single slot, leaving it out is faster."""
        self._parameters: dict[str, Parameter] = {}
        self._declared: dict[str, variable] = {}
        """The variables that depend in number on the scenario, and so are not declared in a class."""
        self._named: dict[str, Expression] = {}
        """The same for parts."""
        super().__init__(structure)

    def given(self, name: str, over: Axes = Axes.NONE) -> Parameter:
        """A number of the scenario in SI units, such as "radio.bandwidth". `over` are the axes of a "custom." one."""
        axes = axes_of(name, over)
        name = self.own(name) if _OF_EACH_UAV.match(name) else name
        return self._parameters.setdefault(name, Parameter(name, axes & (self.per_slot | DEVICE | LEG)))

    def over_rounds(self, each: Expression) -> Expression:
        """The total, over all rounds, of what one round in each slot takes. A device that sits out adds nothing."""
        count, each = self.rounds_per_slot, self.if_served(each) if DEVICE in each.axes else each
        return (count * each).sum(SLOT) if count.axes else count * each.sum(SLOT)

    def over_legs(self, each: Expression) -> Expression | Literal[0]:
        """The total over the legs, which is the number 0 if the scenario has none."""
        return each.sum(LEG) if self.structure.has_legs else 0

    def at_leg_start(self, by_slot: Expression) -> Expression:
        """For each leg, the value of the slot that it leaves. The leg from the start reads the first slot."""
        return self._index(by_slot, "leg_start")

    def at_leg_end(self, by_slot: Expression) -> Expression:
        """For each leg, the value of the slot that it reaches. The leg to the end reads the last slot."""
        return self._index(by_slot, "leg_end")

    def at_first_slot(self, by_slot: Expression) -> Expression:
        return self._index(by_slot, "first")

    def at_last_slot(self, by_slot: Expression) -> Expression:
        return self._index(by_slot, "last")

    def _index(self, by_slot: Expression, place: Literal["first", "last", "leg_start", "leg_end"]) -> Expression:
        if not isinstance(by_slot, Expression) or LEG in by_slot.axes:
            raise BadInput("expected a quantity with a value for each slot, such as self.uav_z or self.round_time")
        if SLOT not in by_slot.axes:
            return by_slot
        index = Index(by_slot, place, ends=(self.structure.start, self.structure.end))
        return index if self.structure.several_slots else replace(index, part="first")

    def at_most(self, length: Expression | float, cap: Expression | float) -> Expression:
        """The ratio for the linear constraint length ≤ cap, where either is a sum of coordinates or fixed."""
        return Exponential((length - cap) / self.given("area.side"))

    def _squared_length(self, *moves: Expression) -> Expression:
        """It is never 0."""
        return squared_distance((*moves, SMOOTHING), (0,) * (len(moves) + 1))

    def _squared_speed(self, squared_length: Expression) -> Expression:
        return squared_length / self.leg_time**2

    def _within(self, squared: Expression, length: Expression) -> Expression:
        """The ratio for squared ≤ length², where `length` is a coordinate.

        Its logarithm is (squared / length − length) / hop. That is convex, and stays well scaled as a leg vanishes.
        """
        return Apply(squared / (Positive(length) * self.hop), EXP) * Exponential(-length / self.hop)

    def _declare(self, name: str, declaration: variable) -> Expression:
        declaration.__set_name__(type(self), name)
        self._declared[name] = declaration
        return declaration.__get__(self)

    def _unless_pinned(self, name: str, freedom: Freedom, pinned: Expression, free: Expression) -> Expression:
        if freedom == "partly pinned":
            return where(self.given(f"devices.{name}.pinned"), pinned, free)
        return pinned if freedom == "pinned" else free
