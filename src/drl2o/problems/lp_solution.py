"""Reference saddle points of linear programs, from Clarabel, and their verification."""

from typing import NamedTuple

import clarabel
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from drl2o.errors import InputError

OPTIMAL = 1e-6  # the relative residual past which a pair is not a saddle point


class StandardForm(NamedTuple):
    """min cᵀx with lower ≤ x ≤ upper and Mx − q zero in its first rows, non-negative after."""

    c: np.ndarray
    M: sparse.csr_array
    q: np.ndarray
    equalities: int
    lower: np.ndarray
    upper: np.ndarray


def saddle_point(lp: StandardForm, label: str) -> tuple[np.ndarray, np.ndarray]:
    """Clarabel's (x*, u*), which is central among the solutions. `label` names the instance."""
    x_unit, cost_unit, row_unit = _units(lp)
    low, high = np.isfinite(lp.lower), np.isfinite(lp.upper)
    identity = sparse.eye_array(len(lp.c), format="csr")
    rows = sparse.vstack([-lp.M / row_unit, -identity[low], identity[high]], format="csc")
    offsets = np.concatenate([-lp.q / row_unit, -lp.lower[low], lp.upper[high]]) / x_unit
    cones = [
        clarabel.ZeroConeT(lp.equalities),
        clarabel.NonnegativeConeT(len(offsets) - lp.equalities),
    ]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.direct_solve_method = False, 1, "qdldl"
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    no_quadratic = sparse.csc_array((len(lp.c), len(lp.c)))
    result = clarabel.DefaultSolver(
        no_quadratic, lp.c / cost_unit, rows, offsets, cones, settings
    ).solve()
    for status, cause in (("PrimalInfeasible", "infeasible"), ("DualInfeasible", "unbounded")):
        if status in str(result.status):
            raise InputError(f"{label} is {cause}")
    x = np.clip(x_unit * np.array(result.x), lp.lower, lp.upper)
    u = cost_unit / row_unit * np.array(result.z[: len(lp.q)])
    u[lp.equalities :] = np.maximum(u[lp.equalities :], 0.0)
    if not residual(lp, x, u) <= OPTIMAL:
        raise InputError(
            f"{label} was not solved (Clarabel: {result.status}): it may be infeasible, unbounded "
            "or badly scaled; rescale it, or supply x_star and u_star"
        )
    return x, u


def residual(lp: StandardForm, x: np.ndarray, u: np.ndarray) -> float:
    """How far one projected gradient step moves (x, u), relative to their sizes."""
    x_unit, cost_unit, row_unit = _units(lp)
    x_size = max(np.abs(x).max(), 1e-3 * x_unit)
    u_size = max(np.abs(u).max(initial=0.0), cost_unit / row_unit)
    reduced_cost = (lp.c - lp.M.T @ u) / (row_unit * u_size)
    slack = (lp.M @ x - lp.q) / (row_unit * x_size)
    slack[lp.equalities :] = np.minimum(slack, u / u_size)[lp.equalities :]
    moved = np.clip(reduced_cost, (x - lp.upper) / x_size, (x - lp.lower) / x_size)
    return float(np.abs(np.concatenate([moved, slack])).max())


def operator_norm(M: sparse.csr_array) -> float:
    """‖M‖₂."""
    if M.count_nonzero() == 0:
        return 0.0
    if min(M.shape) <= 200:
        small = M @ M.T if M.shape[0] < M.shape[1] else M.T @ M
        return float(np.sqrt(np.linalg.eigvalsh(small.toarray())[-1]))
    unit = abs(M).max()
    return float(unit * svds(M / unit, 1, tol=1e-4, return_singular_vectors=False, rng=0)[0])


def _units(lp: StandardForm) -> tuple[float, float, float]:
    """Typical sizes of x, c and M, which make the tolerances independent of the units."""
    row_unit = np.abs(lp.M.data).max(initial=0.0) or 1.0
    x_unit = _typical(lp.q) / row_unit or _typical(np.concatenate([lp.lower, lp.upper]))
    return x_unit or 1.0, np.abs(lp.c).max() or 1.0, row_unit


def _typical(values: np.ndarray) -> float:
    """A median, so that a huge number that stands for "no limit" does not loosen the checks."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.quantile(sizes, 0.5, method="lower")) if len(sizes) else 0.0
