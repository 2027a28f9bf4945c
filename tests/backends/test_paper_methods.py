"""The papers' own methods, block descent, and the figures of docs/background/corrections.md."""

import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

import uavfl
from uavfl.backend import general_backends
from uavfl.cli.solve import command as solve_command
from uavfl.extend import Model, Unknown, part
from uavfl.papers.checking import findings
from uavfl.scenario.examples import example_folder
from uavfl.util.errors import BadInput

FAR_CORNER = [20.0, 180.0, 100.0]


class Compression(Model):
    @part
    def kept(self):
        return Unknown("kept")

    @part
    def upload_time(self):
        return super().upload_time * self.kept

    @part
    def objective(self):
        return super().objective + 1e-3 / self.kept


def layout(name, count, seed, overrides=None, **options):
    scattered = {"devices.file": None, "devices.count": count, "devices.seed": seed}
    return uavfl.load(name, scattered | (overrides or {}), **options)


def from_the_corner(count):
    return {"uav_m": [FAR_CORNER], "power_w": [[1e-3] * count], "cpu_hz": [4e8] * count, "eta": 0.6}


def on_the_line(uav_power):
    return {
        "uav_m": np.linspace((0, 0, 50), (70, 70, 50), 7)[1:-1].tolist(),
        "power_w": [[1e-3] * 5] * 5,
        "cpu_hz": [5e8] * 5,
        "downlink_power_w": [uav_power] * 5,
    }


def assert_descends(result):
    """Inner bounds: once a plan is valid, every later one is, and none is worse."""
    valid = np.argmax(result.history.violation <= 1e-6)
    energy = result.history.objective_j[valid:]
    assert result.history.violation[valid:].max() <= 1e-6
    assert (np.diff(energy) <= 1e-7 * energy[1:]).all()


@pytest.fixture(scope="module")
def optimum():
    return uavfl.solve(uavfl.load("dang-shin"))


def test_algorithm_3_ends_near_the_optimum(optimum):
    result = uavfl.solve(uavfl.load("dang-shin"), "dang-shin-3")
    assert 0 < result.objective / optimum.objective - 1 < 5e-4
    assert result.status == "feasible"
    assert abs(np.diff(result.history.objective_j)[-1]) <= 1e-3
    assert_descends(result)
    details = json.loads(json.dumps(result.to_dict()))["details"]
    assert len(result.history.uav_m) - 1 == len(details["equation"]) == details["convex_solves"] == result.iterations
    sizes = [(program["variables"], program["constraints"]) for program in details["programs"]]
    assert sizes == [(9 * 20 + 7, 13 * 20 + 9), (3 * 20 + 6, 5 * 20 + 5)]


@pytest.mark.parametrize(
    ("count", "overrides"),
    [
        (1, {"learning.eta": 0.7}),
        (3, {"uav.position": ["30 m", "170 m", "80 m"], "uav.altitude": None, "deadline.total": "700 s"}),
        (4, {"learning.eta": 0.5, "uav.altitude": "60 m", "radio.bandwidth": "0.2 MHz", "devices.min_cpu": None}),
        (5, {"learning.eta": 0.6, "devices.max_power": "-10 dBm", "devices.z": "20 m"}),
    ],
)
def test_the_bounds_are_tight_so_a_finer_stop_reaches_the_optimum(count, overrides):
    scenario = layout("dang-shin", count, count, overrides)
    result = uavfl.solve(scenario, "dang-shin-3", options={"tolerance_j": 1e-6})
    assert result.objective == pytest.approx(uavfl.solve(scenario).objective, rel=2e-5)
    assert_descends(result)


