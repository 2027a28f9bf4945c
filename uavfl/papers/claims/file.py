"""Reading a claims file. docs/background/published-values.md gives the format."""

import os
import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from ...scenario.loading import read_toml
from ...util.errors import BadInput
from ...util.files import is_file
from ...util.messages import check_known, located, shown
from ..cases import LISTING
from .experiments import RUNS, Experiment, Settings
from .learning import LEARNING, LEARNING_KEYS, LearningExperiment
from .measures import MEASURES, PAIRED, TAKES, TRENDS, Measure
from .values import Published, read_published

REPRODUCED, BY_CONSTRUCTION, DEPENDS, ONLY_EXTREME, NOT_REPRODUCIBLE = VERDICTS = (
    "reproduced",
    "holds by construction",
    "depends on unprinted values",
    "only at an extreme",
    "not reproducible",
)
PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
"""In a finding, the name of a claim, which stands for our value of it."""
TOLERANCE = 0.05

_RUN_KEYS = {name: run.keys for name, run in RUNS.items()} | {LEARNING: LEARNING_KEYS}
_TIMED_COLUMNS = (
    "replan",
    "proof_generation",
    "proof_check",
    "proof_time",
    "verification",
    "cryptography",
    "local_training",
)
_TEXT, _TABLE, _LIST, _NUMBER = (str,), (dict,), (list,), (int, float)
_FLAG = (bool,)
_KINDS: dict[tuple[type, ...], str] = {
    _TEXT: "text in quotes",
    _TABLE: "a table",
    _LIST: "a list",
    _NUMBER: "a number",
    _FLAG: "true or false",
}
_Keys = Mapping[str, tuple[type, ...] | None]
_MEASURE_KEYS: _Keys = dict.fromkeys(("experiment", "measure", "column", "along", "take"), _TEXT) | {
    "of": _TEXT + _TABLE,
    "against": _TEXT + _TABLE,
    "at": _TABLE,
    "flat": _NUMBER,
}
_CLAIM_KEYS: _Keys = dict.fromkeys(("place", "says", "reason", "verdict", "unchecked", "by_construction"), _TEXT) | {
    "published": _TEXT + _NUMBER,
    "ours": _TEXT + _NUMBER,
    "tolerance": _NUMBER,
    "readings": _LIST,
    "evidence": _LIST,
    "others": _LIST,
}


class Reading(NamedTuple):
    """Another choice of what the paper leaves open."""

    label: str
    unprinted: str | None
    """What it chooses anew. None if it was fitted to the paper."""
    changes: Settings
    column: str | None
    instead: Mapping[str, str]
    """For a scheme that the claim names, the one to read in its place."""
    extreme: bool
    """Whether it was picked to show how far a value can move, and not as a likely choice."""


class Probe(NamedTuple):
    """One value to measure."""

    label: str
    experiment: Experiment
    measure: Measure
    symbol: str
    reading: Reading | None = None


class Claim(NamedTuple):
    name: str
    place: str
    says: str
    published: Published
    probes: list[Probe]
    """Ours, then the readings, then the evidence. None at all if the claim is not checked."""
    reason: str
    stored: list[str]
    """For the probes, in order, as far as the file gives them."""
    verdict: str | None
    by_construction: str = ""
    """Why it could not have come out otherwise, if that is so."""

    @property
    def is_timed(self) -> bool:
        """Whether it measures how fast this machine computes."""
        return any(word in probe.measure.column for probe in self.probes for word in _TIMED_COLUMNS)

    @property
    def needs_training(self) -> bool:
        return any(probe.experiment.run == LEARNING for probe in self.probes)


class Paper(NamedTuple):
    path: Path
    title: str
    about: str
    experiments: dict[str, Experiment]
    claims: list[Claim]
    findings: list[str]


