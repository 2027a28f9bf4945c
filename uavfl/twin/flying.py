"""One simulated flight: the UAVs fly their legs, the devices train, and the batteries run down."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..util.arrays import Flags, Floats, Indices
from .controllers import Controller
from .courses import ALLOWED, Course, Craft
from .homing import takeoff_charge
from .maintenance import Alert
from .mission import Mission
from .physics import Played, own_cost, play, present_in
from .sensors import Span
from .state import Command, Order, State
from .world import World

Ending = Literal["completed", "return", "land", "flat", "lost"]


@dataclass(frozen=True, eq=False)
class Flight:
    """The arrays have a row for each command. If the UAVs go home early, the last row is that flight alone."""

    energy_j: float
    """The scenario's objective, as it really came out."""
    late: bool
    missed_deadlines: int
    """Each round that overran `deadline.round`, and one for `deadline.total`."""
    elapsed_s: float
    updates: int
    """The local models that reached a UAV. A way that loses devices spends less, and learns less."""
    ran_out: dict[str, int]
    """For each battery that ran out, the round in which it did."""
    endings: dict[str, Ending]
    """For each UAV."""
    round_s: Floats
    leg_s: Floats
    """For each round, the time of the legs that were flown before and after it."""
    round_energy_j: Floats
    """With those legs."""
    drawn_j: Floats
    """From each device's battery, and then from each UAV's."""
    took_part: Flags
    """Whether each device's local model arrived."""
    served_by: Indices
    """The UAV, from 1, that each device was asked to use, or 0."""
    uav_m: Floats
    """The waypoint of each round, and in a fleet of each UAV."""
    replan_s: tuple[float, ...]
    replan_cpu_s: tuple[float, ...]
    warnings: tuple[Alert, ...]

    @property
    def completed(self) -> bool:
        """Whether any UAV flew the mission to its end."""
        return "completed" in self.endings.values()


class _Airframe:
    """A UAV's autopilot flies to each point that it is given, from wherever the UAV really is."""

    def __init__(self, craft: Craft) -> None:
        self.craft, self.course, self.began = craft, Course.leg(craft.start), 0.0
        self.gusts: list[tuple[float, Floats]] = []
        self.stays, self.has_landed = True, False
        self.ending: Ending = "completed"

    @property
    def is_down(self) -> bool:
        return self.has_landed or self.ending in ("flat", "lost")

    def at(self, times: Floats) -> Floats:
        pushed = sum(np.multiply.outer(times >= moment, move) for moment, move in self.gusts)
        return np.asarray(self.course.at(times - self.began) + pushed)

    def obey(self, now: float, order: Order, course: Course, is_lost: bool) -> None:
        """Once it is down, it stays down, and once it is sent home, it serves no more."""
        self.has_landed |= not self.stays and now >= self.began + self.course.duration
        if self.is_down or (order.serves and self.ending != "completed"):
            return
        if order.status == "land":  # It does so wherever it is.
            offset = (self.at(np.array([now]))[0] - course.points[0]) * [1, 1, 0]
            course = Course(course.points + offset, course.seconds)
        self.ending = "lost" if is_lost else "completed" if order.status == "serve" else order.status
        self.follow(now, course, order.serves)

    def follow(self, now: float, course: Course, stays: bool) -> None:
        """A first leg that has grown is flown at its commanded speed, or at the cruising speed if that is more."""
        [here], seconds = self.at(np.array([now])), course.seconds.copy()
        commanded, real = math.dist(*course.points[:2]), math.dist(here, course.points[1])
        if self.craft.timed and real > commanded * ALLOWED:
            seconds[0] = max(seconds[0], real / max(commanded / (seconds[0] or math.inf), self.craft.cruise))
        elif real < commanded and self.ending == "return":  # Nothing waits for it, so it keeps its speed.
            seconds[0] *= real / commanded
        self.course, self.began = Course(np.vstack([here, course.points[1:]]), seconds), now
        self.gusts, self.stays = [], stays

    def joules(self, begin: float, end: float) -> float:
        by_then = (self.craft.joules(self.course, time - self.began, self.stays) for time in (end, begin))
        return 0.0 if self.is_down else next(by_then) - next(by_then)


