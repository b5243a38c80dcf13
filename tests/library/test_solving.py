"""`solve` converges, whatever the schedule and the data, and says how."""

import json
import re
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Lasso

import drl2o
from drl2o import cli
from drl2o.algorithms import get_algorithm
from drl2o.solving import batches

DOCS = Path(__file__).parents[2] / "docs"
quick = settings(max_examples=12, deadline=None, derandomize=True)
RNG = np.random.default_rng(0)
A = RNG.normal(size=(60, 100)) / np.sqrt(60)


def lassos(seed, count=32):
    rng = np.random.default_rng(seed)
    signals = rng.permuted(np.tile(np.repeat([1.0, -1, 0], [2, 2, 96]), (count, 1)), axis=1)
    return {"A": A, "b": signals @ A.T + 0.01 * rng.normal(size=(count, 60)), "lam": 0.1}


def duality_gap(data, x):
    A, b, lam = data["A"], data["b"], data["lam"]
    r = b - x @ A.T
    primal = np.sum(r**2, axis=1) / 2 + lam * np.abs(x).sum(axis=1)
    dual = r * np.minimum(1, lam / np.abs(r @ A).max(axis=1))[:, None]
    return 1 - np.sum(dual * (b - dual / 2), axis=1) / primal


@pytest.fixture(scope="module")
def learned():
    return drl2o.learn(drl2o.make_problem("lasso", lassos(0, 300)), tolerance=1e-6, steps=60)


def test_lasso_agrees_with_scikit_learn_and_stops_on_the_duality_gap():
    data = lassos(1)
    found = drl2o.solve("lasso", data, tolerance=1e-9)
    referee = Lasso(0.1 / 60, fit_intercept=False, tol=1e-12, max_iter=10**6).fit(A, data["b"].T)
    np.testing.assert_allclose(found.x, referee.coef_, atol=1e-6)
    np.testing.assert_allclose(found.residual, duality_gap(data, found.x), atol=1e-12)
    assert found.converged.all() and found.residual.max() <= 1e-9
    assert ((found.x == 0) == (referee.coef_ == 0)).all()


def test_learned_blocks_save_iterations_on_new_instances(learned):
    data = lassos(2, 256)
    alone, taught = (drl2o.solve("lasso", data, s, tolerance=1e-6) for s in (None, learned))
    assert len(learned.blocks) > 1 and duality_gap(data, taught.x).max() <= 1e-6
    assert taught.iterations.mean() < alone.iterations.mean()
    assert np.mean(taught.iterations <= learned.guarantee.bound) >= learned.guarantee.quantile


def test_learned_blocks_keep_their_gain_on_instances_with_a_larger_l():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(700, 100, 25)) / 10
    Q, b = X.mT @ X, rng.normal(size=(700, 25))
    past, new = ({"Q": Q[part], "b": b[part], "x0": np.zeros(25)} for part in np.s_[:600, 600:])
    schedule = drl2o.learn(drl2o.make_problem("quadratic", past), tolerance=1e-6)
    alone, alike, larger = (
        drl2o.solve("quadratic", new | {"Q": factor * new["Q"]}, steps).iterations.mean()
        for factor, steps in [(1, None), (1, schedule), (3, schedule)]
    )
    assert larger < 1.15 * alike < 0.85 * alone


@quick
@given(st.lists(st.floats(-12, 8), min_size=4, max_size=4), st.floats(-30, 30), st.floats(-30, 30))
def test_any_schedule_converges_in_any_units(powers, x_power, a_power):
    data, x, a = lassos(3), 10**x_power, 10**a_power
    data = {"A": a * A, "b": a * x * data["b"], "lam": a * a * x * data["lam"]}
    schedule = drl2o.Schedule("fista", 10.0 ** np.reshape(powers, (2, 2)))
    found, alone = drl2o.solve("lasso", data, schedule), drl2o.solve("lasso", data)
    assert found.converged.all() and duality_gap(data, found.x).max() <= 1.0001e-6
    assert alone.converged.all() and found.iterations.mean() < 1.25 * alone.iterations.mean()


