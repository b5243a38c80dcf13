"""Linear programs: min cᵀx with Ax = b, Gx ≤ h and lower ≤ x ≤ upper."""

from collections.abc import Mapping
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from drl2o.errors import InputError
from drl2o.pep.oracles import Instance
from drl2o.problems import lp_solution
from drl2o.problems.arrays import Spec
from drl2o.problems.base import Arrays
from drl2o.problems.saddle import SaddleProblem


class LinearProgram(SaddleProblem):
    arrays = {
        "c": Spec("n"),
        "A": Spec("pn", required=False),
        "b": Spec("p", required=False),
        "G": Spec("mn", required=False),
        "h": Spec("m", required=False),
        "lower": Spec("n", required=False, infinite=True),
        "upper": Spec("n", required=False, infinite=True),
        "x0": Spec("n", required=False),
        "u0": Spec("r", required=False),
        "x_star": Spec("n", required=False),
        "u_star": Spec("r", required=False),
    }

    @classmethod
    def defaults(cls, sizes: Mapping[str, int]) -> Arrays:
        n, p, m = sizes["n"], sizes.get("p", 0), sizes.get("m", 0)
        return {
            "A": np.zeros((0, n)),
            "b": np.zeros(0),
            "G": np.zeros((0, n)),
            "h": np.zeros(0),
            "lower": np.full(n, -np.inf),
            "upper": np.full(n, np.inf),
            "x0": np.zeros(n),
            "u0": np.zeros(p + m),
        }

    def apply(self, instance: Instance, x: Array) -> Array:
        return jnp.concatenate([instance["A"] @ x, -instance["G"] @ x])

    def adjoint(self, instance: Instance, u: Array) -> Array:
        equalities = len(instance["b"])
        return u[:equalities] @ instance["A"] - u[equalities:] @ instance["G"]

    def vectors(self, instance: Instance) -> tuple[Array, Array, Array, Array, Array]:
        z = instance
        floor = jnp.concatenate([jnp.full_like(z["b"], -jnp.inf), jnp.zeros_like(z["h"])])
        return z["c"], jnp.concatenate([z["b"], -z["h"]]), z["lower"], z["upper"], floor

    def standard_form(self, i: int) -> lp_solution.StandardForm:
        M = sparse.csr_array(np.vstack([self["A"][i], -self["G"][i]]))
        q = np.concatenate([self["b"][i], -self["h"][i]])
        return lp_solution.StandardForm(
            self["c"][i], M, q, len(self["b"][i]), self["lower"][i], self["upper"][i]
        )

    def solved(self) -> Self:
        rows = []
        for i in range(len(self)):
            lp = self.standard_form(i)
            if self.has("x_star") and self.has("u_star"):
                x, u = self["x_star"][i], self["u_star"][i]
            else:
                x, u = lp_solution.saddle_point(lp, f"instance {i}")
            residual = lp_solution.residual(lp, x, u)
            if not residual <= lp_solution.OPTIMAL:
                raise InputError(f"instance {i}: x_star and u_star are not optimal")
            rows.append((x, u, lp.c @ x, residual, lp_solution.operator_norm(lp.M)))
        x, u, f_star, residuals, norm = map(np.array, zip(*rows, strict=True))
        distance = np.linalg.norm(np.hstack([self["x0"] - x, self["u0"] - u]), axis=1)
        return self.adding(
            x_star=x,
            u_star=u,
            f_star=f_star,
            residual=residuals,
            own_L=norm,
            own_mu=np.zeros(len(self)),
            own_radius=distance,
        )

    def stressed(self, factor: float) -> Self:
        """b, h and the bounds scaled by `factor`, which moves x* and keeps u*."""
        scaled = {name: factor * self[name] for name in ("b", "h", "lower", "upper", "x_star")}
        return self.adding(**scaled).solved()


PROBLEM = LinearProgram
