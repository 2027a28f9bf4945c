"""The core's verdicts, starts, batches and results."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from agreement import every_backend

import uavfl
from uavfl.backend import Run, find_backend
from uavfl.solving import candidates


@pytest.fixture
def sabotage(monkeypatch):
    """Replace how one backend solves the energy problem. Searches for a feasible point still work."""

    def install(name, solver):
        real = find_backend(name)

        def solve(batch, starts, options):
            searching = batch.problem.unknowns[-1].name == "excess"
            return real.solve(batch, starts, options) if searching else solver(batch, starts, options)

        fake = replace(real, solve=solve)
        monkeypatch.setattr(candidates, "find_backend", lambda wanted: fake if wanted == name else find_backend(wanted))

    return install


def crash(batch, starts, options):
    raise ArithmeticError("singular matrix")


def boast(batch, starts, options):
    return [Run(start, np.zeros(batch.rows.size), np.zeros((1, 3)), "success") for start in starts.T]


def test_a_solvers_own_success_is_not_optimal(sabotage):
    sabotage("slsqp", boast)
    result = uavfl.solve(uavfl.load("farm"), "slsqp")
    assert result.status == "feasible"
    assert result.residual > 0.1
    assert result.objective > 33


def test_a_point_that_breaks_a_limit_is_never_a_plan(sabotage):
    def cheat(batch, starts, options):
        return [replace(run, point=run.point - 1e-4) for run in find_backend("newton").solve(batch, starts, options)]

    sabotage("newton", cheat)
    with pytest.raises(uavfl.SolverFailed, match=r"breaks a limit by \d.*a valid plan exists"):
        uavfl.solve(uavfl.load("dang-shin"), "newton")


@every_backend
def test_a_breakdown_is_failed_and_not_infeasible(sabotage, backend):
    sabotage(backend, crash)
    with pytest.raises(uavfl.SolverFailed, match="singular matrix") as raised:
        uavfl.solve(uavfl.load("farm"), backend)
    assert (raised.value.result.status, raised.value.result.plan) == ("failed", None)
    json.dumps(raised.value.result.to_dict(), allow_nan=False)


@pytest.mark.parametrize("fault", [crash, boast])
@pytest.mark.parametrize(("name", "objective"), [("dang-shin", 55.9958), ("two-villages", 1.4634569)])
def test_ipopt_takes_over_when_no_backend_was_named(sabotage, fault, name, objective):
    sabotage("newton", fault)
    result = uavfl.solve(uavfl.load(name))
    assert (result.status, result.backend, result.fallback_from) == ("optimal", "ipopt", "newton")
    assert "ipopt took over" in result.message
    assert result.objective == pytest.approx(objective, rel=1e-6)


def test_infeasible_raises_and_survives_pickling():
    with pytest.raises(uavfl.Infeasible, match=r"deadline\.total, devices\.max_cpu") as raised:
        uavfl.solve(uavfl.load("dang-shin-10-devices"))
    assert pickle.loads(pickle.dumps(raised.value)).result.violation == pytest.approx(0.135, abs=1e-3)


@every_backend
def test_a_users_start_is_the_only_one(backend):
    scenario = uavfl.load("two-villages")
    best = uavfl.solve(scenario)
    result = uavfl.solve(scenario, backend, start=replace(best.plan, uav_m=np.array([[200.0, 300, 50]])))
    assert (result.status, result.starts) == ("optimal", 1)
    assert result.objective / best.objective == pytest.approx(1.05, abs=0.01)
    assert uavfl.solve(scenario, backend, start=best.plan).objective == pytest.approx(best.objective, rel=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: uavfl.solve(s, "ipop"), "did you mean ipopt"),
        (lambda s: uavfl.solve(s, options={"tolerence": 1e-3}), "did you mean tolerance"),
        (lambda s: uavfl.solve(s, options={"tolerance": "abc"}), "a number above 0"),
        (lambda s: uavfl.solve(s, options={"max_iterations": 2.5}), "a whole number"),
        (
            lambda s: uavfl.solve(s, start=uavfl.solve(uavfl.load("tdma")).plan),
            r"cpu_hz: expected the shape \(20,\)",
        ),
        (lambda s: uavfl.solve("dang-shin"), "uavfl.load"),
        (lambda s: uavfl.solve_many([s], jobs=0), "jobs"),
        (
            lambda s: uavfl.solve(uavfl.load(s, {"uav.slots": 60}), "slsqp"),
            "too large for slsqp.*use the backend newton",
        ),
        (lambda s: uavfl.solve(uavfl.load(s, {"uav.slots": 9000})), "up to 5,000 slots.*fewer slots"),
    ],
)
def test_bad_calls_are_refused(call, message):
    with pytest.raises(uavfl.BadInput, match=message):
        call(uavfl.load("dang-shin"))


@every_backend
def test_everything_pinned_needs_no_solver(backend):
    scenario = uavfl.load(
        "pinned", {"devices.min_cpu": "0.5 GHz", "devices.min_power": "26 dBm", "deadline.total": None}
    )
    result = uavfl.solve(scenario, backend)
    assert (result.status, result.iterations) == ("optimal", 0)
    with pytest.raises(uavfl.Infeasible, match=r"deadline\.total"):
        uavfl.solve(uavfl.load(scenario, {"deadline.total": f"{result.outcome.times.elapsed_s * 0.999} s"}), backend)


def test_solve_many_keeps_the_order_for_any_number_of_jobs():
    names = ["farm", "dang-shin-10-devices", "dang-shin", "two-villages"]
    scenarios = [uavfl.load(name, {"deadline.total": f"{1000 + 7 * i} s"}) for i in range(3) for name in names]
    together, shared = uavfl.solve_many(iter(scenarios)), uavfl.solve_many(scenarios, jobs=2)
    assert [result.objective for result in shared] == [result.objective for result in together]
    assert [result.status for result in together] == ["optimal", "infeasible", "optimal", "optimal"] * 3
    for scenario, result in zip(scenarios, together, strict=True):
        assert (result.objective or 0) == pytest.approx(uavfl.solve_many([scenario])[0].objective or 0, rel=1e-7)
    assert uavfl.solve_many([]) == []


def test_one_batch_holds_feasible_and_infeasible_members():
    steps = [uavfl.load("farm", {"uav.max_step": f"{step} m"}) for step in (150, 2000 / 11, 100)]
    deadlines = [uavfl.load("farm", {"deadline.total": f"{seconds} s"}) for seconds in (10, 1800, 20)]
    assert [result.status for result in uavfl.solve_many(steps + deadlines)] == [
        "infeasible",
        "optimal",
        "infeasible",
    ] * 2


def test_deviations_change_the_commands_alone():
    deviations = {"devices.cpu_deviation": "10 MHz", "devices.power_deviation": "-1 µW", "uav.power_deviation": "5 mW"}
    result = uavfl.solve(uavfl.load("farm", deviations))
    assert result.objective == pytest.approx(32.013192, rel=1e-6)
    assert result.commands.cpu_hz - result.plan.cpu_hz == pytest.approx(1e7)
    assert result.commands.power_w - result.plan.power_w == pytest.approx(-1e-6)
    assert result.commands.downlink_power_w - result.plan.downlink_power_w == pytest.approx(5e-3)


def test_the_outcome_adds_up():
    result = uavfl.solve(uavfl.load("roadside-hamlet"))
    outcome, times = result.outcome, result.outcome.times
    assert set(outcome.energy.in_objective) == {"training", "upload", "time cost"}
    assert sum(outcome.energy.in_objective.values()) == pytest.approx(result.objective)
    assert times.round_s == pytest.approx(times.training_s.max() + times.upload_s.sum(axis=1))
    assert times.elapsed_s == pytest.approx(outcome.rounds * times.round_s.mean())
    first_leg = np.linalg.norm(result.plan.uav_m[0, :2] - [900, 200])
    assert outcome.speed_m_s[0] == pytest.approx(first_leg / (outcome.rounds / 3 * times.round_s[0] / 2))
    assert result.history.objective_j[-1] == pytest.approx(result.objective, rel=1e-6)


@every_backend
@pytest.mark.parametrize("name", ["al-zami", "dang-shin-10-devices"])
def test_a_result_saves_and_loads_whole(tmp_path, name, backend):
    [result] = uavfl.solve_many([uavfl.load(name)], backend)
    result.save(tmp_path / "result.json")
    assert uavfl.Result.load(tmp_path / "result.json").to_dict() == result.to_dict()
    assert result.versions["uavfl"] == uavfl.__version__
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data | {"format_version": 2}, "format_version"),
        (lambda data: data | {"status": "fine"}, "status"),
        (lambda data: data | {"plan": {"uav_m": [[1], [2, 3]]}}, r"plan\.uav_m"),
        (lambda data: [data], "format_version"),
    ],
)
def test_a_damaged_result_is_refused_by_name(tmp_path, damage, message):
    (tmp_path / "result.json").write_text(json.dumps(damage(uavfl.solve(uavfl.load("pinned")).to_dict())))
    with pytest.raises(uavfl.BadInput, match=f"result.json: {message}"):
        uavfl.Result.load(tmp_path / "result.json")
