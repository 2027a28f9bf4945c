"""Choose which columns of a user's table are read, and as which keys.

A column is read if its meaning is clear, refused if it was probably meant for the model but is unclear, and otherwise
left out.
"""

import re
from collections.abc import Mapping
from itertools import islice, pairwise
from typing import NamedTuple

from ...util.errors import BadInput
from ...util.messages import either, listed, suggestion
from ...util.numerals import read_degrees
from ...util.units import dimension_of, find_unit, split_quantity, split_unit
from ..keys import COLUMNS, POSITION_COLUMNS
from .headings import OWN_NAME, WITHIN_NAME, Heading, read_heading, resembled_keys, without_unit, words_of
from .sheets import Sheet

_HEIGHTS = {"z", "elevation"}
_GROUPING = re.compile(r"(?<=[0-9])[.,\s'\u2019](?=[0-9])")
_GAUGES = {"%", "v", "mv", "ah", "mah"}
"""The units of a battery's reading, which is not its energy."""
_IDENTIFIERS = {"id", "fid", "objectid", "index", "no", "nr", "number", "code"}
_SIDES = {"latitude": {"N", "S", "NORTH", "SOUTH"}, "longitude": {"E", "W", "EAST", "WEST"}}
_HEMISPHERE = re.compile(r"hemi|^(n.?s|e.?w)(\b|_)|(\b|_|gps)(lat|lon)", re.IGNORECASE)
_WAYS_OUT = "To leave it out, start its heading with #, or name the columns to read in devices.columns"


class Column(NamedTuple):
    text: str
    """The heading as it was written."""
    heading: Heading
    cells: list[str]

    @property
    def unit(self) -> str | None:
        """That of the heading, or else of its first quantity. None if it holds no number."""
        filled = islice(filter(None, self.cells), 100)
        found = (parts[1] for cell in filled if (parts := split_quantity(_GROUPING.sub("", cell))))
        own = next((unit for unit in found if dimension_of(unit) or unit.lower() in _GAUGES), None)
        return None if own is None else self.heading.unit or own

    @property
    def has_gaps(self) -> bool:
        return not all(cell[-1:].isalnum() and any(map(str.isdigit, cell)) for cell in self.cells)


def chosen_columns(sheet: Sheet, named: Mapping[str, str] | None) -> tuple[dict[str, Column], list[Column]]:
    """The columns to read, by their keys' short names, and those that are left out without being asked."""
    pairs = zip(sheet.headings, sheet.columns, strict=True)
    columns = [Column(text, read_heading(text), cells) for text, cells in pairs]
    geometry = {column.heading.name: column for column in columns[: sheet.geometry]}
    columns = columns[sheet.geometry :]
    if named is not None:
        chosen = {name: _named(name, wanted, columns) for name, wanted in named.items()}
        placing = [column.cells for name, column in chosen.items() if name in POSITION_COLUMNS]
        if len(set(map(id, placing))) < len(placing):
            raise BadInput("devices.columns names one column for two coordinates; expected a column for each")
        chosen |= _with_hemispheres(chosen, columns, refuse=False)[0]
        replaced = {name for group in (POSITION_COLUMNS, _HEIGHTS) if named.keys() & group for name in group}
        return {name: column for name, column in geometry.items() if name not in replaced} | chosen, []
    columns = [column for column in _uncommented(columns) if not column.text.startswith("#")]
    chosen = dict(geometry) or _positions(columns)
    in_degrees = "latitude" in chosen
    for name in COLUMNS:
        if name not in chosen and name not in POSITION_COLUMNS:
            chosen |= _best(name, [column for column in _headed(name, columns) if _is_meant(column, in_degrees)])
    if "z" in chosen and "elevation" in chosen:
        columns += [chosen["elevation"]] * ("elevation" in geometry)
        del chosen["elevation"]
    signed, sides = _with_hemispheres(chosen, columns, refuse=True)
    read = [(column.heading.key, column.cells) for column in (*chosen.values(), *sides)]
    others = [column for column in columns if (column.heading.key, column.cells) not in read]
    example = ", ".join(f'{name} = "{column.text}"' for name, column in chosen.items() if name not in geometry)
    for column in others:
        _refuse_near_miss(column, chosen, _WAYS_OUT + f", as in {{ {example} }}" * bool(example))
    return chosen | signed, [column for column in others if any(column.cells)]


