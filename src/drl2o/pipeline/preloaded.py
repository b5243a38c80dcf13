"""What the fork server imports. Nothing here may make JAX compute, which would start threads."""

import importlib

from drl2o import runtime

runtime.configure()
for _name in (
    "snakemake.cli",
    "snakemake.script",
    "jaxlib.lapack",
    "matplotlib.backends.backend_pdf",
    "ot",
    "drl2o.pipeline.certification",
    "drl2o.pipeline.claims",
    "drl2o.plots.curves",
    "drl2o.problems.lasso",
):
    importlib.import_module(_name)
