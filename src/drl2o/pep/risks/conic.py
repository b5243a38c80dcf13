"""A risk that is the value of a conic program.

    schedule → lifts and conditions (`Lifting`) → program (`normalise`) → solution (`solve`)

The optimal value has the derivative of the Lagrangian at the solution. The solver returns that
derivative in the program's data, and `jax.vjp` of the first two arrows carries it to the schedule.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o import compiled
from drl2o.conic import solver
from drl2o.conic.accuracy import SAMPLED, TIGHT, TRAINING
from drl2o.conic.program import Normalised, Program, dot, normalise
from drl2o.conic.result import Status
from drl2o.pep.instances import Instances
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks.base import Evaluation, Risk


class ConicRisk(Risk):
    """A subclass gives `program`, and is a pytree whose leaves are its numbers."""

    def program(self, lifting: Lifting, problem: Instances, schedule: Array) -> Program:
        raise NotImplementedError

    def ceiling(self, lifting: Lifting, problem: Instances, schedules: np.ndarray) -> float:
        """A proved bound on the risk that helps where the program's own proof is loose."""
        return np.inf

    def value(self, lifting: Lifting, problem: Instances, schedule: Array) -> Array:
        """A proved upper bound. It and its gradient are NaN if the solve misses."""
        programs = _stack(self, lifting, problem, jnp.asarray(schedule)[None])
        frozen = jax.lax.stop_gradient(programs)
        result = solver.solve(frozen)
        change = dot(result.derivative, jax.tree.map(jnp.subtract, programs, frozen))
        missed = result.status[0] == Status.FAILED
        return (result.accuracy.value[0] + change) * jnp.where(missed, jnp.nan, 1.0)

    def evaluate(
        self,
        lifting: Lifting,
        problem: Instances,
        schedules: np.ndarray,
        backend: str = "structured",
        memory: dict[str, np.ndarray] | None = None,
    ) -> Evaluation:
        """Proved upper bounds or, with `memory`, estimates as accurate as a gradient needs."""
        programs, pullback = _differentiable(self, lifting, self._read(problem), schedules)
        if memory is None:  # these round as `bound`'s do, so that the two give the same numbers
            programs = self.programs(lifting, problem, schedules)
        found, slope = self._solved(programs, lifting, problem, schedules, backend, memory)
        failed = found.status[:, None, None] == Status.FAILED
        return found._replace(gradient=np.where(failed, np.nan, pullback(slope)))

    def bound(
        self, lifting: Lifting, problem: Instances, schedules: np.ndarray, backend: str
    ) -> Evaluation:
        programs = self.programs(lifting, problem, schedules)
        return self._solved(programs, lifting, problem, schedules, backend, None)[0]

    def programs(self, lifting: Lifting, problem: Instances, schedules: np.ndarray) -> Normalised:
        """The stacked programs."""
        return jax.device_get(_plain(self, lifting, self._read(problem), schedules))

    def _read(self, problem: Instances) -> Instances:
        return problem if self.reads_data else problem.take(slice(1))

    def _solved(
        self,
        programs: Normalised,
        lifting: Lifting,
        problem: Instances,
        schedules: np.ndarray,
        backend: str,
        memory: dict[str, np.ndarray] | None,
    ) -> tuple[Evaluation, Normalised]:
        """The values without their gradients, and their derivatives in the programs."""
        programs = jax.device_get(programs)
        if memory is None:
            tolerance, ceiling = TIGHT, self.ceiling(lifting, problem, schedules)
        else:
            tolerance, ceiling = SAMPLED if programs.weights.shape[1] > 1 else TRAINING, np.inf
        results = solver.solve(programs, backend, tolerance, memory, ceiling)
        found = Evaluation(
            value=results.accuracy.value,
            gap=results.accuracy.gap,
            gradient=None,
            empirical=programs.base,
            iterations=results.solution.iterations,
            status=results.status,
            multipliers=results.derivative.offsets.inequalities,
        )
        return found, results.derivative


def _stack(risk: ConicRisk, lifting: Lifting, problem: Instances, schedules: Any) -> Normalised:
    def one(schedule: Array) -> Normalised:
        return normalise(risk.program(lifting, problem, schedule))

    if problem.chunk == 1 < len(schedules) and not solver.has_accelerator():
        return jax.lax.map(one, schedules)  # one run already fills the cache
    return jax.vmap(one)(schedules)


_plain, _differentiable = compiled.jit(1)(_stack), compiled.vjp(1)(_stack)
