"""`uavfl solve`"""

from functools import partial
from pathlib import Path

import click

from ..api.solving import solve
from ..results.errors import Unsolved
from ..results.plan_files import read_plan
from ..results.result import Result
from ..results.summary import result_summary
from ..results.timetable import flights, timetable
from ..results.waypoint_files import SUFFIXES
from ..scenario import load
from .options import (
    check_plot_target,
    check_target,
    json_option,
    model_option,
    scenario_argument,
    set_option,
    size_option,
    solver_option,
    write_each,
)
from .terminal import EXIT_OF_STATUS, Exit, show_answer, solver_output_on_stderr, warn, warn_of_checks


@click.command("solve")
@scenario_argument
@click.option("--backend", metavar="NAME", help="newton, ipopt, sca or slsqp. Default: newton, then ipopt if needed.")
@set_option
@model_option
@solver_option(help="Set an option of the backend. Repeatable.")
@click.option("--start", metavar="RESULT", help="Start only from this result's plan, or from a bare plan.")
@click.option("--certify", is_flag=True, help="Prove a lower bound: for one slot, that the optimum is global.")
@json_option
@click.option("--out", metavar="FILE", help="Save the whole result (.json, .mat), or its waypoints (.csv, .geojson).")
@click.option("--plot", metavar="FILE", help="Draw the flight, the energy and the convergence (.png, .pdf, .svg).")
@size_option()
def command(
    source: str,
    backend: str | None,
    overrides: dict[str, object],
    model: type | None,
    options: dict[str, object],
    start: str | None,
    certify: bool,
    as_json: bool,
    out: str | None,
    plot: str | None,
) -> Exit:
    """Find the minimum-energy plan for a scenario."""
    warn_of_checks(as_json)
    scenario = load(source, overrides, model=model)
    first = None if start is None else read_plan(start, scenario)
    check_target(out, ".json", ".mat", *SUFFIXES)
    check_plot_target(plot)
    try:
        with solver_output_on_stderr():
            result = solve(scenario, backend, start=first, options=options, certify=certify)
    except Unsolved as unsolved:
        result = unsolved.result
    # Files come first and the answer is shown regardless, so that a fault on one side does not cost the other.
    try:
        write_each((out, partial(_save, result)), (plot, partial(_draw, result)))
    finally:
        show_answer(result, as_json, partial(result_summary, scenario=scenario))
    return EXIT_OF_STATUS[result.status]


def _save(result: Result, path: str) -> None:
    if (suffix := Path(path).suffix.lower()) not in SUFFIXES:
        result.save(path)
    elif result.plan is None or result.outcome is None:
        warn(f"{path} was not written, as there is no plan")
    else:
        result.save(path)
        if suffix == ".geojson" and result.site.centre_deg is None:
            warn(f"{path} cannot be placed on a map, as the site is in metres; give devices.latitude and longitude")
        if timetable(*flights(result.site, result.plan, result.outcome)[0]).serve == "untimed":
            warn(f"{path} may not be flyable, as this scenario gives the legs no time; give uav.max_speed")


def _draw(result: Result, path: str) -> None:
    from ..plots import plot_result, save_figure

    if result.plan is None:
        warn(f"{path} was not written, as there is no plan to draw")
    else:
        save_figure(plot_result(result), path)
