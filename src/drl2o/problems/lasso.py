"""LASSO: min ‖Ax − b‖²/2 + λ‖x‖₁."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.errors import InputError
from drl2o.pep.oracles import Instance
from drl2o.problems.arrays import Spec
from drl2o.problems.minimisation import CompositeProblem


class Lasso(CompositeProblem):
    arrays = {
        "A": Spec("mn"),
        "b": Spec("m"),
        "lam": Spec(""),
        "x0": Spec("n", required=False),
        "x_star": Spec("n", required=False),
    }
    constant_names = {"L": "L", "radius": "radius"}

    def objective(self, instance: Instance, x: Array) -> Array:
        return jnp.sum((instance["A"] @ x - instance["b"]) ** 2) / 2

    def regulariser(self, instance: Instance, x: Array) -> Array:
        return instance["lam"] * jnp.sum(jnp.abs(x))

    def proximal(self, instance: Instance, v: Array, step: Array) -> Array:
        threshold = step * instance["lam"]
        # In this order a run that has overflowed stays NaN instead of starting again from zero.
        return jnp.where(jnp.abs(v) <= threshold, 0.0, v - jnp.sign(v) * threshold)

    def curvature(self) -> tuple[np.ndarray, np.ndarray]:
        A = (self.shared | self.each)["A"]
        return np.linalg.norm(A, 2, axis=(-2, -1)) ** 2, np.zeros(())

    def solved(self) -> Self:
        if (self["lam"] < 0).any():
            raise InputError(f"'lam' is negative ({self['lam'].min():g})")
        return super().solved()

    def stressed(self, factor: float) -> Self:
        """b scaled by `factor`."""
        return self.scaled(factor, "b").without("x_star").solved()


PROBLEM = Lasso
