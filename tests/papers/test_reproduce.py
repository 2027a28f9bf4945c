"""The papers' baselines, and `uavfl reproduce` on a cut-down paper. `.ci/run` runs both papers in full."""

import base64
import re
import shutil
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from command_line import run
from digits import write_folder

import uavfl
from uavfl.extend import SLOT, Model, part
from uavfl.learning import al_zami, datasets
from uavfl.papers import drawing, reproduction
from uavfl.papers.claims.file import bundled_papers, read_paper
from uavfl.papers.figures import FIGURES, PaperFigure
from uavfl.papers.marks import mark_published
from uavfl.studies.baselines import random_eta

SMALL = """
title = "<script>A & B</script>"
findings = ["It <i>starts</i> at {start}."]

[experiments.steps]
run = "iterations"
assumes = "Three <b>steps</b>."
scenario = "dang-shin"
schemes = { IV = "dang-shin-IV" }
backend = "dang-shin-3"
options = { max_iterations = 3 }
start = { x = "20 m", y = "30 m", z = "100 m", power = "0.1 W", cpu = "0.5 GHz", eta = 0.5 }

[experiments.path]
run = "waypoints"
scenario = "al-zami"
schemes = { "=free" = "optimised", line = "al-zami-fixed-path" }

[experiments.band]
scenario = "dang-shin"
layouts = 3
schemes = { II = "dang-shin-II", IV = "dang-shin-IV" }
vary = { "radio.bandwidth" = ["0.5 MHz", "1 MHz"] }

[claims.start]
place = "Fig. 1, Table 9"
says = "It starts at <i>100 m</i>."
published = "100 m"
experiment = "steps"
column = "uav_z_m"
at = { iteration = 0 }
ours = "100 m"

[claims.elsewhere]
place = "Section 2"
says = "It flies."
published = 1
unchecked = "Not modelled."
"""
SMALL_FIGURES = (
    PaperFigure("1", "Down", "steps", partial(drawing.descent, scheme="IV")),
    PaperFigure("2", "Steps", "steps", drawing.convergence),
    PaperFigure("3", "Paths", "path", drawing.paths),
    PaperFigure("4", "Means", "band", drawing.means),
    PaperFigure("5", "Spread", "band", drawing.distribution),
)


def use_paper(patch, folder, text, drawn):
    (folder / "small.toml").write_text(text, encoding="utf-8")
    patch.setattr(reproduction, "bundled_papers", lambda: {"small": folder / "small.toml"})
    patch.setattr(reproduction, "FIGURES", {"small": drawn})


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch:
        use_paper(patch, folder, SMALL, SMALL_FIGURES)
        return uavfl.reproduce("small", folder / "out")


def test_each_figure_has_its_files_and_its_data(made):
    folder = made.report.parent
    assert (len(made.files), set(folder.glob("[!.]*"))) == (15, {made.report, *made.files})
    descent, steps, paths, means, spread = (pd.read_csv(folder / f"figure-{n}.csv") for n in range(1, 6))
    assert descent["point"].value_counts().to_dict() == {"iteration": 4, "device": 20}
    assert descent.loc[0, ["x_m", "y_m", "z_m"]].tolist() == pytest.approx([20, 30, 100])
    assert steps["objective_j"].is_monotonic_decreasing
    assert steps["optimum_j"].tolist() == pytest.approx([55.9958] * 4)
    assert paths.loc[paths["scheme"] == "line", "x_m"].tolist() == pytest.approx(np.arange(1, 6) * 70 / 6)
    assert paths.loc[0, "scheme"] == "'=free"
    by_hand = spread.groupby(["scheme", "radio_bandwidth_hz"])["objective_j"].mean()
    assert means["solved_mean_objective_j"].tolist() == pytest.approx(by_hand.tolist())


def test_the_report_stands_alone_and_keeps_text_as_text(made):
    page = made.report.read_text(encoding="utf-8")
    addresses = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert sorted(base64.b64decode(it.split("base64,")[1]) for it in addresses) == sorted(
        file.read_bytes() for file in made.files
    )
    assert not re.search("<script|<i>|<b>steps", page)
    order = [
        "It &lt;i&gt;starts&lt;/i&gt; at 100 m.",
        "Figure 1.",
        "Three &lt;b&gt;",
        "It starts at",
        ">reproduced</td>",
        "Figure 2.",
        "Other claims",
        "It flies.",
    ]
    assert [page.index(text) for text in order] == sorted(page.index(text) for text in order)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(params=["with checksums", "from before checksums"])
