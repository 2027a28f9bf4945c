"""Initial paths that share the slots among several stops.

Where a link's cost is concave in the distance, the UAV does best to wait near one cluster of devices after another.
Each order of the clusters, and each way to share the slots among them, is then a local minimum of its own. No small
step leads from one to the next, so they are listed here.
"""

from itertools import combinations, permutations
from typing import TypeVar

import numpy as np

from ..model.parameters import ScenarioBatch
from ..model.parts.zones import nearest_on_legs
from ..model.structure import structure_of
from ..scenario.tables import Scenario
from ..util.arrays import Flags, Floats
from .paths import MOST_GROUPS, TOUCHING, affordable_paths, basin_width, device_groups, paths_without_tours, usual_step

MOST_STOPS = 4
"""Every order of this many clusters is tried. Moves bring in any others."""
MOST_MOVES = 100
MOST_MOVED_SLOTS = 500
"""Listing the moves costs slots², and one slot of more than this many hardly matters."""

Item = TypeVar("Item")


def all_extra_paths(scenario: Scenario) -> list[Floats]:
    """All the paths that are known before any solve, besides the first. A fixed path has none."""
    paths = paths_without_tours(scenario)
    return paths + _tours(scenario) if paths else []


def _tours(scenario: Scenario) -> list[Floats]:
    """A path for each order of the main clusters, with the slots shared as the devices are."""
    uav = scenario.uav
    paths = []
    for count in range(2, MOST_STOPS + 1):
        stops, members = device_groups(scenario, count)
        if len(stops) < count or count > uav.slots:
            break
        for order in map(list, permutations(range(count))):
            shares = np.cumsum(1 + (uav.slots - count) * members[order] / members.sum())
            paths.append(stops[order][np.searchsorted(shares, np.arange(uav.slots) + 0.5)])
    return _flyable(scenario, paths)[: affordable_paths(scenario)]


