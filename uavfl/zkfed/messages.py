"""The bodies of the messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from py_arkworks_bls12381 import G1Point

from .federation import Federation
from .models import Form
from .multiexp import COMPRESSED_BYTES, SCALAR_BYTES
from .pedersen import read_commitment, read_scalar, scalar_bytes
from .proofs import Direct, Groth16
from .quantisation import Exponents
from .sharing import SEALED_BYTES, SEED_BYTES
from .slots import Layout, Slots
from .wire import DIGEST_BYTES, KEY_BYTES, SIGNATURE_BYTES, Kind, Reader, header, number

LENGTH_BYTES = 4


@dataclass(frozen=True, eq=False)
class Offer:
    """The last three fields are sent only where there are double masks."""

    UNTIED: ClassVar[bytes] = bytes(DIGEST_BYTES)

    mask_key: bytes
    exponents: Exponents
    earlier_sum: bytes = UNTIED
    """The clients that this same update has been summed over. The others will help to unmask no other sum of it."""
    channel: bytes = b""
    shares: bytes = b""
    """As sent, for every client in turn. As read, those of one holder."""

    def to_bytes(self) -> bytes:
        recovery = self.earlier_sum + self.channel + self.shares if self.channel else b""
        return self.mask_key + self.exponents.tobytes() + recovery

    @classmethod
    def read(cls, reader: Reader, federation: Federation, blocks: int, holder: int) -> Self:
        mask_key, exponents = reader.take(KEY_BYTES), np.frombuffer(reader.take(blocks), np.int8)
        offer = cls(mask_key, exponents)
        if federation.double_masks:
            earlier_sum, channel = reader.take(DIGEST_BYTES), reader.take(KEY_BYTES)
            shares = reader.take(len(federation.clients) * SEALED_BYTES)[holder * SEALED_BYTES :][:SEALED_BYTES]
            offer = cls(mask_key, exponents, earlier_sum, channel, shares)
        reader.finish()
        return offer


def terms_bytes(aggregator_key: bytes, offers: Sequence[bytes]) -> bytes:
    """A round's offers all have the same length."""
    return b"".join([aggregator_key, number(len(offers)), len(offers[0]).to_bytes(LENGTH_BYTES), *offers])


def read_terms(reader: Reader) -> tuple[bytes, list[bytes]]:
    aggregator_key, count, length = reader.take(KEY_BYTES), reader.number(), int.from_bytes(reader.take(LENGTH_BYTES))
    offers = [reader.take(length) for _ in range(count)]
    reader.finish()
    return aggregator_key, offers


@dataclass(frozen=True)
class Opening:
    """A commitment, with the blinding factor and the slots that open it. In an upload, those two are masked."""

    commitment: G1Point
    blinding: int
    slots: Slots

    def to_bytes(self, layout: Layout) -> bytes:
        return self.commitment.to_compressed_bytes() + scalar_bytes(self.blinding) + layout.to_bytes(self.slots)

    @classmethod
    def read(cls, reader: Reader, layout: Layout) -> Self:
        """An opening is the last field of its message."""
        opening = cls(read_commitment(reader), read_scalar(reader), layout.read(reader))
        reader.finish()
        return opening


@dataclass(frozen=True)
class Entry:
    """A client's signature on the tag of its commitment: the point itself, or its Poseidon hash."""

    client: int
    tag: bytes
    signature: bytes


def entries_bytes(entries: Sequence[Entry]) -> bytes:
    return b"".join([number(len(entries)), *(number(entry.client) + entry.tag + entry.signature for entry in entries)])


def read_entries(reader: Reader, tag_bytes: int) -> tuple[Entry, ...]:
    count = reader.number()
    return tuple(Entry(reader.number(), reader.take(tag_bytes), reader.take(SIGNATURE_BYTES)) for _ in range(count))


@dataclass(frozen=True)
class Broadcast:
    excluded: tuple[int, ...]
    entries: tuple[Entry, ...]
    proof: bytes
    total: Opening

    def to_bytes(self, layout: Layout) -> bytes:
        excluded = [number(len(self.excluded)), *map(number, self.excluded)]
        return b"".join([*excluded, entries_bytes(self.entries), self.proof, self.total.to_bytes(layout)])

    @classmethod
    def read(cls, reader: Reader, layout: Layout, tag_bytes: int, proof_bytes: int) -> Self:
        excluded = tuple(reader.number() for _ in range(reader.number()))
        entries = read_entries(reader, tag_bytes)
        return cls(excluded, entries, reader.take(proof_bytes), Opening.read(reader, layout))


def message_bytes(federation: Federation, form: Form) -> dict[str, int]:
    """The length of each message of a round, if all clients take part and their values have the usual bits."""
    clients, count, proofs = (
        len(federation.clients),
        len(number(0)),
        Direct if federation.proof == "direct" else Groth16,
    )
    seal = len(header(Kind.OFFER, bytes(DIGEST_BYTES), 0)) + SIGNATURE_BYTES
    recovery = DIGEST_BYTES + KEY_BYTES + clients * SEALED_BYTES if federation.double_masks else 0
    offer = KEY_BYTES + len(form.block_starts) + recovery
    opening = COMPRESSED_BYTES + SCALAR_BYTES + Layout(form.size, clients).bytes_sent
    entries = count + clients * (count + proofs.tag_bytes + SIGNATURE_BYTES)
    bodies = {
        "offer": offer,
        "terms": KEY_BYTES + count + LENGTH_BYTES + clients * (seal + offer),
        "upload": SIGNATURE_BYTES + opening,
        **({"survivors": entries, "reveal": clients * SEED_BYTES} if federation.double_masks else {}),
        "broadcast": count + entries + proofs.proof_bytes + opening,
    }
    return {kind: seal + body for kind, body in bodies.items()}
