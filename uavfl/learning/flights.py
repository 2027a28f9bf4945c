"""Train on what a simulated flight really delivered, and compare the twin with the controllers that lack one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..results.errors import Unsolved
from ..scenario import Scenario, load
from ..twin import Flight, Flights, Mission, simulate
from ..util.arrays import Flags, Floats
from .charging import Charges, paid_bytes

RIVALS = ("open_loop", "margin")
_ON_TIME = 1 + 1e-5  # A plan that uses all of its time meets the deadline only to the solver's tolerance.


@dataclass(frozen=True, eq=False)
class Way:
    """The training that one controller's flight gives. The arrays have an entry for each round."""

    accuracy: Floats
    energy_j: Floats
    elapsed_s: Floats
    rounds_by_deadline: int
    accuracy_by_deadline: float
    """NaN if no round ended in time."""


@dataclass(frozen=True, eq=False)
class Flown:
    deadline_s: float | None
    """When the last round must be over: `deadline.total`, or sooner if every round keeps to `deadline.round`."""
    ways: dict[str, Way]
    """By their keys in `flights`."""
    flights: Flights
    """The twin's own report."""


class Sortie:
    """A mission that is planned for the bytes that are really sent, and flown in the world of one seed."""

    def __init__(
        self, scenario: Scenario, sent: tuple[float, float], seed: int, compared: bool, options: dict[str, Any]
    ) -> None:
        changes = {"upload": f"{sent[0]} B", "download": scenario.learning.download and f"{sent[1]} B", "whole": True}
        self._mission = mission = Mission.of(load(scenario, {f"learning.{key}": new for key, new in changes.items()}))
        self._ways = ("twin", *RIVALS) if compared else ("twin",)
        self._flights = simulate(mission, seed, ways=self._ways, **options)
        self.charges = self._charges(self._flights.twin)

    def or_else(self, fly: Callable[[], "Sortie"]) -> "Sortie":
        """The other flight, if it would have trained the same model."""
        with suppress(Unsolved):
            new, old = (other := fly()).charges, self.charges
            if new.local_iterations == old.local_iterations and np.array_equal(new.took_part, old.took_part):
                return other
        return self

    def _charges(self, flight: Flight) -> Charges:
        mission = self._mission
        spent = flight.drawn_j.sum(axis=1).cumsum(), (flight.round_s + flight.leg_s).cumsum()
        counts = mission.scenario.name, mission.local_iterations, *paid_bytes(mission.scenario)
        return Charges(*counts, *spent, mission.checks, flight.took_part, flight.energy_j)

    def compare(self, accuracy: Floats, train: Callable[[Flags], Floats]) -> Flown:
        """`accuracy` is that of the twin's flight, and `train` gives it for another choice of devices."""
        mission, ways = self._mission, {}
        limits = mission.scenario.deadline
        # A UAV that hovers flies home after the last round, when the model is already finished.
        homeward = mission.leg_s[-1, 1]
        by_rounds = limits.round and limits.round * mission.rounds + mission.leg_s.sum() - homeward
        deadline = min(filter(None, (limits.total, by_rounds)), default=None)
        for key in self._ways:
            charges = self._charges(flight := getattr(self._flights, key))
            its = accuracy if np.array_equal(charges.took_part, self.charges.took_part) else train(charges.took_part)
            ends = charges.elapsed_s - homeward * (flight.completed & (np.arange(len(its)) == len(its) - 1))
            done = its[(ends <= _ON_TIME * (deadline or np.inf)) & charges.took_part.any(axis=1)]
            ways[key] = Way(its, charges.energy_j, charges.elapsed_s, len(done), done[-1] if len(done) else np.nan)
        return Flown(deadline, ways, self._flights)
