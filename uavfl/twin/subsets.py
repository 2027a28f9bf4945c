"""Take some slots, devices and UAVs out of a scenario or a plan, and put a plan's back."""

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
from ..scenario.tables import Devices, Scenario, Uav
from ..util.arrays import Flags, Floats, Indices


class Subset:
    """The given slots, which may repeat, and the flagged devices and UAVs of a whole scenario.

    The legs and the assignment are left out.
    """

    def __init__(self, whole: Scenario, slots: ArrayLike, devices: Flags, uavs: Flags | None = None) -> None:
        self.whole, self.slots, self.devices = whole, np.atleast_1d(slots), np.flatnonzero(devices)
        self.uavs = np.arange(whole.uav.count) if uavs is None else np.flatnonzero(uavs)
        self._problem = formulate(structure_of(whole))

    def scenario(self) -> Scenario:
        whole = self.whole
        columns = {item.name: getattr(whole.devices, item.name) for item in fields(Devices)}
        names, own = columns.pop("names"), columns.pop("uav")
        columns = {name: column[self.devices] for name, column in columns.items()}
        own = None if own is None else self.renumbered(own[self.devices].astype(int)).astype(float)
        devices = Devices(tuple(names[k] for k in self.devices), uav=own, **columns)
        custom = dict(whole.custom)
        for node in self._problem.parameters:
            if node.axes and (name := node.name.removeprefix(f"{CUSTOM}.")) in custom and name != node.name:
                values = np.resize(np.asarray(custom[name], float), sizes_of(whole).shape(node.axes))
                custom[name] = tuple(values[np.ix_(*self._index(node.axes))].ravel())
        return replace(whole, uav=self._uav(), devices=devices, custom=custom, served_by=None)

    def _uav(self) -> Uav:
        uav = self.whole.uav
        uav = replace(uav, slots=len(self.slots), path=None if uav.path is None else uav.path[self.slots])
        if len(self.uavs) == uav.count:
            return uav
        first, kept = uav.each[int(self.uavs[0])], self.uavs.tolist()
        if len(kept) == 1:
            return first
        starts, ends = (tuple(points[index] for index in kept) if points else () for points in (uav.starts, uav.ends))
        return replace(
            first, count=len(kept), starts=starts, ends=ends, path=None if uav.path is None else uav.path[:, kept]
        )

    def renumbered(self, served_by: Indices) -> Indices:
        """With the numbers that the UAVs have in this subset."""
        numbers = np.zeros(self.whole.uav.count + 1, np.intp)
        numbers[self.uavs + 1] = np.arange(1, len(self.uavs) + 1)
        return np.asarray(numbers[served_by])

    def of(self, plan: Plan) -> Plan:
        return Plan.of({field: self._shaped(field, values[index]) for field, values, index in self._arrays(plan)})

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
        sizes = sizes_of(self.whole)
        for field, columns in self._problem.fields.items():
            axes, values = columns[0].axes, plan.get(field)
            if Axes.LEG not in axes and values is not None:
                kept = [i for i, column in enumerate(columns) if not column.uav or column.uav - 1 in self.uavs]
                grid = np.array(values, float).reshape(*sizes.shape(axes), len(columns))
                yield field, grid, np.ix_(*self._index(axes), kept)

    def _shaped(self, field: str, values: Floats) -> Any:
        columns = self._problem.fields[field][: values.shape[2]]
        shape = shape_in_plan(field, columns, Sizes(len(values), values.shape[1]))
        return values.reshape(shape) if shape else values.item()

    def _index(self, axes: Axes) -> tuple[Any, Any]:
        return self.slots if Axes.SLOT in axes else [0], self.devices if Axes.DEVICE in axes else [0]
