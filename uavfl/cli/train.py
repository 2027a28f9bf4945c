"""`uavfl train`"""

from typing import Any

import click

from ..results.errors import Unsolved
from ..scenario import load
from ..util.errors import BadInput
from ..util.progress import progress_bar
from ..util.records import write_json
from .options import check_plot_target, check_target, json_option, model_option, set_option, size_option, write_each
from .terminal import EXIT_OF_STATUS, Exit, show_answer, solver_output_on_stderr, warn, warn_of_checks

_FIT_ONLY = ("etas", "global_accuracy", "regularisation", "mu")


@click.command("train")
@click.option("--data", metavar="NAME|FOLDER", help="mnist-5k (default), fashion-mnist or a folder of IDX files.")
@click.option("--rounds", type=int, help="Default: 40.")
@click.option("--clients", type=int, help="Default: 5.")
@click.option("--samples", type=int, help="For each client. Default: they share all there are.")
@click.option("--split", metavar="NAME", help="iid (default) or non-iid.")
@click.option("--local-epochs", type=int, help="Passes over a client's samples in a round. Default: 20 batches of 32.")
@click.option("--learning-rate", type=float, help="Default: 0.1.")
@click.option(
    "--hidden", type=(int, int), metavar="A B", help="The hidden layers. Default: 256 128, or the scenario's size."
)
@click.option("--seed", type=int, help="For the data, the first model, the batches and the twin's world. Default: 0.")
@click.option("--mode", metavar="NAME", help="plain (default), private or screened.")
@click.option("--proof", metavar="NAME", help="groth16 (default), direct, or none for the screen without cryptography.")
@click.option("--attack", metavar="NAME", help="none (default), flip or boosted-flip.")
@click.option("--attack-from", type=int, metavar="ROUND", help="The first poisoned round. Default: 20.")
@click.option("--flip", type=(int, int), metavar="A B", help="The attacker labels class A as B. Default: 2 7.")
@click.option("--scenario", metavar="SCENARIO", help="Follow its best plan, and charge each round's energy and time.")
@click.option(
    "--target-accuracy", type=float, help="Find the least energy that reaches this test accuracy, such as 0.85."
)
@click.option("--twin", is_flag=True, default=None, help="Fly the simulated mission, and charge what was really spent.")
@click.option("--deviation", type=float, help="With --twin: the largest hidden deviation, as in `uavfl twin`.")
@click.option("--faults", metavar="NAMES", help="With --twin: the faults that strike the mission, as in `uavfl twin`.")
@set_option
@model_option
@click.option("--fit-factors", is_flag=True, help="Run Dang & Shin's scheme, and fit round_factor and local_factor.")
@click.option("--eta", "etas", type=float, multiple=True, help="A local accuracy to fit on. Default: 0.01 to 0.8.")
@click.option("--global-accuracy", type=float, help="Where the fit's runs stop. Default: 0.001.")
@click.option("--regularisation", type=float, help="Of the fit's logistic regression. Default: 0.001.")
@click.option("--mu", type=float, help="The weight of the global gradient in the fit's local problem. Default: 0.3.")
@json_option
@click.option("--out", metavar="RUN.json", help="Save the JSON object.")
@click.option("--plot", metavar="FILE", help="Draw the run or the fit (.png, .pdf, .svg).")
@size_option()
def command(
    overrides: dict[str, object],
    model: type | None,
    fit_factors: bool,
    as_json: bool,
    out: str | None,
    plot: str | None,
    **given: Any,
) -> Exit:
    """Train a real federated model, with or without zkFed, an attacker and the twin."""
    from .. import learning
    from ..learning.summary import factors_summary, training_summary

    options = {name: value for name, value in given.items() if value not in (None, ())}
    if not fit_factors and options.keys() & _FIT_ONLY:
        raise BadInput("--eta, --global-accuracy, --regularisation and --mu need --fit-factors")
    if "scenario" in options:
        options["scenario"] = load(options["scenario"], overrides, model=model)
    elif overrides or model:
        raise BadInput(f"{'--set' if overrides else '--model'} needs --scenario")
    warn_of_checks(as_json)
    check_target(out, ".json")
    check_plot_target(plot)
    try:
        with solver_output_on_stderr(), progress_bar("eta" if fit_factors else "round") as progress:
            run = (learning.fit_factors if fit_factors else learning.train)(progress=progress, **options)
    except Unsolved as unsolved:
        if as_json:
            show_answer(unsolved.result)
        for note in getattr(unsolved, "__notes__", ()):
            warn(note)
        warn(f"there is no plan in whole numbers to train on: {unsolved}")
        return EXIT_OF_STATUS[unsolved.result.status]

    def draw(path: str) -> None:
        from ..plots import plot_factors, plot_training, save_figure

        save_figure(plot_factors(run) if isinstance(run, learning.Factors) else plot_training(run), path)

    try:
        write_each((out, lambda path: write_json(path, run.to_dict())), (plot, draw))
    finally:
        show_answer(run, as_json, factors_summary if fit_factors else training_summary)
    return Exit.VALID
