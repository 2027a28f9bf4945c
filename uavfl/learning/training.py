"""`train`, and what it gives back."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from os import PathLike, fspath
from typing import Any

import numpy as np

from ..scenario import Scenario, load
from ..scenario.checks import warn_of
from ..twin.simulation import check_settings
from ..util import records
from ..util.arrays import Flags, Floats, Indices
from ..util.errors import BadInput
from ..util.messages import check_between, located, suggestion
from ..util.text import counted
from .charging import Charges, plan_charges
from .fedavg import FedAvg, clients_for, data_for, each_way, fewest_clients
from .flights import Flown, Sortie
from .network import Singles
from .settings import Settings
from .sizing import byte_checks, device_sizes, flown_size_checks, hidden_layers, sample_checks
from .target import Target, TargetSearch, with_trial

LAST_ROUNDS = 5

Progress = Callable[[int, int], object]


@dataclass(frozen=True, eq=False)
class History:
    """One entry per round, measured on the shared model after it."""

    accuracy: Floats
    attack_success: Floats
    training_loss: Floats
    took_part: tuple[tuple[int, ...], ...]
    excluded: tuple[tuple[int, ...], ...]
    """Clients count from 0."""
    upload_bytes: Floats
    download_bytes: Floats
    """What each client that took part sent and received."""
    training_cpu_s: Floats
    """Local training, summed over the clients."""
    zkfed_cpu_s: dict[str, Floats]
    """By step of the protocol, summed over the parties. Empty where zkFed did not run."""
    zkfed_bytes: dict[str, Floats]
    """The size of one message of each kind."""
    proof_check_s: Floats
    """The part of one client's verification that checks the proof. Empty where zkFed did not run."""

    @property
    def mean_bytes(self) -> tuple[float, float] | None:
        """The upload and the download, over all the updates that were sent. None if there were none."""
        updates = np.array([len(present) for present in self.took_part]) * (self.upload_bytes > 0)
        if not updates.any():
            return None
        return float(updates @ self.upload_bytes / updates.sum()), float(updates @ self.download_bytes / updates.sum())


@dataclass(frozen=True, eq=False)
class Training:
    settings: Settings
    data_name: str
    client_samples: Indices
    test_samples: int
    attacker: int | None
    history: History
    charges: Charges | None
    """Where a scenario was given."""
    checks: tuple[str, ...]
    """Those of the scenario's plan, and wherever the training differs from what was charged."""
    model: Singles = field(metadata=records.UNSAVED)
    """Layer by layer: the weights, with a row for each input, and then the biases."""
    target: Target | None = field(default=None, metadata=records.OPTIONAL)
    twin: Flown | None = field(default=None, metadata=records.OPTIONAL)

    @property
    def accuracy(self) -> float:
        """Of the final model on the test set, as a fraction."""
        return float(self.history.accuracy[-1])

    @property
    def mean_accuracy(self) -> float:
        """The same, averaged over the last five rounds."""
        return float(self.history.accuracy[-LAST_ROUNDS:].mean())

    @property
    def attack_success(self) -> float:
        """The share of the flipped class that is given the attacker's label, likewise. Also without an attack."""
        return float(self.history.attack_success[-LAST_ROUNDS:].mean())

    @property
    def poisoned(self) -> int:
        """How many poisoned updates the attacker sent."""
        return sum(self.attacker in present for present in self.history.took_part[self.settings.attack_from - 1 :])

    @property
    def poisoned_excluded(self) -> int:
        """How many of the attacker's poisoned updates were left out."""
        return sum(self.attacker in excluded for excluded in self.history.excluded[self.settings.attack_from - 1 :])

    def to_dict(self) -> dict[str, Any]:
        """Everything but the model."""
        headline = {name: getattr(self, name) for name in ("accuracy", "mean_accuracy", "attack_success")}
        return dict(records.encode(headline | {"parameters": self.model.size}) | records.encode(self))

    def __repr__(self) -> str:
        success = "" if math.isnan(self.attack_success) else f", attack success {self.attack_success:.1%}"
        return f"<Training on {self.data_name}, {self.settings.mode}: accuracy {self.accuracy:.1%}{success}>"


