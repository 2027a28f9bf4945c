"""The signed envelope around every message, and strict reading of untrusted bytes."""

import hashlib
from enum import Enum

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ..util.errors import BadInput, UavflError

PROTOCOL = b"uavfl zkFed 1"
DIGEST_BYTES = 32
KEY_BYTES = 32
SIGNATURE_BYTES = 64


class Rejected(UavflError):
    """A message from another party failed a check. Nothing in it was used."""


class Repeated(Rejected, BadInput):
    """An update would be part of two different sums. Its own client finds that, or else the other parties do."""


class Kind(Enum):
    """What a signature is for. It is signed too, so that one kind of message never passes for another."""

    OFFER = 1
    TERMS = 2
    UPLOAD = 3
    COMMITMENT = 4
    BROADCAST = 5
    VERIFYING_KEY = 6
    PROVING_KEY = 7
    SURVIVORS = 8
    REVEAL = 9

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


def digest(label: str, *parts: bytes) -> bytes:
    """SHA-256 of a list of strings. Each is hashed with its length, so no two lists collide."""
    state = hashlib.sha256()
    for part in (PROTOCOL, label.encode(), *parts):
        state.update(len(part).to_bytes(8))
        state.update(part)
    return state.digest()


def number(value: int) -> bytes:
    """A count or a client's index, as `Reader.number` reads it."""
    return value.to_bytes(2)


def header(kind: Kind, context: bytes, sender: int) -> bytes:
    return bytes([kind.value]) + context + number(sender)


def is_signed(public_key: bytes, signature: bytes, content: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, digest("signature", content))
    except InvalidSignature:
        return False
    return True


class Reader:
    """Takes fields from the front of a message. `what` names the message in errors."""

    def __init__(self, data: bytes, what: str) -> None:
        self.what = what
        self._data = data
        self._position = 0

    def take(self, length: int) -> bytes:
        start, self._position = self._position, self._position + length
        if self._position > len(self._data):
            raise Rejected(f"{self.what} is truncated")
        return self._data[start : self._position]

    def number(self) -> int:
        return int.from_bytes(self.take(2))

    def rest(self) -> bytes:
        return self.take(len(self._data) - self._position)

    def finish(self) -> None:
        if self.rest():
            raise Rejected(f"{self.what} is longer than it should be")
