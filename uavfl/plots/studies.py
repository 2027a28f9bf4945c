"""Figures of a sweep. A point without a plan is never just left out: each figure shows how many there were."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..studies import Sweep
from ..studies.caveats import marked
from ..studies.columns import column_named
from ..studies.design import MOST_DRAWN
from ..studies.scales import measure_scale, middle_of, varied_scale
from ..util.arrays import Flags, Floats
from ..util.errors import BadInput
from ..util.messages import either, shown
from ..util.objective import ENERGY
from .decades import log_axis, log_if_wide, spans_decades
from .style import GREY, legend_above, line_style, plain, styled_figure, tint

if TYPE_CHECKING:
    import pandas as pd

TIME_WEIGHT = "objective_time_weight_w"
_MOST_MARKED = 40


def plot_sweep(
    sweep: Sweep,
    x: str | None = None,
    measure: str | None = None,
    *,
    against: str | None = None,
    title: str | None = None,
) -> Figure:
    """The mean over layouts, with its 95% band, against a varied key.

    There is a line for each scheme, backend and value of the other keys. Where some layouts have no plan, the marker
    is hollow and a strip below gives their share.

    Parameters
    ----------
    x
        A varied key, or its column. By default the first. If nothing was varied, the schemes stand side by side.
    against
        A scheme. The figure then shows the excess over it, on the layouts where both have a plan.
    title
        By default the scenario's name, which the sizes for print leave out.
    """
    measure, objective = measure or sweep.objective_column, sweep.objective_kind.title
    summary, along = sweep.summary(measure, against), _column(sweep, x)
    lines = _lines(summary, [name for name in (*sweep.varied, "scheme", "backend") if name != along])
    if against is None:
        names = [f"solved_{part}_{measure}" for part in ("mean", "low", "high")]
        scale = measure_scale(measure, summary[names[0]].to_numpy(), objective)
        heights, label = scale.of(summary[names].to_numpy()), scale.label
        missing = (summary["infeasible"] + summary["failed"]).to_numpy() / summary["points"].to_numpy()
    else:
        heights = 100 * summary[["excess", "excess_low", "excess_high"]].to_numpy()
        label = f"{measure_scale(measure, np.zeros(0), objective).name} above {plain(against, 20)} (%)"
        missing = 1 - summary["paired"].to_numpy() / summary["points"].to_numpy()
    with _figure(sweep, title, "") as (figure, axes):
        strip = _strip_below(figure, axes) if missing.any() else None
        places, joined = _lay_out(strip or axes, along, _along(sweep, summary, along))
        entries: dict[str, Artist] = {}
        for index, (name, rows) in enumerate(lines.items()):
            rows = rows[np.argsort(places[rows])]
            at = places[rows] + (0 if joined else 0.5 * (index - (len(lines) - 1) / 2) / len(lines))
            style = _style(index, joined)
            # Lines often coincide, so each has smaller markers than the one beneath it.
            size = 5.5 - 2.5 * index / max(len(lines) - 1, 2)
            _draw_means(axes, at, heights[rows], missing[rows] > 0, style | {"markersize": size})
            if strip and missing[rows].any():
                strip.plot(at, 100 * missing[rows], markevery=-(-len(at) // _MOST_MARKED), markersize=size, **style)
            entries[name] = Line2D([], [], **style)
        if len(lines) == 1 and not (sweep.caveats and along != "scheme"):
            entries.clear()
        if (np.isfinite(heights[:, 0]) & (missing > 0)).any():
            entries |= _hollow()
        if against is None and spans_decades(heights[:, 0]):
            log_axis(axes, "y", heights[:, 0])
        axes.set_ylabel(textwrap.fill(label, 34), parse_math=False)
        _legend(axes, entries)
    return figure


def plot_cdf(sweep: Sweep, measure: str | None = None, *, title: str | None = None) -> Figure:
    """The distribution over layouts, for each scheme and backend, at the middle value of each varied key.

    Layouts without a plan count, so a curve stops short of 1 by their share.
    """
    measure = measure or sweep.objective_column
    table, values, where = sweep.table, np.asarray(sweep.values(measure), np.float64), []
    for column in sweep.varied:
        middle, words = middle_of(column, table[column].drop_duplicates().to_numpy())
        chosen = (table[column] == middle).to_numpy()
        table, values = table[chosen], values[chosen]
        where.append(words)
    scale, lines = measure_scale(measure, values, sweep.objective_kind.title), _lines(table, ["scheme", "backend"])
    with _figure(sweep, title, ", ".join(where)) as (figure, axes):
        entries: dict[str, Artist] = {}
        for index, (name, rows) in enumerate(lines.items()):
            found = np.sort(scale.of(values[rows][np.isfinite(values[rows])]))
            style = _style(index)
            if len(found):
                shares = np.arange(len(found) + 1) / len(rows)
                axes.step(np.append(found[0], found), shares, where="post", markevery=(0.03 * index, 0.15), **style)
            if lost := len(rows) - len(found):
                end = found[-1:]
                axes.plot(end, [len(found) / len(rows)] * len(end), "x", color=style["color"], markersize=8)
                name = f"{plain(name, 50)} ({lost}/{len(rows)} no plan)"
            entries[_distinct(name, entries)] = Line2D([], [], **style)
        log_if_wide(axes, "x", values)
        axes.set(xlabel=scale.label, ylabel="Share of layouts (CDF)", ylim=(-0.02, 1.02))
        _legend(axes, entries)
    return figure


def plot_pareto(sweep: Sweep, *, title: str | None = None) -> Figure:
    """The front of energy against time, from a sweep over `objective.time_weight`. A point is the mean over layouts.

    The energy is the objective less its cost of time, so it counts the UAV's energy with `objective.uav_weight`.
    """
    if TIME_WEIGHT not in sweep.varied or "objective_j" not in sweep.table:
        raise BadInput("a front needs a sweep over objective.time_weight, and an objective in joules")
    table = sweep.table
    energy = table["objective_j"] - table["time_cost_j"]
    untimed = Sweep(table.assign(objective_j=energy))
    means = untimed.summary("objective_j").assign(time=sweep.summary("elapsed_s")["solved_mean_elapsed_s"])
    points = means[["time", "solved_mean_objective_j"]].to_numpy()
    across, up = (
        measure_scale("elapsed_s", points[:, 0]),
        measure_scale("objective_j", points[:, 1], "Energy" if untimed.objective_kind == ENERGY else "Weighted energy"),
    )
    partial = (means["infeasible"] + means["failed"]).to_numpy() > 0
    lines = _lines(means, [name for name in (*sweep.varied, "scheme", "backend") if name != TIME_WEIGHT])
    with _figure(sweep, title, "") as (figure, axes):
        entries: dict[str, Artist] = {}
        for index, (name, rows) in enumerate(lines.items()):
            rows = rows[np.argsort(means[TIME_WEIGHT].to_numpy()[rows])]
            heights = up.of(points[rows][:, [1, 1, 1]])
            _draw_means(axes, across.of(points[rows, 0]), heights, partial[rows], _style(index))
            entries[name + " (no plan)" * bool(np.isnan(heights).all())] = Line2D([], [], **_style(index))
        if len(lines) == 1 and not sweep.caveats:
            entries.clear()
        if (partial & np.isfinite(points[:, 1])).any():
            entries |= _hollow()
        log_if_wide(axes, "x", points[:, 0])
        log_if_wide(axes, "y", points[:, 1])
        axes.set(xlabel=across.label, ylabel=up.label)
        _legend(axes, entries)
    return figure


@contextmanager
def _figure(sweep: Sweep, title: str | None, detail: str) -> Iterator[tuple[Figure, Axes]]:
    name = plain(str(sweep.table["scenario"].iloc[0]), 40)
    with styled_figure(name if title is None else "", note=detail if title is None else title) as (figure, [axes]):
        yield figure, axes


def _hollow() -> dict[str, Artist]:
    return {
        "hollow: solved layouts only": Line2D([], [], linestyle="", marker="o", color=GREY, markerfacecolor="white")
    }


def _along(sweep: Sweep, summary: pd.DataFrame, column: str) -> np.ndarray:
    if column != "scheme":
        return summary[column].to_numpy()
    caveats = sweep.caveats
    return np.array([marked(plain(name, 24), caveats.get(name)) for name in summary[column]], object)


def _column(sweep: Sweep, x: str | None) -> str:
    if x is None:
        return next(iter(sweep.varied), "scheme")
    if column := column_named(x, sweep.varied):
        return column
    raise BadInput(f"{shown(x)} was not varied; expected {either(sweep.varied or ['no x'])}")


def _lines(table: pd.DataFrame, columns: list[str]) -> dict[str, np.ndarray]:
    """The positions of each line's rows, by a label that names only what differs between lines."""
    differing = [name for name in columns if table[name].nunique() > 1] or columns[:1]
    groups = table.groupby(differing, sort=False).ngroup().to_numpy()
    if groups.max() >= MOST_DRAWN:
        raise BadInput(f"{groups.max() + 1:,} lines are too many for a figure, which takes {MOST_DRAWN}; select rows")
    scales = {name: varied_scale(name, table[name].to_numpy()) for name in differing}
    is_marked = "caveat" in table and "scheme" in columns
    lines: dict[str, np.ndarray] = {}
    for group in range(groups.max() + 1):
        rows = np.flatnonzero(groups == group)
        words = []
        for name, scale in scales.items():
            value = table[name].iloc[rows[0]]
            is_bare = not (isinstance(value, str) or scale.unit.symbol)
            words.append(f"{scale.name}: " * is_bare + scale.text(value))
        caveats: list[str] = list(table["caveat"].iloc[rows].dropna()) if is_marked else []
        lines[_distinct(marked(plain(", ".join(words), 50), max(caveats, default="")), lines)] = rows
    return lines


