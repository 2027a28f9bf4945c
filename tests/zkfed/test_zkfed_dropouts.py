"""Rounds that lose clients, and an aggregator that lies about it."""

from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from zkfed_parties import PARAMETERS, Parties, body_of, garbled, resigned

from uavfl.util.errors import BadInput
from uavfl.zkfed import Client, Identity, LocalRun, Rejected
from uavfl.zkfed.federation import AGGREGATOR
from uavfl.zkfed.identity import exchange_public
from uavfl.zkfed.local import CLIENT_STEPS
from uavfl.zkfed.masks import MaskKey
from uavfl.zkfed.messages import entries_bytes, terms_bytes
from uavfl.zkfed.sharing import SEED_BYTES, _split, new_seed, recover
from uavfl.zkfed.wire import Kind


def assert_is_mean(report, updates, weights):
    kept = [client for client in range(len(weights)) if client not in report.dropped + report.excluded]
    exact = np.average(np.array([updates[client] for client in kept]), axis=0, weights=np.asarray(weights)[kept])
    np.testing.assert_allclose(report.update, exact, rtol=0, atol=0.002 * np.abs(exact).max())


def test_two_of_nine_may_drop_at_any_steps():
    random, weights = np.random.default_rng(0), np.arange(1, 10)
    run = LocalRun(weights, proof="direct")
    for steps in product(CLIENT_STEPS, repeat=2):
        lost, updates = dict(zip(random.permutation(9).tolist(), steps, strict=False)), random.normal(size=(9, 30))
        report = run.round(np.zeros(30), updates, dropouts=lost)
        assert report.dropped == tuple(sorted(client for client in lost if lost[client] in ("offer", "upload")))
        assert_is_mean(report, updates, weights)