def bundled_papers() -> dict[str, Path]:
    folder = Path(import_module("uavfl_reference.claims").__path__[0])
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def claims_files_at(place: str) -> list[Path]:
    """Those of a folder, a file, or a bundled paper's name."""
    if not os.path.exists(place) and place in bundled_papers():  # noqa: PTH110 (pathlib's raises for an overlong name)
        return [bundled_papers()[place]]
    path, found = Path(place), []
    for file in sorted(path.iterdir()) if os.path.isdir(place) else [path]:  # noqa: PTH112
        if file.suffix.lower() == ".toml" and not file.name.startswith(".") and is_file(file):
            with located(str(file)):
                keys = set(read_toml(file))
            # Among a folder's listed scenarios, a file with nothing in it yet is more likely one of those.
            is_begun = keys <= {"title", "about", "findings", "readings"} and (
                file == path or not is_file(path / LISTING)
            )
            found += [file] * (is_begun or bool({"claims", "experiments"} & keys))
    return found


def read_paper(path: Path) -> Paper:
    with located(str(path)):
        tables = dict.fromkeys(("experiments", "readings", "claims"), _TABLE)
        document = _checked(read_toml(path), {"title": _TEXT, "about": _TEXT, "findings": _LIST, **tables})
        experiments, readings, claims = {}, {}, []
        for name, given in document.get("experiments", {}).items():
            with located(f"experiments.{name}"):
                experiments[name] = _experiment(name, given, path.parent)
        for name, given in document.get("readings", {}).items():
            with located(f"readings.{name}"):
                readings[name] = _reading(given)
        for name, given in document.get("claims", {}).items():
            with located(f"claims.{name}"):
                claims.append(_claim(name, given, experiments, readings))
        if not claims:
            raise BadInput("it has no claims; expected one or more tables such as [claims.my-claim]")
        with located("findings"):
            findings = [_finding(text, claims) for text in document.get("findings", [])]
    return Paper(path, document.get("title", path.stem), document.get("about", ""), experiments, claims, findings)


def _finding(text: object, claims: Sequence[Claim]) -> str:
    if not isinstance(text, str):
        raise BadInput(f"expected text in quotes, got {shown(text)}")
    for name in PLACEHOLDER.findall(text):
        check_known("claim", name, [claim.name for claim in claims])
    return text


def _checked(table: object, keys: _Keys, required: Sequence[str] = ()) -> dict[str, Any]:
    if not isinstance(table, Mapping):
        raise BadInput(f"expected a table, got {shown(table)}")
    for name, value in table.items():
        kinds = keys[check_known("key", name, keys)]
        if kinds and type(value) not in kinds:
            expected = " or ".join(words for kind, words in _KINDS.items() if kind[0] in kinds)
            raise BadInput(f"{name}: expected {expected}, got {shown(value)}")
    for name in required:
        if name not in table:
            raise BadInput(f"the key {name} is missing")
    return dict(table)


def _experiment(name: str, given: object, folder: Path) -> Experiment:
    run = check_known("run", given.get("run", "sweep") if isinstance(given, Mapping) else "sweep", _RUN_KEYS)
    settings = _checked(given, {"run": _TEXT, "assumes": _TEXT, **dict.fromkeys(_RUN_KEYS[run])})
    kind = LearningExperiment if run == LEARNING else Experiment
    return kind(name, settings.pop("run", run), settings, folder, settings.pop("assumes", ""))


def _reading(given: object) -> Reading:
    keys = dict.fromkeys(key for its in _RUN_KEYS.values() for key in its) | {"instead": _TABLE, "extreme": _FLAG}
    changes = _checked(given, keys | dict.fromkeys(("label", "unprinted", "fitted", "column"), _TEXT), ["label"])
    if ("unprinted" in changes) == ("fitted" in changes):
        raise BadInput("expected either unprinted, which names what the paper leaves open, or fitted, which says how")
    label = changes.pop("label") + (f" (fitted {changes.pop('fitted')})" if "fitted" in changes else "")
    extreme = changes.pop("extreme", False)
    label += " (an extreme)" * extreme
    instead = changes.pop("instead", {})
    _checked(instead, dict.fromkeys(instead, _TEXT))
    return Reading(label, changes.pop("unprinted", None), changes, changes.pop("column", None), instead, extreme)


