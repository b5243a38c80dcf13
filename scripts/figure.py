"""Draw one figure from the summary tables, or from the reconstructed images."""

from drl2o.pipeline import job

settings = job.start(snakemake)

from drl2o.pipeline import storage, tables
from drl2o.pipeline.catalogue import SPREADS
from drl2o.plots import curves, images, radii, schedules, style

DRAW = {
    "headline": curves.headline,
    "losses": curves.losses,
    "solved": curves.solved,
    "shift": curves.shift,
    "frontier": radii.frontier,
    "risk": radii.risk,
    "schedules": schedules.schedules,
    "reconstructions": images.reconstructions,
    "gallery": images.gallery,
}

data = [(storage.read if p.endswith(".h5") else tables.read_csv)(p) for p in snakemake.input.data]
seeds = data[0]["seed"].nunique() if settings["kind"] in SPREADS else 1
spread = SPREADS[settings["kind"]].format(seeds) + " " if seeds > 1 else ""
with style.applied():
    figure = DRAW[settings["kind"]](settings["titles"], *data, **settings["options"])
    style.save(figure, snakemake.output, spread + settings["note"])
