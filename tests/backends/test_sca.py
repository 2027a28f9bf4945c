"""What is particular to successive convex approximation. Agreement with other backends is tested elsewhere."""

import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
from random_scenarios import random_document, random_scenario

import uavfl
from uavfl.algebra.axes import Axes, Sizes
from uavfl.algebra.batch import Batch
from uavfl.algebra.expression import (
    Apply,
    Bound,
    Expression,
    Index,
    Parameter,
    Select,
    SquaredDistance,
    Unknown,
    constant,
)
from uavfl.algebra.functions import EXPM1, LOG1P, NEGLOG1M, Function
from uavfl.algebra.problem import Limit, Problem
from uavfl.algebra.smoothing import smooth
from uavfl.solving.driver import multi_start
from uavfl.util.errors import BadInput
from uavfl_backends.sca import BACKEND, descent, solvers
from uavfl_backends.sca.program import program_of
from uavfl_backends.sca.solvers import ConeSolver
from uavfl_backends.sca.step import convex_step

SLOT, DEVICE = Axes.SLOT, Axes.DEVICE
SIZES = Sizes(slots=3, devices=2)

# (x − 2)² + 1 falls, then rises, and is neither convex nor concave in logarithms.
BOWL = Function("bowl", lambda m, x: (x - 2) * (x - 2) + 1, lambda m, x, value: (2 * (x - 2), 2))
DECAY = Function("decay", lambda m, x: m.exp(-x), lambda m, x, value: (-value, value), -1, "concave")

cell, device, single = Unknown("cell", SLOT | DEVICE), Unknown("device", DEVICE), Unknown("single")
x, y = (Unknown(name, SLOT, scale=constant(3.0)) for name in "xy")
number, mask = Parameter("number", DEVICE), Parameter("mask", DEVICE)
PARAMETERS = {"number": np.array([[[0.7], [2.5]]]), "mask": np.array([[[1.0], [0.0]]])}
distance = SquaredDistance((x, y, constant(3.0)), (number, 2 * number, constant(1.0)))

OPERATIONS = {
    "product": 3 * cell**2 / (device * single**0.5),
    "power": (cell + single) ** number,
    "add": cell + 1 / device + number,
    "sum": (cell * device).sum(DEVICE),
    "select": Select(mask, cell + 1, 1 / (device + single)),
    "log1p": Apply(cell * (1 + device), LOG1P),
    "expm1": Apply(cell + device, EXPM1),
    "neglog1m": Apply(cell / (1 + cell.sum(DEVICE)), NEGLOG1M),
    "falling function": Apply(cell + device, DECAY),
    "function of unknown shape": Apply(cell + device, BOWL),
    "other device": cell + Index(cell, "other_device", (1, 0)) ** 2,
    "distance": distance,
    "leg": SquaredDistance((Index(x, "leg_start"), constant(3.0)), (Index(x, "leg_end"), constant(1.0))),
    "first and last": SquaredDistance((Index(x, "first"), number), (Index(x, "last"), constant(5.0))),
}


def batch_of(objective, *ratios):
    limits = tuple(Limit("limit", ratio) for ratio in ratios)
    return Batch(smooth(Problem(objective.sum(objective.axes), limits)), SIZES, PARAMETERS, 1)


@np.errstate(all="ignore")
def run(batch, start=0.0, **options):
    return BACKEND.solve(batch, np.full((batch.unknowns.size, 1), start), BACKEND.options(options))[0]


