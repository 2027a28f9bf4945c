"""Folders of cases: scenario files, and an expected.csv that holds the optimum of each."""

import math
import os
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from ..scenario.readers.sheets import Contents, Sheet, read_sheet
from ..util.errors import BadInput
from ..util.files import is_file
from ..util.messages import closest, located, shown
from ..util.numerals import decimal_mark, with_decimal_point
from ..util.units import split_quantity

LISTING = "expected.csv"

_OBJECTIVES = ("objective_j", "objective_s", "objective")
"""The first of these that a listing has is read. The last suits a folder that holds both energies and times."""
_COLUMNS = ("scenario", *_OBJECTIVES, "tolerance")


class Case(NamedTuple):
    name: str
    path: Path
    objective: float | None
    """None if the scenario is infeasible."""
    tolerance: float | None


def cases_at(place: str | os.PathLike[str]) -> tuple[list[Case], list[Path]]:
    """The cases of a folder, a listing or one listed scenario; and a folder's scenario files that are not listed."""
    path = Path(place)
    if os.path.isdir(place):  # noqa: PTH112 (pathlib's raises for an overlong name, and takes "" for ".")
        cases = _read_listing(path / LISTING)
        return cases, sorted(set(path.glob("*.toml")) - {case.path for case in cases})
    if not is_file(path):
        raise BadInput(f"{place}: no such file or folder")
    if path.suffix.lower() != ".toml":
        return _read_listing(path), []
    cases = [case for case in _read_listing(path.parent / LISTING) if case.path == path]
    if not cases:
        raise BadInput(f"{place}: not listed in {path.parent / LISTING}; add a row for {path.stem}")
    return cases, []


def _read_listing(path: Path) -> list[Case]:
    header = ",".join(_COLUMNS[:2])
    if not is_file(path):
        raise BadInput(f"{path}: no such file; it lists the cases, under the header {header}")
    with located(str(path)):
        sheet = read_sheet(path, Contents("case", lambda cell: _column_name(cell) in _COLUMNS, header))
        columns = _columns(sheet)
        heading, (names, objectives, tolerances) = list(columns)[1], columns.values()
        mark = decimal_mark(objectives + tolerances, sheet.has_semicolons)
        cases = []
        for row, name, objective, tolerance in zip(sheet.row_numbers, names, objectives, tolerances, strict=True):
            with located(f"row {row}"):
                file = _file_named(f"{name.removesuffix('.toml')}.toml", path.parent)
                if not is_file(file):
                    raise BadInput(f"the scenario {shown(name)} has no file; expected {file}")
                cases.append(Case(file.stem, file, _objective(objective, mark, heading), _tolerance(tolerance, mark)))
    return cases


def _file_named(name: str, folder: Path) -> Path:
    """An accent may be one character in the listing and two in the folder, as macOS writes it, or the reverse."""
    spellings = [folder / spelling for spelling in (name, normalize("NFC", name), normalize("NFD", name))]
    return next(filter(is_file, spellings), spellings[0])


def _column_name(heading: str) -> str:
    return "_".join(heading.lower().split())


def _columns(sheet: Sheet) -> dict[str, list[str]]:
    """The scenarios, their objectives and their tolerances, by heading."""
    found: dict[str, list[str]] = {}
    for heading, cells in zip(sheet.headings, sheet.columns, strict=True):
        name = _column_name(heading)
        if name in found:
            raise BadInput(f"column {heading!r} is there twice; keep one")
        if name in _COLUMNS:
            found[name] = cells
        elif name in ("tol", "rtol") or closest(name, ["tolerance"], cutoff=0.75):
            raise BadInput(f"column {heading!r}: unknown column; did you mean tolerance?")
    found.setdefault("tolerance", [""] * len(sheet.row_numbers))
    wanted = "scenario", next((name for name in _OBJECTIVES if name in found), _OBJECTIVES[0]), "tolerance"
    for name in wanted:
        if name not in found:
            raise BadInput(f"the column {name} is missing")
    return {name: found[name] for name in wanted}


def _objective(cell: str, mark: str | None, heading: str) -> float | None:
    if cell.lower() == "infeasible":
        return None
    return _positive(cell, mark, math.inf, f"{heading}: expected a positive number or the word infeasible")


def _tolerance(cell: str, mark: str | None) -> float | None:
    return _positive(cell, mark, 1, "tolerance: expected a fraction between 0 and 1, such as 1e-3") if cell else None


def _positive(cell: str, mark: str | None, below: float, complaint: str) -> float:
    number, rest = split_quantity(with_decimal_point(cell, mark)) or (math.nan, "")
    if rest or not 0 < number < below:
        raise BadInput(f"{complaint}, got {shown(cell)}")
    return number
