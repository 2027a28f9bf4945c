"""The panels that figures are made of. Each draws on the axes that it is given."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..backend import VIOLATION_TOLERANCE
from ..results.outcome import Outcome
from ..results.result import Convergence
from ..results.site import Site
from ..results.timetable import Timetable
from ..studies.scales import measure_scale
from ..util.arrays import Floats
from ..util.objective import ObjectiveKind
from ..util.units import format_quantity
from .decades import log_if_wide
from .style import COLOURS, GREY, HATCHES, in_print, legend_above, line_style, plain

MOST_NAMED = 24
"""Beyond this many devices, their names would cover each other."""
MOST_AS_VECTORS = 1000
"""Beyond this many devices, a PDF or SVG holds them as an image, and so stays small."""
LEAST_GAP = 1e-10
"""A logarithmic axis has no 0, so smaller gaps are drawn here."""

_ENERGY_UNITS = {-12: "pJ", -9: "nJ", -6: "µJ", -3: "mJ", 0: "J", 3: "kJ", 6: "MJ"}


def draw_height(axes: Axes, site: Site, tables: Sequence[Timetable]) -> None:
    """Of each UAV over time. A stay at a waypoint is a thick line."""
    entries: dict[str, Artist] = {}
    scale, unit = time_unit(tables[0].arrival_s[-1] + tables[0].stay_s[-1])
    for index, table in enumerate(tables):
        arrival, heights = table.arrival_s, table.points_m[:, 2]
        spans = np.column_stack([arrival, arrival + table.stay_s]) / scale
        style = line_style(index) if len(tables) > 1 else line_style(0, color=COLOURS[3], marker="D")
        own: dict[str, Artist] = {}
        [line] = axes.plot(spans.ravel(), heights.repeat(2), clip_on=False, **{**style, "marker": ""})
        if len(table.leg_s):
            own["leg, at its implied speed" if table.serve == "untimed" else "leg"] = line
        if (stays := table.stay_s > 0).any():
            own["stay"] = axes.hlines(
                heights[stays], *spans[stays].T, color=COLOURS[index % len(COLOURS)], linewidth=4, zorder=3
            )
        waypoints, size = table.rounds > 0, 5.5 if len(heights) <= 32 else 3.5
        marks = {**style, "linestyle": "", "markeredgecolor": "white", "markeredgewidth": 0.5, "markersize": size}
        [own["waypoint"]] = axes.plot(spans[waypoints, 0], heights[waypoints], zorder=4, clip_on=False, **marks)
        entries |= {f"UAV {index + 1}": Line2D([], [], **style)} if len(tables) > 1 else own
    level = "" if site.ground_m is None else f"\n0 is {site.ground_m:.6g} m above the sea"
    axes.set(xlabel=f"Time ({unit})", ylabel=f"Height above take-off (m){level}", xlim=(0, spans[-1, 1]))
    heights = np.concatenate([table.points_m[:, 2] for table in tables])
    axes.set_ylim(min(heights.min(), 0), 1.1 * max(heights.max(), 1))
    legend_above(axes, entries)


def short_names(site: Site) -> list[str]:
    """Devices with no names of their own go by their numbers."""
    are_numbered = all(name == f"device-{number}" for number, name in enumerate(site.device_names, 1))
    return [name.removeprefix("device-") if are_numbered else name for name in site.device_names]


def time_unit(longest_s: float) -> tuple[float, str]:
    return (60, "min") if longest_s > 300 else (1, "s")


def draw_energy(axes: Axes, site: Site, outcome: Outcome, colours: Sequence[str] = COLOURS) -> None:
    """Each device's share by kind, the largest first. The legend has the totals."""
    energy, count = outcome.energy, len(site.device_names)
    kinds = energy.by_device | {"download": energy.uav_weight * energy.download_j}
    total = np.sum(list(kinds.values()), axis=0)
    order = np.argsort(-total, kind="stable")
    scale, unit = energy_unit(total)
    ranks, base = np.arange(1, count + 1), np.zeros(count)
    entries: dict[str, Artist] = {}
    for colour, hatch, (kind, amount) in zip(colours, HATCHES, energy.in_objective.items(), strict=False):
        look: dict[str, Any] = {"facecolor": colour, "hatch": hatch, "edgecolor": "white", "linewidth": 0}
        weighted = " (weighted)" * (kind in ("download", "propulsion") and energy.uav_weight != 1)
        label = f"{kind} {format_quantity(amount, 'energy')}{weighted}"
        # What belongs to no device is in the legend alone.
        entries[label] = Patch(visible=kind in kinds, **look)
        if kind not in kinds:
            continue
        heights = kinds[kind][order] / scale
        if count <= MOST_NAMED:
            axes.bar(ranks, heights, bottom=base, **look)
        else:
            edges, low, high = np.arange(count + 1) + 0.5, np.append(base, 0), np.append(base + heights, 0)
            layer = axes.fill_between(edges, low, high, step="post", **look)
            layer.set_rasterized(count > MOST_AS_VECTORS)
        base = base + heights
    if count <= MOST_NAMED:
        names = short_names(site)
        labels = [plain(names[i], 14) for i in order]
        upright = count * (max(map(len, labels)) + 1) <= (40 if in_print() else 60)
        axes.set_xticks(ranks, labels, rotation=0 if upright else 90, fontsize=8, parse_math=False)
    spare = max(5 - count, 0) / 2 + 0.6
    axes.set(xlim=(1 - spare, count + spare), ylim=(0, 1.05 * base.max()))
    axes.set(xlabel="Devices, by energy", ylabel=f"Energy ({unit})")
    axes.grid(visible=False, axis="x")
    legend_above(axes, entries, columns=2 if len(entries) == 4 else 3)


