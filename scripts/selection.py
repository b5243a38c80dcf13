"""Select each method's run, keep its best at each radius, and record the cost of its steps."""

from drl2o.pipeline import job

settings = job.start(snakemake)

import numpy as np
import pandas as pd

from drl2o.algorithms import get_algorithm
from drl2o.conic.solver import Status
from drl2o.learning.recipes import Recipe
from drl2o.learning.runs import Run
from drl2o.learning.selection import select
from drl2o.pipeline import sets, storage, tables

WARM_UP_STEPS = 5  # left out of the times, as in the paper: they include compilation

recipe = Recipe(**settings["recipe"])
validation = sets.load(snakemake.input.training, "validation")
stressed = sets.load(snakemake.input.stressed, "stressed") if snakemake.input.stressed else None

runs_of: dict[str, list[Run]] = {}
for path in snakemake.input.runs:
    runs = runs_of.setdefault(storage.settings(path)["name"], [])
    runs += [Run(**stored) for stored in storage.read(path).values()]

candidates, schedules, times = [], [], []
for method, runs in runs_of.items():
    algorithm = get_algorithm(settings["algorithms"][method])
    best, table = select(runs, algorithm, recipe, validation, stressed)
    candidates.append(table.assign(method=method)[["method", *table.columns]])
    for run, row in zip(runs, table.itertuples(), strict=True):
        if row.best_for_epsilon:
            learned = tables.Learned(method, run.epsilon, row.selected, run.schedule)
            schedules.append(tables.schedule_rows(learned, algorithm.columns))
    seconds = best.history["seconds"]
    seconds = seconds[min(WARM_UP_STEPS, len(seconds) - 1) :]
    status = np.concatenate([run.history["status"] for run in runs])
    times.append(
        {"method": method, "seconds": seconds.mean(), "deviation": seconds.std()}
        | {"steps": len(status), "retried": np.sum(status == Status.RETRIED)}
        | {"skipped": np.sum(status == Status.FAILED)}
    )

tree = {
    "candidates": pd.concat(candidates),
    "schedules": pd.concat(schedules),
    "times": pd.DataFrame(times),
}
storage.write(snakemake.output[0], tree, settings)

# Only now has Snakemake recorded that the training jobs ended.
for path in snakemake.input.runs:
    job.checkpoint_of(path).unlink(missing_ok=True)