def train(
    data: str | PathLike[str] = "mnist-5k",
    *,
    scenario: Scenario | str | PathLike[str] | None = None,
    target_accuracy: float | None = None,
    twin: bool = False,
    deviation: float | None = None,
    faults: str | Sequence[str] | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Training:
    """Train a network by federated averaging. Without a scenario, it has about 235,000 parameters.

    Parameters
    ----------
    data
        "mnist-5k", "fashion-mnist" or a folder of IDX files.
    scenario
        It sets the clients, their samples and the size of the network. Its best plan in whole numbers sets the rounds,
        the local epochs and who takes part, and pays for each round.
    target_accuracy
        Measure the rounds that this test accuracy takes, and follow the plan of least energy that has them.
    twin
        Fly the simulated mission with the twin, train the devices that took part, and charge what was really spent.
    deviation, faults
        Of that mission, as in `uavfl.simulate`.
    progress
        Called after each round with the rounds done and the rounds in all. The second is 0 while it is not known.
    options
        The fields of `uavfl.learning.Settings`, such as rounds, seed, split, mode, proof and attack.

    Raises
    ------
    BadInput
        For a wrong option, missing data, a missing extra, training that diverges, or a target that it never reaches.
    Infeasible, SolverFailed
        If the scenario has no plan.
    """
    settings = settings_from(data, options)
    world: dict[str, Any] = {
        name: value for name, value in (("deviation", deviation), ("faults", faults)) if value is not None
    }
    if world and not twin:
        raise BadInput(f"{next(iter(world))} belongs to the simulated mission, so it needs the option twin")
    check_settings(**world)
    if target_accuracy is not None:
        with located("a fraction is needed, such as 0.85 for 85%"):
            check_between("target_accuracy", target_accuracy, 0, 1)
    if scenario is not None:
        if fixed := [name for name in ("rounds", "clients", "local_epochs") if name in options]:
            raise BadInput(f"the scenario's plan sets {fixed[0]}; change the scenario in its place")
        flown = world if twin else None
        run = _on_scenario(load(scenario), settings, "hidden" in options, target_accuracy, flown, progress)
    elif twin or target_accuracy is not None:
        raise BadInput(f"the option {'twin' if twin else 'target_accuracy'} needs a scenario")
    else:
        dataset = data_for(settings)
        run = _trained(FedAvg(settings, dataset, clients_for(settings, dataset)), None, False, progress)
    if run.attacker is not None and settings.attack_from > run.settings.rounds:
        late = f"it starts in round {settings.attack_from}, and the run ends with round {run.settings.rounds}"
        warnings.warn(f"the attack never happens: {late}", stacklevel=2)
    warn_of(run.checks)
    return run


def _on_scenario(
    scenario: Scenario,
    settings: Settings,
    keeps_network: bool,
    accuracy: float | None,
    world: dict[str, Any] | None,
    progress: Progress | None,
) -> Training:
    """`world` has the options of the simulated mission, if one is flown."""
    data = data_for(settings)
    with located(scenario.name):
        if scenario.devices_per_round < (fewest := fewest_clients(settings)):
            few = f"a round has {counted(scenario.devices_per_round, 'device')}"
            raise BadInput(f"the mode {settings.mode} needs at least {fewest} clients, but {few}")
        hidden = settings.hidden if keeps_network else hidden_layers(scenario, data)
        settings = replace(settings, clients=scenario.devices.count, hidden=hidden)
    sizes = device_sizes(scenario, data, settings.samples)
    clients, target, sortie = clients_for(settings, data, sizes), None, None
    message_bytes = FedAvg(settings, data, clients).message_bytes
    message_bytes(scenario.devices_per_round)  # zkFed refuses too many clients now, and not after the solve.
    if accuracy is not None:
        target = TargetSearch(accuracy, scenario, settings, sizes, world is not None, progress).best()
        best = target.predicted
        scenario = with_trial(scenario, best.devices_per_round, best.local_iterations, best.rounds)
    fly = partial(Sortie, scenario, seed=settings.seed, compared=not settings.uses_zkfed, options=world or {})
    if world is not None:
        sortie = fly(message_bytes(scenario.devices_per_round))
    charges = sortie.charges if sortie else target.predicted.plan if target else plan_charges(scenario)
    assert isinstance(charges, Charges)
    with located(scenario.name):
        settings = replace(settings, rounds=len(charges.energy_j), local_epochs=charges.local_iterations)
    fedavg = FedAvg(settings, data, clients)
    run = replace(_trained(fedavg, charges.took_part, scenario.schedule is not None, progress), target=target)
    if sortie:
        if (sent := run.history.mean_bytes) and any(_byte_checks(run, charges)):
            sortie = sortie.or_else(partial(fly, sent))  # zkFed has used longer entries than were foreseen.
        run, charges = replace(run, twin=sortie.compare(run.history.accuracy, fedavg.accuracies)), sortie.charges
    checks = *charges.checks, *sample_checks(scenario, data, sizes, settings), *_byte_checks(run, charges)
    of_flight = (*flown_size_checks(scenario, run.model.nbytes), *_lost_round_checks(run)) if sortie else ()
    return replace(run, charges=charges, checks=(*checks, *of_flight))


def _byte_checks(run: Training, charges: Charges) -> Iterator[str]:
    if sent := run.history.mean_bytes:
        sender = "zkFed" if run.settings.uses_zkfed else f"this network of {run.model.size:,} float32 parameters"
        yield from byte_checks((charges.upload_bytes, charges.download_bytes), sent, sender)


def _lost_round_checks(run: Training) -> Iterator[str]:
    fewest = fewest_clients(run.settings)
    if lost := sum(0 < len(present) < fewest for present in run.history.took_part):
        yield (
            f"mode: {counted(lost, 'round')} had fewer than the {fewest} devices that {run.settings.mode} needs, "
            "so their work is charged but left the model unchanged"
        )


def settings_from(data: str | PathLike[str], options: dict[str, Any]) -> Settings:
    known = [item.name for item in fields(Settings)]
    for name in options:
        if name not in known:
            raise BadInput(f"{name} is not an option of training; {suggestion(name, known)}")
    if not isinstance(data, str | PathLike):
        raise BadInput(f"data: expected a name or a folder, got {type(data).__name__}")
    return Settings(fspath(data), **options)


def _trained(run: FedAvg, took_part: Flags | None, scheduled: bool, progress: Progress | None) -> Training:
    scores, steps, sent = [], [], []
    for number, step in enumerate(run.rounds(took_part, scheduled), 1):
        scores.append(run.score(step.model))
        plain = step.model.nbytes * (len(step.took_part) > len(step.excluded))
        sent.append(each_way(step.report.bytes_sent) if step.report else (plain, plain))
        # Only the costs are kept.
        steps.append(
            replace(step, model=step.model[:0].copy(), report=step.report and replace(step.report, update=None))
        )
        if progress:
            progress(number, run.settings.rounds)
    accuracy, success, loss = np.transpose(scores)
    upload, download = np.array(sent, float).T
    reports = [step.report for step in steps] if run.settings.uses_zkfed else []
    history = History(
        accuracy,
        success,
        loss,
        tuple(step.took_part for step in steps),
        tuple(step.excluded for step in steps),
        upload,
        download,
        np.array([step.training_s for step in steps]),
        _columns([report.cpu_seconds if report else {} for report in reports]),
        _columns([report.bytes_sent if report else {} for report in reports]),
        np.array([report.proof_check_s if report else 0.0 for report in reports]),
    )
    return Training(
        run.settings, run.data.name, run.sizes, len(run.data.test), run.attacker, history, None, (), step.model
    )


def _columns(rows: Sequence[dict[str, Any]]) -> dict[str, Floats]:
    """A step that a round did not take counts as 0."""
    return {name: np.array([row.get(name, 0) for row in rows]) for name in max(rows, key=len, default={})}
