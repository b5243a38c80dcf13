"""Replace these recipes' rows in an experiment's published claims, and keep the others."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from pathlib import Path

import pandas as pd

from drl2o.pipeline import claims, tables

folder = Path(settings["published"]) / snakemake.wildcards.experiment
table = tables.read_csv(snakemake.input.claims)
if (folder / "claims.csv").exists():
    before = tables.read_csv(folder / "claims.csv")
    table = pd.concat([before[~before["recipe"].isin(table["recipe"])], table])
times = {name: tables.read_csv(folder / name / "times.csv") for name in table["recipe"].unique()}
claims.write(folder, table, times, settings["caveat"])
