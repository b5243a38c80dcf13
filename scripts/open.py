"""Run the opening round for one algorithm and horizon."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from drl2o.learning.opening import opening
from drl2o.pep.risks.augmented import Augmented
from drl2o.pipeline import storage
from drl2o.pipeline.stages import task_of

task = task_of(snakemake.input.training, settings, settings["algorithm"], snakemake.input.copies)
best = opening(task, Augmented(), settings["horizon"], batched=job.has_gpu(snakemake))
storage.write(snakemake.output[0], best._asdict(), settings)
