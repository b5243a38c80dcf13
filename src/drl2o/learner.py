"""Learn a schedule for your own instances, to a horizon or to a tolerance."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import optax
import pydantic

from drl2o.algorithms import get_algorithm
from drl2o.certificates.overlap import fingerprints
from drl2o.errors import InputError
from drl2o.formats.schedule import Schedule
from drl2o.learning import report
from drl2o.learning.blocks import fit_blocks
from drl2o.learning.fit import fit, fit_within
from drl2o.learning.recipes import MAX_BATCH, Recipe, recipe_for
from drl2o.learning.task import Task, prepare, split
from drl2o.pep.contracts import Algorithm, require_unrollable
from drl2o.pep.risks import Risk, evaluate_risk, get_risk
from drl2o.pep.risks.base import require_epsilon
from drl2o.pep.risks.cvar import at_level, require_cvar
from drl2o.problems.base import Problem
from drl2o.solving.batches import Method, require_tolerance
from drl2o.solving.schemes import get_scheme

TAIL = 2  # the fewest instances in the worst share of a batch, unless its size is given

log = logging.getLogger(__name__)


def learn(
    problem: Problem,
    horizon: int | None = None,
    *,
    tolerance: float | None = None,
    algorithm: str | Algorithm | None = None,
    method: str | type[Risk] | None = None,
    recipe: str | Recipe | None = None,
    epsilon: float | None = None,
    max_worst_case: float | None = None,
    cvar: float | None = None,
    relative: bool = False,
    validation: Problem | None = None,
    optimiser: optax.GradientTransformation | None = None,
    seed: int = 0,
    backend: str = "structured",
    progress: bool = True,
    **settings: Any,
) -> Schedule:
    """The schedule θ with the least risk after `horizon` steps, or one to `solve` to a `tolerance`.

    To a horizon, the default `method` is the largest mean loss within the Wasserstein distance ε
    of the instances: min over θ of sup {E ℓ(θ, z) : z ~ Q, W₁(Q, data) ≤ ε} (Ranjan, Park and
    Stellato, 2026). `epsilon` fixes that radius. `max_worst_case` instead minimises the mean loss
    among schedules whose worst case is within that multiple of the standard step's.
    `cvar` = α replaces each mean, in training and in selection, by that of the worst share α.

    Some instances are kept back to select on, unless `validation` gives others, and some to
    calibrate a guarantee. `settings` change fields of the `Recipe`, such as `steps`. An
    `optimiser` from optax replaces the recipe's clipped AdamW and its learning rates.

    >>> schedule = drl2o.learn(small_lasso, 2, epsilon=1e-3, steps=20, progress=False)
    >>> schedule.report["validation_loss"] < schedule.report["standard"]["validation_loss"]
    True
    """
    require_request(horizon, tolerance, epsilon, max_worst_case, method)
    require_cvar(cvar, settings.get("clusters"))
    if cvar not in (None, 1) and horizon is None:
        raise InputError("cvar needs a horizon: it is a risk of the loss after that many steps")
    recipe = _recipe(recipe or ("tuned" if horizon else "blocks"), settings, problem)
    kind = get_risk(method or ("dr-l2o" if horizon else "l2o"))
    if cvar and cvar < 1 and "batch_size" not in settings:
        needed = int(
            min(np.ceil(TAIL * (1 + kind.with_copies * len(recipe.copies)) / cvar), MAX_BATCH)
        )
        recipe = recipe.updated(batch_size=max(recipe.batch_size, needed))
    algorithm = get_algorithm(algorithm or problem.default_algorithm(recipe.accelerated))
    problem.require_inside()
    parts = split(problem, seed) if validation is None else (problem, validation, None)
    # A certificate for the class that the data states holds only in the data's units.
    learned = {} if horizon and problem.stated_constants() else parts[0].preconditioner()
    training, validation = (part.preconditioned(learned) for part in parts[:2])
    calibration = parts[2] and parts[2].preconditioned(learned)
    if learned:  # the class is that of the new coordinates
        training = training.joined(validation).in_class({}).take(slice(len(training)))
    task = prepare(training, validation, algorithm, recipe, seed, backend)
    risks = kind.candidates(recipe.epsilons if epsilon is None else [epsilon], recipe.clusters)
    task = replace(task, cvar=float(cvar or 1))
    risks = [at_level(risk, task.cvar) for risk in risks]
    whole = problem.preconditioned(learned).with_constants(task.training.constants).covering()
    if horizon is None:
        scheme = replace(get_scheme(problem.form), relative=relative)
        fallback = Method.fallback(scheme, tolerance)  # type: ignore[arg-type]
        risk = risks[len(risks) // 2]
        values, record = _to_tolerance(task, risk, fallback, parts, learned, optimiser)
    else:
        standard = algorithm.standard(training.constants, horizon)
        task.mean_loss(task.validation, standard)  # so that a wrong metric fails before training
        options: dict[str, Any] = {"optimiser": optimiser, "progress": progress}
        if max_worst_case is None:
            found = fit(task, risks, horizon, **options)
        else:
            task = replace(task, training=task.training.with_constants(whole.constants))
            limit = (
                max_worst_case
                * evaluate_risk(task.lifting, whole, standard, np.inf, gradient=False).value
            )
            found = fit_within(task, float(limit), horizon, **options)
        log.info("certifying")
        record = report.of_horizon(task, found, standard, whole, calibration, epsilon)
        record |= {"max_worst_case": max_worst_case} if max_worst_case else {}
        values = found.chosen.schedule
    name = "capped" if max_worst_case else kind.name
    record = {"method": name, **record, "seen": " ".join(fingerprints(problem))}
    return Schedule(algorithm, values, whole.named_constants(), record, learned)


def require_request(
    horizon: int | None,
    tolerance: float | None,
    epsilon: float | None,
    max_worst_case: float | None,
    method: Any,
) -> None:
    """The checks that need no data, so that a command can make them before it reads any."""
    require_epsilon(epsilon or 0.0)
    if (horizon is None) == (tolerance is None):
        raise InputError("give either a horizon or a tolerance")
    if horizon is not None:
        require_unrollable(horizon)
    if tolerance is not None:
        require_tolerance(tolerance)
    if max_worst_case is not None and not 0 < max_worst_case < np.inf:
        raise InputError(f"max_worst_case must be a positive number, not {max_worst_case:g}")
    if max_worst_case is not None and (tolerance or method):
        raise InputError("max_worst_case needs a horizon, and takes the place of a method")


def _to_tolerance(
    task: Task, risk: Risk, fallback: Method, parts: tuple, learned: dict, optimiser: Any
) -> tuple[np.ndarray, dict[str, Any]]:
    """The rows and the record. With no block worth keeping, the rows are one of standard steps."""
    scheme, algorithm = fallback.scheme, task.algorithm
    training, validation, calibration = (
        part and algorithm.prepared(scheme.prepared(part, learned)) for part in parts
    )
    found = fit_blocks(task, risk, fallback, (training, validation), optimiser=optimiser)
    record = {"epsilon": risk.epsilon} | report.of_tolerance(task, found, fallback, calibration)
    if learned:
        untaught = fallback(scheme.prepared(parts[1], None)).iterations.mean()
        record["unlearned"] = {"validation_iterations": float(untaught)}
    standard = algorithm.standard(task.training.constants, found.rows.shape[1])
    return np.concatenate(found.rows) if len(found.rows) else standard, record


def _recipe(recipe: str | Recipe, settings: dict[str, Any], problem: Problem) -> Recipe:
    recipe = recipe_for(recipe, problem) if isinstance(recipe, str) else recipe
    try:
        return recipe.updated(**settings)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]} = {first['input']}: {first['msg']}") from None
