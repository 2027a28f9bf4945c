"""What can go wrong in a simulated mission, beyond the deviations."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.messages import check_known, shown
from .mission import Mission

FAULTS = ("restart", "cold-restart", "gust", "weak-battery", "lost-telemetry", "slow-telemetry", "lost-uav")
GUSTS, GUST_REACH, GUST_LIFT = 2, (0.02, 0.15), 10.0
"""How many strike a mission, how far as a fraction of the area's side, and how many metres upward at most."""
WEAK_DRAIN, WEAK_CHARGE, NEARLY_FLAT_CHANCE = 1.3, 0.85, 0.2
"""The most that a weak battery loses for each joule, its least charge, and the chance that it holds even less."""
BLACKOUT = (0.1, 0.3)
"""Its length, as a fraction of the mission's."""
SLOWDOWN = 12.0


class Gust(NamedTuple):
    round: int
    share: float
    """Of the round, that has passed when it strikes."""
    uav: int
    move: Floats


def checked_faults(names: str | Iterable[str]) -> tuple[str, ...]:
    """From a list of names, or from text with commas. `all` stands for every one."""
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",")]
    if not isinstance(names, Iterable):
        raise BadInput(f"faults: expected names, such as 'gust,restart', got {shown(names)}")
    given = {check_known("fault", name, (*FAULTS, "all")) for name in names}
    return tuple(name for name in FAULTS if given & {name, "all"})


class Faults:
    """Each that is named strikes once. Its size and its moment do not depend on which others do."""

    def __init__(self, mission: Mission, seed: int, names: Iterable[str] = ()) -> None:
        random, uavs, rounds = np.random.default_rng([seed, 2]), len(mission.crafts), mission.rounds
        self.names = names = checked_faults(names)
        moments = dict(zip(("restart", "cold-restart"), random.uniform(0, max(rounds - 1, 1), 2).tolist(), strict=True))
        self.restarts = sorted((moment, name == "restart") for name, moment in moments.items() if name in names)
        """In rounds flown, and whether the state is kept."""
        gusts = []
        for _ in range(GUSTS):
            reach, bearing = random.uniform(*GUST_REACH) * mission.scenario.area.side, random.uniform(0, 2 * np.pi)
            move = np.array([reach * np.cos(bearing), reach * np.sin(bearing), random.uniform(0, GUST_LIFT)])
            gusts.append(Gust(int(random.integers(rounds)), random.uniform(0.1, 0.9), int(random.integers(uavs)), move))
        self.gusts = gusts * ("gust" in names)
        is_weak = (np.arange(uavs) == random.integers(uavs)) & ("weak-battery" in names)
        least = 0.1 if random.random() < NEARLY_FLAT_CHANCE else WEAK_CHARGE
        self.charge = np.where(is_weak, random.uniform(least, 1), 1)
        self.drain = np.where(is_weak, random.uniform(1, WEAK_DRAIN), 1)
        begin, length = np.array([random.uniform(-0.1, 1), random.uniform(*BLACKOUT)]) * mission.duration
        self.blackout = (begin, begin + length) if "lost-telemetry" in names else (math.inf, math.inf)
        self.slowdown = SLOWDOWN if "slow-telemetry" in names else 1.0
        is_lost = (np.arange(uavs) == random.integers(uavs)) & ("lost-uav" in names)
        self.lost_in = np.where(is_lost, random.integers(rounds), math.inf)
        """For each UAV, the round at whose start it vanishes."""
