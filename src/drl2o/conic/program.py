"""The conic program that all back ends solve, and the gradient of its value."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from drl2o.conic.affine import Affine, Lift, symmetric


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

    def slacks(self, moves: Lift) -> Rows:
        return jax.tree.map(jnp.add, self.offsets, jax.vmap(self.rows)(moves))


class Solution(NamedTuple):
    """A primal-dual pair of a `Normalised` program."""

    moves: Lift  # [N, ...]
    multipliers: Rows  # [N, ...], not multiplied by the weights
    price: Array  # the multiplier of the radius
    iterations: Any


def normalise(program: Program) -> Normalised:
    """The same program in well-scaled moves. Derivatives treat the scales as constants."""
    scale = (
        program.extent if program.radius is None else jnp.minimum(program.extent, program.radius)
    )
    scale = jax.lax.stop_gradient(scale)
    inequalities = program.inequalities / _sizes(program.inequalities)
    equalities = program.equalities / _sizes(program.equalities)
    semidefinite = tuple(part / jnp.mean(_sizes(part)) for part in program.semidefinite)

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


def rescale(program: Normalised, attempt: Solution) -> Normalised:
    """The worst-case program in units fitted to a failed attempt, for a schedule that diverges.

    A column that grows has a small multiplier. Its own size is no guide where Ξ is unbounded.
    """
    duals = [jnp.diag(y[0]) for y in attempt.multipliers.matrices[: len(attempt.moves.grams)]]
    largest = jnp.concatenate(duals).max()
    sides = [
        jnp.sqrt(jnp.maximum(jnp.minimum(largest / dual, jnp.diag(gram[0])), 1.0))
        for dual, gram in zip(duals, attempt.moves.grams, strict=True)
    ]
    columns = jnp.concatenate(sides)
    # A value is as large as the smallest row that holds it.
    rows = jax.lax.stop_gradient(program.inequalities)
    least = jnp.min(
        _sizes(rows.in_units(columns, jnp.zeros(())))[:, None] / abs(rows.values), axis=0
    )
    values = jnp.where(jnp.isfinite(least), least, 1.0)
    inequalities = program.inequalities.in_units(columns, values)
    equalities = program.equalities.in_units(columns, values)
    conditions = [part.in_units(columns, values) for part in program.semidefinite]
    # Scaling both sides of each row alike is a congruence, which keeps a matrix semidefinite.
    roots = [jnp.sqrt(_sizes(part))[:, None, None] for part in conditions]
    units = Lift(tuple(jnp.outer(side, side) for side in sides), values)
    slope = jax.tree.map(jnp.multiply, program.objective, units)
    size, sizes = jax.lax.stop_gradient(jnp.sqrt(dot(slope, slope))), _sizes(inequalities)
    return program._replace(
        objective=jax.tree.map(lambda leaf: leaf / size, slope),
        inequalities=inequalities / sizes,
        equalities=equalities / _sizes(equalities),
        semidefinite=tuple(
            replace(part, left=part.left / root, right=part.right / root)
            for part, root in zip(conditions, roots, strict=True)
        ),
        offsets=program.offsets._replace(inequalities=program.offsets.inequalities / sizes),
        unit=program.unit * size,
    )


def lagrangian(program: Normalised, solution: Solution) -> Array:
    """At a solution, its derivative in the program's data is that of the optimal value."""
    gain = jax.vmap(lambda move: dot(program.objective, move))(solution.moves)
    priced = jax.vmap(dot)(solution.multipliers, program.slacks(solution.moves))
    ball = jnp.zeros(())
    if program.radius is not None:
        ball = solution.price * (program.radius - jax.lax.stop_gradient(program.radius))
    return program.base + program.unit * (program.weights @ (gain + priced) + ball)


def dot(a: Any, b: Any) -> Array:
    """The inner product of two pytrees of one shape."""
    return sum(map(jnp.vdot, jax.tree.leaves(a), jax.tree.leaves(b)), jnp.zeros(()))


def symmetrised(z: Lift) -> Lift:
    return Lift(tuple(map(symmetric, z.grams)), z.values)


def _sizes(rows: Affine) -> Array:
    squares = jnp.sum(jnp.sum(rows.left**2, -1) * jnp.sum(rows.right**2, -1), -1)
    squares = jax.lax.stop_gradient(squares + jnp.sum(rows.values**2, -1))
    # An overflow must not pass as a row of zeros, which would drop its constraint.
    return jnp.sqrt(jnp.where(squares > 0, squares, 1.0)) + 0 * squares
