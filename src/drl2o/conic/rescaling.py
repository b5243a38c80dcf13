"""Change the Gram basis of a worst-case program, so that its support becomes round.

Long steps stretch the support by many powers of ten, and fast convergence flattens it along
directions that are not the axes. A row is a product of vectors, so changing their basis cancels
digits of the vectors, where the Gram matrix would lose twice as many.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import stop_gradient
from jax.scipy.linalg import block_diag, solve_triangular

from drl2o.conic.affine import Affine, Lift, concatenate, gram_sizes, row_sizes
from drl2o.conic.program import Normalised, Rows, dot

Frame = tuple[Array, ...]  # lower-triangular T for each Gram block, with G = T·G′·Tᵀ

FLATTEST = 1e-7  # the share of its longest axis to which one refit shrinks the others, in G
INDEPENDENT = 1e-7  # the share of a condition's vector that is taken to be its own
SPREAD = 10.0  # how much wider the support is taken to be than a point inside it


def identity(program: Normalised) -> Frame:
    return tuple(np.eye(len(gram)) for gram in program.objective.grams)  # type: ignore[misc]


def refitted(frame: Frame, inside: Lift) -> Frame:
    """The frame in which the support is round, judging by one point well inside it."""
    spectra = [jnp.linalg.eigh(gram[0]) for gram in inside.grams]
    longest = jnp.max(jnp.stack([spectrum[-1] for spectrum, _ in spectra]))

    def refit(old: Array, spectrum: Array, axes: Array) -> Array:
        widths = jnp.clip(SPREAD * spectrum, jnp.minimum(FLATTEST * longest, 1.0), longest)
        return old @ jnp.linalg.qr((axes * jnp.sqrt(widths)).T, mode="r").T

    return tuple(refit(old, *pair) for old, pair in zip(frame, spectra, strict=True))


def in_frame(program: Normalised, frame: Frame) -> Normalised:
    """The same program in G′, with units for the values in which |Fₖ| ≤ 1 + trace G′.

    Derivatives treat the frame and all other scales as constants.
    """
    basis, count, offsets = block_diag(*frame), len(frame), program.offsets

    def turned(rows: Affine) -> Affine:
        return rows.in_basis(slice(None), basis)

    inequalities, equalities = turned(program.inequalities), turned(program.equalities)
    limiting = replace(inequalities, constant=offsets.inequalities[0]), equalities, -equalities
    shape = len(basis), len(program.objective.values)
    values = stop_gradient(_largest_values(concatenate(limiting, *shape)))
    inequalities, equalities = (rows.in_units(1.0, values) for rows in (inequalities, equalities))
    grams = tuple(T.T @ c @ T for T, c in zip(frame, program.objective.grams, strict=True))
    slope = Lift(grams, program.objective.values * values)
    unit = stop_gradient(jnp.sqrt(dot(slope, slope)))
    conditions = [turned(part) for part in program.semidefinite]
    mixings = [_whitening(stop_gradient(part)) for part in conditions]
    mixed = (W @ offset @ W.T for W, offset in zip(mixings, offsets.matrices[count:], strict=True))
    return program._replace(
        objective=jax.tree.map(lambda c: c / unit, slope),
        inequalities=inequalities / row_sizes(inequalities),
        equalities=equalities / row_sizes(equalities),
        semidefinite=tuple(map(_mixed, conditions, mixings, strict=True)),
        offsets=Rows(
            offsets.inequalities / row_sizes(inequalities),
            offsets.equalities / row_sizes(equalities),
            (*offsets.matrices[:count], *mixed),
        ),
        unit=program.unit * unit,
    )


def _largest_values(rows: Affine) -> Array:
    """For each k, a number b with |Fₖ| ≤ b·(1 + trace G), from the rows ≥ 0 that hold Fₖ alone."""
    alone = jnp.sum(rows.values != 0, axis=1, keepdims=True) == 1
    limits = (gram_sizes(rows) + jnp.abs(rows.constant))[:, None] / jnp.abs(rows.values)
    above, below = (
        jnp.min(jnp.where(alone & (sign * rows.values > 0), limits, jnp.inf), axis=0)
        for sign in (-1, 1)
    )
    return jnp.maximum(jnp.maximum(above, below), 1e-150)


def _whitening(condition: Affine) -> Array:
    """The congruence that makes a semidefinite condition's vectors orthonormal."""
    vectors = jnp.concatenate([condition.left, condition.right], 1).reshape(len(condition), -1)
    own = jnp.diag(INDEPENDENT * jnp.linalg.norm(vectors, axis=1) + 1e-150)
    root = jnp.linalg.qr(jnp.hstack([vectors, own]).T, mode="r").T
    return solve_triangular(root, jnp.eye(len(root)), lower=True)


def _mixed(condition: Affine, mixing: Array) -> Affine:
    left, right = (jnp.tensordot(mixing, side, 1) for side in (condition.left, condition.right))
    return replace(condition, left=left, right=right)
