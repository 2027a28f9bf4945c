"""Federated averaging, round by round, with or without an attacker, a screen and zkFed."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..util.arrays import Flags, Floats, Indices
from ..util.errors import BadInput
from ..util.messages import shown
from ..util.process import one_blas_thread
from .datasets import Data, Samples, even_sizes, load_data, share_out
from .network import HIDDEN, Network, Singles, cross_entropy
from .screen import Screen
from .settings import MAX_HELD, Settings

if TYPE_CHECKING:
    from ..zkfed import Report

BATCH = 32
DEFAULT_STEPS = 20
LOSS_SAMPLES = 2000
_DATA, _SHARES, _MODEL, _BATCHES = range(4)


@dataclass(frozen=True, eq=False)
class Step:
    """What one round left."""

    model: Singles
    took_part: tuple[int, ...]
    excluded: tuple[int, ...]
    training_s: float
    """CPU time of the local training, summed over the clients."""
    report: Report | None
    """zkFed's, where it ran."""


class Score(NamedTuple):
    accuracy: float
    attack_success: float
    """The share of the test images of the flipped class that get the attacker's label. NaN if there are none."""
    training_loss: float
    """Cross-entropy with the true labels, on a fixed draw from the clients' samples."""


def data_for(settings: Settings) -> Data:
    return load_data(settings.data, np.random.default_rng([settings.seed, _DATA]))


def clients_for(settings: Settings, data: Data, sizes: Indices | None = None) -> list[Samples]:
    if sizes is None:
        sizes = even_sizes(data.pool, settings.clients, settings.samples)
    return share_out(data.pool, sizes, settings.split, np.random.default_rng([settings.seed, _SHARES]))


def fewest_clients(settings: Settings) -> int:
    """In a round. Two would learn each other's private update, and leave a screen without a majority."""
    return 1 if settings.mode == "plain" else 3


