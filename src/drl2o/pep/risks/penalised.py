"""L2O with a penalty on the worst case (Sambharya, Bok, Matni and Pappas, arXiv:2507.16264)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drl2o.pep.instances import Instances
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks.base import Evaluation, Risk
from drl2o.pep.risks.dr_l2o import Robust
from drl2o.pep.risks.l2o import Empirical
from drl2o.pep.risks.opt_pep import WorstCase


class TradeOff(Risk):
    """A function of the instances' own risk and of the worst case. A subclass gives `combined`."""

    @property
    def on_data(self) -> Risk:
        return Empirical()

    def combined(self, own: np.ndarray, worst: np.ndarray) -> tuple[Any, Any, Any]:
        """The value, and its derivatives in the two arguments."""
        raise NotImplementedError

    def evaluate(
        self, lifting: Lifting, problem: Instances, schedules: np.ndarray, *options: Any
    ) -> Evaluation:
        own = self.on_data.evaluate(lifting, problem, schedules)
        worst = WorstCase().evaluate(lifting, problem, schedules, *options)
        value, by_own, by_worst = self.combined(own.value, worst.value)
        gradient = (by_own * own.gradient.T + by_worst * worst.gradient.T).T
        return worst._replace(
            value=value, gap=by_worst * worst.gap, gradient=gradient, empirical=own.value
        )


@dataclass(frozen=True)
class Penalised(TradeOff):
    """mean loss + weight × worst case. The weight is tuned and recorded as a radius is.

    >>> [Penalised.at(weight).name for weight in (0, 0.01, np.inf)]
    ['l2o', 'penalised', 'opt-pep']
    """

    weight: float

    name = "penalised"
    has_radius = weighs = True

    @classmethod
    def at(cls, epsilon: float, clusters: int | None = None) -> Risk:
        robust = Robust.at(epsilon)  # the two have the same limits at 0 and at infinity
        return cls(robust.epsilon) if robust.has_radius else robust

    @property
    def epsilon(self) -> float:
        return self.weight

    def combined(self, own: np.ndarray, worst: np.ndarray) -> tuple[Any, Any, Any]:
        return own + self.weight * worst, 1.0, self.weight


RISK = Penalised
