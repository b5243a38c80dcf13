"""The rivals' seconds for a batch, each by its quickest interface and settings."""

import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from drl2o.problems import get_problem
from drl2o.rivals import external

REPEATS = 5


def least_time(work: Callable[[], Any]) -> float:
    seconds = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def lasso(data: Mapping[str, Any], tolerance: float) -> dict[str, float]:
    """Each gets, for each instance, its loosest tolerance that reaches our duality gap."""
    import celer
    import skglm
    from sklearn.linear_model import lasso_path

    A, lam = np.asfortranarray(data["A"]), float(data["lam"])
    gram, alphas = A.T @ A, np.array([lam / len(A)])
    model = skglm.datafits.Quadratic(), skglm.penalties.L1(alphas[0])

    def by_sklearn(b: np.ndarray, tol: float) -> np.ndarray:
        shared = {"precompute": gram, "Xy": b @ A, "check_input": False}
        return lasso_path(A, b, alphas=alphas, tol=tol, max_iter=10**6, **shared)[1][:, 0]

    def by_celer(b: np.ndarray, tol: float) -> np.ndarray:
        return celer.celer_path(A, b, "lasso", alphas=alphas, tol=tol, max_iter=100)[1][:, 0]

    def by_skglm(b: np.ndarray, tol: float) -> np.ndarray:
        solver = skglm.solvers.AndersonCD(tol=tol, fit_intercept=False)
        return solver.solve(A, b, *model)[0]

    def gap(b: np.ndarray, x: np.ndarray) -> float:
        r = b - A @ x
        dual = r * min(1.0, lam / np.abs(r @ A).max())
        return 1 - dual @ (b - dual / 2) / (r @ r / 2 + lam * np.abs(x).sum())

    def timed(solve: Callable) -> float:
        ladder = tolerance * 10 ** -np.arange(0, 12, 0.5)
        tols = [next(t for t in ladder if gap(b, solve(b, t)) <= tolerance) for b in data["b"]]
        return least_time(lambda: [*map(solve, data["b"], tols, strict=True)])

    with warnings.catch_warnings(action="ignore"):
        return {
            "scikit-learn": timed(by_sklearn),
            "celer": timed(by_celer),
            "skglm": timed(by_skglm),
        }


def qp(data: Mapping[str, Any], tolerance: float) -> dict[str, float]:
    """OSQP's own clock, set up once, at the best of three intervals between its tests."""
    instances = list(external.qps(get_problem("qp").unsolved(data)))

    def seconds(check_every: int) -> float:
        model, total = external.osqp_model(instances[0], tolerance, check_every), 0.0
        for instance in instances:
            model.update(l=instance["l"], u=instance["u"])
            info = model.solve(raise_error=True).info
            total += info.update_time + info.solve_time
        return total

    return {"OSQP": min(seconds(every) for every in (1, 5, 25) for _ in range(REPEATS))}


def least_gradients(data: Mapping[str, Any], tolerance: float) -> float:
    """The mean iterations of the conjugate residual method, which minimises ‖∇f‖ at each."""
    Q, gradient = data["Q"], np.matvec(data["Q"], data["x0"])
    goal, counts = tolerance * np.linalg.norm(gradient, axis=1), np.zeros(len(Q))
    image = np.matvec(Q, gradient)  # of the direction
    weight = np.vecdot(gradient, image)
    while (running := np.linalg.norm(gradient, axis=1) > goal).any():
        counts += running
        gradient = gradient - (weight / np.vecdot(image, image))[:, None] * image
        following = np.matvec(Q, gradient)
        weight, before = np.vecdot(gradient, following), weight
        image = following + (weight / before)[:, None] * image
    return float(counts.mean())
