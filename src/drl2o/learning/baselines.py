"""Schedules from the literature, which need only the class constants."""

import numpy as np

from drl2o.algorithms import get_algorithm
from drl2o.pep.contracts import Algorithm, Constants
from drl2o.problems.base import Problem
from drl2o.problems.quadratic import Quadratic

_METHODS = {"smooth": ("gradient_descent", "nesterov"), "composite": ("ista", "fista")}


def baselines(problem: Problem, horizon: int) -> dict[str, tuple[Algorithm, np.ndarray]]:
    """By name, those of constant, silver, chebyshev, nesterov, fista and pdhg that apply."""
    constants = problem.constants
    if problem.form == "saddle":
        pdhg = get_algorithm("pdhg")
        return {"pdhg": (pdhg, pdhg.standard(constants, horizon))}
    plain, accelerated = map(get_algorithm, _METHODS[problem.form])
    found = {
        "constant": (plain, plain.standard(constants, horizon)),
        "silver": (plain, silver(constants, horizon)),
    }
    if isinstance(problem, Quadratic):
        found["chebyshev"] = (plain, chebyshev(constants, horizon))
    return found | {accelerated.name: (accelerated, accelerated.standard(constants, horizon))}


def silver(constants: Constants, horizon: int) -> np.ndarray:
    """The first steps of the infinite silver schedule (Altschuler and Parrilo, 2023).

    Step t depends on the largest power of two that divides t. With μ = 0 the steps are
    √2, 2, √2, 2 + √2, … over L, and the rate is proved at the horizons 2ᵏ − 1.
    """
    L, mu, _ = constants
    steps, z = np.empty((horizon, 1)), 1.0  # y and z are the authors' times L/μ
    for level in range(horizon.bit_length()):
        xi = 1 - z * mu / L
        growth = xi + np.hypot(1, xi)
        y, z = z / growth, z * growth
        steps[2**level - 1 :: 2**level] = (1 + y) / (L + mu * y)
    return steps


def chebyshev(constants: Constants, horizon: int) -> np.ndarray:
    """The reciprocal roots of the Chebyshev polynomial on [μ, L] (Young, 1953).

    That polynomial promises nothing when μ = 0. The roots are then those that minimise the
    worst gap on quadratics, to LR²/(2(2K + 1)²).
    """
    L, mu, _ = constants
    angles = (2 * np.arange(horizon) + 1) * np.pi / (4 * horizon + (0 if mu > 0 else 2))
    roots = list(mu + (L - mu) * np.cos(angles) ** 2)
    # Leja's order, each root far from those before it, keeps rounding errors from growing.
    ordered = [roots.pop(0)]
    while roots:
        distances = np.abs(np.subtract.outer(roots, ordered)) / L
        ordered.append(roots.pop(np.log(distances).sum(axis=1).argmax()))
    return 1 / np.array(ordered)[:, None]
