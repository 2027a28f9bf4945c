"""Figures of training runs, and of the fit of the model's round and iteration counts."""

from collections.abc import Mapping
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..twin.simulation import WAYS
from ..util.arrays import Floats
from ..util.text import counted
from .style import COLOURS, GREY, legend_above, line_style, plain, series_style, styled_figure

ACCURACY = "Test accuracy (%)"
ATTACK_SUCCESS = "Attack success (%)"
LOSS = "Training loss"
# A `Training` and the `Factors` of `uavfl.learning`. That package draws too, so it cannot be imported here.
Training: TypeAlias = Any
Factors: TypeAlias = Any


def plot_training(run: Training) -> Figure:
    """Accuracy by round. With a scenario, also against energy and time; with an attack, also its success.

    With a target, the plans that were tried take the place of the first panel.
    """
    settings, history, charges = run.settings, run.history, run.charges
    attack_from = None if run.attacker is None else settings.attack_from
    title = f"{plain(run.data_name, 40)}, {settings.clients} {settings.split} clients, {settings.mode}"
    if charges:
        title += f", on the {'flight' if run.twin else 'plan'} of {plain(charges.scenario, 30)}"
    with styled_figure(title, columns=4 - (attack_from is None) if charges else 2) as (figure, (first, *others)):
        if run.target:
            _draw_trials(first, run.target)
        else:
            draw_rounds(first, {settings.mode: 100 * history.accuracy}, ACCURACY, attack_from)
        if attack_from is not None:
            draw_rounds(others.pop(), {settings.mode: 100 * history.attack_success}, ATTACK_SUCCESS, attack_from)
        elif not charges:
            draw_rounds(others.pop(), {settings.mode: history.training_loss}, LOSS)
        if charges:
            _draw_spending(others[0], run, "energy_j", "Energy (J)", None)
            _draw_spending(others[1], run, "elapsed_s", "Time (s)", run.twin and run.twin.deadline_s)
    return figure


def _draw_trials(axes: Axes, target: Any) -> None:
    planned, entries = [trial for trial in target.trials if trial.energy_j], dict[str, Artist]()
    for index, (devices, trials) in enumerate(groupby(planned, attrgetter("devices_per_round"))):
        epochs, joules = zip(*((trial.local_iterations, trial.energy_j) for trial in trials), strict=True)
        [entries[counted(devices, "device")]] = axes.plot(epochs, joules, **line_style(index))
    best = target.predicted.local_iterations, target.predicted.energy_j
    [entries["chosen"]] = axes.plot(*best, "o", color="black", markersize=11, fillstyle="none")
    axes.set(xlabel="Local epochs", ylabel="Energy to reach the target (J)", xlim=(0, None), ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    legend_above(axes, entries)


def _draw_spending(axes: Axes, run: Training, quantity: str, label: str, deadline: float | None) -> None:
    curves = {"trained": (getattr(run.charges, quantity), run.history.accuracy)}
    if run.twin:
        curves = {WAYS[key]: (getattr(way, quantity), way.accuracy) for key, way in run.twin.ways.items()}
    entries: dict[str, Artist] = {}
    for index, (name, (totals, accuracy)) in enumerate(curves.items()):
        style = line_style(index, markevery=_spacing(totals), zorder=2 + 1 / (1 + index))
        [entries[name]] = axes.plot(totals, 100 * accuracy, **style)
    if run.target:
        entries["target"] = axes.axhline(100 * run.target.accuracy, color=GREY, linestyle="--", zorder=1)
        best = run.target.predicted
        point = getattr(best, quantity), 100 * best.accuracy, 100 * best.spread
        entries["predicted"] = axes.errorbar(*point, color="black", marker="x", capsize=3, zorder=4).lines[0]
    if deadline:
        entries["deadline"] = axes.axvline(deadline, color=GREY, linestyle=":")
    axes.set(xlabel=label, ylabel=ACCURACY, xlim=(0, None))
    if len(entries) > 1:
        legend_above(axes, entries)


def plot_rounds(title: str, curves: Mapping[str, Floats], label: str, attack_from: int | None = None) -> Figure:
    """One quantity by round, for several runs."""
    with styled_figure(title) as (figure, [axes]):
        draw_rounds(axes, curves, label, attack_from)
    return figure


def plot_factors(factors: Factors) -> Figure:
    """The measured rounds and local iterations, against the laws that the model assumes."""
    title = f"{plain(factors.data_name, 40)}: logistic regression on {factors.clients} {factors.split} devices"
    panels = (
        (factors.rounds, "round_factor", "1 / (1 − η)", f"Rounds to a global accuracy of {factors.global_accuracy:g}"),
        (factors.local_iterations, "local_factor", "log₂(1 / η)", "Local iterations per round"),
    )
    with styled_figure(title, columns=2) as (figure, row):
        for axes, (fit, key, law, label) in zip(row, panels, strict=True):
            [measured] = axes.plot(fit.law, fit.measured, linestyle="none", **series_style(0))
            [line] = axes.plot([0, fit.law.max()], [0, fit.factor * fit.law.max()], color=COLOURS[1])
            axes.set(xlabel=law, ylabel=label, xlim=(0, None), ylim=(0, None))
            axes.text(0.98, 0.03, fit.quality(), transform=axes.transAxes, ha="right", color=GREY)
            legend_above(axes, {"measured": measured, f"{key} = {fit.factor:.3g}": line})
    return figure


def plot_overhead(title: str, proving_ms: Floats, verifying_ms: Floats, kilobytes: Mapping[str, float]) -> Figure:
    """What zkFed costs in each round."""
    with styled_figure(title, columns=3) as (figure, (proving, verifying, traffic)):
        for axes, times, label in ((proving, proving_ms, "Proof generation"), (verifying, verifying_ms, "Proof check")):
            draw_rounds(axes, {label: times}, f"{label} (CPU ms)")
            axes.set_ylim(0, 1.1 * times.max())
            axes.set_title(f"mean {times.mean():,.1f} ms, s.d. {times.std():,.1f} ms")
        bars = traffic.bar(list(kilobytes), list(kilobytes.values()), color=COLOURS[: len(kilobytes)])
        traffic.bar_label(bars, fmt="{:,.1f}")
        traffic.set_ylabel("Size per round (kB)")
        traffic.grid(axis="x", visible=False)
    return figure


def draw_rounds(axes: Axes, curves: Mapping[str, Floats], label: str, attack_from: int | None = None) -> None:
    entries: dict[str, Artist] = {}
    for index, (name, values) in enumerate(curves.items()):
        rounds = np.arange(1, len(values) + 1)
        height = 2 + 1 / (1 + index)  # The first curve lies on top.
        [entries[name]] = axes.plot(rounds, values, markevery=_spacing(values), zorder=height, **series_style(index))
    if attack_from is not None and attack_from <= rounds[-1]:
        entries["attack starts"] = axes.axvline(attack_from, color=GREY, linestyle=":")
    axes.set(xlabel="Round", ylabel=label, xlim=(0, None))
    if label == ATTACK_SUCCESS and axes.get_ylim()[1] < 10:
        axes.set_ylim(-0.5, 10)  # Or a single test image would look like a breach.
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    if len(entries) > 1:
        legend_above(axes, entries, columns=2)


def _spacing(values: Floats) -> int:
    """Between markers."""
    return max(len(values) // 20, 1)
