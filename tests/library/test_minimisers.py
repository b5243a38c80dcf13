"""The reference solutions of LASSO, quadratics and plug-ins are right in any units, or refused."""

import runpy
from pathlib import Path

import cvxpy as cp
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog, lsq_linear
from sklearn import linear_model

from drl2o import InputError
from drl2o.algorithms import get_algorithm
from drl2o.pep.lifting import Lifting
from drl2o.problems.arrays import Spec
from drl2o.problems.lasso import Lasso
from drl2o.problems.minimisation import CompositeProblem, SmoothProblem
from drl2o.problems.quadratic import Quadratic
from drl2o.solving import evaluation

Logistic = runpy.run_path(str(Path(__file__).parents[2] / "examples/logistic_regression.py"))[
    "PROBLEM"
]
seeded = settings(derandomize=True, deadline=None, max_examples=25)
seeds, powers = st.integers(0, 10**6), st.sampled_from([0, 3, 6, 10])


class Boxed(CompositeProblem):
    """Least squares plus a constant, on a box that the default start lies outside."""

    arrays = {"A": Spec("mn"), "b": Spec("m"), "low": Spec("n"), "high": Spec("n"), "c": Spec("")}

    def objective(self, instance, x):
        return jnp.sum((instance["A"] @ x - instance["b"]) ** 2) / 2 + instance["c"]

    def regulariser(self, instance, x):
        return jnp.where(((x >= instance["low"]) & (x <= instance["high"])).all(), 0.0, jnp.inf)

    def proximal(self, instance, v, step):
        return jnp.clip(v, instance["low"], instance["high"])

    def curvature(self):
        return np.linalg.norm(self["A"], 2, axis=(1, 2)) ** 2, 0.0


class Huber(SmoothProblem):
    arrays = {"A": Spec("mn"), "b": Spec("m"), "c": Spec("")}
    curvature = Boxed.curvature

    def objective(self, instance, x):
        r = jnp.abs(instance["A"] @ x - instance["b"])
        return jnp.sum(jnp.where(r < 1, r**2 / 2, r - 0.5)) + instance["c"]


class ShiftedLogistic(Logistic):
    arrays = Logistic.arrays | {"c": Spec("")}

    def objective(self, instance, w):
        return super().objective(instance, w) + instance["c"]


def regression(seed, m=30, n=4, count=None):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(m, n))
    return A, A.sum(axis=1) + rng.normal(size=(count, m) if count else m)


def labelled(seed):
    X, score = regression(seed, 60)
    return X, np.sign(score) * np.where(np.arange(60) % 5, 1, -1)


def box(seed, count=None):
    A, b = regression(seed, count=count)
    return {"A": A, "b": b, "low": np.full(4, 0.1), "high": [0.7, 0.9, 3, 3], "c": 0.0}


def assert_same_runs(problem, reference, tolerance):
    lifting = Lifting(get_algorithm(problem.algorithm))
    schedule = lifting.algorithm.standard(reference.constants, 2) * 0.6
    for run in (evaluation.losses, evaluation.lifts):
        found, expected = (run(lifting, p, schedule) for p in (problem, reference))
        np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())
    return lifting, schedule


@pytest.mark.parametrize("unit", [1e6, 1e10])
def test_lasso_with_one_large_column(unit):
    A, _ = regression(0)
    problem = Lasso.from_arrays({"A": A * [unit, 1, 1, 1], "b": A.sum(axis=1), "lam": 0.01})
    assert problem["f_star"][0] == pytest.approx(0.03, abs=1e-5)


@pytest.mark.parametrize("lam", [1e-10, 1e-14])
def test_lasso_with_a_tiny_penalty_is_basis_pursuit(lam):
    A, b = regression(0, 30, 60)
    least = linprog(np.ones(120), A_eq=np.hstack([A, -A]), b_eq=b).fun
    found = Lasso.from_arrays({"A": A, "b": b, "lam": lam})["f_star"][0]
    assert found / lam == pytest.approx(least, rel=1e-7)


def test_lasso_without_a_penalty_takes_the_nearest_minimiser():
    A, b = regression(0, 30, 60)
    problem = Lasso.from_arrays({"A": A, "b": b, "lam": 0})
    np.testing.assert_allclose(problem["x_star"][0], np.linalg.pinv(A) @ b, atol=1e-9)


@seeded
@given(seeds, st.sampled_from([4, 60]), st.sampled_from([1e-3, 1.0, 1e3]))
def test_lasso_matches_scikit_learn_despite_repeated_and_zero_columns(seed, n, lam):
    A, b = regression(seed, 30, n)
    x = linear_model.LassoLars(lam / 30, fit_intercept=False).fit(A, b).coef_
    more = np.column_stack([A, A[:, 0], -A[:, 1], np.zeros(30)])
    found = Lasso.from_arrays({"A": more, "b": b, "lam": lam})["f_star"][0]
    optimum = np.sum((A @ x - b) ** 2) / 2 + lam * np.abs(x).sum()
    assert optimum * (1 - 1e-4) <= found <= optimum * (1 + 1e-9)


