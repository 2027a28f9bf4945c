"""The assignments that a re-plan weighs against each other, for the devices and the UAVs that are there."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from ..model.assignments import links, loads
from ..scenario.tables import Schedule
from ..solving.association.prices import Prices
from ..solving.association.programme import Programme
from ..util.arrays import Flags, Floats, Indices
from .remainder import Progress
from .state import State
from .subsets import Subset

_CHANGE = 2.0
"""A link that stays is priced as the cheapest of all, and any other at this many times its cost."""


def within_reach(progress: Progress, state: State) -> Flags:
    """The devices that are online, but for those that are bound to a UAV that has left."""
    devices = progress.scenario.devices
    online = state.online[: devices.count]
    return online if devices.uav is None else online & np.append(True, progress.serving)[devices.uav.astype(int)]


def assignments(progress: Progress, state: State, first: Indices | None, moved: bool) -> list[Indices]:
    """For the slots that are left. The first changes the standing one as little as it must.

    The next does the same for `first`, so that a device that returns gets its place back. If devices have `moved`, or
    a UAV has left, others follow the path loss.
    """
    whole, on, serving = progress.scenario, within_reach(progress, state), progress.serving
    standing = progress.served_by[progress.slot :]
    if not whole.has_assignment:
        return [standing * 0 + on]
    per_round, owed = min(whole.devices_per_round, int(on.sum())), _owed(progress, on)
    subset = Subset(whole, np.arange(progress.slot, whole.uav.slots), on, serving)
    uavs = len(subset.uavs)

    @cache
    def priced() -> tuple[Programme, Floats]:
        left = subset.scenario()
        schedule = left.schedule and Schedule(per_round, owed)  # type: ignore[arg-type]
        left = replace(left, devices=replace(left.devices, position=state.position[on]), schedule=schedule)
        cost = Prices.by_path_loss(left).of_links(left, progress.waypoints[progress.slot :, serving]) + 1e-9
        if schedule and progress.unflown[0] < 1:  # A slot under way keeps its devices.
            cost[0] *= np.where(standing[0, on], 1e-3, 1)
        return Programme(left), cost

    def mended(given: Indices) -> Indices:
        kept = subset.renumbered(given[:, on])
        if (np.count_nonzero(kept, axis=1) == per_round).all() and (np.count_nonzero(kept, axis=0) >= owed).all():
            return kept
        programme, cost = priced()
        return programme.cheapest(np.where(links(kept, uavs), np.minimum(cost, cost.min()), cost * _CHANGE))

    found = [mended(standing), *([] if first is None else [mended(first[progress.slot :])])]
    is_orphaned = not np.append(True, serving)[standing].all()
    if moved or is_orphaned:
        programme, cost = priced()
        found.append(programme.cheapest(cost))
        if whole.radio.access != "fdma" and uavs > 1:  # There a UAV's devices slow each other down.
            most = math.ceil(per_round / uavs) if is_orphaned else loads(found[0], uavs)
            found.append(programme.cheapest(cost, most))
    options = np.zeros((len(found), *standing.shape), np.intp)
    options[:, :, on] = np.append(0, subset.uavs + 1)[found]
    return list({option.tobytes(): option for option in options}.values())


def _owed(progress: Progress, on: Flags) -> Indices:
    """The slots that `learning.min_slots` still owes each device, as far as those that are left can hold them."""
    schedule, slots = progress.scenario.schedule, len(progress.rounds_left)
    if schedule is None:
        return np.full(int(on.sum()), slots)
    owed = (schedule.min_slots - np.round(progress.turns[on] + 1e-9)).clip(0, slots).astype(np.intp)
    for _ in range(owed.sum() - slots * schedule.per_round):
        owed[owed.argmax()] -= 1
    return np.asarray(owed)
