"""The conic program that all back ends solve, and the gradient of its value."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from drl2o.conic.affine import Affine, Lift, row_sizes, symmetric


class Program(NamedTuple):
    """max Σ weightᵢ·objective(zᵢ) over zᵢ in Ξ, with Σ weightᵢ·‖zᵢ − centreᵢ‖ ≤ radius."""

    objective: Affine  # [1]
    inequalities: Affine  # ≥ 0
    equalities: Affine  # = 0
    semidefinite: tuple[Affine, ...]  # each one's `matrix` ⪰ 0
    centres: Lift  # [N, ...], points of Ξ
    weights: Array  # [N], summing to 1
    radius: Array | None  # None for the worst-case program, whose one centre is 0
    extent: Array  # the typical norm of a point of Ξ

    def violations(self, z: Lift) -> dict[str, Array]:
        """The largest violation of each kind at z, relative to the sizes of its row and of z."""
        size = jnp.max(jnp.array([jnp.abs(leaf).max() for leaf in jax.tree.leaves(z)]))

        def worst(excess: Array, rows: Affine) -> Array:
            terms = jnp.abs(rows.left).sum(-1) * jnp.abs(rows.right).sum(-1)
            scale = size * (terms.sum(-1) + jnp.abs(rows.values).sum(-1))
            return jnp.max(excess / jnp.where(scale > 0, scale, 1.0), initial=0.0)

        matrices = [worst(-jnp.linalg.eigvalsh(m.matrix(z))[0], m) for m in self.semidefinite]
        return {
            "an inequality": worst(-self.inequalities(z), self.inequalities),
            "an equality": worst(jnp.abs(self.equalities(z)), self.equalities),
            "a semidefinite condition": jnp.max(jnp.array([0.0, *matrices])),
        }


class Rows(NamedTuple):
    """A number for each of a sample's constraints: their slacks, or their multipliers."""

    inequalities: Any
    equalities: Any
    matrices: tuple[Array, ...]  # the Gram blocks, then the semidefinite conditions


class Normalised(NamedTuple):
    """A program in the moves δᵢ = (zᵢ − centreᵢ)/scale, with rows and objective of unit size.

    A Gram matrix can dwarf the radius, and a solver that works in z then loses the excess over
    the empirical risk in its tolerance. The program's value is `base + unit·Σ weightᵢ·⟨c, δᵢ⟩`.
    """

    objective: Lift  # c
    inequalities: Affine
    equalities: Affine
    semidefinite: tuple[Affine, ...]
    offsets: Rows  # [N, ...], the slacks at δ = 0
    weights: Array
    radius: Array | None
    base: Array
    unit: Array

    def rows(self, move: Lift) -> Rows:
        """How one sample's slacks change with its move."""
        matrices = (*move.grams, *(condition.matrix(move) for condition in self.semidefinite))
        return Rows(self.inequalities.linear(move), self.equalities.linear(move), matrices)

    def gains(self, moves: Lift) -> Array:
        """⟨c, δᵢ⟩ for each sample."""
        return jax.vmap(lambda move: dot(self.objective, move))(moves)

    def slacks(self, moves: Lift) -> Rows:
        return jax.tree.map(jnp.add, self.offsets, jax.vmap(self.rows)(moves))


class Solution(NamedTuple):
    """A primal-dual pair of a `Normalised` program."""

    moves: Lift  # [N, ...]
    multipliers: Rows  # [N, ...], not multiplied by the weights
    price: Array  # the multiplier of the radius
    iterations: Any
    crowded: Any = False  # whether inequalities that the solver had no room for spoil it


def normalise(program: Program) -> Normalised:
    """The same program in well-scaled moves. Derivatives treat the scales as constants."""
    scale = (
        program.extent if program.radius is None else jnp.minimum(program.extent, program.radius)
    )
    scale = jax.lax.stop_gradient(scale)
    inequalities = program.inequalities / row_sizes(program.inequalities)
    equalities = program.equalities / row_sizes(program.equalities)
    semidefinite = tuple(part / jnp.mean(row_sizes(part)) for part in program.semidefinite)

    def offsets(centre: Lift) -> Rows:
        # A centre lies in Ξ up to rounding, which dividing by a small radius would magnify.
        slack = inequalities(centre)
        slack += jax.lax.stop_gradient(jnp.maximum(-slack, 0.0))
        matrices = (*centre.grams, *(part.matrix(centre) for part in semidefinite))
        return Rows(slack / scale, jnp.zeros(len(equalities)), tuple(m / scale for m in matrices))

    origin = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape[1:]), program.centres)
    slope = symmetrised(jax.grad(lambda z: program.objective(z)[0])(origin))
    size = jax.lax.stop_gradient(jnp.sqrt(dot(slope, slope)))
    return Normalised(
        objective=jax.tree.map(lambda leaf: leaf / size, slope),
        inequalities=inequalities,
        equalities=equalities,
        semidefinite=semidefinite,
        offsets=jax.vmap(offsets)(program.centres),
        weights=program.weights,
        radius=None if program.radius is None else program.radius / scale,
        base=program.weights @ jax.vmap(program.objective)(program.centres)[:, 0],
        unit=scale * size,
    )


def lagrangian(program: Normalised, solution: Solution) -> Array:
    """At a solution, its derivative in the program's data is that of the optimal value."""
    gain = program.gains(solution.moves)
    priced = jax.vmap(dot)(solution.multipliers, program.slacks(solution.moves))
    ball = jnp.zeros(())
    if program.radius is not None:
        ball = solution.price * (program.radius - jax.lax.stop_gradient(program.radius))
    return program.base + program.unit * (program.weights @ (gain + priced) + ball)


def dot(a: Any, b: Any) -> Array:
    """The inner product of two pytrees of one shape."""
    return sum(map(jnp.vdot, jax.tree.leaves(a), jax.tree.leaves(b), strict=True), jnp.zeros(()))


def symmetrised(z: Lift) -> Lift:
    return Lift(tuple(map(symmetric, z.grams)), z.values)
