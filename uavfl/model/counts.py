"""Whole numbers of rounds and local iterations that meet the accuracy.

A pair (N, I) does so if some η has N ≥ round_factor / (1 − η) and I ≥ local_factor · log2(1/η).
More iterations only cost, so each N takes the fewest that it allows. More rounds can pay in two ways: they make a
flight longer where a round has a deadline, and they change which waypoints of a hovering UAV get an extra round.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..scenario.tables import Learning, Scenario
from ..util.arrays import Floats, Indices
from ..util.units import ROUNDING

_WINDOW = 5_000
"""Counts that are farther than this from the fractional optimum are not considered."""
_MOST_EXTRA_ROUNDS = 12


class Counts(NamedTuple):
    rounds: int
    iterations: int


def rounds_in_slots(rounds: Indices | int, slots: int) -> Indices:
    """Whole rounds, dealt out evenly along the last axis: a round belongs to the slot that holds its middle."""
    firsts: Indices = (2 * np.multiply.outer(rounds, np.arange(slots + 1)) + slots - 1) // (2 * slots)
    return np.diff(firsts)


def slot_of_each_round(rounds: int, slots: int) -> Indices:
    return np.repeat(np.arange(slots), rounds_in_slots(rounds, slots))


def rounds_buy_time(scenario: Scenario) -> bool:
    return scenario.uav.serve == "flying" and scenario.uav.has_legs and scenario.deadline.round is not None


def _up(number: float) -> int:
    """A rounding error must not cost a whole round."""
    return max(math.ceil(number * (1 - ROUNDING)), 1)


def _local_factor(learning: Learning) -> float:
    assert learning.local_factor is not None
    return learning.local_factor


def counts_at(learning: Learning, eta: float) -> Counts:
    return Counts(learning.whole_rounds(eta), _up(-_local_factor(learning) * math.log2(eta)))


def counts_with_rounds(learning: Learning, rounds: int) -> Counts:
    """These rounds, with the fewest iterations that they allow, or with those of a fixed η."""
    return Counts(rounds, counts_at(learning, learning.eta or 1 - learning.round_factor / rounds).iterations)


def eta_range(learning: Learning, counts: Counts) -> tuple[float, float]:
    """The η that the iterations reach, and the largest that the rounds allow."""
    return max(2 ** (-counts.iterations / _local_factor(learning)), 1e-80), 1 - learning.round_factor / counts.rounds


def candidate_counts(scenario: Scenario, around: float) -> Indices:
    """Rows of (rounds, iterations) among which the best pair lies, by rising rounds. `around` is a guess of those."""
    learning, dealt_to = scenario.learning, scenario.uav.fewest_rounds
    local_factor, round_factor = _local_factor(learning), learning.round_factor
    fewest = max(math.floor(round_factor) + 1, dealt_to)
    around = min(around, 1e12) if around > fewest else fewest

    def iterations_for(rounds: Floats) -> Floats:
        return np.maximum(np.ceil(-local_factor * np.log2(1 - round_factor / rounds) * (1 - ROUNDING)), 1)

    middle, most = iterations_for(np.array([around, fewest]))
    iterations = np.arange(max(middle - _WINDOW, 1), min(middle + _WINDOW, most) + 1)
    frontier = np.ceil(round_factor / -np.expm1(-math.log(2) * iterations / local_factor) * (1 - ROUNDING))
    rounds = np.add.outer(np.maximum(frontier, fewest), np.arange(min(dealt_to, _MOST_EXTRA_ROUNDS))).ravel()
    if rounds_buy_time(scenario):
        highest = min(around + _WINDOW, 4 * max(around, rounds[0]))
        rounds = np.append(rounds, np.arange(max(int(around) - _WINDOW, fewest), highest))
    rounds = np.array(sorted(set(rounds.tolist())))  # np.unique would import numpy.ma, which is slow.
    return np.column_stack([rounds, iterations_for(rounds)]).astype(np.intp)


def with_counts(scenario: Scenario, counts: Counts) -> Scenario:
    """The scenario with these counts given. It keeps η only to report it."""
    learning = scenario.learning
    if not (eta := learning.eta):
        # The counts must follow from η again, also with more rounds than the iterations need.
        reached, allowed = eta_range(learning, counts)
        eta = reached if counts_at(learning, reached).rounds >= counts.rounds else allowed
    rounds, iterations = map(float, counts)
    return replace(
        scenario, learning=replace(learning, local_factor=None, eta=eta, rounds=rounds, local_iterations=iterations)
    )


def relaxed(scenario: Scenario, eta: float | None) -> Scenario:
    """The scenario with fractional counts, and η fixed unless it is None."""
    return replace(scenario, learning=replace(scenario.learning, whole=False, eta=eta))
