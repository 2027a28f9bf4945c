"""The symbols of the model's variables, parts and parameters. They follow Dang & Shin, and docs/reference/model.md."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, partial

from ..algebra.expression import Apply, Expression, Parameter
from ..algebra.functions import Function
from ..algebra.notation import Counter, Notation, Symbol
from ..algebra.problem import Problem
from ..scenario.keys import KEYS
from ..scenario.tables import Scenario
from ..util.arrays import Floats
from ..util.errors import BadInput
from ..util.messages import shown, suggestion
from ..util.units import si_symbol
from .formulation import Model, formulate
from .parameters import ScenarioBatch
from .parts.base import SMOOTHING
from .structure import Structure, structure_of

_S = Symbol
_LOG = Function("log", lambda m, x: m.log(x), lambda m, x, value: (1 / x, -1 / x**2))
_UAV, _ZONE = "u", "i"
_COPY = re.compile(r"(?<=@)\d+|(?<=^no_fly[._])\d+|(?<=^gap_)\d+_\d+|(?<=pairs\.)\d+\.\d+")


def _for_axes(name: str, text: str, about: str) -> dict[str, Symbol]:
    return {name.format(axis): _S(text.format(axis), about, "m") for axis in "xyz"}


SYMBOLS: dict[str, Symbol] = {
    # Variables
    **_for_axes("uav_{}", "{}", "the waypoints"),
    "power": _S("p", "the transmit power"),
    "cpu": _S("f", "the CPU frequency"),
    "eta": _S("η", "the local accuracy"),
    "uplink_band": _S("W", "the bandwidth of an uplink"),
    "downlink_power": _S("q", "the UAV's transmit power"),
    "round_time": _S("T", "the length of a round"),
    "leg_time": _S("D", "the duration of a leg"),
    "leg_flown": _S("L", "the distance flown"),
    "leg_rise": _S("h", "the height gained"),
    "undecoded": _S("U", "the power not yet decoded, over the noise"),
    "longest_work": _S("τ^max", "the longest of the UAVs' rounds"),
    **_for_axes("no_fly_#_nearest_{}", "{}^Q", "the points that separate the legs from the zones"),
    **_for_axes("gap_#_nearest_{}", "{}^G", "the points that keep UAVs apart"),
    # The solvers' own variables
    "snr": _S("ρ", "the received SNR"),
    "free_snr": _S("ρ^free", "the received SNR where the power is free"),
    "free cpu": _S("f^free", "the CPU frequency where it is free"),
    "depth": _S("λ", "the logarithm of the inverse local accuracy"),
    "band_share": _S("β", "the share of the band"),
    # Parts. Of two that are one node, the first gives the symbol.
    "rounds": _S("N", "the number of rounds"),
    "local_iterations": _S("I", "the number of local iterations in a round"),
    "squared_distance": _S("d", "the squared distance of a link", role="squared"),
    "elevation": _S("θ", "the elevation angle"),
    "excess_loss": _S("Λ", "the mean excess loss"),
    "gain": _S("g", "the channel gain"),
    "interference": _S("Γ", "the interference and noise, over the noise"),
    "uplink_rate": _S("R", "the rate of an uplink"),
    "downlink_rate": _S("R^dl", "the rate of a downlink"),
    "training_time": _S("t^cmp", "the training time in a round"),
    "upload_time": _S("t^com", "the time of an upload"),
    "download_time": _S("t^dl", "the time of a download"),
    "work_time": _S("τ", "the time that a round's work needs"),
    "busy_time": _S("τ^all", "the time that a round needs"),
    "elapsed": _S("T^tot", "the elapsed time"),
    **_for_axes("leg_d{}", "Δ{}", "the move on a leg"),
    **_for_axes("gap_#_start_{}", "{}^A", "the gap between two UAVs where a leg begins"),
    **_for_axes("gap_#_end_{}", "{}^B", "the gap between two UAVs where a leg ends"),
    "squared_ground_speed": _S("V", "the squared speed over the ground", role="squared"),
    "blade_power": _S("P_0", "the blade profile power"),
    "induced_power": _S("P^ind", "the induced power in hover"),
    "leg_power": _S("P", "the propulsion power on a leg"),
    "idle_power": _S("P^stay", "the propulsion power at a waypoint"),
    "leg_energy": _S("E^leg", "the energy of a leg"),
    "propulsion_energy": _S("E^fly", "the propulsion energy"),
    "training_energy": _S("E^cmp", "a device's energy for training"),
    "upload_energy": _S("E^com", "a device's energy for uploads"),
    "circuit_energy": _S("E^cir", "a device's circuit energy"),
    "overhead_energy": _S("E^ovh", "a device's overhead energy"),
    "download_energy": _S("E^dl", "the energy of a device's downloads"),
    "device_energy": _S("E", "the energy of a device"),
    "uav_energy": _S("E^UAV", "the UAV's energy"),
    # Parameters
    "device_count": _S("K", "the number of devices"),
    "slot_count": _S("S", "the number of slots"),
    "leg_count": _S("J", "the number of legs"),
    "uav.count": _S("M", "the number of UAVs"),
    "devices_per_round": _S("m", "the number of devices in a round"),
    "area.side": _S("L^area", "the side of the area", "m"),
    "area.hops": _S("n^hop", "the number of typical legs that span the area"),
    **_for_axes("area.origin.{}", "{}^min", "the south-west corner of the area"),
    **_for_axes("area.far_corner.{}", "{}^max", "the north-east corner of the area"),
    "uav.altitude.lowest": _S("z^min", "the lowest altitude", "m"),
    "uav.altitude.highest": _S("z^max", "the highest altitude", "m"),
    **_for_axes("uav.path.{}", "{}^P", "the fixed waypoints"),
    **_for_axes("uav.start.{}", "{}^I", "the start"),
    **_for_axes("uav.end.{}", "{}^F", "the end"),
    "uav.start_height": _S("z^I", "the start", "m"),
    "uav.end_height": _S("z^F", "the end", "m"),
    "uav.max_step": _S("L^max", "the longest leg", "m"),
    "uav.max_speed": _S("V^max", "the top speed", "m/s"),
    "uav.loiter_speed": _S("V^stay", "the speed of least power", "m/s"),
    "uav.max_power": _S("q^max", "the UAV's highest transmit power", "W"),
    "uav.battery": _S("E^bat", "the UAV's battery", "J"),
    "uav.least_gap": _S("d^min", "the least distance between UAVs", "m"),
    "legs.from_start": _S("δ^I", "1 on the leg from the start", role="first leg"),
    "legs.to_end": _S("δ^F", "1 on the leg to the end", role="last leg"),
    "legs.pairs.#.start": _S("μ^I", "1 on the first leg, unless the two starts are too near"),
    "legs.pairs.#.end": _S("μ^F", "1 on the last leg, unless the two ends are too near"),
    **_for_axes("pairs.#.start.{}", "Δ{}^I", "the gap between two starts"),
    **_for_axes("pairs.#.end.{}", "Δ{}^F", "the gap between two ends"),
    **_for_axes("no_fly.#.{}", "{}^Z", "the centre of a no-fly zone"),
    "no_fly.#.clearance": _S("r", "the least distance from that centre", "m"),
    "no_fly.#.intrusion": _S("r^in", "above 1 if the fixed path enters the zone"),
    "served.any": _S("b", "1 if the device takes part in the slot", role="in use"),
    "served.own": _S("a", "1 if the UAV serves the device", role="owner"),
    "served.load": _S("K^load", "the number of devices that share the broadcast", role="chosen"),
    "slots.rounds": _S("n", "the number of rounds in a slot"),
    "propulsion.weight": _S("G", "the UAV's weight", "N"),
    "propulsion.air_density": _S("ρ^air", "the density of the air", "kg/m³"),
    "propulsion.disc_area": _S("A", "the area of the rotor's disc", "m²"),
    "propulsion.tip_speed": _S("U^tip", "the speed of a blade's tip", "m/s"),
    "propulsion.solidity": _S("σ", "the rotor's solidity"),
    "propulsion.fuselage_drag": _S("d_0", "the fuselage drag ratio"),
    "propulsion.profile_drag": _S("δ", "the profile drag coefficient"),
    "propulsion.induced_correction": _S("κ^ind", "the correction to the induced power"),
    "propulsion.induced_velocity": _S("v_0", "the induced velocity in hover", "m/s"),
    "radio.bandwidth": _S("B", "the bandwidth", "Hz"),
    "radio.noise_density": _S("N_0", "the noise density", "W/Hz"),
    "radio.reference_gain": _S("C_0", "the channel gain at 1 m", "dB"),
    "radio.path_loss_exponent": _S("α", "the path-loss exponent"),
    "radio.fading_margin": _S("F", "the fading margin", "dB"),
    "radio.interference_margin": _S("F^int", "the fading margin under interference", "dB"),
    "radio.sight.steepness": _S("b^LoS", "the growth of the log-odds of a line of sight, per radian"),
    "radio.sight.odds_at_horizon": _S("a^LoS", "the odds of a line of sight at the horizon"),
    "radio.sight.los_loss": _S("Λ^LoS", "the excess loss with a line of sight", "dB"),
    "radio.sight.shadow": _S("χ", "the logarithm of the further loss without one"),
    "learning.upload": _S("Q", "the size of an upload", "bit"),
    "learning.download": _S("Q^dl", "the size of a download", "bit"),
    "learning.local_factor": _S("ν", "the factor of the local iterations"),
    "learning.round_factor": _S("a_0", "the factor of the rounds"),
    "learning.eta": _S("η", "the local accuracy"),
    "learning.rounds": _S("N", "the number of rounds"),
    "learning.local_iterations": _S("I", "the number of local iterations in a round"),
    "learning.overhead_energy": _S("E_0", "the overhead energy of a round", "J"),
    "learning.overhead_time": _S("t_0", "the overhead time of a round", "s"),
    "deadline.total": _S("T^max", "the deadline", "s"),
    "deadline.round": _S("T^rnd", "the deadline of a round", "s"),
    "objective.time_weight": _S("w^T", "the weight of time", "W"),
    "objective.uav_weight": _S("w^UAV", "the weight of the UAV's energy"),
    **_for_axes("devices.position.{}", "{}^D", "the position of a device"),
    "devices.cycles": _S("c", "the number of cycles in a local iteration"),
    "devices.capacitance": _S("ζ", "the effective capacitance"),
    "devices.min_cpu": _S("f^min", "the lowest CPU frequency", "Hz"),
    "devices.max_cpu": _S("f^max", "the highest CPU frequency", "Hz"),
    "devices.min_power": _S("p^min", "the lowest transmit power", "W"),
    "devices.max_power": _S("p^max", "the highest transmit power", "W"),
    "devices.mean_power": _S("p^avg", "the highest mean transmit power", "W"),
    "devices.battery": _S("E^max", "a device's battery", "J"),
    "devices.circuit_power": _S("p^cir", "the circuit power", "W"),
    "devices.decoded_last": _S("δ^last", "1 for the device that is decoded last"),
    "devices.cpu.pinned": _S("δ^f", "1 if the CPU frequency is fixed"),
    "devices.power.pinned": _S("δ^p", "1 if the transmit power is fixed"),
    "devices.cpu.floor": _S("f^lo", "the lowest CPU frequency, where it is free", "Hz"),
    "devices.cpu.cap": _S("f^hi", "the highest CPU frequency, where it is free", "Hz"),
    "devices.power.floor": _S("p^lo", "the lowest transmit power, where it is free", "W"),
    "devices.power.cap": _S("p^hi", "the highest transmit power, where it is free", "W"),
}
"""A # stands for the number of a zone, or the numbers of two UAVs."""
_TOPICS = {
    "plan.round_s": "the length of a round",
    "radio.cancellation": "the interference cancellation",
    "no_fly": "the no-fly zones",
    "uav.separation": "the separation of the UAVs",
    "distance flown": "the distance flown",
    "height gained": "the height gained",
}


