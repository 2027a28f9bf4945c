"""Hovering legs, climbs, loitering and a zone on every backend."""

import pytest
from small_mission import LOITER, NO_CRAFT, mission, solved_mission

import uavfl

ONE_SPOT = {"no_fly": None, "uav.slots": 2, "learning.rounds": 8, "objective.uav_weight": 1e-2}


@pytest.mark.parametrize(
    ("backend", "changes"),
    [("ipopt", LOITER), ("slsqp", LOITER), ("sca", NO_CRAFT), ("sca", ONE_SPOT)],
)
def test_each_backend_reaches_the_optimum(backend, changes):
    ours, theirs = (uavfl.solve(mission(changes), name) for name in ("newton", backend))
    assert theirs.status == "optimal" and theirs.objective == pytest.approx(ours.objective, rel=1e-6)


def test_sca_hands_over_once_its_objective_has_settled():
    """Left alone, it creeps through all of its 200 steps here."""
    result = uavfl.solve(mission(), "sca")
    assert result.details["refined_by"] == "newton" and result.iterations < 100
    assert result.status == "optimal" and result.objective == pytest.approx(solved_mission().objective, rel=1e-6)
    assert result.history.objective[-1] == pytest.approx(result.objective, rel=1.1e-5)


def test_sca_cut_short_is_not_finished_by_newton():
    result = uavfl.solve_many([mission()], "sca", options={"max_iterations": 3})[0]
    assert result.status != "optimal" and "refined" not in str(result.to_dict())


def test_block_descent_keeps_the_limits_of_a_mission():
    result = uavfl.solve(
        mission(), "blocks", options={"block_backend": "newton", "schedule": [["power", "cpu"], ["path"]]}
    )
    assert uavfl.verify(mission(), result).valid and result.objective < 1.05 * solved_mission().objective


@pytest.mark.parametrize("backend", ["al-zami", "dang-shin-3"])
def test_the_papers_methods_refuse_it_by_name(backend):
    with pytest.raises(uavfl.BadInput, match=r"does not cover .*uav\.max_speed.*uav\.loiter_radius, no_fly"):
        uavfl.solve(mission(LOITER), backend)