def draw_convergence(
    axes: Axes, histories: Mapping[str, Convergence], reference: float, against: Literal["iteration", "time"]
) -> None:
    """How far each iterate's objective is from `reference`."""
    gaps = [np.maximum(np.abs(history.objective / reference - 1), LEAST_GAP) for history in histories.values()]
    entries = _draw_iterates(axes, histories, gaps, against)
    axes.set_ylabel(f"Relative distance from {reference:.6g} {next(iter(histories.values())).unit}".rstrip())
    if entries:
        axes.set_yscale("log")
        legend_above(axes, entries)


def draw_objectives(axes: Axes, histories: Mapping[str, Convergence], kind: ObjectiveKind, best: float) -> None:
    """Each iterate's objective."""
    values = [history.objective for history in histories.values()]
    scale = measure_scale(f"objective{kind.suffix}", np.array([3 * best]), kind.title)
    entries = _draw_iterates(axes, histories, list(map(scale.of, values)), "iteration")
    entries[f"best, {scale.text(best)}"] = axes.axhline(best / scale.unit.scale, color=GREY, linewidth=0.6, zorder=1)
    log_if_wide(axes, "y", np.concatenate(values))
    axes.set_ylabel(scale.label, parse_math=False)
    legend_above(axes, entries)


def _draw_iterates(
    axes: Axes, histories: Mapping[str, Convergence], heights: list[Floats], against: Literal["iteration", "time"]
) -> dict[str, Artist]:
    """A hollow marker is an iterate that breaks a limit. It gives the legend's entries, if there is any iterate."""
    entries: dict[str, Artist] = {}
    for index, ((name, history), height) in enumerate(zip(histories.items(), heights, strict=True)):
        along = history.time_s if against == "time" else np.arange(len(history.time_s), dtype=float)
        within = history.violation <= VIOLATION_TOLERANCE
        # Between two iterations nothing is gained, however long the wait.
        axes.plot(
            along, height, drawstyle="steps-post" if against == "time" else "default", **line_style(index, marker="")
        )
        marks = line_style(index, linestyle="", markersize=4 if len(along) <= 60 else 2.5)
        axes.plot(along[~within], height[~within], markerfacecolor="white", **marks)
        axes.plot(along[within], height[within], **marks)
        entries[name] = Line2D([], [], **line_style(index))
    if any((history.violation > VIOLATION_TOLERANCE).any() for history in histories.values()):
        entries["hollow: breaks a limit"] = Line2D(
            [], [], linestyle="", marker="o", color=GREY, markerfacecolor="white"
        )
    durations = [history.time_s[-1] for history in histories.values() if len(history.time_s)]
    axes.set_xlabel("Time (s)" if against == "time" else "Iteration")
    if not durations:
        axes.text(0.5, 0.5, "No iterations", ha="center", transform=axes.transAxes)
        return {}
    if against == "iteration":
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    elif max(durations) > 30 * min(durations):
        axes.set_xscale("log", nonpositive="mask")
    return entries


def energy_unit(values: Floats) -> tuple[float, str]:
    power = min(max(3 * math.floor(math.log10(values.max()) / 3), min(_ENERGY_UNITS)), max(_ENERGY_UNITS))
    return 10.0**power, _ENERGY_UNITS[power]
