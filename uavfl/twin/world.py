"""The hidden truth of a simulated mission. One seed gives one world, however it is flown."""

from collections.abc import Iterable

import numpy as np

from ..util.arrays import Flags, Floats
from .faults import Faults
from .mission import Mission
from .state import State

PERIODS = (1200.0, 3600.0)
"""In seconds, of drift and of movement."""
DRIFT = 0.2
"""The share of the largest deviation that swings. The rest is a constant offset."""
WEAR_TIME = 1200.0
"""In seconds, for a worn part's deviation to grow from 0 to the largest."""
WEAR_CHANCE = 0.5
"""The chance that one device of a mission has a worn CPU or transmitter."""
MOVING, ROAM = 1 / 3, 0.02
"""The chance that a device moves, and how far at most along each axis, as a fraction of the area's size."""
DROPOUT_CHANCE, LONGEST_DROPOUT = 0.1, 3
"""For each device in a mission, and in rounds."""
_SAMPLES = 8


class World:
    def __init__(self, mission: Mission, seed: int, deviation: float, faults: Iterable[str] = ()) -> None:
        scenario, random = mission.scenario, np.random.default_rng([seed, 0])
        count, self.faults = scenario.devices.count, Faults(mission, seed, faults)
        self._nominal, self._largest = State.nominal(scenario), deviation
        # Rows: CPU, power and gain. The UAVs' powers have the columns after the devices'.
        shape = (3, len(mission.sources))
        self._offset = (1 - DRIFT) * random.uniform(-1, 1, shape)
        self._swing = _Swing(random, shape)
        self.worn = (int(random.integers(2)), int(random.integers(count))) if random.random() < WEAR_CHANCE else None
        """The row and the device."""
        self._roam = _Swing(random, (count, 3))
        reach = random.uniform(0, ROAM * scenario.area.side / 2, (count, 3)) * [1, 1, 0]
        self._reach = reach * (random.random((count, 1)) < MOVING)
        drops = random.random(count) < DROPOUT_CHANCE
        drops[random.integers(count)] = False  # Someone must be left to train.
        self._leaves = np.where(drops, random.uniform(0, mission.rounds, count), np.inf)
        self._returns = self._leaves + random.uniform(0, LONGEST_DROPOUT, count)
        self.charge = self._nominal.battery * np.append(1 - deviation * random.random(count), self.faults.charge)
        """At the start. A device's falls short of the stated one by up to the largest deviation."""

    def factors(self, times: Floats) -> Floats:
        """Delivered over set, in the shape (times, 3, sources)."""
        deviations = self._offset + DRIFT * self._swing.at(times)
        if self.worn:
            deviations[:, *self.worn] = np.clip(times / WEAR_TIME, 0, 1)
        return 1 - self._largest * deviations

    def mean_cpu(self, begin: float, end: float) -> Floats:
        """Each device's factor, over a stretch of training."""
        times = begin + (end - begin) * (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        return np.asarray(self.factors(times)[:, 0, : len(self._leaves)].mean(axis=0))

    def positions(self, times: Floats) -> Floats:
        return self._nominal.position + self._reach * (self._roam.at(times) - self._roam.at(np.zeros(1)))

    def connected(self, progress: Floats) -> Flags:
        """In the shape (moments, devices). Dropouts go by rounds flown, so that every way misses the same updates."""
        return (progress[:, None] < self._leaves) | (progress[:, None] >= self._returns)

    def state(self, number: int, begin: float, end: float, battery: Floats) -> State:
        """For a round between these times. A device that is away for any of a round misses all of it."""
        middle, count = np.array([(begin + end) / 2]), len(self._leaves)
        [(_, power, gain)], [position] = self.factors(middle), self.positions(middle)
        online = np.append((self._leaves >= number + 1) | (self._returns <= number), self.faults.lost_in > number)
        cpu = self.mean_cpu(begin, end)
        return State(cpu, power, gain[:count], position, online & (battery > 0), battery, self._nominal.leak)


class _Swing:
    def __init__(self, random: np.random.Generator, shape: tuple[int, int]) -> None:
        self._rate, self._phase = 2 * np.pi / random.uniform(*PERIODS, shape), random.uniform(0, 2 * np.pi, shape)

    def at(self, times: Floats) -> Floats:
        return np.sin(self._rate * times[:, None, None] + self._phase)
