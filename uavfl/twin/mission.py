"""A scenario as it is flown: whole rounds in each slot, and the plan for hardware that does as it is told."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..algebra.axes import Axes
from ..algebra.expression import Parameter, Unknown
from ..api.solving import raise_if_unsolved, solve_any_status
from ..model.assignments import with_assignment
from ..model.counts import Counts, counts_with_rounds, slot_of_each_round, with_counts
from ..model.formulation import formulate
from ..model.plan import Plan
from ..model.structure import structure_of
from ..results.errors import Infeasible
from ..scenario.checks import input_checks, warn_of
from ..scenario.keys import CUSTOM
from ..scenario.tables import Scenario
from ..solving.driver import check_solvable, checked_scenario
from ..util.arrays import Floats, Indices
from ..util.errors import BadInput
from ..util.objective import ENERGY
from .courses import Craft
from .remainder import Progress, remainder, reserve_of, starting_at
from .state import Margins, State
from .subsets import Subset

MAX_ROUNDS = 2_000


@dataclass(frozen=True, eq=False)
class Mission:
    """Make one with `Mission.of`. It serves any number of flights."""

    scenario: Scenario
    """With its numbers of rounds and local iterations fixed. A UAV that serves in flight has a slot for each round."""
    backend: str | None
    slot_of: Indices
    """For each round."""
    stated_slot: Indices
    """For each round, its slot in the user's scenario."""
    plan: Plan
    crafts: tuple[Craft, ...]
    energy: float
    round_s: Floats
    """The planned length of each round."""
    leg_s: Floats
    """The planned time of the legs that a UAV that hovers flies before and after each round. Shape (rounds, 2)."""
    checks: tuple[str, ...]

    @property
    def rounds(self) -> int:
        return len(self.slot_of)

    @property
    def local_iterations(self) -> int:
        return round(self.scenario.learning.local_iterations or 0)

    @property
    def sources(self) -> list[str]:
        """The names of the devices, and then of the UAVs."""
        uavs = [f"uav-{number}" for number in range(1, len(self.crafts) + 1)] if len(self.crafts) > 1 else ["uav"]
        return [*self.scenario.devices.names, *uavs]

    @property
    def command_s(self) -> Floats:
        """The planned time of each round together with its legs."""
        return np.asarray(self.round_s + self.leg_s.sum(axis=1))

    @property
    def duration(self) -> float:
        return float(self.command_s.sum())

    def middle(self, number: int) -> float:
        """The planned time from the command for a round to the middle of that round."""
        return float(self.leg_s[number, 0] + self.round_s[number] / 2)

    @classmethod
    def of(cls, scenario: Scenario, backend: str | None = None) -> Mission:
        """Raises Infeasible or SolverFailed if there is no plan in whole numbers that keeps `uav.reserve`."""
        stated = tuple(input_checks(checked_scenario(scenario)))
        _refuse_unflyable_model(scenario)
        scenario, battery = _asking_for_whole(scenario), scenario.uav.battery
        reserve = reserve_of(scenario, battery or 0)
        if battery and reserve >= battery:
            raise BadInput(f"uav.reserve: expected less than uav.battery, {battery:.6g} J, got {reserve:.6g} J")
        try:
            return cls._planned(scenario, backend, stated, battery and battery - reserve)
        except Infeasible as error:
            if battery and "uav.battery" in error.args[0].conflicts:
                error.add_note(f"the twin keeps the way home and uav.reserve, {reserve:.6g} J, out of uav.battery")
            raise

    @classmethod
    def _planned(
        cls, scenario: Scenario, backend: str | None, stated: tuple[str, ...], usable: float | None
    ) -> Mission:
        # The default backend screens the starts and settles the counts for every backend, so it alone is asked.
        first = solve_any_status(replace(scenario, uav=replace(scenario.uav, battery=usable)) if usable else scenario)
        # The twin plans each round where the UAV then is, so the doubt about serving in flight does not apply.
        checks = tuple(
            one for one in dict.fromkeys(stated + first.checks) if not one.startswith('uav.serve is "flying"')
        )
        warn_of(checks)
        raise_if_unsolved(first)
        assert first.plan and first.outcome
        counts = _flyable(scenario, Counts(round(first.outcome.rounds), round(first.outcome.local_iterations)))
        if scenario.learning.local_factor is not None:
            scenario = with_counts(scenario, counts)
        slot_of = stated_slot = slot_of_each_round(counts.rounds, scenario.uav.slots)
        plan = first.plan
        if structure_of(scenario).flying:
            (scenario, plan), slot_of = _round_by_round(scenario, plan, slot_of), np.arange(counts.rounds)
        progress = Progress(scenario, _crafts(scenario, plan), slot_of, plan)
        _, whole = remainder(progress, State.nominal(scenario), Margins.even(scenario), scenario.deadline)
        if scenario.uav.start is None:  # The UAV is already at its first waypoint, wherever the plan puts that.
            whole = replace(whole, uav=starting_at(whole.uav, None))
        whole = with_assignment(whole, plan.served_by)
        check_solvable([whole], backend, None)
        result = raise_if_unsolved(solve_any_status(whole, backend, plan))
        assert result.plan and result.outcome and result.objective
        plan, round_s = result.plan, result.outcome.times.round_s[slot_of]
        progress.take_legs(plan, whole)
        leg_s = np.zeros((counts.rounds, 2))
        *toward, leg_s[-1, 1] = progress.leg_s
        leg_s[np.searchsorted(slot_of, range(len(toward))), 0] = toward
        crafts = _crafts(scenario, plan)
        return cls(scenario, backend, slot_of, stated_slot, plan, crafts, result.objective, round_s, leg_s, checks)


