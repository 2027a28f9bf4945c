"""FedAvg, the attacks, the screen and zkFed, on real digits."""

import json
from functools import partial

import numpy as np
import pytest
from command_line import run

import uavfl
from uavfl.learning import Settings, al_zami
from uavfl.learning.al_zami import learning_figures
from uavfl.learning.fedavg import FedAvg, clients_for, data_for
from uavfl.learning.network import Network, cross_entropy
from uavfl.learning.screen import Screen

SCREEN = {"mode": "screened", "proof": "none"}


def fedavg(settings, sizes=None):
    data = data_for(settings)
    return FedAvg(settings, data, clients_for(settings, data, sizes))


def test_a_step_follows_the_gradient_of_the_loss():
    random, network = np.random.default_rng(0), Network(6, 3)
    model, images, labels = network.initial(random).astype(float), random.random((8, 6)), random.integers(3, size=8)
    gradient = (model - network.descend(model, [(images, labels)], 0.5)) / 0.5
    for direction in random.normal(size=(3, network.size)):
        above, below = (cross_entropy(network.logits(model + h * direction, images), labels) for h in (1e-8, -1e-8))
        assert gradient @ direction == pytest.approx((above - below) / 2e-8, rel=1e-4)


def test_clients_count_by_their_samples(digits):
    """With one full batch each, FedAvg is one step of gradient descent on all the samples."""
    federation = fedavg(Settings(digits, rounds=1, clients=3, local_epochs=1), np.array([30, 2, 11]))
    first = federation.network.initial(np.random.default_rng([0, 2]))
    pooled = map(np.concatenate, zip(*((own.images(), own.labels) for own in federation.clients), strict=True))
    [step] = federation.rounds()
    assert step.model == pytest.approx(federation.network.descend(first, [tuple(pooled)], 0.1), abs=1e-6)


def test_the_command_learns_mnist_and_reports_the_final_accuracy(tmp_path):
    done = run("train", "--rounds", 7, "--seed", 1, "--json", "--out", tmp_path / "run.json")
    found = json.loads(done.stdout)
    assert found == json.loads((tmp_path / "run.json").read_text())
    assert (done.exit_code, found["parameters"]) == (0, 235_146)
    assert 0.85 < found["accuracy"] == found["history"]["accuracy"][-1]
    assert found["mean_accuracy"] == pytest.approx(np.mean(found["history"]["accuracy"][2:]))
    assert 0.05 > found["attack_success"] == pytest.approx(np.mean(found["history"]["attack_success"][2:]))


@pytest.mark.parametrize(("split", "flip", "start"), [("iid", (2, 7), 9), ("non-iid", (6, 1), 5)])
def test_the_screen_stops_an_attack_that_works_without_it(digits, split, flip, start):
    options = {"rounds": 14, "seed": 11, "split": split, "flip": flip, "attack_from": start}
    assert uavfl.train(digits, attack="boosted-flip", **options).attack_success > 0.3
    for attack in ("flip", "boosted-flip"):
        screened = uavfl.train(digits, attack=attack, **options, **SCREEN)
        assert screened.attack_success < 0.05
        assert screened.history.excluded == ((),) * (start - 1) + ((screened.attacker,),) * (15 - start)


def test_on_clean_skewed_data_the_screen_changes_nothing(digits):
    options = {"rounds": 10, "seed": 12, "split": "non-iid"}
    assert np.array_equal(uavfl.train(digits, **options).model, uavfl.train(digits, **options, **SCREEN).model)


def test_the_screen_excludes_the_worst_and_only_a_minority(digits):
    federation = fedavg(Settings(digits, rounds=2))
    before, after = (step.model for step in federation.rounds())
    screen = Screen(federation.network, federation.data.screening, np.full(7, 20))
    honest = after - before
    assert screen.exclude(before, dict(enumerate(honest * scale for scale in (1, 1, 9, 1, 1, 1, 1)))) == [2]
    assert screen.exclude(before, {1: honest, 3: 9 * honest, 6: honest}) == [3]
    noise = np.random.default_rng(0).normal(size=honest.shape) * honest.std()
    assert screen.exclude(
        before, dict(enumerate([honest, honest, honest, honest, 4 * noise, 1e30 * noise, honest]))
    ) == [4, 5]
    assert len(screen.exclude(after, dict.fromkeys(range(7), -9 * honest))) == 3


