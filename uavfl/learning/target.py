"""Find the plan of least energy that reaches a test accuracy, by measuring the rounds that the network needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..model.counts import rounds_buy_time
from ..results.errors import Unsolved
from ..scenario import Scenario, load
from ..util import records
from ..util.arrays import Flags, Floats, Indices
from ..util.errors import BadInput
from ..util.text import counted
from .charging import Charges, plan_charges
from .fedavg import FedAvg, clients_for, data_for, fewest_clients
from .settings import Settings

PILOTS = 5
ALLOWED_MISS = 0.01
SPREADS = 2.5
"""The standard deviations by which a fresh run must fall short of the pilots, to miss by more than is allowed."""
EPOCHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
ALWAYS_MEASURED = 3
MOST_ROUNDS = 500
"""Beyond the fewest that the scenario allows."""
WARM_UP = 20
"""Steps times the learning rate. Before that, slow progress does not mean that the accuracy has levelled off."""
_LAWS = ("local_factor", "round_factor", "eta", "accuracy", "smoothness", "convexity", "step", "sampling_penalty")


class Estimate(NamedTuple):
    """Of the accuracy of a fresh run."""

    mean: float
    spread: float

    @classmethod
    def of(cls, accuracies: Sequence[float], test_images: int) -> "Estimate":
        mean = float(np.mean(accuracies))
        # A few pilots may agree by chance, but no spread is below that of drawing the test images.
        variance = max(float(np.var(accuracies, ddof=1)), mean * (1 - mean) / test_images)
        return cls(mean, math.sqrt(variance * (1 + 1 / len(accuracies))))

    @property
    def assured(self) -> float:
        """The highest target that this meets."""
        return min(self.mean, self.mean - SPREADS * self.spread + ALLOWED_MISS)


@dataclass(frozen=True, eq=False)
class Trial:
    """What the pilots measured for one amount of local work and of devices, and what its best plan costs."""

    devices_per_round: int
    local_iterations: int
    rounds: int
    reached: bool
    """If not, `rounds` is where the pilots stopped, and `accuracy` is from their best round."""
    accuracy: float
    """The pilots' mean."""
    spread: float
    """The standard deviation of a fresh run about it."""
    energy_j: float | None = None
    elapsed_s: float | None = None
    """Both are None where there is no plan."""
    objective: float = math.inf
    plan: Charges | Unsolved | None = field(default=None, metadata=records.UNSAVED)


@dataclass(frozen=True, eq=False)
class Target:
    accuracy: float
    pilot_seeds: tuple[int, ...]
    predicted: Trial
    """The best of the trials."""
    trials: tuple[Trial, ...]


def with_trial(scenario: Scenario, devices: int, iterations: int, rounds: int) -> Scenario:
    """The scenario with measured counts in place of its laws."""
    counts = dict.fromkeys(_LAWS) | {"rounds": rounds, "local_iterations": iterations}
    counts |= {"devices_per_round": devices} if scenario.schedule else {}
    return load(scenario, {f"learning.{key}": value for key, value in counts.items()})


