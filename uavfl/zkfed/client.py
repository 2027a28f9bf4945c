"""A device's side of the protocol."""

import secrets
import time
from dataclasses import dataclass

from ..util.arrays import Floats
from ..util.errors import BadInput
from .federation import AGGREGATOR, Federation
from .identity import Identity
from .keys import Setup
from .masks import MaskKey, self_mask
from .messages import Broadcast, Offer, Opening, read_entries, read_terms
from .models import Model
from .multiexp import ORDER
from .pedersen import commit
from .proofs import proof_system
from .quantisation import exponents_of
from .sharing import Seeds, deal, new_seed, read_shares
from .terms import Outcome, Round, Terms
from .wire import DIGEST_BYTES, Kind, Rejected, Repeated, digest

_UNKNOWN_SUM = b"unknown"


@dataclass(frozen=True)
class _Offered:
    start: Round
    update: Floats
    subject: bytes
    """What the update goes by in the record."""
    seeds: Seeds
    offer: Offer


@dataclass
class _Uploaded:
    terms: Terms
    subject: bytes
    revealed: bool = False


class Client:
    """Call `offer`, `upload` and `verify` in each round, and `reveal` before `verify` where there are double masks.

    A message that is `Rejected` may be sent again.
    """

    def __init__(self, federation: Federation, identity: Identity, setup: Setup | bytes | None = None) -> None:
        self.federation = federation
        self.index = federation.index(identity.public_key)
        self._identity = identity
        self._proofs = proof_system(federation, setup, Kind.VERIFYING_KEY)
        self.proof_check_s = 0.0  # The CPU time of the last proof's check alone.
        self._last_round = -1
        self._state: _Offered | _Uploaded | None = None

    def offer(self, number: int, model: Model, update: Model) -> bytes:
        """Enter round `number` with an unweighted update to `model`. Any unfinished round is abandoned."""
        federation = self.federation
        start = Round(federation, self._proofs.fingerprint, number, model)
        if number <= self._last_round:
            raise BadInput(f"round numbers must rise, even after an abort: {number} follows {self._last_round}")
        values = start.form.flatten(update, "the update")
        subject = digest("update", (values + 0.0).astype("<f8").tobytes())  # Adding 0 turns −0 into 0.
        if not values.any():  # The offer shows that an idle client adds nothing, so that may go into any sum.
            subject = new_seed()
        seeds = Seeds(new_seed(), new_seed())
        key, exponents = MaskKey(self.index, start.context, seeds.mask_key), exponents_of(start.form.peaks(values))
        offer = Offer(key.public, exponents)
        if federation.double_masks:
            earlier = self._identity.recall(subject) or b""
            dealt = deal(seeds, federation.threshold, federation.exchange_keys, start.context, self.index)
            offer = Offer(key.public, exponents, earlier if len(earlier) == DIGEST_BYTES else Offer.UNTIED, *dealt)
        self._last_round, self._state = number, _Offered(start, values, subject, seeds, offer)
        return self._identity.seal(Kind.OFFER, start.context, self.index, offer.to_bytes())

    def upload(self, terms: bytes) -> bytes:
        """Commit to the update, sign it and mask it. This works once for each offer; to retransmit, keep the bytes."""
        offered = self._state
        if not isinstance(offered, _Offered):
            raise BadInput("each upload needs a new offer, because a mask is never used twice")
        agreed = self._read_terms(offered.start, terms)
        if self.index not in agreed.offers:
            raise Rejected("the terms call this client dropped; follow the round with catch_up")
        if agreed.offers[self.index].mask_key != offered.offer.mask_key:
            raise Rejected("the terms hold a replayed offer in place of this client's")
        peers = agreed.mask_keys(agreed.offers.keys() - {self.index})
        if self.federation.mode == "screened":
            peers = {AGGREGATOR: agreed.aggregator_key}
        blinding, slots = secrets.randbelow(ORDER), agreed.grid.encode(self.index, offered.update)
        key = MaskKey(self.index, offered.start.context, offered.seeds.mask_key)
        masked = key.apply(agreed.context, peers, (blinding, slots))
        if self.federation.double_masks:
            masked = self_mask(agreed.context, self.index, offered.seeds.self_mask, masked, subtract=False)
        self._note(offered, agreed)
        commitment = commit(blinding, agreed.layout.to_scalars(slots))
        signature = self._identity.sign(agreed.statement(self.index, self._proofs.tag(commitment)))
        self._state = _Uploaded(agreed, offered.subject)  # This drops the seeds.
        body = signature + Opening(commitment, *masked).to_bytes(agreed.layout)
        return self._identity.seal(Kind.UPLOAD, agreed.context, self.index, body)

    def reveal(self, survivors: bytes) -> bytes:
        """Help to unmask the sum of the listed clients. This works once for each upload; to retransmit, keep the bytes.

        Each survivor's self mask is revealed in part, and each other client's mask key, but never both of one client.
        """
        self.federation.require_double_masks("reveal")
        state = self._state
        if not isinstance(state, _Uploaded) or state.revealed:
            raise Rejected("no list of survivors is due: this client has not uploaded, or has already answered one")
        terms = state.terms
        _, reader = self.federation.unseal(Kind.SURVIVORS, terms.context, survivors)
        entries = read_entries(reader, self._proofs.tag_bytes)
        reader.finish()
        listed = [entry.client for entry in entries]
        terms.check_survivors(listed, "the list of survivors")
        if self.index not in listed:
            raise Rejected("the list of survivors calls this client dropped; it can still verify the broadcast")
        for entry in entries:  # So each survivor has masked its update under these same terms.
            terms.check_statement(entry.client, entry.tag, entry.signature)
        key, alive, shares = self._identity.exchange_key(), set(listed), []
        for dealer, offer in terms.offers.items():
            held = read_shares(offer.shares, key, offer.channel, terms.start.context, dealer, self.index)
            shares.append(held.self_mask if dealer in alive else held.mask_key)
        state.revealed = True
        return self._identity.seal(Kind.REVEAL, digest("survivors", bytes(survivors)), self.index, b"".join(shares))

    def verify(self, broadcast: bytes) -> Outcome:
        """The round's average update, if the aggregator made it from exactly what the clients signed."""
        state = self._state
        if not isinstance(state, _Uploaded):
            raise Rejected("no broadcast is due: this client has not uploaded, or has already accepted one")
        outcome = self._check(state.terms, broadcast)
        if self.federation.double_masks and self.index not in outcome.dropped:
            self._identity.retie(state.subject, self.federation.sum_of(state.terms.others(outcome.dropped)))
        self._state = None
        return outcome

    def catch_up(self, number: int, model: Model, terms: bytes, broadcast: bytes) -> Outcome:
        """Verify a round that this client dropped out of or missed, from the aggregator's two messages."""
        start = Round(self.federation, self._proofs.fingerprint, number, model)
        return self._check(self._read_terms(start, terms), broadcast)

    def _read_terms(self, start: Round, message: bytes) -> Terms:
        _, reader = self.federation.unseal(Kind.TERMS, start.context, message)
        return Terms(start, *read_terms(reader), self.index)

    def _note(self, offered: _Offered, terms: Terms) -> None:
        """Record what this upload gives away. Refuse it if, with an earlier one, it would expose a client."""
        federation, tie = self.federation, self._identity.tie
        # After a restart, the aggregator could replay the others' offers, and ask for the shares that it was refused.
        if federation.double_masks and not tie(offered.start.context, terms.context):
            raise BadInput("this client has already uploaded in this round; use a higher number, or another name")
        if not tie(digest("roster", offered.subject), federation.roster):
            raise Repeated(
                "this update was already sent to another roster or weighting, and the difference of the two sums "
                "would expose a client's update; train a new one"
            )
        if not federation.max_dropouts:
            destination = federation.sum_of(range(len(federation.clients)))
        elif not federation.double_masks:
            destination = _UNKNOWN_SUM
        elif (destination := offered.offer.earlier_sum) == Offer.UNTIED:
            destination = _UNKNOWN_SUM + terms.context  # Until `verify` shows who survived.
        if not tie(offered.subject, destination):
            raise Repeated(
                "this update was already sent in a round whose sum may have been over other clients, and the "
                "difference of the two sums would expose a client's update; train a new one"
            )

    def _check(self, terms: Terms, broadcast: bytes) -> Outcome:
        proofs = self._proofs
        _, reader = self.federation.unseal(Kind.BROADCAST, terms.context, broadcast)
        found = Broadcast.read(reader, terms.layout, proofs.tag_bytes, proofs.proof_bytes)
        kept = [entry.client for entry in found.entries]
        _check_roster(terms, kept, found.excluded)
        tags = {client: proofs.tag(commit(terms.filler_blinding(client))) for client in terms.others(kept)}
        for entry in found.entries:
            terms.check_statement(entry.client, entry.tag, entry.signature)
            tags[entry.client] = entry.tag
        start = time.process_time()
        proofs.check([tags[client] for client in sorted(tags)], found.total.commitment, found.proof)
        self.proof_check_s = time.process_time() - start
        terms.check_sum(kept, found.total.commitment, found.total.blinding, found.total.slots)
        return terms.outcome(kept, found.excluded, found.total.slots)


def _check_roster(terms: Terms, kept: list[int], excluded: tuple[int, ...]) -> None:
    if len(excluded) > (cap := terms.federation.max_excluded):
        raise Rejected(f"the broadcast excludes {len(excluded)} of the clients, but at most {cap} may be")
    terms.check_survivors([*kept, *excluded], "the broadcast")
    if oversized := set(kept) & set(terms.grid.oversized):
        raise Rejected(f"the broadcast includes client {min(oversized)}, whose update is too large for the sum")
