"""What a cheating party, or a bad link, cannot get past the others."""

from dataclasses import replace

import numpy as np
import pytest
from zkfed_parties import PARAMETERS, Parties, body_of, garbled, resigned

from uavfl.zkfed import Client, Federation, Identity, Rejected, terms
from uavfl.zkfed.messages import Entry, Opening, terms_bytes
from uavfl.zkfed.pedersen import commit
from uavfl.zkfed.wire import KEY_BYTES

NOT_THE_SUM = "sum of the signed commitments"


@pytest.fixture(scope="module", params=["direct", "groth16"])
def parties(request):
    """A screened round before its last step, where the aggregator knows most. `earlier` is the round before."""
    parties = Parties(3, "screened", request.param).broadcast()
    earlier = parties.message, parties.honest, parties.openings
    parties.broadcast()
    parties.earlier_message, parties.earlier, parties.earlier_openings = earlier
    return parties


def assert_rejected(parties, message, reason):
    with pytest.raises(Rejected, match=reason):
        parties.clients[0].verify(message)


def test_a_retransmission_is_accepted_once(parties):
    client = parties.clients[1]
    with pytest.raises(Rejected, match="truncated"):
        client.verify(parties.message[:-1])
    np.testing.assert_array_equal(client.verify(parties.cheat()).update, parties.aggregator.outcome.update)
    with pytest.raises(Rejected, match="already accepted"):
        client.verify(parties.message)


def test_a_dropped_update(parties):
    assert_rejected(parties, parties.cheat(total=parties.total_of(parties.openings[:2])), NOT_THE_SUM)


def test_a_short_roster(parties):
    message = parties.cheat(entries=parties.honest.entries[:2], total=parties.total_of(parties.openings[:2]))
    assert_rejected(parties, message, "roster is short: the broadcast drops the update of client 2")


def test_a_client_counted_twice(parties):
    assert_rejected(parties, parties.cheat(entries=parties.honest.entries + parties.honest.entries[:1]), "twice")


def test_exclusions_past_the_cap(parties):
    assert_rejected(parties, parties.cheat(excluded=(1, 2), entries=parties.honest.entries[:1]), "at most 1")


def test_an_excluded_update_kept_in_the_sum(parties):
    assert_rejected(parties, parties.cheat(excluded=(2,), entries=parties.honest.entries[:2]), NOT_THE_SUM)


def test_a_replayed_update(parties):
    openings = [*parties.openings[:2], parties.earlier_openings[2]]
    message = parties.cheat(
        entries=(*parties.honest.entries[:2], parties.earlier.entries[2]),
        proof=parties.aggregator._proofs.prove([opening.commitment for opening in openings]),
        total=parties.total_of(openings),
    )
    assert_rejected(parties, message, "client 2 did not sign its commitment for this round")


def test_a_replayed_broadcast(parties):
    assert_rejected(parties, parties.earlier_message, "replayed")


def test_a_forged_update(parties):
    slots, proofs = np.full(PARAMETERS, 32767, np.uint32), parties.aggregator._proofs
    openings = [*parties.openings[:2], Opening(commit(7, parties.terms.layout.to_scalars(slots)), 7, slots)]
    tag, proof = proofs.tag(openings[2].commitment), proofs.prove([opening.commitment for opening in openings])
    for signature in (parties.uav.sign(parties.terms.statement(2, tag)), parties.honest.entries[2].signature):
        entries = (*parties.honest.entries[:2], Entry(2, tag, signature))
        assert_rejected(
            parties, parties.cheat(entries=entries, proof=proof, total=parties.total_of(openings)), "forged"
        )


def test_a_forged_broadcast(parties):
    assert_rejected(parties, resigned(Identity(), parties.message, body_of(parties.message)), "bad signature")


def test_a_re_weighted_update(parties):
    openings = [parties.openings[client] for client in (0, 1, 1)]
    proof = parties.aggregator._proofs.prove([opening.commitment for opening in openings])
    assert_rejected(parties, parties.cheat(proof=proof, total=parties.total_of(openings)), NOT_THE_SUM)


def test_an_altered_update(parties):
    slots = parties.honest.total.slots.copy()
    slots[7] += 1
    total = replace(parties.honest.total, slots=slots)
    assert_rejected(parties, parties.cheat(total=total), "does not open")
    recommitted = replace(total, commitment=commit(total.blinding, parties.terms.layout.to_scalars(slots)))
    assert_rejected(parties, parties.cheat(total=recommitted), NOT_THE_SUM)


def test_the_total_and_proof_of_another_round(parties):
    assert_rejected(parties, parties.cheat(proof=parties.earlier.proof, total=parties.earlier.total), NOT_THE_SUM)


@pytest.mark.parametrize("parties", ["groth16"], indirect=True)
def test_a_proof_from_another_round(parties):
    assert_rejected(parties, parties.cheat(proof=parties.earlier.proof), "from another round")


def test_any_garbled_broadcast(parties):
    """Whether the link garbles it, or the aggregator does so before signing."""
    random = np.random.default_rng(0)
    for _ in range(200):
        assert_rejected(parties, garbled(parties.message, random), "broadcast")
        with pytest.raises(Rejected):
            parties.clients[0].verify(resigned(parties.uav, parties.message, garbled(body_of(parties.message), random)))


def test_every_truncation_of_a_broadcast(parties):
    for length in range(len(parties.message)):
        assert_rejected(parties, parties.message[:length], "truncated")


