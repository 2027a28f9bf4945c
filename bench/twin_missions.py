"""The figures of docs/how-to/twin.md: python bench/twin_missions.py [--scenario farm] [--seeds 2000 2100] [--plot FILE]

The twin's constants and the default margin were chosen on seeds below 2000. `--tune` finds that margin again.
"""

import argparse
import gc
import time

import numpy as np
import pandas as pd

import uavfl
from uavfl.plots import plot_twin, save_figure
from uavfl.scenario import parse_override
from uavfl.twin import Mission, simulate
from uavfl.twin.controllers import Controller, TwinController
from uavfl.twin.flying import fly
from uavfl.twin.simulation import DEVIATION, MARGIN, WAYS
from uavfl.twin.world import World

TUNING_SEEDS = range(200)


def least_margin(mission, worlds, most_late):
    """In whole percent. A mission that is on time stays so with more margin, so only the late ones fly again."""
    too_little = 0
    for step in (15, 5, 1):
        while too_little < 200:
            late = [
                world for world in worlds if fly(mission, world, Controller(mission, (too_little + step) / 100)).late
            ]
            if len(late) <= most_late:
                break
            worlds, too_little = late, too_little + step
    return (too_little + 1) / 100


def report_ways(missions):
    print("| Way | Mean energy | Over perfect | Late missions | Updates | Flat batteries |\n|---|---|---|---|---|---|")
    for label in missions[0].ways:
        flights = [mission.ways[label] for mission in missions]
        over = np.mean([mission.ways[label].energy_j / mission.perfect.energy_j - 1 for mission in missions])
        energy, updates = np.mean([(flight.energy_j, flight.updates) for flight in flights], axis=0)
        late, flat = np.sum([(flight.late, len(flight.ran_out)) for flight in flights], axis=0)
        print(f"| {label} | {energy:#.4g} J | {over:+.2%} | {late} of {len(flights)} | {updates:.1f} | {flat} |")
    for clock, key in (("wall", "replan_s"), ("CPU", "replan_cpu_s")):
        times = 1e3 * np.concatenate([getattr(mission.twin, key) for mission in missions])
        median, tail, most = np.percentile(times, [50, 99, 100])
        print(f"{len(times)} re-plans, {clock} ms: median {median:.0f}, 99th percentile {tail:.0f}, most {most:.0f}")


def report_maintenance(missions, worlds, names):
    worn = found = false = flat = foreseen = needless = 0
    for mission, world in zip(missions, worlds, strict=True):
        alerts, ran_out = mission.twin.warnings, mission.twin.ran_out
        truth = {(("cpu", "power")[world.worn[0]], names[world.worn[1]])} if world.worn else set()
        raised = {(alert.kind, alert.source) for alert in alerts if alert.kind in ("cpu", "power")}
        worn, found, false = worn + len(truth), found + len(truth & raised), false + len(raised - truth)
        warned = {alert.source: alert.round for alert in reversed(alerts) if alert.kind == "battery"}
        flat, needless = flat + len(ran_out), needless + len(warned.keys() - ran_out.keys())
        foreseen += sum(warned.get(name, np.inf) <= number for name, number in ran_out.items())
    print(f"worn parts: {found} of {worn} found, false alarms: {false}")
    print(f"flat batteries: {foreseen} of {flat} foreseen, false alarms: {needless}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="farm")
    parser.add_argument("--set", action="append", default=[], type=parse_override, metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, nargs=2, default=(2000, 2100), metavar=("FIRST", "END"))
    parser.add_argument("--deviation", type=float, default=DEVIATION)
    parser.add_argument("--margin", type=float, default=MARGIN)
    parser.add_argument("--faults", default=())
    parser.add_argument("--tune", action="store_true", help="find the least margin on the tuning seeds, and stop")
    parser.add_argument("--hindsight", action="store_true", help="also fit the margin to these very seeds")
    parser.add_argument("--quick", action="store_true", help="fly only the twin and perfect knowledge")
    parser.add_argument("--no-updates", action="store_true", help="never ask the twin for an update within a round")
    parser.add_argument("--plot")
    given = parser.parse_args()
    mission = Mission.of(uavfl.load(given.scenario, dict(given.set)))
    seeds = TUNING_SEEDS if given.tune else range(*given.seeds)
    worlds = [World(mission, seed, given.deviation) for seed in seeds]
    if given.tune:
        print(f"the least margin that is late in at most 2%: {least_margin(mission, worlds, len(worlds) // 50):.0%}")
        return
    uavfl.Twin(mission)
    gc.freeze()  # As `uavfl twin` does.
    began = time.process_time()
    if given.no_updates:
        TwinController.next_update = Controller.next_update
    ways = ["perfect"] if given.quick else WAYS
    missions = [
        simulate(mission, seed, deviation=given.deviation, margin=given.margin, ways=ways, faults=given.faults)
        for seed in seeds
    ]
    print(f"{given.scenario}: {(time.process_time() - began) / len(seeds):.2f} CPU-seconds a mission")
    report_ways(missions)
    report_maintenance(missions, worlds, mission.scenario.devices.names)
    if given.hindsight:
        margin = least_margin(mission, worlds, sum(one.twin.late for one in missions))
        energy = np.mean([fly(mission, world, Controller(mission, margin)).energy_j for world in worlds])
        print(f"in hindsight, a margin of {margin:.0%} is late as seldom as the twin, for {energy:#.4g} J")
    if given.plot:
        save_figure(plot_twin(pd.concat(one.table() for one in missions)), given.plot)


if __name__ == "__main__":
    main()
