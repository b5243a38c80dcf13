"""Learn, certify, evaluate and run a schedule on your own instances."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import optax
import pandas as pd
import pydantic

from drl2o.algorithms import get_algorithm
from drl2o.errors import InputError, SolverError
from drl2o.formats.data import read_arrays
from drl2o.formats.schedule import Schedule, require_horizon
from drl2o.learning import evaluation
from drl2o.learning.baselines import baselines
from drl2o.learning.certificate import Certificate, certificate
from drl2o.learning.objective import lifting_for, radius_for, validation_loss
from drl2o.learning.recipes import RECIPES, Method, Recipe
from drl2o.learning.selection import select
from drl2o.learning.training import train
from drl2o.pep.contracts import Algorithm
from drl2o.pep.gradient import require_epsilon
from drl2o.pep.lifting import Lifting
from drl2o.problems import get_problem
from drl2o.problems.base import Problem

Data = Mapping[str, Any] | str | Path  # arrays by name, or a .npz or HDF5 file of them

MAX_BATCH = 2000  # instances in a training batch, and lifts in a conic program
VALIDATION_SHARE = 0.2

log = logging.getLogger(__name__)


def make_problem(kind: str | type[Problem], data: Data) -> Problem:
    """Check and solve instances of `kind`: quadratic, lasso, lp, a .py file or a class."""
    return get_problem(kind).from_arrays(_arrays(data))


def learn(
    problem: Problem,
    horizon: int,
    *,
    algorithm: str | Algorithm | None = None,
    method: Method = "dr-l2o",
    recipe: str | Recipe = "tuned",
    epsilon: float | None = None,
    optimiser: optax.GradientTransformation | None = None,
    seed: int = 0,
    backend: str = "structured",
    progress: bool = True,
    **settings: Any,
) -> Schedule:
    """Train on four fifths of the instances, select on the rest, and certify on all of them.

    `settings` change fields of the recipe, such as `steps`. `epsilon` fixes the radius, which
    l2o and opt-pep use only in the certificate. The recipe's margin widens the class constants
    that were worked out from the instances, never those that the data stated.
    """
    require_horizon(horizon)
    recipe = _recipe(recipe, settings)
    algorithm = get_algorithm(algorithm or problem.algorithm)
    require_epsilon(epsilon or 0.0)
    grid = recipe.epsilons if epsilon is None else [epsilon]
    radii = dict.fromkeys(radius_for(method, candidate) for candidate in grid)
    problem.require_inside()
    standard = algorithm.standard(problem.constants, horizon)
    widened = problem.constants.widened(recipe.margin)._replace(**problem.stated_constants())
    problem, recipe = problem.with_constants(widened), recipe.updated(margin=0.0)
    training, validation = _split(problem, seed)
    lifting = lifting_for(recipe, algorithm, problem)

    def validated(values: np.ndarray) -> float:
        return validation_loss(recipe, algorithm, algorithm.prepared(validation), values)

    standard_loss = validated(standard)  # first, so that a wrong algorithm or metric fails at once

    runs = []
    for radius in radii:
        runs += train(
            *(training, validation, algorithm, recipe, horizon, radius),
            seed=seed,
            backend=backend,
            optimiser=optimiser,
            progress=progress,
        )
    chosen = runs[0]
    if len(runs) > 1:
        stressed = problem.stressed(recipe.stress) if recipe.selection == "stress" else None
        chosen, _ = select(runs, algorithm, recipe, validation, stressed)
    epsilon = float(chosen.epsilon if epsilon is None else epsilon)
    clusters = recipe.clusters or min(len(problem), recipe.batch_size)

    def certified(values: np.ndarray) -> dict[str, Any] | None:
        if not algorithm.has_pep:
            return None
        options: dict[str, Any] = {"clusters": clusters, "backend": backend}
        try:
            return certificate(lifting, problem, values, epsilon, **options).as_dict()
        except SolverError as error:  # no reason to lose the schedule
            log.warning("there is no certificate: %s", error)
            return None

    log.info("certifying")
    report = {
        "method": method,
        "epsilon": epsilon,
        "norm": lifting.norm,
        "loss": lifting.loss,
        "metric": lifting.metric,
        "clusters": clusters,
        "validation_loss": validated(chosen.schedule),
        "certificate": certified(chosen.schedule),
        "standard": {"validation_loss": standard_loss, "certificate": certified(standard)},
        "seed": seed,
        "recipe": recipe.model_dump(mode="json"),
    }
    return Schedule(algorithm, chosen.schedule, problem.named_constants(), report)


def certify(
    problem: Problem,
    schedule: Schedule,
    epsilon: float,
    *,
    norm: Literal["unitless", "frobenius"] = "unitless",
    loss: Literal["final", "weighted"] = "final",
    metric: str = "gap",
    clusters: int | None = None,
    **options: Any,
) -> Certificate:
    """The empirical, robust and worst-case risk; exact unless given `clusters`.

    Class constants that the data does not state are the schedule's, if it has them. `options`
    are `calibration`, `groups`, `confidence`, `shifted` and `backend`, as in `certificate`.
    """
    if clusters is not None and clusters < 1:
        raise InputError(f"clusters must be at least 1, not {clusters}")
    lifts = min(len(problem), clusters or len(problem))
    if lifts > MAX_BATCH and 0 < epsilon < np.inf:
        raise InputError(f"{lifts} lifts are past the limit of {MAX_BATCH}: give fewer clusters")
    lifting = Lifting(schedule.algorithm, loss, metric, norm)
    problem = problem.in_class(schedule.constants)
    return certificate(lifting, problem, schedule.values, epsilon, clusters=clusters, **options)


def evaluate(problem: Problem, schedule: Schedule, *, metric: str = "gap") -> pd.DataFrame:
    """A row an instance: the final `loss`, each baseline's, and whether it is `inside` the class.

    The class is the one that `certify` would use. The baselines use the data's own constants.
    """
    frame = evaluation.evaluate(
        problem.in_class(schedule.constants), schedule.algorithm, schedule.values, metric
    )
    rivals = baselines(problem, len(schedule.values))
    for position, (name, (algorithm, values)) in enumerate(rivals.items(), 1):
        losses = evaluation.losses(Lifting(algorithm, metric=metric), problem, values)
        frame.insert(position, name, losses)
    return frame.rename_axis("instance")


def run(
    kind: str | type[Problem], data: Data, schedule: Schedule, steps: int | None = None
) -> evaluation.Points:
    """The points that `schedule` reaches on new instances, which are not solved first.

    Past its horizon, `steps` are the standard steps of gradient descent, ISTA or PDHG for these
    instances' L, which converge. Repeating a learned schedule need not.
    """
    horizon = len(schedule.values)
    if steps is not None and steps < horizon:
        raise InputError(f"steps is {steps}, but the schedule is made to run all of its {horizon}")
    problem = get_problem(kind).unsolved(_arrays(data))
    if not problem.has("x0"):  # a problem may set its start as it solves, as inpainting does
        problem = problem.solved()
    return evaluation.run(
        problem, schedule.algorithm, schedule.values, (steps or horizon) - horizon
    )


def _arrays(data: Data) -> Mapping[str, Any]:
    return read_arrays(data) if isinstance(data, str | Path) else data


def _recipe(recipe: str | Recipe, settings: dict[str, Any]) -> Recipe:
    if isinstance(recipe, str):
        if recipe not in RECIPES:
            raise InputError(f"unknown recipe '{recipe}': give {' or '.join(RECIPES)}")
        recipe = RECIPES[recipe].updated(metric="auto")  # an LP's gap alone can be cheated
    try:
        recipe = recipe.updated(**settings)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} = {first['input']}: {first['msg']}") from None
    if recipe.batch_size > MAX_BATCH:
        raise InputError(f"a batch of {recipe.batch_size} is past the limit of {MAX_BATCH}")
    return recipe


def _split(problem: Problem, seed: int) -> tuple[Problem, Problem]:
    if len(problem) < 2:
        raise InputError("learning needs at least 2 instances, to hold one out for validation")
    if seed < 0:
        raise InputError(f"the seed must not be negative, and it is {seed}")
    order = np.random.default_rng(seed).permutation(len(problem))
    held_out = max(1, round(VALIDATION_SHARE * len(problem)))
    return problem.take(order[held_out:]), problem.take(order[:held_out])
