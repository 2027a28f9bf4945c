"""The `sweep` command, and a sweep's files and figures."""

import csv
import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from command_line import run
from scipy.io import loadmat

import uavfl
from uavfl.plots import plot_cdf, plot_sweep, save_figure
from uavfl.scenario import write_example

NAME = "=1+$\\x$;@é"


@pytest.fixture(scope="module")
def sweep():
    """The second scheme has no plan on some layouts at the shorter deadline."""
    vary, schemes = {"deadline.total": ["15 min", "1 h"]}, {NAME: {"learning.eta": "uniform(0.1, 0.9)"}}
    return uavfl.sweep("dang-shin", vary, overrides={"name": "-$^$"}, schemes=schemes, layouts=8)


def test_names_stay_text_in_a_spreadsheet_and_numbers_stay_exact(sweep, tmp_path):
    sweep.save(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        last = list(csv.DictReader(file))[-1]
    assert (last["scenario"], last["scheme"]) == ("'-$^$", "'=1+$\\x$;'@é")
    assert float(last["objective_j"]) == sweep.table.objective_j.iloc[-1]


def test_a_mat_file_holds_doubles_and_loads_back(sweep, tmp_path):
    sweep.save(tmp_path / "a.mat")
    struct = loadmat(tmp_path / "a.mat", mat_dtype=True)["sweep"][0, 0]
    assert {(column.dtype.name, column.shape) for column in struct} == {("float64", (32, 1)), ("object", (32, 1))}
    pd.testing.assert_frame_equal(uavfl.Sweep.load(tmp_path / "a.mat").table, sweep.table, check_exact=True)
    (tmp_path / "b.mat").write_bytes((tmp_path / "a.mat").read_bytes()[:900])
    with pytest.raises(uavfl.BadInput, match=r"b\.mat: not a readable"):
        uavfl.Sweep.load(tmp_path / "b.mat")


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="Octave is not installed")
def test_a_mat_file_survives_a_trip_through_octave(sweep, tmp_path):
    sweep.save(tmp_path / "a.mat")
    script = "load a.mat; sweep.objective_j /= 2; sweep.layout = int8(sweep.layout'); save -v7 b.mat sweep"
    subprocess.run(["octave-cli", "--norc", "--eval", script], cwd=tmp_path, timeout=60, capture_output=True)
    expected = sweep.table.assign(objective_j=sweep.table.objective_j / 2)
    pd.testing.assert_frame_equal(uavfl.Sweep.load(tmp_path / "b.mat").table, expected, check_exact=True)


def test_the_figure_shows_units_the_band_and_the_unsolved(sweep, tmp_path):
    figure, row = plot_sweep(sweep), sweep.summary().iloc[1]
    axes, strip = figure.axes
    assert 0 < row.infeasible < 8
    assert (strip.get_xlabel(), axes.get_ylabel()) == ("Deadline (min)", "Energy (J)")
    assert strip.lines[0].get_xydata().tolist() == [[15, 100 * row.infeasible / 8], [60, 0]]
    hollow = [line.get_xydata().tolist() for line in axes.lines if line.get_markerfacecolor() == "white"]
    assert hollow == [[], [[15, row.solved_mean_objective_j]]]
    assert axes.collections[1].get_paths()[0].vertices[:, 1].max() == row.solved_high_objective_j
    assert axes.get_legend().get_texts()[1].get_text() == NAME
    save_figure(figure, tmp_path / "a.png")  # Either name would raise here if it were read as mathematics.


def test_a_cdf_stops_short_by_the_share_without_a_plan(sweep):
    [axes], row = plot_cdf(sweep).axes, sweep.summary().iloc[1]
    assert [line.get_ydata()[-1] for line in axes.lines] == [1, row.optimal / 8, row.optimal / 8]
    assert f"{row.infeasible}/8 no plan" in axes.get_legend().get_texts()[1].get_text()


