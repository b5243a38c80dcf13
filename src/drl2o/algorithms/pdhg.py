"""The primal-dual hybrid gradient method (Chambolle and Pock, 2011)."""

from collections.abc import Iterator

import numpy as np
from jax import Array

from drl2o.pep.contracts import Algorithm, Constants
from drl2o.pep.oracles import Oracles


def run(oracles: Oracles, schedule: Array) -> Iterator[tuple[Array, Array]]:
    x, u = oracles.x0, oracles.u0
    for tau, rho, sigma in schedule:
        x, previous = oracles.f.prox(x - tau * oracles.M.adjoint(u), tau), x
        u = oracles.g.prox(u + sigma * oracles.M.apply(x + rho * (x - previous)), sigma)
        yield x, u


def standard(constants: Constants, horizon: int) -> np.ndarray:
    """τ = σ = 0.9/‖M‖ and ρ = 1; convergence needs τσ‖M‖² < 1."""
    return np.tile([0.9 / constants.L, 1.0, 0.9 / constants.L], (horizon, 1))


def start(constants: Constants, horizon: int) -> np.ndarray:
    return np.tile([0.5 / constants.L, 1.0, 0.5 / constants.L], (horizon, 1))


ALGORITHM = Algorithm("pdhg", "saddle", ("tau", "rho", "sigma"), run, standard, start)
