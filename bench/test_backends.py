"""The backends beside each other, and beside the solvers inside them."""

import time
from pathlib import Path

import numpy as np
import pytest
from agreement import TOLERANCE
from cases import duration, race
from random_scenarios import random_scenario

import uavfl
from uavfl.plots import save_figure
from uavfl.plots.style import COLOURS, styled_figure

PROFILE_SEEDS = range(9000, 9060)


@pytest.mark.parametrize(
    ("backend", "name", "part", "timer", "least", "most"),
    [
        ("sca", "dang-shin", "inside the cone solver", "solver_time_s", 0.5, 1),
        ("sca", "farm", "inside the cone solver", "solver_time_s", 0.5, 1),
        ("sca", "orchard", "inside the cone solver", "solver_time_s", 0.5, 1),
        ("slsqp", "orchard", "in our evaluations", "evaluation_time_s", 0, 0.25),
        ("slsqp", "farm", "in our evaluations", "evaluation_time_s", 0, 0.25),
    ],
)
def test_overhead(report, backend, name, part, timer, least, most):
    scenario, results = uavfl.load(name), []
    [median], _ = race(3 if name == "orchard" else 7, lambda: results.append(uavfl.solve(scenario, backend)))
    share = np.median([result.details[timer] / result.solve_time_s for result in results[1:]])
    work, seconds = f"`{backend}` on `{name}`", duration(median)
    report("overhead", Work=work, Time=seconds, Iterations=results[-1].iterations, Of_which=f"{share:.0%} {part}")
    assert least <= share <= most


def test_a_performance_profile(report, pytestconfig):
    """Dolan and Moré's, on the second solve of each feasible scenario, so without imports or compiling."""
    seconds, gaps = {backend: [] for backend in TOLERANCE}, {backend: [] for backend in TOLERANCE}
    for scenario in map(random_scenario, PROFILE_SEEDS):
        if uavfl.solve_many([scenario])[0].status == "infeasible":
            continue
        results = {}
        for backend in TOLERANCE:
            uavfl.solve_many([scenario], backend)
            began = time.process_time()
            [results[backend]] = uavfl.solve_many([scenario], backend)
            seconds[backend].append(time.process_time() - began)
        best = min(result.objective or np.inf for result in results.values())
        for backend, result in results.items():
            gaps[backend].append(result.objective / best - 1 if result.status == "optimal" else np.inf)
    solved = {backend: np.array(gaps[backend]) <= tolerance for backend, tolerance in TOLERANCE.items()}
    times = np.array([np.where(solved[backend], seconds[backend], np.inf) for backend in TOLERANCE])
    ratios = times / times.min(axis=0)
    with styled_figure(f"{times.shape[1]} random scenarios") as (figure, [axes]):
        for backend, colour, its in zip(TOLERANCE, COLOURS, ratios, strict=False):
            edges = np.concatenate([[1], np.sort(its[np.isfinite(its)]), [1.2 * ratios[np.isfinite(ratios)].max()]])
            axes.step(edges, (its <= edges[:, None]).mean(axis=1), where="post", color=colour, label=backend)
            report(
                "profile",
                Backend=f"`{backend}`",
                Optimal=f"{solved[backend].sum()} of {len(its)}",
                Worst_gap=f"{max(gaps[backend]):.0e}",
                Median_time=duration(np.median(seconds[backend])),
                Fastest_on=f"{np.mean(its == 1):.0%}",
            )
        axes.set(xscale="log", xlabel="Time, as a multiple of the fastest backend's", ylabel="Fraction solved")
        axes.legend(loc="lower right")
    if pytestconfig.getoption("--write-docs"):
        save_figure(figure, Path(__file__).parents[1] / "docs" / "figures" / "profile.png")
    assert all(its.all() for its in solved.values())
