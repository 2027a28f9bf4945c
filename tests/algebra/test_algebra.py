"""The graph's derivatives and its smooth form, and newton's structured step against dense algebra."""

import numpy as np
import pytest
from own_models import FairShare, per_slot, windy
from random_scenarios import random_scenario

import uavfl
from uavfl.algebra import functions
from uavfl.algebra.axes import Axes
from uavfl.algebra.expression import Parameter, Unknown
from uavfl.algebra.problem import Limit, Problem
from uavfl.algebra.program import Memory
from uavfl.algebra.smoothing import smooth
from uavfl.model.formulation import formulate
from uavfl.model.parameters import ScenarioBatch
from uavfl.model.starts import start_on
from uavfl.model.structure import structure_of
from uavfl.solving.candidates import multipliers_of, points_of, run_backend
from uavfl.solving.paths import first_path
from uavfl_backends.newton.orders import Banded, Dense, Rows
from uavfl_backends.newton.system import Evaluation, system_of

CHAINED = {"radio.cancellation": True, "devices.battery": "5 J", "uav.slots": 5}
CASES = [
    *(lambda seed=seed: random_scenario(seed, max_devices=4, max_slots=3) for seed in range(100, 112)),
    lambda: uavfl.load("orchard", {"learning.whole": False}),
    lambda: uavfl.load("shared-path", CHAINED),
    lambda: uavfl.load("al-zami", {"custom.share": 0.5}, model=FairShare),
    lambda: windy,
    lambda: per_slot,
]


def posed(scenario):
    data = ScenarioBatch([scenario])
    batch = data.batch(formulate(structure_of(scenario)))
    return batch, start_on(first_path(data), data, batch)


def differences(function, batch, point, step=1e-6):
    """Central differences by every variable, as the members of one batch."""
    wide, moves = batch.take([0] * len(point)), step * np.eye(len(point))
    return (function(wide, point + moves) - function(wide, point - moves)) / (2 * step)


@pytest.mark.parametrize("function", [f for f in vars(functions).values() if isinstance(f, functions.Function)])
def test_a_function_has_the_derivatives_and_the_shape_that_it_claims(function):
    logs, step = np.linspace(-4, -0.1, 9), 1e-4
    below, here, above = (np.log(function.value(np, np.exp(logs + shift))) for shift in (-step, 0, step))
    slope, bend = function.log_derivatives(np, np.exp(logs), np.exp(here))
    assert slope == pytest.approx((above - below) / (2 * step), rel=1e-6)
    assert bend == pytest.approx((above - 2 * here + below) / step**2, rel=1e-4, abs=1e-6)
    assert (np.sign(slope) == function.trend).all()
    assert (np.sign(bend) == {"convex": 1, "concave": -1}[function.log_log_shape]).all()


