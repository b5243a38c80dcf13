"""LASSO: min ‖Ax − b‖²/2 + λ‖x‖₁.

A is dense, sparse or a function, and real or complex; see `drl2o.problems.lasso_input`.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.errors import InputError
from drl2o.pep.oracles import Instance
from drl2o.problems import lasso_input
from drl2o.problems.arrays import Spec
from drl2o.problems.base import require_optimal
from drl2o.problems.curvature import curvature_bound
from drl2o.problems.flat import flat, shaped
from drl2o.problems.lasso_input import product
from drl2o.problems.minimisation import CompositeProblem
from drl2o.problems.reference import lasso_gap, lasso_solution, search


class Lasso(CompositeProblem):
    arrays = {
        "A": Spec("mn", required=False, complex=True),
        "A_data": Spec("a", required=False, complex=True),
        "A_row": Spec("a", required=False),
        "A_col": Spec("a", required=False),
        "b": Spec("m", complex=True),
        "lam": Spec(""),
        "x0": Spec("n", required=False, complex=True),
        "x_star": Spec("n", required=False, complex=True),
    }
    constant_names = {"L": "L", "radius": "radius"}
    recipes = {
        "paper": {"batch_size": 10},
        "tuned": {"accelerated": True, "stretch": 1.2, "epsilons": [1e-5, 3e-5, 1e-4]},
    }

    def __init_subclass__(cls) -> None:
        """A subclass with another f or h is no LASSO, so it gets the general methods back."""
        super().__init_subclass__()
        if vars(cls).keys() & {"objective", "regulariser", "proximal"}:
            for name in (
                "centred_objective",
                "centred_regulariser",
                "with_minimisers",
                "optimality",
                "for_solving",
            ):
                if getattr(cls, name) is getattr(Lasso, name):
                    setattr(cls, name, getattr(CompositeProblem, name))

    @classmethod
    def unsolved(cls, arrays: Mapping[str, Any]) -> Self:
        given = lasso_input.read(cls.arrays, arrays)
        problem = super().unsolved(given.arrays)
        each, shared = given.restored(problem.each), given.restored(problem.shared)
        if given.operator is not None:
            shared[lasso_input.OPERATOR] = given.operator
        return replace(problem, each=each, shared=shared)

    @property
    def is_dense_and_real(self) -> bool:
        return self.has("A") and not np.iscomplexobj((self.shared | self.each)["b"])

    def objective(self, instance: Instance, x: Array) -> Array:
        return jnp.sum((product(instance, x) - flat(instance["b"])) ** 2) / 2

    def regulariser(self, instance: Instance, x: Array) -> Array:
        return instance["lam"] * jnp.sum(jnp.abs(x))

    def centred_objective(self, instance: Instance, x: Array) -> Array:
        fit, adjoint = jax.vjp(lambda v: product(instance, shaped(v, x)), flat(instance["x_star"]))
        (slope,) = adjoint(fit - flat(instance["b"]))
        return jnp.sum(product(instance, x) ** 2) / 2 + slope @ flat(x)

    def centred_regulariser(self, instance: Instance, point: Array) -> Array:
        return instance["lam"] * jnp.sum(jnp.abs(point) - jnp.abs(instance["x_star"]))

    def proximal(self, instance: Instance, v: Array, step: Array) -> Array:
        threshold = step * instance["lam"]
        small = jnp.abs(v) <= threshold
        # JAX takes the derivative of a sign to be zero, which that of a complex one is not.
        sign = v / jnp.where(small, 1.0, jnp.abs(v)) if jnp.iscomplexobj(v) else jnp.sign(v)
        # In this order a run that has overflowed stays NaN instead of starting again from zero.
        return jnp.where(small, 0.0, v - sign * threshold)

    def curvature(self) -> tuple[np.ndarray, np.ndarray]:
        """‖A‖², to rounding if A is dense, and otherwise from above."""
        if not self.has("A"):
            return curvature_bound(self, Lasso.objective), np.zeros(())
        A = np.asarray((self.shared | self.each)["A"])
        wide = A if A.shape[-2] <= A.shape[-1] else A.mT
        return np.linalg.eigvalsh(wide @ wide.conj().mT)[..., -1], np.zeros(())

    def validate(self) -> None:
        if (self["lam"] < 0).any():
            raise InputError(f"'lam' is negative ({self['lam'].min():g})")

    def for_solving(self) -> Self:
        """A dense real A in float32 too, scaled to fit its range."""
        if not self.is_dense_and_real:
            return self
        part = "each" if "A" in self.each else "shared"
        A = getattr(self, part)["A"]
        unit = jnp.abs(A).max(axis=(-2, -1)) + 1e-300
        single = {"A_single": (A / unit[..., None, None]).astype(jnp.float32), "A_unit": unit}
        return replace(self, **{part: getattr(self, part) | single})

    def gradient_near(self, instance: Instance, x: Array, gradient: Array) -> Callable:
        """∇f(x) + AᵀA(y − x). Only the change is in float32, so its error shrinks with it."""
        if "A_single" not in instance:
            return super().gradient_near(instance, x, gradient)
        A, curvature = instance["A_single"], instance["A_unit"] ** 2
        length = jnp.abs(x).max() + jnp.abs(gradient).max() / curvature + 1e-300

        def near(y: Array) -> Array:
            move = ((y - x) * (1 / length)).astype(A.dtype)
            return gradient + curvature * length * ((A @ move) @ A).astype(float)

        return near

    def optimality(
        self, instance: Instance, x: Array, value: Array, gradient: Array, slope: Array
    ) -> Array:
        """The duality gap at the residual, rescaled to be dual feasible, over the objective."""
        lam, penalty = instance["lam"], self.flat_regulariser(instance, x)
        gap, _ = lasso_gap.duality_gap(instance, x, value, gradient, penalty)
        relative = jnp.where(value + penalty == 0, 0.0, gap / (value + penalty))
        return jnp.where(lam > 0, relative, slope)  # least squares has no such dual point

    def with_minimisers(self, start: np.ndarray) -> Self:
        if self.is_dense_and_real:
            x, residual, value = self._by_active_sets(start)
        elif (self["lam"] > 0).all():
            x, residual, value = lasso_gap.minimisers(self, start)
        else:  # least squares has no dual point to scale
            x, residual, value = search.minimisers(self, start)
        complaint = "no minimiser was verified: A is ill-conditioned, or b is far from its range"
        require_optimal(residual, lasso_solution.OPTIMAL, complaint)
        return self.solved_by(x, residual, value)

    def _by_active_sets(self, start: np.ndarray) -> Iterator[np.ndarray]:
        # An active-set step costs as much as a number of FISTA's that grows with A's short side.
        near, _ = search.fista(self, start, 100 + 20 * min(self["A"].shape[1:]), shortest=3e-11)
        columns: Iterator[lasso_solution.Columns] = map(lasso_solution.columns_of, self["A"])
        if "A" in self.shared:
            columns = itertools.repeat(next(columns))
        found = map(
            lasso_solution.minimiser, columns, flat(self["b"], 1), self["lam"], near, strict=False
        )
        return map(np.array, zip(*found, strict=True))

    def stressed(self, factor: float) -> Self:
        """b scaled by `factor`."""
        return self.scaled(factor, "b").without("x_star").solved()


PROBLEM = Lasso
