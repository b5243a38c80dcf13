"""The benchmark's tables. Each function yields the rows of one family."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import cases
from benchmarks.measure import training_run
from drl2o.learning.recipes import PAPER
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
    """A long horizon with one cluster."""
    if horizon := {"quadratic": 50, "lasso": 30}.get(family):
        recipe = cases.tuned(family, count // 4)
        yield {"K": horizon} | training_run(problem, recipe, horizon, 1e-3, False)


def job(family: str, problem: Problem, count: int) -> Rows:
    """A short job at the largest horizon, for its start-up and its memory."""
    recipe = cases.paper(family, count).updated(steps=3)
    yield training_run(problem, recipe, cases.HORIZONS[family][-1], 1.0, False)
