"""The one way into the back ends: try, check, and retry a miss. No miss passes as a solution."""

import logging
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from drl2o.compiled import is_traced
from drl2o.conic import attempts, sizes, structured
from drl2o.conic.accuracy import TIGHT, Accuracy, Tolerance
from drl2o.conic.program import Normalised
from drl2o.conic.result import Result, Status, assess
from drl2o.conic.warm import WarmSolver
from drl2o.errors import InputError

BACKENDS = ("structured", "clarabel", "diffcp")
MAX_BYTES = 4e9  # of the structured solver's factors
NEARLY = 0.01  # the relative error of a bound that is nearly tight

logger = logging.getLogger(__name__)


def solve(
    programs: Normalised,
    backend: str = "structured",
    tolerance: Tolerance = TIGHT,
    memory: dict[str, np.ndarray] | None = None,
    ceiling: float = np.inf,
) -> Result:
    """The stacked results of a stack of programs of one shape, with their multipliers.

    Each value is an upper bound that `proof` has checked, or `ceiling` if that known bound is
    less. Under `jit` or `vmap` there is one attempt, and no retry.

    Training passes the same `memory` with each of a sequence of nearby programs. That makes
    the solves several times faster, and their values estimates that nothing has checked.
    """
    require_supported(programs, backend)
    if is_traced(programs):
        return jax.vmap(lambda program: _first_attempt(program, tolerance))(programs)
    each = [_member(programs, run) for run in range(len(programs.base))]
    quick: list[Result | None] = [None] * len(each)
    if backend == "structured" and memory is not None:
        quick = _estimates(programs, tolerance, WarmSolver(memory))
    results = [
        found or _best_attempt(program, backend, tolerance, ceiling)
        for program, found in zip(each, quick, strict=True)
    ]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *results)


def require_supported(programs: Normalised, backend: str) -> None:
    """Reads only the shapes of the stack, and of those that count lifts only the weights'."""
    if backend not in BACKENDS:
        raise InputError(f"unknown back end '{backend}': give one of {', '.join(BACKENDS)}")
    lifts = programs.weights.shape[1]
    rows = programs.inequalities.constant.shape[1]
    rows = min(rows, sizes.MOST) if backend == "structured" else rows
    rows += programs.equalities.constant.shape[1]
    rows += sum(part.constant.shape[1] ** 2 for part in programs.semidefinite) // 2
    coordinates = sum(gram.shape[-1] ** 2 for gram in programs.objective.grams) // 2
    needed = 8 * rows * ((lifts + 2) * rows + 3 * coordinates)
    if needed > MAX_BYTES:
        raise InputError(
            f"the program for {lifts} lifts needs {needed / 1e9:.0f} GB, over the "
            f"limit of {MAX_BYTES / 1e9:.0f} GB: use clusters or a shorter horizon"
        )


def _estimates(programs: Normalised, tolerance: Tolerance, warm: WarmSolver) -> list[Result | None]:
    """Side by side on an accelerator, and else each from the last. None stands for a miss."""
    runs = range(len(programs.base))
    if len(runs) > 1 and has_accelerator():
        together = jax.device_get(_side_by_side(programs, tolerance))
        each = [_member(together, run) for run in runs]
        return [found if found.accuracy.error <= tolerance.accept else None for found in each]
    return list(warm.in_turn([_member(programs, run) for run in runs], tolerance))


def has_accelerator() -> bool:
    return jax.default_backend() != "cpu"


@jax.jit
def _side_by_side(programs: Normalised, tolerance: Tolerance) -> Result:
    def one(program: Normalised) -> Result:
        solution = structured.solve(program, tolerance, size=sizes.first(program))
        return assess(program, solution, tolerance)

    return jax.vmap(one)(programs)


def _first_attempt(program: Normalised, tolerance: Tolerance) -> Result:
    view = next(attempts.views(program))
    solution: Any = attempts.structured_solvers(view, tolerance)[0](view.program)
    result = attempts.proved(program, view, solution, tolerance, np.inf)
    solved = result.accuracy.error <= tolerance.accept
    return result._replace(status=jnp.where(solved, Status.SOLVED, Status.FAILED))


def _best_attempt(
    program: Normalised, backend: str, tolerance: Tolerance, ceiling: float
) -> Result:
    """The first result within the tolerance. Else FAILED, with the least bound that was proved."""
    best = None
    if all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(program)):
        for result in map(jax.device_get, _all_attempts(program, backend, tolerance, ceiling)):
            if result.accuracy.error <= tolerance.accept:
                return result
            if best is None or result.accuracy.value < best.accuracy.value:
                best = result._replace(status=Status.FAILED)
    return best or _failure(program, ceiling)


def _all_attempts(
    program: Normalised, backend: str, tolerance: Tolerance, ceiling: float
) -> Iterator[Result]:
    if backend == "diffcp":
        from drl2o.conic import diffcp_backend

        diffcp_backend.require_small(program)

    def made(view: attempts.View, solvers: list[attempts.Solver]) -> Iterator[Result]:
        for solver in solvers:
            if (solution := solver(view.program)) is not None:
                result = attempts.proved(program, view, solution, tolerance, ceiling)
                if backend == "diffcp" and result.accuracy.error <= tolerance.accept:
                    slope = diffcp_backend.derivative(view.program, solution)
                    result = attempts.proved(program, view, solution, tolerance, ceiling, slope)
                yield result

    is_structured, tried = backend == "structured", []
    for view in attempts.views(program):
        if view.extent < np.inf and is_structured:
            for result in made(view, attempts.structured_solvers(view, tolerance)):
                tried.append((jax.device_get(result.accuracy), view))
                yield result
        elif view.extent < np.inf:
            yield from made(view, attempts.clarabel_solvers(tolerance))
    if not tried:
        return
    least, view = min(tried, key=lambda pair: pair[0].value)
    # On a large program Clarabel takes minutes, which a bound that is nearly tight does not repay.
    if len(program.inequalities) <= (sizes.SMALL if least.error < NEARLY else sizes.MOST):
        logger.info("the structured solver missed its tolerance; retrying on Clarabel")
        for result in made(view, attempts.clarabel_solvers(tolerance)):
            yield result._replace(status=Status.RETRIED)


def _failure(program: Normalised, value: Any) -> Result:
    shapes = jax.eval_shape(lambda: assess(program, structured.solve(program, TIGHT), TIGHT))
    blank = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    unknown: Any = np.inf
    return blank._replace(accuracy=Accuracy(value, value, unknown), status=Status.FAILED)


def _member(stack: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], stack)
