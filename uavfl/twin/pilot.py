"""From a state to a command: who goes home, whether the route is planned anew, and the orders that follow."""

from dataclasses import replace
from typing import Literal
from weakref import WeakSet

import numpy as np

from ..util.arrays import Flags, Floats
from .courses import Course
from .guard import guarded
from .mission import Mission
from .physics import model_gains, play
from .planner import Planner, Verdict
from .remainder import reserve_of
from .state import Command, Margins, Order, State
from .subsets import Subset

OFF_COURSE = 10.0
"""In metres. Nearer than this to where its commands have led it, a UAV is taken to be there."""
MOVED = 0.05
"""A timed route is planned anew when a device has moved by this fraction of the area's side."""
LONG_ABSENCE = 4
"""It is also planned anew when other devices have been online for this many rounds."""
GAUGE_MARGIN = 0.02
"""The most that a plan keeps for a gauge's error on top of the reserve, as a fraction of the battery."""
SHORTEST_UPDATED = 40.0
"""In seconds of training. A shorter round gets no updates."""
_ROUNDING = 1e-4


class Pilot:
    """It believes whatever state it is given. A `thorough` one plans the route anew before every round."""

    def __init__(self, mission: Mission, thorough: bool = False) -> None:
        self.mission, self.planner, self._thorough = mission, Planner(mission), thorough
        self.last: Command | None = None
        nominal = State.nominal(mission.scenario)
        self._routed_for, self._changed_for, self._is_diverted = nominal, 0, False
        self._full = nominal.battery[mission.scenario.devices.count :].copy()
        self._leaving: dict[int, Order] = {}

    def expected(self, since: float) -> Floats:
        """Where the last command puts each UAV, this long after it."""
        if self.last is None:
            return self.planner.progress.here
        return np.array([self.last.course(uav).at(since) for uav in range(len(self.last.orders))])

    def begin(self, elapsed: float) -> None:
        """The next round, at this time from the first."""
        progress, last = self.planner.progress, self.last
        if last is not None:
            since = max(elapsed - progress.elapsed, last.round_s or last.lead_s)
            progress.here = self.expected(since)
            self._leaving = {
                uav: order._replace(route=order.route.after(since))
                for uav, order in enumerate(last.orders)
                if not order.serves
            }
            progress.advance(elapsed)

    def follow(self, state: State) -> Command:
        """The standing plan, without a new one."""
        self.last = self._command(state)
        return self.last

    def decide(self, state: State, margins: Margins, silent: Flags | None = None) -> tuple[Command, list[Verdict]]:
        """The first verdict is the mission's, and any others are of UAVs that leave. `silent` flags their gauges."""
        progress, count = self.planner.progress, self.mission.scenario.devices.count
        self._full = np.where(np.isinf(self._full), state.battery[count:], self._full)
        astray = self._locate(state)
        left = [
            self._send_home(uav, state, margins)
            for uav in list(self._leaving)
            if self._needs_order(uav, astray, state, margins)
        ]
        for uav in np.flatnonzero(progress.serving & ~state.online[count:]).tolist():
            left.append(self._send_home(uav, state, margins, "it is silent, so the others take over its devices"))
        planned = self._with_way_home(margins, silent)
        while progress.serving.any():
            verdict, command = self._replan(state, planned, bool(astray.any()))
            if verdict.status != "return":
                if (short := self._short_of_home(command, state, margins)) is None:
                    return command, [verdict, *left]
                verdict = Verdict("return", "its battery does not hold another round", short)
            assert verdict.uav is not None
            left.append(self._send_home(verdict.uav, state, margins, verdict.message))
        command = self.follow(state)
        is_grounded = all(order.status == "land" for order in command.orders)
        return command, [Verdict("land" if is_grounded else "return"), *left]

    def _locate(self, state: State) -> Flags:
        progress = self.planner.progress
        seen = progress.here if state.uav_at is None else state.uav_at
        astray: Flags = np.linalg.norm(seen - progress.here, axis=1) > OFF_COURSE
        if astray.any():
            progress.divert(np.where(astray[:, None], seen, progress.here), progress.waypoints[progress.slot])
            self._is_diverted = True
        return astray

    def _replan(self, state: State, margins: Margins, is_astray: bool) -> tuple[Verdict, Command]:
        planner, progress = self.planner, self.planner.progress
        verdict = planner.replan(state, margins, self._holds(state, is_astray))
        if planner.routed:
            self._routed_for, self._changed_for, self._is_diverted = state, 0, False
        command = self.follow(state)
        reached = np.array([order.toward.end for order in command.orders])
        if verdict.status == "return" or (reached == progress.waypoints[progress.slot])[progress.serving].all():
            return verdict, command
        # The guard has moved a waypoint, and the settings must suit the new one.
        progress.divert(progress.here, reached)
        self._is_diverted, again = True, planner.replan(state, margins, (True,))
        return verdict if again.status == "planned" else again, self.follow(state)

    def _holds(self, state: State, is_astray: bool) -> tuple[bool, ...]:
        """Timed legs make a route slow to plan, and small changes of the state gain almost nothing from a new one."""
        progress, scenario, basis = self.planner.progress, self.mission.scenario, self._routed_for
        crafts, is_timed = progress.crafts, progress.crafts[0].timed
        is_under_way = not is_timed and scenario.uav.has_legs and progress.unflown[0] < 1 and not is_astray
        if is_under_way or any(map(crafts[0].in_zone, progress.here[progress.serving])):
            return (True,)
        self._changed_for = 0 if np.array_equal(state.online, basis.online) else self._changed_for + 1
        moved = np.linalg.norm(state.position - basis.position, axis=1).max() > MOVED * scenario.area.side
        is_stale = moved or self._is_diverted or self._changed_for > LONG_ABSENCE
        return (False, True) if is_stale or self._thorough or not is_timed else (True, False)

    # Coming home

    def _with_way_home(self, margins: Margins, silent: Flags | None) -> Margins:
        """The reserve covers doubt about the battery, and the margin what it does not."""
        progress, count = self.planner.progress, self.mission.scenario.devices.count
        if not self.mission.scenario.uav.battery:
            return margins
        battery, ahead = margins.battery.copy(), self.mission.command_s[progress.round :]
        for uav, (craft, full) in enumerate(zip(progress.crafts, self._full, strict=True)):
            home = np.linalg.norm(progress.waypoints[progress.slot, uav] - craft.home) / craft.cruise
            blind = ahead.sum() if silent is not None and silent[uav] else min(ahead[0] + home, ahead.sum())
            doubt = battery[count + uav] + margins.leak[count + uav] * blind
            gauge = min(battery[count + uav], GAUGE_MARGIN * full)
            battery[count + uav] = max(gauge, doubt - reserve_of(craft.scenario, full))
        return margins._replace(battery=battery)

    def _short_of_home(self, command: Command, state: State, margins: Margins) -> int | None:
        """A UAV that could not come home after this command. The check needs no solver."""
        count, outlook = self.mission.scenario.devices.count, self.planner.outlook
        if not (command.settings and np.isfinite(state.battery[count:]).any()):
            return None
        if outlook and outlook.round == command.round:
            round_s, radio = outlook.round_s, outlook.downlink_j
        else:
            played = play(self.mission.scenario, command, state)
            round_s, radio = played.seconds, played.drawn[count:]
        for uav, (craft, order) in enumerate(zip(self.mission.crafts, command.orders, strict=True)):
            source = count + uav
            if not (order.serves and np.isfinite(state.battery[source])):
                continue
            seconds = command.lead_s + max(round_s, command.round_s or 0)
            if command.round_s and command.lands:
                course = command.course(uav)
                seconds = max(seconds, course.duration)
                need = craft.joules(course, seconds)
            else:
                place = command.course(uav).at(seconds)
                home = (self._way_home(uav, place, 1) if command.round_s else None) or order.route
                need = craft.joules(command.course(uav), seconds) + craft.joules(home)
                seconds += home.duration
            spare = state.battery[source] - need - radio[uav] - state.leak[source] * seconds
            doubt = margins.battery[source] + margins.leak[source] * seconds
            if spare < max(reserve_of(craft.scenario, self._full[uav]), doubt) - _ROUNDING * self._full[uav]:
                return uav
        return None

    def _fits(self, uav: int, way: Course, state: State, margins: Margins) -> bool:
        """The reserve may be spent on it."""
        source = self.mission.scenario.devices.count + uav
        need = self.mission.crafts[uav].joules(way) + state.leak[source] * way.duration
        return bool(need < state.battery[source] - margins.battery[source])

    def _needs_order(self, uav: int, astray: Flags, state: State, margins: Margins) -> bool:
        """Whether a UAV that is already leaving needs another way."""
        status, *_, route = self._leaving[uav]
        return bool(astray[uav]) or (
            status == "return" and route.duration > 0 and not self._fits(uav, route, state, margins)
        )

    def _send_home(self, uav: int, state: State, margins: Margins, reason: str = "its way has changed") -> Verdict:
        progress, source = self.planner.progress, self.mission.scenario.devices.count + uav
        here, name = progress.here[uav], self.mission.sources[source]
        way = self._way_home(uav, here, 0)
        is_landing = uav in self._leaving and self._leaving[uav].status == "land"
        status: Literal["return", "land"] = "return"
        if way is None or is_landing or not self._fits(uav, way, state, margins):
            reason = f"{state.battery[source]:.3g} J will not take it home" if way else "no-fly zones bar its way home"
            status, way = "land", progress.crafts[uav].way_down(here)
        progress.serving[uav], self._leaving[uav], self._is_diverted = False, Order.leaving(status, way), True
        return Verdict(status, f"{name} must {'return' if status == 'return' else 'land where it is'}: {reason}", uav)

    def _way_home(self, uav: int, begin: Floats, skipped: int) -> Course | None:
        """Around a zone, the rest of the plan may be shorter than a way that is found without a solver."""
        progress, craft = self.planner.progress, self.mission.crafts[uav]
        way = craft.way_home(begin)
        if craft.uav.end and craft.timed and craft.blocked(begin, craft.home):
            points = np.vstack([begin, progress.waypoints[progress.slot + skipped :, uav], craft.home])
            along = craft.cruising(points[np.append(True, np.diff(points, axis=0).any(axis=1))])
            if not craft.blocked(points[:-1], points[1:]).any() and (not way or along.duration < way.duration):
                return along
        return way

    # The command

    def _command(self, state: State) -> Command:
        """The settings that deliver the standing plan in this state, as far as the hard limits allow."""
        mission, progress, outlook = self.mission, self.planner.progress, self.planner.outlook
        scenario, slot, count = mission.scenario, progress.slot, mission.scenario.devices.count
        orders = tuple(
            self._order(uav) if serves else Order.leaving(self._leaving[uav].status, self._leaving[uav].route)  # type: ignore[arg-type]
            for uav, serves in enumerate(progress.serving)
        )
        on = state.online[:count] & progress.serving.any()
        draft = Command(progress.round, slot, on.astype(int), None, orders)
        if on.any():
            plan = Subset(scenario, slot, on).of(progress.plan)
            downlink = plan.downlink_power_w
            settings = replace(
                plan,
                cpu_hz=plan.cpu_hz / state.cpu[on],
                power_w=plan.power_w / state.power[:count][on],
                downlink_power_w=None if downlink is None else downlink / state.power[count:],
            )
            lands = bool(scenario.uav.end) and progress.round + 1 == mission.rounds
            round_s = None if plan.round_s is None else float(plan.round_s[0])
            draft = replace(draft, settings=settings, lands=lands, round_s=round_s)
        command = guarded(scenario, mission.crafts, draft)
        # A user's model may train in a way of its own.
        if scenario.model or not (outlook and outlook.round == progress.round and on.any()):
            return command
        is_long = np.median(outlook.trained_s[on]) >= SHORTEST_UPDATED
        return replace(command, due_s=command.lead_s + outlook.trained_s) if is_long else command

    def _order(self, uav: int) -> Order:
        progress, craft = self.planner.progress, self.mission.crafts[uav]
        slot, path, round_s = progress.slot, progress.waypoints[:, uav], progress.plan.round_s
        seconds = progress.leg_s[slot : slot + 2] * craft.timed
        if round_s is not None:
            seconds = np.array([round_s[slot], round_s[slot : slot + 2].sum()]) / 2
        toward, stay = Course.leg(progress.here[uav], path[slot], seconds[0]), Course.leg(path[slot])
        if slot + 1 < len(path):
            onward = Course.leg(path[slot], path[slot + 1], seconds[1])
        elif craft.uav.end:
            onward = Course.leg(path[slot], craft.home if craft.timed else [*craft.uav.end, path[slot, 2]], seconds[1])
            if progress.round + 1 == self.mission.rounds:
                return Order("serve", toward, onward, onward)
        else:
            onward = stay
        return Order("serve", toward, onward, self._way_home(uav, path[slot], 1) or stay)


_rehearsed: WeakSet[Mission] = WeakSet()


def rehearse(mission: Mission) -> None:
    """Compile, before the flight, the forms that its re-plans take.

    They are those of the first slot and the last, each at its start and under way, with the route held and free.
    """
    if mission in _rehearsed:
        return
    scenario, pilot, seen = mission.scenario, Pilot(mission), set()
    progress, nominal = pilot.planner.progress, State.nominal(scenario)
    for elapsed in (mission.command_s.cumsum() - mission.command_s).tolist():
        pilot.begin(elapsed)
        form = progress.slot + 1 == scenario.uav.slots, bool(progress.unflown[0] < 1)
        for hold in (False, True) if form not in seen else ():
            pilot.planner.rehearse(nominal, Margins.even(scenario), hold)
        command = pilot.follow(nominal)
        seen.add(form)
    play(scenario, command, nominal)
    model_gains(mission.crafts[0].scenario, 0, progress.here[:1] + 1, nominal.position[None])
    _rehearsed.add(mission)
