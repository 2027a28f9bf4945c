"""A party's long-term key, and its record of what it has sent."""

import hashlib
import secrets
from functools import cached_property
from os import PathLike
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ..util.errors import BadInput
from ..util.output import Unwritable
from .masks import ExchangeKey
from .record import RecordFile
from .wire import KEY_BYTES, Kind, digest, header

CURVE_PRIME = 2**255 - 19


class Identity:
    """An Ed25519 key pair, drawn from the operating system. `Identity(old.secret())` restores one.

    A client notes each update that it sends in the file `record`, by default in the user's state folder.
    """

    def __init__(self, secret: bytes | None = None, *, record: str | PathLike[str] | None = None) -> None:
        self._is_unstored = secret is None and record is None
        if secret is None:
            secret = secrets.token_bytes(KEY_BYTES)
        if not isinstance(secret, bytes) or len(secret) != KEY_BYTES:
            raise BadInput(f"an identity's secret is the {KEY_BYTES} bytes that Identity.secret() returned")
        self._secret = secret
        self._key = Ed25519PrivateKey.from_private_bytes(secret)
        self._file, self._unstorable = RecordFile(record), ""
        self.public_key = self._key.public_key().public_bytes_raw()

    @classmethod
    def temporary(cls) -> Self:
        """An identity for a simulation. It cannot be restored, so its record needs no file."""
        identity = cls()
        identity._unstorable = "a temporary identity cannot be stored, because its record would be lost; use Identity()"
        return identity

    def secret(self) -> bytes:
        """The private key. Whoever holds it can speak for this party."""
        if self._unstorable:
            raise BadInput(self._unstorable)
        self._is_unstored = False
        return self._secret

    @cached_property
    def _record(self) -> RecordFile | dict[bytes, bytes]:
        """A key that nobody has stored ends with the process, so it can do without the file, as in a read-only home."""
        if self._is_unstored and not self._unstorable:
            try:
                self._file.get(b"")
            except Unwritable:
                self._unstorable = (
                    f"this identity cannot be stored, because {self._file.path} could not be written and its record "
                    "would be lost; make a new one with Identity(record=PATH)"
                )
        return {} if self._unstorable else self._file

    def sign(self, content: bytes) -> bytes:
        return self._key.sign(digest("signature", content))

    def seal(self, kind: Kind, context: bytes, sender: int, body: bytes) -> bytes:
        """A signed message, as `Federation.unseal` opens it."""
        content = header(kind, context, sender) + body
        return content + self.sign(content)

    def exchange_key(self) -> ExchangeKey:
        """The same secret scalar as an X25519 key. `exchange_public` gives its public half."""
        return ExchangeKey(hashlib.sha512(self._secret).digest()[:KEY_BYTES])

    def recall(self, subject: bytes) -> bytes | None:
        return self._record.get(self._entry(subject))

    def tie(self, subject: bytes, value: bytes) -> bool:
        """Note the value, unless the subject already has another. Returns whether it now has this one."""
        return self._record.setdefault(self._entry(subject), value) == value

    def retie(self, subject: bytes, value: bytes) -> None:
        self._record[self._entry(subject)] = value

    def _entry(self, subject: bytes) -> bytes:
        # With the secret in the hash, identities can share a file, and a reader cannot test a guess at an update.
        return digest("record", self._secret, subject)


def exchange_public(public_key: bytes) -> bytes:
    """An Ed25519 public key as an X25519 one, by the map u = (1 + y) / (1 − y) of RFC 7748."""
    y = int.from_bytes(public_key, "little") % 2**255
    return ((1 + y) * pow(1 - y, CURVE_PRIME - 2, CURVE_PRIME) % CURVE_PRIME).to_bytes(KEY_BYTES, "little")
