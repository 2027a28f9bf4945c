"""The objective and the constraints, assembled from the equations in `parts`. docs/reference/model.md prints them.

Each quantity is a named part that reads the others by name, so a subclass replaces one and keeps the rest. The time of
a round and the deadlines are in `parts.flight`, also for a UAV that never moves.
"""

import inspect
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from typing import ClassVar, Self

from ..algebra.axes import Axes
from ..algebra.expression import Expression, Unknown
from ..algebra.graph import walk
from ..algebra.problem import Label, Limit, Problem, Variable, of_uav
from ..util.errors import BadInput
from ..util.objective import ENERGY, ObjectiveKind, checked_kind
from .parts.base import DEVICE, LEG, SLOT
from .parts.declarations import part, undeclared, variable
from .parts.flight import Flight
from .parts.path import Path
from .parts.propulsion import Propulsion
from .parts.radio import Radio
from .parts.training import Training
from .parts.zones import Zones
from .structure import Structure

_FIRST_GROUPS = ("power", "cpu", "eta", "path", "altitude", "downlink_power")
"""Block descent takes them in this order, and then any others."""
_OF_EACH_UAV = ("uav_x", "uav_y", "uav_z", "reported_speed", "propulsion_energy", "uav_energy")
_KINDS = {None: ENERGY, "time": ObjectiveKind("time", "s"), "worst-device": ObjectiveKind("worst device's energy", "J")}