def notation_of(scenario: Scenario, own_units: Mapping[str, str] = {}) -> Notation:
    """`own_units` are those of the keys in the table `custom`."""
    structure, data = structure_of(scenario), ScenarioBatch([scenario])
    problem = formulate(structure)
    batch = data.batch(problem)
    units = {name: si_symbol(key.dimension) for name, key in KEYS.items()} | dict(own_units)
    known = {name: _S("", unit=unit) for name, unit in units.items()} | SYMBOLS | _fixed_places(structure)
    known |= _own_symbols(scenario.model or Model, problem, known)
    if structure.scheduled:
        factor = known["learning.round_factor"]
        known["learning.round_factor"] = factor._replace(about=f"{factor.about} with the sampling penalty")
    if not structure.free_shares:
        del known["band_share"]
    sizes = {_UAV: Counter("UAVs", "M", problem.uav_count), _ZONE: Counter("no-fly zones", "Z", structure.no_fly)}
    copies = {letter: counter for letter, counter in sizes.items() if counter.size > 1}

    def values(node: Expression) -> Floats:
        assert isinstance(node, Parameter)
        return batch.parameters[node.name] if node.name in batch.parameters else data.array(node, batch.sizes)

    return Notation(
        scenario.name,
        batch,
        cache(partial(_symbol, known, problem, copies)),
        cache(values),
        lambda key: _TOPICS.get(key) or (SYMBOLS[key].about if key in SYMBOLS else key),
        copies,
        dict(_restated(problem, structure)),
        tuple(_remarks(structure)),
    )


