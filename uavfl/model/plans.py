"""Between plans and the model: read a plan off a solver's point, and check one that a user gives."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..algebra.axes import Axes, Sizes
from ..algebra.batch import Batch
from ..algebra.problem import Variable
from ..scenario.tables import Scenario
from ..util.arrays import Flags, Floats, Indices
from ..util.errors import BadInput
from ..util.matfiles import readable
from .assignments import masks
from .formulation import formulate
from .parameters import ScenarioBatch
from .plan import CUSTOM_PREFIX, Plan
from .structure import sizes_of, structure_of


def shape_in_plan(field: str, columns: Sequence[Variable], sizes: Sizes) -> tuple[int, ...]:
    """A length for each axis, and for the UAVs and the columns if there are several. `Plan.custom` drops each 1."""
    axes, uavs = columns[0].axes, columns[-1].uav or 1
    shape = tuple(sizes.shape(axes)[i] for i in axes.dimensions)
    shape += tuple(length for length in (uavs, len(columns) // uavs) if length > 1)
    return tuple(n for n in shape if n != 1) if field.startswith(CUSTOM_PREFIX) else shape


def by_member(values: Floats, axes: Axes, batch: Batch) -> Floats:
    """A quantity's values with the members first, and then a dimension for each of `axes`."""
    rows, columns = shape = batch.sizes.shape(axes)
    spread = np.empty((batch.members, rows, columns))
    spread[...] = values.transpose(2, 0, 1)
    return spread.reshape(batch.members, *(shape[i] for i in axes.dimensions))


def plan_arrays(
    batch: Batch, values: Mapping[Variable, Floats], deviations: Mapping[str, Floats] | None = None
) -> dict[str, Any]:
    """Each field of a plan, with the members first. With the `deviations`, by key, they are those of the commands."""
    arrays = {}
    for field, columns in batch.problem.source.fields.items():
        stacked = np.empty((batch.members, *batch.sizes.shape(columns[0].axes), len(columns)))
        for i, one in enumerate(columns):
            value = values[one] + deviations[one.deviation] if deviations and one.deviation else values[one]
            stacked[..., i] = (value * batch.parameters[one.in_use.name] if one.in_use else value).transpose(2, 0, 1)
        arrays[field] = stacked.reshape(batch.members, *shape_in_plan(field, columns, batch.sizes))
    return arrays


def row_of(values: Any, member: int) -> Any:
    """One member's part of an array that has the members first, or None for None."""
    return None if values is None else values.item(member) if values.ndim == 1 else values[member]


def unpinned(scenario: Scenario) -> tuple[ScenarioBatch, Batch]:
    """The scenario's problem with every value of a plan a variable, and no bound that would move one."""
    none = np.zeros(scenario.devices.count)
    free = replace(
        scenario,
        uav=replace(scenario.uav, path=None, altitude=(0.0, np.inf)),
        learning=replace(scenario.learning, eta=None),
        devices=replace(scenario.devices, min_cpu=none, min_power=none),
    )
    data = ScenarioBatch([free])
    batch = data.batch(formulate(structure_of(free)._replace(path_pinned=False, straight=())))
    everywhere = np.full((batch.unknowns.size, 1), np.inf)
    batch.bounds = -everywhere, everywhere
    return data, batch


def checked_plan(given: Plan | Mapping[str, Any], scenario: Scenario, *, whole: bool = False) -> Plan:
    """A plan, or its JSON object, as one whose shapes and signs suit the scenario. It may break the constraints.

    Unless it must be `whole`, it may lack the variables that a user's model adds.
    """
    data = vars(given) if isinstance(given, Plan) else given
    if not (isinstance(data, Mapping) and isinstance(custom := data.get("custom") or {}, Mapping)):
        raise BadInput("plan: expected an object")
    data, checked = {**data, **{CUSTOM_PREFIX + name: its for name, its in custom.items()}}, dict[str, Any]()
    structure = structure_of(scenario)
    if structure.hovering and data.get("leg_s") is None and data.get("round_s") is not None:
        raise BadInput(
            f"the plan has round_s and no leg_s, so it is for a UAV that serves in flight, but that of {scenario.name} "
            'hovers; set uav.serve = "flying", or solve again'
        )
    served_by = _checked_assignment(data.get("served_by"), scenario)
    if scenario.has_assignment:
        checked["served_by"] = served_by
    for field, columns in formulate(structure).fields.items():
        shape, values = shape_in_plan(field, columns, sizes_of(scenario)), data.get(field)
        if values is None and not shape and (fixed := columns[0].fixed):
            [values] = ScenarioBatch([scenario]).evaluate([fixed.value])
        if values is not None:
            numbers = _numbers(values, shape, f"plan.{field}", scenario.name)
            checked[field] = _checked(numbers, columns, in_use(columns, served_by, scenario), f"plan.{field}")
        elif not columns[0].default and (whole or not field.startswith(CUSTOM_PREFIX)):
            raise BadInput(f"plan.{field} is missing; expected the shape {shape} for {scenario.name}")
    return Plan.of(checked)


def in_use(columns: Sequence[Variable], served_by: Indices, scenario: Scenario) -> Flags:
    """Which of a field's values have any effect, in the shape (slots, devices, columns)."""
    shape = sizes_of(scenario).shape(columns[0].axes)
    found = masks([one.in_use.name for one in columns if one.in_use], served_by[..., None], scenario)
    used = (found[one.in_use.name][..., 0] > 0 if one.in_use else True for one in columns)
    return np.stack([np.broadcast_to(its, shape) for its in used], axis=-1)


def _checked_assignment(given: Any, scenario: Scenario) -> Indices:
    """It may break the scenario's rules, as long as the model can be evaluated for it."""
    shape, count = (scenario.uav.slots, scenario.devices.count), scenario.uav.count
    if given is None and not scenario.has_assignment:
        return np.broadcast_to(np.intp(1), shape)
    if given is None:
        raise BadInput(f"plan.served_by is missing; expected the shape {shape} for {scenario.name}")
    values, least = _numbers(given, shape, "plan.served_by", scenario.name), 0 if scenario.schedule else 1
    if not np.isin(values, range(least, count + 1)).all():
        reason = "0 for a device that sits out" if scenario.schedule else "no 0, as every device takes part"
        raise BadInput(f"plan.served_by: expected UAVs from 1 to {count} for {scenario.name}, and {reason}")
    return values.astype(np.intp)


def _numbers(given: Any, shape: tuple[int, ...], place: str, scenario: str) -> Floats:
    readable(given)
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise BadInput(f"{place}: expected numbers in rows of equal length, got {given!r:.60}") from None
    # MATLAB drops or adds axes of length 1 freely.
    if [n for n in values.shape if n != 1] != [n for n in shape if n != 1]:
        raise BadInput(f"{place}: expected the shape {shape} for {scenario}, got {values.shape}")
    return values.reshape(shape)


def _checked(values: Floats, columns: Sequence[Variable], used: Flags, place: str) -> Floats | float:
    variable, values = columns[0], np.where(used.reshape(values.shape), values, 0)
    if not np.isfinite(values).all() or not (variable.signed or (values.ravel()[used.ravel()] > 0).all()):
        raise BadInput(f"{place}: expected finite{' positive' * (not variable.signed)} numbers")
    if variable.to_solver and not (variable.to_solver(values) > 0).all():
        raise BadInput(f"{place}: expected a number between 0 and 1, got {values}")
    return values if values.shape else values.item()