class Model(Zones, Propulsion, Flight, Radio, Training, Path):
    """Subclass it to add a constraint, a cost or a variable, or to replace a part. See docs/how-to/extending.md."""

    symbols: ClassVar[Mapping[str, str | tuple[str, ...]]] = {}
    """For LaTeX, by the name of a part, a variable or a key: a symbol, or (symbol, description, unit)."""

    objective_name = "energy"
    objective_unit = "J"

    def _device_energies(self) -> list[str]:
        extras = ["circuit_energy"] * self.structure.circuit_power
        extras += ["overhead_energy"] * self.structure.overhead_energy
        return ["training_energy", "upload_energy", *extras]

    @part
    def device_energy(self) -> Expression:
        first, *rest = (getattr(self, name) for name in self._device_energies())
        energy: Expression = sum(rest, first)
        return energy

    @part
    def uav_energy(self) -> Expression:
        energies = [self.sending_energy] if self.structure.download else []
        energies += [self.propulsion_energy] if self.structure.propulsion else []
        return sum(energies[1:], energies[0])

    @part
    def objective(self) -> Expression:
        structure = self.structure
        if structure.minimise:
            return self.elapsed if structure.minimise == "time" else self.device_energy.max(DEVICE)
        total = self.device_energy.sum(DEVICE)
        if (structure.download or structure.propulsion) and structure.uav_weight != "none":
            weight = self.given("objective.uav_weight") if structure.uav_weight == "given" else None
            total = sum((weight * uav.uav_energy if weight else uav.uav_energy for uav in self.uavs), total)
        if structure.time_weight:
            total = total + self.given("objective.time_weight") * self.elapsed
        return total

    def limits(self) -> Iterator[Limit]:
        """Every constraint that is not a plain bound on a variable."""
        for uav in self.uavs:
            yield from uav._path_limits()
        yield from self._radio_limits()
        yield from self._time_and_speed_limits()
        for uav in self.uavs:
            yield from uav._propulsion_limits()
            yield from uav._zone_limits()
        yield from self._separation_limits()
        if self.structure.battery:
            yield Limit("devices.battery", self.device_energy / self.given("devices.battery"))
        for uav in self.uavs if self.structure.uav_battery else ():
            yield Limit("uav.battery", uav.uav_energy / self.given("uav.battery"))

    def _reported(self) -> dict[str, Axes]:
        """The parts that results and the papers' methods read, each with the axes that a result has room for."""
        structure, link = self.structure, SLOT | DEVICE
        names = dict.fromkeys(["rounds", "local_iterations", "elapsed", "objective"], Axes.NONE)
        names |= dict.fromkeys(["uav_x", "uav_y", "uav_z", "busy_time", "round_time"], SLOT)
        names |= dict.fromkeys(["power", "cpu", "snr", "snr_per_watt", "uplink_efficiency"], link)
        names |= {"training_time": link, "upload_time": link} | dict.fromkeys(self._device_energies(), DEVICE)
        if not structure.counts_given:
            names["depth"] = Axes.NONE
        if structure.has_legs:
            names["reported_speed"] = LEG
        if structure.propulsion:
            names["propulsion_energy"] = Axes.NONE
        if structure.several_uavs and (structure.propulsion or structure.download):
            names["uav_energy"] = Axes.NONE
        if structure.hovering:
            names["leg_time"] = LEG
        if structure.download:
            names |= {"downlink_efficiency": link, "download_time": link, "download_energy": DEVICE}
        return names

    def problem(self) -> Problem:
        limits = tuple(self._checked_limits())
        quantities = {
            of_uav(name, model.number): model._checked_part(name, axes)
            for name, axes in self._reported().items()
            for model in (self.uavs if name in _OF_EACH_UAV else [self])
        }
        problem = Problem(self.objective, limits, quantities)
        variables, groups = self._variables(problem)
        self._check_graph(problem, variables)
        described = tuple(self._labels()), self.structure._asdict(), variables, groups, frozenset(self._parameters)
        kind = checked_kind(self.objective_name, self.objective_unit, f"{type(self).__name__}.")
        kind = _KINDS[self.structure.minimise] if kind == ENERGY else kind
        return Problem(self.objective, limits, quantities, *described, kind)

    @property
    def _models(self) -> list[Self]:
        return [self, *self.uavs] if self.structure.several_uavs else [self]

    def _checked_limits(self) -> Iterator[Limit]:
        limits = self.limits()
        for limit in limits if isinstance(limits, Iterator | list | tuple) else [limits]:
            if not (isinstance(limit, Limit) and isinstance(limit.ratio, Expression)):
                raise BadInput(f"{type(self).__name__}.limits: expected Limit(name, ratio), got {limit!r:.60}")
            if self.structure.has_legs or LEG not in limit.ratio.axes:
                yield limit

    def _checked_part(self, name: str, axes: Axes) -> Expression:
        quantity = getattr(self, name)
        if not isinstance(quantity, Expression):
            raise BadInput(f"{type(self).__name__}.{name}: expected a quantity from a method under @part")
        if extra := quantity.axes & ~axes:
            raise BadInput(
                f"{type(self).__name__}.{name} cannot have the axis {extra.name}. Sum over that axis; or give your "
                f"quantity a name of its own, and replace the parts that should read it in place of {name}"
            )
        return quantity

    def _variables(self, problem: Problem) -> tuple[tuple[Variable, ...], dict[str, tuple[Unknown, ...]]]:
        """Those that are declared and then any others, and the groups that they form."""
        in_classes = {
            name: member
            for kind in reversed(type(self).__mro__)
            for name, member in vars(kind).items()
            if isinstance(member, variable)
        }
        # The columns of a field come in the order of the UAVs, and an exact value may follow from the UAVs' own.
        declared = [
            (model, name, one)
            for each_uav, group in groupby(in_classes.items(), key=lambda item: item[1].each_uav)
            for items in [list(group)]
            for model in (self.uavs if each_uav else [self])
            for name, one in items
        ]
        declared += [(model, name, one) for model in self._models for name, one in model._declared.items()]
        variables = {
            of_uav(name, model.number): one.in_model(model, name)
            for model, name, one in declared
            if one.when(self.structure)
        }
        claimed = {one.unknown for one in variables.values()}
        others = [undeclared(unknown) for unknown in problem.unknowns if unknown not in claimed]
        groups: dict[str, tuple[Unknown, ...]] = dict.fromkeys(_FIRST_GROUPS, ())
        for model, name, one in declared:
            solved = found.unknown if (found := variables.get(of_uav(name, model.number))) else None
            for group in one.groups or [name] * bool(solved):
                groups[group] = (*groups.get(group, ()), *filter(None, [solved]))
        groups |= {one.name: (one.unknown,) for one in others if one.unknown and not groups.get(one.name)}
        return (*variables.values(), *others), groups

    def _check_graph(self, problem: Problem, variables: tuple[Variable, ...]) -> None:
        reported = [*problem.quantities.values(), *(one.value for one in variables)]
        if idle := [unknown for node in reported for unknown in node.unknowns if unknown not in problem.unknowns]:
            raise BadInput(
                f"{type(self).__name__}: the variable {idle[0].name!r} is in neither the objective nor a constraint; "
                "use it there, or fix its value"
            )
        if not self.structure.has_legs and any(
            LEG in node.axes for node in walk([*reported, *(one.ratio for one in problem.limits)])
        ):
            raise BadInput(
                f"{type(self).__name__} has a value for each leg, but the scenario has one slot and no start or end; "
                "sum with self.over_legs(...), and give a variable when=lambda structure: structure.has_legs"
            )

    def _labels(self) -> Iterator[Label]:
        """The name and docstring of each part that has been built."""
        for model in self._models:
            for name, node in vars(model).items():
                if isinstance(definition := getattr(type(self), name, None), part) and isinstance(node, Expression):
                    yield Label(node, of_uav(name, model.number), inspect.cleandoc(definition.__doc__ or ""))
        yield from (Label(node, name) for name, node in self._named.items())


@lru_cache(maxsize=256)
def formulate(structure: Structure) -> Problem:
    model = structure.model or Model
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise BadInput(f"model: expected a subclass of uavfl.extend.Model, got {model!r:.60}")
    return model(structure).problem()