def _claim(name: str, given: object, experiments: dict[str, Experiment], readings: dict[str, Reading]) -> Claim:
    table = _checked(given, {**_CLAIM_KEYS, **_MEASURE_KEYS}, ["place", "says", "published"])
    place, says, text = table["place"], table["says"], str(table["published"]).strip()
    if "unchecked" in table:
        return Claim(name, place, says, Published(text, None), [], table["unchecked"], [], None)
    ours = _probe("ours", table, experiments)
    with located("published"):
        if ours.measure.take == "trend":
            published = Published(check_known("trend", text, TRENDS), None)
        elif ours.measure.measure in ("lowest", "highest"):
            published = Published(text, None)
        else:
            published = read_published(text, _fraction(table, "tolerance", TOLERANCE))
    probes = [ours := ours._replace(symbol=published.symbol)]
    for word in table.get("readings", []):
        reading = readings[check_known("reading", word, readings)]
        with located(f"reading {word}"):
            _checked(reading.changes, dict.fromkeys(_RUN_KEYS[ours.experiment.run]))
            measure = _as_read(ours.measure, reading)
        probes.append(ours._replace(label=reading.label, measure=measure, reading=reading))
    for entry in table.get("evidence", []):
        with located("evidence"):
            entry = _checked(entry, {"label": _TEXT, "unit": _TEXT, **_MEASURE_KEYS}, ["label"])
            probes.append(_probe(entry["label"], {"experiment": table["experiment"]} | entry, experiments))
    stored = [str(value).strip() for value in ([table["ours"], *table.get("others", [])] if "ours" in table else [])]
    if "others" in table and len(stored) != len(probes):
        raise BadInput(f"others: expected ours too, and {len(probes) - 1} values: the readings', then the evidence's")
    verdict = check_known("verdict", table["verdict"], VERDICTS) if "verdict" in table else None
    reason, by_construction = table.get("reason", ""), table.get("by_construction", "")
    return Claim(name, place, says, published, probes, reason, stored, verdict, by_construction)


def _as_read(measure: Measure, reading: Reading) -> Measure:
    sides = [dict(measure.of), dict(measure.against)]
    named = [str(side.get("scheme")) for side in sides]
    if absent := set(reading.instead) - set(named):
        raise BadInput(f"instead: neither of nor against names the scheme {shown(min(absent))}")
    for side, name in zip(sides, named, strict=True):
        if name in reading.instead:
            side["scheme"] = reading.instead[name]
    return measure._replace(column=reading.column or measure.column, of=sides[0], against=sides[1])


def _probe(label: str, table: dict[str, Any], experiments: dict[str, Experiment]) -> Probe:
    if "experiment" not in table:
        raise BadInput("the key experiment is missing")
    choices: dict[str, Any] = {name: _choice(table[name]) for name in ("of", "against", "at") if name in table}
    measure = Measure(**{name: table[name] for name in Measure._fields if name in table} | choices)
    kind = check_known("measure", measure.measure, MEASURES)
    if (kind in PAIRED) != bool(measure.against) or (kind in PAIRED and not measure.of):
        raise BadInput(f"the measures {', '.join(PAIRED)} need both of and against, and no other takes against")
    if (measure.along is None) != (measure.take is None):
        raise BadInput("along and take go together")
    if kind in ("lowest", "highest") and (measure.along or measure.of):
        raise BadInput(f"{kind} compares all schemes, so it takes neither of nor along")
    if measure.take is not None:
        check_known("take", measure.take, TAKES)
    _fraction(table, "flat", measure.flat)
    experiment = experiments[check_known("experiment", table["experiment"], experiments)]
    return Probe(label, experiment, measure, table.get("unit", ""))


def _choice(given: str | dict[str, object]) -> dict[str, object]:
    """Text names a scheme. TOML reads a dotted key without quotes as a table in a table."""
    if isinstance(given, str):
        return {"scheme": given}
    flat: dict[str, object] = {}
    for name, value in given.items():
        flat |= {f"{name}.{leaf}": inner for leaf, inner in value.items()} if isinstance(value, dict) else {name: value}
    return flat


def _fraction(table: dict[str, Any], name: str, default: float) -> float:
    if not 0 <= table.get(name, default) < 1:
        raise BadInput(f"{name}: expected a fraction from 0 to below 1, such as {default:g}, got {shown(table[name])}")
    return float(table.get(name, default))
