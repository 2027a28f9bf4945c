"""What a sweep solves, and what its table and summary say."""

import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import uavfl
from uavfl.solving.driver import multi_start
from uavfl.studies import rows


@pytest.fixture
def seen(monkeypatch):
    """The scenarios of each batch that is solved."""
    calls = []

    def spy(scenarios, *more):
        calls.append(list(scenarios))
        return multi_start(scenarios, *more)

    monkeypatch.setattr(rows, "multi_start", spy)
    return calls


def test_each_row_of_a_grid_is_the_solve_of_its_labels():
    vary = {
        "deadline.total": ["20 min", "1000 s"],
        "radio.access": "tdma, shared",
        "learning.eta": np.array([0.7, 0.8]),
    }
    table = uavfl.sweep("dang-shin", vary, schemes={"low": {"uav.altitude": "20 m"}}).table
    labels = ["deadline_total_s", "radio_access", "learning_eta", "scheme"]
    expected = itertools.product([1200, 1000], ["tdma", "shared"], [0.7, 0.8], ["optimised", "low"])
    assert list(table[labels].itertuples(index=False, name=None)) == list(expected)
    for row in table.itertuples():
        changes = dict(zip(vary, (f"{row.deadline_total_s} s", row.radio_access, row.learning_eta), strict=True))
        result = uavfl.solve(
            uavfl.load("dang-shin", changes | ({"uav.altitude": "20 m"} if row.scheme == "low" else {}))
        )
        assert row.objective_j == pytest.approx(result.objective, rel=1e-7)
        assert row.training_j + row.upload_j == pytest.approx(result.objective, rel=1e-7)
        assert (row.eta, row.uav_z_m) == pytest.approx((row.learning_eta, result.plan.uav_m[0, 2]), rel=1e-3)


@pytest.mark.parametrize(
    ("key", "values", "column", "expected"),
    [
        ("deadline.total", "linear(20 min, 1 h, 3)", "deadline_total_s", [1200, 2400, 3600]),
        ("radio.bandwidth", "log(500 kHz, 50 MHz, 3)", "radio_bandwidth_hz", [5e5, 5e6, 5e7]),
        ("devices.max_power", "linear(0 dBm, 20 dBm, 3)", "devices_max_power_w", [1e-3, 1e-2, 1e-1]),
        ("radio.noise", "log(-170 dBm/Hz, -150 dBm/Hz, 3)", "radio_noise_w_hz", [1e-20, 1e-19, 1e-18]),
        ("learning.upload", "[100 kB, 200 KB]", "learning_upload_bit", [8e5, 16e5]),
        ("uav.altitude", "50 m, 0.1 km", "uav_altitude_m", [50, 100]),
        ("uav.altitude", "[50 m, 60 m], 70 m", "uav_altitude", ["[50 m, 60 m]", "70 m"]),
        ("deadline.round", [None, "10 min"], "deadline_round", ["none", "10 min"]),
    ],
)
def test_values_become_a_column_in_si_units(key, values, column, expected):
    found = uavfl.sweep("dang-shin", {key: values}).table[column]
    assert [entry if isinstance(entry, str) else float(f"{entry:.10g}") for entry in found] == expected


def test_a_layout_moves_the_devices_and_keeps_the_other_columns_at_any_count(seen):
    farm = uavfl.load("farm", {"uav.slots": 1, "uav.max_step": "3 km"})
    uavfl.sweep(farm, {"devices.count": [5, 12, 15]}, layouts=2, seed=3)
    (few, other), (all_, _), (more, _) = ([scenario.devices for scenario in call] for call in seen)
    assert np.array_equal(more.position[:5], few.position) and np.array_equal(more.position[:12], all_.position)
    assert not np.isin(few.position[:, :2], other.position).any()
    assert not np.isin(all_.position[:, :2], farm.devices.position).any()
    assert more.position.min() >= 0 and 1000 < more.position.max() <= 2000
    assert np.array_equal(more.cycles, farm.devices.cycles[[*range(12), 0, 1, 2]])
    assert np.array_equal(few.max_cpu, farm.devices.max_cpu[:5])


@pytest.mark.parametrize("placing", [{"devices.count": 3}, {"devices.x": ["1 m", "2 m", "3 m"], "devices.y": "5 m"}])
def test_the_count_varies_without_a_table_too(placing, seen):
    changes = {"devices.file": None, "devices.data": ["1 MB", "2 MB", "3 MB"]} | placing
    uavfl.sweep("dang-shin", {"devices.count": [4]}, overrides=changes, layouts=1)
    assert list(seen[0][0].devices.cycles) == [8e9, 16e9, 24e9, 8e9]


