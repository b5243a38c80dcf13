"""Certify one horizon's schedules, in the recipe's loss, norm and class."""

from drl2o.pipeline import job

settings = job.start(snakemake)

import numpy as np
import pandas as pd

from drl2o.algorithms import get_algorithm
from drl2o.errors import SolverError
from drl2o.learning.certificate import certificate, lipschitz_constant
from drl2o.learning.evaluation import losses
from drl2o.learning.objective import lifting_for
from drl2o.learning.recipes import Recipe
from drl2o.pipeline import sets, storage, tables

recipe = Recipe(**settings["recipe"])
train = sets.load(snakemake.input.training, "train")
train = train.with_constants(train.constants.widened(recipe.margin))
calibration = sets.load(snakemake.input.held_out, "calibration")
others = {name: sets.load(snakemake.input.held_out, name) for name in ["test", *settings["shifts"]]}
held_out: dict = {"calibration": calibration, "groups": sets.groups(calibration), "shifted": others}
options = {name: settings[name] for name in ("clusters", "confidence", "backend")}

learned = list(tables.schedules_in(tables.read(snakemake.input.selection, "schedules")))
# All selected schedules are certified at the radius chosen for DR-L2O, so that they compare.
chosen = [entry.epsilon for entry in learned if entry.selected and entry.method == "dr-l2o"]
common = chosen[0] if chosen else float(np.median(recipe.epsilons))

certificates, radii, tests = [], [], []
for entry in learned:
    algorithm = get_algorithm(settings["algorithms"][entry.method])
    if not algorithm.has_pep:
        continue
    lifting = lifting_for(recipe, algorithm, train)
    radius = entry.epsilon if entry.method == "dr-l2o" else common
    row = entry.keys() | {"radius": radius, "failure": ""}
    try:
        extras = held_out if entry.selected else {}
        found = certificate(lifting, train, entry.schedule, radius, **options, **extras)
        row = found.as_dict() | row
    except SolverError as error:
        print(f"{entry.method} at ε = {entry.epsilon:g} has no certificate: {error}")
        row |= dict.fromkeys(["empirical", "robust", "worst_case"], np.nan)
        row["failure"] = str(error)
    radii.append(entry.keys() | {key: row[key] for key in ("empirical", "robust", "worst_case")})
    if entry.selected:
        lipschitz = float(lipschitz_constant(lifting, train.take(slice(1)), entry.schedule))
        certificates.append(entry.keys() | {"radius": radius} | row | {"lipschitz": lipschitz})
        test = {"loss": losses(lifting, others["test"], entry.schedule)}
        tests.append(pd.DataFrame(entry.keys() | test | {"group": sets.groups(others["test"])}))

tree = {"certificates": pd.DataFrame(certificates), "radii": pd.DataFrame(radii)}
storage.write(snakemake.output[0], tree | {"test": pd.concat(tests)}, settings)
