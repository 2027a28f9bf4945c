"""`uavfl verify`"""

import click

from ..api.verification import verify
from ..scenario import load
from .options import json_option, model_option, scenario_argument, set_option
from .terminal import Exit, show_answer, solver_output_on_stderr, warn_of_checks


@click.command("verify")
@scenario_argument
@click.argument("plan")
@set_option
@model_option
@json_option
def command(source: str, plan: str, overrides: dict[str, object], model: type | None, as_json: bool) -> Exit:
    """Judge a plan from anywhere: energy, broken limits, gap.

    PLAN is a JSON or .mat file that holds a result or a bare plan. The exit status is 1 if it breaks a limit.
    """
    warn_of_checks(as_json)
    with solver_output_on_stderr():
        verdict = verify(load(source, overrides, model=model), plan)
    show_answer(verdict, as_json)
    return Exit.VALID if verdict.valid else Exit.FAILED
