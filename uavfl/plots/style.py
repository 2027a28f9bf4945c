"""The look that every figure shares, its sizes, and how one is saved."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO
from os import PathLike
from threading import RLock
from typing import Any, NamedTuple

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from ..util.messages import check_choice
from ..util.output import checked_suffix, write_file

# Okabe and Ito's colours, which stay apart under colour blindness. Markers, dashes and hatches do so in grey print.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (2.2, 2.2)))
HATCHES = ("", "/////", ".....", "\\\\\\\\\\", "xxxxx", "-----", "|||||")
COLOUR_MAP = "cividis"
GREY = "#666666"

SUFFIXES = (".png", ".pdf", ".svg", ".eps", ".jpg")
_SETTINGS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "figure.constrained_layout.wspace": 0.06,
    "figure.titlesize": 11,
    "font.size": 9,
    "grid.color": "#e8e8e8",
    "hatch.linewidth": 0.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    # Publishers refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "savefig.bbox": "standard",
    "text.usetex": False,
}
_IN_PRINT: dict[Any, Any] = {
    "axes.titlesize": 8,
    "figure.constrained_layout.wspace": 0.03,
    "figure.titlesize": 8,
    # STIX matches the Times of most journals. Both fonts come with matplotlib.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 8,
    "lines.linewidth": 1.1,
    "mathtext.fontset": "stix",
}


class _Size(NamedTuple):
    """In inches."""

    width: float | None
    """None on a screen, where each panel adds its own width."""
    panel_height: float
    """Without the legend."""
    most_across: int


_SIZES = {"screen": _Size(None, 3.9, 4), "one-column": _Size(3.48, 2.3, 1), "two-column": _Size(7.13, 2.4, 3)}
"""The printed widths just fit the columns of IEEE's journals."""
_SCREEN_PANEL = 4.6
_size = ContextVar("figure size", default=_SIZES["screen"])
_DRAWING = RLock()


@contextmanager
def figure_size(name: str) -> Iterator[None]:
    """Figures that are drawn inside the block have this size: "one-column", "two-column" or "screen".

    The first two are for a paper, at their final width, with 8-point type and no title.
    """
    check_choice("size", name, list(_SIZES))
    token = _size.set(_SIZES[name])
    try:
        yield
    finally:
        _size.reset(token)


def in_print() -> bool:
    return _size.get().width is not None


@contextmanager
def _styled() -> Iterator[None]:
    """matplotlib takes a style only from its global settings. Threads take turns, or one would restore another's."""
    with _DRAWING, matplotlib.rc_context(_SETTINGS | _IN_PRINT if in_print() else _SETTINGS):
        yield


