"""uavfl beside the peers, an expert's CasADi + IPOPT models. All use default settings and must agree to 1e-6."""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import mission_peer
import numpy as np
import peer
import pytest
from cases import both, bundled, duration, grown, layouts, race

import uavfl

MISSIONS = Path(__file__).parents[1] / "tests" / "data" / "missions"


@pytest.fixture
def against_peer(report):
    def run(work, against, least, ours, theirs, rounds, exact=None, prepare=None):
        (prepare or ours)()  # Imports, and the code for this structure.
        (our_time, their_time), (results, objectives) = race(rounds, ours, theirs)
        found, starts = np.transpose(results)
        report(
            "peer",
            Work=work,
            **{"Against the peer's": against},
            uavfl=duration(our_time),
            Peer=duration(their_time),
            Times_faster=f"**{their_time / our_time:.3g}**",
            Starts=f"{starts.mean():.0f}",
            Worst_gap=f"{(found / objectives - 1).max():+.0e}",
        )
        gaps = found / (exact or objectives) - 1
        assert gaps.max() <= 1e-6
        # A peer's one start may end at a worse minimum, but the two must have the same model.
        assert np.median(gaps) >= -1e-6
        assert their_time / our_time >= least

    return run


def exact_objectives(theirs, positions):
    """With thousands of constraints the peer's default tolerance leaves it 1e-6 high, so a tighter run is used."""
    with mock.patch.dict(peer.IPOPT, tol=1e-9):
        return list(map(peer.build(theirs), positions))


def answers(results):
    assert {result.status for result in results} == {"optimal"}
    return [(result.objective, result.starts) for result in results]


def warm_solves(path, scenarios):
    """The peer's work on these layouts, each from the answer before it. Its build and its cold solve are not timed."""
    theirs = both(path)[1]
    solve, positions = peer.build(theirs), [scenario.devices.position for scenario in scenarios]
    solve(theirs["at"])
    return lambda: list(map(solve, positions))


@pytest.mark.parametrize(("name", "least"), [("dang-shin", 30), ("farm", 25)])
def test_a_study(against_peer, name, least):
    scenarios = layouts(name, 300, seed=2027)
    theirs = warm_solves(bundled(name), scenarios)
    against_peer(
        f"300 layouts of `{name}`", "warm solves", least, lambda: answers(uavfl.solve_many(scenarios)), theirs, rounds=5
    )


def test_a_study_whose_plans_are_all_read(against_peer):
    scenarios = layouts("dang-shin", 300, seed=2027)

    def ours():
        results = uavfl.solve_many(scenarios)
        assert all(result.plan and result.outcome for result in results)
        return answers(results)

    theirs = warm_solves(bundled("dang-shin"), scenarios)
    against_peer("300 layouts of `dang-shin`, reading each plan and outcome", "warm solves", 25, ours, theirs, rounds=5)


def test_a_sweep(against_peer):
    def sweep():
        return uavfl.sweep("dang-shin", layouts=2000, jobs=1)

    def ours():
        table = sweep().table
        assert set(table.status) == {"optimal"}
        return [(objective, 1) for objective in table.objective_j]

    theirs = warm_solves(bundled("dang-shin"), map(sweep().scenario, range(2000)))
    against_peer("2,000 layouts of `dang-shin`, by `sweep`", "warm solves", 30, ours, theirs, rounds=3)


@pytest.mark.parametrize(("name", "devices", "slots"), [("dang-shin", 2000, 1), ("farm", 100, 20)])
def test_large_problems(against_peer, tmp_path, name, devices, slots):
    scenarios = [uavfl.load(grown(tmp_path, name, devices, slots, seed)) for seed in (2027, 2028)]
    path = grown(tmp_path, name, devices, slots)
    against_peer(
        f"{devices:,} devices, {slots} slot{'s' * (slots > 1)}",
        "warm solves of two layouts",
        12,
        lambda: answers(list(map(uavfl.solve, scenarios))),
        warm_solves(path, scenarios),
        rounds=3,
        exact=exact_objectives(both(path)[1], [scenario.devices.position for scenario in scenarios]),
    )


