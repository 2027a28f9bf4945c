"""`uavfl compare`"""

from dataclasses import replace
from functools import partial

import click

from ..api.comparison import Comparison, entries_for
from ..model.formulation import formulate
from ..model.structure import structure_of
from ..scenario import load
from ..scenario.checks import warn_of
from .options import (
    backends_option,
    check_plot_target,
    json_option,
    model_option,
    scenario_argument,
    set_option,
    size_option,
    solver_option,
    write_each,
)
from .terminal import EXIT_OF_STATUS, Exit, show_answer, solver_output_on_stderr, warn


@click.command("compare")
@scenario_argument
@backends_option
@set_option
@model_option
@solver_option(help="Set an option of the backends that take it. Repeatable.")
@click.option("--plot", metavar="FILE", help="Draw their convergence, by iteration and by time (.png, .pdf, .svg).")
@click.option("--plot-objective", metavar="FILE", help="Draw their objectives against the iteration.")
@size_option()
@json_option
def command(
    source: str,
    backends: tuple[str, ...],
    overrides: dict[str, object],
    model: type | None,
    options: dict[str, object],
    plot: str | None,
    plot_objective: str | None,
    as_json: bool,
) -> Exit:
    """Solve a scenario on several backends, side by side."""
    scenario = load(source, overrides, model=model)
    check_plot_target(plot)
    check_plot_target(plot_objective)
    comparison = Comparison(scenario.name, (), formulate(structure_of(scenario)).objective_kind)
    # After Ctrl-C, or a plot that cannot be written, the backends that had finished are still shown.
    try:
        with solver_output_on_stderr():
            for entry in entries_for(scenario, backends, options):
                comparison = replace(comparison, entries=(*comparison.entries, entry))
        write_each((plot, partial(_draw, comparison, False)), (plot_objective, partial(_draw, comparison, True)))
    finally:
        if comparison.entries:
            warn_of(comparison.checks if as_json else ())
            show_answer(comparison, as_json)
    return EXIT_OF_STATUS[comparison.status]


def _draw(comparison: Comparison, of_objective: bool, path: str) -> None:
    from ..plots import plot_comparison, plot_objective, save_figure

    if comparison.best is None:
        warn(f"{path} was not written, as no backend found a plan")
    else:
        save_figure((plot_objective if of_objective else plot_comparison)(comparison), path)
