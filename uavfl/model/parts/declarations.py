"""How a part of the model, and a decision variable, is declared."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, Self, overload

from ...algebra.axes import Axes
from ...algebra.expression import Bound, Expression, Parameter, Unknown
from ...algebra.problem import Start, Variable, of_uav
from ...util.arrays import Floats
from ...util.errors import BadInput

BoundSpec = float | str | Callable[[Any], Bound | Expression | None] | None
"""A number, a key of the scenario, or a function of the model."""
_NOT_INHERITED = ("axes", "solved_as", "per", "to_solver")


class OfEachUav(BadInput):
    """The model of a whole fleet was asked for something that each UAV has."""


class part(cached_property[Expression]):
    """A named quantity of the model. It is built once, when first read.

    The UAVs of a fleet share it, unless it follows from something that each of them has.
    """

    each_uav = False

    @overload
    def __get__(self, instance: None, owner: type[Any] | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type[Any] | None = None) -> Expression: ...
    def __get__(self, instance: Any, owner: type[Any] | None = None) -> Self | Expression:
        if instance is None:
            return self
        if instance.number and not self.each_uav:
            with suppress(OfEachUav):
                return getattr(instance.fleet, self.attrname or "")  # type: ignore[no-any-return]
        try:
            return super().__get__(instance, owner)  # type: ignore[no-any-return]
        except OfEachUav:
            vars(instance).pop(self.attrname, None)  # The part that this one replaces may have left its value.
            raise

    def __getstate__(self) -> dict[str, Any]:
        """A user's class travels whole to a worker, and Python 3.11 gives it a lock that cannot be pickled."""
        return vars(self) | {"lock": nullcontext()}


@dataclass(eq=False)
class variable(part):
    """A decision variable. Plans, files, starts, `verify`, the twin and the exports all follow from this declaration.

    Assign it in a model's class, as in ``kept = variable(DEVICE, lower=0.05, upper=1)``. To give solvers another form
    of it, use it as a decorator instead: the method then builds the value from an `Unknown` named `solved_as`.
    """

    axes: Axes = Axes.NONE
    _: KW_ONLY
    unit: str = ""
    symbol: str = ""
    about: str = ""
    lower: BoundSpec = None
    upper: BoundSpec = None
    start: float | Start = 1.0
    """A number, or a function such as ``lambda at: at("devices.max_cpu") / 2``. `at` reads a key or a part."""
    signed: bool = False
    """Whether it is a length in metres that may be 0 or negative. It is then used as a coordinate is."""
    field: str | None = ""
    """The field of `Plan`. By default it is in `Plan.custom`, and with None it is not reported."""
    when: Callable[[Any], bool] = lambda structure: True
    """Whether a scenario of this structure has it."""
    fixed: BoundSpec = None
    default: Start | None = None
    exact: Start | None = None
    reads: tuple[str, ...] = ()
    deviation: str | None = None
    solved_as: str | None = None
    per: Callable[[Any], Expression] | None = None
    to_solver: Callable[[Floats], Floats] | None = None
    groups: tuple[str, ...] = ()
    """Its names in a schedule of blocks. By default, its own."""
    each_uav: bool = False
    """Whether each UAV of a fleet has one."""
    in_use: Callable[[Any], Parameter | None] | None = None

    def __post_init__(self) -> None:
        super().__init__(self._plain)
        self.__doc__ = ", ".join(filter(None, (self.symbol, self.about)))

    def __set_name__(self, owner: type[Any], name: str) -> None:
        """One that replaces a variable keeps whatever it does not state itself."""
        super().__set_name__(owner, name)
        self._in_plan = self.axes
        earlier = (vars(base).get(name) for base in owner.__mro__[1:])
        if replaced := next((one for one in earlier if isinstance(one, variable)), None):
            self._in_plan |= replaced._in_plan
            for item in fields(self):
                if getattr(self, item.name) is item.default and item.name not in _NOT_INHERITED:
                    setattr(self, item.name, getattr(replaced, item.name))

    def __call__(self, method: Callable[[Any], Expression]) -> Self:
        self.func, self.__doc__ = method, method.__doc__
        return self

    @property
    def _field(self) -> str | None:
        return f"custom.{self.attrname}" if self.field == "" else self.field

    def _plain(self, model: Any) -> Expression:
        assert self.attrname
        axes = self.axes if model.structure.several_slots else self.axes & ~Axes.SLOT
        scale = model.given("area.side") if self.signed else None
        name = model.own(self.attrname) if self.each_uav else self.attrname
        return Unknown(name, axes, self.bound(self.lower, model), self.bound(self.upper, model), scale)

    def bound(self, spec: BoundSpec, model: Any) -> Bound | None:
        if isinstance(spec, str):
            return Bound(model.given(spec, self.axes), spec)
        found = spec(model) if callable(spec) else spec
        if found == 0 and spec is self.lower and not self.signed:
            return None
        return found if found is None or isinstance(found, Bound) else Bound(found, self._field)  # type: ignore[arg-type]

    def in_model(self, model: Any, name: str) -> Variable:
        """As this model has it. A subclass may have replaced the part, even by a variable with more axes."""
        value, number = getattr(model, name), model.number
        solved = next((one for one in value.unknowns if one.name == of_uav(self.solved_as or name, number)), None)
        lower, upper, fixed = (self.bound(spec, model) for spec in (self.lower, self.upper, self.fixed))
        is_plain = isinstance(value, Unknown)
        if isinstance(value, Unknown) and not isinstance(getattr(type(model), name, self), variable):
            lower, upper = value.lower or lower, value.upper or upper
        return Variable(
            of_uav(name, number),
            value,
            self._in_plan | value.axes,
            value if isinstance(value, Unknown) else solved,
            _for_uav(self.start, number) if callable(self.start) else lambda at: self.start,  # type: ignore[arg-type,return-value]
            self._field,
            self.unit,
            self.symbol,
            self.signed or value.is_coordinate,
            lower,
            upper,
            fixed,
            None if is_plain or not self.per else self.per(model),
            None if is_plain else self.to_solver,
            self.default and _for_uav(self.default, number),
            self.deviation,
            self.exact and _for_uav(self.exact, number),
            tuple(map(model.given, self.reads)),
            number,
            self.in_use and self.in_use(model),
        )


def _for_uav(start: Start, number: int) -> Start:
    """It reads that UAV's own parts and keys."""
    return (lambda at: start(lambda name: at(of_uav(name, number)))) if number else start


def undeclared(unknown: Unknown) -> Variable:
    """For an `Unknown` that a part builds by itself."""
    name, stated = unknown.name, ("", "", unknown.is_coordinate, unknown.lower, unknown.upper)
    return Variable(name, unknown, unknown.axes, unknown, lambda at: 1.0, f"custom.{name}", *stated)
