"""The checked configuration and the layout of the results."""

import sys

from drl2o.errors import InputError
from drl2o.pipeline import config as configuration
from drl2o.pipeline.catalogue import FIGURES, TABLES
from drl2o.pipeline.forking import fork_scripts
from drl2o.pipeline.job import call_python_by_name, lock
from drl2o.pipeline.repairs import repair_snakemake

try:
    CONFIG = configuration.load(config)
except InputError as error:
    sys.exit(f"Error in the configuration:\n{error}")

if workflow.is_main_process:
    fork_scripts()
call_python_by_name()
repair_snakemake()

ENVIRONMENT = str(ROOT / "envs" / "environment.yaml")
MESSAGE = "{rule}: {output[0]}"  # in place of the long list of source files

PLAN = CONFIG.plan()
EXPERIMENTS = list(dict.fromkeys(experiment for experiment, _ in PLAN))

OUT = Path(CONFIG.output).expanduser()
PUBLISHED = Path(CONFIG.published).expanduser()
STUDY = OUT / "{experiment}"
DATA = STUDY / "seed-{seed}" / "data"
RUNS = STUDY / "seed-{seed}" / "{recipe}"
CELL = RUNS / "K{horizon}"
SUMMARY = STUDY / "{recipe}"


wildcard_constraints:
    experiment="|".join(CONFIG.experiments),
    recipe="|".join(CONFIG.recipes),
    family="|".join(CONFIG.applications),
    seed=r"\d+",
    horizon=r"\d+",
    stress=r"[\d.e+-]+",
    run=r"[\w.+=-]+",
    algorithm=r"[\w.-]+",
    figure=r"[\w-]+",
    table="|".join(TABLES),


def study(w):
    return CONFIG.experiments[w.experiment]


def recipe_of(w):
    return CONFIG.recipe(w.experiment, w.recipe)


def trainees_of(w):
    return CONFIG.trainees(w.experiment, w.recipe)


def trainee_of(w):
    return trainees_of(w)[w.run.partition("=")[0]]


def recipes_of(experiment):
    return [recipe for name, recipe in PLAN if name == experiment]
