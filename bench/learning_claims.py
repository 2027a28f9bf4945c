"""The figures of docs/how-to/training.md: python bench/learning_claims.py STUDY [--seeds 101 102 103]

screen      clean and attacked runs with the screen alone
unscreened  the same attacks on plain FedAvg
limits      an attacker from round 1, and one that flips classes that look alike
crowd       20 clients
secure      plain against private, with the real protocol
target      the whole of --target-accuracy on --scenario, for each of --targets
fresh       the plan for each target, trained on the ten seeds after the pilots'
"""

import argparse
import itertools
import time
import warnings
from dataclasses import replace

import numpy as np

from uavfl import CheckWarning, load, train
from uavfl.learning.fedavg import FedAvg, clients_for, data_for
from uavfl.learning.settings import SPLITS, Settings
from uavfl.learning.target import with_trial

SCREENED = {"mode": "screened", "proof": "none"}
LAST_ROUNDS = 5


def measure(settings, label):
    """Print one row. Only the last rounds are scored, which saves a third of the time. Returns the exclusions."""
    data = data_for(settings)
    run = FedAvg(settings, data, clients_for(settings, data))
    scores, honest, caught, poisoned = [], 0, 0, 0
    for number, step in enumerate(run.rounds(), 1):
        attacking = {run.attacker} if run.attacker is not None and number >= settings.attack_from else set()
        poisoned += len(attacking)
        caught += len(attacking & set(step.excluded))
        honest += len(set(step.excluded) - attacking)
        if number > settings.rounds - LAST_ROUNDS:
            scores.append(run.score(step.model))
    accuracy, success, _ = 100 * np.mean(scores, axis=0)
    print(
        f"{settings.data:13} {settings.split:7} seed {settings.seed:<3} {label:34} accuracy {accuracy:5.2f}  "
        f"attack success {success:5.2f}  poisoned excluded {caught}/{poisoned}  "
        f"honest excluded {honest}/{settings.rounds * settings.clients - poisoned}",
        flush=True,
    )
    return honest + caught


def clean_pair(base, label="clean"):
    # A screen that excludes nobody leaves the plain run, bit for bit.
    if measure(replace(base, **SCREENED), f"{label}, screened"):
        measure(base, f"{label}, plain")


def screen(base):
    clean_pair(base)
    for attack in ("flip", "boosted-flip"):
        measure(replace(base, attack=attack, **SCREENED), f"{attack}, screened")


def unscreened(base):
    for attack in ("flip", "boosted-flip"):
        measure(replace(base, attack=attack), f"{attack}, plain")


def limits(base):
    alike = (4, 9) if base.data == "mnist-5k" else (6, 0)  # Shirt and T-shirt.
    measure(replace(base, flip=alike), f"clean, plain, scored on {alike}")
    for attack in ("flip", "boosted-flip"):
        measure(replace(base, attack=attack, attack_from=1, **SCREENED), f"{attack} from round 1, screened")
        measure(replace(base, attack=attack, flip=alike, **SCREENED), f"{attack} {alike}, screened")


def crowd(base):
    base = replace(base, clients=20)
    clean_pair(base, "20 clients, clean")
    measure(replace(base, attack="boosted-flip", **SCREENED), "20 clients, boosted-flip, screened")


def secure(base):
    measure(base, "plain")
    measure(replace(base, mode="private", proof="direct"), "private")


def target(base, fresh_seeds=0):
    options = {"data": base.data, "split": base.split}
    for accuracy in arguments.targets:
        run = train(scenario=arguments.scenario, target_accuracy=accuracy, seed=base.seed, **options)
        best, first = run.target.predicted, run.target.pilot_seeds[-1] + 1
        chosen = with_trial(load(arguments.scenario), best.devices_per_round, best.local_iterations, best.rounds)
        more = [train(scenario=chosen, seed=seed, **options) for seed in range(first, first + fresh_seeds)]
        print(
            f"{base.data} {base.split} seed {base.seed}, target {accuracy}: {best.rounds} rounds of "
            f"{best.local_iterations} on {best.devices_per_round} devices, {best.energy_j:.3g} J, predicted "
            f"{best.accuracy:.3f}, got {' '.join(f'{one.accuracy:.3f}' for one in (run, *more))}",
            flush=True,
        )


def fresh(base):
    target(base, fresh_seeds=10)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (screen, unscreened, limits, crowd, secure, target, fresh)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101])
    parser.add_argument("--data", nargs="+", default=["mnist-5k", "fashion-mnist"])
    parser.add_argument("--splits", nargs="+", default=SPLITS)
    parser.add_argument("--scenario", default="farm")
    parser.add_argument("--targets", type=float, nargs="+", default=[0.85])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", CheckWarning)
    for name, split, seed in itertools.product(arguments.data, arguments.splits, arguments.seeds):
        studies[arguments.study](Settings(name, split=split, seed=seed))
    print(f"{time.process_time():.0f} CPU-seconds")