def _distinct(label: str, taken: Mapping[str, object]) -> str:
    while label in taken:
        label += " "
    return label


def _style(index: int, joined: bool = True) -> dict[str, Any]:
    return line_style(index) | ({} if joined else {"linestyle": ""})


def _strip_below(figure: Figure, axes: Axes) -> Axes:
    figure.set_figheight(1.25 * figure.get_figheight())
    grid = figure.add_gridspec(2, 1, height_ratios=(4, 1))
    axes.set_subplotspec(grid[0])
    axes.tick_params(labelbottom=False)
    strip = figure.add_subplot(grid[1], sharex=axes)
    strip.set(ylabel="No plan\n(%)", ylim=(-15, 115), yticks=(0, 50, 100))
    return strip


def _lay_out(axes: Axes, column: str, values: np.ndarray) -> tuple[Floats, bool]:
    """Where each value goes along the axis, and whether the values are numbers, which a line may join."""
    scale = varied_scale(column, values)
    axes.set_xlabel(scale.label, parse_math=False)
    if values.dtype == object:
        places = {name: place for place, name in enumerate(dict.fromkeys(values))}
        labels = [plain(name, 48).replace(" (", "\n(") if column == "scheme" else plain(name, 24) for name in places]
        longest = max(len(line) for label in labels for line in label.split("\n"))
        tilt: dict[str, Any] = {"rotation": 30, "ha": "right"} if len(labels) * longest > 50 else {}
        if tilt and (figure := axes.get_figure(root=True)):
            figure.set_figheight(figure.get_figheight() + 0.03 * longest)
        axes.set_xticks(range(len(labels)), labels, parse_math=False, **tilt)
        axes.set_xlim(-0.5, len(labels) - 0.5)
        return np.array([places[name] for name in values], float), False
    if scale.logarithmic:
        log_axis(axes, "x", values)
    else:
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=values.dtype.kind == "i", steps=[1, 2, 5, 10]))
    return scale.of(values), True


def _draw_means(axes: Axes, at: Floats, heights: Floats, partial: Flags, style: dict[str, Any]) -> None:
    mean, low, high = heights.T
    colour = style["color"]
    marks: dict[str, Any] = style | {"linestyle": ""}
    if style["linestyle"]:
        axes.fill_between(at, low, high, facecolor=tint(colour), linewidth=0)
        axes.plot(at, mean, color=colour, linestyle=style["linestyle"])
    else:
        axes.vlines(at, low, high, color=colour)
    axes.plot(at[~partial], mean[~partial], markevery=-(-len(at) // _MOST_MARKED), **marks)
    axes.plot(at[partial], mean[partial], markerfacecolor="white", **marks)


def _legend(axes: Axes, entries: Mapping[str, Artist]) -> None:
    if entries:
        legend_above(axes, entries)
