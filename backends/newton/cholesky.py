"""Factorise a stack of symmetric matrices whose first rows are primal, and whose other rows are multipliers and sums.

Near a minimum, such a matrix is positive definite once those other rows are eliminated.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import _umath_linalg

from uavfl.util.arrays import Flags, Floats, Indices

lapack: Any = _umath_linalg
"""What `numpy.linalg` wraps. It gives NaN for a matrix that fails, where the wrapper would raise for the whole stack.

SciPy's LAPACK has no stacks, and importing it would take longer than most whole runs.
"""

LARGEST_INVERSE = 24
"""LAPACK's inverse does not know that a matrix is triangular, so larger ones are inverted by halves."""
MANY_MATRICES = 50
BLOCK = 48


class Factors(NamedTuple):
    convex: Flags
    """For each member. The solution for any other member means nothing."""
    solve: Callable[[Floats], Floats]
    """For right-hand sides of the shape (members, size, 1)."""
    shift: Callable[[Indices, Floats], Flags]
    """Factorise these members anew, each with this multiple of the metric added, and say which are then convex.

    It must come before `solve`.
    """


class Pivot:
    """Each inverse as leftᵀ · right. Products with these lose half as many digits as with the inverse."""

    def __init__(self, matrices: Floats, primal: int) -> None:
        self._primal, self._shape = primal, matrices.shape
        self._reduced = matrices[..., :primal, :primal]
        if primal < matrices.shape[-1]:
            self._inverse = lapack.inv(matrices[..., primal:, primal:])
            self._coupling = matrices[..., :primal, primal:] @ self._inverse
            self._reduced = self._reduced - self._coupling @ matrices[..., primal:, :primal]
        self._lower = lapack.cholesky_lo(self._reduced)
        self.convex: Flags = self._lower[..., -1, -1] > 0 if primal else np.ones(matrices.shape[:-2], bool)
        self._signs: Floats | None = None

    def shift(self, members: Indices, added: Floats) -> Flags:
        """Factorise these members anew, with this added to their primal parts. Says which are then convex."""
        added += self._reduced[members]
        self._lower[members] = lower = lapack.cholesky_lo(added)
        return np.asarray(lower[:, -1, -1] > 0)

    @cached_property
    def _root(self) -> Floats:
        return _inverse_of_lower(self._lower)

    def allow_negative(self) -> Floats:
        """Factorise the matrices that are not convex too. Gives the number of negative eigenvalues of each."""
        failed = ~self.convex & np.isfinite(self._reduced).all(axis=(-2, -1))
        values, vectors = scaled_spectrum(self._reduced[failed])
        self._root[failed] = vectors.mT / np.sqrt(np.abs(values))[..., None]
        self._signs = np.ones((*self._reduced.shape[:-1], 1))
        self._signs[failed] = np.sign(values)[..., None]
        return np.asarray((self._signs < 0).sum(axis=(-2, -1)))

    @cached_property
    def halves(self) -> tuple[Floats, Floats]:
        """Left and right. They are one array if the matrix is positive definite."""
        primal, left = self._primal, self._root
        if primal == self._shape[-1]:
            return left, left if self._signs is None else left * self._signs
        left = np.zeros(self._shape)
        left[..., :primal, :primal], left[..., :primal, primal:] = self._root, self._root @ -self._coupling
        right = left.copy()
        left[..., primal:, primal:], right[..., primal:, primal:] = np.eye(self._shape[-1] - primal), self._inverse
        if self._signs is not None:
            right[..., :primal, :] *= self._signs
        return left, right

    def solve(self, right_side: Floats) -> Floats:
        """For a stack with one axis."""
        primal = self._primal
        if primal == self._shape[-1]:
            return self._substitute(right_side)
        lower = right_side[:, primal:]
        step = self._substitute(right_side[:, :primal] - self._coupling @ lower)
        return np.concatenate([step, self._inverse @ lower - self._coupling.mT @ step], axis=1)

    @cached_property
    def _blocks(self) -> list[tuple[slice, Floats, Floats]]:
        """For each block of the factor's rows: its place, its diagonal part's inverse, and the part before that."""
        parts = [slice(first, first + BLOCK) for first in range(0, self._primal, BLOCK)]
        return [(at, _inverse_of_lower(self._lower[:, at, at]), self._lower[:, at, : at.start]) for at in parts]

    def _substitute(self, right_side: Floats) -> Floats:
        if self._primal <= 3 * BLOCK:
            return self._root.mT @ (self._root @ right_side)
        x = right_side.copy()
        for at, inverse, before in self._blocks:
            x[:, at] = inverse @ (x[:, at] - before @ x[:, : at.start])
        for at, inverse, before in reversed(self._blocks):
            x[:, at] = inverse.mT @ x[:, at]
            x[:, : at.start] -= before.mT @ x[:, at]
        return x


def scaled_spectrum(matrices: Floats) -> tuple[Floats, Floats]:
    """Values and vectors with vectorsᵀ · matrix · vectors = diag(values). Scaling keeps the small values' signs."""
    scale = 1 / np.sqrt(np.abs(matrices).max(axis=-1, keepdims=True) + 1e-300)
    values, vectors = lapack.eigh_lo(matrices * scale * scale.mT)
    return values, vectors * scale


def _inverse_of_lower(lower: Floats) -> Floats:
    size, half = lower.shape[-1], lower.shape[-1] // 2
    if 0 < size <= LARGEST_INVERSE and lower.size > MANY_MATRICES * size**2:
        return _by_rows(lower)
    if size <= LARGEST_INVERSE:
        # The transpose needs no row exchanges.
        return np.asarray(lapack.inv(lower.mT).mT)
    inverse = np.zeros(lower.shape)
    first = inverse[..., :half, :half] = _inverse_of_lower(lower[..., :half, :half])
    second = inverse[..., half:, half:] = _inverse_of_lower(lower[..., half:, half:])
    np.matmul(second, -(lower[..., half:, :half] @ first), out=inverse[..., half:, :half])
    return inverse


def _by_rows(lower: Floats) -> Floats:
    """Substitution, one row at a time for all the matrices at once."""
    size = lower.shape[-1]
    rows = lower.reshape(-1, size, size).transpose(1, 2, 0).copy()
    for i in range(size):
        rows[i, i] = 1 / rows[i, i]
        rows[i, :i] = np.einsum("jm,jkm->km", rows[i, :i] * -rows[i, i], rows[:i, :i])
    return rows.transpose(2, 0, 1).copy().reshape(lower.shape)
