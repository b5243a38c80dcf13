"""The problems and recipes that the benchmark runs: those of config.yaml, with fewer instances."""

from pathlib import Path

import yaml

from drl2o.learning.recipes import PAPER, TUNED, Recipe
from drl2o.pipeline import config, sets
from drl2o.problems import Problem

HORIZONS = {"quadratic": (1, 5, 10, 15), "lasso": (1, 5, 10, 15), "inpainting": (1, 5, 10)}
BATCH = {"quadratic": 20, "lasso": 10, "inpainting": 5}
INSTANCES = {"quadratic": 400, "lasso": 400, "inpainting": 50}
SEED = 7  # not one that the solver was tuned on


def instances(family: str, folder: Path) -> Problem:
    """Full-size instances, kept in `folder` between runs."""
    path = folder / f"{family}.h5"
    if not path.exists():
        settings = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())
        experiment = config.load(settings).experiments[family].experiment()
        problem = sets.draw(experiment, "train", "benchmark", INSTANCES[family], SEED)
        sets.save(path, {"train": problem}, experiment.problem, {"seed": SEED})
    return sets.load(path, "train")


def paper(family: str, steps: int) -> Recipe:
    """The paper's recipe, with the learning rate raised to go as far in `steps` as in 1000."""
    rate = PAPER.learning_rates[0] * PAPER.steps / steps
    clip = 1.0 if family == "inpainting" else PAPER.clip
    return PAPER.updated(batch_size=BATCH[family], steps=steps, learning_rates=(rate,), clip=clip)


def tuned(family: str, steps: int) -> Recipe:
    batch = BATCH[family] if family == "inpainting" else TUNED.batch_size
    return TUNED.updated(batch_size=batch, steps=steps, starts=("flat",))
