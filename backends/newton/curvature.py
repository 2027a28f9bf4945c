"""The second-order test of a point that meets the first-order conditions, for the cost of one Newton step."""

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.util.arrays import Floats

from .border import LEAST_SHIFT, Places
from .machine.running import Machine
from .system import System

LEAST_SLACK = 1e-8
"""An active constraint gets the barrier weight multiplier / this. A larger one would cause rounding errors."""
LEAST_MULTIPLIER = 1e-12
FLAT = 1e-6
"""Curvature above minus this counts as none. It is in fractions of the objective, per unit step squared."""


class Curvature:
    """The barrier's Hessian is stiff across the active constraints, so it is indefinite only if the Lagrangian's is
    indefinite along them."""

    def __init__(self, system: System) -> None:
        self._system, self._is_saddle = system, system.code.variable()
        self._test = system.code.routine(self._factor)

    def _factor(self) -> None:
        """At a saddle, it leaves the border factorised with a shift that is within a tenth of the least eigenvalue."""
        system, border = self._system, self._system.border
        system.prepare()
        system.evaluate()
        own, pressure = system.pressure_on_bounds()
        system.weights.assign(own, abs(pressure))  # A bound counts only where it has no slack.
        slacks = (-system.constraints).at_least(LEAST_SLACK)
        system.barrier_weights.assign(system.weights.at_least(LEAST_MULTIPLIER) / slacks)
        system.damping.assign(FLAT / system.counts)
        system.assemble()
        border.factor()
        self._is_saddle.assign(border.needs_shift())
        with system.code.when(self._is_saddle):
            border.shift.assign(LEAST_SHIFT)
            for growth in (30, 3, 1.1):
                border.growth.assign(growth)
                border.search()
                border.shift.assign(border.shift / growth)
            border.shift.assign(1.11 * border.shift)
            border.factor_shifted()

    def direction(self, machine: Machine, batch: Batch) -> Floats:
        """For the machine's parameters, point and multipliers: one in which the Hessian curves down, or zeros."""
        system, direction = self._system, np.zeros(batch.unknowns.size)
        machine.run(self._test)
        if not machine[self._is_saddle][0]:
            return direction
        places = Places(system.traced, batch.sizes)
        (rows, columns, values), vector = places.metric(), np.random.default_rng(0).normal(size=places.border)
        right_side, step = machine[system.border.right_side], machine[system.border.step][: places.border]
        for _ in range(12):  # Inverse iteration.
            right_side[:] = np.bincount(rows, values * vector[columns], places.size)
            right_side += np.bincount(columns, values * vector[rows] * (rows != columns), places.size)
            machine.run(system.border.solve)
            vector = step / np.abs(step).max()
        for unknown, part in zip(system.problem.unknowns, batch.unknowns.slices, strict=True):
            if unknown in system.traced.border:
                direction[part] = vector[places.of(unknown).ravel()]
        return direction
