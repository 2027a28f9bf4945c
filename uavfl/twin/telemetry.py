"""Read lines of telemetry, and refuse those that are malformed, absurd, repeated or out of order."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, NamedTuple

import numpy as np

from ..scenario.geography import to_metres
from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.messages import check_whole, closest, shown, suggestion
from .mission import Mission
from .slips import Slips

WIDEST_FACTOR = 4.0
"""The largest ratio between a setting and what is delivered. Beyond it, the sensor or the unit must be wrong."""
LATEST = 1e10
"""In seconds, which admits Unix time but not its milliseconds."""
_KEYS = {
    "device": ("name", "cpu_hz", "cpu_set_hz", "power_w", "power_set_w", "battery_j", "trained"),
    "uav": ("uav", "power_w", "power_set_w", "battery_j", "gain"),
    "round": ("round",),
    "update": ("recorded",),
}
_FORMS = {"position_m": "[x, y, z] in metres", "position_deg": "[latitude, longitude, height in metres]"}
_OF_PLACE = {*_FORMS, "position_km", "lat", "latitude", "lon", "lng", "longitude"}
_OF_CHARGE = {"battery", "battery_percent", "battery_pct"}

Expected = Callable[[float], Floats]
"""Where the commands have put each UAV at a time."""


class Report(NamedTuple):
    """A device's or a UAV's. `cpu` and `power` are what is delivered over what is set."""

    time: float
    source: int
    """The device's index. The UAVs come after the last."""
    position: tuple[float, ...] | None
    cpu: float | None
    power: float | None
    battery: float | None
    gains: dict[int, float]
    trained: float | None = None


class Request(NamedTuple):
    """A round, counted from 0, is about to begin and needs its command."""

    time: float
    round: int


class Update(NamedTuple):
    """The round under way asks for its command again."""

    time: float
    recorded: bool = False
    """Whether it was answered when a log was recorded. The twin then only follows it."""


