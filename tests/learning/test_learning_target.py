"""The least energy that reaches a test accuracy."""

import json

import numpy as np
import pytest
from command_line import run
from hamlet import hamlet

import uavfl
from uavfl.learning import target
from uavfl.learning.summary import training_summary
from uavfl.plots import plot_training

QUICK = {"hidden": (24, 12), "learning_rate": 0.3}


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(target, "EPOCHS", (1, 2, 4, 8))


def test_the_cheapest_measured_plan_is_trained_on_a_fresh_seed(digits):
    trained = uavfl.train(digits, scenario=hamlet(), target_accuracy=0.6, seed=7, **QUICK)
    found, best = json.loads(json.dumps(trained.to_dict(), allow_nan=False)), trained.target.predicted
    assert len({trial.local_iterations for trial in trained.target.trials}) >= 3
    assert best.energy_j == min(trial.energy_j or np.inf for trial in trained.target.trials)
    assert found["charges"]["energy_j"][-1] == found["target"]["predicted"]["energy_j"]
    assert len(found["history"]["accuracy"]) == best.rounds and found["accuracy"] >= 0.59
    assert 7 not in trained.target.pilot_seeds

    def pilots(rounds):
        scenario = hamlet({"learning.rounds": rounds, "learning.local_iterations": best.local_iterations})
        return [uavfl.train(digits, scenario=scenario, seed=seed, **QUICK) for seed in trained.target.pilot_seeds]

    curves = np.array([pilot.history.accuracy for pilot in pilots(best.rounds)]).T
    assert best.accuracy == pytest.approx(curves[-1].mean())
    assert [target.Estimate.of(row, 500).assured >= 0.6 for row in curves] == [False] * (best.rounds - 1) + [True]
    assert f"predicted  {best.accuracy:.1%}" in training_summary(trained)
    assert plot_training(trained).axes[0].lines[-1].get_ydata() == [best.energy_j]


def test_a_schedule_is_tried_with_other_numbers_of_devices_and_confirmed_as_solved(digits, monkeypatch):
    monkeypatch.setattr(target, "EPOCHS", (4,))
    scenario = hamlet({"learning.devices_per_round": 3, "search.budget": 3, "deadline.round": "5 s"})
    trained = uavfl.train(digits, scenario=scenario, target_accuracy=0.5, **QUICK)
    best = trained.target.predicted
    assert [trial.devices_per_round for trial in trained.target.trials] == [2, 3, 6]
    assert {len(present) for present in trained.history.took_part} == {best.devices_per_round} != {6}
    chosen = target.with_trial(scenario, best.devices_per_round, 4, best.rounds)
    again = [uavfl.train(digits, scenario=chosen, seed=seed, **QUICK).accuracy for seed in trained.target.pilot_seeds]
    assert best.accuracy == pytest.approx(np.mean(again))


def test_a_target_that_the_network_never_reaches(digits):
    with pytest.raises(uavfl.BadInput, match=r"99.0% is out of reach.*pilot runs rose to"):
        uavfl.train(digits, scenario=hamlet(), target_accuracy=0.99, hidden=(2, 2), learning_rate=0.5)


def test_a_target_that_the_deadline_has_no_room_for(digits, tmp_path, monkeypatch):
    monkeypatch.setattr(target, "EPOCHS", (4,))
    hamlet({"deadline.total": "1 s", "uav.slots": 1, "uav.max_step": None}).save(tmp_path / "late.mat")
    quick = "--target-accuracy", 0.5, "--hidden", 24, 12, "--learning-rate", 0.3
    done = run("train", "--data", digits, "--scenario", tmp_path / "late.mat", *quick, "--json")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (3, "infeasible")
    assert "50.0% is out of reach in this scenario" in done.stderr and "deadline.total" in done.stderr
