"""A scenario that is quick both to solve and to train on the small digits."""

import uavfl


def hamlet(changes=None):
    """Six devices with 20 kB of model, whose keys are those of the example farm."""
    places = {"devices.x": [f"{x} m" for x in (100, 300, 500, 700, 900, 1100)], "devices.y": "200 m"}
    counts = {"rounds": 4, "local_iterations": 1, "local_factor": None, "round_factor": None}
    return uavfl.load(
        "farm",
        {"devices.file": None, "devices.samples": [60, 80, 100, 120, 140, 160], "uav.slots": 3}
        | {"uav.start": None, "uav.end": None, "learning.upload": "20 kB", "learning.download": "20 kB"}
        | {"deadline.round": "20 s"}
        | places
        | {f"learning.{key}": value for key, value in counts.items()}
        | (changes or {}),
    )
