"""Time a real training run, and compare some of its steps with a tight solve and other solvers."""

import resource
import time
from typing import Any, NamedTuple
from unittest import mock

import jax
import numpy as np

from drl2o.algorithms import get_algorithm
from drl2o.conic import clarabel_backend
from drl2o.conic.accuracy import SAMPLED, TRAINING
from drl2o.errors import InputError
from drl2o.learning.recipes import Recipe
from drl2o.learning.task import prepare
from drl2o.learning.training import train
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import Evaluation, Robust
from drl2o.problems import Problem

CHECK_EVERY = 20  # steps
_compilations: list[float] = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, seconds, **_: _compilations.append(seconds) if "compile" in event else None
)


class Step(NamedTuple):
    risk: Any
    lifting: Lifting
    batch: Problem
    schedules: np.ndarray
    found: Evaluation
    compiled: bool


def training_run(
    problem: Problem, recipe: Recipe, horizon: int, epsilon: float, compare: bool = True
) -> dict[str, Any]:
    """`ms` is the mean over the steps that compiled nothing, from mini-batch to update."""
    steps: list[Step] = []
    risk = Robust.at(epsilon, recipe.clusters)
    evaluate = risk.evaluate

    def recorded(_: Any, lifting: Lifting, batch: Problem, schedules: Any, *rest: Any) -> Any:
        before = len(_compilations)
        found = evaluate(lifting, batch, schedules, *rest)
        kept = batch if (len(steps) + 1) % CHECK_EVERY == 0 else batch.take([])
        steps.append(
            Step(risk, lifting, kept, schedules, found, not steps or len(_compilations) > before)
        )
        return found

    task = prepare(problem, problem.take(slice(5)), get_algorithm(problem.algorithm), recipe)
    with mock.patch.object(type(risk), "evaluate", recorded):
        (run,) = train(task, risk, horizon, progress=False)
    steady = np.array([not step.compiled for step in steps])
    row = {
        "ms": 1e3 * run.history["seconds"][steady].mean(),
        "first_step_s": run.history["seconds"][0],
        "iterations": run.history["iterations"].mean(),
        "steps": len(steps),
        "retried": int(np.count_nonzero(run.history["status"])),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }
    if compare and epsilon > 0:
        checked = steps[CHECK_EVERY - 1 :: CHECK_EVERY]
        errors = np.array([_gradient_error(step) for step in checked])
        row |= {"checked": len(errors), "off": int(np.sum(~(errors < 0.01)))}
        row |= {"gradient_error": errors.max()} | _rivals(checked[len(checked) // 2])
    return row


def _gradient_error(step: Step) -> float:
    tight = step.risk.evaluate(step.lifting, step.batch, step.schedules).gradient
    return float(np.linalg.norm(step.found.gradient - tight) / np.linalg.norm(tight))


def _rivals(step: Step) -> dict[str, float]:
    """Clarabel's own solve time, and a whole gradient by diffcp, on this step's program."""
    programs = step.risk.programs(step.lifting, step.batch, step.schedules)
    program = jax.tree.map(lambda leaf: leaf[0], programs)
    ours = SAMPLED if len(program.weights) > 1 else TRAINING
    row = {
        "clarabel_ms": 1e3 * clarabel_backend.solve(program, 1e-5).seconds,
        "clarabel_ours_ms": 1e3 * clarabel_backend.solve(program, ours.aim).seconds,
    }
    if step.risk.epsilon == 1:  # once a horizon: it is slow
        arguments = step.lifting, step.batch, step.schedules, "diffcp", {}
        try:
            step.risk.evaluate(*arguments)  # compiles
        except InputError:  # past its size limit
            return row
        began = time.perf_counter()
        step.risk.evaluate(*arguments)
        row["diffcp_ms"] = 1e3 * (time.perf_counter() - began)
    return row
