"""Missions whose legs take time: hovering, climbs, loitering and no-fly zones."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from twins import ORCHARD, mission_of, request, still_world

import uavfl
from uavfl.plots import plot_twin
from uavfl.twin import Twin, simulate
from uavfl.twin.controllers import Controller, PerfectController, TwinController
from uavfl.twin.flying import fly

START, END = (0, 100, 0), (2000, 100, 0)
FLYING, LOITER = ("uav.serve", "flying"), ("uav.loiter_radius", "20 m")
CENTRE, RADIUS = (1000, 500), 600


def zoned(*changes):
    zone = {"centre": [f"{x} m" for x in CENTRE], "radius": f"{RADIUS} m"}
    return uavfl.Mission.of(
        uavfl.load(ORCHARD[0], dict([*ORCHARD[1:], *changes]) | {"no_fly": [zone], "uav.battery": None})
    )


@pytest.fixture(scope="module")
def around_a_zone():
    return zoned()


def nearest_to_the_zone(points):
    legs = [np.linspace(a[:2], b[:2], 5000) for a, b in pairwise(points)]
    return np.linalg.norm(np.concatenate(legs) - CENTRE, axis=1).min()


@pytest.mark.parametrize(
    "changes",
    [
        (),
        (LOITER, ("uav.start", None), ("objective.time_weight", "0.01 W")),
        (FLYING, LOITER, ("uav.end", ("2000 m", "100 m", "150 m"))),
        (("uav.position", ("900 m", "500 m", "80 m")), ("propulsion.model", None), ("uav.battery", None)),
    ],
    ids=["hovering", "loitering", "flying", "pinned"],
)
def test_without_deviations_the_flight_is_the_one_that_solve_plans(changes):
    mission = mission_of(*ORCHARD, *changes)
    flight = fly(mission, still_world(mission), Controller(mission))
    assert (flight.energy_j, flight.elapsed_s) == pytest.approx((mission.energy, mission.duration), rel=1e-6)
    assert flight.elapsed_s == pytest.approx(flight.round_s.sum() + flight.leg_s.sum())
    assert not flight.late and not flight.ran_out
    if FLYING not in changes:  # In flight, `solve` lets a round straddle two slots.
        usable = {"uav.battery": "14.4 Wh"} if mission.scenario.uav.battery else {}
        result = uavfl.solve(uavfl.load(ORCHARD[0], dict(ORCHARD[1:] + changes) | usable), start=mission.plan)
        assert (flight.energy_j, flight.elapsed_s) == pytest.approx((result.objective, result.outcome.times.elapsed_s))


@pytest.mark.parametrize("serve", ["hovering", "flying"])
def test_replanning_without_deviations_gains_nothing_and_pays_for_every_climb(serve):
    # With a free CPU it would gain, since a plan has one frequency for all its slots.
    fixed = ("devices.min_cpu", "1.2 GHz"), ("devices.max_cpu", "1.2 GHz"), ("uav.battery", "12.2 Wh")
    mission = mission_of(*ORCHARD, *fixed, ("uav.serve", serve))
    flight = fly(mission, still_world(mission), PerfectController(mission))
    assert (flight.energy_j, flight.elapsed_s) == pytest.approx((mission.energy, mission.duration), rel=1e-4)
    assert not flight.ran_out and not flight.warnings


def test_the_commands_of_a_hovering_uav_fly_the_route_and_the_telemetry_follows_it():
    mission, lines = mission_of(*ORCHARD), []
    world = still_world(mission, 0.1)
    flight = fly(mission, world, TwinController(mission, world, 0, lines.append))
    assert not (flight.late or flight.ran_out or flight.warnings)
    twin, commands = Twin(mission), []
    for line in lines:
        try:
            commands += [decision.to_dict() for decision in [twin.receive(line)] if decision]
        except uavfl.BadInput as fault:
            assert "out of order" in str(fault)
    leg_s, speeds, climbs, stops = (
        np.array([command["uav"][key] for command in commands])
        for key in ("leg_s", "speed_m_s", "climb_m_s", "position_m")
    )
    assert np.argwhere(leg_s).tolist() == [[0, 0], [2, 0], [4, 1]]
    moves, flown = np.diff([START, stops[0], stops[2], END], axis=0), leg_s > 0
    assert (speeds * leg_s)[flown] == pytest.approx(np.hypot(*moves.T[:2]), abs=0.03)
    assert (climbs * leg_s)[flown] == pytest.approx(moves[:, 2], abs=0.03)
    assert np.hypot(speeds, climbs).max() <= 15 * (1 + 1e-6)
    fixes = [line for line in lines if line["type"] == "uav"]
    halfway = min(fixes, key=lambda line: abs(line["time_s"] - commands[0]["time_s"] - leg_s[0, 0] / 2))
    for fix, place in ((fixes[0], START), (halfway, stops[0] - moves[0] / 2), (fixes[-1], END)):
        assert math.dist(fix["position_m"], place) < 50
    # The UAV's gauge reads what the twin expects of legs and rounds.
    gauge = [line for line in fixes if line["time_s"] < commands[2]["time_s"]][-1]["battery_j"]
    assert commands[2]["estimates"]["uav"]["battery_j"] == pytest.approx(gauge, rel=0.03)


def test_the_plot_counts_the_legs_against_the_total_deadline():
    flights = simulate(mission_of(*ORCHARD), 1, ways=["open_loop"])
    table = replace(flights, total_deadline_s=flights.twin.elapsed_s + 5).table()
    assert plot_twin(table).axes[1].lines[0].get_ydata()[-1] == pytest.approx(-5)


def test_every_replan_keeps_whole_legs_clear_of_a_zone(around_a_zone):
    for mission, clearance in ((around_a_zone, RADIUS), (zoned(FLYING, LOITER), RADIUS + 20)):
        world = still_world(mission, 0.1)
        flight = fly(mission, world, TwinController(mission, world, 0, None))
        assert nearest_to_the_zone([START, *flight.uav_m, END]) == pytest.approx(clearance, rel=2e-6)
        assert {alert.kind for alert in flight.warnings} <= {"tight"}


@pytest.mark.parametrize("backend", [None, "broken"])
@pytest.mark.parametrize("place", [(300, 300, 90), (1100, 600, 90), (700, 0, 90)], ids=["behind", "inside", "cornered"])
def test_a_uav_that_is_off_course_is_led_clear_of_a_zone(around_a_zone, odd_backends, backend, place):
    twin, time = Twin(replace(around_a_zone, backend=backend)), around_a_zone.command_s[:2].sum()
    twin.receive(request(1, 0))
    twin.receive(request(2, around_a_zone.command_s[0]))
    for moment in (time - 2, time - 1):
        twin.receive({"type": "uav", "time_s": moment, "position_m": place})
    decisions = [twin.receive(request(number, time + 60 * (number - 3))) for number in (3, 4, 5)]
    assert backend is None or {decision.verdict.status for decision in decisions} <= {"failed", "infeasible"}
    uavs = [decision.to_dict()["uav"] for decision in decisions]
    stops = [uav["position_m"] for uav in uavs]
    route = uavs[-1]["route_m"]
    assert route[-1] == list(END) and uavs[-1]["leg_s"][1] == uavs[-1]["route_s"][0]
    assert nearest_to_the_zone(stops + route) >= RADIUS * (1 - 3e-6)
    assert nearest_to_the_zone([place, stops[0]]) >= min(RADIUS, math.dist(place[:2], CENTRE)) * (1 - 3e-6)
    lengths = np.linalg.norm(np.diff([place, *stops, *route], axis=0), axis=1)
    assert (lengths <= 15 * (1 + 1e-6) * np.array([*(uav["leg_s"][0] for uav in uavs), *uavs[-1]["route_s"]])).all()
