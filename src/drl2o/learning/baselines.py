"""Schedules from the literature, which need only the class constants."""

import numpy as np

from drl2o.algorithms import get_algorithm
from drl2o.algorithms.known_schedules import chebyshev, silver
from drl2o.pep.contracts import Algorithm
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
