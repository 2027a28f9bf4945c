"""Initial paths that find their way between the no-fly zones. No local step leads through a wall of them."""

import numpy as np

from ..model.parts.zones import nearest_on_legs
from ..scenario.tables import Scenario
from ..util.arrays import Floats

_CORNERS, _RINGS = 12, (1.05, 1.5)
"""A path may turn at the corners of polygons around each zone. The wider one needs fewer turns."""


def around_zones(scenario: Scenario) -> list[Floats]:
    """The shortest path between the given ends that clears every zone and turns only at waypoints, if one is found.

    The devices' centroid, or the nearest point outside the zones, stands in for an end that is not given.
    """
    uav = scenario.uav
    if not (scenario.no_fly and (uav.start or uav.end)):
        return []
    middle = scenario.devices.position[:, :2].mean(axis=0)
    places = turning_points(scenario, middle)
    if not len(places):
        return []
    inner = places[np.linalg.norm(places - middle, axis=1).argmin()]
    nodes = np.vstack([uav.start or inner, uav.end or inner, places])
    lengths = np.linalg.norm(nodes - nodes[:, None], axis=2)
    lengths[depths(scenario, nodes[:, None], nodes).max(axis=0) > 1e-9] = np.inf
    route = shortest(lengths, uav.slots - 1 + bool(uav.start) + bool(uav.end))
    if not route:
        return []
    points = nodes[route]
    while len(points) < uav.slots + bool(uav.start) + bool(uav.end):
        longest = int(np.linalg.norm(np.diff(points, axis=0), axis=1).argmax())
        points = np.insert(points, longest + 1, points[longest : longest + 2].mean(axis=0), axis=0)
    return [np.insert(points[bool(uav.start) :][: uav.slots], 2, uav.heights[0], axis=1)]


def turning_points(scenario: Scenario, *more: Floats) -> Floats:
    """The given points and the corners around the zones, as far as they lie in the area and outside every zone."""
    centres = np.array([zone.centre for zone in scenario.no_fly])
    radii = scenario.clearances
    turns = np.multiply.outer(np.outer(radii, _RINGS), np.exp(2j * np.pi * np.arange(_CORNERS) / _CORNERS))
    places = np.vstack([*more, (centres[:, None, None] + np.stack([turns.real, turns.imag], axis=-1)).reshape(-1, 2)])
    places = places.clip(*scenario.area.corners) if scenario.area.size else places
    return np.asarray(places[(np.linalg.norm(places[:, None] - centres, axis=2) >= radii).all(axis=1)])


def depths(scenario: Scenario, begins: Floats, ends: Floats) -> Floats:
    """How far legs reach into each zone, as fractions of its clearance. The points' last axis holds x and y."""
    begin, end = (np.moveaxis(points, -1, 0) for points in np.broadcast_arrays(begins, ends))
    found = []
    for zone in scenario.no_fly:
        nearest = nearest_on_legs((begin.T - zone.centre).T, end - begin)
        found.append(1 - np.hypot(*nearest) / scenario.uav.clearance(zone))
    return np.maximum(found, 0)


def shortest(lengths: Floats, most_legs: int) -> list[int]:
    """The nodes from node 0 to node 1, by Bellman and Ford's method, which can limit the number of legs."""
    distance, routes = lengths[0], [[0, node] for node in range(len(lengths))]
    for _ in range(most_legs - 1):
        via = distance[:, None] + lengths
        shorter = via.min(axis=0) < distance * (1 - 1e-9)
        if not shorter.any():
            break
        routes = [
            [*routes[last], node] if shorter[node] else routes[node] for node, last in enumerate(via.argmin(axis=0))
        ]
        distance = np.where(shorter, via.min(axis=0), distance)
    return routes[1] if np.isfinite(distance[1]) else []
