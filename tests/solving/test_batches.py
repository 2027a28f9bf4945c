"""What the members of a batch share changes nothing for their users."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError, fields, replace

import numpy as np
import pytest

import uavfl
from uavfl.scenario.assembly import assemble
from uavfl.solving import screening
from uavfl.solving.candidates import run_backend
from uavfl.studies.fingerprint import fingerprint


def placed(base, positions):
    x, y = ([f"{value} m" for value in axis] for axis in np.transpose(positions))
    return uavfl.load(base, {"devices.x": x, "devices.y": y})


def layouts(base, count):
    return [placed(base, xy) for xy in np.random.default_rng(0).uniform(0, 70, (count, base.devices.count, 2))]


@pytest.mark.parametrize("name", ["dang-shin", "farm", "orchard", "survey"])
def test_a_layout_is_what_its_inputs_give(name):
    base = uavfl.load(name)
    [first] = layouts(base, 1)
    [second] = layouts(first, 1)
    assert second.unmoved is base and second.radio is base.radio
    assert fingerprint(second) == fingerprint(assemble(second.inputs))
    changed = replace(second, deadline=replace(second.deadline, total=1e4))
    assert changed.unmoved is changed


@pytest.mark.parametrize(
    "overrides",
    [
        {"deadline.total": "1 h"},
        {"area.ground": "2 m"},
        {"area.size": None},
        {"devices.max_cpu": "1 GHz"},
        {"name": "a"},
    ],
)
def test_any_other_variant_is_what_its_inputs_give(overrides):
    variant = uavfl.load(uavfl.load("farm"), overrides)
    assert variant.unmoved is variant
    assert fingerprint(variant) == fingerprint(assemble(variant.inputs))


def test_a_layout_moves_the_square_around_an_open_site():
    [layout] = layouts(base := uavfl.load("dang-shin", {"area.size": None}), 1)
    assert layout.area == assemble(layout.inputs).area != base.area


def test_layouts_get_the_answers_and_checks_of_unrelated_scenarios():
    base = uavfl.load("dang-shin", {"devices.capacitance": 1e-14})
    huddled = 52 + np.linspace(0.001, 2.001, base.devices.count)[:, None] * [1, 1]
    at_zero = np.vstack([huddled[:1], [0, 0], huddled[2:]])
    scenarios = [placed(base, huddled), *layouts(base, 2), placed(base, at_zero)]
    scenarios += layouts(uavfl.load("dang-shin", {"radio.bandwidth": "30 MHz"}), 2)
    with pytest.warns(uavfl.CheckWarning):
        shared, apart = (uavfl.solve_many(its) for its in (scenarios, [assemble(one.inputs) for one in scenarios]))
    assert [len(one.checks) for one in shared] == [2, 1, 1, 2, 0, 0]
    assert [(one.objective, one.checks) for one in shared] == [(one.objective, one.checks) for one in apart]


def test_an_unread_result_is_a_plain_dataclass():
    scenarios = layouts(uavfl.load("dang-shin"), 2)
    expected = uavfl.solve_many(scenarios)[1].to_dict()
    assert uavfl.verify(scenarios[1], uavfl.solve_many(scenarios)[1]).valid
    for made in (
        lambda result: result,
        copy.copy,
        copy.deepcopy,
        replace,
        lambda result: pickle.loads(pickle.dumps(result)),
    ):
        result = made(uavfl.solve_many(scenarios)[1])
        assert list(vars(result)) == [field.name for field in fields(uavfl.Result)]
        found = result.to_dict()
        assert all(found[key] == expected[key] for key in ("plan", "commands", "outcome", "site", "sensitivities"))
    result = uavfl.solve_many(scenarios)[0]
    with pytest.raises(FrozenInstanceError):
        result.plan = None
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: result.plan, range(8)))) == 1
    wanted = uavfl.solve_many(scenarios)[0].commands.cpu_hz
    result.plan.cpu_hz[:] = 0
    assert (result.commands.cpu_hz == wanted).all()


def test_a_kept_result_holds_no_other_scenario_and_pickles_alone():
    scenarios = layouts(uavfl.load("dang-shin"), 40)
    few, kept = uavfl.solve_many(scenarios[:2])[0], uavfl.solve_many(scenarios)[0]
    other = weakref.ref(scenarios[20])
    del scenarios
    gc.collect(1)
    assert other() is None
    assert len(pickle.dumps(kept)) == len(pickle.dumps(few))


def test_a_kept_result_holds_none_of_the_other_starts(monkeypatch):
    def watched(*arguments, **options):
        runs = run_backend(*arguments, **options)
        screened.extend(weakref.ref(array.base) for array in (runs[0].point, runs[0].multipliers, runs[0].history))
        return runs

    screened = []
    monkeypatch.setattr(screening, "run_backend", watched)
    base = uavfl.load("two-villages")
    drawn = np.random.default_rng(0).uniform(0, base.area.size, (4, base.devices.count, 2))
    results = uavfl.solve_many([placed(base, xy) for xy in drawn])
    gc.collect(1)
    assert screened and not any(array() is not None for array in screened)
    assert results[0].iterations and results[0].binding
