"""`uavfl sweep`"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..util.errors import BadInput
from ..util.ledger import note_outputs
from ..util.messages import shown
from ..util.output import Unwritable
from .options import model_option, set_option, size_option, solver_option, use_size
from .terminal import Exit, show, solver_output_on_stderr, warn, warn_of_checks

if TYPE_CHECKING:
    from ..studies import Sweep

_FIGURES = {name: (f"{name}.pdf", f"{name}.png") for name in ("energy", "excess", "cdf", "pareto", "paths")}
_OFTEN_BY_HAND = ("pareto", "paths")


@click.command("sweep")
@click.argument("source", metavar="SCENARIO|STUDY")
@click.option(
    "--vary",
    metavar="KEY=VALUES",
    multiple=True,
    help='As in deadline.total="10 min, 20 min", "linear(10 min, 30 min, 5)" or "log(1 kB, 1 MB, 4)". '
    "Repeat it for a grid.",
)
@click.option("--layouts", type=int, metavar="N", help="Place the devices at random, N times.")
@click.option("--draws", type=int, metavar="N", help="Keep the devices in place, and draw the schemes' values N times.")
@click.option("--seed", type=int, metavar="N", help="Of the layouts and draws. Default: 0.")
@click.option(
    "--scheme",
    "schemes",
    metavar="SCHEME",
    multiple=True,
    help="A baseline: hover-centre, hover-random, fly-hover-fly, straight-path, max-cpu, max-power; "
    "for fleets and schedules nearest-uav, round-robin, random-schedule, alternate; "
    "a paper's (dang-shin-I, -II, -III, -IV; al-zami-fixed-path, -fixed-devices, -julra, -ao), "
    'or your own, as in "mine: hover-random; learning.eta=uniform(0.5, 0.9)". Repeatable.',
)
@click.option("--backend", "backends", metavar="NAME", multiple=True, help="Repeatable. Default: newton, then ipopt.")
@set_option
@model_option
@solver_option(help="Set an option of the backends that take it. Repeatable.")
@click.option("--out", metavar="FOLDER", help="Save tables and figures. Run the same command again to resume.")
@size_option(default="one-column", help="Of the figures. Default: one-column.")
@click.option("--jobs", type=int, default=-1, metavar="N", help="The most processes. Default: one per core.")
@click.option("--cluster", metavar="ADDRESS", help="Solve on the Dask cluster whose scheduler is there.")
def command(source: str, out: str | None, jobs: int, cluster: str | None, **stated: Any) -> Exit:
    """Solve over values, layouts, baselines and backends.

    STUDY is a TOML file of these settings, to which the options add. The exit status is 1 if a solver failed on any
    point, and 3 if every point is infeasible.
    """
    from ..studies import sweep
    from ..studies.folder import LATEX, TABLES, has_progress, is_own
    from ..studies.report import sweep_summary
    from ..studies.workers import WorkersLost

    warn_of_checks(False)
    arguments = _arguments(source, stated)
    if out is not None:
        note_outputs(*(Path(out, file) for files in _FIGURES.values() for file in files))
    resuming = f"Finished points are kept in {out}; run the same command again to resume"
    try:
        with solver_output_on_stderr():
            result = sweep(**arguments, out=out, jobs=jobs, cluster=cluster, progress=True)
    except KeyboardInterrupt:
        warn(f"interrupted. {resuming}" if out else "interrupted. With --out FOLDER, a sweep can resume")
        raise
    except WorkersLost as loss:
        warn(f"{loss}. {resuming}" if out else str(loss))
        return Exit.FAILED
    except Unwritable as fault:
        raise BadInput(f"{fault}. {resuming}" if out and has_progress(out) else str(fault)) from None
    try:
        figures = [] if out is None else _draw(result, Path(out))
    finally:
        show(sweep_summary(result))
    if out is None:
        show("Add --out FOLDER to save the tables and figures.")
    else:
        show(f"Wrote in {out}: {', '.join([*TABLES, *[LATEX] * is_own(Path(out), LATEX), *figures])}")
    counts = result.counts
    return (
        Exit.FAILED if counts["failed"] else Exit.VALID if counts["optimal"] + counts["feasible"] else Exit.INFEASIBLE
    )


def _arguments(source: str, stated: dict[str, Any]) -> dict[str, Any]:
    """Those of the study file, if it is one, with the options on top."""
    from ..studies.schemes import definitions_of
    from ..studies.study_file import is_study, read_study

    arguments: dict[str, Any] = read_study(source) if is_study(source) else {"scenario": source}
    if stated["layouts"] is not None or stated["draws"] is not None:
        arguments |= {"layouts": None, "draws": None}
    schemes = definitions_of(arguments.get("schemes", ())) | definitions_of(stated.pop("schemes"))
    for name, value in (stated | {"vary": _varied(stated["vary"])}).items():
        if isinstance(value, dict):
            arguments[name] = arguments.get(name, {}) | value
        elif value not in (None, ()):
            arguments[name] = value
    return arguments | {"schemes": schemes}


def _varied(texts: tuple[str, ...]) -> dict[str, str]:
    varied = {}
    for text in texts:
        key, _, values = map(str.strip, text.partition("="))
        if not (key and values):
            raise BadInput(f'--vary: expected KEY=VALUES, as in deadline.total="10 min, 20 min", got {shown(text)}')
        if key in varied:
            raise BadInput(f"--vary: {key} comes twice; give all its values at once, with commas between")
        varied[key] = values
    return varied


def _draw(result: Sweep, folder: Path) -> list[str]:
    from ..plots import plot_cdf, plot_pareto, plot_paths, plot_sweep, save_figure
    from ..plots.studies import TIME_WEIGHT
    from ..studies.folder import write_own

    use_size()
    schemes = result.table["scheme"].unique()
    wanted = {"energy": partial(plot_sweep, result)}
    if len(schemes) > 1:
        wanted["excess"] = partial(plot_sweep, result, against=schemes[0])
    if result.table["layout"].nunique() > 1:
        wanted["cdf"] = partial(plot_cdf, result)
    if TIME_WEIGHT in result.varied:
        wanted["pareto"] = partial(plot_pareto, result)
    if len(schemes) > 1:
        wanted["paths"] = partial(plot_paths, result)
    written = []
    for name, draw in wanted.items():
        try:
            figure = draw()
        except BadInput as refusal:
            warn(f"{name}.pdf was not drawn: {refusal}")
            continue
        for file in _FIGURES[name]:
            if name not in _OFTEN_BY_HAND:
                save_figure(figure, folder / file)
            elif not write_own(folder, file, partial(save_figure, figure)):
                continue
            written.append(file)
    return written
