"""What the twin does when things go wrong: restarts, gusts, weak batteries, silence and wrong units."""

import math
import sys
from dataclasses import replace

import numpy as np
import pytest
from places import DATA, ROOT
from twins import ORCHARD, answers, mission_of, request, still_world

import uavfl
from uavfl.plots import plot_twin
from uavfl.twin import Twin, simulate
from uavfl.twin.controllers import Controller, TwinController
from uavfl.twin.flying import fly
from uavfl.twin.links import Links

FULL, END = 16 * 3600, [2000, 100, 0]


@pytest.fixture(scope="module")
def bench():
    sys.path.append(str(ROOT / "bench"))
    import twin_faults

    sys.path.pop()
    return twin_faults


@pytest.fixture(scope="module")
def log():
    lines = []
    simulate(mission_of(*ORCHARD), 2, record=lines.append, ways=())
    return lines


def plain(decision):
    return decision.to_dict() | {"replan_s": 0}


def after_round_one(*reports, backend=None):
    """The second command, after these reports from the UAV at the end of the first round."""
    mission = replace(mission_of(*ORCHARD), backend=backend) if backend else mission_of(*ORCHARD)
    twin, time = Twin(mission), mission.command_s[0]
    twin.receive({"type": "uav", "time_s": 0, "battery_j": FULL})
    twin.receive(request(1, 1))
    for age, report in enumerate(reports):
        twin.receive({"type": "uav", "time_s": time - len(reports) + age + 1} | report)
    return twin, twin.receive(request(2, time + 1)).to_dict()


@pytest.mark.parametrize(("case", "seed"), [("zones", 1), ("zones", 7), ("zones", 8)])
def test_the_referee_finds_no_breach_and_no_flat_battery(bench, case, seed):
    flight, referee, left = bench.judged(case, seed, ["gust", "weak-battery", "restart", "lost-telemetry"])
    assert referee.legs and not referee.breaches and (left > 0).all() and "flat" not in flight.endings.values()


def test_the_referee_does_find_breaches(bench):
    scenario, mission = bench.planned("zones")
    command = Twin(mission).receive(request(1, 0)).to_dict()
    command["uav"] |= {"position_m": [600, 520, 100], "leg_s": [10, 0], "power_w": 2}
    command["devices"]["gate"]["cpu_hz"] = 2e9
    fix = {"type": "uav", "time_s": 0, "position_m": [300, 100, 0]}
    assert set(bench.Referee(scenario).judge([fix, command])) == {"speed", "zone", "power", "CPU", "ignored fix"}


def test_a_restored_twin_gives_the_same_commands_wherever_it_was_stopped(log):
    mission = mission_of(*ORCHARD)
    twin, broken = Twin(mission), []
    for part in np.array_split(log, 7):
        broken += answers(twin, part)
        memory, twin = twin.memory(), Twin(mission)
        twin.restore(memory)
    assert list(map(plain, broken)) == list(map(plain, answers(Twin(mission), log)))
    # The last command may have been lost with the old process.
    again = twin.receive(request(5, log[-1]["time_s"]))
    assert again.to_dict()["uav"] == broken[-1].to_dict()["uav"]


def test_a_disk_that_cannot_be_written_does_not_cost_the_command(tmp_path):
    twin = Twin(mission_of(*ORCHARD), tmp_path / "folder" / "state.json")
    (tmp_path / "folder").touch()
    decision = twin.receive(request(1, 0))
    assert decision.command.settings and decision.alerts[-1].kind == "state"


def test_without_a_state_it_trusts_the_gauges_and_says_what_it_cannot_know(log):
    mission, cut = mission_of(*ORCHARD), next(i for i, line in enumerate(log) if line.get("round") == 3)
    whole, cold = answers(Twin(mission), log)[-2], answers(Twin(mission), log[cut + 1 :])[0]
    assert (cold.command.round, cold.verdict.status) == (3, whole.verdict.status)
    assert cold.belief.battery == pytest.approx(whole.belief.battery, rel=0.02)
    assert any(alert.kind == "telemetry" and "when the mission began" in alert.message for alert in cold.alerts)


def test_without_a_state_a_uav_on_the_ground_is_not_sent_up_again():
    lines = [{"type": "uav", "time_s": 0, "position_m": [1500, 600, 0.4], "battery_j": 5e4}, request(3, 1)]
    [decision] = answers(Twin(mission_of(*ORCHARD)), lines)
    assert (decision.verdict.status, decision.to_dict()["uav"]["route_m"]) == ("land", [[1500, 600, 0]])
    assert decision.alerts[0].kind == "land"


def test_a_report_from_a_leg_is_believed_if_the_uav_cannot_have_reached_its_waypoint_since():
    mission = mission_of(*ORCHARD)
    for age, is_there in ((20, False), (150, True)):
        gust = {"type": "uav", "time_s": 60, "position_m": [100, 1800, 100]}
        first, second = (
            one.to_dict()["uav"] for one in answers(Twin(mission), [request(1, 0), gust, request(2, 60 + age)])
        )
        assert (math.dist(first["position_m"], second["from_m"]) < 10) == is_there


