"""A doubtful value is named in every result, by every command, and as a Python warning."""

import json
import warnings

import pytest
from command_line import run

import uavfl

SLIP = {"radio.noise": "-160 dBm"}
FACTORS = {"learning.round_factor": None, "learning.smoothness": 1, "learning.convexity": 1, "learning.step": 0.5}


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        (SLIP, "radio.noise"),
        ({"radio.noise": "-204 dBW"}, "radio.noise"),
        ({"radio.noise": "-204 dBm/Hz"}, "radio.noise"),
        ({"radio.noise": "-204 dBW/Hz"}, None),
        (FACTORS | {"learning.accuracy": 0.85}, "learning.accuracy"),
        (FACTORS | {"learning.accuracy": 0.85, "learning.whole": True}, "learning.accuracy"),
        (FACTORS | {"learning.accuracy": 0.4, "deadline.total": "10 h"}, None),
        ({"area.size": "100 m"}, "area.size"),
        ({"area.origin": ["500 m", "0 m"]}, "area.size"),
        ({"area.size": "450 m"}, None),
        ({"devices.power_deviation": "-1 W"}, "devices.power_deviation"),
    ],
)
def test_what_is_checked(overrides, key, tmp_path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = uavfl.solve(uavfl.load("tdma", overrides))
    assert [check.split()[0] for check in result.checks] == [key] * bool(key)
    assert [(str(one.message), one.category, one.filename) for one in caught] == [
        (check, uavfl.CheckWarning, __file__) for check in result.checks
    ]
    for name in ("r.json", "r.mat"):
        result.save(tmp_path / name)
        assert uavfl.Result.load(tmp_path / name).checks == result.checks


def test_an_infeasible_result_has_its_checks_too():
    with pytest.warns(uavfl.CheckWarning) as caught, pytest.raises(uavfl.Infeasible) as raised:
        uavfl.solve(uavfl.load("tdma", SLIP | {"deadline.total": "1 s"}))
    assert raised.value.result.checks == (str(caught[0].message),)


@pytest.mark.parametrize(
    "call",
    [
        lambda scenario: uavfl.solve_many([scenario] * 3)[2],
        lambda scenario: uavfl.compare(scenario, ["newton", "slsqp"]),
        lambda scenario: uavfl.verify(scenario, uavfl.solve(uavfl.load("tdma"))),
        lambda scenario: uavfl.sweep(scenario, layouts=3),
        uavfl.simulate,
    ],
)
def test_each_call_warns_once_and_keeps_the_checks(call):
    with pytest.warns(uavfl.CheckWarning) as caught:
        answer = call(uavfl.load("tdma", SLIP))
    assert answer.checks == tuple(str(one.message) for one in caught)
    assert len(caught) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["solve", "tdma"],
        ["compare", "tdma", "--backend", "newton"],
        ["verify", "tdma", "plan.json"],
        ["twin", "tdma"],
        ["train", "--set", "devices.data=6272 B", "--scenario", "tdma"],
        ["sweep", "tdma", "--layouts", "2"],
        ["export", "tdma", "--matlab", "m"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_every_command_shows_them(arguments, empty_folder):
    uavfl.solve(uavfl.load("tdma")).save("plan.json")
    arguments = [*arguments, "--set", "radio.noise=-160 dBm"]
    assert run(*arguments).output.count("radio.noise amounts to") == 1
    if arguments[0] not in ("sweep", "export"):
        done = run(*arguments, "--json")
        [check] = json.loads(done.stdout)["checks"]
        assert done.stderr.count(check) == 1


def test_a_study_keeps_the_checks_of_each_point(tmp_path):
    uavfl.sweep("tdma", {"area.size": ["100 m", "600 m"]}, out=tmp_path)
    small, whole = uavfl.Sweep.load(tmp_path).table["checks"]
    assert (small.split()[0], whole) == ("area.size", "")
