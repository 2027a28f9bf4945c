"""A client never gives one update to two different sums, whatever is restarted."""

import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest
from zkfed_parties import PARAMETERS, Parties

from uavfl.util.errors import BadInput
from uavfl.zkfed import Aggregator, Client, Federation, Identity, LocalRun, Rejected, record

EXPOSED = "would expose a client's update"


def restart(parties, count=None, **rules):
    """New objects with the stored keys, perhaps in another federation."""
    rules = {"weights": parties.weights[:count], "proof": "direct"} | rules
    parties.federation = Federation(parties.uav.public_key, parties.keys[:count], **rules)
    parties.aggregator = Aggregator(parties.federation, parties.uav)
    parties.clients = [Client(parties.federation, Identity(device.secret())) for device in parties.devices[:count]]
    return parties


def mean_without(parties, updates, lost):
    aggregator, present = parties.open(updates).aggregator, [one for one in parties.clients if one.index not in lost]
    aggregator.collect([client.upload(parties.terms_message) for client in present])
    survivors = aggregator.survivors()
    aggregator.unmask([client.reveal(survivors) for client in present])
    broadcast = aggregator.aggregate()
    return [client.verify(broadcast).update for client in present]


@pytest.mark.parametrize(
    "rules",
    [{"count": 4}, {"weights": [1, 2, 3, 4, 500]}, {"count": 4, "max_dropouts": 1}, {"count": 4, "mode": "screened"}],
)
def test_a_restored_client_refuses_another_roster(rules):
    parties = Parties(5, identity=Identity).upload()
    updates = parties.updates
    restart(parties).broadcast(updates)  # The same sum again gives nothing away.
    with pytest.raises(BadInput, match="already sent to another roster"):
        restart(parties, **rules).upload(updates)
    parties.broadcast()


def test_an_update_is_known_in_any_form():
    parties, updates = Parties(4, identity=Identity), np.eye(4, PARAMETERS)
    parties.upload(updates)
    parties.model = {"a": np.zeros((2, 10)), "b": np.zeros(20)}
    signed = np.where(updates == 0, -0.0, updates).astype(np.float32)
    with pytest.raises(BadInput, match=EXPOSED):
        restart(parties, 3).upload([{"b": row[20:], "a": row[:20].reshape(2, 10)} for row in signed])


def test_an_update_whose_sum_is_not_known_is_never_sent_again():
    parties = Parties(4, max_dropouts=1, identity=Identity).upload()
    for rules in ({"max_dropouts": 1}, {}, {"mode": "screened", "max_dropouts": 1}):
        with pytest.raises(BadInput, match="may have been over other clients"):
            restart(parties, **rules).upload(parties.updates)


@pytest.mark.parametrize(("first", "second"), [([], [3]), ([3], []), ([3], [1])])
def test_an_update_may_be_repeated_only_among_the_same_survivors(first, second):
    run = partial(mean_without, Parties(5, max_dropouts=1), np.eye(5, PARAMETERS))
    expected = run(first)
    with pytest.raises(BadInput, match=EXPOSED):
        run(second)
    np.testing.assert_array_equal(run(first), expected)


def test_an_idle_client_may_send_zeros_into_any_sum():
    parties = Parties(5, max_dropouts=1)
    for lost in ([], [3], [1]):
        updates = parties.random.normal(size=(5, PARAMETERS)) * (np.arange(5) > 0)[:, None]
        expected = np.average(np.delete(updates, lost, 0), 0, np.delete(parties.weights, lost))
        np.testing.assert_allclose(mean_without(parties, updates, lost)[0], expected, atol=1e-3)


def test_a_simulation_may_repeat_its_updates_with_any_dropouts():
    run = partial(LocalRun([1] * 4, proof="direct").round, np.zeros(4), np.eye(4))
    assert run(dropouts={0: "reveal"}).update == pytest.approx([1 / 4] * 4, abs=1e-4)
    assert run(dropouts=[3]).update == pytest.approx([1 / 3] * 3 + [0], abs=1e-4)


