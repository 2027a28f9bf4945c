"""Initial paths. With the waypoints fixed the problem is convex, so they decide which local minimum is found."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice, product

import numpy as np

from ..algebra.batch import Batch
from ..model.options import lacking
from ..model.parameters import ScenarioBatch
from ..model.parts.zones import distances_from_zones
from ..model.structure import structure_of
from ..scenario.tables import Scenario
from ..util.arrays import Flags, Floats, Indices
from .detours import around_zones

SAFELY_CONVEX = 1.3
"""The mean β above which one start is trusted: 1, and a margin for the links that lie below the mean."""
MOST_GROUPS = 12
PROBES = 3
TOUCHING = 1.001
"""A path that comes within this many times a zone's clearance touches the zone."""
SCREENING_CELLS = 100_000
"""Slots × devices × paths that screening may spend, beyond the fewest paths that it always tries."""


def path_toward(data: ScenarioBatch, target: Floats, reach: float = 1.0) -> Floats:
    """Waypoints (slots, 3, members) that go toward a target, wait there, and leave in time for the end.

    The target has the shape (3, members), or that of the waypoints if it moves.
    The UAV uses the fraction `reach` of the detour that its limits allow.
    """
    uav = data.scenarios[0].uav
    path = np.empty((uav.slots, *target.shape[-2:]))
    path[...] = target
    if uav.start is None and uav.end is None:
        return path
    flown = np.arange(1.0, uav.slots + 1)[:, None, None]
    ends = [("uav.start", flown)] * (uav.start is not None) + [("uav.end", flown[::-1])] * (uav.end is not None)
    step = usual_step(data)
    discs = [(data[key], steps * step) for key, steps in ends]
    direct = discs[0][0] + (discs[-1][0] - discs[0][0]) * flown / (uav.slots + 1)
    detour = path[:, :2] - direct
    # The largest fraction of the detour that stays within reach of each end solves a quadratic.
    fraction = np.ones((uav.slots, 1, target.shape[-1]))
    square = _dot(detour, detour) + 1e-30
    for centre, radius in discs:
        offset = direct - centre
        middle = _dot(offset, detour) / square
        spare = np.maximum(radius**2 - _dot(offset, offset), 0) / square
        fraction = np.minimum(fraction, reach * (np.sqrt(middle**2 + spare) - middle))
    path[:, :2] = direct + fraction * detour
    return path


def usual_step(data: ScenarioBatch) -> Floats:
    """The step limit, or what the speed limit allows on a leg if the deadline is used up. Absent ones stack as NaN."""
    slots = data.scenarios[0].uav.slots
    legs = 1 if data.scenarios[0].uav.serve == "hovering" else slots + 1
    by_speed = data["uav.max_speed"] * data["deadline.total"] / legs
    step: Floats = np.fmin(np.fmin(data["uav.max_step"], by_speed), 2 * data["area.side"])
    return step


def _dot(a: Floats, b: Floats) -> Floats:
    products = a * b
    return products[:, :1] + products[:, 1:]


def first_path(data: ScenarioBatch) -> Floats:
    """The default initial path, which leads toward the devices' centroid."""
    if data.scenarios[0].has_assignment:
        return routes_over(data, data.served_by)
    if data.scenarios[0].uav.path is not None:
        return data["uav.path"]
    target = data["devices.position"].mean(axis=0)
    target[:2] = target[:2].clip(*data.corners)
    target[2] = usual_altitude(data)
    if structure_of(data.scenarios[0]).zigzags:
        # Flying slowly takes less power than hovering, but to first order no less: a start at rest would stay so.
        return path_toward(data, _loop(target, data["area.side"] / 10, data.scenarios[0].uav.slots, 1), reach=0.7)
    return path_toward(data, target, reach=0.7)


