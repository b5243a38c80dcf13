"""What can be said of a schedule's loss, and under which assumptions."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import rel_entr

from drl2o.errors import InputError, SolverError
from drl2o.learning import evaluation
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import evaluate_risk
from drl2o.problems.base import Problem

DIVERGENT = 100.0  # the growth of an error past which a failed solve means a bound of inf

log = logging.getLogger(__name__)


class _Bound(NamedTuple):
    value: float
    gap: float
    gradient: np.ndarray


class Calibration(NamedTuple):
    """Two bounds that hold together, with probability `confidence`, on the true distribution."""

    confidence: float
    calibration_groups: int
    risk_bound: float  # on the mean loss of the instances inside the class
    outside_bound: float  # on the share of instances outside it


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
        log.warning("the schedule diverges too fast to solve for ε = %g: the bound is inf", radius)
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


def require_epsilon(epsilon: float) -> None:
    if not epsilon >= 0:
        raise InputError(f"epsilon must be non-negative (inf is allowed), not {epsilon:g}")


def calibrate(
    losses: np.ndarray,
    inside: np.ndarray,
    worst_case: float,
    groups: np.ndarray | None = None,
    confidence: float = 0.95,
) -> Calibration:
    """Bounds for an instance drawn from a new group, given independent groups drawn alike.

    Inside the class the loss lies in [0, worst case]. So the group means of loss·inside and of
    being outside are bounded and independent, and each gets half of the chance of failure.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence:g}")
    if groups is not None and np.shape(groups) != losses.shape:
        raise InputError(f"groups has shape {np.shape(groups)}, not ({len(losses)},)")
    labels = np.arange(len(losses)) if groups is None else groups
    _, member, sizes = np.unique(labels, return_inverse=True, return_counts=True)

    def bound(values: np.ndarray) -> float:
        mean = float(np.mean(np.bincount(member, values) / sizes))
        return _hoeffding(mean, len(sizes), (1 - confidence) / 2)

    outside, risk = bound(~inside), worst_case
    if outside < 1 and 0 < worst_case < np.inf:
        shares = np.clip(np.where(inside, losses, 0.0) / worst_case, 0, 1)
        risk = worst_case * min(1.0, bound(shares) / (1 - outside))
    return Calibration(confidence, len(sizes), float(risk), outside)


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


def _hoeffding(mean: float, count: int, failure: float) -> float:
    """The largest true mean in [0, 1] that Hoeffding's relative-entropy bound leaves possible."""

    def excess(true: float) -> float:
        return rel_entr(mean, true) + rel_entr(1 - mean, 1 - true) + np.log(failure) / count

    top = 1 - 1e-12
    return 1.0 if mean >= top or excess(top) <= 0 else float(brentq(excess, mean, top))