def _fixed_places(structure: Structure) -> dict[str, Symbol]:
    """A coordinate that is fixed takes the plain letter."""
    if structure.path_pinned:
        return _for_axes("uav.path.{}", "{}", "the fixed waypoints")
    return {"uav.altitude.lowest": _S("H", "the altitude", "m")} if structure.altitude_pinned else {}


def _own_symbols(model: type, problem: Problem, known: Mapping[str, Symbol]) -> dict[str, Symbol]:
    """Those of a user's variables, and those in the model's `symbols`."""
    found = {
        name: _S(one.symbol, "", one.unit, is_own=True)
        for one in problem.variables
        if one.symbol and (name := _family(one.name)) not in SYMBOLS
    }
    given, where = getattr(model, "symbols", {}), f"{model.__name__}.symbols"
    names = {*SYMBOLS, *map(_family, (*problem.named, *problem.asked_for)), *dir(model)}
    for name, entry in given.items() if isinstance(given, Mapping) else [(given, None)]:
        texts = entry if isinstance(entry, tuple | list) else (entry,)
        if not (0 < len(texts) <= 3 and all(isinstance(text, str) for text in (name, *texts))):
            raise BadInput(
                f'{where}: expected entries such as "custom.range": ("r", "the range", "m"), got {shown(name)}'
            )
        if name not in names and not name.startswith("custom."):
            raise BadInput(f"{where}: {shown(name)} is no part, variable or key; {suggestion(name, SYMBOLS)}")
        earlier = found.get(name) or known.get(name) or _S("")
        found[name] = earlier._replace(**dict(zip(_S._fields, texts, strict=False)), is_own=True)
    return found


