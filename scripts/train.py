"""Train one method at one horizon and radius."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from drl2o.learning.opening import candidates
from drl2o.learning.runs import Run
from drl2o.pep.risks import get_risk
from drl2o.pipeline import storage
from drl2o.pipeline.stages import task_of

files = snakemake.input
task = task_of(files.training, settings, settings["algorithm"], files.copies)
risk = get_risk(settings["method"]).at(settings["epsilon"], task.recipe.clusters)
runs = candidates(
    task,
    [risk],
    settings["horizon"],
    job.checkpoint_of(snakemake.output[0]),
    Run(**storage.read(files.opening)) if files.opening else None,
    batched=job.has_gpu(snakemake),
)
tree = {f"run-{i}": run._asdict() for i, run in enumerate(runs)}
storage.write(snakemake.output[0], tree, settings | {"batched": job.has_gpu(snakemake)})
