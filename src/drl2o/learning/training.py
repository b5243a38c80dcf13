"""The one training loop (the paper's Algorithm 1), for L2O, DR-L2O and OPT-PEP."""

import functools
import inspect
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from tqdm import tqdm

from drl2o.conic.solver import Status
from drl2o.conic.warm import WarmSolver
from drl2o.errors import SolverError
from drl2o.learning.checkpoint import Checkpoint, fingerprint
from drl2o.learning.objective import lifting_for, radius_for, validation_loss
from drl2o.learning.recipes import Recipe
from drl2o.pep.contracts import Algorithm
from drl2o.pep.risks import RiskOracle
from drl2o.problems.base import Problem

RECORDED = ("loss", "validation_loss", "gradient_norm", "status", "iterations", "seconds")
SKIPPED_SHARE = 0.02  # of the steps; past it, and past 5 steps, training stops


class Run(NamedTuple):
    """The outcome of training from one start with one learning rate and weight decay."""

    schedule: np.ndarray  # the iterate with the best score
    epsilon: float
    learning_rate: float
    weight_decay: float
    start: int
    score: float
    history: dict[str, np.ndarray]  # each of RECORDED, for each step


class Setting(NamedTuple):
    learning_rate: float
    weight_decay: float
    start: int


def train(
    problem: Problem,
    validation: Problem,
    algorithm: Algorithm,
    recipe: Recipe,
    method: str,
    horizon: int,
    epsilon: float | None = None,
    *,
    seed: int = 0,
    backend: str = "structured",
    optimiser: optax.GradientTransformation | None = None,
    batched: bool = False,
    checkpoint: Path | None = None,
    progress: bool = True,
) -> list[Run]:
    """Train once for each learning rate, weight decay and start of the recipe.

    `optimiser` replaces the recipe's clipped AdamW and its learning rate. `batched` trains all runs
    at once under `vmap`, which suits a GPU. With `checkpoint`, a second call with the same
    settings, data and code resumes from that file and gives the result of an unbroken call.
    """
    radius = radius_for(method, epsilon)
    constants = problem.constants.widened(recipe.margin)
    problem, validation = (p.with_constants(constants) for p in (problem, validation))
    if 0 < radius < np.inf:
        problem.require_inside()
    if algorithm.prepare:
        problem, validation = algorithm.prepare(problem), algorithm.prepare(validation)
    store = None
    if checkpoint is not None:
        settings = (algorithm.name, recipe, radius, horizon, seed, backend, batched, optimiser)
        sources = [Path(inspect.getfile(part)) for part in (algorithm.run, type(problem))]
        store = Checkpoint(checkpoint, fingerprint(settings, (problem, validation), sources))
    job = _Job(
        replace(problem, shared=jax.device_put(problem.shared)),
        jax.device_put(validation),
        recipe,
        RiskOracle(lifting_for(recipe, algorithm, problem), radius, recipe.clusters, backend),
        optimiser,
        seed,
    )
    grid = itertools.product(recipe.learning_rates, recipe.weight_decays, range(len(recipe.starts)))
    runs = list(itertools.starmap(Setting, grid))
    groups = [job.begin(group, horizon) for group in ([runs] if batched else [[r] for r in runs])]
    if store and (saved := store.load()):
        groups = [group.restored(saved, f"{i}/") for i, group in enumerate(groups)]

    done, label = sum(group.step for group in groups), f"{method} K={horizon} ε={radius:g}"
    with tqdm(
        desc=label,
        total=recipe.steps * len(groups),
        initial=done,
        disable=not progress,
        mininterval=1,
    ) as bar:
        for group in groups:
            while group.step < recipe.steps:
                job.advance(group)
                bar.set_postfix(score=f"{group.score.min():.4g}", refresh=False)
                bar.update()
                if store and store.due():
                    parts = (g.arrays(f"{i}/").items() for i, g in enumerate(groups))
                    store.save(dict(itertools.chain(*parts)))
    return [run for group in groups for run in group.runs(radius)]


@dataclass
class _Group:
    """Runs that advance together. Each array has a leading axis over them."""

    settings: Sequence[Setting]
    step: int
    parameters: Any
    optimiser_state: Any
    best: np.ndarray
    score: np.ndarray
    history: dict[str, np.ndarray]
    memory: dict[str, np.ndarray]  # the warm solver's

    def runs(self, radius: float) -> list[Run]:
        return [
            Run(self.best[i], radius, *setting, float(self.score[i]), _row(self.history, i))
            for i, setting in enumerate(self.settings)
        ]

    def arrays(self, prefix: str) -> dict[str, Any]:
        leaves = {f"{prefix}{i}": leaf for i, leaf in enumerate(jax.tree.leaves(self._state()))}
        return leaves | {f"{prefix}memory/{name}": array for name, array in self.memory.items()}

    def restored(self, saved: dict[str, np.ndarray], prefix: str) -> "_Group":
        structure: Any = jax.tree.structure(self._state())
        step, *state = structure.unflatten(
            saved[f"{prefix}{i}"] for i in range(structure.num_leaves)
        )
        tag = f"{prefix}memory/"
        memory = {name.removeprefix(tag): a for name, a in saved.items() if name.startswith(tag)}
        return _Group(self.settings, int(step), *state, memory=memory)  # type: ignore[misc]

    def _state(self) -> tuple:
        return self.step, self.parameters, self.optimiser_state, self.best, self.score, self.history


