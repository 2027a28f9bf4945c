"""From a state to a command: who goes home, whether the route is planned anew, and the orders that follow."""

from dataclasses import replace
from typing import Literal
from weakref import WeakSet

import numpy as np

from ..scenario.tables import Scenario
from ..util.arrays import Flags, Floats
from . import homing
from .assignment import assignments, within_reach
from .courses import Course
from .guard import guarded
from .mission import Mission
from .physics import model_gains, play
from .planner import Planner, Verdict
from .state import Command, Margins, Order, State
from .subsets import Subset

OFF_COURSE = 10.0
"""In metres. Nearer than this to where its commands have led it, a UAV is taken to be there."""
MOVED, REASSIGNED = 0.05, 0.01
"""The fractions of the area's side by which a device moves before a held route, and an assignment, is planned anew."""
LONG_ABSENCE = 4
"""A held route is also planned anew once the devices that are online have differed for more rounds than this."""
SHORTEST_UPDATED = 40.0
"""In seconds of training. A shorter round gets no updates."""


class Pilot:
    """It believes whatever state it is given. A `thorough` one plans the route anew before every round."""

    def __init__(self, mission: Mission, thorough: bool = False) -> None:
        self.mission, self.planner, self._thorough = mission, Planner(mission), thorough
        self.last: Command | None = None
        nominal = State.nominal(mission.scenario)
        self._routed_for, self._changed_for, self._is_diverted = nominal, 0, False
        self._assigned_for: State | None = nominal
        self._was_online = nominal.online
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
            progress.advance(elapsed, last.active)

    def leave_grounded(self, places: Floats) -> list[Verdict]:
        """A UAV that is found on the ground in mid-mission has landed for a reason, and is not sent up again."""
        progress, names = self.planner.progress, self.mission.sources[self.mission.scenario.devices.count :]
        verdicts = []
        for uav, (craft, place) in enumerate(zip(progress.crafts, places, strict=True)):
            if craft.timed and place[2] < min(homing.ON_GROUND, progress.here[uav, 2] / 2):
                progress.here[uav], progress.serving[uav], self._is_diverted = place, False, True
                self._leaving[uav] = Order.leaving("land", craft.way_down(place))
                verdicts.append(Verdict("land", f"{names[uav]} is on the ground, and is not sent up again", uav))
        return verdicts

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
            if self._needs_order(uav, astray[uav], state, margins)
        ]
        for uav in np.flatnonzero(progress.serving & ~state.online[count:]).tolist():
            left.append(self._send_home(uav, state, margins, "it is silent, so the others take over its devices"))
        for uav in homing.spent(progress, state, self._full):
            left.append(self._send_home(uav, state, margins, "its battery holds no more than the way and the reserve"))
        planned = homing.planning_margins(self.planner, margins, silent)
        while progress.serving.any():
            verdict, command = self._replan(state, planned, bool(astray.any()))
            if verdict.status != "return":
                if (short := homing.short_of_home(self.planner, command, state, margins, self._full)) is None:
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
        planner, progress, basis = self.planner, self.planner.progress, self._assigned_for
        if not within_reach(progress, state).any():
            return Verdict("infeasible", "no device is left that a UAV may serve"), self.follow(state)
        # A schedule is fitted to its route, so it gains nothing from smaller moves than the route does.
        share = MOVED if progress.scenario.schedule else REASSIGNED
        moved = self._thorough or basis is None or _has_moved(progress.scenario, state, basis, share)
        first = self.mission.plan.served_by if (state.online & ~self._was_online).any() else None
        options = assignments(progress, state, first, moved)
        verdict, self._was_online = planner.replan(state, margins, self._holds(state, is_astray), options), state.online
        if moved or planner.reassigned:  # A change that paid may make room for another.
            self._assigned_for = None if planner.reassigned and not progress.scenario.schedule else state
        if planner.routed:
            self._routed_for, self._changed_for, self._is_diverted = state, 0, False
        command = self.follow(state)
        reached = np.array([order.toward.end for order in command.orders])
        if verdict.status == "return" or (reached == progress.waypoints[progress.slot])[progress.serving].all():
            return verdict, command
        # The guard has moved a waypoint, and the settings must suit the new one.
        progress.leg_s[progress.slot] = 0  # That was the time for a longer leg.
        progress.divert(progress.here, reached)
        self._is_diverted = True
        again = planner.replan(state, margins, (True,), assignments(progress, state, None, False))
        return verdict if again.status == "planned" else again, self.follow(state)

    def _holds(self, state: State, is_astray: bool) -> tuple[bool, ...]:
        """Timed legs and fleets make a route slow to plan, and after small changes a new one gains almost nothing."""
        progress, scenario, basis = self.planner.progress, self.mission.scenario, self._routed_for
        crafts, is_timed = progress.crafts, progress.crafts[0].timed
        is_under_way = not is_timed and scenario.uav.has_legs and progress.unflown[0] < 1 and not is_astray
        if is_under_way or any(map(crafts[0].in_zone, progress.here[progress.serving])):
            return (True,)
        self._changed_for = 0 if np.array_equal(state.online, basis.online) else self._changed_for + 1
        is_slow = is_timed or (scenario.has_assignment and scenario.uav.slots > 1)
        is_stale = _has_moved(scenario, state, basis, MOVED) or self._is_diverted or self._changed_for > LONG_ABSENCE
        return (False, True) if is_stale or self._thorough or not is_slow else (True, False)

    def _needs_order(self, uav: int, is_astray: bool, state: State, margins: Margins) -> bool:
        """Whether a UAV that is already leaving needs another way. One that is down stays where it is."""
        progress, order = self.planner.progress, self._leaving[uav]
        if not order.route.duration and (progress.here[uav, 2] < homing.ON_GROUND or not is_astray):
            self._leaving[uav] = order._replace(route=Course.leg(progress.here[uav]))
            return False
        return is_astray or (order.status == "return" and not homing.fits(progress, uav, order.route, state, margins))

    def _send_home(self, uav: int, state: State, margins: Margins, reason: str = "it is off course") -> Verdict:
        progress, source = self.planner.progress, self.mission.scenario.devices.count + uav
        here, name = progress.here[uav], self.mission.sources[source]
        way = homing.way_home(progress, uav, here, progress.slot)
        is_landing = uav in self._leaving and self._leaving[uav].status == "land"
        status: Literal["return", "land"] = "return"
        if way is None or is_landing or not homing.fits(progress, uav, way, state, margins):
            reason = f"{state.battery[source]:,.0f} J will not take it home safely" if way else "zones bar its way home"
            status, way = "land", progress.crafts[uav].way_down(here)
        progress.serving[uav], self._leaving[uav], self._is_diverted = False, Order.leaving(status, way), True
        return Verdict(status, f"{name} must {'return' if status == 'return' else 'land where it is'}: {reason}", uav)

    def _command(self, state: State) -> Command:
        """The settings that deliver the standing plan in this state, as far as the hard limits allow."""
        mission, progress, outlook = self.mission, self.planner.progress, self.planner.outlook
        scenario, slot, count = mission.scenario, progress.slot, mission.scenario.devices.count
        orders = tuple(
            self._order(uav) if serves else Order.leaving(self._leaving[uav].status, self._leaving[uav].route)  # type: ignore[arg-type]
            for uav, serves in enumerate(progress.serving)
        )
        served_by = progress.served_by[slot] * state.online[:count]
        served_by = served_by * np.append(False, progress.serving)[served_by]
        on, lands = served_by > 0, bool(scenario.uav.end) and progress.round + 1 == mission.rounds
        round_s = (
            None if progress.plan.round_s is None or not progress.serving.any() else float(progress.plan.round_s[slot])
        )
        draft = Command(progress.round, slot, served_by, None, orders, lands, round_s)
        if on.any():
            plan = Subset(scenario, slot, on).of(progress.plan)
            downlink = plan.downlink_power_w
            settings = replace(
                plan,
                cpu_hz=plan.cpu_hz / state.cpu[on],
                power_w=plan.power_w / state.power[:count][on],
                downlink_power_w=None if downlink is None else downlink / state.power[count:],
            )
            draft = replace(draft, settings=settings)
        command = guarded(mission, draft)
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
        return Order("serve", toward, onward, homing.way_home(progress, uav, path[slot], slot + 1) or stay)


