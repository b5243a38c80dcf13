"""One sample's Newton system, without the coupling that the ball brings.

With H the Hessian of the Gram cones, α that of the norm cone, and A the scaled rows:

    (H + α)·move − Aᵀ·multipliers = force,    A·move + multipliers = goal,

where an equality has no multiplier in the second equation. H + α is diagonal in the eigenbasis of
the Gram cone's scaling, and a row is a few outer products, so it rotates into that basis cheaply.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from drl2o.conic.affine import Affine, Lift, concatenate, pack, packing_weights, split_like, unpack
from drl2o.conic.cones import Orthant, Semidefinite
from drl2o.conic.program import Normalised, Rows


class Care(NamedTuple):
    """How the linear system copes with active rows that are nearly dependent."""

    regularisation: float  # of a diagonal, relative
    refinements: int


SAFE = Care(1e-13, 0)  # the factorisation does not break down
EXACT = Care(1e-15, 3)  # it may, but gives more digits first


class Basis(NamedTuple):
    """Coordinates of a Gram block in which H + α is the identity."""

    rotation: Array  # from the cone's scaled space
    vectors: Array  # the move is vectors·X·vectorsᵀ
    damping: Array  # the entries of X are damping·coordinates


class Factored(NamedTuple):
    bases: tuple[Basis, ...]
    grams: Array  # [rows, coordinates]: A on the Gram blocks
    values: Array  # [rows, values]: A on F
    root: Array  # the Cholesky factor of the large system
    border: Array  # root⁻¹ times its columns for F
    border_root: Array  # the Cholesky factor of the Schur complement on F


def factor(
    program: Normalised,
    orthant: Orthant,
    matrices: Sequence[Semidefinite],
    alpha: Array | None,
    care: Care,
) -> Factored:
    blocks = program.objective.blocks
    bases = tuple(_basis(cone, alpha) for cone in matrices[: len(blocks)])
    conditions = zip(program.semidefinite, matrices[len(blocks) :], strict=True)
    rows = concatenate(
        [
            program.inequalities * orthant.scale(1.0),
            *(_entries(condition, cone.Q) for condition, cone in conditions),
            program.equalities,
        ],
        blocks[-1].stop,
        len(program.objective.values),
    )
    grams = jnp.concatenate(
        [_rotated(rows, block, basis) for block, basis in zip(blocks, bases, strict=True)], axis=1
    )
    # F stays a border: folding it in with weight 1/α would swamp the rows when α is small.
    root = _cholesky(grams @ grams.T, _has_slack(program, len(rows)), care)
    border = _forward(root, rows.values)
    corner = border.T @ border
    return Factored(bases, grams, rows.values, root, border, _cholesky(corner, alpha, care))


def solve(
    program: Normalised, system: Factored, force: Lift, goal: Rows, care: Care
) -> tuple[Lift, Rows]:
    """The move and the scaled multipliers. A Gram cone's `goal` is treated like any row's."""
    count = len(system.bases)
    pull = jnp.concatenate(
        [
            pack(b.vectors.T @ gram @ b.vectors + b.rotation.T @ aim @ b.rotation) * b.damping
            for b, gram, aim in zip(system.bases, force.grams, goal.matrices, strict=False)
        ]
    )
    aims = [goal.inequalities, *map(pack, goal.matrices[count:]), goal.equalities]
    aim = jnp.concatenate(aims)
    A, root, border = system.grams, system.root, system.border

    def eliminate(shortfall: Array, push: Array | float) -> tuple[Array, Array]:
        half = _forward(root, shortfall)
        values = _both(system.border_root, push + half @ border)
        return _backward(root, half - border @ values), values

    multipliers, values = eliminate(aim - A @ pull, force.values)
    coordinates = pull + multipliers @ A
    for _ in range(care.refinements):
        reached = (
            A @ coordinates + system.values @ values + _has_slack(program, len(A)) * multipliers
        )
        more, further = eliminate(aim - reached, 0.0)
        multipliers, values, coordinates = (
            multipliers + more,
            values + further,
            coordinates + more @ A,
        )
    parts = split_like(coordinates, [basis.damping for basis in system.bases])
    grams, duals = [], []
    for basis, part, gram_aim in zip(system.bases, parts, goal.matrices, strict=False):
        X = unpack(part * basis.damping)
        grams.append(basis.vectors @ X @ basis.vectors.T)
        duals.append(gram_aim - basis.rotation @ X @ basis.rotation.T)
    inequalities, *conditions, equalities = split_like(multipliers, aims)
    return Lift(tuple(grams), values), Rows(
        inequalities, equalities, (*duals, *map(unpack, conditions))
    )


def _has_slack(program: Normalised, rows: int) -> np.ndarray:
    return (np.arange(rows) < rows - len(program.equalities)).astype(float)


def _basis(cone: Semidefinite, alpha: Array | None) -> Basis:
    side = len(cone.R)
    i, j = np.triu_indices(side)
    if alpha is None:
        return Basis(jnp.eye(side), cone.R, jnp.ones(len(i)))
    rotation, _ = lax.linalg.eigh(cone.R.T @ cone.R, symmetrize_input=False)
    vectors = cone.R @ rotation
    squares = jnp.sum(vectors**2, axis=0)
    return Basis(rotation, vectors, lax.rsqrt(1 + alpha * squares[i] * squares[j]))


def _entries(condition: Affine, Q: Array) -> Affine:
    """The packed entries of a semidefinite condition, scaled by its cone, as rows."""
    left, right = (jnp.tensordot(Q.T, side, 1) for side in (condition.left, condition.right))
    i, j = np.triu_indices(len(Q))
    return Affine(
        jnp.concatenate([left[i], left[j]], axis=1) * (packing_weights(len(Q)) / 2)[:, None, None],
        jnp.concatenate([right[j], right[i]], axis=1),
        jnp.zeros((len(i), 0)),
        jnp.zeros(len(i)),
    )


def _rotated(rows: Affine, block: slice, basis: Basis) -> Array:
    left, right = (
        side[..., block].swapaxes(0, 1) @ basis.vectors for side in (rows.left, rows.right)
    )
    i, j = np.triu_indices(len(basis.vectors))
    entries = sum(u[:, i] * v[:, j] + u[:, j] * v[:, i] for u, v in zip(left, right, strict=True))
    return entries * (basis.damping * packing_weights(len(basis.vectors)) / 2)


def _cholesky(matrix: Array, diagonal: Array | np.ndarray | None, care: Care) -> Array:
    lifted = matrix * (1 + care.regularisation) + (0.0 if diagonal is None else diagonal) + 1e-300
    matrix = jnp.where(jnp.eye(len(matrix), dtype=bool), lifted, matrix)
    # The transpose is the same matrix, already in LAPACK's order.
    return lax.linalg.cholesky(matrix.T, symmetrize_input=False)


def _forward(root: Array, b: Array) -> Array:
    return lax.linalg.triangular_solve(root, b, left_side=True, lower=True)


def _backward(root: Array, b: Array) -> Array:
    return lax.linalg.triangular_solve(root, b, left_side=True, lower=True, transpose_a=True)


def _both(root: Array, b: Array) -> Array:
    return _backward(root, _forward(root, b))
