"""Remedies, against solves on both sides of each."""

import pytest
from own_models import FairShare
from random_scenarios import random_scenario
from resolving import has_plan, wrong_remedies

import uavfl
from uavfl.analysis.certify.relaxation import violation_bound
from uavfl.analysis.explain import remedies
from uavfl.analysis.explain.adjustable import DOWN, UP, AdjustableBound
from uavfl.analysis.explain.trials import run_together
from uavfl.results.summary import result_summary

FEW = {"devices.file": None, "devices.count": 3, "devices.seed": 1}
WHOLE = {"learning.whole": True, "uav.position": ["90 m", "90 m", "50 m"]}
PINNED = {"devices.min_cpu": "0.5 GHz", "devices.min_power": "26 dBm", "deadline.total": "400 s"}


def remedied(scenario):
    [result] = uavfl.solve_many([scenario])
    assert result.status == "infeasible" and wrong_remedies(scenario, result) == {}
    return result


def test_the_error_and_the_summary_say_what_would_work():
    scenario = uavfl.load("dang-shin-10-devices")
    with pytest.raises(uavfl.Infeasible, match=r"deadline\.total must be at least 1,135 s") as raised:
        uavfl.solve(scenario)
    result = raised.value.result
    assert result.remedies.keys() == {"deadline.total", "devices.max_cpu", "radio.bandwidth"}
    assert wrong_remedies(scenario, result) == {} and not has_plan(scenario, "devices.max_power", 1e3)
    # Every time scales with the deadline's excess, so the two say the same.
    assert result.remedies["deadline.total"] == pytest.approx(1000 * (1 + result.violation), rel=2e-4)
    assert result_summary(result, scenario).count("1,135 s") == result.to_dict()["message"].count("1,135 s") == 1


@pytest.mark.parametrize(
    ("name", "overrides", "cures"),
    [
        ("dang-shin-10-devices", WHOLE, {"deadline.total", "devices.max_cpu"}),
        ("pinned", {"learning.eta": 0.01}, {"learning.eta", "deadline.total", "devices.max_cpu"}),
        ("pinned", {"learning.eta": 0.99}, {"learning.eta", "deadline.total", "radio.bandwidth"}),
        ("pinned", {"learning.eta": 0.01, "learning.whole": True}, {"learning.eta", "deadline.total"}),
        ("pinned", PINNED, {"deadline.total", "devices.max_cpu"}),
        ("pinned", {"deadline.total": "1 ms"}, {"deadline.total"}),
        ("pinned", {"devices.battery": "1 J"}, {"devices.battery"}),
        ("farm", {"uav.slots": 2, **FEW}, {"uav.max_step"}),
    ],
)
def test_each_kind_of_limit(name, overrides, cures):
    assert remedied(uavfl.load(name, overrides)).remedies.keys() >= cures


def test_a_floor_and_a_cap_that_conflict():
    scenario = uavfl.load(
        "pinned", {"devices.min_power": "20 mW", "devices.mean_power": "10 mW", "radio.access": "tdma"}
    )
    assert remedied(scenario).remedies == pytest.approx(
        {"devices.min_power": 0.01, "devices.mean_power": 0.02}, rel=2e-4
    )


def test_a_layout_with_several_local_optima():
    scenario = uavfl.load("two-villages", {"deadline.total": "1 s"})
    assert "deadline.total" in remedied(scenario).remedies


@pytest.mark.parametrize("seed", [2, 6])
def test_random_scenarios(seed):
    assert len(remedied(random_scenario(seed, max_devices=7, max_slots=4)).remedies) >= 2


def test_a_proof_in_place_of_screening_loses_no_remedy(monkeypatch):
    scenario, bounds = uavfl.load("farm", {"uav.slots": 2, "uav.max_step": "1 km", "deadline.total": "10 s", **FEW}), []
    screened = uavfl.solve_many([scenario])[0].remedies
    monkeypatch.setattr(remedies, "_WORTH_A_PROOF", 0)
    monkeypatch.setattr(remedies, "violation_bound", lambda one: bounds.append(violation_bound(one)) or bounds[-1])
    assert screened and uavfl.solve_many([scenario])[0].remedies == pytest.approx(screened, rel=1e-6)
    assert max(bounds) > remedies.SHARPNESS


def test_a_users_own_limit():
    scenario = uavfl.load("pinned", {"custom.share": 0.2, **FEW}, model=FairShare)
    assert remedied(scenario).remedies == pytest.approx({"custom.share": 1 / 3}, rel=2e-4)


def test_two_separate_conflicts_have_no_remedy():
    result = remedied(uavfl.load("pinned", {"deadline.total": "1 ms", "devices.battery": "1 nJ"}))
    assert result.remedies == {} and "no one limit" in result.advised().message


def test_nothing_is_sought_until_it_is_read(monkeypatch):
    asked = []
    monkeypatch.setattr(remedies, "run_together", lambda searches: asked.append(1) or [None] * len(searches))
    scenario = uavfl.load("dang-shin-10-devices")
    [result] = uavfl.solve_many([scenario])
    uavfl.sweep(scenario, {"deadline.total": ["900 s", "950 s"]})
    assert "deadline.total" in result.message and not asked
    assert result.remedies == result.remedies == {} and asked == [1]


def test_a_scenario_past_the_size_limit_says_so(monkeypatch):
    monkeypatch.setattr(remedies, "MAX_CELLS", 9)
    with pytest.raises(uavfl.Infeasible, match="none are sought beyond 9 slots × devices"):
        uavfl.solve(uavfl.load("dang-shin-10-devices"))


@pytest.mark.parametrize(
    ("key", "way", "value", "text"),
    [
        ("deadline.total", UP, 1163.01, "at least 1,164 s"),
        ("deadline.total", UP, 123401.0, "at least 123,500 s"),
        ("devices.max_cpu", UP, 1.5e9, "at least 1.5 GHz"),
        ("devices.min_power", DOWN, 0.012349, "at most 12.34 mW"),
        ("learning.eta", DOWN, 0.77779, "at most 0.7777"),
    ],
)
def test_advice_is_rounded_the_safe_way(key, way, value, text):
    assert AdjustableBound(key, way, 0.5).advice(value) == f"{key} must be {text}"


def test_a_remedy_survives_a_search_that_misses_a_plan_near_the_edge(monkeypatch):
    def has_plan(value):
        return value > 110 and not 110.08 < value < 110.3

    def solves(self, *values):
        return list(map(has_plan, values))
        yield

    monkeypatch.setattr(remedies._BoundSearch, "_solves", solves)
    search = remedies._BoundSearch(AdjustableBound("deadline.total", 1, 100), None, (None, None))
    [value] = run_together([search._bisected(0, 0.0955)])
    assert has_plan(value) and has_plan(value * 1.001) and not has_plan(value * 0.999)
