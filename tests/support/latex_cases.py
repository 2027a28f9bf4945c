"""Small scenarios of every kind that the LaTeX export prints."""

from functools import cache

import own_models
from odd_model import ODD
from random_scenarios import random_scenario

import uavfl

ZONES = [{"centre": [f"{x} m", "300 m"], "radius": "40 m"} for x in (200, 500)]
SMALL = {"devices.file": None, "devices.count": 3, "devices.data": "1 MB", "area.size": "800 m"}
PATH = {"uav.slots": 3, "uav.start": ["0 m", "0 m"], "uav.end": ["700 m", "50 m"], "uav.max_step": "400 m"}
MISSION = PATH | {"uav.max_speed": "15 m/s", "propulsion.model": "rotary-wing", "uav.battery": "300 kJ"}
DOWNLINK = {"learning.download": "1 MB", "uav.max_power": "1 W"}
FLEET = {"uav.count": 3, "uav.separation": "200 m", "uav.start": [[f"{x} m", "0 m"] for x in (0, 300, 600)]}
CASES = {
    "hover": {},
    "mission": MISSION | DOWNLINK | {"radio.access": "fdma", "radio.shares": "free", "radio.environment": "urban"},
    "loiter": MISSION | {"uav.loiter_radius": "20 m", "no_fly": ZONES, "learning.eta": 0.5, "uav.altitude": "60 m"},
    "flying": MISSION | {"uav.serve": "flying", "uav.end": None, "radio.cancellation": True},
    "fleet": MISSION | FLEET | DOWNLINK | {"learning.devices_per_round": 2, "radio.downlink": "broadcast"},
    "fleet in turns": PATH
    | {"uav.count": 2}
    | {"radio.access": "tdma", "no_fly": ZONES, "objective.minimise": "worst-device"},
    "one flies straight": PATH
    | {"uav.count": 2, "uav.start": [["1900 m", "50 m"], ["0 m", "0 m"]], "uav.max_step": "300 m", "area.size": "2 km"},
    "partly fixed": {"devices.min_power": ["26 dBm", "1 mW", "0 W"], "devices.min_cpu": ["500 MHz", "0 Hz", "1 MHz"]},
}


@cache
def scenario_for(case):
    if isinstance(case, int):
        return random_scenario(case, max_devices=3, max_slots=3)
    if case in CASES:
        return uavfl.load("dang-shin", SMALL | CASES[case])
    return ODD if case == "odd" else getattr(own_models, case)
