"""A study is held as arrays, and is divided by its cost."""

import zlib

import numpy as np
import pytest

import uavfl
from uavfl.model.layouts import Layouts
from uavfl.studies import api, chunks, variants
from uavfl.studies.design import design_of, sampling_of
from uavfl.studies.schemes import schemes_of


@pytest.mark.parametrize("seed", [0, 7, 2**32, 2**130 + 5])
def test_the_streams_are_those_of_a_seed_sequence(seed):
    expected = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(3, zlib.crc32(b"layout"))))
    assert variants.generator(seed, 3, "layout").random() == expected.random()


@pytest.mark.parametrize(
    ("name", "overrides"),
    [("dang-shin", {"devices.cpu_deviation": "-1 GHz"}), ("al-zami", {"objective.time_weight": "1 mW"})],
)
def test_a_row_is_what_its_own_scenario_gives(name, overrides):
    vary = {"area.size": ["300 m", "500 m"], "radio.reference_gain": ["-30 dB", "1 dB"]}
    with pytest.warns(uavfl.CheckWarning):
        sweep = uavfl.sweep(name, vary, overrides=overrides, layouts=2, seed=5)
    for row in sweep.table.iloc[[1, 4, 7]].itertuples():
        result = sweep.result(row.Index)
        energy, plan = result.outcome.energy, result.plan
        assert (row.status, row.checks) == (result.status, " | ".join(result.checks))
        found = row.objective_j, row.total_j, row.time_cost_j, row.elapsed_s, row.rounds, row.uav_x_m, row.uav_z_m
        expected = result.objective, energy.total_j, energy.time_cost_j, result.outcome.times.elapsed_s
        assert found == pytest.approx((*expected, result.outcome.rounds, *plan.uav_m.mean(axis=0)[::2]), rel=1e-3)
        assert row.objective_j == pytest.approx(result.objective, rel=1e-6)


def test_layouts_build_no_scenarios(monkeypatch):
    read, item = set(), Layouts.__getitem__
    monkeypatch.setattr(Layouts, "__getitem__", lambda self, member: read.add(member) or item(self, member))
    assert uavfl.sweep("dang-shin", layouts=50).counts["optimal"] == 50 and read == {0}


def test_a_layout_that_puts_a_device_in_the_way_is_still_refused():
    heights = {"devices.file": None, "devices.count": 2, "devices.z": ["0 m", "50 m"], "uav.altitude": "50 m"}
    reach = {"uav.start": ["0 m", "0 m"], "uav.max_step": "120 m", "devices.seed": 2}
    table = uavfl.sweep("dang-shin", overrides=heights | reach, layouts=12, seed=1).table
    assert set(table.status) == {"optimal", "failed"} and table.message.str.contains("very position").any()


def sizes(scenario, layouts=200, backend=None):
    design = design_of(scenario, {}, schemes_of(()), {backend: {}}, sampling_of(layouts, None, 0))
    return {len(chunk.rows) for chunk in chunks.chunks_of(design)}


def test_slow_points_come_in_small_chunks():
    plain = uavfl.load("dang-shin")
    assert sizes(plain) == {200}
    assert max(sizes(uavfl.load("orchard"))) <= 25 and max(sizes(plain, backend="sca")) <= 25
    assert sizes(uavfl.load(plain, {"uav.count": 2})) == {1}
    short, other_optima = (
        uavfl.load(name, {"uav.slots": 2, "uav.max_step": "1 km"}) for name in ("farm", "two-villages")
    )
    assert sizes(short, 400) == {400} and max(sizes(other_optima, 400)) <= 50


def test_what_no_draw_changes_is_solved_once():
    table = uavfl.sweep("tdma", {"deadline.total": "15 min, 20 min"}, schemes="hover-random", draws=3).table
    assert table.groupby(["deadline_total_s", "scheme"], sort=False).objective_j.nunique().tolist() == [1, 3, 1, 3]
    assert table.objective_j[0] > table.objective_j[8] and table.layout.tolist() == [0, 1, 2] * 4


def test_a_folder_keeps_the_chunks_of_the_release_that_began_it(tmp_path, monkeypatch):
    study = {"schemes": "hover-random", "draws": 3, "out": tmp_path}
    with monkeypatch.context() as patch:
        patch.setattr(api, "chunks_of", lambda design: chunks.chunks_of(design, as_first_released=True))
        before = uavfl.sweep("tdma", **study).table
    monkeypatch.setattr(api, "solve_locally", lambda waiting, *more: waiting and pytest.fail("solved again"))
    assert uavfl.sweep("tdma", **study).table.equals(before)
