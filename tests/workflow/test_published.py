"""The results in the repository."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from drl2o.algorithms import get_algorithm
from drl2o.learning.fit import certify, fit
from drl2o.learning.recipes import Recipe
from drl2o.learning.task import prepare
from drl2o.pep.risks import get_risk
from drl2o.pipeline import sets
from drl2o.pipeline.catalogue import figure_named
from drl2o.problems import get_problem

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "results/published"
MANIFESTS = sorted(PUBLISHED.rglob("manifest.json"))
RECIPES = [path.parent for path in MANIFESTS if path.parent.name != "applications"]
DESCENT = get_algorithm("gradient_descent")


def manifest(folder):
    return json.loads((PUBLISHED / folder / "manifest.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("folder", RECIPES, ids=lambda path: str(path.relative_to(PUBLISHED)))
def test_they_have_every_seed_method_and_horizon_of_their_own_configuration(folder):
    recorded = manifest(folder)["configuration"]
    chosen = pd.read_csv(folder / "schedules.csv").query("selected")
    cells = set(zip(chosen["seed"], chosen["method"], chosen["horizon"], strict=True))
    methods, horizons = recorded["experiment"]["methods"], recorded["horizons"][folder.name]
    assert cells == set(itertools.product(recorded["seeds"], methods, horizons))
    assert folder.name in set(pd.read_csv(folder.parent / "claims.csv")["recipe"])


@pytest.mark.parametrize(("recipe", "method"), [("tuned", "dr-l2o"), ("paper", "l2o")])
@pytest.mark.slow
def test_a_sample_trains_again_to_the_published_steps_and_bounds(recipe, method, drawn):
    """With the settings in their manifest, on the quadratics at K = 3."""
    recorded = manifest(f"quadratic/{recipe}")["configuration"]["recipes"][recipe]
    kind = get_problem("exact_quadratic" if recipe == "tuned" else "quadratic")
    training, validation = (kind(p.each, p.shared, p.constants) for p in drawn)
    settings = {name: value for name, value in recorded.items() if name != "tight_class"}
    task = prepare(training, validation, DESCENT, Recipe(**settings))
    steps, bounds = (
        pd.read_csv(PUBLISHED / "quadratic" / recipe / name).query(
            f"seed == 0 & selected & horizon == 3 & method == '{method}'"
        )
        for name in ("schedules.csv", "certificates.csv")
    )
    risk = get_risk(method).at(steps["epsilon"].iloc[0], task.recipe.clusters)
    schedule = fit(task, [risk], 3, progress=False).chosen.schedule
    np.testing.assert_allclose(schedule[:, 0], steps["value"], rtol=1e-4)
    found = certify(task, schedule, bounds["radius"].item(), clusters=10)
    for name in ("empirical", "robust", "worst_case"):
        assert getattr(found, name) == pytest.approx(bounds[name].item(), rel=1e-3)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """The published training and validation sets, from the settings in their manifest."""
    study, path = (
        manifest("quadratic/tuned")["configuration"]["experiment"],
        tmp_path_factory.mktemp("q"),
    )
    sizes = {name: study["sizes"][name] for name in ("train", "validation", "reference")}
    found = sets.training_sets("quadratic", study["data"], **sizes, seed=0)
    sets.save(path / "sets.h5", found, "quadratic", {"seed": 0})
    return [sets.load(path / "sets.h5", name) for name in found]


def test_they_are_small_listed_and_show_no_image_of_a_data_set():
    files = [path for path in PUBLISHED.rglob("*") if path.is_file()]
    listed = {
        (PUBLISHED / "shifts" if "shifts" in path.parts[-4:] else PUBLISHED) / name
        for path in MANIFESTS
        for name in manifest(path.parent)["files"]
    }
    own = [
        path for path in files if path.stem not in ("manifest", "figure6", "claims", "step_times")
    ]
    assert set(own) == listed
    assert sum(path.stat().st_size for path in files) < 15e6
    figures = [figure_named(path.stem) for path in own if "figures" in path.parts]
    assert figures and not any(figure.shows_images for figure in figures)
