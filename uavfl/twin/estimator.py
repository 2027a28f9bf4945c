"""What the twin believes, from telemetry alone, and how sure it is."""

import math
from collections.abc import Sequence

import numpy as np

from ..util.arrays import Flags, Floats
from .batteries import Batteries
from .links import Links
from .mission import Mission
from .physics import model_gains
from .state import Margins, State
from .telemetry import WIDEST_FACTOR, Report
from .tracks import Prior, Track

CPU_SIGMAS, RADIO_SIGMAS, SILENT_SIGMAS = 3.0, 3.5, 4.0
"""The margins, in standard deviations of what is forecast.

No update can make up for a slow upload, and what is silent may have changed in ways never seen.
"""
WIDEST_MARGIN = math.log(1.5)

_FACTOR_PACES = ((1e-11, 0.0), (1e-9, -5.0))
CPU = Prior(0.06, 5e-5, 0.01, _FACTOR_PACES)
POWER = Prior(0.06, 5e-5, 0.02, _FACTOR_PACES)
GAIN = Prior(0.06, 5e-5, 0.05, _FACTOR_PACES)
POSITION = Prior(5.0, 0.05, 2.0, ((1e-8, 0.0), (1e-6, -1.0), (1e-4, -2.0), (1e-2, -7.0)))
HEIGHT = Prior(2.0, 1e-3, 2.0, ((1e-9, 0.0), (1e-4, -7.0)))
_GAINS_AT_ONCE, _GAINS_WAIT = 32, 30.0
"""Measured gains are read when this many have come, or when the oldest has waited this many seconds."""
_WIDEST_GAIN_ERROR = math.log(1e4)
_WIDEST = math.log(WIDEST_FACTOR)


