"""Figures of results. Each function returns a matplotlib Figure, and none touches pyplot or changes rcParams."""

from .figures import (
    plot_comparison,
    plot_convergence,
    plot_energy,
    plot_height,
    plot_objective,
    plot_path,
    plot_paths,
    plot_result,
    plot_schedule,
)
from .landscape import plot_landscape
from .learning import plot_factors, plot_training
from .studies import plot_cdf, plot_pareto, plot_sweep
from .style import figure_size, save_figure
from .twin import plot_twin

__all__ = [
    "figure_size",
    "plot_cdf",
    "plot_comparison",
    "plot_convergence",
    "plot_energy",
    "plot_factors",
    "plot_height",
    "plot_landscape",
    "plot_objective",
    "plot_pareto",
    "plot_path",
    "plot_paths",
    "plot_result",
    "plot_schedule",
    "plot_sweep",
    "plot_training",
    "plot_twin",
    "save_figure",
]
