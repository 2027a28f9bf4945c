"""Train the samples and the model size that a scenario pays for, and say so where that is not possible."""

from collections.abc import Iterator

import numpy as np

from ..scenario import Scenario
from ..scenario.devices import per_device
from ..util.arrays import Floats, Indices
from .datasets import Data, even_sizes
from .network import HIDDEN, hidden_for
from .settings import MAX_HELD, Settings

FEWEST_PARAMETERS_PER_PIXEL = 16
MOST_PARAMETERS = 2_500_000
ALIKE = 0.01


def device_sizes(scenario: Scenario, data: Data, each: int | None = None) -> Indices:
    """The samples that the scenario states. If there are too few, or a mean of `each` is asked for, in proportion."""
    even = even_sizes(data.pool, scenario.devices.count, each)
    available = int(even.sum()) if each else len(data.pool)
    if (stated := _stated_samples(scenario, data)) is None:
        stated = scenario.devices.cycles
    elif each is None and (whole := np.rint(stated).clip(1)).sum() <= len(data.pool):
        return np.asarray(whole, np.intp)
    ends = np.rint(np.cumsum(stated) / stated.sum() * (available - len(stated))).astype(np.intp)
    return np.asarray(1 + np.diff(ends, prepend=0))


def hidden_layers(scenario: Scenario, data: Data) -> tuple[int, int]:
    """Those of a network whose float32 parameters fill `learning.upload`, or else the usual ones."""
    parameters, pixels = scenario.learning.upload / 32, data.pool.pixels.shape[1]
    most = min(MOST_PARAMETERS, MAX_HELD / scenario.devices.count)
    if not FEWEST_PARAMETERS_PER_PIXEL * (pixels + len(data.classes)) <= parameters <= most:
        return HIDDEN
    return hidden_for(parameters, pixels, len(data.classes))


def sample_checks(scenario: Scenario, data: Data, sizes: Indices, settings: Settings) -> Iterator[str]:
    trained = f"the devices train on {sizes.sum():,} images"
    if scenario.inputs is None or (stated := _stated_samples(scenario, data)) is None:
        yield f"devices.samples is not known for a scenario that was changed after `load`, and {trained}"
    elif not _alike(sizes.sum(), stated.sum()):
        said = f"devices.samples adds up to {stated.sum():,.0f}"
        if "samples" not in per_device(scenario.inputs):
            key = "total_data" if "devices.total_data" in scenario.inputs.values else "data"
            said = f"devices.{key} amounts to {stated.sum():,.0f} images of {data.pool.pixels.shape[1]:,} bytes"
        cause = "as the option samples asks" if settings.samples else "which are all that the data has for them"
        yield f"{said}, and that work is charged, but {trained}" + f", {cause}" * bool(stated.sum() > len(sizes))


def byte_checks(paid: tuple[float, float | None], sent: tuple[float, float], sender: str) -> Iterator[str]:
    """`paid` and `sent` are the bytes of one device's upload and download in a round."""
    for key, charged, real in zip(("upload", "download"), paid, sent, strict=True):
        if charged is not None and not _alike(real, charged):
            yield f"learning.{key} is charged as {_kilobytes(charged)}, but {sender} takes {_kilobytes(real)}"


def flown_size_checks(scenario: Scenario, model_bytes: int) -> Iterator[str]:
    if not _alike(model_bytes, stated := scenario.learning.upload / 8):
        yield (
            f"learning.upload is {_kilobytes(stated)}, but the flight is planned and charged for the network that "
            f"is trained, which is {_kilobytes(model_bytes)} as float32"
        )


def _stated_samples(scenario: Scenario, data: Data) -> Floats | None:
    """An amount of data counts as the images that it would hold, at a byte for each pixel."""
    if scenario.inputs is None:
        return None
    given = per_device(scenario.inputs)
    if "samples" in given:
        return given["samples"]
    return scenario.devices.cycles / given["cycles_per_bit"] / (8 * data.pool.pixels.shape[1])  # type: ignore[no-any-return]


def _alike(real: float, stated: float) -> bool:
    return bool(abs(real - stated) <= ALIKE * stated)


def _kilobytes(size: float) -> str:
    return f"{size / 1e3:,.{0 if size >= 1e5 else 1}f} kB"
