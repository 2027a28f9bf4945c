"""Take some slots and some devices out of a scenario or a plan, and put a plan's back."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..algebra.axes import Axes, Sizes
from ..model.formulation import formulate
from ..model.plan import Plan
from ..model.plans import shape_in_plan
from ..model.structure import sizes_of, structure_of
from ..scenario.keys import CUSTOM
from ..scenario.tables import Devices, Scenario
from ..util.arrays import Flags, Floats


class Subset:
    """The given slots, which may repeat, and the flagged devices of a whole scenario. Legs are left out."""

    def __init__(self, whole: Scenario, slots: ArrayLike, devices: Flags) -> None:
        self.whole, self.slots, self.devices = whole, np.atleast_1d(slots), np.flatnonzero(devices)
        self._problem = formulate(structure_of(whole))

    def scenario(self) -> Scenario:
        whole, uav = self.whole, self.whole.uav
        columns = {item.name: getattr(whole.devices, item.name) for item in fields(Devices)}
        names = columns.pop("names")
        devices = Devices(
            tuple(names[k] for k in self.devices), **{n: c[self.devices] for n, c in columns.items() if c is not None}
        )
        custom = dict(whole.custom)
        for node in self._problem.parameters:
            if node.axes and (name := node.name.removeprefix(f"{CUSTOM}.")) in custom and name != node.name:
                values = np.resize(np.asarray(custom[name], float), sizes_of(whole).shape(node.axes))
                custom[name] = tuple(values[self._index(node.axes)].ravel())
        slots, path = len(self.slots), None if uav.path is None else uav.path[self.slots]
        return replace(whole, uav=replace(uav, slots=slots, path=path), devices=devices, custom=custom)

    def of(self, plan: Plan) -> Plan:
        taken = {field: values[index] for field, values, index in self._arrays(plan)}
        return Plan.of({field: self._shaped(field, its) for field, its in taken.items()})

    def into(self, plan: Plan, own: Plan) -> Plan:
        """The whole `plan`, with this subset's values taken from `own`."""
        merged = {}
        for field, values, index in self._arrays(plan):
            if (its := own.get(field)) is not None:
                values[index] = np.reshape(its, values[index].shape)
            elif field == "bandwidth_hz":  # A lone device has no share of its own to report.
                values[index] = self.whole.radio.bandwidth
            merged[field] = self._shaped(field, values)
        return Plan.of(merged)

    def _arrays(self, plan: Plan) -> Iterator[tuple[str, Floats, Any]]:
        """A copy of each field in the shape (slots, devices, columns), and this subset's index into it."""
        for field, columns in self._problem.fields.items():
            if Axes.LEG in columns[0].axes:
                continue
            shape = *sizes_of(self.whole).shape(columns[0].axes), len(columns)
            yield field, np.array(plan.get(field), float).reshape(shape), self._index(columns[0].axes)

    def _shaped(self, field: str, values: Floats) -> Any:
        shape = shape_in_plan(field, self._problem.fields[field], Sizes(len(values), values.shape[1]))
        return values.reshape(shape) if shape else values.item()

    def _index(self, axes: Axes) -> tuple[Any, Any]:
        return self.slots[:, None] if Axes.SLOT in axes else [[0]], self.devices if Axes.DEVICE in axes else [0]