class _Flying:
    def __init__(self, mission: Mission, world: World, controller: Controller) -> None:
        self._mission, self._scenario, self._world, self._controller = mission, mission.scenario, world, controller
        self._count, self._uavs = mission.scenario.devices.count, list(map(_Airframe, mission.crafts))
        self._battery, self._now, self._number = world.charge, 0.0, 0
        self._drain = np.append(np.ones(self._count), world.faults.drain)
        self._ran_out: dict[str, int] = {}
        self._drawn, self._energy = np.zeros(len(self._battery)), 0.0
        """Under the current command."""

    def flight(self) -> Flight:
        rows, controller, deadline = [], self._controller, self._scenario.deadline
        for number in range(self._mission.rounds):
            self._number = number
            rows.append(self._obey())
            if all(uav.ending != "completed" for uav in self._uavs):
                break
        columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        missed = int((columns["round_s"] > ALLOWED * (deadline.round or np.inf)).sum())
        missed += bool(self._now > ALLOWED * (deadline.total or np.inf))
        return Flight(
            energy_j=float(columns["round_energy_j"].sum()),
            late=missed > 0,
            missed_deadlines=missed,
            elapsed_s=self._now,
            updates=int(columns["took_part"].sum()),
            ran_out=self._ran_out,
            endings={
                name: uav.ending for name, uav in zip(self._mission.sources[self._count :], self._uavs, strict=True)
            },
            replan_s=tuple(controller.replan_s),
            replan_cpu_s=tuple(controller.replan_cpu_s),
            warnings=tuple(controller.alerts),
            **columns,
        )

    def _truth(self, lead: float) -> State:
        begin = self._now + lead
        state = self._world.state(self._number, begin, begin + self._mission.round_s[self._number], self._battery)
        watts = [uav.craft.flying_watts for uav in self._uavs]
        leak = (self._drain - 1) * np.append(np.zeros(self._count), watts)
        online = state.online & np.append(np.ones(self._count, bool), [uav.ending == "completed" for uav in self._uavs])
        return replace(state, online=online, leak=leak, uav_at=self._places(np.array([self._now]))[0])

    def _places(self, times: Floats) -> Floats:
        return np.stack([uav.at(times) for uav in self._uavs], axis=1)

    def _obey(self) -> dict[str, Any]:
        number, began = self._number, self._now
        self._drawn, self._energy = np.zeros(len(self._battery)), 0.0
        command = self._controller.command(began, self._truth(self._mission.leg_s[number, 0]))
        for index, (uav, order) in enumerate(zip(self._uavs, command.orders, strict=True)):
            if self._battery[self._count + index] < (takeoff_charge(uav.craft, command, order) or 0):
                uav.has_landed, uav.ending = True, "land"
            uav.obey(began, order, command.course(index), self._world.faults.lost_in[index] <= number)
        serving = [uav for uav in self._uavs if uav.ending == "completed"]
        if not command.round_s:
            self._fly(command, number, max((uav.course.duration for uav in serving), default=0))
        self._add_own_cost(command, [order.toward for order in command.orders])
        round_s, took_part = 0.0, np.zeros(self._count, bool)
        if any(uav.ending == "completed" for uav in serving):
            round_s, took_part = self._round(command)
        if number + 1 == self._mission.rounds or all(uav.ending != "completed" for uav in self._uavs):
            self._finish(command)
        return {
            "round_s": round_s,
            "leg_s": max(self._now - began - round_s, 0),
            "round_energy_j": self._energy,
            "drawn_j": self._drawn,
            "took_part": took_part,
            "served_by": command.served_by,
            "uav_m": np.array([order.toward.end for order in command.orders]).reshape(
                self._mission.plan.uav_m.shape[1:]
            ),
        }

    def _finish(self, command: Command) -> None:
        """Each UAV flies what is left of its route, and lands."""
        for uav, order in zip(self._uavs, command.orders, strict=True):
            if uav.ending == "completed":
                rest = uav.course.after(self._now - uav.began) if command.round_s else order.route
                uav.follow(self._now, rest if command.lands else Course.leg(uav.at(np.array([self._now]))[0]), False)
        ends = [uav.began + uav.course.duration for uav in self._uavs if not uav.is_down]
        self._fly(command, self._number + 1, max(ends, default=0) - self._now)
        if command.lands:
            self._add_own_cost(command, [order.onward for order in command.orders])

    def _add_own_cost(self, command: Command, legs: list[Course]) -> None:
        if self._scenario.model and command.settings and any(leg.moves.any() for leg in legs):
            self._energy += own_cost(self._scenario, command, State.nominal(self._scenario), legs)

    def _fly(self, command: Command, progress: int, seconds: float) -> None:
        if seconds > 0:
            self._pass(
                Span(
                    (self._now, self._now + seconds), (progress, progress), (self._battery,) * 2, command, self._places
                )
            )

    def _pass(self, span: Span, drawn: Floats | float = 0.0) -> None:
        """Time passes, in which the UAVs fly, and the radios and the CPUs draw this."""
        (begin, end), weights = span.times, self._scenario.objective
        flown = np.append(np.zeros(self._count), [uav.joules(begin, end) for uav in self._uavs])
        left = self._battery - (flown + drawn) * self._drain
        self._controller.witness(span._replace(batteries=(self._battery, left)))
        self._energy += weights.uav_weight * flown.sum() + weights.time_weight * (end - begin)
        self._drawn += np.minimum((flown + drawn) * self._drain, self._battery)
        for index in np.flatnonzero(left[self._count :] < 0).tolist():
            self._uavs[index].ending = "flat"
            self._ran_out.setdefault(self._mission.sources[self._count + index], self._number + 1)
        self._battery, self._now = left.clip(0), end

    def _round(self, command: Command) -> tuple[float, Flags]:
        """Its length, and whose local models arrive. The radio is evaluated where the UAVs are in its middle."""
        scenario, count, number, begin = self._scenario, self._count, self._number, self._now
        planned = command.round_s or float(self._mission.round_s[number])
        for gust in self._world.faults.gusts:
            if gust.round == number and self._uavs[gust.uav].ending == "completed":
                self._uavs[gust.uav].gusts.append((begin + gust.share * planned, gust.move))
        if command.settings is None:
            self._pass(
                Span((begin, begin + planned), (number, number + 1), (self._battery,) * 2, command, self._places)
            )
            return planned, command.active
        truth, [places] = self._truth(0), self._places(np.array([begin + planned / 2]))
        played = play(scenario, command, truth, places)
        before, so_far, extra = self._battery, np.zeros(len(self._battery)), np.zeros(count)
        if (update := self._controller.next_update()) is not None:
            so_far, cpu, squared, latest = self._train(command, truth, played, update, begin + planned)
            truth = replace(truth, cpu=cpu)
            played = play(scenario, command, truth, places)
            extra = played.training_j * (squared - 1) * present_in(command, truth)
        else:
            latest = command
        drawn = played.drawn + np.pad(extra, (0, len(self._uavs)))
        empty, wasted = drawn[:count] > before[:count] * (1 + 1e-5), 0.0
        if empty.any():  # Such a device spends what it has, and its update never comes.
            truth = replace(truth, online=truth.online & ~np.pad(empty, (0, len(self._uavs))))
            played, wasted = play(scenario, command, truth, places), before[:count][empty].sum()
            self._ran_out = {self._mission.sources[k]: number + 1 for k in np.flatnonzero(empty)} | self._ran_out
        took_part = present_in(command, truth)
        # Where nobody answers, the round is given up after its planned time.
        seconds = max(played.seconds if took_part.any() else planned, command.round_s or 0, self._now - begin)
        self._energy += played.energy + wasted + extra[~empty].sum()
        progress = number + min((self._now - begin) / planned, 1), number + 1
        self._pass(Span((self._now, begin + seconds), progress, (before,) * 2, latest, self._places), drawn - so_far)
        for uav in self._uavs:  # A gust that was due after the round has ended strikes now.
            uav.gusts = [(min(moment, self._now), move) for moment, move in uav.gusts]
        is_aloft = np.array([False, *(not uav.is_down for uav in self._uavs)])
        return seconds, took_part & is_aloft[command.served_by]

    def _train(
        self, command: Command, truth: State, played: Played, update: float | None, planned_end: float
    ) -> tuple[Floats, Floats, Floats, Command]:
        """Let the controller update the CPUs while they train.

        It gives what was drawn meanwhile; the factors that a steady setting would need to finish at the same times;
        the mean squared frequency over that steady one's; and the last command.
        """
        assert command.settings
        begin, on, first = self._now, command.active, command.settings.cpu_hz
        cycles = self._mission.local_iterations * self._scenario.devices.cycles[on]
        ready, so_far = begin + played.ready_s[on], np.zeros(len(self._battery))
        done, seconds, squared = np.zeros((3, len(cycles)))
        while True:
            assert command.settings
            start, until = np.maximum(ready, self._now), math.inf if update is None else max(update, self._now)
            cpu = (
                command.settings.cpu_hz * self._world.mean_cpu(self._now, planned_end if update is None else until)[on]
            )
            share = np.minimum(cpu * np.maximum(until - start, 0) / cycles, 1 - done)
            seconds, squared = seconds + share * cycles / cpu, squared + share * cpu**2
            if update is None or (done + share >= 1).all():
                break

            def trained(times: Floats, done: Floats = done, cpu: Floats = cpu, start: Floats = start) -> Floats:
                shares = np.zeros((len(times), len(on)))
                shares[:, on] = np.minimum(done + cpu * np.maximum(times[:, None] - start, 0) / cycles, 1)
                return shares

            shares = (np.array([self._now, until]) - begin) / (planned_end - begin)
            drawn = played.drawn * (until - self._now) / max(played.seconds, planned_end - begin)
            progress = tuple(self._number + shares.clip(0, 1))
            self._pass(Span((self._now, until), progress, (self._battery,) * 2, command, self._places, trained), drawn)
            done, so_far = done + share, so_far + drawn
            command, update = self._controller.update(until) or command, self._controller.next_update()
        factors, ratio = truth.cpu.copy(), np.ones(len(on))
        factors[on], ratio[on] = cycles / seconds / first, squared / (cycles / seconds) ** 2
        return so_far, factors, ratio, command


def fly(mission: Mission, world: World, controller: Controller) -> Flight:
    return _Flying(mission, world, controller).flight()
