"""Whole figures, of a result or a comparison."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from ..api.comparison import Comparison
from ..model.plan import Plan
from ..results.outcome import Outcome
from ..results.result import Convergence, Result, kind_of
from ..results.timetable import flights, timetable
from ..studies import Sweep
from ..studies.caveats import marked
from ..util.errors import BadInput
from ..util.messages import shown
from .fleets import draw_schedule, draw_service
from .maps import draw_path, draw_paths
from .panels import draw_convergence, draw_energy, draw_height, draw_objectives
from .style import lead_figure, plain, styled_figure

_SLATES = ("#39424e", "#8d99a8", "#5f6b7a", "#b4bdc9", "#747f8d", "#222831", "#a0aab7")
"""For the kinds of energy, where the colours stand for UAVs or stops."""
_MAP = 1.28
"""A map is square, so it is taller than other panels."""


def plot_result(result: Result) -> Figure:
    """The path, the energy split and the convergence, side by side. The height follows the path, if it tells more.

    A fleet or a schedule has a large map of who is served, with the schedule and the energy split beside it.
    """
    objective, plan, outcome = _drawable(result)
    if plan.served_by is not None:
        with lead_figure(_title(result, objective), (1.3, 0.5) if len(plan.uav_m) > 1 else (1,)) as (figure, panels):
            service, *schedule, energy = panels
            draw_service(service, result.site, plan, outcome)
            for axes in schedule:
                draw_schedule(axes, result.site, plan, outcome)
            draw_energy(energy, result.site, outcome, _SLATES)
        return figure
    table = timetable(result.site, plan, outcome)
    heights = table.points_m[:, 2]
    with_height = plan.leg_s is not None or plan.round_s is not None or bool(heights.max() - heights.min() > 1)
    with styled_figure(_title(result, objective), 3 + with_height) as (figure, (path, *height, energy, convergence)):
        draw_path(path, result.site, plan, outcome)
        for axes in height:
            draw_height(axes, result.site, [table])
        draw_energy(energy, result.site, outcome)
        draw_convergence(convergence, {result.backend: result.history}, objective, "iteration")
    return figure


def plot_path(result: Result) -> Figure:
    """The UAV's waypoints, the devices and the no-fly zones, from above."""
    objective, plan, outcome = _drawable(result)
    with styled_figure(_title(result, objective), tall=_MAP) as (figure, [axes]):
        (draw_path if plan.served_by is None else draw_service)(axes, result.site, plan, outcome)
    return figure


def plot_paths(results: Mapping[str, Result] | Sweep) -> Figure:
    """Several plans on one map, by name. Of a sweep: its schemes on the first layout, at each key's middle value."""
    note = ""
    if isinstance(results, Sweep):
        caveats, note = results.caveats, results.points.where_drawn()
        results = {marked(plain(name, 50), caveats.get(name)): one for name, one in results.points.drawn().items()}
    first = _planned(results)[0]
    with styled_figure(plain(first.site.scenario, 40), note=note, tall=_MAP) as (figure, [axes]):
        draw_paths(axes, results)
    return figure


def plot_schedule(result: Result) -> Figure:
    """Which devices take part in each slot, and through which UAV, over time."""
    objective, plan, outcome = _drawable(result)
    if plan.served_by is None:
        raise BadInput(f"{result.site.scenario}: there is no schedule, as one UAV serves every device in every slot")
    with styled_figure(_title(result, objective), tall=_MAP) as (figure, [axes]):
        draw_schedule(axes, result.site, plan, outcome)
    return figure


def plot_height(result: Result) -> Figure:
    """The UAV's height over time."""
    objective, plan, outcome = _drawable(result)
    with styled_figure(_title(result, objective)) as (figure, [axes]):
        draw_height(axes, result.site, [timetable(*own) for own in flights(result.site, plan, outcome)])
    return figure


def plot_energy(result: Result) -> Figure:
    """The energy by device and by kind."""
    objective, _, outcome = _drawable(result)
    with styled_figure(_title(result, objective)) as (figure, [axes]):
        draw_energy(axes, result.site, outcome)
    return figure


def plot_convergence(result: Result) -> Figure:
    """How far each iterate was from the final objective."""
    objective, _, _ = _drawable(result)
    with styled_figure(_title(result, objective)) as (figure, [axes]):
        draw_convergence(axes, {result.backend: result.history}, objective, "iteration")
    return figure


def plot_comparison(comparison: Comparison) -> Figure:
    """How far each backend was from the best objective, by iteration and by time."""
    if comparison.best is None:
        raise BadInput(f"{comparison.scenario}: no backend found a plan, so there is nothing to draw")
    histories = _histories(_by_backend(comparison))
    with styled_figure(f"{plain(comparison.scenario, 60)}: convergence", columns=2) as (figure, (steps, seconds)):
        draw_convergence(steps, histories, comparison.best, "iteration")
        draw_convergence(seconds, histories, comparison.best, "time")
    return figure


def plot_objective(results: Mapping[str, Result] | Comparison) -> Figure:
    """The objective against the iteration, for results by name or for the backends of a comparison."""
    results = _by_backend(results) if isinstance(results, Comparison) else results
    best = min(_planned(results), key=lambda result: result.objective or 0)
    if len({result.objective_unit for result in results.values()}) > 1:
        raise BadInput("these objectives have different units, so they cannot share an axis")
    with styled_figure(f"{plain(best.site.scenario, 40)}: convergence") as (figure, [axes]):
        draw_objectives(axes, _histories(results), kind_of(best), _drawable(best)[0])
    return figure


def _by_backend(comparison: Comparison) -> dict[str, Result]:
    return {entry.backend: entry.result for entry in comparison.entries if entry.result}


def _histories(results: Mapping[str, Result]) -> dict[str, Convergence]:
    return {name + f" ({one.status})" * (one.status != "optimal"): one.history for name, one in results.items()}


def _planned(results: object) -> list[Result]:
    """Those that have a plan."""
    if not isinstance(results, Mapping) or not all(
        isinstance(name, str) and isinstance(one, Result) for name, one in results.items()
    ):
        raise BadInput(f'expected results by name, as in {{"ours": result}}, got {shown(results)}')
    if not (planned := [result for result in results.values() if result.plan]):
        raise BadInput("none of these results has a plan, so there is nothing to draw")
    return planned


def _drawable(result: Result) -> tuple[float, Plan, Outcome]:
    if result.objective is None or result.plan is None or result.outcome is None:
        raise BadInput(f"{result.site.scenario}: there is no plan to draw, as the status is {result.status}")
    return result.objective, result.plan, result.outcome


def _title(result: Result, objective: float) -> str:
    kind = kind_of(result)
    return f"{plain(result.site.scenario, 24)}: {kind.name} {kind.text(objective)}, {result.status}"
