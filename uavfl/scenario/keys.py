"""Every key of the scenario file, with the rules that apply to it. A new key starts here."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

from ..util.arrays import Flags, Floats
from ..util.errors import BadInput
from ..util.messages import closest, either, shown, suggestion
from ..util.units import Dimension

MAX_DEVICES = 1_000_000
MAX_SLOTS = 10_000
MAX_ZONES = 20
MAX_UAVS = 10
# Far beyond anything physical, yet products of a few such values neither overflow nor vanish.
_SMALLEST, _LARGEST = 1e-100, 1e100

Kind = Literal[
    "quantity", "whole", "text", "path", "choice", "switch", "noise", "span", "point 2-D", "point 3-D", "points", "own",
    "degrees", "columns", "point", "zones",
]  # fmt: skip


class Range(NamedTuple):
    """Closed limits on a value in SI units."""

    lowest: float
    highest: float
    wording: str

    def holds(self, value: float | Floats) -> bool | Flags:
        return (value >= self.lowest) & (value <= self.highest)

    def refusal(self, value: float, written: object) -> BadInput:
        extreme = math.isfinite(value) and value != 0 and not _SMALLEST <= abs(value) <= _LARGEST
        expected = f"a magnitude from {_SMALLEST:g} to {_LARGEST:g} in SI units" if extreme else self.wording
        return BadInput(f"expected {expected}, got {shown(written)}")


_ANY = Range(-_LARGEST, _LARGEST, "a finite value")
_POSITIVE = Range(_SMALLEST, _LARGEST, "a finite value above zero")
_NOT_NEGATIVE = Range(0.0, _LARGEST, "a finite value of zero or more")
_FRACTION = Range(_SMALLEST, math.nextafter(1, 0), "a value above 0 and below 1")
_GAIN = _POSITIVE._replace(wording='a ratio above zero, or decibels with their unit, such as "-30 dB"')
_LATITUDE = Range(-90.0, 90.0, "a latitude from -90 to 90 degrees")
_LONGITUDE = Range(-180.0, 360.0, "a longitude from -180 to 180 degrees, or from 0 to 360")
_ELEVATION = Range(-500.0, 9000.0, "a height above the sea from -500 to 9000 m")


def _up_to(most: int, least: int = 1) -> Range:
    return Range(least, most, f"a whole number from {least} to {most:,}")


class Key(NamedTuple):
    name: str
    dimension: Dimension = "number"
    range: Range = _POSITIVE
    kind: Kind = "quantity"
    choices: tuple[str, ...] = ()
    per_device: bool = False
    """One value for all devices, a list with a value for each, or a column of the device table."""
    default: float | str | bool | None = None
    required: bool = False
    unless: tuple[str, ...] = ()
    """Any one of these stands in for a required key."""
    needs: tuple[str, ...] = ()
    """One of these must be given as well."""
    excludes: tuple[str, ...] = ()


_FREE_COUNTS = ("learning.local_factor", "learning.round_factor", "learning.eta", "learning.accuracy")
_CRAFT = ("propulsion.model",)
_TIMED = ("uav.max_speed", "propulsion.model")
_SCHEDULED = ("learning.devices_per_round",)
_BY_SAMPLES = ("devices.samples", "devices.cycles_per_sample")
_LISTED_PLACES = ("devices.file", "devices.x", "devices.y", "devices.latitude")
_NOT_BY_X_AND_Y = ("devices.count", "devices.latitude")

SIGHT_KEYS = ("radio.los_a", "radio.los_b", "radio.los_loss", "radio.nlos_loss")
ENVIRONMENTS = {
    "suburban": (4.88, 0.43, 0.1, 21),
    "urban": (9.61, 0.16, 1, 20),
    "dense-urban": (12.08, 0.11, 1.6, 23),
    "high-rise": (27.23, 0.08, 2.3, 34),
}
"""Al-Hourani et al.'s values of those keys, with the losses in dB."""
METHODS = ("full", "alternate", "nearest-uav", "round-robin", "random-schedule")
"""Of choosing an assignment: our own search, and the baselines."""
CUSTOM = "custom"
"""The table of numbers for a user's own model. Its keys are free."""

