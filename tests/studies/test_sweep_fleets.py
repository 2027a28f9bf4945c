"""Studies of fleets and schedules, and of other objectives."""

import numpy as np
import pytest

import uavfl
from uavfl.plots import plot_paths, plot_sweep
from uavfl.studies.design import design_of, sampling_of
from uavfl.studies.latex_table import latex_summary
from uavfl.studies.report import sweep_summary
from uavfl.studies.schemes import schemes_of

FEW = {"devices.file": None, "devices.count": 4, "devices.seed": 3}
BASELINES = ["alternate", "nearest-uav", "round-robin", "random-schedule"]


def test_no_baseline_beats_the_search_over_every_assignment():
    scenario = uavfl.load("tdma", FEW | {"uav.slots": 2, "area.size": "1 km"})
    sweep = uavfl.sweep(scenario, {"learning.devices_per_round": [2, 4]}, schemes=BASELINES, draws=3, jobs=1)
    summary = sweep.summary().set_index(["learning_devices_per_round", "scheme"])
    assert sweep.counts["optimal"] == 30 and not sweep.caveats
    assert summary.excess.min() > -1e-6 and summary.excess[2, "random-schedule"] > 1e-3
    assert sweep.table.query("scheme == 'random-schedule'").drawn_search_seed.nunique() == 3
    assert sweep.result(9).plan.served_by.tolist() == [[1, 1, 0, 0], [0, 0, 1, 1]]


def test_a_sweep_over_the_number_of_uavs():
    overrides = FEW | {"radio.access": "fdma", "area.size": "1 km", "uav.separation": "300 m"}
    sweep = uavfl.sweep("tdma", {"uav.count": [2, 1]}, overrides=overrides, schemes="hover-random", layouts=1, jobs=1)
    two, two_anywhere, one, _ = sweep.table.objective_j
    assert two < min(one, two_anywhere) and not sweep.caveats
    plan = sweep.result(1).plan
    assert np.array_equal(plan.uav_m, sweep.scenario(1).uav.path) and np.linalg.norm(np.diff(plan.uav_m[0].T)) >= 300
    assert sweep.table.uav_x_m[1] == pytest.approx(plan.uav_m[..., 0].mean())
    assert plot_sweep(sweep).axes[0].get_xlabel() == "Number of UAVs"
    assert sum(len(line.get_xdata()) == 1 for line in plot_paths(sweep).axes[0].lines) == 8


def designed(scenario, scheme):
    return design_of(scenario, {}, schemes_of({"it": scheme}), {None: {}}, sampling_of(None, 1, 0))


def test_each_uav_of_a_fleet_has_its_own_straight_path():
    ends = [["2 km", "0 m"], ["0 m", "2 km"]]
    path = designed(uavfl.load("farm", {"uav.count": 2, "uav.end": ends}), "straight-path").firsts[1].uav.path
    assert np.allclose(path[-1], [[20_000 / 11, 0, 80], [0, 20_000 / 11, 80]])


@pytest.mark.parametrize(
    ("count", "scheme", "words"),
    [
        (2, "hover-centre", "all 2 UAVs of uav.count at the centre"),
        (2, "fly-hover-fly", "all 2 UAVs of uav.count at the centre"),
        (2, "dang-shin-III", "a random eta cannot go with a fleet"),
        (2, "straight-path; uav.separation=9 m", "within 0 m, which breaks uav.separation"),
        (1, "nearest-uav", "there is nothing to choose"),
    ],
)
def test_a_scheme_with_no_meaning_is_refused_by_name(count, scheme, words):
    with pytest.raises(uavfl.BadInput, match=f"scheme it: .*{words}"):
        designed(uavfl.load("farm", {"uav.count": count}), scheme)


@pytest.mark.parametrize(
    ("scheme", "mark"),
    [
        ("uav.count=1; uav.separation=1 km; learning.min_slots=5", ""),
        ("uav.count=3; learning.min_slots=1", "easier problem: it relaxes uav.count, learning.min_slots"),
        ("learning.devices_per_round=12", "different problem: it changes learning.devices_per_round"),
    ],
)
def test_the_marks_of_a_fleet(scheme, mark):
    assert designed(uavfl.load("farm", {"uav.count": 2, "learning.devices_per_round": 6}), scheme).caveats[1] == mark


@pytest.mark.parametrize(
    ("overrides", "column", "name", "unit"),
    [
        ({"objective.minimise": "time"}, "objective_s", "time", "min"),
        ({"objective.minimise": "worst-device"}, "objective_j", "worst device's energy", "mJ"),
        ({"objective.time_weight": "10 mW"}, "objective_j", "objective", "J"),
    ],
)
def test_the_objective_goes_by_its_name_and_unit(overrides, column, name, unit):
    sweep = uavfl.sweep("tdma", overrides=overrides)
    [row] = sweep.table.to_dict("records")
    assert sweep.objective_column == column and row["total_j"] == row["training_j"] + row["upload_j"] != row[column]
    assert f"mean {name}" in sweep_summary(sweep) and f"{{{name.capitalize()[:5]}" in latex_summary(sweep)
    assert plot_sweep(sweep).axes[0].get_ylabel() == f"{name.capitalize()} ({unit})"


def test_different_objectives_are_compared_by_their_total_energy():
    sweep = uavfl.sweep("tdma", schemes={"quick": {"objective.minimise": "time"}})
    table = sweep.table
    assert table[["objective_j", "objective_s"]].isna().to_numpy().tolist() == [[False, True], [True, False]]
    assert sweep.summary().excess[1] == pytest.approx(table.total_j[1] / table.total_j[0] - 1)
    assert "mean total energy" in sweep_summary(sweep) and "different problem" in sweep.caveats["quick"]
    assert uavfl.Sweep(table[1:]).objective_column == "objective_s"
