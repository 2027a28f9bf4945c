"""Problems of many forms as backends get them, and their derivatives by differences."""

import numpy as np
from own_models import FairShare, per_slot, windy
from random_scenarios import random_scenario

import uavfl
from uavfl.model.formulation import formulate
from uavfl.model.parameters import ScenarioBatch
from uavfl.model.starts import start_on
from uavfl.model.structure import structure_of
from uavfl.solving.paths import first_path

CHAINED = {"radio.cancellation": True, "devices.battery": "5 J", "uav.slots": 5}
CASES = [
    *(lambda seed=seed: random_scenario(seed, max_devices=4, max_slots=3) for seed in range(100, 112)),
    lambda: uavfl.load("orchard", {"learning.whole": False}),
    lambda: uavfl.load("shared-path", CHAINED),
    lambda: uavfl.load("al-zami", {"custom.share": 0.5}, model=FairShare),
    lambda: windy,
    lambda: per_slot,
]


def posed(scenario):
    data = ScenarioBatch([scenario])
    batch = data.batch(formulate(structure_of(scenario)))
    return batch, start_on(first_path(data), data, batch)


def differences(function, batch, point, step=1e-6):
    """Central differences by every variable, as the members of one batch."""
    wide, moves = batch.take([0] * len(point)), step * np.eye(len(point))
    return (function(wide, point + moves) - function(wide, point - moves)) / (2 * step)
