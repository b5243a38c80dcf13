"""LASSO's duality gap, and minimisers that it verifies with only products by A and its adjoint.

The dual point is the residual b − Ax, scaled down until no entry of A*(b − Ax) exceeds λ.
"""

from __future__ import annotations  # JAX reads signatures, which name a class not imported here

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o import compiled
from drl2o.pep.oracles import Instance
from drl2o.problems.flat import shaped
from drl2o.problems.reference import search
from drl2o.problems.reference.lasso_solution import OPTIMAL

if TYPE_CHECKING:
    from drl2o.problems.lasso import Lasso

# FISTA's iterations and the relative step at which it stops, between tests of the gap.
STAGES = ((20_000, 1e-11), (20_000, 1e-13), (200_000, 1e-15), (5_000, 0.0))


def duality_gap(
    z: Instance, x: Array, value: Array, gradient: Array, penalty: Array
) -> tuple[Array, Array]:
    """The gap at a flat x with this f, ∇f and h, and the scale of the dual point."""
    scale = z["lam"] / jnp.maximum(jnp.abs(shaped(gradient, z["x0"])).max(), z["lam"])
    return jnp.abs(value * (1 - scale) ** 2 + penalty + scale * (x @ gradient)), scale


def minimisers(problem: Lasso, start: np.ndarray) -> tuple[np.ndarray, ...]:
    """Flat minimisers, their residuals and their values, for λ > 0.

    A residual bounds the gap over λ‖x‖₁, which a large constant in f cannot shrink as it would
    the gap over the objective. It also bounds how far the dual point had to be scaled.
    """
    x, residual, value = np.array(start), np.full(len(start), np.inf), np.zeros(len(start))
    for iterations, shortest in STAGES:
        if len(unsolved := np.flatnonzero(~(residual <= OPTIMAL))) == 0:
            break
        part = problem.take(unsolved)
        x[unsolved], _ = search.fista(part, x[unsolved], iterations, shortest)
        residual[unsolved], value[unsolved] = part.adding(start=x[unsolved]).in_chunks(_measured)
    return x, residual, value


@compiled.jit()
def _measured(problem: Lasso) -> tuple[Array, Array]:
    def one(own: Instance) -> tuple[Array, Array]:
        z, x = {**problem.shared, **own}, own["start"]
        value, gradient = jax.value_and_grad(problem.flat_objective, 1)(z, x)
        penalty = problem.flat_regulariser(z, x)
        gap, scale = duality_gap(z, x, value, gradient, penalty)
        return jnp.maximum(jnp.where(gap == 0, 0.0, gap / penalty), 1 - scale), value + penalty

    return jax.vmap(one)(problem.each)
