"""The telemetry of a simulated mission: noisy, late, and sometimes lost."""

import heapq
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ..util.arrays import Floats
from .decision import in_site_terms
from .mission import Mission
from .physics import model_gains
from .state import Command
from .world import World

GROUND_CHECK = 20.0
"""In seconds: everything reports for this long before the first round. Telemetry counts its time from there."""
UAV_PERIOD, DEVICE_PERIOD = (1.0, 2.0), 5.0
LOSS, USUAL_DELAY, STALL_CHANCE, LONGEST_STALL = 0.05, 0.2, 0.02, 10.0
# Standard deviations: in metres, as fractions of the value, and as a fraction of a full battery.
UAV_FIX, DEVICE_FIX = 0.5, 2.0
CPU_NOISE, POWER_NOISE, GAIN_NOISE = 0.01, 0.02, 0.046
GAUGE_NOISE = 0.005
BATCHES = 500
"""A device counts its training in this many steps."""
_CELLS_AT_ONCE = 100_000

Line = dict[str, Any]


class Span(NamedTuple):
    """A part of a round, a leg or the ground check, as it really went. Each pair is its start and its end."""

    times: tuple[float, float]
    progress: tuple[float, float]
    batteries: tuple[Floats, Floats]
    command: Command
    places: Callable[[Floats], Floats]
    """Of the UAVs at some times, in the shape (times, UAVs, 3)."""
    trained: Callable[[Floats], Floats] | None = None
    """How much of its training each device has done at some times, in the shape (times, devices)."""


class Sensors:
    def __init__(self, mission: Mission, world: World, seed: int) -> None:
        self._scenario, self._world, self._random = mission.scenario, world, np.random.default_rng([seed, 1])
        self._crafts, self._count = mission.crafts, mission.scenario.devices.count
        self._period = DEVICE_PERIOD * world.faults.slowdown
        self._due = self._random.uniform(0, self._period, self._count) - GROUND_CHECK
        self._uav_due = [-GROUND_CHECK] * len(mission.crafts)
        self._settings = np.zeros((2, self._count))
        self._under_way: list[tuple[float, int, Line]] = []
        self._serial = count()

    def during(self, span: Span) -> Iterator[Line]:
        """The lines that arrive by the end of the span, in the order of their arrival."""
        (begin, end), command, (cut, mended) = span.times, span.command, self._world.faults.blackout
        if command.settings:
            self._settings[:, command.active] = command.settings.cpu_hz, command.settings.power_w[0]
        step = self._period * max(_CELLS_AT_ONCE // self._count**2, 1)
        for until in [*np.arange(begin + step, end, step).tolist(), end]:
            of_uavs = (line for uav in range(len(self._crafts)) for line in self._of_uav(uav, span, until))
            for line in (*of_uavs, *self._of_devices(span, until)):
                lost, stalled, stall = self._random.random(3).tolist()
                delay = self._random.exponential(USUAL_DELAY) + LONGEST_STALL * stall * (stalled < STALL_CHANCE)
                if lost >= LOSS and not cut <= line["time_s"] - GROUND_CHECK < mended:
                    heapq.heappush(self._under_way, (line["time_s"] + delay, next(self._serial), line))
            while self._under_way and self._under_way[0][0] <= until + GROUND_CHECK:
                yield heapq.heappop(self._under_way)[2]

    def _of_uav(self, uav: int, span: Span, until: float) -> Iterator[Line]:
        moments, source, command = [], self._count + uav, span.command
        while self._uav_due[uav] < until:
            moments.append(self._uav_due[uav])
            self._uav_due[uav] += self._random.uniform(*UAV_PERIOD) * self._world.faults.slowdown
        if not moments or span.batteries[0][source] <= 0 or span.progress[1] > self._world.faults.lost_in[uav]:
            return
        scenario, times = self._crafts[uav].scenario, np.array(moments)
        place, factors = span.places(times)[:, uav], self._world.factors(times)
        gains = model_gains(scenario, command.slot, place, self._world.positions(times)) * factors[:, 2, : self._count]
        gains, fixes = self._noisy(gains, GAIN_NOISE), self._fixes(self._random.normal(place, UAV_FIX))
        delivered, (batteries, heard) = self._noisy(factors[:, 1, source], POWER_NOISE), self._within(span, times)
        downlink = command.settings.downlink_power_w if command.settings and command.orders[uav].serves else None
        for i, moment in enumerate(moments):
            line: Line = {"type": "uav", "time_s": round(moment + GROUND_CHECK, 3), **fixes[i]}
            if len(self._crafts) > 1:
                line["uav"] = uav + 1
            if downlink is not None:
                setting = float(downlink.flat[uav])
                line |= {
                    "power_w": setting * float(delivered[i]),
                    "power_set_w": setting + scenario.uav.power_deviation,
                }
            line |= self._gauge(batteries[i], source)
            links = zip(scenario.devices.names, gains[i].tolist(), heard[i].tolist(), strict=True)
            yield line | {"gain": {name: gain for name, gain, is_heard in links if is_heard and gain <= 1}}

    def _of_devices(self, span: Span, until: float) -> Iterator[Line]:
        counts = np.ceil((until - self._due) / self._period).clip(0).astype(int)
        which = np.repeat(np.arange(len(counts)), counts)
        each = np.arange(len(which))
        times = self._due[which] + self._period * (each - (counts.cumsum() - counts)[which])
        self._due += self._period * counts
        devices, settings = self._scenario.devices, self._settings[:, which].T
        actual = settings * self._world.factors(times)[each, :2, which]
        measured = self._noisy(actual, np.array([CPU_NOISE, POWER_NOISE])).tolist()
        told = (settings + np.stack([devices.cpu_deviation, devices.power_deviation], axis=1)[which]).tolist()
        fixes = self._fixes(self._random.normal(self._world.positions(times)[each, which], DEVICE_FIX))
        batteries, heard = self._within(span, times)
        trained = span.trained and (np.floor(span.trained(times)[each, which] * BATCHES) / BATCHES).tolist()
        for i, k in enumerate(which.tolist()):
            if heard[i, k]:
                yield {
                    "type": "device",
                    "time_s": round(float(times[i]) + GROUND_CHECK, 3),
                    "name": devices.names[k],
                    **fixes[i],
                    "cpu_hz": measured[i][0],
                    "cpu_set_hz": told[i][0],
                    "power_w": measured[i][1],
                    "power_set_w": told[i][1],
                    **self._gauge(batteries[i], k),
                    **({"trained": trained[i]} if trained else {}),
                }

    def _fixes(self, points: Floats) -> list[Line]:
        key, placed = in_site_terms(self._scenario, points.round(2))
        return [{f"position_{key}": point} for point in placed.tolist()]

    def _within(self, span: Span, times: Floats) -> tuple[Floats, Any]:
        """At each time, the charge of each battery, and which devices can be heard."""
        share = np.interp(times, span.times, (0, 1))
        before, after = (np.where(np.isinf(charge), 1, charge) for charge in span.batteries)
        batteries = before + share[:, None] * (after - before)
        connected = self._world.connected(np.interp(times, span.times, span.progress))
        return batteries, connected & (batteries[:, : self._count] > 0)

    def _gauge(self, batteries: Floats, source: int) -> Line:
        full = self._world.charge[source]
        return (
            {} if full == np.inf else {"battery_j": max(self._random.normal(batteries[source], GAUGE_NOISE * full), 0)}
        )

    def _noisy(self, values: Floats, noise: Floats | float) -> Floats:
        return values * np.exp(noise * self._random.standard_normal(values.shape))
