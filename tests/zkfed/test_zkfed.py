"""Honest rounds of zkFed, its limits, and what it keeps secret."""

import doctest
import os
import random
import subprocess
import sys

import numpy as np
import pytest
from zkfed_parties import PARAMETERS, Parties, body_of

import uavfl.zkfed
from uavfl.util.errors import BadInput
from uavfl.zkfed import Aggregator, Client, Federation, Identity, LocalRun, generators
from uavfl.zkfed.messages import Opening
from uavfl.zkfed.multiexp import POINT_BYTES
from uavfl.zkfed.slots import Layout
from uavfl.zkfed.wire import SIGNATURE_BYTES, Reader, Rejected

only_in_ci = pytest.mark.skipif(not os.environ.get("CI"), reason="slow; set CI=1 to run it")


def assert_is_average(found, updates, weights, kept=slice(None)):
    """To half a step for each client, where a step is under 2 / 32767 of the largest weighted value."""
    updates, weights = np.asarray(updates), np.asarray(weights, float)
    step = 2 * (np.abs(updates).max(axis=1) * weights).max() / 32767 / weights[kept].sum()
    exact = np.average(updates[kept], axis=0, weights=weights[kept])
    np.testing.assert_allclose(found, exact, rtol=0, atol=len(weights[kept]) * step / 2)


def uploaded(parties, client):
    return Opening.read(Reader(body_of(parties.uploads[client])[SIGNATURE_BYTES:], ""), parties.terms.layout)


def test_the_documented_round():
    failed, attempted = doctest.testmod(uavfl.zkfed)
    assert attempted > 10 and not failed


