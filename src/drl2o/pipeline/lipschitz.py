"""The constant Lip(ℓ) of the paper's Theorem 2."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from drl2o.conic.program import normalise
from drl2o.pep.contracts import Instances
from drl2o.pep.lifting import Lifting


@functools.partial(jax.jit, static_argnums=0)
def lipschitz_constant(lifting: Lifting, problem: Instances, schedule: Array) -> Array:
    """The loss is linear in the lift, so this is its coefficients' size in the lifting's norm."""
    program: Any = normalise(lifting.robust_program(problem, schedule, jnp.ones(())))
    return program.unit * program.radius  # the most that a unit of radius can add
