"""The first stage of a fit: the instances in their class, and how a schedule is judged on them."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drl2o import compiled
from drl2o.errors import InputError
from drl2o.learning.recipes import Recipe
from drl2o.pep.contracts import Algorithm
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks.cvar import CVaR
from drl2o.problems.base import Problem

VALIDATION_SHARE = 0.2  # of what calibration leaves
CALIBRATION_SHARE, MOST_CALIBRATION = 0.3, 1000
FEWEST_TO_CALIBRATE = 20  # groups; with fewer, training needs them all


@dataclass(frozen=True)
class Task:
    """What the later stages share. `prepare` makes it."""

    training: Problem
    validation: Problem
    algorithm: Algorithm
    recipe: Recipe
    seed: int = 0
    backend: str = "structured"
    copies: Problem | None = None  # from `copies.stressed_copies`, for the risks that use them
    cvar: float = 1.0  # the share of worst instances that `mean_loss` averages

    def changed(self, **settings: Any) -> Task:
        """A copy with these fields of the recipe changed."""
        return replace(self, recipe=self.recipe.updated(**settings))

    @property
    def lifting(self) -> Lifting:
        """The recipe's loss, metric and norm."""
        recipe = self.recipe
        return Lifting(self.algorithm, recipe.loss, recipe.metric_on(self.training), recipe.norm)

    @property
    def final(self) -> Lifting:
        """The loss at the last step, by which schedules are compared."""
        return replace(self.lifting, loss="final")

    def mean_loss(self, problem: Problem, schedule: np.ndarray) -> float:
        """The mean final loss in the recipe's metric, on instances that have been `placed`."""
        return float(_mean_loss(CVaR(self.cvar), self.final, problem, schedule))

    def placed(self, problem: Problem) -> Any:
        """Other instances, in this class and with the arrays that the algorithm reads."""
        return self.algorithm.prepared(problem.with_constants(self.training.constants))


def prepare(
    training: Problem,
    validation: Problem,
    algorithm: Algorithm,
    recipe: Recipe,
    seed: int = 0,
    backend: str = "structured",
) -> Task:
    """Widen the class by the recipe's margin."""
    task = Task(training.widened(recipe.margin), validation, algorithm, recipe, seed, backend)
    return replace(task, training=task.placed(training), validation=task.placed(validation))


def split(problem: Problem, seed: int) -> tuple[Problem, Problem, Problem | None]:
    """The training, validation and calibration sets, at random, with each group kept whole.

    The class is worked out again without the calibration set, which must play no part.
    """
    if seed < 0:
        raise InputError(f"the seed must not be negative, and it is {seed}")
    labels, member = np.unique(problem.groups, return_inverse=True)
    if len(labels) < 2:
        what = "instances" if len(problem) < 2 else "groups"
        raise InputError(f"learning needs at least 2 {what}, to hold one out for validation")
    rank = np.random.default_rng(seed).permutation(len(labels))[member]
    kept = min(round(CALIBRATION_SHARE * len(labels)), MOST_CALIBRATION)
    kept *= len(labels) >= FEWEST_TO_CALIBRATE
    held_out = kept + max(1, round(VALIDATION_SHARE * (len(labels) - kept)))
    constants = problem.take(rank >= kept).in_class({}).constants if kept else problem.constants
    part = functools.partial(Problem.take, problem.with_constants(constants))
    calibration = part(rank < kept) if kept else None
    return part(rank >= held_out), part((kept <= rank) & (rank < held_out)), calibration


_mean_loss = compiled.jit(0, 1)(CVaR.value)
