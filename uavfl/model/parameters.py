"""The numbers of scenarios, stacked into the parameters of their Problem."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from ..algebra.axes import Axes, Sizes
from ..algebra.batch import Batch
from ..algebra.expression import COUNT, Expression, Parameter, constant
from ..algebra.problem import MARK, Problem
from ..algebra.smoothing import smooth
from ..scenario.keys import CUSTOM
from ..scenario.tables import Scenario
from ..util.arrays import Floats, Indices
from ..util.errors import BadInput
from .assignments import any_assignment, masks
from .counts import rounds_in_slots
from .layouts import Layouts
from .parts.zones import distances_from_zones, terminal_gap
from .rotor import least_power_speed
from .structure import sizes_of

OUT_OF_REACH = 1e20
"""Where only some devices have a limit, the others get one this many times beyond any that could bind."""
_POSITIONS = "devices.position"
_POINTS = ("uav.path", "uav.start", "uav.end", _POSITIONS, "area.origin")


class ScenarioBatch:
    """Scenarios of one structure and size. `data[path]` is that attribute of each, with scenarios on the last axis."""

    def __init__(self, scenarios: Sequence[Scenario]) -> None:
        self.scenarios = scenarios
        self._stacked: dict[str, Floats] = {}
        self._which: Indices | None = None
        """For each scenario, its place among the distinct ones. None if no two are layouts of one scenario."""
        if isinstance(scenarios, Layouts):
            self._distinct, self._which = scenarios.bases, scenarios.which
            self._stacked[_POSITIONS] = scenarios.positions
        else:
            places: dict[Scenario, int] = {}
            which = [places.setdefault(one.unmoved, len(places)) for one in scenarios]
            self._distinct, self._which = list(places), np.array(which) if len(places) < len(which) else None

    def __getitem__(self, path: str) -> Floats:
        if path not in self._stacked:
            read = attrgetter(path)
            self._stacked[path] = _side_by_side(read, self.scenarios) if path == _POSITIONS else self.each(read)
        return self._stacked[path]

    def each(self, value: Callable[[Scenario], Any]) -> Floats:
        """A value of each scenario, stacked as by `data[path]`. It must not depend on the devices' positions."""
        values = _side_by_side(value, self._distinct)
        return values if self._which is None else values.take(self._which, axis=-1)

    @cached_property
    def corners(self) -> Floats:
        """The south-west and north-east corners of the area, or of the site, in the shape (2, 2, scenarios)."""
        return np.array([self["area.origin"], self["area.origin"] + self["area.side"]])

    @cached_property
    def each_uav(self) -> list["ScenarioBatch"]:
        """The batch of each UAV by itself, for whatever concerns only its flight."""
        if self.scenarios[0].uav.count == 1:
            return [self]
        return [ScenarioBatch(its) for its in zip(*(one.each_uav for one in self.scenarios), strict=True)]

    @cached_property
    def served_by(self) -> Indices:
        """In the shape (slots, devices, scenarios). Until an assignment is chosen, it is any that fits."""
        first = self.scenarios[0]
        if not first.has_assignment:
            # It only sets starts, so it may broadcast.
            return np.ones((first.uav.slots, first.devices.count, 1), np.intp)
        return np.stack([any_assignment(one) if one.served_by is None else one.served_by for one in self.scenarios], -1)

    def batch(self, problem: Problem) -> Batch:
        batch = self._posed(problem)
        for name in {name for scenario in self._distinct for name in scenario.custom}:
            if f"{CUSTOM}.{name}" not in problem.asked_for:
                raise BadInput(f"{CUSTOM}.{name} is given, but the model does not read it; see `model` of uavfl.load")
        return batch

    def _posed(self, problem: Problem) -> Batch:
        sizes, is_standard = sizes_of(self.scenarios[0]), self.scenarios[0].model is None

        def parameters() -> dict[str, Floats]:
            plain, others = _by_kind(problem, is_standard)
            numbers = self.each(attrgetter(*plain)).reshape(len(plain), 1, 1, -1) if plain else ()
            return dict(zip(plain, numbers, strict=True)) | {node.name: self.array(node, sizes) for node in others}

        # A user's model may read a number that is not there, and that must be said before any work is spent.
        return Batch(smooth(problem), sizes, parameters if is_standard else parameters(), len(self.scenarios))

    def evaluate(self, fixed: Sequence[Expression]) -> list[Floats]:
        """The values of expressions that hold no variable."""
        batch = self._posed(Problem(constant(1), (), {str(i): node for i, node in enumerate(fixed)}))
        return batch.evaluate(fixed, np.zeros((0, batch.members)))

    def array(self, node: Parameter, sizes: Sizes) -> Floats:
        """A parameter's values, in its full shape."""
        shape = sizes.shape(node.axes)
        if node.name.startswith(CUSTOM):
            return self.each(lambda one: _custom(one, node, shape))
        values = _read(node.name, self)
        if node.name.startswith("served."):
            return values
        if values.size != shape[0] * shape[1] * len(self.scenarios):
            raise BadInput(f"the model reads {node.name}, which holds several numbers; read one, as in {node.name}.x")
        return values.reshape(shape[0], shape[1], -1)

    def pinned_path(self) -> Floats:
        """The given path, or else the straight line at the lowest altitude, in the shape (slots, 3, scenarios)."""
        return self.each(
            lambda one: one.uav.straight_path(one.uav.heights[0]) if one.uav.path is None else one.uav.path
        )


