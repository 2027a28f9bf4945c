"""The twin's answer, and the line of JSON that carries it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..scenario.geography import to_degrees
from ..scenario.tables import Scenario
from ..util import records
from ..util.arrays import Floats
from .homing import takeoff_charge
from .maintenance import Alert
from .mission import Mission
from .pacing import update_times
from .planner import Verdict
from .state import Command, State


@dataclass(frozen=True, eq=False)
class Decision:
    """The twin's answer to the start of a round, or to an update within it."""

    mission: Mission
    time_s: float
    command: Command
    verdict: Verdict
    alerts: tuple[Alert, ...]
    belief: State
    began_s: float
    """When the round was announced."""
    replan_s: float = 0.0
    """From the request to the command: the forecast, the solves, the guard and the checks for maintenance."""
    replan_cpu_s: float = 0.0

    @property
    def update_s(self) -> list[float]:
        """The times at which the twin would like to update this command."""
        times = (round(self.began_s + since, 3) for since in update_times(self.command))
        return [time for time in times if time > self.time_s]

    def to_dict(self) -> dict[str, Any]:
        """The line of JSON. Its settings include the scenario's known deviations."""
        mission, command, belief = self.mission, self.command, self.belief
        settings, devices, on = command.settings, mission.scenario.devices, command.active
        columns: dict[str, Any] = {}
        if settings:
            columns["cpu_hz"] = settings.cpu_hz + devices.cpu_deviation[on]
            columns["power_w"] = settings.power_w[0] + devices.power_deviation[on]
            if settings.bandwidth_hz is not None:
                columns["bandwidth_hz"] = settings.bandwidth_hz[0]
        is_fleet = len(command.orders) > 1
        columns |= {"uav": command.served_by[on]} if is_fleet else {}
        uavs = [self._uav(index) for index in range(len(command.orders))]
        estimates = {"cpu_deviation": 1 - belief.cpu, "power_deviation": 1 - belief.power}
        estimates |= {"gain_error": belief.gain - 1, **self._placed("position", belief.position)}
        of_uavs = [
            {"power_deviation": 1 - belief.power[source], "battery_j": belief.battery[source]}
            for source in range(devices.count, len(belief.battery))
        ]
        custom = settings and settings.custom
        line = {
            "type": "command" if self.time_s == self.began_s else "update",
            "time_s": self.time_s,
            "round": command.round + 1,
            "rounds": mission.rounds,
            "slot": mission.stated_slot[command.round] + 1,
            "status": self.verdict.status,
            "local_iterations": mission.local_iterations,
            **({"uavs": uavs} if is_fleet else {"uav": uavs[0]}),
            "devices": _by_name([devices.names[k] for k in np.flatnonzero(on)], columns),
            **({"custom": {name: np.ravel(its) for name, its in custom.items()}} if custom else {}),
            "update_s": self.update_s,
            "warnings": self.alerts,
            "estimates": {
                **({"uavs": of_uavs} if is_fleet else {"uav": of_uavs[0]}),
                "devices": _by_name(list(devices.names), estimates | {"battery_j": belief.battery}),
            },
            "replan_s": self.replan_s,
        }
        encoded: dict[str, Any] = records.encode(line)
        return encoded

    def _uav(self, index: int) -> dict[str, Any]:
        command, craft = self.command, self.mission.crafts[index]
        order, settings = command.orders[index], command.settings
        uav: dict[str, Any] = self._placed("position", order.toward.end) | self._placed("next", order.onward.end)
        uav |= self._placed("from", order.toward.points[0]) | self._placed("route", order.route.points[1:])
        if craft.scenario.learning.download is not None:
            watts = settings.downlink_power_w if settings and index + 1 in command.served_by else None
            uav["power_w"] = 0.0 if watts is None else watts.flat[index] + craft.uav.power_deviation
        if len(command.orders) > 1:
            radio, serving = craft.scenario.radio, sum(one.serves for one in command.orders)
            uav = {"status": order.status} | uav
            if order.serves and (radio.access != "fdma" or radio.broadcast):
                uav["bandwidth_hz"] = radio.bandwidth / serving
        if not craft.timed:
            return uav
        is_flying = order.serves and command.round_s
        legs = order.toward.then(order.onward)
        flown = np.array([True, bool(is_flying or (order.serves and command.lands))])
        speeds, climbs = craft.speeds(legs)
        uav |= {"speed_m_s": speeds * flown, "climb_m_s": climbs * flown + 0.0, "round_s": is_flying or 0.0}
        if not is_flying:
            uav["leg_s"] = legs.seconds * flown
        uav |= {"next_s": order.onward.duration, "route_s": order.route.seconds}
        if charge := takeoff_charge(craft, command, order):
            uav["takeoff_j"] = charge
        return uav | ({"loiter_m_s": craft.loiter} if craft.loiter else {})

    def _placed(self, name: str, points: Floats) -> dict[str, Floats]:
        unit, placed = in_site_terms(self.mission.scenario, points)
        return {f"{name}_{unit}": placed}


def in_site_terms(scenario: Scenario, points: Floats) -> tuple[str, Floats]:
    """The suffix of a key, and the points in metres, or as latitude, longitude and height."""
    if not (centre := scenario.area.centre) or not points.size:
        return "deg" if centre else "m", points
    rows = points.reshape(-1, 3)
    return "deg", np.column_stack([to_degrees(centre, rows), rows[:, 2]]).reshape(points.shape)


def _by_name(names: list[str], columns: Mapping[str, Floats]) -> dict[str, dict[str, Any]]:
    return {name: {key: values[k] for key, values in columns.items()} for k, name in enumerate(names)}
