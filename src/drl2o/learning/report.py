"""What `learn` records of a fit, as plain data for a schedule's JSON."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from drl2o.certificates.quantiles import guarantee, iteration_budget
from drl2o.compiled import expecting
from drl2o.errors import SolverError
from drl2o.learning.blocks import Blocks
from drl2o.learning.fit import Fit, certify
from drl2o.learning.task import Task
from drl2o.problems.base import Problem
from drl2o.solving import evaluation
from drl2o.solving.batches import Method

CONFIDENCE = 0.95

log = logging.getLogger(__name__)


@expecting(20)
def of_horizon(
    task: Task,
    found: Fit,
    standard: np.ndarray,
    problem: Problem,
    calibration: Problem | None,
    epsilon: float | None,
) -> dict[str, Any]:
    """The chosen and the standard schedule, each certified on `problem`, with the fit's tables."""
    chosen, recipe, lifting = found.chosen, task.recipe, task.lifting
    epsilon = float(chosen.epsilon if epsilon is None else epsilon)
    clusters = recipe.clusters or min(len(problem), recipe.batch_size)
    cvar = task.cvar if task.cvar < 1 else None

    def judged(schedule: np.ndarray) -> dict[str, Any]:
        record: dict[str, Any] = {"validation_loss": task.mean_loss(task.validation, schedule)}
        record["certificate"] = record["guarantee"] = None
        if calibration is not None:
            losses = evaluation.losses(task.final, task.placed(calibration), schedule)
            promise = guarantee("loss_quantile", losses, calibration.groups, None, CONFIDENCE)
            record["guarantee"] = promise._asdict()
        try:
            if task.algorithm.has_pep:
                bounds = certify(task, schedule, epsilon, problem, clusters=clusters, cvar=cvar)
                record["certificate"] = bounds.as_dict()
        except SolverError as error:  # no reason to lose the schedule
            log.warning("there is no certificate: %s", error)
        return record

    history = {name: chosen.history[name] for name in ("loss", "validation_loss")}
    return {
        "epsilon": epsilon,
        "norm": lifting.norm,
        "loss": lifting.loss,
        "metric": lifting.metric,
        "clusters": None if cvar else clusters,
        **({"cvar": cvar, "shared_multipliers": True} if cvar else {}),
        **judged(chosen.schedule),
        "standard": judged(standard),
        **settings(task),
        "history": plain(pd.DataFrame(history)),
        "radii": plain(found.table[found.table["best_for_epsilon"]]),
    }


def of_tolerance(
    task: Task, found: Blocks, method: Method, calibration: Problem | None
) -> dict[str, Any]:
    """The learned solver beside its fallback alone. `calibration` is prepared for `method`."""

    def judged(blocks: int) -> dict[str, Any]:
        record = {"validation_iterations": found.table["iterations"][blocks], "guarantee": None}
        if calibration is not None:
            solver = method.after(task.algorithm, found.rows[:blocks], found.made_for)
            promise = iteration_budget(solver(calibration), calibration.groups, None, CONFIDENCE)
            record["guarantee"] = promise._asdict()
        return record

    return {
        "tolerance": method.plan.tolerance,
        "relative": method.scheme.relative,
        "blocks": len(found.rows),
        "block": found.rows.shape[1],
        "made_for": found.made_for,
        "metric": task.lifting.metric,
        **judged(len(found.rows)),
        "standard": judged(0),
        **settings(task),
        "history": plain(found.history),
        "lengths": plain(found.table),
    }


def settings(task: Task) -> dict[str, Any]:
    """The margin is given as 0, since the schedule's constants include it."""
    return {"seed": task.seed, "recipe": task.recipe.updated(margin=0).model_dump(mode="json")}


def plain(table: pd.DataFrame) -> dict[str, list]:
    """The columns as lists, with None for NaN, which JSON lacks."""
    return table.astype(object).where(table.notna(), None).to_dict("list")
