"""Find poisoned updates with a small clean sample. It is told neither the attack's classes nor its start.

Accuracy cannot tell a label flipper from an honest client that lacks a class: both models get that class wrong. But
the honest one only shifts its outputs, so its output for b is still far higher on real b's than on a's. A client
that teaches "a is b" closes that gap. The screen measures the gap, the *separation*, for every pair of classes.
"""

from collections import deque
from collections.abc import Mapping

import numpy as np

from ..util.arrays import Floats, Indices
from .datasets import Samples
from .network import Network, Singles, log_softmax

# Chosen on the seeds 0 to 4. The figures in the docs are from others.
LOST_SEPARATION = 0.33
LOST_AGAIN = 0.22  # For the same pair in the round after an exclusion.
CLEAR_HARM = 0.05
SLIGHT_HARM = 0.01
NOISE_LOG_ODDS = 6.0  # Keeps a pair that was never well separated from losing a large share by chance.
NORM_RATIO = 3.0
REMEMBERED_ROUNDS = 5


class Screen:
    """For one run, as it remembers each client. `steps` has the gradient steps that each takes in a round."""

    def __init__(self, network: Network, clean: Samples, steps: Indices) -> None:
        self._network = network
        self._images, self._labels = clean.images(), clean.labels
        members = clean.labels == np.arange(clean.labels.max() + 1)[:, None]
        self._class_means = members / members.sum(axis=1, keepdims=True)
        self._usual_norms = np.sqrt(np.maximum(steps / np.median(steps), 1))
        self._accepted: list[deque[Floats]] = [deque(maxlen=REMEMBERED_ROUNDS) for _ in steps]
        self._accused: dict[int, int] = {}

    @np.errstate(all="ignore")  # An update that overflows the network is the most suspect of all.
    def exclude(self, model: Singles, updates: Mapping[int, Singles]) -> list[int]:
        """The clients to leave out of this round: the most suspect, and always a minority of those in it."""
        clients = list(updates)
        norms = np.array([np.linalg.norm(update) for update in updates.values()]) / self._usual_norms[clients]
        # Each of these is 1 at its threshold.
        suspicion = norms / max(NORM_RATIO * float(np.median(norms)), np.finfo(float).tiny)
        shared_separation, shared_confusion = self._measure(model)
        separations, pairs = [], []
        for place, (client, update) in enumerate(updates.items()):
            separation, confusion = self._measure(model + update.astype(np.float32))
            # A loss counts only where the model really mistakes more a's for b's.
            harm = confusion - shared_confusion
            # Against the shared model, to catch a client that was never honest.
            lost = _lost(shared_separation, separation) * (harm > CLEAR_HARM)
            # Against its own past, in which its skew cancels, so that less harm is proof enough. The past is capped,
            # as that of an excluded client does not age.
            if self._accepted[client]:
                usual = np.minimum(np.median(self._accepted[client], axis=0), shared_separation)
                lost = np.maximum(lost, _lost(usual, separation) * (harm > SLIGHT_HARM))
            scores = lost.ravel() / LOST_SEPARATION
            if client in self._accused:
                scores[self._accused[client]] *= LOST_SEPARATION / LOST_AGAIN
            suspicion[place] = np.nan_to_num(np.maximum(suspicion[place], scores.max()), nan=np.inf)
            separations.append(separation)
            pairs.append(int(scores.argmax()))
        worst = np.argsort(-suspicion)[: (len(updates) - 1) // 2].tolist()
        self._accused = {clients[place]: pairs[place] for place in worst if suspicion[place] > 1}
        for place in np.flatnonzero(suspicion <= 1).tolist():
            self._accepted[clients[place]].append(separations[place])
        return sorted(self._accused)

    def _measure(self, model: Singles) -> tuple[Floats, Floats]:
        """At [a, b]: how much higher the log-odds of b are on b's than on a's, and the chance of calling an a a b.

        The odds are against the classes other than a and b, so that forgetting a does not move them.
        """
        logs = log_softmax(self._network.logits(model, self._images).astype(float))
        own = np.take_along_axis(logs, self._labels[:, None], axis=1)
        chances = np.exp(logs)
        others = np.log(np.maximum(1 - np.exp(own) - chances, 1e-12))
        separation = (self._class_means @ (own - others)).T - self._class_means @ (logs - others)
        return separation, self._class_means @ chances


def _lost(before: Floats, after: Floats) -> Floats:
    return (before - after) / (np.maximum(before, 0) + NOISE_LOG_ODDS)
