"""What is particular to the ipopt backend. Agreement with the other backends is tested elsewhere."""

import dataclasses
import importlib.util
import math
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from posed import posed
from random_scenarios import random_scenario

import uavfl
from uavfl.algebra.axes import Axes, Sizes
from uavfl.algebra.batch import Batch
from uavfl.algebra.expression import Apply, Bound, Expression, Parameter, Unknown, constant
from uavfl.algebra.functions import EXPM1, LOG1P, Function
from uavfl.algebra.problem import Limit, Problem
from uavfl.algebra.smoothing import least_violation, smooth
from uavfl.backend import History
from uavfl.model.formulation import formulate
from uavfl.model.structure import structure_of
from uavfl.solving.candidates import evaluate_runs
from uavfl.util.errors import BadInput
from uavfl_backends.ipopt import BACKEND
from uavfl_backends.ipopt.compiled import compiled

DEVICE = Axes.DEVICE
needs_cyipopt = pytest.mark.skipif(not importlib.util.find_spec("cyipopt"), reason="cyipopt is not installed")
X, EACH, COST = Unknown("x"), Unknown("each", DEVICE), Parameter("cost", DEVICE)


@pytest.fixture(params=["casadi", pytest.param("cyipopt", marks=needs_cyipopt)])
def interface(request):
    return request.param


def run(batch, start=None, **options):
    start = batch.point({}) if start is None else start
    with np.errstate(all="ignore"):
        return evaluate_runs("ipopt", batch, BACKEND.solve(batch, start, BACKEND.options(options)))[0]


def toy(objective, *ratios, costs=(1.0,)):
    problem = Problem(objective, tuple(Limit("limit", ratio) for ratio in ratios))
    return Batch(smooth(problem), Sizes(1, len(costs)), {"cost": np.reshape(costs, (1, -1, 1))}, 1)


def test_solves_in_silence_and_reports_every_iteration(interface, capfd):
    candidate = run(*posed(uavfl.load("farm")), interface=interface)
    details, history = candidate.run.details, candidate.run.history
    assert candidate.objective == pytest.approx(32.013192, rel=1e-7)
    assert candidate.residual < 1e-7
    assert (details["interface"], details["status"]) == (interface, "Solve_Succeeded")
    assert details["ipopt_version"].startswith("3.")
    assert len(history) == details["iterations"] + 1 > 5
    assert math.exp(history[-1, 1]) == pytest.approx(candidate.objective, rel=1e-7)
    assert capfd.readouterr() == ("", "")


def test_a_sum_that_helps_one_limit_and_harms_the_objective_is_held_equal(interface):
    total = (COST * EACH).sum(DEVICE)
    batch = toy(total**2, 1 / EACH, COST * EACH / total / 0.4, costs=(10.0, 1.0, 1.0))
    assert list(batch.problem.inner_sums.values()) == [0]
    candidate = run(batch, interface=interface)
    assert (candidate.status, candidate.objective) == ("optimal", pytest.approx(25**2, rel=1e-7))


def test_a_cap_on_each_devices_share_of_the_energy_truly_holds():
    scenario = uavfl.load("tdma")
    problem = formulate(structure_of(scenario))
    energy = problem.quantities["training_energy"] + problem.quantities["upload_energy"]
    share, cap = energy / energy.sum(DEVICE), 1.1 / scenario.devices.count
    batch, start = posed(scenario)
    batch = batch.posing(smooth(dataclasses.replace(problem, limits=(*problem.limits, Limit("share", share / cap)))))
    candidate = run(batch, start)
    assert candidate.status == "optimal"
    assert batch.evaluate([share], candidate.run.point[:, None])[0].max() == pytest.approx(cap, rel=1e-6)


def test_a_sum_that_only_helps_is_held_from_below():
    batch = toy(1 / EACH.sum(DEVICE), EACH / COST, costs=(2.0, 3.0))
    assert list(batch.problem.inner_sums.values()) == [-1]
    candidate = run(batch)
    assert (candidate.status, candidate.objective) == ("optimal", pytest.approx(0.2, rel=1e-7))


