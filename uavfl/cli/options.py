"""Arguments and options that several commands take."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import click

from ..scenario import parse_override
from ..util.errors import BadInput
from ..util.ledger import note_outputs
from ..util.messages import shown
from ..util.output import checked_suffix, replacing
from .own_model import own_model


def _assignments(context: click.Context, option: click.Parameter, texts: Sequence[str]) -> dict[str, object]:
    for text in texts:
        if not all(part.strip() for part in text.partition("=")[:2]):
            raise BadInput(f"{option.opts[0]}: expected {option.metavar}, got {shown(text)}")
    return dict(map(parse_override, texts))


def _set_size(context: click.Context, option: click.Parameter, name: str | None) -> None:
    context.meta["size"] = name or "screen"


scenario_argument = click.argument("source", metavar="SCENARIO")
set_option = click.option(
    "--set",
    "overrides",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_assignments,
    help='Change a key of the scenario, as in deadline.total="20 min". An empty value removes it. Repeatable.',
)
model_option = click.option(
    "--model",
    metavar="FILE.py:CLASS",
    callback=lambda context, option, text: None if text is None else own_model(text),
    help="Use your own subclass of uavfl.extend.Model. This runs the file.",
)
solver_option = partial(click.option, "--option", "options", metavar="NAME=VALUE", multiple=True, callback=_assignments)
size_option = partial(
    click.option,
    "--size",
    type=click.Choice(["one-column", "two-column", "screen"]),
    callback=_set_size,
    expose_value=False,
    help="Of the plot. The first two are for a paper. Default: screen.",
)
backends_option = click.option(
    "--backend",
    "backends",
    metavar="NAME",
    multiple=True,
    help="Run only this backend. Repeatable. Default: the general ones.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object in SI units.")


class _Rehearsed(Exception):
    """Leaves `replacing` before the draft takes the file's place."""


def check_target(path: str | None, *suffixes: str) -> None:
    """Find out before a long solve, not after it, whether a file that was asked for can be written."""
    if path is not None:
        checked_suffix(path, *suffixes)
        check_writable(path)


def check_writable(path: str) -> None:
    note_outputs(path)
    with suppress(_Rehearsed), replacing(path) as draft:
        draft.write_bytes(b"\n")
        raise _Rehearsed


def check_plot_target(path: str | None) -> None:
    if path is not None:
        from ..plots.style import SUFFIXES

        check_target(path, *SUFFIXES)
        use_size()


def use_size() -> None:
    """For the rest of the command. It waits until there is a figure to draw, as matplotlib is slow to import."""
    from ..plots import figure_size

    context = click.get_current_context()
    context.with_resource(figure_size(context.meta.get("size", "screen")))


def write_each(*targets: tuple[str | None, Callable[[str], None]]) -> None:
    """Write the files that were asked for. One that cannot be written does not cost the others."""
    faults = []
    for path, write in targets:
        try:
            if path is not None:
                write(path)
        except BadInput as fault:
            faults.append(str(fault))
    if faults:
        raise BadInput("; ".join(faults))
