"""Σ scalar·point over fixed points of BLS12-381 G1, which is most of a round's work.

blst takes a third less time for it than arkworks. blst has no wheel of its own, so it is called in ckzg's, which links
it. Wherever it does not load, as from the Windows wheel, which hides its functions, arkworks gives the same points.
"""

import ctypes
from collections.abc import Sequence
from ctypes import c_char_p, c_size_t, c_void_p

from py_arkworks_bls12381 import G1Point, Scalar

ORDER = int(-Scalar(1)) + 1
SCALAR_BYTES = 32
POINT_BYTES = 96  # x and y, big-endian. blst's own affine form has the same size.
COMPRESSED_BYTES = 48
PROJECTIVE_BYTES = 144


class ArkworksBasis:
    def __init__(self, points: bytes) -> None:
        self._points = [
            G1Point.from_xy_bytes_unchecked_be(points[at : at + POINT_BYTES])
            for at in range(0, len(points), POINT_BYTES)
        ]

    def combine(self, scalars: Sequence[int]) -> G1Point:
        encoded = _encode(_reduced(scalars, len(self._points)), SCALAR_BYTES)
        return G1Point.multiexp_unchecked(self._points, list(map(Scalar.from_le_bytes, encoded)))


class BlstBasis:
    def __init__(self, points: bytes) -> None:
        self._count = len(points) // POINT_BYTES
        self._points = ctypes.create_string_buffer(len(points))
        for at in range(0, self._count * POINT_BYTES, POINT_BYTES):
            if _blst.blst_p1_deserialize(ctypes.byref(self._points, at), points[at : at + POINT_BYTES]):
                raise ValueError(f"point {at // POINT_BYTES} is not on the curve")

    def combine(self, scalars: Sequence[int]) -> G1Point:
        reduced = _reduced(scalars, self._count)
        bits = max(max(reduced).bit_length(), 8)
        encoded = b"".join(_encode(reduced, -(-bits // 8)))
        scratch = ctypes.create_string_buffer(_blst.blst_p1s_mult_pippenger_scratch_sizeof(self._count))
        total, compressed = map(ctypes.create_string_buffer, (PROJECTIVE_BYTES, COMPRESSED_BYTES))
        # blst takes lists of pointers. A null in second place says that all entries follow the first in memory.
        points_at, scalars_at = (c_void_p * 2)(ctypes.addressof(self._points), None), (c_char_p * 2)(encoded, None)
        _blst.blst_p1s_mult_pippenger(total, points_at, self._count, scalars_at, bits, scratch)
        _blst.blst_p1_compress(compressed, total)
        return G1Point.from_compressed_bytes_unchecked(compressed.raw)


def _load_blst() -> ctypes.CDLL:
    """The functions that are used, with their signatures in blst.h."""
    import ckzg

    library = ctypes.CDLL(ckzg.__file__)
    library.blst_p1_deserialize.argtypes = [c_void_p, c_char_p]
    library.blst_p1_compress.argtypes = [c_void_p, c_void_p]
    library.blst_p1s_mult_pippenger.argtypes = [c_void_p, c_void_p, c_size_t, c_void_p, c_size_t, c_void_p]
    library.blst_p1s_mult_pippenger_scratch_sizeof.argtypes = [c_size_t]
    library.blst_p1s_mult_pippenger_scratch_sizeof.restype = c_size_t
    return library


Basis: type[ArkworksBasis | BlstBasis] = BlstBasis
try:
    _blst = _load_blst()
except (ImportError, OSError, AttributeError):  # No module, no library that loads, or no such function in it.
    Basis = ArkworksBasis


def _reduced(scalars: Sequence[int], count: int) -> list[int]:
    # Given unequal lists, arkworks would silently cut the longer, and blst would read past the end of the shorter.
    if len(scalars) != count:
        raise ValueError(f"{count} points need as many scalars, not {len(scalars)}")
    return [scalar % ORDER for scalar in scalars]


def _encode(scalars: Sequence[int], length: int) -> list[bytes]:
    return [scalar.to_bytes(length, "little") for scalar in scalars]
