"""The empirical, robust and worst-case risk of a schedule, and their gradients.

The three `*_risk` functions are pure JAX. `evaluate_risk` and `RiskOracle` run on the host, where
they can retry a missed solve and use any back end. All assume that the class covers the instances.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.conic import accuracy, solver, structured
from drl2o.conic.accuracy import SAMPLED, TIGHT, TRAINING, Tolerance
from drl2o.conic.program import Normalised, Program, lagrangian, normalise
from drl2o.conic.solver import Status
from drl2o.conic.warm import WarmSolver
from drl2o.errors import InputError, SolverError
from drl2o.pep.contracts import Instances
from drl2o.pep.lifting import Lifting


def empirical_risk(lifting: Lifting, problem: Instances, schedule: Array) -> Array:
    """The mean loss."""
    return jnp.mean(lifting.losses(problem, schedule))


def robust_risk(
    lifting: Lifting, problem: Instances, schedule: Array, epsilon: Any, clusters: int | None = None
) -> Array:
    """The value of DRO-PEP-P for 0 < ε < ∞. It and its gradient are NaN if the solve misses."""
    return _optimal_value(lifting.robust_program(problem, schedule, epsilon, clusters))


def worst_case_risk(lifting: Lifting, problem: Instances, schedule: Array) -> Array:
    """The value of PEP. It and its gradient are NaN if the solve misses."""
    return _optimal_value(lifting.worst_case_program(problem, schedule))


def _optimal_value(program: Program) -> Array:
    normalised = normalise(program)
    frozen = jax.lax.stop_gradient(normalised)
    solution = structured.solve(frozen, TIGHT)
    measured = accuracy.measure(frozen, solution, TIGHT)
    # The envelope theorem: the value has the Lagrangian's derivative.
    envelope = lagrangian(normalised, solution)
    value = measured.value + (envelope - jax.lax.stop_gradient(envelope))
    return value * jnp.where(measured.error <= TIGHT.accept, 1.0, jnp.nan)


class Evaluation(NamedTuple):
    """A risk at one schedule or, with a leading axis on each field, at several."""

    value: Any  # an upper bound
    gap: Any  # how far below `value` the risk may lie
    gradient: Any
    empirical: Any  # the part of `value` that is the mean loss; 0 for the worst case
    iterations: Any
    status: Any

    @property
    def retried(self) -> Any:
        return self.status == Status.RETRIED


def evaluate_risk(
    lifting: Lifting,
    problem: Instances,
    schedule: np.ndarray,
    epsilon: float,
    clusters: int | None = None,
    backend: str = "structured",
) -> Evaluation:
    """The risk at radius ε: empirical at 0, worst-case at inf. It is inf past float64's reach."""
    oracle = RiskOracle(lifting, float(epsilon), clusters, backend, TIGHT)
    found = Evaluation(*(part[0] for part in oracle(problem, np.asarray(schedule, float)[None])))
    if found.status == Status.FAILED and found.value != np.inf:
        raise SolverError(
            f"no back end solved the program at ε = {epsilon:g} to a relative error of "
            f"{TIGHT.accept:g}"
        )
    return found


@dataclass
class RiskOracle:
    """One risk, evaluated again and again at a stack of schedules [runs, K, columns]."""

    lifting: Lifting
    epsilon: float
    clusters: int | None = None
    backend: str = "structured"
    tolerance: Tolerance | None = None  # None: what a training gradient needs
    warm: WarmSolver | None = None  # speeds up a sequence of nearby single schedules

    def __post_init__(self) -> None:
        if not self.epsilon >= 0:
            raise InputError(f"epsilon must be at least 0, not {self.epsilon}")

    def __call__(self, problem: Instances, schedules: np.ndarray) -> Evaluation:
        if self.epsilon == 0:
            value, gradient = jax.device_get(_empirical(self.lifting, problem, schedules))
            status = np.where(np.isfinite(value), Status.SOLVED, Status.FAILED)
            return Evaluation(value, np.zeros(len(value)), gradient, value, 0 * status, status)
        programs, pullback = self.programs(problem, schedules)
        results = self._solve(jax.device_get(programs))
        gradient = np.asarray(solver.pull(pullback, results.derivative))
        return Evaluation(
            value=results.accuracy.value,
            gap=results.accuracy.gap,
            gradient=np.where(results.status[:, None, None] == Status.FAILED, np.nan, gradient),
            empirical=np.asarray(programs.base),
            iterations=results.solution.iterations,
            status=results.status,
        )

    def programs(self, problem: Instances, schedules: np.ndarray) -> tuple[Normalised, Any]:
        """The stacked programs, and the map from derivatives in them to those in the schedules."""
        if self.epsilon == np.inf:
            return _programs(self.lifting, None, problem.take(slice(1)), schedules, None)
        return _programs(self.lifting, self.clusters, problem, schedules, self.epsilon)

    def _solve(self, programs: Normalised) -> solver.Result:
        each = [_member(programs, run) for run in range(len(programs.base))]
        solver.require_supported(each[0], self.backend)
        tolerance = self.tolerance or (SAMPLED if len(each[0].weights) > 1 else TRAINING)
        if self.backend == "structured" and len(each) > 1:
            batch = solver.solve_batch(programs, tolerance)
            results = [
                solver.solve(program, self.backend, tolerance, _member(batch, run))
                for run, program in enumerate(each)
            ]
        elif self.backend == "structured" and self.warm is not None:
            results = [self.warm.solve(each[0], tolerance)]
        else:
            results = [solver.solve(program, self.backend, tolerance) for program in each]
        return jax.tree.map(lambda *leaves: np.stack(leaves), *results)


def _member(stack: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], stack)


@functools.partial(jax.jit, static_argnums=0)
def _empirical(lifting: Lifting, problem: Instances, schedules: Array) -> tuple[Array, Array]:
    return jax.vmap(jax.value_and_grad(lambda s: empirical_risk(lifting, problem, s)))(schedules)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _programs(
    lifting: Lifting, clusters: int | None, problem: Instances, schedules: Array, epsilon: Any
) -> tuple[Normalised, Any]:
    def build(schedule: Array) -> Normalised:
        if epsilon is None:
            return normalise(lifting.worst_case_program(problem, schedule))
        return normalise(lifting.robust_program(problem, schedule, epsilon, clusters))

    return jax.vjp(jax.vmap(build), schedules)
