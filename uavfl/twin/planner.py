"""Re-plan what is left of a mission, and decide what gives way when its limits conflict."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from ..algebra.batch import Batch
from ..backend import DEFAULT, VIOLATION_TOLERANCE
from ..model.assignments import with_assignment
from ..model.formulation import formulate
from ..model.parameters import OUT_OF_REACH, ScenarioBatch
from ..model.starts import start_at
from ..model.structure import structure_of
from ..results.outcome import Outcome, Outcomes
from ..scenario.tables import Deadline, Scenario
from ..solving.candidates import objective_and_excess, points_of, run_backend
from ..solving.driver import numerics
from ..solving.feasibility import LeastViolation, fixed_conflicts, least_violations
from ..util.arrays import Floats, Indices
from .mission import Mission
from .physics import download_phase
from .remainder import SPENT, Progress, remainder
from .state import Margins, State
from .subsets import Subset

SHARES = (1.0, 0.5, 0.0)
"""The fractions of the margins that are tried in turn."""
_PATIENCE = {"max_iterations": 60}
"""A warm start that has not converged by then seldom will."""
_GAIN = 1e-3
"""Another assignment must save this fraction, so that noise hands no device to and fro."""
_OF_ROUTE = {"uav.max_step", "no_fly", "uav.separation"}
_SAFE = "the last valid plan is kept, with its settings corrected for the deviations"


class Verdict(NamedTuple):
    status: Literal["planned", "tight", "infeasible", "failed", "return", "land"]
    message: str = ""
    uav: int | None = None
    """With `return`, the one for which the mission no longer fits."""


class Outlook(NamedTuple):
    """What a re-plan expects, with its margins."""

    round: int
    round_s: float
    downlink_j: float
    """Of all the UAVs in a round."""
    trained_s: Floats
    """In that round, from its start until each device has trained."""
    seconds: Floats
    """Of each round from that one on, with its legs."""
    counts: Indices
    """The rounds in each slot."""
    joules: Floats
    """Of each device in one round of each slot."""
    watts: Floats
    """Each UAV's mean."""

    def drawn(self, number: int, leak: Floats) -> Floats:
        """From each source, in each round from this one on."""
        planned = np.hstack([np.repeat(self.joules, self.counts, axis=0), np.outer(self.seconds, self.watts)])
        return np.asarray(planned + np.outer(self.seconds, leak))[number - self.round :]


class _Posed(NamedTuple):
    subset: Subset
    left: Scenario
    data: ScenarioBatch
    batch: Batch
    start: Floats
    """The batch has a member for each assignment."""
    options: Sequence[Indices]


