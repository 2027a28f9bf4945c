"""Estimate what is left in each battery: the predicted use of each command, corrected by the gauges."""

import numpy as np

from ..util.arrays import Floats
from .mission import Mission
from .physics import play
from .state import Command, State
from .tracks import SURPRISE, Prior, Track

SIGMAS = 3.0
_NOISE = 0.005
"""Of a gauge, as a fraction of the battery, until it has been learnt."""
_KEPT = 8
_WEAK = 0.1
"""A UAV that has used this fraction more than planned is suspected of a weak battery."""


class Batteries:
    """Of each source. Each filter tracks gauge minus prediction, relative to a full battery."""

    def __init__(self, mission: Mission) -> None:
        self._mission, self._count = mission, mission.scenario.devices.count
        self._full = State.nominal(mission.scenario).battery
        self._booked, self._rate = np.zeros((2, len(self._full)))
        """What was used before the current command, and how fast under the one before it."""
        self._suspected = np.zeros(len(self._full))
        """After a start in mid-mission, the leak that would explain a UAV's low gauge. It holds until disproved."""
        self._takeoff: float | None = None
        self._began = 0.0
        self._command: Command | None = None
        self._belief: State | None = None
        self._round: tuple[float, Floats] | None = None
        self._readings: list[list[tuple[float, float]]] = [[] for _ in self._full]
        self._tracks = self._new_tracks()

    def _new_tracks(self) -> list[Track]:
        span = self._mission.duration
        device = Prior(1.0, 0.02 / span, _NOISE, ((1e-4 / span**3, 0.0), (1 / span**3, -4.0)))
        # A UAV's weakness grows with its load, and it must be foreseen in time to come home.
        battery = self._mission.scenario.uav.battery
        load = self._mission.crafts[0].flying_watts / battery if battery else 1 / span
        uav = Prior(1.0, 0.05 * load, _NOISE, ((1e-4 * load**2 / span, 0.0), (1e-2 * load**2 / span, -4.0)))
        return [Track(0, device if source < self._count else uav) for source in range(len(self._full))]

    def book(self, now: float, command: Command, belief: State) -> None:
        """A command begins."""
        if self._takeoff is None:
            self._takeoff = now
        used = self._by_next_command(now)
        self._booked, self._rate = self._booked + used, used / max(now - self._began, 1e-9)
        self._began, self._command, self._belief, self._round = now, command, belief, None

    def _expected(self) -> tuple[float, Floats]:
        """The time and the joules of the current round. They are worked out only once its command has left."""
        if self._round is None:
            command, self._round = self._command, (1.0, np.zeros(len(self._full)))
            if command and command.settings and self._belief and np.isfinite(self._full).any():
                played = play(self._mission.scenario, command, self._belief)
                self._round = played.seconds, played.drawn
        return self._round

    def _by_next_command(self, now: float) -> Floats:
        """What the current command has used, if the next one comes now. Its round is over by then."""
        used = self._expected()[1].copy()
        if command := self._command:
            since = max(now - self._began, command.round_s or command.lead_s)
            used[self._count :] += [self._flown(uav, since) for uav in range(len(command.orders))]
        return used

    def _flown(self, uav: int, since: float) -> float:
        assert self._command
        return self._mission.crafts[uav].joules(self._command.course(uav), since, self._command.orders[uav].serves)

    def take(self, source: int, time: float, joules: float) -> None:
        if self._takeoff is None:
            self._readings[source] = [*self._readings[source][1 - _KEPT :], (time, joules)]
        since, command = time - self._began, self._command
        used = max(self._booked[source] + min(since, 0) * self._rate[source], 0)
        if command and since > 0:
            seconds, drawn = self._expected()
            used += drawn[source] * min(max(since - command.lead_s, 0) / seconds, 1)
            if source >= self._count:
                used += self._flown(source - self._count, since)
        if self._full[source] == np.inf:  # The scenario states no capacity, so the first reading is used.
            self._full[source] = max(joules + used, 1e-9)
        self._tracks[source].update(self._clock(source, time), float((joules + used) / self._full[source] - 1))

    def trust_gauges(self) -> None:
        """The readings so far were taken in mid-mission, so they already show the rounds that have just been booked."""
        self._full, self._tracks = State.nominal(self._mission.scenario).battery, self._new_tracks()
        for source, readings in enumerate(self._readings):
            for reading in readings:
                self.take(source, *reading)
            if source >= self._count and readings and (flown := self._clock(source, readings[-1][0])):
                lacking = -self._tracks[source].at(flown).value
                if lacking > _WEAK * self._booked[source] / self._full[source]:
                    self._suspected[source] = lacking / flown

    def _clock(self, source: int, time: float) -> float:
        """A UAV's begins at take-off, since a wait on the ground says nothing of its battery under load."""
        if source < self._count:
            return time
        return 0.0 if self._takeoff is None else max(time - self._takeoff, 0.0)

    def forecast(self, now: float) -> tuple[Floats, Floats, Floats, Floats]:
        """The joules that are left and the watts that almost certainly leak, and then a margin for each."""
        scale = np.where(np.isfinite(self._full), self._full, 0)
        forecasts = np.array([track.at(self._clock(source, now)) for source, track in enumerate(self._tracks)])
        correction, spread, slope, of_slope = forecasts.T
        for source, track in enumerate(self._tracks):
            is_uav = source >= self._count
            if track.time is None:
                spread[source] = of_slope[source] * self._clock(source, now) * is_uav
            elif is_uav:  # A fall may be a glitch, and the filter takes several for noise, but the craft is at stake.
                doubted = np.inf if track.doubted is None else track.doubted
                correction[source] = min(correction[source], doubted, track.last + SURPRISE * _NOISE)
        left = np.maximum(self._full - self._booked - self._by_next_command(now) + correction * scale, 0)
        leak = np.where(slope < -SIGMAS * of_slope, -slope, 0)
        leak = np.maximum(leak, np.minimum(self._suspected, SIGMAS * of_slope - slope))
        return left, leak * scale, SIGMAS * spread * scale, np.maximum(SIGMAS * of_slope - slope - leak, 0) * scale
