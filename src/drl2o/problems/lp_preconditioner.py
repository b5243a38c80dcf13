"""What the solutions of a family of linear programs teach: a scaling and a start.

The scaling follows how much each variable and each multiplier varies from one solution to the
next. The start is a ridge regression of the solution on the vectors c, b, h, lower and upper.
"""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.errors import InputError
from drl2o.pep.oracles import Instance
from drl2o.problems.base import Arrays
from drl2o.problems.matrices import checked_indices
from drl2o.problems.saddle import SaddleProblem
from drl2o.problems.saddle_sizes import NO_LIMIT, Pair, diagonal_steps

VECTORS = ("c", "b", "h", "lower", "upper")
SCALING = ("x_scale", "u_scale", "x_size", "u_size")
REGRESSION = ("features", "feature_mean", "directions", "response")

FLOORS = (0.03, 0.003)  # of the sizes of x and of u, as shares of the largest
RANK = 8  # the most directions in the vectors that the start follows
RIDGE = 0.1  # the least, per instance, on standardised features
LEVERAGE = 0.2  # the most weight that an instance's own solution has in its start


def fit(problem: SaddleProblem) -> Arrays:
    """The preconditioner of solved instances. With very few of them it has no start."""
    solutions = problem["x_star"], problem["u_star"]
    learned, centres = {}, [problem["x0"], problem["u0"]]
    if len(problem) * LEVERAGE > 1:
        vectors = np.hstack([problem[name] for name in VECTORS])
        learned, centres = (
            _regression(vectors, np.hstack(solutions)),
            [v.mean(0) for v in solutions],
        )
    usual = _mean(type(problem).usual_sizes, problem)
    sizes = tuple(map(_sizes, solutions, centres, usual, FLOORS, strict=True))
    steps = diagonal_steps(sizes, *_mean(_sums, problem, sizes))  # type: ignore[arg-type]
    return dict(zip(SCALING, (*map(np.sqrt, steps), *sizes), strict=True)) | learned


def predicted(z: Instance) -> Pair:
    """The start of an instance that carries a preconditioner, before projection on its bounds."""
    start = z["start"]
    if "features" in z:
        found = jnp.concatenate([z[name] for name in VECTORS])[z["features"]]
        change = jnp.where(jnp.abs(found) < NO_LIMIT, found - z["feature_mean"], 0.0)
        start = start + change @ z["directions"] @ z["response"]
    return start[: len(z["c"])], start[len(z["c"]) :]


def checked(learned: Mapping[str, Any], n: int, m: int) -> Arrays:
    """The arrays of a schedule's preconditioner, if they suit n variables and m rows."""
    needed = SCALING + ("start",) * (len(learned) > 4) + REGRESSION * (len(learned) > 5)
    if set(learned) != set(needed):
        raise InputError(
            f"the schedule's preconditioner has {', '.join(learned)}, "
            f"and an LP's has {', '.join(needed)}"
        )
    found = {name: np.asarray(array, float) for name, array in learned.items()}
    if (own := (found["x_scale"].size, found["u_scale"].size)) != (n, m):
        raise InputError(
            f"the schedule was learned for LPs with {own[0]} variables and {own[1]} rows, "
            f"and these have {n} and {m}"
        )
    count, rank = np.size(found.get("features", 0)), len(np.atleast_2d(found.get("response", 0)))
    shapes = (n,), (m,), (n,), (m,), (n + m,), (count,), (count,), (count, rank), (rank, n + m)
    for name, shape in zip(needed, shapes, strict=False):
        if found[name].shape != shape or (name in SCALING and (found[name] <= 0).any()):
            wanted = "positive numbers" if name in SCALING else "numbers"
            raise InputError(f"the preconditioner's '{name}' must hold {wanted} in shape {shape}")
    if "features" in found:
        found["features"] = checked_indices("features", found["features"], 3 * n + m)
    return found


def _regression(vectors: np.ndarray, solutions: np.ndarray) -> Arrays:
    """The ridge grows until no instance has more than LEVERAGE on its own start.

    So each start's error is at least 1 − LEVERAGE of what it would be were that instance left
    out, and the training set looks much as new instances will to the steps and to the radius.
    """
    count, centre = len(solutions), solutions.mean(0)
    vectors = np.where((np.abs(vectors) < NO_LIMIT).all(0), vectors, 0.0)
    mean, spread = vectors.mean(0), vectors.std(0)
    (varying,) = np.nonzero(spread > 1e-9 * np.abs(mean))
    if not len(varying):
        return {"start": centre}
    standard = (vectors - mean)[:, varying] / spread[varying]
    left, values, right = np.linalg.svd(standard, full_matrices=False)
    rank = min(RANK, np.sum(values > 1e-6 * values[0]))
    left, values, right, ridge = left[:, :rank], values[:rank], right[:rank], RIDGE * count
    while 1 / count + np.max(left**2 @ (values**2 / (values**2 + ridge))) > LEVERAGE:
        ridge *= 1.5
    response = (values / (values**2 + ridge))[:, None] * (left.T @ (solutions - centre))
    parts = varying, mean[varying], _rounded((right / spread[varying]).T), _rounded(response)
    return {"start": centre} | dict(zip(REGRESSION, parts, strict=True))


def _rounded(array: np.ndarray) -> np.ndarray:
    """To four digits, which is more than a start needs and keeps a schedule's JSON short."""
    return np.char.mod("%.4g", array).astype(float)


def _sizes(solutions: np.ndarray, centre: Any, usual: np.ndarray, floor: float) -> np.ndarray:
    """The spread, with a floor for what these instances left at rest, as the next may not."""
    spread = np.sqrt(np.mean((solutions - centre) ** 2, axis=0))
    largest = np.max((spread + 0.01 * np.abs(solutions).mean(0)) / usual, initial=0.0)
    return spread + max(floor, 1 / len(solutions)) * (largest or 1.0) * usual


def _sums(problem: SaddleProblem, z: Instance, sizes: Pair) -> tuple[Pair, Array, Array]:
    c, q, *_ = problem.vectors(z)
    return problem.magnitudes(z, sizes), jnp.abs(c), jnp.abs(q)


def _mean(function: Any, problem: SaddleProblem, *arguments: Any) -> Any:
    return jax.tree.map(lambda v: v.mean(0), problem.mapped(function, *arguments))
