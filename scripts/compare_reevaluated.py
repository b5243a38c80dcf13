"""Say how far the re-evaluated mean losses are from the published ones."""

from drl2o.pipeline import job

job.start(snakemake)

from pathlib import Path

import pandas as pd

from drl2o.files import write_text
from drl2o.pipeline import tables

rows = []
for path in map(Path, snakemake.input.tables):
    table = tables.read_csv(path)
    experiment, seed, recipe = path.parts[-4:-1]
    rows.append(
        {"Experiment": experiment, "Seed": seed.removeprefix("seed-"), "Recipe": recipe}
        | {"Mean losses": len(table), "Agree": table["agrees"].sum()}
        | {"Largest relative difference": (table["mean"] / table["published"] - 1).abs().max()}
    )
write_text(snakemake.output[0], tables.markdown(pd.DataFrame(rows)))
