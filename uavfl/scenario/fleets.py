"""The keys of fleets and schedules, checked against each other and the devices."""

import math
from collections.abc import Iterator

import numpy as np

from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.text import counted
from .inputs import Inputs
from .tables import Scenario, Schedule

MOST_LINKS = 50_000
"""Slots × devices × UAVs, where the solve chooses who is served by which UAV."""
MOST_DECODED_LINKS = 2_000
"""The same with cancellation, where the time of a solve grows with the cube of that."""
MOST_WAYPOINTS = 400
"""Slots × UAVs, in the same case."""
MOST_GAPS = 600
"""Slots × pairs of UAVs that keep a separation. The time of a solve grows with the square of that."""


def assemble_schedule(inputs: Inputs, slots: int, devices: int) -> Schedule | None:
    """None if every device takes part in every slot."""
    per_round, least = inputs.get("learning.devices_per_round") or devices, inputs.get("learning.min_slots")
    if per_round > devices:
        raise BadInput(f"learning.devices_per_round: expected at most the {devices:,} devices, got {per_round:,}")
    even = slots * per_round // devices
    places = f"{counted(slots, 'slot')} of {counted(per_round, 'device')}"
    if least is None and not even:
        raise BadInput(
            f"learning.devices_per_round: {places} cannot hold all {devices:,} devices, so some could never train; "
            f"raise uav.slots to {-(-devices // per_round):,}, or state learning.min_slots = 0 to allow that"
        )
    if least is not None and least > even:
        raise BadInput(
            f"learning.min_slots: expected at most {even:,}, as {devices:,} devices share {places}, got {least:,}; "
            "lower it, or raise uav.slots or learning.devices_per_round"
        )
    return Schedule(per_round, even if least is None else least) if per_round < devices else None


def sampling_factor(inputs: Inputs, schedule: Schedule | None, devices: int) -> float:
    """Fewer devices in a round need more rounds: the variance of sampling without replacement (Luo et al., 2021)."""
    if schedule is None:
        return 1.0
    penalty: float = inputs.get("learning.sampling_penalty")
    return 1 + penalty * (devices - schedule.per_round) / (schedule.per_round * (devices - 1))


def own_uavs(inputs: Inputs, numbers: Floats) -> Floats | None:
    """The column `uav`. None if it binds no device."""
    if not numbers.any():
        return None
    count = inputs.get("uav.count")
    if (wrong := (numbers > count) | (numbers % 1 != 0)).any():
        index = int(wrong.argmax())
        raise BadInput(
            f"devices.uav: {inputs.device(index)} names UAV {numbers[index]:g}, but uav.count is {count}; expected a "
            "whole number from 1 up to that, or an empty cell or 0 for any UAV"
        )
    numbers.flags.writeable = False
    return numbers


def refuse_meaningless_fleet(inputs: Inputs, scenario: Scenario) -> None:
    uav, objective = scenario.uav, scenario.objective
    if objective.minimise != "energy" and objective.time_weight:
        raise BadInput(
            f'objective.time_weight adds to the energy, so it has no meaning with objective.minimise = "'
            f'{objective.minimise}"; remove one of the two'
        )
    if not scenario.has_assignment:
        return
    links = uav.slots * scenario.devices.count * uav.count
    pairs = math.comb(uav.count, 2) if uav.least_gap else 0
    for what, size, most in (
        ("slots × devices × UAVs under radio.cancellation", links * scenario.radio.cancellation, MOST_DECODED_LINKS),
        ("slots × devices × UAVs", links, MOST_LINKS),
        ("slots × UAVs", uav.slots * uav.count, MOST_WAYPOINTS),
        ("slots × pairs of UAVs under uav.separation", uav.slots * pairs, MOST_GAPS),
    ):
        if size > most:
            raise BadInput(
                f"with uav.count or learning.devices_per_round, a scenario may have up to {most:,} {what}, and this "
                f"has {size:,}; lower uav.slots or uav.count, or group the devices"
            )


def fleet_checks(scenario: Scenario, inputs: Inputs) -> Iterator[str]:
    own, count, minimise = scenario.devices.uav, scenario.uav.count, scenario.objective.minimise
    stated = inputs.columns.get("devices.uav", inputs.values.get("devices.uav"))
    if own is not None and own.max() == count - 1 and (np.asarray(stated) == 0).any():
        yield f"devices.uav runs from 0 to {count - 1}, but UAVs count from 1, and 0 lets any UAV serve the device"
    if minimise != "energy" and "objective.uav_weight" in inputs.values:
        yield f'objective.uav_weight has no effect, as objective.minimise is "{minimise}"'
