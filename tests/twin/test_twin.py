"""The simulated missions: the physics agrees with the plan, and the twin earns its keep."""

import math
from dataclasses import replace

import numpy as np
import own_models
import pytest
from twins import mission_of, request, still_world

import uavfl
from uavfl.twin import Mission, Twin, simulate
from uavfl.twin.controllers import Controller, PerfectController, TwinController
from uavfl.twin.flying import fly
from uavfl.twin.physics import play
from uavfl.twin.pilot import Pilot
from uavfl.twin.state import State
from uavfl.twin.world import World

SMALL_ORCHARD = (
    "orchard",
    ("uav.slots", 2),
    ("learning.eta", 0.1),
    ("learning.accuracy", 0.2),
    ("uav.serve", "flying"),
)


@pytest.mark.parametrize(
    "case", [("farm-budgets",), ("tdma",), ("dang-shin",), ("roadside-hamlet",), SMALL_ORCHARD], ids=lambda c: c[0]
)
def test_without_deviations_the_rounds_add_up_to_the_plan(case):
    mission = mission_of(*case)
    flight = fly(mission, still_world(mission), Controller(mission))
    assert (flight.energy_j, flight.elapsed_s) == pytest.approx((mission.energy, mission.duration), rel=1e-6)
    assert not flight.late and not flight.ran_out
    assert set(mission.slot_of) == set(range(mission.scenario.uav.slots))


def test_equal_slots_give_the_ordinary_optimum():
    assert mission_of("al-zami").energy == pytest.approx(47.667543, rel=1e-6)


def test_a_round_with_deviations_and_an_absent_device_matches_the_equations():
    mission = mission_of("farm")
    scenario, nominal = mission.scenario, State.nominal(mission.scenario)
    command, random = Pilot(mission).follow(nominal), np.random.default_rng(1)
    cpu, power, gain = random.uniform(0.8, 1.2, (3, 12))
    online = np.arange(12) != cpu.argmin()
    sources = np.append(power, 0.9), np.append(online, True)
    state = replace(
        nominal,
        cpu=cpu,
        power=sources[0],
        gain=gain,
        position=nominal.position + np.array([30, -20, 0]),
        online=sources[1],
    )
    f, p = command.settings.cpu_hz * cpu, command.settings.power_w[0] * power
    q, band = command.settings.downlink_power_w[0] * 0.9, 5e6 / 12
    per_watt = (
        gain * 1e-4 * np.linalg.norm(command.settings.uav_m - state.position, axis=1) ** -2.5 / (10**-19.4 * band)
    )
    up, down = (916e3 * 8 / (band * np.log2(1 + watts * per_watt)) for watts in (p, q))
    cycles = 7 * scenario.devices.cycles
    played = play(scenario, command, state)
    assert played.seconds == pytest.approx((cycles / f + up + down)[online].max())
    assert played.drawn[:-1] == pytest.approx((1e-28 * cycles * f**2 + p * up) * online)
    assert played.energy == pytest.approx(played.drawn[:-1].sum() + (q * down)[online].sum())


def test_the_twin_is_on_time_near_the_perfect_energy_and_within_the_steps():
    flights = simulate(mission_of("farm"), 2000)
    assert [flight.late for flight in flights.ways.values()] == [False, True, False, False]
    assert flights.perfect.energy_j < flights.twin.energy_j < 1.01 * flights.perfect.energy_j < flights.margin.energy_j
    assert len({flight.updates for flight in flights.ways.values()}) == 1
    steps = np.linalg.norm(np.diff([(0, 0), *flights.twin.uav_m[:, :2], (2000, 0)], axis=0), axis=1)
    assert steps.max() <= 300 * (1 + 1e-6)
    assert steps[6] < 0.02  # The sixth and seventh rounds share a slot.


def test_the_estimates_and_the_warning_of_wear_match_the_hidden_truth():
    mission, lines = mission_of("farm"), []
    world = World(mission, 1, 0.1)
    flight = fly(mission, world, TwinController(mission, world, 1, lines.append))
    assert world.worn == (0, 7)
    assert [(it.kind, it.source) for it in flight.warnings if it.kind != "dropout"] == [("cpu", "node-8")]
    twin, decisions = Twin(mission), []
    for line in lines:
        try:
            decisions += [it for it in [twin.receive(line)] if line["type"] == "round"]
        except uavfl.BadInput as fault:
            assert "out of order" in str(fault)
    assert [decision.command.settings.uav_m[0].tolist() for decision in decisions] == flight.uav_m.tolist()
    belief, truth = decisions[-1].belief, world.state(10, flight.round_s[:-1].sum(), flight.elapsed_s, world.charge)
    for name, error in (("cpu", 0.02), ("power", 0.025), ("gain", 0.04), ("position", 6)):
        assert getattr(belief, name) == pytest.approx(getattr(truth, name), abs=error), name
    left_out = {name for it in decisions for name in np.array(mission.scenario.devices.names)[~it.command.active]}
    assert left_out == {alert.source for alert in flight.warnings if alert.kind == "dropout"} != set()
    assert decisions[-1].command.active.all()


