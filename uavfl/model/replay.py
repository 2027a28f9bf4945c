"""What a plan that serves in flight really takes.

Such a plan evaluates the radio only at its waypoints. The replay cuts each slot into short ones along the legs, pins
the path to them, and evaluates the same model there with the plan's settings. A round lasts as long as planned, or
longer if its work needs that, and the UAV slows down to keep in step with the rounds.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..algebra.axes import Axes, Sizes
from ..algebra.batch import Batch
from ..algebra.problem import Problem
from ..scenario.keys import CUSTOM
from ..scenario.tables import Scenario, Uav
from ..util.arrays import Floats
from ..util.errors import BadInput
from .formulation import formulate
from .parameters import ScenarioBatch
from .starts import start_with
from .structure import structure_of

SAMPLES = 300
"""Along the whole path, unless the slots are many."""
MOST_LINKS = 2**17
"""Samples × devices × scenarios that are evaluated at once, which bounds the memory. A huge scenario goes alone."""
_OF_DEVICES = ("training_energy", "upload_energy", "circuit_energy", "overhead_energy")


@dataclass(frozen=True)
class Totals:
    """Over the whole mission. The energies have no weights, and no cost of time."""

    elapsed_s: float
    energy_j: float
    """Of the devices and the UAV together."""
    devices_j: float


def replay(data: ScenarioBatch, batch: Batch, point: Floats, members: Sequence[int]) -> dict[int, Totals | None]:
    """For each of these members, if it serves in flight. None stands for a plan that cannot be evaluated as flown."""
    if not structure_of(data.scenarios[0]).flying:
        return {}
    flown: dict[int, Totals | None] = dict.fromkeys(members)
    slots, devices = batch.sizes.shape(Axes.SLOT | Axes.DEVICE)
    # The count is odd, so that each waypoint is a sample and no corner is cut.
    cuts = max(min(max(SAMPLES // slots, 9), 4 * MOST_LINKS // (slots * devices)), 3) | 1
    step = max(MOST_LINKS // (slots * cuts * devices), 1)
    for some in (members[i : i + step] for i in range(0, len(members), step)):
        # A user's model may refuse a pinned path, and a leg may run through a device.
        with suppress(BadInput), np.errstate(all="ignore"):
            found = _replay([data.scenarios[i] for i in some], batch.take(some), point[:, some], cuts)
            flown |= {i: Totals(*its.tolist()) for i, its in zip(some, found.T, strict=True) if np.isfinite(its).all()}
    return flown


def _replay(scenarios: list[Scenario], planned: Batch, point: Floats, cuts: int) -> Floats:
    """The fields of `Totals`, as rows."""
    variables = [one for one in planned.problem.source.variables if one.field]
    values = planned.evaluate([one.value for one in variables], point)
    plan = {one.name: its for one, its in zip(variables, values, strict=True)}
    slots = scenarios[0].uav.slots
    waypoints = planned.problem.source.fields["uav_m"]
    xyz = np.concatenate([np.broadcast_to(plan[one.name], (slots, 1, len(scenarios))) for one in waypoints], axis=1)
    fine = [
        replace(
            one,
            uav=_sampled(one.uav, xyz[..., i], plan["round_time"][:, 0, i], cuts),
            no_fly=(),
            served_by=None if one.served_by is None else one.served_by.repeat(cuts, axis=0),
        )
        for i, one in enumerate(scenarios)
    ]
    problem = formulate(structure_of(fine[0]))

    def spread(coarse: Floats, axes: Axes) -> Floats:
        """Each short slot, or leg, has the value of the one that it is cut from."""
        if Axes.LEG in axes:
            uav = scenarios[0].uav
            legs = np.arange(uav.start is None, slots * cuts + (uav.end is not None))
            return coarse.take((legs + cuts // 2) // cuts - (uav.start is None), axis=0, mode="clip")
        return coarse.take(np.arange(slots * cuts) // cuts, axis=0, mode="clip") if Axes.SLOT in axes else coarse

    for name, axes, numbers in _custom(problem, ScenarioBatch(scenarios), planned.sizes):
        columns = spread(numbers, axes).reshape(-1, len(fine)).T
        fine = [replace(one, custom={**one.custom, name: tuple(its)}) for one, its in zip(fine, columns, strict=True)]
    data = ScenarioBatch(fine)
    batch = data.batch(problem)
    given = {
        one.name: spread(plan[one.name], one.unknown.axes)
        for one in problem.variables
        if one.unknown and one.name in plan
    }
    [busy] = batch.evaluate([problem.quantities["busy_time"]], start_with(given, data, batch))
    given["round_time"] = np.maximum(given["round_time"], busy)
    of_uavs = [name for name in problem.quantities if name.startswith("propulsion_energy")]
    names = [name for name in ("elapsed", "download_energy", *of_uavs, *_OF_DEVICES) if name in problem.quantities]
    found = batch.evaluate([problem.quantities[name] for name in names], start_with(given, data, batch))
    width = {name: 1 if name in ("elapsed", *of_uavs) else scenarios[0].devices.count for name in names}
    totals = {name: width[name] * its.mean(axis=(0, 1)) for name, its in zip(names, found, strict=True)}
    elapsed = totals.pop("elapsed")
    return np.array([elapsed, sum(totals.values()), sum(totals.get(name, 0) for name in _OF_DEVICES)])


def _sampled(uav: Uav, waypoints: Floats, round_s: Floats, cuts: int) -> Uav:
    """Pinned to where it is in the middle of each short slot. It flies each leg at a steady speed."""
    short = np.repeat(round_s / cuts, cuts)
    moments = short.cumsum() - short / 2
    first = np.ravel(uav.starts or (*uav.start, uav.start_height)) if uav.start else waypoints[0]
    last = np.ravel(uav.ends or (*uav.end, uav.end_height)) if uav.end else waypoints[-1]
    passed = np.concatenate([[0], moments[cuts // 2 :: cuts], [short.sum()]])
    path = np.column_stack([np.interp(moments, passed, along) for along in np.vstack([first, waypoints, last]).T])
    return replace(uav, slots=len(path), path=path.reshape(len(path), -1, 3) if uav.count > 1 else path, separation=0)


def _custom(problem: Problem, data: ScenarioBatch, sizes: Sizes) -> list[tuple[str, Axes, Floats]]:
    """The numbers of a user's model that differ along the path."""
    return [
        (node.name.removeprefix(f"{CUSTOM}."), node.axes, data.array(node, sizes))
        for node in problem.parameters
        if node.name.startswith(f"{CUSTOM}.") and node.axes & (Axes.SLOT | Axes.LEG)
    ]
