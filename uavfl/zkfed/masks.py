"""One-time masks: those that two parties share, which cancel when both are added, and a client's own."""

from collections.abc import Mapping

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from .slots import Slots
from .wire import KEY_BYTES, Rejected, digest, number

BLINDING_MASK_BYTES = 64  # Twice a scalar's length, so that reducing it leaves no measurable bias.

Masked = tuple[int, Slots]
"""A commitment's blinding factor, and the slots."""


class ExchangeKey:
    """An X25519 key."""

    def __init__(self, secret: bytes) -> None:
        self._key = X25519PrivateKey.from_private_bytes(secret)
        self.public = self._key.public_key().public_bytes_raw()

    def agree(self, public: bytes, purpose: bytes) -> bytes:
        """32 secret bytes, which the holder of the other key derives too."""
        try:
            shared = self._key.exchange(X25519PublicKey.from_public_bytes(public))
        except ValueError:
            raise Rejected("a party has a key of low order, which would make a mask public") from None
        return HKDF(SHA256(), KEY_BYTES, salt=None, info=purpose).derive(shared)


class MaskKey(ExchangeKey):
    """A party's key for one round. As its seed is new each time, no mask can recur, even after a restart."""

    def __init__(self, owner: int, round_context: bytes, seed: bytes) -> None:
        super().__init__(digest("mask key", round_context, number(owner), seed))
        self._owner = owner

    def apply(self, context: bytes, peers: Mapping[int, bytes], masked: Masked) -> Masked:
        """Add the mask shared with each later party, and subtract the one shared with each earlier party."""
        for peer, public in peers.items():
            pair = sorted([number(self._owner), number(peer)])
            masked = _mask(self.agree(public, digest("mask", context, *pair)), masked, subtract=peer < self._owner)
        return masked


def self_mask(context: bytes, owner: int, seed: bytes, masked: Masked, *, subtract: bool) -> Masked:
    """The second of the double masks. It still hides an upload once its sender is called dropped."""
    return _mask(digest("self mask", context, number(owner), seed), masked, subtract=subtract)


def _mask(key: bytes, masked: Masked, *, subtract: bool) -> Masked:
    blinding, slots = masked
    # The key makes only this stream, so a fixed nonce is safe.
    stream = Cipher(ChaCha20(key, bytes(16)), mode=None).encryptor().update(bytes(BLINDING_MASK_BYTES + 4 * len(slots)))
    blinding_mask = int.from_bytes(stream[:BLINDING_MASK_BYTES])
    slot_masks = np.frombuffer(stream, "<u4", offset=BLINDING_MASK_BYTES)
    if subtract:
        return blinding - blinding_mask, slots - slot_masks
    return blinding + blinding_mask, slots + slot_masks
