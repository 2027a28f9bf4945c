"""Where training meets the energy model: charging a plan's rounds, and fitting its factors."""

import json
import tomllib

import numpy as np
import pytest
from command_line import run

import uavfl
from uavfl.learning.charging import plan_charges
from uavfl.learning.datasets import load_data
from uavfl.learning.factors import Fit
from uavfl.learning.local_accuracy import LocalLoss, Scheme, solve_locally
from uavfl.learning.sizing import device_sizes
from uavfl.plots import plot_training


def farm(rounds):
    counts = {"rounds": rounds, "local_iterations": 2, "local_factor": None, "round_factor": None}
    return uavfl.load("farm", {f"learning.{key}": value for key, value in counts.items()})


@pytest.mark.parametrize("rounds", [10, 4])
def test_each_round_pays_for_the_slots_that_it_is_flown_in(rounds):
    scenario = farm(rounds)
    charges, result = plan_charges(scenario), uavfl.solve(scenario)
    plan, times, devices = result.plan, result.outcome.times, scenario.devices
    radio = plan.power_w * times.upload_s + plan.downlink_power_w[:, None] * times.download_s
    in_slot = radio.sum(axis=1) + (2 * devices.capacitance * devices.cycles * plan.cpu_hz**2).sum()
    for totals, by_slot in ((charges.energy_j, in_slot), (charges.elapsed_s, times.round_s)):
        by_round = np.repeat(by_slot, rounds).reshape(rounds, 10).mean(axis=1)
        assert np.diff(totals, prepend=0) == pytest.approx(by_round, rel=1e-6)
    assert np.ptp(in_slot) > 0.01 * in_slot.mean()
    assert charges.energy_j[-1] == pytest.approx(result.objective)


@pytest.mark.parametrize("start", [["0 m", "100 m"], None])
def test_a_uav_that_hovers_charges_each_leg_to_the_round_after_it(start):
    path = [["500 m", "500 m", "60 m"], ["900 m", "500 m", "100 m"]]
    changes = {"uav.path": path, "uav.slots": 2, "uav.start": start, "learning.eta": 0.1, "learning.accuracy": 0.1}
    scenario = uavfl.load("orchard", changes)
    charges, result = plan_charges(scenario), uavfl.solve(scenario)
    energy, (first, second), (*take_off, between, landing) = (
        result.outcome.energy,
        result.outcome.times.round_s,
        result.plan.leg_s,
    )
    seconds = np.diff(charges.elapsed_s, prepend=0)
    assert seconds == pytest.approx([sum(take_off) + first, first, first, between + second, second, second + landing])
    spent = sum(energy.by_device.values()).sum() + energy.download_j.sum() + energy.propulsion_j
    assert charges.energy_j[-1] == pytest.approx(spent)
    assert np.diff(charges.energy_j)[[0, 3]] / seconds[[1, 4]] == pytest.approx(168.5, rel=0.02)  # The power to hover


def test_training_flies_the_best_plan_in_whole_numbers(digits):
    best = uavfl.solve(uavfl.load("farm", {"learning.whole": True}))
    trained = uavfl.train(digits, scenario="farm", samples=30, hidden=(16, 8))
    settings, charges = trained.settings, trained.charges
    assert (settings.rounds, settings.local_epochs) == (best.outcome.rounds, best.outcome.local_iterations)
    assert (settings.clients, trained.client_samples.sum()) == (12, 360)
    assert (charges.energy_j[-1], charges.elapsed_s[-1]) == pytest.approx(
        (best.objective, best.outcome.times.elapsed_s)
    )
    for axes, spent in zip(plot_training(trained).axes[1:], (charges.energy_j, charges.elapsed_s), strict=True):
        assert np.array_equal(axes.lines[0].get_data(), (spent, 100 * trained.history.accuracy))


def test_devices_get_their_stated_samples_or_else_a_proportion(digits):
    data, stated = load_data(digits, np.random.default_rng(0)), uavfl.load("farm").devices.cycles / 1.4e6
    assert device_sizes(uavfl.load("farm", {"devices.samples": [*range(300, 312)]}), data).tolist() == [
        *range(300, 312)
    ]
    assert set(device_sizes(uavfl.load("dang-shin", {"devices.data": "4.9 kB"}), data)) == {100}
    sizes = device_sizes(uavfl.load("farm"), data)
    assert sizes.sum() == len(data.pool) < stated.sum()
    assert sizes == pytest.approx(len(data.pool) * stated / stated.sum(), abs=3)
    assert device_sizes(uavfl.load("farm"), data, 1).tolist() == [1] * 12


