"""Draw the weights of the training loss."""

from typing import TYPE_CHECKING

from drl2o.pipeline import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

job.start(snakemake)

from drl2o.pep.lifting import DISCOUNT
from drl2o.plots import schedules, style

style.apply()
style.save(schedules.weights(DISCOUNT, horizon=15), snakemake.output)
