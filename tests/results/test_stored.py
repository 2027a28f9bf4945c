"""What release a1f78de wrote opens whole."""

import json
import shutil

import pandas as pd
import pytest
from command_line import run
from places import DATA

import uavfl
from uavfl.studies import api

STORED = DATA / "stored-a1f78de"


def part_of(new, old):
    """`new`, less the keys that `old` lacks, at every depth."""
    return {key: part_of(new[key], value) for key, value in old.items()} if isinstance(old, dict) else new


@pytest.mark.parametrize("name", ["farm.json", "orchard.json", "infeasible.json"])
def test_results_as_json(name):
    stored = json.loads((STORED / name).read_text())
    result = uavfl.Result.load(STORED / name)
    assert part_of(result.to_dict(), stored) == stored
    assert result.checks == ()


def test_a_result_as_mat():
    stored, loaded = json.loads((STORED / "orchard.json").read_text()), uavfl.Result.load(STORED / "orchard.mat")
    # The two files come from two solves, which took different times.
    del stored["solve_time_s"], stored["history"]["time_s"]
    assert part_of(loaded.to_dict(), stored) == stored


# A fixed eta spares orchard's search for whole counts, which has no bearing on how the file is read. The released
# orchard had no ceiling, and a battery too small for a take-off.
ORCHARD = {"learning.eta": 0.355, "uav.altitude": ["30 m", "120 m"], "uav.battery": "16 Wh"}


@pytest.mark.parametrize(("name", "overrides"), [("farm-budgets", {}), ("orchard", ORCHARD)])
def test_scenarios_as_mat(name, overrides):
    stored, example = uavfl.load(STORED / f"{name}-scenario.mat"), uavfl.load(name)
    assert (stored.devices.names, stored.learning) == (example.devices.names, example.learning)
    stored, example = (uavfl.load(scenario, overrides) for scenario in (stored, example))
    assert uavfl.solve(stored).objective == pytest.approx(uavfl.solve(example).objective, rel=1e-9)


def test_a_stored_plan_is_still_valid():
    verdict = uavfl.verify(uavfl.load("farm"), STORED / "farm.json")
    assert verdict.valid
    assert verdict.gap == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("lost", [[], ["1.json"]])
def test_a_study_loads_and_resumes(lost, tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "study", tmp_path / "study")
    stored = pd.read_csv(folder / "results.csv", keep_default_na=False)
    pd.testing.assert_frame_equal(uavfl.Sweep.load(folder).table, stored, check_dtype=False)
    for name in lost:
        next(folder.glob(f".chunks-*/{name}")).unlink()
    solved, solve = [], api.solve_locally
    monkeypatch.setattr(api, "solve_locally", lambda chunks, *more: (solved.extend(chunks), solve(chunks, *more)))
    done = run(
        "sweep",
        "tdma",
        "--vary",
        "deadline.total=15 min, 20 min",
        "--layouts",
        3,
        "--scheme",
        "max-cpu",
        "--out",
        folder,
    )
    assert (done.exit_code, len(solved)) == (0, len(lost)), done.output
    resumed = uavfl.Sweep.load(folder).table
    # A point that is solved again agrees with the stored run only to the tolerance of both.
    accuracy = 1e-7 if lost else 1e-9
    assert resumed["objective_j"].tolist() == pytest.approx(stored["objective_j"].tolist(), rel=accuracy)
    assert resumed["checks"].tolist() == [""] * 12
