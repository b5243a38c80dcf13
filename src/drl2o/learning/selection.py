"""Choose among trained runs, from validation data alone."""

from collections.abc import Sequence

import pandas as pd

from drl2o.errors import InputError
from drl2o.learning.objective import validation_loss
from drl2o.learning.recipes import Recipe
from drl2o.learning.runs import Run
from drl2o.pep.contracts import Algorithm
from drl2o.problems.base import Problem


def select(
    runs: Sequence[Run],
    algorithm: Algorithm,
    recipe: Recipe,
    validation: Problem,
    stressed: Problem | None = None,
) -> tuple[Run, pd.DataFrame]:
    """The chosen run of one method, and a table with a row for each run.

    `validation` takes the least validation loss. `stress` keeps the least stressed loss at each
    radius, then takes the largest radius within `slack` of the least. OPT-PEP has no use for a
    stress, and keeps its least worst case.
    """
    if recipe.selection == "stress" and stressed is None:
        raise InputError("selection by stress needs the stressed validation set")
    fields = ["epsilon", "learning_rate", "weight_decay", "start", "score"]
    table = pd.DataFrame([[getattr(run, name) for name in fields] for run in runs], columns=fields)
    for column, problem in (("validation_loss", validation), ("stressed_loss", stressed)):
        if problem is None:
            table[column] = float("nan")
        else:
            problem = algorithm.prepared(problem)
            table[column] = [validation_loss(recipe, algorithm, problem, r.schedule) for r in runs]
    criterion = "validation_loss"
    if recipe.selection == "stress":
        criterion = "score" if runs[0].epsilon == float("inf") else "stressed_loss"
    best = table.loc[table.groupby("epsilon")[criterion].idxmin()]
    if recipe.selection == "stress":
        least = best["stressed_loss"].min()
        allowed = best["stressed_loss"] <= max(least, recipe.slack * least)
        chosen = int(best.loc[allowed, "epsilon"].idxmax())
    else:
        chosen = int(best["validation_loss"].idxmin())
    table["best_for_epsilon"] = table.index.isin(best.index)
    table["selected"] = table.index == chosen
    return runs[chosen], table
