"""Reference solutions of quadratic programs: Clarabel's, polished, and then judged row by row.

Each row and each column of the user's program is measured against the size of its own terms, so
units cannot hide an error. Only what rounding leaves of the largest terms is let pass.
"""

from collections.abc import Mapping

import clarabel
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import linalg, sparse

from drl2o.errors import InputError
from drl2o.pep.oracles import Instance
from drl2o.problems import qp_scaled
from drl2o.problems.qp_scaled import largest

OPTIMAL = 1e-6  # the relative residual past which a pair is not a solution
FLOOR = 1e-6  # the share of the largest size, after equilibration, that every size counts as
ACCURACY = 1e-11  # asked of Clarabel
EXACT = 1e-13  # the relative error at which polishing stops
POLISHES = 4
VERDICTS = {"PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}


def solution(instance: Mapping[str, np.ndarray]) -> np.ndarray:
    """z + y at a solution of the scaled program."""
    B, g, lower, upper = (instance[name] for name in ("B", "g", "lower", "upper"))
    h = 1 - instance["reach"]
    if not B.size:
        return np.zeros(len(B))

    def error(s: np.ndarray) -> float:
        z = np.clip(s, lower, upper)
        return float(np.linalg.norm(B @ ((2 * z - s) @ B - g) - z))

    # Clarabel's tolerances are partly absolute, so it gets a program of about unit size.
    size = max(np.abs(g).max(), np.abs(np.clip(0, lower, upper)).max()) or 1.0
    w, y = (size * v for v in _interior(h, g / size, B, lower / size, upper / size))
    points = [B @ w + y]
    for _ in range(POLISHES):  # Newton's method on the rows that seem to be at a bound
        z = np.clip(points[-1], lower, upper)
        active = z != points[-1]
        y, C = y * active, B[active]
        system = np.block([[np.diag(h), C.T], [C, np.zeros((len(C), len(C)))]])
        wrong = np.concatenate([h * w + g + y @ B, C @ w - z[active]])
        change = linalg.lstsq(system, wrong, cond=EXACT, lapack_driver="gelsy")[0]
        w, y[active] = w - change[: len(w)], y[active] - change[len(w) :]
        points.append(B @ w + y)
        if error(points[-1]) <= EXACT * size:
            break
    best = min(points, key=error)
    if not g.any():  # rounding in a multiplier, or in w, may then be all there is to measure it by
        plain = (np.clip(s, lower, upper) for s in (0 * best, best))
        return next((s for s in plain if error(s) <= ACCURACY * size), best)
    return best


def judged(instance: Instance, s: Array) -> dict[str, Array]:
    """The user's pair at the scaled point s, its objective, and its largest relative error."""
    P, q, A = instance["dense_P"], instance["q"], instance["dense_A"]
    x, y = qp_scaled.answer(instance, qp_scaled.split(instance, s))
    rows, columns = qp_scaled.errors(instance, x, y)
    # Where x or its gradient is zero, it is the difference of terms of these sizes.
    extent = jnp.abs(x) + FLOOR * jnp.abs(instance["Z"]).sum(axis=1) * largest(instance["g"], s)
    terms = jnp.abs(P) @ extent + jnp.abs(q) + jnp.abs(y) @ jnp.abs(A)
    residual = largest(
        _share(rows, jnp.abs(A) @ extent, instance["row_units"]),
        _share(columns, terms, instance["column_units"]),
    )
    return {"x_star": x, "y_star": y, "f_star": x @ (P @ x / 2 + q), "residual": residual}


def _share(errors: Array, sizes: Array, units: Array) -> Array:
    sizes = jnp.maximum(sizes, FLOOR * largest(sizes * units) / units)
    return jnp.where(errors == 0, 0.0, errors / jnp.maximum(sizes, errors))


def _interior(
    h: np.ndarray, g: np.ndarray, B: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sides = np.concatenate([upper, -lower])
    finite = np.isfinite(sides)
    weights = 1 / np.abs(sides[finite]).clip(min=1.0)  # so a distant bound costs no accuracy
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = ACCURACY
    rows = sparse.csc_array(np.vstack([B, -B])[finite] * weights[:, None])
    program = sparse.csc_array(np.diag(h)), g, rows, sides[finite] * weights
    cones = [clarabel.NonnegativeConeT(len(weights))]
    found = clarabel.DefaultSolver(*program, cones, settings).solve()
    if verdict := VERDICTS.get(str(found.status).removeprefix("Almost")):
        raise InputError(f"it is {verdict}")
    y = np.zeros(len(sides))
    y[finite] = found.z * weights
    return np.nan_to_num(found.x), np.nan_to_num(y[: len(B)] - y[len(B) :])
