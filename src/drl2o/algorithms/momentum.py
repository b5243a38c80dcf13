"""Gradient descent with heavy-ball momentum. The first row's momentum has no effect."""

from collections.abc import Iterator

import numpy as np
from jax import Array

from drl2o.pep.contracts import Algorithm, Constants
from drl2o.pep.oracles import Oracles


def run(oracles: Oracles, schedule: Array) -> Iterator[Array]:
    x = previous = oracles.x0
    for step, momentum in schedule:
        x, previous = x - step * oracles.f.grad(x) + momentum * (x - previous), x
        yield x


def standard(constants: Constants, horizon: int) -> np.ndarray:
    """Step 1/(2L) and momentum 1/2, which converge on every smooth convex function."""
    return np.tile([0.5 / constants.L, 0.5], (horizon, 1))


ALGORITHM = Algorithm("momentum", "smooth", ("step", "momentum"), run, standard)
