"""Run a schedule on many instances, inside the class or not, a chunk at a time."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from drl2o.pep.contracts import Algorithm
from drl2o.pep.lifting import Lifting
from drl2o.problems.base import Problem
from drl2o.problems.inpainting import Inpainting
from drl2o.problems.saddle import SaddleProblem


def evaluate(problem: Problem, algorithm: Algorithm, schedule: np.ndarray) -> pd.DataFrame:
    """A row an instance: the final gap as `loss`, `f_star`, and whether it is `inside` the class.

    An LP also has the `residual` metric and the norm of the constraints' `violation`, and an
    image its `psnr` against the LP's optimum. A run that overflows gets the worst value, ±inf.
    """
    columns = _chunked(_measure, algorithm, _prepared(problem, algorithm), schedule)
    frame = pd.DataFrame({"f_star": problem["f_star"], "inside": problem.inside()} | columns)
    return frame[["loss", *frame.columns.drop("loss")]]


def losses(lifting: Lifting, problem: Problem, schedule: np.ndarray) -> np.ndarray:
    """The loss of each instance."""
    return _chunked(Lifting.losses, lifting, _prepared(problem, lifting.algorithm), schedule)


def lifts(lifting: Lifting, problem: Problem, schedule: np.ndarray) -> np.ndarray:
    """The lift of each instance as a row, so that the Euclidean norm is the lifting's."""
    parts = jax.tree.leaves(_chunked(Lifting.lifts, lifting, problem, schedule))
    return np.hstack([part.reshape(len(problem), -1) for part in parts])


def final_iterates(problem: Problem, algorithm: Algorithm, schedule: np.ndarray) -> Any:
    """x [N, n], or (x, u) for an LP, in the data's coordinates. The solutions are not used."""
    problem = _prepared(problem, algorithm).uncentred()
    return _chunked(Lifting.final_iterates, Lifting(algorithm), problem, schedule)


def final_points(problem: Problem, algorithm: Algorithm, schedule: np.ndarray) -> np.ndarray:
    """The last x of each instance, [N, n]."""
    iterates = final_iterates(problem, algorithm, schedule)
    return iterates[0] if problem.form == "saddle" else iterates


def _chunked(function: Callable, static: Any, problem: Problem, schedule: np.ndarray) -> Any:
    """`function(static, problem, schedule)`, whose results have the leading axis N, under jit."""
    schedule = np.asarray(schedule, float)
    return problem.in_chunks(lambda chunk: _compiled(function)(static, chunk, schedule))


@functools.cache
def _compiled(function: Callable) -> Callable:
    return jax.jit(function, static_argnums=0)


def _prepared(problem: Problem, algorithm: Algorithm) -> Problem:
    return problem if algorithm.prepare is None else algorithm.prepare(problem)


def _measure(algorithm: Algorithm, problem: Problem, schedule: Array) -> dict[str, Array]:
    columns = {"loss": Lifting(algorithm).losses(problem, schedule)}
    if isinstance(problem, SaddleProblem):
        offsets, _ = Lifting(algorithm).final_iterates(problem, schedule)
        columns["residual"] = Lifting(algorithm, metric="residual").losses(problem, schedule)
        columns["violation"] = jax.vmap(_violation, (None, 0, 0))(problem, problem.each, offsets)
    if isinstance(problem, Inpainting):
        pixels = (problem.shared | problem.each)["image"].shape[-3:]
        error = jnp.mean(offsets[:, : np.prod(pixels)] ** 2, axis=1)
        columns["psnr"] = -10 * jnp.log10(jnp.where(jnp.isnan(error), jnp.inf, error))
    return columns


def _violation(problem: SaddleProblem, own: dict[str, Array], offset: Array) -> Array:
    instance = problem.shared | own
    _, q, _, _, floor = problem.vectors(instance)
    slack = problem.apply(instance, offset + instance["x_star"]) - q
    violation = jnp.linalg.norm(jnp.where(floor == 0, jnp.minimum(slack, 0.0), slack))
    return jnp.where(jnp.isnan(violation), jnp.inf, violation)