def test_multipliers_belong_to_the_log_form(interface):
    candidate = run(toy((COST / EACH**3).sum(DEVICE), EACH.sum(DEVICE) / 7, costs=(1.0, 5.0)), interface=interface)
    assert candidate.run.multipliers == pytest.approx([3], rel=1e-6)


def test_compiles_any_function_through_its_formula():
    def slopes(m, x, value):
        return 1 / (2 * m.sqrt(x) * (1 + x)), -(1 + 3 * x) / (4 * x**1.5 * (1 + x) ** 2)

    angle = Function("angle", lambda m, x: m.arctan(m.sqrt(x)), slopes)
    assert run(toy(X, (math.pi / 3) / Apply(X, angle))).objective == pytest.approx(3, rel=1e-7)


@pytest.mark.parametrize("function", [LOG1P, EXPM1])
def test_small_arguments_keep_their_digits(function):
    batch = toy(X, 1e-18 / Apply(X, function))
    candidate = run(batch, batch.point({"x": 1e-17}))
    assert (candidate.status, candidate.objective * 1e18) == ("optimal", pytest.approx(1, rel=1e-7))


def test_names_what_it_cannot_compile():
    class Median(Expression):
        children = (X,)

    for node, name in (Median(), "Median"), (Apply(X, Function("erf", lambda m, x: m.erf(x), None)), "erf"):
        with pytest.raises(BadInput, match=f"cannot compile.*'{name}'"):
            BACKEND.solve(toy(node), np.zeros((1, 1)), BACKEND.defaults)


def test_a_problem_of_bounds_alone(interface):
    candidate = run(toy(Unknown("x", lower=Bound(constant(0.25)))), interface=interface)
    assert (candidate.status, candidate.objective) == ("optimal", pytest.approx(0.25, rel=1e-7))


@pytest.mark.parametrize("seed", range(6))
def test_derivatives_match_differences(seed):
    batch, start = posed(random_scenario(seed, max_devices=4, max_slots=3))
    form, rng = compiled(batch.problem, batch.sizes), np.random.default_rng(seed)
    instance, functions = form.instance(batch, start), form.functions
    x, numbers = instance.start, instance.numbers
    step, weights = 1e-6 * rng.normal(size=len(x)), rng.random(len(form.lower))

    def change(function):
        return (function(x + step, numbers) - function(x - step, numbers)).full() / 2

    upper = functions.hessian(x, numbers, weights).full()
    assert functions.jacobian(x, numbers).full() @ step == pytest.approx(change(functions.rows)[:, 0], 1e-6, 1e-12)
    assert (upper + np.triu(upper, 1).T) @ step == pytest.approx(weights @ change(functions.jacobian), 1e-6, 1e-11)


@pytest.mark.parametrize("access", ["shared", "tdma", "fdma"])
def test_the_hessian_grows_linearly_with_the_devices(access):
    problem = posed(uavfl.load("farm", {"radio.access": access}))[0].problem
    few, more, most = (compiled(problem, Sizes(2, count, ends=2)).functions.hessian.nnz_out(0) for count in (3, 6, 9))
    assert most - more == more - few


def test_one_model_serves_every_scenario_of_its_shape():
    first = run(*posed(uavfl.load("dang-shin")))
    builds = compiled.cache_info().misses
    scenario = uavfl.load("dang-shin", {"deadline.total": "2000 s"})
    second = run(*posed(scenario))
    assert compiled.cache_info().misses == builds
    assert first.objective > second.objective == pytest.approx(uavfl.solve(scenario, "newton").objective, rel=1e-6)


def test_keeps_to_the_basin_of_its_start(interface):
    batch, start = posed(scenario := uavfl.load("two-villages"))
    names, found = [unknown.name for unknown in batch.problem.unknowns], set()
    for position in scenario.devices.position:
        for axis, value in zip(("uav_x", "uav_y"), position, strict=False):
            batch.unknowns.split(start)[names.index(axis)][...] = value / scenario.area.size
        found.add(round(run(batch, start, interface=interface).objective, 4))
    assert found == {1.4635, 1.5341}


