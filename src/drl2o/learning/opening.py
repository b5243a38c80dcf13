"""The opening round of training: every start has a try, and only the best one goes on.

Each arrangement of the long steps is a local minimum, which the mean loss finds as well as the
robust risk does, without a conic program.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drl2o.learning.runs import Run
from drl2o.learning.task import Task
from drl2o.learning.training import flat_start, train
from drl2o.pep.risks import Risk
from drl2o.pep.risks.augmented import Augmented

BOLDER = 2.0  # the opening's learning rate over the recipe's
STAGES = 5  # horizons on the way to K, for the start `grown`
IDLE = 1e-9  # the share of a step size at which a row does nothing


def candidates(
    task: Task,
    risks: Sequence[Risk],
    horizon: int,
    checkpoint: Path | None = None,
    opened: Run | None = None,
    **options: Any,
) -> list[Run]:
    """The runs of each risk, which do not depend on the other risks. `options` go to `train`.

    Risks that train with copies share the `opening` of `Augmented`, which `opened` may give.
    """
    openings: dict[Risk, Run] = {Augmented(): opened} if opened else {}
    runs = []
    for risk in risks:
        if not task.recipe.opening:
            runs += train(task, risk, horizon, checkpoint=checkpoint, **options)
            continue
        stand_in = Augmented() if risk.with_copies else risk
        if stand_in not in openings:
            openings[stand_in] = opening(task, stand_in, horizon, **options)
        best = openings[stand_in]
        further = _from(task, best.schedule, risk, checkpoint=checkpoint, **options)
        runs += [run._replace(start=best.start) for run in further]
    return runs


def opening(task: Task, risk: Risk, horizon: int, **options: Any) -> Run:
    """The best run from any of the recipe's starts."""
    recipe, steps = task.recipe, int(np.ceil(task.recipe.opening * task.recipe.steps))
    rate = BOLDER * max(recipe.learning_rates)
    task = task.changed(steps=steps, validate_every=steps, learning_rates=[rate], weight_decays=[0])
    grown = _grown(task, risk, horizon, options) if "grown" in recipe.starts else None
    return min(train(task, risk, horizon, grown=grown, **options), key=lambda run: run.score)


def _grown(task: Task, risk: Risk, horizon: int, options: dict[str, Any]) -> np.ndarray:
    """Continuation over K: a short schedule is trained, lengthened, and trained again.

    Idle rows in front of it keep the horizon, so that nothing is compiled anew.
    """
    flat, rows = flat_start(task, horizon), np.zeros((0, len(task.algorithm.columns)))
    idle = flat * [IDLE if column.power else 1.0 for column in task.algorithm.parameters]
    task = task.changed(steps=-(-task.recipe.steps // 3))
    for length in sorted({horizon * stage // STAGES for stage in range(STAGES)} - {0}):
        padded = np.vstack([idle[length:], rows, flat[len(rows) : length]])
        rows = _from(task, padded, risk, keep_last=True, **options)[0].schedule[-length:]
    return np.vstack([rows, flat[len(rows) :]])


def _from(task: Task, schedule: np.ndarray, risk: Risk, **options: Any) -> list[Run]:
    task = task.changed(starts=["flat"], jitter=0)
    return train(task, risk, len(schedule), initial=schedule, **options)