@contextmanager
def styled_figure(
    title: str, columns: int = 1, *, note: str = "", tall: float = 1
) -> Iterator[tuple[Figure, list[Axes]]]:
    """A figure and that many panels, in as many rows as the size needs. What is drawn inside takes the shared style.

    A caption takes the title's place in print, where only the `note` stands above the panels.
    """
    rows = -(-columns // _size.get().most_across)
    across = -(-columns // rows)
    with _blank_figure(title, note, across, rows * tall) as figure:
        grid = figure.add_gridspec(rows, across)
        yield figure, [figure.add_subplot(grid[i]) for i in range(columns)]


@contextmanager
def lead_figure(title: str, heights: Sequence[float]) -> Iterator[tuple[Figure, list[Axes]]]:
    """One large panel, and a stack of others with these heights: beside it, or in one column below it."""
    is_stacked = _size.get().most_across == 1
    with _blank_figure(
        title, "", 2.45, 1.4 + sum(heights) if is_stacked else 1.35 + 0.15 * in_print() * (len(heights) - 1)
    ) as figure:
        if is_stacked:
            cells = list(figure.add_gridspec(1 + len(heights), 1, height_ratios=(1.7, *heights)))  # type: ignore[call-overload]
        else:
            grid = figure.add_gridspec(len(heights), 2, height_ratios=heights)
            cells = [grid[:, 0], *(grid[i, 1] for i in range(len(heights)))]
        yield figure, list(map(figure.add_subplot, cells))


@contextmanager
def _blank_figure(title: str, note: str, across: float, down: float) -> Iterator[Figure]:
    """With room for that many panels, and for the legends that it is given."""
    size = _size.get()
    width = size.width or _SCREEN_PANEL * across
    with _styled():
        figure = Figure(figsize=(width, size.panel_height * down), layout="constrained")
        if heading := note if in_print() else ". ".join(filter(None, (title, note))):
            letters = int(width * (17 if in_print() else 11))
            figure.suptitle(textwrap.fill(plain(heading, 2 * letters), letters), parse_math=False)
        yield figure
        legends: dict[int, float] = {}
        for axes in figure.axes:
            # Ticks are made on demand, in the likeness of the first. So that one is made while the style holds.
            for axis in (axes.xaxis, axes.yaxis):
                axis.get_major_ticks(1), axis.get_minor_ticks(1)
            if (legend := axes.get_legend()) and (cell := axes.get_subplotspec()):
                row = cell.rowspan.start
                legends[row] = max(legends.get(row, 0), legend.get_window_extent().height / figure.dpi)
        figure.set_figheight(figure.get_figheight() + sum(legends.values()))


def series_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def line_style(index: int, **changes: object) -> dict[str, Any]:
    return {**series_style(index), "linestyle": DASHES[index % len(DASHES)], **changes}


def tint(colour: str, strength: float = 0.18) -> tuple[float, float, float, float]:
    """A pale fill that shows what is beneath it. It is still pale in EPS, which has no transparency."""
    red, green, blue = (1 - 2 * strength * (1 - part) for part in to_rgb(colour))
    return red, green, blue, 0.5


def plain(text: str, longest: int) -> str:
    """A user's name on one line of bounded length. Draw it with parse_math=False, so that a $ stays a $."""
    line = "".join(letter if letter.isprintable() else " " for letter in text)
    return line if len(line) <= longest else f"{line[: longest // 2]}…{line[len(line) - (longest - 1) // 2 :]}"


def legend_above(axes: Axes, entries: Mapping[str, Artist], columns: int = 3, *, colour_bar: bool = False) -> None:
    """Above the panel it never hides data. Labels stay text, even with a $ or a leading _.

    It takes fewer columns, and then breaks its labels, until it is no wider than the panel.
    """
    cell, figure = axes.get_subplotspec(), axes.get_figure(root=True)
    assert cell and figure
    inches = figure.get_figwidth() * len(cell.colspan) / cell.get_gridspec().ncols
    room = figure.dpi * (inches - (0.52 if in_print() else 0.75) * (1 + colour_bar))
    labels = [plain(label, 80) for label in entries]
    most = min(len(entries), 2 * columns if inches > 7 else columns)
    narrower = [(2, 22)] * (len(entries) > 4 and max(map(len, labels)) <= 44) + [(1, 80), (1, 40), (1, 24), (1, 14)]
    for across, letters in [*((count, 80) for count in range(most, 1, -1)), *narrower]:
        legend = axes.legend(
            list(entries.values()),
            [" "] * len(entries),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=across,
            borderaxespad=0.2,
            borderpad=0.2,
            columnspacing=0.7,
            handlelength=1.8,
            handletextpad=0.4,
            labelspacing=0.35,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=_broken(label, letters), parse_math=False)
        if legend.get_window_extent().width <= room:
            return


def _broken(label: str, letters: int) -> str:
    """In lines of up to that many letters. A remark in brackets stays together if it can."""
    parts = re.split(r" (?=\()", label) if len(label) > letters else [label]
    return "\n".join(textwrap.fill(part, letters) for part in parts)


def save_figure(figure: Figure, path: str | PathLike[str]) -> None:
    """In the format that the suffix names. An existing file is replaced only once the new one is complete."""
    file_format = checked_suffix(path, *SUFFIXES).removeprefix(".")
    is_printed = any(size.width == figure.get_figwidth() for size in _SIZES.values())
    # In memory first: on a full disk, matplotlib's PDF writer hides the cause behind an error of its own.
    picture = BytesIO()
    with _styled():
        figure.savefig(picture, format=file_format, dpi=300 if is_printed else 150)
    write_file(path, picture.getvalue())
