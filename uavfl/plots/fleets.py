"""Who is served by which UAV, and when: on the map, and as a chart. The two share their colours."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_hex, to_rgb
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..model.plan import Plan
from ..results.outcome import Outcome
from ..results.site import Site
from ..results.timetable import flights, timetable
from ..util.arrays import Floats, Indices
from .labels import Labels
from .maps import altitudes, corners_of, draw_ends, draw_ground, name_devices, route
from .panels import MOST_AS_VECTORS, MOST_NAMED, short_names, time_unit
from .style import COLOURS, GREY, HATCHES, MARKERS, in_print, legend_above, line_style, plain

_INK = "#222222"
_STOP_COLOURS = COLOURS[:6]
_SAME_STOP = 0.02
"""Waypoints within this fraction of the site's width share a mark."""
_MOST_NUMBERED = 24


class _Service(NamedTuple):
    """A fleet has a colour for each UAV. A lone UAV has one for each of its stops."""

    waypoints: Floats
    """Shape (slots, UAVs, 2)."""
    stops: Indices
    """Shape (slots, UAVs): the first slot that the UAV spends at this place."""
    groups: Indices
    """Shape (slots, UAVs): the index of the colour."""
    colours: list[str]
    slot: Indices
    device: Indices
    uav: Indices
    """These three have an entry for each link that is used, and count from 0."""
    usual: Indices
    """For each device, the group that serves it most often, or -1 if none does."""

    @property
    def is_fleet(self) -> bool:
        return len(self.groups.T) > 1

    @classmethod
    def of(cls, site: Site, plan: Plan) -> "_Service":
        assert plan.served_by is not None
        slots, devices = plan.served_by.shape
        waypoints = plan.uav_m.reshape(slots, -1, 3)[..., :2]
        near = np.linalg.norm(waypoints[:, None] - waypoints, axis=-1) <= _SAME_STOP * np.ptp(
            corners_of(site, waypoints[0])[:, 0]
        )
        stops = near.argmax(axis=1)
        for slot, firsts in enumerate(stops):
            stops[slot] = stops[firsts, range(len(firsts))]
        if (count := stops.shape[1]) > 1:
            groups, colours = np.tile(np.arange(count), (slots, 1)), [line_style(i)["color"] for i in range(count)]
        else:
            groups = np.unique(stops[:, 0], return_inverse=True)[1][:, None]
            in_order = map(to_hex, colormaps["viridis"](np.linspace(0, 0.85, groups.max() + 1)))
            colours = list(_STOP_COLOURS if groups.max() < len(_STOP_COLOURS) else in_order)
        when, device = np.nonzero(plan.served_by)
        uav, times = plan.served_by[when, device] - 1, np.zeros((devices, len(colours)))
        np.add.at(times, (device, groups[when, uav]), 1)
        return cls(waypoints, stops, groups, colours, when, device, uav, np.where(times.any(1), times.argmax(1), -1))


def draw_service(axes: Axes, site: Site, plan: Plan, outcome: Outcome) -> None:
    """Each UAV's path with its slots numbered, and a thin line from each waypoint to each device that it serves."""
    service, entries, others = _Service.of(site, plan), dict[str, Artist](), draw_ground(axes, site)
    own = flights(site, plan, outcome)
    paths = [route(*flight[:2]) for flight in own]
    corners = corners_of(site, np.vstack(paths))
    side = float(np.ptp(corners[:, 0]))
    labels = Labels(axes, corners, 2.6 if in_print() else 4.4)
    labels.avoid_marks(np.vstack([site.devices_m[:, :2], *paths]), 2.5 if in_print() else 3.5)
    for index, ((own_site, own_plan, _), path) in enumerate(zip(own, paths, strict=True)):
        style = line_style(index) if service.is_fleet else line_style(0, color=_INK)
        style |= {"linewidth": 1.2 if in_print() else 1.7, "markersize": 6, "markeredgecolor": "white"}
        axes.plot(*path.T, zorder=3, **{**style, "marker": ""})
        _draw_arrows(axes, path, style["color"], side)
        labels.avoid_lines(path[:-1], path[1:])
        name = f"UAV{f' {index + 1}' * service.is_fleet} at {altitudes(own_plan)}"
        entries[name] = Line2D([], [], **(style if len(path) > 1 else {**style, "linestyle": ""}))
        others |= draw_ends(axes, own_site)
    entries |= _draw_devices(axes, site, service, labels)
    for uav in range(len(paths)):
        _draw_stops(axes, service, uav, labels)
    if len(site.device_names) <= MOST_NAMED:
        name_devices(labels, site)
    axes.update_datalim(corners)
    legend_above(axes, entries | others, columns=len(entries | others))


