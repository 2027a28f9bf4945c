"""The table of parameters, and that of the subproblem's size."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from uavfl.algebra.axes import Axes
from uavfl.algebra.batch import Batch
from uavfl.algebra.expression import COUNT
from uavfl.algebra.notation import Symbol

from ..sca.rules import surrogate_of
from .formula import Name, names_in
from .programs import Program
from .statements import general_name, words
from .symbols import Symbols
from .typesetting import number_text

_MOST_LINES = 48
"""Of one table, which must fit on a page."""
_COLUMN = 252
_PREFIXES = {-2: r"$\mu$", -1: "m", 0: "", 1: "k", 2: "M", 3: "G"}
_WITH_PREFIXES = ("Hz", "W", "J", "bit")
_DECIBELS = {"dB": ("dB", 1.0), "W/Hz": ("dBm/Hz", 1e-3)}
_CHOSEN = {"in use": "$0$ or $1$", "owner": "$0$ or $1$", "chosen": "from the search"}
_SIZES = {Axes.SLOT: "S", Axes.LEG: "J", Axes.DEVICE: "K"}


def _table(caption: str, label: str, widths: Sequence[float], rows: Sequence[Sequence[str]]) -> str:
    """The first row holds the headings. A cell wraps, so a table never outgrows its column."""
    head, *body = (" & ".join(rf"\raggedright {cell}" for cell in row) + r" \tabularnewline" for row in rows)
    columns = "".join(rf"p{{{width}\columnwidth}}" for width in widths)
    return "\n".join(
        [
            r"\begin{table}[!t]",
            rf"\caption{{{caption}}}\label{{{label}}}",
            r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.2}",
            rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    )


def parameters_table(programs: Sequence[Program]) -> str:
    sheet, symbols = programs[0].sheet, programs[0].sheet.symbols
    used = {
        it.key for program in programs for one in program.statements for side in one.formulas for it in names_in(side)
    }
    sizes = [COUNT[axis] for axis in Axes if any(axis in node.axes for node in symbols.notation.batch.problem.nodes)]
    entries = {key: its for key, its in symbols.parameters.items() if key in used or symbols.nodes[its[0]] in sizes}
    rows = [
        (f"${counter.symbol}$", f"Number of {counter.things}", f"${counter.size}$")
        for counter in symbols.notation.copies.values()
        if Name(counter.symbol) not in entries
    ]
    alike: dict[str, list[list[Name]]] = defaultdict(list)
    for key in sorted(entries, key=lambda key: _order(symbols.described[key])):
        alike[sheet.phrase(key).removeprefix("the ")].append(entries[key])
    first = 0.2
    for meaning, group in alike.items():
        names = [sheet.setter.box(general_name(copies[0])) for copies in group]
        first = max(first, *(round(name.width / _COLUMN, 2) for name in names))
        values = ", ".join(_values(symbols, copies) for copies in group)
        rows.append((", ".join(f"${name.text}$" for name in names), meaning[:1].upper() + meaning[1:], values))
    tables = math.ceil(sum(1 + max(len(row[1]) // 30, len(row[2]) // 40) for row in rows) / _MOST_LINES)
    starts = range(0, len(rows), math.ceil(len(rows) / tables))
    return "\n\n".join(
        _table(
            "Parameters" + ", continued" * bool(start),
            "tab:parameters" + f"-{number}" * bool(start),
            (first, round(0.62 - first, 2), 0.32),
            [("Symbol", "Meaning", "Value"), *rows[start : start + starts.step]],
        )
        for number, start in enumerate(starts, 1)
    )


def _order(symbol: Symbol) -> tuple[bool, bool, str]:
    """Sizes come first and a user's numbers last. The rest go by their tables in a scenario."""
    table, dot, _ = symbol.family.partition(".")
    return bool(dot), table == "custom", table if dot else ""


def _values(symbols: Symbols, copies: Sequence[Name]) -> str:
    """One value, or the range of several."""
    symbol = symbols.described[copies[0].key]
    if symbol.role in _CHOSEN:
        return _CHOSEN[symbol.role]
    values = np.concatenate([symbols.notation.values(symbols.nodes[name]).ravel() for name in copies])
    ends = list(dict.fromkeys((float(values.min()), float(values.max()))))
    unit = words(symbol.unit)
    if symbol.unit in _DECIBELS and ends[0] > 0:
        unit, reference = _DECIBELS[symbol.unit]
        ends = [round(10 * math.log10(end / reference), 9) + 0.0 for end in ends]
    elif symbol.unit in _WITH_PREFIXES and ends[-1] > 0:
        step = math.floor(math.log10(ends[-1]) / 3 + 1e-9)
        if step in _PREFIXES:
            ends, unit = [end / 1e3**step for end in ends], _PREFIXES[step] + unit
    # A place on a map needs all its digits.
    digits = 9 if symbol.unit == "m" and max(map(abs, ends)) >= 1e4 else 5
    between = " or " if len(np.unique(values)) == 2 else " to "
    return between.join(f"${number_text(end, digits)}$" for end in ends) + f"~{unit}" * bool(unit)


def counts(batch: Batch) -> dict[str, list[Axes]]:
    """For each thing that is counted, the axes of each block of them."""
    problem, surrogate = batch.problem, surrogate_of(batch.problem)
    decided = [unknown.axes for unknown in problem.source.unknowns]
    bounds = [one.axes for one in problem.source.unknowns for bound in (one.lower, one.upper) if bound]
    steps = [unknown.axes for unknown in problem.unknowns] * 2  # Each has a floor and a cap.
    return {
        "Variables of the problem": decided,
        "Its constraints, with bounds": [one.ratio.axes for one in problem.source.limits if one.ratio.varies] + bounds,
        "Variables of the cone program": [variable.axes for variable in surrogate.variables],
        "Its linear inequalities": [cone.axes for cone in surrogate.rows + surrogate.linear] + steps,
        "Its exponential cones": [cone.axes for cone in surrogate.exponential],
        "Its second-order cones": [cone.axes for cone in (*surrogate.quadratic, *surrogate.rotated)],
    }


def counts_table(batch: Batch) -> str:
    rows = [
        (what, f"${' + '.join(_polynomial(blocks)) or 0}$", f"{sum(math.prod(batch.sizes.shape(it)) for it in blocks)}")
        for what, blocks in counts(batch).items()
    ]
    caption = "Size of the problem, and of each subproblem as a cone program"
    return _table(caption, "tab:counts", (0.44, 0.39, 0.11), [("Count", "In general", "Here"), *rows])


def _polynomial(blocks: Iterable[Axes]) -> Iterator[str]:
    for axes, number in sorted(Counter(blocks).items(), key=lambda item: (-len(item[0]), item[0].value)):
        sizes = "".join(letter for axis, letter in _SIZES.items() if axis in axes)
        yield f"{number}{sizes}" if number > 1 or not sizes else sizes
