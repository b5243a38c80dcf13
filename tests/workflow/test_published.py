"""The results in the repository, and the page that shows them."""

import json
import runpy
from pathlib import Path

import pandas as pd
import pytest

from drl2o.pipeline import config
from drl2o.pipeline.catalogue import figure_named

ROOT = Path(__file__).parents[2]
PUBLISHED = ROOT / "results/published"
EXPERIMENTS = ["quadratic", "lasso", "inpainting"]


def manifest(experiment):
    return json.loads((PUBLISHED / experiment / "manifest.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_they_are_of_the_default_configuration_at_every_horizon(experiment, settings):
    default, recorded = config.load(settings()), manifest(experiment)["configuration"]
    study = default.experiments[experiment]
    assert recorded["experiment"] == study.model_dump(mode="json", exclude={"recipes", "horizons"})
    for name in study.recipes:
        assert recorded["recipes"][name] == default.recipe(experiment, name).model_dump(mode="json")
        chosen = pd.read_csv(PUBLISHED / experiment / name / "schedules.csv").query("selected")
        cells = set(zip(chosen["method"], chosen["horizon"], strict=True))
        assert cells == {(m, k) for m in study.methods for k in default.horizons(experiment, name)}


def test_they_are_small_listed_and_show_no_image_of_a_data_set():
    files = [path for path in PUBLISHED.rglob("*") if path.is_file()]
    listed = {name for experiment in EXPERIMENTS for name in manifest(experiment)["files"]}
    own = [path for path in files if path.stem not in ("manifest", "figure6")]
    assert {path.relative_to(PUBLISHED).as_posix() for path in own} == listed
    assert sum(path.stat().st_size for path in files) < 10e6
    figures = [figure_named(path.stem) for path in own if path.suffix in (".png", ".pdf")]
    assert figures and not any(figure.shows_images for figure in figures)


def test_the_docs_show_the_published_tables():
    page, embedded = (
        ROOT / "docs/reproduction.md",
        runpy.run_path(ROOT / "docs/embed.py")["embedded"],
    )
    text = page.read_text(encoding="utf-8")
    assert text.count("<!-- table ") == 2 * len(EXPERIMENTS)
    assert text == embedded(page), "run: make docs/reproduction.md"
