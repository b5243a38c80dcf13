"""The problems and recipes that the benchmark runs: those of config.yaml, with fewer instances."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from drl2o.experiments.base import Draw, generator
from drl2o.learning.recipes import PAPER, Recipe, recipe_for
from drl2o.pipeline import config, sets
from drl2o.problems import Problem, get_problem

ROOT = Path(__file__).parents[1]
CONFIG = config.load(yaml.safe_load((ROOT / "config.yaml").read_text()))
HORIZONS: dict[str, tuple[int, ...]] = {
    "quadratic": (1, 5, 10, 15),
    "lasso": (1, 5, 10, 15),
    "inpainting": (1, 5, 10),
}
BATCH = {"quadratic": 20, "lasso": 10, "inpainting": 5}
INSTANCES = {"quadratic": 400, "lasso": 400, "inpainting": 50}
SEED = 7  # not one that the solver was tuned on


def instances(family: str, folder: Path) -> Problem:
    """Full-size instances, kept in `folder` between runs."""
    path = folder / f"{family}.h5"
    if not path.exists():
        experiment = CONFIG.experiments[family].experiment()
        problem = sets.draw(experiment, "train", "benchmark", INSTANCES[family], SEED)
        sets.save(path, {"train": problem}, experiment.problem, {"seed": SEED})
    return sets.load(path, "train")


@functools.cache
def family(name: str) -> tuple[str, dict[str, dict[str, Any]]]:
    """A problem's name, and the arrays of its sets: `train`, `test`, and those that differ."""
    if name in CONFIG.applications:
        entry = CONFIG.applications[name]
        kind, names = entry.problem, ["train", *entry.sets]
        found = {part: dict(np.load(ROOT / f"{entry.data}-{part}.npz")) for part in names}
    else:
        kind, found = (
            name,
            {"train": drawn(name, "train", 1000), "test": drawn(name, "test", 500)},
        )
        shifts = CONFIG.experiments[name].shifts()
        found |= {part: drawn(name, part, 500, **shift.data) for part, shift in shifts.items()}
    if matrix := {"lasso": "A", "quadratic": "Q"}.get(kind):
        found[f"{matrix} × 2"] = found["test"] | {matrix: 2 * found["test"][matrix]}
    return kind, found


def calibration(name: str) -> dict[str, Any]:
    return drawn(name, "calibration", 1000)


def drawn(name: str, stream: str, size: int, **changes: Any) -> dict[str, Any]:
    """As a user's data, which states no class."""
    draw = Draw(size, "train", generator(SEED, stream), SEED)
    arrays = CONFIG.experiments[name].experiment(**changes).sample(draw)
    return {key: array for key, array in arrays.items() if key not in ("L", "mu", "radius")}


def paper(family: str, steps: int) -> Recipe:
    """The paper's recipe, with the learning rate raised to go as far in `steps` as in 1000."""
    rate = PAPER.learning_rates[0] * PAPER.steps / steps
    clip = 1.0 if family == "inpainting" else PAPER.clip
    return PAPER.updated(
        metric="gap", batch_size=BATCH[family], steps=steps, learning_rates=(rate,), clip=clip
    )


def tuned(family: str, steps: int) -> Recipe:
    """With the share of a batch that `learn` gives the robust risk, and no copies."""
    recipe = recipe_for("tuned", get_problem(family))
    batch = recipe.batch_size // (1 + len(recipe.copies))
    return recipe.updated(batch_size=batch, steps=steps, starts=("flat",))