@quick
@given(st.integers(0, 10**6), st.floats(0, 4), st.sampled_from([1e-3, 1, 1e3]))
def test_quadratics_converge_even_where_the_set_ups_l_is_wrong(seed, power, factor):
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    Q, (b, x0) = (basis * np.logspace(-power, 0, 6)) @ basis.T, rng.normal(size=(2, 4, 6))
    solver = drl2o.Solver("quadratic", {"Q": factor * Q, "x0": x0[0]}, tolerance=1e-7)
    found = solver(Q=Q, b=b, x0=x0)
    first, last = (np.linalg.norm(x @ Q - b, axis=1) for x in (x0, found.x))
    assert found.converged.all() and (last <= 1.001e-7 * first).all()


def test_a_diverging_block_is_undone_and_counted():
    data = lassos(4)
    alone = drl2o.solve("lasso", data)
    found = drl2o.solve("lasso", data, drl2o.Schedule("ista", [1e200] * 3))
    np.testing.assert_array_equal(found.x, alone.x)
    assert found.undone.all() and (found.iterations == alone.iterations + 3).all()
    assert (found.evaluations == alone.evaluations + 1).all()


def test_each_instance_stops_by_itself_whatever_the_batch(learned, monkeypatch):
    data = lassos(5, 300)
    data["b"][7] = 0
    whole = drl2o.solve("lasso", data, learned)
    assert whole.iterations[7] == 0 and len(set(whole.iterations)) > 3
    monkeypatch.setattr(batches, "SLAB", 32)
    sliced = drl2o.solve("lasso", data, learned)
    few = drl2o.solve("lasso", data | {"b": data["b"][280:]}, learned)
    np.testing.assert_allclose(sliced.x, whole.x, atol=1e-4)
    np.testing.assert_allclose(few.x, whole.x[280:], atol=1e-4)


def test_a_solver_takes_new_arrays_warm_starts_jit_and_vmap(learned):
    solver, b = drl2o.Solver("lasso", lassos(6, 3), learned), lassos(7, 4)["b"]
    cold = solver(b=b)
    assert (solver(b=b, x0=cold.x).iterations == 0).all()
    assert solver(b=b[0]).x.shape == (100,) and not solver(b=b, lam=99).x.any()
    for traced in (jax.jit(lambda b: solver(b=b)), jax.vmap(lambda b: solver(b=b))):
        np.testing.assert_allclose(traced(b).x, cold.x, atol=1e-4)
    moved = {"A": 2 * A, "b": b, "lam": 0.1}
    assert duality_gap(moved, solver(moved).x).max() <= 1e-6


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"c": 1}, "'c' is not among"),
        ({"b": np.ones(3)}, r"'b' has shape \(3,\)"),
        ({"b": np.full(60, np.nan)}, "NaN"),
        ({"x0": np.ones((5, 100))}, "differ in their number of instances"),
        ({"lam": -1}, "negative"),
    ],
)
def test_a_solver_names_bad_arrays(changes, message):
    with pytest.raises(drl2o.InputError, match=message):
        drl2o.Solver("lasso", lassos(6, 3))(changes)


def test_the_history_ends_in_the_result(learned):
    solver, b = drl2o.Solver("lasso", lassos(8), learned, max_iterations=500), lassos(8)["b"]
    for found in (solver(history=True), jax.jit(lambda b: solver(b=b, history=True))(b)):
        iterations, residual = found.history
        assert (iterations[:, 0] == 0).all() and (np.diff(iterations) >= 0).all()
        np.testing.assert_array_equal(iterations[:, -1], found.iterations)
        np.testing.assert_array_equal(residual[:, -1], found.residual)
        assert (residual[:, 0] > 0.01).any()


def test_a_generator_from_the_manual_is_learned_and_solved_past_64_steps(tmp_path):
    code = re.findall(r"```python\n(.*?)```", (DOCS / "extending.md").read_text(), re.S)
    (tmp_path / "mine.py").write_text(next(part for part in code if "ALGORITHM" in part))
    data = {"Q": np.diag(np.logspace(-3, 0, 4)), "x0": RNG.normal(size=(30, 4))}
    problem, path = drl2o.make_problem("quadratic", data), str(tmp_path / "mine.py")
    schedule = drl2o.learn(problem, tolerance=1e-6, algorithm=path, steps=30, block=3)
    assert drl2o.solve(problem, schedule).converged.all()
    long = drl2o.Schedule(path, np.tile([1, 0.0], (70, 1)), report={"block": 2, "tolerance": 1e-6})
    assert drl2o.solve(problem, long).converged.all()


