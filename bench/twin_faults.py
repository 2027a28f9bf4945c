"""Missions with faults, judged by twin_referee.py: python bench/twin_faults.py [--seeds 2000 2500] [--case NAME]

Each seed takes the next case in turn, and each fault strikes it with a chance of one half. A single UAV is lost in one
mission of ten, since that ends the mission.
"""

import argparse
import gc
import sys
from collections import Counter, defaultdict
from functools import cache

import numpy as np
from twin_referee import Referee

import uavfl
from uavfl.twin.controllers import TwinController
from uavfl.twin.faults import FAULTS
from uavfl.twin.flying import fly
from uavfl.twin.world import World


def zone(x, y, radius):
    return {"centre": [f"{x} m", f"{y} m"], "radius": f"{radius} m"}


SHORT = {"uav.slots": 3, "learning.eta": 0.2, "learning.accuracy": 0.1}
ZONES = {"no_fly": [zone(600, 500, 250), zone(1500, 650, 300)], "uav.battery": "24 Wh"}
FLEET = {"uav.separation": "80 m", "search.budget": 20}
CASES = {
    "orchard": ("orchard", {}),
    "zones": ("orchard", SHORT | ZONES),
    "flying": ("orchard", SHORT | ZONES | {"uav.serve": "flying"}),
    "no-end": ("orchard", SHORT | {"uav.end": None, "uav.loiter_radius": "20 m", "uav.battery": "18 Wh"}),
    "long-rounds": (
        "orchard",
        SHORT | {"deadline.total": "20 min", "uav.battery": "50 Wh", "objective.uav_weight": 1e-6},
    ),
    "steps": ("farm", {"no_fly": [zone(900, 800, 250)], "deadline.round": "70 s", "learning.round_factor": 9}),
    "fleet": ("orchard", SHORT | ZONES | FLEET | {"uav.count": 3, "uav.battery": "19 Wh"}),
    "fleet-flying": ("orchard", SHORT | FLEET | {"uav.count": 2, "uav.serve": "flying", "learning.accuracy": 0.2}),
    "schedule": (
        "orchard",
        SHORT | FLEET | {"uav.count": 2, "uav.slots": 4, "uav.battery": "25 Wh", "learning.devices_per_round": 4},
    ),
    "fleet-steps": (
        "farm",
        FLEET
        | {
            "uav.count": 2,
            "uav.slots": 6,
            "uav.max_step": "450 m",
            "deadline.round": "70 s",
            "learning.round_factor": 5,
        },
    ),
}


@cache
def planned(case):
    scenario = uavfl.load(*CASES[case])
    return scenario, uavfl.Mission.of(scenario)


class Recorded(TwinController):
    def __init__(self, mission, world, seed):
        self.transcript = []
        super().__init__(mission, world, seed, self.transcript.append)

    def ask(self, line):
        decision = super().ask(line)
        self.transcript.append(decision.to_dict())
        return decision

    def _restart_by(self, progress):
        before = self._twin
        super()._restart_by(progress)
        self.transcript += [{"type": "restart"}] * (self._twin is not before)


def faults_of(seed, uavs):
    chances = [0.1 if name == "lost-uav" and uavs == 1 else 0.5 for name in FAULTS]
    return [name for name, hit in zip(FAULTS, np.random.default_rng([seed, 9]).random(7) < chances, strict=True) if hit]


def judged(case, seed, faults=None):
    """The flight, the referee with its count of breaches, and each UAV's charge at the end over its battery."""
    scenario, mission = planned(case)
    world = World(mission, seed, 0.1, faults_of(seed, len(mission.crafts)) if faults is None else faults)
    controller, referee = Recorded(mission, world, seed), Referee(scenario)
    flight = fly(mission, world, controller)
    referee.judge(controller.transcript)
    left = np.zeros(0)
    if scenario.uav.battery:
        commands, truth = [line for line in controller.transcript if line["type"] == "command"], world.faults
        charge = truth.charge * scenario.uav.battery
        left = referee.charges(commands, flight.round_s, charge, truth.drain, truth.gusts) / scenario.uav.battery
        left = left[[ending != "lost" for ending in flight.endings.values()]]
    return flight, referee, left


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(2000, 2500), metavar=("FIRST", "END"))
    parser.add_argument("--case", action="append", choices=CASES)
    given = parser.parse_args()
    cases, tally, times, charges = given.case or list(CASES), defaultdict(Counter), defaultdict(list), defaultdict(list)
    for case in cases:
        uavfl.Twin(planned(case)[1])
    gc.freeze()  # As `uavfl twin` does.
    for seed in range(*given.seeds):
        case = cases[seed % len(cases)]
        flight, referee, left = judged(case, seed)
        flat = max(int((left < 0).sum()), list(flight.endings.values()).count("flat"))
        counts = {"missions": 1, "legs": referee.legs, "breaches": referee.breaches.total(), "ran flat": flat}
        counts["kept down"] = referee.grounded
        tally[case].update(counts | Counter(flight.endings.values()))
        times[case] += flight.replan_cpu_s
        charges[case] += left.tolist()
        if referee.breaches or flat:
            print(f"{case}, seed {seed}: {dict(referee.breaches)}, {flight.endings}, charge {left}", file=sys.stderr)
    columns = ("missions", "legs", "breaches", "ran flat", "completed", "return", "land", "kept down", "lost")
    print("| Case |", " | ".join(columns), "| least charge | re-plan, median | 99th percentile |")
    for case in cases:
        median, tail = 1e3 * np.percentile(times[case], [50, 99])
        least = f"{min(charges[case]):.1%}" if charges[case] else ""
        print(
            f"| `{case}` |",
            *(f"{tally[case][name]} |" for name in columns),
            f"{least} | {median:.0f} ms | {tail:.0f} ms |",
        )
    return any(its["breaches"] or its["ran flat"] for its in tally.values())


if __name__ == "__main__":
    sys.exit(main())
