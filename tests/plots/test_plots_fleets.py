"""The figure of a fleet or a schedule shows the plan's own assignment."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PolyCollection
from small_mission import mission

import uavfl
from uavfl import plots

SERVED = np.array([[1, 2, 0, 0], [0, 2, 1, 0], [1, 0, 2, 0]])


@pytest.fixture(scope="module")
def fleet():
    changes = {"devices.file": None, "devices.count": 4, "devices.seed": 1, "uav.count": 2, "uav.slots": 3}
    changes |= {"uav.max_step": "900 m", "learning.devices_per_round": 2, "learning.min_slots": 0}
    return uavfl.solve(replace(uavfl.load("farm", changes), served_by=SERVED))


def test_the_map_and_the_chart_show_each_link(fleet):
    service, schedule, _ = plots.plot_result(fleet).axes
    [links] = (one for one in service.collections if isinstance(one, LineCollection))
    drawn = np.array(links.get_segments())
    for slot, device in np.argwhere(SERVED):
        ends = fleet.plan.uav_m[slot, SERVED[slot, device] - 1, :2], fleet.site.devices_m[device, :2]
        assert np.abs(drawn - ends).max(axis=(1, 2)).min() <= 40
    assert "never served" in [text.get_text() for text in service.get_legend().get_texts()]
    devices, found = [int(label.get_text()) - 1 for label in schedule.get_yticklabels()], np.zeros_like(SERVED)
    ends = np.cumsum(fleet.outcome.slot_rounds * fleet.outcome.times.round_s) / 60
    for uav, bars in enumerate((one for one in schedule.collections if isinstance(one, PolyCollection)), 1):
        for time, row in (bar.vertices[:4].mean(axis=0) for bar in bars.get_paths()):
            found[np.searchsorted(ends, time), devices[round(row)]] = uav
    assert np.array_equal(found, SERVED)


def test_the_other_figures_take_a_fleet(fleet):
    assert [text.get_text() for text in plots.plot_height(fleet).axes[0].get_legend().get_texts()] == ["UAV 1", "UAV 2"]
    assert any(
        np.array_equal(line.get_xydata()[1:-1], fleet.plan.uav_m[:, 1, :2])
        for line in plots.plot_path(fleet).axes[0].lines
    )
    with pytest.raises(uavfl.BadInput, match="there is no schedule"):
        plots.plot_schedule(uavfl.solve(uavfl.load("tdma")))


def test_a_uav_that_hovers_serves_between_its_legs():
    result = uavfl.solve(mission({"learning.devices_per_round": 2, "search.method": "round-robin"}))
    [axes], plan, outcome = plots.plot_schedule(result).axes, result.plan, result.outcome
    times = np.unique([bar.vertices[:, 0] for bars in axes.collections for bar in bars.get_paths()])
    seconds = times * outcome.times.elapsed_s / axes.get_xlim()[1]
    assert (seconds[0], seconds[-1]) == pytest.approx((plan.leg_s[0], outcome.times.elapsed_s - plan.leg_s[-1]))
