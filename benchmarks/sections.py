"""The benchmark's tables. Each function yields the rows of one family."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import cases
from benchmarks.measure import training_run
from drl2o.algorithms import get_algorithm
from drl2o.learning.fit import fit
from drl2o.learning.recipes import PAPER, recipe_for
from drl2o.learning.task import prepare
from drl2o.pep.risks import Robust
from drl2o.problems import Problem

Rows = Iterator[dict[str, Any]]


def steps(family: str, problem: Problem, count: int) -> Rows:
    """Every method at every horizon, beside Clarabel and diffcp."""
    paper, tuned = cases.paper(family, count), cases.tuned(family, count)
    methods = [
        ("l2o", paper, 0.0),
        *(("exact", paper, epsilon) for epsilon in PAPER.epsilons),
        *(("one cluster", tuned, epsilon) for epsilon in (1e-4, 1e-2, 1e3)),
        ("opt-pep", paper, np.inf),
    ]
    for horizon in cases.HORIZONS[family]:
        for method, recipe, epsilon in methods:
            row = {"K": horizon, "method": method, "epsilon": epsilon}
            yield row | training_run(problem, recipe, horizon, epsilon)


def batches(family: str, problem: Problem, count: int) -> Rows:
    """The paper's batch and ten times it, at K = 5."""
    for method, clusters in (("exact", None), ("one cluster", 1)):
        for batch in (cases.BATCH[family], 10 * cases.BATCH[family]):
            recipe = cases.paper(family, count).updated(batch_size=batch, clusters=clusters)
            yield {"method": method, "batch": batch} | training_run(problem, recipe, 5, 1.0, False)


def horizons(family: str, problem: Problem, count: int) -> Rows:
    """A long horizon with one cluster: as `learn` trains it, and bare, from a flat start."""
    if horizon := {"quadratic": 50, "lasso": 30}.get(family):
        recipe = recipe_for("tuned", problem)
        algorithm = get_algorithm(problem.default_algorithm(recipe.accelerated))
        task = prepare(problem, problem.take(slice(100)), algorithm, recipe)
        runs = fit(task, Robust.candidates(recipe.epsilons, 1), horizon, progress=False).runs
        seconds = [run.history["seconds"][1:] for run in runs]
        yield {"K": horizon, "training": "default", "ms": 1e3 * np.mean(seconds)}
        bare = training_run(problem, cases.tuned(family, count // 4), horizon, 1e-3, False)
        yield {"K": horizon, "training": "bare"} | bare


def job(family: str, problem: Problem, count: int) -> Rows:
    """A short job at the largest horizon, for its start-up and its memory."""
    recipe = cases.paper(family, count).updated(steps=3)
    yield training_run(problem, recipe, cases.HORIZONS[family][-1], 1.0, False)
