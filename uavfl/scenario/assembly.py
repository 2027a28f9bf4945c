"""From values that are each valid to a Scenario that is valid as a whole."""

import math
from collections.abc import Iterable
from dataclasses import fields

from ..util.errors import BadInput
from .devices import assemble_devices, per_device
from .fleets import assemble_schedule, refuse_meaningless_fleet, sampling_factor
from .flight import assemble_propulsion, assemble_uav, refuse_unflyable_heights
from .inputs import HEIGHTS, Inputs
from .keys import KEYS, check_combination
from .missions import refuse_unflyable_mission
from .radio import assemble_radio
from .site import SITE_COLUMNS, Site, assemble_site
from .tables import Deadline, Devices, Learning, Objective, Scenario, Search

_MOVING = frozenset(("devices.x", "devices.y", "devices.seed", "devices.count"))


def assemble(inputs: Inputs) -> Scenario:
    _check_keys(inputs)
    site = assemble_site(inputs, given := per_device(inputs))
    return _checked(_scenario(inputs, site, assemble_devices(inputs, given, site.devices)), inputs, site)


def reassemble(before: Scenario, inputs: Inputs, changed: Iterable[str]) -> Scenario:
    """`assemble`, for inputs that differ from those of `before` in these keys.

    Unless the devices' own values change, they are shared. A new layout shares everything else too.
    """
    others = set(changed) - _MOVING
    if "uav.count" in others or any(key.startswith("devices.") for key in others):
        return assemble(inputs)
    _check_keys(inputs)
    site = assemble_site(inputs, per_device(inputs, SITE_COLUMNS))
    if len(site.devices) != before.devices.count:
        return assemble(inputs)
    moved = before.moved(site.devices)
    is_layout = not others and site.area == before.area and inputs.model is before.model
    return _checked(moved if is_layout else _scenario(inputs, site, moved.devices), inputs, site)


def _check_keys(inputs: Inputs) -> None:
    # A column of heights stands in for the scenario's own, whichever level each counts from.
    columns = inputs.columns.keys()
    replaced = HEIGHTS if columns & HEIGHTS else frozenset()
    check_combination(frozenset((inputs.values.keys() - replaced) | columns))


def _scenario(inputs: Inputs, site: Site, devices: Devices) -> Scenario:
    get = inputs.get
    uav, count = assemble_uav(inputs, site), len(site.devices)
    schedule = assemble_schedule(inputs, uav.slots, count)
    return Scenario(
        name=get("name") or "scenario",
        area=site.area,
        uav=uav,
        radio=assemble_radio(inputs),
        learning=_learning(inputs, sampling_factor(inputs, schedule, count)),
        deadline=Deadline(total=get("deadline.total"), round=get("deadline.round")),
        objective=Objective(get("objective.time_weight"), get("objective.uav_weight"), get("objective.minimise")),
        devices=devices,
        propulsion=assemble_propulsion(inputs),
        custom={name.partition(".")[2]: value for name, value in inputs.values.items() if name not in KEYS},
        model=inputs.model,
        no_fly=site.zones,
        schedule=schedule,
        search=Search(get("search.method"), get("search.budget"), get("search.seed")),
    )


def _checked(scenario: Scenario, inputs: Inputs, site: Site) -> Scenario:
    refuse_meaningless_fleet(inputs, scenario)
    refuse_unflyable_heights(inputs, scenario.uav, site)
    refuse_unflyable_mission(inputs, scenario)
    _refuse_without_minimum(inputs, scenario)
    object.__setattr__(scenario, "inputs", inputs)
    return scenario


def _learning(inputs: Inputs, more_rounds: float) -> Learning:
    values = {field.name: inputs.get(f"learning.{field.name}") for field in fields(Learning)}
    accuracy, smoothness, convexity, step = (
        inputs.get(f"learning.{name}") for name in ("accuracy", "smoothness", "convexity", "step")
    )
    if accuracy:
        if convexity > smoothness:
            raise BadInput("learning.convexity is above learning.smoothness; no loss function has that")
        values["round_factor"] = 2 * (smoothness / convexity) ** 2 / step * math.log(1 / accuracy)  # Dang & Shin (12)
    values["round_factor"] *= more_rounds
    if values["whole"] and values["rounds"]:
        values |= {name: float(math.ceil(values[name])) for name in ("rounds", "local_iterations")}
    return Learning(**values)


def _refuse_without_minimum(inputs: Inputs, scenario: Scenario) -> None:
    if scenario.deadline.total or scenario.deadline.round or scenario.objective.time_weight:
        return
    if scenario.objective.minimise == "time":
        return
    uav, devices = scenario.uav, scenario.devices
    if scenario.propulsion and (scenario.objective.counts_uav or uav.battery):
        return
    # With circuit power, too slow an upload costs more, not less.
    floors = (("min_cpu", devices.min_cpu), ("min_power", devices.min_power + devices.circuit_power))
    unbounded = [
        f"{inputs.device(int(floor.argmin()))} has no devices.{key}" for key, floor in floors if not floor.all()
    ]
    if scenario.learning.download:
        unbounded.append("the UAV's power for learning.download has no floor")
    if uav.has_legs and (uav.serve == "flying" or scenario.propulsion):
        unbounded.append("the UAV may take any time over its flight")
    if unbounded:
        raise BadInput(
            f"no minimum exists: going slower always saves energy, nothing limits the time, and {unbounded[0]}; "
            "give deadline.total, deadline.round or objective.time_weight"
        )
