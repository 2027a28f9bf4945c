"""Models as lists and mappings of arrays, and the precision of each layer and block."""

import numpy as np
import pytest
from zkfed_parties import Parties

from uavfl.util.errors import BadInput
from uavfl.zkfed import LocalRun, Rejected


def layers(random):
    return {
        "conv": random.normal(size=(3, 2, 5)).astype(np.float32) * 1e-4,
        "batches": np.array(random.integers(10**6, 2 * 10**6)),
        "unused": np.zeros((0, 4)),
        "bias": random.normal(size=1500) * 1e-9,
        "frozen": np.zeros(3),
    }


@pytest.mark.parametrize("mode", ["private", "screened"])
@pytest.mark.parametrize("form", [dict, lambda model: list(model.values())], ids=["mapping", "list"])
def test_each_layer_keeps_its_shape_and_its_precision(form, mode):
    random = np.random.default_rng(0)
    model, *updates = (form(layers(random)) for _ in range(5))
    found = LocalRun([1, 2, 3, 4], mode=mode, proof="direct").round(model, updates, dropouts=[0]).update
    assert type(found) is type(model) and len(found) == len(model)
    for name in model if form is dict else range(len(model)):
        exact = np.average([update[name] for update in updates[1:]], axis=0, weights=[2, 3, 4])
        assert found[name].shape == exact.shape
        assert found[name].dtype == (np.float32 if model[name].dtype == np.float32 else np.float64)
        np.testing.assert_allclose(found[name], exact, rtol=0, atol=5e-4 * np.abs(exact).max(initial=0))


def test_a_mapping_may_come_in_any_order():
    updates = [{"b": [1.0], "a": [2.0]}, {"a": [2.0], "b": [1.0]}, {"a": [2.0], "b": [4.0]}]
    found = LocalRun([1] * 3, proof="direct").round({"b": [0], "a": [0]}, updates).update
    assert list(found) == ["b", "a"]
    np.testing.assert_allclose([found["b"], found["a"]], 2, atol=1e-3)


def test_a_large_entry_of_a_flat_array_coarsens_only_its_block():
    updates = np.random.default_rng(1).normal(size=(3, 3000)) * 1e-3
    updates[:, 1500] = 1e6
    errors = np.abs(LocalRun([1] * 3, proof="direct").round(np.zeros(3000), updates).update - updates.mean(axis=0))
    assert np.delete(errors, np.s_[1024:2048]).max() < 2e-7


@pytest.mark.parametrize(
    ("update", "message"),
    [
        ({"w": np.ones((2, 2))}, "layer 'b' is in only one"),
        ({"w": np.ones(4), "b": 1}, r"layer 'w' of the update has the shape \(4,\)"),
        ({"w": np.ones((2, 2)), "b": np.nan}, "layer 'b' of the update must be finite"),
        ({"w": np.ones((2, 2)), "b": None}, "layer 'b' of the update must be an array of real numbers"),
        ([np.ones((2, 2)), np.ones(())], "is a list of arrays, but the model is a mapping"),
    ],
)
def test_an_update_of_another_form_is_refused(update, message):
    with pytest.raises(BadInput, match=message):
        Parties().clients[0].offer(1, {"w": np.zeros((2, 2)), "b": 0}, update)


@pytest.mark.parametrize("model", [[], {}, [np.zeros(0)], np.broadcast_to(0.0, 10**7 + 1)])
def test_a_model_of_no_size_or_too_large_is_refused(model):
    with pytest.raises(BadInput, match="must have 1 to 10,000,000 numbers"):
        Parties().clients[0].offer(1, model, model)


def test_parties_that_cut_a_model_differently_refuse_each_other():
    parties = Parties().open()
    with pytest.raises(Rejected, match="another round, model"):
        parties.aggregator.open(1, np.split(parties.model, 2), parties.offers)