@pytest.mark.parametrize(
    ("name", "power", "exponential_cones"),
    [(name, power, True) for name in OPERATIONS for power in (1.5, -1.5)]
    + [("add", 1.5, False), ("log1p", -1.5, False), ("distance", -1.5, False)],
)
def test_each_bound_is_a_bound_and_is_tangent(name, power, exponential_cones):
    # A positive power asks for the operation's upper bound and a negative one for its lower bound.
    batch, rng = batch_of(OPERATIONS[name] ** power), np.random.default_rng(0)
    solver = ConeSolver("clarabel")
    solver.exponential_cones = exponential_cones
    for length in (0.2, 0.2, 0.2, 1e-3, -1e-3):
        point = rng.uniform(0.25, 0.75, (batch.unknowns.size, 1))
        change = length * rng.uniform(-1, 1, point.shape)
        step = convex_step(batch, point, change, change, solver)
        rise = (batch.values(point + change)[0] - batch.values(point)[0]).item()
        assert -1e-7 <= step.promise - rise <= 40 * length**2
    assert solver.exponential_cones == exponential_cones


def test_a_step_moves_only_what_is_not_frozen():
    batch = batch_of(device + single + 4 / device + 9 / single)
    reach = np.repeat([4.0 * (unknown is single) for unknown in batch.problem.unknowns], batch.unknowns.counts)[:, None]
    step = convex_step(batch, np.zeros_like(reach), -reach, reach, ConeSolver("clarabel"))
    assert (step.point[reach == 0] == 0).all()
    assert np.exp(step.point[reach > 0]) == pytest.approx(3, rel=1e-3)


def test_a_step_from_an_infeasible_point_lands_on_a_feasible_one_or_nowhere():
    batch, point = batch_of(single, 5 / single), np.zeros((1, 1))
    step = convex_step(batch, point, -4, 4, ConeSolver("clarabel"))
    assert np.exp(step.point.item()) == pytest.approx(5, rel=1e-7)
    assert step.multipliers.item() == pytest.approx(1, rel=1e-6)
    assert convex_step(batch, point, -1, 1, ConeSolver("clarabel")) is None


@pytest.mark.parametrize("start", [-3.0, 0.0, 3.0])
def test_a_users_function_of_unknown_shape(start):
    found = run(batch_of(Apply(single, BOWL)), start)
    assert np.exp(found.point) == pytest.approx(2, rel=1e-4)
    assert (np.diff(found.history[:, 1]) <= 0).all()


def test_a_users_function_in_a_limit_from_an_infeasible_start():
    # (x − 2)² + 1 ≤ 1.25 holds from 1.5 to 2.5.
    found = run(batch_of(1 / single, Apply(single, BOWL) / 1.25), start=-2.0)
    assert np.exp(found.point) == pytest.approx(2.5, rel=1e-5)


def test_a_step_stays_inside_a_functions_domain():
    # −log(1 − x) ≤ 5
    found = run(batch_of(1 / single, Apply(single, NEGLOG1M) / 5), start=-3.0)
    assert np.exp(found.point) == pytest.approx(-np.expm1(-5), rel=1e-6)


def test_the_first_phase_crosses_many_decades():
    found = run(batch_of(single, 1e9 / single))
    assert np.exp(found.point) == pytest.approx(1e9, rel=1e-5)


def test_the_first_phase_gives_up_promptly():
    capped = Unknown("capped", upper=Bound(constant(2.0)))
    found = run(batch_of(capped, 3 / capped))
    assert found.message == "it found no feasible point"
    assert found.history[-1, 2] == pytest.approx(np.log(1.5), rel=1e-4)
    assert len(found.history) <= 5


@dataclass(frozen=True, eq=False)
class Median(Expression):
    argument: Expression

    @property
    def children(self):
        return (self.argument,)

    def with_children(self, children):
        return replace(self, argument=children[0])


def test_an_operation_without_a_rule_is_named():
    with pytest.raises(BadInput, match=r"sca cannot compile.*Median"):
        run(batch_of(Median(single)))


@pytest.mark.parametrize("seed", range(4))
def test_once_feasible_the_objective_never_rises(seed):
    result = uavfl.solve(random_scenario(seed, max_devices=4, max_slots=2), "sca")
    assert result.status == "optimal"
    feasible = result.history.violation <= 1e-6
    since = feasible.argmax()
    assert feasible[since:].all()
    assert (np.diff(result.history.objective_j[since:]) <= 0).all()
    assert result.history.objective_j[-1] == pytest.approx(result.objective, rel=1e-12)


