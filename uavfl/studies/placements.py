"""Where the baselines put the UAV. Each gives a key's value in SI units, or for a fleet an array of points."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..model.parameters import ScenarioBatch
from ..model.parts.zones import gaps_between_uavs
from ..scenario.tables import Scenario
from ..solving.paths import usual_step
from ..util.errors import BadInput
from ..util.units import ROUNDING

_STOPS = np.linspace(1, 0, 1001)[:, None]


def _heights(scenario: Scenario) -> tuple[float, float]:
    return scenario.uav.altitude or scenario.uav.heights


def centre(scenario: Scenario, random: np.random.Generator) -> object:
    _refuse_fleet(scenario)
    return *scenario.area.corners.mean(axis=0).tolist(), _heights(scenario)[0]


def _refuse_fleet(scenario: Scenario) -> None:
    if scenario.uav.count > 1:
        raise BadInput(
            f"it would put all {scenario.uav.count} UAVs of uav.count at the centre; "
            "a fleet takes hover-random, straight-path or nearest-uav instead"
        )


def anywhere(scenario: Scenario, random: np.random.Generator) -> object:
    """Outside the no-fly zones and apart from each other, unless that leaves next to no room."""
    uav, (low, high), places = scenario.uav, scenario.area.corners, list[tuple[float, ...]]()
    for _ in range(uav.count):
        circles = [(zone.centre, uav.clearance(zone)) for zone in scenario.no_fly]
        circles += [((x, y), uav.least_gap) for x, y, _ in places]
        for _ in range(1000):
            point = random.uniform(low, high).tolist()
            if all(math.dist(point, middle) >= radius for middle, radius in circles):
                break
        places.append((*point, random.uniform(*_heights(scenario))))
    return places[0] if uav.count == 1 else np.array(places)


def straight(scenario: Scenario, random: np.random.Generator) -> object:
    if scenario.uav.start is None or scenario.uav.end is None:
        raise BadInput("a straight path needs uav.start and uav.end")
    paths = [uav.straight_path(_heights(scenario)[0]) for uav in scenario.uav.each]
    if not paths[1:]:
        return tuple(map(tuple, paths[0].tolist()))
    if (gap := gaps_between_uavs(scenario.uav, np.stack(paths, axis=1)).min()) < scenario.uav.least_gap * (
        1 - ROUNDING
    ):
        raise BadInput(
            f"the straight paths of two UAVs come within {gap:.3g} m, which breaks uav.separation; "
            "give each UAV its own uav.start and uav.end, far enough apart"
        )
    return np.stack(paths, axis=1)


def with_paths(scenario: Scenario, places: Any) -> Scenario:
    """A fleet with its waypoints fixed, from a point for each UAV, or for each slot and UAV."""
    uav = scenario.uav
    return replace(scenario, uav=replace(uav, path=np.broadcast_to(places, (uav.slots, uav.count, 3)).copy()))


def fly_hover_fly(scenario: Scenario, random: np.random.Generator) -> object:
    """Straight to the centre in the longest steps, and on to the end as late as can be.

    If the centre is out of reach, the UAV stops short of it, on the line from halfway between its start and its end.
    """
    _refuse_fleet(scenario)
    uav, middle = scenario.uav, scenario.area.corners.mean(axis=0)
    ends = np.array([uav.start or uav.end or middle, uav.end or uav.start or middle])
    is_unlimited = uav.max_step is None and uav.serve != "flying"
    step = 4 * scenario.area.side if is_unlimited else usual_step(ScenarioBatch([scenario])).item()
    stops = ends.mean(axis=0) + _STOPS * (middle - ends.mean(axis=0))
    lengths = np.linalg.norm(stops[:, None] - ends, axis=2) * [uav.start is not None, uav.end is not None]
    reachable = np.maximum(np.ceil(lengths / step * (1 - ROUNDING)), 1).sum(axis=1) <= uav.slots + 1
    if not reachable.any():
        return straight(scenario, random)
    stop, flown = stops[reachable.argmax()], step * np.arange(1, uav.slots + 1)[:, None]
    path = np.tile(stop, (uav.slots, 1))
    for end, length, reach in zip(ends, lengths[reachable.argmax()], (flown, flown[::-1]), strict=True):
        path += (end - stop) * np.maximum(length - reach, 0) / (length or 1)
    return tuple((x, y, _heights(scenario)[0]) for x, y in path.tolist())
