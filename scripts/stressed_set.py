"""Make the training and validation instances harder, and solve them again.

Rare divergences decide the mean under a shift, and the validation set alone holds too few of them.
"""

from drl2o.pipeline import job

settings = job.start(snakemake)

import numpy as np

from drl2o.pipeline import sets

train, validation = (sets.load(snakemake.input.training, name) for name in ("train", "validation"))
both = {name: np.concatenate([train[name], validation[name]]) for name in train.each}
stressed = train.adding(**both).stressed(settings["stress"])
sets.save(snakemake.output[0], {"stressed": stressed}, settings["problem"], settings)
