"""A ReLU network with two hidden layers, whose parameters are one flat float32 vector."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..util.arrays import Indices

Singles = NDArray[np.float32]

# With 784 pixels and 10 classes that makes 235,146 parameters, the size in Al Zami et al.
HIDDEN = (256, 128)


class Network:
    """The shape alone: every method takes the parameters."""

    def __init__(self, features: int, classes: int, hidden: tuple[int, int] = HIDDEN) -> None:
        self._shapes = list(pairwise((features, *hidden, classes)))
        self.size = sum((inputs + 1) * outputs for inputs, outputs in self._shapes)

    def initial(self, random: np.random.Generator) -> Singles:
        """He's initialisation."""
        model = np.zeros(self.size, np.float32)
        for weights, _ in self._layers(model):
            weights[:] = random.normal(0, np.sqrt(2 / len(weights)), weights.shape)
        return model

    def logits(self, model: Singles, images: Singles) -> Singles:
        return _activations(self._layers(model), images)[-1]

    def descend(
        self, model: Singles, batches: Iterable[tuple[Singles, Indices]], rate: float, offsets: Singles | float = 0
    ) -> Singles:
        """The model after a step of gradient descent on each batch's mean cross-entropy, of logits plus `offsets`."""
        trained = model.copy()
        layers = self._layers(trained)
        for images, labels in batches:
            *inputs, logits = _activations(layers, images)
            error = np.exp(log_softmax(logits + offsets))
            error[np.arange(len(labels)), labels] -= 1
            # Scaled here, the rate costs no pass over the weights.
            error *= rate / len(labels)
            for (weights, biases), below in zip(reversed(layers), reversed(inputs), strict=True):
                step = below.T @ error
                biases -= error.sum(axis=0)
                if below is not images:
                    error = (error @ weights.T) * (below > 0)
                weights -= step
        return trained

    def _layers(self, model: Singles) -> list[tuple[Singles, Singles]]:
        """Views of the weights and biases."""
        layers, start = [], 0
        for inputs, outputs in self._shapes:
            block = model[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return layers


def hidden_for(parameters: float, features: int, classes: int) -> tuple[int, int]:
    """The widths that come nearest to this many parameters. The second is about half the first."""
    first = np.arange(2, 4096)
    second = np.rint((parameters - (features + 1) * first - classes) / (first + 1 + classes))
    second = second.clip(np.ceil(first / 3), np.ceil(first * 3 / 4))
    best = np.abs((features + 1) * first + (first + 1 + classes) * second + classes - parameters).argmin()
    return int(first[best]), int(second[best])


def _activations(layers: list[tuple[Singles, Singles]], images: Singles) -> list[Singles]:
    """Each layer's input, and then the logits."""
    values = [images]
    for weights, biases in layers:
        output = values[-1] @ weights
        output += biases
        values.append(output if len(values) == len(layers) else np.maximum(output, 0, out=output))
    return values


def log_softmax(logits: Singles) -> Singles:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    logs: Singles = shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return logs


def cross_entropy(logits: Singles, labels: Indices) -> float:
    return -float(log_softmax(logits)[np.arange(len(labels)), labels].mean())
