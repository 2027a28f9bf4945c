"""A warm start saves iterations, and changes no answer."""

import numpy as np
import pytest

import uavfl


def layouts(name, count, changes=lambda i: {}):
    base = uavfl.load(name)
    positions = np.random.default_rng(0).uniform(0, base.area.size, (count, 2, base.devices.count))
    metres = (
        {f"devices.{axis}": [f"{v} m" for v in its] for axis, its in zip("xy", xy, strict=True)} for xy in positions
    )
    return [uavfl.load(base, its | changes(i)) for i, its in enumerate(metres)]


def test_the_members_of_a_batch_get_their_own_answers():
    """One has several minima and one has no plan. Options make a run cold."""
    odd = {3: {"radio.bandwidth": "0.4 MHz", "radio.reference_gain": "0 dB"}, 5: {"deadline.total": "60 s"}}
    scenarios = layouts("farm", 17, lambda i: odd.get(i, {}))
    warm, cold = uavfl.solve_many(scenarios), uavfl.solve_many(scenarios, options={"tolerance": 1e-7})
    assert warm[3].starts > 1
    assert warm[3].history.objective[0] == pytest.approx(cold[3].history.objective[0])
    assert [one.status for one in warm] == ["optimal"] * 5 + ["infeasible"] + ["optimal"] * 11
    assert [one.objective or 0 for one in warm] == pytest.approx([one.objective or 0 for one in cold], rel=2e-7)
    assert sum(one.iterations for one in warm[6:]) < 0.8 * sum(one.iterations for one in cold[6:])


def test_the_last_plan_brings_its_multipliers_until_it_is_changed():
    first, second = layouts("dang-shin", 2)
    plan, alone = uavfl.solve(first).plan, uavfl.solve(second)
    warm = uavfl.solve(second, start=plan)
    assert warm.objective == pytest.approx(alone.objective, rel=2e-7)
    assert warm.iterations <= alone.iterations - 2
    elsewhere = uavfl.load(second, {"area.size": "400 m"})
    assert uavfl.solve(elsewhere, start=plan).history.uav_m[0] == pytest.approx(plan.uav_m, abs=1)
    plan.cpu_hz[0] = -1
    with pytest.raises(uavfl.BadInput, match="cpu_hz"):
        uavfl.solve(second, start=plan)
