"""Keep f(x) − f(x*) and h(x) − h(x*) accurate for a problem known only through its oracles."""

from __future__ import annotations  # JAX reads signatures, which name a class not imported here

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o import compiled
from drl2o.errors import InputError
from drl2o.pep.oracles import Instance
from drl2o.problems.flat import flat

if TYPE_CHECKING:
    from drl2o.problems.minimisation import SmoothProblem


INTEGRATED = "integrated"  # in `shared`, if f is too large for its values to be subtracted
ROUNDING = 4 * np.finfo(float).eps  # of a value
HARMLESS = 1e-10  # the error, relative to the change of f from the start, that needs no remedy
TOLERABLE = 1e-6  # the same, past which the data is refused
NODES = 24
PROBES = 32


def integrated_change(f: Callable[[Array], Array], origin: Array, x: Array) -> Array:
    """f(origin + x) − f(origin) from the gradient along the way, with the exact derivative."""
    base = f(origin)
    difference, doubt = f(origin + x) - base, ROUNDING * jnp.abs(base)
    integral = _integral(f, origin, jax.lax.stop_gradient(x), NODES)
    value = jnp.clip(integral, difference - doubt, difference + doubt)
    return jax.lax.stop_gradient(value) + (difference - jax.lax.stop_gradient(difference))


def checked[Solved: SmoothProblem](problem: Solved) -> Solved:
    """The problem, marked if f must be integrated. Raises if its losses would still be wrong."""
    found = problem.in_chunks(_errors)
    _refuse(
        ~found["finite"],
        "'regulariser' is infinite at a point that 'proximal' returned: let it allow for "
        "rounding, or return 0 for a constraint",
    )
    change = found["change"].mean()
    _refuse(
        found["regulariser"] > TOLERABLE * (change + found["penalty"]),
        "a large constant in 'regulariser' drowns its changes in rounding: leave it out",
    )
    if (found["subtracted"] <= HARMLESS * change).all():
        return problem
    _refuse(
        np.minimum(found["subtracted"], found["integrated"]) > TOLERABLE * change,
        "a large constant in 'objective' drowns its changes in rounding: leave it out",
    )
    return replace(problem, shared=problem.shared | {INTEGRATED: np.ones(())})


def _integral(f: Callable[[Array], Array], origin: Array, x: Array, count: int) -> Array:
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return weights / 2 @ jax.lax.map(lambda t: jax.grad(f)(origin + t * x) @ x, (nodes + 1) / 2)


@compiled.jit()
def _errors(problem: SmoothProblem) -> dict[str, Array]:
    """For each instance, the errors of each way to take a difference, and the sizes to compare."""

    def one(own: Instance) -> dict[str, Array]:
        z = {**problem.shared, **own}
        f = functools.partial(problem.flat_objective, z)
        h = functools.partial(problem.flat_regulariser, z)
        x, start = flat(z["x_star"]), flat(z["x0"])
        way = start - x
        slope, step = jax.grad(f)(x), 1 / jnp.where(z["own_L"] > 0, z["own_L"], 1.0)

        def probe(share: Array) -> Array:
            y = x + share * way
            return h(problem.flat_proximal(z, y - step * jax.grad(f)(y), step))

        coarse, fine = (_integral(f, x, way, count) for count in (NODES, 2 * NODES))
        change = jnp.abs(jax.grad(f)(start) @ way) + jnp.abs(slope @ way)
        return {
            "finite": jnp.isfinite(h(x) + jax.lax.map(probe, jnp.linspace(-1, 1, PROBES))).all(),
            "change": change + ROUNDING * (x @ x / step + ROUNDING * jnp.abs(f(x)) / TOLERABLE),
            "penalty": jnp.abs(slope) @ jnp.abs(x),
            "regulariser": ROUNDING * jnp.abs(h(x)),
            "subtracted": ROUNDING * jnp.abs(f(x)),
            "integrated": jnp.abs(coarse - fine),
        }

    return jax.vmap(one)(problem.each)


def _refuse(failed: np.ndarray, complaint: str) -> None:
    if failed.any():
        raise InputError(f"instance {failed.argmax()}: {complaint}")