@pytest.mark.parametrize("mode", ["private", "screened"])
@pytest.mark.parametrize(
    ("count", "proof"),
    [(3, "direct"), (5, "direct"), (20, "direct"), (5, "groth16"), pytest.param(20, "groth16", marks=only_in_ci)],
)
def test_every_party_gets_the_weighted_average(count, proof, mode):
    exclude = (0, 2)[: (count - 1) // 2] if mode == "screened" else ()
    parties = Parties(count, mode, proof).broadcast(exclude=exclude)
    expected = parties.aggregator.outcome
    assert_is_average(expected.update, parties.updates, parties.weights, list(parties.terms.others(exclude)))
    for client in parties.clients:
        outcome = client.verify(parties.message)
        assert outcome.excluded == exclude
        np.testing.assert_array_equal(outcome.update, expected.update)


@pytest.mark.parametrize("seed", range(12))
def test_any_size_and_scale_works_without_tuning(seed):
    rng = np.random.default_rng(seed)
    count, size = rng.integers(3, 10), rng.integers(1, 100)
    weights = 10 ** rng.uniform(0, 3, count)
    run = LocalRun(weights, proof="direct")
    for _ in range(2):
        updates = rng.normal(size=(count, size)) * 10 ** (rng.uniform(-20, 20) + rng.uniform(0, 3, (count, 1)))
        assert_is_average(run.round(np.zeros(size), updates).update, updates, weights)


@pytest.mark.parametrize("count", [4, 8])
def test_the_extremes_of_the_range_do_not_wrap(count):
    edge = np.nextafter(1, 0)
    run = LocalRun(np.ones(count), proof="direct")
    for update in ([edge, -edge, 0.0], [0.0, 0.0, 0.0]):
        np.testing.assert_allclose(run.round(np.zeros(3), [update] * count).update, update, rtol=1e-12)


def test_the_screen_sees_a_boosted_update_unclipped():
    updates = np.random.default_rng(1).normal(size=(5, 50)) * [[1], [1], [5], [1], [1]]
    seen = []
    report = LocalRun([1] * 5, mode="screened", proof="direct").round(
        np.zeros(50), updates, lambda u: seen.extend(u) or [2]
    )
    np.testing.assert_allclose(seen, updates, rtol=0, atol=np.abs(updates).max() / 32767)
    assert report.excluded == (2,)
    assert_is_average(report.update, updates, [1] * 5, [0, 1, 3, 4])


def test_a_huge_update_cannot_wipe_out_the_others_precision():
    updates = np.random.default_rng(2).normal(size=(3, PARAMETERS)) * [[1], [1e9], [1]]
    parties = Parties(mode="screened").broadcast(updates)
    outcome = parties.clients[0].verify(parties.message)
    assert outcome.excluded == parties.aggregator.oversized == (1,)
    assert_is_average(outcome.update, updates[[0, 2]], [1, 3])
    np.testing.assert_allclose(parties.aggregator.updates[1], updates[1], rtol=0, atol=2e5)


def test_the_report_counts_bytes_and_steps():
    report = LocalRun([1] * 5, proof="direct").round(np.zeros(2000), np.ones((5, 2000)))
    assert report.bytes_sent["upload"] == 2000 * 19 // 8 + 243 < 2000 * 4
    assert list(report.cpu_seconds) == ["offer", "open", "upload", "collect", "reveal", "unmask", "aggregate", "verify"]
    assert list(report.bytes_sent) == ["offer", "terms", "upload", "survivors", "reveal", "broadcast"]


@pytest.mark.parametrize(
    ("count", "mode", "proof"), [(3, "private", "direct"), (7, "private", "direct"), (5, "screened", "groth16")]
)
def test_the_sizes_of_the_messages_are_known_in_advance(count, mode, proof):
    run, model = LocalRun([1] * count, mode=mode, proof=proof), [np.ones(1100), np.ones((3, 3))]
    assert run.message_bytes(model) == run.round(model, [model] * count).bytes_sent


def test_packed_scalars_hold_the_slots_side_by_side():
    layout, slots = Layout(14, 5), np.arange(2**19 - 14, 2**19, dtype=np.uint32)
    scalars = layout.to_scalars(slots)
    assert scalars == [sum(int(v) << 19 * i for i, v in enumerate(slots[:13])), 2**19 - 1]
    np.testing.assert_array_equal(layout.read(Reader(layout.to_bytes(slots), "")), slots)


@pytest.mark.parametrize("clients", [2**bits for bits in range(1, 11)])
def test_packing_agrees_with_long_integers_at_every_width(clients):
    random = np.random.default_rng(clients)
    for parameters in range(1, 34):
        layout = Layout(parameters, clients)
        unwrapped = random.integers(2**32, size=parameters, dtype=np.uint32)
        slots, length, step = layout.wrap(unwrapped), parameters * layout.width, layout.per_scalar * layout.width
        whole = sum(int(slot) << layout.width * place for place, slot in enumerate(slots))
        data = whole.to_bytes(-(-length // 8), "little")
        assert layout.to_bytes(unwrapped) == data
        assert layout.to_scalars(slots) == [(whole >> at) % 2**step for at in range(0, length, step)]
        np.testing.assert_array_equal(layout.read(Reader(data, "")), slots)
        for stray in range(length, 8 * len(data)):
            with pytest.raises(Rejected, match="stray bits"):
                layout.read(Reader((whole | 1 << stray).to_bytes(len(data), "little"), ""))


@pytest.mark.parametrize("mode", ["private", "screened"])
def test_an_upload_looks_random_and_never_repeats(mode):
    """Even after a restart with the same keys, seeds, round number, model and update."""
    parties, zeros = Parties(mode=mode, identity=Identity), np.zeros((3, 3000))
    parties.model, uploads = zeros[0], []
    for _ in range(2):
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        parties.clients = [Client(parties.federation, Identity(device.secret())) for device in parties.devices]
        parties.number = 0
        uploads.append(uploaded(parties.upload(zeros), 0))
    first, second = uploads
    assert first.commitment != second.commitment
    for slots in (first.slots, parties.terms.layout.wrap(first.slots - second.slots)):
        assert np.bincount(slots >> 16, minlength=4).min() > 550  # 750 ± 24 in each quarter of the range.


def test_the_masks_cancel_only_in_the_whole_sum():
    parties = Parties().upload(np.zeros((3, PARAMETERS)))
    a, b, c = (uploaded(parties, client).slots for client in range(3))
    assert set(parties.terms.layout.wrap(a + b + c)) == {3 * 32767}
    assert len(set(parties.terms.layout.wrap(a + b))) > PARAMETERS / 2


def test_a_mask_and_a_round_number_are_used_once():
    parties = Parties().upload()
    with pytest.raises(BadInput, match="mask is never used twice"):
        parties.clients[0].upload(parties.terms_message)
    with pytest.raises(BadInput, match="round numbers must rise"):
        parties.clients[0].offer(1, parties.model, parties.updates[0])


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        ([1, 1], {}, "private needs at least 3 clients"),
        ([1] * 33, {}, "at most 32 with the proof groth16"),
        ([1, 0, 1], {}, "weights must be positive"),
        ([1, np.nan, 1], {}, "weights must be finite"),
        ([1] * 3, {"mode": "plain"}, "private or screened"),
        ([1] * 3, {"proof": "stark"}, "groth16 or direct"),
        ([1] * 3, {"max_excluded": 1}, "from 0 to 0"),
        ([1] * 3, {"max_dropouts": 1}, "from 0 to 0 .* at least 3"),
        ([1] * 8, {"max_dropouts": 4}, "from 0 to 3 .* a majority must remain"),
        ([1] * 4, {"mode": "screened", "max_excluded": 2}, "from 0 to 1"),
    ],
)
def test_a_bad_federation_is_refused(weights, options, message):
    with pytest.raises(BadInput, match=message):
        LocalRun(weights, **options)


def test_a_key_has_one_role():
    parties = Parties()
    with pytest.raises(BadInput, match="same public key"):
        Federation(parties.keys[0], parties.keys)
    with pytest.raises(BadInput, match="not a client"):
        Client(parties.federation, parties.uav)
    with pytest.raises(BadInput, match="not the federation's aggregator"):
        Aggregator(parties.federation, parties.devices[0])


@pytest.mark.parametrize(
    ("update", "message"),
    [
        ([1, np.inf], "entry 1 is not"),
        ([1, 1e39], "diverged"),
        ([1], "the model has 2"),
        (np.ones((1, 2)), "flat array"),
        (["1", "2"], "real numbers"),
        ([1j, 1], "real numbers"),
    ],
)
def test_a_bad_update_is_refused(update, message):
    with pytest.raises(BadInput, match=message):
        Parties().clients[0].offer(1, [0, 0], update)


@pytest.mark.parametrize(
    ("mode", "exclude", "message"),
    [("private", [0], "only the mode screened"), ("screened", [0, 1], "at most 1 of 3"), ("screened", [-1], "0 to 2")],
)
def test_bad_exclusions_are_refused(mode, exclude, message):
    with pytest.raises(BadInput, match=message):
        Parties(mode=mode).broadcast(exclude=exclude)


def test_offers_may_come_from_any_iterable():
    parties = Parties().open()
    assert parties.clients[0].upload(parties.aggregator.open(1, parties.model, reversed(parties.offers)))
    with pytest.raises(BadInput, match="not one message"):
        parties.aggregator.open(1, parties.model, parties.offers[0])


def test_steps_out_of_order_are_refused():
    parties = Parties()
    with pytest.raises(BadInput, match="call open first"):
        parties.aggregator.collect([])
    with pytest.raises(BadInput, match="call collect first"):
        parties.open().aggregator.aggregate()
    with pytest.raises(BadInput, match="resend the first"):
        parties.broadcast().aggregator.aggregate()
    with pytest.raises(BadInput, match="only in the mode screened"):
        _ = parties.aggregator.updates


@pytest.mark.parametrize("module", ["groth16py", "py_arkworks_bls12381"])
def test_a_missing_extra_names_the_install_command(module):
    code = f"import sys; sys.modules['{module}'] = None; import uavfl.zkfed"
    assert 'pip install ".[zk]"' in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


@pytest.mark.skipif(os.name == "nt", reason="checks POSIX file modes")
def test_the_generator_cache_is_private_and_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(generators, "user_cache_path", lambda name: tmp_path / name)
    block, folder = generators._block.__wrapped__, tmp_path / "uavfl" / "zkfed-generators"
    derived, path = block(0), folder / "0.bin"
    good = path.read_bytes()
    assert folder.stat().st_mode & 0o777 == 0o700
    assert generators._load(path, 0) == derived
    assert len(np.unique(np.frombuffer(derived.points, f"V{POINT_BYTES}"))) == generators.BLOCK

    block(generators.BLOCK)
    other_block = (folder / f"{generators.BLOCK}.bin").read_bytes()
    for bad in (b"", good[:-1], good[:-1] + bytes([good[-1] ^ 1]), other_block):
        path.write_bytes(bad)
        assert block(0) == derived
        assert path.read_bytes() == good

    folder.chmod(0o777)
    monkeypatch.setattr(generators, "_load", lambda *_: pytest.fail("read a cache that others can write"))
    path.unlink()
    assert block(0) == derived
    assert not path.exists()
