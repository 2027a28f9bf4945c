"""The graph's derivatives and its smooth form."""

import numpy as np
import pytest
from posed import CASES, differences, posed

import uavfl
from uavfl.algebra import functions
from uavfl.algebra.axes import Axes
from uavfl.algebra.expression import Parameter, Unknown
from uavfl.algebra.problem import Limit, Problem
from uavfl.algebra.smoothing import smooth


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
