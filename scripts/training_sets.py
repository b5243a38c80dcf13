"""Draw and solve the training and validation sets, and fix the class constants."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from drl2o.experiments import get_experiment
from drl2o.pipeline import sets

drawn = sets.training_sets(**settings)
print(drawn["train"].constants)
sets.save(snakemake.output[0], drawn, get_experiment(settings["source"]).problem, settings)
