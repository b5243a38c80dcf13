"""Test that a problem, an algorithm and a function class fit together."""

import jax
import numpy as np
from jax import Array

from drl2o import compiled
from drl2o.algorithms import get_algorithm
from drl2o.pep.contracts import Algorithm
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import evaluate_risk
from drl2o.problems.base import Problem
from drl2o.solving import evaluation

FEASIBLE = 1e-6  # violation of a condition, relative to the sizes of its row and of the lift
ORDERED = 1e-4  # relative
DIFFERENCE = 1e-3  # the relative change of the schedule in a finite difference
SLOPE = 2e-2  # relative to the gradient's norm
LINEARLY = "the algorithm may only combine linearly what its oracles return"


def check_conformance(
    problem: Problem,
    algorithm: str | Algorithm | None = None,
    *,
    horizon: int = 3,
    epsilon: float = 0.01,
    metric: str | None = None,
    backend: str = "structured",
    seed: int = 0,
) -> None:
    """Raise AssertionError unless lifts are feasible, risks ordered and the gradient right.

    It tries one schedule, drawn about the algorithm's first start. Small instances suffice.
    Each lift z must satisfy the class's conditions, and empirical ≤ robust ≤ worst case.

    >>> check_conformance(small_lasso.take(slice(3)), "ista", horizon=2)
    """
    algorithm = get_algorithm(algorithm or problem.algorithm)
    lifting = Lifting(algorithm, metric=metric or problem.training_metric)
    problem.require_inside()
    _require(algorithm.has_pep, LINEARLY)
    rng = np.random.default_rng(seed)
    schedule = (algorithm.start or algorithm.standard)(problem.constants, horizon)
    schedule = schedule * rng.uniform(0.8, 1.2, schedule.shape)

    violations, lifted = _violations(lifting, problem, schedule)
    for kind, sizes in violations.items():
        _require(
            sizes.max() <= FEASIBLE,
            f"instance {sizes.argmax()} violates {kind} of the class by {sizes.max():.1e}: "
            "check the oracles, the constants, the solutions and the class's conditions",
        )
    losses = evaluation.losses(lifting, problem, schedule)
    _require(np.isfinite(losses).all(), f"the losses are {losses}: check the start and the oracles")
    _require(
        np.allclose(lifted, losses, rtol=FEASIBLE, atol=FEASIBLE * np.abs(losses).max()),
        f"the losses are {losses} on data and {lifted} on the lifts: {LINEARLY}",
    )

    robust = evaluate_risk(lifting, problem, schedule, epsilon, backend=backend)
    worst = evaluate_risk(lifting, problem, schedule, np.inf, backend=backend).value
    _require(
        losses.mean() <= robust.value * (1 + ORDERED)
        and max(robust.value, losses.max()) <= worst * (1 + ORDERED) < np.inf,
        f"the risks are not ordered: empirical {losses.mean():g}, robust {robust.value:g}, "
        f"largest loss {losses.max():g}, worst case {worst:g}",
    )

    # At a kink the gradient need only lie between the two one-sided differences.
    gradient = np.asarray(robust.gradient)
    for direction in rng.choice([-1.0, 1.0], (2, *schedule.shape)) * schedule:
        below, above = (
            evaluate_risk(
                lifting, problem, schedule + h * direction, epsilon, backend=backend
            ).value
            for h in (-DIFFERENCE, DIFFERENCE)
        )
        low, high = np.sort([robust.value - below, above - robust.value]) / DIFFERENCE
        slope, slack = np.vdot(gradient, direction), SLOPE * np.linalg.norm(gradient * schedule)
        _require(
            low - slack <= slope <= high + slack,
            f"the gradient gives the slope {slope:g}, and differences give {low:g} to {high:g}",
        )


@compiled.jit(0)
def _violations(
    lifting: Lifting, problem: Problem, schedule: Array
) -> tuple[dict[str, Array], Array]:
    """For each instance, the largest violation of each kind, and the loss of its lift."""
    program, lifts = lifting.support(problem, schedule), lifting.lifts(problem, schedule)
    return jax.vmap(lambda z: (program.violations(z), program.objective(z)[0]))(lifts)


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)
