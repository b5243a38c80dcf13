"""The constant Lip(ℓ) of the paper's Theorem 2."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from drl2o.conic.affine import Lift, symmetric
from drl2o.pep.contracts import Instances
from drl2o.pep.lifting import Lifting


@functools.partial(jax.jit, static_argnums=0)
def lipschitz_constant(lifting: Lifting, problem: Instances, schedule: Array) -> Array:
    """The loss is linear in the lift, so this is the norm of its coefficients."""
    program = lifting.worst_case_program(problem, schedule)
    origin: Lift = jax.tree.map(lambda leaf: leaf[0], program.centres)
    slope = jax.grad(lambda z: program.objective.linear(z).sum())(origin)
    return jnp.sqrt(sum(jnp.sum(part**2) for part in (*map(symmetric, slope.grams), slope.values)))
