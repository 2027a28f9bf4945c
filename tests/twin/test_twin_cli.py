"""`uavfl twin`, alone and between Mosquitto's clients."""

import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack

import pytest
from command_line import COMMAND, run
from places import DOCS

import uavfl
from uavfl.papers.claims.file import read_paper
from uavfl.papers.claims.judging import judge

PIPE = subprocess.PIPE
PAGE = (DOCS / "how-to" / "twin.md").read_text(encoding="utf-8")


def test_a_recorded_mission_replays_to_the_same_commands_despite_bad_lines(tmp_path):
    log, plot = tmp_path / "log.jsonl", tmp_path / "twin.svg"
    done = run("twin", "tdma", "--seed", 3, "--json", "--record", log, "--plot", plot, "--set", "name=$x^$")
    flights = json.loads(done.stdout)
    ways = [flights[key] for key in ("twin", "open_loop", "margin", "perfect")]
    assert [(way["late"], len(way["replan_s"])) for way in ways] == [(False, 2), (True, 0), (False, 0), (False, 2)]
    assert all(way["energy_j"] == pytest.approx(sum(way["round_energy_j"])) for way in ways)
    assert "$x^$, seed 3" in plot.read_text(encoding="utf-8")
    lines = log.read_text().splitlines()
    log.write_text("\n".join([lines[0], lines[0], "", "NaN", "x" * 300_000, *lines[1:]]))
    live = run("twin", "tdma", "--telemetry", log)
    assert live.exit_code == 0
    commands = list(map(json.loads, live.stdout.splitlines()))
    assert [command["type"] for command in commands] == ["command"] * 2
    assert [command["uav"]["position_m"] for command in commands] == flights["twin"]["uav_m"]
    log.write_text("\n".join(lines).replace(', "recorded": true', ""))
    answers = list(map(json.loads, run("twin", "tdma", "--telemetry", log).stdout.splitlines()))
    assert [answer["type"] for answer in answers] == ["command", "update", "update", "update"] * 2
    assert [answer["devices"] for answer in answers[::4]] == [command["devices"] for command in commands]
    for number, words in ((2, "repeated"), (4, "expected a JSON object"), (5, "expected a line of at most")):
        assert f"line {number} skipped: {words}" in live.stderr
    assert f"{flights['twin']['energy_j']:#.5g} J" in run("twin", "tdma", "--seed", 3).stdout


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["tdma", "--seed", -1], 2, "seed: expected"),
        (["tdma", "--deviation", 10], 2, "such as 0.1 for 10%"),
        (["tdma", "--margin", "nan"], 2, "margin: expected"),
        (["tdma", "--backend", "ipop"], 2, "ipopt"),
        (["tdma", "--record", "tdma.toml"], 2, ".jsonl"),
        (["tdma", "--telemetry", "absent.jsonl"], 2, "cannot be read"),
        (["tdma", "--telemetry", "-", "--seed", 1], 2, "--seed belongs to the simulator"),
        (["tdma", "--state", "state.json"], 2, "needs --telemetry"),
        (["tdma", "--faults", "gust,restrat"], 2, "did you mean restart"),
        (["orchard", "--set", "uav.reserve=16 Wh"], 2, "uav.reserve: expected less than uav.battery"),
        (["al-zami", "--set", "uav.slots=6"], 2, "at least one round in each slot"),
        (["al-zami", "--set", "learning.rounds=5000"], 2, "up to 2,000 rounds"),
        (["al-zami", "--set", "deadline.round=100 h"], 2, "lines of telemetry"),
        (["al-zami", "--set", "deadline.round=1 s"], 3, "no plan in whole numbers"),
    ],
)
def test_what_cannot_be_flown_is_refused(arguments, status, words):
    done = run("twin", *arguments)
    assert (done.exit_code, done.stdout) == (status, "")
    assert words in done.stderr


