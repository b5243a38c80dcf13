"""Get and verify an experiment's files, and record their checksums."""

from typing import TYPE_CHECKING

from drl2o.pipeline import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

settings = job.start(snakemake)

import hashlib
import json

from drl2o.experiments import get_experiment
from drl2o.pipeline import storage

checksums = {}
for path in get_experiment(settings["source"])(**settings["data"]).fetch():
    with path.open("rb") as file:
        checksums[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
storage.write_text(snakemake.output[0], json.dumps(checksums, indent=2) + "\n")
