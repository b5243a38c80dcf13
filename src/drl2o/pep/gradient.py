"""From schedules to a risk and its gradient, on the host, where a missed solve can be retried.

    schedule → lifts and conditions (`Lifting`) → program (`normalise`) → solution (`solve_stack`)

The optimal value has the derivative of the Lagrangian at the solution. The solver returns that
derivative in the program's data, and `jax.vjp` of the first two arrows carries it to the schedule.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.conic.accuracy import SAMPLED, TRAINING, Tolerance
from drl2o.conic.program import Normalised, normalise
from drl2o.conic.solver import Status, pull
from drl2o.conic.stack import solve_stack
from drl2o.conic.warm import WarmSolver
from drl2o.errors import InputError
from drl2o.pep.contracts import Instances
from drl2o.pep.lifting import Lifting


class Evaluation(NamedTuple):
    """A risk at one schedule or, with a leading axis on each field, at several."""

    value: Any  # an upper bound
    gap: Any  # how far below `value` the risk may lie
    gradient: Any
    empirical: Any  # the part of `value` that is the mean loss; 0 for the worst case
    iterations: Any
    status: Any


@dataclass(frozen=True)
class Risk:
    """The risk at the radius `epsilon`: empirical at 0, worst-case at inf, and robust between."""

    lifting: Lifting
    epsilon: float
    clusters: int | None = None
    backend: str = "structured"
    tolerance: Tolerance | None = None  # None: what a training gradient needs

    def __post_init__(self) -> None:
        require_epsilon(self.epsilon)

    def __call__(
        self, problem: Instances, schedules: np.ndarray, warm: WarmSolver | None = None
    ) -> Evaluation:
        """Evaluate schedules [runs, K, columns]. `warm` speeds up a sequence of nearby ones."""
        if self.epsilon == 0:
            value, gradient = jax.device_get(_empirical(self.lifting, problem, schedules))
            status = np.where(np.isfinite(value), Status.SOLVED, Status.FAILED)
            return Evaluation(value, np.zeros(len(value)), gradient, value, 0 * status, status)
        programs, pullback = self.programs(problem, schedules)
        tolerance = self.tolerance or (SAMPLED if programs.weights.shape[1] > 1 else TRAINING)
        results = solve_stack(programs, self.backend, tolerance, warm)
        gradient = np.asarray(pull(pullback, results.derivative))
        return Evaluation(
            value=results.accuracy.value,
            gap=results.accuracy.gap,
            gradient=np.where(results.status[:, None, None] == Status.FAILED, np.nan, gradient),
            empirical=programs.base,
            iterations=results.solution.iterations,
            status=results.status,
        )

    def programs(self, problem: Instances, schedules: np.ndarray) -> tuple[Normalised, Any]:
        """The stacked programs, and the map from derivatives in them to those in the schedules."""
        if self.epsilon == np.inf:
            built = _programs(self.lifting, None, problem.take(slice(1)), schedules, None)
        else:
            built = _programs(self.lifting, self.clusters, problem, schedules, self.epsilon)
        return jax.device_get(built[0]), built[1]


def require_epsilon(epsilon: float) -> None:
    if not epsilon >= 0:
        raise InputError(f"epsilon must be non-negative (inf is allowed), not {epsilon:g}")


@functools.partial(jax.jit, static_argnums=0)
def _empirical(lifting: Lifting, problem: Instances, schedules: Array) -> tuple[Array, Array]:
    return jax.vmap(jax.value_and_grad(lambda s: jnp.mean(lifting.losses(problem, s))))(schedules)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _programs(
    lifting: Lifting, clusters: int | None, problem: Instances, schedules: Array, epsilon: Any
) -> tuple[Normalised, Any]:
    def build(schedule: Array) -> Normalised:
        if epsilon is None:
            return normalise(lifting.worst_case_program(problem, schedule))
        return normalise(lifting.robust_program(problem, schedule, epsilon, clusters))

    return jax.vjp(jax.vmap(build), schedules)
