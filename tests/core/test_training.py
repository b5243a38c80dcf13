"""The training loop, its checkpoints, and selection."""

import numpy as np
import pytest
from reference import small_problem

from drl2o.algorithms import get_algorithm
from drl2o.conic import solver
from drl2o.errors import InputError, SolverError
from drl2o.learning import checkpoint, training
from drl2o.learning.recipes import PAPER, TUNED
from drl2o.learning.runs import Run
from drl2o.learning.selection import select
from drl2o.learning.task import prepare
from drl2o.learning.training import train
from drl2o.pep.risks import Empirical, Robust, WorstCase, get_risk
from drl2o.problems import get_problem

DESCENT = get_algorithm("gradient_descent")
SHORT = TUNED.updated(steps=12, batch_size=4, clusters=None, validate_every=4)


def trained(recipe=SHORT, method="dr-l2o", problem=None, **options):
    problem = problem or small_problem("quadratic")
    risk = get_risk(method).at(0.01, recipe.clusters)
    return train(prepare(problem, problem, DESCENT, recipe), risk, 3, progress=False, **options)


@pytest.mark.parametrize("method", ["l2o", "dr-l2o", "opt-pep"])
def test_each_method_lowers_its_own_risk_and_records_every_step(method):
    (run,) = trained(SHORT.updated(starts=["flat"], steps=40), method)
    assert run.history["loss"][-1] < 0.9 * run.history["loss"][0]
    assert (run.history["status"] == 0).all() and (run.history["seconds"] > 0).all()
    assert np.isfinite(run.history["gradient_norm"]).all()
    assert np.isfinite(run.history["validation_loss"]).sum() == 11


def test_alista_learns_by_l2o_only():
    problem, alista = small_problem("lasso"), get_algorithm("alista")
    task = prepare(problem, problem, alista, SHORT.updated(starts=["flat"], steps=40))
    (run,) = train(task, Empirical(), 3, progress=False)
    assert run.score < 0.8 * run.history["validation_loss"][0]
    W = alista.prepare(problem).shared["W"]
    np.testing.assert_allclose((W * problem["A"][0]).sum(0), (problem["A"][0] ** 2).sum(0))
    with pytest.raises(InputError, match="no PEP"):
        train(task, WorstCase(), 3, progress=False)


@pytest.mark.parametrize("method", ["dr-l2o", "opt-pep"])
def test_runs_that_share_their_solves_end_as_they_would_alone(method):
    grid = PAPER.updated(steps=12, batch_size=4, weight_decays=(0, 1e-5, 30))
    runs = trained(grid, method)
    assert runs[1].history["iterations"].sum() < runs[0].history["iterations"].sum() / 2
    for run in runs:
        (alone,) = trained(grid.updated(weight_decays=[run.weight_decay]), method)
        np.testing.assert_allclose(run.history["loss"], alone.history["loss"], rtol=2e-3)
        np.testing.assert_allclose(run.schedule, alone.schedule, rtol=1e-3)


@pytest.mark.slow
def test_a_batched_grid_gives_the_runs_of_a_sequential_one(monkeypatch):
    grid = PAPER.updated(steps=12, batch_size=4, learning_rates=(1e-3, 3e-3), weight_decays=(0, 1))
    apart = trained(grid)
    monkeypatch.setattr(solver, "has_accelerator", lambda: True)
    together = trained(grid, batched=True)
    assert len({run.schedule.tobytes() for run in together}) == 4
    for one, other in zip(together, apart, strict=True):
        assert one[1:5] == other[1:5]
        np.testing.assert_allclose(one.schedule, other.schedule, rtol=1e-3)


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """The checkpoint of a job that was stopped in its second run, and a list of later steps."""
    monkeypatch.setattr(checkpoint, "INTERVAL", 0.0)
    path, steps, advance = tmp_path / "checkpoint", [], training._Trainer.advance

    def counted(job, group):
        if len(steps) == 17 and path.exists() and not stopped:
            stopped.append(True)
            raise KeyboardInterrupt
        steps.append(group.step)
        advance(job, group)

    stopped = []
    monkeypatch.setattr(training._Trainer, "advance", counted)
    with pytest.raises(KeyboardInterrupt):
        trained(checkpoint=path)
    steps.clear()
    return path, steps


def test_a_resumed_job_equals_an_unbroken_one(interrupted):
    path, steps = interrupted
    resumed = trained(checkpoint=path)
    assert steps == list(range(5, 12))
    for one, other in zip(resumed, trained(), strict=True):
        np.testing.assert_array_equal(one.schedule, other.schedule)
        np.testing.assert_array_equal(one.history["loss"], other.history["loss"])


@pytest.mark.parametrize("change", ["setting", "data", "damage"])
def test_another_or_a_damaged_checkpoint_is_not_used(interrupted, change):
    path, steps = interrupted
    if change == "damage":
        path.write_bytes(path.read_bytes()[:500])
    problem = small_problem("quadratic").take([3, 2, 1, 0]) if change == "data" else None
    trained(SHORT.updated(clip=2 if change == "setting" else 1), problem=problem, checkpoint=path)
    assert len(steps) == 24


def test_training_stops_when_steps_have_no_gradient():
    problem = small_problem("quadratic")
    problem = problem.with_constants(problem.constants._replace(L=1e-150, mu=0.0))
    with pytest.raises(SolverError, match="6 steps had no gradient"):
        trained(method="l2o", problem=problem)


@pytest.mark.parametrize(("stress", "chosen"), [(None, 0), (3.0, 3)])
def test_selection_on_real_losses(stress, chosen):
    """One step h leaves (1 − h)²/2 of x²/2, and the stress makes the curvature 1.2."""
    problem = get_problem("quadratic").from_arrays({"Q": [[1.0]], "x0": [[1.0], [-1.0]]})
    task = prepare(problem, problem, DESCENT, TUNED)
    steps = [(0.1, 0.95), (0.2, 0.75), (0.3, 0.5), (0.3, 0.747), (0.4, 0.74)]  # by radius
    runs = [Run(np.array([[step]]), epsilon, 0.1, 0.0, 0, 1.0, {}) for epsilon, step in steps]
    run, frame = select(task, Robust, runs, stress and problem.stressed(stress))
    assert run is runs[chosen]
    assert frame["selected"].sum() == 1 and frame["best_for_epsilon"].sum() == 4
    np.testing.assert_allclose(frame["validation_loss"], [(1 - h) ** 2 / 2 for _, h in steps])