def moves(scenario: Scenario, path: Floats) -> list[Floats]:
    """The paths that take one slot from a place, and give it to another place or to a group of devices.

    Also those that fly a part of the path backwards. That changes only two legs, so one of them must be at its limit.
    """
    if len(path) > MOST_MOVED_SLOTS:
        return []
    width, step = basin_width(scenario), _step(scenario)
    places = path[sorted(set((_distances(path, path) <= width).argmax(axis=1).tolist()))]
    place_of = _distances(path, places).argmin(axis=1)
    groups = device_groups(scenario, MOST_GROUPS)[0]
    stops = np.concatenate([places, groups[_distances(groups, path).min(axis=1) > width]])
    if structure_of(scenario).power != "capped":
        # A device at its least power gains little from a UAV overhead, so one stop can serve two groups.
        between = [(a + b) / 2 for a, b in combinations(device_groups(scenario, MOST_STOPS)[0], 2)]
        stops = np.concatenate([stops, *(stop[None] for stop in between if _distances(stop[None], path).min() > width)])
    taut = _legs(scenario, path) > 0.999 * step
    pairs = [(place, stop) for place in range(len(places)) for stop in range(len(stops)) if place != stop]
    cuts = [(a, b) for a, b in combinations(range(len(path) + 1), 2) if b - a > 1 and (taut[a] or taut[b])]
    most = min(MOST_MOVES, affordable_paths(scenario))
    losing, gaining = np.array(evenly(pairs, most), np.intp).reshape(-1, 2).T
    paths = _moved(scenario, path, place_of == losing[:, None], stops[gaining], step)
    paths += [np.concatenate([path[:a], path[a:b][::-1], path[b:]]) for a, b in evenly(cuts, most // 2)]
    return _flyable(scenario, paths)


def other_sides(scenario: Scenario, path: Floats) -> list[Floats]:
    """For each zone that the path touches, the path with the ends of those legs mirrored to the zone's other side."""
    points, paths = _with_ends(scenario, path), []
    for zone in scenario.no_fly:
        around = (points - zone.centre).T
        nearest = nearest_on_legs(around[:, :-1], np.diff(around)).T
        touching = np.hypot(*nearest.T) < TOUCHING * scenario.uav.clearance(zone)
        if length := np.hypot(*(side := nearest[touching].sum(axis=0))):
            ends, mirrored = touching[:-1] | touching[1:], path.copy()
            mirrored[ends, :2] -= 2 * np.outer((path[ends, :2] - zone.centre) @ side, side) / length**2
            paths.append(mirrored)
    return _flyable(scenario, paths)


def evenly(items: list[Item], most: int | None) -> list[Item]:
    if most is None or len(items) <= most:
        return items
    return [items[i] for i in np.linspace(0, len(items) - 1, most).astype(int)]


def _moved(scenario: Scenario, path: Floats, movable: Flags, stops: Floats, step: float) -> list[Floats]:
    """For each stop, the path with one of the waypoints in its row of `movable` put there.

    The waypoint and its new turn are those that least overstep, and then give the shortest path.
    """
    # Within a stay, it makes no difference which waypoint goes.
    move, taken = (movable & np.diff(movable, prepend=False)).nonzero()
    kept = np.arange(len(path) - 1)
    rests = path[kept + (kept >= taken[:, None])]
    away = np.fmax(np.linalg.norm(_with_ends(scenario, rests) - stops[move, None, :2], axis=-1), 0)
    cost, cost_away = (np.maximum(length - step, 0) + 1e-3 * length for length in (_legs(scenario, rests), away))
    total = cost.sum(axis=1, keepdims=True) - cost + cost_away[:, :-1] + cost_away[:, 1:]
    order = np.lexsort((total.min(axis=1), move))
    best = order[np.searchsorted(move, np.arange(len(stops)))]
    choices = zip(rests[best], total[best].argmin(axis=1).tolist(), stops[:, None], strict=True)
    return [np.concatenate([rest[:turn], stop, rest[turn:]]) for rest, turn, stop in choices]


def _step(scenario: Scenario) -> float:
    return float(usual_step(ScenarioBatch([scenario]))[0])


def _distances(a: Floats, b: Floats) -> Floats:
    distances: Floats = np.linalg.norm(a[:, None, :2] - b[None, :, :2], axis=-1)
    return distances


def _with_ends(scenario: Scenario, paths: Floats) -> Floats:
    """The horizontal positions (..., slots + 2, 2) from the start to the end. An absent end is NaN."""
    uav = scenario.uav
    points = np.empty((*paths.shape[:-2], paths.shape[-2] + 2, 2))
    points[..., 0, :], points[..., 1:-1, :], points[..., -1, :] = uav.start or np.nan, paths[..., :2], uav.end or np.nan
    return points


def _legs(scenario: Scenario, paths: Floats) -> Floats:
    """The lengths of the slots + 1 legs. One to an absent end is 0."""
    legs = np.diff(_with_ends(scenario, paths), axis=-2)
    lengths: Floats = np.fmax(np.hypot(legs[..., 0], legs[..., 1]), 0)
    return lengths


def _flyable(scenario: Scenario, paths: list[Floats]) -> list[Floats]:
    """The distinct paths, with the ends of every leg that is too long drawn together."""
    if not paths:
        return []
    drawn, step = np.array(paths), _step(scenario)
    points = _with_ends(scenario, drawn)
    for _ in range(4 * scenario.uav.slots):
        legs = points[:, 1:] - points[:, :-1]
        legs[np.isnan(legs)] = 0
        pull = legs * (1 - step / np.maximum(np.hypot(legs[..., :1], legs[..., 1:]), step)) / 2
        if not pull.any():
            break
        points[:, 1:-1] += pull[:, 1:] - pull[:, :-1]
    drawn[..., :2] = points[:, 1:-1]
    return distinct(scenario, list(drawn), [])


def distinct(scenario: Scenario, paths: list[Floats], known: list[Floats]) -> list[Floats]:
    """The paths that lie in a different basin of attraction from the known ones and from each other."""
    uav, width = scenario.uav, basin_width(scenario)
    # Where no limit or cost ties the legs, the order of the waypoints makes no difference.
    ordered = uav.max_step is not None or structure_of(scenario).timed_legs
    seen = np.array([path if ordered else path[path[:, 0].argsort()] for path in [*known, *paths]])
    # With the same start and end, or neither, a path costs the same backwards.
    ways = np.stack([seen, seen[:, ::-1]] if uav.start == uav.end else [seen], axis=1)
    ways = ways.reshape(*ways.shape[:2], -1, 1)
    # Each column is a path that is known or kept. NumPy finds the largest entries far sooner down columns than in rows.
    columns, count, kept = ways[:, 0, :, 0].T.copy(), len(known), []
    for path, way in zip(paths, ways[count:], strict=True):
        if np.abs(columns[:, :count] - way).max(axis=1).min(initial=np.inf) > width / 2:
            columns[:, count], count = way[0, :, 0], count + 1
            kept.append(path)
    return kept
