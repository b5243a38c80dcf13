"""The gradient by diffcp's implicit differentiation of the solution map (the paper's Lemma 7).

diffcp 1.1.9 returns Clarabel's y and s in the wrong order for semidefinite cones of side 4 or
more, and differentiates there. So the solution reaches it as a warm start of SCS, whose order is
the one that diffcp assumes. Its default linear solver, LSQR, stops far from the answer on these
programs, so the dense one is used, which limits their size.
"""

import diffcp
import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse

from drl2o.conic.accuracy import reduced_objective
from drl2o.conic.explicit import Explicit, explicit, pack_move, pack_rows, row_ends, sides
from drl2o.conic.program import Normalised, Solution
from drl2o.errors import InputError

MAX_SIZE = 6000  # variables plus constraints


def require_small(program: Normalised) -> None:
    columns = len(pack_move(program.objective))
    size = len(program.weights) * (row_ends(program)[-1] + 2 * columns)
    if size > MAX_SIZE:
        raise InputError(
            f"the diffcp back end takes at most {MAX_SIZE} variables and constraints, and this "
            f"program has {size}: use clusters, a shorter horizon or another back end"
        )


def derivative(program: Normalised, solution: Solution) -> Normalised:
    """The derivative of the optimal value in the program's data."""
    data, pullback = jax.vjp(explicit, program)
    count, (rows, columns) = len(program.weights), data.matrix.shape
    weights, ends = np.asarray(program.weights), row_ends(program)
    x = np.asarray(jax.vmap(pack_move)(solution.moves))
    y = weights[:, None] * np.asarray(jax.vmap(pack_rows)(solution.multipliers))

    # Rows are laid out sample by sample, then the ball's, and sorted by their kind of cone.
    A = -sparse.kron(sparse.eye_array(count), sparse.csr_array(data.matrix), format="csr")
    b, c = np.ravel(data.offsets), -np.outer(weights, data.objective).ravel()
    kinds = np.tile(np.repeat([0, 1, 3], np.diff([0, *ends[:2], rows])), count)
    cones = {"z": count * int(ends[0]), "l": count * len(program.inequalities), "q": []}
    primal, dual = x.ravel(), y.ravel()
    if program.radius is not None:
        pick = sparse.eye_array(count * (columns + 1), format="csr")
        lengths = count * columns + np.arange(count)
        in_cones = np.column_stack([lengths, np.arange(count * columns).reshape(count, -1)])
        budget = sparse.csr_array(weights[None]) @ pick[lengths]
        A = sparse.vstack([A @ pick[: count * columns], budget, -pick[in_cones.ravel()]], "csr")
        b = np.concatenate([b, [program.radius], np.zeros(in_cones.size)])
        c = np.concatenate([c, np.zeros(count)])
        kinds = np.concatenate([kinds, [1], np.full(in_cones.size, 2)])
        cones |= {"l": count * len(program.inequalities) + 1, "q": [columns + 1] * count}
        reduced = jax.vmap(lambda own: pack_move(reduced_objective(program, own)))
        norms = np.column_stack([np.full(count, solution.price), -reduced(solution.multipliers)])
        primal = np.concatenate([primal, np.linalg.norm(x, axis=1)])
        dual = np.concatenate([dual, [solution.price], (weights[:, None] * norms).ravel()])
    order = np.argsort(kinds, kind="stable")
    A, b, dual = sparse.csc_matrix(A[order]), b[order], dual[order]
    *_, adjoint = diffcp.solve_and_derivative(
        A,
        b,
        c,
        cones | {"s": sides(program) * count},
        warm_start=(primal, dual, b - A @ primal),
        mode="dense",
        solve_method="SCS",
        eps=1e-7,
    )
    dA, db, dc = adjoint(-c, np.zeros_like(b), np.zeros_like(b))

    back = np.argsort(order)
    dA, db = sparse.csr_array(dA)[back], db[back]
    blocks = (dA[i * rows : (i + 1) * rows, i * columns : (i + 1) * columns] for i in range(count))
    cotangent = Explicit(
        objective=weights @ (x - dc[: count * columns].reshape(count, -1)),
        matrix=-jnp.asarray(sum(block.toarray() for block in blocks)),
        offsets=db[: count * rows].reshape(count, -1),
    )
    (result,) = pullback(jax.tree.map(lambda leaf: program.unit * jnp.asarray(leaf), cotangent))
    return result._replace(base=jnp.ones(()))
