"""The UAV's side of the protocol."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..util.errors import BadInput
from .federation import AGGREGATOR, Federation
from .identity import Identity
from .keys import Setup
from .masks import Masked, MaskKey, self_mask
from .messages import Broadcast, Entry, Opening, entries_bytes, terms_bytes
from .models import Model
from .pedersen import add, all_open, commit
from .proofs import proof_system
from .sharing import SEED_BYTES, new_seed, recover
from .terms import Outcome, Round, Terms
from .wire import SIGNATURE_BYTES, Kind, Rejected, digest


@dataclass
class _Collected:
    """The uploads, by client."""

    entries: dict[int, Entry]
    openings: dict[int, Opening]
    survivors: bytes | None = None
    unmasking: Masked | None = None
    """What cancels the masks that are left in the sum."""
    outcome: Outcome | None = None


class Aggregator:
    """Call `open`, `collect` and `aggregate` in each round. Lists of messages may be in any order.

    Where there are double masks, call `survivors` and `unmask` before `aggregate`.
    """

    def __init__(self, federation: Federation, identity: Identity, setup: Setup | bytes | None = None) -> None:
        if identity.public_key != federation.aggregator:
            raise BadInput("this identity is not the federation's aggregator")
        self.federation = federation
        self._identity = identity
        self._proofs = proof_system(federation, setup, Kind.PROVING_KEY)
        self._opened: tuple[Terms, MaskKey] | None = None
        self._collected: _Collected | None = None

    def open(self, number: int, model: Model, offers: Sequence[bytes]) -> bytes:
        """The terms of round `number`, for every client. Any unfinished round is abandoned."""
        start = Round(self.federation, self._proofs.fingerprint, number, model)
        offers = offers if isinstance(offers, bytes) else list(offers)  # They are read more than once.
        key = MaskKey(AGGREGATOR, start.context, new_seed())
        self._opened, self._collected = (Terms(start, key.public, offers), key), None
        return self._identity.seal(Kind.TERMS, start.context, AGGREGATOR, terms_bytes(key.public, offers))

    def collect(self, uploads: Sequence[bytes]) -> None:
        """Check the uploads that have come. A client that has none among them has dropped out."""
        terms, key = self._round()
        if self._collected and (self._collected.survivors or self._collected.outcome):
            raise BadInput("this round has named its clients, and takes no more uploads")
        found = self.federation.unseal_all(Kind.UPLOAD, terms.context, uploads)
        terms.check_survivors(list(found), "the list of uploads")
        entries, openings = {}, {}
        for client, reader in found.items():
            signature, opening = reader.take(SIGNATURE_BYTES), Opening.read(reader, terms.layout)
            entries[client] = Entry(client, self._proofs.tag(opening.commitment), signature)
            terms.check_statement(client, entries[client].tag, signature)
            if self.federation.mode == "screened":
                blinding, slots = key.apply(terms.context, terms.mask_keys([client]), (opening.blinding, opening.slots))
                opening = Opening(opening.commitment, blinding, terms.layout.wrap(slots))
            openings[client] = opening
        if len({entry.tag for entry in entries.values()}) < len(entries):
            raise Rejected("two clients sent the same commitment: one has copied the other")
        if self.federation.mode == "screened":
            _check_openings(terms, openings)
        self._collected = _Collected(entries, openings)

    def survivors(self) -> bytes:
        """The list of the clients that have uploaded, for each of them to answer with `Client.reveal`."""
        self.federation.require_double_masks("survivors")
        collected = self._uploads()
        body = entries_bytes(list(collected.entries.values()))
        collected.survivors = self._identity.seal(Kind.SURVIVORS, self._round()[0].context, AGGREGATOR, body)
        return collected.survivors

    def unmask(self, reveals: Sequence[bytes]) -> None:
        """Recover the masks that do not cancel. A survivor that does not answer is still part of the sum."""
        self.federation.require_double_masks("unmask")
        (terms, _), collected = self._round(), self._uploads()
        if collected.survivors is None:
            raise BadInput("the round has no list of survivors yet: call survivors first")
        shares: dict[int, Sequence[bytes]] = {}
        answers = self.federation.unseal_all(Kind.REVEAL, digest("survivors", collected.survivors), reveals)
        for holder, reader in answers.items():
            shares[holder] = [reader.take(SEED_BYTES) for _ in terms.offers]
            reader.finish()
        masks: Masked = 0, np.zeros(terms.layout.parameters, np.uint32)
        for client, seed in zip(terms.offers, recover(shares), strict=True):
            if client in collected.entries:
                masks = self_mask(terms.context, client, seed, masks, subtract=True)
            else:  # Add what the dropped client would have added.
                key = MaskKey(client, terms.start.context, seed)
                masks = key.apply(terms.context, terms.mask_keys(collected.entries), masks)
        collected.unmasking = masks

    @property
    def updates(self) -> list[Model]:
        """In a screened round, each client's unweighted update, exactly as it committed to it. None if it dropped."""
        if self.federation.mode != "screened":
            raise BadInput("the aggregator sees single updates only in the mode screened")
        terms, openings = self._round()[0], self._uploads().openings
        seen = {
            client: terms.start.form.restore(terms.grid.decode([client], o.slots)) for client, o in openings.items()
        }
        return [seen.get(client) for client in range(terms.layout.clients)]

    @property
    def oversized(self) -> tuple[int, ...]:
        """The clients whose updates dwarf the others' so far that a screened round must exclude them."""
        return self._round()[0].grid.oversized

    def aggregate(self, exclude: Iterable[int] = ()) -> bytes:
        """The broadcast: the sum, its proof, and the signed list of `exclude` and the `oversized` clients."""
        (terms, _), collected = self._round(), self._uploads()
        if collected.outcome is not None:
            raise BadInput("this round has its broadcast, and a second could split the clients; resend the first")
        if self.federation.double_masks and collected.unmasking is None:
            raise BadInput("with max_dropouts, the sum is still masked: call survivors and unmask first")
        excluded = self._exclusions(list(exclude))
        openings = {client: opening for client, opening in collected.openings.items() if client not in excluded}
        fillers = {client: terms.filler_blinding(client) for client in terms.others(openings)}
        commitments = [
            commit(fillers[i]) if i in fillers else openings[i].commitment for i in range(terms.layout.clients)
        ]
        blinding, slots = collected.unmasking or (0, np.zeros(terms.layout.parameters, np.uint32))
        for opening in openings.values():
            blinding, slots = blinding + opening.blinding, slots + opening.slots
        kept, total = (
            list(openings),
            Opening(add(commitments), blinding + sum(fillers.values()), terms.layout.wrap(slots)),
        )
        if self.federation.mode == "private":  # In the mode screened, each part has been opened already.
            terms.check_sum(kept, total.commitment, total.blinding, total.slots)
        outcome = terms.outcome(kept, excluded, total.slots)
        broadcast = Broadcast(
            excluded, tuple(collected.entries[i] for i in kept), self._proofs.prove(commitments), total
        )
        collected.outcome = outcome
        return self._identity.seal(Kind.BROADCAST, terms.context, AGGREGATOR, broadcast.to_bytes(terms.layout))

    @property
    def outcome(self) -> Outcome:
        """What the clients will get from the broadcast."""
        if self._collected is None or self._collected.outcome is None:
            raise BadInput("the round has no outcome yet: call aggregate first")
        return self._collected.outcome

    def _round(self) -> tuple[Terms, MaskKey]:
        if self._opened is None:
            raise BadInput("no round is open: call open first")
        return self._opened

    def _uploads(self) -> _Collected:
        if self._collected is None:
            raise BadInput("the round has no uploads yet: call collect first")
        return self._collected

    def _exclusions(self, asked: list[int]) -> tuple[int, ...]:
        count, cap = len(self.federation.clients), self.federation.max_excluded
        if asked and self.federation.mode != "screened":
            raise BadInput("only the mode screened can exclude clients")
        chosen = {self.federation.checked_index(client, "exclude") for client in asked}
        excluded = tuple(sorted(chosen.union(self.oversized).intersection(self._uploads().entries)))
        if len(excluded) > cap:
            note = f", of which {list(self.oversized)} are oversized" if self.oversized else ""
            raise BadInput(f"at most {cap} of {count} clients may be excluded, not {list(excluded)}{note}")
        return excluded


def _check_openings(terms: Terms, by_client: dict[int, Opening]) -> None:
    for client, opening in by_client.items():
        if not terms.grid.holds([client], opening.slots):
            raise Rejected(f"a slot of client {client} overflows the range that it announced")
    openings = by_client.values()
    vectors = [terms.layout.to_scalars(opening.slots) for opening in openings]
    if all_open([opening.commitment for opening in openings], [opening.blinding for opening in openings], vectors):
        return
    for (client, opening), vector in zip(by_client.items(), vectors, strict=True):
        if commit(opening.blinding, vector) != opening.commitment:
            raise Rejected(f"the update of client {client} does not open its commitment")