@pytest.mark.parametrize(
    ("key", "values", "label", "scale", "places"),
    [
        ("devices.max_power", "linear(0 dBm, 20 dBm, 3)", "Devices' power cap (dBm)", "linear", [0, 10, 20]),
        ("devices.max_power", "linear(10 mW, 30 mW, 3)", "Devices' power cap (mW)", "linear", [10, 20, 30]),
        ("radio.bandwidth", "log(1 MHz, 100 MHz, 3)", "Bandwidth (MHz)", "log", [1, 10, 100]),
        ("radio.access", "tdma, fdma", "Access", "linear", [0, 1]),
    ],
)
def test_an_axis_reads_as_its_values_were_meant(key, values, label, scale, places):
    [axes] = plot_sweep(uavfl.sweep("dang-shin", {key: values}), key).axes
    assert (axes.get_xlabel(), axes.get_xscale()) == (label, scale)
    assert np.allclose(axes.lines[0].get_xdata(), places)


def test_a_study_file_with_options_on_top_gives_tables_and_figures(tmp_path):
    write_example("dang-shin", tmp_path)
    (tmp_path / "dang-shin.toml").rename(tmp_path / "mine.toml")
    (tmp_path / "study.toml").write_text(
        'scenario = "mine.toml"\nlayouts = 9\nseed = 4\n[set]\nradio.access = "tdma"\n'
        '[vary]\ndeadline.total = "linear(20 min, 30 min, 2)"\n[schemes.drawn]\nlearning.eta = "uniform(0.6, 0.8)"\n'
    )
    out = tmp_path / "out"
    done = run("sweep", tmp_path / "study.toml", "--layouts", 2, "--scheme", "η=0.7: learning.eta=0.7", "--out", out)
    assert (done.exit_code, done.stderr) == (0, "") and "12 points: 12 optimal." in done.stdout
    expected = uavfl.sweep(
        tmp_path / "mine.toml",
        {"deadline.total": ["20 min", "30 min"]},
        overrides={"radio.access": "tdma"},
        schemes={"drawn": {"learning.eta": "uniform(0.6, 0.8)"}, "η=0.7": {"learning.eta": 0.7}},
        layouts=2,
        seed=4,
    )
    pd.testing.assert_frame_equal(uavfl.Sweep.load(out).table, expected.table)
    pd.testing.assert_frame_equal(pd.read_csv(out / "summary.csv"), expected.summary())
    assert f"{expected.summary().solved_mean_objective_j[0]:.5g} ±" in done.stdout
    assert r"\ensuremath{\eta}=0.7" in (out / "summary.tex").read_text()
    for name in ("energy", "excess", "cdf", "paths"):
        assert (out / f"{name}.pdf").read_bytes()[:4] == b"%PDF" and (out / f"{name}.png").read_bytes()[1:4] == b"PNG"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--vary", "deadline.total=1 min, 20 min"], 0, "1 optimal, 1 infeasible"),
        (["--vary", "deadline.total=1 min"], 3, "The first infeasible point"),
        (["--backend", "newton", "--backend", "broken"], 1, "1 optimal, 1 failed"),
        (["--backend", "interrupted"], 130, "a sweep can resume"),
        (["--backend", "tiny"], 2, "too large for tiny"),
        (["--vary", "deadline.total"], 2, "expected KEY=VALUES"),
        (["--vary", "learning.eta=0.5", "--vary", "learning.eta=0.6"], 2, "comes twice"),
    ],
)
def test_the_exit_status_tells_how_it_went(arguments, status, words, odd_backends):
    done = run("sweep", "dang-shin", *arguments)
    assert done.exit_code == status and words in done.output


def test_a_scenario_in_a_mat_file_is_not_taken_for_a_study(tmp_path):
    uavfl.load("tdma").save(tmp_path / "case.mat")
    done = run("sweep", tmp_path / "case.mat")
    assert done.exit_code == 0 and "5.8063 J" in done.output


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('scenario = "farm"\nlayout = 3', "did you mean layouts"),
        ("layouts = 3", "expected a line such as scenario"),
        ('scenario = "farm"\nvary = 3', "expected a table"),
        ('scenario = "farm"\nschemes = 3', "schemes: expected names"),
        ('scenario = "farm"\n[schemes]\na = 3', "scheme a: expected a mapping"),
    ],
)
def test_a_bad_study_file_is_refused(text, words, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    done = run("sweep", tmp_path / "study.toml")
    assert done.exit_code == 2 and words in done.stderr


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_bar_shows_only_on_a_terminal(is_terminal, monkeypatch):
    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stderr", Stream())
    uavfl.sweep("dang-shin", layouts=3, progress=True)
    assert ("0/3" in sys.stderr.getvalue()) == is_terminal
