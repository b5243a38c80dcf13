"""The program as explicit matrices, for the general-purpose back ends."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o import compiled
from drl2o.conic.affine import Lift, pack, split_like, unpack
from drl2o.conic.program import Normalised, Rows


class Explicit(NamedTuple):
    """max Σ weightᵢ·objective·xᵢ with offsetsᵢ + matrix·xᵢ in the cones, in packed vectors."""

    objective: Array  # [coordinates]
    matrix: Array  # [rows, coordinates]: the equalities, the inequalities, then the matrices
    offsets: Array  # [N, rows]


@compiled.jit()
def explicit(program: Normalised) -> Explicit:
    objective = pack_move(program.objective)
    columns = jax.lax.map(
        lambda x: pack_rows(program.rows(unpack_move(program, x))),
        jnp.eye(len(objective)),
        batch_size=32,
    )
    return Explicit(objective, columns.T, jax.vmap(pack_rows)(program.offsets))


def pack_move(move: Lift) -> Array:
    return jnp.concatenate([*map(pack, move.grams), move.values])


def unpack_move(program: Normalised, x: Array) -> Lift:
    *grams, values = split_like(x, [*map(pack, program.objective.grams), program.objective.values])
    return Lift(tuple(map(unpack, grams)), values)


def pack_rows(rows: Rows) -> Array:
    return jnp.concatenate([rows.equalities, rows.inequalities, *map(pack, rows.matrices)])


def sides(program: Normalised) -> list[int]:
    """The side of each semidefinite cone of one sample."""
    return [matrix.shape[-1] for matrix in program.offsets.matrices]


def row_ends(program: Normalised) -> np.ndarray:
    """Where the equalities, the inequalities and each matrix end among the packed rows."""
    triangles = [side * (side + 1) // 2 for side in sides(program)]
    return np.cumsum([len(program.equalities), len(program.inequalities), *triangles])
