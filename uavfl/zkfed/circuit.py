"""Compile aggregate.circom, and lay out its inputs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Lock

import groth16py
from py_arkworks_bls12381 import G1Point

from ..util.output import STDOUT, native_output_to
from .poseidon import poseidon
from .wire import DIGEST_BYTES, Rejected

PRIME = 0x1A0111EA397FE69A4B1BA7B6434BACD764774B84F38512BF6730D2A0F6B0F6241EABFFFEB153FFFFB9FEFFFFFFFFAAAB
LIMB_BITS = 48
CARRY_BITS = 56
WORD_BITS = 192
COORDINATE_BITS = 384

_STATISTICS = re.compile(
    rb"(?:\x1b\[32m)?template instances\S*: \d+\n"
    rb"|(?:(?:non-)?linear constraints|(?:public|private) (?:in|out)puts|wires|labels): \d+(?: \(.*witness\))?\n"
)
_DIVERTING = Lock()


def source(clients: int) -> str:
    templates = Path(__file__).with_name("aggregate.circom").read_text(encoding="utf-8")
    main = f"component main {{public [digests, total]}} = Aggregate({clients});\n"
    return "\n".join([templates, _check_bits(LIMB_BITS), _check_bits(CARRY_BITS), main])


def _check_bits(count: int) -> str:
    """circomlib's Num2Bits, without a loop, a shift or a power: they are slow where the witness is interpreted."""
    lines = (
        f"bit[{i}] <-- (value & {1 << i}) != 0; bit[{i}] * bit[{i}] === bit[{i}]; sum += sum + bit[{i}];"
        for i in reversed(range(count))
    )
    head = f"template CheckBits{count}() {{ signal input value; signal bit[{count}]; var sum = 0;"
    return "\n".join([head, *lines, "sum === value; }"])


@lru_cache(maxsize=4)
def make_keys(clients: int) -> tuple[groth16py.ProvingKey, groth16py.VerifyingKey]:
    """Groth16's setup, once for each process and size. The library draws the trapdoor and does not return it."""
    with TemporaryDirectory() as folder, _silenced():
        path = Path(folder, "aggregate.circom")
        path.write_text(source(clients), encoding="utf-8")
        return groth16py.setup_circom(str(path), [groth16py.circomlib_path(2)])


@contextmanager
def _silenced() -> Iterator[None]:
    """The compiler prints from native code, past `sys.stdout`, and would spoil a caller's JSON.

    Whatever other threads print meanwhile is passed on.
    """
    with _DIVERTING, TemporaryFile() as held:
        try:
            with native_output_to(held.fileno()):
                yield
        finally:
            held.seek(0)
            with open(STDOUT, "wb", closefd=False) as out:
                out.write(_STATISTICS.sub(b"", held.read()))


def hash_point(point: G1Point) -> bytes:
    words = [word for coordinate in _coordinates(point) for word in _split(coordinate, WORD_BITS)]
    return poseidon(words).to_bytes(DIGEST_BYTES)


def public_inputs(digests: Sequence[bytes], total: G1Point) -> list[int]:
    x, y = _limbs(total)
    return [*map(int.from_bytes, digests), *x, *y]


def witness(commitments: Sequence[G1Point]) -> dict[str, object]:
    """Every input of the circuit. The library adds the points; the hints only restate each addition."""
    sums = list(accumulate(commitments))
    slopes, quotients = [], []
    for addition in zip(sums[:-1], commitments[1:], sums[1:], strict=True):
        (x1, y1), (x2, y2), (x3, y3) = map(_coordinates, addition)
        if x1 == x2:
            raise Rejected("a commitment repeats or cancels the sum of those before it, as no honest one does")
        slope = (y2 - y1) * pow(x2 - x1, -1, PRIME) % PRIME
        multiples = (slope * (x2 - x1) - (y2 - y1), slope * slope - (x1 + x2 + x3), slope * (x1 - x3) - (y1 + y3))
        slopes.append(_split(slope))
        quotients.append([_split(multiple // PRIME + 2 ** (COORDINATE_BITS - 1)) for multiple in multiples])
    return {
        "digests": [int.from_bytes(hash_point(point)) for point in commitments],
        "total": _limbs(sums[-1]),
        "commitments": list(map(_limbs, commitments)),
        "sums": list(map(_limbs, sums[1:])),
        "slopes": slopes,
        "quotients": quotients,
    }


def _limbs(point: G1Point) -> list[list[int]]:
    return list(map(_split, _coordinates(point)))


def _coordinates(point: G1Point) -> list[int]:
    return _split(int.from_bytes(point.to_xy_bytes_le(), "little"), COORDINATE_BITS, 2 * COORDINATE_BITS)


def _split(value: int, bits: int = LIMB_BITS, length: int = COORDINATE_BITS) -> list[int]:
    return [(value >> shift) % 2**bits for shift in range(0, length, bits)]
