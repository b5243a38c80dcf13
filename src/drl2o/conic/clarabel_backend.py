"""The Clarabel back end, through CVXPY."""

import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import jax
import numpy as np
from scipy import sparse

from drl2o.conic.affine import packed_positions, packing_weights
from drl2o.conic.explicit import explicit, row_ends, sides, unpack_move
from drl2o.conic.program import Normalised, Rows, Solution


class Attempt(NamedTuple):
    solution: Solution | None  # None if Clarabel returned no point
    seconds: float  # within Clarabel, without CVXPY's modelling


def solve(program: Normalised, tolerance: float, **settings: Any) -> Attempt:
    """Solve with Clarabel's residual and gap tolerances set to `tolerance`."""
    objective, dense, offsets = map(np.asarray, explicit(program))
    weights, ends = np.asarray(program.weights), row_ends(program)
    matrix = sparse.csr_array(dense)
    moves = [cp.Variable(len(objective)) for _ in weights]

    def constraints(move: cp.Variable, offset: np.ndarray) -> list[Any]:
        found = [matrix[: ends[0]] @ move == 0] if ends[0] else []
        found.append(matrix[ends[0] : ends[1]] @ move + offset[ends[0] : ends[1]] >= 0)
        for start, side in zip(ends[1:], sides(program), strict=False):
            at = packed_positions(side).ravel()
            entries = (matrix[start + at] @ move + offset[start + at]) / packing_weights(side)[at]
            found.append(cp.reshape(entries, (side, side), order="C") >> 0)
        return found

    samples = [constraints(move, offset) for move, offset in zip(moves, offsets, strict=True)]
    ball = []
    if program.radius is not None:
        ball = [weights @ cp.hstack([cp.norm(move) for move in moves]) <= float(program.radius)]
    model = cp.Problem(
        cp.Maximize(weights @ cp.vstack(moves) @ objective),
        [*(constraint for sample in samples for constraint in sample), *ball],
    )
    tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerance)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")  # we measure that
            model.solve(cp.CLARABEL, max_threads=1, accept_unknown=True, **tolerances, **settings)
    except BaseException as error:
        # A panic in Clarabel's Rust is not an Exception, and its class cannot be imported.
        if not isinstance(error, cp.SolverError) and type(error).__name__ != "PanicException":
            raise
        return Attempt(None, np.nan)
    seconds = model.solver_stats.solve_time or np.nan
    if moves[0].value is None:
        return Attempt(None, seconds)

    def multipliers(sample: list[Any], weight: float) -> Rows:
        duals: list[Any] = [np.asarray(constraint.dual_value) / weight for constraint in sample]
        equalities: Any = -duals.pop(0) if ends[0] else np.zeros(0)
        return jax.tree.map(np.asarray, Rows(duals[0], equalities, tuple(duals[1:])))

    packed = np.stack([np.asarray(move.value) for move in moves])
    solution = Solution(
        moves=jax.vmap(lambda x: unpack_move(program, x))(packed),
        multipliers=jax.tree.map(
            lambda *y: np.stack(y), *map(multipliers, samples, weights, strict=True)
        ),
        price=jax.numpy.reshape(ball[0].dual_value if ball else 0.0, ()),
        iterations=jax.numpy.asarray(model.solver_stats.num_iters),
    )
    return Attempt(solution, seconds)
