"""The peers' own scenario reader. It uses the standard library alone, so they pay for none of our imports."""

import csv
import math
import tomllib
from pathlib import Path

SCALE = {
    "m": 1, "km": 1e3, "s": 1, "min": 60, "h": 3600, "W": 1, "mW": 1e-3, "J": 1,
    "Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9, "bit": 1, "kbit": 1e3, "Mbit": 1e6, "kB": 8e3, "MB": 8e6,
    "mJ": 1e-3, "kJ": 1e3, "Wh": 3600, "m/s": 1, "N": 1,
}  # fmt: skip
SIGHT = {"suburban": (4.88, 0.43, 0.1, 21), "urban": (9.61, 0.16, 1, 20)}


def si(text):
    if not isinstance(text, str):
        return float(text)
    number, _, unit = text.partition(" ")
    if unit == "dB":
        return 10 ** (float(number) / 10)
    if unit in ("dBm", "dBm/Hz"):
        return 10 ** (float(number) / 10) / 1e3
    return float(number) * (SCALE[unit] if unit else 1)


def span(value):
    return tuple(map(si, value)) if isinstance(value, list) else (si(value), si(value))


def read_devices(table, folder):
    """One dict per device; a CSV column `name [unit]` overrides the table's value of `name`."""
    devices = []
    with (folder / table["file"]).open(newline="") as lines:
        for row in csv.DictReader(lines):
            device = {key: si(value) for key, value in table.items() if key != "file"}
            for header, cell in row.items():
                key, _, unit = header.partition(" [")
                if key != "name":
                    device[key] = si(f"{cell} {unit.rstrip(']')}".strip())
            devices.append(device)
    return devices


def fading_margin(outage, factor):
    """The gain that a Rician link of mean 1 falls below with this probability."""

    def below(gain):
        x, total, poisson, term, tail = (1 + factor) * gain, 0.0, math.exp(-factor), 1.0, 0.0
        for j in range(int(factor + 12 * factor**0.5) + 40):
            tail += term
            total += poisson * (1 - math.exp(-x) * tail)
            poisson, term = poisson * factor / (j + 1), term * x / (j + 1)
        return total

    low, high = 0.0, 2.0
    for _ in range(80):
        middle = (low + high) / 2
        low, high = (middle, high) if below(middle) < outage else (low, middle)
    return low


def read_scenario(path):
    raw = tomllib.loads(Path(path).read_text())
    uav, radio, learning = raw["uav"], raw["radio"], raw["learning"]
    devices = read_devices(raw["devices"], Path(path).parent)
    band = si(radio["bandwidth"])
    slots = len(uav["path"]) if "path" in uav else uav.get("slots", 1)
    pinned = [uav["position"]] * slots if "position" in uav else uav.get("path")

    def noise_in(width):
        return si(radio["noise"]) * (width if radio["noise"].endswith("/Hz") else width / band)

    def optional(table, key):
        return si(table[key]) if key in table else None

    round_factor = learning.get("round_factor", 1)
    if "accuracy" in learning:
        round_factor = 2 * (learning["smoothness"] / learning["convexity"]) ** 2 / learning["step"]
        round_factor *= math.log(1 / learning["accuracy"])
    broadcast = radio.get("downlink") == "broadcast"
    uavs, count = uav.get("count", 1), len(devices)
    per_round = learning.get("devices_per_round", count)
    if per_round < count:
        round_factor *= 1 + learning.get("sampling_penalty", 1) * (count - per_round) / (per_round * (count - 1))
    downlink_band = band / (uavs if broadcast else per_round)
    uplink_band = band / (per_round if radio["access"] == "fdma" else uavs)
    start, end = ([si(v) for v in uav[key]] if key in uav else None for key in ("start", "end"))
    return {
        "at": [(d["x"], d["y"], d.get("z", 0.0)) for d in devices],
        "cycles": [
            d["data"] * d["cycles_per_bit"] if "data" in d else d["samples"] * d["cycles_per_sample"] for d in devices
        ],
        "capacitance": [d["capacitance"] for d in devices],
        "cpu": [(d.get("min_cpu", 0.0), d["max_cpu"]) for d in devices],
        "max_power": [d["max_power"] for d in devices],
        "min_power": [d.get("min_power", 0.0) for d in devices],
        "mean_power": [d.get("mean_power") for d in devices],
        "battery": [d.get("battery") for d in devices],
        "size": si(raw["area"]["size"]),
        "altitude": span(uav["altitude"]) if "altitude" in uav else (0.0, 1e9),
        "path": [[si(v) for v in point] for point in pinned] if pinned else None,
        "slots": slots,
        "start": start,
        "end": end,
        "uavs": uavs,
        "starts": [start] * uavs,
        "ends": [end] * uavs,
        "separation": optional(uav, "separation"),
        "per_round": per_round,
        "min_slots": learning.get("min_slots", slots * per_round // count),
        "minimise": raw.get("objective", {}).get("minimise", "energy"),
        "max_step": optional(uav, "max_step"),
        "uav_power": optional(uav, "max_power"),
        "access": radio["access"],
        "gain": si(radio["reference_gain"]),
        "exponent": radio.get("path_loss_exponent", 2),
        "up_band": uplink_band,
        "up_noise": noise_in(uplink_band),
        "down_band": downlink_band,
        "down_noise": noise_in(downlink_band),
        "upload": si(learning["upload"]),
        "download": optional(learning, "download"),
        "local_factor": learning.get("local_factor"),
        "round_factor": round_factor,
        "eta": learning.get("eta"),
        "rounds": learning.get("rounds"),
        "local_iterations": learning.get("local_iterations"),
        "total_deadline": optional(raw.get("deadline", {}), "total"),
        "round_deadline": optional(raw.get("deadline", {}), "round"),
        "time_weight": optional(raw.get("objective", {}), "time_weight") or 0.0,
        "uav_weight": raw.get("objective", {}).get("uav_weight", 1),
        "circuit_power": [d.get("circuit_power", 0.0) for d in devices],
        "no_fly": [([si(v) for v in zone["centre"]], si(zone["radius"])) for zone in raw.get("no_fly", [])],
        "max_speed": optional(uav, "max_speed"),
        "loiter": optional(uav, "loiter_radius") or 0.0,
        "hovering": ("max_speed" in uav or "propulsion" in raw) and uav.get("serve", "hovering") == "hovering",
        "uav_battery": optional(uav, "battery"),
        "craft": {k: si(v) for k, v in raw["propulsion"].items() if k != "model"} if "propulsion" in raw else None,
        "sight": SIGHT[radio["environment"]] if "environment" in radio else None,
        "margin": fading_margin(radio["outage"], si(radio.get("rician_factor", 0))) if "fading" in radio else 1.0,
        "band": band,
        "density": noise_in(1),
        "free_shares": radio.get("shares") == "free",
        "broadcast": broadcast,
        "whole": learning.get("whole", False),
        "overhead_energy": optional(learning, "overhead_energy") or 0.0,
        "overhead_time": optional(learning, "overhead_time") or 0.0,
    }
