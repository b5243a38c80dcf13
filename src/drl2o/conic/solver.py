"""Solve a program on the host: try, measure, and retry a miss. No miss passes as a result."""

import logging
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import numpy as np

from drl2o.conic import accuracy, newton, structured
from drl2o.conic.accuracy import TIGHT, Tolerance
from drl2o.conic.program import Normalised, Solution, lagrangian
from drl2o.conic.rescaling import rescale
from drl2o.conic.start import no_hint
from drl2o.errors import InputError

BACKENDS = ("structured", "clarabel", "diffcp")
MAGNITUDES = (1e3, 1e6)  # the larger starts that are tried after a miss
RESCALINGS = 7  # attempts at a worst case, each in units fitted to the last
HOPELESS = 1e7  # a normalised value past which a miss is put down to float64, not to the solver
MAX_BYTES = 4e9  # of the structured solver's factors

logger = logging.getLogger(__name__)


class Status(IntEnum):
    SOLVED = 0
    RETRIED = 1  # the structured solver missed, and Clarabel solved it
    FAILED = 2


class Result(NamedTuple):
    accuracy: accuracy.Accuracy
    derivative: Normalised  # of the value in the program's data
    solution: Solution
    slacks: Any  # [N, inequalities]
    status: Any = Status.SOLVED


@jax.jit
def assess(program: Normalised, solution: Solution, tolerance: Tolerance) -> Result:
    """Measure a solution, and differentiate the Lagrangian there."""
    measured = accuracy.measure(program, solution, tolerance)
    slacks = program.slacks(solution.moves).inequalities
    return Result(measured, jax.grad(lagrangian)(program, solution), solution, slacks)


@jax.jit
def pull(pullback: Any, derivative: Normalised) -> Any:
    """Apply a pullback from `jax.vjp`."""
    return pullback(derivative)[0]


solve_structured = jax.jit(structured.solve, static_argnums=4)


def solve(
    program: Normalised, backend: str, tolerance: Tolerance, first: Result | None = None
) -> Result:
    """The first acceptable result. Else the status is FAILED, and the value inf if it is huge."""
    if first is not None and first.accuracy.error <= tolerance.accept:
        return first
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(program)):
        return _failure(program, np.inf)
    status = Status.SOLVED
    if backend == "structured":
        least = np.inf
        for result in _structured_attempts(program, tolerance):
            if result.accuracy.error <= tolerance.accept:
                return result
            least = float(np.fmin(least, result.accuracy.value))
        if least > HOPELESS * program.unit:
            return _failure(program, np.inf)
        logger.warning("the structured solver missed its tolerance; retrying on Clarabel")
        status = Status.RETRIED
    for result in _clarabel_attempts(program, tolerance):
        if result.accuracy.error <= tolerance.accept:
            if backend == "diffcp":
                from drl2o.conic import diffcp_backend

                result = result._replace(
                    derivative=diffcp_backend.derivative(program, result.solution)
                )
            return result._replace(status=status)
    return _failure(program, np.nan)


def require_supported(program: Normalised, backend: str) -> None:
    if backend not in BACKENDS:
        raise InputError(f"unknown back end '{backend}': give one of {', '.join(BACKENDS)}")
    if backend == "diffcp":
        from drl2o.conic import diffcp_backend

        diffcp_backend.require_small(program)
    rows = len(program.inequalities) + len(program.equalities)
    coordinates = sum(gram.size for gram in program.objective.grams) // 2
    needed = 8 * len(program.weights) * rows * (rows + coordinates)
    if needed > MAX_BYTES:
        raise InputError(
            f"the program for {len(program.weights)} lifts needs {needed / 1e9:.0f} GB, over the "
            f"limit of {MAX_BYTES / 1e9:.0f} GB: use clusters or a shorter horizon"
        )


def _failure(program: Normalised, value: Any) -> Result:
    shapes = jax.eval_shape(lambda: assess(program, solve_structured(program, TIGHT, 1.0), TIGHT))
    blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    unknown: Any = np.inf
    return blank._replace(accuracy=accuracy.Accuracy(value, unknown, unknown), status=Status.FAILED)


def _structured_attempts(program: Normalised, tolerance: Tolerance) -> Iterator[Result]:
    """A miss means too few digits, or a diverging schedule whose solution dwarfs the start."""

    def attempt(scaled: Normalised, magnitude: float, *care: newton.Care) -> Result:
        solution = solve_structured(scaled, tolerance, magnitude, no_hint(scaled), *care)
        return jax.device_get(assess(scaled, solution, tolerance))

    if program.radius is not None:  # the ball ties the program to its units
        yield attempt(program, 1.0)
        yield attempt(program, 1.0, newton.EXACT)
        yield from (attempt(program, magnitude) for magnitude in MAGNITUDES)
        return
    pullbacks: list[Any] = []
    scaled = program
    for _ in range(RESCALINGS):
        result = attempt(scaled, 1.0)
        derivative = result.derivative
        for pullback in reversed(pullbacks):
            derivative = pull(pullback, derivative)
        yield result._replace(derivative=derivative)
        scaled, pullback = _rescaled(scaled, result.solution)
        pullbacks.append(pullback)


@jax.jit
def _rescaled(program: Normalised, attempt: Solution) -> tuple[Normalised, Any]:
    return jax.vjp(lambda data: rescale(data, attempt), program)


def _clarabel_attempts(program: Normalised, tolerance: Tolerance) -> Iterator[Result]:
    from drl2o.conic import clarabel_backend  # CVXPY takes a second to import

    # Clarabel's tolerances are absolute below 1, and the excess is often far smaller.
    for aim, regularise in ((tolerance.aim / 100, False), (1e-11, True)):
        attempt = clarabel_backend.solve(program, aim, dynamic_regularization_enable=regularise)
        if attempt.solution is not None:
            yield jax.device_get(assess(program, attempt.solution, tolerance))
