"""What is particular to the slsqp backend: its Jacobian, its fmincon options and outputs, raw units, and its limits."""

import json
import subprocess
import sys

import numpy as np
import pytest
from posed import posed
from pytest import approx
from random_scenarios import random_scenario

import uavfl
from uavfl.util.errors import BadInput
from uavfl_backends.slsqp import BACKEND
from uavfl_backends.slsqp.jacobian import Jacobian


def solve(name, overrides=None, **options):
    return uavfl.solve_many([uavfl.load(name, overrides)], "slsqp", options=options)[0]


@pytest.mark.parametrize("seed", range(25))
def test_jacobian_matches_differences_of_the_values(seed):
    batch, start = posed(random_scenario(seed))
    rng = np.random.default_rng(seed)
    point, direction = start + rng.normal(0, 0.02, start.shape), rng.normal(size=start.shape)

    def logs(at):
        objective, rows, _ = batch.values(at)
        return np.concatenate([objective, rows[:, 0]])

    values, jacobian = Jacobian(batch)(point[:, 0])
    assert values == approx(logs(point))
    differences = (logs(point + 1e-6 * direction) - logs(point - 1e-6 * direction)) / 2e-6
    assert jacobian @ direction[:, 0] == approx(differences, rel=1e-5, abs=1e-6)


def test_details_hold_fmincons_outputs_as_json(capsys):
    result = solve("tdma")
    details = json.loads(json.dumps(result.details, allow_nan=False))
    assert (result.status, details["exitflag"]) == ("optimal", 1)
    assert details["output"]["iterations"] == len(result.history.time_s) - 1
    assert result.history.objective_j[-1] == approx(result.objective)
    assert 0 < details["evaluation_time_s"] < result.solve_time_s
    assert capsys.readouterr().out == ""


def test_the_deadlines_multiplier_is_the_elasticity_of_the_energy():
    shorter, middle, longer = (solve("tdma", {"deadline.total": f"{total} s"}) for total in (995, 1000, 1005))
    elasticity = np.log(shorter.objective / longer.objective) / np.log(1005 / 995)
    deadline = middle.details["constraints"].index("deadline.total")
    assert middle.details["lambda"]["ineqnonlin"][deadline] == approx(elasticity, rel=1e-3)


def test_scaling_keeps_the_iterations_few():
    result = solve("farm")
    assert result.status == "optimal"
    assert result.details["output"]["iterations"] <= 30


def test_a_taut_path_converges():
    result = solve("shared-path", {"uav.slots": 12, "uav.max_step": f"{1000 / 13 * 1.001} m"})
    assert (result.status, result.details["exitflag"]) == ("optimal", 1)


def test_finite_differences_reach_the_same_optimum_with_more_evaluations():
    exact, finite = solve("tdma"), solve("tdma", SpecifyObjectiveGradient=False, SpecifyConstraintGradient=False)
    assert finite.status == "optimal"
    assert finite.objective == approx(exact.objective, rel=1e-6)
    assert finite.details["output"]["funcCount"] > 10 * exact.details["output"]["funcCount"]


def test_infinity_may_be_spelt_as_in_matlab():
    assert solve("tdma", MaxIterations="Inf", MaxFunctionEvaluations="Inf", ObjectiveLimit="-Inf").status == "optimal"
    with pytest.raises(uavfl.BadInput, match="MaxIterations"):
        solve("tdma", MaxIterations="-Inf")


def test_options_reach_fmincon(capsys):
    limited = solve("tdma", MaxIterations=2, Display="iter")
    assert limited.status != "optimal" and "MaxIterations = 2" in limited.message
    assert "Func-count" in capsys.readouterr().out
    assert solve("tdma", OutputFcn=lambda x, values, state: values["iteration"] == 1).details["exitflag"] == -1


@pytest.mark.parametrize("options", [{"Units": "cgs"}, {"Algorithm": "active-set"}, {"HessianFcn": print}])
def test_an_option_that_cannot_be_honoured_is_refused(options):
    with pytest.raises(BadInput, match=next(iter(options))):
        solve("tdma", **options)


def test_raw_units_stall_and_the_result_says_so():
    raw = solve("far-device", Units="si")
    assert raw.status == "feasible" and "stalled in raw SI units" in raw.message
    assert raw.objective > 1.01 * solve("far-device").objective


def test_raw_units_are_called_optimal_where_they_suffice():
    # With the CPUs and the UAV fixed, what is left is of moderate size.
    pins = {"devices.min_cpu": "0.5 GHz", "uav.altitude": None, "uav.position": ["300 m", "300 m", "50 m"]}
    raw = solve("tdma", pins, Units="si", OptimalityTolerance=1e-8)
    assert raw.status == "optimal"
    assert raw.objective == approx(solve("tdma", pins).objective, rel=1e-6)


def test_an_infeasible_scenario_ends_well_before_the_iteration_limit():
    batch, start = posed(uavfl.load("dang-shin-10-devices"))
    [run] = BACKEND.solve(batch, start, BACKEND.defaults)
    assert run.details["exitflag"] == -2
    assert run.details["output"]["iterations"] < 60


def test_size_limit():
    assert BACKEND.refusal(posed(uavfl.load("farm", {"uav.slots": 30}))[0]) is None
    with pytest.raises(BadInput, match=r"too large for slsqp: it has \d+ unknowns, and the limit is 500"):
        solve("farm", {"uav.slots": 40})


def test_importing_the_backend_does_not_import_scipy():
    code = "import sys, uavfl_backends.slsqp; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
