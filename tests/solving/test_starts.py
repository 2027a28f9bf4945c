"""Which scenarios get further starts, whether those find the best local minimum, and saddles."""

import csv
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
from agreement import TOLERANCE, assert_optimal, every_backend
from clusters import best_of_random_starts, clustered_scenario, contests
from places import DATA

import uavfl
from uavfl.extend import Bound, Model, Unknown, constant, part
from uavfl.model.options import Option, lacking, option
from uavfl.model.structure import Structure, structure_of
from uavfl.solving import multistart

HARD = DATA / "hard"
EXPECTED = dict(list(csv.reader((HARD / "expected.csv").read_text(encoding="utf-8").splitlines()))[1:])


# sca needs 7 s for tight-clusters, which is too long for this suite.
@pytest.mark.parametrize(("name", "backend"), sorted(set(product(EXPECTED, TOLERANCE)) - {("tight-clusters", "sca")}))
def test_the_hard_cases_reach_the_best_known_plan(name, backend):
    scenario = uavfl.load(HARD / f"{name}.toml")
    assert_optimal(scenario, uavfl.solve(scenario, backend), float(EXPECTED[name]))


def test_random_starts_do_no_better_on_clusters():
    for seed, scenario, rival in islice(contests(0), 3):
        assert uavfl.solve(scenario).objective <= rival * (1 + 1e-5), seed


@pytest.mark.parametrize("seed", [433, 101765], ids=["a shallow valley", "a stay of one slot that no tour has"])
def test_a_minimum_that_most_starts_miss_is_found(seed):
    scenario = clustered_scenario(seed)
    assert uavfl.solve(scenario).objective <= best_of_random_starts(scenario, seed)[0] * (1 + 1e-6)


def test_every_field_is_declared_and_set():
    assert all(isinstance(Structure._field_defaults[name], Option) for name in Structure._fields)
    assert not any(isinstance(value, Option) for value in structure_of(uavfl.load("farm")))


@pytest.fixture
def declare(monkeypatch):
    lacking.cache_clear()
    yield lambda name, declared: monkeypatch.setitem(Structure._field_defaults, name, declared)
    lacking.cache_clear()


@pytest.mark.parametrize(
    "declared",
    [
        option("radio.access"),
        option("radio.access", certifiable=True, one_start=True),
        option("radio.access", convex=True, certifiable=True, one_start=True, values=("shared",)),
    ],
)
def test_an_option_not_known_to_be_safe_gets_many_starts_and_no_proof(declare, declared):
    declare("access", declared)
    assert uavfl.solve(uavfl.load("tdma")).starts > 10
    with pytest.raises(uavfl.BadInput, match=r"cannot be certified: radio\.access is not known"):
        uavfl.solve(uavfl.load("tdma"), certify=True)


def test_an_option_that_is_not_in_use_costs_nothing(declare):
    declare("battery", option("devices.battery"))
    assert uavfl.solve(uavfl.load("tdma"), certify=True).starts == 1


class TwoWells(Model):
    """A cost with a local minimum near u = 1, where a solve starts, and a lower one at the bound u = 30."""

    @part
    def objective(self):
        u = Unknown("u", lower=Bound(constant(0.1)), upper=Bound(constant(30)))
        return super().objective * (u + 1 / u) / (1 + (u / 5) ** 4)


@every_backend
def test_a_pinned_path_gets_further_starts_unless_it_is_known_to_be_convex(backend):
    plain = uavfl.solve(uavfl.load("pinned"))
    result = uavfl.solve(uavfl.load("pinned", model=TwoWells), backend)
    assert plain.starts == 1 < result.starts
    assert result.objective == pytest.approx(plain.objective * (30 + 1 / 30) / (1 + 6**4), rel=1e-4)


def two_groups(slots):
    """Equal groups to the west and the east, at an SNR so high that the point between them is a saddle."""
    devices = {"x": ["200 m"] * 2 + ["1800 m"] * 2, "y": ["990 m", "1010 m"] * 2, "data": "0.5 MB"}
    devices |= {"cycles_per_bit": 50, "capacitance": 1e-28, "max_cpu": "1.5 GHz"}
    return uavfl.load(
        {
            "area": {"size": "2 km"},
            "uav": {"altitude": "50 m", "slots": slots},
            "radio": {"access": "tdma", "bandwidth": "0.1 MHz", "noise": "-164 dBm/Hz", "reference_gain": "-34 dB"}
            | {"path_loss_exponent": 2},
            "learning": {"upload": "200 kB", "local_factor": 2, "round_factor": 10},
            "deadline": {"total": "10 min"},
            "devices": devices | {"min_power": "20 dBm", "max_power": "30 dBm"},
        }
    )


def held_at(scenario, x):
    path = np.tile([x, 1000.0, 50], (scenario.uav.slots, 1))
    return uavfl.solve(replace(scenario, uav=replace(scenario.uav, path=path)))


@every_backend
@pytest.mark.parametrize("slots", [1, 3])
def test_a_start_on_a_saddle_ends_in_a_local_minimum(backend, slots):
    scenario = two_groups(slots)
    saddle = held_at(scenario, 1000)
    result = uavfl.solve(scenario, backend, start=saddle.plan)
    assert (result.status, result.starts) == ("optimal", 1)
    assert result.history.uav_m[-1] == pytest.approx(result.plan.uav_m, abs=1)
    assert result.objective < 0.99 * saddle.objective
    assert (np.abs(result.plan.uav_m[:, 0] - 1000) > 700).all()


@every_backend
def test_the_default_start_leaves_a_saddle_without_further_paths(monkeypatch, backend):
    monkeypatch.setattr(multistart.MultiStart, "_explore", lambda *_: None)
    assert abs(uavfl.solve(two_groups(1), backend).plan.uav_m[0, 0] - 1000) > 700


@every_backend
def test_a_local_minimum_is_tested_and_not_left(monkeypatch, backend):
    scenario = two_groups(2)
    start = held_at(scenario, 220).plan
    monkeypatch.setattr(multistart.Screening, "screen", None)
    assert (uavfl.solve(scenario, backend, start=start).plan.uav_m[:, 0] < 300).all()


@pytest.mark.parametrize("name", ["dang-shin", "farm"])
def test_a_problem_known_to_be_safe_needs_one_start_and_no_test_of_curvature(monkeypatch, name):
    monkeypatch.setattr(multistart, "ways_down", None)
    result = uavfl.solve(uavfl.load(name))
    assert result.starts == 1
    assert uavfl.solve(uavfl.load(name), start=result.plan).status == "optimal"


def test_with_a_floor_on_power_a_stop_between_two_clusters_can_pay():
    _, scenario, rival = next(contests(301_159))
    assert uavfl.solve(scenario).objective <= rival * (1 + 1e-6)
