"""The names of a study's columns. Each ends in its SI unit, and is a valid name in MATLAB."""

import re
from collections.abc import Iterable

from ..util.units import SUFFIXES, Dimension

ENERGIES_BY_DEVICE = ("training_j", "upload_j", "circuit_j", "overhead_j", "download_j")
OTHER_ENERGIES = ("propulsion_j", "time_cost_j", "custom_j")
MEASURES = (
    "objective_j",
    *ENERGIES_BY_DEVICE,
    *OTHER_ENERGIES,
    "elapsed_s",
    "rounds",
    "local_iterations",
    "eta",
    "uav_x_m",
    "uav_y_m",
    "uav_z_m",
)
"""What a plan leads to. Without a plan, each is NaN."""
TOTAL = "total_j"
BETWEEN_CHECKS = " | "
SOLVED = ("optimal", "feasible")
UNSOLVED = ("infeasible", "failed")


def column_of(key: str, dimension: Dimension) -> str:
    return re.sub("[^A-Za-z0-9]", "_", key)[:50] + SUFFIXES.get(dimension, "")


def stem_and_dimension(column: str) -> tuple[str, Dimension]:
    for dimension, suffix in SUFFIXES.items():
        if column.endswith(suffix):
            return column.removesuffix(suffix), dimension
    return column, "number"


def column_named(name: str, columns: Iterable[str]) -> str | None:
    """The column that a user means by its own name or by its dotted key."""
    wanted = name.replace(".", "_")
    return next((column for column in columns if wanted in (column, stem_and_dimension(column)[0])), None)
