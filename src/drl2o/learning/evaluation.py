"""Run a schedule on many instances, inside the class or not, a chunk at a time."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from drl2o.algorithms import get_algorithm
from drl2o.pep.contracts import Algorithm, Constants
from drl2o.pep.lifting import Lifting
from drl2o.problems.base import Problem
from drl2o.problems.inpainting import Inpainting
from drl2o.problems.saddle import SaddleProblem

STARTS = ("x0", "u0")


class Points(NamedTuple):
    """The last iterate of each instance. Entries that have overflowed are infinite."""

    x: np.ndarray  # [N, n]
    u: np.ndarray | None = None  # an LP's multipliers


def evaluate(
    problem: Problem, algorithm: Algorithm, schedule: np.ndarray, metric: str = "gap"
) -> pd.DataFrame:
    """A row an instance: the final `loss`, `f_star`, and whether it is `inside` the class.

    An LP also has the `residual` metric and the norm of the constraints' `violation`, and an
    image its `psnr` against the LP's optimum. A run that overflows gets the worst value, ±inf.
    """
    lifting = Lifting(algorithm, metric=metric)
    columns = _chunked(_measure, lifting, algorithm.prepared(problem), schedule)
    frame = pd.DataFrame({"f_star": problem["f_star"], "inside": problem.inside()} | columns)
    return frame[["loss", *frame.columns.drop("loss")]]


def losses(lifting: Lifting, problem: Problem, schedule: np.ndarray) -> np.ndarray:
    """The loss of each instance."""
    return _chunked(Lifting.losses, lifting, lifting.algorithm.prepared(problem), schedule)


def lifts(lifting: Lifting, problem: Problem, schedule: np.ndarray) -> np.ndarray:
    """The lift of each instance as a row, so that the Euclidean norm is the lifting's."""
    parts = jax.tree.leaves(_chunked(Lifting.lifts, lifting, problem, schedule))
    return np.hstack([part.reshape(len(problem), -1) for part in parts])


def run(problem: Problem, algorithm: Algorithm, schedule: np.ndarray, extra: int = 0) -> Points:
    """Run the schedule, then `extra` standard steps. The problem need not be solved.

    Those steps belong to the problem's default method and to the instances' own L, so they
    converge from any point. An instance on which the schedule overflows starts again for them.
    """
    problem = problem.uncentred()
    lifting, prepared = Lifting(algorithm), algorithm.prepared(problem)
    points = jax.tree.leaves(_chunked(Lifting.final_iterates, lifting, prepared, schedule))
    if extra:
        finite = np.isfinite(np.hstack(points)).all(axis=1, keepdims=True)
        starts = {k: np.where(finite, v, problem[k]) for k, v in zip(STARTS, points, strict=False)}
        own_L = problem["own_L"] if problem.has("own_L") else problem.curvature()[0]
        plain = get_algorithm(problem.algorithm)
        step = plain.standard(Constants(np.max(own_L) or 1.0, 0.0, 1.0), 1)
        points = problem.adding(**starts).in_chunks(lambda part: _repeat(plain, part, step, extra))
    return Points(*(np.where(np.isnan(point), np.inf, point) for point in points))


@functools.partial(jax.jit, static_argnums=0)
def _repeat(algorithm: Algorithm, problem: Problem, step: Array, count: int) -> list[Array]:
    def advance(_: int, points: list[Array]) -> list[Array]:
        moved = problem.adding(**dict(zip(STARTS, points, strict=False)))
        return jax.tree.leaves(Lifting(algorithm).final_iterates(moved, step))

    return jax.lax.fori_loop(0, count, advance, [problem.each[k] for k in STARTS if problem.has(k)])


def _chunked(function: Callable, static: Any, problem: Problem, schedule: np.ndarray) -> Any:
    """`function(static, problem, schedule)`, whose results have the leading axis N, under jit."""
    schedule = np.asarray(schedule, float)
    return problem.in_chunks(lambda chunk: _compiled(function)(static, chunk, schedule))


@functools.cache
def _compiled(function: Callable) -> Callable:
    return jax.jit(function, static_argnums=0)


def _measure(lifting: Lifting, problem: Problem, schedule: Array) -> dict[str, Array]:
    columns = {"loss": lifting.losses(problem, schedule)}
    if isinstance(problem, SaddleProblem):
        offsets, _ = lifting.final_iterates(problem, schedule)
        columns["residual"] = replace(lifting, metric="residual").losses(problem, schedule)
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
