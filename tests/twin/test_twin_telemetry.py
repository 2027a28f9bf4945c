"""The twin's reader and its filters."""

import io
import json

import numpy as np
import pytest
from twins import mission_of, request

from uavfl import BadInput
from uavfl.twin import Twin
from uavfl.twin.estimator import CPU
from uavfl.twin.telemetry import Reader, lines_of
from uavfl.twin.tracks import Track

DEVICE = {"type": "device", "time_s": 10, "name": "node-2", "cpu_hz": 9e7, "cpu_set_hz": 1e8}
UAV = {"type": "uav", "time_s": 10, "position_m": [1, 2, 80], "gain": {"node-1": 1e-12}}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"{", "expected one JSON object"),
        (b"\xff\xfe{}", "UTF-8"),
        (b"[1]", "expected a JSON object"),
        (b"[" * 60_000, "expected one JSON object"),
        (b" " * 70_000 + b"{}", "at most"),
        ({"type": "devise"}, "did you mean device"),
        ({"type": []}, "type"),
        (DEVICE | {"time_s": 5}, "repeated"),
        (DEVICE | {"time_s": 4}, "out of order"),
        (DEVICE | {"time_s": 1e6}, "after every line so far"),
        (DEVICE | {"time_s": True}, "time_s"),
        (DEVICE | {"name": "cow"}, "unknown device 'cow'"),
        (DEVICE | {"cpu_hz": float("nan")}, "cpu_hz"),
        (DEVICE | {"cpu_hz": 10**400}, "cpu_hz"),
        (DEVICE | {"cpu_hz": 90}, "within a factor of 4"),
        (DEVICE | {"cpu_set_hz": None}, "cpu_set_hz"),
        (DEVICE | {"battery_j": -1}, "battery_j"),
        (DEVICE | {"battery_wh": 1}, "did you mean battery_j"),
        (DEVICE | {"position_m": [1, 2]}, "position_m"),
        (DEVICE | {"position_m": [1, 2, 1e9]}, "position_m"),
        (DEVICE | {"position_m": [1.2, 1.9, 0]}, "position_m.*kilometres"),
        (DEVICE | {"position_m": [52.2401, 6.8499, 0]}, "position_m.*degrees"),
        (DEVICE | {"latitude": 52.24, "longitude": 6.85}, "the site is in metres"),
        (DEVICE | {"battery_percent": 80}, "not a percentage"),
        (DEVICE | {"trained": 40}, "trained: expected a number from 0 to 1"),
        ({"type": "update", "time_s": 4}, "out of order"),
        (UAV | {"gain": {"node-1": -120}}, "gain"),
        (UAV | {"gain": {"cow": 1e-12}}, "unknown device"),
        (UAV | {"position_m": None}, "position_m beside it"),
        (request(2, 10), "repeated"),
        (request(1, 10), "out of order"),
        (request(9, 10), "too soon"),
        (request(12, 10), "from 1 to 11"),
        (request(2.5, 10), "whole number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_refused_and_leaves_no_trace(line, words):
    reader = Reader(mission_of("farm"))
    reader.read(DEVICE | {"time_s": 5})
    reader.read(request(2, 5))
    with pytest.raises(BadInput, match=words):
        reader.read(line if isinstance(line, bytes) else json.dumps(line))
    report = reader.read(b"\xef\xbb\xbf" + json.dumps(DEVICE | {"firmware": "1.2"}).encode() + b"\r\n")
    assert (report.source, report.cpu) == (1, 0.9)
    assert reader.read(UAV).gains == {0: 1e-12}
    assert reader.read(request(3, 11)).round == 2


def test_a_real_gap_in_time_costs_one_line():
    reader = Reader(mission_of("farm"))
    reader.read(DEVICE)
    with pytest.raises(BadInput):
        reader.read(DEVICE | {"time_s": 9000})
    assert reader.read(DEVICE | {"time_s": 9005}).time == 9005


def test_an_overlong_line_is_cut_and_the_next_is_whole():
    assert list(lines_of(io.BytesIO(b"x" * 1000 + b"\nnext\nlast"), 10)) == [b"x" * 11, b"next\n", b"last"]


def test_rounds_that_were_never_announced_count_as_flown():
    twin = Twin(mission_of("farm-budgets"))
    command = twin.receive(request(4, 1.8e9)).to_dict()
    assert (command["round"], command["slot"]) == (4, 4)
    before = command["estimates"]["devices"]["node-7"]["battery_j"]
    after = twin.receive(request(7, 1.8e9 + 360)).to_dict()["estimates"]["devices"]["node-7"]["battery_j"]
    assert 0 < after < before - 0.5 < 4.5 - 1.5


def test_a_leaking_battery_that_the_scenario_does_not_state_is_foreseen():
    twin, alerts = Twin(mission_of("farm")), []
    for time in range(0, 365, 5):
        twin.receive({"type": "device", "time_s": time, "name": "node-4", "battery_j": 100 - time / 9})
        if time % 120 == 0:
            alerts += twin.receive(request(time // 120 + 1, time)).alerts
    # It is empty at 900 s, in the eighth round of 120 s.
    [*_, last] = (alert for alert in alerts if alert.kind == "battery")
    assert last.source == "node-4" and last.round <= 4 and 7 <= last.runs_out_in_round <= 9


@pytest.mark.parametrize("noise", [0.002, 0.01, 0.04])
def test_a_track_knows_how_wrong_it_is_whatever_the_noise(noise):
    random, errors = np.random.default_rng(0), []
    for _ in range(40):
        track, level, slope = Track(0, CPU), random.uniform(-0.1, 0.1), random.uniform(-5e-5, 5e-5)
        for time in range(0, 1000, 5):
            track.update(time, random.normal(level + slope * time, noise))
        forecast = track.at(1060)
        errors.append((forecast.value - level - slope * 1060) / forecast.spread)
    assert 0.3 < np.std(errors) < 1.2


def test_a_track_drops_a_glitch_and_follows_a_jump():
    track = Track(0, CPU)
    for time, value in enumerate([0.0] * 50 + [0.5, 0.0]):
        track.update(time, value)
    assert track.at(52).value == 0
    for time in range(52, 55):
        track.update(time, 0.5)
    assert track.at(55).value == pytest.approx(0.5, abs=0.01)
