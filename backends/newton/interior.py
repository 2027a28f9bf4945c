"""A primal-dual interior-point method with Mehrotra's corrector, as routines of the machine.

Each constraint and bound has a slack and a multiplier. Bounds hold strictly throughout; the other constraints need only
hold at the end. Every error is a sum that is relative to the objective, so none depends on size or units.
"""

from functools import partial

import numpy as np

from uavfl.algebra.axes import Axes
from uavfl.backend import Options
from uavfl.util.arrays import Floats

from . import starting
from .elimination import is_waypoint
from .machine.code import Array, Routine
from .system import System

LONGEST_STEP = 3.0
"""The longest step in a logarithm: a factor of 20. Linear models of exponentials are worthless beyond it."""
LARGEST_FALL = 0.6
"""The fraction that a step may take off a value that solvers see itself, and that the model may divide by."""
OVERSTEP = 2.5
"""A step may be this many times as long as the slacks allow, so that a few constraints cannot hold up all the rest."""
SHORTEST_STEP = 1e-9
DIVERGED_GAP = 1e6
MOST_LINES = 16
"""Of the history, which the machine holds until Python takes them."""

CONVERGED = "converged"
MESSAGES = (
    "the numbers overflowed",
    CONVERGED,
    "the multipliers diverged",
    "the steps became too short",
    "the iteration limit was reached",
    "it cannot get below its cutoff",
)


def settings_of(options: Options, members: int, lines: int) -> Floats:
    """A row of `InteriorPoint.settings` for each member. The machine pauses after every `lines` lines of history."""
    settings = np.empty((members, 5))
    settings[:, :4] = options["tolerance"], options["max_iterations"], options.get("screened", False), lines
    settings[:, 4] = options.get("cutoffs", np.inf)
    return settings