@pytest.mark.parametrize(("count", "proof"), [(5, "groth16"), (7, "direct")])
def test_the_largest_minority_may_drop(count, proof):
    updates, lost = np.random.default_rng(count).normal(size=(count, 30)), range(count // 2)
    report = LocalRun([1] * count, proof=proof, max_dropouts=len(lost)).round(np.zeros(30), updates, dropouts=lost)
    assert report.dropped == tuple(lost)
    assert_is_mean(report, updates, [1] * count)


def test_a_third_may_drop_by_default_as_long_as_three_remain():
    allowed = [LocalRun([1] * count, proof="direct").federation.max_dropouts for count in (3, 4, 5, 6, 9)]
    assert allowed == [0, 1, 1, 2, 3]


def test_a_screened_round_may_lose_one_client_and_exclude_another():
    updates, seen = np.random.default_rng(1).normal(size=(5, 30)), []
    run = LocalRun([1] * 5, mode="screened", proof="direct")
    report = run.round(np.zeros(30), updates, lambda all_: seen.extend(all_) or [1, 3], dropouts=[1])
    assert (report.dropped, report.excluded, seen[1]) == ((1,), (3,), None)
    assert "reveal" not in report.bytes_sent
    assert_is_mean(report, updates, [1] * 5)


@pytest.mark.parametrize(("scale", "weight"), [(1e4, 1), (1, 1e4)])
def test_a_large_client_that_drops_does_not_take_the_others_precision(scale, weight):
    updates, weights = (
        np.random.default_rng(2).normal(size=(5, 30)) * [[scale], [1], [1], [1], [1]],
        [weight, 1, 1, 1, 1],
    )
    assert_is_mean(LocalRun(weights, proof="direct").round(np.zeros(30), updates, dropouts=[0]), updates, weights)


def test_a_sum_that_was_rounded_away_is_refused():
    run = LocalRun([1] * 4, proof="direct")
    with pytest.raises(Rejected, match="client 2 is not in the sum, but announced so large a range"):
        run.round([0], [[1], [2], [1e12], [3]], dropouts=[2])
    assert run.round([0], [[0], [0], [1e13], [0]], dropouts=[2]).update == [0]


@pytest.mark.parametrize(
    ("dropouts", "message"),
    [([0, 1], "2 of 5 are lost, and max_dropouts is 1"), ([5], "from 0 to 4"), ({0: "sum"}, "offer"), (2, "a list")],
)
def test_bad_dropouts_are_refused_and_cost_no_update(dropouts, message):
    run = LocalRun([1] * 5, proof="direct")
    with pytest.raises(BadInput, match=message):
        run.round(np.zeros(5), np.eye(5), dropouts=dropouts)
    assert_is_mean(run.round(np.zeros(5), np.eye(5)), np.eye(5), [1] * 5)


def test_dropped_clients_can_verify_the_round_too():
    parties = Parties(5, max_dropouts=2).upload()
    aggregator, (late, absent, *others) = parties.aggregator, parties.clients
    aggregator.collect(parties.uploads[2:])
    survivors = aggregator.survivors()
    with pytest.raises(Rejected, match="calls this client dropped"):
        late.reveal(survivors)
    with pytest.raises(BadInput, match="takes no more uploads"):
        aggregator.collect(parties.uploads)
    with pytest.raises(BadInput, match="call survivors and unmask first"):
        aggregator.aggregate()
    reveals = [client.reveal(survivors) for client in others]
    with pytest.raises(Rejected, match="3 of 5 are lost, and max_dropouts is 2"):
        aggregator.unmask(reveals[1:])
    aggregator.unmask(reveals)
    broadcast = aggregator.aggregate()
    caught_up = Client(parties.federation, parties.devices[absent.index]).catch_up
    for outcome in (late.verify(broadcast), caught_up(1, parties.model, parties.terms_message, broadcast)):
        assert outcome.dropped == (0, 1)
        assert_is_mean(outcome, parties.updates, parties.weights)
    with pytest.raises(Rejected, match="another round"):
        caught_up(2, parties.model, parties.terms_message, broadcast)


def test_the_extra_exchange_must_be_asked_for():
    parties = Parties().upload()
    parties.aggregator.collect(parties.uploads)
    with pytest.raises(BadInput, match="max_dropouts above 0"):
        parties.aggregator.survivors()


def test_only_a_threshold_of_shares_gives_the_seed():
    seed = new_seed()
    shares = _split(seed, 3, 5)
    for size in (2, 3, 4):
        for holders in combinations(range(5), size):
            assert (recover({holder: [shares[holder]] for holder in holders}) == [seed]) == (size >= 3)


def test_a_signing_key_is_also_an_exchange_key():
    for identity in (Identity() for _ in range(8)):
        assert exchange_public(identity.public_key) == identity.exchange_key().public


class Liar:
    """An aggregator that has every upload, and tells each client whatever list it likes."""

    def __init__(self, count, max_dropouts):
        self.parties = parties = Parties(count, max_dropouts=max_dropouts).open()
        self.seeds = [client._state.seeds for client in parties.clients]  # To judge what it recovers.
        parties.aggregator.collect([client.upload(parties.terms_message) for client in parties.clients])
        self.entries = parties.aggregator._uploads().entries
        self.shares = {}

    def message(self, listed):
        body = entries_bytes([self.entries[client] for client in listed])
        return self.parties.uav.seal(Kind.SURVIVORS, self.parties.terms.context, AGGREGATOR, body)

    def tell(self, holder, listed):
        body = body_of(self.parties.clients[holder].reveal(self.message(listed)))
        for dealer in self.entries:
            kind = "self_mask" if dealer in listed else "mask_key"
            self.shares.setdefault((dealer, kind), {})[holder] = [body[dealer * SEED_BYTES :][:SEED_BYTES]]

    def recovered(self, kind):
        """The clients whose seed of this kind follows from all the shares that were given."""
        found = {dealer: recover(shares)[0] for (dealer, its), shares in self.shares.items() if its == kind}
        return {dealer for dealer, seed in found.items() if seed == getattr(self.seeds[dealer], kind)}


def test_a_client_falsely_called_dropped_keeps_its_self_mask():
    liar = Liar(4, 1)
    for holder in range(3):
        liar.tell(holder, [0, 1, 2])
    assert (liar.recovered("mask_key"), liar.recovered("self_mask")) == ({3}, {0, 1, 2})
    terms, upload = liar.parties.terms, liar.parties.aggregator._uploads().openings[3]
    key = MaskKey(3, terms.start.context, liar.seeds[3].mask_key)
    _, pairwise = key.apply(terms.context, terms.mask_keys(range(3)), (0, np.zeros(PARAMETERS, np.uint32)))
    left = terms.layout.wrap(upload.slots - pairwise - terms.grid.encode(3, liar.parties.updates[3]))
    assert len(set(left)) > PARAMETERS / 2
    with pytest.raises(Rejected, match="already answered"):
        liar.tell(0, [0, 1, 2, 3])


@pytest.mark.parametrize(("count", "max_dropouts"), [(4, 1), (5, 2), (6, 2), (7, 3), (9, 3), (9, 4)])
def test_different_lists_never_strip_a_client_of_its_masks(count, max_dropouts):
    """The strongest plan: spend every allowed dropout on the next mask key that still lacks shares."""
    liar, given = Liar(count, max_dropouts), Counter()
    threshold = count - max_dropouts
    targets = range(1, min(count * max_dropouts // threshold + 1, count))
    for holder in [*targets, 0, *range(targets.stop, count)]:
        wanted = sorted((t for t in targets if t != holder and given[t] < threshold), key=given.__getitem__)
        given.update(wanted[:max_dropouts])
        liar.tell(holder, [client for client in range(count) if client not in wanted[:max_dropouts]])
    keys = liar.recovered("mask_key")
    assert keys and not keys & liar.recovered("self_mask")
    assert count - len(keys) >= (3 if max_dropouts <= count / 3 else 2)


def test_two_groups_cannot_each_unmask_a_sum():
    liar = Liar(6, 2)
    for holder in range(6):
        liar.tell(holder, range(6) if holder >= 3 else range(5))
    assert liar.recovered("self_mask") == {0, 1, 2, 3, 4} and not liar.recovered("mask_key")


def test_lists_that_no_client_answers():
    liar, random = Liar(5, 1), np.random.default_rng(0)
    for listed, reason in [([0, 1, 2], "roster is short"), ([0, 1, 2, 2], "twice")]:
        with pytest.raises(Rejected, match=reason):
            liar.tell(0, listed)
    message = liar.message(range(5))
    for _ in range(50):
        with pytest.raises(Rejected):
            liar.parties.clients[0].reveal(resigned(liar.parties.uav, message, garbled(body_of(message), random)))
    liar.tell(0, range(5))


def test_a_client_that_got_other_terms_is_not_unmasked():
    """With fewer peers in its terms, fewer mask keys would be enough to strip it."""
    liar = Liar(5, 2)
    parties = liar.parties.open()
    body = terms_bytes(parties.terms.aggregator_key, parties.offers[:3])
    victim = parties.clients[0].upload(resigned(parties.uav, parties.terms_message, body))
    parties.aggregator.collect([client.upload(parties.terms_message) for client in parties.clients[1:]])
    entry = type(liar.entries[0])(0, body_of(victim)[64:112], body_of(victim)[:64])
    liar.entries = {0: entry} | parties.aggregator._uploads().entries
    with pytest.raises(Rejected, match="client 0 did not sign its commitment for this round"):
        liar.tell(3, [0, 3, 4])


def test_a_false_share_spoils_the_sum_openly():
    parties = Parties(4, max_dropouts=1).upload()
    parties.aggregator.collect(parties.uploads)
    first, *others = (client.reveal(parties.aggregator.survivors()) for client in parties.clients)
    parties.aggregator.unmask([resigned(parties.devices[0], first, bytes(len(body_of(first)))), *others])
    with pytest.raises(Rejected, match="sum"):
        parties.aggregator.aggregate()
    parties.aggregator.unmask(others)
    assert_is_mean(parties.clients[1].verify(parties.aggregator.aggregate()), parties.updates, parties.weights)