@pytest.mark.parametrize("method", ["dr-l2o", "opt-pep"])
@pytest.mark.slow
def test_the_other_risks_learn_blocks_too(method):
    data = {"Q": np.diag(np.linspace(1, 10, 8)), "x0": RNG.normal(size=(60, 8))}
    problem = drl2o.make_problem("exact_quadratic", data)
    schedule = drl2o.learn(problem, tolerance=1e-6, method=method, steps=60)
    assert schedule.report["method"] == method and len(schedule.blocks)
    assert drl2o.solve(problem, schedule).iterations.mean() < drl2o.solve(problem).iterations.mean()


@pytest.mark.parametrize(
    "name", ["gradient_descent", "momentum", "nesterov", "ista", "fista", "alista"]
)
def test_the_manuals_numpy_loop_is_the_librarys(name, tmp_path):
    scope = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "hand-over.md").read_text(), re.S)[1], scope)
    algorithm, b, x0 = get_algorithm(name), lassos(9)["b"][0], np.zeros(100)
    schedule = drl2o.Schedule(name, RNG.uniform(0.05, 0.2, (4, len(algorithm.columns))))
    schedule.save(tmp_path / "steps.csv")
    rows = np.genfromtxt(tmp_path / "steps.csv", delimiter=",", names=True, ndmin=1)
    W, lam = A, 0.1 * (algorithm.form == "composite")
    if name == "alista":
        W = np.linalg.solve(A @ A.T, A)
        W *= np.sum(A * A, axis=0) / np.sum(W * A, axis=0)

    def prox(v, t):
        return np.sign(v) * np.maximum(np.abs(v) - t * lam, 0)

    x = scope["run_block"](name, rows, x0, lambda x: W.T @ (A @ x - b), prox)
    kind, data = "quadratic", {"Q": A.T @ A, "b": A.T @ b, "x0": x0}
    if lam:
        kind, data = "lasso", {"A": A, "b": b, "lam": lam}
    np.testing.assert_allclose(drl2o.run(kind, data, schedule).x[0], x, atol=1e-12)
    stopped = drl2o.solve(kind, data, schedule, max_iterations=4)
    np.testing.assert_allclose(stopped.x[0], x, atol=1e-6)


def test_the_commands_solve_certify_and_plot(learned, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.runtime, "configure", lambda: None)
    learned.save("s.csv")
    np.savez("old.npz", **lassos(0, 4))
    np.savez("new.npz", **lassos(10, 64))

    def command(words):
        return cli.main([*words.split(), "--problem", "lasso"]), capsys.readouterr().out

    assert command("solve new.npz --schedule s.csv --out x --history")[0] == 0
    with np.load("x") as found:
        assert duality_gap(lassos(10, 64), found["x"]).max() <= 1e-6
        assert {"iterations", "converged", "residual", "history_residual"} <= set(found)
        slowest = found["iterations"].max()
    status, printed = command("solve new.npz --max-iterations 5 --out short.npz")
    with np.load("short.npz") as found:
        assert status == 1 and f"{np.sum(~found['converged'])} unsolved" in printed
        assert found["iterations"].max() == 5
    assert command("solve new.npz --out new.npz")[0] == 1

    certify = "certify old.npz --schedule s.csv --calibration new.npz --json"
    few, enough = (json.loads(command(certify + more)[1]) for more in ("", " --quantile 0.95"))
    assert (few["iteration_budget"], few["calibration_needed"]) == (None, 299)
    assert enough["iteration_budget"] == slowest

    assert command("plot s.csv --data new.npz --out s.svg")[0] == 0
    assert all(text in Path("s.svg").read_text() for text in ("textbook fista", "Training"))
