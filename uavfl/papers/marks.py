"""Draw a paper's published values on our figure of the same experiment."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .claims.file import Claim
from .claims.measures import PAIRED, Value, measured, position
from .claims.values import in_si, number_in
from .drawing import distribution
from .figures import PaperFigure

_MARKERS = ("*", "X", "p", "d", ">", "<")
_DASHES = ("--", "-.", (0, (8, 3)))
_LINE_INCHES = 0.17
_IMPLIED: Mapping[str, tuple[Callable[[float, float], float], str]] = {
    "difference": (lambda published, other: other + published, "{} above our"),
    "saving": (lambda published, other: other * (1 - published), "{} below our"),
    "ratio": (lambda published, other: other * published, "{} of our"),
}
"""Where `of` would lie, if the published comparison held against our value of `against`."""


def mark_published(figure: Figure, entry: PaperFigure, claims: Sequence[Claim]) -> None:
    """The marks are black, and have a legend of their own below the figure."""
    axes, entries = figure.axes[0], dict[str, Artist]()
    for claim in claims:
        if entry.stands_beside(claim) and claim.published.numbers:
            entries |= _mark(axes, entry, claim, len(entries))
    if entries:
        figure.set_figheight(figure.get_figheight() + _LINE_INCHES * (len(entries) + 1.5))
        style: dict[str, Any] = {"frameon": False, "fontsize": 8, "title_fontsize": 8, "alignment": "left"}
        figure.legend(list(entries.values()), list(entries), loc="outside lower left", title="Published", **style)


def _mark(axes: Axes, entry: PaperFigure, claim: Claim, index: int) -> dict[str, Artist]:
    table, measure, text = claim.probes[0].experiment.table(), claim.probes[0].measure, claim.published.text
    ours = measured(table, measure)
    line: dict[str, Any] = {"color": "black", "linewidth": 1, "linestyle": _DASHES[index % len(_DASHES)]}
    numbers = [in_si(number, claim.published.symbol, ours.dimension) for number in claim.published.numbers]
    if measure.column not in entry.columns or measure.take not in (None, "settles"):
        return {}
    if measure.take:
        lines = [axes.axvline(_on(_x_label(axes), ours._replace(value=it)), **line) for it in numbers]
        return {f"settles: {text}": lines[0]}
    level = ours._replace(value=numbers[0])
    if measure.measure in PAIRED:
        if not numbers[0]:
            return {}  # It only says which scheme is lower.
        other = measured(table, measure._replace(measure="value", of=measure.against, against={}))
        implied, words = _IMPLIED[measure.measure]
        level = other._replace(value=implied(numbers[0], float(other.value)))
        is_own = measure.against.get("scheme") == measure.of.get("scheme")
        text = f"{words.format(text)} {'first value' if is_own else measure.against.get('scheme')}"
    name = f"{measure.of['scheme']}: {text}" if "scheme" in measure.of else text
    if entry.draw is distribution:
        return {f"mean of {name}": axes.axvline(_on(axes.get_xlabel(), level), **line)}
    height, place = _on(axes.get_ylabel(), level), entry.along and position(table, measure, entry.along)
    if not place:
        if not axes.get_autoscaley_on():
            axes.set_ylim(top=max(axes.get_ylim()[1], 1.05 * height))
        return {name: axes.axhline(height, **line)}
    marker = _MARKERS[index % len(_MARKERS)]
    [point] = axes.plot(_on(_x_label(axes), place), height, marker, color="black", fillstyle="none", markersize=8)
    return {name: point}


def _x_label(axes: Axes) -> str:
    """A strip below the panel may carry it."""
    return max((str(it.get_xlabel()) for it in axes.get_shared_x_axes().get_siblings(axes)), key=len)


def _on(axis_label: str, value: Value) -> float:
    """In the unit that ends the label."""
    unit = re.search(r"\((\S+)\)$", axis_label)
    return number_in(value, unit[1] if unit else "")