def lines_of(stream: IO[bytes], longest: int) -> Iterator[bytes]:
    """Each line as it arrives. Of one that is too long, only enough is kept to show that."""
    while line := stream.readline(longest + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(longest)
        yield line


class Reader:
    def __init__(self, mission: Mission) -> None:
        self._mission, self._slips, self._spans = mission, Slips(mission.scenario), _spans(mission)
        self._place = "position_deg" if mission.scenario.area.centre else "position_m"
        self._places: list[Any] = mission.scenario.devices.position.tolist()
        self._charges: dict[int, float] = {}
        self._updated = -math.inf
        self._devices = {name: k for k, name in enumerate(mission.scenario.devices.names)}
        self.longest = 65_536 + sum(64 + 12 * len(name) for name in self._devices)
        """In bytes. A gain for every device fits."""
        self._heard: dict[int, float] = {}
        self.request: Request | None = None
        self.may_repeat = False
        """After a restart, the last round may be announced again, since its command may never have left."""
        self._clock: float | None = None
        self._leap = math.inf
        self._reach = max(600.0, mission.duration)

    def read(
        self, line: bytes | str | Mapping[str, Any], expected: Expected | None = None
    ) -> Report | Request | Update:
        """Read one line. An unusable line raises BadInput, and none of it is believed."""
        data = line if isinstance(line, Mapping) else self._parsed(line)
        kind = data.get("type")
        if not isinstance(kind, str) or kind not in _KEYS:
            raise BadInput(f"type: got {shown(kind)}; {suggestion(shown(kind).strip(chr(39)), _KEYS)}")
        self._check_keys(data, {"type", "time_s", *_KEYS[kind], *[self._place] * (kind in ("device", "uav"))})
        time = _number(data.get("time_s"), "time_s", 0, LATEST)
        message: Report | Request | Update
        if kind in ("device", "uav"):
            message = self._report(data, time, kind == "uav", expected)
        else:
            message = self._round(data, time) if kind == "round" else self._update(time, data.get("recorded") is True)
        if self._clock is not None and time > self._clock + self._reach and abs(time - self._leap) > self._reach:
            self._leap = time  # A second line from that time shows that the gap is real.
            raise BadInput(f"time_s: {time:.9g} lies {time - self._clock:.3g} s after every line so far")
        self._clock, self._leap = max(time, self._clock or 0), math.inf
        if isinstance(message, Request):
            self.request, self.may_repeat = message, False
        elif isinstance(message, Update):
            self._updated = time
        else:
            self._heard[message.source] = time
            if message.battery is not None:
                self._charges[message.source] = message.battery
            if message.position and kind == "device":
                self._places[message.source] = message.position
        return message

    def _check_keys(self, data: Mapping[str, Any], known: set[str]) -> None:
        """Other keys are ignored, unless one seems to stand for a key that is absent."""
        absent = known - data.keys()
        for key in sorted(data.keys() - known):
            if key in _OF_PLACE and self._place in absent:
                site = "degrees" if self._mission.scenario.area.centre else "metres"
                raise BadInput(f"{key}: the site is in {site}, so give {self._place}, as {_FORMS[self._place]}")
            if key in _OF_CHARGE and "battery_j" in absent:
                raise BadInput(f"{key}: give battery_j, the energy that is left in joules, and not a percentage")
            if len(key) < 30 and (match := closest(key, absent - {"trained", "recorded"}, 0.75)):
                raise BadInput(f"unknown key {shown(key)}; did you mean {match}?")

    def _parsed(self, line: bytes | str) -> Mapping[str, Any]:
        if len(line) > self.longest:
            raise BadInput(f"expected a line of at most {self.longest:,} bytes")
        try:
            data = json.loads(line.decode("utf-8-sig") if isinstance(line, bytes) else line)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"expected one JSON object in UTF-8: {error}") from None
        if not isinstance(data, dict):
            raise BadInput(f"expected a JSON object, got {shown(data)}")
        return data

    def _round(self, data: Mapping[str, Any], time: float) -> Request:
        number, last = _number(data.get("round"), "round", 1, self._mission.rounds), self.request
        if number % 1:
            raise BadInput(f"round: expected a whole number, got {number}")
        request = Request(time, int(number) - 1)
        if last and self.may_repeat and request.round == last.round and time > last.time:
            return last
        if last and (request.round <= last.round or time <= last.time):
            fault = "repeated" if request.round == last.round else "out of order"
            raise BadInput(f"{fault}: round {last.round + 1} began at {last.time:.12g} s")
        if last and time - last.time < self._mission.round_s[last.round + 1 : request.round].sum() / 2:
            raise BadInput(f"out of order: too soon after round {last.round + 1} for round {request.round + 1}")
        return request

    def _update(self, time: float, recorded: bool) -> Update:
        if self.request is None:
            raise BadInput("update: no round has been announced")
        if time <= (last := max(self._updated, self.request.time)):
            raise BadInput(f"{'repeated' if time == last else 'out of order'}: a command was given at {last:.12g} s")
        return Update(time, recorded)

    def _report(self, data: Mapping[str, Any], time: float, is_uav: bool, expected: Expected | None) -> Report:
        scenario = self._mission.scenario
        devices = scenario.devices
        source = devices.count + self._uav(data.get("uav")) if is_uav else self._device(data.get("name"), "name")
        if time <= (last := self._heard.get(source, -1.0)):
            who = self._mission.sources[source] if is_uav else shown(devices.names[source])
            raise BadInput(f"{'repeated' if time == last else 'out of order'}: {who} has reported for {last:.12g} s")
        position = self._position(data)
        if position and not scenario.area.centre:
            if not is_uav:
                self._slips.check_position(source, position, self._places[source])
            elif expected:
                waypoints = [] if self.request else self._mission.plan.uav_m.reshape(-1, 3)[:, :2].tolist()
                self._slips.check_position(source, position, expected(time)[source - devices.count].tolist(), waypoints)
        stated = (scenario.uav.battery or math.inf) if is_uav else float(devices.battery[source])
        battery = data.get("battery_j")
        if battery is not None:
            self._slips.check_battery(source, _number(battery, "battery_j", 0, 1e12), stated, self._charges.get(source))
            battery = _number(battery, "battery_j", 0, WIDEST_FACTOR * stated)
        if not is_uav:
            cpu = _factor(data, "cpu_hz", "cpu_set_hz", devices.cpu_deviation[source])
            power = _factor(data, "power_w", "power_set_w", devices.power_deviation[source])
            trained = None if data.get("trained") is None else _number(data["trained"], "trained", 0, 1)
            return Report(time, source, position, cpu, power, battery, {}, trained)
        given = {} if data.get("gain") is None else data["gain"]
        if not isinstance(given, dict) or (given and position is None):
            raise BadInput(f"gain: expected an object with a ratio for each device's name, and {self._place} beside it")
        gains = {self._device(name, "gain"): _number(gain, "gain", 1e-30, 1) for name, gain in given.items()}
        power = _factor(data, "power_w", "power_set_w", scenario.uav.power_deviation)
        return Report(time, source, position, None, power, battery, gains)

    def _uav(self, number: Any) -> int:
        count = len(self._mission.crafts)
        if count == 1:
            return 0
        check_whole("uav", number, 1, count)
        return int(number) - 1

    def _device(self, name: object, key: str) -> int:
        if not isinstance(name, str) or name not in self._devices:
            first = shown(self._mission.sources[0])
            raise BadInput(f"{key}: unknown device {shown(name)}; expected a name from the scenario, such as {first}")
        return self._devices[name]

    def _position(self, data: Mapping[str, Any]) -> tuple[float, ...] | None:
        key, centre = self._place, self._mission.scenario.area.centre
        if (given := data.get(key)) is None:
            return None
        if not isinstance(given, list | tuple) or len(given) != 3:
            raise BadInput(f"{key}: expected {_FORMS[key]}, got {shown(given)}")
        if not centre:
            return tuple(_number(value, key, *span) for value, span in zip(given, self._spans, strict=True))
        latitude, longitude, height = (
            _number(value, f"{key}: {name}", *span)
            for value, name, span in zip(
                given, ("latitude", "longitude", "height"), ((-90, 90), (-180, 360), self._spans[2]), strict=True
            )
        )
        point = to_metres(centre, np.array([latitude]), np.array([longitude]))[0].tolist()
        if not all(low <= value <= high for value, (low, high) in zip(point, self._spans, strict=False)):
            raise BadInput(
                f"{key}: ({latitude:g}, {longitude:g}) is {math.hypot(*point) / 1e3:,.3g} km from the site; expected "
                f"the latitude first, near ({centre.latitude:.4f}, {centre.longitude:.4f})"
            )
        return *point, height