@seeded
@given(seeds, st.sampled_from([4, 60]), powers, st.sampled_from([-1, 1]))
def test_lasso_in_any_column_units_is_no_worse_than_clarabel(seed, n, power, sign):
    A, b = regression(seed, 30, n)
    unit = 10 ** (sign * np.random.default_rng(seed).uniform(0, power, n))
    y = cp.Variable(n)
    model = cp.Problem(cp.Minimize(cp.sum_squares(A @ y - b) / 2 + 0.1 / unit @ cp.abs(y)))
    model.solve(cp.CLARABEL)
    found = Lasso.from_arrays({"A": A * unit, "b": b, "lam": 0.1})["f_star"][0]
    assert found <= model.objective.value * (1 + 1e-8)


@pytest.mark.parametrize(("rotated", "tolerance"), [(False, 1e-9), (True, 1e-5)])
def test_a_huge_residual_changes_no_lasso_run(rotated, tolerance):
    A, b = regression(1, 8, 12, count=3)
    turn = np.linalg.qr(regression(2, 9, 9)[0])[0] if rotated else np.eye(9)
    padded = {"A": turn @ np.vstack([A, np.zeros(12)]), "b": np.c_[b, np.full(3, 1e9)] @ turn.T}
    problems = (Lasso.from_arrays(data | {"lam": 0.5}) for data in (padded, {"A": A, "b": b}))
    assert_same_runs(*problems, tolerance)


def test_a_subclass_of_lasso_is_solved_for_its_own_objective():
    class ElasticNet(Lasso):
        def objective(self, instance, x):
            return super().objective(instance, x) + x @ x / 2

        def curvature(self):
            return super().curvature()[0] + 1, 0.0

    A, b = regression(0, 8, 12)
    stacked = {"A": np.vstack([A, np.eye(12)]), "b": np.pad(b, (0, 12)), "lam": 0.5}
    net = ElasticNet.from_arrays({"A": A, "b": b, "lam": 0.5})
    assert_same_runs(net, Lasso.from_arrays(stacked), 1e-8)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("power", [0, 10])
@pytest.mark.parametrize("last", [0.0, -1e-3])
def test_an_unbounded_quadratic_is_refused(rotated, power, last):
    turn = np.linalg.qr(regression(0, 3, 3)[0])[0] if rotated else np.eye(3)
    turn = np.array([[10.0**power], [1], [1]]) * turn
    Q, b = turn @ np.diag([1, 1e-5, last]) @ turn.T, turn @ [1, 1, 0.05]
    with pytest.raises(InputError, match="indefinite" if last else "unbounded"):
        Quadratic.from_arrays({"Q": Q, "b": b, "x0": np.zeros(3)})


@seeded
@given(seeds)
def test_a_singular_q_in_float32_has_the_radius_of_float64(seed):
    M, y = regression(seed, 19, 20)
    radii = [
        Quadratic.from_arrays({"Q": m.T @ m, "b": m.T @ (m @ x), "x0": 0 * x}).constants.radius
        for m, x in ((M.astype(t), np.resize(y, 20).astype(t)) for t in (np.float32, float))
    ]
    assert radii[0] == pytest.approx(radii[1], rel=1e-2)


@seeded
@given(seeds, powers, st.sampled_from([5, 30]))
def test_a_quadratic_keeps_its_minimum_in_any_units(seed, power, rows):
    (M, y), rng = regression(seed, rows, 8), np.random.default_rng(seed)
    unit, x0 = 10 ** rng.uniform(0, power, 8), rng.normal(size=8)
    x = np.linalg.lstsq(M, y)[0]
    scaled = M * unit
    problem = Quadratic.from_arrays({"Q": scaled.T @ scaled, "b": y @ scaled, "x0": x0 / unit})
    assert problem["f_star"][0] == pytest.approx(-y @ M @ x / 2, rel=1e-8)
    np.testing.assert_allclose(scaled @ problem["x_star"][0], M @ x, atol=1e-7)
    gap = problem["spectrum"][0] @ problem["offset"][0] ** 2
    assert gap == pytest.approx(np.sum((M @ (x0 - x)) ** 2), rel=1e-7)


@seeded
@given(seeds, st.integers(-10, 10), st.sampled_from([0.0, 1e10]))
def test_logistic_regression_with_a_feature_in_other_units(seed, power, constant):
    X, y = labelled(seed)
    w = linear_model.LogisticRegression(alpha=0, fit_intercept=False, tol=1e-10).fit(X, y).coef_
    unit = np.array([10.0**power, 1, 1, 1])
    problem = ShiftedLogistic.from_arrays({"X": X * unit, "y": y, "ridge": 0, "c": constant})
    np.testing.assert_allclose(problem["x_star"] * unit, w, atol=1e-5)