def _draw_arrows(axes: Axes, path: Floats, colour: str, extent: float) -> None:
    """In the middle of each leg that has room for one."""
    for middle, (east, north) in zip((path[:-1] + path[1:]) / 2, np.diff(path, axis=0), strict=True):
        if np.hypot(east, north) > 0.12 * extent:
            turn = np.array([[east, north], [-north, east]])
            head = np.array([(1, 0), (-1, 0.7), (-0.5, 0), (-1, -0.7), (1, 0)]) @ turn
            axes.plot(
                *middle, marker=head, color=colour, markersize=6.5 if in_print() else 10, markeredgewidth=0, zorder=3
            )


def _draw_stops(axes: Axes, service: _Service, uav: int, labels: Labels) -> None:
    stops = service.stops[:, uav]
    is_few = sum(len(set(its)) for its in service.stops.T.tolist()) <= _MOST_NUMBERED
    size = (11 if len(stops) == 1 else 8.5 if is_few else 6) * (0.75 if in_print() else 1)
    for first in np.unique(stops):
        colour, point = service.colours[service.groups[first, uav]], service.waypoints[first, uav]
        edge = {"markeredgecolor": _INK if is_few else "white", "markeredgewidth": 0.8}
        axes.plot(*point, MARKERS[uav % len(MARKERS)], color=colour, markersize=size, zorder=4, **edge)  # type: ignore[arg-type]
        if len(stops) > 1 and (is_few or first == 0):
            box = {"boxstyle": "round,pad=0.25,rounding_size=0.35", "facecolor": colour, "linewidth": 0}
            ink = "black" if np.dot(to_rgb(colour), (0.3, 0.59, 0.11)) > 0.6 else "white"
            labels.put(
                _ranges(np.flatnonzero(stops == first) + 1), point, badge=True, bbox=box, weight="bold", color=ink
            )


def _ranges(numbers: Indices) -> str:
    """As in "1–3, 6"."""
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers.tolist()), lambda at: at[1] - at[0])]
    return plain(", ".join("–".join(dict.fromkeys(map(str, (run[0], run[-1])))) for run in runs), 14)


def _draw_devices(axes: Axes, site: Site, service: _Service, labels: Labels) -> dict[str, Artist]:
    """Each is hollow, in the colour and the shape of the group that serves it most often."""
    ground = site.devices_m[:, :2]
    # Slots at one stop share their line.
    links = np.unique([service.stops[service.slot, service.uav], service.uav, service.device], axis=1)
    ends = np.stack([service.waypoints[links[0], links[1]], ground[links[2]]], axis=1)
    width = float(np.clip(7 / len(ends) ** 0.5, 0.3, 0.7 if in_print() else 1))
    colours = [service.colours[group] for group in service.groups[links[0], links[1]]]
    lines = LineCollection(list(ends), colors=colours, linewidths=width, alpha=0.6, zorder=2)
    axes.add_collection(lines).set_rasterized(len(ends) > MOST_AS_VECTORS)
    size = float(np.clip(45 / len(ground) ** 0.5, 1.5, 5.5)) * (0.7 if in_print() else 1)
    look: dict[str, Any] = {
        "markersize": size,
        "markerfacecolor": "white",
        "markeredgewidth": size / 4.5,
        "zorder": 3.5,
    }
    entries: dict[str, Artist] = {
        "device": Line2D([], [], linestyle="", marker="o", color=GREY, **look),
        "link": Line2D([], [], color=GREY, linewidth=0.7),
    }
    for group in np.unique(service.usual):
        marker, colour = (
            (MARKERS[group % len(MARKERS) * service.is_fleet], service.colours[group]) if group >= 0 else ("x", GREY)
        )
        [dots] = axes.plot(*ground[service.usual == group].T, marker, color=colour, **look)
        dots.set_rasterized(len(ground) > MOST_AS_VECTORS)
        if group < 0:
            entries["never served"] = dots
    if len(ground) <= MOST_NAMED:
        labels.avoid_lines(ends[:, 0], ends[:, 1])
    return entries


