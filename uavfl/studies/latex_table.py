"""A sweep's summary as a table for a paper. It needs only the package booktabs."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..util.arrays import Floats
from ..util.latex import escaped, printed_length
from .caveats import EASIER, article
from .scales import measure_scale, varied_scale
from .table import Sweep

MOST_ROWS = 48
"""A float cannot be longer than a page."""
_LONGEST_NAME = 30
_LETTERS_IN_A_COLUMN = 62
"""Of IEEE's journals, with two for the gap beside each column of the table."""

_Rows = list[dict[Any, Any]]


class _Column(NamedTuple):
    """In plain text."""

    heading: str
    cells: list[str]
    numeric: bool

    @property
    def heading_lines(self) -> list[str]:
        return textwrap.wrap(self.heading, max(10, *map(len, self.cells)), break_long_words=False)

    @property
    def width(self) -> int:
        return max(map(printed_length, [*self.heading_lines, *self.cells])) + 2

    def latex(self) -> list[str]:
        """Its heading, and then its cells."""
        lines = r"\\".join(map(escaped, self.heading_lines))
        cells = [_maths(cell) if self.numeric else escaped(cell) for cell in self.cells]
        return [rf"\begin{{tabular}}[b]{{@{{}}{'lr'[self.numeric]}@{{}}}}{lines}\end{{tabular}}", *cells]


def latex_summary(sweep: Sweep) -> str:
    summary = sweep.summary()
    rows: _Rows = summary.head(MOST_ROWS).to_dict("records")
    compared = [name for name in ("scheme", "backend") if summary[name].nunique() > 1]
    columns = [*_labels(sweep, rows, compared), *_figures(sweep, rows, compared)]
    heading, *lines = (" & ".join(cells) + r" \\" for cells in zip(*map(_Column.latex, columns), strict=True))
    groups = [[row[name] for name in sweep.varied] for row in rows]
    for i in range(1, len(lines) if compared else 0):
        lines[i] = "\\addlinespace\n" * (groups[i] != groups[i - 1]) + lines[i]
    notes = [f"{_mark(text)} {_short(name)} solves {article(text)}." for name, text in sweep.caveats.items()]
    notes += [f"The file summary.csv has {len(summary) - len(rows):,} more rows."] * (len(summary) > len(rows))
    kind = "table*" if sum(column.width for column in columns) > _LETTERS_IN_A_COLUMN else "table"
    parts = [
        r"% Put \usepackage{booktabs} in the preamble, and \input this file.",
        rf"\begin{{{kind}}}[t]",
        rf"\caption{{{escaped(_caption(sweep, rows[0], compared))}}}",
        r"\label{tab:summary}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\begin{{tabular}}{{@{{}}{''.join('lr'[column.numeric] for column in columns)}@{{}}}}",
        *(r"\toprule", heading, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}"),
        *(rf"\par\smallskip{{\raggedright {escaped(note)}\par}}" for note in notes),
        rf"\end{{{kind}}}",
    ]
    return "\n".join([*parts, ""])


def _labels(sweep: Sweep, rows: _Rows, compared: list[str]) -> Iterator[_Column]:
    for depth, name in enumerate(sweep.varied, 1):
        values = sweep.table[name].drop_duplicates().to_numpy()
        scale, is_text = varied_scale(name, values), values.dtype == object
        texts = dict(zip(values, map(_short, values) if is_text else _distinct(scale.of(values)), strict=True))
        cells = [texts[row[name]] for row in rows]
        # A value stands only in the first of its rows.
        groups = [[row[outer] for outer in sweep.varied[:depth]] for row in rows]
        firsts = [cell * (not i or groups[i] != groups[i - 1]) for i, cell in enumerate(cells)]
        yield _Column(scale.label, firsts, not is_text)
    for name in compared or ["scheme"] * (not sweep.varied):
        marks = [_mark(row.get("caveat", "")) * (name == "scheme") for row in rows]
        yield _Column(name.title(), [_short(row[name]) + mark for row, mark in zip(rows, marks, strict=True)], False)


def _figures(sweep: Sweep, rows: _Rows, compared: list[str]) -> Iterator[_Column]:
    measure = sweep.objective_column
    means = np.array([[row[f"solved_{part}_{measure}"] for part in ("mean", "high")] for row in rows])
    scale = measure_scale(measure, means[:, 0], sweep.objective_kind.title)
    least = min(scale.of(means[means[:, 0] > 0, 0]), default=1)
    yield _Column(scale.label, _intervals(scale.of(means), max(3 - math.floor(math.log10(least)), 0)), True)
    if compared:
        cells = _intervals(100 * np.array([[row["excess"], row["excess_high"]] for row in rows]), 2)
        others = (any(row[name] != rows[0][name] for name in compared) for row in rows)
        yield _Column("Excess (%)", [cell * is_other for cell, is_other in zip(cells, others, strict=True)], True)
    if any(row["infeasible"] or row["failed"] for row in rows):
        yield _Column("Solved", [f"{row['optimal'] + row['feasible']}/{row['points']}" for row in rows], True)


def _distinct(values: Floats) -> list[str]:
    """With four digits, or as many as tell them apart."""
    spellings = ([f"{float(f'{value:.{digits}g}'):.{max(digits, 6)}g}" for value in values] for digits in range(4, 18))
    return next((texts for texts in spellings if len(set(texts)) == len(values)), list(map(str, values)))


def _intervals(pairs: Floats, decimals: int) -> list[str]:
    """From rows of a mean and the upper end of its interval. Runs that all agree get no interval."""
    return [
        f"{mean:z.{decimals}f}" + f" ± {high - mean:.{decimals}f}" * (high - mean > 1e-9 * abs(mean))
        if math.isfinite(mean)
        else "-"
        for mean, high in pairs.tolist()
    ]


def _maths(number: str) -> str:
    if number in ("", "-"):
        return 2 * number
    digits, _, exponent = number.replace("±", r"\pm").partition("e")
    power = f"10^{{{int(exponent)}}}" if exponent else ""
    return f"${power}$" if power and digits == "1" else "$" + r" \times ".join(filter(None, (digits, power))) + "$"


def _caption(sweep: Sweep, first: dict[Any, Any], compared: list[str]) -> str:
    text: str = f"{sweep.objective_kind.title} in the scenario {_short(sweep.table['scenario'].iloc[0])}"
    text += f": the mean of {first['points']:,} runs, with its 95% confidence interval" * (first["points"] > 1)
    reference = " on ".join(_short(first[name]) for name in compared)
    return f"{text}. The excess is over {reference}, where both have a plan." if compared else f"{text}."


def _mark(caveat: str) -> str:
    return caveat and ("†" if caveat.startswith(EASIER) else "*")


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 10]}…{name[-9:]}"