def test_a_state_file_carries_a_mission_over_a_restart_and_no_other_file_is_touched(tmp_path):
    log, part, state = (tmp_path / name for name in ("log.jsonl", "part.jsonl", "state.json"))
    lines = []
    uavfl.simulate(uavfl.load("tdma"), 3, record=lambda line: lines.append(json.dumps(line) + "\n"), ways=())
    lines = [line for line in lines if '"gain"' not in line][::3] + [line for line in lines if '"round"' in line]
    lines.sort(key=lambda line: json.loads(line)["time_s"])

    def commands(some, *more):
        part.write_text("".join(some))
        done = run("twin", "tdma", "--telemetry", part, *more)
        return [json.loads(line) | {"replan_s": 0} for line in done.stdout.splitlines()], done

    cut = len(lines) // 3
    (first, _), (second, done) = commands(lines[:cut], "--state", state), commands(lines[cut:], "--state", state)
    assert first and second and first + second == commands(lines)[0]
    assert "going on from round 1" in done.stderr
    saved = state.read_text()
    for text, more, words in (
        ("my notes", (), "not a twin's state"),
        (saved[:-100], (), "damaged"),
        (saved, ("--set", "deadline.total=900 s"), "another scenario"),
    ):
        log.write_text(text)
        _, done = commands(lines, "--state", log, *more)
        assert (done.exit_code, done.stdout, log.read_text()) == (2, "", text) and words in done.stderr
    assert commands(lines, "--state", part)[1].exit_code == 2 and part.read_text() == "".join(lines)


def test_the_python_in_the_docs_runs(capsys):
    exec(PAGE.split("```python\n")[1].split("```")[0], {})
    assert "position_m" in capsys.readouterr().out


def test_a_claims_file_can_fly_missions(tmp_path):
    path = tmp_path / "paper.toml"
    path.write_text(
        '[experiments.flown]\nrun = "missions"\nscenario = "tdma"\nseeds = [3]\n'
        '[claims.late]\nplace = "1"\nsays = "."\n'
        'published = "100 %"\nexperiment = "flown"\ncolumn = "late"\nof = "no feedback"\nat = { round = "last" }\n'
    )
    paper = read_paper(path)
    assert judge(paper, paper.claims[0]).verdict == "reproduced"


def test_commands_flow_through_mosquitto_while_the_telemetry_is_still_open(tmp_path):
    broker = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not (broker and shutil.which("mosquitto_sub")):
        reason = "Mosquitto is not installed; on Debian: apt install mosquitto mosquitto-clients"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = tmp_path / "mosquitto.conf"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_type subscribe\nlog_type information\n")
    address = ["-h", "127.0.0.1", "-p", str(port), "-q", "1", "-t"]
    sample = PAGE.split("```jsonl\n")[1].split("```")[0]

    with ExitStack() as cleanup:

        def start(*command, **streams):
            process = cleanup.enter_context(subprocess.Popen(command, text=True, **streams))
            cleanup.callback(process.kill)
            # Ending it unblocks any read that would otherwise hang.
            watchdog = threading.Timer(60, process.kill)
            watchdog.start()
            cleanup.callback(watchdog.cancel)
            return process

        def wait_for(stream, words):
            assert any(words in line for line in stream), f"never saw {words!r}"

        log = start(broker, "-c", settings, stderr=PIPE).stderr
        wait_for(log, " running")
        receiver = start("mosquitto_sub", *address, "uavfl/commands", stdout=PIPE)
        wait_for(log, "uavfl/commands")
        source = start("mosquitto_sub", *address, "uavfl/telemetry", stdout=PIPE)
        wait_for(log, "uavfl/telemetry")
        twin = start(*COMMAND, "twin", "farm", "--telemetry", "-", stdin=source.stdout, stdout=PIPE, stderr=PIPE)
        start("mosquitto_pub", *address, "uavfl/commands", "-l", stdin=twin.stdout)
        commands = []
        for lines in (sample, 'not JSON\n{"type": "round", "time_s": 125, "round": 2}\n'):
            subprocess.run(["mosquitto_pub", *address, "uavfl/telemetry", "-l"], input=lines, text=True, timeout=60)
            commands.append(json.loads(receiver.stdout.readline()))
        wait_for(twin.stderr, "line 4 skipped")
        source.terminate()
        assert twin.wait(60) == 0
    assert [command["round"] for command in commands] == [1, 2]
    assert commands[0]["estimates"]["devices"]["node-1"]["cpu_deviation"] == pytest.approx(0.05, abs=0.003)
