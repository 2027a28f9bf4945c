"""Schemes: named sets of overrides whose values may be drawn, or follow from the scenario. Baselines are such."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np

from ..scenario.keys import find_key
from ..scenario.loading import by_dotted_key
from ..scenario.overrides import parse_override
from ..scenario.tables import Scenario
from ..scenario.values import read_value
from ..util.errors import BadInput
from ..util.messages import located, shown, suggestion
from .axes import as_number
from .baselines import BASELINES, random_eta
from .columns import column_of
from .placements import anywhere, centre, fly_hover_fly, straight, with_paths
from .ranges import Interval, split_call
from .variants import generator, with_values

Schemes = str | Iterable[str] | Mapping[str, str | Mapping[str, object]]
Function = Callable[[Scenario, np.random.Generator], object]

REFERENCE = "optimised"
# A UAV that only hovers has no path, so the constraints on its path are dropped.
_NO_PATH = {"uav.start": None, "uav.end": None, "uav.max_step": None}
SCHEMES: Mapping[str, Mapping[str, object]] = MappingProxyType(
    {
        REFERENCE: {},
        "hover-centre": {"uav.position": "centre", **_NO_PATH},
        "hover-random": {"uav.position": "random", **_NO_PATH},
        "fly-hover-fly": {"uav.path": "fly-hover-fly"},
        "straight-path": {"uav.path": "straight"},
        "max-cpu": {"devices.min_cpu": "cap"},
        "max-power": {"devices.min_power": "cap"},
        "nearest-uav": {"search.method": "nearest-uav"},
        "round-robin": {"search.method": "round-robin"},
        "random-schedule": {"search.method": "random-schedule", "search.seed": "random"},
        "alternate": {"search.method": "alternate"},
    }
)
"""The built-in schemes."""


# Each gives its key's value in SI units.
_WORDS: dict[tuple[str, str], Function] = {
    ("uav.position", "centre"): centre,
    ("uav.position", "center"): centre,
    ("uav.position", "random"): anywhere,
    ("uav.path", "straight"): straight,
    ("uav.path", "fly-hover-fly"): fly_hover_fly,
    ("learning.eta", "random"): random_eta,
    ("search.seed", "random"): lambda _, random: int(random.integers(2**31)),
    ("devices.min_cpu", "cap"): lambda scenario, _: tuple(scenario.devices.max_cpu.tolist()),
    ("devices.min_power", "cap"): lambda scenario, _: tuple(scenario.devices.max_power.tolist()),
}


@dataclass
class Scheme:
    name: str
    pinned: dict[str, object] = field(default_factory=dict)
    uniform: dict[str, Interval] = field(default_factory=dict)
    words: dict[str, str] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)

    @property
    def keys(self) -> list[str]:
        """Those that it gives a value."""
        stated = [name for name, value in self.pinned.items() if value is not None]
        return [*stated, *self.uniform, *self.words, *self.functions]

    @property
    def varies(self) -> bool:
        """Whether its values differ from layout to layout."""
        return bool(self.uniform or self.functions or "random" in self.words.values())

    def at_ends(self, share: float) -> dict[str, object]:
        """Its overrides, with every uniform draw at its first end (0) or its last (1)."""
        return self.pinned | {name: interval.at(np.array([share]))[0] for name, interval in self.uniform.items()}

    def applied(
        self, scenario: Scenario, placing: Mapping[str, object], seed: int, layout: int
    ) -> tuple[Scenario, dict[str, float]]:
        """One layout's variant of a scenario that has the fixed values already, and the draws by column."""
        drawn = {}
        for name, interval in self.uniform.items():
            key = find_key(name)
            values = interval.at(generator(seed, layout, name).random(scenario.devices.count if key.per_device else 1))
            drawn[name] = read_value(key, values if key.per_device else values[0])
        # Only a function or a random η reads the layout. Without those, the scenario is assembled once.
        if drawn or self.functions or "learning.eta" in self.words:
            scenario, placing = with_values(scenario, {**placing, **drawn}), {}
        for name, function in self.functions.items():
            with located(name):
                drawn[name] = read_value(find_key(name), function(scenario, generator(seed, layout, name)))
            scenario = with_values(scenario, _replacing_pins(scenario, {name: drawn[name]}))
        derived = {}
        for name, word in self.words.items():
            derived[name] = _WORDS[name, word](scenario, generator(seed, layout, name))
            if word == "random":
                drawn[name] = derived[name]
        # No key can give each UAV of a fleet a place of its own.
        places = [
            derived.pop(name) for name in ("uav.position", "uav.path") if name in derived and scenario.uav.count > 1
        ]
        scenario = with_values(scenario, {**placing, **_replacing_pins(scenario, derived)})
        return (with_paths(scenario, places[-1]) if places else scenario), _by_column(drawn)


