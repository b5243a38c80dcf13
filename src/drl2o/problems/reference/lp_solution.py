"""Reference saddle points of linear programs: Clarabel's if it verifies, and else HiGHS's."""

import clarabel
import numpy as np
from scipy import sparse

from drl2o.errors import InputError
from drl2o.problems.reference.lp_optimality import OPTIMAL, Pair, StandardForm, cleaned
from drl2o.problems.reference.lp_units import balanced_units, uniform_units

VERDICTS = {2: "infeasible", 3: "unbounded"}  # by the status of `linprog`
TALL = 2  # inequalities per variable, past which most of them must be idle
ROUNDS = 5  # of adding inequalities, before all are taken


def saddle_point(lp: StandardForm, label: str) -> Pair:
    """A verified (x*, u*). `label` names the instance in an error.

    Clarabel comes first because its point is central among the solutions, where HiGHS's is an
    arbitrary vertex, and the duality gap of a run depends on which is used.
    """
    units = uniform_units(lp)
    central = _central(units.of(lp))
    if central is not None and central.residual <= OPTIMAL:
        return units.restored(lp, central)
    verdicts = set()
    for units in balanced_units(lp):
        vertex, verdict = _highs(units.of(lp))
        if vertex is not None and vertex.residual <= OPTIMAL:
            return units.restored(lp, vertex)
        verdicts.add(verdict)
    if len(verdicts) == 1 and None not in verdicts:
        raise InputError(f"{label} is {verdicts.pop()}")
    suspected = " or ".join(sorted(filter(None, verdicts))) or "too ill-conditioned"
    raise InputError(
        f"{label} was not solved: no point of Clarabel or HiGHS meets the optimality conditions. "
        f"It may be {suspected}; if not, supply x_star and u_star"
    )


def _central(lp: StandardForm) -> Pair | None:
    """Clarabel's point. Of very many inequalities it is shown only those that it has broken."""
    if len(lp.q) - lp.equalities > TALL * len(lp.c):
        shown, u = np.arange(len(lp.q)) < lp.equalities, np.zeros(len(lp.q))
        for _ in range(ROUNDS):
            if (found := _clarabel(lp._replace(M=lp.M[shown], q=lp.q[shown]))) is None:
                break
            x, u[shown] = found
            broken = (lp.M @ x < lp.q) & ~shown
            if not broken.any():
                if (pair := _judged(lp, x, u)).residual <= OPTIMAL:
                    return pair
                break
            shown |= broken
    found = _clarabel(lp)
    return found and _judged(lp, *found)


def _clarabel(lp: StandardForm) -> tuple[np.ndarray, np.ndarray] | None:
    low, high = np.flatnonzero(np.isfinite(lp.lower)), np.flatnonzero(np.isfinite(lp.upper))
    signs = np.repeat([-1.0, 1.0], [len(low), len(high)])
    starts = np.concatenate([lp.M.indptr, lp.M.nnz + 1 + np.arange(len(signs))])
    entries = np.concatenate([-lp.M.data, signs]), np.concatenate([lp.M.indices, low, high]), starts
    offsets = np.concatenate([-lp.q, -lp.lower[low], lp.upper[high]])
    rows = sparse.csr_array(entries, (len(offsets), len(lp.c))).tocsc()
    cones = [
        clarabel.ZeroConeT(lp.equalities),
        clarabel.NonnegativeConeT(len(offsets) - lp.equalities),
    ]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.direct_solve_method = False, 1, "qdldl"
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    no_quadratic = sparse.csc_array((len(lp.c), len(lp.c)))
    try:
        result = clarabel.DefaultSolver(no_quadratic, lp.c, rows, offsets, cones, settings).solve()
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
            raise
        return None
    if "Solved" not in str(result.status):
        return None
    return np.array(result.x), np.array(result.z[: len(lp.q)])


def _highs(lp: StandardForm) -> tuple[Pair | None, str | None]:
    """The point, or the reason why there is none."""
    from scipy.optimize import linprog  # slow to import, and seldom needed

    p = lp.equalities
    result = linprog(
        lp.c,
        A_ub=-lp.M[p:],
        b_ub=-lp.q[p:],
        A_eq=lp.M[:p],
        b_eq=lp.q[:p],
        bounds=np.column_stack([lp.lower, lp.upper]),
        options={"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9},
    )
    if not result.success:
        return None, VERDICTS.get(result.status)
    u = np.concatenate([result.eqlin.marginals, -result.ineqlin.marginals])
    return _judged(lp, result.x, u), None


def _judged(lp: StandardForm, x: np.ndarray, u: np.ndarray) -> Pair:
    u[lp.equalities :] = u[lp.equalities :].clip(min=0.0)
    return cleaned(lp, np.clip(x, lp.lower, lp.upper), u)
