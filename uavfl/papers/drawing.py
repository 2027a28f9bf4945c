"""The kinds of figure that the papers have. Each takes an experiment, and gives the plotted data and the figure."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..plots import plot_cdf, plot_sweep, plot_twin
from ..plots.decades import spans_decades
from ..plots.style import COLOURS, GREY, legend_above, line_style, series_style, styled_figure
from ..scenario.tables import Scenario
from ..studies import Sweep
from ..studies.caveats import caveat, marked
from .claims.experiments import Experiment, scenario_of, scheme_scenarios
from .claims.learning import LearningExperiment

Drawn = tuple[pd.DataFrame, Figure]

_POSITION = ["uav_x_m", "uav_y_m", "uav_z_m"]


def means(experiment: Experiment) -> Drawn:
    """Energy against the varied key."""
    sweep = Sweep(_rows(experiment))
    figure = plot_sweep(sweep, title="")
    data = sweep.summary(reference=experiment.table().index.unique("scheme")[0])
    _tell_apart(figure.axes[0], data["solved_mean_objective_j"])
    return data, figure


def learned(experiment: Experiment, number: int) -> Drawn:
    """One of Al Zami et al.'s Figures 8 to 14."""
    assert isinstance(experiment, LearningExperiment)
    return experiment.trained().figures[number]


def distribution(experiment: Experiment) -> Drawn:
    rows = _rows(experiment)
    return rows, plot_cdf(Sweep(rows), title="")


def convergence(experiment: Experiment) -> Drawn:
    """Energy against the iteration, over the lowest optimum of the schemes."""
    data = _rows(experiment)[["scheme", "iteration", "objective_j", "optimum_j"]]
    reference, scenarios = _scenario(experiment), scheme_scenarios(experiment.settings, experiment.folder)
    with styled_figure("") as (figure, [axes]):
        entries: dict[str, Artist] = {}
        for index, (name, rows) in enumerate(data.groupby("scheme", sort=False)):
            spacing = -(-len(rows) // 25)
            marks = slice(index % spacing, None, spacing)
            label = marked(str(name), caveat(reference, [scenarios[str(name)]]))
            [entries[label]] = axes.plot(rows["iteration"], rows["objective_j"], markevery=marks, **line_style(index))
        least = data["optimum_j"].min()
        entries[f"optimum, {least:.4g} J"] = axes.axhline(least, color=GREY, linewidth=0.8, zorder=1)
        axes.set(xlabel="Iteration", ylabel="Energy (J)")
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        _tell_apart(axes, data["objective_j"])
        legend_above(axes, entries)
    return data, figure


def descent(experiment: Experiment, scheme: str) -> Drawn:
    """The UAV's position at each iteration, in space and from above."""
    data, scenario = _rows(experiment, [scheme])[["iteration", *_POSITION]], _scenario(experiment)
    route, size = data[_POSITION].to_numpy(), scenario.area.side
    with styled_figure("", columns=2) as (figure, (flat, above)):
        flat.remove()
        space = figure.add_subplot(1, 2, 1, projection="3d")
        entries: dict[str, Artist] = {}
        for axes, shown in ((space, slice(3)), (above, slice(2))):
            [entries["device"]] = axes.plot(*scenario.devices.position[:, shown].T, "o", color=GREY)
            [entries["iterations"]] = axes.plot(*route[:, shown].T, marker=".", color=COLOURS[0])
            [entries["start"]] = axes.plot(*route[:1, shown].T, ">", color="black", markersize=7)
            [entries["end"]] = axes.plot(*route[-1:, shown].T, "*", color=COLOURS[3], markersize=13)
            axes.set(xlabel="x (m)", ylabel="y (m)", xlim=(0, size), ylim=(0, size))
        space.plot(*np.array([route[-1], route[-1] * (1, 1, 0)]).T, color=COLOURS[3], linestyle=":")
        space.set(zlabel="Altitude (m)")
        space.set_box_aspect(None, zoom=0.88)
        space.locator_params(nbins=4)
        above.set_aspect("equal")
        legend_above(above, entries, columns=4)
    return _with_devices(data, "iteration", scenario), figure


def paths(experiment: Experiment) -> Drawn:
    """Each scheme's waypoints, from above."""
    data, scenario = _rows(experiment)[["scheme", "slot", *_POSITION]], _scenario(experiment)
    start, end = scenario.uav.start, scenario.uav.end
    assert start is not None and end is not None
    with styled_figure("") as (figure, [axes]):
        entries: dict[str, Artist] = {}
        for index, (name, rows) in enumerate(data.groupby("scheme", sort=False)):
            route = np.array([start, *rows[_POSITION[:2]].to_numpy(), end])
            [entries[str(name)]] = axes.plot(*route.T, markevery=slice(1, -1), **series_style(index))
        [entries["device"]] = axes.plot(*scenario.devices.position[:, :2].T, "*", color=GREY, markersize=9)
        for label, point, marker in (("start", start, ">"), ("end", end, "s")):
            [entries[label]] = axes.plot(*point, marker, color="black", markersize=7, fillstyle="none")
        axes.set(xlabel="x (m)", ylabel="y (m)", aspect="equal")
        legend_above(axes, entries)
    return _with_devices(data, "waypoint", scenario), figure


def missions(experiment: Experiment) -> Drawn:
    """Simulated missions, with and without the twin."""
    data = experiment.table().reset_index("round").reset_index(drop=True)
    # The claim on the delay is judged in CPU time, which a busy machine does not lengthen.
    return data, plot_twin(data.assign(replan_s=data["replan_cpu_s"]), title="")


def _rows(experiment: Experiment, schemes: Sequence[str] = ()) -> pd.DataFrame:
    """In the order in which the file names the schemes, which is that of the paper."""
    rows = experiment.table().reset_index()
    return pd.concat([rows[rows["scheme"] == name] for name in schemes or experiment.settings["schemes"]])


def _scenario(experiment: Experiment) -> Scenario:
    return scenario_of(experiment.settings, experiment.folder)


def _tell_apart(axes: Axes, energies: "pd.Series[float]") -> None:
    """Schemes often coincide, so each has smaller markers than the one beneath it."""
    colours = list(dict.fromkeys(line.get_color() for line in axes.lines))
    for line in axes.lines:
        line.set_markersize(8 - 5 * colours.index(line.get_color()) / max(len(colours) - 1, 3))
    if spans_decades(np.asarray(energies)):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")


def _with_devices(data: pd.DataFrame, kind: str, scenario: Scenario) -> pd.DataFrame:
    columns = [name.removeprefix("uav_") for name in _POSITION]
    own = data.rename(columns=dict(zip(_POSITION, columns, strict=True))).convert_dtypes()
    points = {kind: own, "device": pd.DataFrame(scenario.devices.position, columns=columns)}
    return pd.concat(points, names=["point"]).reset_index("point")
