"""What all parties agree on before the first round."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from ..util.arrays import Floats
from ..util.errors import BadInput
from .identity import exchange_public
from .models import flat_array
from .wire import DIGEST_BYTES, KEY_BYTES, SIGNATURE_BYTES, Kind, Reader, Rejected, digest, is_signed, number

# With two clients, each would get the other's private update by subtracting its own from the sum.
FEWEST_CLIENTS = {"private": 3, "screened": 2}
MOST_CLIENTS = {"groth16": 32, "direct": 1024}
AGGREGATOR = 0xFFFF  # Its number as a sender.


class Federation:
    """The public keys, weights and rules of a run. Each party builds its own, from sources that it trusts.

    `weights` are FedAvg's, such as sample counts, and are equal by default. `max_excluded` caps the clients that a
    screened round may leave out, by default at the largest minority. A round survives the loss of `max_dropouts`
    clients, which in the mode private takes one more exchange. `name` tells runs with the same keys apart.
    """

    def __init__(
        self,
        aggregator: bytes,
        clients: Sequence[bytes],
        *,
        weights: ArrayLike | None = None,
        mode: str = "private",
        proof: str = "groth16",
        max_excluded: int | None = None,
        max_dropouts: int = 0,
        name: str = "",
    ) -> None:
        self.aggregator = aggregator
        self.clients = tuple(clients)
        self.mode = mode
        self.proof = proof
        self._check_roster()
        self.shares = _shares(weights, len(self.clients))
        minority = (len(self.clients) - 1) // 2 if mode == "screened" else 0
        self.max_excluded = minority if max_excluded is None else self._capped("max_excluded", max_excluded, minority)
        self.max_dropouts = self._capped("max_dropouts", max_dropouts, most_dropouts(len(self.clients), mode))
        self.threshold = len(self.clients) - self.max_dropouts
        self.double_masks = mode == "private" and self.max_dropouts > 0
        rules = (str(name).encode(), mode.encode(), proof.encode(), number(self.max_excluded))
        self.fingerprint = digest("federation", *rules, self.shares.astype("<f8").tobytes(), aggregator, *self.clients)
        weighted = sorted(key + share.tobytes() for key, share in zip(self.clients, self.shares, strict=True))
        self.roster = digest("roster", *weighted)

    def _check_roster(self) -> None:
        if self.mode not in FEWEST_CLIENTS:
            raise BadInput(f"zkFed's mode is private or screened, not {self.mode!r}")
        if self.proof not in MOST_CLIENTS:
            raise BadInput(f"zkFed's proof is groth16 or direct, not {self.proof!r}")
        count, fewest, most = len(self.clients), FEWEST_CLIENTS[self.mode], MOST_CLIENTS[self.proof]
        if count < fewest:
            raise BadInput(f"the mode {self.mode} needs at least {fewest} clients, not {count}")
        if count > most:
            limits = " and ".join(f"{limit} with the proof {proof}" for proof, limit in MOST_CLIENTS.items())
            raise BadInput(f"{count} clients are too many: zkFed takes at most {limits}")
        keys = (self.aggregator, *self.clients)
        if not all(isinstance(key, bytes) and len(key) == KEY_BYTES for key in keys):
            raise BadInput(f"a public key is the {KEY_BYTES} bytes of Identity.public_key")
        if len(set(keys)) < len(keys):
            raise BadInput("two parties have the same public key")

    def _capped(self, name: str, asked: int, most: int) -> int:
        if not isinstance(asked, Integral) or not 0 <= asked <= most:
            rule = f": a majority must remain, and at least {FEWEST_CLIENTS[self.mode]}" * (name == "max_dropouts")
            raise BadInput(f"{name} is from 0 to {most} for {len(self.clients)} {self.mode} clients, not {asked}{rule}")
        return int(asked)

    def index(self, public_key: bytes) -> int:
        """A client's place on the roster, from 0."""
        if public_key not in self.clients:
            raise BadInput("this identity is not a client of the federation")
        return self.clients.index(public_key)

    def checked_index(self, client: object, action: str) -> int:
        if isinstance(client, bool) or not isinstance(client, Integral) or not 0 <= int(client) < len(self.clients):
            raise BadInput(f"cannot {action} {client!r}: clients are numbered from 0 to {len(self.clients) - 1}")
        return int(client)

    def sum_of(self, clients: Iterable[int]) -> bytes:
        """What a sum over these clients goes by."""
        return digest("sum", *sorted(self.clients[client] for client in clients))

    @cached_property
    def exchange_keys(self) -> list[bytes]:
        return [exchange_public(key) for key in self.clients]

    def require_double_masks(self, step: str) -> None:
        if not self.double_masks:
            raise BadInput(f"the step {step} is taken only in the mode private, with max_dropouts above 0")

    def shortfall(self, present: int) -> str:
        """The end of a message that too few clients are left."""
        return (
            f"; {len(self.clients) - present} of {len(self.clients)} are lost, and max_dropouts is {self.max_dropouts}"
        )

    def unseal(self, kind: Kind, context: bytes, message: bytes) -> tuple[int, Reader]:
        """The sender and the body of a message, if the right party signed it for this purpose and context."""
        if not isinstance(message, bytes | bytearray | memoryview):
            raise BadInput(f"the {kind} must be bytes, not {type(message).__name__}")
        content, signature = bytes(message[:-SIGNATURE_BYTES]), bytes(message[-SIGNATURE_BYTES:])
        reader = Reader(content, f"the {kind} message")
        found_kind, found_context, sender = reader.take(1)[0], reader.take(DIGEST_BYTES), reader.number()
        if found_kind != kind.value:
            raise Rejected(f"expected the {kind} message, but this is another kind or is garbled")
        if kind in (Kind.TERMS, Kind.SURVIVORS, Kind.BROADCAST):
            if sender != AGGREGATOR:
                raise Rejected(f"{reader.what} is not from the aggregator")
            key = self.aggregator
        elif sender < len(self.clients):
            key, reader.what = self.clients[sender], f"the {kind} of client {sender}"
        else:
            raise Rejected(f"{reader.what} is not from a client on the roster")
        if not is_signed(key, signature, content):
            raise Rejected(f"{reader.what} has a bad signature: it is forged, garbled or truncated")
        if found_context != context:
            raise Rejected(f"{reader.what} is replayed, or is for another round, model, roster, weighting or setup")
        return sender, reader

    def unseal_all(self, kind: Kind, context: bytes, messages: Sequence[bytes]) -> dict[int, Reader]:
        """The body of each client's message, in the roster's order. At most `max_dropouts` may be missing."""
        if isinstance(messages, bytes):
            raise BadInput(f"expected a list with each client's {kind}, not one message")
        found = {}
        for message in messages:
            sender, reader = self.unseal(kind, context, message)
            if sender in found:
                raise Rejected(f"{reader.what} is there twice")
            found[sender] = reader
        if len(found) < self.threshold:
            first = min(set(range(len(self.clients))).difference(found))
            raise Rejected(f"the roster is short: the {kind} of client {first} is missing{self.shortfall(len(found))}")
        return dict(sorted(found.items()))


def most_dropouts(clients: int, mode: str) -> int:
    """Only a minority. Otherwise two groups could each unmask a sum of their own, and the difference is an update."""
    return max(min((clients - 1) // 2, clients - FEWEST_CLIENTS.get(mode, 0)), 0)


def _shares(weights: ArrayLike | None, clients: int) -> Floats:
    values = np.ones(clients) if weights is None else flat_array(weights, "the weights")
    if len(values) != clients:
        raise BadInput(f"there are {len(values)} weights for {clients} clients")
    if values.min() <= 0 or values.min() < values.max() * 1e-12:
        raise BadInput("the weights must be positive, and within a factor of 1e12 of each other")
    values = values / values.max()
    return np.asarray(values / math.fsum(values))  # Exactly rounded, so every machine gets the same bits.
