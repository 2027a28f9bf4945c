"""Judge a twin's commands from their JSON alone. It imports nothing from uavfl, and flies the commands itself.

A leg is judged from the point where the command says that it begins. That point must agree with the telemetry that the
twin had, or else with where the earlier commands led.
"""

import math
from collections import Counter
from itertools import combinations, pairwise

import numpy as np

SLACK = 1 + 1e-5
"""The solvers' tolerance is 1e-6."""
SNAP, FRESH = 10.0, 5.0
"""As the manual has them: the metres within which a UAV counts as on course, and the seconds that a fix is fresh."""


def watts(craft, speed):
    """Zeng, Xu & Zhang, equation 12."""
    rho, area, v0 = craft.air_density, craft.disc_area, craft.induced_velocity
    blades = craft.profile_drag / 8 * rho * craft.solidity * area * craft.tip_speed**3
    induced = (1 + craft.induced_correction) * craft.weight**1.5 / math.sqrt(2 * rho * area)
    return (
        blades * (1 + 3 * speed**2 / craft.tip_speed**2)
        + induced * math.sqrt(math.sqrt(1 + speed**4 / (4 * v0**4)) - speed**2 / (2 * v0**2))
        + craft.fuselage_drag * rho * craft.solidity * area * speed**3 / 2
    )


def nearest(a, b):
    """From the origin to the segment."""
    a, move = np.asarray(a, float), np.subtract(b, a)
    return float(np.linalg.norm(a + np.clip(-(a @ move) / max(move @ move, 1e-30), 0, 1) * move))


def uavs_of(command):
    return command.get("uavs") or [command["uav"] | {"status": command["status"]}]


def leaves(uav):
    return uav["status"] in ("return", "land")


def route_of(uav):
    return list(zip(uav["route_m"], uav.get("route_s") or [0] * len(uav["route_m"]), strict=True))


def legs_of(uav, lands):
    """What it flies under this command, as (point, seconds). A stay for the round is not among them."""
    if leaves(uav):
        return route_of(uav)
    if not uav.get("round_s"):
        return [(uav["position_m"], uav.get("leg_s", [0])[0])]
    return [(uav["position_m"], uav["round_s"] / 2), *(route_of(uav) if lands else [(uav["next_m"], uav["next_s"])])]


def place_at(origin, legs, time):
    times = np.cumsum([0, *(seconds for _, seconds in legs)])
    points = np.array([origin, *(point for point, _ in legs)])
    return np.array([np.interp(time, times, along) for along in points.T]).T


