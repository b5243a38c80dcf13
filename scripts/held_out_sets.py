"""Draw and solve the sets that training and selection never read."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from drl2o.experiments import get_experiment
from drl2o.pipeline import sets

constants = sets.load(snakemake.input.training, "validation").constants
drawn = dict(sets.held_out_sets(constants=constants, **settings))
for name, problem in drawn.items():
    print(f"{name}: {problem.inside().mean():.1%} inside the class")
sets.save(snakemake.output[0], drawn, get_experiment(settings["source"]).problem, settings)
