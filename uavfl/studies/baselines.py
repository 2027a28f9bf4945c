"""The papers' baselines, as schemes of a sweep."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from ..algebra.batch import Batch
from ..model.formulation import formulate
from ..model.parameters import ScenarioBatch
from ..model.plan import Plan
from ..model.starts import start_at
from ..model.structure import Structure, structure_of
from ..scenario.tables import Devices, Scenario
from ..solving.chunking import chunks
from ..util.arrays import Floats
from ..util.errors import BadInput

_HOVERING = "uav.slots=1; uav.start=; uav.end=; uav.max_step="
BASELINES: Mapping[str, str] = {
    "dang-shin-I": "hover-random; learning.eta=random",
    "dang-shin-II": "hover-random",
    "dang-shin-III": "learning.eta=random",
    "dang-shin-IV": "optimised",
    "al-zami-fixed-path": "straight-path",
    "al-zami-fixed-devices": "max-cpu; max-power",
    # The two schemes that Al Zami et al. take from other papers: Jing et al.'s, and Dang & Shin's.
    "al-zami-julra": f"{_HOVERING}; radio.access=tdma; max-power",
    "al-zami-ao": f"{_HOVERING}; radio.access=shared",
}

_ETAS = np.linspace(0, 1, 2001)[1:-1]
_STRIDE = 32
_BALANCINGS = 20
"""Steps toward equal upload times, where the best shares of the band or the best powers have no closed form."""

_DEPTH, _POWER, _SHARE = "learning.eta.depth", "devices.max_power", "band_share"


def random_eta(scenario: Scenario, random: np.random.Generator) -> float:
    """Uniform over the η that meet the deadlines wherever the UAV hovers. If there is none, the one that is closest.

    The range does not depend on the UAV's position, so baselines I and III draw the same η on the same layout.
    """
    if scenario.learning.local_factor is None:
        raise BadInput("a random eta needs learning.local_factor, but the scenario gives the counts of rounds")
    if scenario.has_assignment:
        raise BadInput('a random eta cannot go with a fleet or a schedule; give a range, as in "uniform(0.5, 0.9)"')
    hovering, lateness = _Hovering(scenario), np.full(len(_ETAS), np.inf)
    # The lateness has one minimum in η, so a coarse grid shows where to look for the two ends of the range.
    lateness[::_STRIDE] = hovering.lateness(_ETAS[::_STRIDE])
    first, last = np.flatnonzero(lateness <= max(lateness.min(), 1))[[0, -1]]
    near = np.r_[max(first - _STRIDE, 0) : first, last : min(last + _STRIDE, len(_ETAS))]
    lateness[near] = hovering.lateness(_ETAS[near])
    feasible = _ETAS[lateness <= max(lateness.min(), 1)]
    least = _least_eta(scenario)
    return float(random.uniform(max(feasible[0], least), max(feasible[-1], least)))


def _least_eta(scenario: Scenario) -> float:
    """A UAV that hovers needs a whole round for each slot."""
    learning, uav = scenario.learning, scenario.uav
    is_dealt = learning.whole and uav.fewest_rounds > 1
    return 1 - learning.round_factor / (uav.slots - 1 + 1e-6) if is_dealt else 0


class _Hovering:
    """The scenario's own model, with the UAV at rest and every CPU and the downlink at their caps."""

    def __init__(self, scenario: Scenario) -> None:
        # All slots are alike, unless a user's model has numbers for each.
        uav = scenario.uav if scenario.model else replace(scenario.uav, slots=1, start=None, end=None)
        corners = np.array(list(product(*scenario.area.corners.T, dict.fromkeys(uav.heights))))
        path, devices, self._deadline = corners[[0] * uav.slots], scenario.devices, scenario.deadline
        pinned = replace(scenario, uav=replace(uav, path=path), learning=replace(scenario.learning, eta=0.5))
        structure, self._data = structure_of(pinned)._replace(cpu="pinned", power="pinned"), ScenarioBatch([pinned])
        self._batch = self._data.batch(formulate(structure))
        downlink = None if uav.max_power is None else np.full(uav.slots, uav.max_power)
        self._plan = Plan(path, devices.max_power[None].repeat(uav.slots, axis=0), devices.max_cpu, 0.5, downlink)
        at = self._quickest(corners, structure, devices)
        # With FDMA each device trains on its own, so which corner is the slowest may depend on η.
        chosen = range(len(corners)) if structure.access == "fdma" else [self._values(at, "busy_time")[0][0].argmax()]
        self._slowest = [{name: its[..., i : i + 1] for name, its in at.items()} for i in chosen]

    def lateness(self, etas: Floats) -> Floats:
        """For each η, the largest ratio of a time to its deadline, wherever the UAV hovers."""
        lateness, each, total = np.zeros(len(etas)), self._deadline.round or np.inf, self._deadline.total or np.inf
        for corner, part in product(self._slowest, chunks(len(etas), self._batch.sizes)):
            round_s, rounds = self._values(corner | {_DEPTH: -np.log(etas[None, None, part])}, "busy_time", "rounds")
            ratios = np.maximum(round_s / each, rounds * round_s.sum(axis=0) / len(round_s) / total)
            lateness[part] = np.maximum(lateness[part], ratios.max(axis=(0, 1)))
        return lateness

    def _quickest(self, corners: Floats, structure: Structure, devices: Devices) -> dict[str, Floats]:
        """The position, powers and shares of the band for the quickest uploads, with a member for each corner."""
        floor, cap = devices.min_power[None, :, None], np.minimum(devices.max_power, devices.mean_power)[None, :, None]
        paths = corners.T[None].repeat(self._batch.sizes.slots, axis=0)
        at = {f"uav.path.{axis}": paths[:, i, None] for i, axis in enumerate("xyz")}
        at[_POWER] = cap.repeat(len(corners), axis=2)
        if structure.access == "shared":
            # A device that is received more strongly than the weakest only adds interference.
            snr = self._values(at, "snr")[0][:1]
            at[_POWER] = np.maximum(cap * snr.min(axis=1, keepdims=True) / snr, floor)
        for _ in range(_BALANCINGS if structure.free_shares or structure.decode_order else 0):
            [upload_s] = self._values(at, "upload_time")
            if structure.free_shares:
                wanted = at.get(_SHARE, 1) * upload_s
                at[_SHARE] = wanted / wanted.sum(axis=1, keepdims=True)
            else:
                wanted = at[_POWER] * upload_s[:1]
                at[_POWER] = np.maximum(wanted / (wanted / cap).max(axis=1, keepdims=True), floor)
        return at

    def _values(self, numbers: Mapping[str, Floats], *names: str) -> list[Floats]:
        """Of the named parts, with these numbers in the place of the scenario's. The last axis holds the members."""
        problem, members = self._batch.problem, max(its.shape[-1] for its in numbers.values())
        batch = Batch(problem, self._batch.sizes, {**self._batch.parameters, **numbers}, members)
        point = start_at(self._plan, self._data, batch) if problem.unknowns else np.zeros((0, members))
        for unknown, block in zip(problem.unknowns, batch.unknowns.split(point), strict=True):
            if unknown.name in numbers:
                block[...] = np.log(numbers[unknown.name])
        return batch.evaluate([problem.source.quantities[name] for name in names], point)