def may_matter(column: Column) -> bool:
    """Whether a column that is left out could have changed the answer: notes and serial numbers cannot."""
    if column.heading.key:
        return column.heading.key.kind != "text"
    return column.unit is not None and bool(column.text) and not words_of(column.text) & _IDENTIFIERS


def _uncommented(columns: list[Column]) -> list[Column]:
    """NumPy's savetxt starts the whole header with #, which does not then set a position aside."""
    if columns and columns[0].text.startswith("#"):
        text = columns[0].text.lstrip("# ")
        name = _short_name(heading := read_heading(text))
        if name in POSITION_COLUMNS and not _headed(name, columns):
            return [Column(text, heading, columns[0].cells), *columns[1:]]
    return columns


def _short_name(heading: Heading) -> str:
    return heading.key.name.removeprefix("devices.") if heading.key else ""


def _headed(name: str, columns: list[Column]) -> list[Column]:
    return [column for column in columns if column.heading.key is COLUMNS[name]]


def _positions(columns: list[Column]) -> dict[str, Column]:
    """x and y if they have units, and else latitude and longitude. Exports often hold both."""
    in_degrees, in_metres = degree_columns(columns), {name: _headed(name, columns) for name in "xy"}
    have_units = all(
        any(one.heading.certainty == OWN_NAME and (one.heading.unit or one.unit) for one in found)
        for found in in_metres.values()
    )
    found = in_degrees if all(in_degrees.values()) and not have_units else in_metres
    return {name: column for name, its in found.items() for column in _best(name, its).values()}


def degree_columns(columns: list[Column]) -> dict[str, list[Column]]:
    return {
        name: [one for one in _headed(name, columns) if one.heading.certainty > WITHIN_NAME or _holds_degrees(one)]
        for name in _SIDES
    }


def _with_hemispheres(
    chosen: Mapping[str, Column], columns: list[Column], refuse: bool
) -> tuple[dict[str, Column], list[Column]]:
    """The coordinates with the N, S, E or W from columns of their own, and those columns."""
    headed, following = {}, {}
    for name in _SIDES.keys() & chosen.keys():
        for before, column in pairwise([None, *columns]):
            if column and any(column.cells) and all(cell.upper() in _SIDES[name] for cell in column.cells if cell):
                if _HEMISPHERE.search(column.text):
                    headed[name] = column
                if before and before.cells is chosen[name].cells:
                    following[name] = column
    # A lone column of such letters may as well say which way a sensor faces.
    sides, signed = (following if len(following | headed) == 2 else {}) | headed, {}
    for name, column in (following | sides).items():
        letters = [cell[:1].upper() for cell in column.cells]
        if name in sides:
            pairs = zip(chosen[name].cells, letters, strict=True)
            cells = [cell and f"{cell.lstrip('-−' if side in ('S', 'W') else '+')} {side}" for cell, side in pairs]
            signed[name] = chosen[name]._replace(cells=cells)
        elif refuse and {"S", "W"} & set(letters):
            raise BadInput(f"column {column.text!r}: if it is the hemisphere, head it so. {_WAYS_OUT}")
    return signed, list(sides.values())


def _holds_degrees(column: Column) -> bool:
    return any(read_degrees(cell, "NSEW") is not None for cell in column.cells[:100])


