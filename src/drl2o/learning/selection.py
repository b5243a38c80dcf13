"""The third stage of a fit: choose among trained runs, from training and validation data alone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from drl2o.compiled import expecting
from drl2o.learning.runs import Run
from drl2o.learning.task import Task
from drl2o.pep.risks import Risk
from drl2o.problems.base import Problem


@expecting(20)
def select(
    task: Task, kind: type[Risk], runs: Sequence[Run], stressed: Problem | None = None
) -> tuple[Run, pd.DataFrame]:
    """The chosen run of one kind of risk, and a table with a row for each run.

    Without a `stressed` set it has the least validation loss. With one, each radius keeps its
    least stressed loss, and the largest radius within `slack` of the least is chosen. A risk that
    reads no data has no use for a stress, and keeps its own least value.
    """
    fields = ["epsilon", "learning_rate", "weight_decay", "start", "score"]
    table = pd.DataFrame([[getattr(run, name) for name in fields] for run in runs], columns=fields)
    for column, problem in (("validation_loss", task.validation), ("stressed_loss", stressed)):
        placed = None if problem is None else task.placed(problem)
        table[column] = [task.mean_loss(placed, r.schedule) if placed else np.nan for r in runs]
    criterion, slack = "validation_loss", 1.0
    if stressed is not None:
        criterion, slack = "stressed_loss" if kind.reads_data else "score", task.recipe.slack
    best = table.loc[table.groupby("epsilon")[criterion].idxmin()]
    least = best[criterion].min()
    chosen = int(best.loc[best[criterion] <= max(least, slack * least), "epsilon"].idxmax())
    table["best_for_epsilon"] = table.index.isin(best.index)
    table["selected"] = table.index == chosen
    return runs[chosen], table
