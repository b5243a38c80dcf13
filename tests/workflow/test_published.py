"""The results in the repository, and the page that shows them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drl2o.algorithms import get_algorithm
from drl2o.learning.fit import certify
from drl2o.learning.recipes import Recipe
from drl2o.learning.task import prepare
from drl2o.learning.training import train
from drl2o.pep.risks import get_risk
from drl2o.pipeline import sets
from drl2o.pipeline.catalogue import figure_named
from drl2o.problems import get_problem

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "results/published"
EXPERIMENTS = ["quadratic", "lasso", "inpainting"]
DESCENT = get_algorithm("gradient_descent")


def manifest(experiment):
    return json.loads((PUBLISHED / experiment / "manifest.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_they_have_every_method_and_horizon_of_their_own_configuration(experiment):
    recorded = manifest(experiment)["configuration"]
    for name, horizons in recorded["horizons"].items():
        chosen = pd.read_csv(PUBLISHED / experiment / name / "schedules.csv").query("selected")
        cells = set(zip(chosen["method"], chosen["horizon"], strict=True))
        assert cells == {(m, k) for m in recorded["experiment"]["methods"] for k in horizons}


@pytest.mark.parametrize(("recipe", "method"), [("tuned", "dr-l2o"), ("paper", "l2o")])
def test_a_sample_trains_again_to_the_published_steps_and_bounds(recipe, method, drawn):
    """With the settings in their manifest, on the quadratics at K = 3."""
    recorded = manifest("quadratic")["configuration"]["recipes"][recipe]
    kind = get_problem("exact_quadratic" if recorded.pop("tight_class") else "quadratic")
    training, validation = (kind(p.each, p.shared, p.constants) for p in drawn)
    task = prepare(training, validation, DESCENT, Recipe(**recorded))
    steps, bounds = (
        pd.read_csv(PUBLISHED / "quadratic" / recipe / name).query(
            f"selected & horizon == 3 & method == '{method}'"
        )
        for name in ("schedules.csv", "certificates.csv")
    )
    risk = get_risk(method).at(steps["epsilon"].iloc[0], task.recipe.clusters)
    (run,) = train(task, risk, 3, progress=False)
    np.testing.assert_allclose(run.schedule[:, 0], steps["value"], rtol=1e-4)
    found = certify(task, run.schedule, bounds["radius"].item(), clusters=10)
    for name in ("empirical", "robust", "worst_case"):
        assert getattr(found, name) == pytest.approx(bounds[name].item(), rel=1e-3)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """The published training and validation sets, from the settings in their manifest."""
    study, path = manifest("quadratic")["configuration"]["experiment"], tmp_path_factory.mktemp("q")
    sizes = {name: study["sizes"][name] for name in ("train", "validation", "reference")}
    found = sets.training_sets("quadratic", study["data"], **sizes, seed=0)
    sets.save(path / "sets.h5", found, "quadratic", {"seed": 0})
    return [sets.load(path / "sets.h5", name) for name in found]


def test_they_are_small_listed_and_show_no_image_of_a_data_set():
    files = [path for path in PUBLISHED.rglob("*") if path.is_file()]
    listed = {name for study in [*EXPERIMENTS, "applications"] for name in manifest(study)["files"]}
    own = [path for path in files if path.stem not in ("manifest", "figure6")]
    assert {path.relative_to(PUBLISHED).as_posix() for path in own} == listed
    assert sum(path.stat().st_size for path in files) < 10e6
    figures = [figure_named(path.stem) for path in own if "figures" in path.parts]
    assert figures and not any(figure.shows_images for figure in figures)
