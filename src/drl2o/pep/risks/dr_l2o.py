"""Distributionally robust learning to optimise: the value of the paper's DRO-PEP-P."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax import Array

from drl2o.conic import solver
from drl2o.conic.program import Program
from drl2o.pep.instances import Instances
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks.base import Risk, require_epsilon
from drl2o.pep.risks.conic import ConicRisk
from drl2o.pep.risks.l2o import Empirical
from drl2o.pep.risks.opt_pep import WorstCase

WIDE = 10.0  # a radius, in the units of the norm, past which the ball may hold the worst case


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Robust(ConicRisk):
    """max (1/N)·Σᵢ ℓ(zᵢ) over zᵢ in Ξ with (1/N)·Σᵢ ‖zᵢ − ẑᵢ‖ ≤ ε, for the instances' lifts ẑᵢ.

    With `clusters`, so many means replace the lifts, which gives an upper bound.

    >>> [Robust.at(epsilon).name for epsilon in (0, 0.01, np.inf)]
    ['l2o', 'dr-l2o', 'opt-pep']
    """

    epsilon: float = 1.0
    clusters: int | None = field(default=None, metadata={"static": True})

    name = "dr-l2o"
    has_radius = with_copies = True

    @classmethod
    def at(cls, epsilon: float, clusters: int | None = None) -> Risk:
        require_epsilon(epsilon)
        return {0: Empirical(), np.inf: WorstCase()}.get(epsilon) or cls(float(epsilon), clusters)

    def program(self, lifting: Lifting, problem: Instances, schedule: Array) -> Program:
        return lifting.robust_program(problem, schedule, self.epsilon, self.clusters)

    def ceiling(self, lifting: Lifting, problem: Instances, schedules: np.ndarray) -> float:
        """The worst case, since the ball's own proof multiplies a dual residual by the radius."""
        if self.epsilon < WIDE:
            return np.inf
        return float(WorstCase().bound(lifting, problem, schedules, "structured").value.max())

    def require_supported(
        self, lifting: Lifting, problem: Instances, schedule: np.ndarray, backend: str
    ) -> None:
        """Refuse a program past the back end's limits. The worst case has the same rows."""
        support = WorstCase().programs(lifting, problem, schedule[None])
        weights: Any = np.ones((1, min(self.clusters or len(problem), len(problem))))
        solver.require_supported(support._replace(weights=weights), backend)


RISK = Robust
