"""Convex quadratics: the paper's equation (3)."""

from dataclasses import dataclass

import numpy as np
from jax import Array

from drl2o.conic.affine import inner
from drl2o.pep.classes.base import Conditions, FunctionClass, Samples


@dataclass(frozen=True)
class ConvexQuadratic(FunctionClass):
    """f(x) = xᵀQx/2 with μI ⪯ Q ⪯ LI."""

    L: Array | float
    mu: Array | float = 0.0

    def conditions(self, samples: Samples) -> Conditions:
        x, g, f = samples.x[1:], samples.g[1:], samples.f[1:]
        i, j = np.triu_indices(len(x), 1)
        return Conditions(
            equalities=(inner(x[i], g[j]) - inner(g[i], x[j]), f - inner(x, g) / 2),
            semidefinite=(inner(g - self.mu * x, self.L * x - g),),
        )
