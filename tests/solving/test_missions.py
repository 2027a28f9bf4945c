"""Missions whose legs take time: the best known optima, whole counts, and random missions."""

import csv
import math

import numpy as np
import plain_model
import pytest
from agreement import assert_optimal
from places import DATA
from posed import posed
from random_scenarios import random_flight

import uavfl
from uavfl.extend import Limit, Model
from uavfl.model.counts import relaxed
from uavfl.solving import integer_counts
from uavfl.solving.candidates import run_backend

with (DATA / "missions" / "expected.csv").open() as lines:
    BEST_KNOWN = {row["scenario"]: float(row["objective_j"]) for row in csv.DictReader(lines)}


def mission(name, overrides=None):
    return uavfl.load(DATA / "missions" / f"{name}.toml", overrides)


def assert_flies(scenario, result):
    assert result.status == "optimal", result.message
    objective, violation = plain_model.judge(scenario, result.plan)
    assert objective == pytest.approx(result.objective, rel=1e-6) and violation < 1e-6


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_the_best_known_optimum(name):
    result = uavfl.solve(scenario := mission(name))
    assert_flies(scenario, result)
    assert result.objective == pytest.approx(BEST_KNOWN[name], rel=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_a_random_mission_flies(seed):
    scenario = uavfl.load(random_flight(seed, slots=1 + seed % 4, max_devices=4))
    assert_flies(scenario, uavfl.solve(scenario))


def test_probes_that_agree_end_the_search_and_a_long_stay_takes_few_iterations():
    result = uavfl.solve(uavfl.load("orchard", {"learning.whole": False, "uav.slots": 30}))
    assert result.starts == 4 and result.iterations < 30


def test_probes_find_a_better_cluster_than_the_first_run_does():
    uav = {"slots": 2, "altitude": "35 m", "max_speed": "7.5 m/s", "serve": "hovering"}
    uav |= {"start": ["615 m", "190 m"], "end": ["10 m", "155 m"]}
    devices = {"x": [f"{x} m" for x in (224, 519, 498, 218, 509, 513, 224)]}
    devices |= {"y": [f"{y} m" for y in (317, 319, 87, 322, 313, 83, 322)], "data": "1 MB", "cycles_per_bit": 1.4}
    devices |= {"capacitance": 1e-28, "max_cpu": "1.5 GHz", "max_power": "23 dBm", "circuit_power": "10 mW"}
    radio = {"access": "fdma", "bandwidth": "10 MHz", "noise": "-164 dBm/Hz", "reference_gain": "-26 dB"}
    learning = {"upload": "950 kB", "local_factor": 2.5, "round_factor": 6}
    tables = {"uav": uav, "devices": devices, "radio": radio, "learning": learning, "deadline": {"total": "1300 s"}}
    result = uavfl.solve(scenario := uavfl.load(tables | {"area": {"size": "625 m"}}))
    assert_flies(scenario, result)
    assert result.starts > 4 and np.abs(result.plan.uav_m[:, :2] - (222, 320)).max() < 30


def against_enumeration(seed):
    """The search's objective, and the least over every number of rounds up to 45, each with the fewest iterations."""
    rng = np.random.default_rng(seed)
    document = random_flight(seed, slots := int(rng.integers(2, 6)), max_devices=3)
    for table in ("propulsion", "objective", "no_fly"):
        document.pop(table, None)
    seconds = float(document["deadline"]["total"].split()[0])
    changes = {"uav.battery": None, "uav.loiter_radius": None, "radio.environment": None, "learning.whole": True}
    changes |= {"uav.serve": ("flying", "hovering")[seed % 2], "radio.reference_gain": "-55 dB"}
    if changes["uav.serve"] == "flying":
        # The flight needs more rounds of this length than the accuracy does.
        changes |= {"deadline.round": f"{seconds / 50} s", "uav.start": ["0 m", "0 m"], "uav.max_step": None}
        changes |= {"uav.end": ["250 m", "0 m"], "uav.max_speed": f"{400 / seconds * 50 / rng.uniform(8, 30)} m/s"}
    round_factor, local_factor = rng.uniform(1, 6), rng.uniform(1, 4)
    given = {"learning.local_factor": None, "learning.round_factor": None}
    rivals = [
        uavfl.load(document, changes | given | {"learning.rounds": rounds, "learning.local_iterations": iterations})
        for rounds in range(max(math.floor(round_factor) + 1, slots * (seed % 2)), 46)
        for iterations in [math.ceil(-local_factor * math.log2(1 - round_factor / rounds))]
    ]
    laws = {"learning.round_factor": round_factor, "learning.local_factor": local_factor}
    scenario = uavfl.load(document, changes | laws)
    ours, *others = uavfl.solve_many([scenario, *rivals])
    return scenario, ours, min(result.objective or np.inf for result in others)


@pytest.mark.parametrize("seed", range(6))
def test_whole_counts_against_enumeration(seed):
    scenario, ours, least = against_enumeration(seed)
    assert_flies(scenario, ours)
    assert ours.objective == pytest.approx(least, rel=1e-6)


def test_rounds_that_only_just_suffice_are_found():
    """The least violation is concave in the rounds here, and a plan exists only from about 205 to 230 of them."""
    scenario = mission("more-rounds", {"deadline.round": "0.5658 s"})
    assert_flies(scenario, uavfl.solve(scenario))


def test_a_remedy_counts_on_rounds_that_buy_time():
    with pytest.raises(uavfl.Infeasible) as raised:
        uavfl.solve(mission("more-rounds", {"uav.max_speed": "5 m/s"}))
    enough = raised.value.result.remedies["uav.max_speed"]
    assert enough == pytest.approx(math.hypot(1000, 440) / 120, rel=0.02)  # The flight may take the whole deadline.
    eased, tighter = (mission("more-rounds", {"uav.max_speed": f"{enough * factor} m/s"}) for factor in (1, 0.998))
    assert [result.status for result in uavfl.solve_many([eased, tighter])] == ["optimal", "infeasible"]


@pytest.mark.parametrize("side", [1, -1])
def test_the_path_passes_a_zone_on_the_side_of_the_devices(side):
    """The straight way and the devices' centroid lie on the other side."""
    zone = {"centre": ["1000 m", f"{1000 + 40 * side} m"], "radius": "400 m"}
    devices = {"devices.x": ["1000 m"] * 2, "devices.y": [f"{1000 + side * at} m" for at in (700, -750)]}
    devices |= {"devices.file": None, "devices.data": "1 MB", "devices.battery": ["3 J", "1 kJ"]}
    ends = {"uav.start": ["0 m", "1000 m"], "uav.end": ["2000 m", "1000 m"], "no_fly": [zone], "uav.slots": 3}
    result = uavfl.solve(scenario := mission("detour", devices | ends))
    assert_flies(scenario, result)
    assert side * (result.plan.uav_m[1, 1] - 1000) > 440


def test_a_zone_around_the_very_best_place():
    devices = {"devices.file": None, "devices.data": "1 MB", "devices.x": ["900 m", "1100 m"], "devices.y": "1000 m"}
    still = {"uav.slots": 1, "uav.start": None, "uav.end": None, "uav.max_step": None}
    result = uavfl.solve(scenario := mission("detour", devices | still))
    assert_flies(scenario, result)
    assert math.dist(result.plan.uav_m[0, :2], (1000, 1000)) == pytest.approx(400, rel=1e-5)


def test_a_path_threads_two_walls_of_zones():
    walls = [(600, y) for y in range(0, 1400, 450)] + [(1400, y) for y in range(650, 2050, 450)]
    zones = [{"centre": [f"{x} m", f"{y} m"], "radius": "250 m"} for x, y in walls]
    scenario = mission("detour", {"no_fly": zones, "uav.max_step": "3 km"})
    assert_flies(scenario, uavfl.solve(scenario))


def test_a_battery_that_is_far_too_small_is_named():
    [result] = uavfl.solve_many([uavfl.load("orchard", {"uav.battery": "5 Wh", "learning.whole": False})])
    assert result.status == "infeasible" and "uav.battery" in result.conflicts


def test_a_constraint_on_the_speed_of_legs_that_vanish():
    class Slow(Model):
        def limits(self):
            yield from super().limits()
            yield Limit("slow", self.leg_speed / 14)

    changes = {"learning.whole": False, "uav.slots": 3}
    limited = uavfl.solve(uavfl.load("orchard", changes | {"uav.max_speed": "14 m/s"}))
    assert_optimal(scenario := uavfl.load("orchard", changes, model=Slow), uavfl.solve(scenario), limited.objective)


def test_a_long_mission_does_not_overflow():
    scenario = relaxed(uavfl.load("orchard", {"uav.slots": 1500, "deadline.total": "5 h", "uav.battery": None}), None)
    [run] = run_backend("newton", *posed(scenario), {"max_iterations": 5})
    assert len(run.history) == 6 and np.isfinite(run.history).all()


def test_slots_that_share_elasticities_get_the_same_counts(monkeypatch):
    scenario = uavfl.load("orchard", {"uav.slots": 7})
    exact = uavfl.solve(scenario)
    monkeypatch.setattr(integer_counts, "MOST_STRETCHES", 3)
    assert uavfl.solve(scenario).objective == pytest.approx(exact.objective, rel=1e-6)
