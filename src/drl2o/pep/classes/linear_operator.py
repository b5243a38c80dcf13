"""Linear operators of bounded norm (Bousselmi, Hendrickx and Glineur, 2024)."""

from dataclasses import dataclass

import numpy as np
from jax import Array

from drl2o.conic.affine import inner
from drl2o.pep.classes.base import Conditions


@dataclass(frozen=True)
class BoundedOperator:
    """‖M‖ ≤ norm."""

    norm: Array | float

    def conditions(self, x: Array, Mx: Array, u: Array, MTu: Array) -> Conditions:
        """The conditions on rows `x` and `u` and their images under M and Mᵀ."""
        i, j = np.indices((len(x), len(u))).reshape(2, -1)
        return Conditions(
            equalities=(inner(Mx[i], u[j]) - inner(x[i], MTu[j]),),
            semidefinite=(
                self.norm**2 * inner(x, x) - inner(Mx, Mx),
                self.norm**2 * inner(u, u) - inner(MTu, MTu),
            ),
        )
