"""What a sweep costs beyond its solves: pytest bench/test_studies.py --benchmark-timer time.process_time"""

import numpy as np
import pytest

import uavfl

DEADLINES = [f"{seconds} s" for seconds in np.linspace(1000, 2000, 10)]
LAYOUTS = 500


def by_hand(folder):
    drawn = uavfl.load("dang-shin", {"devices.file": None, "devices.count": 20})
    changes = ({"deadline.total": at, "devices.seed": seed} for at in DEADLINES for seed in range(LAYOUTS))
    return [result.status for result in uavfl.solve_many(uavfl.load(drawn, change) for change in changes)]


def over_layouts(folder):
    return uavfl.sweep("dang-shin", {"deadline.total": DEADLINES}, layouts=LAYOUTS, jobs=1).table.status


def over_layouts_saved(folder):
    return uavfl.sweep("dang-shin", {"deadline.total": DEADLINES}, layouts=LAYOUTS, jobs=1, out=folder).table.status


def over_values(folder):
    return uavfl.sweep("dang-shin", {"deadline.total": "linear(1000 s, 2000 s, 5000)"}, jobs=1).table.status


def over_drawn_places(folder):
    table = uavfl.sweep("dang-shin", layouts=5000, schemes={"optimised": "hover-random"}, jobs=1).table
    return table.status


@pytest.mark.benchmark(group="5,000 points of dang-shin on one core")
@pytest.mark.parametrize("study", [by_hand, over_layouts, over_layouts_saved, over_values, over_drawn_places])
def test_large(benchmark, study, tmp_path_factory):
    uavfl.sweep("dang-shin", out=tmp_path_factory.mktemp("imports"))
    statuses = benchmark.pedantic(lambda: study(tmp_path_factory.mktemp("out")), rounds=3)
    assert list(statuses) == ["optimal"] * 5000


@pytest.mark.benchmark(group="paths and missions on one core")
@pytest.mark.parametrize(("name", "layouts"), [("farm", 300), ("orchard", 60)])
def test_slow(benchmark, name, layouts):
    uavfl.sweep(name)
    sweep = benchmark.pedantic(lambda: uavfl.sweep(name, layouts=layouts, jobs=1), rounds=1)
    assert sweep.counts["failed"] == 0


@pytest.mark.benchmark(group="1,000 points of dang-shin")
@pytest.mark.parametrize("jobs", [1, -1])
def test_small(benchmark, jobs):
    uavfl.sweep("dang-shin")
    sweep = benchmark.pedantic(lambda: uavfl.sweep("dang-shin", layouts=1000, jobs=jobs), rounds=3)
    assert sweep.counts["optimal"] == 1000
