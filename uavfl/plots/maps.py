"""The site from above. Each function draws on the axes that it is given."""

from collections.abc import Mapping, Sequence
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
from ..util.arrays import Floats
from .panels import MOST_AS_VECTORS, MOST_NAMED, energy_unit
from .style import COLOUR_MAP, COLOURS, GREY, in_print, legend_above, line_style, plain, tint


def draw_path(axes: Axes, site: Site, plan: Plan, outcome: Outcome) -> None:
    """With each device coloured by the energy that it spends."""
    ground = draw_ground(axes, site)
    entries = {"device": _draw_devices(axes, site, outcome), **ground}
    waypoints, heights, path = plan.uav_m[:, :2], plan.uav_m[:, 2], _route(site, plan)
    axes.plot(*path.T, color="white", linewidth=3.5, zorder=3)
    axes.plot(*path.T, color=COLOURS[3], zorder=3)
    altitude = " to ".join(dict.fromkeys(f"{height:.0f}" for height in (heights.min(), heights.max())))
    marker, size = ("*", 15) if len(waypoints) == 1 else ("D", 5.5 if len(waypoints) <= 30 else 3.5)
    [entries[f"UAV at {altitude} m"]] = axes.plot(
        *waypoints.T, marker, color=COLOURS[3], markersize=size, markeredgecolor="white", markeredgewidth=0.5, zorder=4
    )
    legend_above(axes, entries | draw_ends(axes, site), columns=4, colour_bar=True)


def draw_paths(axes: Axes, results: Mapping[str, Result]) -> None:
    """Several plans, on the site of the first. They often coincide, so each has smaller markers than the last."""
    sites = [result.site for result in results.values()]
    ground = draw_ground(axes, sites[0])
    entries: dict[str, Artist] = {}
    for index, (name, result) in enumerate(results.items()):
        style = line_style(index, markeredgecolor="white", markeredgewidth=0.4, markersize=5)
        if result.plan is None:
            entries[f"{name} ({result.status})"] = Line2D([], [], linestyle="")
            continue
        path, size = _route(result.site, result.plan), 6.5 - 2.5 * index / max(len(results) - 1, 2)
        axes.plot(*path.T, zorder=3, **line_style(index, marker=""))
        marks: dict[str, Any] = style | {"linestyle": "", "markersize": size, "markevery": -(-len(path) // 32)}
        axes.plot(*result.plan.uav_m[:, :2].T, zorder=4, **marks)
        entries[name] = Line2D([], [], **(style if np.ptp(path, axis=0).any() else marks))
    devices = np.unique(np.concatenate([site.devices_m[:, :2] for site in sites]), axis=0)
    size = float(np.clip(60 / len(devices) ** 0.5, 1.5, 5))
    [entries["device"]] = axes.plot(*devices.T, "+", color=GREY, markersize=size, markeredgewidth=size / 6)
    entries["device"].set_rasterized(len(devices) > MOST_AS_VECTORS)
    for site in {(site.start_m, site.end_m): site for site in sites}.values():
        ground |= draw_ends(axes, site)
    legend_above(axes, entries | ground)


def _route(site: Site, plan: Plan) -> Floats:
    return np.array([point for point in (site.start_m, *plan.uav_m[:, :2], site.end_m) if point is not None])


def draw_ground(axes: Axes, site: Site) -> dict[str, Artist]:
    """The axes, the area and the zones. It gives their entries for the legend."""
    if site.size_m:
        (west, south), side = site.origin_m, site.size_m
        axes.add_patch(Rectangle((west, south), side, side, fill=False, edgecolor="#aaaaaa", linewidth=0.6))
    entries: dict[str, Artist] = {}
    for x, y, radius in site.zones:
        look = {"facecolor": tint(COLOURS[4]), "edgecolor": COLOURS[4], "hatch": "////", "linewidth": 0.8}
        entries["no-fly zone"] = axes.add_patch(Circle((x, y), radius, zorder=0.8, **look))
    label_map(axes, site)
    axes.set_aspect("equal", adjustable="datalim")
    axes.grid(visible=False)
    return entries


def draw_ends(axes: Axes, site: Site) -> dict[str, Artist]:
    entries: dict[str, Artist] = {}
    for label, point, marker in (("start", site.start_m, ">"), ("end", site.end_m, "s")):
        if point is not None:
            [entries[label]] = axes.plot(*point, marker, color="black", markersize=7, fillstyle="none", zorder=5)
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
        name_devices(axes, site, site.device_names)
    return Line2D([], [], marker="o", linestyle="", color=GREY)


def name_devices(axes: Axes, site: Site, names: Sequence[str], size: float = 7) -> None:
    """Each name leans away from the nearest edge of the site. One that would cover an earlier one is left out."""
    ground = site.devices_m[:, :2]
    extent = max(site.size_m or 0, float(np.ptp(ground, axis=0).max()))
    letter, line = np.array([0.025, 0.06] if in_print() else [0.02, 0.035]) * extent
    far = np.maximum(ground.max(axis=0), np.add(site.origin_m, site.size_m or -np.inf))
    taken: list[tuple[float, float, float]] = []
    for name, (x, y) in zip(names, ground, strict=True):
        label = plain(name, 14)
        east, north = (-1 if x + letter * len(label) > far[0] else 1), (-1 if y + line > far[1] else 1)
        (left, right), level = sorted((x, x + east * letter * len(label))), y + north * line / 2
        if all(abs(level - other) > line or left > end or right < begin for begin, end, other in taken):
            taken.append((left, right, level))
            text = axes.annotate(label, (x, y), (3 * east, 3 * north), textcoords="offset points", fontsize=size)
            text.set(ha="left" if east > 0 else "right", va="baseline" if north > 0 else "top", color="#444444")
            text.set(parse_math=False, in_layout=False, zorder=6)
