"""A fleet's scenario, result, waypoints and export, and what `verify` says of its plans."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest
from command_line import run
from octave import evaluate
from places import DATA

import uavfl
from uavfl.extend import Limit, Model, squared_distance

SMALL = {"devices.file": None, "devices.count": 4, "devices.data": "0.5 MB", "uav.slots": 2, "uav.max_step": "1.5 km"}
SMALL |= {"learning.devices_per_round": 2, "search.budget": 12, "uav.start": [["0 m", "0 m"], ["2 km", "0 m"]]}


def load(overrides=(), **more):
    return uavfl.load(DATA / "fleets" / "two-tours.toml", SMALL | dict(overrides), **more)


@pytest.fixture(scope="module")
def result():
    return uavfl.solve(load())


@pytest.mark.parametrize("name", ["result.json", "result.mat"])
def test_a_result_is_read_back_whole_and_is_valid(result, name, tmp_path):
    result.save(tmp_path / name)
    assert uavfl.Result.load(tmp_path / name).to_dict() == result.to_dict()
    verdict = uavfl.verify(load(), tmp_path / name)
    assert verdict.valid and verdict.objective == pytest.approx(result.objective, rel=1e-9)


def test_the_fields_have_their_shapes_and_idle_links_are_zero(result):
    plan, energy = result.plan, result.outcome.energy
    assert (plan.uav_m.shape, plan.downlink_power_w.shape, plan.served_by.shape) == ((2, 2, 3), (2, 2), (2, 4))
    assert ((plan.power_w > 0) == (plan.served_by > 0)).all() and (
        (result.commands.power_w > 0) == (plan.power_w > 0)
    ).all()
    assert energy.total_j == pytest.approx(result.objective)
    assert energy.by_uav_j.sum() == pytest.approx(energy.download_j.sum())


def test_verify_names_each_broken_rule(result):
    served_by = result.plan.served_by.copy()
    served_by[0, served_by[0].argmax()] = 0
    broken = uavfl.verify(load({"uav.max_step": "1 km"}), replace(result.plan, served_by=served_by))
    found = {violation.key: violation for violation in broken.violations}
    assert {"learning.devices_per_round", "learning.min_slots"} <= found.keys()
    assert found["uav.max_step"].where.startswith("UAV ")
    bound = load({"devices.uav": (3 - result.plan.served_by.max(axis=0)).tolist()})
    assert [violation.key for violation in uavfl.verify(bound, result).violations] == ["devices.uav"]
    with pytest.raises(uavfl.BadInput, match="served_by is missing"):
        uavfl.verify(load(), replace(result.plan, served_by=None))
    with pytest.raises(uavfl.BadInput, match="expected UAVs from 1 to 2"):
        uavfl.verify(load(), replace(result.plan, served_by=served_by * 3))


def test_the_waypoint_file_has_each_uav_and_its_devices(result, tmp_path):
    result.save(tmp_path / "plan.csv")
    rows = list(csv.DictReader((tmp_path / "plan.csv").read_text().splitlines()))
    assert [(row["uav"], row["x_m"]) for row in rows if row["point"] == "start"] == [("1", "0"), ("2", "2000")]
    served_by = np.zeros((2, 4), int)
    for row in rows:
        for device in row["devices"].split():
            served_by[int(row["point"].split()[1]) - 1, int(device) - 1] = row["uav"]
    assert served_by.tolist() == result.plan.served_by.tolist()


def test_a_fleet_in_degrees_is_saved_and_mapped(tmp_path):
    starts = [{"latitude": 52.24, "longitude": 6.85}, {"latitude": 52.241, "longitude": 6.852, "altitude": "20 m"}]
    fleet = {"uav.count": 2, "uav.start": starts, "uav.max_speed": "15 m/s", "search.budget": 10}
    scenario = uavfl.load(DATA / "sites" / "lat-lng.toml", fleet)
    scenario.save(tmp_path / "fleet.mat")
    assert uavfl.load(tmp_path / "fleet.mat").uav.starts == scenario.uav.starts
    uavfl.solve(scenario).save(tmp_path / "plan.geojson")
    features = json.loads((tmp_path / "plan.geojson").read_text())["features"]
    routes = {one["properties"]["uav"]: one["geometry"] for one in features if one["properties"]["kind"] == "route"}
    assert [routes[number]["coordinates"][0] for number in (1, 2)] == [[6.85, 52.24], [6.852, 52.241]]


def test_the_matlab_export_fixes_the_assignment_and_says_so(tmp_path):
    load().save(tmp_path / "fleet.mat")
    done = run("export", tmp_path / "fleet.mat", "--matlab", tmp_path / "out")
    assert "is fixed to what uavfl chose" in done.stdout
    assert re.search(r"^status = optimal", evaluate(tmp_path / "out", "uavfl_solve"), re.MULTILINE)
    verdict = uavfl.verify(load(), tmp_path / "out" / "uavfl_plan.mat")
    assert verdict.valid and abs(verdict.gap) < 1e-4


class InRange(Model):
    def limits(self):
        yield from super().limits()
        for uav in self.uavs:
            yield Limit("range", squared_distance((uav.uav_x, uav.uav_y, 1), (1000, 1000, 0)) / 500**2)


class OnlyOne(Model):
    def limits(self):
        yield from super().limits()
        yield Limit("height", self.at_most(self.uav_z, 100))


def test_a_users_model_reads_each_uav():
    plan = uavfl.solve(load(model=InRange)).plan
    assert np.linalg.norm(plan.uav_m[..., :2] - 1000, axis=2).max() == pytest.approx(500, abs=0.01)
    with pytest.raises(uavfl.BadInput, match=r"reads uav_z, which differs among the UAVs.*self\.uavs"):
        uavfl.solve(load(model=OnlyOne))


CANCELLING = {"radio.access": "shared", "radio.cancellation": True}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"uav.position": ["0 m", "0 m", "60 m"]}, "uav.position would put all 2 UAVs"),
        ({"uav.count": 3}, "uav.start: expected one point, or one for each UAV"),
        ({"uav.count": 11}, "uav.count .*from 1 to 10"),
        ({"learning.devices_per_round": 5}, "at most the 4 devices"),
        ({"learning.devices_per_round": 1}, "raise uav.slots to 4, or state learning.min_slots = 0"),
        ({"learning.min_slots": 2}, "learning.min_slots: expected at most 1"),
        ({"devices.uav": [1, 2, 3, 1]}, "device 3 names UAV 3, but uav.count is 2"),
        ({"objective.minimise": "time", "objective.time_weight": "1 W"}, "objective.time_weight adds to the energy"),
        ({"devices.count": 20_000, "learning.min_slots": 0}, "up to 50,000 slots × devices × UAVs"),
        ({"devices.count": 50, "uav.slots": 25, **CANCELLING}, "up to 2,000 slots × devices × UAVs under radio"),
        ({"uav.slots": 201}, "up to 400 slots × UAVs"),
        ({"uav.count": 10, "uav.start": None, "uav.slots": 14, "uav.separation": "9 m"}, "up to 600 slots × pairs"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(overrides, message):
    with pytest.raises(uavfl.BadInput, match=message):
        load(overrides)


@pytest.mark.parametrize(
    ("cells", "outcome"),
    [(("2", ""), [2, 0]), (("1.5", "1"), "row 2 .*names UAV 1.5"), (("A", "B"), "column 'UAV': expected a number")],
)
def test_the_column_uav(cells, outcome, tmp_path):
    (tmp_path / "devices.csv").write_text("x [m],y [m],UAV\n10,10,{}\n900,900,{}\n".format(*cells))
    table = {"devices.file": tmp_path / "devices.csv", "devices.count": None}
    if isinstance(outcome, list):
        assert load(table).devices.uav.tolist() == outcome
    else:
        with pytest.raises(uavfl.BadInput, match=outcome):
            load(table)


def test_a_fleet_cannot_be_certified():
    with pytest.raises(uavfl.BadInput, match=r"cannot be certified: uav\.count leaves a choice"):
        uavfl.solve(load(), certify=True)
