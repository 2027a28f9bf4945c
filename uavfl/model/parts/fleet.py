"""Who is served by which UAV.

The assignment is a set of 0/1 parameters, so one compiled problem serves every assignment. A link that is not in use
keeps its variables, and masks cut it off from the objective and the constraints.
"""

from collections.abc import Callable
from typing import Any, Self

from ...algebra.expression import Expression, Parameter, Select, where
from ...algebra.problem import of_uav
from ..structure import Structure
from .declarations import OfEachUav

NEGLIGIBLE = 1e-20
"""It stands for 0 in a sum, which must keep a logarithm when none of its terms is in use."""
NO_TIME = 1e-9
"""In seconds. It does the same in a maximum."""
HOLDS = 0.5
"""The ratio of a constraint that does not apply."""


class Fleet:
    """In a fleet, each UAV has a model of its own, which builds the parts that differ among the UAVs."""

    given: Callable[..., Parameter]
    fleet: Any
    """The model of the whole scenario."""
    uavs: list[Self]
    """The model of each UAV. A lone UAV's is the scenario's own."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.fleet = self
        self.number = 0
        """Which UAV this is the model of, from 1. It is 0 for the whole scenario."""
        self.uavs = []
        self.fleet.uavs += [self._of_one(number) for number in range(1, structure.several_uavs + 1)] or [self]

    def _of_one(self, number: int) -> Any:
        model: Any = object.__new__(type(self))
        structure = self.structure._replace(path_pinned=True) if number in self.structure.straight else self.structure
        vars(model).update(vars(self), number=number, structure=structure, _declared={})
        return model

    def own(self, name: str) -> str:
        """The name of something that each UAV has."""
        if self.structure.several_uavs and not self.number:
            raise OfEachUav(
                f"{type(self).__name__} reads {name}, which differs among the UAVs of uav.count; read it, and what "
                "follows from it, from each of self.uavs, as in sum(uav.propulsion_energy for uav in self.uavs)"
            )
        return of_uav(name, self.number)

    @property
    def takes_part(self) -> Expression | None:
        """The mask of the devices that take part in each slot. None if all always do."""
        return self.given("served.any") if self.structure.scheduled else None

    @property
    def serves(self) -> Expression | None:
        """The mask of the devices that this UAV serves in each slot. None if it always serves all."""
        return self.given("served.own") if self.structure.several_uavs else self.takes_part

    def if_served(self, value: Expression, otherwise: float = NEGLIGIBLE) -> Expression:
        """The value where a device takes part."""
        return _masked(self.takes_part, value, otherwise)

    def if_own(self, value: Expression, otherwise: float = NEGLIGIBLE) -> Expression:
        """The value where this UAV serves a device."""
        return _masked(self.serves, value, otherwise)

    def by_link(self, read: Callable[[Self], Expression]) -> Expression:
        """For each slot and device, what `read` gives for the UAV that serves it. Idle devices get the first UAV's."""
        first, *others = map(read, self.uavs)
        chosen = first
        for uav, value in zip(self.uavs[1:], others, strict=True):
            chosen = chosen if value is first else where(uav.given("served.own"), value, chosen)
        return chosen


def _masked(mask: Expression | None, value: Expression, otherwise: float) -> Expression:
    return (
        value
        if mask is None or (isinstance(value, Select) and value.mask is mask and not value.otherwise.varies)
        else where(mask, value, otherwise)
    )
