"""What can be said of a schedule's loss, and under which assumptions."""

import functools
import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.spatial.distance import cdist

from drl2o.conic.program import normalise
from drl2o.errors import SolverError
from drl2o.learning import evaluation
from drl2o.learning.calibration import Calibration, calibrate
from drl2o.pep.gradient import require_epsilon
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import evaluate_risk
from drl2o.problems.base import Problem

DIVERGENT = 100.0  # the growth of an error past which a failed solve means a bound of inf

log = logging.getLogger(__name__)


class _Bound(NamedTuple):
    value: float
    gap: float
    gradient: np.ndarray


class Shift(NamedTuple):
    """The robust risk bounds a set's mean loss only if `outside` is 0 and `wasserstein` ≤ ε."""

    wasserstein: float  # from the certified instances' lifts, in the norm of ε
    outside: float  # the share of the set outside the class


@dataclass(frozen=True)
class Certificate:
    """`robust` and `worst_case` are upper bounds, each with the duality gap of its solve."""

    constants: Mapping[str, float]  # the class, named as in the data
    epsilon: float
    empirical: float
    robust: float
    robust_gap: float
    worst_case: float
    worst_case_gap: float
    robust_gradient: np.ndarray  # in the schedule, [K, columns]; NaN where the bound is inf
    calibration: Calibration | None = None
    shifts: Mapping[str, Shift] = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        """The bounds, flat: a shift's keys start with its name."""
        flat = {name: value for name, value in asdict(self).items() if isinstance(value, float)}
        for name, shift in self.shifts.items():
            flat |= {f"{name}_{key}": value for key, value in shift._asdict().items()}
        return flat | (self.calibration._asdict() if self.calibration else {})


def certificate(
    lifting: Lifting,
    problem: Problem,
    schedule: np.ndarray,
    epsilon: float,
    *,
    clusters: int | None = None,
    calibration: Problem | None = None,
    groups: np.ndarray | None = None,
    shifted: Mapping[str, Problem] | None = None,
    confidence: float = 0.95,
    backend: str = "structured",
) -> Certificate:
    """Certify `schedule` on the class `problem.constants`, which must cover `problem`.

    `calibration` holds instances that played no part in choosing the schedule or the constants.
    `groups` labels those that depend on each other, such as the faces of one person.
    """
    require_epsilon(epsilon)
    problem.require_inside()
    losses = evaluation.losses(lifting, problem, schedule)

    def bound(radius: float, at_least: float) -> _Bound:
        try:
            found = evaluate_risk(lifting, problem, schedule, radius, clusters, backend)
            if found.value >= at_least * (1 - 1e-3):
                return _Bound(float(found.value), float(found.gap), np.asarray(found.gradient))
            raise SolverError(f"the solve at ε = {radius:g} is below an instance's loss")
        except SolverError:
            if not _diverges(lifting, problem, schedule):
                raise
        log.warning("ε = %g was not solved, and these steps can diverge: the bound is inf", radius)
        return _Bound(np.inf, np.inf, np.full(np.shape(schedule), np.nan))

    worst = bound(np.inf, at_least=losses.max())
    robust = worst if epsilon == np.inf else bound(epsilon, at_least=-np.inf)

    calibrated, shifts = None, {}
    if calibration is not None:
        calibration = calibration.with_constants(problem.constants)
        held_out = evaluation.losses(lifting, calibration, schedule)
        calibrated = calibrate(held_out, calibration.inside(), worst.value, groups, confidence)
    if shifted:
        centres = evaluation.lifts(lifting, problem, schedule)
        for name, other in shifted.items():
            other = other.with_constants(problem.constants)
            distance = wasserstein(centres, evaluation.lifts(lifting, other, schedule))
            shifts[name] = Shift(distance, float(np.mean(~other.inside())))
    return Certificate(
        constants=problem.named_constants(),
        epsilon=float(epsilon),
        empirical=float(losses.mean()),
        robust=min(robust.value, worst.value),
        robust_gap=robust.gap,
        worst_case=worst.value,
        worst_case_gap=worst.gap,
        robust_gradient=robust.gradient,
        calibration=calibrated,
        shifts=shifts,
    )


@functools.partial(jax.jit, static_argnums=0)
def lipschitz_constant(lifting: Lifting, problem: Problem, schedule: Array) -> Array:
    """Theorem 2's Lip(ℓ): the loss is linear in the lift, so the norm of its coefficients."""
    program: Any = normalise(lifting.robust_program(problem, schedule, jnp.ones(())))
    return program.unit * program.radius  # the most that a unit of radius can add


def wasserstein(first: np.ndarray, second: np.ndarray) -> float:
    """The 1-Wasserstein distance between two sets of rows, each with equal weights."""
    import ot  # slow to import, and needed only here

    unit = np.max([np.abs(first).max(), np.abs(second).max()])
    if not np.isfinite(unit):
        return np.inf
    costs = cdist(first / (unit or 1.0), second / (unit or 1.0))
    distance, outcome = ot.emd2([], [], costs, numItermax=10**8, log=True)
    if outcome["warning"]:
        raise SolverError(f"the Wasserstein distance was not found: {outcome['warning']}")
    return float(unit * distance)


def _diverges(lifting: Lifting, problem: Problem, schedule: np.ndarray) -> bool:
    """Whether the steps can multiply an error past `DIVERGENT`: a step h does so by hL − 1."""
    standard = lifting.algorithm.standard(problem.constants, len(schedule))
    factors = np.asarray(schedule)[standard > 0] / standard[standard > 0] - 1
    return np.log(np.maximum(factors, 1)).sum() > np.log(DIVERGENT)
