"""What a recipe and a method minimise."""

import jax
import numpy as np

from drl2o.errors import InputError
from drl2o.learning.recipes import Recipe
from drl2o.pep.contracts import Algorithm
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import empirical_risk
from drl2o.problems.base import Problem


def lifting_for(recipe: Recipe, algorithm: Algorithm, problem: Problem) -> Lifting:
    """The recipe's loss, metric, norm and class. The metric `auto` is the problem's own."""
    metric = problem.training_metric if recipe.metric == "auto" else recipe.metric
    return Lifting(algorithm, recipe.loss, metric, recipe.norm, recipe.tight_class)


def radius_for(method: str, epsilon: float) -> float:
    """The three methods are one objective at three radii."""
    radii = {"dr-l2o": epsilon, "l2o": 0.0, "opt-pep": np.inf}
    if method not in radii:
        raise InputError(f"unknown method '{method}': give {', '.join(radii)}")
    return float(radii[method])


def validation_loss(
    recipe: Recipe, algorithm: Algorithm, problem: Problem, schedule: np.ndarray
) -> float:
    """The mean final loss in the recipe's metric, on a problem that the algorithm has prepared."""
    final = Lifting(algorithm, "final", lifting_for(recipe, algorithm, problem).metric)
    return float(_mean_loss(final, problem, schedule))


_mean_loss = jax.jit(empirical_risk, static_argnums=0)
