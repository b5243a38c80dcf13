"""Get and verify an experiment's files, and record their checksums."""

from drl2o.pipeline import job

settings = job.start(snakemake)

import hashlib
import json

from drl2o.experiments import get_experiment
from drl2o.files import write_text

checksums = {}
for path in get_experiment(settings["source"])(**settings["data"]).fetch():
    with path.open("rb") as file:
        checksums[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
write_text(snakemake.output[0], json.dumps(checksums, indent=2) + "\n")
