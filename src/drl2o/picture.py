"""Draw a schedule, and how it converges on your instances."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from drl2o.algorithms import get_algorithm
from drl2o.errors import InputError
from drl2o.formats.schedule import Schedule
from drl2o.pep.contracts import Constants
from drl2o.pep.lifting import Lifting
from drl2o.plots import learned, style
from drl2o.problems.base import Problem
from drl2o.solver import solve
from drl2o.solving import evaluation
from drl2o.solving.schemes import get_scheme
from drl2o.solving.solution import History

FORMATS = (".png", ".pdf", ".svg")
MOST_INSTANCES = 500  # of which quantiles are drawn


def plot(
    schedule: Schedule, problem: Problem | None = None, out: str | Path | None = None
) -> Figure:
    """The steps θₖ, the training and the selection; given a `problem`, also the convergence on it.

    >>> figure = drl2o.plot(drl2o.Schedule("ista", [0.1, 0.3]), small_lasso)
    >>> [axes.get_ylabel() for axes in figure.axes]
    ['Value', 'Loss (gap)']
    """
    if out is not None and Path(out).suffix.lower() not in FORMATS:
        raise InputError(f"{out} must end in one of {', '.join(FORMATS)}")
    name, report, convergence = schedule.algorithm.name, schedule.report, None
    if problem is not None:
        problem = problem.take(slice(MOST_INSTANCES))
        convergence = (_residuals if schedule.tolerance else _losses)(schedule, problem)
    title = f"{len(schedule.values)} steps of {name}"
    if schedule.tolerance:
        title = (
            f"{name} to the tolerance {schedule.tolerance:g}: {len(schedule.blocks)} blocks kept"
        )
    steps = pd.DataFrame(schedule.values, columns=list(schedule.algorithm.columns))
    if schedule.tolerance and not len(schedule.blocks):
        steps = steps[:0]  # the file's rows are placeholders
    selection = pd.DataFrame(report["lengths"]) if "lengths" in report else schedule.radii
    with style.applied():
        parts = steps, report.get("block"), convergence, schedule.history, selection
        figure = learned.overview(title, *parts)
        style.save(figure, [] if out is None else [str(out)])
    return figure


def _losses(schedule: Schedule, problem: Problem) -> learned.Convergence:
    """The loss after each step, beside the problem's baselines."""
    problem, horizon = problem.preconditioned(schedule.preconditioner), len(schedule.values)
    methods = {learned.OWN: (schedule.algorithm, schedule.values)} | problem.baselines(horizon)
    problem, metric = problem.in_class(schedule.constants), schedule.metric(problem)
    curves = {
        name: (
            np.arange(1, horizon + 1),
            evaluation.step_losses(Lifting(algorithm, metric=metric), problem, values),
        )
        for name, (algorithm, values) in methods.items()
    }
    return learned.Convergence(f"Loss ({metric})", curves)


def _residuals(schedule: Schedule, problem: Problem) -> learned.Convergence:
    """The stopping test's residual, beside the fallback alone and the textbook methods."""
    scheme = replace(get_scheme(problem.form), relative=schedule.report["relative"])
    options: dict[str, Any] = {
        "tolerance": schedule.tolerance,
        "relative": scheme.relative,
        "history": True,
    }
    found = {
        learned.OWN: solve(problem, schedule=schedule, **options),
        "without a schedule": solve(problem, **options),
    }
    longest = max(np.quantile(solution.iterations, 0.9) for solution in found.values())
    block = scheme.learned_block
    grid = block * np.arange(2 + int(1.3 * longest) // block)
    curves = {name: (grid, _held(solution.history, grid)) for name, solution in found.items()}
    problem = scheme.prepared(problem, schedule.preconditioner)
    constants = Constants(np.max(problem["own_L"]) or 1.0, 0.0, 1.0)
    for algorithm in map(get_algorithm, dict.fromkeys([problem.accelerated, problem.plain])):
        rows = algorithm.standard(constants, int(grid[-1])).reshape(len(grid) - 1, block, -1)
        residuals = evaluation.residuals(scheme, algorithm, problem, rows)
        curves[f"textbook {algorithm.name}"] = grid, residuals
    return learned.Convergence("Residual of the stopping test", curves, schedule.tolerance)


def _held(history: History | None, grid: np.ndarray) -> np.ndarray:
    """Each instance's residual at its last test up to each of these iterations."""
    assert history is not None
    pairs = zip(*history, strict=True)
    return np.array([residual[np.searchsorted(k, grid, "right") - 1] for k, residual in pairs])