# fmt: off
KEYS = {key.name: key for key in (
    Key("name", kind="text"),
    Key("area.size", "length"),
    Key("area.origin", "length", _ANY, "point 2-D", needs=("area.size",)),
    Key("area.ground", "length", _ANY),

    Key("uav.count", range=_up_to(MAX_UAVS), kind="whole", default=1),
    Key("uav.separation", "length", _NOT_NEGATIVE, default=0.0, needs=("uav.count",)),
    Key("uav.altitude", "length", kind="span", required=True, unless=("uav.position", "uav.path")),
    Key("uav.slots", range=_up_to(MAX_SLOTS), kind="whole"),
    Key("uav.start", "length", _ANY, "point", needs=("uav.max_step", *_TIMED)),
    Key("uav.end", "length", _ANY, "point", needs=("uav.max_step", *_TIMED)),
    Key("uav.max_step", "length"),
    Key("uav.max_speed", "speed"),
    Key("uav.serve", kind="choice", choices=("hovering", "flying"), default="hovering", needs=_TIMED),
    Key("uav.loiter_radius", "length", _NOT_NEGATIVE, default=0.0, needs=_TIMED),
    Key("uav.battery", "energy", needs=("propulsion.model", "learning.download")),
    Key("uav.reserve", "energy", _NOT_NEGATIVE, needs=("uav.battery",)),
    Key("uav.position", "length", _ANY, "point 3-D", excludes=("uav.path",)),
    Key("uav.path", "length", _ANY, "points"),
    Key("uav.max_power", "power"),
    Key("uav.power_deviation", "power", _ANY, default=0.0),

    Key("no_fly", "length", _ANY, "zones"),

    Key("propulsion.model", kind="choice", choices=("rotary-wing",)),
    Key("propulsion.weight", "force", default=20.0, needs=_CRAFT),
    Key("propulsion.air_density", "density", default=1.225, needs=_CRAFT),
    Key("propulsion.disc_area", "area", default=0.503, needs=_CRAFT),
    Key("propulsion.tip_speed", "speed", default=120.0, needs=_CRAFT),
    Key("propulsion.solidity", default=0.05, needs=_CRAFT),
    Key("propulsion.fuselage_drag", default=0.6, needs=_CRAFT),
    Key("propulsion.profile_drag", default=0.012, needs=_CRAFT),
    Key("propulsion.induced_correction", default=0.1, needs=_CRAFT),
    Key("propulsion.induced_velocity", "speed", needs=_CRAFT),

    Key("radio.access", kind="choice", choices=("shared", "tdma", "fdma"), required=True),
    Key("radio.bandwidth", "frequency", required=True),
    Key("radio.noise", "power", kind="noise", required=True),
    Key("radio.reference_gain", "ratio", _GAIN, required=True),
    Key("radio.path_loss_exponent", default=2.0),
    Key("radio.environment", kind="choice", choices=tuple(ENVIRONMENTS), excludes=SIGHT_KEYS),
    Key("radio.los_a", needs=("radio.los_b",)),
    Key("radio.los_b", needs=("radio.los_loss",)),
    Key("radio.los_loss", "ratio", _GAIN, needs=("radio.nlos_loss",)),
    Key("radio.nlos_loss", "ratio", _GAIN, needs=("radio.los_a",)),
    Key("radio.fading", kind="choice", choices=("rayleigh", "rician"), needs=("radio.outage",)),
    Key("radio.rician_factor", "ratio", Range(0.0, 1e4, "a ratio from 0 to 40 dB"), needs=("radio.fading",)),
    Key("radio.outage", range=Range(1e-9, 0.5, "a probability from 1e-9 to 0.5"), needs=("radio.fading",)),
    Key("radio.shares", kind="choice", choices=("equal", "free"), default="equal"),
    Key("radio.downlink", kind="choice", choices=("unicast", "broadcast"), default="unicast",
        needs=("learning.download",)),
    Key("radio.cancellation", kind="switch", default=False),

    Key("learning.upload", "data", required=True),
    Key("learning.download", "data", needs=("uav.max_power",)),
    Key("learning.local_factor", required=True, unless=("learning.rounds",)),
    Key("learning.round_factor", default=1.0),
    Key("learning.eta", range=_FRACTION),
    Key("learning.rounds", needs=("learning.local_iterations",), excludes=_FREE_COUNTS),
    Key("learning.local_iterations", needs=("learning.rounds",), excludes=_FREE_COUNTS),
    Key("learning.whole", kind="switch", default=False),
    Key("learning.accuracy", range=_FRACTION, needs=("learning.smoothness",), excludes=("learning.round_factor",)),
    Key("learning.smoothness", needs=("learning.convexity",)),
    Key("learning.convexity", needs=("learning.step",)),
    Key("learning.step", needs=("learning.accuracy",)),
    Key("learning.overhead_energy", "energy", _NOT_NEGATIVE, default=0.0),
    Key("learning.overhead_time", "time", _NOT_NEGATIVE, default=0.0),
    Key("learning.devices_per_round", range=_up_to(MAX_DEVICES), kind="whole"),
    Key("learning.min_slots", range=_up_to(MAX_SLOTS, 0), kind="whole", needs=_SCHEDULED),
    Key("learning.sampling_penalty", range=_NOT_NEGATIVE, default=1.0, needs=_SCHEDULED, excludes=("learning.rounds",)),

    Key("deadline.total", "time"),
    Key("deadline.round", "time"),
    Key("objective.minimise", kind="choice", choices=("energy", "time", "worst-device"), default="energy"),
    Key("objective.time_weight", "power", _NOT_NEGATIVE, default=0.0),
    Key("objective.uav_weight", range=_NOT_NEGATIVE, default=1.0, needs=("propulsion.model", "learning.download")),

    Key("search.method", kind="choice", choices=METHODS, default="full"),
    Key("search.budget", range=_up_to(10**9), kind="whole"),
    Key("search.seed", range=_NOT_NEGATIVE, kind="whole", default=0),

    Key("devices.file", kind="path"),
    Key("devices.columns", kind="columns"),
    Key("devices.count", range=_up_to(MAX_DEVICES), kind="whole", needs=("area.size",), excludes=_LISTED_PLACES),
    Key("devices.seed", range=_NOT_NEGATIVE, kind="whole", default=0, needs=("devices.count",),
        excludes=("devices.file",)),
    Key("devices.name", kind="text", per_device=True),
    Key("devices.x", "length", _ANY, per_device=True, required=True, unless=_NOT_BY_X_AND_Y),
    Key("devices.y", "length", _ANY, per_device=True, required=True, unless=_NOT_BY_X_AND_Y),
    Key("devices.z", "length", _ANY, per_device=True, default=0.0),
    Key("devices.latitude", range=_LATITUDE, kind="degrees", per_device=True, needs=("devices.longitude",),
        excludes=("devices.x", "devices.y")),
    Key("devices.longitude", range=_LONGITUDE, kind="degrees", per_device=True, needs=("devices.latitude",)),
    Key("devices.elevation", "length", _ELEVATION, per_device=True, excludes=("devices.z",)),
    Key("devices.data", "data", per_device=True, required=True, unless=("devices.total_data", "devices.samples"),
        needs=("devices.cycles_per_bit",), excludes=("devices.total_data", *_BY_SAMPLES)),
    Key("devices.total_data", "data", needs=("devices.cycles_per_bit",), excludes=_BY_SAMPLES),
    Key("devices.cycles_per_bit", per_device=True, needs=("devices.data", "devices.total_data"), excludes=_BY_SAMPLES),
    Key("devices.samples", per_device=True, needs=("devices.cycles_per_sample",)),
    Key("devices.cycles_per_sample", per_device=True, needs=("devices.samples",)),
    Key("devices.capacitance", per_device=True, required=True),
    Key("devices.min_cpu", "frequency", _NOT_NEGATIVE, per_device=True, default=0.0),
    Key("devices.max_cpu", "frequency", per_device=True, required=True),
    Key("devices.min_power", "power", _NOT_NEGATIVE, per_device=True, default=0.0),
    Key("devices.max_power", "power", per_device=True, required=True),
    Key("devices.mean_power", "power", per_device=True, default=math.inf),
    Key("devices.battery", "energy", per_device=True, default=math.inf),
    Key("devices.circuit_power", "power", _NOT_NEGATIVE, per_device=True, default=0.0),
    Key("devices.decode_order", range=_ANY, per_device=True, default=math.inf, needs=("radio.cancellation",)),
    Key("devices.uav", range=_up_to(MAX_UAVS, 0), kind="whole", per_device=True, default=0.0),
    Key("devices.cpu_deviation", "frequency", _ANY, per_device=True, default=0.0),
    Key("devices.power_deviation", "power", _ANY, per_device=True, default=0.0),
)}
# fmt: on
TABLES = tuple(dict.fromkeys(name.partition(".")[0] for name in KEYS if "." in name))
COLUMNS = {name.removeprefix("devices."): key for name, key in KEYS.items() if key.per_device}
POSITION_COLUMNS = frozenset(("x", "y", "latitude", "longitude"))
POINT_KEYS = tuple(name for name, key in KEYS.items() if key.kind.startswith("point"))