@pytest.mark.parametrize(("name", "least"), [("dang-shin", 1), ("farm", 2)])
def test_a_loop(against_peer, name, least):
    scenarios, first = layouts(name, 50, seed=2028), uavfl.solve(uavfl.load(name))

    def ours():
        last = first
        return answers([last := uavfl.solve(scenario, start=last.plan) for scenario in scenarios])

    work = f"A loop over `{name}`, each from the last plan"
    against_peer(work, "warm solves of 50 layouts", least, ours, warm_solves(bundled(name), scenarios), rounds=3)


@pytest.mark.parametrize(
    "name", ["orchard", "climb", "heavy", "more-rounds", "short-rounds", "orchard-80", "orchard-long"]
)
def test_a_mission(against_peer, name):
    scenario, theirs = both(bundled(name) if name == "orchard" else MISSIONS / f"{name}.toml")
    against_peer(
        f"The mission `{name}`",
        "build and first start",
        2,
        lambda: answers([uavfl.solve(scenario)]),
        lambda: [mission_peer.build(theirs)()],
        rounds=3,
    )


def test_a_study_of_missions(against_peer):
    scenarios, theirs = layouts("orchard", 60, seed=2027), both(bundled("orchard"))[1]
    solves = [mission_peer.build(theirs | {"at": scenario.devices.position}) for scenario in scenarios]
    against_peer(
        "60 layouts of `orchard`",
        "solves from one start",
        5,
        lambda: answers(uavfl.solve_many(scenarios)),
        lambda: [solve() for solve in solves],
        rounds=1,
        prepare=lambda: uavfl.solve(scenarios[0]),
    )


@pytest.mark.parametrize("name", ["dang-shin", "farm"])
def test_one_small_problem(against_peer, name):
    scenario, theirs = both(bundled(name))
    against_peer(
        f"One `{name}`",
        "build and solve",
        2,
        lambda: answers([uavfl.solve(scenario)]),
        lambda: [peer.build(theirs)(theirs["at"])],
        rounds=11,
    )


def output(*command, **environment):
    run = subprocess.run(
        [sys.executable, *command], capture_output=True, text=True, check=True, env=os.environ | environment
    )
    return run.stdout


def by_command(name, **environment):
    text = output("-m", "uavfl", "solve", name, **environment)
    return [(float(re.search(r"(?:Energy|Objective) +(\S+)", text)[1]), int(re.search(r"best of (\d+)", text)[1]))]


def by_script(module, name):
    return [float(output(module.__file__, bundled(name)).split()[0])]


@pytest.mark.parametrize(("name", "module", "least"), [("farm", peer, 0.7), ("orchard", mission_peer, 0.3)])
def test_the_whole_process(against_peer, name, module, least):
    against_peer(
        f"`uavfl solve {name}`", "whole process", least, lambda: by_command(name), lambda: by_script(module, name), 7
    )


def test_the_first_process_after_an_install(against_peer, tmp_path):
    """It has its bytecode, as pip leaves it, but must compile the interpreter of newton."""

    def ours():
        for file in tmp_path.rglob("kernel.*.o"):
            file.unlink()
        return by_command("farm", PYTHONPYCACHEPREFIX=str(tmp_path), PYTHONDONTWRITEBYTECODE="")

    against_peer(
        "`uavfl solve farm`, first after an install", "whole process", 0.5, ours, lambda: by_script(peer, "farm"), 5
    )


def test_the_ipopt_backend_with_its_build(against_peer, tmp_path):
    from uavfl_backends.ipopt.compiled import compiled

    scenario, theirs = both(grown(tmp_path, "farm", 100, 20, seed=2027))

    def ours():
        compiled.cache_clear()
        return answers([uavfl.solve(scenario, "ipopt")])

    work = "`ipopt`, 100 devices, 20 slots, with its build"
    against_peer(
        work,
        "build and solve",
        0.5,
        ours,
        lambda: [peer.build(theirs)(theirs["at"])],
        rounds=2,
        exact=exact_objectives(theirs, [theirs["at"]]),
    )