@pytest.mark.parametrize(
    ("solver", "name", "expected"),
    # The terms of al-zami span many decades, which SCS only survives rescaled.
    [(solver, "dang-shin", 55.9958) for solver in ("clarabel", "ecos", "scs")] + [("scs", "al-zami", 47.667543)],
)
def test_each_solver_is_accurate_and_silent(solver, name, expected, capfd, recwarn):
    pytest.importorskip(solver)
    result = uavfl.solve(uavfl.load(name), "sca", options={"solver": solver})
    assert result.status == "optimal"
    assert result.objective == pytest.approx(expected, rel=1e-6)
    assert result.details["solver"] == solver
    assert 0 < result.details["solver_time_s"] < result.solve_time_s
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list


def test_scenarios_of_one_shape_share_a_compiled_program_and_nothing_else():
    first, second = (uavfl.load("dang-shin", overrides={"radio.bandwidth": band}) for band in ("40 MHz", "60 MHz"))
    before = uavfl.solve(first, "sca")
    compiled = program_of.cache_info().misses
    assert uavfl.solve(second, "sca").objective < before.objective
    assert uavfl.solve(first, "sca").objective == before.objective
    assert program_of.cache_info().misses == compiled


def test_max_iterations_stops_at_a_feasible_point():
    result = uavfl.solve(uavfl.load("dang-shin"), "sca", options={"max_iterations": 2})
    assert result.status == "feasible"
    assert "max_iterations" in result.message
    assert len(result.history.objective_j) == 3


@pytest.mark.parametrize(
    ("name", "value"),
    [("solver", "mosek"), ("solver", None)]
    + [("tolerance", value) for value in (0, np.nan, "1e-5", True)]
    + [("max_iterations", value) for value in (-1, 2.5, True)],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(BadInput, match=f"option '{name}': expected"):
        uavfl.solve(uavfl.load("tdma"), "sca", options={name: value})


def test_a_missing_solver_is_named(monkeypatch):
    monkeypatch.setattr(solvers, "find_spec", lambda name: None)
    with pytest.raises(BadInput, match="ecos is not installed"):
        uavfl.solve(uavfl.load("tdma"), "sca", options={"solver": "ecos"})


def test_size_limit():
    problem = batch_of(cell).problem
    for slots, devices in ((20, 100), (100, 12)):
        assert BACKEND.refusal(Batch(problem, Sizes(slots, devices), {}, 1)) is None
    devices = {"count": 6000, "seed": 0, "data": "1 MB", "cycles_per_bit": 20, "capacitance": 1e-28}
    devices |= {"max_cpu": "1 GHz", "max_power": "1 W"}
    with pytest.raises(BadInput, match=r"too large for sca.*limit is 5,000; use the backend newton"):
        uavfl.solve(uavfl.load(random_document(0, max_slots=2) | {"devices": devices}), "sca")


def test_finding_the_backend_does_not_import_cvxpy():
    code = "import sys, uavfl_backends.sca; sys.exit('cvxpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_without_extrapolation_each_step_starts_where_the_last_ended(monkeypatch):
    anchors, step = [], descent.convex_step
    monkeypatch.setattr(descent, "convex_step", lambda *given: anchors.append(given[1][:, 0]) or step(*given))
    scenario = uavfl.load("tdma")
    for extrapolate in (True, False):
        anchors.clear()
        [found] = multi_start([scenario], "sca", {"extrapolate": extrapolate}, None).candidates
        assert (found.status, found.objective) == ("optimal", pytest.approx(5.806299))
        assert np.array_equal(anchors[:6], found.run.iterates[:6]) != extrapolate
    with pytest.raises(BadInput, match="true or false"):
        uavfl.solve(scenario, "sca", options={"extrapolate": "no"})