def find_key(name: str) -> Key:
    if name in KEYS:
        return KEYS[name]
    if name.startswith(f"{CUSTOM}."):
        return Key(name, range=_ANY, kind="own")
    if name in TABLES:
        raise BadInput(f"{name} is a table; expected keys within it: {either(_keys_in(name))}")
    table, _, leaf = name.rpartition(".")
    if table in KEYS:
        raise BadInput(f"unknown key {name}; give the whole of {table} at once, as in {table}={{ {leaf} = ... }}")
    if table and table.partition(".")[0] not in TABLES:
        raise unknown_table(table)
    siblings = {known.partition(".")[2]: known for known in _keys_in(table)}
    elsewhere = [known for known in KEYS if known.rpartition(".")[2] == leaf]
    if elsewhere:
        advice = f"did you mean {either(elsewhere)}?"
    elif match := closest(leaf, siblings):
        advice = f"did you mean {siblings[match]}?"
    else:
        advice = f"expected {either(siblings)}" if siblings else suggestion(name, KEYS)
    raise BadInput(f"unknown key {name}; {advice}")


def unknown_table(name: str) -> BadInput:
    return BadInput(f"unknown table [{name}]; {suggestion(name, (*TABLES, 'no_fly'))}")


@lru_cache(maxsize=64)
def check_combination(given: frozenset[str]) -> None:
    """Refuse keys that exclude each other, a key without one that it needs, and a missing key, in that order."""
    keys = [key for name, key in KEYS.items() if name in given]
    for key in keys:
        for other in key.excludes:
            if other in given:
                raise BadInput(
                    f"{key.name} and {other} exclude each other; delete one, or remove it with "
                    f"`--set {other}=` on the command line or the override None from Python"
                )
    for key in keys:
        if key.needs and not any(other in given for other in key.needs):
            raise BadInput(f"{key.name} needs {either(key.needs)}")
    for key in KEYS.values():
        if key.required and key.name not in given and not any(other in given for other in key.unless):
            column = " or a column of devices.file" if key.per_device else ""
            instead = f", or else {either(key.unless)}" if key.unless else ""
            raise BadInput(f"{key.name} is missing; expected a value{column}{instead}")


def _keys_in(table: str) -> list[str]:
    return [name for name in KEYS if name.startswith(f"{table}.")]
