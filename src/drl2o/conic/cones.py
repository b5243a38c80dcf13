"""Interior primal-dual pairs (s, y) of three cones, with their Nesterov-Todd scalings.

The scaling maps s and y to one `point` λ. Directions are kept in the scaled space, where the
linearised complementarity condition reads λ∘(ds + dy) = target. Every array may have leading axes.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from drl2o.conic.affine import symmetric

# The step lengths that are tried on a semidefinite cone, dense near 0 and near 1.
_STEPS = 1.03 / (1 + np.exp(-np.linspace(-9, 5, 128)))


class Orthant(NamedTuple):
    s: Array
    y: Array

    @property
    def degree(self) -> int:
        return self.s.size

    @property
    def point(self) -> Array:
        return jnp.sqrt(self.s * self.y)

    def scale(self, ds: Array | float) -> Array:
        return ds * jnp.sqrt(self.y / self.s)

    def target(self, mu: Array, ds: Array, dy: Array) -> Array:
        """The sum of the next ds and dy that aims at μ, given the last direction."""
        return (mu - ds * dy) / self.point - self.point

    def reach(self, direction: Array) -> Array:
        """The reciprocal of the longest step from λ that stays in the cone."""
        return jnp.max(-direction / self.point, initial=0.0)

    def moved(self, ds: Array, dy: Array) -> Orthant:
        return Orthant(self.s * (1 + ds / self.point), self.y * (1 + dy / self.point))


class Semidefinite(NamedTuple):
    """s = RλRᵀ and y = QλQᵀ with Q = R⁻ᵀ. The factors keep eigenvalues that s and y would lose."""

    R: Array
    Q: Array
    spectrum: Array  # of the diagonal λ

    @staticmethod
    def at(s: Array, y: Array) -> Semidefinite:
        root = lax.linalg.cholesky(s, symmetrize_input=False)
        vectors, squares = lax.linalg.eigh(root.mT @ y @ root, symmetrize_input=False)
        spectrum = jnp.sqrt(squares)
        R = root @ vectors / jnp.sqrt(spectrum)[..., None, :]
        return Semidefinite(R, y @ R / spectrum[..., None, :], spectrum)

    @staticmethod
    def centred(s: Array, mu: Array) -> Semidefinite:
        """The pair (s, μ·s⁻¹)."""
        R = lax.linalg.cholesky(s, symmetrize_input=False) / mu**0.25
        identity = jnp.broadcast_to(jnp.eye(s.shape[-1]), s.shape)
        Q = lax.linalg.triangular_solve(R, identity, lower=True).mT
        return Semidefinite(R, Q, jnp.full(s.shape[:-1], jnp.sqrt(mu)))

    @property
    def s(self) -> Array:
        return (self.R * self.spectrum[..., None, :]) @ self.R.mT

    @property
    def y(self) -> Array:
        return (self.Q * self.spectrum[..., None, :]) @ self.Q.mT

    @property
    def degree(self) -> int:
        return self.spectrum.size

    @property
    def point(self) -> Array:
        return self.spectrum[..., None] * jnp.eye(self.spectrum.shape[-1])

    def scale(self, ds: Array) -> Array:
        return symmetric(self.Q.mT @ ds @ self.Q)

    def target(self, mu: Array, ds: Array, dy: Array) -> Array:
        means = (self.spectrum[..., None] + self.spectrum[..., None, :]) / 2
        return (mu * jnp.eye(ds.shape[-1]) - symmetric(ds @ dy)) / means - self.point

    def reach(self, direction: Array) -> Array:
        """Tests a grid of steps by Sturm's sequence, at a quarter of the cost of eigenvalues."""
        root = lax.rsqrt(self.spectrum)
        _, diagonal, off, _ = lax.linalg.tridiagonal(
            direction * root[..., None] * root[..., None, :]
        )
        off = jnp.concatenate([jnp.zeros_like(diagonal[..., :1]), off], axis=-1)

        def eliminate(pivot: Array, row: tuple[Array, Array]) -> tuple[Array, None]:
            following = 1 / _STEPS + row[0][..., None] - row[1][..., None] / pivot
            return jnp.where(pivot > 0, following, -1.0), None

        rows = (jnp.moveaxis(diagonal, -1, 0), jnp.moveaxis(off**2, -1, 0))
        pivots, _ = lax.scan(eliminate, jnp.ones((*root.shape[:-1], len(_STEPS))), rows)
        return jnp.max(jnp.min(jnp.where(pivots > 0, 1 / _STEPS, jnp.inf), axis=-1))

    def moved(self, ds: Array, dy: Array) -> Semidefinite:
        change = Semidefinite.at(self.point + ds, self.point + dy)
        return Semidefinite(self.R @ change.R, self.Q @ change.Q, change.spectrum)


class SecondOrder(NamedTuple):
    """Vectors whose first entry is at least the norm of the rest."""

    s: Array
    y: Array
    axis: Array  # w, of determinant 1: the scaling is stretch·(the hyperbolic rotation to w)
    stretch: Array
    point: Array

    @staticmethod
    def at(s: Array, y: Array) -> SecondOrder:
        s_size, y_size = jnp.sqrt(_determinant(s)), jnp.sqrt(_determinant(y))
        overlap = jnp.sum(s * y, -1, keepdims=True) / (s_size * y_size)
        axis = (s / s_size + _reflect(y) / y_size) / jnp.sqrt(2 + 2 * overlap)
        stretch = jnp.sqrt(s_size / y_size)
        return SecondOrder(s, y, axis, stretch, stretch * _rotate(axis, y))

    @property
    def degree(self) -> int:
        return self.stretch.size

    def scale(self, ds: Array) -> Array:
        return _rotate(_reflect(self.axis), ds) / self.stretch

    def target(self, mu: Array, ds: Array, dy: Array) -> Array:
        head = mu - jnp.sum(ds * dy, -1, keepdims=True)
        wanted = _with_head(head, -ds[..., :1] * dy - dy[..., :1] * ds)
        point = self.point
        first = jnp.sum(_reflect(point) * wanted, -1, keepdims=True) / _determinant(point)
        return _with_head(first, (wanted - first * point) / point[..., :1]) - point

    def reach(self, direction: Array) -> Array:
        size = jnp.sqrt(_determinant(self.point))
        upright = _rotate(_reflect(self.point) / size, direction) / size
        return jnp.max(jnp.linalg.norm(upright[..., 1:], axis=-1) - upright[..., 0])

    def moved(self, ds: Array, dy: Array) -> SecondOrder:
        return SecondOrder.at(
            self.s + self.stretch * _rotate(self.axis, ds), self.y + self.scale(dy)
        )


Cone = Orthant | Semidefinite | SecondOrder


def _with_head(head: Array, v: Array) -> Array:
    return jnp.where(jnp.arange(v.shape[-1]) == 0, head, v)


def _reflect(v: Array) -> Array:
    return _with_head(v, -v)


def _determinant(v: Array) -> Array:
    return jnp.sum(v * _reflect(v), -1, keepdims=True)


def _rotate(w: Array, v: Array) -> Array:
    head = jnp.sum(w * v, -1, keepdims=True)
    return _with_head(head, v + (head + v[..., :1]) / (1 + w[..., :1]) * w)
