"""What a scenario's plan asks of the training, and what each of its rounds costs."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ..algebra.expression import Expression
from ..algebra.problem import of_uav
from ..api.solving import raise_if_unsolved, solve_any_status
from ..extend import Model, part
from ..model.counts import Counts, counts_with_rounds, slot_of_each_round, with_counts
from ..model.plan import Plan
from ..model.plans import unpinned
from ..model.starts import start_at
from ..results.outcome import Outcome
from ..results.result import Result
from ..scenario import Scenario, load
from ..solving.driver import numerics
from ..util import records
from ..util.arrays import Flags, Floats
from ..util.errors import BadInput
from ..util.messages import check_whole
from .settings import MAX_ROUNDS


@dataclass(frozen=True, eq=False)
class Charges:
    """The running totals after each round. The last are the plan's, or the flight's."""

    scenario: str
    local_iterations: int
    upload_bytes: float
    download_bytes: float | None
    """What is paid for, for one device in one round. None if the scenario has no download."""
    energy_j: Floats
    """All that the devices and the UAVs spend: no weights, and no cost of time."""
    elapsed_s: Floats
    checks: tuple[str, ...]
    took_part: Flags = field(metadata=records.UNSAVED)
    """For each round and device."""
    objective: float = field(metadata=records.UNSAVED)


def paid_bytes(scenario: Scenario) -> tuple[float, float | None]:
    return scenario.learning.upload / 8, scenario.learning.download and scenario.learning.download / 8


def plan_charges(scenario: Scenario) -> Charges:
    """Solve for the best plan in whole rounds and local iterations. Raises as `uavfl.solve` does."""
    whole = scenario if scenario.learning.whole else load(scenario, {"learning.whole": True})
    first = result = raise_if_unsolved(solve_any_status(whole, watched=True))
    if scenario.schedule and scenario.uav.serve != "hovering":
        result = _with_rounds_dealt(whole, first)
    assert result.plan and result.outcome and result.objective is not None
    plan, outcome = result.plan, result.outcome
    rounds, slots = round(outcome.rounds), scenario.uav.slots
    check_whole(f"{scenario.name}: rounds", rounds, 1, MAX_ROUNDS)
    slot_of = slot_of_each_round(rounds, slots)
    firsts = np.searchsorted(slot_of, range(slots + 1))
    # For each slot, the rounds that are over when it begins, and then all of them.
    edges = firsts if scenario.schedule or plan.leg_s is not None else np.linspace(0, rounds, slots + 1)
    legs = np.zeros((2, rounds))
    if plan.leg_s is not None:
        # A leg is charged to the round that follows it, and the leg to the end to the last round.
        payers = firsts[scenario.uav.start is None : None if scenario.uav.end else -1].clip(0, rounds - 1)
        legs = np.array([np.bincount(payers, spent, rounds) for spent in (_energy_by_leg(whole, plan), plan.leg_s)])

    def running_total(by_slot: Floats, on_legs: Floats) -> Floats:
        """A round that straddles slots pays its part of each."""
        return np.asarray(np.interp(range(1, rounds + 1), edges, np.cumsum([0, *by_slot])) + on_legs.cumsum())

    counts = np.diff(edges).astype(float)
    return Charges(
        scenario.name,
        round(outcome.local_iterations),
        *paid_bytes(scenario),
        running_total(_energy_by_slot(scenario, plan, outcome, counts, legs[0].sum()), legs[0]),
        running_total(outcome.times.round_s * counts, legs[1]),
        first.checks,
        outcome.times.upload_s[slot_of] > 0,
        result.objective,
    )


class _RoundsDealt(Model):
    @part
    def rounds_per_slot(self) -> Expression:
        return self.given("slots.rounds")


def _with_rounds_dealt(scenario: Scenario, first: Result) -> Result:
    """A round cannot straddle two slots that have different devices. So each slot gets whole rounds, as in hovering."""
    assert first.outcome
    learning, slots = scenario.learning, scenario.uav.slots
    counts = Counts(round(first.outcome.rounds), round(first.outcome.local_iterations))
    if not counts.rounds % slots:
        return first
    if learning.local_factor is not None:
        if counts.rounds < slots:
            counts = counts_with_rounds(learning, slots)
        scenario = with_counts(scenario, counts)
    elif counts.rounds < slots:
        raise BadInput(f"learning.rounds: a schedule needs a round in each of the {slots} slots, got {counts.rounds}")
    dealt = replace(scenario, model=_dealing(scenario.model))
    result = solve_any_status(dealt, start=first.plan)
    return raise_if_unsolved(solve_any_status(dealt) if result.status in ("infeasible", "failed") else result)


@cache
def _dealing(model: type | None) -> type:
    """One class for each model, so that its problem is compiled once."""
    return type(model.__name__, (_RoundsDealt, model), {}) if model and model is not Model else _RoundsDealt


def _energy_by_leg(scenario: Scenario, plan: Plan) -> Floats:
    if scenario.propulsion is None:
        return np.zeros(np.shape(plan.get("leg_s")))
    count = scenario.uav.count
    with numerics():
        learning = replace(scenario.learning, whole=False)
        data, batch = unpinned(replace(scenario, learning=learning, served_by=plan.served_by))
        names = [of_uav("leg_energy", number) for number in (range(1, count + 1) if count > 1 else [0])]
        energies = batch.evaluate([batch.problem.source.named[name] for name in names], start_at(plan, data, batch))
    return np.asarray(np.sum(energies, axis=0).ravel())


def _energy_by_slot(scenario: Scenario, plan: Plan, outcome: Outcome, counts: Floats, on_legs: float) -> Floats:
    """Each device's totals, spread over the slots as they are spent. Propulsion goes by the time flown.

    `counts` are the rounds in each slot, and `on_legs` is the energy that is spent between the slots.
    """
    energy, times = outcome.energy, outcome.times
    spending: list[tuple[Floats, Floats]] = [
        (energy.training_j + energy.overhead_j, np.sign(times.upload_s)),
        (energy.upload_j, plan.power_w * times.upload_s),
        (energy.circuit_j, times.upload_s),
        (np.array([energy.propulsion_j - on_legs]), times.round_s[:, None]),
    ]
    if plan.downlink_power_w is not None and times.download_s is not None:
        served_by = np.ones(times.upload_s.shape, np.intp) if plan.served_by is None else plan.served_by
        power = np.take_along_axis(plan.downlink_power_w.reshape(len(counts), -1), (served_by - 1).clip(0), axis=1)
        sharing = np.array([np.bincount(row)[row] for row in served_by]) if scenario.radio.broadcast else 1
        spending.append((energy.download_j, power * times.download_s / sharing))
    by_slot = np.zeros(len(counts))
    for totals, pace in spending:
        whole = counts @ pace
        by_slot += counts * (pace @ np.divide(totals, whole, out=np.zeros(len(totals)), where=whole > 0))
    return by_slot
