"""`uavfl export`"""

import click

from ..api.exporting import FIXED_ASSIGNMENT, export_matlab
from ..scenario import load
from .options import model_option, scenario_argument, set_option
from .terminal import Exit, show


@click.command("export")
@scenario_argument
@click.option("--matlab", "folder", metavar="FOLDER", required=True, help="Where to write the .m files and the data.")
@set_option
@model_option
@click.option("--force", is_flag=True, help="Replace files even if they have been edited.")
def command(source: str, folder: str, overrides: dict[str, object], model: type | None, force: bool) -> Exit:
    """Write the problem as MATLAB code that calls fmincon."""
    scenario = load(source, overrides, model=model)
    paths = export_matlab(scenario, folder, force=force)
    show(
        f"Wrote {len(paths)} files to {folder}. The equations are in uavfl_model.m.\n"
        "In that folder, run uavfl_solve in MATLAB, or: octave uavfl_solve.m"
        + f"\n{FIXED_ASSIGNMENT}"
        * scenario.has_assignment
    )
    return Exit.VALID
