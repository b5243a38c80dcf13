"""Gather an experiment's results under one recipe into tidy tables."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from drl2o.files import write_text
from drl2o.pipeline import tables

instances = tables.gather(snakemake.input.evaluations, "instances")
losses = tables.summarise(instances, settings["tolerances"])
tables.write_csv(snakemake.output.losses, losses)
write_text(snakemake.output.overview, tables.overview(losses))
for name in ("schedules", "candidates", "times"):
    table = tables.gather(snakemake.input.selections, name)
    tables.write_csv(snakemake.output[name], table, exact=name == "schedules")
