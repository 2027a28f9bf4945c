"""Faults and doubtful values of a scenario that only its model, or its plan, can show. Each message names a key."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ..algebra.batch import Batch
from ..algebra.expression import Add, Parameter, Product, Select
from ..algebra.graph import walk
from ..algebra.problem import Problem
from ..scenario.tables import Scenario
from ..util.arrays import Flags, Floats
from ..util.errors import BadInput
from .parameters import ScenarioBatch
from .plan import Plan
from .replay import Totals

FLOWN_TOLERANCE = 0.02
"""By which a plan may take more as flown than it says."""
_FASTEST_M_S = 40.0
_ON_EDGE = 1e-4
"""As a fraction of the area's side. An interior-point method stops a little short of a bound."""


def refuse_wrong_signs(batch: Batch, scenario: str) -> None:
    """The numbers of a user's model may be anything. With a wrong one, the backends would fail, or disagree."""
    varying = [node for node in batch.problem.nodes if node.varies]
    masks = [node.mask for node in varying if isinstance(node, Select)]
    factors = [one for node in varying if isinstance(node, Product | Add) for one in node.children if not one.varies]
    values = batch.evaluate([*masks, *factors], np.zeros((batch.unknowns.size, batch.members)))
    for i, (node, its) in enumerate(zip([*masks, *factors], values, strict=True)):
        if not (np.isin(its, (0, 1)) if i < len(masks) else (its >= 0)).all():
            names = ", ".join(leaf.name for leaf in walk([node]) if isinstance(leaf, Parameter))
            expected = "a mask, so it must be 0 or 1" if i < len(masks) else "a positive quantity, but is negative"
            raise BadInput(f"{scenario}: a value that the model makes from {names} is {expected}")


def plan_checks(
    data: ScenarioBatch, problem: Problem, plan_of: Callable[[int], Plan], commands_of: Callable[[int], Plan]
) -> dict[int, list[str]]:
    """By member, for those that have any. Arrays pick out those few, as a study has thousands of members."""
    checks = defaultdict(list)
    if data.scenarios[0].uav.path is None and data.scenarios[0].area.size:
        along, (low, high) = [data["devices.position"][:, axis] for axis in (0, 1)], data.corners
        beyond = np.array([[its.min(axis=0) for its in along] < low, [its.max(axis=0) for its in along] > high])
        for i in _members_with(beyond):
            room = np.abs(plan_of(i).uav_m.reshape(-1, 1, 3)[..., :2] - data.corners[..., i]).min(axis=0)
            if (beyond[..., i] & (room < _ON_EDGE * data["area.size"][i])).any():
                checks[i].append(
                    "area.size holds the UAV at the area's edge while devices stand beyond it; "
                    "enlarge the area, move it with area.origin, or leave out [area]"
                )
    # The constraints apply to actual values, so a negative deviation can be larger than the value that is wanted.
    for field, key in {one.field: one.deviation for one in problem.variables if one.deviation and one.field}.items():
        for i in _members_with(data[key] < 0):
            plan, commands = plan_of(i), commands_of(i)
            if count := int(np.count_nonzero((commands.get(field) <= 0) & (plan.get(field) > 0))):
                checks[i].append(
                    f"{key} makes {count:,} command{'s' * (count > 1)} negative; "
                    "the hardware cannot go as low as the plan asks"
                )
    return checks


def _members_with(flags: Flags) -> list[int]:
    """Those that have any of their flags set."""
    return sorted(set(flags.nonzero()[-1].tolist()))


def schedule_checks(scenario: Scenario, rounds: float) -> list[str]:
    slots = scenario.uav.slots
    if not (scenario.schedule and scenario.schedule.min_slots and rounds <= slots - 1):
        return []
    return [
        f"uav.slots is {slots:,}, but the plan has only {rounds:.3g} rounds, so some slots hold no round and "
        "their devices miss that turn; use fewer slots with more learning.devices_per_round"
    ]


def speed_checks(speeds: Floats) -> list[str]:
    """Drag limits the speed over the ground, but only `uav.max_speed` limits that of a climb or a descent."""
    if (fastest := speeds.max(initial=0)) <= _FASTEST_M_S:
        return []
    return [f"uav.max_speed is not given, so a leg is flown at {fastest:,.0f} m/s; give the craft's top speed"]


def flown_checks(flown: Totals | None, planned: Totals) -> list[str]:
    """The devices' energy counts on its own too, since propulsion can be a thousand times as much."""
    finding = "could not be replayed along its legs"
    if flown:
        excess = {"time": flown.elapsed_s / planned.elapsed_s - 1, "energy": flown.energy_j / planned.energy_j - 1}
        of_devices = flown.devices_j / planned.devices_j - 1
        if excess["energy"] <= FLOWN_TOLERANCE or of_devices > excess["energy"] + FLOWN_TOLERANCE:
            excess["energy of the devices"] = of_devices
        over = [f"{100 * more:,.1f}% more {what}" for what, more in excess.items() if more > FLOWN_TOLERANCE]
        if not over:
            return []
        finding = f"as flown takes {' and '.join(filter(None, [', '.join(over[:-1]), over[-1]]))}"
    return [
        f'uav.serve is "flying", which evaluates the radio only at the waypoints, and this plan {finding}; '
        'shorten the legs with more uav.slots and a smaller uav.max_step, or use uav.serve = "hovering"'
    ]
