"""The controllers of a simulated mission. Only the twin receives telemetry, and only the perfect one sees the truth."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..util.errors import BadInput
from .decision import Decision
from .loop import Twin
from .maintenance import Alert, alerts_of
from .mission import Mission
from .pilot import Pilot
from .sensors import GROUND_CHECK, Line, Sensors, Span
from .state import Command, Margins, State
from .world import World


class Controller:
    """Flies the plan made before take-off, in which every round may overrun by the fraction `margin`."""

    def __init__(self, mission: Mission, margin: float = 0) -> None:
        self.replan_s: list[float] = []
        self.replan_cpu_s: list[float] = []
        self.alerts: list[Alert] = []
        self._pilot, self._nominal = Pilot(mission, thorough=True), State.nominal(mission.scenario)
        if margin:
            planner = self._pilot.planner
            verdict = planner.replan(
                self._nominal, Margins.even(mission.scenario, margin), (False, True), [planner.progress.served_by]
            )
            if verdict.status == "return":
                verdict = verdict._replace(status="infeasible", message="the margin does not fit in uav.battery")
            self.alerts += alerts_of([verdict._replace(uav=None)], 1, mission)

    def command(self, now: float, truth: State) -> Command:
        """For the next round."""
        self._pilot.begin(now)
        return self._pilot.follow(self._nominal)

    def next_update(self) -> float | None:
        """When it wants to update its command."""
        return None

    def update(self, now: float) -> Command | None:
        return None

    def witness(self, span: Span) -> None:
        """Observe a stretch of time that has ended."""


class PerfectController(Controller):
    """Has perfect information: it re-plans before each round with the true state, and so needs no margin."""

    def command(self, now: float, truth: State) -> Command:
        began, cpu_began, mission, count = time.perf_counter(), time.process_time(), self._pilot.mission, len(truth.cpu)
        self._pilot.begin(now)
        if not truth.online[:count].any():
            truth = replace(truth, online=np.append(self._nominal.online[:count], truth.online[count:]))
        command, verdicts = self._pilot.decide(truth, Margins.even(mission.scenario))
        self.alerts += alerts_of(verdicts, command.round + 1, mission)
        self.replan_s.append(time.perf_counter() - began)
        self.replan_cpu_s.append(time.process_time() - cpu_began)
        return command


class TwinController(Controller):
    """Passes the lines of the sensors to a twin, as live use does, and to `record`."""

    def __init__(self, mission: Mission, world: World, seed: int, record: Callable[[Line], object] | None) -> None:
        super().__init__(mission)
        self._twin, self._sensors, self._record = Twin(mission), Sensors(mission, world, seed), record or id
        self._restarts, self._rounds = list(world.faults.restarts), 0
        self._saved: str | None = None
        self._updates: list[float] = []
        first, starts = super().command(0, self._nominal), np.array([craft.start for craft in mission.crafts])
        self.witness(
            Span(
                (-GROUND_CHECK, 0), (0, 0), (world.charge,) * 2, first, lambda times: 0 * times[:, None, None] + starts
            )
        )

    def command(self, now: float, truth: State) -> Command:
        self._rounds += 1
        decision = self.ask({"type": "round", "time_s": now + GROUND_CHECK, "round": self._rounds})
        self.replan_s.append(decision.replan_s)
        self.replan_cpu_s.append(decision.replan_cpu_s)
        self.alerts += decision.alerts
        self._updates = decision.update_s
        return decision.command

    def next_update(self) -> float | None:
        return self._updates.pop(0) - GROUND_CHECK if self._updates else None

    def update(self, now: float) -> Command | None:
        with suppress(BadInput):  # A twin that has lost its state knows of no round.
            return self.ask({"type": "update", "time_s": round(now + GROUND_CHECK, 3)}).command
        return None

    def ask(self, line: Line) -> Decision:
        self._record(line | {"recorded": True} if line["type"] == "update" else line)
        decision = self._twin.receive(line)
        assert decision is not None
        if any(moment < self._rounds and keeps for moment, keeps in self._restarts):
            self._saved = self._twin.memory()
        return decision

    def witness(self, span: Span) -> None:
        for line in self._sensors.during(span):
            self._restart_by(np.interp(line["time_s"] - GROUND_CHECK, span.times, span.progress))
            self._record(line)
            with suppress(BadInput):  # This line arrived after a newer one.
                self._twin.receive(line)
        self._restart_by(span.progress[1])

    def _restart_by(self, progress: float) -> None:
        """The reports since the last command are lost with the twin."""
        while self._restarts and self._restarts[0][0] < progress:
            (_, keeps), self._twin = self._restarts.pop(0), Twin(self._twin.mission)
            if keeps and self._saved:
                self._twin.restore(self._saved)
            else:
                self._saved = None
