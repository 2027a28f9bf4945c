"""`uavfl solve` and `uavfl examples`, and how any command ends."""

import errno
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import run, run_process

import uavfl
from uavfl.cli import COMMANDS
from uavfl.scenario import example_names

pytestmark = pytest.mark.usefixtures("empty_folder", "odd_backends")


def rows_of(text):
    return dict(re.split(r"\s{2,}", line.strip(), maxsplit=1) for line in text.splitlines())


def test_summary_shows_derived_values_in_readable_units():
    done = run("solve", "dang-shin")
    rows = rows_of(done.stdout)
    assert done.exit_code == 0
    assert rows["Status"].startswith("optimal")
    assert rows["Energy"] == "55.9958 J"
    assert rows["Learning"] == "4.119 rounds of 1.605 local iterations, eta 0.7572"
    assert rows["UAV position"] == "(92.2, 108.4) m"
    assert rows["Time per round"] == "4.05 min"  # 1000 s over 4.119 rounds
    assert (rows["Uplink SINR"], rows["Uplink rate"]) == ("-12.9 dB", "36.1 kbit/s")  # 0.5 MHz · log2(1 + SINR)


def test_summary_does_not_grow_with_the_scenario():
    crowd = ["devices.file=", "devices.count=2000", "devices.seed=1", "radio.bandwidth=50MHz"]
    large = run("solve", "pinned", *(f"--set={setting}" for setting in crowd)).stdout
    assert "2,000 devices" in large
    assert len(large.splitlines()) == len(run("solve", "pinned").stdout.splitlines())
    assert len(large) < 1000


def test_summary_says_when_ipopt_took_over():
    rows = rows_of(run("solve", "pinned", "--option", "max_iterations=1").stdout)
    assert "ipopt took over" in rows["Status"]
    assert rows["Backend"].startswith("ipopt")


def test_saved_result_is_the_printed_one_and_serves_as_a_start():
    done = run("solve", "tdma", "--json", "--out", "new/folder/result.json", "--plot", "plan.svg")
    assert json.loads(done.stdout) == uavfl.Result.load("new/folder/result.json").to_dict()
    assert "<svg" in Path("plan.svg").read_text(encoding="utf-8")
    again = json.loads(run("solve", "tdma", "--json", "--start", "new/folder/result.json").stdout)
    assert (again["starts"], again["objective_j"]) == (1, pytest.approx(5.806299, rel=1e-6))


@pytest.mark.parametrize(
    ("arguments", "status", "exit_code", "words"),
    [
        (["dang-shin-10-devices"], "infeasible", 3, "deadline.total, devices.max_cpu"),
        (["pinned", "--set", "deadline.total=1 s"], "infeasible", 3, "deadline.total"),
        (["pinned", "--backend", "broken"], "failed", 1, "on purpose"),
    ],
)
def test_no_plan(arguments, status, exit_code, words):
    as_text, as_json = run("solve", *arguments), run("solve", *arguments, "--json", "--plot", "plan.png")
    assert as_text.exit_code == as_json.exit_code == exit_code
    assert words in as_text.stdout
    assert json.loads(as_json.stdout)["status"] == status
    assert "plan.png was not written" in as_json.stderr
    assert not list(Path().iterdir())