@pytest.mark.parametrize(("mode", "alone"), [("private", {}), ("screened", SCREEN)])
def test_the_protocol_only_rounds_the_updates(digits, mode, alone):
    options = {"rounds": 1, "clients": 4, "attack": "boosted-flip", "attack_from": 1, "hidden": (64, 32)}
    secure, bare = uavfl.train(digits, mode=mode, proof="direct", **options), uavfl.train(digits, **alone, **options)
    assert 0 < np.abs(secure.model - bare.model).max() < 1e-4
    assert secure.history.excluded == bare.history.excluded == (((secure.attacker,) if alone else ()),)
    assert secure.history.zkfed_bytes["upload"][0] < secure.model.nbytes


def test_the_summary_and_the_plot_of_an_attacked_run(digits, tmp_path):
    attack = "--attack", "boosted-flip", "--attack-from", 2, "--plot", tmp_path / "run.svg"
    done = run("train", "--data", digits, "--rounds", 3, "--mode", "screened", "--proof", "none", *attack)
    assert "screened, no cryptography" in done.stdout
    assert "2 of 2 poisoned updates, 0 of 13 honest updates" in done.stdout
    assert "Attack success (%)" in (tmp_path / "run.svg").read_text()
    with pytest.warns(UserWarning, match="the attack never happens"):
        uavfl.train(digits, rounds=1, clients=1, attack="flip")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--rounds 0", "rounds: expected a whole number from 1"),
        ("--seed -1", "seed: expected"),
        ("--mode secret", "expected plain, private or screened"),
        ("--clients 900 --samples 4", "need 3,600 samples, but there are 3,500"),
        ("--attack flip --flip 2 11", "two of the classes"),
        ("--flip 2 2", "two different classes"),
        ("--learning-rate nan", "learning_rate: expected"),
        ("--learning-rate 99", "training diverged in round"),
        ("--mode private --proof none", "needs the proof"),
        ("--mode private --clients 2", "at least 3 clients"),
        ("--mode screened --clients 2", "honest majority"),
        ("--scenario farm --rounds 3", "the scenario's plan sets rounds"),
        ("--target-accuracy 0.8", "target_accuracy needs a scenario"),
        ("--scenario farm --target-accuracy 85", "such as 0.85"),
        ("--twin", "twin needs a scenario"),
        ("--scenario farm --deviation 0.2", "needs the option twin"),
        ("--hidden 0 5", "hidden: expected"),
        ("--hidden 4096 4096 --clients 30", "use narrower layers"),
        ("--set a=1", "--set needs --scenario"),
        ("--mu 1", "need --fit-factors"),
        ("--fit-factors --mode private", "mode plays no part"),
        ("--fit-factors --eta 0.5", "at least 3 different values"),
        ("--fit-factors --eta 1", "eta: expected"),
    ],
)
def test_bad_options_are_refused_with_their_cause(arguments, message):
    done = run("train", *arguments.split())
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_papers_figures_come_from_the_runs(digits, monkeypatch):
    monkeypatch.setattr(al_zami, "train", small := partial(uavfl.train, hidden=(64, 32)))
    found = learning_figures(2, mnist=digits, fashion=digits, proof="direct", seed=3)
    assert list(found.figures) == list(range(8, 15))
    clean = small(digits, rounds=2, seed=3)
    data, figure = found.figures[9]
    assert data[data.run == "no attack"].accuracy.tolist() == clean.history.accuracy.tolist()
    assert figure.axes[0].lines[3].get_ydata() == pytest.approx(100 * clean.history.accuracy)
    assert "flip: zkFed, screened" in set(data.run) - set(found.figures[8].data.run)
    values = found.values
    assert values["mnist.clean.accuracy"] == clean.mean_accuracy > values["mnist.boosted.accuracy"]
    assert values["proof_accepts_poison"] == 1
    assert 0 < values["proof_check_s"] < values["client_verification_s"] < values["cryptography_s"]
    assert values["upload_bytes"] < values["float32_bytes"] == 4 * clean.model.size
