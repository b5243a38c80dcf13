"""Copy one experiment's results under one recipe into the published folder, with a manifest."""

from drl2o.pipeline import job

settings = job.start(snakemake)

import json
from pathlib import Path

from drl2o.pipeline import publication

output, published = Path(settings["output"]), Path(settings["published"])
manifest = {
    "commit": publication.commit(Path(settings["checkout"])),
    "hardware": publication.hardware(),
    "run_time": publication.run_time(snakemake.input.jobs),
    "data_files": json.loads(Path(snakemake.input.sources).read_text()),
    "configuration": settings["configuration"],
}
files = [Path(file).relative_to(output) for file in snakemake.input.files]
publication.publish(output, published, settings["name"], files, manifest)
publication.copy(output, published, [Path(f).relative_to(output) for f in snakemake.input.weights])