def _spans(mission: Mission) -> list[tuple[float, float]]:
    """For each coordinate: up to twice as far from the area's origin as anything in the mission."""
    scenario, origin = mission.scenario, (*mission.scenario.area.origin, 0.0)
    ends = np.array([(craft.start, craft.home) for craft in mission.crafts])
    farthest = (abs(points - origin).max() for points in (scenario.devices.position, mission.plan.uav_m, ends))
    extent = 2 * float(max(scenario.area.side, *(scenario.uav.altitude or ()), *farthest))
    return [(middle - extent, middle + extent) for middle in origin]


def _number(value: Any, key: str, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value <= most:
        raise BadInput(f"{key}: expected a number from {least:.9g} to {most:.9g}, got {shown(value)}")
    return float(value)


def _factor(data: Mapping[str, Any], key: str, set_key: str, known: float) -> float | None:
    """None for hardware that is idle or says nothing."""
    if data.get(key) is None and data.get(set_key) is None:
        return None
    measured, setting = _number(data.get(key), key, 0, 1e15), _number(data.get(set_key), set_key, -1e15, 1e15) - known
    if measured == 0:
        return None
    if not measured / WIDEST_FACTOR <= setting <= measured * WIDEST_FACTOR:
        raise BadInput(f"{key}: expected a value within a factor of {WIDEST_FACTOR:g} of {setting:g}, got {measured:g}")
    return float(measured / setting)