@pytest.mark.parametrize("mode", ["private", "screened"])
def test_any_garbled_offer_terms_or_upload(mode):
    parties, random = Parties(mode=mode).open(), np.random.default_rng(1)
    for _ in range(100):
        with pytest.raises(Rejected, match="offer"):
            parties.aggregator.open(1, parties.model, [garbled(parties.offers[0], random), *parties.offers[1:]])
        with pytest.raises(Rejected, match="terms"):
            parties.clients[0].upload(garbled(parties.terms_message, random))
    first, *others = parties.upload().uploads
    for _ in range(100):
        with pytest.raises(Rejected, match="upload"):
            parties.aggregator.collect([garbled(first, random), *others])
        with pytest.raises(Rejected):
            parties.aggregator.collect([resigned(parties.devices[0], first, garbled(body_of(first), random)), *others])
            parties.aggregator.aggregate()


@pytest.fixture
def overflowing(monkeypatch):
    """Client 2 commits to a value far outside the range that it announced."""
    encode = terms.Grid.encode

    def cheat(grid, client, update):
        slots = encode(grid, client, update)
        if client == 2:
            slots[3] = 150_000
        return slots

    monkeypatch.setattr(terms.Grid, "encode", cheat)


@pytest.mark.usefixtures("overflowing")
def test_an_overflowing_slot(monkeypatch):
    with pytest.raises(Rejected, match="slot of client 2 overflows"):
        Parties(mode="screened").broadcast()
    with pytest.raises(Rejected, match="slot of the sum overflows"):
        Parties().broadcast()
    with monkeypatch.context() as colluding:
        colluding.setattr(terms.Grid, "holds", lambda *_: True)
        parties = Parties().broadcast()
    assert_rejected(parties, parties.message, "slot of the sum overflows")


def test_an_oversized_update_in_the_sum():
    parties = Parties(mode="screened").broadcast(np.ones((3, PARAMETERS)) * [[1], [1e6], [1]])
    message = parties.cheat(
        excluded=(),
        entries=tuple(parties.aggregator._uploads().entries.values()),
        total=parties.total_of(parties.openings),
    )
    assert_rejected(parties, message, "client 1, whose update is too large")


def test_a_client_cannot_show_the_screen_another_update_than_it_committed_to():
    parties = Parties(mode="screened").upload(np.zeros((3, PARAMETERS)))
    body = bytearray(body_of(parties.uploads[1]))
    body[64 + 48 + 32] ^= 1  # The lowest bit of the first slot.
    parties.uploads[1] = resigned(parties.devices[1], parties.uploads[1], bytes(body))
    with pytest.raises(Rejected, match="update of client 1 does not open its commitment"):
        parties.aggregator.collect(parties.uploads)


def test_a_copied_commitment():
    parties = Parties().upload()
    copied = body_of(parties.uploads[0])[64:]
    signature = parties.devices[1].sign(parties.terms.statement(1, copied[:48]))
    parties.uploads[1] = resigned(parties.devices[1], parties.uploads[1], signature + copied)
    with pytest.raises(Rejected, match="same commitment"):
        parties.aggregator.collect(parties.uploads)


def test_a_dropout_a_repeat_and_a_stale_upload_stop_the_aggregator():
    parties = Parties()
    stale, (a, b, c) = parties.upload().uploads[2], parties.upload().uploads
    for uploads, reason in [([a, b], "client 2 is missing"), ([a, b, b], "twice"), ([a, b, stale], "replayed")]:
        with pytest.raises(Rejected, match=reason):
            parties.aggregator.collect(uploads)
    parties.aggregator.collect([c, a, b])
    assert parties.clients[0].verify(parties.aggregator.aggregate()).excluded == ()


def test_terms_that_would_strip_a_clients_masks():
    parties = Parties().open()
    key, (a, b, c) = body_of(parties.terms_message)[:KEY_BYTES], parties.offers
    own_key = resigned(parties.uav, b, key + b"\0")
    weak_key = resigned(parties.devices[1], b, bytes(KEY_BYTES + 1))
    restarted = Client(parties.federation, parties.devices[0]).offer(1, parties.model, parties.updates[0])
    assert len(own_key) == len(b)
    for offers, reason in [
        ([a, b], "roster is short"),
        ([a, own_key, c], "offer of client 1 has a bad signature"),
        ([a, weak_key, c], "low order"),
        ([restarted, b, c], "replayed offer"),
    ]:
        with pytest.raises(Rejected, match=reason):
            parties.clients[0].upload(resigned(parties.uav, parties.terms_message, terms_bytes(key, offers)))


@pytest.mark.parametrize("difference", ["weights", "model", "generators"])
def test_parties_that_disagree_refuse_each_other(difference, monkeypatch):
    parties = Parties().open()
    weights = [1, 2, 4] if difference == "weights" else parties.weights
    federation = Federation(parties.uav.public_key, parties.keys, weights=weights, proof="direct")
    with monkeypatch.context() as patch:
        if difference == "generators":
            patch.setattr(terms, "generators", lambda count, real=terms.generators: real(count + 256))
        model = parties.model + (difference == "model")
        offer = Client(federation, parties.devices[0]).offer(1, model, parties.updates[0])
    with pytest.raises(Rejected, match="another round, model, roster, weighting or setup"):
        parties.aggregator.open(1, parties.model, [offer, *parties.offers[1:]])