def _replacing_pins(scenario: Scenario, values: dict[str, object]) -> dict[str, object]:
    """A position or a path takes the place of whichever fixed the UAV before."""
    if "uav.position" in values or "uav.path" in values:
        return {"uav.position": None, "uav.path": None, "uav.slots": scenario.uav.slots} | values
    return values


def _by_column(drawn: Mapping[str, object]) -> dict[str, float]:
    columns = {}
    for name, value in drawn.items():
        if number := as_number(find_key(name), value):
            columns[column_of(f"drawn.{name}", number[1])] = number[0]
        elif find_key(name).kind in ("point", "point 2-D", "point 3-D") and type(value) is tuple:
            columns |= {column_of(f"drawn.{name}.{axis}", "length"): at for axis, at in zip("xyz", value, strict=False)}
    return columns


def schemes_of(given: Schemes) -> list[Scheme]:
    """The first is the reference: one that changes nothing, which is added if there is none."""
    schemes: dict[str, Scheme] = {}
    for name, definition in definitions_of(given).items():
        with located(f"scheme {name}"):
            schemes[name] = _scheme(name, _parsed(definition) if isinstance(definition, str) else definition)
    plain = next((scheme for scheme in schemes.values() if not (scheme.pinned or scheme.keys)), None)
    if plain is None and REFERENCE in schemes:
        plain = schemes[REFERENCE]
    return [plain or Scheme(REFERENCE), *(scheme for scheme in schemes.values() if scheme is not plain)]


def definitions_of(given: Schemes) -> dict[str, object]:
    """By name, and as yet unchecked."""
    given = [given] if isinstance(given, str) else given
    if not isinstance(given, Iterable):
        raise BadInput(f"schemes: expected names, or a mapping from names to overrides, got {shown(given)}")
    definitions: dict[str, object] = {}
    for name, definition in given.items() if isinstance(given, Mapping) else map(_named, given):
        if not isinstance(name, str) or not name.strip() or name in definitions:
            raise BadInput(f"schemes: expected a different name in text for each, got {shown(name)}")
        definitions[name] = definition
    return definitions


def _named(text: object) -> tuple[str, str]:
    """The two parts of NAME: DEFINITION. A definition without a name is its own name."""
    if not isinstance(text, str):
        raise BadInput(f"schemes: expected a name, or NAME: KEY=VALUE; KEY=VALUE, got {shown(text)}")
    name, colon, definition = text.partition(":")
    # The colon of devices.file=C:/sensors.csv ends no name, but that of "eta=0.5: learning.eta=0.5" does.
    is_named = colon and ("=" not in name or definition.startswith(" "))
    return (name.strip(), definition) if is_named else (text.strip(), text)


def _parsed(definition: str) -> dict[str, object]:
    """Built-in names and KEY=VALUE pairs, with semicolons between."""
    overrides: dict[str, object] = {}
    for part in filter(None, map(str.strip, definition.split(";"))):
        if "=" in part:
            overrides.update([parse_override(part)])
        elif part in SCHEMES:
            overrides |= SCHEMES[part]
        elif part in BASELINES:
            overrides |= _parsed(BASELINES[part])
        else:
            advice = suggestion(part, [*SCHEMES, *BASELINES])
            raise BadInput(f"{shown(part)} is neither KEY=VALUE nor a built-in scheme; {advice}")
    return overrides


def _scheme(name: str, overrides: object) -> Scheme:
    scheme = Scheme(name)
    for key_name, value in by_dotted_key(overrides).items():
        key, (form, ends) = find_key(key_name), split_call(value)
        with located(key_name):
            if callable(value):
                scheme.functions[key_name] = value
            elif form == "uniform" and len(ends) == 2:
                scheme.uniform[key_name] = Interval.between(key, ends)
            elif form and key.kind not in ("text", "path"):
                raise BadInput(f'expected a value or "uniform(LOWEST, HIGHEST)", got {shown(value)}')
            elif isinstance(value, str) and (key_name, value) in _WORDS:
                scheme.words[key_name] = value
            else:
                # TOML has no None, so there an empty value removes a key, as it does after --set.
                scheme.pinned[key_name] = None if isinstance(value, str) and not value else value
    return scheme