def routes_over(data: ScenarioBatch, served_by: Indices) -> Floats:
    """Paths on which each waypoint lies over the devices that it serves, as far as the start and the end allow."""
    paths, positions, (low, high) = [], data["devices.position"], data.corners
    for number, alone in enumerate(data.each_uav, 1):
        if alone.scenarios[0].uav.path is not None:
            paths.append(alone["uav.path"])
            continue
        # A UAV that is idle in a slot keeps to the devices of its other slots, or else to all.
        own = served_by == number
        weights = own + 1e-4 * (own.sum(axis=0) / len(own)) + 1e-8
        target = np.einsum("sk...,ka...->sa...", weights / weights.sum(axis=1, keepdims=True), positions)
        target[:, :2], target[:, 2] = target[:, :2].clip(low, high), usual_altitude(data)
        paths.append(path_toward(alone, target, reach=0.95))
    return np.concatenate(paths, axis=1)


def usual_altitude(data: ScenarioBatch) -> Floats:
    """The lowest allowed altitude, unless a higher one makes a line of sight more likely."""
    limits = data["uav.altitude"]
    altitude: Floats = np.sqrt(limits[0] * limits[1]) if data.scenarios[0].radio.sight else limits[0]
    return altitude


def _loop(centre: Floats, radius: Floats | float, slots: int, turns: float) -> Floats:
    angle = (2 * np.pi * turns * np.arange(slots) / slots + 1)[:, None, None]
    loop: Floats = centre + radius * np.concatenate([np.cos(angle), np.sin(angle), 0 * angle], axis=1)
    return loop


def path_of(batch: Batch, point: Floats) -> Floats:
    """The waypoints, in the shape (slots, 3 × UAVs, members)."""
    coordinates = batch.evaluate([one.value for one in batch.problem.source.fields["uav_m"]], point)
    path = np.empty((batch.sizes.slots, len(coordinates), batch.members))
    for i, its in enumerate(coordinates):
        path[:, i] = its[:, 0]
    return path


def may_have_other_optima(data: ScenarioBatch, batch: Batch, point: Floats) -> Flags:
    """Whether the energy may have several local minima, judged at the point where a first solve ended.

    A link's cost grows like distance^β, with β = path-loss exponent · (1 − e^−r) / r at r nats per hertz.
    A sum of such costs is convex while β ≥ 1. A shared uplink keeps its SINRs as the UAV moves, so it is convex too,
    unless a floor on power stops near devices from giving way.
    """
    structure, quantities = structure_of(data.scenarios[0]), batch.problem.source.quantities
    unproven = lacking(structure, "convex" if structure.path_pinned else "one_start")
    if unproven or structure.path_pinned:
        return np.full(batch.members, bool(unproven))
    links = ["uplink_efficiency"] * (structure.access != "shared" or bool(structure.decode_order))
    links += ["downlink_efficiency"] * structure.download
    multimodal = np.zeros(batch.members, bool)
    for nats in batch.evaluate([quantities[name] for name in links], point):
        growth = data["radio.path_loss_exponent"] * (-np.expm1(-nats) / nats).mean(axis=(0, 1))
        multimodal |= ~(growth >= SAFELY_CONVEX)
    return multimodal


def paths_without_tours(scenario: Scenario) -> list[Floats]:
    """More initial paths: toward each group of devices and, where it may help, to a high grid and in loops."""
    structure, uav, size = structure_of(scenario), scenario.uav, scenario.area.side
    if structure.path_pinned or uav.altitude is None or scenario.has_assignment:
        return []
    affordable = affordable_paths(scenario)
    groups, _ = device_groups(scenario, int(np.clip(affordable, 4, MOST_GROUPS)))
    targets = [*groups, *_beside_zones(scenario)]
    if lacking(structure, "one_start"):
        # The best place may be far from every device, or high above them.
        low, high = scenario.area.corners
        grid = np.linspace(low, high, int(np.clip(math.isqrt(affordable), 3, 5)))
        targets += [np.array([x, y, uav.altitude[1]]) for x in grid[:, 0] for y in grid[:, 1]]
    paths = list(path_toward(ScenarioBatch([scenario]), np.array(targets).T, reach=0.95).transpose(2, 0, 1))
    if structure.zigzags:
        centre = np.append(groups[:, :2].mean(axis=0), usual_altitude(ScenarioBatch([scenario])))
        windings = sorted({1, -1, 2, -2, uav.slots / 2, uav.slots / 3, -uav.slots / 3})[:: 1 if affordable > 50 else 3]
        loops = [_loop(centre[:, None], size * part, uav.slots, turns) for part in (0.15, 0.5) for turns in windings]
        paths += list(
            path_toward(ScenarioBatch([scenario]), np.concatenate(loops, axis=-1), reach=0.95).transpose(2, 0, 1)
        )
    return [*around_zones(scenario), *paths]


