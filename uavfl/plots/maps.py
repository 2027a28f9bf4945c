"""The site from above. Each function draws on the axes that it is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Rectangle

from ..model.plan import Plan
from ..results.outcome import Outcome
from ..results.result import Result
from ..results.site import Site
from ..results.timetable import flights
from ..util.arrays import Floats
from .labels import Labels
from .panels import MOST_AS_VECTORS, MOST_NAMED, energy_unit, short_names
from .style import COLOUR_MAP, COLOURS, GREY, in_print, legend_above, line_style, plain


def draw_path(axes: Axes, site: Site, plan: Plan, outcome: Outcome) -> None:
    """With each device coloured by the energy that it spends."""
    ground = draw_ground(axes, site)
    entries = {"device": _draw_devices(axes, site, outcome), **ground}
    waypoints, path = plan.uav_m[:, :2], route(site, plan)
    axes.plot(*path.T, color="white", linewidth=3.5, zorder=3)
    axes.plot(*path.T, color=COLOURS[3], zorder=3)
    marker, size = ("*", 15) if len(waypoints) == 1 else ("D", 5.5 if len(waypoints) <= 30 else 3.5)
    [entries[f"UAV at {altitudes(plan)}"]] = axes.plot(
        *waypoints.T, marker, color=COLOURS[3], markersize=size, markeredgecolor="white", markeredgewidth=0.5, zorder=4
    )
    if len(site.device_names) <= MOST_NAMED:
        labels = Labels(axes, corners_of(site, path), 2 if in_print() else 3)
        labels.avoid_marks(np.vstack([site.devices_m[:, :2], path]), 3)
        labels.avoid_lines(path[:-1], path[1:])
        name_devices(labels, site)
    legend_above(axes, entries | draw_ends(axes, site), columns=4, colour_bar=True)


def draw_paths(axes: Axes, results: Mapping[str, Result]) -> None:
    """Several plans, on the site of the first. They often coincide, so each has smaller markers than the last."""
    sites = [result.site for result in results.values()]
    ground = draw_ground(axes, sites[0])
    entries: dict[str, Artist] = {}
    ends: dict[object, Site] = {}
    for index, (name, result) in enumerate(results.items()):
        style = line_style(index, markeredgecolor="white", markeredgewidth=0.25, markersize=5)
        if result.plan is None or result.outcome is None:
            entries[f"{name} ({result.status})"] = Line2D([], [], linestyle="")
            continue
        marks: dict[str, Any] = style | {"linestyle": "", "markersize": 6.5 - 2.5 * index / max(len(results) - 1, 2)}
        entries[name] = Line2D([], [], **marks)
        for site, plan, _ in flights(result.site, result.plan, result.outcome):
            path, ends[site.start_m, site.end_m] = route(site, plan), site
            axes.plot(*path.T, zorder=3, **line_style(index, marker=""))
            axes.plot(*plan.uav_m[:, :2].T, zorder=4, markevery=-(-len(path) // 32), **marks)
            if np.ptp(path, axis=0).any():
                entries[name] = Line2D([], [], **style)
    devices = np.unique(np.concatenate([site.devices_m[:, :2] for site in sites]), axis=0)
    size = float(np.clip(60 / len(devices) ** 0.5, 2, 6))
    [entries["device"]] = axes.plot(*devices.T, "*", color=GREY, markersize=size, markeredgewidth=0)
    entries["device"].set_rasterized(len(devices) > MOST_AS_VECTORS)
    for site in ends.values():
        ground |= draw_ends(axes, site)
    legend_above(axes, entries | ground)


def altitudes(plan: Plan) -> str:
    heights = plan.uav_m[..., 2]
    return " to ".join(dict.fromkeys(f"{height:.0f}" for height in (heights.min(), heights.max()))) + " m"


def corners_of(site: Site, path: Floats) -> Floats:
    """The south-west and the north-east one of a square around all that is on the map."""
    points = [site.devices_m[:, :2], path, *(np.add((x, y), [[-radius], [radius]]) for x, y, radius in site.zones)]
    points += [np.add(site.origin_m, [[0.0], [site.size_m]])] if site.size_m else []
    low, high = (edge(np.vstack(points), axis=0) for edge in (np.min, np.max))
    return np.asarray((low + high) / 2 + np.array([[-0.5], [0.5]]) * max((high - low).max(), 1))


def route(site: Site, plan: Plan) -> Floats:
    return np.array([point for point in (site.start_m, *plan.uav_m[:, :2], site.end_m) if point is not None])


def draw_ground(axes: Axes, site: Site) -> dict[str, Artist]:
    """The axes, the area and the zones. It gives their entries for the legend."""
    if site.size_m:
        (west, south), side = site.origin_m, site.size_m
        axes.add_patch(
            Rectangle((west, south), side, side, facecolor="#f8f8f5", edgecolor="#bbbbbb", lw=0.6, zorder=0.4)
        )
    entries: dict[str, Artist] = {}
    for x, y, radius in site.zones:
        look = {"facecolor": "#f6e3e1", "edgecolor": "#c0736b", "hatch": "///", "linewidth": 0.8}
        entries["no-fly zone"] = axes.add_patch(Circle((x, y), radius, zorder=0.8, **look))
    label_map(axes, site)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.025)
    axes.grid(visible=False)
    return entries


def draw_ends(axes: Axes, site: Site) -> dict[str, Artist]:
    entries: dict[str, Artist] = {}
    apart = ("start", site.start_m, ">"), ("end", site.end_m, "s")
    for label, point, marker in [("start and end", site.start_m, "h")] if site.start_m == site.end_m else apart:
        if point is not None:
            [entries[label]] = axes.plot(
                *point, marker, color="black", markersize=7, markerfacecolor="white", zorder=3.8
            )
    return entries


def label_map(axes: Axes, site: Site) -> None:
    if site.centre_deg:
        north, east = site.centre_deg
        axes.set(xlabel=f"East of longitude {east:.5f}° (m)", ylabel=f"North of latitude {north:.5f}° (m)")
    else:
        axes.set(xlabel="x (m)", ylabel="y (m)")
    # A map's coordinates are written out, which leaves room for fewer of them.
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.locator_params(axis="x", nbins=4 if np.abs(site.devices_m).max() >= 1e5 else 7)


def _draw_devices(axes: Axes, site: Site, outcome: Outcome) -> Artist:
    count, ground = len(site.device_names), site.devices_m[:, :2]
    spent = np.sum(list(outcome.energy.by_device.values()), axis=0)
    scale, unit = energy_unit(spent)
    area = float(np.clip(8000 / count, 2, 20 if in_print() else 36))
    dots = axes.scatter(ground[:, 0], ground[:, 1], area, spent / scale, cmap=COLOUR_MAP, vmin=0, linewidths=0)
    dots.set_rasterized(count > MOST_AS_VECTORS)
    axes.figure.colorbar(dots, ax=axes, label=f"Device's energy ({unit})", fraction=0.04, pad=0.02)
    if count <= MOST_NAMED:
        dots.set_zorder(3.5)  # A few go over the path, but a crowd would hide it.
        dots.set(edgecolor=GREY, linewidth=0.5)
    return Line2D([], [], marker="o", linestyle="", color=GREY)


def name_devices(labels: Labels, site: Site) -> None:
    for name, point in zip(short_names(site), site.devices_m[:, :2], strict=True):
        labels.put(plain(name, 14), point, color="#444444")