@dataclass
class _Job:
    problem: Problem
    validation: Problem
    recipe: Recipe
    risk: RiskOracle
    optimiser: optax.GradientTransformation | None
    seed: int

    def begin(self, settings: Sequence[Setting], horizon: int) -> _Group:
        schedules = np.stack([self._start(setting.start, horizon) for setting in settings])
        parameters = np.log(schedules) if self.recipe.parameters == "log" else np.sqrt(schedules)
        state = jax.jit(jax.vmap((self.optimiser or _adamw(1.0, 0.0, 1.0)).init))(parameters)
        history = {name: np.full((len(settings), self.recipe.steps), np.nan) for name in RECORDED}
        return _Group(
            settings, 0, parameters, state, schedules, np.full(len(settings), np.inf), history, {}
        )

    def advance(self, group: _Group) -> None:
        """One step of every run in the group."""
        began, recipe, step = time.perf_counter(), self.recipe, group.step
        parameters = np.asarray(group.parameters)
        schedules = np.exp(parameters) if recipe.parameters == "log" else parameters**2
        count = len(self.problem)
        batch = np.random.default_rng([self.seed, 0, step]).permutation(count)[: recipe.batch_size]
        self.risk.warm = WarmSolver(group.memory)
        found = self.risk(self.problem.take(batch), schedules)

        gradient = found.gradient * (schedules if recipe.parameters == "log" else 2 * parameters)
        if recipe.log_objective:
            gradient = gradient / np.maximum(found.value, np.finfo(float).tiny)[:, None, None]
        norm = np.linalg.norm(gradient, axis=(1, 2))
        status = np.where(np.isfinite(norm), found.status, Status.FAILED)
        usable = status != Status.FAILED
        rates, decays, _ = np.array(group.settings).T
        group.parameters, group.optimiser_state = jax.device_get(
            _update(
                self.optimiser,
                (parameters, group.optimiser_state),
                gradient,
                usable,
                (rates * self._annealing(step), decays, np.full(len(rates), recipe.clip)),
            )
        )
        seconds = (time.perf_counter() - began) / len(rates)

        validated = np.full(len(rates), np.nan)
        if step % recipe.validate_every == 0 or step == recipe.steps - 1:
            algorithm = self.risk.lifting.algorithm
            validated[:] = [
                validation_loss(recipe, algorithm, self.validation, s) for s in schedules
            ]
        if self.risk.epsilon == np.inf:
            score = found.value
        elif recipe.selection == "stress":  # the robust risk, with its mean loss held out
            score = validated + (np.where(usable, found.value, np.nan) - found.empirical)
        else:
            score = validated
        better = score < group.score
        group.best[better], group.score[better] = schedules[better], score[better]

        row = (found.value, validated, norm, status, found.iterations, seconds)
        for name, entry in zip(RECORDED, row, strict=True):
            group.history[name][:, step] = entry
        group.step += 1
        skipped = np.sum(group.history["status"] == Status.FAILED, axis=1).max()
        if skipped > min(max(5, SKIPPED_SHARE * recipe.steps), recipe.steps - 1):
            raise SolverError(
                f"training stopped at step {step}: {skipped} steps had no gradient, because the "
                "run overflowed or no back end solved the program"
            )

    def _start(self, index: int, horizon: int) -> np.ndarray:
        algorithm, constants = self.risk.lifting.algorithm, self.problem.constants
        for known in algorithm.known:
            if known.__name__ == self.recipe.starts[index]:
                return known(constants, horizon)
        schedule = (algorithm.start or algorithm.standard)(constants, horizon)
        noise = np.random.default_rng([self.seed, 1, index]).standard_normal(schedule.shape)
        return schedule * np.exp(self.recipe.jitter * noise)

    def _annealing(self, step: int) -> float:
        """A linear warm-up to 1, then a cosine down to 0."""
        warmup = int(self.recipe.warmup * self.recipe.steps)
        if step < warmup:
            return (step + 1) / warmup
        return (1 + np.cos(np.pi * (step - warmup) / (self.recipe.steps - warmup))) / 2


def _adamw(rate: Any, decay: Any, clip: Any) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(clip), optax.adamw(rate, weight_decay=decay))


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, 0, 0, 0, 0))
def _update(
    optimiser: Any, current: tuple, gradient: Array, usable: Array, settings: tuple
) -> tuple:
    parameters, state = current
    updates, state = (optimiser or _adamw(*settings)).update(gradient, state, parameters)
    following = optax.apply_updates(parameters, updates), state
    return jax.tree.map(lambda new, old: jnp.where(usable, new, old), following, current)


def _row(history: dict[str, np.ndarray], index: int) -> dict[str, np.ndarray]:
    return {name: array[index] for name, array in history.items()}