class Planner:
    def __init__(self, mission: Mission) -> None:
        self.mission = mission
        self.progress = Progress(mission.scenario, mission.crafts, mission.slot_of, mission.plan)
        self.outlook: Outlook | None = None
        self.routed = False
        """Whether the last re-plan chose the route anew."""
        self.reassigned = False
        """Whether it preferred another assignment to the first that it was given."""
        self._written_off = np.zeros(len(mission.sources), bool)
        """The batteries that no plan can make last."""
        self._is_late = False
        """Whether `deadline.total` has been given up."""

    def replan(self, state: State, margins: Margins, holds: tuple[bool, ...], options: Sequence[Indices]) -> Verdict:
        """Margins give way first, then the deadlines and the devices' batteries, and last the mission itself.

        `holds` says, for each attempt in turn, whether it keeps the standing route, and `options` are the assignments
        to choose from. Every solve starts from the standing plan alone, where `solve` would try dozens of initial paths
        before it reported infeasibility.
        """
        deadline, self.routed, self.reassigned = self._deadline(), False, False
        missed = ["deadline.total"] * self._is_late
        shares = SHARES if any(margin.any() for margin in margins) else SHARES[:1]
        # A held route is quick to solve, and quick to fail.
        tried = [(share, holds[0]) for share in (shares if holds[0] else shares[:1])]
        for share, hold in tried:
            if self._solve(self._posed(state, margins.scaled(share), deadline, hold, options), warm=share == 1):
                return _verdict(missed, share)
        bare, written_off = margins.scaled(0), self._written_off.copy()
        for _ in range(len(written_off) + 8):
            posed = self._posed(state, bare, deadline, all(holds), options[:1])
            least = _least(posed)
            conflicts = set(least.conflicts)
            if least.feasible or not (conflicts or len(set(holds)) > 1):
                break
            tried = []
            if (not conflicts or conflicts & _OF_ROUTE) and not all(holds):
                holds, missed = (True,), missed + sorted(conflicts & _OF_ROUTE)
            elif "devices.battery" in conflicts and self._devices_are_short(
                conflicts, state, deadline, all(holds), options[:1]
            ):
                missed.append(f"devices.battery for {self._write_off(posed, least)}")
            elif late := sorted(key for key in conflicts if key.startswith("deadline.")):
                deadline, missed = self._eased(deadline, late, least.violation), missed + late
            elif "uav.battery" in conflicts:
                self._written_off = written_off
                return Verdict(
                    "return", "the rest of the mission no longer fits in its battery", _weakest(posed, least)
                )
            else:
                return Verdict("infeasible", f"the rest cannot meet {', '.join(least.conflicts)}; {_SAFE}")
        for share, hold in product(shares, holds):
            if (share, hold) not in tried and self._solve(
                self._posed(state, margins.scaled(share), deadline, hold, options)
            ):
                return _verdict(missed, share)
        if least.feasible and self._solve(posed._replace(start=least.point[:, None])):
            return _verdict(missed, shares[-1])
        return Verdict("failed", f"{self.mission.backend or DEFAULT} found no valid plan; {_SAFE}")

    def rehearse(self, state: State, margins: Margins, hold: bool, options: Sequence[Indices]) -> None:
        self._solve(self._posed(state, margins, self._deadline(), hold, options), warm=hold)

    def _deadline(self) -> Deadline:
        """Once it is out of reach, the rest keeps the first plan's pace. Hurrying would spend energy for nothing."""
        mission, progress = self.mission, self.progress
        deadline = mission.scenario.deadline
        if deadline.total is None:
            return deadline
        total, pace = deadline.total - progress.elapsed, float(mission.command_s[progress.round :].sum())
        self._is_late = (self._is_late or total <= SPENT * deadline.total) and total < pace
        return replace(deadline, total=pace if self._is_late else total)

    def _eased(self, deadline: Deadline, keys: list[str], violation: float) -> Deadline:
        factor = 1.05 * (1 + violation)
        if deadline.total and "deadline.total" in keys:
            was_late, self._is_late = self._is_late, True
            paced = self._deadline().total or 0
            total = paced if self._is_late and not was_late else deadline.total * factor
            deadline = replace(deadline, total=total)
        if deadline.round and "deadline.round" in keys:
            deadline = replace(deadline, round=deadline.round * factor)
        return deadline

    def _devices_are_short(
        self, conflicts: set[str], state: State, deadline: Deadline, hold: bool, options: Sequence[Indices]
    ) -> bool:
        """A UAV that is short of energy hurries the devices, whose batteries then seem to be the cause."""
        if "uav.battery" not in conflicts:
            return True
        battery = state.battery.copy()
        battery[: len(state.cpu)] = OUT_OF_REACH
        bare = Margins.even(self.mission.scenario)
        return _least(self._posed(replace(state, battery=battery), bare, deadline, hold, options)).feasible

    def _write_off(self, posed: _Posed, least: LeastViolation) -> str:
        with numerics():
            outcome = Outcomes(posed.data, posed.batch, least.point[:, None]).outcome(0)
        need = sum(outcome.energy.by_device.values()) / posed.left.devices.battery
        neediest = int(posed.subset.devices[need.argmax()])
        self._written_off[neediest] = True
        return self.mission.sources[neediest]

    def _posed(
        self, state: State, margins: Margins, deadline: Deadline, hold: bool, options: Sequence[Indices]
    ) -> _Posed:
        progress, ahead = self.progress, self.mission.command_s[self.progress.round :].sum()
        battery = np.where(self._written_off, OUT_OF_REACH, state.battery - state.leak * ahead)
        online = np.append(np.any(options, axis=(0, 1)), progress.serving)
        subset, left = remainder(progress, replace(state, battery=battery, online=online), margins, deadline, hold)
        given = [subset.renumbered(option[:, subset.devices]) if left.has_assignment else None for option in options]
        data = ScenarioBatch([with_assignment(left, served_by) for served_by in given])
        with numerics():
            batch = data.batch(formulate(structure_of(left)))
            plan = replace(subset.of(progress.plan), leg_s=progress.legs_of(left))
            return _Posed(subset, left, data, batch, start_at(plan, data, batch), options)

    def _solve(self, posed: _Posed, warm: bool = False) -> bool:
        """The best valid plan becomes the standing one."""
        subset, left, data, batch, start, options = posed
        backend, progress = self.mission.backend or DEFAULT, self.progress
        with numerics():
            runs = run_backend(backend, batch, start, _PATIENCE if backend == DEFAULT else None, warm=warm)
            point = points_of(runs, batch)
            objective, excess = objective_and_excess(batch, point)
            is_valid = np.isfinite(objective + point.sum(axis=0)) & (
                excess.max(axis=0, initial=0) <= VIOLATION_TOLERANCE
            )
            if not is_valid.any():
                return False
            best = int(np.where(is_valid, objective * (1 + _GAIN * (np.arange(len(options)) > 0)), np.inf).argmin())
            found = Outcomes(data, batch, point)
            plan, outcome = found.plan(best), found.outcome(best)
        progress.plan, progress.served_by[progress.slot :] = subset.into(progress.plan, plan), options[best]
        progress.take_legs(plan, left)
        self.outlook, self.routed, self.reassigned = self._outlook(subset, outcome), left.uav.path is None, best > 0
        return True

    def _outlook(self, subset: Subset, outcome: Outcome) -> Outlook:
        progress, scenario, energy = self.progress, self.mission.scenario, outcome.energy
        counts, count, devices = progress.rounds_left, scenario.devices.count, subset.devices
        seconds = np.repeat(outcome.times.round_s, counts)
        if progress.plan.round_s is None:
            seconds[counts.cumsum() - counts] += progress.leg_s[progress.slot : -1]
            seconds[-1] += progress.leg_s[-1] * bool(scenario.uav.end)
        joules, trained, watts = np.zeros((len(counts), count)), np.zeros(count), np.zeros(scenario.uav.count)
        served_by, downlink = progress.served_by[progress.slot :, devices], float(energy.download_j.sum())
        sent = outcome.times.upload_s * progress.plan.power_w[progress.slot :, devices]
        besides = (sum(energy.by_device.values()) - energy.upload_j) / np.maximum(counts @ (served_by > 0), 1)
        joules[:, devices] = (sent + besides) * (served_by > 0)
        watts[subset.uavs] = energy.propulsion_j + downlink if energy.by_uav_j is None else energy.by_uav_j
        trained[devices] = download_phase(scenario, outcome, served_by[0]) + outcome.times.training_s
        first = float(outcome.times.round_s[0]), downlink / len(seconds), trained
        return Outlook(progress.round, *first, seconds, counts, joules, watts / seconds.sum())


def _least(posed: _Posed) -> LeastViolation:
    with numerics():
        return fixed_conflicts(posed.batch, posed.start).get(0) or least_violations(posed.batch, posed.start)[0]


def _weakest(posed: _Posed, least: LeastViolation) -> int:
    ratios = [limit.ratio for limit in posed.batch.problem.source.limits if limit.key == "uav.battery"]
    with numerics():
        used = posed.batch.evaluate(ratios[: len(posed.subset.uavs)], least.point[:, None])
    return int(posed.subset.uavs[np.argmax(used)])


def _verdict(missed: list[str], share: float) -> Verdict:
    if missed:
        return Verdict("infeasible", f"the rest cannot meet {', '.join(dict.fromkeys(missed))}; the other limits hold")
    tight = f"the limits leave room for {'half' if share else 'none'} of the margins"
    return Verdict("planned") if share == 1 else Verdict("tight", tight)
