"""Run the schedules of one horizon, and the baselines, on the held-out sets."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from drl2o.algorithms import get_algorithm
from drl2o.compiled import expecting
from drl2o.pep.lifting import Lifting
from drl2o.pipeline import sets, storage
from drl2o.pipeline.tables import Learned
from drl2o.solving.evaluation import evaluate, losses


@expecting(100)
def evaluate_all(
    held_out: str,
    schedules: Iterable[Learned],
    algorithms: Mapping[str, str],
    margin: float,
    metric: str = "gap",
) -> pd.DataFrame:
    """A row for each schedule, set and instance. A baseline's ε is NaN.

    `inside` refers to the class that was trained on, widened by `margin`. The calibration set is
    kept for the certificates, and the sweeps, whose sets are `NAME=VALUE`, run only the
    selected schedules. If training's `metric` is not the gap, `trained` is the loss in it.
    """
    learned = [(entry, get_algorithm(algorithms[entry.method])) for entry in schedules]
    parts = []
    for name in storage.groups(held_out):
        if name == "calibration":
            continue
        problem = sets.load(held_out, name)
        standard = [
            (Learned(method, np.nan, True, schedule), algorithm)
            for method, (algorithm, schedule) in problem.baselines(learned[0][0].horizon).items()
        ]
        problem = problem.widened(margin)
        for entry, algorithm in learned + standard:
            if entry.selected or "=" not in name:
                rows = evaluate(problem, algorithm, entry.schedule)
                if metric != "gap":
                    lifting = Lifting(algorithm, metric=metric)
                    rows["trained"] = losses(lifting, problem, entry.schedule)
                parts.append(rows.assign(**entry.keys(), set=name, group=problem.groups))
    return pd.concat(parts, ignore_index=True)