def test_what_is_trained_is_what_is_charged_or_else_the_checks_give_both(digits):
    small = {"devices.samples": 20, "learning.upload": "20 kB", "learning.download": "20 kB"}
    trained = uavfl.train(digits, scenario=uavfl.load(farm(1), small))
    assert trained.model.nbytes == pytest.approx(20_000, rel=0.001)
    assert (set(trained.client_samples), trained.checks) == ({20}, ())
    with pytest.warns(uavfl.CheckWarning) as caught:
        trained = uavfl.train(digits, scenario=uavfl.load(farm(1), {"learning.upload": "1 kB"}), samples=20)
    samples, upload, download = trained.checks
    assert [str(warning.message) for warning in caught] == [samples, upload, download]
    assert "devices.samples adds up to 9,755" in samples and "train on 240 images" in samples
    assert "learning.upload is charged as 1.0 kB" in upload and "takes 188 kB" in upload
    assert "learning.download is charged as 916 kB" in download


def test_a_scenario_without_a_plan_exits_as_infeasible():
    done = run("train", "--scenario", "al-zami", "--set", "deadline.round=1 s", "--json")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (3, "infeasible")


class Bowl:
    """Half of Σ curvature · q², on which gradient descent has a closed form."""

    curvature, smoothness = np.array([1.0, 0.1]), 1.0

    def __call__(self, model):
        return model @ (self.curvature * model) / 2, self.curvature * model


@pytest.mark.parametrize("eta", [0.9, 0.3, 0.001])
def test_a_device_stops_at_the_first_step_that_reaches_its_local_accuracy(eta):
    pull = np.array([1.0, 2.0])
    move, steps = solve_locally(Bowl(), np.array([3.0, -1.0]), pull, eta)
    gaps = [(pull**2 / Bowl.curvature * (1 - Bowl.curvature) ** (2 * n)).sum() for n in range(99)]
    assert steps == next(n for n, gap in enumerate(gaps) if gap <= eta * gaps[0])
    assert move == pytest.approx(-pull / Bowl.curvature * (1 - (1 - Bowl.curvature) ** steps))


def test_the_scheme_reaches_the_minimum_of_the_pooled_loss():
    random = np.random.default_rng(0)
    labels = np.sort(random.integers(3, size=90))
    features = random.normal(size=(90, 4)) + np.eye(4)[labels]
    losses = [LocalLoss(features[rows], labels[rows], 3, 0.2) for rows in np.arange(90).reshape(3, 30)]
    pooled, best = LocalLoss(features, labels, 3, 0.2), np.zeros(12)
    assert pooled(best)[0] == pytest.approx(np.log(3))
    for _ in range(300):
        best -= pooled(best)[1] / pooled.smoothness
    model, _ = Scheme(losses, mu=0.3).run(0.3, 1e-4)
    assert 1e-5 < (pooled(model)[0] - pooled(best)[0]) / (np.log(3) - pooled(best)[0]) <= 1e-4
    with pytest.raises(uavfl.BadInput, match="diverges"):
        Scheme(losses, mu=3).run(0.01, 1e-4)


def test_a_fit_owns_up_to_its_error():
    law = np.array([1.0, 2, 4])
    exact, poor = Fit.of(law, 3 * law), Fit.of(law, np.array([4, 2, 1]))
    assert (exact.factor, exact.worst_error, exact.r_squared) == pytest.approx((3, 0, 1))
    assert (poor.factor, poor.worst_error, poor.r_squared) == pytest.approx((1, 3, -3))


def test_fitted_factors_are_toml_that_a_scenario_takes(digits, tmp_path):
    quick = "--samples 60 --clients 3 --regularisation 0.01 --global-accuracy 0.01 --eta 0.05 --eta 0.3 --eta 0.6"
    arguments = "train", "--data", digits, "--fit-factors", *quick.split()
    printed = tomllib.loads(run(*arguments, "--plot", tmp_path / "fit.svg").stdout)["learning"]
    found = json.loads(run(*arguments, "--json").stdout)
    assert (np.diff(found["rounds"]["measured"]) > 0).all()
    assert (np.diff(found["local_iterations"]["measured"]) < 0).all()
    learning = uavfl.load("farm", {f"learning.{key}": value for key, value in printed.items()}).learning
    fitted = found["round_factor"], found["local_factor"]
    assert (learning.round_factor, learning.local_factor) == pytest.approx(fitted, rel=0.005)
    assert "off by up to" in (tmp_path / "fit.svg").read_text()
