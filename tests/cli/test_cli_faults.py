"""A disk that fills, and the slips of a newcomer, through the command line."""

import errno
import os
import re
import resource
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from command_line import COMMAND, run

import uavfl
from uavfl.plots import plot_cdf, plot_sweep
from uavfl.scenario import example_names
from uavfl.scenario.checks import input_checks

pytestmark = pytest.mark.usefixtures("empty_folder")


def fail_to_place(monkeypatch, name):
    replace = Path.replace

    def refuse(draft, target):
        if target.name == name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", refuse)


def test_a_pdf_that_does_not_fit_names_the_cause():
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    command = [*COMMAND, "solve", "pinned", "--plot", "plan.pdf"]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # Python would keep bytecode that was cut short.
    done = subprocess.run(command, preexec_fn=limit_files, env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "102.7432 J" in done.stdout) == (2, True)
    assert "plan.pdf: cannot be written: File too large" in done.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("command", "lost", "kept"),
    [
        ("solve pinned --out a.json --plot a.svg", "a.json", "a.svg"),
        ("twin tdma --record a.jsonl --out a.json", "a.jsonl", "a.json"),
    ],
)
def test_one_file_that_fails_costs_neither_the_other_nor_the_answer(monkeypatch, command, lost, kept):
    fail_to_place(monkeypatch, lost)
    done = run(*command.split())
    assert (done.exit_code, done.stderr) == (2, f"uavfl: {lost}: cannot be written: No space left on device\n")
    assert " J" in done.stdout
    assert [path.name for path in Path().iterdir()] == [kept]


@pytest.mark.parametrize(
    ("command", "lost", "said"),
    [
        ("export tdma --matlab out", ".uavfl-export", "No space left"),
        ("export tdma --matlab out", "uavfl_data.mat", "No space left"),
        ("examples farm --to out", "farm.csv", "farm.csv: cannot be written"),
        ("sweep tdma --out out", "results.mat", "run the same command again to resume"),
    ],
)
def test_the_same_command_works_once_there_is_room(monkeypatch, command, lost, said):
    with monkeypatch.context() as full:
        fail_to_place(full, lost)
        done = run(*command.split())
    assert (done.exit_code, said in done.stderr) == (2, True)
    assert not Path("out/farm.toml").exists()
    assert run(*command.split()).exit_code == 0
    assert Path("out", lost).is_file()


def test_a_private_file_stays_private():
    Path("a.json").touch(0o600)
    assert run("solve", "pinned", "--out", "a.json").exit_code == 0
    assert Path("a.json").stat().st_mode & 0o777 == 0o600


def test_a_remedy_with_a_thousands_separator_comes_in_a_form_to_paste():
    advice = run("solve", "dang-shin-10-devices").stdout
    [pasted] = re.findall(r"deadline.total must be at least 1,\d{3} s \((.*)\)", advice)
    assert run("solve", "dang-shin-10-devices", *shlex.split(pasted)).exit_code == 0


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        ("radio.reference_gain=30 dB", r"Check +radio.reference_gain is \+30 dB"),
        ("radio.noise=-80 dBm/Hz", r"Check +radio.noise is -23 dBm over the band"),
        ("devices.cpu_deviation=-5 GHz", r"Check +devices.cpu_deviation makes \d+ commands negative"),
        ("devices.capacitance=1e28", r"Check +devices.capacitance reaches 1e\+28"),
        ("devices.capacitance=10^-28", "write a power of ten with e"),
        ("radio.bandwidth=5*10^5 Hz", "write a power of ten with e"),
    ],
)
def test_a_likely_slip_is_named(slip, said):
    assert re.search(said, run("solve", "pinned", "--set", slip).output)


def test_a_list_may_have_the_spaces_of_a_pdf():
    values = "10\N{NO-BREAK SPACE}min,\N{NO-BREAK SPACE}20\N{THIN SPACE}min"
    assert uavfl.sweep("tdma", {"deadline.total": values}).table["deadline_total_s"].tolist() == [600, 1200]


def test_no_example_raises_a_warning():
    assert [warning for name in example_names() for warning in input_checks(uavfl.load(name))] == []


@pytest.mark.parametrize(("heading", "status"), [("hieght [m]", 2), ("Altitute (m)", 2), ("weight [kg]", 0)])
def test_a_misspelt_height_is_not_ignored(heading, status):
    Path("t.csv").write_text(f"x [m],y [m],{heading}\n10,20,5\n")
    done = run("solve", "farm", "--set", "devices.file=t.csv")
    assert (done.exit_code, "did you mean z?" in done.stderr) == (status, bool(status))


@pytest.mark.parametrize(("scheme", "scale"), [("hover-centre", "linear"), ("waste: devices.capacitance=1e-25", "log")])
def test_a_wasteful_baseline_does_not_flatten_the_other_lines(scheme, scale):
    study = uavfl.sweep("tdma", layouts=2, schemes=[scheme])
    assert plot_sweep(study).axes[0].get_yscale() == plot_cdf(study).axes[0].get_xscale() == scale
