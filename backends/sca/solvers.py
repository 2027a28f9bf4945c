"""The cone solvers, and the settings that they need on these problems."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from threading import RLock
from typing import Any

from uavfl.util.errors import BadInput

from .splitting import Data, solve_in_rounds

IN_USE = RLock()
"""Threads take turns. ECOS and SCS swap the process's handler of Ctrl-C, and two at once could leave theirs behind."""


def _clarabel(gap: float, setbacks: int) -> dict[str, Any]:
    # Its long steps are the fastest, but can jam against an exponential cone's boundary. Short ones get through.
    fraction, switch = [(0.95, 0.1), (0.8, 1e-3), (0.9, 0.01)][setbacks % 3]
    steps = {"max_step_fraction": fraction, "min_switch_step_length": switch, "min_terminate_step_length": 1e-6}
    tolerances = {"tol_gap_abs": gap, "tol_gap_rel": gap, "tol_feas": min(10 * gap, 1e-9)}
    return steps | tolerances | {"accept_unknown": True, "direct_solve_method": "qdldl"}


def _ecos(gap: float, setbacks: int) -> dict[str, Any]:
    return {"abstol": gap, "reltol": gap, "feastol": min(10 * gap, 1e-9), "max_iters": 200}


def _scs(gap: float, setbacks: int) -> dict[str, Any]:
    # `solve_in_rounds` does the scaling. SCS's acceleration runs away along directions that the objective barely sees.
    plain = {"normalize": False, "adaptive_scale": False, "scale": 1.0, "acceleration_lookback": 0}
    return plain | {"eps_abs": min(10 * gap, 1e-8), "eps_rel": 0.0, "max_iters": 200}


_SETTINGS: dict[str, Callable[[float, int], dict[str, Any]]] = {"clarabel": _clarabel, "ecos": _ecos, "scs": _scs}


class ConeSolver:
    """One run's use of a solver. Nothing carries over from another run, so the order of runs changes no result."""

    def __init__(self, name: object, *, may_jam: bool = False) -> None:
        """`may_jam` is for exponential cones that are badly scaled. Late iterations gain next to nothing on those."""
        if not isinstance(name, str) or name.lower() not in _SETTINGS:
            raise BadInput(f"option 'solver': expected one of {', '.join(_SETTINGS)}, got {name!r}")
        self.name = name.lower()
        if find_spec(self.name) is None:
            raise BadInput(f"option 'solver': {self.name} is not installed; run `pip install {self.name}`")
        self.seconds = 0.0
        """Spent inside the solver."""
        self.exponential_cones = True
        """Until the solver breaks down on them. Second-order cones then take over: looser bounds, but sturdier."""
        self._last: dict[object, Data] = {}
        self._may_jam = may_jam
        self.aim(gap=1e-9, setbacks=0)

    def aim(self, gap: float, setbacks: int) -> None:
        """Set the duality gap to reach. After steps that were of no use, a solver may change its other settings."""
        self._settings = _SETTINGS[self.name](gap, setbacks)
        self.exponential_cones &= setbacks < 4
        if self._may_jam and self.exponential_cones and self.name == "clarabel":
            self._settings["max_iter"] = 50 * (1 + setbacks)

    def solve(self, problem: Any) -> Any:
        """cvxpy's Solution. Unlike `problem.solve`, this neither raises nor warns when the solver falls short."""
        data, chain, inverse = problem.get_problem_data(
            self.name.upper(), enforce_dpp=True, solver_opts=dict(self._settings)
        )

        def run(data: Data, start: Data | None) -> Any:
            with IN_USE:
                began = time.perf_counter()
                raw = chain.solver.solve_via_data(data, bool(start), False, dict(self._settings), {"SCS": start})
                self.seconds += time.perf_counter() - began
            return raw

        raw = solve_in_rounds(run, data, self._last.pop(problem, None)) if self.name == "scs" else run(data, None)
        solution = chain.invert(raw, inverse)
        if solution.primal_vars:
            self._last[problem] = raw
        if solution.status == "solver_error":
            self.exponential_cones = False
        return solution
