"""newton's structured step and its factorisation against dense algebra, and its starts."""

import numpy as np
import pytest
from posed import CASES, differences, posed

import uavfl
from uavfl.algebra.axes import Axes, Sizes
from uavfl.solving.candidates import multipliers_of, points_of, run_backend
from uavfl_backends.newton import border
from uavfl_backends.newton.factors import Factors
from uavfl_backends.newton.machine.code import Code
from uavfl_backends.newton.machine.instructions import Op, instructions
from uavfl_backends.newton.machine.linker import Program, Template
from uavfl_backends.newton.machine.running import Machine
from uavfl_backends.newton.solver import solver_of


@pytest.mark.parametrize("slots_first", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_structured_step_is_the_dense_newton_step(case, slots_first, monkeypatch):
    monkeypatch.setattr(border, "slots_go_first", lambda *_: slots_first)
    batch, point = posed(case())
    solver = solver_of(batch.problem)
    system, machine = solver.system, Machine(Program(solver.template, batch.sizes), np.full(2**17, np.nan))
    count = len(machine[system.constraints])
    multipliers, barrier_weights, weights = np.random.default_rng(0).uniform(0.1, 1, (3, count))
    machine[system.parameters][:], machine[system.multipliers][:] = system.parameters_of(batch), multipliers
    machine.run(system.prepare)

    def values(point):
        machine[system.point][:] = point
        machine.run(system.evaluate)
        machine.run(system.differentiate)
        return np.concatenate([machine[x] for x in (system.objective, system.constraints, system.gradient)])

    found = differences(lambda _, points: np.transpose(list(map(values, points.T))), batch, point)
    jacobian, hessian = np.split(found, [1 + count])
    # The objective and the constraints bend as sums, not as their logarithms. The damping makes every case convex.
    outer = np.append(1, barrier_weights + multipliers * (np.arange(count) < batch.rows.size))
    hessian += jacobian.T @ (outer[:, None] * jacobian) + 3000 * np.eye(len(point))
    by_numpy = np.append(*batch.values(point)[:2])
    assert values(point[:, 0])[: len(by_numpy)] == pytest.approx(by_numpy, abs=1e-12)
    machine[system.barrier_weights][:], machine[system.weights][:] = barrier_weights, weights
    machine[system.damping][:] = 3000
    for routine in (system.assemble, system.border.factor, system.solve):
        machine.run(routine)
    force, step = jacobian.T @ np.append(1, weights), machine[system.step]
    assert hessian @ step == pytest.approx(-force, abs=1e-6 * abs(force).max())
    assert machine[system.change] == pytest.approx(jacobian[1:] @ step, abs=1e-8)
    assert machine[system.border.convex] == 1


@pytest.mark.parametrize(
    ("band", "reach", "corner"),
    [(0, 0, 1), (0, 0, 7), (1, 0, 0), (9, 0, 5), (30, 3, 0), (41, 7, 6), (199, 9, 80), (20, 2, 131), (333, 110, 9)],
)
def test_the_factors_solve_a_band_with_a_corner_and_count_its_negative_eigenvalues(band, reach, corner):
    rng, size = np.random.default_rng(band), band + corner
    rows, columns = np.triu_indices(size)
    kept = (columns - rows <= rng.integers(0, reach + 1, size)[rows]) | (columns >= band)
    rows, columns, matrix = rows[kept], columns[kept], np.zeros((size, size))
    matrix[rows, columns] = matrix[columns, rows] = rng.normal(size=len(rows))
    matrix[np.diag_indices(size)] = rng.choice([-1, 1], size) * (1 + abs(matrix).sum(axis=0))
    right_side, every, code = rng.normal(size=size), np.arange(size), Code()
    found = code.variable([Axes.SLOT] * 2)

    def write(link):
        factors = Factors(link, size, band, rows, columns)
        first, wanted = factors.band.own.first, np.append(factors.in_vector(every), factors.places(every, every))
        values = link.constant(np.append(matrix[rows, columns], right_side))
        targets = np.append(factors.places(rows, columns), factors.in_vector(every))
        zeros = link.fill(first, factors.vector.stop - first)
        given = link.scatter(0, targets, values, np.arange(len(targets)))
        work = [*factors.eliminate_band(), *factors.corner.eliminate(), *factors.solve(whole=True)]
        taken = instructions(Op.GATHER, out=link.address(found), count=2 * size, b=link.constant(wanted))
        return np.concatenate([zeros, given, *work, taken])

    routine = code.routine(lambda: code.later(write, found))
    machine = Machine(Program(Template(code), Sizes(size, 1)), np.full(2**19, np.nan))
    machine.run(routine)
    solution, pivots = machine[found].reshape(2, size)
    assert solution == pytest.approx(np.linalg.solve(matrix, right_side), abs=1e-12)
    assert (pivots < 0).sum() == (np.linalg.eigvalsh(matrix) < 0).sum()


@pytest.mark.parametrize("name", ["dang-shin", "farm-budgets"])
def test_a_member_takes_the_very_same_steps_alone_and_after_any_other(name):
    batch, point = posed(uavfl.load(name))
    [alone] = run_backend("newton", batch, point)
    broken, _, after = run_backend("newton", batch.take([0] * 3), point + np.array([np.nan, 0.1, 0]))
    assert broken.message == "the numbers overflowed"
    assert after.point.tolist() == alone.point.tolist()
    assert after.history[:, 1:].tolist() == alone.history[:, 1:].tolist()
    assert all((np.diff(run.history[:, 0], prepend=0) > 0).all() for run in (alone, after))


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
