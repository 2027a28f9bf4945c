"""newton's structured step and its factorisation against dense algebra, and its starts."""

import weakref

import numpy as np
import pytest
from addresses import checked_program
from posed import CASES, differences, posed
from random_problems import DEVICE, LEG, SLOT, posed_with, random_problem
from random_scenarios import random_fleet

import uavfl
from uavfl.algebra.axes import Axes, Sizes
from uavfl.algebra.expression import Index, Parameter, Positive, Unknown, squared_distance
from uavfl.extend import Model, part
from uavfl.solving.candidates import multipliers_of, points_of, run_backend
from uavfl_backends.newton import border
from uavfl_backends.newton.factors import Factors
from uavfl_backends.newton.machine.code import Code
from uavfl_backends.newton.machine.instructions import Op, instructions
from uavfl_backends.newton.machine.linker import Template
from uavfl_backends.newton.machine.running import Machine
from uavfl_backends.newton.solver import program_of, solver_of


@pytest.mark.parametrize("slots_first", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_structured_step_is_the_dense_newton_step(case, slots_first, monkeypatch):
    shifted_step(*posed(case()), slots_first, monkeypatch, damping=3000)


def awkward(name):
    """Forms that only a user's model has."""
    slot, leg, device = (Unknown(axis.name, axis) for axis in (SLOT, LEG, DEVICE))
    grid, path = Parameter("grid", SLOT | DEVICE), Unknown("path", SLOT, scale=Parameter("side"))
    timed = Positive(Unknown("time", LEG, scale=Parameter("length")))
    objective, ratios = {
        "a sum over slots in a constraint on legs": (1 / leg.sum(LEG), [slot.sum(SLOT) + leg, leg * slot.sum(SLOT)]),
        "a sum for each device with no variable of it": ((1 / (grid * slot).sum(SLOT)).sum(DEVICE), []),
        "devices tied to legs but to no slot": ((1 / (device + leg)).sum(LEG | DEVICE), [device * leg]),
        "waypoints that only the shift ties": (squared_distance([path], [3]).sum(SLOT) + timed.sum(LEG), []),
        "parameters that cancel": ((leg * Index(grid / grid, "leg_end") * (grid**0).max(SLOT)).sum(LEG | DEVICE), []),
    }[name]
    values = {"grid": np.linspace(1, 2, 12).reshape(4, 3, 1), "side": np.ones((1, 1, 1)), "length": np.ones((1, 1, 1))}
    return posed_with(objective, ratios, Sizes(4, 3), values)


AWKWARD = [
    "a sum over slots in a constraint on legs",
    "a sum for each device with no variable of it",
    "devices tied to legs but to no slot",
    "waypoints that only the shift ties",
    "parameters that cancel",
]


@pytest.mark.parametrize("case", [*AWKWARD, *range(25)])
def test_both_orders_give_the_dense_step_for_any_expression(case, monkeypatch):
    batch, point = awkward(case) if case in AWKWARD else random_problem(case)
    one, other = (shifted_step(batch, point, slots_first, monkeypatch, damping=60) for slots_first in (False, True))
    assert one == pytest.approx(other, rel=1e-7, abs=1e-13)


def shifted_step(batch, point, slots_first, monkeypatch, damping):
    """It checks the plain step on the way."""
    monkeypatch.setattr(border, "slots_go_first", lambda *_: slots_first)
    solver = solver_of(batch.problem)
    system, machine = solver.system, Machine(checked_program(solver.template, batch.sizes), np.full(2**17, np.nan))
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
    hessian += jacobian.T @ (outer[:, None] * jacobian) + damping * np.eye(len(point))
    by_numpy = np.append(*batch.values(point)[:2])
    assert values(point[:, 0])[: len(by_numpy)] == pytest.approx(by_numpy, abs=1e-12)
    machine[system.barrier_weights][:], machine[system.weights][:] = barrier_weights, weights
    machine[system.damping][:] = damping
    for routine in (system.assemble, system.border.factor, system.solve):
        machine.run(routine)
    force, step = jacobian.T @ np.append(1, weights), machine[system.step]
    assert hessian @ step == pytest.approx(-force, abs=1e-6 * abs(force).max())
    assert machine[system.change] == pytest.approx(jacobian[1:] @ step, abs=1e-8)
    assert machine[system.border.convex] == 1
    machine[system.border.shift][:] = 7
    machine.run(system.border.factor_shifted)
    machine.run(system.solve)
    return machine[system.step]


class MeanRange(Model):
    @part
    def objective(self):
        return super().objective + 1e-3 * (self.squared_distance.sum(SLOT) ** 0.5).sum(DEVICE)


def test_a_cost_of_each_device_that_only_the_path_moves():
    batch, point = posed(uavfl.load("farm", {"uav.slots": 5, "uav.max_step": "400 m"}, model=MeanRange))
    assert run_backend("newton", batch, point)[0].message == "converged"


def test_a_tight_tolerance_is_reached_with_the_slots_first():
    batch, point = posed(uavfl.load(random_fleet(5022, 5, 4), {"learning.whole": False}))
    [run] = run_backend("newton", batch, point, {"tolerance": 1e-10})
    assert run.message == "converged"
    assert len(run.history) < 30


def test_few_large_programs_are_kept():
    template = solver_of(awkward(AWKWARD[1])[0].problem).template
    programs = [weakref.ref(program_of(template, Sizes(4, devices))) for devices in (3, 3000, 3001, 3002)]
    assert [bool(program()) for program in programs] == [True, False, True, True]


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
        work = [*factors.eliminate_band(), *factors.corner.eliminate(), *factors.solve()]
        taken = instructions(Op.GATHER, out=link.address(found), count=2 * size, b=link.constant(wanted))
        return np.concatenate([zeros, given, *work, taken])

    routine = code.routine(lambda: code.later(write, found))
    machine = Machine(checked_program(Template(code), Sizes(size, 1)), np.full(2**19, np.nan))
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
