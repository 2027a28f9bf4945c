"""How time and memory grow, and what each interface costs beside the solve."""

import subprocess
import sys
import time

import pytest
from cases import duration, grown, race

import uavfl
from uavfl.plots import plot_result, save_figure

# A child's peak memory starts at its parent's, so a small process stands between us and the command.
MEASURE = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "uavfl", *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def command(*arguments):
    """The CPU seconds and the peak megabytes of a whole process."""
    seconds, peak = subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, arguments)]).split()
    return float(seconds), int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


@pytest.mark.parametrize(
    ("backend", "devices", "slots"),
    [
        ("newton", 100, 50),
        ("newton", 1000, 50),
        ("newton", 10_000, 50),
        ("newton", 40_000, 50),
        ("newton", 12, 5000),
        ("ipopt", 200, 50),
        ("sca", 40, 20),
        ("slsqp", 12, 30),
    ],
)
def test_growth(report, tmp_path, backend, devices, slots):
    seconds, megabytes = command("solve", grown(tmp_path, "farm", devices, slots, seed=5), "--backend", backend)
    report(
        "sizes",
        Backend=f"`{backend}`",
        Devices=f"{devices:,}",
        Slots=slots,
        Time=duration(seconds),
        Memory=f"{megabytes:,.0f} MB",
    )
    assert megabytes < 4000


def test_slots(report, tmp_path):
    scenarios = [uavfl.load(grown(tmp_path, "farm", slots=slots, seed=5)) for slots in (40, 400, 4000)]
    seconds, results = race(5, *(lambda scenario=scenario: uavfl.solve(scenario) for scenario in scenarios))
    for scenario, result, taken in zip(scenarios, results, seconds, strict=True):
        longer = {"Times as long": f"{taken / seconds[0]:.1f}"}
        report("slots", Slots=f"{scenario.uav.slots:,}", Iterations=result.iterations, Time=duration(taken), **longer)
    assert seconds[1] <= 12 * seconds[0]


@pytest.mark.parametrize(("devices", "slots"), [(30, 8), (2000, 40)])
def test_interfaces(report, tmp_path, devices, slots):
    path, saved, figure = (
        grown(tmp_path, "farm", devices, slots, seed=6),
        tmp_path / "result.json",
        tmp_path / "plan.png",
    )
    scenario = uavfl.load(path)
    result = uavfl.solve(scenario)
    steps = {
        "load": lambda: uavfl.load(path),
        "solve": lambda: uavfl.solve(scenario),
        "save": lambda: result.save(saved),
        "reload": lambda: uavfl.Result.load(saved),
        "verify": lambda: uavfl.verify(scenario, result),
        "plot": lambda: save_figure(plot_result(result), figure),
    }
    seconds = {}
    for name, step in [*steps.items()] * 2:
        began = time.process_time()
        step()
        seconds[name] = duration(time.process_time() - began)
    commands = {
        "`uavfl solve`": ["solve", path],
        "with `--out`": ["solve", path, "--out", saved],
        "with `--plot`": ["solve", path, "--plot", figure],
        "`uavfl verify`": ["verify", path, saved],
    }
    seconds |= {name: duration(command(*arguments)[0]) for name, arguments in commands.items()}
    report("interfaces", Size=f"{devices:,} × {slots}", **seconds)
    assert uavfl.Result.load(saved).objective == pytest.approx(result.objective)


def feature_times(scenario, folder):
    result, [infeasible] = uavfl.solve(scenario), uavfl.solve_many([uavfl.load(scenario, {"deadline.total": "20 s"})])
    steps = {
        "solve": lambda: uavfl.solve(scenario),
        "sensitivities": lambda: result.sensitivities,
        "remedies": lambda: infeasible.remedies,
        "certify": lambda: uavfl.solve(scenario, certify=True),
        "`ipopt`": lambda: uavfl.solve(scenario, "ipopt"),
        "MATLAB export": lambda: uavfl.export_matlab(scenario, folder / "matlab"),
        "LaTeX export": lambda: uavfl.export_latex(scenario, folder / "latex"),
    }
    seconds = {}
    for name, step in steps.items():
        try:
            [taken], [answer] = race(1, step)
        except uavfl.BadInput:
            seconds[name] = "–"
        else:
            assert answer, name
            seconds[name] = duration(taken)
    return seconds


def test_features(report, tmp_path):
    feature_times(uavfl.load("tdma"), tmp_path)  # It imports what they need.
    for name, source in {
        "`farm`": "farm",
        "`farm`, 100 × 20": grown(tmp_path, "farm", 100, 20, seed=7),
        "`orchard`": "orchard",
        "`fleet`": "fleet",
    }.items():
        report("features", Scenario=name, **feature_times(uavfl.load(source), tmp_path))
