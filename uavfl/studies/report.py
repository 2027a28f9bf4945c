"""A sweep as short text in readable units."""

import math

from ..results.rows import check_lines
from ..util.text import counted, table
from ..util.units import format_quantity
from .caveats import article, marked
from .columns import UNSOLVED, stem_and_dimension
from .table import Sweep

MOST_ROWS = 40


def sweep_summary(sweep: Sweep) -> str:
    summary, rows, kind, column = sweep.summary(), sweep.table, sweep.objective_kind, sweep.objective_column
    labels = [*sweep.varied, "scheme", *["backend"] * (rows["backend"].nunique() > 1)]
    is_compared = len(rows[["scheme", "backend"]].drop_duplicates()) > 1
    reference = " on ".join(str(rows[name].iloc[0]) for name in labels[len(sweep.varied) :])
    lines = [
        [*(stem_and_dimension(name)[0] for name in labels), "solved", *UNSOLVED, f"mean {kind.name} of the solved"]
    ]
    lines[0] += [f"above {reference}"] * is_compared
    for row in summary.head(MOST_ROWS).to_dict("records"):
        mean, margin = row[f"solved_mean_{column}"], row[f"solved_high_{column}"] - row[f"solved_mean_{column}"]
        value = f"{mean:.5g}" + f" ± {margin:.2g}" * (margin > 1e-12 * mean) + f" {kind.unit}"
        excess = f"{100 * row['excess']:+z.2f}%" + f" on {row['paired']} paired" * (row["paired"] < row["points"])
        is_reference = " on ".join(row[name] for name in labels[len(sweep.varied) :]) == reference
        counts = (row["optimal"] + row["feasible"], *(row[status] for status in UNSOLVED))
        lines.append(
            [*(_label(name, row[name]) for name in labels), *map(str, counts), value if math.isfinite(mean) else "-"]
        )
        excess = marked(excess, row.get("caveat"))
        lines[-1] += ["" if is_reference else excess if row["paired"] else "-"] * is_compared
    counts_text = ", ".join(f"{count:,} {status}" for status, count in sweep.counts.items() if count)
    notes = [f"{counted(len(rows), 'point')}: {counts_text}."]
    if len(summary) > MOST_ROWS:
        notes.insert(0, f"... and {counted(len(summary) - MOST_ROWS, 'more row')}")
    notes += [f"{name} solves {article(text)}." for name, text in sweep.caveats.items()]
    for status in UNSOLVED:
        if len(messages := rows["message"][rows["status"] == status]):
            notes.append(f"The first {status} point: {messages.iloc[0]}")
    return "\n".join([table(lines), *notes, *check_lines(sweep.checks)])


def _label(column: str, value: float | str) -> str:
    dimension = stem_and_dimension(column)[1]
    if isinstance(value, str):
        return value
    return f"{value:.12g}" if dimension == "number" else format_quantity(value, dimension)