def _crafts(scenario: Scenario, plan: Plan) -> tuple[Craft, ...]:
    return tuple(map(Craft, scenario.each_uav, plan.uav_m[0].reshape(-1, 3)))


def _round_by_round(scenario: Scenario, plan: Plan, slot_of: Indices) -> tuple[Scenario, Plan]:
    """With a waypoint on the same path for each round, so that its radio is planned where the UAV then is."""
    uav, rounds = scenario.uav, len(slot_of)
    subset = Subset(scenario, slot_of, np.ones(scenario.devices.count, bool))
    passed = [-0.5, *(np.searchsorted(slot_of, range(uav.slots)) + np.bincount(slot_of) // 2), rounds - 0.5]
    crafts, waypoints = _crafts(scenario, plan), plan.uav_m.reshape(uav.slots, -1, 3)
    ends = [craft.home for craft in crafts] if uav.end else waypoints[-1]
    corners = np.concatenate([[[craft.start for craft in crafts]], waypoints, [ends]]).reshape(len(passed), -1)
    path = np.transpose([np.interp(range(rounds), passed, along) for along in corners.T])
    path = path.reshape(rounds, *plan.uav_m.shape[1:])
    fine, other_legs = subset.scenario(), bool(uav.start) + bool(uav.end) - 1
    if uav.path is None:
        step = uav.max_step and uav.max_step * (uav.slots + other_legs) / (rounds + other_legs)
        fine = replace(fine, uav=replace(fine.uav, max_step=step))
    else:
        fine = replace(fine, uav=replace(fine.uav, path=path, max_step=None))
    if schedule := fine.schedule:
        fine = replace(fine, schedule=replace(schedule, min_slots=schedule.min_slots * (rounds // uav.slots)))
    served_by = None if plan.served_by is None else plan.served_by[slot_of]
    return fine, replace(subset.of(plan), uav_m=path, served_by=served_by)


def _refuse_unflyable_model(scenario: Scenario) -> None:
    problem = formulate(structure_of(scenario))
    if problem.objective_kind != ENERGY:
        raise BadInput(f"the twin compares energies, so it cannot minimise {problem.objective_kind.name}")
    own: list[Unknown | Parameter] = [node for node in problem.parameters if node.name.startswith(CUSTOM)]
    standard = formulate(structure_of(scenario)._replace(model=None))
    own += [node for node in problem.unknowns if node.name not in {one.name for one in standard.variables}]
    if on_legs := [node.name for node in own if Axes.LEG in node.axes]:
        raise BadInput(f"the twin commands one slot at a time, so {on_legs[0]} cannot have the axis LEG; use SLOT")
    for field, (variable, *_) in standard.fields.items():
        if problem.fields[field][0].axes != variable.axes:
            raise BadInput(f"the twin commands {field} in its standard shape; give your variable a name of its own")


def _asking_for_whole(scenario: Scenario) -> Scenario:
    learning = scenario.learning
    if learning.whole:
        return scenario
    if learning.local_factor is None:
        rounds, iterations = math.ceil(learning.rounds or 1), math.ceil(learning.local_iterations or 1)
        learning = replace(learning, rounds=rounds, local_iterations=iterations)
    return replace(scenario, learning=replace(learning, whole=True))


def _flyable(scenario: Scenario, counts: Counts) -> Counts:
    """Every slot needs a round. More rounds meet the same accuracy with fewer local iterations."""
    learning, slots = scenario.learning, scenario.uav.slots
    if counts.rounds < slots:
        if learning.local_factor is None:
            raise BadInput(
                f"uav.slots: the twin flies at least one round in each slot, but there are {slots:,} slots "
                f"and learning.rounds is {counts.rounds:,}; use fewer slots or more rounds"
            )
        counts = counts_with_rounds(learning, slots)
    if counts.rounds > MAX_ROUNDS:
        raise BadInput(f"the twin flies up to {MAX_ROUNDS:,} rounds, and {scenario.name} has {counts.rounds:,}")
    return counts