@pytest.mark.parametrize("seed", [29, 50, 88])
def test_unknowns_that_cost_nothing_do_not_run_away(seed, interface):
    batch, start = posed(random_scenario(seed))
    relaxed = batch.posing(least_violation(batch.problem))
    candidate = run(relaxed, np.vstack([start, batch.values(start)[1].max() + 0.1]), interface=interface)
    assert candidate.residual < 1e-6


def test_an_infeasible_scenario_ends_promptly_at_its_closest_point(interface):
    candidate = run(*posed(uavfl.load("dang-shin-10-devices")), interface=interface)
    assert candidate.run.message == "infeasible problem detected"
    assert candidate.violation == pytest.approx(0.135, abs=1e-3)
    assert len(candidate.run.history) < 100


def test_recovers_by_way_of_a_feasible_point(monkeypatch):
    monkeypatch.setattr("uavfl_backends.ipopt.solver._PATIENCE", 0)
    candidate = run(*posed(uavfl.load("tdma")))
    assert candidate.run.details["stages"] == ["direct", "least violation", "from a feasible point"]
    assert (candidate.status, candidate.objective) == ("optimal", pytest.approx(5.806299, rel=1e-7))


def test_options_take_effect_and_an_options_file_does_not(interface, tmp_path, empty_folder):
    (tmp_path / "ipopt.opt").write_text("max_iter 1\n")

    def iterations(**options):
        return run(*posed(uavfl.load("tdma")), interface=interface, **options).run.details["iterations"]

    assert iterations(max_iterations=3) == iterations(ipopt={"max_iter": np.int64(3)}) == 3
    assert 3 < iterations(tolerance=1e-2) < iterations()
    assert [path.name for path in tmp_path.iterdir()] == ["ipopt.opt"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("tolerance", value) for value in (0, math.nan, "1e-6")]
    + [("max_iterations", value) for value in (-1, 2.5, True, 10**400)]
    + [("interface", "ampl"), ("ipopt", "tol 1")]
    + [("ipopt", value) for value in ({"sb": True}, {"no_such": 1}, {"mu_init": -1.0}, {"mu_strategy": "x"})],
    ids=lambda value: f"{value!s:.20}",
)
def test_refuses_a_bad_option(name, value, interface):
    with pytest.raises(BadInput, match=f"option '{name}'"):
        uavfl.solve(uavfl.load("tdma"), "ipopt", options={"interface": interface, name: value})


def test_without_cyipopt(monkeypatch):
    monkeypatch.setitem(sys.modules, "cyipopt", None)
    assert run(toy(X + 1 / X)).run.details["interface"] == "casadi"
    with pytest.raises(BadInput, match="cannot load cyipopt"):
        run(toy(X + 1 / X), interface="cyipopt")


@needs_cyipopt
def test_prefers_cyipopt():
    assert run(toy(X + 1 / X)).run.details["interface"] == "cyipopt"


def test_ctrl_c_interrupts_at_once(interface, monkeypatch, capfd):
    lines, usual = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(History, "add", lambda *line: (lines.append(line), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        run(*posed(uavfl.load("tdma")), interface=interface)
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    assert len(lines) == 1
    assert capfd.readouterr() == ("", "")


def test_runs_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(run, toy(X + 4 / X)).result().objective == pytest.approx(4, rel=1e-7)


def test_refuses_what_is_too_large():
    problem = toy(X).problem
    assert BACKEND.refusal(Batch(problem, Sizes(20, 1000), {}, 1)) is None
    assert "500,000" in BACKEND.refusal(Batch(problem, Sizes(50, 10_000), {}, 1))
    assert "5,000 slots" in BACKEND.refusal(Batch(problem, Sizes(5000, 1), {}, 1))


def test_importing_the_backend_is_light():
    code = "import sys, uavfl_backends.ipopt; sys.exit(bool({'pyomo', 'casadi', 'cyipopt'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
