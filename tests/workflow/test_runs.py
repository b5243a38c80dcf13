"""The workflow as a user runs it, on one small experiment."""

import json
import os
import signal
import time

import h5py
import numpy as np
import pandas as pd
import pytest

from drl2o.pipeline import storage

FIGURES = 6  # Figures 3 and 7, and the four further ones
AFTER_TRAINING = {
    "select": 1,
    "evaluate": 1,
    "certify": 1,
    "summarise": 1,
    "gather_certificates": 1,
    "table": 1,
    "check_claims": 1,
    "figure": FIGURES,
}


@pytest.fixture(scope="module")
def finished(checkout):
    checkout.run()
    return checkout


@pytest.fixture(scope="module")
def results(finished):
    return finished.work / "results/quick"


def test_the_summary_has_the_loss_of_the_stored_schedule(results):
    test = storage.read(results / "quadratic/seed-0/data/held_out.h5", "test")["each"]
    schedules = pd.read_csv(results / "quadratic/tuned/schedules.csv").query("selected")
    losses = pd.read_csv(results / "quadratic/tuned/losses.csv").query("selected & set == 'test'")
    steps = dict(zip(schedules["method"], schedules["value"], strict=True)) | {"constant": 0.1}
    assert len(steps) == 4
    for method, step in steps.items():
        x = (1 - step * test["spectrum"]) * test["offset"]
        expected = np.sum(test["spectrum"] * x**2, axis=1).mean() / 2
        assert losses.set_index("method")["mean"][method] == pytest.approx(expected, rel=1e-6)


def test_certificates_are_ordered_and_below_the_lipschitz_bound(results):
    rows = pd.read_csv(results / "quadratic/tuned/certificates.csv")
    assert rows["method"].tolist() == ["l2o", "dr-l2o", "opt-pep"]
    assert rows.eval("empirical < robust <= worst_case").all()
    assert rows.eval("robust <= 1.0001 * (empirical + radius * lipschitz)").all()


def test_each_file_records_where_it_came_from(results):
    paths = list(results.rglob("*.h5"))
    assert len(paths) == 12
    for path in paths:
        with h5py.File(path) as file:
            assert (file.attrs["format_version"], file.attrs["seed"]) == (1, 0)
            assert len(json.loads(file.attrs["settings"])) > 1
            assert {"jax", "drl2o"} <= set(json.loads(file.attrs["versions"]))
    assert not list(results.rglob("*.checkpoint"))


def test_a_finished_run_has_nothing_to_do(finished):
    assert finished.pending() == {}


def test_a_deleted_figure_takes_one_job(finished, results):
    figure = results / "figures/tuned/figure7.pdf"
    moved = figure.rename(results / "aside")
    try:
        assert finished.pending() == {"figure": 1}
    finally:
        moved.rename(figure)


@pytest.mark.parametrize(
    "module, expected",
    [
        ("plots/style.py", {"figure": FIGURES, "figure6": 1}),
        ("conic/structured.py", AFTER_TRAINING | {"open": 1, "train": 4}),
        ("algorithms/gradient_descent.py", AFTER_TRAINING | {"open": 1, "train": 4}),
        ("experiments/lasso.py", {}),
    ],
)
def test_an_edit_reruns_what_it_affects(finished, module, expected):
    with finished.edited(f"src/drl2o/{module}"):
        assert finished.pending() == expected


@pytest.mark.parametrize(
    "changes, expected",
    [
        ({"experiments": {"quadratic": {"horizons": [1, 3]}}}, {"open": 1, "train": 4}),
        ({"recipes": {"tuned": {"epsilons": [1e-3, 1e-2, 3e-2]}}}, {"train": 1}),
        ({"recipes": {"tuned": {"warmup": 0.33}}}, {"open": 1, "train": 4}),
        ({"experiments": {"quadratic": {"shifted": {"data": {"L": 12}}}}}, None),
    ],
)
def test_a_setting_reruns_what_it_affects(finished, changes, expected):
    pending = finished.pending(**changes)
    if expected is None:
        assert pending["held_out_sets"] == pending["evaluate"] == 1
        assert not {"training_sets", "train", "select"} & set(pending)
    else:
        assert pending == AFTER_TRAINING | expected


def test_the_command_line_names_a_bad_key_before_any_job(checkout):
    output = checkout.run("--config", "recipes={tuned: {step: 5}}", fails=True)
    assert "recipes.tuned.step: unknown key" in output
    assert "Traceback" not in output and "Job stats" not in output


def test_lint_is_clean(checkout):
    assert "good condition" in checkout.run("--lint")


def test_the_report_has_the_captions(finished):
    finished.run("--report", "report.html")
    page = (finished.work / "report.html").read_text()
    for caption in ("beside the baselines", "without the first five steps", "bootstrap intervals"):
        assert caption in page


