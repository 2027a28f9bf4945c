"""Simulated missions, flown with and without the digital twin."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..util.arrays import Floats
from .style import COLOURS, GREY, legend_above, plain, series_style, styled_figure

if TYPE_CHECKING:
    import pandas as pd


def plot_twin(table: pd.DataFrame, title: str | None = None) -> Figure:
    """The energy, the deadlines and the re-plan times in `Flights.table()`. With several seeds, bands span them."""
    first, seeds = table.iloc[0], table["seed"].nunique()
    table = table.assign(**{name: value for name, value in (("leg_s", 0.0), ("completed", True)) if name not in table})
    rounds = range(1, table["round"].max() + 1)
    if title is None:
        which = f"seed {first['seed']}" if seeds == 1 else f"{seeds} seeds"
        title = f"{plain(first['scenario'], 40)}, {which}, deviations of up to {100 * first['deviation']:.3g}%"

    def by_way(column: str) -> dict[str, Floats]:
        """In the shape (seeds, rounds). A round that was not flown is NaN."""
        ways = table.groupby("way", sort=False)
        grids = {str(way): rows.pivot(index="seed", columns="round", values=column) for way, rows in ways}
        return {way: grid.reindex(columns=rounds).to_numpy(float) for way, grid in grids.items()}

    with styled_figure(title, columns=3) as (figure, (energy, deadlines, replans)):
        means = {way.replace(" ", "\n"): joules[:, 0].mean() for way, joules in by_way("energy_j").items()}
        bars = energy.bar(list(means), list(means.values()), color=COLOURS[: len(means)])
        totals = zip(means.values(), by_way("missed_deadlines").values(), by_way("completed").values(), strict=True)
        energy.bar_label(
            bars, [_label(mean, missed[:, 0].sum(), (done[:, 0] == 0).sum()) for mean, missed, done in totals]
        )
        energy.set(ylabel="Energy (J)" if seeds == 1 else "Mean energy (J)", ylim=(0, 1.25 * max(means.values())))
        energy.set_title("Energy, and deadlines missed")
        energy.grid(axis="x", visible=False)
        limits = first["round_deadline_s"], first["total_deadline_s"]
        lengths = {way: np.where(times > 0, times, np.nan) for way, times in by_way("round_s").items()}
        _draw_deadlines(deadlines, lengths, by_way("leg_s"), *limits)
        legend_above(replans, _by_round(replans, {way: 1e3 * times for way, times in by_way("replan_s").items()}))
        replans.set(ylabel="Re-plan (ms)", ylim=(0, None))
    return figure


def _label(joules: float, missed: float, cut_short: int) -> str:
    return f"{joules:#.4g} J\n{missed:.0f} missed" + f"\n{cut_short} cut short" * int(cut_short > 0)


def _draw_deadlines(
    axes: Axes, times: Mapping[str, Floats], legs: Mapping[str, Floats], each: float, total: float
) -> None:
    """The rounds against their deadline, or else the pace if the total one is in danger. An absent one is NaN.

    An even pace shares among the rounds the time that the legs leave.
    """
    label, line, limit = "Length of the round (s)", "deadline", each
    lengths, on_legs = np.array(list(times.values())), np.nansum(list(legs.values()), axis=2, keepdims=True)
    flown = np.nan_to_num(lengths)
    if (flown.sum(axis=2, keepdims=True) + on_legs).max() / total > np.fmax(flown.max() / each, 0.9):
        times = dict(zip(times, (lengths - (total - on_legs) / lengths.shape[2]).cumsum(axis=2), strict=True))
        label, line, limit = "Behind an even pace to the deadline (s)", "even pace", 0
    entries = _by_round(axes, times)
    if np.isfinite(limit):
        entries[line] = axes.axhline(limit, color=GREY, linestyle=":", zorder=3)
    axes.set_ylabel(label)
    legend_above(axes, entries)


def _by_round(axes: Axes, series: Mapping[str, Floats]) -> dict[str, Artist]:
    entries: dict[str, Artist] = {}
    for index, (label, values) in enumerate(series.items()):
        if (flown := np.isfinite(values).any(axis=0)).any():
            rounds, style, known = np.flatnonzero(flown) + 1, series_style(index), values[:, flown]
            [entries[label]] = axes.plot(rounds, np.nanmean(known, 0), markevery=max(len(rounds) // 20, 1), **style)
            axes.fill_between(rounds, np.nanmin(known, 0), np.nanmax(known, 0), color=style["color"], alpha=0.15, lw=0)
    axes.set_xlabel("Round")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    return entries
