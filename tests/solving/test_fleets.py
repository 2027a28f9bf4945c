"""Fleets and schedules: the stored cases, random ones against the plain equations, and the search's own promises."""

import csv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import highspy
import numpy as np
import plain_model
import pytest
from agreement import assert_optimal, every_backend
from places import DATA
from random_scenarios import random_fleet

import uavfl
from uavfl.extend import Model, constant, part
from uavfl.model.assignments import rules, with_assignment
from uavfl.solving.association import choice, programme, trials
from uavfl.solving.association.routes import Routes
from uavfl.solving.driver import numerics

with (DATA / "fleets" / "expected.csv").open() as lines:
    EXPECTED = {row["scenario"]: row for row in csv.DictReader(lines)}
QUICK = {"search.budget": 12}


def case(name, overrides=None):
    return uavfl.load(DATA / "fleets" / f"{name}.toml", overrides)


def assert_valid(scenario, result):
    assert_optimal(scenario, result, result.objective)


@every_backend
@pytest.mark.parametrize(("name", "count"), [("tiny-pair", 64), ("tiny-tour", 90)])
def test_every_assignment_is_tried_where_they_are_few(name, count, backend):
    scenario = case(name)
    result = uavfl.solve(scenario, backend)
    assert_optimal(scenario, result, float(EXPECTED[name]["objective"]))
    assert (result.backend, result.search.exhaustive) == (backend, True)
    assert result.message == f"local optimum, best of all {count} assignments"


@pytest.mark.parametrize("name", ["fairest", "fastest", "shared-pair", "three-hover", "tour", "four-tdma", "survey"])
def test_the_search_reaches_the_best_known(name):
    scenario = case(name)
    result = uavfl.solve(scenario)
    assert_valid(scenario, result)
    assert result.objective <= float(EXPECTED[name]["objective"]) * 1.002
    assert result.objective <= float(EXPECTED[name]["peer"]) * (1 + 1e-6)
    assert not result.search.exhaustive and result.search.objective[-1] == result.objective


def test_a_short_search_of_two_tours_beats_the_usual_method():
    scenario = case("two-tours", {"search.budget": 150})
    result = uavfl.solve(scenario)
    assert_valid(scenario, result)
    assert result.objective < float(EXPECTED["two-tours"]["peer"])


@pytest.mark.parametrize("seed", range(100, 108))
def test_random_fleets_keep_the_plain_equations(seed):
    scenario = uavfl.load(random_fleet(seed, max_devices=6, max_slots=3), QUICK)
    assert_valid(scenario, uavfl.solve_many([scenario])[0])


@pytest.mark.parametrize("access", ["tdma", "shared"])
def test_each_uav_waits_only_for_its_own_broadcast(access):
    options = {"radio.access": access, "radio.downlink": "broadcast", "deadline.total": "40 min"}
    scenario = case("three-hover", options | QUICK)
    result = uavfl.solve(scenario)
    assert_valid(scenario, result)
    assert plain_model.judge(replace(scenario, objective=replace(scenario.objective, minimise="time")), result.plan)[
        0
    ] == pytest.approx(result.outcome.times.elapsed_s)


@every_backend
def test_separation_holds_along_legs_that_would_cross(backend):
    ends = {"uav.start": [["0 m", "900 m"], ["0 m", "1100 m"]], "uav.end": [["2 km", "1100 m"], ["2 km", "900 m"]]}
    options = {"uav.slots": 2, "uav.max_step": "900 m", "uav.separation": "150 m", "uav.altitude": "60 m"}
    scenario = case("tiny-pair", ends | options | QUICK)
    result = uavfl.solve(scenario, backend)
    assert_valid(scenario, result)
    assert "uav.separation" in result.binding
    free = uavfl.solve(uavfl.load(scenario, {"uav.separation": None}))
    [violation] = uavfl.verify(scenario, free).violations
    assert violation.key == "uav.separation" and violation.value < 150


def test_one_uav_may_have_no_slack_while_another_has():
    ends = {"uav.start": [["0 m", "0 m"], ["1 km", "1 km"]], "uav.end": ["1500 m", "0 m"]}
    scenario = case("tiny-pair", ends | {"uav.slots": 2, "uav.max_step": "500 m"} | QUICK)
    result = uavfl.solve(scenario)
    assert_valid(scenario, result)
    assert result.plan.uav_m[:, 0, :2] == pytest.approx(np.array([[500, 0], [1000, 0]]))


def test_the_listing_of_assignments_misses_none():
    scenario = case("tiny-tour", {"devices.file": None, "devices.count": 3, "devices.data": "1 MB", "uav.count": 2})
    scenario = uavfl.load(scenario, {"uav.slots": 2, "devices.uav": [0, 2, 0]})
    grids = (np.reshape(cells, (2, 3)) for cells in product(range(3), repeat=6))
    allowed = {grid.tobytes() for grid in grids if all(rule.holds for rule in rules(scenario, grid))}
    assert {one.tobytes() for one in programme.every_assignment(scenario, 1000)} == allowed
    assert programme.every_assignment(scenario, len(allowed) - 1) is None
    for seed in range(5):
        cost = np.random.default_rng(seed).random((2, 2, 3))

        def total(served_by, cost=cost):
            return sum(cost[s, served_by[s, k] - 1, k] for s, k in zip(*served_by.nonzero(), strict=True))

        least = min(map(total, programme.every_assignment(scenario, 1000)))
        assert total(programme.Programme(scenario).cheapest(cost)) == pytest.approx(least)


