"""Missions and worlds for the tests of the twin."""

from contextlib import suppress
from functools import cache

import numpy as np

import uavfl
from uavfl.twin import Mission
from uavfl.twin.world import World

ORCHARD = ("orchard", ("uav.slots", 2), ("learning.eta", 0.1), ("learning.accuracy", 0.15))
"""Five rounds, of which the first slot has two."""


@cache
def mission_of(name, *overrides):
    """Overrides are pairs, so that each mission is planned once."""
    return Mission.of(uavfl.load(name, dict(overrides)))


def still_world(mission, deviation=0, seed=0, faults=()):
    """Nobody moves or drops out."""
    world = World(mission, seed, deviation, faults)
    world._reach *= 0
    world._leaves[:] = np.inf
    return world


def answers(twin, lines):
    """Its decisions, for lines of which some come out of order."""
    decisions = []
    for line in lines:
        with suppress(uavfl.BadInput):
            decisions += filter(None, [twin.receive(line)])
    return decisions


def request(number, time):
    return {"type": "round", "time_s": time, "round": number}