def test_each_algorithm_moves_only_its_own_values():
    scenario, start = layout("dang-shin", 4, 0), from_the_corner(4)
    first, second = (uavfl.solve(scenario, f"dang-shin-{i}", start=start) for i in (1, 2))
    assert first.history.uav_m[0, 0] == pytest.approx(FAR_CORNER)
    assert first.history.uav_m[-1, 0] == pytest.approx(first.plan.uav_m[0])
    assert first.plan.uav_m[0, 2] == pytest.approx(50, abs=1e-3)
    assert first.plan.eta == pytest.approx(0.6)
    assert first.objective == pytest.approx(
        uavfl.solve(layout("dang-shin", 4, 0, {"learning.eta": 0.6})).objective, rel=2e-3
    )
    assert second.plan.uav_m[0] == pytest.approx(FAR_CORNER)
    assert second.plan.power_w == pytest.approx(1e-3)
    exact = uavfl.solve(scenario, "blocks", start=start, options={"schedule": [["eta", "cpu"]]})
    assert second.objective == pytest.approx(exact.objective, rel=2e-3)
    assert_descends(first)
    assert_descends(second)


def test_a_hopeless_start_fails_and_says_why():
    start = from_the_corner(4) | {"eta": 1e-4}
    with pytest.raises(uavfl.SolverFailed, match="the start breaks a limit"):
        uavfl.solve(layout("dang-shin", 4, 0), "dang-shin-1", start=start)


def test_an_infeasible_scenario_is_called_so():
    with pytest.raises(uavfl.Infeasible, match=r"deadline\.total"):
        uavfl.solve(uavfl.load("dang-shin-10-devices"), "dang-shin-3")


@pytest.mark.parametrize(("uav_power", "stop"), [(100, 117.87), (1, 49.495), (1e-3, 47.675)])
def test_two_blocks_stall_even_when_each_is_solved_exactly(uav_power, stop):
    scenario = uavfl.load("al-zami")
    result = uavfl.solve(scenario, "al-zami", start=on_the_line(uav_power), options={"block_backend": "ipopt"})
    assert result.status == "feasible"
    assert result.objective == pytest.approx(stop, rel=1e-3)
    assert result.objective > uavfl.solve(scenario).objective * (1 + 1e-4)


def test_the_core_does_not_rescue_a_stall():
    result = uavfl.solve(uavfl.load("al-zami"), "al-zami")
    assert (result.status, result.starts) == ("feasible", 1)
    assert result.objective > 48.2
    assert np.shape(result.history.uav_m) == (result.iterations + 1, 5, 3)
    assert_descends(result)


def test_one_block_of_everything_does_not_stall():
    schedule = [["power", "cpu", "path", "downlink_power"]]
    result = uavfl.solve(uavfl.load("al-zami"), "blocks", start=on_the_line(100), options={"schedule": schedule})
    assert result.status == "optimal"
    assert result.objective == pytest.approx(47.66754, rel=1e-6)


def test_the_path_moves_at_fixed_power():
    """Its answer is that of the scenario with those powers and frequencies fixed."""
    start = from_the_corner(3)
    given = {"learning.eta": 0.6, "radio.access": "fdma"}
    pins = {
        f"devices.{end}_{name}": value
        for end in ("min", "max")
        for name, value in [("power", "1 mW"), ("cpu", "0.4 GHz")]
    }
    result = uavfl.solve(layout("dang-shin", 3, 1, given), "blocks", start=start, options={"schedule": [["path"]]})
    pinned = uavfl.solve(layout("dang-shin", 3, 1, given | pins))
    assert result.plan.power_w == pytest.approx(1e-3)
    assert result.objective == pytest.approx(pinned.objective, rel=1e-7)
    assert result.plan.uav_m == pytest.approx(pinned.plan.uav_m, abs=2)


def test_a_users_unknown_goes_by_its_name():
    scenario = layout("dang-shin", 3, 0, model=Compression)
    frozen, moved = (
        uavfl.solve(scenario, "blocks", options={"schedule": [["power", "cpu", "eta", "path", *more]]})
        for more in ([], ["kept"])
    )
    assert np.ravel(frozen.plan.custom["kept"]) == pytest.approx(1)
    assert moved.objective == pytest.approx(uavfl.solve(scenario).objective, rel=1e-6)
    assert moved.objective < frozen.objective * 0.999


@pytest.mark.parametrize("serve", ["flying", "hovering"])
def test_values_that_follow_from_others_move_with_every_block(serve):
    """With cancellation and flight times, a frozen interference, round or leg would let nothing move."""
    overrides = {"radio.cancellation": True, "uav.slots": 2, "uav.max_speed": "10 m/s", "learning.eta": 0.7}
    scenario = layout("dang-shin", 3, 0, overrides | {"uav.serve": serve})
    result = uavfl.solve(scenario, "blocks", options={"schedule": [["power", "cpu", "path"]]})
    assert result.objective == pytest.approx(uavfl.solve(scenario).objective, rel=1e-5)


