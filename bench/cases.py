"""The benchmarks' scenarios, in a form that both uavfl and the peer read."""

import os
import re
import statistics
import time
from importlib import resources

import numpy as np
from peer_reader import read_scenario

import uavfl


def grown(folder, name, devices=None, slots=None, seed=0):
    """The path of a bundled example at another size and on a random layout.

    The bandwidth grows in proportion to the devices, and the path keeps its total length.
    """
    base = uavfl.load(name)
    devices, slots = devices or base.devices.count, slots or base.uav.slots
    examples = resources.files("uavfl_reference.scenarios")
    text = (examples / f"{name}.toml").read_text()
    changes = {"bandwidth": f'"{base.radio.bandwidth * devices / base.devices.count} Hz"', "slots": slots}
    if base.uav.max_step:
        changes["max_step"] = f'"{base.uav.max_step * (base.uav.slots + 1) / (slots + 1)} m"'
    for key, value in changes.items():
        text = re.sub(rf"(?m)^{key} = .*$", f"{key} = {value}", text)
    header, *rows = (line.split(",") for line in (examples / f"{name}.csv").read_text().splitlines())
    kept = [i for i, column in enumerate(header) if column not in ("name", "x [m]", "y [m]")]
    lines = [["x [m]", "y [m]", *(header[i] for i in kept)]]
    for k, position in enumerate(np.random.default_rng(seed).uniform(0, base.area.size, (devices, 2))):
        lines.append([*map(str, position), *(rows[k % len(rows)][i] for i in kept)])
    (folder / f"{name}.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    (folder / f"{name}.toml").write_text(text)
    return folder / f"{name}.toml"


def bundled(name):
    return resources.files("uavfl_reference.scenarios") / f"{name}.toml"


def layouts(name, count, seed):
    base = uavfl.load(name)
    positions = np.random.default_rng(seed).uniform(0, base.area.size, (count, 2, base.devices.count))
    return [
        uavfl.load(base, {"devices.x": [f"{v} m" for v in x], "devices.y": [f"{v} m" for v in y]}) for x, y in positions
    ]


def both(path):
    """The scenario for uavfl, and for the peer."""
    return uavfl.load(path), read_scenario(path)


def cpu_seconds():
    """Of this process, and of the children that it has waited for."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def race(rounds, *works):
    """Run the works in turns. Gives the median CPU seconds of each, and their last answers."""
    seconds, answers = [[] for _ in works], [None] * len(works)
    for _ in range(rounds):
        for i, work in enumerate(works):
            began = cpu_seconds()
            answers[i] = work()
            seconds[i].append(cpu_seconds() - began)
    return list(map(statistics.median, seconds)), answers


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"