def _side_by_side(value: Callable[[Scenario], Any], scenarios: Sequence[Scenario]) -> Floats:
    values = np.array(list(map(value, scenarios)), dtype=np.float64)
    return np.ascontiguousarray(values.transpose(*range(1, values.ndim), 0)) if values.ndim > 1 else values


@lru_cache(maxsize=256)
def _by_kind(problem: Problem, is_standard: bool) -> tuple[list[str], list[Parameter]]:
    """The parameters that are sure to be plain numbers of a scenario, which are read in one go, and the others."""
    nodes = [node for node in problem.parameters if node not in COUNT.values()]
    plain = [node.name for node in nodes if is_standard and not node.axes and not _derivation(node.name)]
    return plain, [node for node in nodes if node.name not in plain]


def _read(name: str, data: ScenarioBatch) -> Floats:
    """A parameter is named after its attribute of Scenario, with a last part for what is derived from that."""
    if derive := _derivation(name):
        return derive(data)
    try:
        if attrgetter(name)(data.scenarios[0]) is not None:
            return data[name]
    except (AttributeError, TypeError, ValueError):
        pass
    raise BadInput(f"{data.scenarios[0].name}: the model reads {name}, which is not a number of this scenario")


@lru_cache(maxsize=4096)
def _derivation(name: str) -> Callable[[ScenarioBatch], Floats] | None:
    if name in _DERIVED:
        return _DERIVED[name]
    if name.startswith("served."):
        return lambda data: masks([name], data.served_by, data.scenarios[0])[name]
    (plain, _, number), (path, _, part) = name.partition(MARK), name.rpartition(".")
    if number:
        return lambda data: _read(plain, data.each_uav[int(number) - 1])
    if name.startswith(("pairs.", "legs.pairs.")):
        return _each(lambda one: _of_pair(one, name))
    if part in ("x", "y", "z") and path in _POINTS:
        axis = "xyz".index(part)
        return lambda data: (data.pinned_path() if path == "uav.path" else data[path])[..., axis, :].copy()
    if path.startswith("no_fly."):
        zone = int(path.removeprefix("no_fly."))
        return partial(_intrusion, zone) if part == "intrusion" else _each(lambda one: _of_zone(one, zone, part))
    return None


def _intrusion(zone: int, data: ScenarioBatch) -> Floats:
    paths = data.pinned_path().transpose(2, 0, 1)
    nearest = [distances_from_zones(*pair)[:, zone].min() for pair in zip(data.scenarios, paths, strict=True)]
    return np.asarray(np.maximum(2 - nearest / _read(f"no_fly.{zone}.clearance", data), 0.5))


def _custom(scenario: Scenario, node: Parameter, shape: tuple[int, ...]) -> Floats:
    values = np.asarray(scenario.custom.get(node.name.removeprefix(f"{CUSTOM}."), ()), dtype=float)
    if values.size not in (1, shape[0] * shape[1]):
        expected = f"one value or {shape[0] * shape[1]:,}" if node.axes else "one value"
        raise BadInput(f"{scenario.name}: {node.name}: the model expects {expected}, got {values.size:,}")
    return np.resize(values, shape)


def _of_zone(scenario: Scenario, number: int, part: str) -> float:
    zone = scenario.no_fly[number]
    return scenario.uav.clearance(zone) if part == "clearance" else zone.centre["xy".index(part)]


