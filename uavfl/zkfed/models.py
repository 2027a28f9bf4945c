"""A caller's model, which is a flat array, a list of arrays or a mapping of arrays, as one vector cut into blocks."""

import json
from collections.abc import Mapping
from itertools import pairwise
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.messages import shown

Model: TypeAlias = Any
"""A model or an update, in any of the three forms."""

MOST_PARAMETERS = 10_000_000
BLOCK = 1024


class Form:
    """The layers of a model. Each is cut into blocks of its own, and a flat array is one layer."""

    def __init__(self, model: Model) -> None:
        self._kind, layers = _layers(model, "the model")
        self._shapes = {name: layer.shape for name, layer in layers.items()}
        # A mean of whole numbers is not whole, and half precision would lose a small update.
        self._types = {name: np.result_type(layer.dtype, np.float32) for name, layer in layers.items()}
        # Parties may hold a mapping in different orders.
        self._order = sorted(layers, key=str) if self._kind == "mapping" else list(layers)
        sizes = [layers[name].size for name in self._order]
        self.size = sum(sizes)
        if not 0 < self.size <= MOST_PARAMETERS:
            raise BadInput(f"the model must have 1 to {MOST_PARAMETERS:,} numbers, not {self.size:,}")
        self._edges = np.cumsum([0, *sizes])
        self.block_starts = np.concatenate([np.arange(first, end, BLOCK) for first, end in pairwise(self._edges)])
        self.first_blocks = np.searchsorted(self.block_starts, np.unique(self._edges)[:-1])  # Of each layer.
        self.description = json.dumps([(str(name), self._shapes[name]) for name in self._order]).encode()

    def flatten(self, model: Model, what: str) -> Floats:
        """A checked copy of something that has this form."""
        kind, layers = _layers(model, what)
        if kind != self._kind:
            raise BadInput(f"{what} is a {kind}, but the model is a {self._kind}")
        if odd := sorted(layers.keys() ^ self._shapes.keys(), key=str):
            raise BadInput(f"layer {shown(odd[0])} is in only one of {what} and the model")
        for name, layer in layers.items():
            if layer.shape != (shape := self._shapes[name]):
                if kind == "flat array":
                    raise BadInput(f"{what} has {layer.size} numbers, but the model has {self.size}")
                raise BadInput(
                    f"layer {shown(name)} of {what} has the shape {layer.shape}, but the model's has {shape}"
                )
            _check_finite(layer, what if kind == "flat array" else f"layer {shown(name)} of {what}")
        return np.concatenate([layers[name].ravel() for name in self._order], dtype=np.float64)

    def restore(self, values: Floats) -> Model:
        if self._kind == "flat array":
            return values
        parts = dict(zip(self._order, np.split(values, self._edges[1:-1]), strict=True))
        layers = {name: parts[name].reshape(shape).astype(self._types[name]) for name, shape in self._shapes.items()}
        return layers if self._kind == "mapping" else list(layers.values())

    def peaks(self, values: Floats) -> Floats:
        """The largest magnitude in each block."""
        return np.maximum.reduceat(np.abs(values), self.block_starts)

    def spread(self, by_block: Floats) -> Floats:
        """Each block's value, for each of its entries."""
        return np.repeat(by_block, np.diff(self.block_starts, append=self.size))


def flat_array(values: ArrayLike, what: str) -> Floats:
    """A copy of a caller's vector, checked."""
    array = _real(values, what)
    if array.ndim != 1 or not array.size:
        raise BadInput(f"{what} must be a flat array of at least one number, not of shape {array.shape}")
    _check_finite(array, what)
    return array.astype(np.float64)


def _layers(model: Model, what: str) -> tuple[str, dict[Any, NDArray[Any]]]:
    if isinstance(model, Mapping):
        kind, named = "mapping", model.items()
    elif isinstance(model, list | tuple) and not all(isinstance(entry, Number) for entry in model):
        kind, named = "list of arrays", dict(enumerate(model)).items()
    elif (array := _real(model, what)).ndim == 1:
        return "flat array", {0: array}
    else:
        raise BadInput(f"{what} must be a flat array, or a list or a mapping of arrays, not of shape {array.shape}")
    return kind, {name: _real(layer, f"layer {shown(name)} of {what}") for name, layer in named}


def _real(values: ArrayLike, what: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:  # PyTorch's messages say how to convert a tensor.
        raise BadInput(f"{what} must be an array of real numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise BadInput(f"{what} must be an array of real numbers")
    return array


def _check_finite(array: NDArray[Any], what: str) -> None:
    if not (finite := np.isfinite(array)).all():
        raise BadInput(f"{what} must be finite, but entry {np.argmin(finite)} is not")