def test_a_solvers_display_stays_out_of_the_json(capfd):
    done = run("solve", "pinned", "--backend", "chatty", "--json")
    assert json.loads(done.stdout)["status"] == "optimal"
    assert "progress from Python" in done.stderr
    from_c = capfd.readouterr()
    assert (from_c.out, "progress from C" in from_c.err) == ("", True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["solve", "frm"], "did you mean farm?"),
        (["solve", "farm", "--backend", "newtn"], "did you mean newton?"),
        (["solve", "farm", "--backend", "tiny"], "too large for tiny"),
        (["solve", "farm", "--set", "deadline.total=20"], "deadline.total"),
        (["solve", "farm", "--set", "deadline.total"], "--set: expected KEY=VALUE"),
        (["solve", "farm", "--option", "tolerance"], "--option: expected NAME=VALUE"),
        (["solve", "farm", "--option", "tolerence=1e-6"], "did you mean tolerance?"),
        (["solve", "farm", "--start", "absent.json"], "absent.json: cannot read the file"),
        (["solve"], "Missing argument"),
        (["solv"], "No such command"),
        (["examples", "frm"], "did you mean farm?"),
        (["examples", "--to", "here"], "--to needs the name"),
    ],
)
def test_bad_input(arguments, words):
    done = run(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert words in done.stderr


@pytest.mark.parametrize(
    "target", ["--plot=plan.docx", "--plot=plan", "--plot=file/plan.png", "--out=file/a.json", "--out=farm.toml"]
)
def test_bad_output_is_refused_before_the_solve(target):
    Path("file").touch()
    # Had this backend been reached, the status would be 130.
    done = run("solve", "pinned", "--backend", "interrupted", target)
    assert done.exit_code == 2
    assert target.partition("=")[2] in done.stderr


def test_ctrl_c_is_quiet_and_keeps_an_earlier_file():
    Path("result.json").write_text("earlier")
    done = run("solve", "pinned", "--backend", "interrupted", "--out", "result.json")
    assert (done.exit_code, done.output) == (130, "")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"result.json": "earlier"}


def test_a_disk_that_fills_does_not_cost_the_answer(monkeypatch):
    def half_written(path, text, encoding):
        path.write_bytes(b"{")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", half_written)
    done = run("solve", "pinned", "--out", "result.json")
    assert done.exit_code == 2
    assert "102.7432 J" in done.stdout
    assert "No space left" in done.stderr
    assert not list(Path().iterdir())


def test_an_unforeseen_error_is_one_line(monkeypatch):
    monkeypatch.setattr("uavfl.cli.solve.load", lambda *arguments, model: 1 / 0)
    done = run("solve", "farm")
    assert (done.exit_code, len(done.stderr.splitlines())) == (1, 1)
    assert "ZeroDivisionError" in done.stderr


def test_a_closed_pipe_is_quiet_and_the_result_is_saved():
    reader, writer = os.pipe()
    os.close(reader)
    done = run_process("solve", "pinned", "--out", "result.json", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
    assert uavfl.Result.load("result.json").status == "optimal"


def test_an_ascii_terminal():
    done = run_process("solve", "dang-shin", "--set", "name=Huế", environment={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0
    assert rb"Hu\u1ebf" in done.stdout
    assert b"75.5 uW to 275 uW" in done.stdout


def test_a_plain_solve_imports_nothing_heavy():
    script = "import atexit, sys, uavfl.cli; atexit.register(lambda: print(*sys.modules)); uavfl.cli.main()"
    done = subprocess.run([sys.executable, "-c", script, "solve", "farm"], capture_output=True, text=True, check=True)
    imported = set(done.stdout.splitlines()[-1].split())
    assert "numpy" in imported
    assert not imported & {"matplotlib", "scipy", "cvxpy", "pyomo", "casadi", "openpyxl", "joblib"}
    assert not imported & {"importlib.metadata", "charset_normalizer", "concurrent.futures"}


def test_examples_are_listed_and_written_out():
    assert list(rows_of(run("examples").stdout)) == example_names()
    assert run("examples", "pinned", "--to", "my case").exit_code == 0
    assert rows_of(run("solve", "my case/pinned.toml").stdout)["Energy"] == "102.7432 J"


def test_version_and_help():
    assert run("--version").stdout == f"uavfl {uavfl.__version__}\n"
    assert all(f"\n  {name} " in run("--help").stdout for name in COMMANDS)


def test_every_public_name_loads():
    assert all(getattr(uavfl, name) for name in uavfl.__all__)
    assert not hasattr(uavfl, "absent")
