"""A primal-dual interior-point method with Mehrotra's corrector, for a whole batch in step.

Each constraint and bound has a slack and a multiplier. Bounds hold strictly throughout; the other constraints need only
hold at the end. Every error is a sum that is relative to the objective, so none depends on size or units.
"""

import time
from typing import Any

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.algebra.program import Memory
from uavfl.backend import MOST_TRACED, Options, Run
from uavfl.util.arrays import Floats

from .starting import Start
from .system import Evaluation, system_of

LONGEST_STEP = 3.0
"""The longest step in a logarithm: a factor of 20. Linear models of exponentials are worthless beyond it."""
LARGEST_FALL = 0.6
"""The fraction that a step may take off a value that solvers see itself, and that the model may divide by."""
OVERSTEP = 2.5
"""A step may be this many times as long as the slacks allow, so that a few constraints cannot hold up all the rest."""
SHORTEST_STEP = 1e-9
DIVERGED_GAP = 1e6
CONVERGED = "converged"


class InteriorPoint:
    """A value for each member is an array, or a plain number if there is one member."""

    def __init__(self, batch: Batch, start: Start, options: Options, memory: Memory) -> None:
        self.began, self.memory = time.perf_counter(), memory
        self.tolerance, self.max_iterations = options["tolerance"], options["max_iterations"]
        self.cutoffs = options.get("cutoffs")
        self.system, self.rows = system_of(batch.problem, batch.sizes), batch.rows.size
        # The barrier alone would send a variable with one bound to infinity. This damping fades with the gap.
        # The waypoints get much more: until the rest has settled, a long step could leave the start's basin.
        # Screening needs more still, as a strong barrier draws the waypoints together and out of any shallow basin.
        of_waypoints = np.where(options.get("screened", False), 1000, np.full(batch.members, 30))
        self.damping = np.where(self.system.waypoints, of_waypoints, 0.01) / self.system.counts
        self.members, self.running = np.arange(batch.members), np.ones(batch.members, bool)
        self.runs: dict[int, Run] = {}
        self.history = np.empty((32, 3, batch.members))
        self.traced = batch.members == 1 and batch.unknowns.size <= MOST_TRACED
        self.iterates: list[Floats] = []
        self._bind(batch)
        start(self.here, self.slacks)
        self.length = self.regularisation = self.each.of(np.ones(batch.members))
        self.shift = np.zeros(batch.members)
        # The merit function changes with its target, so it may rise by this fraction of the gap.
        # The allowance fades in a long run, which could otherwise oscillate for ever.
        self.leniency = 0.1

    def _bind(self, batch: Batch) -> None:
        self.batch, self.here = batch, Evaluation(self.system, batch, self.memory)
        self.each = self.here.each
        # Arrays with an entry for each constraint are reused by every step. Fresh ones would miss the cache.
        self.slacks, self.mismatch, self.distance, *self.workspace = self.here.spare
        self.shares = self.each.of(self.system.shares)

    def solve(self) -> list[Run]:
        for iteration in range(self.max_iterations + 1):
            self._measure()
            if self._retire(iteration):
                running = int(np.count_nonzero(self.running))
                if not running:
                    break
                if self._is_worth_dropping(len(self.running) - running):
                    self._drop_finished()
            self.leniency = max(self.leniency / 2, 1e-6) if iteration >= 15 else self.leniency
            self._advance()
        return [self.runs[member] for member in range(len(self.runs))]

    def _measure(self) -> None:
        here, dot = self.here, self.each.dot
        here.differentiate()
        self.dual_error = self.each.sum(np.abs(here.gradient))
        np.abs(np.add(here.constraints, self.slacks, self.mismatch), self.distance)
        self.primal_error, self.gap = dot(here.multipliers, self.distance), dot(here.multipliers, self.slacks)

    def _retire(self, iteration: int) -> bool:
        """Record the runs of the members that stop now, and say whether there are any."""
        here, most = self.here, self.each.most
        violation = np.maximum.reduce(here.constraints[: self.rows], initial=-np.inf)
        if iteration == len(self.history):
            self.history = np.concatenate([self.history, self.history])
        line, members = self.history[iteration], self.each.of(self.members)
        line[0], line[1, members], line[2, members] = time.perf_counter() - self.began, here.objective, violation
        if self.traced:
            self.iterates.append(here.point.copy())
        # The objective's error is of first order in the gap, and of second order in the gradient.
        error = most(most(self.gap + self.primal_error, self.dual_error / 10), violation * 10)
        reasons = {
            "the numbers overflowed": ~(error + self.dual_error < np.inf),
            CONVERGED: error <= self.tolerance,
            "the multipliers diverged": self.gap > DIVERGED_GAP,
            "the steps became too short": self.length < SHORTEST_STEP,
            "the iteration limit was reached": iteration == self.max_iterations,
        }
        if self.cutoffs is not None:
            # An estimate of the least objective, from the Lagrangian and a move of 1 in every variable.
            least = here.objective + self.each.dot(here.multipliers, here.constraints) - self.dual_error
            reasons["it cannot get below its cutoff"] = least > self.each.of(self.cutoffs[self.members])
        if not self.each.any(sum(reasons.values()) * self.each.of(self.running)):
            return False
        for message, stopped in reasons.items():
            [finished] = (stopped & self.running).nonzero()
            if len(finished):
                members = self.members[finished]
                points, multipliers = (self.each.rows(x)[finished] for x in (here.point, here.multipliers[: self.rows]))
                histories = self.history[: iteration + 1].transpose(2, 0, 1)[members]
                for member, *state in zip(members.tolist(), points, multipliers, histories, strict=True):
                    self.runs[member] = Run(state[0], state[1], state[2], message, iterates=self.iterates)
                self.running[finished] = False
        return True

    def _is_worth_dropping(self, finished: int) -> bool:
        """A smaller batch takes about one step to set up, and saves nothing while calls cost more than their work."""
        return 4 * finished >= len(self.running) and finished * self.batch.sizes.cells >= 150

    def _drop_finished(self) -> None:
        keep = np.flatnonzero(self.running)
        state = [x.take(keep, axis=1) for x in (self.here.point, self.here.multipliers, self.slacks)]
        self._bind(self.batch.take(keep))
        self.members, self.running, self.shift = self.members[keep], self.running[keep], self.shift[keep]
        self.damping = self.damping[:, keep]
        self.length, self.regularisation = self.each.of(self.length[keep]), self.each.of(self.regularisation[keep])
        self.here.point[...], self.here.multipliers[...], self.slacks[...] = map(self.each.of, state)
        self.here.evaluate()
        self._measure()

    def _advance(self) -> None:
        """Predict a step with no barrier, choose the barrier by how far that gets, and correct."""
        here, slacks, each = self.here, self.slacks, self.each
        weights, (target, fall, products) = here.weights, self.workspace[:3]
        np.divide(here.multipliers, slacks, here.barrier_weights)
        np.multiply(self.damping, self.regularisation * each.least(self.gap, 1), here.damping)
        self.shift, shifted = here.factor(self.shift, self.running)

        np.multiply(here.barrier_weights, self.mismatch, weights)
        here.solve()
        # With no barrier, a slack that falls by the fraction f has its multiplier fall by 1 − f.
        np.divide(np.add(self.mismatch, here.change, products), slacks, fall)
        primal = self._reach(np.maximum.reduce(fall, initial=0))
        dual = 1 / (1 - np.minimum.reduce(fall, initial=0))
        first = each.sum(np.multiply(products, here.multipliers, products))
        second = each.sum(np.multiply(products, np.subtract(1, fall, fall), products))
        reachable = self.gap - primal * first - dual * (self.gap - first) + primal * dual * second
        barrier = self._barrier(reachable, each.of(shifted))

        # The prediction's second-order term is only worth correcting for if most of that step could be taken.
        products *= each.least(5 * each.least(primal, dual), 1) ** 2
        np.subtract(np.multiply(barrier, self.shares, target), products, target)
        # To aim at all of a violation that a short step cannot mend would only blow up the multipliers.
        part = each.least(3 * primal + 0.1, 1)
        aim = self.mismatch
        if each.any(part < 1):
            aim = np.multiply(aim, part, fall)
            weights *= part
        weights += np.divide(target, slacks, products)
        here.solve()
        weights += np.multiply(here.barrier_weights, here.change, products)
        np.divide(np.add(aim, here.change, fall), slacks, fall)
        self._take(weights, target, fall, barrier)

    def _barrier(self, reachable: Any, shifted: Any) -> Any:
        """The next target gap. It falls no faster than the other errors: steps are short too near the constraints."""
        most, least, error = self.each.most, self.each.least, self.dual_error + self.primal_error
        patience = 0.01 * error * least(error, 1) ** 0.5
        # A gradient across a stiff constraint does no harm, as Newton's decrement shows, unless a shift cut the step.
        decrement = abs(self.each.dot(self.here.gradient, self.here.step)) + self.primal_error
        patience = most(least(patience, 0.3 * decrement), 3 * patience * shifted)
        mehrotra = self.gap * most(reachable / (self.gap + 1e-300), 0.03) ** 2
        return most(least(most(mehrotra, patience), self.gap), self.tolerance / 10)

    def _reach(self, fall: Any) -> Any:
        """The longest step up to 1, given the largest fall of a slack in a full step. No variable may move too far."""
        here, most = self.here, self.each.most
        fall = most(fall, np.maximum.reduce(np.abs(here.step)) / LONGEST_STEP)
        for part in self.system.positive:
            fall = most(fall, np.minimum.reduce(here.step[part] / here.point[part]) / -LARGEST_FALL)
        return 1 / most(fall, 1)

    def _take(self, aimed: Floats, target: Floats, fall: Floats, barrier: Any) -> None:
        """Backtrack on the barrier's Lagrangian plus a small penalty on violation, for which the step is a descent.

        `aimed` are the multipliers after a full step. A plain penalty would reject good steps along curved constraints.
        """
        here, slacks, each, dot = self.here, self.slacks, self.each, self.each.dot
        penalty, left, trial, scratch = self.workspace[2:]
        spared = each.least(each.most(barrier, 1e-4), 0.01)
        of_rows, of_bounds = (np.maximum.reduce(x, initial=0) for x in (fall[: self.rows], fall[self.rows :]))
        length = longest = self._reach(each.most(of_rows / OVERSTEP, of_bounds) / (1 - spared))
        violation = dot(np.abs(aimed, penalty), self.distance)
        allowed = here.objective + dot(aimed, self.mismatch) + 0.2 * violation + self.leniency * self.gap + 1e-13
        before, running, mismatch = here.point.copy(), each.of(self.running), self.mismatch
        while True:
            np.add(before, np.multiply(length, here.step, here.point), here.point)
            here.evaluate()
            np.subtract(1, np.multiply(length, fall, left), left)
            if each.any(length * of_rows > 1 - spared):
                np.putmask(left, left < 0.999 * spared, 0.1)
            np.add(here.constraints, np.multiply(slacks, left, trial), mismatch)
            merit = here.objective + dot(aimed, mismatch) + 0.2 * dot(penalty, np.maximum(mismatch, 0, out=scratch))
            # The logarithm is five times as fast in single precision, and the leniency covers its error.
            scratch[...] = np.log(left, dtype=np.float32)
            rejected = ~(merit - dot(target, scratch) <= allowed) & running & (length >= SHORTEST_STEP)
            if not each.any(rejected):
                break
            length = length * (1 - 0.6 * rejected)
        self.length = length
        # If the step had to be cut, the model was poor in a flat direction. Regularisation shortens the next one there.
        self.regularisation = each.least(each.most(self.regularisation * 0.5 * (longest / length) ** 2, 1), 1e6)
        # Where a constraint holds with a fair slack, that true slack replaces the linear estimate.
        np.negative(here.constraints, slacks)
        np.putmask(slacks, mismatch >= np.multiply(0.5, trial, scratch), trial)
        # Each multiplier stops short of 0 by itself, and stays near enough to the central path.
        aimed -= here.multipliers
        aimed *= each.least(3 * length, 1)
        aimed += here.multipliers
        np.maximum(
            aimed, np.multiply(here.multipliers, each.least(each.most(30 * barrier, 1e-4), 0.1), left), out=aimed
        )
        np.divide(np.multiply(0.01 * barrier, self.shares, scratch), slacks, scratch)
        np.maximum(aimed, scratch, out=here.multipliers)
