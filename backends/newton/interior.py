"""A primal-dual interior-point method with Mehrotra's corrector, for a whole batch in step.

Each constraint and bound has a slack and a multiplier. Bounds hold strictly throughout; the other constraints need only
hold at the end. Every error is a sum that is relative to the objective, so none depends on size or units.
"""

import time

import numpy as np

from uavfl.algebra.batch import Batch
from uavfl.backend import MOST_TRACED, Options, Run
from uavfl.util.arrays import Floats

from .system import Change, Evaluation, system_of

FIRST_GAP = 3.0
"""The first duality gap. A start far from every constraint converges faster than one near the wrong ones."""
LONGEST_STEP = 3.0
"""The longest step in a logarithm: a factor of 20. Linear models of exponentials are worthless beyond it."""
SHORTEST_STEP = 1e-9
DIVERGED_GAP = 1e6

_latest_factors: list[object] = []
"""A batch's factors are kept until the next step has its own, so that their memory is reused by the step after.

If all of it were freed at once, its pages would go back to the system, and be fetched again for each step and batch.
"""


class InteriorPoint:
    def __init__(self, batch: Batch, starts: Floats, options: Options) -> None:
        self.began = time.perf_counter()
        self.batch, self.tolerance, self.max_iterations = batch, options["tolerance"], options["max_iterations"]
        self.system, self.rows = system_of(batch.problem, batch.sizes), batch.rows.size
        # Each block of constraints gets an equal share of the barrier parameter, divided among its entries.
        # A coordinate's bounds get a small share, or they would pull the start toward another local minimum.
        self.shares = self.system.constraints.shares()
        bounds = self.system.constraints.split(self.shares)[len(batch.problem.rows) :]
        for unknown, block in zip(self.system.code.bounded, bounds, strict=True):
            block *= 0.01 if unknown.scale and not unknown.auxiliary else 1
        self.shares /= self.shares.sum()
        # The barrier alone would send a variable with one bound to infinity. This damping fades with the gap.
        # The waypoints get much more: until the rest has settled, a long step could leave the start's basin.
        sized = zip(batch.problem.unknowns, batch.unknowns.counts, strict=True)
        on_waypoints = options.get("waypoint_damping", 30)
        self.damping = [
            (on_waypoints if unknown.scale and not unknown.auxiliary else 0.01) / count for unknown, count in sized
        ]
        self.members, self.running = np.arange(batch.members), np.ones(batch.members, bool)
        self.runs: dict[int, Run] = {}
        self.history = np.empty((32, 3, batch.members))
        self.traced = batch.members == 1 and batch.unknowns.size <= MOST_TRACED
        self.iterates: list[Floats] = []
        self.here = Evaluation(self.system, batch, _interior(batch, starts))
        self.slacks = -self.here.constraints
        np.maximum(self.slacks[: self.rows], 0.3, out=self.slacks[: self.rows])
        self.multipliers = FIRST_GAP * self.shares / self.slacks
        self.length, self.regularisation = np.ones(batch.members), np.ones(batch.members)
        self.shift = np.zeros(batch.members)
        # The merit function changes with its target, so it may rise by this fraction of the gap.
        # The allowance fades in a long run, which could otherwise oscillate for ever.
        self.leniency = 0.1
        # Arrays with an entry for each constraint are reused by every step. Fresh ones would miss the cache.
        self.workspace = np.empty((9, *self.slacks.shape))

    def solve(self) -> list[Run]:
        for iteration in range(self.max_iterations + 1):
            self._measure()
            self._retire(iteration)
            running = np.count_nonzero(self.running)
            if not running:
                break
            if running <= 0.75 * len(self.running):
                self._drop_finished()
            self.leniency *= 0.5 if iteration >= 15 else 1
            self._advance()
        return [self.runs[member] for member in range(len(self.runs))]

    def _measure(self) -> None:
        self.dual_error = np.abs(self.here.gradient(self.multipliers)).sum(axis=0)
        self.mismatch = self.here.constraints + self.slacks
        self.primal_error = _dot(self.multipliers, np.abs(self.mismatch))
        self.gap = _dot(self.multipliers, self.slacks)

    def _retire(self, iteration: int) -> None:
        violation = self.here.constraints[: self.rows].max(axis=0, initial=-np.inf)
        if iteration == len(self.history):
            self.history = np.concatenate([self.history, self.history])
        self.history[iteration, 0] = time.perf_counter() - self.began
        self.history[iteration][1:, self.members] = self.here.objective, violation
        if self.traced:
            self.iterates.append(self.here.point[:, 0])
        # The objective's error is of first order in the gap, and of second order in the gradient.
        error = np.maximum(np.maximum(self.gap + self.primal_error, self.dual_error / 10), violation * 10)
        reasons = {
            "converged": error <= self.tolerance,
            "the numbers overflowed": ~np.isfinite(error),
            "the multipliers diverged": self.gap > DIVERGED_GAP,
            "the steps became too short": self.length < SHORTEST_STEP,
            "the iteration limit was reached": iteration == self.max_iterations,
        }
        for message, stopped in reasons.items():
            [finished] = (stopped & self.running).nonzero()
            if len(finished):
                members = self.members[finished]
                points, multipliers = self.here.point.T[finished], self.multipliers[: self.rows].T[finished]
                histories = self.history[: iteration + 1].transpose(2, 0, 1)[members]
                for member, *state in zip(members.tolist(), points, multipliers, histories, strict=True):
                    self.runs[member] = Run(state[0], state[1], state[2], message, iterates=self.iterates)
                self.running[finished] = False

    def _drop_finished(self) -> None:
        keep = np.flatnonzero(self.running)
        self.batch = self.batch.take(keep)
        self.members, self.running, self.length = self.members[keep], self.running[keep], self.length[keep]
        self.regularisation, self.shift = self.regularisation[keep], self.shift[keep]
        self.slacks, self.multipliers = self.slacks.take(keep, axis=1), self.multipliers.take(keep, axis=1)
        self.workspace = self.workspace.ravel()[: len(self.workspace) * self.slacks.size].reshape(
            len(self.workspace), *self.slacks.shape
        )
        self.here = Evaluation(self.system, self.batch, self.here.point.take(keep, axis=1))
        self._measure()

    def _advance(self) -> None:
        """Predict a step with no barrier, choose the barrier by how far that gets, and correct."""
        slacks, multipliers = self.slacks, self.multipliers
        barrier_weights, weights, target, fall, products, rest = self.workspace[:6]
        np.divide(multipliers, slacks, out=barrier_weights)
        shift = self.regularisation * np.minimum(self.gap, 1)
        shift = shift.reshape(1, 1, -1) if self.batch.members > 1 else shift[0]
        solve, self.shift = self.here.factor(barrier_weights, [shift * damping for damping in self.damping], self.shift)
        if self.batch.members > 1:
            _latest_factors[:] = [solve]

        predicted = solve(np.multiply(barrier_weights, self.mismatch, out=weights))
        # With no barrier, a slack that falls by the fraction f has its multiplier fall by 1 − f.
        np.divide(np.add(self.mismatch, predicted.constraints, out=fall), slacks, out=fall)
        primal = _reach(fall.max(axis=0, initial=0), predicted)
        dual = 1 / np.maximum(1 - fall.min(axis=0, initial=0), 1)
        first = _dot(np.multiply(multipliers, slacks, out=products), fall)
        products *= fall
        second = _dot(products, np.subtract(1, fall, out=rest))
        reachable = self.gap - primal * first - dual * (self.gap - first) + primal * dual * second
        barrier = self._barrier(reachable)

        # The prediction's second-order term is only worth correcting for if most of that step could be taken.
        products *= rest
        products *= np.minimum(5 * np.minimum(primal, dual), 1) ** 2
        np.subtract(np.multiply(barrier, self.shares, out=target), products, out=target)
        weights += np.divide(target, slacks, out=rest)
        change = solve(weights)
        weights += np.multiply(barrier_weights, change.constraints, out=rest)
        self._take(change, weights, target, barrier)

    def _barrier(self, reachable: Floats) -> Floats:
        """The next target gap. It falls no faster than the other errors: steps are short too near the constraints."""
        error = self.dual_error + self.primal_error
        patience = np.minimum(self.gap, 0.01 * error * np.sqrt(np.minimum(error, 1)))
        mehrotra = self.gap * np.minimum(np.maximum(reachable / (self.gap + 1e-300), 0.03), 1) ** 2
        barrier: Floats = np.maximum(np.maximum(mehrotra, patience), self.tolerance / 10)
        return barrier

    def _take(self, change: Change, aimed: Floats, target: Floats, barrier: Floats) -> None:
        """Backtrack on the barrier's Lagrangian plus a small penalty on violation, for which the step is a descent.

        `aimed` are the multipliers after a full step. A plain penalty would reject good steps along curved constraints.
        """
        before, slacks = self.here, self.slacks
        fall, penalty, mismatch, left, scratch, trial = self.workspace[3:]
        np.divide(np.add(self.mismatch, change.constraints, out=fall), slacks, out=fall)
        near = 1 - np.minimum(np.maximum(barrier, 1e-4), 0.01)
        length = longest = _reach(fall.max(axis=0, initial=0) / near, change)
        np.abs(aimed, out=penalty)
        violation = _dot(penalty, np.abs(self.mismatch, out=scratch))
        allowed = before.objective + _dot(aimed, self.mismatch) + 0.2 * violation + self.leniency * self.gap
        while True:
            self.here = Evaluation(self.system, self.batch, before.point + length * change.point)
            np.subtract(1, np.multiply(length, fall, out=left), out=left)
            np.add(self.here.constraints, np.multiply(slacks, left, out=trial), out=mismatch)
            violation = _dot(penalty, np.maximum(mismatch, 0, out=scratch))
            merit = self.here.objective + _dot(aimed, mismatch) + 0.2 * violation - _dot(target, np.log(left, out=left))
            rejected = ~(merit <= allowed + 1e-13) & self.running & (length >= SHORTEST_STEP)
            if not rejected.any():
                break
            length = np.where(rejected, 0.4 * length, length)
        self.length = length
        # If the step had to be cut, the model was poor in a flat direction. Regularisation shortens the next one there.
        self.regularisation = np.minimum(np.maximum(self.regularisation * 0.5 * (longest / length) ** 2, 1), 1e6)
        # Where a constraint holds with a fair slack, that true slack replaces the linear estimate.
        holds = mismatch < np.multiply(0.5, trial, out=scratch)
        self.slacks = np.where(holds, np.negative(self.here.constraints, out=scratch), trial)
        ratio = np.divide(aimed, self.multipliers, out=scratch).min(axis=0, initial=1)
        aimed -= self.multipliers
        aimed *= np.minimum(near / np.maximum(1 - ratio, near), 3 * length)
        self.multipliers += aimed
        floor = np.divide(np.multiply(1e-4 * barrier, self.shares, out=scratch), self.slacks, out=scratch)
        np.maximum(self.multipliers, floor, out=self.multipliers)


def _interior(batch: Batch, starts: Floats) -> Floats:
    """The starts, moved a little inside their bounds and above their maxima."""
    lower, upper = batch.bounds
    margin = np.minimum(0.05 * (upper - lower), 0.1)
    point = batch.tighten(np.clip(starts, lower + margin, upper - margin))
    for unknown, block in zip(batch.problem.unknowns, batch.unknowns.split(point), strict=True):
        if unknown in batch.problem.maxima:
            block += 0.3
    return point


def _reach(fall: Floats, change: Change) -> Floats:
    """The longest step up to 1 within which no slack vanishes and no variable moves too far."""
    reach: Floats = 1 / np.maximum(np.maximum(fall, np.abs(change.point).max(axis=0) / LONGEST_STEP), 1)
    return reach


def _dot(a: Floats, b: Floats) -> Floats:
    """For each member. `vecdot` is quicker to call, and `einsum` quicker across members."""
    product: Floats = np.vecdot(a.T, b.T) if a.shape[1] == 1 else np.einsum("ib,ib->b", a, b)
    return product
