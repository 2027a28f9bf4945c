"""The least objective at each position of the UAV, with the paths of solvers over it."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from ..results.result import Result, kind_of
from ..util.errors import BadInput
from .maps import label_map
from .style import legend_above, plain, series_style, styled_figure

LEVELS = 14


def plot_landscape(pinned: Sequence[Result], runs: Mapping[str, Result] | None = None) -> Figure:
    """Contours through results with the UAV fixed to different positions. Those without a plan are left out.

    Each of `runs` is drawn as the line of its iterates, so it must have been solved from a given `start`.
    """
    points = np.array([(*one.plan.uav_m[0, :2], one.objective) for one in pinned if one.plan]).reshape(-1, 3)
    if len(points) < 3 or np.linalg.matrix_rank(points[:, :2] - points[0, :2]) < 2 or not np.ptp(points[:, 2]):
        raise BadInput("a landscape needs plans that differ in energy, at three or more positions not on one line")
    (x, y, values), site, (name, unit) = points.T, pinned[0].site, kind_of(next(one for one in pinned if one.plan))
    with styled_figure(f"{plain(site.scenario, 24)}: {name} by position") as (figure, [axes]):
        # Levels crowd toward the lowest value, where the local minima are. They stay pale so that the paths stand out.
        levels = np.unique(np.quantile(values, np.linspace(0, 1, LEVELS + 1) ** 1.5))
        shades = [str(shade) for shade in np.linspace(0.99, 0.6, len(levels) - 1)]
        filled = axes.tricontourf(x, y, values, levels=levels, colors=shades)
        axes.tricontour(x, y, values, levels=levels, colors="0.5", linewidths=0.3)
        figure.colorbar(filled, ax=axes, label=f"Least {name} ({unit or 1})", fraction=0.04, pad=0.02, format="%.4g")
        entries: dict[str, Artist] = {}
        [entries["device"]] = axes.plot(*site.devices_m[:, :2].T, "+", color="black", markersize=5)
        for index, (label, run) in enumerate((runs or {}).items()):
            entries[label] = _draw_iterates(axes, label, run, index)
        label_map(axes, site)
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), aspect="equal")
        axes.grid(visible=False)
        legend_above(axes, entries, colour_bar=True)
    return figure


def _draw_iterates(axes: Axes, name: str, run: Result, index: int) -> Artist:
    """A large hollow marker is the last iterate."""
    waypoints = run.history.uav_m
    if waypoints is None or waypoints.shape[1] != 1:
        raise BadInput(f"{name}: it has no iterates to draw; solve a small scenario of one slot with `start`")
    style, path = series_style(index), waypoints[:, 0, :2]
    [line] = axes.plot(*path.T, path_effects=[withStroke(linewidth=2.2, foreground="white")], **style)
    axes.plot(*path[-1], markersize=11, fillstyle="none", zorder=4, **style)
    return line
