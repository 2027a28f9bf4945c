"""`--model FILE.py:CLASS`."""

import json
import sys
from pathlib import Path

import pytest
from command_line import run, run_process
from joblib.externals.loky.backend.reduction import dumps, loads

import uavfl
from uavfl.cli.own_model import own_model
from uavfl.scenario import write_example
from uavfl.studies.fingerprint import fingerprint

SOURCE = """
from uavfl.extend import Model, part
from beside_the_model import FACTOR
print("a stray line")

class Doubled(Model):
    @part
    def objective(self):
        return FACTOR * super().objective

if __name__ == "__main__":
    raise RuntimeError
"""
OWN = "--model", "own/mine.py:Doubled"
ENERGY = 2 * 55.9958


@pytest.fixture(autouse=True)
def own_file(empty_folder, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("own").mkdir()
    Path("own/mine.py").write_text(SOURCE)
    Path("own/beside_the_model.py").write_text("FACTOR = 2")


def test_commands_solve_the_users_model():
    for command in (["solve", "--out", "plan.json"], ["compare", "--backend", "newton"], ["verify", "plan.json"]):
        done = run(command[0], "dang-shin", *command[1:], *OWN, "--json")
        assert json.loads(done.stdout)["objective_j"] == pytest.approx(ENERGY)
    write_example("dang-shin", "cases")
    Path("cases/expected.csv").write_text(f"scenario,objective_j\ndang-shin,{ENERGY}\n")
    assert [run("check", "cases", "--backend", "newton", *more).exit_code for more in (OWN, ())] == [0, 1]


def test_a_sweep_takes_the_model_and_workers_need_no_file():
    assert f"{ENERGY:.5g} J" in run("sweep", "dang-shin", *OWN).stdout
    model = own_model(OWN[1])
    packed, digest = dumps(model), fingerprint(model)
    assert fingerprint(own_model(OWN[1])) == digest
    Path("own/mine.py").write_text(SOURCE.replace("FACTOR *", "3 *"))
    assert fingerprint(own_model(OWN[1])) != digest
    assert uavfl.solve(uavfl.load("dang-shin", model=loads(packed))).objective == pytest.approx(ENERGY)


@pytest.mark.parametrize("command", ["export farm --matlab m", "twin farm", "train --scenario farm"])
def test_the_other_commands_build_the_model(command):
    Path("own/mine.py").write_text(SOURCE.replace("FACTOR *", "self.given('custom.absent') *"))
    done = run(*command.split(), *OWN)
    assert done.exit_code == 2 and ("custom.absent" in done.stderr or "your own" in done.stderr), done.output


@pytest.mark.parametrize(
    ("source", "option", "words"),
    [
        (SOURCE, "own/mine.py", "expected FILE.py:CLASS"),
        (SOURCE, "absent.py:Doubled", "absent.py: cannot read"),
        (SOURCE, "own/mine.py:Double", "did you mean Doubled"),
        (SOURCE, "own/mine.py:FACTOR", "not a subclass"),
        ("\n1 / 0", OWN[1], "mine.py: line 2: ZeroDivisionError"),
        ("class:", OWN[1], "SyntaxError"),
        ("raise SystemExit", OWN[1], "line 1: SystemExit"),
    ],
)
def test_a_fault_is_named(source, option, words):
    Path("own/mine.py").write_text(source)
    done = run("solve", "dang-shin", "--model", option)
    assert done.exit_code == 2 and words in done.stderr


@pytest.mark.parametrize("text", ['scenario = "farm"\nmodel = "{}"', 'model = "{}"'])
def test_a_file_cannot_name_a_model(text):
    Path("some.toml").write_text(text.format(OWN[1]))
    done = run("sweep", "some.toml")
    assert done.exit_code == 2 and "model" in done.stderr and "stray" not in done.output


@pytest.mark.parametrize("option", [("--model", "logging_code.py:Plain"), ("--backend", "logging")])
def test_a_file_that_the_users_code_leaves_open_is_written_out(option):
    Path("logging_code.py").write_text(
        "from uavfl.extend import Model\nfrom uavfl_backends.newton import BACKEND\n"
        "log = open('log.txt', 'w')\nlog.write('kept')\n"
        "class Plain(Model):\n    def limits(self):\n        return super().limits()\n"
    )
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/entry_points.txt").write_text("[uavfl.backends]\nlogging = logging_code:BACKEND\n")
    assert run_process("solve", "pinned", *option).returncode == 0
    assert Path("log.txt").read_text() == "kept"