def test_a_schedule_on_the_command_line():
    arguments = ["al-zami", "--backend", "blocks", "--option", "schedule=[[path],[power,cpu]]", "--json"]
    shown = json.loads(CliRunner().invoke(solve_command, arguments).stdout)
    assert [program["moves"] for program in shown["details"]["programs"]] == [["path"], ["power", "cpu"]]


@pytest.mark.parametrize(
    ("backend", "example", "overrides", "model", "named"),
    [
        ("dang-shin-1", "dang-shin", {"radio.access": "tdma"}, None, "tdma access"),
        ("dang-shin-2", "dang-shin", {"uav.slots": 2}, None, "several slots"),
        ("dang-shin-3", "dang-shin", {"radio.path_loss_exponent": 2.5}, None, "exponent"),
        ("dang-shin-3", "dang-shin", {"radio.cancellation": True}, None, "cancellation"),
        ("dang-shin-3", "dang-shin", {"devices.battery": "9 J"}, None, "battery"),
        ("dang-shin-3", "dang-shin", {}, Compression, "a user's model"),
        ("dang-shin-3", "dang-shin", {"devices.file": None, "devices.count": 501, "devices.seed": 0}, None, "500"),
        ("al-zami", "dang-shin", {}, None, "shared access, a free η"),
    ],
)
def test_another_model_is_refused(backend, example, overrides, model, named):
    with pytest.raises(BadInput, match=f"outside the scope of {backend}: .*{named}.*use the backend newton"):
        uavfl.solve(uavfl.load(example, overrides, model=model), backend)


@pytest.mark.parametrize(
    "options",
    [
        {"schedule": "power"},
        {"schedule": ["power", "cpu"]},
        {"schedule": []},
        {"schedule": [[]]},
        {"schedule": [["powr"]]},
        {"schedule": [[["power"]]]},
        {"tolerance_j": 0},
        {"max_iterations": 1.5},
        {"steps_per_block": 0},
        {"block_backend": "blocks"},
        {"solver": "cplex"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(BadInput, match=f"option '{next(iter(options))}'"):
        uavfl.solve(uavfl.load("al-zami"), "blocks", options=options)


def test_they_run_only_when_named():
    assert general_backends() == ["newton", "ipopt", "sca", "slsqp"]
    cases = [str(example_folder() / f"{name}.toml") for name in ("al-zami", "tdma")]
    assert [finding.outcome for finding in findings(cases, ["al-zami"])] == ["ok", "skipped"]
    assert [finding.outcome for finding in findings(cases[1:], ["al-zami"])] == ["skipped", "FAILED"]


def test_listing_the_backends_imports_no_solver():
    code = (
        "import sys, uavfl.backend as b; b.general_backends(); print({'cvxpy', 'pyomo', 'casadi'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"


def test_the_printed_56_accepts_a_late_plan(optimum):
    """Expanded at the optimum, and read with every CPU slowed to its floor."""

    def chi(x, y, x0, y0):
        return np.sqrt(x0 / y0) * y / 2 + np.sqrt(y0 / x0) * x / 2

    rounds, omega = optimum.outcome.rounds, -np.log2(optimum.plan.eta)
    upload, pass_time = optimum.outcome.times.upload_s.max(), 4e10 / optimum.plan.cpu_hz.min()

    def printed(time):
        inner = chi(rounds, time, rounds, pass_time)
        return np.sqrt(rounds * upload) + 4 * chi(inner, omega, np.sqrt(rounds * pass_time), omega)

    slowed = 4e10 / 1e8
    assert optimum.outcome.times.elapsed_s == pytest.approx(1000)
    assert (printed(pass_time), printed(slowed)) == pytest.approx((25.6, 32.3), abs=0.05)
    assert rounds * (upload + 4 * omega * slowed) == pytest.approx(2827, abs=0.5)
