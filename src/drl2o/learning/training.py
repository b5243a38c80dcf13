"""The second stage of a fit: the one training loop (the paper's Algorithm 1), for any risk."""

import inspect
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np
import optax
from tqdm import tqdm

from drl2o.compiled import expecting, make_room
from drl2o.conic.result import Status
from drl2o.errors import SolverError
from drl2o.learning.checkpoint import Checkpoint, fingerprint
from drl2o.learning.copies import Copies
from drl2o.learning.optimiser import Optimiser
from drl2o.learning.runs import RECORDED, Group, Run, Setting
from drl2o.learning.task import Task
from drl2o.pep.risks import Risk

SKIPPED_SHARE = 0.02  # of the steps; past it, and past 5 steps, training stops


def train(
    task: Task,
    risk: Risk,
    horizon: int,
    *,
    initial: np.ndarray | None = None,
    grown: np.ndarray | None = None,
    optimiser: optax.GradientTransformation | None = None,
    keep_last: bool = False,
    batched: bool = False,
    checkpoint: Path | None = None,
    progress: bool = True,
) -> list[Run]:
    """Minimise the risk, once for each learning rate, weight decay and start.

    `initial` replaces the algorithm's flat start, `grown` is the start of that name, and
    `optimiser` replaces the recipe's clipped AdamW and its learning rate. `keep_last` does without
    validation. Runs that differ only in weight decay advance together; with `batched` all do,
    which suits a GPU.

    With `checkpoint`, a second call with the same settings, data and code resumes from that file
    and gives the result of an unbroken call.
    """
    make_room()
    problem, recipe = task.training, task.recipe
    if risk.has_radius:
        problem.require_inside()
    store = None
    if checkpoint is not None:
        choices = task.algorithm.name, task.seed, task.backend, batched, optimiser, keep_last
        code = task.algorithm.standard, type(problem), type(risk)
        sources = [Path(inspect.getfile(part)) for part in code]
        data = problem, task.validation, task.copies, initial
        key = fingerprint((recipe, risk, horizon, choices), data, sources)
        store = Checkpoint(checkpoint, key)
    task = replace(task, training=problem.for_batches(), validation=jax.device_put(task.validation))
    copies = None
    if risk.with_copies and task.copies is not None:
        copies = Copies(task.placed(task.copies).for_batches(), recipe, task.lifting)
    first = flat_start(task, horizon) if initial is None else initial
    starts = [_start(task, index, first, grown) for index in range(len(recipe.starts))]
    trainer = _Trainer(task, risk, Optimiser(recipe, optimiser), copies, keep_last)
    twins = [
        [Setting(rate, decay, start) for decay in recipe.weight_decays]
        for rate, start in itertools.product(recipe.learning_rates, range(len(starts)))
    ]
    groups = [trainer.begin(some, starts) for some in ([sum(twins, [])] if batched else twins)]
    if store and (saved := store.load()):
        groups = [group.restored(saved, f"{i}/") for i, group in enumerate(groups)]

    with (
        expecting(recipe.steps * len(groups)),
        tqdm(
            desc=f"K={horizon} ε={risk.epsilon:g}",
            total=recipe.steps * len(groups),
            initial=sum(group.step for group in groups),
            disable=not progress,
            mininterval=1,
        ) as bar,
    ):
        for group in groups:
            while group.step < recipe.steps:
                trainer.advance(group)
                bar.set_postfix(score=f"{group.score.min():.4g}", refresh=False)
                bar.update()
                if store and store.due():
                    parts = (g.arrays(f"{i}/").items() for i, g in enumerate(groups))
                    store.save(dict(itertools.chain(*parts)))
    return [run for group in groups for run in group.runs(risk.epsilon)]


def flat_start(task: Task, horizon: int) -> np.ndarray:
    return (task.algorithm.start or task.algorithm.standard)(task.training.constants, horizon)


def _start(task: Task, index: int, flat: np.ndarray, grown: np.ndarray | None) -> np.ndarray:
    name = task.recipe.starts[index]
    for known in task.algorithm.known:
        if known.__name__ == name:
            return known(task.training.constants, len(flat))
    if name == "grown" and grown is not None:
        return grown
    noise = np.random.default_rng([task.seed, 1, index]).standard_normal(flat.shape)
    return flat * np.exp(task.recipe.jitter * noise)


@dataclass(frozen=True)
class _Trainer:
    task: Task
    risk: Risk
    optimiser: Optimiser
    copies: Copies | None
    keep_last: bool

    def begin(self, settings: Sequence[Setting], starts: Sequence[np.ndarray]) -> Group:
        schedules = np.stack([starts[setting.start] for setting in settings])
        history = {
            name: np.full((len(settings), self.task.recipe.steps), np.nan) for name in RECORDED
        }
        score = np.full(len(settings), np.inf)
        return Group(settings, 0, *self.optimiser.begin(schedules), schedules, score, history, {})

    def advance(self, group: Group) -> None:
        """One step of every run in the group."""
        began = time.perf_counter()
        schedules = self.optimiser.schedules(group.parameters)
        task, random = self.task, np.random.default_rng([self.task.seed, 0, group.step])
        # The instances and each stress's copies have equal shares of a mini-batch.
        size = -(-task.recipe.batch_size // (1 + len(task.recipe.copies) if self.copies else 1))
        batch = task.training.take(random.permutation(len(task.training))[:size])
        found = self.risk.evaluate(task.lifting, batch, schedules, task.backend, group.memory)
        gradient = found.gradient
        if self.copies:
            pull = self.copies.slope(schedules, size, random)
            gradient = gradient + found.value[:, None, None] * pull
        slope = self.optimiser.slope(group.parameters, found.value, gradient)
        norm = np.linalg.norm(slope, axis=(1, 2))
        status = np.where(np.isfinite(norm), found.status, Status.FAILED)
        usable = status != Status.FAILED
        group.parameters, group.optimiser_state = self.optimiser.update(group, slope, usable)
        seconds = (time.perf_counter() - began) / len(schedules)

        validated = self._validated(schedules, group.step)
        score = self.risk.score(found, validated, task.recipe.selection == "stress")
        if self.copies and np.isfinite(score).any():
            score = score * [self.copies.factor(schedule) for schedule in schedules]
        better = usable if self.keep_last else score < group.score
        group.best[better], group.score[better] = schedules[better], score[better]
        row = (found.value, validated, norm, status, found.iterations, seconds)
        for name, entry in zip(RECORDED, row, strict=True):
            group.history[name][:, group.step] = entry
        self._require_gradients(group)
        group.step += 1

    def _validated(self, schedules: np.ndarray, step: int) -> np.ndarray:
        """The validation losses, or NaN between the steps at which they are due."""
        recipe = self.task.recipe
        if self.keep_last or (step % recipe.validate_every and step < recipe.steps - 1):
            return np.full(len(schedules), np.nan)
        return np.array([self.task.mean_loss(self.task.validation, s) for s in schedules])

    def _require_gradients(self, group: Group) -> None:
        steps, skipped = (
            self.task.recipe.steps,
            np.sum(group.history["status"] == Status.FAILED, axis=1),
        )
        if skipped.max() > min(max(5, SKIPPED_SHARE * steps), steps - 1):
            raise SolverError(
                f"training stopped at step {group.step}: {skipped.max()} steps had no gradient, "
                "because the run overflowed or no back end solved the program"
            )
