"""How a problem is written down: what the model says of its names, and the protocol of a writer that typesets it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..util.arrays import Floats
from .batch import Batch
from .expression import Expression


class Symbol(NamedTuple):
    text: str
    """A letter or a word, then optionally ^tag and _tag, as in "E^tr" or "C_0". If empty, the writer makes one up."""
    about: str = ""
    """A phrase such as "the bandwidth"."""
    unit: str = ""
    """The SI unit of the value, or "dB" for a ratio that is usually given so."""
    role: Literal["", "squared", "chosen", "first leg", "last leg", "in use", "owner"] = ""
    """With "squared", the value is the symbol's square, and with "chosen" it comes from an outer search.

    The others are masks, and "owner" marks the entries of one copy.
    """
    family: str = ""
    """The name that its copies share, such as those of all the UAVs."""
    copies: tuple[tuple[str, int], ...] = ()
    """Which copy it is: for each kind of copy, the letter that counts them and the number from 1."""
    is_own: bool = False
    """Whether a user chose it. It then keeps its letter if another symbol has the same."""


class Counter(NamedTuple):
    """What a letter counts, such as the UAVs."""

    things: str
    symbol: str
    size: int


@dataclass(frozen=True, eq=False)
class Notation:
    title: str
    batch: Batch
    """It has one member."""
    symbol: Callable[[str], Symbol | None]
    """For the name of a parameter, a variable or a part. A part without one is written out wherever it is used."""
    values: Callable[[Expression], Floats]
    """Of a parameter."""
    topic: Callable[[str], str]
    """What the constraints of a key are about."""
    copies: Mapping[str, Counter]
    restated: Mapping[Expression, Expression]
    """Nodes that only a solver needs, each with the same value in the user's variables and parameters."""
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class Typesetter:
    """Found through the `uavfl.exporters` entry points."""

    files: Callable[[Notation], Mapping[str, str]]
    file_names: tuple[str, ...]
    display: Callable[[Notation, bool], str]
    """The problem, or else its convex subproblem, as one formula for a notebook."""
