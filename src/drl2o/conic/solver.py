"""Solve a program on the host: try, measure, and retry a miss. No miss passes as a result."""

import logging
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import numpy as np

from drl2o.conic import accuracy, structured
from drl2o.conic.program import Normalised, Solution, lagrangian
from drl2o.errors import InputError

BACKENDS = ("structured", "clarabel", "diffcp")
MAGNITUDES = (1.0, 1e3, 1e6, 1e10, 1e16)  # the starts of the structured solver, in turn
MAX_BYTES = 4e9  # of the structured solver's factors

logger = logging.getLogger(__name__)


class Tolerance(NamedTuple):
    """The relative error (`accuracy.measure`) to aim for, and the largest to accept."""

    aim: float
    accept: float


TIGHT = Tolerance(1e-7, 3e-5)
TRAINING = Tolerance(3e-4, 1e-3)


class Status(IntEnum):
    SOLVED = 0
    RETRIED = 1  # the structured solver missed, and Clarabel solved it
    FAILED = 2


class Result(NamedTuple):
    accuracy: accuracy.Accuracy
    derivative: Normalised  # of the value in the program's data
    solution: Solution
    status: Any = Status.SOLVED


@jax.jit
def assess(program: Normalised, solution: Solution) -> Result:
    measured = accuracy.measure(program, solution)
    return Result(measured, jax.grad(lagrangian)(program, solution), solution)


solve_structured = jax.jit(structured.solve)


def solve(program: Normalised, backend: str, tolerance: Tolerance) -> Result:
    """The first acceptable result, or the last one with the status FAILED."""
    require_supported(program, backend)
    result, spent = None, 0
    for solution, status in _attempts(program, backend, tolerance):
        spent += int(solution.iterations)
        result = jax.device_get(assess(program, solution._replace(iterations=np.int64(spent))))
        if result.accuracy.error <= tolerance.accept:
            if backend == "diffcp":
                from drl2o.conic import diffcp_backend

                result = result._replace(derivative=diffcp_backend.derivative(program, solution))
            return result._replace(status=status)
    if result is None:
        blank = jax.eval_shape(lambda: assess(program, structured.solve(program, 1.0)))
        result = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), blank)
    return result._replace(status=Status.FAILED)


def require_supported(program: Normalised, backend: str) -> None:
    if backend not in BACKENDS:
        raise InputError(f"unknown back end '{backend}': give one of {', '.join(BACKENDS)}")
    rows = len(program.inequalities) + len(program.equalities)
    coordinates = sum(gram.size for gram in program.objective.grams) // 2
    needed = 8 * len(program.weights) * rows * (rows + coordinates)
    if needed > MAX_BYTES:
        raise InputError(
            f"the program for {len(program.weights)} lifts needs {needed / 1e9:.0f} GB, over the "
            f"limit of {MAX_BYTES / 1e9:.0f} GB: use clusters or a shorter horizon"
        )


def _attempts(
    program: Normalised, backend: str, tolerance: Tolerance
) -> Iterator[tuple[Solution, Status]]:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(program)):
        return
    status = Status.SOLVED
    if backend == "structured":
        for magnitude in MAGNITUDES:
            yield solve_structured(program, tolerance.aim, magnitude), status
        logger.warning("the structured solver missed its tolerance; retrying on Clarabel")
        status = Status.RETRIED
    from drl2o.conic import clarabel_backend  # CVXPY takes a second to import

    # Clarabel's tolerances are absolute below 1, and the excess is often far smaller.
    for aim, regularise in ((tolerance.aim / 100, False), (1e-11, True)):
        attempt = clarabel_backend.solve(program, aim, dynamic_regularization_enable=regularise)
        if attempt.solution is not None:
            yield attempt.solution, status
