"""The twin: telemetry in, commands out."""

import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..model.plan import Plan
from ..util.arrays import Flags, Floats
from ..util.errors import BadInput
from ..util.files import is_file, read_bytes
from ..util.ledger import unrecorded
from ..util.messages import listed, located
from . import tracks
from .batteries import Batteries
from .courses import Course
from .decision import Decision
from .estimator import Estimator
from .links import Links
from .maintenance import Alert, Maintenance, alerts_of
from .mission import Mission
from .pacing import updated
from .pilot import OFF_COURSE, Pilot, rehearse
from .planner import Outlook, Planner, Verdict
from .remainder import Progress
from .slips import Slips
from .state import Command, Order, State
from .storage import Storage, save
from .telemetry import Reader, Report, Request, Update

FRESH = 5.0
"""In seconds. An older fix from a leg is passed over, unless the UAV cannot have come from there since."""
_STORED = (
    *(Alert, Batteries, Command, Course, Decision, Estimator, Links, Maintenance, Order, Outlook, Pilot, Plan, Planner),
    *(Progress, Reader, Report, Request, Slips, State, tracks.Filter, tracks.Track, Verdict),
)


class Twin:
    """Give it each line of telemetry, as it arrives. docs/how-to/twin.md has the format.

    With `state`, it saves its memory in that file after each command, and goes on from the file if that exists.
    """

    def __init__(self, mission: Mission, state: str | PathLike[str] | None = None) -> None:
        self.mission, self._file = mission, state
        self.reader, self._estimator, self._pilot = Reader(mission), Estimator(mission), Pilot(mission)
        self._maintenance = Maintenance(mission.sources)
        self._takeoff = 0.0
        self.last: Decision | None = None
        """The latest decision."""
        if state is not None and is_file(Path(state)):
            with located(str(state)), unrecorded():
                if text := read_bytes(Path(state)).decode(errors="replace"):
                    self.restore(text)
        rehearse(mission)

    @cached_property
    def _storage(self) -> Storage:
        return Storage(self.mission, _STORED)

    def memory(self) -> str:
        """All that it has learnt and decided, as `restore` takes it."""
        return self._storage.dumps(
            [self.reader, self._estimator, self._pilot, self._maintenance, self._takeoff, self.last]
        )

    def restore(self, memory: str) -> None:
        self.reader, self._estimator, self._pilot, self._maintenance, self._takeoff, self.last = self._storage.loads(
            memory
        )
        self.reader.may_repeat = True

    def save(self) -> None:
        """Write the state file, if there is one. Call it before you stop, to keep the latest reports."""
        if self._file is not None:
            save(self._file, self.memory())

    def receive(self, line: bytes | str | Mapping[str, Any]) -> Decision | None:
        """A decision if the line announces a round or asks for an update. An unusable line raises BadInput."""
        message = self.reader.read(line, self._expected)
        if isinstance(message, Report):
            self._estimator.take(message)
            return None
        if isinstance(message, Request) and self.last and self.last.command.round == message.round:
            return replace(self.last, time_s=self.last.began_s)
        began, cpu_began = time.perf_counter(), time.process_time()
        decision = self._decide(message) if isinstance(message, Request) else self._update(message)
        self.last = replace(
            decision, replan_s=time.perf_counter() - began, replan_cpu_s=time.process_time() - cpu_began
        )
        try:
            self.save()
        except BadInput as fault:  # A full disk must not cost the UAV its command.
            alert = Alert("state", decision.command.round + 1, None, f"the state was not saved: {fault}")
            self.last = replace(self.last, alerts=(*decision.alerts, alert))
        return None if isinstance(message, Update) and message.recorded else self.last

    def _expected(self, time: float) -> Floats:
        return self._pilot.expected(time - self.last.began_s if self.last else 0)

    def _decide(self, request: Request) -> Decision:
        mission, estimator, pilot, now = self.mission, self._estimator, self._pilot, request.time
        is_cold = self.last is None and request.round > 0
        places = self._located(request, self._catch_up(request))
        if is_cold:
            estimator.batteries.trust_gauges()
        grounded = pilot.leave_grounded(places) if is_cold else []
        progress = pilot.planner.progress
        belief, margins = estimator.forecast(now, request.round, progress.waypoints[progress.slot])
        belief, estimator.slot = replace(belief, uav_at=places), progress.slot
        command, verdicts = pilot.decide(belief, margins, estimator.gauges.silent(now))
        estimator.batteries.book(now, command, belief)
        number, verdict = request.round + 1, verdicts[0]
        alerts = alerts_of(verdicts + grounded, number, mission)
        alerts += [Alert("telemetry", number, None, text) for text in self._unknown(request, belief.online, is_cold)]
        return Decision(mission, now, command, verdict, (*alerts, *self._upkeep(request, belief)), belief, now)

    def _update(self, update: Update) -> Decision:
        last, estimator = self.last, self._estimator
        assert last
        command, since = last.command, update.time - last.began_s
        if command.due_s is not None:
            reported, trained = estimator.trained
            middle = (update.time + last.began_s + max(command.due_s.max(), since)) / 2
            trained = np.where(reported > last.time_s, trained, np.nan)
            command = updated(
                self.mission, command, since, trained, update.time - reported, estimator.slowest_cpu(middle)
            )
        return replace(last, time_s=update.time, command=command, alerts=())

    def _catch_up(self, request: Request) -> float:
        """Rounds that were never announced count as flown on the standing plan. Gives the time since the last began."""
        pilot, mission, batteries = self._pilot, self.mission, self._estimator.batteries
        progress, belief = pilot.planner.progress, self.last.belief if self.last else State.nominal(mission.scenario)
        if self.last is None:
            self._takeoff = request.time - float(mission.command_s[: request.round].sum())
            if request.round:
                batteries.book(self._takeoff, pilot.follow(belief), belief)
        ends = mission.command_s[progress.round : request.round].cumsum()
        moments = progress.elapsed + (request.time - self._takeoff - progress.elapsed) * ends / ends[-1:]
        since = 0.0
        for moment in moments.tolist():
            since = moment - progress.elapsed
            pilot.begin(moment)
            if progress.round < request.round:
                batteries.book(self._takeoff + moment, pilot.follow(belief), belief)
        return since

    def _located(self, request: Request, since_command: float) -> Floats:
        """Each UAV's latest fix, carried on along its course. A UAV without one is where its commands have led it."""
        places, command = self._pilot.planner.progress.here.copy(), self._pilot.last
        for uav, fix in self._estimator.fixes.items():
            assert fix.position
            age = max(request.time - fix.time, 0)
            if command is None:
                places[uav] = fix.position
                continue
            course, since = command.course(uav), since_command - age
            # A UAV that hovers reaches its waypoint whatever befell it on the way there, if it has had the time.
            is_short = math.dist(fix.position, course.end) > age * self.mission.scenario.uav.top_speed + OFF_COURSE
            if since > 0 and (age <= FRESH or since >= course.duration or command.round_s or is_short):
                places[uav] = course.at(since_command) - course.at(since) + fix.position
                places[uav, 2] = max(places[uav, 2], min(fix.position[2], 0))
        return places

    def _unknown(self, request: Request, online: Flags, is_cold: bool) -> Iterator[str]:
        estimator, names, count = self._estimator, self.mission.sources, self.mission.scenario.devices.count
        serving = np.append(np.ones(count, bool), self._pilot.planner.progress.serving)
        silent = estimator.links.silent(request.time) & online & serving
        if silent.all():
            yield "no telemetry is arriving, so the twin plans with wider margins from what it last knew"
        elif silent.any():
            unheard = listed([names[k] for k in np.flatnonzero(silent)], 4)
            yield f"no telemetry is arriving from {unheard}, so the margins are wider"
        unread = (
            (serving & ~silent)[count:]
            & estimator.gauges.silent(request.time)
            & bool(self.mission.scenario.uav.battery)
        )
        for uav in np.flatnonzero(unread):
            yield f"{names[count + uav]} reports no battery_j, so the twin predicts its charge, with a wider margin"
        if is_cold:
            yield (
                f"the twin began at round {request.round + 1} without a state. It trusts the gauges, but cannot know "
                "when the mission began, the power used so far, or a battery or a position that is not reported, "
                "and takes those from the first plan. The mission may be later than it seems; --state keeps all this"
            )

    def _upkeep(self, request: Request, belief: State) -> Iterator[Alert]:
        number, names, count = request.round + 1, self.mission.sources, len(belief.cpu)
        for k in np.flatnonzero((self.last.belief.online if self.last else True) & ~belief.online):
            if k < count:
                yield Alert(
                    "dropout", number, names[k], f"{names[k]} is silent, and is left out until it reports again"
                )
        yield from self._maintenance.growth(number, request.time, "cpu", self._estimator.cpu)
        yield from self._maintenance.growth(number, request.time, "power", self._estimator.power)
        outlook, serving = self._pilot.planner.outlook, self._pilot.planner.progress.serving
        if outlook and serving.any() and np.isfinite(belief.battery).any():
            drawn = outlook.drawn(request.round, belief.leak)
            yield from self._maintenance.batteries(
                number, belief.battery, drawn * np.append(belief.online[:count], serving)
            )