class TargetSearch:
    """The pilots have the seeds that follow the run's own, so its data, first model and batches are new to them."""

    def __init__(
        self,
        accuracy: float,
        scenario: Scenario,
        settings: Settings,
        sizes: Indices,
        with_twin: bool,
        progress: Callable[[int, int], object] | None,
    ) -> None:
        self._accuracy, self._scenario, self._settings, self._progress = accuracy, scenario, settings, progress
        self._with_twin = with_twin
        self._pilots, self._done = [], 0
        for seed in range(settings.seed + 1, settings.seed + 1 + PILOTS):
            # Cryptography only rounds the updates, so the pilots go without.
            own = replace(
                settings, seed=seed, mode="screened" if settings.mode == "screened" else "plain", proof="none"
            )
            data = data_for(own)
            self._pilots.append(FedAvg(own, data, clients_for(own, data, sizes)))

    def best(self) -> Target:
        """Raises BadInput if the network does not reach the accuracy, and Infeasible if no plan has room for that."""
        trials = [trial for devices in self._device_counts() for trial in self._trials(devices)]
        confirmed = {trial for trial in trials if trial.devices_per_round == self._settings.clients}
        while (best := min(trials, key=lambda trial: trial.objective)) not in confirmed and best.objective < math.inf:
            trials[trials.index(best)] = again = self._on_its_schedule(best)
            confirmed.add(again)
        if best.objective == math.inf:
            raise self._out_of_reach(trials)
        return Target(self._accuracy, tuple(pilot.settings.seed for pilot in self._pilots), best, tuple(trials))

    def _device_counts(self) -> Iterator[int]:
        count, stated = self._settings.clients, self._scenario.devices_per_round
        others = (math.ceil(stated / 2), min(2 * stated, count), count) if self._scenario.schedule else ()
        for devices in sorted({stated, *(other for other in others if other >= fewest_clients(self._settings))}):
            try:
                with_trial(self._scenario, devices, 1, MOST_ROUNDS)
            except BadInput:  # So few devices leave some without their least number of slots.
                if devices == stated:
                    raise
            else:
                yield devices

    def _trials(self, devices: int) -> Iterator[Trial]:
        """With ever more local work, wherever that may lower the cost."""
        scenario = with_trial(self._scenario, devices, 1, MOST_ROUNDS)
        fewest = scenario.uav.slots if scenario.schedule or self._with_twin else scenario.uav.fewest_rounds
        least, most, too_few_epochs, count = math.inf, fewest + MOST_ROUNDS, 0, self._settings.clients
        in_turn = (np.arange(count) - devices * np.arange(most)[:, None]) % count < devices
        for level, iterations in enumerate(EPOCHS):
            if level >= ALWAYS_MEASURED and too_few_epochs:
                # More local work pays only by saving rounds, and it does not save epochs.
                hoped = max(fewest, too_few_epochs // iterations + 1)
                if hoped >= most or self._priced(Trial(devices, iterations, hoped, True, 0, 0)).objective >= least:
                    continue
            trial = self._measure(iterations, in_turn[:most], fewest)
            if trial.reached:
                most, too_few_epochs = trial.rounds, max(too_few_epochs, (trial.rounds - 1) * iterations, 1)
                trial = self._priced(trial)
                least = min(least, trial.objective)
            yield trial
            if not too_few_epochs and trial.rounds < most and level + 1 >= ALWAYS_MEASURED:
                return  # The accuracy levels off below the target.

    def _on_its_schedule(self, trial: Trial) -> Trial:
        """The solve favours cheap devices and keeps them for a whole slot, which may learn less than taking turns."""
        first = trial.rounds
        while isinstance(plan := trial.plan, Charges):
            found = self._measure(trial.local_iterations, plan.took_part, trial.rounds)
            if found.reached:
                return replace(trial, accuracy=found.accuracy, spread=found.spread)
            if trial.rounds >= 4 * first:
                return found
            trial = self._priced(replace(trial, rounds=math.ceil(1.25 * trial.rounds)))
        return trial

    def _measure(self, iterations: int, took_part: Flags, fewest: int) -> Trial:
        """Train the pilots side by side, for at least `fewest` rounds, until they meet the target or level off."""
        pilots = [FedAvg(replace(one.settings, local_epochs=iterations), one.data, one.clients) for one in self._pilots]
        travel = np.cumsum(took_part @ pilots[0].steps / took_part.sum(axis=1)) * self._settings.learning_rate
        estimates: list[Estimate] = []
        for steps in zip(*(pilot.rounds(took_part) for pilot in pilots), strict=True):
            accuracies = [pilot.accuracy(step.model) for pilot, step in zip(pilots, steps, strict=True)]
            estimates.append(Estimate.of(accuracies, len(pilots[0].data.test)))
            rounds, self._done = len(estimates), self._done + 1
            if self._progress:
                self._progress(self._done, 0)
            reached = rounds >= fewest and estimates[-1].assured >= self._accuracy
            if reached or (rounds >= fewest and travel[rounds - 1] >= WARM_UP and self._has_levelled_off(estimates)):
                break
        shown = estimates[-1] if reached else max(estimates, key=lambda estimate: estimate.assured)
        return Trial(int(took_part[0].sum()), iterations, rounds, reached, *shown)

    def _has_levelled_off(self, estimates: list[Estimate]) -> bool:
        """Whether three more doublings of the rounds would fall short, even if each gained as much as the last."""
        if len(estimates) < 4:
            return False
        best: Floats = np.maximum.accumulate([estimate.assured for estimate in estimates])
        return bool(best[-1] + 3 * (best[-1] - best[len(best) // 2 - 1]) < self._accuracy)

    def _priced(self, trial: Trial) -> Trial:
        counts = trial.devices_per_round, trial.local_iterations
        # A UAV that serves in flight may need more rounds than the learning does, to have the time for its way.
        for rounds in (trial.rounds * 2**doublings for doublings in range(5 if rounds_buy_time(self._scenario) else 1)):
            try:
                plan = plan_charges(with_trial(self._scenario, *counts, rounds))
            except Unsolved as unsolved:
                failure = unsolved
            else:
                spent = float(plan.energy_j[-1]), float(plan.elapsed_s[-1]), plan.objective
                return Trial(*counts, rounds, True, trial.accuracy, trial.spread, *spent, plan)
        return Trial(*counts, trial.rounds, True, trial.accuracy, trial.spread, plan=failure)

    def _out_of_reach(self, trials: list[Trial]) -> Exception:
        start = f"a test accuracy of {self._accuracy:.1%} is out of reach"
        if unsolved := [trial for trial in trials if isinstance(trial.plan, Unsolved)]:
            least = min(unsolved, key=lambda trial: trial.rounds * trial.local_iterations)
            assert isinstance(least.plan, Unsolved)
            tried = ", or ".join(f"{trial.rounds} × {trial.local_iterations}" for trial in unsolved)
            least.plan.add_note(
                f"{start} in this scenario. It takes {tried} rounds × local epochs, and none of those has a plan. "
                f"The conflict that is named is that of {least.rounds} × {least.local_iterations}."
            )
            return least.plan
        best = max(trials, key=lambda trial: Estimate(trial.accuracy, trial.spread).assured)
        return BadInput(
            f"target_accuracy: {start}. In {counted(best.rounds, 'round')} of "
            f"{counted(best.local_iterations, 'local epoch')}, {PILOTS} pilot runs rose to {best.accuracy:.1%} ± "
            f"{best.spread:.1%}, and they gained too slowly to pass the target by a safe margin. Ask for less, or give "
            "the devices more samples"
        )
