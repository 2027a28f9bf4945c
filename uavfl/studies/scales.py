"""How a study's column reads in a figure or a table: its name in words, a unit that suits it, and the scale."""

from typing import NamedTuple

import numpy as np

from ..util.arrays import Floats
from ..util.units import Unit, find_unit, format_quantity
from .columns import stem_and_dimension

_WORDS = {
    "area_size": "Side of the area",
    "deadline_round": "Deadline of a round",
    "deadline_total": "Deadline",
    "devices_count": "Number of devices",
    "devices_data": "Data per device",
    "devices_max_cpu": "Devices' CPU cap",
    "devices_max_power": "Devices' power cap",
    "circuit": "Circuit energy",
    "download": "Download energy",
    "elapsed": "Elapsed time",
    "eta": "Local accuracy η",
    "learning_download": "Download size",
    "learning_eta": "Local accuracy η",
    "learning_upload": "Model size",
    "objective_minimise": "What is minimised",
    "objective_time_weight": "Weight of time",
    "propulsion": "Propulsion energy",
    "total": "Total energy",
    "training": "Training energy",
    "uav_count": "Number of UAVs",
    "upload": "Upload energy",
}
_TABLES_LEFT_OUT = ("radio_", "learning_", "objective_", "custom_")
_DECIBELS = {"power": "dBm", "power density": "dBm/Hz", "ratio": "dB"}


class Scale(NamedTuple):
    name: str
    unit: Unit
    logarithmic: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit.symbol})" if self.unit.symbol else self.name

    def of(self, values_si: Floats) -> Floats:
        numbers = values_si / self.unit.scale
        return 10 * np.log10(numbers) if self.unit.in_decibels else numbers

    def text(self, value: float | str) -> str:
        """One value, for a legend or a title."""
        return value if isinstance(value, str) else f"{self.of(np.array(value)):.4g} {self.unit.symbol}".rstrip()


def measure_scale(column: str, values_si: Floats, objective: str = "Energy") -> Scale:
    stem, dimension = stem_and_dimension(column)
    for table in _TABLES_LEFT_OUT * (stem not in _WORDS):
        stem = stem.removeprefix(table)
    spelt = stem.replace("_", " ").capitalize().replace("Uav", "UAV").replace("cpu", "CPU")
    name = objective if stem == "objective" else _WORDS.get(stem, spelt)
    # A third of the largest, so that 20 to 60 min is not shown in hours, nor 200 m to 2 km in kilometres.
    typical = float(np.abs(values_si[np.isfinite(values_si)]).max(initial=0)) / 3
    return Scale(name, find_unit(format_quantity(typical, dimension).partition(" ")[2], dimension))


def varied_scale(column: str, values: np.ndarray) -> Scale:
    """Values that grow by ratios get decibels where those are usual, and otherwise a logarithmic axis."""
    if values.dtype == object:
        return measure_scale(column, np.zeros(0))
    scale, distinct = measure_scale(column, values), np.unique(values)
    if len(distinct) < 2 or distinct[0] <= 0:
        return scale
    by_ratios = _unevenness(np.log(distinct)) < _unevenness(distinct) - 1e-6
    dimension = "ratio" if column == "radio_reference_gain" else scale.unit.dimension
    if dimension in _DECIBELS and "weight" not in column and (by_ratios or len(distinct) == 2):
        return scale._replace(unit=find_unit(_DECIBELS[dimension], dimension))
    return scale._replace(logarithmic=bool(by_ratios and distinct[-1] >= 10 * distinct[0]))


def middle_of(column: str, values: np.ndarray) -> tuple[float | str, str]:
    """The middle one of a key's values, and the words for it."""
    middle, scale = values[(len(values) - 1) // 2], varied_scale(column, values)
    return middle, f"{scale.name}: {scale.text(middle)}"


def _unevenness(ascending: Floats) -> float:
    return float(np.diff(ascending).max() / np.ptp(ascending))
