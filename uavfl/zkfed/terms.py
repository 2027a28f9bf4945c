"""What the offers fix for one round, and the checks on its sum that every party makes."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

from py_arkworks_bls12381 import G1Point

from ..util.errors import BadInput
from .federation import Federation
from .generators import generators
from .messages import Offer
from .models import Form, Model
from .pedersen import commit
from .quantisation import Grid
from .slots import Layout, Slots
from .wire import Kind, Rejected, Repeated, digest, header, is_signed, number


@dataclass(frozen=True)
class Outcome:
    """A verified round. `update` has the model's form, and is the weighted average over the clients in neither list."""

    update: Model
    excluded: tuple[int, ...]
    dropped: tuple[int, ...]


class Round:
    """Where a round starts from. Parties that differ in any of it have different contexts, and refuse each other."""

    def __init__(self, federation: Federation, setup: bytes, ordinal: int, model: Model) -> None:
        if not isinstance(ordinal, Integral) or not 0 <= ordinal < 2**64:
            raise BadInput(f"a round's number is a whole number from 0, not {ordinal!r}")
        self.federation: Federation = federation
        self.form: Form = Form(model)
        values = self.form.flatten(model, "the model")
        rules = (federation.fingerprint, number(federation.max_dropouts), setup)
        start = (int(ordinal).to_bytes(8), self.form.description, values.astype("<f8").tobytes())
        self.context: bytes = digest("round", *rules, _basis(Layout(len(values), len(federation.clients))), *start)


class Terms:
    """A round once the offers are in. Its context covers their fresh keys, so nothing older can be replayed into it.

    Of the shares in the offers, only those dealt to `holder` are kept.
    """

    def __init__(self, start: Round, aggregator_key: bytes, offers: Sequence[bytes], holder: int = 0) -> None:
        self.start, self.federation, self.aggregator_key = start, start.federation, aggregator_key
        found = self.federation.unseal_all(Kind.OFFER, start.context, offers)
        blocks = len(start.form.block_starts)
        self.offers = {client: Offer.read(reader, self.federation, blocks, holder) for client, reader in found.items()}
        self.grid = Grid(self.federation, start.form, {client: o.exponents for client, o in self.offers.items()})
        self.layout = self.grid.layout
        self.context = digest("terms", start.context, _basis(self.layout), aggregator_key, *sorted(map(bytes, offers)))

    def mask_keys(self, clients: Iterable[int]) -> dict[int, bytes]:
        return {client: self.offers[client].mask_key for client in clients}

    def others(self, clients: Collection[int]) -> tuple[int, ...]:
        """The rest of the roster."""
        return tuple(sorted(set(range(self.layout.clients)).difference(clients)))

    def check_survivors(self, clients: Sequence[int], what: str) -> None:
        """Refuse a list of clients that the round must not go on with. `what` names the list."""
        if len(set(clients)) < len(clients) or not self.offers.keys() >= set(clients):
            raise Rejected(f"{what} counts a client twice, or one that made no offer")
        if len(clients) < self.federation.threshold:
            short = f"{what} drops the update of client {self.others(clients)[0]}"
            raise Rejected(f"the roster is short: {short}{self.federation.shortfall(len(clients))}")
        allowed = (Offer.UNTIED, self.federation.sum_of(clients))
        if repeating := [client for client in clients if self.offers[client].earlier_sum not in allowed]:
            raise Repeated(
                f"client {repeating[0]} repeats an update that was already summed over other clients, and the "
                "difference of the two sums would expose a client's update; train a new one"
            )

    def statement(self, client: int, tag: bytes) -> bytes:
        """What a client signs to say that a commitment is its own, for this round."""
        return header(Kind.COMMITMENT, self.context, client) + tag

    def check_statement(self, client: int, tag: bytes, signature: bytes) -> None:
        if not is_signed(self.federation.clients[client], signature, self.statement(client, tag)):
            raise Rejected(f"client {client} did not sign its commitment for this round: it is forged or replayed")

    def filler_blinding(self, client: int) -> int:
        """A client that is left out gives its place to a commitment to zero, which anyone can make from this."""
        return int.from_bytes(digest("filler", self.context, number(client)))

    def check_sum(self, kept: list[int], commitment: G1Point, blinding: int, slots: Slots) -> None:
        if not self.grid.holds(kept, slots):
            raise Rejected("a slot of the sum overflows the ranges that the clients announced")
        if commit(blinding, self.layout.to_scalars(slots)) != commitment:
            raise Rejected("the sum does not open the commitments: an update was altered, dropped or re-weighted")

    def outcome(self, kept: list[int], excluded: tuple[int, ...], slots: Slots) -> Outcome:
        self.grid.check_precision(kept)
        return Outcome(
            self.start.form.restore(self.grid.decode(kept, slots)), excluded, self.others([*kept, *excluded])
        )


def _basis(layout: Layout) -> bytes:
    return generators(1 + layout.scalars).fingerprint
