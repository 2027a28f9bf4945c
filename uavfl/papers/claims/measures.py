"""From an experiment's table to one number or one word."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...studies.columns import column_named, stem_and_dimension
from ...util.arrays import Floats
from ...util.errors import BadInput
from ...util.messages import either, located, shown, suggestion
from ...util.units import Dimension, parse_quantity

NO_PLAN = "no plan"
PAIRED: Mapping[str, Callable[[Any, Any], Any]] = {
    "difference": lambda own, other: own - other,
    "saving": lambda own, other: 1 - own / other,
    "ratio": lambda own, other: own / other,
}
MEASURES = ("value", *PAIRED, "lowest", "highest")
TAKES = ("trend", "settles", "largest", "smallest")
TRENDS = ("rises", "falls", "flat", "mixed")

_TIE = 1e-6
# A label with one value, so that there is always something to group by.
_ALL = "all rows"


class Measure(NamedTuple):
    """docs/background/published-values.md gives the meaning of each field."""

    measure: str = "value"
    column: str = "objective_j"
    of: Mapping[str, object] = {}
    against: Mapping[str, object] = {}
    at: Mapping[str, object] = {}
    along: str | None = None
    take: str | None = None
    flat: float = 1e-3


class Value(NamedTuple):
    value: float | str
    """A number in SI units, or a word."""
    dimension: Dimension
    points: int
    left_out: int
    """Of the points, those that lack a plan."""


def measured(table: pd.DataFrame, measure: Measure) -> Value:
    labels, rows = [_ALL, *map(str, table.index.names)], table.reset_index().assign(**{_ALL: 0})
    numeric = list(table.select_dtypes("number"))
    if measure.column not in numeric:
        raise BadInput(
            f"column: the experiment has no {shown(measure.column)}; {suggestion(measure.column, map(str, numeric))}"
        )
    along = None if measure.along is None else _label(measure.along, labels)
    sides = _sides(rows, labels, measure)
    complete = sides.dropna()
    kept = [name for name in sides.index.names if name != "layout" or name == along]
    if along is not None and along not in kept:
        raise BadInput(f"along: {measure.along} is already chosen or compared")
    is_plain = measure.measure in ("saving", "ratio")
    dimension = stem_and_dimension(
        along if along and measure.take == "settles" else "" if is_plain else measure.column
    )[1]
    if complete.empty:
        return Value(NO_PLAN, dimension, len(sides), len(sides))
    values = _combined(complete.groupby(level=kept, sort=False).mean(), measure)
    if along is not None:
        lines = values.sort_index(level=along).groupby(level=[name for name in kept if name != along], sort=False)
        values = lines.apply(
            lambda line: _taken(line.index.get_level_values(along).to_numpy(), line.to_numpy(), measure)
        )
    return Value(_single(values), dimension, len(sides), len(sides) - len(complete))


def position(table: pd.DataFrame, measure: Measure, name: str) -> Value | None:
    """The one value of a label at which the measure reads `of`, if there is only one."""
    labels = [_ALL, *map(str, table.index.names)]
    label = _label(name, labels)
    found = _selected(table.reset_index(), labels, {**measure.of, **measure.at})[label].unique()
    return Value(float(found[0]), stem_and_dimension(label)[1], 1, 0) if len(found) == 1 else None


def _sides(rows: pd.DataFrame, labels: list[str], measure: Measure) -> pd.DataFrame:
    """A column for each thing that is compared, and a row for each point that they share."""
    if measure.measure in ("lowest", "highest"):
        side = _selected(rows, labels, measure.at)
        chosen = {_label(name, labels) for name in ("scheme", *measure.at)}
        return side.pivot(index=[it for it in labels if it not in chosen], columns="scheme", values=measure.column)
    choices = [measure.of, measure.against] if measure.measure in PAIRED else [measure.of]
    chosen = {_label(name, labels) for choice in (*choices, measure.at) for name in choice}
    sides = []
    for choice in choices:
        side = _selected(rows, labels, {**choice, **measure.at}).set_index([it for it in labels if it not in chosen])
        if side.index.has_duplicates:
            raise BadInput("of and against must choose by the same keys")
        sides.append(side[measure.column].astype(float))
    return pd.concat(sides, axis=1, keys=range(len(sides)))


def _label(name: str, labels: list[str]) -> str:
    if label := column_named(name, labels[1:]):
        return label
    raise BadInput(f"the experiment does not vary {shown(name)}; expected {either(labels[1:])}")


def _selected(rows: pd.DataFrame, labels: list[str], choice: Mapping[str, object]) -> pd.DataFrame:
    for name, wanted in choice.items():
        label = _label(name, labels)
        present = rows[label].to_numpy()
        if label == "scheme" and isinstance(wanted, list) and wanted:
            rows = pd.concat([_selected(rows, labels, {name: str(one)}) for one in dict.fromkeys(map(str, wanted))])
            continue
        if present.dtype == object:
            matches = present == str(wanted)
        elif wanted in ("first", "last"):
            # Each scheme has a last iteration of its own.
            matches = present == rows.groupby("scheme")[label].transform("min" if wanted == "first" else "max")
        else:
            with located(name):
                number = parse_quantity(str(wanted), stem_and_dimension(label)[1], "ratio").si
            matches = np.isclose(present, number, rtol=1e-9, atol=0)
        if not matches.any():
            listed = [str(value) for value in dict.fromkeys(present.tolist())]
            raise BadInput(f"{name}: the experiment has no {shown(wanted)}; its {label} is {either(listed):.200}")
        rows = rows[matches]
    return rows


def _combined(means: pd.DataFrame, measure: Measure) -> pd.Series[Any]:
    if measure.measure == "value":
        return means.iloc[:, 0]
    if measure.measure in PAIRED:
        return pd.Series(PAIRED[measure.measure](means.iloc[:, 0], means.iloc[:, 1]))
    heights = means.to_numpy()
    best = heights.min(axis=1) if measure.measure == "lowest" else heights.max(axis=1)
    winners = np.isclose(heights, best[:, None], rtol=_TIE, atol=0)
    return pd.Series([" = ".join(means.columns[its]) for its in winners], index=means.index)


def _taken(places: Floats, heights: Floats, measure: Measure) -> float | str:
    if measure.take in ("largest", "smallest"):
        return float(heights.max() if measure.take == "largest" else heights.min())
    if places.dtype == object or len(places) < 2:
        raise BadInput(f"along: {measure.take} needs two or more numbers of {measure.along} that have a plan")
    if measure.take == "settles":
        is_away = np.abs(heights - heights[-1]) > measure.flat * abs(heights[-1])
        return float(places[np.flatnonzero(is_away).max(initial=-1) + 1])
    slack = measure.flat * np.abs(heights).max()
    rises = (heights - np.minimum.accumulate(heights)).max() > slack
    falls = (np.maximum.accumulate(heights) - heights).max() > slack
    return "mixed" if rises and falls else "rises" if rises else "falls" if falls else "flat"


def _single(values: pd.Series[Any]) -> float | str:
    """Where several words remain, they must agree to stand for all."""
    first = values.iloc[0]
    if isinstance(first, str):
        return first if values.nunique() == 1 else "mixed"
    if len(values) > 1:
        open_labels = [str(name) for name, its in values.index.to_frame().items() if its.nunique() > 1]
        raise BadInput(f"{len(values)} numbers remain; choose one {' and one '.join(open_labels)} with of, at or along")
    return float(first)
