"""Studies of a mission with hovering legs and a zone."""

import math

import numpy as np
from small_mission import FREE_COUNTS, LOITER, NO_CRAFT, ZONE, mission

import uavfl
from uavfl.studies.baselines import random_eta
from uavfl.studies.fingerprint import fingerprint


def test_a_sweep_over_zones():
    zones = ", ".join(f"{{centre=[300 m, 180 m], radius={radius} m}}" for radius in (50, 100))
    table = uavfl.sweep(mission(NO_CRAFT), {"no_fly": zones}, jobs=1).table
    assert set(table.status) == {"optimal"} and table.objective_j[0] < table.objective_j[1]


def test_each_key_changes_the_fingerprint():
    changes = [{}, LOITER, {"uav.serve": "flying"}, {"no_fly": ZONE | {"radius": "99 m"}}, {"no_fly": None}]
    changes.append({"uav.end": ["600 m", "150 m"]})
    assert len({fingerprint(mission(one)) for one in changes}) == len(changes)


def test_baselines_keep_out_of_a_zone():
    wide = mission({"no_fly": {"centre": ["300 m", "300 m"], "radius": "280 m"}} | NO_CRAFT)
    table = uavfl.sweep(wide, schemes=["hover-centre", "straight-path", "hover-random"], draws=4, jobs=1).table
    statuses = table.groupby("scheme").status.agg(set)
    assert statuses["hover-centre"] == statuses["straight-path"] == {"infeasible"}
    for row in table[table.scheme == "hover-random"].itertuples():
        assert row.status == "optimal" and math.dist((row.uav_x_m, row.uav_y_m), (300, 300)) >= 280


def test_fly_hover_fly_is_infeasible_if_only_a_leg_meets_a_zone():
    beside, across = (f"{{centre=[150 m, {y} m], radius=30 m}}" for y in (500, 225))
    table = uavfl.sweep(mission(NO_CRAFT), {"no_fly": f"{beside}, {across}"}, schemes="fly-hover-fly", jobs=1).table
    assert list(table.status[table.scheme == "fly-hover-fly"]) == ["optimal", "infeasible"]


def test_a_random_eta_leaves_a_round_for_each_waypoint():
    scenario, random = mission(FREE_COUNTS), np.random.default_rng(0)
    assert min(scenario.learning.whole_rounds(random_eta(scenario, random)) for _ in range(10)) == 3
