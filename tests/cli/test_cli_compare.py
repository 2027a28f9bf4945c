"""`uavfl compare` and `uavfl.compare`."""

import json

import pytest
from command_line import run

import uavfl
from uavfl.api.comparison import chosen_backends


def compare(scenario, backends, *more):
    return run("compare", scenario, *(f"--backend={name}" for name in backends), *more)


def test_all_backends_by_default():
    assert chosen_backends(None) == ["newton", "ipopt", "sca", "slsqp"]


def test_gaps_are_to_the_best():
    comparison = uavfl.compare(uavfl.load("pinned"), ["slsqp", "newton", "slsqp"])
    objectives = [entry.result.objective for entry in comparison.entries]
    assert [entry.backend for entry in comparison.entries] == ["slsqp", "newton"]
    assert comparison.best == min(objectives) == pytest.approx(102.74316, rel=1e-5)
    assert [comparison.gap(entry) for entry in comparison.entries] == [x / min(objectives) - 1 for x in objectives]


def test_a_failure_and_a_refusal_are_rows(tmp_path, odd_backends):
    done = compare("pinned", ["broken", "tiny", "newton"], "--plot", tmp_path / "plot.png")
    rows = [line.split()[:3] for line in done.stdout.splitlines()[1:4]]
    assert done.exit_code == 0
    assert rows == [["broken", "failed", "-"], ["tiny", "refused", "-"], ["newton", "optimal", "102.7432"]]
    assert "on purpose" in done.stdout
    assert "it takes nothing" in done.stdout
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("scenario", "backends", "status", "exit_code"),
    [
        ("pinned", ["newton"], "optimal", 0),
        ("pinned", ["broken", "tiny"], "failed", 1),
        ("pinned", ["tiny"], "refused", 2),
        ("dang-shin-10-devices", ["tiny", "newton"], "infeasible", 3),
    ],
)
def test_json_and_exit_status(scenario, backends, status, exit_code, odd_backends):
    done = compare(scenario, backends, "--json")
    answer = json.loads(done.stdout)
    assert (done.exit_code, answer["status"]) == (exit_code, status)
    assert [row["backend"] for row in answer["backends"]] == backends


def test_ctrl_c_shows_what_was_finished(odd_backends):
    done = compare("pinned", ["newton", "interrupted"])
    assert (done.exit_code, done.stderr) == (130, "")
    assert "102.7432 J" in done.stdout


def test_bad_input():
    done = compare("pinned", ["newton", "ipop"])
    assert (done.exit_code, done.stdout) == (2, "")
    with pytest.raises(uavfl.BadInput, match="expected a scenario"):
        uavfl.compare("pinned")


def test_an_option_goes_to_the_backends_that_take_it_and_the_objective_has_its_unit(tmp_path):
    command = "compare", "tdma", "--set", "objective.minimise=time", "--backend", "newton", "--backend", "slsqp"
    done = run(*command, "--option", "MaxIterations=77", "--plot-objective", tmp_path / "a.svg", "--json")
    answer = json.loads(done.stdout)
    assert [entry["result"]["options"].get("MaxIterations") for entry in answer["backends"]] == [None, 77]
    assert answer["objective_s"] > 0 and "Time (min)" in (tmp_path / "a.svg").read_text()
    assert "unknown option 'extrapolate'" in run(*command, "--option", "extrapolate=false").stderr
