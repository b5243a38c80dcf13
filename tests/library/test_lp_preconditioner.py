import json
import re
from pathlib import Path

import jax
import numpy as np
import pytest

import drl2o
from drl2o import InputError, Schedule
from drl2o.problems import lp_preconditioner


def dispatch(count, seed):
    """Twelve generators in MW and dollars, whose load and wind vary, on thirty lines."""
    grid, hours = np.random.default_rng(0), np.random.default_rng(seed)
    load, upper = (
        hours.uniform(1200, 2000, (count, 1)),
        np.tile(grid.uniform(150, 400, 12), (count, 1)),
    )
    upper[:, :2] *= hours.uniform(0.3, 1, (count, 2))
    G = grid.normal(0, 0.2, (30, 12))
    h = G.mean(1) * load + np.where(np.arange(30) < 4, 40, 900)
    c = grid.uniform(10, 90, 12)
    return {"c": c, "A": np.ones((1, 12)), "b": load, "G": G, "h": h, "lower": 0, "upper": upper}


@pytest.fixture(scope="module")
def family():
    return drl2o.make_problem("lp", dispatch(60, 1))


@pytest.fixture(scope="module")
def new():
    return drl2o.make_problem("lp", dispatch(16, 2))


@pytest.fixture(scope="module")
def schedule(family, tmp_path_factory):
    path = tmp_path_factory.mktemp("lp") / "steps.csv"
    drl2o.learn(family, 3, method="l2o", steps=30, progress=False).save(path)
    return path


def test_learning_to_a_tolerance_saves_iterations_and_keeps_the_answers(family, new):
    learned = drl2o.learn(family, tolerance=1e-6, steps=10, progress=False)
    plain, found = drl2o.solve(new, tolerance=1e-6), drl2o.solve(new, learned)
    assert found.converged.all() and found.iterations.mean() < 0.8 * plain.iterations.mean()
    np.testing.assert_allclose(found.x @ new["c"][0], new["f_star"], rtol=1e-4)


def test_the_loop_in_the_docs_is_what_run_and_evaluate_do(schedule, new):
    page = (Path(__file__).parents[2] / "docs/lp.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    rows = np.loadtxt(schedule, delimiter=",", skiprows=1)
    P = json.loads(schedule.with_suffix(".json").read_text())["preconditioner"]
    arrays = [new[name] for name in ("c", "A", "b", "G", "h", "lower", "upper")]
    ends = [names["pdhg"](rows, P, *instance) for instance in zip(*arrays, strict=True)]
    x, u = map(np.array, zip(*ends, strict=True))
    points = drl2o.run("lp", dispatch(16, 2), Schedule.load(schedule))
    same = np.isclose(np.c_[x, u], np.c_[points.x, points.u]).all(axis=1)
    assert same.mean() > 0.8  # the guard may replace a few
    frame = drl2o.evaluate(new, Schedule.load(schedule), metric="distance")
    np.testing.assert_allclose(frame.loss, (((x - new["x_star"]) / P["x_scale"]) ** 2).sum(1))


def test_run_makes_progress_in_the_users_units(schedule, new):
    x = drl2o.run("lp", dispatch(16, 2), Schedule.load(schedule), steps=300).x
    assert np.median(np.abs(x @ new["c"][0] / new["f_star"] - 1)) < 1e-3


@pytest.mark.slow
def test_the_scaled_family_is_in_its_class(family, schedule):
    learned = Schedule.load(schedule)
    drl2o.check_conformance(family.take(slice(3)).preconditioned(learned.preconditioner), horizon=2)
    assert learned.constants["operator_norm"] <= 1.1  # with the margin


def test_a_users_start_wins(schedule, new):
    learned, optimum = Schedule.load(schedule), {"x0": new["x_star"], "u0": new["u_star"]}
    assert not drl2o.solve("lp", dispatch(16, 2) | optimum, learned).iterations.any()
    solver, vectors = drl2o.Solver("lp", dispatch(3, 5), learned), ("b", "h", "upper")
    call = jax.jit(jax.vmap(solver))
    found = call({name: new[name] for name in vectors})
    np.testing.assert_array_equal(found.iterations, drl2o.solve(new, learned).iterations)
    assert not solver({name: new[name] for name in vectors} | optimum).iterations.any()
    at_zero = drl2o.make_problem("lp", dispatch(2, 2) | {"x0": np.zeros(12)})
    scaled = at_zero.preconditioned(learned.preconditioner)
    assert not scaled["x0"].any() and scaled["u0"].any()


def test_harder_instances_get_their_own_starts(family, schedule):
    learned, few = Schedule.load(schedule).preconditioner, family.take(slice(3))
    first, second = few.preconditioned(learned).stressed(2), few.stressed(2).preconditioned(learned)
    np.testing.assert_allclose(first["own_radius"], second["own_radius"])


@pytest.mark.parametrize("count", [6, 15, 80])
def test_the_start_cannot_memorise_its_training_set(count):
    rng = np.random.default_rng(count)
    vectors, noise = rng.standard_cauchy((count, 200)), rng.normal(size=(count, 500))
    P = lp_preconditioner._regression(vectors, noise)
    starts = P["start"] + (vectors - P["feature_mean"]) @ P["directions"] @ P["response"]
    assert (np.linalg.norm(starts - noise, axis=1) > 0.7 * np.linalg.norm(noise, axis=1)).all()


def test_a_stated_class_keeps_its_units_for_a_horizon(case):
    learned = drl2o.learn(case("lp"), 1, method="l2o", steps=2, progress=False)
    assert not learned.preconditioner and learned.constants == case("lp").named_constants()


def test_a_preconditioner_that_does_not_fit_is_refused(schedule, case, new, image):
    learned = Schedule.load(schedule)
    for use in (drl2o.solve, drl2o.evaluate, drl2o.certify):
        with pytest.raises(InputError, match="12 variables and 31 rows, and these have 14 and 11"):
            use(case("lp"), learned)
    with pytest.raises(InputError, match="cannot take"):
        drl2o.evaluate(image, learned)
    P = dict(learned.preconditioner)
    for name, value in {"u_size": -P["u_size"], "response": P["response"].T, "extra": [1]}.items():
        with pytest.raises(InputError, match="preconditioner"):
            new.preconditioned(P | {name: value})
