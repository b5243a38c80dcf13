"""Gradient descent."""

from collections.abc import Iterator

import numpy as np
from jax import Array

from drl2o.algorithms.known_schedules import chebyshev, long_steps
from drl2o.pep.contracts import Algorithm, Constants
from drl2o.pep.oracles import Oracles


def run(oracles: Oracles, schedule: Array) -> Iterator[Array]:
    x = oracles.x0
    for (step,) in schedule:
        x = x - step * oracles.f.grad(x)
        yield x


def standard(constants: Constants, horizon: int) -> np.ndarray:
    """The constant step 1/L."""
    return np.full((horizon, 1), 1 / constants.L)


def start(constants: Constants, horizon: int) -> np.ndarray:
    return np.full((horizon, 1), 1.5 / (constants.mu + constants.L))


ALGORITHM = Algorithm(
    "gradient_descent", "smooth", ("step",), run, standard, start, (long_steps, chebyshev)
)