def used(request, made, tmp_path, monkeypatch):
    """A folder that holds a reproduction of `small`."""
    use_paper(monkeypatch, tmp_path, SMALL, SMALL_FIGURES[:1])
    hidden = shutil.ignore_patterns(".*") if request.param == "from before checksums" else None
    return shutil.copytree(made.report.parent, tmp_path / "out", ignore=hidden)


def test_the_same_reproduction_runs_again_in_its_folder(used):
    (used / "notes.txt").write_text("mine")
    before = files_in(used)
    assert run("reproduce", "small", "--out", used).exit_code == 0
    after = files_in(used)
    assert b"Figure 2." in before["report.html"]
    assert b"Figure 2." not in after["report.html"]
    assert after["notes.txt"] == b"mine"
    had_checksums = ".uavfl-reproduce-small" in before
    assert after.get("report-earlier.html") == (None if had_checksums else before["report.html"])
    assert run("reproduce", "small", "--out", used).exit_code == 0


@pytest.mark.parametrize("fault", ["edited figure", "own report", "other paper"])
def test_other_results_are_refused_before_any_work(used, fault, monkeypatch):
    paper, name = ("other" if fault == "other paper" else "small"), "figure-1.csv"
    text = SMALL.replace("A & B", "C") if fault == "other paper" else SMALL
    (file := used.parent / f"{paper}.toml").write_text(text)
    monkeypatch.setattr(reproduction, "bundled_papers", lambda: {paper: file})
    monkeypatch.setattr(
        reproduction, "FIGURES", {paper: [SMALL_FIGURES[0]._replace(draw=lambda _: pytest.fail("drawn"))]}
    )
    if fault != "other paper":
        name = "report.html" if fault == "own report" else name
        (used / name).write_text("mine")
    before = files_in(used)
    done = run("reproduce", paper, "--out", used)
    assert (done.exit_code, name in done.stderr, "would replace" in done.stderr) == (2, True, True)
    assert files_in(used) == before


