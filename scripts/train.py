"""Train one method at one horizon and radius."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from drl2o.algorithms import get_algorithm
from drl2o.learning.objective import radius_for
from drl2o.learning.recipes import Recipe
from drl2o.learning.training import train
from drl2o.pipeline import sets, storage

runs = train(
    sets.load(snakemake.input.training, "train"),
    sets.load(snakemake.input.training, "validation"),
    get_algorithm(settings["algorithm"]),
    Recipe(**settings["recipe"]),
    settings["horizon"],
    radius_for(settings["method"], settings["epsilon"]),
    seed=settings["seed"],
    backend=settings["backend"],
    batched=job.has_gpu(snakemake),
    checkpoint=job.checkpoint_of(snakemake.output[0]),
)
tree = {f"run-{i}": run._asdict() for i, run in enumerate(runs)}
storage.write(snakemake.output[0], tree, settings | {"batched": job.has_gpu(snakemake)})
