"""An objective that is not the energy keeps its own name and unit in every result, file and figure."""

import json

import numpy as np
import pytest

import uavfl
from uavfl import plots
from uavfl.extend import Model, part
from uavfl.learning.charging import plan_charges
from uavfl.results.summary import result_summary
from uavfl.studies.report import sweep_summary
from uavfl.twin import simulate
from uavfl.util.matfiles import read_mat


class Fastest(Model):
    objective_name = "time"
    objective_unit = "s"

    @part
    def objective(self):
        return self.elapsed


class Ratio(Model):
    objective_name = "share of the deadline"
    objective_unit = ""

    @part
    def objective(self):
        return self.elapsed / self.given("deadline.total")


@pytest.fixture(scope="module")
def scenario():
    return uavfl.load("dang-shin", {"objective.time_weight": "1 W"}, model=Fastest)


@pytest.fixture(scope="module")
def result(scenario):
    return uavfl.solve(scenario)


def rows_of(text):
    return {line.split("  ")[0]: line.split("  ", 1)[1].strip() for line in text.splitlines()}


def test_the_summary_has_the_time_and_then_the_true_energy(scenario, result):
    energy, rows = result.outcome.energy, rows_of(result_summary(result, scenario))
    assert result.objective == pytest.approx(result.outcome.times.elapsed_s)
    assert rows["Time"] == f"{result.objective:.7g} s" and repr(result).endswith(f"{rows['Time']}>")
    assert rows["Total energy"] == f"{energy.training_j.sum() + energy.upload_j.sum():.7g} J"
    assert result.history.objective[-1] == pytest.approx(result.objective)
    with pytest.raises(AttributeError, match="not in joules"):
        _ = result.history.objective_j


@pytest.mark.parametrize("name", ["result.json", "result.mat"])
@pytest.mark.parametrize(("model", "suffix"), [(Fastest, "_s"), (Ratio, ""), (Model, "_j")])
def test_the_keys_of_a_file_end_in_the_unit(model, suffix, name, tmp_path):
    solved, file = uavfl.solve(uavfl.load("dang-shin", model=model)), tmp_path / name
    solved.save(file)
    data = (json.loads if name.endswith("json") else read_mat)(file.read_bytes())
    assert {key for key in data if key.startswith(("objective", "lower_bound"))} == {
        f"objective{suffix}", f"lower_bound{suffix}", "objective_name", "objective_unit",
    }  # fmt: skip
    assert set(data["history"]) == {"time_s", f"objective{suffix}", "violation"}
    loaded = uavfl.Result.load(file)
    assert (loaded.objective_name, loaded.objective_unit) == (model.objective_name, model.objective_unit)
    assert loaded.to_dict() == solved.to_dict() and loaded.history.unit == model.objective_unit


def test_verify_and_compare(scenario, result):
    verdict = uavfl.verify(scenario, result)
    assert verdict.to_dict()["objective_s"] == pytest.approx(verdict.to_dict()["optimum_s"])
    assert rows_of(str(verdict))["Optimum"].startswith(f"{result.objective:.7g} s: ")
    comparison = uavfl.compare(scenario, ["newton", "dang-shin-3"])
    data, (heading, row, *_) = comparison.to_dict(), str(comparison).splitlines()
    assert [entry["objective_s"] for entry in data["backends"]] == [data["objective_s"], None]
    assert heading.split()[2] == "Time" and heading.endswith("Solve time") and f"{result.objective:.7g} s" in row
    assert "objective_j" not in json.dumps([data, verdict.to_dict()])
    assert plots.plot_comparison(comparison).axes[0].get_ylabel().endswith(f"{result.objective:.6g} s")


def test_a_sweep_keeps_the_name_in_its_folder(scenario, tmp_path):
    uavfl.sweep(scenario, {"radio.bandwidth": ["10 MHz", "20 MHz"]}, layouts=2, out=tmp_path)
    study = uavfl.Sweep.load(tmp_path)
    assert np.allclose(study.table["objective_s"], study.table["elapsed_s"]) and "objective_j" not in study.table
    assert "solved_mean_objective_s" in (tmp_path / "summary.csv").read_text()
    heading, row, *_ = sweep_summary(study).splitlines()
    assert heading.endswith("mean time of the solved") and row.endswith(" s")
    assert plots.plot_sweep(study).axes[0].get_ylabel() == plots.plot_cdf(study).axes[0].get_xlabel() == "Time (min)"


def test_figures_of_results(scenario, result):
    figure = plots.plot_result(result)
    assert f"{result.objective:.7g} s" in figure.get_suptitle() and figure.axes[2].get_ylabel().endswith(" s")
    places = [{"uav.position": [f"{x} m", f"{y} m", "100 m"]} for x, y in [(10, 10), (10, 90), (70, 40)]]
    landscape = plots.plot_landscape(uavfl.solve_many([uavfl.load(scenario, place) for place in places]))
    assert landscape.axes[1].get_ylabel() == "Least time (s)"


def test_the_matlab_script_saves_seconds(scenario, tmp_path):
    uavfl.export_matlab(scenario, tmp_path)
    script = (tmp_path / "uavfl_solve.m").read_text()
    assert "'objective_s'" in script and "objective_j" not in script


def test_training_is_charged_joules_and_the_twin_refuses(scenario):
    energy = uavfl.solve(uavfl.load(scenario, {"learning.whole": True})).outcome.energy
    assert plan_charges(scenario).energy_j[-1] == pytest.approx(energy.training_j.sum() + energy.upload_j.sum())
    with pytest.raises(uavfl.BadInput, match="the twin compares energies, so it cannot minimise time"):
        simulate(scenario)


@pytest.mark.parametrize(
    ("name", "unit", "fault"),
    [
        ("time", "min", "unit"),
        ("cost", "EUR", "unit"),
        ("time", None, "unit"),
        ("", "s", "name"),
        ("energy", "s", "name"),
    ],
)
def test_a_bad_name_or_unit_is_refused(name, unit, fault):
    model = type("Mine", (Fastest,), {"objective_name": name, "objective_unit": unit})
    with pytest.raises(uavfl.BadInput, match=f"Mine.objective_{fault}: expected"):
        uavfl.solve(uavfl.load("dang-shin", model=model))