def probes(scenarios: Sequence[Scenario], found: Sequence[Floats]) -> list[list[Floats]]:
    """For each scenario, a few paths that lie far apart. If all lead to the path that was `found`, it needs no more."""
    targets = list(map(_probe_targets, scenarios, found))
    owners = [scenario for scenario, its in zip(scenarios, targets, strict=True) for _ in its]
    if not owners:
        return targets
    paths = iter(path_toward(ScenarioBatch(owners), np.transpose([*chain(*targets)]), reach=0.95).transpose(2, 0, 1))
    return [list(islice(paths, len(its))) for its in targets]


def _probe_targets(scenario: Scenario, found: Floats) -> list[Floats]:
    """There are none where more than the links can add a local minimum, as a zone does that the path touches."""
    structure, uav = structure_of(scenario), scenario.uav
    only_links = not lacking(structure._replace(no_fly=0, sight=False, propulsion=structure.zigzags), "one_start")
    if not (structure.timed_legs and only_links) or structure.path_pinned or not uav.altitude:
        return []
    if scenario.no_fly and (distances_from_zones(scenario, found) < TOUCHING * scenario.clearances).any():
        return []
    targets = list(device_groups(scenario, PROBES)[0])
    if structure.sight and not structure.altitude_pinned:
        targets = [*targets[: PROBES - 1], np.array([*targets[-1][:2], uav.altitude[1]])]
    return targets


def _beside_zones(scenario: Scenario) -> Iterator[Floats]:
    """A point to the left of each zone and one to its right, as seen along the way from the start to the end."""
    uav, middle = scenario.uav, scenario.devices.position[:, :2].mean(axis=0)
    east, north = np.subtract(uav.end or middle, uav.start or middle)
    bearing = math.atan2(north, east)
    left = np.array([-math.sin(bearing), math.cos(bearing)])
    for zone, side in product(scenario.no_fly, (1.3, -1.3)):
        yield np.append(zone.centre + side * uav.clearance(zone) * left, uav.heights[0])


def affordable_paths(scenario: Scenario) -> int:
    """How many paths one round of screening may try."""
    slots = scenario.uav.slots
    # Timed legs bring more variables for each slot, and take more iterations. So does a long path.
    factor = 4 if scenario.uav.serve and scenario.uav.has_legs else 1
    return max(SCREENING_CELLS // (factor * slots * max(slots, scenario.devices.count)), 2)


def basin_width(scenario: Scenario) -> float:
    """The width of the basin of attraction around a device, which is about the UAV's height above it."""
    assert scenario.uav.altitude
    return float(np.abs(scenario.uav.altitude[0] - scenario.devices.position[:, 2]).min())


def device_groups(scenario: Scenario, most: int) -> tuple[Floats, Indices]:
    """The lowest waypoints above up to `most` groups, the largest first, and the groups' sizes.

    Each new group begins at the device farthest from all.
    """
    assert scenario.uav.altitude
    positions, radius = scenario.devices.position[:, :2], basin_width(scenario)
    group = np.zeros(len(positions), int)

    def distances(device: int) -> Floats:
        squares = (positions - positions[device]) ** 2
        return np.asarray(np.sqrt(squares[:, 0] + squares[:, 1]))

    distance = distances(0)
    for number in range(1, most):
        if distance[farthest := int(distance.argmax())] <= radius:
            break
        to_new = distances(farthest)
        group[to_new < distance] = number
        distance = np.minimum(distance, to_new)
    members = np.bincount(group)
    stops = np.full((len(members), 3), scenario.uav.altitude[0])
    for axis, (low, high) in enumerate(scenario.area.corners.T):
        stops[:, axis] = (np.bincount(group, positions[:, axis]) / members).clip(low, high)
    order = (-members).argsort(kind="stable")
    return stops[order], members[order]