def test_a_leg_that_a_zone_cuts_short_is_not_flown_at_a_crawl(bench):
    scenario, mission = bench.planned("zones")
    twin, zone = Twin(mission), scenario.no_fly[0]
    away = np.array(zone.centre) - twin.receive(request(1, 0)).to_dict()["uav"]["position_m"][:2]
    behind = zone.centre + 0.9 * zone.radius * away / np.linalg.norm(away)
    twin.receive({"type": "uav", "time_s": mission.command_s[0], "position_m": [*behind, 100]})
    uav = twin.receive(request(2, mission.command_s[0])).to_dict()["uav"]
    assert zone.radius <= math.dist(uav["position_m"][:2], zone.centre) < 1.1 * zone.radius
    assert uav["speed_m_s"][0] > 0.9 * mission.crafts[0].cruise


def test_a_gauge_that_falls_again_and_again_is_not_taken_for_noise():
    twin, command = after_round_one({"battery_j": 33_000})
    for step, joules in enumerate((24_000, 18_000, 11_000), 1):
        twin.receive({"type": "uav", "time_s": command["time_s"] + step, "battery_j": joules})
    decision = twin.receive(request(3, command["time_s"] + 4))
    assert decision.verdict.status == "land" and decision.belief.battery[-1] < 11_000 + 0.03 * FULL


@pytest.mark.parametrize(("scale", "words"), [(None, "degrees"), (1e-3, "kilometres")])
def test_a_uavs_first_position_is_checked_for_its_unit_too(scale, words):
    mission = mission_of(*ORCHARD)
    place = (scale * mission.plan.uav_m[0]).tolist() if scale else [52.2401, 6.8512, 0]
    twin = Twin(mission)
    for time in (0, 1):
        with pytest.raises(uavfl.BadInput, match=words):
            twin.receive({"type": "uav", "time_s": time, "position_m": place})
    assert twin.receive({"type": "uav", "time_s": 2, "position_m": [0, 0, 0]}) is None


@pytest.mark.parametrize("backend", [None, "broken"])
def test_a_deadline_and_the_plan_give_way_to_the_speed_limit_after_a_gust(odd_backends, backend):
    place = [1400, 700, 110]
    uav = after_round_one({"position_m": place}, backend=backend)[1]["uav"]
    assert uav["from_m"] == place
    assert 0 < math.dist(place, uav["position_m"]) <= 15 * (1 + 1e-6) * uav["leg_s"][0]


def test_the_first_plan_keeps_the_reserve_and_the_way_back_to_the_start():
    mission = mission_of(*ORCHARD, ("uav.end", None), ("uav.battery", "13 Wh"), ("uav.reserve", "1 Wh"))
    flight = fly(mission, still_world(mission), Controller(mission))
    back = mission.crafts[0].way_home(flight.uav_m[-1])
    assert back.end.tolist() == [0, 100, 0]
    assert flight.drawn_j[:, -1].sum() + mission.crafts[0].joules(back) == pytest.approx(12 * 3600, rel=2e-3)


@pytest.mark.parametrize(("joules", "status"), [(25_000, "return"), (9_000, "land"), (0, "land")])
def test_it_returns_when_the_mission_no_longer_fits_and_lands_when_that_does_not(joules, status):
    twin, command = after_round_one({"battery_j": joules})
    uav = command["uav"]
    assert (command["status"], command["devices"], command["warnings"][0]["kind"]) == (status, {}, status)
    assert uav["route_m"][-1] == (END if status == "return" else [*uav["from_m"][:2], 0])
    later = twin.receive(request(3, command["time_s"] + 5)).to_dict()
    assert later["status"] == status and later["uav"]["route_m"][-1] == uav["route_m"][-1]


def test_a_uav_does_not_take_off_for_home_without_its_reserve():
    for joules, status in ((30_000, "return"), (22_000, "land")):
        lines = [{"type": "uav", "time_s": 0, "battery_j": joules}, request(1, 1)]
        assert answers(Twin(mission_of(*ORCHARD)), lines)[0].verdict.status == status


def test_a_uav_whose_gauge_was_never_heard_checks_its_own_charge_before_take_off():
    mission = mission_of(*ORCHARD)
    world = still_world(mission)
    world.faults.blackout, world.charge[-1] = (-30, 30), 0.3 * FULL
    flight = fly(mission, world, TwinController(mission, world, 0, None))
    assert flight.endings == {"uav": "land"} and not flight.drawn_j.any()


def test_a_weak_battery_brings_the_twin_home_and_the_plan_without_feedback_down():
    mission = mission_of(*ORCHARD)
    world = still_world(mission)
    world.faults.drain[:] = 1.3
    twin, blind = (fly(mission, world, it) for it in (TwinController(mission, world, 0, None), Controller(mission)))
    assert (twin.endings, blind.endings) == ({"uav": "return"}, {"uav": "flat"})
    assert twin.drawn_j[:, -1].sum() < FULL and not twin.took_part[-1].any()
    flights = replace(simulate(mission, 0, ways=()), twin=twin, open_loop=blind)
    assert "twin: uav came home early" in str(flights)
    assert "1 cut short" in plot_twin(flights.table()).axes[0].texts[0].get_text()


