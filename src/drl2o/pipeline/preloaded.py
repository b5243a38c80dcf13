"""What the fork server imports. Nothing here may make JAX compute, which would start threads."""

import gc
import importlib

from drl2o import runtime

runtime.configure()
for _name in (
    "snakemake.cli",
    "snakemake.script",
    "fontTools.subset",
    "jaxlib.lapack",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "ot",
    "drl2o.pipeline.certification",
    "drl2o.pipeline.claims",
    "drl2o.plots.curves",
    "drl2o.problems.lasso",
):
    importlib.import_module(_name)
gc.freeze()  # or each job's collector would visit, and so copy, all that it inherits
