"""Evaluate the published schedules again, and compare with the published mean losses."""

from drl2o.pipeline import job

settings = job.start(snakemake)

import json
from pathlib import Path

import numpy as np
import pandas as pd

from drl2o.errors import InputError
from drl2o.pipeline import tables
from drl2o.pipeline.config import trainees
from drl2o.pipeline.evaluation import evaluate_all

# The published schedules are those of their own configuration's algorithms.
recorded = json.loads(Path(snakemake.input.manifest).read_bytes())["configuration"]
study, recipe = recorded["experiment"], recorded["recipes"][settings["recipe_name"]]
algorithms = {
    name: both[1] for name, both in trainees(study["methods"], study["algorithm"]).items()
}
seed, margin = settings["seed"], recipe["margin"]
rows = tables.read_csv(snakemake.input.schedules)
rows = rows[(rows["seed"] == seed) & rows["horizon"].isin(settings["horizons"]) & rows["selected"]]
if rows.empty:
    raise InputError(
        f"{snakemake.input.schedules} has no schedule of seed {seed} at these horizons"
    )

instances = pd.concat(
    evaluate_all(snakemake.input.held_out, tables.schedules_in(part), algorithms, margin).assign(
        seed=seed, horizon=horizon
    )
    for horizon, part in rows.groupby("horizon")
)
keys = ["seed", "horizon", "method", "set"]
published = tables.read_csv(snakemake.input.losses).query("selected")
published = published[[*keys, "mean"]].rename(columns={"mean": "published"})
instances = instances[instances["set"].isin(published["set"])]  # the configuration may have more
table = tables.summarise(instances, [])[[*keys, "mean"]].merge(published, how="left", on=keys)
table["agrees"] = np.isclose(table["mean"], table["published"], rtol=1e-4, atol=0)
tables.write_csv(snakemake.output[0], table)
