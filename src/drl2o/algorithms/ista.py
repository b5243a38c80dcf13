"""ISTA, the proximal gradient method."""

from collections.abc import Iterator

import numpy as np
from jax import Array

from drl2o.algorithms.known_schedules import long_steps
from drl2o.pep.contracts import Algorithm, Constants
from drl2o.pep.oracles import Oracles


def run(oracles: Oracles, schedule: Array) -> Iterator[Array]:
    x = oracles.x0
    for (step,) in schedule:
        x = oracles.h.prox(x - step * oracles.f.grad(x), step)
        yield x


def standard(constants: Constants, horizon: int) -> np.ndarray:
    """The constant step 1/L."""
    return np.full((horizon, 1), 1 / constants.L)


ALGORITHM = Algorithm("ista", "composite", ("step",), run, standard, known=(long_steps,))
