"""Evaluate one horizon's schedules and the baselines on the held-out sets."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from drl2o.learning.recipes import Recipe
from drl2o.pipeline import storage, tables
from drl2o.pipeline.evaluation import evaluate_all
from drl2o.problems import get_problem

schedules = tables.schedules_in(tables.read(snakemake.input.selection, "schedules"))
recipe = Recipe(**settings["recipe"])
metric = recipe.metric_on(get_problem(settings["problem"]))
instances = evaluate_all(
    snakemake.input.held_out, schedules, settings["algorithms"], recipe.margin, metric
)
storage.write(snakemake.output[0], {"instances": instances}, settings)
