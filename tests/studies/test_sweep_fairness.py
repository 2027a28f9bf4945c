"""Baselines that can be compared, and the marks on those that cannot."""

import pickle
import shutil
import subprocess

import numpy as np
import pytest
from small_mission import mission

import uavfl
from uavfl.plots import plot_cdf, plot_pareto, plot_paths, plot_sweep
from uavfl.studies.design import design_of, sampling_of
from uavfl.studies.latex_table import latex_summary
from uavfl.studies.placements import fly_hover_fly
from uavfl.studies.report import sweep_summary
from uavfl.studies.schemes import schemes_of


@pytest.fixture(scope="module")
def farm():
    return uavfl.sweep("farm", schemes=["hover-centre", "fly-hover-fly"])


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_the_scheme_that_beats_the_optimum_is_marked_everywhere(farm):
    best, hovering, fair = farm.table.objective_j
    assert hovering < best < fair
    assert farm.caveats == {"hover-centre": "easier problem: it relaxes uav.start, uav.end"}
    assert list(farm.summary().caveat) == ["", farm.caveats["hover-centre"], ""]
    assert "% (easier problem)" in sweep_summary(farm)
    assert r"hover-centre\dag{} &" in latex_summary(farm) and "solves an easier problem" in latex_summary(farm)
    assert "hover-centre (easier problem)" in set(legend(plot_cdf(farm))) & set(legend(plot_paths(farm)))
    assert plot_sweep(farm).axes[0].get_xticklabels()[1].get_text() == "hover-centre\n(easier problem)"


@pytest.mark.parametrize(
    ("scenario", "scheme", "mark"),
    [
        ("dang-shin", "hover-random; max-cpu; max-power; learning.eta=uniform(0.5, 0.6)", ""),
        ("dang-shin", "deadline.total=900 s; deadline.round=5 min; uav.altitude=60 m; radio.noise=-70 dBm", ""),
        (
            "dang-shin",
            "uav.altitude=20 m; deadline.total=1 h",
            "easier problem: it relaxes deadline.total, uav.altitude",
        ),
        ("dang-shin", "devices.max_cpu=uniform(0.2 GHz, 0.5001 GHz)", "easier problem: it relaxes devices.max_cpu"),
        ("dang-shin", "area.size=", "easier problem: it relaxes area.size"),
        ("dang-shin", "radio.access=tdma", "different problem: it changes radio.access"),
        ("farm", "straight-path", ""),
        ("farm", "uav.max_step=1 km; learning.upload=1 kB", "easier problem: it relaxes uav.max_step, learning.upload"),
        ("orchard", "radio.shares=equal; fly-hover-fly", ""),
        ("orchard", "learning.whole=false", "easier problem: it relaxes learning.whole"),
        (mission(), "no_fly=", "easier problem: it relaxes no_fly"),
    ],
)
def test_only_a_restriction_goes_unmarked(scenario, scheme, mark):
    design = design_of(uavfl.load(scenario), {}, schemes_of({"it": scheme}), {None: {}}, sampling_of(None, 1, 0))
    assert design.caveats == ["", mark]


def test_fly_hover_fly_keeps_the_ends_and_the_steps_and_stays_as_long_as_it_can():
    random, farm, reached = np.random.default_rng(0), uavfl.load("farm"), 0
    for _ in range(60):
        ends, slots = random.uniform(0, 2000, (2, 2)), int(random.integers(1, 12))
        step = np.linalg.norm(ends[0] - ends[1]) / (slots + 1) * random.choice([1, 1.1, 2, 4])
        changes = {f"uav.{name}": [f"{at} m" for at in end] for name, end in zip(("start", "end"), ends, strict=True)}
        path = np.array(
            fly_hover_fly(uavfl.load(farm, changes | {"uav.slots": slots, "uav.max_step": f"{step} m"}), None)
        )
        assert np.linalg.norm(np.diff([ends[0], *path[:, :2], ends[1]], axis=0), axis=1).max() <= step * (1 + 1e-7)
        stays = slots + 2 - np.ceil(np.linalg.norm(ends - 1000, axis=1) / step).sum()
        assert np.isclose(path, (1000, 1000, 80)).all(axis=1).sum() == max(stays, 0)
        reached += stays > 0
    assert 10 < reached < 50


def test_a_row_gives_its_scenario_and_result_and_the_map_needs_no_solve(farm, monkeypatch):
    result = farm.result(2)
    assert result.objective == pytest.approx(farm.table.objective_j[2]) and result.binding
    assert np.array_equal(farm.scenario(2).uav.path, result.plan.uav_m)
    monkeypatch.setattr(type(farm.points), "result", None)
    assert np.array_equal(plot_paths(farm).axes[0].lines[4].get_xydata()[1:-1], result.plan.uav_m[:, :2])
    with pytest.raises(uavfl.BadInput, match="row: expected"):
        farm.scenario(3)
    with pytest.raises(uavfl.BadInput, match="only the answer of"):
        pickle.loads(pickle.dumps(farm)).scenario(0)


def test_a_front_needs_no_deadline():
    weights, free = {"objective.time_weight": "1 W, 1 mW, 30 mW"}, {"deadline.total": None}
    sweep = uavfl.sweep("tdma", weights, overrides=free)
    [axes], rows = plot_pareto(sweep).axes, sweep.table.iloc[[1, 2, 0]]
    times, energies = axes.lines[0].get_data()
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Elapsed time (min)", "Energy (J)")
    assert np.allclose([60 * times, energies], [rows.elapsed_s, rows.training_j + rows.upload_j])
    assert (np.diff(times) < 0).all() and (np.diff(energies) > 0).all()
    with pytest.raises(uavfl.BadInput, match=r"time_weight=0 W: .*no minimum exists"):
        uavfl.sweep("tdma", {"objective.time_weight": "1 W, 0 W"}, overrides=free)


def test_an_edited_table_is_kept(tmp_path):
    uavfl.sweep("tdma", out=tmp_path)
    uavfl.sweep("tdma", out=tmp_path)
    assert "$5.806$" in (tmp_path / "summary.tex").read_text()
    (tmp_path / "summary.tex").write_text("mine")
    with pytest.warns(UserWarning, match="was kept"):
        uavfl.sweep("tdma", out=tmp_path)
    assert (tmp_path / "summary.tex").read_text() == "mine"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is not installed")
def test_tables_compile_within_their_columns(farm, tmp_path):
    vary = {"deadline.total": "1 min, 20 min", "devices.capacitance": "1e-28, 2.5e-28", "radio.access": "tdma, fdma"}
    wide = uavfl.sweep("tdma", vary, overrides={"name": "%^"}, schemes={r"[\undefined & η_#" * 3: "max-cpu"}, layouts=2)
    coded = uavfl.sweep("tdma", schemes={"Наибольшая": "max-cpu"})
    tables = latex_summary(farm) + latex_summary(wide) + latex_summary(coded)
    assert r"\begin{table*}" in tables and r"$2.5 \times 10^{-28}$" in tables and "$0/2$" in tables
    page = rf"\documentclass[journal]{{IEEEtran}}\usepackage{{booktabs}}\begin{{document}}x{tables}\end{{document}}"
    (tmp_path / "a.tex").write_text(page, encoding="ascii")
    done = subprocess.run(
        ["pdflatex", "-draftmode", "-interaction=nonstopmode", "a"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout
