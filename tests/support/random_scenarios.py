"""Seeded random scenarios that cross every option of the model."""

import numpy as np

import uavfl


def metres(point):
    return [f"{value:.6f} m" for value in point]


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def _positions(rng, count, size):
    if rng.random() < 0.6:
        return rng.uniform(0, size, (count, 2))
    centres = rng.uniform(0, size, (rng.integers(2, 4), 2))
    return np.clip(centres[rng.integers(len(centres), size=count)] + rng.normal(0, size / 60, (count, 2)), 0, size)


def _uav(rng, slots, size):
    lowest = rng.uniform(30, 120)
    uav = {"slots": slots, "altitude": metres([lowest, lowest * 2]) if rng.random() < 0.6 else f"{lowest} m"}
    kind = rng.choice(["free", "position", "path", "steps"], p=[0.3, 0.1, 0.1, 0.5])
    if kind == "position":
        return {"slots": slots, "position": metres([*rng.uniform(0, size, 2), lowest])}
    if kind == "path":
        return {"path": [metres([*rng.uniform(0, size, 2), lowest]) for _ in range(slots)]}
    if kind == "steps":
        start, end = rng.uniform(0, size, (2, 2))
        uav["max_step"] = f"{np.linalg.norm(end - start) / (slots + 1) * log_uniform(rng, 1.02, 6)} m"
        uav |= {key: metres(point) for key, point in (("start", start), ("end", end)) if rng.random() < 0.85}
    return uav


def _range(rng, key, unit, cap):
    """A cap for each device, with no floor, a floor, or some or all devices fixed."""
    kind = rng.choice(["capped", "ranged", "partly pinned", "pinned"], p=[0.45, 0.3, 0.13, 0.12])
    floor = cap * log_uniform(rng, 0.01, 0.4) * (kind != "capped")
    pinned = rng.random(len(cap)) < {"partly pinned": 0.4, "pinned": 1}.get(kind, 0)
    values = {f"max_{key}": cap} | ({} if kind == "capped" else {f"min_{key}": np.where(pinned, cap, floor)})
    return {name: [f"{value} {unit}" for value in column] for name, column in values.items()}


def random_document(seed, max_devices=12, max_slots=6):
    """A scenario's tables. Its constraints are drawn around a rough plan, so most are feasible and many bind."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, max_devices + 1))
    slots = 1 if rng.random() < 0.45 else int(rng.integers(2, max_slots + 1))
    size, exponent = log_uniform(rng, 100, 3000), rng.choice([2, rng.uniform(2, 3.5)])
    access = str(rng.choice(["shared", "tdma", "fdma"]))
    # The scale multiplies every power and energy, and so the objective: nanojoules to kilojoules.
    scale = log_uniform(rng, 1e-9, 1e3) if rng.random() < 0.4 else 1.0
    power, cpu = 0.2 * scale * rng.uniform(0.5, 1.5, count), rng.uniform(0.5, 2, count)
    snr, band = log_uniform(rng, 0.5, 3e3), log_uniform(rng, 0.3e6, 1e7)
    noise = 0.2 * scale * 1e-3 * (size / 2 + 80) ** -exponent / snr
    upload, data = log_uniform(rng, 1e5, 1e7), log_uniform(rng, 1e5, 3e7) * rng.uniform(0.4, 1.6, count)
    x, y = _positions(rng, count, size).T
    devices = {"x": metres(x), "y": metres(y), "data": [f"{bits} bit" for bits in data], "cycles_per_bit": 300}
    devices |= {"capacitance": 1e-28 * scale} | _range(rng, "cpu", "GHz", cpu) | _range(rng, "power", "W", power)
    if rng.random() < 0.2:
        devices["z"] = metres(rng.uniform(0, 20, count))
    uav, learning = _uav(rng, slots, size), {"upload": f"{upload} bit"}
    rounds, iterations = 10.0, 4.0
    if rng.random() < 0.25:
        learning |= {"rounds": rounds, "local_iterations": iterations}
    else:
        learning |= {"local_factor": 4, "round_factor": 5}
        learning |= {"eta": rng.uniform(0.2, 0.8)} if rng.random() < 0.25 else {}
    sinr = snr / (1 + snr * (count - 1)) if access == "shared" else snr
    airtime = upload / band / np.log2(1 + sinr) * (1 if access == "shared" else count)
    duration = iterations * (300 * data / cpu / 1e9).max() + airtime
    if rng.random() < 0.4:
        learning["download"] = f"{upload} bit"
        uav["max_power"] = f"{scale * log_uniform(rng, 0.05, 5)} W"
        duration += upload * count / band / np.log2(1 + snr)
    timing = rng.choice(["total", "round", "both", "weight", "all"], p=[0.4, 0.15, 0.15, 0.2, 0.1])
    deadline = {}
    if timing in ("total", "both", "all"):
        deadline["total"] = f"{rounds * duration * log_uniform(rng, 0.8, 8)} s"
    if timing in ("round", "both", "all"):
        deadline["round"] = f"{duration * log_uniform(rng, 0.8, 8)} s"
    weight = scale * log_uniform(rng, 1e-3, 10) * (timing in ("weight", "all"))
    if rng.random() < 0.2:
        devices["mean_power"] = [f"{value} W" for value in power * log_uniform(rng, 0.1, 1.5)]
    if rng.random() < 0.2:
        training = iterations * 1e-28 * scale * 300 * data.mean() * 1e18
        devices["battery"] = f"{rounds * (training + 0.2 * scale * airtime) * log_uniform(rng, 0.1, 2)} J"
    radio = {"access": access, "bandwidth": f"{band} Hz", "reference_gain": "-30 dB", "path_loss_exponent": exponent}
    radio["noise"] = f"{noise} W" if rng.random() < 0.5 else f"{10 * np.log10(noise / band) + 30} dBm/Hz"
    return {
        "area": {"size": f"{size} m"},
        "uav": uav,
        "radio": radio,
        "learning": learning,
        "deadline": deadline,
        "objective": {"time_weight": f"{weight} W"},
        "devices": devices,
    }


def random_scenario(seed, **limits):
    return uavfl.load(random_document(seed, **limits))


def random_mission(seed, **limits):
    """A random scenario with some of the options beyond the papers' model, and more time to allow for them."""
    document, rng = random_document(seed, **limits), np.random.default_rng([seed, 1])
    radio, learning, devices, uav = (document[table] for table in ("radio", "learning", "devices", "uav"))
    power, size = float(devices["max_power"][0].split()[0]), float(document["area"]["size"].split()[0])
    document["deadline"] = {key: f"{4 * float(text.split()[0])} s" for key, text in document["deadline"].items()}
    seconds = float(next(iter(document["deadline"].values()), "300 s").split()[0])
    options = [
        (learning, {"whole": True}),
        (
            learning,
            {"overhead_energy": f"{power * log_uniform(rng, 0.01, 1)} J", "overhead_time": f"{seconds / 200} s"},
        ),
        (devices, {"circuit_power": f"{power * log_uniform(rng, 1e-3, 1)} W"}),
        (radio, {"environment": rng.choice(["suburban", "urban", "dense-urban", "high-rise"])}),
        (radio, {"fading": "rician", "rician_factor": rng.uniform(0, 30), "outage": rng.uniform(0.02, 0.3)}),
        (radio, {"fdma": {"shares": "free"}, "shared": {"cancellation": True}}.get(radio["access"], {})),
        (radio, {"downlink": "broadcast"} if "download" in learning else {}),
        (uav, {"max_speed": f"{size / seconds * log_uniform(rng, 1, 10)} m/s"}),
        (document, {"propulsion": {"model": "rotary-wing"}}),
    ]
    for table, keys in options:
        table |= keys if rng.random() < 0.3 else {}
    if "propulsion" in document:
        document["objective"]["uav_weight"] = power / 168 * log_uniform(rng, 0.01, 10)
    return uavfl.load(document)


def random_flight(seed, slots, max_devices=12):
    """The tables of a mission as a user might set one up, at the sizes and powers of real hardware."""
    rng = np.random.default_rng([seed, 2])
    size, count, speed = log_uniform(rng, 300, 3000), int(rng.integers(2, max_devices + 1)), rng.uniform(6, 25)
    (x, y), (start, end) = _positions(rng, count, size).T, rng.uniform(0, size, (2, 2))
    end, lowest = start if rng.random() < 0.3 else end, rng.uniform(25, 80)
    seconds = (np.linalg.norm(end - start) + 200) / speed + log_uniform(rng, 100, 1500)
    uav = {"slots": slots, "altitude": metres([lowest, rng.choice([lowest, 120])]), "max_speed": f"{speed} m/s"}
    uav |= {"start": metres(start), "end": metres(end), "serve": str(rng.choice(["hovering", "flying"], p=[0.6, 0.4]))}
    radio = {"access": str(rng.choice(["fdma", "tdma", "shared"], p=[0.7, 0.2, 0.1])), "bandwidth": "10 MHz"}
    radio |= {"noise": "-164 dBm/Hz", "reference_gain": f"{rng.uniform(-55, -35)} dB"}
    learning = {"upload": f"{log_uniform(rng, 50, 1000)} kB", "local_factor": rng.uniform(1, 4)}
    learning["round_factor"] = rng.uniform(3, 15)
    devices = {"x": metres(x), "y": metres(y), "data": [f"{mb} MB" for mb in rng.uniform(0.2, 1.5, count)]}
    devices |= {"cycles_per_bit": 100, "capacitance": 1e-28, "max_cpu": "1.5 GHz", "max_power": "23 dBm"}
    document = {"area": {"size": f"{size} m"}, "uav": uav, "radio": radio, "learning": learning, "devices": devices}
    document["deadline"] = {"total": f"{seconds} s"}
    options = [
        (0.5, learning, {"whole": True}),
        (0.2, document["deadline"], {"round": f"{seconds / log_uniform(rng, 15, 60)} s"}),
        (0.4, radio, {"environment": str(rng.choice(["suburban", "urban"]))}),
        (0.3 * (radio["access"] == "fdma"), radio, {"shares": "free"}),
        (0.2, devices, {"circuit_power": "10 mW"}),
        (0.2, uav, {"max_step": f"{(np.linalg.norm(end - start) + size * rng.uniform(0.3, 2)) / (slots + 1)} m"}),
        (0.15, uav, {"start": metres([*start, rng.uniform(0, 100)])}),
        (0.7, document, {"propulsion": {"model": "rotary-wing"}}),
    ]
    for chance, table, keys in options:
        table |= keys if rng.random() < chance else {}
    if "propulsion" in document:
        document["objective"] = {"uav_weight": min(log_uniform(rng, 1e-5, 3), 1.0)}
        uav |= {"loiter_radius": "20 m"} if rng.random() < 0.4 else {}
        uav |= {"battery": f"{150 * seconds * rng.uniform(0.6, 1.2)} J"} if rng.random() < 0.4 else {}
    for _ in range(rng.choice(4, p=[0.6, 0.25, 0.1, 0.05])):
        centre, radius = rng.uniform(0.15, 0.85, 2) * size, size * rng.uniform(0.04, 0.18)
        if np.linalg.norm(centre - [start, end], axis=1).min() > radius + 25:
            document.setdefault("no_fly", []).append({"centre": metres(centre), "radius": f"{radius} m"})
    if rng.random() < 0.12:
        del uav[str(rng.choice(["start", "end"]))]
    return document


def random_fleet(seed, max_devices=16, max_slots=6):
    """The tables of a fleet or a schedule, which cross the options of a mission and of the papers' model."""
    rng = np.random.default_rng([seed, 3])
    slots = 1 if rng.random() < 0.25 else int(rng.integers(2, max_slots + 1))
    document = random_flight(seed, slots, max_devices)
    uav, radio, learning, devices = (document[table] for table in ("uav", "radio", "learning", "devices"))
    count, size = len(devices["x"]), float(document["area"]["size"].split()[0])
    uav["count"] = int(rng.integers(1 if slots > 1 else 2, 5))
    radio["access"] = access = str(rng.choice(["fdma", "tdma", "shared"], p=[0.5, 0.3, 0.2]))
    radio |= {} if access == "fdma" else {"shares": "equal"}
    if uav["count"] == 1 or rng.random() < 0.6:
        learning["devices_per_round"] = per_round = int(rng.integers(1, count))
        learning |= {"min_slots": 0} if slots * per_round < count or rng.random() < 0.1 else {}
        learning["sampling_penalty"] = rng.choice([0, 0.3, 1])
    if rng.random() < 0.45:  # The papers' model, in which flight takes no time.
        for table, key in ((document, "propulsion"), (document, "objective"), (uav, "max_speed"), (uav, "serve")):
            table.pop(key, None)
        uav = document["uav"] = {key: its for key, its in uav.items() if key not in ("loiter_radius", "battery")}
        uav |= {key: uav[key][:2] for key in ("start", "end") if key in uav}
        uav.setdefault("max_step", f"{size * rng.uniform(1.5, 4) / (slots + 1)} m")
    if "start" in uav and rng.random() < 0.4 and "no_fly" not in document:
        x, y = (float(text.split()[0]) for text in uav["start"][:2])
        uav["start"] = [metres(np.clip(rng.normal((x, y), size / 10), 0, 0.99 * size)) for _ in range(uav["count"])]
    if rng.random() < 0.4:
        learning["download"], uav["max_power"] = learning["upload"], "1 W"
        radio["downlink"] = str(rng.choice(["unicast", "broadcast"]))
    options = [
        (0.4, uav, {"separation": f"{size * rng.uniform(0.02, 0.2)} m"}),
        (0.2, devices, {"uav": (rng.integers(1, uav["count"] + 1, count) * (rng.random(count) < 0.4)).tolist()}),
        (0.3 * (access == "shared"), radio, {"cancellation": True}),
        (0.15 * (access != "shared"), radio, {"fading": "rayleigh", "outage": 0.1}),
        (0.15, learning, {"overhead_energy": "5 mJ", "overhead_time": "0.2 s"}),
        (0.15, devices, {"mean_power": "10 mW"}),
        (0.15, devices, {"min_power": "0.1 mW", "min_cpu": "50 MHz"}),
        (0.15, devices, {"battery": f"{log_uniform(rng, 0.5, 10)} J"}),
        (0.25, document, {"objective": {"minimise": str(rng.choice(["time", "worst-device"]))}}),
    ]
    for chance, table, keys in options:
        table |= keys if rng.random() < chance else {}
    return document