def test_a_battery_that_cannot_last_is_announced_ahead_and_the_rest_is_on_time():
    mission = mission_of("al-zami", ("devices.battery", "12 J"))
    world = still_world(mission)
    world.charge[2] = 4.5
    flight = fly(mission, world, TwinController(mission, world, 0, None))
    [alert] = [alert for alert in flight.warnings if alert.kind == "battery"]
    assert (alert.source, alert.round) == ("device-3", 1)
    assert flight.ran_out == {"device-3": alert.runs_out_in_round} == {"device-3": 3}
    assert flight.warnings[0].kind == "infeasible" and not flight.late


def test_the_twin_keeps_within_short_batteries_that_fail_without_feedback():
    mission = mission_of("farm-budgets")
    world = still_world(mission, 0.1, seed=3)
    assert fly(mission, world, Controller(mission)).ran_out
    flight = fly(mission, world, TwinController(mission, world, 3, None))
    assert not (flight.ran_out or flight.late or any(alert.kind == "battery" for alert in flight.warnings))


def test_replanning_keeps_the_mean_power_over_slots():
    mission, powers = mission_of("farm-budgets"), np.zeros((10, 12))

    class Watched(PerfectController):
        def witness(self, span):
            slot = span.command.slot
            powers[slot] += span.command.settings.power_w[0] / (mission.slot_of == slot).sum()

    fly(mission, still_world(mission), Watched(mission))
    assert powers.mean(axis=0).max() == pytest.approx(10**0.8 / 1e3, rel=1e-5)


def test_replanning_keeps_the_speed_limit_and_the_battery_of_the_uav():
    mission = mission_of(*SMALL_ORCHARD, ("uav.max_speed", "13 m/s"))
    speeds = []

    class Watched(PerfectController):
        def witness(self, span):
            times = np.linspace(*span.times, 50)
            speeds.extend(np.linalg.norm(np.diff(span.places(times), axis=0), axis=2).ravel() / np.diff(times))

    flight = fly(mission, still_world(mission, 0.1), Watched(mission))
    assert max(speeds) == pytest.approx(13, rel=1e-4)
    assert not flight.ran_out and not flight.warnings


def test_when_time_has_run_out_or_the_solver_fails_the_planned_pace_is_kept(odd_backends):
    mission = mission_of("tdma")
    late, broken = Twin(mission), Twin(replace(mission, backend="broken"))
    before = late.receive(request(1, 0))
    after = late.receive(request(2, 990))
    assert after.verdict.status == "infeasible" and "deadline.total" in after.alerts[0].message
    assert after.command.settings.cpu_hz == pytest.approx(before.command.settings.cpu_hz, rel=0.1)  # It does not hurry.
    for time in range(4):
        broken.receive({"type": "device", "time_s": time, "name": "device-1", "cpu_hz": 9e7, "cpu_set_hz": 1e8})
    decision = broken.receive(request(1, 5))
    assert decision.verdict.status == "failed"
    assert decision.command.settings.cpu_hz[:2] == pytest.approx(mission.plan.cpu_hz[:2] / [0.9, 1], rel=2e-3)


@pytest.mark.parametrize(("place", "status"), [((120, 130, 80), "planned"), ((0, 2400, 80), "infeasible")])
def test_a_uav_that_is_off_course_goes_on_from_where_it_is(place, status):
    twin = Twin(mission_of("farm"))
    twin.receive(request(1, 0))
    for time in (110, 112):
        twin.receive({"type": "uav", "time_s": time, "position_m": place})
    decision = twin.receive(request(2, 120))
    assert decision.verdict.status == status
    assert 250 < math.dist(decision.to_dict()["uav"]["position_m"][:2], place[:2]) < 300 * (1 + 3e-6)


def test_a_users_model_holds_in_every_replan():
    flights = simulate(own_models.zone, 1, ways=())
    assert np.linalg.norm(flights.twin.uav_m[:, :2] - (90, 100), axis=1) == pytest.approx(50, rel=1e-5)
    command = Twin(Mission.of(own_models.packed)).receive(request(1, 0)).to_dict()
    assert len(command["custom"]["kept"]) == 15 and min(command["custom"]["kept"]) < 0.9


def test_another_backend_flies_the_same_mission():
    ours, theirs = (simulate(uavfl.load("tdma"), 4, backend=name, ways=()).twin for name in ("newton", "slsqp"))
    assert theirs.energy_j == pytest.approx(ours.energy_j, rel=1e-3)


def test_commands_include_known_deviations_and_estimates_leave_them_out():
    known = mission_of("al-zami", ("devices.cpu_deviation", "50 MHz"))
    line = {"type": "device", "time_s": 0, "name": "device-1", "cpu_hz": 3e8}
    commands = []
    for mission, setting in ((mission_of("al-zami"), 3e8), (known, 3.5e8)):
        twin = Twin(mission)
        twin.receive(line | {"cpu_set_hz": setting})
        commands.append(twin.receive(request(1, 1)).to_dict()["devices"]["device-1"]["cpu_hz"])
    assert commands[1] - commands[0] == pytest.approx(5e7)
