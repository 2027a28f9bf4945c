"""Pedersen vector commitments on BLS12-381 G1: the paper's g^w·h^s, with one g for each packed scalar."""

import secrets
from collections.abc import Iterable, Sequence
from operator import mul

from py_arkworks_bls12381 import G1Point, Scalar

from .generators import generators
from .multiexp import COMPRESSED_BYTES, ORDER, SCALAR_BYTES
from .wire import Reader, Rejected


def commit(blinding: int, values: Sequence[int] = ()) -> G1Point:
    # Packed values are shorter than a blinding factor, and the longest scalar sets the time of a sum.
    return generators(1).basis.combine([blinding]) + generators(1 + len(values)).basis.combine([0, *values])


def add(commitments: Iterable[G1Point]) -> G1Point:
    return sum(commitments, G1Point.identity())


def all_open(commitments: Sequence[G1Point], blindings: Sequence[int], vectors: Sequence[Sequence[int]]) -> bool:
    """Check many openings for the price of one, by a random combination. A bad one passes with chance 2^-128."""
    factors = [secrets.randbits(128) for _ in commitments]
    combined = add(point * Scalar(factor) for factor, point in zip(factors, commitments, strict=True))
    values = [sum(map(mul, factors, column)) for column in zip(*vectors, strict=True)]
    return commit(sum(map(mul, factors, blindings)), values) == combined


def scalar_bytes(value: int) -> bytes:
    return (value % ORDER).to_bytes(SCALAR_BYTES)


def read_scalar(reader: Reader) -> int:
    value = int.from_bytes(reader.take(SCALAR_BYTES))
    if value >= ORDER:
        raise Rejected(f"{reader.what} has a blinding factor that is out of range")
    return value


def read_commitment(reader: Reader) -> G1Point:
    """A point of the prime-order group other than its identity, which no honest commitment is."""
    data = reader.take(COMPRESSED_BYTES)
    try:
        point = G1Point.from_compressed_bytes(data)
    except ValueError:
        point = G1Point.identity()
    if point == G1Point.identity():
        raise Rejected(f"{reader.what} has a commitment that is not a valid point")
    return point
