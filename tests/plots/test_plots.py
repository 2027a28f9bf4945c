"""Figures hold the result's own numbers, at any size and with any names."""

import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

import uavfl
from uavfl import plots


@pytest.fixture(scope="module")
def farm():
    return uavfl.solve(uavfl.load("farm"))


def test_the_path_runs_from_start_to_end(farm):
    axes = plots.plot_path(farm).axes[0]
    assert np.array_equal(axes.lines[0].get_xydata(), [(0, 0), *farm.plan.uav_m[:, :2], (2000, 0)])
    assert np.array_equal(axes.collections[0].get_offsets(), farm.site.devices_m[:, :2])
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x (m)", "y (m)")


def test_the_bars_add_up_to_the_energy_in_the_unit_shown():
    result = uavfl.solve(uavfl.load("far-device", {"deadline.total": "10 h", "learning.upload": "1 kB"}))
    [axes] = plots.plot_energy(result).axes
    assert axes.get_ylabel() == "Energy (mJ)"
    assert sum(bar.get_height() for bar in axes.patches) == pytest.approx(1e3 * result.objective)
    energy = result.outcome.energy
    assert axes.get_xticklabels()[0].get_text() == str((energy.training_j + energy.upload_j).argmax() + 1)


def test_convergence_by_iteration_and_by_time(farm):
    comparison = uavfl.compare(uavfl.load("farm"), ["newton"])
    history = comparison.entries[0].result.history
    steps, seconds = plots.plot_comparison(comparison).axes
    assert steps.lines[0].get_xydata()[0] == pytest.approx([0, history.objective_j[0] / 32.013192 - 1])
    assert np.array_equal(seconds.lines[0].get_xdata(), history.time_s)
    hollow = plots.plot_convergence(farm).axes[0].lines[1]
    assert np.array_equal(hollow.get_xdata(), np.flatnonzero(farm.history.violation > 1e-6))


def test_names_stay_text(farm, tmp_path):
    names = (r"$\nosuchcommand$", "_a_b_c", "<b>&\x01", *farm.site.device_names[3:])
    odd = replace(farm, backend="_$^$", site=replace(farm.site, scenario="$5^$", device_names=names))
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plots.save_figure(plots.plot_result(odd), tmp_path / "odd.svg")
    texts = {text.strip() for text in ElementTree.parse(tmp_path / "odd.svg").getroot().itertext()}
    assert {"_a_b_c", "<b>&", "_$^$", "$5^$: energy 32.01319 J, optimal"} <= texts


@pytest.mark.parametrize("count", [1, 10_000])
@pytest.mark.filterwarnings("error")
def test_any_number_of_devices_gives_a_small_file(count, tmp_path):
    crowd = {"devices.file": None, "devices.count": count, "devices.seed": 1, "radio.bandwidth": f"{25 * count} kHz"}
    plots.save_figure(plots.plot_result(uavfl.solve(uavfl.load("pinned", crowd))), tmp_path / "plan.pdf")
    content = (tmp_path / "plan.pdf").read_bytes()
    assert content.startswith(b"%PDF")
    assert b"/Type3" not in content
    assert len(content) < 500_000


def test_pyplot_and_the_users_settings_are_left_alone():
    script = """
import sys, matplotlib, uavfl, uavfl.plots
before = matplotlib.rcParams["font.size"], matplotlib.rcParams["axes.grid"]
uavfl.plots.plot_energy(uavfl.solve(uavfl.load("pinned")))
assert (matplotlib.rcParams["font.size"], matplotlib.rcParams["axes.grid"]) == before
assert "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_there_must_be_a_plan_to_draw():
    scenario = uavfl.load("dang-shin-10-devices")
    with pytest.raises(uavfl.BadInput, match="infeasible"):
        plots.plot_result(uavfl.solve_many([scenario])[0])
    with pytest.raises(uavfl.BadInput, match="no backend found a plan"):
        plots.plot_comparison(uavfl.compare(scenario, "newton"))


def assert_legends_are_clear(figure):
    figure.draw_without_rendering()
    for legend in filter(None, (axes.get_legend() for axes in figure.axes)):
        box = legend.get_window_extent()
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
        assert not any(box.overlaps(axes.bbox) for axes in figure.axes)


@pytest.mark.parametrize(("size", "inches"), [("one-column", 3.48), ("two-column", 7.13)])
@pytest.mark.filterwarnings("error")
def test_a_figure_for_print_has_its_width_and_room_for_any_legend(size, inches, farm):
    with plots.figure_size(size):
        figures = plots.plot_result(farm), plots.plot_paths({f"{i} {'W' * 9 * i}": farm for i in range(9)})
    for figure in figures:
        assert_legends_are_clear(figure)
        assert figure.get_figwidth() == inches and not figure.get_suptitle()
        assert {(tick.get_size(), tick.get_name()) for tick in figure.axes[0].get_xticklabels()} == {(8, "STIXGeneral")}
    assert plots.plot_path(farm).get_suptitle()


def test_the_objectives_of_methods_differ_without_colour(farm):
    [axes] = plots.plot_objective({"one": farm, "other": farm}).axes
    assert np.array_equal(axes.lines[0].get_ydata(), farm.history.objective)
    one, other, *_ = axes.get_legend().legend_handles
    assert one.get_marker() != other.get_marker() and one.get_linestyle() != other.get_linestyle()
    with pytest.raises(uavfl.BadInput, match="expected results by name"):
        plots.plot_objective([farm])


def test_an_objective_with_a_cost_is_not_called_the_energy():
    result = uavfl.solve(uavfl.load("tdma", {"objective.time_weight": "1 mW"}))
    figure = plots.plot_objective({"it": result})
    assert figure.axes[0].get_ylabel() == "Objective (J)" and "objective" in plots.plot_path(result).get_suptitle()