def schedule(devices, slots, per_round, least):
    keys = {"devices.file": None, "devices.count": devices, "devices.data": "1 MB", "uav.slots": slots}
    return case("tiny-tour", keys | {"learning.devices_per_round": per_round, "learning.min_slots": least})


@pytest.mark.parametrize("sizes", [(4, 3, 2, 1), (4, 3, 3, 2), (3, 4, 1, 1), (3, 4, 2, 2), (5, 2, 2, 0)])
def test_the_listing_of_schedules_misses_none(sizes):
    devices, slots, per_round, least = sizes
    rows = [row for row in product((0, 1), repeat=devices) if sum(row) == per_round]
    allowed = [grid for grid in map(np.array, product(rows, repeat=slots)) if grid.sum(axis=0).min() >= least]
    listed = programme.every_assignment(schedule(*sizes), 1000)
    assert sorted(one.tolist() for one in listed) == sorted(one.tolist() for one in allowed)


@pytest.mark.parametrize("sizes", [(100, 100, 1, 1), (20, 10, 2, 1)])
def test_the_listing_gives_up_on_many_schedules_whatever_the_budget(sizes):
    assert programme.every_assignment(schedule(*sizes), 10**9) is None


def test_a_schedule_with_fewer_rounds_than_slots_says_so():
    counts = {"learning.local_factor": None, "learning.round_factor": None, "learning.local_iterations": 3}
    for rounds, is_said in ((2, True), (3, False)):
        result = uavfl.solve(case("tiny-tour", counts | QUICK | {"learning.rounds": rounds, "uav.slots": 3}))
        assert any("some slots hold no round" in check for check in result.checks) == is_said


def test_the_rounds_of_a_users_law_are_set_against_the_slots():
    class TwoRounds(Model):
        @part
        def rounds(self):
            return constant(2)

    counts = {"learning.round_factor": 10, "learning.eta": 0.5, "uav.slots": 3}
    with pytest.warns(uavfl.CheckWarning, match="only 2 rounds"):
        uavfl.solve(uavfl.load(case("tiny-tour", counts | QUICK), model=TwoRounds))


def test_an_assignment_leaves_highs_free_to_use_any_number_of_threads():
    def users_status(threads):
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", threads)
        highs.addVar(0, 1)
        return highs.run()

    def in_turn():
        for threads in (3, 2):
            assert programme.Programme(scenario).cheapest(cost).sum(axis=0).tolist() == [1] * 4
            assert users_status(threads) == highspy.HighsStatus.kOk

    scenario, cost = schedule(4, 2, 2, 1), np.tile([1.0, 2, 3, 4], (2, 1, 1))
    with ThreadPoolExecutor(1) as fresh:  # Each thread has a pool of its own.
        fresh.submit(in_turn).result()


def test_uavs_on_one_straight_line_part_in_height():
    line = {"uav.start": ["0 m", "0 m"], "uav.end": ["1500 m", "0 m"], "uav.slots": 2, "uav.max_step": "500 m"}
    scenario = case("tiny-pair", line | {"uav.separation": "50 m", "search.budget": 2})
    result = uavfl.solve(scenario)
    assert_valid(scenario, result)
    assert np.ptp(result.plan.uav_m[..., 2], axis=1).min() >= 50 * (1 - 1e-6)


def test_a_wide_separation_is_solved_from_several_formations():
    places = {
        "devices.file": None,
        "devices.x": ["1341 m", "1610 m", "45 m", "1615 m"],
        "devices.y": ["937 m", "1030 m", "1260 m", "571 m"],
        "devices.data": "0.5 MB",
        "radio.access": "fdma",
    }
    scenario = case("tiny-pair", places | {"uav.count": 3, "uav.separation": "1705 m"})
    rng = np.random.default_rng(0)
    starts = [
        trials.Move(served_by, rng.uniform((0, 0, 60), (2000, 2000, 61), (1, 3, 3)))
        for served_by in programme.every_assignment(scenario, 100) * 8
    ]
    with numerics():
        least = min(trial.score for trial in trials.Trials(scenario).solve(starts))
    assert uavfl.solve(scenario).objective <= np.exp(least) * 1.001


def test_the_search_is_seeded_and_keeps_to_a_stated_budget():
    first, again, other = (uavfl.solve(case("tour", {"search.budget": 30, "search.seed": seed})) for seed in (0, 0, 1))
    assert first.plan.served_by.tolist() == again.plan.served_by.tolist() != other.plan.served_by.tolist()
    assert first.search.budget == 30 <= first.search.solves < 70


