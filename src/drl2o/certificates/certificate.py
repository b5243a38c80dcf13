"""What can be said of a schedule's loss, and under which assumptions."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.spatial.distance import cdist

from drl2o import compiled
from drl2o.certificates.calibration import Calibration, calibrate
from drl2o.certificates.quantiles import Guarantee
from drl2o.certificates.witness import witness
from drl2o.conic.program import normalise
from drl2o.conic.result import Status
from drl2o.errors import SolverError
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import SOLVES, Evaluation, Robust, evaluate_risk
from drl2o.pep.risks.cvar import tail_mean
from drl2o.problems.base import Problem
from drl2o.solving import evaluation

ROUNDING = 1e-6  # the share by which an attained loss may pass a bound, which is then raised to it
NOISE = 1e-12  # the same, as a share of L·R², for losses that are all rounding

log = logging.getLogger(__name__)


class Shift(NamedTuple):
    """The robust risk bounds a set's own risk only if `outside` is 0 and `wasserstein` ≤ ε."""

    wasserstein: float  # from the certified instances' lifts, in the norm of ε
    outside: float  # the share of the set outside the class


@dataclass(frozen=True)
class Certificate:
    """Bounds on a schedule's loss ℓ. Those that were not asked for, or do not apply, are None.

    empirical = mean ℓ  ≤  robust = sup of E ℓ within the distance ε  ≤  worst_case = sup ℓ.
    The last two are proved upper bounds, each with how far below it the supremum may lie.
    With `cvar` = α, the first two average only the worst share α of the outcomes.

    >>> bounds = drl2o.certify(small_lasso, drl2o.Schedule("ista", [0.1, 0.1]), epsilon=0.01)
    >>> bounds.empirical < bounds.robust < bounds.worst_case, bounds.metric
    (True, 'gap')
    """

    constants: Mapping[str, float]  # the class, named as in the data
    loss: str = "final"
    metric: str = "gap"
    norm: str = "unitless"
    epsilon: float | None = None
    empirical: float | None = None
    robust: float | None = None
    robust_gap: float | None = None
    worst_case: float | None = None
    worst_case_gap: float | None = None
    robust_gradient: Any = None  # in the schedule, [K, columns]; NaN where the bound is loose
    multipliers: Any = None  # of the class's inequalities, in the proof of the worst case
    calibration: Calibration | None = None
    guarantee: Guarantee | None = None
    shifts: Mapping[str, Shift] = field(default_factory=dict)
    cvar: float | None = None

    def as_dict(self) -> dict[str, Any]:
        """The bounds, flat: a shift's keys start with its name."""
        flat = {name: value for name, value in vars(self).items() if isinstance(value, float)}
        for name, shift in self.shifts.items():
            flat |= {f"{name}_{key}": value for key, value in shift._asdict().items()}
        flat |= self.calibration._asdict() if self.calibration else {}
        return flat | (self.guarantee.as_dict() if self.guarantee else {})

    @classmethod
    def from_dict(cls, flat: Mapping[str, Any]) -> Self:
        """From the fields that `flat` has."""
        return cls(**{f.name: flat[f.name] for f in fields(cls) if f.name in flat})


@compiled.expecting(SOLVES)
def certificate(
    lifting: Lifting,
    problem: Problem,
    schedule: np.ndarray,
    epsilon: float | None,
    *,
    clusters: int | None = None,
    cvar: float | None = None,
    calibration: Problem | None = None,
    shifted: Mapping[str, Problem] | None = None,
    confidence: float = 0.95,
    backend: str = "structured",
    gradient: bool = False,
) -> Certificate:
    """Certify `schedule` on the class `problem.constants`, which must cover `problem`.

    `calibration` holds instances that played no part in choosing the schedule or the constants.
    A CVaR is never clustered: there `clusters` asks for `RobustCVaR`'s shared multipliers.
    """
    problem.require_inside()
    if epsilon and 0 < epsilon < np.inf:  # refused before anything is solved or lifted
        Robust(epsilon, clusters).require_supported(lifting, problem, schedule, backend)
    losses, level = evaluation.losses(lifting, problem, schedule), 1.0 if cvar is None else cvar
    empirical = float(tail_mean(losses, level))

    def bound(radius: float) -> Evaluation:
        options = clusters, backend, level, gradient and radius == epsilon
        return evaluate_risk(lifting, problem, schedule, radius, *options)

    worst = bound(np.inf)
    attained = max(losses.max(), witness(lifting, problem, schedule, worst.value))
    worst = _checked("worst case", worst, attained, problem)
    found: dict[str, Any] = {"worst_case": worst.value, "worst_case_gap": worst.gap}
    if epsilon is not None:
        robust = worst
        if epsilon < np.inf:
            robust = _checked("robust risk", bound(epsilon), empirical, problem, worst.value)
        found |= {"epsilon": float(epsilon), "robust": robust.value, "robust_gap": robust.gap}
        found["robust_gradient"] = np.asarray(robust.gradient) if gradient else None
    if calibration is not None:
        calibration = calibration.with_constants(problem.constants)
        held_out, groups = evaluation.losses(lifting, calibration, schedule), calibration.groups
        inside = calibration.inside()
        found["calibration"] = calibrate(held_out, inside, worst.value, groups, confidence)
    shifts = {}
    centres = evaluation.lifts(lifting, problem, schedule) if shifted else np.empty(0)
    for name, other in (shifted or {}).items():
        other = other.with_constants(problem.constants)
        distance = wasserstein(centres, evaluation.lifts(lifting, other, schedule))
        shifts[name] = Shift(distance, float(np.mean(~other.inside())))
    return Certificate(
        *(problem.named_constants(), lifting.loss, lifting.metric, lifting.norm),
        empirical=empirical,
        cvar=None if cvar is None else float(cvar),
        multipliers=worst.multipliers[0],
        shifts=shifts,
        **found,
    )


def _checked(
    name: str, found: Evaluation, attained: float, problem: Problem, ceiling: float = np.inf
) -> Evaluation:
    """The bound, at most `ceiling`, once it has been seen not to lie below a loss that occurs."""
    L, _, R = problem.constants
    value = min(found.value, ceiling)
    if not np.isfinite(attained):  # a run that overflows float64 keeps no promise
        value = np.inf
    elif attained > value * (1 + ROUNDING) + NOISE * L * R**2:
        raise SolverError(
            f"the {name} is not certified: its bound is {value:g}, and a loss of {attained:g} "
            "occurs, so check the problem's constants and its function class"
        )
    value = float(max(value, attained))
    lowest = max(found.value - found.gap, attained) if found.gap < np.inf else attained
    if value == np.inf:
        log.warning("the %s is not certified: it is at least %g", name, attained)
    elif found.status == Status.FAILED and value > 1.01 * lowest:
        log.warning("the bound on the %s is loose: it lies between %g and %g", name, lowest, value)
    return found._replace(
        value=value, gap=float(max(value - lowest, 0) if value < np.inf else value)
    )


@compiled.jit(0)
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