def test_published_results_redraw_and_reevaluate_without_training(finished, results):
    finished.run("publish")
    manifest = json.loads((results / "published/quadratic/tuned/manifest.json").read_text())
    assert manifest["run_time"]["jobs"] == 8
    assert all((results / "published" / name).stat().st_size for name in manifest["files"])

    # Where version 0.1.0 kept it.
    folder = results / "published/quadratic"
    (folder / "tuned/manifest.json").rename(folder / "manifest.json")
    figure = "fresh/redrawn/tuned/figure7.png"
    later = {"title": "Not published", "size": 4, "setting": "radius", "values": [20]}
    more = {"quadratic": {"sweeps": {"later": later}}}
    finished.run(figure, "reevaluate", output="fresh", experiments=more)
    published = results / "published/figures/tuned/figure7.png"
    assert (finished.work / figure).read_bytes() == published.read_bytes()
    again = pd.read_csv(finished.work / "fresh/quadratic/seed-0/tuned/reevaluated.csv")
    assert len(again) > 20 and again["agrees"].all()
    verdict = (finished.work / "fresh/reevaluated.md").read_text().splitlines()[-1].split("|")
    assert [cell.strip() for cell in verdict[1:6]] == [
        "quadratic",
        "0",
        "tuned",
        *[str(len(again))] * 2,
    ]
    assert not list((finished.work / "fresh").rglob("train"))


def test_publishing_again_restores_what_has_changed_since(finished, results):
    finished.run("publish")
    losses = results / "published/quadratic/tuned/losses.csv"
    losses.write_text("another run's")
    finished.run("publish")
    assert losses.read_bytes() == (results / "quadratic/tuned/losses.csv").read_bytes()


@pytest.mark.slow
def test_publishing_a_recipe_keeps_the_others(finished, results):
    finished.run("publish")
    folder = results / "published/quadratic"
    before = (folder / "tuned/losses.csv").read_bytes(), pd.read_csv(folder / "claims.csv")
    finished.run("publish", output="other", only_recipes="paper")
    assert (folder / "tuned/losses.csv").read_bytes() == before[0]
    after = pd.read_csv(folder / "claims.csv")
    pd.testing.assert_frame_equal(after.query("recipe == 'tuned'"), before[1])
    assert len(after) == 2 * len(before[1]) and (folder / "paper/manifest.json").exists()
    assert "Ours, tuned" in (folder / "step_times.md").read_text()


def test_missing_images_are_named_and_the_other_experiments_finish(checkout):
    output = checkout.run(
        "data",
        fails=True,
        output="partial",
        only_experiments=["inpainting", "quadratic"],
        experiments={"inpainting": {"data": {"stand_ins": False}}},
    )
    assert f"as {checkout.work / 'images' / 'olivettifaces.mat'}" in output
    assert (checkout.work / "partial/quadratic/seed-0/data/held_out.h5").exists()
    assert not list((checkout.work / "partial/inpainting").rglob("*.h5"))


@pytest.mark.slow
def test_a_killed_run_resumes_and_gives_the_same_result(checkout):
    def target(output):
        return f"{output}/quadratic/seed-0/tuned/K1/train/l2o.h5"

    steps = 600
    checkout.run(target("unbroken"), output="unbroken", steps=steps)
    process = checkout.start(target("killed"), output="killed", steps=steps)
    result = checkout.work / target("killed")
    while not result.with_suffix(".checkpoint").exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert not result.exists()

    checkout.run(target("killed"), output="killed", steps=steps)
    assert f" 0/{steps} " not in result.with_suffix(".log").read_text()
    resumed, unbroken = (
        storage.read(checkout.work / target(o), "run-0") for o in ("killed", "unbroken")
    )
    np.testing.assert_array_equal(resumed["schedule"], unbroken["schedule"])
    np.testing.assert_array_equal(resumed["history"]["loss"], unbroken["history"]["loss"])


@pytest.mark.slow
def test_a_gpu_resource_trains_the_grid_at_once(checkout):
    target = "grid/quadratic/seed-0/tuned/K1/train/l2o.h5"
    grid = {"tuned": {"learning_rates": [0.01, 0.05]}}
    checkout.run(target, "--set-resources", "train:gpu=1", output="grid", recipes=grid)
    assert storage.settings(checkout.work / target)["batched"]
    assert len(storage.groups(checkout.work / target)) == 2


EXPERIMENT = """
import numpy as np
from drl2o.experiments import Experiment

class Diagonal(Experiment):
    problem = "quadratic"
    top: float

    def sample(self, draw):
        x0 = draw.random.uniform(-1, 1, (draw.size, 3))
        return {"Q": np.diag([1, 2, self.top]), "x0": x0, "radius": 2}

EXPERIMENT = Diagonal
"""


@pytest.mark.slow
def test_a_new_experiment_is_one_file_and_an_entry(checkout):
    (checkout.work / "diagonal.py").write_text(EXPERIMENT)
    entry = {
        "source": "diagonal.py",
        "algorithm": "gradient_descent",
        "methods": ["l2o"],
        "horizons": [1],
        "recipes": {"paper": {}},
        "data": {"top": 4},
        "sizes": {"train": 8, "validation": 4, "test": 4, "calibration": 4},
        "shifted": {"title": "$5 stiffer", "size": 4, "data": {"top": 5}},
    }
    checkout.run(
        "new/figures/paper/mine-losses.png",
        output="new",
        only_experiments="mine",
        only_recipes="paper",
        experiments={"mine": entry},
    )
    losses = pd.read_csv(checkout.work / "new/mine/paper/losses.csv")
    assert losses.groupby("set")["inside"].mean().to_dict() == {"shifted": 0, "test": 1}
