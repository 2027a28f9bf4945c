"""`uavfl twin`"""

import gc
import json
import sys
from collections import Counter
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

import click

from ..results.errors import Unsolved
from ..scenario import load
from ..twin import Mission, Twin, simulate
from ..twin.faults import FAULTS
from ..twin.simulation import DEVIATION, MARGIN, check_settings
from ..twin.telemetry import lines_of
from ..util.errors import BadInput
from ..util.ledger import note_input
from ..util.output import write_file
from ..util.records import write_json
from ..util.text import counted
from .options import (
    check_plot_target,
    check_target,
    check_writable,
    json_option,
    model_option,
    scenario_argument,
    set_option,
    size_option,
    write_each,
)
from .terminal import EXIT_OF_STATUS, Exit, show_answer, solver_output_on_stderr, warn


@click.command("twin")
@scenario_argument
@click.option("--seed", type=int, help="Of the simulated world. Default: 0.")
@click.option("--deviation", type=float, help=f"The largest hidden deviation, as a fraction. Default: {DEVIATION}.")
@click.option("--margin", type=float, help=f"The safety margin on every time, as a fraction. Default: {MARGIN}.")
@click.option("--faults", metavar="NAMES", help=f"What goes wrong, with commas: {', '.join(FAULTS)}, or all.")
@click.option("--backend", metavar="NAME", help="For the re-plans: newton (default), ipopt, sca or slsqp.")
@set_option
@model_option
@json_option
@click.option("--out", metavar="FLIGHTS.json", help="Save the JSON object.")
@click.option("--plot", metavar="FILE", help="Draw the energy, the deadlines and the re-plan times (.png, .pdf, .svg).")
@size_option()
@click.option("--record", metavar="FILE.jsonl", help="Save the simulated telemetry, as --telemetry reads it.")
@click.option("--telemetry", metavar="FILE|-", help="Live use: read JSON Lines, and write a command for each round.")
@click.option("--state", metavar="FILE", help="Live use: save the twin's memory there, and resume from it.")
def command(
    source: str,
    backend: str | None,
    overrides: dict[str, object],
    model: type | None,
    as_json: bool,
    telemetry: str | None,
    **given: Any,
) -> Exit:
    """Fly a simulated mission with and without the digital twin, or run the twin on live telemetry."""
    if (state := given.pop("state")) is not None and telemetry is None:
        raise BadInput("--state belongs to live use, so it needs --telemetry")
    options = {name: value for name, value in given.items() if value is not None}
    if telemetry is not None and options:
        raise BadInput(f"--{next(iter(options))} belongs to the simulator, so it cannot go with --telemetry")
    out, plot, record = (options.pop(name, None) for name in ("out", "plot", "record"))
    check_settings(**options)
    scenario = load(source, overrides | {"learning.whole": True}, model=model)
    check_target(out, ".json")
    check_plot_target(plot)
    check_target(record, ".jsonl", ".ndjson")
    if state is not None:
        check_writable(state)
    with nullcontext() if telemetry is None else _opened(telemetry) as stream:
        try:
            with solver_output_on_stderr():
                mission = Mission.of(scenario, backend)
        except Unsolved as unsolved:
            if as_json and stream is None:
                show_answer(unsolved.result)
            reasons = "; ".join([str(unsolved), *getattr(unsolved, "__notes__", ())])
            warn(f"there is no plan in whole numbers to fly: {reasons}")
            return EXIT_OF_STATUS[unsolved.result.status]
        if stream is not None:
            return _serve(mission, stream, state)
    # Held back, so that a full disk cannot end the flights.
    log: list[str] = []
    if record is not None:
        options["record"] = lambda line: log.append(json.dumps(line) + "\n")
    with solver_output_on_stderr():
        flights = simulate(mission, **options)

    def draw(path: str) -> None:
        from ..plots import plot_twin, save_figure

        save_figure(plot_twin(flights.table()), path)

    try:
        save_json, save_log = partial(write_json, data=flights.to_dict()), partial(write_file, content="".join(log))
        write_each((out, save_json), (plot, draw), (record, save_log))
    finally:
        show_answer(flights, as_json)
    return Exit.VALID


def _opened(path: str) -> IO[bytes]:
    note_input(path)
    try:
        return sys.stdin.buffer if path == "-" else Path(path).open("rb")
    except OSError as error:
        raise BadInput(f"{path}: cannot be read: {error.strerror}") from None


def _serve(mission: Mission, stream: IO[bytes], state: str | None) -> Exit:
    with solver_output_on_stderr():
        twin = Twin(mission, state)
    gc.freeze()  # A full collection would otherwise stall a re-plan for longer than its solve takes.
    warn(f"ready to command {counted(mission.rounds, 'round')}")
    if twin.last:
        done = twin.last.command.round + 1
        over = ". That mission is over, so name a new file for another" * (done == mission.rounds)
        warn(f"going on from round {done} in {state}{over}")
    tally: Counter[str] = Counter()
    for number, line in enumerate(lines_of(stream, twin.reader.longest), 1):
        if not line.strip():
            continue
        tally["line"] += 1
        try:
            with solver_output_on_stderr():
                decision = twin.receive(line)
        except BadInput as fault:
            tally["skipped"] += 1
            warn(f"line {number} skipped: {fault}")
            continue
        if decision is not None:
            tally["command"] += 1
            show_answer(decision)
            for alert in decision.alerts:
                warn(f"round {alert.round}: {alert.message}")
    twin.save()
    warn(f"{counted(tally['line'], 'line')}, {tally['skipped']:,} skipped, {counted(tally['command'], 'command')}")
    return Exit.VALID