class FedAvg:
    """Runs that share a seed have the same data, first model and batches, whatever their mode and attack."""

    def __init__(self, settings: Settings, data: Data, clients: list[Samples]) -> None:
        self.settings, self.data, self.clients = settings, data, clients
        self.sizes = np.array([len(client) for client in clients])
        self.network = Network(data.pool.pixels.shape[1], len(data.classes), settings.hidden)
        if settings.hidden != HIDDEN and self.network.size * len(clients) > 1.01 * MAX_HELD:
            held = f"{len(clients):,} updates of {self.network.size:,} parameters"
            raise BadInput(f"hidden: a round holds up to {MAX_HELD:,} parameters, not {held}; use narrower layers")
        if settings.attack != "none" and not all(label in data.classes for label in settings.flip):
            raise BadInput(f"flip: expected two of the classes {shown(data.classes)}, got {shown(settings.flip)}")
        self._source, self._target = (data.classes.index(c) if c in data.classes else -1 for c in settings.flip)
        # The worst case, and never an attacker with nothing to flip.
        richest = int(np.argmax([np.count_nonzero(client.labels == self._source) for client in clients]))
        self.attacker = None if settings.attack == "none" else richest
        epochs = settings.local_epochs
        self.steps = np.full(len(clients), DEFAULT_STEPS) if epochs is None else epochs * -(-self.sizes // BATCH)

    def rounds(self, took_part: Flags | None = None, scheduled: bool = False) -> Iterator[Step]:
        """`took_part` has a row for each round. Unless they are `scheduled`, the clients that it lacks drop out."""
        settings, count = self.settings, len(self.clients)
        if took_part is None:
            took_part = np.broadcast_to(True, (settings.rounds, count))
        model = self.network.initial(np.random.default_rng([settings.seed, _MODEL]))
        screen = Screen(self.network, self.data.screening, self.steps) if settings.mode == "screened" else None
        protocol, excluded = None, list[int]()
        for number, row in enumerate(took_part, 1):
            present = np.flatnonzero(row).tolist()
            if len(present) < fewest_clients(settings):
                yield Step(model, tuple(present), tuple(present), 0.0, None)
                continue
            if settings.uses_zkfed and protocol is None:
                from .aggregation import SecureAverage

                protocol = SecureAverage(settings, self.sizes, present if scheduled else range(count))
            with one_blas_thread():
                start = time.process_time()
                updates = {
                    client: self._update(client, number, model, bool(excluded), len(present)) for client in present
                }
                training_s = time.process_time() - start
                if protocol:
                    report, excluded = protocol.round(
                        model, updates, partial(screen.exclude, model) if screen else None
                    )
                    average = report.update.astype(np.float32)
                else:
                    report, excluded = None, screen.exclude(model, updates) if screen else []
                    average = self._average(updates, excluded)
                model = model + average
            yield Step(model, tuple(present), tuple(excluded), training_s, report)

    def message_bytes(self, clients: int) -> tuple[float, float]:
        """What one of that many clients sends and receives in a round that loses none."""
        if not self.settings.uses_zkfed:
            return 4.0 * self.network.size, 4.0 * self.network.size
        from ..zkfed import LocalRun

        run = LocalRun(np.ones(clients), mode=self.settings.mode, proof=self.settings.proof)
        return each_way(run.message_bytes(np.zeros(self.network.size)))

    @one_blas_thread()
    def accuracy(self, model: Singles) -> float:
        return float(np.mean(self._guesses(model) == self.data.test.labels))

    def accuracies(self, took_part: Flags) -> Floats:
        return np.array([self.accuracy(step.model) for step in self.rounds(took_part)])

    def _guesses(self, model: Singles) -> Indices:
        return np.asarray(self.network.logits(model, self.data.test_images).argmax(axis=1))

    @one_blas_thread()
    def score(self, model: Singles) -> Score:
        seen_images, seen_labels = self._yardsticks
        labels, guesses = self.data.test.labels, self._guesses(model)
        flipped = guesses[labels == self._source]
        success = np.mean(flipped == self._target) if len(flipped) and self._target >= 0 else np.nan
        loss = cross_entropy(self.network.logits(model, seen_images), seen_labels)
        return Score(float(np.mean(guesses == labels)), float(success), loss)

    @cached_property
    def _yardsticks(self) -> tuple[Singles, Indices]:
        seen = [client[:: -(-int(self.sizes.sum()) // LOSS_SAMPLES)] for client in self.clients]
        images, labels = zip(*((part.images(), part.labels) for part in seen), strict=True)
        return np.concatenate(images), np.concatenate(labels)

    def _update(self, client: int, number: int, model: Singles, rebalance: bool, present: int) -> Singles:
        settings, samples = self.settings, self.clients[client]
        attacks = client == self.attacker and number >= settings.attack_from
        if attacks:
            samples = Samples(samples.pixels, np.where(samples.labels == self._source, self._target, samples.labels))
        random = np.random.default_rng([settings.seed, _BATCHES, number, client])
        batches = _batches(samples, int(self.steps[client]), random)
        # An excluded client takes its share of each class with it, and the model would drift from those classes. So
        # after an exclusion, which is public, each client offsets its logits by the log of its own class counts.
        counts = np.bincount(samples.labels, minlength=len(self.data.classes))
        offsets = np.log1p(counts, dtype=np.float32) if rebalance else 0
        with np.errstate(all="ignore"):
            update = self.network.descend(model, batches, settings.learning_rate, offsets)
            update -= model
            if attacks and settings.attack == "boosted-flip":
                # Enough to undo the averaging.
                update *= present
        if not np.isfinite(update).all():
            raise BadInput(f"training diverged in round {number}; try a learning rate below {settings.learning_rate:g}")
        return update

    def _average(self, updates: dict[int, Singles], excluded: list[int]) -> Singles:
        kept = [client for client in updates if client not in excluded]
        average = np.zeros(self.network.size, np.float32)
        for client, share in zip(kept, (self.sizes[kept] / self.sizes[kept].sum()).tolist(), strict=True):
            average += share * updates[client]
        return average


def each_way(sizes: dict[str, int]) -> tuple[float, float]:
    """The bytes that a client sends and receives, from the sizes of zkFed's messages."""
    sent = sum(sizes.get(kind, 0) for kind in ("offer", "upload", "reveal"))
    return sent, sum(sizes.values()) - sent


def _batches(samples: Samples, steps: int, random: np.random.Generator) -> Iterator[tuple[Singles, Indices]]:
    """Shuffled passes over the samples. A pass is cut evenly, as a last batch of one or two would jolt the model."""
    per_pass = -(-len(samples) // BATCH)
    for done in range(0, steps, per_pass):
        order = random.permutation(len(samples))
        for index in range(min(per_pass, steps - done)):
            batch = samples[order[index::per_pass]]
            yield batch.images(), batch.labels