@settings(seeded, max_examples=10)
@given(seeds, st.integers(-10, 10))
def test_a_loss_with_flat_parts_in_other_units(seed, power):
    A, b = regression(seed)
    found, expected = (
        Huber.from_arrays({"A": A * [unit, 1, 1, 1], "b": 30 * b, "c": 0})["f_star"]
        for unit in (10.0**power, 1)
    )
    assert found == pytest.approx(expected, rel=1e-8)


@settings(seeded, max_examples=8)
@given(seeds, st.sampled_from([-10, -5, 0, 1, 5, 10]))
def test_a_composite_plug_in_gets_its_optimum_or_a_refusal(seed, power):
    data, unit = box(seed), np.array([1, 1, 1, 10.0**power])
    optimum = lsq_linear(data["A"], data["b"], (data["low"], data["high"]), "bvls").cost
    data |= {"A": data["A"] * unit, "low": data["low"] / unit, "high": data["high"] / unit}
    try:
        assert Boxed.from_arrays(data)["f_star"][0] == pytest.approx(optimum, rel=1e-8)
    except InputError as error:
        assert abs(power) > 1 and "no minimiser was found" in str(error)


def test_a_start_outside_the_box_has_finite_losses():
    data = box(0, count=50)
    problem, step = Boxed.from_arrays(data), 1e-3
    x = np.clip(step * data["b"] @ data["A"], data["low"], data["high"])
    expected = np.sum((x @ data["A"].T - data["b"]) ** 2, axis=1) / 2 - problem["f_star"]
    losses = evaluation.losses(Lifting(get_algorithm("ista")), problem, [[step]])
    np.testing.assert_allclose(losses, expected)


def test_a_regulariser_that_rejects_its_own_proximal_points_is_named():
    class Strict(Boxed):
        def regulariser(self, instance, x):
            return jnp.where((x < instance["high"]).all(), 0.0, jnp.inf)

    with pytest.raises(InputError, match="'regulariser' is infinite"):
        Strict.from_arrays(box(0))


@pytest.mark.parametrize("kind", [Boxed, ShiftedLogistic])
def test_a_constant_changes_no_run_of_a_plug_in(kind):
    data = box(0) if kind is Boxed else dict(zip("Xy", labelled(0), strict=True), ridge=0.01)
    shifted, plain = (kind.from_arrays(data | {"c": c}) for c in (1e18, 0.0))
    assert not plain.has("integrated")
    lifting, schedule = assert_same_runs(shifted, plain, 1e-8)
    slope = jax.jit(jax.grad(lambda s, p: lifting.losses(p, s).sum()))
    np.testing.assert_allclose(slope(schedule, shifted), slope(schedule, plain), rtol=1e-7)


def test_a_constant_that_integration_cannot_undo_is_refused():
    A, b = regression(0)
    with pytest.raises(InputError, match="large constant in 'objective'"):
        Huber.from_arrays({"A": A, "b": 30 * b, "c": 1e18})


@pytest.mark.parametrize("offset", [1e3, 1e8, 1e10])
def test_nearly_parallel_features_get_the_optimum_or_a_refusal(offset):
    X, y = labelled(0)
    X[:, 3] = 1
    data = {"X": X, "y": y, "ridge": 0, "c": 0}
    optimum = ShiftedLogistic.from_arrays(data)["f_star"]
    try:
        moved = ShiftedLogistic.from_arrays(data | {"X": X + [offset, 0, 0, 0]})
        assert moved["f_star"] == pytest.approx(optimum, rel=1e-6)
    except InputError as error:
        assert offset > 1e3 and "no minimiser was found" in str(error)


def test_separable_labels_have_no_minimiser():
    X, _ = labelled(0)
    with pytest.raises(InputError, match="no minimiser was found"):
        ShiftedLogistic.from_arrays({"X": X, "y": np.sign(X[:, 0]), "ridge": 0, "c": 0})


def test_a_start_that_is_optimal_is_accepted():
    X, y = (part[:30] for part in labelled(0))
    data = {"X": np.r_[X, X], "y": np.r_[y, -y], "ridge": 0.1, "c": 0}
    np.testing.assert_allclose(ShiftedLogistic.from_arrays(data)["x_star"], 0, atol=1e-12)


def test_a_residual_whose_rounding_hides_the_lasso_solution_is_refused():
    with pytest.raises(InputError, match="b is far from its range"):
        Lasso.from_arrays({"A": [[1.0], [1.0]], "b": [1e15 + 2, -1e15], "lam": 0.5})
