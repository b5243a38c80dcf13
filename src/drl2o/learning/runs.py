"""The state of training runs, and their outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

RECORDED = ("loss", "validation_loss", "gradient_norm", "status", "iterations", "seconds")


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


@dataclass
class Group:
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

    def restored(self, saved: dict[str, np.ndarray], prefix: str) -> Group:
        structure: Any = jax.tree.structure(self._state())
        step, *state = structure.unflatten(
            saved[f"{prefix}{i}"] for i in range(structure.num_leaves)
        )
        tag = f"{prefix}memory/"
        memory = {name.removeprefix(tag): a for name, a in saved.items() if name.startswith(tag)}
        return Group(self.settings, int(step), *state, memory=memory)  # type: ignore[misc]

    def _state(self) -> tuple:
        return self.step, self.parameters, self.optimiser_state, self.best, self.score, self.history


def _row(history: dict[str, np.ndarray], index: int) -> dict[str, np.ndarray]:
    return {name: array[index] for name, array in history.items()}
