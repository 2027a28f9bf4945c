"""Where the baselines put the UAV. Each gives a key's value in SI units."""

import math

import numpy as np

from ..model.parameters import ScenarioBatch
from ..scenario.tables import Scenario
from ..solving.paths import usual_step
from ..util.errors import BadInput
from ..util.units import ROUNDING

_STOPS = np.linspace(1, 0, 1001)[:, None]


def _heights(scenario: Scenario) -> tuple[float, float]:
    return scenario.uav.altitude or scenario.uav.heights


def centre(scenario: Scenario, random: np.random.Generator) -> object:
    return *scenario.area.corners.mean(axis=0).tolist(), _heights(scenario)[0]


def anywhere(scenario: Scenario, random: np.random.Generator) -> object:
    """Outside the no-fly zones, unless they leave next to no room."""
    low, high = scenario.area.corners
    for _ in range(1000):
        point = random.uniform(low, high).tolist()
        if all(math.dist(point, zone.centre) >= scenario.uav.clearance(zone) for zone in scenario.no_fly):
            break
    return *point, random.uniform(*_heights(scenario))


def straight(scenario: Scenario, random: np.random.Generator) -> object:
    uav = scenario.uav
    if uav.start is None or uav.end is None:
        raise BadInput("a straight path needs uav.start and uav.end")
    return tuple(map(tuple, uav.straight_path(_heights(scenario)[0]).tolist()))


def fly_hover_fly(scenario: Scenario, random: np.random.Generator) -> object:
    """Straight to the centre in the longest steps, and on to the end as late as can be.

    If the centre is out of reach, the UAV stops short of it, on the line from halfway between its start and its end.
    """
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
