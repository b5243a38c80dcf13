"""The empirical, robust and worst-case risk of a schedule.

The three `*_risk` functions are pure JAX. `evaluate_risk` runs on the host (see `gradient`), so it
can retry a missed solve and use any back end. All assume that the class covers the instances.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.compiled import make_room
from drl2o.conic import accuracy, structured
from drl2o.conic.accuracy import TIGHT
from drl2o.conic.program import Program, lagrangian, normalise
from drl2o.conic.solver import Status
from drl2o.errors import SolverError
from drl2o.pep.contracts import Instances
from drl2o.pep.gradient import Evaluation, Risk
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


def evaluate_risk(
    lifting: Lifting,
    problem: Instances,
    schedule: np.ndarray,
    epsilon: float,
    clusters: int | None = None,
    backend: str = "structured",
) -> Evaluation:
    """The risk at radius ε: empirical at 0, worst-case at inf. It is inf past float64's reach."""
    make_room()
    risk = Risk(lifting, float(epsilon), clusters, backend, TIGHT)
    found = Evaluation(*(part[0] for part in risk(problem, np.asarray(schedule, float)[None])))
    if found.status == Status.FAILED and found.value != np.inf:
        raise SolverError(
            f"no back end solved the program at ε = {epsilon:g} to a relative error of "
            f"{TIGHT.accept:g}"
        )
    return found
