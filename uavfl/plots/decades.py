"""Logarithmic axes, with plain numbers at their ticks."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ..util.arrays import Floats

_WIDEST_LINEAR = 20


def spans_decades(values: Floats) -> bool:
    """On a linear axis, one wasteful baseline would then press all other lines into one."""
    found = values[np.isfinite(values)]
    return bool(len(found) and 0 < _WIDEST_LINEAR * found.min() < found.max())


def log_if_wide(axes: Axes, name: Literal["x", "y"], values: Floats) -> None:
    if spans_decades(values):
        log_axis(axes, name, values)


def log_axis(axes: Axes, name: Literal["x", "y"], values: Floats) -> None:
    axis, set_scale = (axes.xaxis, axes.set_xscale) if name == "x" else (axes.yaxis, axes.set_yscale)
    set_scale("log", nonpositive="mask")
    if np.nanmax(values) <= 200 * np.nanmin(values):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
