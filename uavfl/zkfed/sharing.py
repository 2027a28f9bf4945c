"""Shamir's sharing of the seeds of a client's two masks, so that the others can finish a round without it."""

import secrets
from collections.abc import Sequence
from functools import reduce
from math import prod
from operator import mul
from typing import NamedTuple

from .masks import ExchangeKey
from .wire import KEY_BYTES, digest, number

PRIME = 2**128 - 159
SEED_BYTES = 16
SEALED_BYTES = 2 * SEED_BYTES


class Seeds(NamedTuple):
    """Of a client's mask key and of its self mask, or one holder's share of each. Both together expose its update."""

    mask_key: bytes
    self_mask: bytes


def new_seed() -> bytes:
    return secrets.randbelow(PRIME).to_bytes(SEED_BYTES)


def deal(seeds: Seeds, threshold: int, holders: Sequence[bytes], context: bytes, dealer: int) -> tuple[bytes, bytes]:
    """A new public key, and each holder's shares, which only that holder can read. `holders` are X25519 keys."""
    channel = ExchangeKey(secrets.token_bytes(KEY_BYTES))  # Not the mask key, which may be revealed.
    shares = zip(*(_split(seed, threshold, len(holders)) for seed in seeds), strict=True)
    sealed = (
        _pad(b"".join(pair), channel, holders[holder], context, dealer, holder) for holder, pair in enumerate(shares)
    )
    return channel.public, b"".join(sealed)


def read_shares(sealed: bytes, key: ExchangeKey, channel: bytes, context: bytes, dealer: int, holder: int) -> Seeds:
    pair = _pad(sealed, key, channel, context, dealer, holder)
    return Seeds(pair[:SEED_BYTES], pair[SEED_BYTES:])


def recover(shares: dict[int, Sequence[bytes]]) -> list[bytes]:
    """The seeds, from a threshold of holders that each give a share of every one."""
    places = [holder + 1 for holder in shares]
    # Lagrange's weights for the value at 0.
    weights = [prod(places) * pow(x * prod(y - x for y in places if y != x), -1, PRIME) % PRIME for x in places]
    columns = zip(*shares.values(), strict=True)
    return [(sum(map(mul, weights, map(int.from_bytes, column))) % PRIME).to_bytes(SEED_BYTES) for column in columns]


def _split(seed: bytes, threshold: int, holders: int) -> list[bytes]:
    """The values at 1, 2, … of a random polynomial that passes through the seed at 0."""
    coefficients = [*(secrets.randbelow(PRIME) for _ in range(threshold - 1)), int.from_bytes(seed)]

    def at(x: int) -> bytes:
        return reduce(lambda value, coefficient: (value * x + coefficient) % PRIME, coefficients).to_bytes(SEED_BYTES)

    return [at(holder + 1) for holder in range(holders)]


def _pad(data: bytes, key: ExchangeKey, public: bytes, context: bytes, dealer: int, holder: int) -> bytes:
    """Encrypt or decrypt with a one-time pad. The dealer's signature on its offer protects the result."""
    pad = key.agree(public, digest("shares", context, number(dealer), number(holder)))
    return (int.from_bytes(data) ^ int.from_bytes(pad)).to_bytes(SEALED_BYTES)
