"""The assignments that a scenario allows: the cheapest for given costs, and all of them where they are few."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import chain, combinations, islice, product

import highspy
import numpy as np

from ...model.assignments import loads
from ...scenario.tables import Scenario
from ...util.arrays import Flags, Floats, Indices

MOST_LISTED, MOST_CELLS = 100_000, 10_000_000
"""Of the assignments that are listed, and of their slots × devices. These bound the memory, whatever the budget."""

_Schedule = tuple[tuple[int, ...], ...]


def allowed_links(scenario: Scenario) -> Flags:
    """Whether each UAV may serve each device, in the shape (UAVs, devices)."""
    own = np.zeros(scenario.devices.count) if scenario.devices.uav is None else scenario.devices.uav
    return np.asarray((own == 0) | (own == np.arange(1, scenario.uav.count + 1)[:, None]))


class Programme:
    """Finds the cheapest assignments of one scenario. To pose a linear programme takes as long as to solve it."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self._posed = scenario, dict[tuple[int, bytes], Flow]()

    def cheapest(self, cost: Floats, most: Indices | int | None = None, among: Flags | None = None) -> Indices:
        """The assignment of the least total cost, for costs of the shape (slots, UAVs, devices).

        `most` limits each UAV's devices in each slot, as far as the rules allow. `among` fixes who takes part.
        """
        scenario = self.scenario
        cost = cost if scenario.devices.uav is None else np.where(allowed_links(scenario), cost, np.inf)
        cost = cost if among is None else np.where(among[:, None], cost, np.inf)
        nearest, least = cost.argmin(axis=1) + 1, cost.min(axis=1, keepdims=True)
        is_scheduled, numbers = among is None and scenario.schedule, np.arange(1, scenario.uav.count + 1)
        # With no limit on the loads, a device that takes part has its cheapest UAV.
        served_by: Indices = nearest * np.isfinite(least[:, 0])
        is_limited = most is not None and (is_scheduled or (loads(served_by, len(numbers)) > most).any())
        if is_limited and (chosen := self._flow(cost, most)) is not None:
            return np.asarray(np.einsum("suk,u->sk", chosen, numbers))
        if is_scheduled and (chosen := self._flow(least, None)) is not None:
            served_by *= chosen[:, 0]
        return served_by

    def _flow(self, cost: Floats, most: Indices | int | None) -> Indices | None:
        usable, schedule, per_round = np.isfinite(cost), self.scenario.schedule, self.scenario.devices_per_round
        if (key := (cost.shape[1], usable.tobytes())) not in self._posed:
            self._posed[key] = Flow(usable, per_round, schedule.min_slots if schedule else 0)
        return self._posed[key].cheapest(cost, per_round if most is None else most)


class Flow:
    """The rules are those of a network flow, so the linear programme has a solution of whole numbers.

    HiGHS is called directly, as SciPy's way to it takes four times as long.
    """

    def __init__(self, usable: Flags, per_round: int, least: int) -> None:
        """Each slot takes `per_round` of the usable links, and each device at least `least`."""
        slots, uavs, devices = usable.shape
        [self._links] = usable.ravel().nonzero()
        slot, uav, device = np.unravel_index(self._links, usable.shape)
        # For each kind of rule: the row that each link counts in, how many rows there are, and their limits.
        rules = [
            (slot, slots, per_round, per_round),
            (device, devices, least, slots),
            (slot * devices + device, slots * devices, 0, 1),
            (slot * uavs + uav, slots * uavs, 0, per_round),
        ][: 4 if uavs > 1 else 2]
        rows, first = np.empty((count := len(slot), len(rules)), np.int32), 0
        limits = np.empty((2, sum(rule[1] for rule in rules)))
        for kind, (row, length, low, high) in enumerate(rules):
            rows[:, kind], limits[0, first : first + length], limits[1, first : first + length] = first + row, low, high
            first += length
        self._loads = np.arange(first - slots * uavs * (uavs > 1), first, dtype=np.int32)
        self._highs, none, zeros = (highs := highspy.Highs()), np.zeros(0, np.int32), np.zeros(count)
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
        highs.setOptionValue("threads", 1)
        highs.addRows(first, limits[0], limits[1], 0, none, none, np.zeros(0))
        starts = np.arange(0, rows.size, len(rules), dtype=np.int32)
        highs.addCols(count, zeros, zeros, np.ones(count), rows.size, starts, rows.ravel(), np.ones(rows.size))

    def cheapest(self, cost: Floats, most: Indices | int) -> Indices | None:
        highs, costs, zeros = self._highs, cost.ravel()[self._links], np.zeros(len(self._loads))
        # HiGHS has absolute tolerances, so the costs are scaled to those of the links that it will choose.
        scaled = costs / (np.partition(costs, len(costs) // 10)[len(costs) // 10] + 1e-300)
        highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), scaled.clip(0, 1e9))
        if len(zeros):
            highs.changeRowsBounds(len(zeros), self._loads, zeros, zeros + np.ravel(most))
        highs.clearSolver()  # The last basis is a worse start than none.
        # HiGHS keeps a pool of threads, and fails any later run that asks for another number, be it ours or the user's.
        highs.resetGlobalScheduler(True)
        highs.run()
        highs.resetGlobalScheduler(True)
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        chosen = np.zeros(cost.size, np.intp)
        chosen[self._links] = np.rint(highs.getSolution().col_value)
        return chosen.reshape(cost.shape)