class InteriorPoint:
    """A run is one of the `starts`, and then `resume` until the `reason` to stop is not 0."""

    def __init__(self, system: System) -> None:
        self._system, self._code = system, (code := system.code)
        self.settings = code.variable([Axes.NONE] * 5)
        self.reason, self.lines = code.variable(), code.variable()
        """The place in MESSAGES, from 1. And how many lines the last call has added to the end of the `history`."""
        self.history = code.variable([Axes.NONE] * (2 * MOST_LINES))
        """The log objective and the largest log constraint, in turn."""
        self._slacks = code.variable(system.constraints.shape)
        self._iteration, self._length, self._regularisation, self._shift, self._leniency = (
            code.variable() for _ in range(5)
        )
        self._reset = code.routine(self._read_settings)
        self._measure = code.routine(self._judge)
        self._go_on = code.routine(self._iterate)
        self.starts: dict[starting.Start, Routine] = {
            start: code.routine(partial(self._start, start)) for start in (starting.cold, starting.near, starting.warm)
        }
        self.resume = code.routine(self._resume)

    def _read_settings(self) -> None:
        system = self._system
        self._tolerance, self._max_iterations, screened, self._most_lines, self._cutoff = self.settings.blocks()
        # The barrier alone would send a variable with one bound to infinity. This damping fades with the gap.
        # The waypoints get much more: until the rest has settled, a long step could leave the start's basin.
        # Screening needs more still, as a strong barrier draws the waypoints together and out of any shallow basin.
        waypoints = self._code.table(
            system.damping.shape, lambda _: np.array([*map(is_waypoint, system.problem.unknowns)])
        )
        self._damping = waypoints.where(screened.where(1000, 30), 0.01) / system.counts
        for variable, value in ((self._iteration, 0), (self._length, 1), (self._regularisation, 1), (self._shift, 0)):
            variable.assign(value)
        # The merit function changes with its target, so it may rise by this fraction of the gap.
        # The allowance fades in a long run, which could otherwise oscillate for ever.
        self._leniency.assign(0.1)

    def _start(self, start: starting.Start) -> None:
        self._reset()
        self._system.prepare()
        start(self._system, self._slacks)
        self.lines.assign(0)
        self._measure()
        self._go_on()

    def _resume(self) -> None:
        self.lines.assign(0)
        self._go_on()

    def _iterate(self) -> None:
        with self._code.loop():
            self._code.go_on_if((self.reason < 1) & (self.lines < self._most_lines))
            self._leniency.assign((self._iteration < 15).where(self._leniency, (self._leniency / 2).at_least(1e-6)))
            self._advance()
            self._iteration.assign(self._iteration + 1)
            self._measure()

    def _judge(self) -> None:
        """Measure the errors, add a line to the history, and find any reason to stop."""
        system, multipliers = self._system, self._system.multipliers
        system.differentiate()
        self._mismatch = system.constraints + self._slacks
        self._distance = abs(self._mismatch)
        self._dual_error, self._primal_error = abs(system.gradient).sum(), multipliers.dot(self._distance)
        self._gap = multipliers.dot(self._slacks)
        violation = system.constraints.part(0, system.rows).max()
        self.history.assign(self.history.part(2), system.objective, violation)
        self.lines.assign(self.lines + 1)

        # The objective's error is of first order in the gap, and of second order in the gradient.
        error = (self._gap + self._primal_error).at_least(self._dual_error / 10).at_least(violation * 10)
        # An estimate of the least objective, from the Lagrangian and a move of 1 in every variable.
        least = system.objective + multipliers.dot(system.constraints) - self._dual_error
        reasons = (
            ~(error + self._dual_error < np.inf),
            ~(error > self._tolerance),
            self._gap > DIVERGED_GAP,
            self._length < SHORTEST_STEP,
            self._iteration + 1 > self._max_iterations,
            least > self._cutoff,
        )
        first = self._code.array(0)
        for number, holds in reversed(list(enumerate(reasons, 1))):
            first = holds.where(number, first)
        self.reason.assign(first)

    def _advance(self) -> None:
        """Predict a step with no barrier, choose the barrier by how far that gets, and correct."""
        system, slacks, gap, mismatch = self._system, self._slacks, self._gap, self._mismatch
        weights = system.weights
        system.barrier_weights.assign(system.multipliers / slacks)
        system.damping.assign(self._damping * (self._regularisation * gap.at_most(1)))
        system.assemble()
        shifted = system.border.make_convex(self._shift)

        weights.assign(system.barrier_weights * mismatch)
        system.solve()
        # With no barrier, a slack that falls by the fraction f has its multiplier fall by 1 − f.
        fall = (lost := mismatch + system.change) / slacks
        primal, dual = self._reach(fall.max()), 1 / (1 + (-fall).max().at_least(0))
        first_order = lost * system.multipliers
        second_order = first_order - first_order * fall
        first = first_order.sum()
        barrier = self._barrier(
            gap - primal * first - dual * (gap - first) + primal * dual * second_order.sum(), shifted
        )

        # The prediction's second-order term is only worth correcting for if most of that step could be taken.
        trust = (5 * primal.at_most(dual)).at_most(1)
        target = barrier * system.shares - trust * trust * second_order
        # To aim at all of a violation that a short step cannot mend would only blow up the multipliers.
        part = (3 * primal + 0.1).at_most(1)
        weights.assign(weights * part + target / slacks)
        system.solve()
        weights.assign(weights + system.barrier_weights * system.change)
        self._take(weights, target, (part * mismatch + system.change) / slacks, barrier)

    def _barrier(self, reachable: Array, shifted: Array) -> Array:
        """The next target gap. It falls no faster than the other errors: steps are short too near the constraints."""
        error, gap = self._dual_error + self._primal_error, self._gap
        patience = 0.01 * error * error.at_most(1).sqrt()
        # A gradient across a stiff constraint does no harm, as Newton's decrement shows, unless a shift cut the step.
        decrement = abs(self._system.gradient.dot(self._system.step)) + self._primal_error
        patience = patience.at_most(0.3 * decrement).at_least(3 * patience * shifted)
        fraction = (reachable / (gap + 1e-300)).at_least(0.03)
        return (gap * fraction * fraction).at_least(patience).at_most(gap).at_least(self._tolerance / 10)

    def _reach(self, fall: Array) -> Array:
        """The longest step up to 1, given the largest fall of a slack in a full step. No variable may move too far."""
        system = self._system
        fall = fall.at_least(abs(system.step).max() / LONGEST_STEP)
        for i in system.traced.positive:
            fall = fall.at_least((system.step.part(i, i + 1) / system.point.part(i, i + 1) / -LARGEST_FALL).max())
        return 1 / fall.at_least(1)

    def _take(self, aimed: Array, target: Array, fall: Array, barrier: Array) -> None:
        """Backtrack on the barrier's Lagrangian plus a small penalty on violation, for which the step is a descent.

        `aimed` are the multipliers after a full step. A plain penalty would reject good steps along curved constraints.
        """
        system, slacks, length = self._system, self._slacks, self._length
        spared = barrier.at_least(1e-4).at_most(0.01)
        of_rows, of_bounds = fall.part(0, system.rows).max(), fall.part(system.rows).max()
        length.assign(longest := self._reach((of_rows / OVERSTEP).at_least(of_bounds) / (1 - spared)))
        penalty = abs(aimed)
        allowed = system.objective + aimed.dot(self._mismatch) + 0.2 * penalty.dot(self._distance)
        allowed += self._leniency * self._gap + 1e-13
        before = system.point.copy()
        with self._code.loop():
            system.point.assign(before + length * system.step)
            system.evaluate()
            left = 1 - length * fall
            left = (left < 0.999 * spared).where(0.1, left)
            mismatch = system.constraints + (trial := slacks * left)
            merit = system.objective + aimed.dot(mismatch) + 0.2 * penalty.dot(mismatch.at_least(0))
            self._code.go_on_if(~(merit - target.dot(left.log()) < allowed) & (length > SHORTEST_STEP))
            length.assign(0.4 * length)
        # If the step had to be cut, the model was poor in a flat direction. Regularisation shortens the next one there.
        cut = longest / length
        self._regularisation.assign((0.5 * self._regularisation * cut * cut).at_least(1).at_most(1e6))
        # Where a constraint holds with a fair slack, that true slack replaces the linear estimate.
        slacks.assign((mismatch < 0.5 * trial).where(-system.constraints, trial))
        # Each multiplier stops short of 0 by itself, and stays near enough to the central path.
        multipliers = system.multipliers
        moved = multipliers + (3 * length).at_most(1) * (aimed - multipliers)
        moved = moved.at_least(multipliers * (30 * barrier).at_least(1e-4).at_most(0.1))
        multipliers.assign(moved.at_least(0.01 * barrier * system.shares / slacks))
