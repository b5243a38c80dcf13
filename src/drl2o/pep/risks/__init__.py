"""Risks, one a file. The file of a method defines `RISK`, a subclass of `base.Risk`.

The three `*_risk` functions are pure JAX. `evaluate_risk` runs on the host, so it can retry a
missed solve and use any back end. All assume that the class covers the instances.
"""

from typing import Any

import jax
import numpy as np
from jax import Array

from drl2o import plugins
from drl2o.compiled import expecting, make_room
from drl2o.pep.instances import Instances
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks.base import Evaluation, Risk
from drl2o.pep.risks.cvar import at_level
from drl2o.pep.risks.dr_l2o import Robust
from drl2o.pep.risks.l2o import Empirical
from drl2o.pep.risks.opt_pep import WorstCase

SOLVES = 4  # of one shape, in the certificates of one process

empirical_risk, worst_case_risk = Empirical().value, WorstCase().value


def get_risk(name: str | type[Risk]) -> type[Risk]:
    """The risk in this package's module `name`, or in the Python file `name`."""
    return plugins.load(__name__, name, "RISK") if isinstance(name, str) else name


def robust_risk(
    lifting: Lifting, problem: Instances, schedule: Array, epsilon: Any, clusters: int | None = None
) -> Array:
    """The value of DRO-PEP-P for 0 < ε < ∞. It and its gradient are NaN if the solve misses."""
    return Robust(epsilon, clusters).value(lifting, problem, schedule)


def evaluate_risk(
    lifting: Lifting,
    problem: Instances,
    schedule: np.ndarray,
    epsilon: float,
    clusters: int | None = None,
    backend: str = "structured",
    cvar: float = 1.0,
    gradient: bool = True,
) -> Evaluation:
    """A proved upper bound on the risk at radius ε: empirical at 0, and worst-case at inf.

    If no attempt meets the tolerance, it is the least bound that one proved, or inf.
    Without `gradient` it may have none, and is quicker.
    """
    make_room()
    schedules = np.asarray(schedule, float)[None]
    risk = at_level(Robust.at(epsilon, clusters), cvar)
    with expecting(SOLVES):
        found = (risk.evaluate if gradient else risk.bound)(lifting, problem, schedules, backend)
    return jax.tree.map(lambda part: part[0], found)
