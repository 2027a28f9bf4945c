"""Seeded scenarios like those of data/hard, and random starts that owe nothing to the rule in solving/paths.py."""

import numpy as np
from random_scenarios import log_uniform, metres

import uavfl
from uavfl.model.formulation import formulate
from uavfl.model.parameters import ScenarioBatch
from uavfl.model.starts import start_on
from uavfl.model.structure import structure_of
from uavfl.results.outcome import Outcomes
from uavfl.solving.candidates import evaluate_runs, points_of, run_backend
from uavfl.solving.driver import numerics


def clustered_scenario(seed):
    """Two to four clusters, a high SNR or a floor on power, and batteries that a random tour only just meets.

    So a valid plan always exists. None if the tour misses the deadline.
    """
    rng = np.random.default_rng(seed)
    size, slots, lowest = rng.uniform(1000, 3000), int(rng.integers(2, 13)), rng.uniform(40, 100)
    centres = rng.uniform(0.05 * size, 0.95 * size, (rng.integers(2, 5), 2))
    homes = np.repeat(centres, rng.integers(1, 4, len(centres)), axis=0)
    x, y = np.clip(homes + rng.normal(0, size * rng.uniform(0.005, 0.025), homes.shape), 0, size).T
    devices = {"x": metres(x), "y": metres(y), "data": [f"{mb} MB" for mb in rng.uniform(0.3, 0.9, len(x))]}
    devices |= {"cycles_per_bit": 50, "capacitance": 1e-28, "max_cpu": "1.5 GHz", "max_power": "30 dBm"}
    floored = rng.random() < 0.5
    devices |= {"min_power": f"{rng.uniform(0, 15)} dBm"} if floored else {}
    uav, step = {"slots": slots, "altitude": metres([lowest, 120])}, size * rng.uniform(0.15, 0.6)
    tour = centres[np.sort(rng.integers(len(centres), size=slots))]
    if rng.random() < 0.85:
        uav["max_step"] = f"{step} m"
        tour = _flown(rng, uav, tour, step, size)
    radio = {"access": str(rng.choice(["tdma", "fdma", "shared"])), "noise": "-164 dBm/Hz", "reference_gain": "-34 dB"}
    radio |= {"bandwidth": f"{log_uniform(rng, 0.08, 1 if floored else 0.25)} MHz", "path_loss_exponent": 2}
    document = {"area": {"size": f"{size} m"}, "radio": radio, "devices": devices}
    document["learning"] = {"upload": "200 kB", "local_factor": 2, "round_factor": 10}
    document["deadline"] = {"total": f"{log_uniform(rng, 4, 12)} min"}
    [witness] = uavfl.solve_many([uavfl.load(document | {"uav": {"path": [metres([*at, lowest]) for at in tour]}})])
    if witness.status != "optimal":
        return None
    used = sum(witness.outcome.energy.by_device.values())
    batteries = used * rng.uniform(1, 1.3, len(x)) if rng.random() < 0.6 else np.full(len(x), used.max() * 1.01)
    devices["battery"] = [f"{joules} J" for joules in batteries]
    return uavfl.load(document | {"uav": uav})


def _flown(rng, uav, targets, step, size):
    """Chase the targets within the step limit. The UAV may get a start, an end, both or neither."""
    ends = rng.choice(["neither", "both", "round trip", "start", "end"], p=[0.35, 0.2, 0.25, 0.1, 0.1])

    def toward(here, there, most):
        return here + (there - here) * most / max(np.linalg.norm(there - here), most)

    start = rng.uniform(0, size, 2)
    end = start if ends == "round trip" else toward(start, rng.uniform(0, size, 2), 0.7 * step * len(targets))
    uav |= {"start": metres(start)} if ends in ("both", "round trip", "start") else {}
    uav |= {"end": metres(end)} if ends in ("both", "round trip", "end") else {}
    tour, here = [], targets[0] if ends == "neither" else start
    for slot, target in enumerate(targets):
        ahead = toward(here, target, 0.99 * step)
        late = "end" in uav and np.linalg.norm(ahead - end) > 0.99 * step * (len(targets) - slot)
        here = toward(here, end, 0.99 * step) if late else ahead
        tour.append(here)
    return tour


def best_of_random_starts(scenario, seed, count=30):
    """The least objective, and whether a battery binds there. Infinite if no start leads to a valid plan.

    A third of the starts have each waypoint anywhere, a third have each above a random device, and a third visit a
    few random devices in turn.
    """
    rng, slots, devices = np.random.default_rng([seed, 1]), scenario.uav.slots, scenario.devices.position[:, :2]
    paths = np.empty((slots, 3, count))
    for i in range(count):
        visits = rng.integers(len(devices), size=slots)
        in_turn = visits[np.sort(rng.integers(min(slots, 4), size=slots))]
        paths[:, :2, i] = (rng.uniform(*scenario.area.corners, (slots, 2)), devices[visits], devices[in_turn])[i % 3]
        paths[:, 2, i] = rng.uniform(*scenario.uav.altitude)
    data = ScenarioBatch([scenario] * count)
    with numerics():
        batch = data.batch(formulate(structure_of(scenario)))
        runs = run_backend("newton", batch, start_on(paths, data, batch))
        objectives = [
            np.inf if one.status == "failed" else one.objective for one in evaluate_runs("newton", batch, runs)
        ]
        outcome = Outcomes(data, batch, points_of(runs, batch)).outcome(int(np.argmin(objectives)))
    return min(objectives), bool((sum(outcome.energy.by_device.values()) > 0.9999 * scenario.devices.battery).any())


def contests(first_seed):
    """(seed, scenario, the best of 30 random starts), for each seed from this one whose batteries bind."""
    for seed in range(first_seed, first_seed + 10**6):
        if scenario := clustered_scenario(seed):
            rival, binds = best_of_random_starts(scenario, seed)
            if binds or rival == np.inf:
                yield seed, scenario, rival
