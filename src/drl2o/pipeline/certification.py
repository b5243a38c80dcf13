"""Certify the schedules of one horizon, in the recipe's loss, metric, norm and class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from drl2o.certificates.certificate import lipschitz_constant
from drl2o.compiled import expecting
from drl2o.errors import SolverError
from drl2o.learning.fit import certify
from drl2o.pep.risks import get_risk
from drl2o.pipeline import sets
from drl2o.pipeline.stages import task_of
from drl2o.pipeline.tables import Learned
from drl2o.solving.evaluation import losses

RISKS = ("empirical", "robust", "worst_case")


@expecting(20)
def certify_all(
    learned: Sequence[Learned], training: str, held_out: str, settings: Mapping[str, Any]
) -> dict[str, pd.DataFrame]:
    """The tables `certificates` of the selected schedules, `radii` of all, and `test` losses."""
    others = {
        name: sets.load(held_out, name, settings["problem"])
        for name in ("calibration", "test", *settings["shifts"])
    }
    extras: dict[str, Any] = {
        "calibration": others.pop("calibration"),
        "shifted": others,
    }
    options = {name: settings[name] for name in ("clusters", "confidence")}
    # Schedules without a radius of their own get the one that was selected, so that they compare.
    robust = {
        method
        for method, risk in settings["risks"].items()
        if get_risk(risk).has_radius and not get_risk(risk).weighs
    }
    own = [entry.epsilon for entry in learned if entry.selected and entry.method in robust]
    common = own[0] if own else float(np.median(settings["recipe"]["epsilons"]))
    algorithms = settings["algorithms"]
    tasks = {name: task_of(training, settings, name) for name in set(algorithms.values())}

    certificates, radii, tests = [], [], []
    for entry in learned:
        task = tasks[algorithms[entry.method]]
        if not task.algorithm.has_pep:
            continue
        lifting, radius = task.lifting, entry.epsilon if entry.method in robust else common
        row = entry.keys() | {"radius": radius, "loss": lifting.loss, "metric": lifting.metric}
        row |= {"norm": lifting.norm, "failure": ""}
        try:
            found = certify(
                task, entry.schedule, radius, **options, **extras if entry.selected else {}
            )
            row |= {
                k: np.nan if v is None else v for k, v in found.as_dict().items() if k not in row
            }
        except SolverError as error:
            print(f"{entry.method} at ε = {entry.epsilon:g} has no certificate: {error}")
            row |= dict.fromkeys(RISKS, np.nan) | {"failure": str(error)}
        radii.append(entry.keys() | {key: row[key] for key in RISKS})
        if entry.selected:
            lipschitz = lipschitz_constant(lifting, task.training.take(slice(1)), entry.schedule)
            certificates.append(row | {"lipschitz": float(lipschitz)})
            test = task.placed(others["test"])
            columns = {"loss": losses(lifting, test, entry.schedule), "group": test.groups}
            tests.append(pd.DataFrame(entry.keys() | columns))
    tree = {"certificates": pd.DataFrame(certificates), "radii": pd.DataFrame(radii)}
    return tree | {"test": pd.concat(tests)}
