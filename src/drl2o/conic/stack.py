"""Solve a stack of programs of one shape, one for each run that is being trained."""

from typing import Any

import jax
import numpy as np

from drl2o.conic import solver, structured
from drl2o.conic.accuracy import Tolerance
from drl2o.conic.program import Normalised
from drl2o.conic.warm import WarmSolver


def solve_stack(
    programs: Normalised, backend: str, tolerance: Tolerance, warm: WarmSolver | None
) -> solver.Result:
    """The stacked results. The structured back end takes several at once, or one from `warm`."""
    each = [_member(programs, run) for run in range(len(programs.base))]
    solver.require_supported(each[0], backend)
    if backend == "structured" and len(each) > 1:
        firsts = jax.device_get(_attempt_all(programs, tolerance))
        results = [
            solver.solve(program, backend, tolerance, _member(firsts, run))
            for run, program in enumerate(each)
        ]
    elif backend == "structured" and warm is not None:
        results = [warm.solve(each[0], tolerance)]
    else:
        results = [solver.solve(program, backend, tolerance) for program in each]
    return jax.tree.map(lambda *leaves: np.stack(leaves), *results)


@jax.jit
def _attempt_all(programs: Normalised, tolerance: Tolerance) -> solver.Result:
    return jax.vmap(lambda p: solver.assess(p, structured.solve(p, tolerance), tolerance))(programs)


def _member(stack: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], stack)
