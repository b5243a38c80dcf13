"""The workflow and `learn` are one method, and each experiment has its own reruns."""

import re
from pathlib import Path

import numpy as np
import pytest

import drl2o
from drl2o.pipeline import sets, tables

MANUAL = Path(__file__).parents[2] / "docs" / "extending.md"
PROBLEMS = {"quadratic": "exact_quadratic", "lasso": "lasso", "inpainting": "inpainting"}
SMALL = {"epsilons": [1e-3, 3e-2], "batch_size": 4}
CHANGES = {
    "output": "stages",
    "only_experiments": [],
    "experiments": {
        name: {"horizons": [1], "methods": ["dr-l2o"], "recipes": {"tuned": SMALL}}
        for name in PROBLEMS
    },
}
TARGETS = [f"stages/{name}/seed-0/tuned/K1/selection.h5" for name in PROBLEMS]


@pytest.fixture(scope="module")
def selected(checkout):
    checkout.run(*TARGETS, **CHANGES)
    return checkout


@pytest.mark.parametrize("experiment", PROBLEMS)
def test_learn_gives_the_workflows_schedule(selected, experiment):
    folder = selected.work / "stages" / experiment / "seed-0"
    training, validation = (
        sets.load(folder / "data/training.h5", name, PROBLEMS[experiment])
        for name in ("train", "validation")
    )
    quick = SMALL | {"steps": 20, "starts": ["flat"], "copy_count": 4}
    schedule = drl2o.learn(training, 1, validation=validation, progress=False, **quick)
    rows = tables.read(folder / "tuned/K1/selection.h5", "schedules").query("selected")
    (stored,) = tables.schedules_in(rows)
    np.testing.assert_allclose(schedule.values, stored.schedule, rtol=1e-12)
    assert schedule.report["epsilon"] == stored.epsilon


@pytest.mark.parametrize("experiment", ["lasso", "inpainting"])
@pytest.mark.slow
def test_editing_a_problem_reruns_only_its_experiment(selected, experiment):
    targets = [target.replace("selection", "evaluation") for target in TARGETS]
    selected.run(*targets, **CHANGES)
    with selected.edited(f"src/drl2o/problems/{experiment}.py"):
        output = selected.run(*targets, "--dry-run", **CHANGES)
    assert set(re.findall(r"\w: stages/(\w+)/", output)) == {experiment}


def test_the_manuals_risk_is_one_file_for_learn_and_for_the_workflow(checkout):
    (code,) = [
        c for c in re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S) if "RISK" in c
    ]
    (checkout.work / "cautious.py").write_text(code)
    changes = {"output": "risk", "experiments": {"quadratic": {"methods": ["l2o", "cautious.py"]}}}
    checkout.run("risk/figures/tuned/figure7.png", **changes)
    rows = tables.read_csv(checkout.work / "risk/quadratic/tuned/schedules.csv")
    steps = dict(zip(rows["method"], rows["value"], strict=True))
    assert steps["cautious"] != steps["l2o"]

    path = checkout.work / "risk/quadratic/seed-0/data/training.h5"
    training, validation = (
        sets.load(path, name, PROBLEMS["quadratic"]) for name in ("train", "validation")
    )
    options = {"steps": 20, "batch_size": 4, "starts": ["flat"], "progress": False}
    method = str(checkout.work / "cautious.py")
    schedule = drl2o.learn(training, 1, method=method, validation=validation, **options)
    assert schedule.values.item() == pytest.approx(steps["cautious"], rel=1e-12)
    assert schedule.report["method"] == "cautious"


@pytest.mark.slow
def test_the_penalty_is_tuned_over_its_weights_and_certified_at_the_radius_of_dr_l2o(checkout):
    entry = {"methods": ["penalised", "dr-l2o"], "penalty_weights": [1e-9, 0.1]}
    changes = {"output": "rival", "experiments": {"quadratic": entry}}
    checkout.run("rival/figures/tuned/quadratic-frontier.png", "certificates", **changes)
    folder = checkout.work / "rival/quadratic/tuned"
    tried = tables.read_csv(folder / "candidates.csv").query("method == 'penalised'")
    assert tried["epsilon"].tolist() == [1e-9, 0.1] and tried["selected"].sum() == 1
    bounds = tables.read_csv(folder / "certificates.csv").set_index("method")
    assert set(bounds["radius"]) == {bounds["epsilon"]["dr-l2o"]}
    rows = tables.read_csv(folder / "radii.csv").query("method == 'penalised'")
    excess = rows["robust"] - rows["empirical"]
    assert excess.max() < 1.5 * excess.min()  # at their own weights, one would be many times more


@pytest.mark.slow
def test_the_applications_study_runs_offline_and_beats_its_rivals(checkout):
    with np.load(checkout.root / "workflow/families/dispatch-train.npz") as whole:
        for name, part in (("train", slice(0, 400, 10)), ("test", slice(5, 400, 40))):
            few = {key: whole[key][part] for key in ("b", "h", "upper")}
            np.savez(checkout.work / f"mine-{name}.npz", **dict(whole) | few)
    mine = {"mine": {"problem": "lp", "data": "mine"}}
    assert "learn_family" not in checkout.pending(output="applied")
    checkout.run("applications", output="applied", applications=mine, only_families="mine,walking")
    table = tables.read_csv(checkout.work / "applied/applications/iterations.csv")
    ours = table[table["solver"] == "with the schedule"].set_index("family")
    assert set(table.loc[~table["ours"], "solver"]) == {"OSQP", "PDLP"}
    assert (table["solved"] == table["instances"]).all() and (ours["largest_error"] < 1e-2).all()
    assert ours["over_best_rival"]["walking"] < 0.5 and ours["over_best_rival"]["mine"] < 1
    assert (checkout.work / "applied/applications/iterations.pdf").stat().st_size
