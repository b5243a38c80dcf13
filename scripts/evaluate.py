"""Evaluate one horizon's schedules and the baselines on the held-out sets."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from drl2o.pipeline import storage, tables
from drl2o.pipeline.evaluation import evaluate_all

schedules = tables.schedules_in(tables.read(snakemake.input.selection, "schedules"))
margin, metric = settings["recipe"]["margin"], settings["recipe"]["metric"]
instances = evaluate_all(
    snakemake.input.held_out, schedules, settings["algorithms"], margin, metric
)
storage.write(snakemake.output[0], {"instances": instances}, settings)