class Referee:
    def __init__(self, scenario):
        self.scenario, self.uav, self.breaches, self.legs = scenario, scenario.uav, Counter(), 0
        self.grounded = 0
        """The UAVs that stayed on the ground by their own check of `takeoff_j`."""

    def _note(self, limit, is_past):
        self.breaches.update([limit] * bool(is_past))

    def judge(self, transcript):
        """Lines of telemetry, each command after the line that it answers."""
        fixes, previous = {}, None
        for line in transcript:
            if line["type"] == "uav":
                index = line.get("uav", 1) - 1
                fixes[index] = max(line, fixes.get(index, line), key=lambda fix: fix["time_s"])
            elif line["type"] == "restart":
                fixes = {}
            elif "status" in line:
                self._settings(line)
                if line["type"] == "command":
                    self._flight(line, previous, fixes)
                    previous = line
        return self.breaches

    def _settings(self, command):
        devices, given = self.scenario.devices, command["devices"]
        for name, its in given.items():
            k = devices.names.index(name)
            cpu, power = its["cpu_hz"] - devices.cpu_deviation[k], its["power_w"] - devices.power_deviation[k]
            self._note("CPU", not devices.min_cpu[k] / SLACK <= cpu <= devices.max_cpu[k] * SLACK)
            self._note("power", not devices.min_power[k] / SLACK <= power <= devices.max_power[k] * SLACK)
            self._note("absent UAV", leaves(uavs_of(command)[its.get("uav", 1) - 1]))
        self._note(
            "band", sum(its.get("bandwidth_hz", 0) for its in given.values()) > self.scenario.radio.bandwidth * SLACK
        )
        for uav in uavs_of(command):
            self._note(
                "power", uav.get("power_w", 0) - self.uav.power_deviation > (self.uav.max_power or np.inf) * SLACK
            )

    def _lands(self, command):
        return bool(self.uav.end) and command["round"] == command["rounds"]

    def _flight(self, command, previous, fixes):
        for index, uav in enumerate(uavs_of(command)):
            here, waypoint = uav["from_m"], uav["position_m"]
            self._legs(here, legs_of(uav, self._lands(command)))
            if not leaves(uav):
                self._legs(waypoint, route_of(uav))
            self._legs(waypoint, [(uav["next_m"], uav.get("next_s", 0))])
            for speed, climb in zip(uav.get("speed_m_s", ()), uav.get("climb_m_s", ()), strict=True):
                self._note("speed", math.hypot(speed, climb) > (self.uav.max_speed or np.inf) * SLACK)
            fix = fixes.get(index)
            age = command["time_s"] - fix["time_s"] if fix else np.inf
            if age < min(FRESH, command["time_s"] - previous["time_s"] if previous else FRESH):
                reach = SNAP + 1 + age * (self.uav.max_speed or 30) * bool(self.uav.serve)
                self._note("ignored fix", math.dist(here, fix["position_m"]) > reach)
        if self.uav.separation:
            self._separation(command)

    def _legs(self, origin, legs):
        uav = self.uav
        for (a, _), (b, seconds) in pairwise([(origin, 0), *legs]):
            self.legs += 1
            self._note("not a number", not np.isfinite([*a, *b, seconds]).all())
            self._note("speed", uav.max_speed and math.dist(a, b) > uav.max_speed * seconds * SLACK + 1e-9)
            self._note(
                "step", uav.max_step and uav.serve != "flying" and math.dist(a[:2], b[:2]) > uav.max_step * SLACK
            )
            for zone in self.scenario.no_fly:
                begin, end = np.subtract(a[:2], zone.centre), np.subtract(b[:2], zone.centre)
                allowed = min(zone.radius + uav.loiter_radius, np.linalg.norm(begin))
                self._note("zone", nearest(begin, end) * SLACK < allowed)

    def _separation(self, command):
        """Sampled finely. Two that begin too near may not get nearer, and one that has landed is out of the way."""
        uavs, lands, gap = uavs_of(command), self._lands(command), self.uav.separation + 2 * self.uav.loiter_radius
        axes, starts, homes = 3 if self.uav.serve else 2, self.uav.starts, self.uav.ends or self.uav.starts
        stages = [
            {
                i: (uav["from_m"], legs_of(uav, lands), leaves(uav) or (lands and uav.get("round_s")))
                for i, uav in enumerate(uavs)
            }
        ]
        if lands and not any(uav.get("round_s") for uav in uavs):
            stages.append(
                {i: (uav["position_m"], route_of(uav), True) for i, uav in enumerate(uavs) if not leaves(uav)}
            )
        for stage in stages:
            for (i, one), (j, other) in combinations(stage.items(), 2):
                tracks = [
                    (at, [(p, s if self.uav.serve else 1) for p, s in legs], ends) for at, legs, ends in (one, other)
                ]
                clocks = [np.cumsum([0, *(seconds for _, seconds in legs)]) for _, legs, _ in tracks]
                since, until = 0, max(clock[-1] for clock in clocks)
                if (
                    stage is stages[0]
                    and command["round"] == 1
                    and starts
                    and math.dist(starts[i][:axes], starts[j][:axes]) < gap
                ):
                    since = max(clock[1] for clock in clocks)
                for (at, legs, ends), clock in zip(tracks, clocks, strict=True):
                    if ends and (legs[-1][0][2] <= 0 or not self.uav.serve):
                        until = min(until, clock[-1] * any(point != at for point, _ in legs))
                if one[2] and other[2] and homes and math.dist(homes[i][:axes], homes[j][:axes]) < gap:
                    until = min(until, max(clock[-2] for clock in clocks))
                if since < until:
                    a, b = (place_at(at, legs, np.linspace(since, until, 2000)) for at, legs, _ in tracks)
                    distances = np.linalg.norm(a - b, axis=1)
                    self._note("separation", distances.min() * SLACK < min(gap, distances[0]))

    def charges(self, commands, round_s, charge, drain, gusts):
        """What each UAV has left when it has done, from its true charge, its true drain and the true gusts."""
        craft, left = self.scenario.propulsion, []
        speeds = np.linspace(0.1, self.uav.max_speed or 100, 300)
        cruise = min(speeds, key=lambda speed: watts(craft, speed) / speed)
        for index in range(len(charge)):
            here, spent = np.array(uavs_of(commands[0])[index]["from_m"]), 0.0
            stays_down = charge[index] < uavs_of(commands[0])[index].get("takeoff_j", 0)
            self.grounded += stays_down
            for number, (command, following) in enumerate(pairwise([] if stays_down else [*commands, None])):
                uav, lands = uavs_of(command)[index], self._lands(command)
                if leaves(uav) and following and not leaves(uavs_of(following)[index]):
                    following = None  # A UAV that is sent home serves no more.
                legs, loiter = legs_of(uav, lands), uav.get("loiter_m_s", 0)
                if uav["status"] == "land":  # It does so wherever it is.
                    legs = [(point + (here - uav["from_m"]) * [1, 1, 0], seconds) for point, seconds in legs]
                legs[0] = legs[0][0], max(legs[0][1], _extra(here, uav["from_m"], legs[0], cruise))
                if uav["status"] == "return" and (commanded := math.dist(uav["from_m"], legs[0][0])):
                    legs[0] = legs[0][0], legs[0][1] * min(math.dist(here, legs[0][0]) / commanded, 1)
                if following:
                    period = following["time_s"] - command["time_s"]
                else:
                    period = np.inf if leaves(uav) else round_s[number] + legs[0][1] * (not uav["round_s"])
                    period = max(period, sum(seconds for _, seconds in legs) * lands)
                spent += self._joules(here, legs, period, loiter, stays=not leaves(uav))
                spent += uav.get("power_w", 0) * round_s[number]
                here = place_at(here, legs, period)
                if leaves(uav) and period >= sum(seconds for _, seconds in legs):
                    break
                if not leaves(uav):
                    here = here + sum(gust.move for gust in gusts if (gust.round, gust.uav) == (number, index))
                if lands and not leaves(uav):
                    legs = [(uav["route_m"][-1], 0)] if uav["round_s"] else route_of(uav)
                    origin = legs[0][0] if uav["round_s"] else uav["position_m"]
                    legs[0] = legs[0][0], max(legs[0][1], _extra(here, origin, legs[0], cruise))
                    spent += self._joules(here, legs, np.inf, loiter, stays=False)
                elif not following and not leaves(uav):  # It must still be able to fly home.
                    spent += self._joules(here, route_of(uav), np.inf, loiter, stays=False)
            left.append(charge[index] - drain[index] * spent)
        return np.array(left)

    def _joules(self, origin, legs, period, loiter, stays):
        craft, total = self.scenario.propulsion, 0.0
        for (a, _), (b, seconds) in pairwise([(origin, 0), *legs]):
            if seconds:
                power = watts(craft, max(math.dist(a[:2], b[:2]) / seconds, loiter))
                total += (power + craft.weight * max(b[2] - a[2], 0) / seconds) * min(seconds, period)
                period = max(period - seconds, 0)
        return total + (watts(craft, loiter) * period if stays else 0)


def _extra(here, origin, leg, cruise):
    """The time of a leg from where the UAV really is."""
    point, seconds = leg
    return math.dist(here, point) / max(math.dist(origin, point) / (seconds or np.inf), cruise)