def draw_schedule(axes: Axes, site: Site, plan: Plan, outcome: Outcome) -> None:
    """A bar for each device and slot in which it takes part, over time. Devices that go together are side by side."""
    service, count = _Service.of(site, plan), len(site.device_names)
    spans, unit = _slot_spans(site, plan, outcome)
    turns = np.bincount(service.device, minlength=count)
    first = np.full(count, len(spans))
    np.minimum.at(first, service.device, service.slot)
    mean = np.bincount(service.device, service.slot, count) / np.maximum(turns, 1)
    order = np.lexsort((mean, first, service.usual * service.is_fleet, turns == 0))
    rows, half = np.argsort(order)[service.device], 0.36 if count <= 60 else 0.5
    (left, right), low, high = spans[service.slot].T, rows - half, rows + half
    bars = np.stack([[left, right, right, left], [low, low, high, high]]).transpose(2, 1, 0)
    groups = service.groups[service.slot, service.uav]
    for group in np.unique(groups):
        hatch = HATCHES[group % len(HATCHES)] if service.is_fleet and count <= MOST_NAMED else ""
        look = {"facecolor": service.colours[group], "edgecolor": "white", "linewidth": 0.6 * (count <= 60)}
        layer = axes.add_collection(PolyCollection(list(bars[groups == group]), hatch=hatch, **look))
        layer.set_rasterized(len(bars) > MOST_AS_VECTORS)
    for begin, end in spans[:: 1 if plan.leg_s is not None else 2]:
        axes.axvspan(begin, end, color="#f1f1f1", linewidth=0, zorder=0)
    if count <= MOST_NAMED:
        names = short_names(site)
        size = 6 if in_print() else 7.5
        axes.set_yticks(range(count), [plain(names[i], 14) for i in order], fontsize=size, parse_math=False)
    elif service.is_fleet:
        blocks = [np.flatnonzero(service.usual[order] == uav) for uav in range(service.groups.shape[1])]
        middles = {f"UAV {uav + 1}": rows.mean() for uav, rows in enumerate(blocks) if len(rows) > count / 20}
        axes.set_yticks(list(middles.values()), list(middles))
    else:
        axes.set_yticks([])
    whom = f"{count:,} devices, by {'usual UAV' if service.is_fleet else 'first slot'}"
    axes.set(xlabel=f"Time ({unit})", ylabel="Device" if count <= MOST_NAMED else whom, ylim=(count - 0.4, -0.6))
    axes.set_xlim(0, outcome.times.elapsed_s / time_unit(outcome.times.elapsed_s)[0])
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axes.grid(visible=False)
    axes.tick_params(axis="y", length=0)
    _number_slots(axes, spans.mean(axis=1), plan.leg_s is not None)


def _slot_spans(site: Site, plan: Plan, outcome: Outcome) -> tuple[Floats, str]:
    """When each slot begins and ends, and the unit. A UAV that hovers flies its legs between them."""
    lengths, table = outcome.slot_rounds * outcome.times.round_s, timetable(*flights(site, plan, outcome)[0])
    begins = table.arrival_s[table.rounds > 0] if table.serve == "hovering" else np.cumsum(lengths) - lengths
    scale, unit = time_unit(outcome.times.elapsed_s)
    return np.column_stack([begins, begins + lengths]) / scale, unit


def _number_slots(axes: Axes, middles: Floats, has_gaps: bool) -> None:
    """Above the chart, leaving out a number that would touch the one before."""
    shown: dict[str, float] = {}
    step = next(step for step in (1, 2, 5, 10, 20, 50, len(middles)) if len(middles) <= 12 * step)
    for number, middle in list(enumerate(middles.tolist(), 1))[step - 1 :: step]:
        if middle - max(shown.values(), default=-np.inf) > 0.014 * (1 + len(str(number))) * axes.get_xlim()[1]:
            shown[str(number)] = middle
    top = axes.secondary_xaxis("top")
    top.set_xticks(list(shown.values()), list(shown))
    top.set_xlabel("Slot" + ", with flights in the gaps" * has_gaps)
    top.tick_params(length=0)
    top.spines["top"].set_visible(False)
