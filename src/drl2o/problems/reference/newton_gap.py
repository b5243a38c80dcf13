"""How far a point's value is above the minimum, by the curvature there: gᵀH⁻¹g/2.

Unlike the length of a gradient step, this does not change with the variables' units.
"""

from __future__ import annotations  # JAX reads signatures, which name a class not imported here

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.sparse.linalg import cg

from drl2o.pep.oracles import Instance
from drl2o.problems.flat import flat

if TYPE_CHECKING:
    from drl2o.problems.minimisation import SmoothProblem

DAMPING = 1e-12  # the share of its diagonal that is added to the Hessian H, which may be singular
ROUNDING = 1e-20  # the share of xᵀHx that rounding in the gradient may add to a gap
STILL_MOVING = 1e-6  # the squared length of Newton's step, relative to x, that rules x out
LARGE = 1024  # variables, past which the products with H no longer grow with their number
ROUNDS, PROBES = 10, 8  # of the estimate of its diagonal


def newton_gap(problem: SmoothProblem, z: Instance, x: Array) -> tuple[Array, Array]:
    """Newton's direction, and the gap relative to both the way from x0 and the value at x."""
    gradient = jax.grad(lambda point: problem.flat_objective(z, point))
    g, hessian = jax.vjp(gradient, x)
    diagonal = _diagonal(lambda v: hessian(v)[0], len(x))
    straight = ~(diagonal > 0)
    diagonal = jnp.where(straight, _stand_in(z, x, g), diagonal)
    slope = g if problem.form == "smooth" else _proximal_slope(problem, z, x, g, 1 / diagonal)

    root = jnp.sqrt(diagonal)
    length = jnp.maximum(jnp.abs(slope / root).max(), jnp.finfo(float).tiny)
    scaled, _ = cg(
        lambda v: hessian(v / root)[0] / root + jnp.where(straight, 1.0, DAMPING) * v,
        -slope / root / length,
        tol=1e-8,
        maxiter=50 + 3 * min(len(x), LARGE),
    )
    direction = length * scaled / root
    gap = jnp.abs(slope @ direction) / 2

    start = flat(z["x0"])
    way, first = x - start, gradient(start)
    value = jnp.abs(problem.flat_objective(z, x) + problem.flat_regulariser(z, x))
    descent = jnp.abs((g - first) @ way) + jnp.abs(g) @ jnp.abs(way)
    size = jnp.fmin(descent, value + 1e-6 * descent)  # the value may be zero, or a huge constant
    rounding = ROUNDING * jnp.minimum(diagonal @ x**2, diagonal @ start**2)
    errors = [jnp.where(gap <= rounding, 0.0, gap / size)]
    # Where f has no curvature to measure a slope by, its slope at the start serves.
    pull = jnp.abs(g) + jnp.abs(first)
    errors.append(jnp.where(straight & (pull > 0), slope / pull, 0.0) ** 2)
    if problem.form == "smooth":  # without a minimiser the gap may vanish, but the steps do not
        moving = diagonal @ direction**2 / (diagonal @ (x**2 + way**2))
        errors.append(jnp.where(moving > STILL_MOVING, moving, 0.0))
    started_there = jnp.maximum(gap, descent) <= (10 * jnp.finfo(float).eps) ** 2 * value
    return direction, jnp.where(started_there & ~straight.any(), 0.0, jnp.hstack(errors).max())


def _diagonal(hessian: Callable[[Array], Array], n: int) -> Array:
    """H's diagonal or, for a large n, the D that gives D^(−1/2)·H·D^(−1/2) rows of length near 1.

    Both follow the variables' units. Each round halves the logarithm of the error in D.
    """
    if n <= LARGE:
        index = jnp.arange(n)
        return jax.lax.map(lambda j: hessian((index == j).astype(float))[j], index)

    def balance(diagonal: Array, key: Array) -> tuple[Array, None]:
        root = jnp.sqrt(jnp.where(diagonal > 0, diagonal, 1.0))
        signs = jax.random.rademacher(key, (PROBES, n), float)
        rows = jax.lax.map(lambda v: hessian(v / root), signs)
        return root * jnp.sqrt(jnp.mean(rows**2, axis=0)), None

    return jax.lax.scan(balance, jnp.ones(n), jax.random.split(jax.random.key(0), ROUNDS))[0]


def _stand_in(z: Instance, x: Array, g: Array) -> Array:
    """A curvature for coordinates that have none: low enough that a step survives rounding."""
    L = jnp.where(z["own_L"] > 0, z["own_L"], 1.0)
    return jnp.where(g != 0, jnp.minimum(L, jnp.abs(g / x)), L)


def _proximal_slope(problem: SmoothProblem, z: Instance, x: Array, g: Array, steps: Array) -> Array:
    """The slope of f + h, each coordinate from a proximal-gradient step of its own length."""

    steps = 2 ** jnp.round(jnp.log2(steps))  # so that one proximal step serves many coordinates

    def fill(state: tuple[Array, Array]) -> tuple[Array, Array]:
        slope, pending = state
        j = pending.argmax()
        served = (steps == steps[j]).at[j].set(True)
        moved = x - problem.flat_proximal(z, x - steps[j] * g, steps[j])
        return jnp.where(served, moved / steps[j], slope), pending & ~served

    return jax.lax.while_loop(lambda state: state[1].any(), fill, (g, jnp.ones(len(x), bool)))[0]
