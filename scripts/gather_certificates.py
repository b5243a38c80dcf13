"""Gather an experiment's certificates under one recipe. Bounds are not rounded."""

from drl2o.pipeline import job

job.start(snakemake)

from drl2o.pipeline import tables

for name in ("certificates", "radii"):
    tables.write_csv(snakemake.output[name], tables.gather(snakemake.input.cells, name), exact=True)
