"""Fleets and schedules: who is served by which UAV as devices and UAVs come and go."""

import math
from dataclasses import replace

import numpy as np
import pytest
from twins import ORCHARD, answers, mission_of, request, still_world

import uavfl
from uavfl.twin import Twin, simulate
from uavfl.twin.controllers import Controller, TwinController
from uavfl.twin.courses import Course
from uavfl.twin.flying import fly
from uavfl.twin.guard import guarded
from uavfl.twin.pilot import Pilot
from uavfl.twin.state import Order, State

TWO = ("uav.count", 2), ("search.budget", 5)
PAIR = ("tdma", *TWO, ("learning.round_factor", 3), ("deadline.total", "15 min"), ("devices.data", "0.5 MB"))
CONVOY = (*ORCHARD, *TWO, ("uav.separation", "80 m"), ("uav.battery", "22 Wh"))
TURNS = ("al-zami", ("learning.devices_per_round", 2), ("deadline.round", "200 s"), ("search.budget", 5))


def reports(mission, begin, end, moved=(), silent=()):
    names, places = mission.scenario.devices.names, mission.scenario.devices.position.tolist()
    for time in np.arange(begin, end, 10.0).tolist():
        for name, place in (dict(zip(names, places, strict=True)) | dict(moved)).items():
            if name not in silent:
                yield {"type": "device", "time_s": time, "name": name, "position_m": place}


@pytest.mark.parametrize("case", [PAIR, CONVOY, TURNS], ids=["pair", "convoy", "turns"])
def test_without_deviations_the_rounds_add_up_to_the_plan(case):
    mission = mission_of(*case)
    flight = fly(mission, still_world(mission), Controller(mission))
    assert (flight.energy_j, flight.elapsed_s) == pytest.approx((mission.energy, mission.duration), rel=1e-6)
    assert (flight.served_by == mission.plan.served_by[mission.slot_of]).all()


def test_a_device_that_moves_is_handed_over():
    mission = mission_of(*PAIR)
    twin, names, served_by = Twin(mission), mission.scenario.devices.names, mission.plan.served_by[0]
    mover, (x, y, _) = names[served_by.argmin()], mission.plan.uav_m[0, 1].round().tolist()
    lines = [*reports(mission, 0, 50), request(1, 50), *reports(mission, 60, 200, {mover: [x, y, 0]}), request(2, 200)]
    before, after = (decision.to_dict()["devices"][mover]["uav"] for decision in answers(twin, lines))
    assert (before, after) == (1, 2)


def test_the_others_take_over_from_a_uav_that_is_lost_and_a_restart_remembers_it():
    mission, lines = mission_of(*PAIR), []
    world = still_world(mission, 0.1)
    world.faults.lost_in[0] = 1
    flight = fly(mission, world, TwinController(mission, world, 0, lines.append))
    assert flight.endings == {"uav-1": "lost", "uav-2": "completed"} and not flight.late
    assert not flight.took_part[1].all() and flight.took_part[2:].all() and (flight.served_by[2:] == 2).all()
    twin, restarted, cut = Twin(mission), Twin(mission), [line.get("round") for line in lines].index(4)
    uavs = answers(twin, lines[:cut])[-1].to_dict()["uavs"]
    assert [(uav["status"], uav.get("bandwidth_hz")) for uav in uavs] == [("return", None), ("serve", 1e6)]
    restarted.restore(twin.memory())
    ours, theirs = (one.receive(lines[cut]).to_dict() | {"replan_s": 0} for one in (twin, restarted))
    assert ours == theirs
    with pytest.raises(uavfl.BadInput, match="uav: expected a whole number from 1 to 2"):
        twin.receive({"type": "uav", "time_s": lines[cut]["time_s"]})


def test_the_uav_with_the_weak_battery_goes_home_and_the_other_finishes():
    mission = mission_of(*CONVOY)
    world = still_world(mission)
    world.charge[-1] *= 0.4
    flight = fly(mission, world, TwinController(mission, world, 0, None))
    assert flight.endings == {"uav-1": "completed", "uav-2": "return"} and flight.took_part.all()


def test_a_schedule_fills_the_place_of_an_absent_device_and_makes_up_its_turns():
    mission = mission_of(*TURNS)
    absent = int(mission.plan.served_by[0].argmax())
    lines = [*reports(mission, 0, 200, silent=[mission.scenario.devices.names[absent]]), request(1, 200)]
    for number in range(2, 6):
        lines += [*reports(mission, 200 * number - 50, 200 * number), request(number, 200 * number)]
    asked = np.array([decision.command.active for decision in answers(Twin(mission), lines)])
    assert not asked[0, absent] and (asked.sum(axis=1) == 2).all() and (asked.sum(axis=0) == 2).all()
    assert not simulate(mission, 1, ways=()).twin.late


def test_the_guard_keeps_any_two_orders_apart():
    mission, random = mission_of(*CONVOY), np.random.default_rng(0)
    first, mended = replace(Pilot(mission).follow(State.nominal(mission.scenario)), round=1), 0
    for _ in range(60):
        places = random.uniform([1300, 200, 60], [1600, 400, 120], (2, 2, 3))
        legs = [Course.leg(*pair, 30) for pair in places]
        orders = [Order("serve", leg, Course.leg(leg.end), mission.crafts[0].way_home(leg.end)) for leg in legs]
        if random.random() < 0.5:
            orders[0] = Order.leaving("return", mission.crafts[0].way_home(places[0, 0]))
        draft, times = replace(first, orders=tuple(orders)), np.linspace(0, 200, 4000)
        command = guarded(mission, draft)
        before, after = (
            np.linalg.norm(it.course(0).at(times) - it.course(1).at(times), axis=1) for it in (draft, command)
        )
        assert after.min() >= min(80, math.dist(*places[:, 0])) * (1 - 1e-5)
        assert command.orders[0].route.end.tolist() == [2000, 100, 0]
        mended += before.min() < after.min() - 1
    assert mended > 10
