"""Certify, evaluate and run a schedule on your own instances."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from drl2o.certificates.certificate import Certificate, certificate
from drl2o.certificates.overlap import fingerprints, require_unseen
from drl2o.certificates.quantiles import guarantee, iteration_budget
from drl2o.errors import InputError
from drl2o.formats.data import Data, as_arrays
from drl2o.formats.schedule import Schedule
from drl2o.learning.recipes import MAX_BATCH
from drl2o.pep.contracts import MAX_UNROLLED
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks.base import require_epsilon
from drl2o.pep.risks.cvar import require_cvar
from drl2o.problems import get_problem
from drl2o.problems.base import Problem
from drl2o.solver import solve
from drl2o.solving import evaluation
from drl2o.solving import run as running


def make_problem(kind: str | type[Problem], data: Data) -> Problem:
    """Check instances of `kind`, and find the solution x* of each, to measure losses from.

    `kind` is a name such as quadratic, lasso or lp, a .py file, or a subclass of `Problem`.

    >>> problem = drl2o.make_problem("quadratic", {"Q": np.diag([1, 4]), "x0": [[3, 4], [0, 1]]})
    >>> len(problem), problem.named_constants()
    (2, {'L': 4.0, 'mu': 1.0, 'radius': 5.5})
    """
    return get_problem(kind).from_arrays(as_arrays(data))


def certify(
    problem: Problem,
    schedule: Schedule,
    epsilon: float | None = None,
    *,
    norm: Literal["unitless", "frobenius"] = "unitless",
    loss: Literal["final", "weighted"] = "final",
    metric: str | None = None,
    clusters: int | None = None,
    cvar: float | None = None,
    calibration: Problem | None = None,
    groups: Any = None,
    quantile: float = 0.99,
    confidence: float = 0.95,
    **options: Any,
) -> Certificate:
    """Proved bounds on the worst case and, given `epsilon`, the robust risk: see `Certificate`.

    Class constants that the data does not state are the schedule's, if it has them. The robust
    risk is exact unless given `clusters`. Of a schedule learned to a tolerance they bound the
    first block. New instances in `calibration` add a `Guarantee`, which needs no class: without
    `epsilon` it stands alone where the class says nothing. `options` are `shifted` and `backend`.

    `cvar` = α makes both risks the mean of the worst share α of outcomes. It takes no clusters.

    >>> problem = drl2o.make_problem("quadratic", {"Q": [[1]], "x0": [1], "mu": 0, "radius": 1})
    >>> bounds = drl2o.certify(problem, drl2o.Schedule("gradient_descent", [1, 1]))
    >>> round(bounds.worst_case, 6)  # Drori and Teboulle's LR²/(4K + 2)
    0.1
    """
    require_epsilon(epsilon or 0.0)
    if clusters is not None and clusters < 1:
        raise InputError(f"clusters must be at least 1, not {clusters}")
    require_cvar(cvar, clusters)
    lifts = min(len(problem), clusters or len(problem))
    if lifts > MAX_BATCH and 0 < (epsilon or 0) < np.inf:
        fewer = "clusters" if cvar in (None, 1) else "instances, since a CVaR takes no clusters"
        raise InputError(f"{lifts} lifts are past the limit of {MAX_BATCH}: give fewer {fewer}")
    if calibration is not None:
        require_unseen(calibration, fingerprints(problem), "the certified instances")
        require_unseen(calibration, schedule.seen, "those that the schedule was learned from")
        calibration = calibration if groups is None else calibration.grouped(groups)
    lifting = Lifting(schedule.algorithm, loss, metric or schedule.metric(problem), norm)
    learned, promise = schedule.preconditioner, None
    problem = problem.preconditioned(learned).in_class(schedule.constants)
    if calibration is not None:
        levels = calibration.groups, quantile, confidence
        if schedule.tolerance:
            promise, calibration = iteration_budget(solve(calibration, schedule), *levels), None
        else:
            calibration = calibration.preconditioned(learned).with_constants(problem.constants)
            losses = evaluation.losses(lifting, calibration, schedule.values)
            promise = guarantee("loss_quantile", losses, *levels)
    values = schedule.values[: schedule.report.get("block")]
    has_class = (
        schedule.algorithm.has_pep and len(values) <= MAX_UNROLLED and problem.inside().all()
    )
    if (
        promise
        and epsilon is None
        and cvar is None
        and (schedule.tolerance or not has_class)
        and not options.get("shifted")
    ):
        return Certificate(problem.named_constants(), loss, lifting.metric, norm, guarantee=promise)
    shifted = {
        k: v.preconditioned(learned) for k, v in (options.pop("shifted", None) or {}).items()
    }
    options |= {"clusters": clusters, "calibration": calibration, "confidence": confidence}
    bounds = certificate(
        lifting, problem, values, epsilon, cvar=cvar, shifted=shifted, gradient=True, **options
    )
    return replace(bounds, guarantee=promise)


def evaluate(problem: Problem, schedule: Schedule, *, metric: str | None = None) -> pd.DataFrame:
    """A row an instance: the final `loss`, each baseline's, and whether it is `inside` the class.

    The class is the one that `certify` would use, and `attrs["metric"]` names the loss, such as
    the gap f(x_K) − f*. The baselines' steps come from the data's own constants.

    >>> losses = drl2o.evaluate(small_lasso, drl2o.Schedule("ista", [0.1, 0.1]))
    >>> list(losses), losses.attrs["metric"]
    (['loss', 'constant', 'silver', 'fista', 'f_star', 'inside'], 'gap')
    """
    problem = problem.preconditioned(schedule.preconditioner)
    metric, placed = metric or schedule.metric(problem), problem.in_class(schedule.constants)
    frame = evaluation.evaluate(placed, schedule.algorithm, schedule.values, metric)
    rivals = problem.baselines(len(schedule.values))
    for position, (name, (algorithm, values)) in enumerate(rivals.items(), 1):
        losses = evaluation.losses(Lifting(algorithm, metric=metric), placed, values)
        frame.insert(position, name, losses)
    frame.attrs["metric"] = metric
    return frame.rename_axis("instance")


def run(
    kind: str | type[Problem], data: Data, schedule: Schedule, steps: int | None = None
) -> running.Points:
    """The points x_K that `schedule` reaches on new instances, which are not solved first.

    They are never worse than the starts: where the schedule would be, standard steps replace it.
    Standard steps also follow it up to `steps`, since repeating a schedule need not converge.

    >>> data = {"Q": np.diag([1, 2]), "x0": [1, 1]}
    >>> drl2o.run("quadratic", data, drl2o.Schedule("gradient_descent", [0.5, 1])).x
    array([[0., 0.]])
    """
    horizon = len(schedule.values)
    if steps is not None and steps < horizon:
        raise InputError(f"steps is {steps}, but the schedule is made to run all of its {horizon}")
    problem = get_problem(kind).unsolved(as_arrays(data))
    if not problem.has("x0"):  # a problem may set its start as it solves
        problem = problem.solved()
    problem = problem.preconditioned(schedule.preconditioner)
    return running.run(problem, schedule.algorithm, schedule.values, (steps or horizon) - horizon)
