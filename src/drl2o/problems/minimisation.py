"""The two forms of minimisation: smooth, and smooth plus a proximable term."""

from collections.abc import Mapping
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.errors import InputError
from drl2o.pep.classes.base import FunctionClass
from drl2o.pep.classes.convex import Convex
from drl2o.pep.classes.smooth_convex import SmoothConvex
from drl2o.pep.contracts import Form
from drl2o.pep.oracles import Function, Instance, Oracles
from drl2o.pep.tape import Scalar, Tape
from drl2o.problems.base import Arrays, Problem, require_optimal

SOLVED = 1e-12  # the relative residual at which the search for a minimiser stops
OPTIMAL = 1e-6  # the relative residual past which a point is not a minimiser
SUPPLIED = 1e-4  # the same for a supplied x_star, which is then polished
MAX_ITERATIONS = 200_000


class SmoothProblem(Problem):
    """min f(x). A subclass gives `arrays`, with the axis n for x, `objective` and `curvature`."""

    form: ClassVar[Form] = "smooth"
    algorithm = "gradient_descent"

    def objective(self, instance: Instance, x: Array) -> Array:
        """f(x), in JAX."""
        raise NotImplementedError

    def function_class(self) -> FunctionClass:
        return SmoothConvex(self.constants.L, self.constants.mu)

    def regulariser(self, instance: Instance, x: Array) -> Array:
        return jnp.zeros(())

    def proximal(self, instance: Instance, v: Array, step: Array) -> Array:
        return v

    @classmethod
    def defaults(cls, sizes: Mapping[str, int]) -> Arrays:
        return {"x0": np.zeros(sizes["n"])}

    def oracles(self, tape: Tape, instance: Instance) -> Oracles:
        z = instance
        x0 = tape.vector(0, "point", lambda: z["x0"] - z["x_star"])
        f = Function(tape, self.function_class(), lambda x: self.objective(z, x + z["x_star"]))
        return Oracles(tape, z, x0, f)

    def measure(self, oracles: Oracles, iterate: Array, metric: str) -> Scalar:
        """The function `gap`, or the squared `distance` to the solution."""
        if metric not in ("gap", "distance"):
            raise InputError(f"unknown metric '{metric}': this problem has gap and distance")
        gap = sum(part.value(iterate) for part in (oracles.f, oracles.h) if part is not None)
        return gap if metric == "gap" else oracles.tape.inner(iterate, iterate)

    def solved(self) -> Self:
        L, mu = (np.broadcast_to(c, len(self)).astype(float) for c in self.curvature())
        problem = self.adding(own_L=L, own_mu=mu)
        if self.has("x_star"):
            require_optimal(_search(problem, 0)[1], SUPPLIED, "x_star is not optimal")
        # A supplied solution is polished too: the lifts inherit its error.
        x_star, residual, f_star = _search(problem, MAX_ITERATIONS)
        require_optimal(residual, OPTIMAL, "no minimiser was found, so supply x_star")
        own_radius = np.linalg.norm(self["x0"] - x_star, axis=1)
        return problem.adding(
            x_star=x_star, f_star=f_star, residual=residual, own_radius=own_radius
        )

    def stressed(self, factor: float) -> Self:
        """Starts `factor` times as far from the solutions."""
        x0 = self["x_star"] + factor * (self["x0"] - self["x_star"])
        return self.adding(x0=x0, own_radius=factor * self["own_radius"])


class CompositeProblem(SmoothProblem):
    """min f(x) + h(x). A subclass also gives h as `regulariser`, and its `proximal` operator."""

    form = "composite"
    algorithm = "ista"

    def oracles(self, tape: Tape, instance: Instance) -> Oracles:
        z, oracles = instance, super().oracles(tape, instance)
        slope = tape.vector(0, "gradient", lambda: jax.grad(self.objective, 1)(z, z["x_star"]))
        oracles.f.solution_gradient = slope
        oracles.h = Function(
            tape,
            Convex(),
            lambda x: self.regulariser(z, x + z["x_star"]),
            lambda v, step: self.proximal(z, v + z["x_star"], step) - z["x_star"],
            solution_gradient=-slope,
        )
        return oracles


def _search(problem: SmoothProblem, iterations: int) -> tuple[np.ndarray, ...]:
    """Minimisers, residuals and values, in chunks, so that a slow instance holds up few others."""
    start = problem["x_star" if problem.has("x_star") else "x0"]
    # Without what an earlier search added, every search has the same compiled shape.
    problem = problem.without("x_star", "f_star", "residual", "own_radius", "stated")
    problem = problem.adding(start=start)
    return problem.in_chunks(lambda chunk: _restarted_fista(chunk, iterations))


@jax.jit
def _restarted_fista(problem: SmoothProblem, iterations: int) -> tuple[Array, ...]:
    def one(own: Instance) -> tuple[Array, ...]:
        z = {**problem.shared, **own}
        step = 1 / jnp.where(z["own_L"] > 0, z["own_L"], 1.0)

        def advance(y: Array) -> tuple[Array, Array]:
            move = step * jax.grad(problem.objective, 1)(z, y)
            x = problem.proximal(z, y - move, step)
            size = sum(jnp.linalg.norm(v) for v in (y, move, z["x0"]))
            return x, jnp.linalg.norm(x - y) / jnp.where(size > 0, size, 1.0)

        def iterate(state: tuple) -> tuple:
            previous, y, age, _, count = state
            x, residual = advance(y)
            age = jnp.where(jnp.vdot(y - x, x - previous) > 0, 0, age + 1)
            return x, x + age / (age + 3) * (x - previous), age, residual, count + 1

        x, *_ = jax.lax.while_loop(
            lambda state: (state[3] > SOLVED) & (state[4] < iterations),
            iterate,
            (z["start"], z["start"], 0, jnp.inf, 0),
        )
        return x, advance(x)[1], problem.objective(z, x) + problem.regulariser(z, x)

    return jax.vmap(one)(problem.each)
