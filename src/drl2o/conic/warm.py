"""Solve a sequence of nearby programs, as in training, using what the last ones showed.

Each solve starts from the last solution, and on a working set of the size that has been needed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from drl2o.conic import newton, sizes
from drl2o.conic.accuracy import Tolerance
from drl2o.conic.program import Normalised, Solution
from drl2o.conic.result import Result, assess
from drl2o.conic.start import no_hint

SPARE = 1.2  # the rows to hold for each that is active
LARGEST = 2  # times its first size: the most with which a large program begins a later solve
TWIN = 2.0  # the error that a solution may have in a twin program, over that in its own
FADING = 0.98  # how much of a need for rows is remembered at the next solve


@dataclass
class WarmSolver:
    """`memory` has the last solution, and the number of `rows` to hold."""

    memory: dict[str, np.ndarray]

    def in_turn(
        self, programs: Sequence[Normalised], tolerance: Tolerance
    ) -> Iterator[Result | None]:
        """Twins, such as runs with other weight decays, are often solved by the same solution."""
        solved = None
        for program in programs:
            if solved is not None:
                found = jax.device_get(assess(program, solved.solution, tolerance))
                enough = max(tolerance.aim, TWIN * solved.accuracy.error)
                if found.accuracy.error <= min(enough, tolerance.accept):
                    yield found._replace(solution=found.solution._replace(iterations=0))
                    continue
            yield (solved := self.attempt(program, tolerance))

    def attempt(self, program: Normalised, tolerance: Tolerance) -> Result | None:
        """A result within the tolerance, if one is found."""
        rows = float(self.memory["rows"]) if self.memory else sizes.first(program)
        if len(program.inequalities) > sizes.SMALL:
            # Where the solution is degenerate, most held rows look active at any size.
            rows = min(rows, LARGEST * sizes.first(program))
        usual, spent = sizes.at_least(program, rows), 0
        for solution, size in self._solutions(program, tolerance, usual):
            result = jax.device_get(assess(program, solution, tolerance))
            spent += result.solution.iterations
            if result.accuracy.error <= tolerance.accept and not result.solution.crowded:
                active = np.sum(result.solution.multipliers.inequalities > result.slacks, axis=1)
                needed = min(SPARE * active.max(), size)
                if size > usual:  # one hard program raises the size by one step
                    needed = sizes.at_least(program, usual + 1)
                lasting = FADING * float(self.memory.get("rows", 0))
                self._remember(result.solution, max(needed, lasting))
                return result._replace(solution=result.solution._replace(iterations=spent))
        return None

    def _solutions(
        self, program: Normalised, tolerance: Tolerance, size: int
    ) -> Iterator[tuple[Solution, int]]:
        """A warm start can miss at any size, so only after a cold one does the size grow."""
        if self.memory:
            hint = self._hint(no_hint(program))
            yield sizes.solve_structured(program, tolerance, 1.0, hint, newton.SAFE, size), size
        yield from sizes.growing(program, tolerance, 1.0, newton.SAFE, size)

    def _remember(self, solution: Solution, rows: float) -> None:
        means = jax.tree.map(lambda leaf: leaf.mean(axis=0), (solution.moves, solution.multipliers))
        hint = solution._replace(moves=means[0], multipliers=means[1], iterations=np.ones((), int))
        self.memory |= {f"hint{i}": leaf for i, leaf in enumerate(jax.tree.leaves(hint))}
        self.memory["rows"] = np.asarray(rows, float)

    def _hint(self, like: Solution) -> Solution:
        layout: Any = jax.tree.structure(like)
        return layout.unflatten(self.memory[f"hint{i}"] for i in range(layout.num_leaves))
