"""Learn to a tolerance: one block of steps after another, each from where the last one ended.

A block is an ordinary fit whose instances start at those points. The mean iterations that the
whole solver takes on the validation set decide how many blocks are kept, which may be none.
"""

import logging
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from drl2o.algorithms import get_algorithm
from drl2o.errors import SolverError
from drl2o.learning.block_risks import InBlock, Unfinished
from drl2o.learning.runs import Run
from drl2o.learning.task import Task
from drl2o.learning.training import train
from drl2o.pep.contracts import at_rest
from drl2o.pep.risks import Empirical, Risk
from drl2o.problems.base import Problem
from drl2o.solving import evaluation
from drl2o.solving.batches import Method
from drl2o.solving.schemes.base import Outcome

MAX_BLOCKS = 150
BEHIND = 1.03  # training stops once the iterations exceed this multiple of the least, and a block
SURE = 2.0  # standard errors by which the blocks must beat the fallback alone
FEW = 0.05  # the share of the instances still running below which no further block is trained
WELL_TRAINED = 0.9  # the quantile of the instances' L that a larger instance is scaled to
TINY = 1e-20

log = logging.getLogger(__name__)


class Blocks(NamedTuple):
    rows: np.ndarray  # [blocks, block, columns]
    made_for: float  # the L above which the rows shrink
    table: pd.DataFrame  # the validation set's mean iterations with each number of blocks
    history: pd.DataFrame  # a row for each step of training


def fit_blocks(
    task: Task, risk: Risk, method: Method, sets: tuple[Problem, Problem], **options: Any
) -> Blocks:
    """`method` is the fallback alone, and `sets` are the task's two as it has prepared them."""
    algorithm, block = task.algorithm, task.recipe.block or method.scheme.learned_block
    rows, starts = np.zeros((0, block, len(algorithm.columns))), task.training
    histories, best = [pd.DataFrame({"block": [], "loss": []})], 0
    # Not the largest L: training saw too few instances near it to serve them well.
    made_for = float(np.quantile(starts["own_L"], WELL_TRAINED) or starts.constants.L)

    def after(rows: np.ndarray) -> Method:
        return method.after(algorithm, rows, made_for)

    def iterations(rows: np.ndarray) -> np.ndarray:
        found = after(rows)(sets[1]).iterations
        log.info("%d learned steps: %.1f iterations", len(rows) * block, found.mean())
        return found

    def on_training(rows: np.ndarray) -> float:
        return after(rows)(sets[0]).iterations.mean()

    def is_best(rows: np.ndarray, counts: np.ndarray) -> bool:
        """A few validation instances can agree by luck, so the training set must gain too."""
        chance = SURE * np.std(counts - alone) / np.sqrt(len(alone))
        ahead = counts.mean() < min(means[best], means[0] - chance)
        return ahead and on_training(rows) < on_training(rows[:0])

    alone = iterations(rows)
    means, covered = [alone.mean()], False
    # A hand-over costs the fallback its momentum, so a gain may show only after the last block.
    while len(rows) < MAX_BLOCKS and means[-1] < BEHIND * means[best] + block:
        so_far = after(rows).limited(len(rows) * block)(sets[0])
        running = np.flatnonzero((so_far.outcome == Outcome.UNSOLVED) & ~so_far.undone)
        if covered := len(running) < FEW * len(starts):
            break
        # Repeating instances keeps the set's size, and so the compiled code.
        chosen = starts.take(np.resize(running, len(starts)))
        try:
            run = _one_block(task, risk, chosen, block, rows[-1] if len(rows) else None, options)
        except SolverError as error:  # as when rounding is all that is left of the loss
            log.warning("no further block is learned: %s", error)
            break
        rows = np.concatenate([rows, run.schedule[None]])
        histories.append(pd.DataFrame({"block": len(rows), "loss": run.history["loss"]}))
        starts = starts.started_at(evaluation.last_iterates(task.final, starts, run.schedule))
        counts = iterations(rows)
        best = len(rows) if is_best(rows, counts) else best
        means.append(counts.mean())
    length = len(rows) if covered else best
    if length > 1 and task.recipe.together and risk == Empirical():
        with suppress(SolverError):
            joint = _together(replace(task, training=sets[0]), method, rows[:length], options)
            if is_best(joint, counts := iterations(joint)):
                rows, best, means[length] = joint, length, counts.mean()
    rows = rows[:best]
    if "momentum" in algorithm.columns and getattr(algorithm.run, "init", None) is at_rest:
        rows[:, 0, algorithm.columns.index("momentum")] = 0  # so that one plain loop runs them all
    table = pd.DataFrame({"blocks": range(len(means)), "iterations": means})
    table = table.assign(selected=table["blocks"] == best)
    return Blocks(rows, made_for, table, pd.concat(histories))


def _one_block(
    task: Task, risk: Risk, starts: Problem, block: int, initial: Any, options: dict[str, Any]
) -> Run:
    """Each instance is scaled to start at the class's radius, so that all count alike."""
    (L, _, R), plain = starts.constants, get_algorithm(starts.plain)
    starts = starts.adding(loss_weight=(R / np.maximum(starts["own_radius"], TINY * R)) ** 2)
    one_step = plain.standard(starts.constants, 1)
    reference = evaluation.losses(replace(task.final, algorithm=plain), starts, one_step)
    starts = starts.adding(plain_loss=np.maximum(reference, TINY * L * R**2))
    risk = InBlock(risk) if risk.reads_data else risk
    return _trained(replace(task, training=starts), risk, block, initial, options)


def _together(task: Task, method: Method, rows: np.ndarray, options: dict[str, Any]) -> np.ndarray:
    """All blocks at once, since each was trained with no thought of the later ones."""
    risk = Unfinished(method.scheme, method.plan.tolerance, rows.shape[1])
    task, initial = task.changed(jitter=0), np.concatenate(rows)
    return _trained(task, risk, len(initial), initial, options).schedule.reshape(rows.shape)


def _trained(task: Task, risk: Risk, steps: int, initial: Any, options: dict[str, Any]) -> Run:
    """The solver validates the result, so training keeps its last iterate."""
    options = options | {"initial": initial, "keep_last": True, "progress": False}
    runs = train(task, risk, steps, **options)
    return min(runs, key=lambda run: np.nanmean(run.history["loss"][-10:]))
