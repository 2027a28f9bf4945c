"""Every backend against stored numbers, and against each other."""

import csv
from importlib import resources

import numpy as np
import pytest
from agreement import assert_backends_agree, assert_optimal, every_backend
from places import ROOT
from random_scenarios import random_document, random_scenario

import uavfl

EXPECTED = list(
    csv.DictReader((resources.files("uavfl_reference.scenarios") / "expected.csv").read_text().splitlines())
)
FEDL = ROOT.parent / "shared" / "outside"
FEDCOM = FEDL / "fedcom"


@every_backend
@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["scenario"])
def test_stored_optima(case, backend):
    scenario = uavfl.load(case["scenario"])
    [result] = uavfl.solve_many([scenario], backend)
    assert result.backend == backend
    if case["objective_j"] == "infeasible":
        assert (result.status, result.conflicts) == ("infeasible", ("deadline.total", "devices.max_cpu"))
    else:
        assert_optimal(scenario, result, float(case["objective_j"]))


@every_backend
@pytest.mark.skipif(
    not FEDL.is_dir(), reason="the FEDL authors' data has no licence, so only three optima are in the repository"
)
def test_the_optima_that_the_fedl_authors_stored(backend):
    rows = list(csv.DictReader((FEDL / "fedl-results.csv").read_text().splitlines()))
    base = uavfl.load(FEDL / "fedl.toml")
    scenarios = [uavfl.load(base, {"objective.time_weight": f"{row['time_weight_w']} W"}) for row in rows]
    assert len(rows) == 62
    for row, scenario, result in zip(rows, scenarios, uavfl.solve_many(scenarios, backend), strict=True):
        assert_optimal(scenario, result, float(row["objective_j"]))
        assert result.plan.eta == pytest.approx(float(row["eta"]), abs=1e-3)


@every_backend
@pytest.mark.skipif(not FEDCOM.is_dir(), reason="fedcom-torch has no licence, so only two optima are in the repository")
def test_the_optima_in_the_logs_of_fedcom(backend):
    rows = list(csv.DictReader((FEDCOM / "expected.csv").read_text().splitlines()))
    scenarios = [uavfl.load(FEDCOM / f"{row['scenario']}.toml") for row in rows]
    assert len(rows) == 9
    for row, scenario, result in zip(rows, scenarios, uavfl.solve_many(scenarios, backend), strict=True):
        assert_optimal(scenario, result, float(row["objective_j"]))


@pytest.mark.parametrize("seed", range(5000, 5030))
def test_random_scenarios(seed):
    assert_backends_agree(random_scenario(seed, max_devices=8, max_slots=4))


@pytest.mark.parametrize("seed", range(5100, 5104))
def test_one_device(seed):
    assert_backends_agree(random_scenario(seed, max_devices=1))


@every_backend
@pytest.mark.parametrize("scale", [1e-10, 1e3])
def test_the_objective_scales_with_the_units(backend, scale):
    powers = {"devices.max_power": f"{10**-0.4 * scale} W", "radio.noise": f"{1e-12 * scale} W"}
    scenario = uavfl.load("tdma", powers | {"devices.capacitance": 1e-28 * scale})
    assert_optimal(scenario, uavfl.solve(scenario, backend), 5.806299 * scale)


@pytest.mark.parametrize("name", ["dang-shin", "far-device", "shared-path"])
def test_deadlines_on_either_side_of_the_least(name):
    hurried = uavfl.load(name, {"deadline.total": None, "objective.time_weight": "1e6 W"})
    least = uavfl.solve(hurried).outcome.times.elapsed_s
    assert assert_backends_agree(uavfl.load(name, {"deadline.total": f"{least * 1.0001} s"})).status == "optimal"
    too_short = assert_backends_agree(uavfl.load(name, {"deadline.total": f"{least * 0.999} s"}))
    assert "deadline.total" in too_short.conflicts


def test_a_taut_path_of_100_waypoints():
    few = {"devices.file": None, "devices.count": 3, "deadline.total": "20 min"}
    scenario = uavfl.load("farm", few | {"uav.slots": 100, "uav.max_step": "20.5 m"})
    result = assert_backends_agree(scenario, ["newton", "ipopt", "sca"])
    assert np.linalg.norm(np.diff(result.plan.uav_m[:, :2], axis=0), axis=1) == pytest.approx(20.5, rel=1e-4)


def test_a_path_with_no_slack_is_the_straight_line():
    result = assert_backends_agree(uavfl.load("shared-path", {"uav.slots": 4}))
    assert result.plan.uav_m[:, :2] == pytest.approx(np.array([[200, 0], [400, 0], [600, 0], [800, 0]]))
    out_of_reach = assert_backends_agree(uavfl.load("shared-path", {"uav.slots": 3}))
    assert out_of_reach.conflicts == ("uav.max_step",)


@pytest.mark.parametrize("seed", range(5200, 5212))
def test_no_pinned_position_beats_the_free_one(seed):
    """The rule for starts, against a grid and every device's own position."""
    document = random_document(seed, max_devices=10)
    document["uav"] = {"altitude": "60 m"} | {
        key: value for key, value in document["uav"].items() if key == "max_power"
    }
    scenario = uavfl.load(document)
    grid = np.linspace(0, scenario.area.size, 6)
    places = [*scenario.devices.position[:, :2].clip(0, scenario.area.size), *((x, y) for x in grid for y in grid)]
    pinned = [uavfl.load(scenario, {"uav.position": [f"{x} m", f"{y} m", "60 m"]}) for x, y in places]
    free, *rivals = (result.objective or np.inf for result in uavfl.solve_many([scenario, *pinned]))
    assert free <= min(rivals) * (1 + 1e-6)