def test_the_others_do_not_unmask_a_repeated_update_in_a_new_sum(monkeypatch):
    parties = Parties(5, max_dropouts=1).broadcast()
    parties.clients[0].verify(parties.message)
    parties.upload(np.vstack([parties.updates[:1], parties.updates[1:] + 1]))
    with monkeypatch.context() as cheating:
        cheating.setattr(parties.terms, "check_survivors", lambda *_: None)
        parties.aggregator.collect(parties.uploads[:4])
    for client in parties.clients[:4]:
        with pytest.raises(Rejected, match="client 0 repeats an update"):
            client.reveal(parties.aggregator.survivors())


def test_a_restarted_client_does_not_enter_a_round_again():
    """Or it would give away the mask key in a replayed offer, whose self mask is already known."""
    parties = Parties(4, max_dropouts=1, identity=Identity).broadcast()
    restart(parties, max_dropouts=1)
    offers = [client.offer(1, parties.model, np.ones(PARAMETERS)) for client in parties.clients[:3]]
    terms = parties.aggregator.open(1, parties.model, [*offers, parties.offers[3]])
    with pytest.raises(BadInput, match="already uploaded in this round"):
        parties.clients[0].upload(terms)


def test_the_record_is_private_and_in_the_state_folder(scratch_state_folder):
    Parties(identity=Identity).upload()
    [path] = (scratch_state_folder / "uavfl").iterdir()
    assert path.name == "zkfed-record.sqlite"
    assert os.name == "nt" or (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_simulation_writes_no_record(monkeypatch):
    monkeypatch.setattr(record.RecordFile, "_transaction", None)
    assert LocalRun([1] * 4, proof="direct").round([0], [[1]] * 4).update == pytest.approx([1], abs=1e-4)
    with pytest.raises(BadInput, match="temporary identity cannot be stored"):
        Identity.temporary().secret()


@pytest.mark.parametrize("place", ["notes.txt", "notes.txt/record", "."])
def test_nothing_is_sent_without_a_record(tmp_path, place):
    (tmp_path / "notes.txt").write_text("Not a record. " * 20)
    with pytest.raises(BadInput, match="cannot be kept, so none is sent"):
        Parties(identity=partial(Identity, record=tmp_path / place)).upload()
    assert (tmp_path / "notes.txt").read_text() == "Not a record. " * 20


def test_only_a_key_that_is_never_stored_works_without_a_state_folder(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / "file" / name)
    parties = Parties(4, identity=Identity).broadcast()
    smaller = Federation(parties.uav.public_key, parties.keys[:3], proof="direct")
    parties.aggregator = Aggregator(smaller, parties.uav)
    parties.clients = [Client(smaller, device) for device in parties.devices[:3]]
    with pytest.raises(BadInput, match=EXPOSED):
        parties.upload(parties.updates)
    with pytest.raises(BadInput, match="cannot be stored"):
        parties.devices[0].secret()
    stored = Parties(identity=Identity)
    stored.devices[0].secret()
    for refused in (stored, Parties(identity=lambda: Identity(os.urandom(32)))):
        with pytest.raises(BadInput, match="cannot be kept, so none is sent"):
            refused.upload()


RACER = """
import os, sys
from uavfl.zkfed import Identity
identity = Identity(bytes(32), record=sys.argv[1])
print(flush=True), input()
print(sum(identity.tie(bytes([subject]), b"%d" % os.getpid()) for subject in range(40)))
"""


def test_racing_processes_and_threads_tie_each_update_once(tmp_path):
    path, pipes = tmp_path / "new" / "record", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    racers = [subprocess.Popen([sys.executable, "-c", RACER, path], **pipes) for _ in range(2)]
    for racer in racers:
        racer.stdout.readline()

    def race(racer):
        if racer in racers:
            return int(racer.communicate("\n", timeout=120)[0])
        return sum(Identity(bytes(32), record=path).tie(bytes([subject]), racer) for subject in range(39, -1, -1))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(race, [*racers, b"one", b"two"])) == 40
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM record").fetchone() == (40,)