def _has_moved(scenario: Scenario, state: State, basis: State, share: float) -> bool:
    return bool(np.linalg.norm(state.position - basis.position, axis=1).max() > share * scenario.area.side)


_rehearsed: WeakSet[Mission] = WeakSet()


def rehearse(mission: Mission) -> None:
    """Compile, before the flight, the forms that its re-plans take.

    They are those of the first slot and the last, each at its start and under way, with the route held and free,
    and in a fleet also with one UAV fewer.
    """
    if mission in _rehearsed:
        return
    scenario, nominal, margins = mission.scenario, State.nominal(mission.scenario), Margins.even(mission.scenario)
    for is_one_short in (False, True)[: scenario.uav.count]:
        pilot, seen = Pilot(mission), set[tuple[bool, bool]]()
        progress = pilot.planner.progress
        if is_one_short:
            pilot._send_home(0, nominal, margins)
        for elapsed in (mission.command_s.cumsum() - mission.command_s).tolist():
            pilot.begin(elapsed)
            form = progress.slot + 1 == scenario.uav.slots, bool(progress.unflown[0] < 1)
            for hold in (True, False) if form not in seen else ():
                pilot.planner.rehearse(nominal, margins, hold, assignments(progress, nominal, None, not seen)[:2])
            command = pilot.follow(nominal)
            seen.add(form)
        if command.settings:
            play(scenario, command, nominal)
    model_gains(mission.crafts[0].scenario, 0, progress.here[:1] + 1, nominal.position[None])
    _rehearsed.add(mission)