@pytest.mark.parametrize(("stored", "exit_code"), [("100 m", 0), ("90 m", 1)])
def test_the_command_fails_on_a_change_but_still_reports(tmp_path, monkeypatch, stored, exit_code):
    use_paper(monkeypatch, tmp_path, SMALL.replace('ours = "100 m"', f'ours = "{stored}"'), ())
    done = run("reproduce", "small", "--out", tmp_path / "out")
    assert (done.exit_code, "2 claims (reproduced: 1, not checked: 1)" in done.stdout) == (exit_code, True)
    assert ("CHANGED" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")) == bool(exit_code)


@pytest.mark.parametrize(
    ("paper", "out", "words"),
    [("dangshin", "out", "did you mean dang-shin?"), ("al-zami", "file", "cannot be written")],
)
def test_bad_arguments(tmp_path, paper, out, words):
    (tmp_path / "file").touch()
    done = run("reproduce", paper, "--out", tmp_path / out)
    assert (done.exit_code, words in done.stderr) == (2, True)


TRAINED = """
[experiments.learning]
run = "learning"
rounds = 2
proof = "direct"
mnist = "digits"
fashion = "digits"

[readings.boosted]
unprinted = "the attack's strength"
label = "boosted"
instead = { flip = "boosted" }
"""


def test_learning_trains_once_for_the_figures_and_every_bundled_claim(tmp_path, monkeypatch):
    (tmp_path / "digits").mkdir()
    write_folder(tmp_path / "digits")
    claims = (
        "[claims.fashion-defended]"
        + bundled_papers()["al-zami"].read_text("utf-8").split("[claims.fashion-defended]")[1]
    )
    use_paper(monkeypatch, tmp_path, TRAINED + claims, FIGURES["al-zami"][6:7])
    found, real = [], al_zami.learning_figures
    monkeypatch.setattr(al_zami, "learning_figures", lambda **given: found.append(real(**given)) or found[-1])

    quick = uavfl.reproduce("small", tmp_path / "quick")
    assert (found, quick.files, {it.verdict for it in quick.claims}) == ([], [], {"not checked"})
    assert "add --learning to train for 29 more claims" in run("check", tmp_path / "small.toml").stdout

    made = uavfl.reproduce("small", tmp_path / "out", learning=True)
    [values], judged = [it.values for it in found], {it.claim.name: it for it in made.claims}
    assert {file.stem for file in made.files} == {"figure-9"}
    flipped = pd.read_csv(tmp_path / "out" / "figure-9.csv").query("run == 'flip: plain'")["accuracy"]
    assert judged["mnist-undefended"].ours == f"{100 * flipped.mean():.1f} %"
    assert f"boosted: {100 * values['mnist.boosted.accuracy']:.1f} %" in judged["mnist-undefended"].grounds
    assert judged["added-upload"].ours == f"{(values['upload_bytes'] - values['float32_bytes']) / 1e3:.1f} kB"
    assert (judged["proof-rejects-poison"].ours, judged["proof-rejects-poison"].verdict) == ("1", "not reproducible")

    # Two rounds fall short of what is stored for a hundred.
    monkeypatch.setattr(al_zami, "learning_figures", lambda **_: found[0])
    done = run("check", tmp_path / "small.toml", "--learning")
    assert done.exit_code == 1
    assert re.search(r"FAILED +small/mnist-defended\s", done.stdout)
    assert re.search(r"same +small/mnist-before\s", done.stdout)


@pytest.mark.parametrize("command", ["check", "reproduce"])
@pytest.mark.parametrize(
    ("paper", "missing", "words"),
    [
        ("dang-shin", None, "leave out --learning"),
        ("al-zami", None, "apt install dataset-fashion-mnist"),
        ("al-zami", "mlxtend", 'pip install ".[learn]"'),
        ("al-zami", "groth16py", 'pip install ".[zk]"'),
    ],
)
def test_learning_is_refused_before_any_work(tmp_path, monkeypatch, command, paper, missing, words):
    monkeypatch.setattr(datasets, "FASHION_FOLDER", tmp_path / "absent")
    if missing:
        monkeypatch.setitem(sys.modules, missing, None)
    if missing == "mlxtend":
        monkeypatch.setattr(datasets, "_mnist_subset", datasets._mnist_subset.__wrapped__)
    if missing == "groth16py":
        for name in [name for name in sys.modules if name.startswith("uavfl.zkfed")]:
            monkeypatch.delitem(sys.modules, name)
    done = run(command, paper, "--learning", *["--out", tmp_path / "out"] * (command == "reproduce"))
    assert (done.exit_code, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert words in done.stderr


@pytest.mark.parametrize("name", bundled_papers())
def test_a_figure_states_its_assumptions_and_shares_its_numbers_with_its_claims(name):
    paper = read_paper(bundled_papers()[name])
    for figure in FIGURES[name]:
        assert paper.experiments[figure.experiment].assumes
        judged_on = {it.probes[0].experiment.name for it in paper.claims if it.probes and figure.stands_beside(it)}
        assert judged_on <= {figure.experiment}


def test_published_values_are_drawn_in_the_units_of_the_axes(tmp_path):
    claim = '[claims.{}]\nplace = "Fig. 4"\nsays = ""\nexperiment = "band"\n'
    claim += 'at = {{ "radio.bandwidth" = "{}" }}\nof = "IV"\n'
    text = claim.format("value", "last") + 'published = "0.07 kJ"\n'
    text += claim.format("saving", "500 kHz") + 'published = "20 %"\nmeasure = "saving"\nagainst = "II"\n'
    (tmp_path / "small.toml").write_text(SMALL + text, encoding="utf-8")
    paper, entry = read_paper(tmp_path / "small.toml"), SMALL_FIGURES[3]._replace(along="radio.bandwidth")
    data, figure = entry.draw(paper.experiments["band"])
    (narrow, wide), other = figure.axes[0].lines[0].get_xdata(), data["solved_mean_objective_j"].iloc[0]
    mark_published(figure, entry, paper.claims)
    marks = np.vstack([line.get_xydata() for line in figure.axes[0].lines[-2:]])
    assert marks == pytest.approx(np.array([[wide, 70], [narrow, 0.8 * other]]))
    assert [it.get_text() for it in figure.legends[-1].get_texts()] == ["IV: 0.07 kJ", "IV: 20 % below our II"]


def test_dang_and_shins_baselines_share_their_draws_and_nest():
    names = [f"dang-shin-{number}" for number in ("I", "II", "III", "IV")]
    table = uavfl.sweep("dang-shin", layouts=20, schemes=names, jobs=1).table
    assert set(table["status"]) == {"optimal"}
    one, two, three, four = (table[table["scheme"] == name].set_index("layout") for name in names)
    assert one["eta"].tolist() == three["eta"].tolist()
    assert one["uav_x_m"].tolist() == two["uav_x_m"].tolist()
    assert min(one["eta"].std(), one["uav_x_m"].std() / 200) > 0.1
    for freer, pinned in ((two, one), (three, one), (four, two), (four, three)):
        assert (freer["objective_j"] < pinned["objective_j"]).all()


class End:
    def __init__(self, pick):
        self.uniform = pick


@pytest.mark.parametrize(
    "options",
    [
        {"radio.access": "shared"},
        {"radio.access": "tdma"},
        {"radio.access": "fdma"},
        {"radio.access": "fdma", "radio.shares": "free", "radio.environment": "urban"},
        {"radio.cancellation": True},
        {"radio.fading": "rayleigh", "radio.outage": 0.3},
        {"learning.download": "2 MB", "uav.max_power": "1 W"},
        {"learning.overhead_time": "60 s"},
        {"deadline.round": "300 s"},
    ],
    ids=lambda options: "+".join(map(str, options.values())),
)
def test_a_random_eta_spans_what_the_solver_finds_feasible(options):
    scenario = uavfl.load("dang-shin", options | {"uav.position": ["0 m", "0 m", "100 m"]})
    low, high = (random_eta(scenario, End(pick)) for pick in (min, max))
    results = uavfl.solve_many(
        uavfl.load(scenario, {"learning.eta": eta}) for eta in (low - 0.01, low, high, high + 0.003)
    )
    assert [result.plan is not None for result in results] == [False, True, True, False]


def test_a_random_eta_keeps_the_range_of_the_claims():
    assert [random_eta(uavfl.load("dang-shin"), End(pick)) for pick in (min, max)] == pytest.approx([0.19, 0.916])


def test_a_random_eta_follows_a_users_model():
    class Slow(Model):
        @part
        def training_time(self):
            return super().training_time * self.given("custom.slowdown", SLOT)

    slow = uavfl.load("dang-shin", {"uav.slots": 2, "custom.slowdown": [1, 1.5]}, model=Slow)
    alike = uavfl.load("dang-shin", {"learning.local_factor": 4 * 1.25})
    assert random_eta(slow, End(min)) == random_eta(alike, End(min)) > 0.2


def test_al_zamis_baselines():
    names = [f"al-zami-{name}" for name in ("fixed-path", "fixed-devices", "julra", "ao")]
    rows = uavfl.sweep("al-zami", schemes=names, jobs=1).table.set_index("scheme")
    assert rows.loc["al-zami-fixed-path", ["uav_x_m", "uav_y_m"]].tolist() == pytest.approx([35, 35])
    # 5 devices, 5 rounds and 1.68e11 cycles, at 1 GHz.
    assert rows.loc["al-zami-fixed-devices", "training_j"] == pytest.approx(25 * 1e-28 * 1.68e11 * 1e18)
    hovering = {"uav.slots": 1, "uav.start": None, "uav.end": None, "uav.max_step": None}
    for name, changes in (
        ("julra", {"radio.access": "tdma", "devices.min_power": "50 W"}),
        ("ao", {"radio.access": "shared"}),
    ):
        alone = uavfl.solve(uavfl.load("al-zami", hovering | changes)).objective
        assert rows.loc[f"al-zami-{name}", "objective_j"] == pytest.approx(alone)
    assert "needs learning.local_factor" in run("sweep", "al-zami", "--scheme", "dang-shin-III").stderr


def test_the_re_plans_are_drawn_in_the_time_that_is_judged():
    rounds = {"round": [1, 2], "way": "twin", "seed": 0, "replan_s": 9.0, "replan_cpu_s": [0.01, 0.02]}
    table = pd.DataFrame(rounds | {"energy_j": 1.0, "missed_deadlines": 0, "round_s": 5.0})
    table = table.assign(round_deadline_s=6.0, total_deadline_s=20.0)
    _, figure = drawing.missions(SimpleNamespace(table=lambda: table.set_index("round")))
    assert list(figure.axes[2].lines[0].get_ydata()) == pytest.approx([10, 20])