def _best(name: str, columns: list[Column]) -> dict[str, Column]:
    """The one column for a key, if there is any."""
    if not columns:
        return {}
    best = max(columns, key=lambda column: column.heading.certainty)
    for column in columns:
        differs = (column.cells, column.heading.unit) != (best.cells, best.heading.unit)
        if differs and column.heading.certainty == best.heading.certainty and name != "name":
            raise BadInput(f"column {column.text!r}: repeats the column {best.text!r} with other values. {_WAYS_OUT}")
    return {name: best}


def _is_meant(column: Column, in_degrees: bool) -> bool:
    """Whether a column that bears a key's name holds that key. Exports use words such as data and battery freely."""
    name, unit = _short_name(column.heading), column.heading.unit or column.unit
    if name in ("name", "uav"):
        return True
    if unit is None or unit.lower() in _GAUGES:
        return False
    if name == "elevation":
        # Beside x and y, an altitude may as well count from the ground.
        is_clear = in_degrees or column.heading.name.startswith("ele")
        return dimension_of(unit) == "length" and column.unit is not None and is_clear
    if name == "z":
        return bool(unit) or not (in_degrees or column.has_gaps)
    return bool(unit) or not (name == "battery" and in_degrees)


def _refuse_near_miss(column: Column, chosen: Mapping[str, Column], ways_out: str) -> None:
    """Leaving out a misspelt key would give a wrong answer."""
    heading, unit = column.heading, column.heading.unit or column.unit
    if unit is None or (heading.key and _short_name(heading) != "elevation"):
        return
    # No radio sends kilowatts, and no count of samples runs 1, 2, 3.
    if unit == "kW" or (not unit and len(column.cells) > 2 and all(c == str(i) for i, c in enumerate(column.cells, 1))):
        return
    meant = resembled_keys(heading, unit)
    if _HEIGHTS & set(meant):
        # Exports in degrees list all kinds of heights, such as that of a mast.
        is_another = "latitude" in chosen and len(words_of(heading.name)) > 1
        if not unit or column.has_gaps or is_another or _HEIGHTS & chosen.keys():
            return
    if meant and not (POSITION_COLUMNS & set(meant) and POSITION_COLUMNS & chosen.keys()):
        advice = " z counts from the take-off level; heights above the sea are headed elevation." * (meant == ["z"])
        raise BadInput(f"column {column.text!r}: unknown column; did you mean {either(meant)}?{advice} {ways_out}")


def is_named(text: str, wanted: str) -> bool:
    """Whether a heading is the one that devices.columns asks for, with or without the unit of either."""
    return bool({_plain(text), _plain(without_unit(text)[0])} & {_plain(wanted), _plain(without_unit(wanted)[0])})


def _plain(text: str) -> str:
    return " ".join(text.lstrip("#").lower().split())


def _named(name: str, wanted: str, columns: list[Column]) -> Column:
    key, (stem, unit) = COLUMNS[name], without_unit(wanted)
    found = [column for column in columns if column.text == wanted]
    found = found or [column for column in columns if column.text == stem]
    found = found or [column for column in columns if _plain(column.text) in (_plain(wanted), _plain(stem))]
    found = found or [column for column in columns if is_named(column.text, wanted)]
    if not found:
        texts = [column.text for column in columns if column.text]
        advice = suggestion(stem, texts) if 0 < len(texts) <= 12 else f"the table has {listed(texts)}"
        raise BadInput(f"devices.columns: no column is headed {stem!r}; {advice}")
    if any(column.cells != found[0].cells for column in found):
        raise BadInput(f"devices.columns: {len(found)} different columns are headed {stem!r}; rename all but one")
    text = found[0].text
    own = without_unit(text)[1] or split_unit(text, ())[1]
    if key.dimension == "number" or dimension_of(own) != key.dimension:
        own = ""
    if own and unit and find_unit(own, key.dimension) != find_unit(unit, key.dimension):
        raise BadInput(f"devices.columns: {name} is to be read in {unit}, but its column is headed {text!r}")
    return Column(text, Heading(name, unit or own, key, OWN_NAME), found[0].cells)