class Estimator:
    """Factors are tracked as logarithms."""

    def __init__(self, mission: Mission) -> None:
        self._mission, self._count = mission, mission.scenario.devices.count
        count, sources = self._count, len(mission.sources)
        self.cpu = [Track(0, CPU) for _ in range(count)]
        self.power = [Track(0, POWER) for _ in range(sources)]
        self.batteries, self.links, self.gauges = Batteries(mission), Links(sources), Links(sources - count)
        self.slot: int | None = None
        self.fixes: dict[int, Report] = {}
        """Each UAV's latest report of its position."""
        self.trained = np.full((2, count), np.nan)
        """When each device last said how much of its training is done, and that fraction."""
        self._gain = [Track(0, GAIN) for _ in range(count)]
        priors = (POSITION, POSITION, HEIGHT)
        self._position = [list(map(Track, place, priors)) for place in mission.scenario.devices.position.tolist()]
        self._unread_gains: list[Report] = []

    def take(self, report: Report) -> None:
        time, source = report.time, report.source
        self.links.take(source, time)
        if report.cpu is not None:
            self.cpu[source].update(time, math.log(report.cpu))
        if report.power is not None:
            self.power[source].update(time, math.log(report.power))
        if report.battery is not None:
            self.batteries.take(source, time, report.battery)
        if source < self._count:
            if report.trained is not None:
                self.trained[:, source] = time, report.trained
            for track, value in zip(self._position[source], report.position or (), strict=False):
                track.update(time, value)
            return
        if report.battery is not None:
            self.gauges.take(source - self._count, time)
        if report.position:
            self.fixes[source - self._count] = report._replace(gains={})
            self._unread_gains += [report] * bool(report.gains)
            if len(self._unread_gains) == _GAINS_AT_ONCE or self._are_overdue(time):
                self._read_gains()

    def _are_overdue(self, now: float) -> bool:
        return bool(self._unread_gains) and self._unread_gains[0].time < now - _GAINS_WAIT

    def _read_gains(self) -> None:
        """Compare measured gains with the model's. In batches, since one costs as much as many."""
        reports, self._unread_gains = sorted(self._unread_gains, key=lambda report: report.time), []
        if not reports:
            return
        times = np.array([report.time for report in reports])
        place, _, velocity, _ = _forecasts([track for axes in self._position for track in axes], times[-1])
        devices = (place + velocity * (times[:, None] - times[-1])).reshape(len(times), -1, 3)
        places = np.array([report.position for report in reports])
        expected = model_gains(self._mission.crafts[0].scenario, self.slot or 0, places, devices)
        for report, row in zip(reports, np.log(expected).tolist(), strict=True):
            for k, gain in report.gains.items():
                track = self._gain[k]
                if abs(error := math.log(gain) - row[k]) < _WIDEST_GAIN_ERROR:
                    # Another UAV's later report may have come first.
                    track.update(max(report.time, track.time or 0), error)

    def slowest_cpu(self, time: float) -> Floats:
        cpu, of_cpu, _, _ = _forecasts(self.cpu, time)
        return np.asarray(np.exp(cpu.clip(-_WIDEST, _WIDEST) - np.minimum(CPU_SIGMAS * of_cpu, WIDEST_MARGIN)))

    def forecast(self, now: float, number: int, waypoints: Floats) -> tuple[State, Margins]:
        """The state in the middle of a round that begins now, and the margins that its uncertainty asks for."""
        middle, rounds = now + self._mission.middle(number), self._mission.rounds - number
        scenario, count, links = self._mission.scenario, self._count, self.links
        # A user's gain may differ from slot to slot, and until the first command every reading counts.
        if scenario.model or self.slot is None or self._are_overdue(now):
            self._read_gains()
        cpu, of_cpu, _, _ = _forecasts(self.cpu, middle)
        power, of_power, _, _ = _forecasts(self.power, middle)
        gain, of_gain, _, _ = _forecasts(self._gain, middle)
        place, of_place, _, _ = _forecasts([t for axes in self._position for t in axes], middle).reshape(4, -1, 3)
        # To first order only the error along the line of sight changes the path loss.
        sight = place - waypoints[:, None]
        along = (np.linalg.norm(sight * of_place, axis=2) / np.maximum((sight**2).sum(axis=2), 1)).max(axis=0)
        of_link = np.hypot(of_gain, scenario.radio.path_loss_exponent * along)
        of_uplink = np.hypot(of_link, of_power[:count])
        online = ~np.append(links.dropped(now, slice(count)), links.dropped(now, slice(count, None)))
        if scenario.radio.access == "shared":
            of_uplink = np.hypot(of_uplink, np.sqrt(np.mean(of_uplink[online[:count]] ** 2)))
        silent: Flags = links.silent(now)
        on_link = silent[:count] | silent[count:].all()
        # A time changes by no more than the speed or the SINR behind it.
        spreads = np.array([of_cpu, of_uplink, np.hypot(of_link, of_power[count:].max())])
        sigmas = np.where([silent[:count], on_link, on_link], SILENT_SIGMAS, [[CPU_SIGMAS], *[[RADIO_SIGMAS]] * 2])
        is_timed = bool(scenario.deadline.total or scenario.deadline.round)
        training, *radio = np.minimum(sigmas * spreads, WIDEST_MARGIN) * is_timed
        # Without a deadline for each round, the next makes up for a slow link, so one round's margin serves them all.
        upload, download = np.log1p(np.expm1(radio) / np.where(on_link | bool(scenario.deadline.round), 1, rounds))
        battery, leak, *doubts = self.batteries.forecast(now)
        cpu, power = np.exp(cpu.clip(-_WIDEST, _WIDEST)), np.exp(power.clip(-_WIDEST, _WIDEST))
        gain = np.exp(gain.clip(-_WIDEST_GAIN_ERROR, _WIDEST_GAIN_ERROR))
        return State(cpu, power, gain, place, online, battery, leak), Margins(training, upload, download, *doubts)


def _forecasts(tracks: Sequence[Track], time: float) -> Floats:
    """A row for each field of `Forecast`."""
    return np.array([track.at(time) for track in tracks]).T