@pytest.mark.parametrize("case", CASES)
def test_the_gradient_of_the_lagrangian(case):
    batch, point = posed(case())
    multipliers = np.random.default_rng(0).random((batch.rows.size, 1))

    def lagrangian(members, points):
        objective, rows, _ = members.values(points)
        return objective + multipliers[:, 0] @ rows

    gradient = batch.values(point)[2](multipliers)[:, 0]
    assert gradient == pytest.approx(differences(lagrangian, batch, point), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("order", [Dense, Banded])
@pytest.mark.parametrize("case", CASES)
def test_the_structured_step_is_the_dense_newton_step(case, order, monkeypatch):
    monkeypatch.setattr(order, "seconds", lambda *_: 0)
    batch, point = posed(case())
    system, rng = system_of(batch.problem, batch.sizes), np.random.default_rng(0)
    multipliers, barrier_weights, weights = rng.uniform(0.1, 1, (3, len(system.shares), 1))

    def at(members, points):
        found = Evaluation(system, members, Memory())
        found.point[...], found.multipliers[...] = found.each.of(points), found.each.of(multipliers)
        found.evaluate()
        found.differentiate()
        return found

    def values(members, points):
        found = at(members, points)
        return np.vstack([found.objective, found.constraints, found.gradient])

    jacobian, hessian = np.split(differences(values, batch, point), [1 + len(multipliers)])
    # The objective and the constraints bend as sums, not as their logarithms. The shift makes every case convex.
    outer = np.vstack([[1], barrier_weights + multipliers * (np.arange(len(multipliers)) < batch.rows.size)[:, None]])
    hessian += jacobian.T @ (outer * jacobian) + 3000 * np.eye(len(point))
    here = at(batch, point)
    here.barrier_weights[...], here.damping[...], here.weights[...] = barrier_weights[:, 0], 3000, weights[:, 0]
    here.factor(np.zeros(1), np.ones(1, bool))
    here.solve()
    force = jacobian.T @ np.append(1, weights)
    assert hessian @ here.step == pytest.approx(-force, abs=1e-6 * abs(force).max())
    assert here.change == pytest.approx(jacobian[1:] @ here.step, abs=1e-8)


@pytest.mark.parametrize("name", ["dang-shin", "farm-budgets"])
def test_a_warm_start_is_quicker_and_ends_alike_from_any_neighbour(name):
    batch, point = posed(uavfl.load(name))
    batch, rng = batch.take([0] * 4), np.random.default_rng(1)
    batch.parameters["devices.cycles"] *= rng.uniform(0.9, 1, batch.parameters["devices.cycles"].shape)
    cold = run_backend("newton", batch, point.repeat(4, axis=1))
    points, multipliers = (np.roll(of(cold, batch), 1, axis=1) for of in (points_of, multipliers_of))
    for given, quicker in [(multipliers, True), (None, True), (rng.permutation(multipliers) * 1e4, False)]:
        for run, alone in zip(run_backend("newton", batch, points, warm=True, multipliers=given), cold, strict=True):
            assert run.message == "converged"
            assert run.history[-1, 1] == pytest.approx(alone.history[-1, 1], abs=2e-7)
            assert len(run.history) < len(alone.history) or not quicker


@pytest.mark.parametrize("slots", [2, 3, 4, 7, 12, 75])
def test_both_orders_know_which_matrices_are_convex_and_solve_those(slots):
    """Each slot has two variables and a multiplier. Those of the corner can make up for a band that is not convex."""
    rng, members = np.random.default_rng(slots), 200 if slots < 50 else 30
    slot = np.array([*range(slots), *range(slots), -1, *range(slots), -1, -1, -1])
    lane = np.array([0] * slots + [1] * slots + [0] + [2] * slots + [0] * 3)
    primal, size = np.arange(len(slot)) <= 2 * slots, len(slot)
    metric = np.diag(primal * 2.0)
    metric[:slots, :slots] -= (np.eye(slots, k=1) + np.eye(slots, k=-1)) / 2
    rows = Rows(size - 1, primal, ~primal, slot, lane, (*metric.nonzero(), metric[metric != 0]))
    tied = (abs(slot - slot[:, None]) <= primal * primal[:, None]) | (slot < 0) | (slot[:, None] < 0)
    matrices = rng.normal(size=(members, size, size)) * tied * (primal | primal[:, None])
    matrices = (
        matrices
        + matrices.mT
        + np.eye(size) * np.where(primal, rng.uniform(0, 9 if slots < 50 else 20, (members, 1, 1)), -0.1)
    )
    convex = (np.linalg.eigvalsh(matrices) > 0).sum(axis=1) == primal.sum()
    band = matrices[:, slot >= 0][:, :, slot >= 0]
    assert (convex & ((np.linalg.eigvalsh(band) < 0).sum(axis=1) > slots)).any() or slots > 50
    assert convex.any()
    assert not convex.all()
    right_side = rng.normal(size=(members, size, 1)) * (np.arange(size) < size - 1)[:, None]
    for order in (Dense(rows), Banded(rows)):
        places, stored = order.places(*np.nonzero(tied)), np.zeros((members, order.size))
        stored[:, places[places >= 0]] = matrices[:, tied][:, places >= 0]
        with np.errstate(invalid="ignore"):
            factors = order.factor(stored)
            assert (factors.convex == convex).all()
            assert factors.shift(np.flatnonzero(~convex), np.full((~convex).sum(), 99.0)).all()
            step = factors.solve(right_side[:, :-1])
        shifted = matrices + 99 * metric * ~convex[:, None, None]
        assert step == pytest.approx(np.linalg.solve(shifted, right_side)[:, :-1], rel=1e-6, abs=1e-7)


def test_factors_cancel_and_outer_sums_need_no_unknown():
    x, y = Unknown("x", Axes.DEVICE), Unknown("y")
    problem = smooth(Problem(y * (x * y / y + 1).sum(Axes.DEVICE), (Limit("cap", y / x.sum(Axes.DEVICE)),)))
    [term] = problem.objective.terms
    assert term.over == Axes.DEVICE
    assert list(problem.inner_sums.values()) == [-1]


def test_a_maximum_that_could_help_is_refused():
    x = Unknown("x", Axes.DEVICE)
    with pytest.raises(uavfl.BadInput, match="cannot compile 'max'"):
        smooth(Problem(x.sum(Axes.DEVICE), (Limit("floor", Parameter("p") / x.max(Axes.DEVICE)),)))