def test_ctrl_c_gives_the_best_plan_so_far_but_stops_a_batch(monkeypatch):
    solve, calls = trials.Trials.solve, []

    def interrupted(self, *moves, **options):
        calls.append(1)
        if len(calls) % 3 == 0:
            raise KeyboardInterrupt
        return solve(self, *moves, **options)

    monkeypatch.setattr(trials.Trials, "solve", interrupted)
    result = uavfl.solve(case("tour"))
    assert_valid(case("tour"), result)
    assert result.search.interrupted and "interrupted" in result.message
    with pytest.raises(KeyboardInterrupt):
        uavfl.solve_many([case("tour")])


def test_ctrl_c_between_the_stages_keeps_the_plan(monkeypatch):
    real = choice.Screening

    def once(*arguments):
        monkeypatch.setattr(choice, "Screening", real)
        raise KeyboardInterrupt

    monkeypatch.setattr(choice, "Screening", once)
    scenario = case("tiny-pair", QUICK)
    result = uavfl.solve(scenario)
    assert_valid(scenario, result)
    assert result.search.interrupted


def test_a_start_keeps_its_assignment_if_the_rules_allow():
    scenario = case("tiny-tour")
    plan = uavfl.solve(uavfl.load(scenario, {"search.method": "round-robin"})).plan
    assert plan.served_by.tolist() == np.eye(3, dtype=int).repeat(2, axis=1).tolist()
    assert uavfl.solve(scenario, start=plan).plan.served_by.tolist() == plan.served_by.tolist()
    more = uavfl.load(scenario, {"learning.devices_per_round": 4})
    assert_valid(more, uavfl.solve(more, start=plan))


def test_the_baselines_do_what_they_say():
    results = {name: uavfl.solve(case("four-tdma", {"search.method": name})) for name in ("nearest-uav", "alternate")}
    plan, positions = results["nearest-uav"].plan, case("four-tdma").devices.position
    assert (np.linalg.norm(plan.uav_m[0, :, None] - positions, axis=2).argmin(axis=0) + 1 == plan.served_by).all()
    assert np.bincount(results["alternate"].plan.served_by[0]).tolist() == [0, 10, 10, 10, 10]
    drawn = [uavfl.solve(case("tour", {"search.method": "random-schedule", "search.seed": seed})) for seed in (1, 2)]
    assert drawn[0].plan.served_by.tolist() != drawn[1].plan.served_by.tolist()
    assert_valid(case("tour"), drawn[0])


def test_a_tight_deadline_is_met_by_the_one_assignment_that_can_and_the_remedy_works():
    least = uavfl.solve(case("tiny-pair", {"objective.minimise": "time"})).objective
    tight = case("tiny-pair", {"deadline.total": f"{least * 1.001} s"})
    assert_valid(tight, uavfl.solve(tight))
    [result] = uavfl.solve_many([case("tiny-pair", {"deadline.total": f"{least * 0.99} s"})])
    assert result.status == "infeasible" and "best of all 64 assignments" in result.message
    assert result.remedies["deadline.total"] == pytest.approx(least, rel=1e-3)


def test_sensitivities_hold_for_the_assignment():
    result = uavfl.solve(case("tiny-tour"))
    wider = with_assignment(case("tiny-tour", {"radio.bandwidth": "1.001 MHz"}), result.plan.served_by)
    measured = np.log(uavfl.solve(wider).objective / result.objective) / np.log(1.001)
    assert result.sensitivities["radio.bandwidth"] == pytest.approx(measured, rel=5e-3)


@pytest.mark.parametrize("others", [[], [["900 m", "300 m"]]])
def test_uavs_on_one_line_at_one_altitude_cannot_keep_apart(others):
    line = {"uav.start": [["0 m", "0 m"]] * 2 + others, "uav.count": 2 + len(others), "uav.end": ["1500 m", "0 m"]}
    line |= {"uav.slots": 2, "uav.max_step": "500 m", "uav.altitude": "60 m", "search.budget": 2}
    [result] = uavfl.solve_many([case("tiny-pair", line | {"uav.separation": "50 m"})])
    assert result.status == "infeasible" and "uav.separation" in result.conflicts


def test_straight_lines_that_lie_apart_are_no_conflict():
    ends = {"uav.start": [["0 m", "0 m"], ["0 m", "60 m"]], "uav.end": [["1500 m", "0 m"], ["1500 m", "60 m"]]}
    line = {"uav.slots": 2, "uav.max_step": "500 m", "uav.altitude": "60 m", "search.budget": 2}
    scenario = case("tiny-pair", ends | line | {"uav.separation": "60 m"})
    assert_valid(scenario, uavfl.solve(scenario))


def test_a_trade_passes_one_waypoint_each_way():
    scenario, rng = case("two-tours"), np.random.default_rng(0)
    routes = Routes(scenario, rng)
    for _ in range(10):
        before = rng.uniform(60, 120, (8, 2, 3))
        after = routes.traded(trials.Trial(scenario, None, before.copy(), 0, None))
        assert sorted(after.reshape(-1, 3).tolist()) == sorted(before.reshape(-1, 3).tolist())
        assert np.isin(after[:, 0, 0], before[:, 1, 0]).sum() == 1