def test_schemes_values_and_backends_share_layouts_and_draws(seen):
    eta = {"learning.eta": "uniform(0.6, 0.8)"}
    schemes = {"eta": eta, "both": eta | {"uav.position": "random"}, "place": "hover-random"}
    study = {"vary": {"deadline.total": ["20 min", "30 min"]}, "schemes": schemes, "layouts": 3}
    table = uavfl.sweep("dang-shin", **study).table
    assert len({scenario.devices.position.tobytes() for call in seen for scenario in call}) == 3
    for column in ("drawn_learning_eta", "drawn_uav_position_x_m"):
        assert list(table.groupby("layout")[column].nunique()) == [1, 1, 1] and table[column].nunique() == 3
    both = table[table.scheme == "both"]
    assert np.allclose(both[["eta", "uav_z_m"]], both[["drawn_learning_eta", "drawn_uav_position_z_m"]])
    reseeded = uavfl.sweep("dang-shin", **study, seed=1).table
    assert not reseeded.objective_j.isin(table.objective_j).any()
    two = uavfl.sweep("dang-shin", layouts=2, backends=["newton", "slsqp"], options={"MaxIterations": 300})
    assert list(two.table.backend) == ["newton", "newton", "slsqp", "slsqp"]
    assert abs(two.summary().excess[1]) < 1e-5 < abs(two.table.objective_j[0] / two.table.objective_j[1] - 1)


def test_draws_are_uniform_and_independent_and_are_batched(seen):
    scheme = {"s": {"learning.eta": "uniform(0.6, 0.8)", "uav.position": "random"}}
    table = uavfl.sweep("dang-shin", draws=300, schemes=scheme).table.query("scheme == 's'")
    assert [len(call) for call in seen] == [1, 300]
    assert all(np.array_equal(it.devices.position, uavfl.load("dang-shin").devices.position) for it in seen[1][:3])
    assert stats.kstest(table.drawn_learning_eta, "uniform", (0.6, 0.2)).pvalue > 0.01
    assert stats.kstest(table.drawn_uav_position_y_m, "uniform", (0, 200)).pvalue > 0.01
    assert abs(np.corrcoef(table.drawn_learning_eta, table.drawn_uav_position_x_m)[0, 1]) < 0.2


def test_the_built_in_schemes_pin_what_they_say(seen):
    drawn = "drawn: max-cpu; devices.max_cpu=uniform(0.5 GHz, 1 GHz)"
    table = uavfl.sweep("al-zami", schemes=["hover-centre", "straight-path", "max-power", drawn]).table
    _, [centre], [straight], [power], [cpu] = seen
    assert centre.uav.path.tolist() == [[250, 250, 50]] * 5
    assert np.allclose(straight.uav.path, [[70 * slot / 6, 70 * slot / 6, 50] for slot in range(1, 6)])
    assert set(power.devices.min_power) == {50}
    assert np.array_equal(cpu.devices.min_cpu, cpu.devices.max_cpu) and len(set(cpu.devices.max_cpu)) == 5
    assert (table.objective_j[1:] > table.objective_j[0]).all()


def test_a_function_sees_its_layout_and_a_bad_draw_is_a_failed_row(seen):
    def above_first(scenario, random):
        return [*(f"{value} m" for value in scenario.devices.position[0, :2]), "60 m"]

    etas = iter([0.7, 0.7, 1.5])  # The first is for the check before solving.
    schemes = {"above": {"uav.position": above_first}, "wild": {"learning.eta": lambda scenario, random: next(etas)}}
    table = uavfl.sweep("dang-shin", layouts=2, schemes=schemes).table
    assert list(table.uav_x_m[2:4]) == pytest.approx([scenario.devices.position[0, 0] for scenario in seen[0]])
    assert list(table.status[4:]) == ["optimal", "failed"] and "learning.eta" in table.message[5]


def test_unsolved_points_are_rows_and_are_counted(odd_backends):
    sweep = uavfl.sweep("dang-shin", {"deadline.total": ["1 min", "20 min"]}, backends=["newton", "broken"])
    assert list(sweep.table.status) == ["infeasible", "infeasible", "optimal", "failed"]
    assert "deadline.total" in sweep.table.message[0] and list(sweep.table.objective_j.isna()) == [1, 1, 0, 1]
    assert sweep.summary()[["points", "infeasible", "failed", "paired"]].to_numpy().tolist() == [
        [1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 0, 1], [1, 0, 1, 0]
    ]  # fmt: skip