def _family(name: str) -> str:
    return name if name.startswith("custom.") else _COPY.sub("#", name).removesuffix("@#")


def _symbol(known: Mapping[str, Symbol], problem: Problem, copies: Mapping[str, Counter], name: str) -> Symbol | None:
    family = _family(name)
    if family not in known and hasattr(Model, family):
        return None
    symbol = known.get(family, _S(""))
    if not symbol.about:
        # A variable's comment starts with its symbol.
        comment = next((label.comment for label in problem.labels if label.name == name), "")
        comment = comment.removeprefix(symbol.text).lstrip(", ") if symbol.is_own else comment
        first = comment.partition("\n")[0].partition(". ")[0].rstrip(".")
        symbol = symbol._replace(about=re.sub(r"^(The|An?) ", lambda word: word[0].lower(), first))
    numbers: list[tuple[str, int]] = []
    for match in _COPY.finditer(name) if name != family else ():
        is_zone = name[: match.start()] in ("no_fly.", "no_fly_")
        numbers += [(_ZONE if is_zone else _UAV, int(digits) + is_zone) for digits in re.findall(r"\d+", match[0])]
    return symbol._replace(family=family, copies=tuple(pair for pair in numbers if pair[0] in copies))


def _restated(problem: Problem, structure: Structure) -> Iterator[tuple[Expression, Expression]]:
    """Undo the changes of variable, and the wider bounds that solvers get where some devices fix a value."""
    named, parameters = problem.named, {node.name: node for node in problem.parameters}
    for variable in problem.variables:
        if variable.per and variable.unknown:
            yield variable.unknown, variable.value * variable.per
            if variable.unknown.name in named:
                yield named[variable.unknown.name], variable.value * variable.per
        if variable.name == "eta" and variable.to_solver and "depth" in named:
            yield named["depth"], Apply(1 / variable.value, _LOG)
    if structure.power == "partly pinned" and "free_power" in named:
        yield named["free_power"], named["power"]
    for name in ("cpu", "power"):
        for end, key in (("floor", "min"), ("cap", "max")):
            if node := parameters.get(f"devices.{name}.{end}"):
                yield node, Parameter(f"devices.{key}_{name}", node.axes)


def _remarks(structure: Structure) -> Iterator[str]:
    if structure.eta == "free":
        yield "The local accuracy lies between 0 and 1."
    if structure.sight or structure.timed_legs:
        yield f"A length that may be 0 has {SMOOTHING**2:g} m² added to its square, which keeps it differentiable."
    if structure.eta == "counts chosen":
        yield "The numbers of rounds and of local iterations are integers, which an outer search chooses."
    for number in structure.straight:
        yield f"Only a straight line takes UAV {number} to its end, so its waypoints are fixed."
    if structure.has_assignment:
        which = ["which devices take part in each slot"] * structure.scheduled
        which += ["which UAV serves each device"] * bool(structure.several_uavs)
        yield f"An outer search chooses {', and '.join(which)}. A term with a factor of 0 is left out."
