"""Lifted points z = (G, F) and affine functions of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class Lift(NamedTuple):
    """A point z: the diagonal blocks of a Gram matrix G, and function values F."""

    grams: tuple[Array, ...]  # each [..., side, side]
    values: Array  # [..., values]

    @property
    def blocks(self) -> list[slice]:
        """Where each block lies among the columns of G."""
        ends = np.cumsum([gram.shape[-1] for gram in self.grams]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Affine:
    """An array of functions z ↦ Σₜ leftₜᵀ G rightₜ + valuesᵀF + constant.

    They add, subtract and scale like numbers, so a condition reads like its formula.
    """

    left: Array  # [..., terms, columns]
    right: Array  # [..., terms, columns]
    values: Array  # [..., values]; of length 0 where F does not appear
    constant: Array  # [...]

    __array_ufunc__ = None  # so that `numpy_scalar * affine` reaches __rmul__

    def __add__(self, other: Affine | Array | float) -> Affine:
        if not isinstance(other, Affine):
            return Affine(self.left, self.right, self.values, self.constant + other)
        width = max(self.values.shape[-1], other.values.shape[-1])
        return Affine(
            jnp.concatenate([self.left, other.left], axis=-2),
            jnp.concatenate([self.right, other.right], axis=-2),
            _pad(self.values, -1, width) + _pad(other.values, -1, width),
            self.constant + other.constant,
        )

    def __mul__(self, factor: Array | float) -> Affine:
        """Scale by one number, or by one number for each function."""
        factor = jnp.asarray(factor)
        return Affine(
            self.left * factor[..., None, None],
            self.right,
            self.values * factor[..., None],
            self.constant * factor,
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Affine:
        return self * -1.0

    def __sub__(self, other: Affine | Array | float) -> Affine:
        return self + -other

    def __rsub__(self, other: Array | float) -> Affine:
        return -self + other

    def __truediv__(self, divisor: Array | float) -> Affine:
        return self * (1 / divisor)

    def __getitem__(self, index: Any) -> Affine:
        return jax.tree.map(lambda leaf: leaf[index], self)

    def __len__(self) -> int:
        return self.constant.shape[0]

    def in_units(self, columns: Array | float, values: Array) -> Affine:
        """The same functions of a lift whose basis vectors and values are divided by these."""
        return Affine(
            self.left * columns, self.right * columns, self.values * values, self.constant
        )

    def in_basis(self, block: slice, basis: Array) -> Affine:
        """The same functions of X, where these columns of G are basis·X·basisᵀ and the rest 0."""
        left, right = (side[..., block] @ basis for side in (self.left, self.right))
        return Affine(left, right, self.values, self.constant)

    def adjoint(self, weights: Array, like: Lift) -> Lift:
        """The coefficients of a weighted sum of a vector of functions."""
        left, right = self.left * weights[:, None, None], self.right
        grams = (jnp.tensordot(left[..., b], right[..., b], [(0, 1)] * 2) for b in like.blocks)
        return Lift(tuple(map(symmetric, grams)), weights @ self.values)

    def linear(self, z: Lift) -> Array:
        """A vector of functions at one point, without their constants."""
        return self.values @ z.values + sum(
            jnp.sum((self.left[..., block] @ gram) * self.right[..., block], axis=(-2, -1))
            for block, gram in zip(z.blocks, z.grams, strict=True)
        )

    def __call__(self, z: Lift) -> Array:
        return self.linear(z) + self.constant

    def matrix(self, z: Lift) -> Array:
        """The symmetric part of the matrix whose entry (i, j) is Σₜ leftᵢₜᵀ G rightⱼₜ."""
        entries = sum(
            jnp.einsum("itn,jtn->ij", self.left[..., block] @ gram, self.right[..., block])
            for block, gram in zip(z.blocks, z.grams, strict=True)
        )
        return symmetric(jnp.asarray(entries))


def inner(u: Array, v: Array) -> Affine:
    """⟨u, v⟩ for vectors given by their coefficients [..., columns] in the Gram basis."""
    u, v = jnp.broadcast_arrays(u, v)
    shape = u.shape[:-1]
    return Affine(u[..., None, :], v[..., None, :], jnp.zeros((*shape, 0)), jnp.zeros(shape))


def concatenate(parts: Sequence[Affine], columns: int, values: int) -> Affine:
    """One vector of functions out of several, which may be none."""
    terms = max((part.left.shape[-2] for part in parts), default=0)
    vectors = jnp.zeros((0, terms, columns))
    padded = [
        Affine(
            _pad(p.left, -2, terms),
            _pad(p.right, -2, terms),
            _pad(p.values, -1, values),
            p.constant,
        )
        for p in parts
    ]
    empty = Affine(vectors, vectors, jnp.zeros((0, values)), jnp.zeros(0))
    return jax.tree.map(lambda *leaves: jnp.concatenate(leaves), empty, *padded)


def row_sizes(rows: Affine) -> Array:
    """The norm of each function's coefficients, as a constant for derivatives."""
    squares = jnp.sum(jnp.sum(rows.left**2, -1) * jnp.sum(rows.right**2, -1), -1)
    squares = jax.lax.stop_gradient(squares + jnp.sum(rows.values**2, -1))
    # An overflow must not pass as a row of zeros, which would drop its constraint.
    return jnp.sqrt(jnp.where(squares > 0, squares, 1.0)) + 0 * squares


def gram_sizes(rows: Affine) -> Array:
    """For each function, a bound on its terms in G, as a multiple of the trace of G."""
    return jnp.sum(jnp.linalg.norm(rows.left, axis=-1) * jnp.linalg.norm(rows.right, axis=-1), -1)


def symmetric(matrix: Array) -> Array:
    return (matrix + matrix.mT) / 2


def pack(matrix: Array) -> Array:
    """The upper triangle by rows, weighted so that inner products are kept."""
    return matrix[np.triu_indices(len(matrix))] * packing_weights(len(matrix))


def unpack(packed: Array) -> Array:
    side = int(np.sqrt(2 * len(packed)))
    return (packed / packing_weights(side))[packed_positions(side)]


def packing_weights(side: int) -> np.ndarray:
    i, j = np.triu_indices(side)
    return np.where(i == j, 1.0, np.sqrt(2))


def packed_positions(side: int) -> np.ndarray:
    """For each entry of a symmetric matrix, its place in the packed vector."""
    i, j = np.triu_indices(side)
    positions = np.zeros((side, side), int)
    positions[i, j] = positions[j, i] = np.arange(len(i))
    return positions


def split_like(vector: Array, parts: Sequence[Array]) -> list[Array]:
    return jnp.split(vector, np.cumsum([len(part) for part in parts])[:-1])


def _pad(array: Array, axis: int, size: int) -> Array:
    if array.shape[axis] == size:
        return array
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, size - array.shape[axis])
    return jnp.pad(array, widths)
