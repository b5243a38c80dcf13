"""Make the validation set harder, and solve it again."""

from typing import TYPE_CHECKING

from drl2o.pipeline import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

settings = job.start(snakemake)

from drl2o.pipeline import sets

stressed = sets.load(snakemake.input.training, "validation").stressed(settings["stress"])
sets.save(snakemake.output[0], {"stressed": stressed}, settings["problem"], settings)