def _of_pair(scenario: Scenario, name: str) -> Floats | float:
    """A coordinate of the gap between two UAVs' starts or ends, or the mask of the leg on which that gap counts."""
    one, other, key, *axis = name.removeprefix("legs.").split(".")[1:]
    gap = terminal_gap(scenario.uav, key, int(one) - 1, int(other) - 1)
    if axis:
        return 0.0 if gap is None else float(gap["xyz".index(axis[0])])
    mask = np.zeros(sizes_of(scenario).shape(Axes.LEG)[0])
    mask[0 if key == "start" else -1] = gap is not None
    return mask


def _each(value: Callable[[Scenario], Any]) -> Callable[[ScenarioBatch], Floats]:
    return lambda data: data.each(value)


def _loiter_speed(scenario: Scenario) -> float:
    assert scenario.propulsion
    return least_power_speed(scenario.propulsion, scenario.uav.top_speed)


def _end_leg(key: str, leg: int) -> Callable[[ScenarioBatch], Floats]:
    """The mask of the leg from the start, or of the leg to the end. It is all 0 if the scenario has no such point."""

    def mask(data: ScenarioBatch) -> Floats:
        values = np.zeros((sizes_of(data.scenarios[0]).shape(Axes.LEG)[0], len(data.scenarios)))
        values[leg] = getattr(data.scenarios[0].uav, key) is not None
        return values

    return mask


def _device_range(name: str) -> dict[str, Callable[[ScenarioBatch], Floats]]:
    """The range of a variable that some devices fix. Theirs is unused, and so gets a range that never binds."""
    floor, cap = f"devices.min_{name}", f"devices.max_{name}"

    def pinned(data: ScenarioBatch) -> Floats:
        return np.equal(data[floor], data[cap]).astype(float)

    return {
        f"devices.{name}.pinned": pinned,
        f"devices.{name}.floor": lambda data: np.maximum(data[floor] * (1 - pinned(data)), data[cap] / OUT_OF_REACH),
        f"devices.{name}.cap": lambda data: data[cap] * (1 + pinned(data) * OUT_OF_REACH),
    }


def _altitudes(data: ScenarioBatch) -> Floats:
    """A fixed path needs no range of altitudes. NaN then stands for no bound."""
    return data["uav.altitude"] if data.scenarios[0].uav.altitude else np.full((2, len(data.scenarios)), np.nan)


def _finite(path: str) -> Callable[[ScenarioBatch], Floats]:
    return lambda data: np.minimum(data[path], OUT_OF_REACH)


def _decoded_last(data: ScenarioBatch) -> Floats:
    order = data["devices.decode_order"].argsort(axis=0, kind="stable")
    mask: Floats = np.equal(np.arange(len(order))[:, None], order[-1]).astype(float)
    return mask


_DERIVED: dict[str, Callable[[ScenarioBatch], Floats]] = {
    "legs.from_start": _end_leg("start", 0),
    "legs.to_end": _end_leg("end", -1),
    "slots.rounds": _each(lambda one: rounds_in_slots(round(one.learning.rounds or 0), one.uav.slots)),
    "uav.loiter_speed": _each(_loiter_speed),
    "uav.least_pace": _each(lambda one: 1 / (one.uav.max_speed or np.inf)),
    "uav.speed_costs": _each(
        lambda one: bool(one.propulsion and (one.objective.counts_uav or one.uav.battery or one.model))
    ),
    # However many legs there are, one may cross the area. On a finer scale, the ratios of its constraints overflow.
    "area.hops": _each(lambda one: min(sizes_of(one).shape(Axes.LEG)[0], 30)),
    "area.far_corner.x": lambda data: data.corners[1, 0],
    "area.far_corner.y": lambda data: data.corners[1, 1],
    "uav.altitude.lowest": lambda data: _altitudes(data)[0],
    "uav.altitude.highest": lambda data: _altitudes(data)[1],
    "learning.eta.depth": lambda data: -np.log(data["learning.eta"]),
    "devices.mean_power": _finite("devices.mean_power"),
    "devices.battery": _finite("devices.battery"),
    "devices.circuit_power": lambda data: np.maximum(
        data["devices.circuit_power"], data["devices.max_power"] / OUT_OF_REACH**2
    ),
    "devices.decoded_last": _decoded_last,
    "radio.sight.steepness": lambda data: data["radio.sight.b"] * 180 / np.pi,
    "radio.sight.odds_at_horizon": lambda data: (
        np.exp(-data["radio.sight.a"] * data["radio.sight.b"]) / data["radio.sight.a"]
    ),
    "radio.sight.shadow": lambda data: np.log(data["radio.sight.nlos_loss"] / data["radio.sight.los_loss"]),
    **_device_range("cpu"),
    **_device_range("power"),
}
