"""`uavfl export`"""

import click

from ..api.exporting import FIXED_ASSIGNMENT, export_latex, export_matlab
from ..scenario import load
from ..util.errors import BadInput
from .options import model_option, scenario_argument, set_option
from .terminal import Exit, show


@click.command("export")
@scenario_argument
@click.option("--matlab", metavar="FOLDER", help="Write MATLAB code that calls fmincon, and its data.")
@click.option("--latex", metavar="FOLDER", help="Write the problem, its convex subproblem and its tables for a paper.")
@set_option
@model_option
@click.option("--force", is_flag=True, help="Replace files even if they have been edited.")
def command(
    source: str, matlab: str | None, latex: str | None, overrides: dict[str, object], model: type | None, force: bool
) -> Exit:
    """Write the problem as MATLAB code, or as LaTeX."""
    if matlab is None and latex is None:
        raise BadInput("expected --matlab FOLDER or --latex FOLDER")
    scenario = load(source, overrides, model=model)
    if latex is not None:
        paths = export_latex(scenario, latex, force=force)
        show(f"Wrote {len(paths)} files to {latex}. main.tex includes the others. There, run twice: pdflatex main")
    if matlab is not None:
        paths = export_matlab(scenario, matlab, force=force)
        show(f"Wrote {len(paths)} files to {matlab}. The equations are in uavfl_model.m.")
        show("In that folder, run uavfl_solve in MATLAB, or: octave uavfl_solve.m")
        if scenario.has_assignment:
            show(FIXED_ASSIGNMENT)
    return Exit.VALID
