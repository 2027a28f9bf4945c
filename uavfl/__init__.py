"""Minimum-energy federated learning over a UAV network, from one specification, on several solver backends."""

from importlib import import_module
from typing import TYPE_CHECKING

from .util.errors import BadInput, CheckWarning, UavflError
from .util.version import VERSION as __version__

# Each of these is imported on first use, so that a command pays only for what it needs and answers Ctrl-C at once.
_HOMES = {
    "Infeasible": "results.errors",
    "Mission": "twin",
    "Plan": "model.plan",
    "Result": "results.result",
    "Scenario": "scenario",
    "SolverFailed": "results.errors",
    "Sweep": "studies",
    "Twin": "twin",
    "compare": "api.comparison",
    "export_latex": "api.exporting",
    "export_matlab": "api.exporting",
    "load": "scenario",
    "maths": "api.exporting",
    "reproduce": "papers.reproduction",
    "simulate": "twin",
    "solve": "api.solving",
    "solve_many": "api.solving",
    "sweep": "studies",
    "train": "learning",
    "verify": "api.verification",
}

if TYPE_CHECKING:
    from .api.comparison import compare
    from .api.exporting import export_latex, export_matlab, maths
    from .api.solving import solve, solve_many
    from .api.verification import verify
    from .learning import train
    from .model.plan import Plan
    from .papers.reproduction import reproduce
    from .results.errors import Infeasible, SolverFailed
    from .results.result import Result
    from .scenario import Scenario, load
    from .studies import Sweep, sweep
    from .twin import Mission, Twin, simulate
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(f".{_HOMES[name]}", __name__), name))

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "BadInput",
    "CheckWarning",
    "Infeasible",
    "Mission",
    "Plan",
    "Result",
    "Scenario",
    "SolverFailed",
    "Sweep",
    "Twin",
    "UavflError",
    "__version__",
    "compare",
    "export_latex",
    "export_matlab",
    "load",
    "maths",
    "reproduce",
    "simulate",
    "solve",
    "solve_many",
    "sweep",
    "train",
    "verify",
]
