"""Solve on the inequalities that mattered lately, and check the others afterwards.

For a small radius few inequalities are active, and much the same ones from one training step to the
next. Dropping rows only raises the value, so the result is an upper bound even before the check.
"""

from dataclasses import dataclass

import jax
import numpy as np

from drl2o.conic import solver
from drl2o.conic.accuracy import Tolerance
from drl2o.conic.program import Normalised

SHARES = (0.2, 0.33, 0.55)  # of the rows; each size is compiled once
FEWEST = 48  # rows, below which a smaller program is no faster
ACTIVE = 30.0  # the ratio of multiplier to slack above which a row is active
MEMORY = 10  # calls for which an active row is kept
SPARE = 1.2  # room for rows that are nearly active
FADING = 1.3  # how quickly a row's least slack is forgotten
ROUNDS = 2


@dataclass
class WorkingSet:
    """`memory` holds each row's `age` since it was active, and its recent least `slack`."""

    memory: dict[str, np.ndarray]

    def solve(self, program: Normalised, tolerance: Tolerance) -> solver.Result | None:
        """A result that the dropped rows do not change, or None if all rows are needed."""
        spent = 0
        for _ in range(ROUNDS):
            rows = self._rows()
            if rows is None:
                break
            offsets = program.offsets._replace(inequalities=program.offsets.inequalities[:, rows])
            reduced = program._replace(inequalities=program.inequalities[rows], offsets=offsets)
            solution = jax.device_get(solver.solve_structured(reduced, tolerance, 1.0))
            spent += solution.iterations
            duals = np.zeros_like(program.offsets.inequalities)
            duals[:, rows] = solution.multipliers.inequalities
            multipliers = solution.multipliers._replace(inequalities=duals)
            solution = solution._replace(multipliers=multipliers, iterations=np.int64(spent))
            result = jax.device_get(solver.assess(program, solution, tolerance))
            # What the violated rows could cost, were their multipliers as large as any other.
            violation = np.where(duals > 0, 0.0, np.maximum(-result.slacks, 0.0))
            cost = (
                program.unit * program.weights @ (duals.max(1) * np.linalg.norm(violation, axis=1))
            )
            if (
                cost <= tolerance.aim * result.accuracy.value
                and result.accuracy.error <= tolerance.accept
            ):
                return result
            self.observe(result, passed=0)
        return None

    def observe(self, result: solver.Result, passed: int = 1) -> None:
        """Learn from a solution which rows matter; `passed` counts the calls since the last."""
        if not np.isfinite(result.accuracy.error):
            return
        active = (result.solution.multipliers.inequalities > ACTIVE * result.slacks).any(axis=0)
        slack = np.maximum(result.slacks.min(axis=0), 1e-9)
        self.memory["age"] = np.where(active, 0, self.memory.get("age", MEMORY) + passed)
        self.memory["slack"] = np.minimum(slack, self.memory.get("slack", np.inf) * FADING**passed)

    def _rows(self) -> np.ndarray | None:
        if not self.memory:
            return None
        stale = self.memory["age"] >= MEMORY
        needed = max(SPARE * np.sum(~stale), FEWEST)
        for size in (int(share * len(stale)) for share in SHARES):
            if size >= needed:
                return np.sort(np.lexsort((self.memory["slack"], stale))[:size])
        return None