class Symmetry:
    """Assignments that differ only in the numbers of alike UAVs, or in the order of alike slots, cost the same."""

    def __init__(self, scenario: Scenario) -> None:
        uav = scenario.uav
        is_standard = scenario.model is None
        self.of_uavs = is_standard and scenario.devices.uav is None and max(len({*uav.starts}), len({*uav.ends})) < 2
        self.of_uavs &= uav.count > 1 and uav.path is None
        tied = uav.max_step or uav.serve or scenario.no_fly or uav.least_gap or uav.battery or uav.path is not None
        self.of_slots = is_standard and not tied
        self._uavs = uav.count

    def key(self, served_by: Indices) -> bytes:
        """Assignments with one key are alike."""
        if self.of_slots and len(served_by) > 1:
            return b"".join(sorted(map(self._renumbered, served_by)))
        return self._renumbered(served_by)

    def _renumbered(self, served_by: Indices) -> bytes:
        """A byte for each link. Alike UAVs are numbered as they first appear."""
        listed = served_by.astype(np.int8).tobytes()
        if not self.of_uavs:
            return listed
        in_order = sorted(range(1, self._uavs + 1), key=lambda number: listed.find(number) % (len(listed) + 1))
        return listed.translate(bytes.maketrans(bytes(in_order), bytes(range(1, self._uavs + 1))))


def every_assignment(scenario: Scenario, most: int) -> list[Indices] | None:
    """One of each kind that the rules allow, or None if there are more than `most`."""
    symmetry, uavs = Symmetry(scenario), scenario.uav.count
    # Listing alike ones is wasted work, which must stay small beside the solves.
    most_listed = most * min(math.factorial(uavs) ** symmetry.of_uavs * 4**symmetry.of_slots, 8)
    most_listed = min(most_listed, MOST_LISTED, MOST_CELLS // (scenario.uav.slots * scenario.devices.count))
    choices = [np.flatnonzero(its) + 1 for its in allowed_links(scenario).T]
    schedules = _schedules(scenario, most_listed)
    if not schedules or sum(math.prod(len(choices[k]) for its in one for k in its) for one in schedules) > most_listed:
        return None
    found: dict[bytes, Indices] = {}
    for schedule in schedules:
        slots, devices = np.repeat(np.arange(len(schedule)), scenario.devices_per_round), np.ravel(schedule)
        for numbers in product(*(choices[k] for k in devices)):
            served_by = np.zeros((len(schedule), len(choices)), np.intp)
            served_by[slots, devices] = numbers
            found.setdefault(symmetry.key(served_by), served_by)
    return list(found.values()) if len(found) <= most else None


def _schedules(scenario: Scenario, most: int) -> list[_Schedule]:
    """The devices of each slot, in every way that gives each device its slots. Empty if there are more than `most`."""
    slots, devices, per_round = scenario.uav.slots, scenario.devices.count, scenario.devices_per_round
    if not scenario.schedule:
        return [(tuple(range(devices)),) * slots]
    if math.comb(devices, per_round) > most:
        return []
    least = scenario.schedule.min_slots

    def longer(schedule: _Schedule) -> Iterator[_Schedule]:
        """By one slot, in each way that leaves the slots after it enough places."""
        left, turns = slots - len(schedule) - 1, Counter(chain(*schedule))
        owed = [max(least - turns[k], 0) for k in range(devices)]
        due = [k for k, count in enumerate(owed) if count > left]
        waiting = [k for k, count in enumerate(owed) if 0 < count <= left]
        done, places = [k for k, count in enumerate(owed) if not count], per_round - len(due)
        for taken in range(max(sum(owed) - left * per_round - len(due), places - len(done), 0), places + 1):
            for some in combinations(waiting, taken):
                for others in combinations(done, places - taken):
                    yield (*schedule, tuple(sorted((*due, *some, *others))))

    # Each of these can be completed, so there are too many schedules as soon as there are too many beginnings.
    begun: list[_Schedule] = [()]
    for _ in range(slots):
        if len(begun := list(islice(chain.from_iterable(map(longer, begun)), most + 1))) > most:
            return []
    return sorted(begun)