def table_of(**schemes):
    frames = [
        pd.DataFrame({"scenario": "s", "scheme": name, "backend": "b", "layout": range(len(its)), "objective_j": its})
        for name, its in schemes.items()
    ]
    table = pd.concat(frames)
    return uavfl.Sweep(table.assign(status=np.where(table.objective_j.isna(), "infeasible", "optimal")))


def test_a_scheme_that_fails_on_hard_layouts_does_not_look_better():
    best, poor = table_of(best=[10, 20, 30, 900], poor=[12, 25, 35, np.nan]).summary().to_dict("records")
    assert poor["solved_mean_objective_j"] == 24 < best["solved_mean_objective_j"]
    assert (poor["paired"], poor["infeasible"], poor["excess"]) == (3, 1, pytest.approx(0.2))
    interval = stats.t.interval(0.95, 2, 24, stats.sem([12, 25, 35]))
    assert (poor["solved_low_objective_j"], poor["solved_high_objective_j"]) == pytest.approx(interval)


def test_the_interval_of_the_excess_covers_the_truth_19_times_in_20():
    random = np.random.default_rng(0)
    base = random.uniform(10, 50, (1000, 40))
    frames = [
        pd.DataFrame({"scenario": "s", "trial": np.repeat(range(1000), 40), "scheme": name, "objective_j": its.ravel()})
        for name, its in (("a", base), ("b", base + random.normal(9, 4, base.shape)))
    ]
    table = pd.concat(frames).assign(backend="b", layout=np.tile(range(40), 2000), status="optimal")
    summary = uavfl.Sweep(table).summary().query("scheme == 'b'")
    assert 0.93 < ((summary.excess_low < 0.3) & (summary.excess_high > 0.3)).mean() < 0.97


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": {"deadline.totl": ["1 h"]}}, "did you mean deadline.total"),
        ({"vary": {"deadline.total": ["1 h", 20]}}, "deadline.total: the unit is missing"),
        ({"vary": {"deadline.total": ["1 h", "60 min"]}}, "'60 min' comes twice"),
        ({"vary": {"deadline.total": []}}, "got none"),
        ({"vary": {"deadline.total": "linspace(1 h, 2 h, 3)"}}, "linear.FIRST, LAST, COUNT"),
        ({"vary": {"deadline.total": "linear(1 h, 2 h, 1000000000)"}}, "from 2 to 100,000"),
        ({"vary": {"devices.min_cpu": "log(0 Hz, 1 MHz, 3)"}}, "above zero"),
        ({"vary": {"devices.max_power": "linear(1 W, 40 dBm, 3)"}}, "one kind of unit"),
        ({"vary": {"devices.max_cpu": ["1 GHz", "1 MHz"]}}, "devices.max_cpu=1 MHz: .* is above"),
        ({"vary": {"learning.local_factor": itertools.count(1)}}, "got more"),
        ({"vary": {"learning.local_factor": range(1, 1001), "devices.count": range(1, 1001)}}, "limit is 100,000"),
        ({"layouts": 10**12}, "limit is 1,000,000"),
        ({"layouts": 0}, "layouts: expected a whole number"),
        ({"layouts": 2, "draws": 2}, "not both"),
        ({"seed": -1}, "seed: expected"),
        ({"jobs": 0}, "jobs: expected"),
        ({"vary": {"devices.count": [5]}}, "give a number of layouts"),
        ({"vary": {"devices.x": ["5 m"]}, "layouts": 2}, "no effect"),
        ({"vary": {"learning.eta": [0.5]}, "schemes": ["a: learning.eta=0.6"]}, "sets it too"),
        ({"schemes": ["hover-center"]}, "did you mean hover-centre"),
        ({"schemes": ["max-cpu", "max-cpu"]}, "a different name"),
        ({"schemes": ["straight-path"]}, "needs uav.start and uav.end"),
        ({"schemes": ["a: learning.eta=uniform(0.5, 1.5)"]}, "below 1"),
        ({"schemes": ["a: learning.eta=normal(0.5, 0.1)"]}, "uniform.LOWEST"),
        ({"schemes": ["a: devices.min_cpu=uniform(1 MHz, 1 GHz)"]}, "is above"),
        ({"backends": ["newton", "ipop"]}, "did you mean ipopt"),
        ({"options": {"nonsense": 1}}, "unknown option"),
    ],
)
def test_bad_input_is_refused_before_any_solving_or_writing(arguments, message, seen, tmp_path):
    with pytest.raises(uavfl.BadInput, match=message):
        uavfl.sweep("dang-shin", **arguments, out=tmp_path / "out")
    assert not seen and not (tmp_path / "out").exists()


def test_pandas_loads_only_when_there_is_a_table():
    code = "import sys, uavfl; uavfl.sweep, uavfl.Sweep; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
