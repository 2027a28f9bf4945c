"""The name and unit of an objective, as text, figures and files show them."""

from typing import NamedTuple

from .errors import BadInput
from .messages import either, shown
from .units import SUFFIXES, si_symbol

_SUFFIX_OF = {si_symbol(dimension): suffix for dimension, suffix in SUFFIXES.items()} | {"": ""}


class ObjectiveKind(NamedTuple):
    name: str
    unit: str

    @property
    def title(self) -> str:
        return self.name[0].upper() + self.name[1:]

    @property
    def suffix(self) -> str:
        """The ending of a key or a column that holds such a value, as in objective_j."""
        return _SUFFIX_OF[self.unit]

    def text(self, value: float, digits: int = 7) -> str:
        """The value and its unit. The default digits are enough to tell two solvers apart."""
        return f"{value:.{digits}g} {self.unit}".rstrip()


ENERGY = ObjectiveKind("energy", "J")
WEIGHTED = ObjectiveKind("objective", "J")
"""What tables and figures call an energy that has a weight or a cost in it."""


def checked_kind(name: object, unit: object, where: str = "") -> ObjectiveKind:
    if not (isinstance(unit, str) and unit in _SUFFIX_OF):
        units = either([f'"{known}"' for known in _SUFFIX_OF])
        raise BadInput(f"{where}objective_unit: expected an SI unit with no prefix ({units}), got {shown(unit)}")
    if not (isinstance(name, str) and name.strip() and name.isprintable()) or (name == "energy" and unit != "J"):
        raise BadInput(f'{where}objective_name: expected a word for what is in "{unit}", got {shown(name)}')
    return ObjectiveKind(name, unit)


def unit_of(columns: list[str]) -> str:
    """The unit that a table's objective column ends in. A table without one is taken to be in joules."""
    return next((unit for unit, suffix in _SUFFIX_OF.items() if f"objective{suffix}" in columns), ENERGY.unit)
