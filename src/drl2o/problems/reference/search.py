"""The search for the minimisers of a problem that is known only through its oracles.

Its points are flat real vectors.
"""

from __future__ import annotations  # JAX reads signatures, which name a class not imported here

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o import compiled
from drl2o.errors import InputError
from drl2o.pep.oracles import Instance
from drl2o.problems.base import require_optimal
from drl2o.problems.flat import flat
from drl2o.problems.reference.newton_gap import newton_gap

if TYPE_CHECKING:
    from drl2o.problems.minimisation import SmoothProblem

OPTIMAL = {"smooth": 1e-13, "composite": 1e-9}  # the relative gap past which x is no minimiser
POLISHED = 1e-20  # the relative gap at which Newton's method stops
NEWTON_STEPS = 50
SHORT_STEP = 1e-12  # the relative step at which FISTA stops


def minimisers(problem: SmoothProblem, start: np.ndarray) -> tuple[np.ndarray, ...]:
    """Verified minimisers, their relative gaps and their values."""
    x, gap, value = np.array(start), np.full(len(start), np.inf), np.zeros(len(start))
    limit = OPTIMAL[problem.form]
    stages = (2_000, SHORT_STEP, 0), (200_000, SHORT_STEP, POLISHED), (200_000, 1e-15, limit)
    for iterations, shortest, good_enough in stages:
        if len(unsolved := np.flatnonzero(~(gap <= good_enough))) == 0:
            break
        part = problem.take(unsolved)
        near, _ = fista(part, x[unsolved], iterations, shortest)
        if not (finite := np.isfinite(near).all(axis=1)).all():
            raise InputError(
                f"instance {unsolved[finite.argmin()]}: the search from the start x0 is not "
                "finite: 'objective' must be smooth everywhere, with the L that 'curvature' gives"
            )
        x[unsolved], gap[unsolved], value[unsolved] = _from(part, near).in_chunks(_polished)
    complaint = "no minimiser was found: if there is one, rescale the variables or supply x_star"
    require_optimal(gap, limit, complaint)
    return x, gap, value


def fista(
    problem: SmoothProblem, start: np.ndarray, iterations: int, shortest: float = SHORT_STEP
) -> tuple[np.ndarray, np.ndarray]:
    """Restarted FISTA's points and their relative steps. A short step proves nothing."""
    return _from(problem, start).in_chunks(lambda chunk: _fista(chunk, iterations, shortest))


def _from(problem: SmoothProblem, start: np.ndarray) -> SmoothProblem:
    return problem.without("stated").adding(start=start)


@compiled.jit()
def _fista(problem: SmoothProblem, iterations: int, shortest: float) -> tuple[Array, Array]:
    def one(own: Instance) -> tuple[Array, Array]:
        z = {**problem.shared, **own}
        step = 1 / jnp.where(z["own_L"] > 0, z["own_L"], 1.0)

        def advance(y: Array) -> tuple[Array, Array]:
            move = step * jax.grad(problem.flat_objective, 1)(z, y)
            x = problem.flat_proximal(z, y - move, step)
            size = sum(jnp.linalg.norm(v) for v in (y, move, flat(z["x0"])))
            return x, jnp.linalg.norm(x - y) / jnp.where(size > 0, size, 1.0)

        def iterate(state: tuple) -> tuple:
            previous, y, age, _, count = state
            x, length = advance(y)
            age = jnp.where(jnp.vdot(y - x, x - previous) > 0, 0, age + 1)
            return x, x + age / (age + 3) * (x - previous), age, length, count + 1

        x, *_ = jax.lax.while_loop(
            lambda state: (state[3] > shortest) & (state[4] < iterations),
            iterate,
            (z["start"], z["start"], 0, jnp.inf, 0),
        )
        return x, advance(x)[1]

    return jax.vmap(one)(problem.each)


@compiled.jit()
def _polished(problem: SmoothProblem) -> tuple[Array, Array, Array]:
    """The points after Newton's method, if the problem is smooth, with their gaps and values."""
    steps = NEWTON_STEPS if problem.form == "smooth" else 0

    def one(own: Instance) -> tuple[Array, Array, Array]:
        z = {**problem.shared, **own}

        def iterate(state: tuple) -> tuple:
            x, direction, _, count = state
            if steps:
                x = x + _line_search(problem, z, x, direction) * direction
            return x, *newton_gap(problem, z, x), count + 1

        x, _, gap, _ = jax.lax.while_loop(
            lambda state: (state[2] > POLISHED) & (state[3] <= steps),
            iterate,
            (z["start"], jnp.zeros_like(z["start"]), jnp.array(jnp.inf), 0),
        )
        return x, gap, problem.flat_objective(z, x) + problem.flat_regulariser(z, x)

    return jax.vmap(one)(problem.each)


def _line_search(problem: SmoothProblem, z: Instance, x: Array, direction: Array) -> Array:
    """Bisect on the slope's sign, which a constant in f cannot blur, from 2⁻⁶⁰ to 2."""

    def halve(_: int, ends: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = (ends[0] + ends[1]) / 2
        falling = jax.grad(problem.flat_objective, 1)(z, x + 2**middle * direction) @ direction <= 0
        return jnp.where(falling, middle, ends[0]), jnp.where(falling, ends[1], middle)

    return 2 ** jax.lax.fori_loop(0, 20, halve, (jnp.array(-60.0), jnp.array(1.0)))[0]
