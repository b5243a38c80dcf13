"""What a risk is: the number that training minimises, with its gradient."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from jax import Array

from drl2o import compiled
from drl2o.conic.result import Status
from drl2o.errors import InputError
from drl2o.pep.instances import Instances
from drl2o.pep.lifting import Lifting


class Evaluation(NamedTuple):
    """A risk at one schedule or, with a leading axis on each field, at several."""

    value: Any
    gap: Any  # how far below `value` the risk may lie
    gradient: Any  # NaN where `status` is FAILED
    empirical: Any  # the part of `value` that the instances' own losses make; 0 for the worst case
    iterations: Any
    status: Any
    multipliers: Any = None  # of the class's inequalities, [lifts, rows], which prove `value`


@dataclass(frozen=True)
class Risk:
    """A function of a schedule and of instances. A subclass names itself and gives `value`.

    The mean loss plus its standard deviation is:

    >>> class Cautious(Risk):
    ...     name = "cautious"
    ...     def value(self, lifting, problem, schedule):
    ...         losses = lifting.losses(problem, schedule)
    ...         return losses.mean() + losses.std()
    >>> Cautious.candidates([0.1, 1.0])
    [Cautious()]
    """

    name: ClassVar[str]
    has_radius: ClassVar[bool] = False  # whether there is one to train for each ε of a recipe
    weighs: ClassVar[bool] = False  # whether that ε is the weight of a penalty instead
    reads_data: ClassVar[bool] = True  # if not, runs are judged by their own value alone
    with_copies: ClassVar[bool] = False  # whether training adds a recipe's stressed copies

    @classmethod
    def at(cls, epsilon: float, clusters: int | None = None) -> Risk:
        """The risk of this kind for a radius, which those without one ignore."""
        return cls()

    @classmethod
    def candidates(cls, epsilons: Any, clusters: int | None = None) -> list[Risk]:
        """The distinct risks of this kind for these radii."""
        return list(dict.fromkeys(cls.at(float(epsilon), clusters) for epsilon in epsilons))

    @property
    def epsilon(self) -> float:
        """The radius of the ball of distributions that the value covers."""
        return 0.0

    def value(self, lifting: Lifting, problem: Instances, schedule: Array) -> Array:
        """The risk of a schedule [K, columns], in pure JAX."""
        raise NotImplementedError

    def evaluate(
        self,
        lifting: Lifting,
        problem: Instances,
        schedules: np.ndarray,
        backend: str = "structured",
        memory: dict[str, np.ndarray] | None = None,
    ) -> Evaluation:
        """Values and gradients at schedules [runs, K, columns], on the host.

        Training passes a `memory`, which a risk may use to speed up a sequence of nearby calls.
        """
        value, gradient = jax.device_get(_differentiated(self, lifting, problem, schedules))
        status = np.where(np.isfinite(value), Status.SOLVED, Status.FAILED)
        return Evaluation(value, np.zeros(len(value)), gradient, value, 0 * status, status)

    def bound(
        self, lifting: Lifting, problem: Instances, schedules: np.ndarray, backend: str
    ) -> Evaluation:
        """`evaluate`, for a caller that reads no gradient."""
        return self.evaluate(lifting, problem, schedules, backend)

    def score(self, found: Evaluation, validated: np.ndarray, robustly: bool) -> np.ndarray:
        """Training keeps the iterate with the least score, and never one of NaN.

        It is the validation loss and, `robustly`, what the risk adds to the instances' losses.
        """
        value = np.where(found.status == Status.FAILED, np.nan, found.value)
        if not self.reads_data:
            return value
        return validated + (value - found.empirical) if robustly else validated


def require_epsilon(epsilon: float) -> None:
    if not epsilon >= 0:
        raise InputError(f"epsilon must be non-negative (inf is allowed), not {epsilon:g}")


@compiled.jit(0, 1)
def _differentiated(risk: Risk, lifting: Lifting, problem: Instances, schedules: Array) -> tuple:
    return jax.vmap(jax.value_and_grad(functools.partial(risk.value, lifting, problem)))(schedules)
