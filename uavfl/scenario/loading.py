"""From a file, an example, a mapping or another scenario, with overrides, to a Scenario."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ..util.errors import BadInput
from ..util.files import is_file, read_text
from ..util.matfiles import is_mat
from ..util.messages import located, shown, suggestion
from ..util.units import si_symbol
from .assembly import assemble, reassemble
from .examples import example_names, example_path
from .inputs import HEIGHTS, Inputs
from .keys import CUSTOM, KEYS, POINT_KEYS, POSITION_COLUMNS, TABLES, find_key, unknown_table
from .readers.device_table import read_device_table
from .readers.mat_scenarios import read_scenario
from .slips import refuse_misplaced
from .tables import Scenario
from .values import WINDOWS_PATHS, own_dimension, read_value

_POSITIONS = frozenset(f"devices.{name}" for name in POSITION_COLUMNS)
_PLACING = _POSITIONS | HEIGHTS | {"devices.file", "devices.columns", "area.size", "area.ground", *POINT_KEYS}


def load(
    source: str | os.PathLike[str] | Mapping[str, object] | Scenario,
    overrides: Mapping[str, object] | None = None,
    *,
    model: type | None = None,
) -> Scenario:
    """Read and check a scenario.

    Parameters
    ----------
    source
        A path (TOML or .mat), the name of a bundled example, a mapping shaped like the TOML file, or a Scenario
        to vary. Varying a Scenario reads no file again.
    overrides
        Values by dotted key, such as ``{"deadline.total": "20 min"}``. None removes a key.
        An override also replaces the device table's column of that key.
    model
        A subclass of `uavfl.extend.Model` with your own terms. Whatever is done with the scenario then uses it.

    Raises
    ------
    BadInput
        With the file, the key or row, and what was expected.
    """
    if isinstance(source, Scenario) and not overrides and model is None:
        return source
    inputs, document = _open(source)
    inputs = inputs._replace(model=model or inputs.model)
    with located(inputs.label):
        written, changed = by_dotted_key(document), by_dotted_key(overrides or {})
        inputs = _updated(inputs, written, changed)
        scenario = reassemble(source, inputs, changed) if isinstance(source, Scenario) else assemble(inputs)
        if written or not _PLACING.isdisjoint(changed):
            refuse_misplaced(scenario, inputs)
        return scenario


def _open(source: object) -> tuple[Inputs, Mapping[str, object]]:
    """What is checked already, and what is still as the user wrote it."""
    if isinstance(source, Scenario):
        if source.inputs is None:
            raise BadInput(f"{source.name}: only a scenario that came unchanged from `load` takes overrides")
        return source.inputs, {}
    if isinstance(source, Mapping):
        name = source.get("name")
        return Inputs(name if isinstance(name, str) else "scenario", Path.cwd(), {"name": "scenario"}), source
    if not isinstance(source, str | os.PathLike):
        raise BadInput(f"expected a path, an example's name, a mapping or a Scenario, got {shown(source)}")
    path = _find(os.fsdecode(source))
    with located(str(path)):
        document = read_scenario(path) if is_mat(path) else read_toml(path)
        return Inputs(str(path), path.parent.absolute(), {"name": path.stem}), document


def _find(name: str) -> Path:
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if is_file(path):
        return path
    if name in example_names():
        return example_path(name)
    if name and os.path.isdir(path):  # noqa: PTH112 (pathlib's raises for an overlong name)
        raise BadInput(f"{name}: expected a scenario file, but this is a folder")
    if len(path.parts) > 1:
        raise BadInput(f"{name}: no such file, or its folder may not be read")
    raise BadInput(f"{name}: no such file or bundled example; {suggestion(path.stem, example_names())}")


def read_toml(path: Path) -> Mapping[str, object]:
    import tomllib

    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".geojson"):
        raise BadInput("expected a scenario in TOML; a device table is named there, by the key devices.file")
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line ([0-9]+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1].partition("#")[0]
        advice = WINDOWS_PATHS if "\\" in line else 'A value with a unit goes in straight quotes: size = "2 km"'
        raise BadInput(f"not valid TOML: {error}. {advice}") from None


def by_dotted_key(document: object) -> dict[str, object]:
    if not isinstance(document, Mapping):
        raise BadInput(f'expected a mapping such as {{"deadline.total": "20 min"}}, got {shown(document)}')
    flat: dict[str, object] = {}
    for name, value in document.items():
        if isinstance(value, Mapping) and name not in KEYS:
            if name not in (*TABLES, CUSTOM):
                raise unknown_table(str(name))
            flat |= {f"{name}.{leaf}": inner for leaf, inner in value.items()}
        else:
            flat[str(name)] = value
    return flat


def _updated(inputs: Inputs, written: dict[str, object], overrides: dict[str, object]) -> Inputs:
    values, table = dict(inputs.values), inputs.table
    changes = written | overrides
    for name, raw in changes.items():
        key = find_key(name)
        if raw is None:
            values.pop(name, None)
        else:
            with located(f"{name} (override)" if name in overrides else name):
                values[name] = read_value(key, raw)
    if "devices.file" not in values:
        if changes.get("devices.columns"):
            raise BadInput("devices.columns needs devices.file")
        table = None
    elif changes.keys() & {"devices.file", "devices.columns"}:
        path = Path(values["devices.file"])
        # A path typed on the command line is meant from the working folder, if it leads anywhere from there.
        as_typed = "devices.file" in inputs.overridden.union(overrides) and is_file(path)
        has_positions = not _POSITIONS.isdisjoint(values)
        table = read_device_table(
            path if as_typed else inputs.folder / path, values.get("devices.columns"), has_positions
        )
    units = {**inputs.own_units, **{it: si_symbol(own_dimension(raw)) for it, raw in changes.items() if it not in KEYS}}
    return inputs._replace(values=values, table=table, overridden=inputs.overridden.union(overrides), own_units=units)