def test_a_gust_moves_the_radio_with_the_uav():
    mission = mission_of(*ORCHARD)
    calm, windy = still_world(mission), still_world(mission, faults=["gust"])
    windy.faults.gusts = [windy.faults.gusts[0]._replace(round=2, share=0.1, move=np.array([300, 0, 0]))]
    planned, pushed = (fly(mission, world, Controller(mission)) for world in (calm, windy))
    assert (pushed.round_s > 1.02 * planned.round_s).tolist() == [False, False, True, False, False]
    assert pushed.leg_s[3] == pytest.approx(300 / 15)


def test_silence_is_announced_and_widens_the_margins(log):
    mission, last = mission_of(*ORCHARD, ("deadline.total", "6 min")), None
    assert [alert.kind for alert in Twin(mission).receive(request(1, 0)).alerts][-1] == "telemetry"
    heard = [line for line in log if line["time_s"] < 20]
    for delay in (1, 400):
        twin = Twin(mission)
        answers(twin, heard)
        decision = twin.receive(request(1, 20 + delay))
        assert any(alert.kind == "telemetry" for alert in decision.alerts) == (delay > 1)
        assert decision.command.active.all()
        assert last is None or decision.command.settings.cpu_hz.mean() > 1.02 * last.command.settings.cpu_hz.mean()
        last = decision


def test_each_period_is_learnt():
    links, dropped_at = Links(3), {}
    for time in range(1000):
        for source, period, until in ((0, 1, 1000), (1, 5, 500), (2, 60, 500)):
            if time % period == 0 and time < until:
                links.take(source, time)
        for source in np.flatnonzero(links.dropped(time)):
            dropped_at.setdefault(source, time)
    assert dropped_at == {1: 495 + 21, 2: 480 + 241}
    links.take(0, 2000)  # After the whole link was down, those that had dropped out before are still out.
    assert links.dropped(2000).tolist() == [False, True, True]


def test_units_that_slipped_are_refused_by_name_and_true_readings_are_not():
    twin, command = after_round_one()
    time, (x, y, z) = command["time_s"] + 1, command["uav"]["position_m"]
    gate = {"type": "device", "name": "gate"}
    for line, words in (
        ({"type": "uav", "battery_j": 63}, "percentage"),
        ({"type": "uav", "battery_j": 0.63}, "percentage"),
        ({"type": "uav", "position_m": [x / 1e3, y / 1e3, z]}, "kilometres"),
        ({"type": "uav", "position_m": [52.24, 6.85, z]}, "degrees"),
        (gate | {"battery_j": 50}, "percentage"),
        (gate | {"battery_j": 47}, "percentage"),
        (gate | {"position_m": [61.37, 44.02, 0]}, "degrees"),
    ):
        with pytest.raises(uavfl.BadInput, match=words):
            twin.receive(line | {"time_s": time})
    # Degrees would not change so much, so this device really has moved there.
    assert twin.receive(gate | {"time_s": time, "battery_j": 37, "position_m": [62.51, 43.2, 0]}) is None


def test_a_site_in_degrees_speaks_degrees():
    scenario = uavfl.load(DATA / "sites" / "lat-lng.toml", {"learning.round_factor": 1, "deadline.total": "1 min"})
    mission, lines = uavfl.Mission.of(scenario), []
    flight = simulate(mission, 1, record=lines.append, ways=()).twin
    decision = answers(Twin(mission), lines)[0]
    command, result = decision.to_dict(), uavfl.solve(mission.scenario)
    assert not any(key.endswith("_m") for line in (*lines, command["uav"]) for key in line) and not flight.late
    assert command["uav"]["position_deg"][:2] == pytest.approx(result.uav_deg[0], abs=2e-4)
    assert decision.belief.position == pytest.approx(scenario.devices.position, abs=10)
    latitude, longitude, _ = command["uav"]["position_deg"]
    for line, words in (
        ({"position_m": [0, 0, 60]}, "give position_deg"),
        ({"position_deg": [longitude, latitude, 60]}, "latitude first"),
    ):
        with pytest.raises(uavfl.BadInput, match=words):
            Twin(mission).receive({"type": "uav", "time_s": 0} | line)


def test_updates_save_the_margin_of_a_long_round_and_a_twin_without_them_is_still_on_time():
    class Unasked(TwinController):
        next_update = Controller.next_update

    mission = mission_of("al-zami", ("learning.rounds", 2), ("uav.slots", 2))
    world = still_world(mission, 0.1, seed=1)
    updated, steady = (fly(mission, world, kind(mission, world, 1, None)) for kind in (TwinController, Unasked))
    assert not (updated.late or steady.late)
    assert updated.energy_j < 1.02 * mission.energy < 0.97 * steady.energy_j
