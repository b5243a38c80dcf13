"""A fit, stage by stage: `task.prepare`, `opening.candidates`, `selection.select` and `certify`.

`fit` calls the stages in a row, and each rule of the workflow calls one.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drl2o.certificates.certificate import Certificate, certificate
from drl2o.errors import InputError
from drl2o.learning.copies import stressed_copies, stressed_for_selection
from drl2o.learning.opening import candidates
from drl2o.learning.runs import Run
from drl2o.learning.selection import select
from drl2o.learning.task import Task
from drl2o.learning.training import train
from drl2o.pep.risks import Risk, WorstCase, evaluate_risk
from drl2o.pep.risks.capped import Capped
from drl2o.problems.base import Problem


class Fit(NamedTuple):
    chosen: Run
    runs: list[Run]
    table: pd.DataFrame  # a row for each of the runs


def fit(task: Task, risks: Sequence[Risk], horizon: int, **options: Any) -> Fit:
    """Train each of the risks, which are of one kind, and select a run. `options` go to `train`."""
    if task.recipe.copies and any(risk.with_copies for risk in risks):
        task = replace(task, copies=stressed_copies(task.training, task.recipe))
    runs = candidates(task, risks, horizon, **options)
    harder = None
    if task.recipe.selection == "stress" and len(runs) > 1:
        harder = stressed_for_selection(task.training, task.validation, task.recipe.stress)
    chosen, table = select(task, type(risks[0]), runs, harder)
    return Fit(chosen, runs, table)


def fit_within(task: Task, limit: float, horizon: int, **options: Any) -> Fit:
    """The least validation loss among schedules whose proved worst case is at most `limit`.

    Training starts from the worst-case design, which is within any limit that a schedule is.
    """
    safest = min(candidates(task, [WorstCase()], horizon, **options), key=lambda run: run.score)
    steps = round((1 + task.recipe.opening) * task.recipe.steps)
    watchful = task.changed(steps=steps, validate_every=4, jitter=0, starts=["flat"])
    risk = Capped(limit, task.cvar)
    capped = train(watchful, risk, horizon, initial=safest.schedule, **options)
    runs = [safest, *capped, *train(watchful, risk, horizon, **options)]
    worst = [
        evaluate_risk(task.lifting, task.training, r.schedule, np.inf, gradient=False).value
        for r in runs
    ]
    if not (within := [run for run, value in zip(runs, worst, strict=True) if value <= limit]):
        raise InputError(
            f"no schedule was found with a worst case of at most {limit:.6g}: "
            f"the least is {min(worst):.6g}"
        )
    chosen, table = select(task, Capped, within)
    return Fit(chosen, within, table)


def certify(
    task: Task, schedule: np.ndarray, epsilon: float, problem: Problem | None = None, **options: Any
) -> Certificate:
    """In the recipe's loss, metric and norm, on the training set unless given another."""
    problem = task.training if problem is None else problem
    return certificate(task.lifting, problem, schedule, epsilon, backend=task.backend, **options)
