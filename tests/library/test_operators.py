"""LASSO with a sparse, complex or functional A, and x in any shape, in plug-ins too."""

import runpy
from pathlib import Path

import cvxpy as cp
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import drl2o
from drl2o import InputError
from drl2o.certificates.overlap import fingerprints
from drl2o.pep.lifting import Lifting
from drl2o.problems.arrays import Spec
from drl2o.problems.flat import flat, shaped
from drl2o.problems.lasso import Lasso
from drl2o.problems.minimisation import CompositeProblem, SmoothProblem
from drl2o.solving import evaluation

seeded = settings(derandomize=True, deadline=None, max_examples=20)
seeds = st.integers(0, 10**6)
EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "deblurring.py"))
STEPS = drl2o.Schedule("fista", [[0.02, 0.0], [0.05, 0.3]])


def random(rng, shape, is_complex=False):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


def family(is_complex=False, count=3, seed=0):
    rng = np.random.default_rng(0)
    A = random(rng, (8, 12), is_complex) * (rng.random((8, 12)) < 0.6) / 2
    b = random(np.random.default_rng([seed, 1]), (count, 8), is_complex)
    return {"A": A, "b": b, "lam": 0.4}


def entries(A):
    A = sparse.coo_array(A)
    return {"A": None, "A_data": A.data, "A_row": A.row, "A_col": A.col}


FORMS = {
    "dense": lambda A: {},
    "sparse": lambda A: {"A": sparse.csc_array(A)},
    "entries": entries,
    "function": lambda A: {"A": lambda x: A @ x.ravel()},
    "pair": lambda A: {"A": (lambda x: A @ x.ravel(), lambda y: (y @ A.conj()).reshape(3, 4))},
    "scipy": lambda A: {"A": aslinearoperator(A)},
}


def in_form(form, data):
    return data | FORMS[form](data["A"]) | {"x_shape": (3, 4)}


def clarabel(A, b, lam):
    x = cp.Variable(A.shape[1], complex=np.iscomplexobj(b))
    model = cp.Problem(cp.Minimize(cp.sum_squares(A @ x - b) / 2 + lam * cp.sum(cp.abs(x))))
    model.solve(cp.CLARABEL)
    return x.value, model.value


def two_steps(A, b, lam):
    def ista(x, step):
        v = x - step * (x @ A.T - b) @ A.conj()
        return np.sign(v) * np.maximum(np.abs(v) - step * lam, 0)

    return ista(ista(np.zeros((len(b), A.shape[1])), 0.05), 0.1)


@pytest.mark.parametrize(
    ("form", "is_complex"),
    [(form, False) for form in ("dense", "entries", "function")]
    + [(form, True) for form in ("dense", "sparse", "pair")],
)
def test_every_form_of_a_gives_the_same_answers(form, is_complex):
    plain = family(is_complex)
    data, (A, b, lam) = in_form(form, plain), plain.values()
    x, optimum = map(np.array, zip(*(clarabel(A, row, lam) for row in b), strict=True))
    problem, found = drl2o.make_problem("lasso", data), drl2o.solve("lasso", data, tolerance=1e-9)
    np.testing.assert_allclose(problem["f_star"], optimum, rtol=1e-7)
    for answer in (problem["x_star"], found.x):
        assert answer.dtype == b.dtype
        np.testing.assert_allclose(answer, x.reshape(3, 3, 4), atol=1e-3)
    assert 1 - 1e-13 <= problem.constants.L / np.linalg.norm(A, 2) ** 2 <= 1.0102

    schedule, end = drl2o.Schedule("ista", [0.05, 0.1]), two_steps(A, b, lam)
    np.testing.assert_allclose(drl2o.run("lasso", data, schedule).x, end.reshape(3, 3, 4))
    value = np.sum(np.abs(end @ A.T - b) ** 2, axis=1) / 2 + lam * np.abs(end).sum(axis=1)
    losses = evaluation.losses(Lifting(schedule.algorithm), problem, schedule.values)
    np.testing.assert_allclose(losses, value - optimum, rtol=1e-6)


@pytest.fixture(scope="module")
def on_the_host():
    """The form that asks the most: complex, shaped, and outside JAX."""
    data = in_form("scipy", family(True, count=12))
    return data, drl2o.make_problem("lasso", data)


@pytest.mark.slow
def test_an_operator_conforms(on_the_host):
    data, problem = on_the_host
    optimum = clarabel(family(True)["A"], data["b"][0], data["lam"])[1]
    assert problem["f_star"][0] == pytest.approx(optimum, rel=1e-7)
    drl2o.check_conformance(problem.take(slice(3)), horizon=2)


def test_an_operator_is_learned_evaluated_and_calibrated(on_the_host):
    data, problem = on_the_host
    schedule = drl2o.learn(problem, 2, method="l2o", steps=15, starts=["flat"], progress=False)
    fresh = drl2o.make_problem("lasso", data | {"b": 0.8 * family(True, 12, seed=1)["b"]})
    losses = drl2o.evaluate(fresh, schedule)
    assert losses["loss"].mean() < losses["constant"].mean()
    bounds = drl2o.certify(problem, schedule, calibration=fresh, quantile=0.5)
    assert bounds.empirical < bounds.worst_case < np.inf
    assert np.median(losses["loss"]) <= bounds.guarantee.bound <= losses["loss"].max() * (1 + 1e-9)
    with pytest.raises(InputError, match="calibration needs new ones"):
        drl2o.certify(problem, schedule, calibration=problem.take([3]))


def test_a_solver_under_jit_and_vmap(on_the_host):
    data, problem = on_the_host
    solver = drl2o.Solver("lasso", data | {"b": np.zeros(8)}, STEPS)
    found = jax.jit(jax.vmap(lambda b: solver(b=b)))(data["b"])
    assert found.converged.all() and found.x.shape == (12, 3, 4)
    np.testing.assert_allclose(found.x, problem["x_star"], atol=1e-4)
    assert solver(b=data["b"][0], x0=found.x[0]).iterations == 0


def test_a_solver_refuses_another_type_or_pattern():
    data = in_form("entries", family())
    solver = drl2o.Solver("lasso", data)
    with pytest.raises(InputError, match="'b' is complex, but it was real"):
        solver(b=1j * data["b"])
    with pytest.raises(InputError, match="'A_row' places"):
        solver(A_row=data["A_row"])


def test_each_instance_may_have_its_own_sparse_matrix_in_a_file(tmp_path):
    data = family(count=2)
    both = np.array([data["A"], np.triu(data["A"]) * 3])
    listed = Lasso.unsolved(data | {"A": [*map(sparse.csr_array, both)]})
    np.savez(
        tmp_path / "data.npz", **{k: listed[k] for k in ("A_data", "A_row", "A_col", "b", "lam")}
    )
    found, expected = (
        drl2o.make_problem("lasso", d) for d in (tmp_path / "data.npz", data | {"A": both})
    )
    np.testing.assert_allclose(found["f_star"], expected["f_star"], rtol=1e-8)
    np.testing.assert_allclose(found["own_L"], expected["own_L"] / 0.99)


def test_a_square_matrix_takes_images_and_least_squares_needs_no_dual_point():
    b = random(np.random.default_rng(0), (2, 3, 4))
    data = {"A": sparse.diags_array(np.arange(1.0, 13)), "x_shape": (3, 4), "b": b, "lam": 0}
    x = drl2o.make_problem("lasso", data)["x_star"]
    np.testing.assert_allclose(x * np.arange(1, 13).reshape(3, 4), b, atol=1e-8)


def test_a_numpy_function_of_a_large_image_runs_on_one_thread():
    A = (lambda x: np.asarray(x)[::-1],) * 2
    b = random(np.random.default_rng(0), (128, 128))
    x = drl2o.solve("lasso", {"A": A, "x_shape": b.shape, "b": b, "lam": 1}, tolerance=1e-12).x
    np.testing.assert_allclose(x[0, ::-1], b - b.clip(-1, 1), atol=1e-9)


def test_the_gradient_of_a_large_wavelet_transform_compiles_correctly():
    data = {"A": EXAMPLE["synthesis"], "x_shape": (256, 256), "b": np.ones((4, 256, 256)), "lam": 1}
    np.testing.assert_allclose(Lasso.unsolved(data).curvature()[0], 1 / 0.99)


def test_a_function_whose_closure_changed_is_compiled_again():
    def A(x):
        return gain * x

    for gain in (1.0, 2.0):
        found = drl2o.solve("lasso", {"A": A, "x_shape": 1, "b": [3], "lam": 1}, tolerance=1e-12)
        assert found.x.item() == pytest.approx((3 * gain - 1) / gain**2)


def test_fingerprints_see_imaginary_parts_but_not_the_order_of_entries():
    def of(**changes):
        return fingerprints(Lasso.unsolved(data | changes))

    data = family(True)
    assert not set(of()) & set(of(b=data["b"].conj()))
    assert of(A=sparse.csr_array(data["A"])) == of(A=sparse.csc_array(data["A"]))
    assert not set(of(A=sparse.csr_array(data["A"]))) & set(of(A=sparse.csr_array(data["A"][::-1])))


M = family()["A"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": lambda x: M @ x + 1e-3}, "not linear"),
        ({"A": lambda x: M @ jnp.abs(x)}, "not linear"),
        ({"A": lambda x: jnp.clip(M @ x, -255, 255)}, "not linear"),
        ({"A": lambda x: (M @ x).astype(np.float32)}, "double precision"),
        ({"A": lambda x: M @ x.real, "b": np.ones(8, complex)}, "not linear over complex"),
        ({"A": (lambda x: M @ x, lambda y: 1.000001 * y @ M)}, "adjoint of 'A' is wrong"),
        ({"A": (lambda x: 1j * M @ x, lambda y: 1j * y @ M)}, "adjoint of 'A' is wrong"),
        ({"A": (lambda x: M @ x, lambda y: y)}, r"returns float64 of shape \(8,\)"),
        ({"A": lambda x: M @ np.asarray(x)}, r"give the pair \(function, adjoint\)"),
        ({"A": [jnp.negative] * 3}, "one function"),
        ({"A": lambda x: M @ x, "x_shape": None}, "give 'x_shape'"),
        ({"A": lambda x: M @ x, "x_shape": 5}, r"'A' fails on float64 of shape \(5,\)"),
        ({"A": lambda x: M @ x, "b": np.ones(7)}, r"'b' has shape \(7,\), but 'A' needs \(8,\)"),
        ({"x_shape": (5, 2)}, "12 columns"),
        ({"x_shape": (1.5, 8)}, "positive whole numbers"),
        ({"x_shape": (3, 4), "x0": np.ones((4, 3))}, "'x0' has shape"),
        ({"lam": 1j}, "not real numbers"),
        ({"A": None}, "'A' is missing"),
        (entries(M) | {"A": M}, "given twice"),
        (entries(M) | {"A_col": None}, "'A_col' is missing"),
        (entries(M) | {"x_shape": 11}, "'A_col' holds 11"),
    ],
)
def test_bad_operators(changes, message):
    with pytest.raises(InputError, match=message):
        Lasso.unsolved(family() | {"x_shape": 12} | changes)


def test_a_gap_that_rounding_keeps_open_is_refused():
    with pytest.raises(InputError, match="no minimiser was verified"):
        drl2o.make_problem(
            "lasso", {"A": sparse.csr_array(M[:, :3]), "b": np.ones(8), "lam": 1e-14}
        )


@pytest.mark.parametrize(("form", "is_complex"), [("sparse", 0), ("function", 0), ("dense", 1)])
def test_alista_needs_a_dense_real_matrix(form, is_complex):
    with pytest.raises(InputError, match="real data and a dense A"):
        drl2o.run("lasso", in_form(form, family(is_complex)), drl2o.Schedule("alista", [[1, 1]]))


@seeded
@given(seeds, st.lists(st.integers(1, 4), max_size=3), st.booleans())
def test_flattening_keeps_inner_products_and_is_undone(seed, shape, is_complex):
    x, y = pair = random(np.random.default_rng(seed), (2, *shape), is_complex)
    assert flat(x) @ flat(y) == pytest.approx(np.vdot(x, y).real)
    np.testing.assert_array_equal(shaped(flat(pair, 1), x), pair)


@seeded
@given(seeds, st.sampled_from([0, 1e-9, 1e-2, 1]), st.sampled_from([-60, 0, 60]), st.booleans())
def test_the_norm_is_bounded_from_above_whatever_the_spectrum(seed, spread, power, spike):
    rng = np.random.default_rng(seed)
    diagonal = 10.0**power * (1 - spread * rng.random(3000))
    diagonal[rng.integers(3000)] *= 1 + 0.006 * spike
    data = {"A": sparse.diags_array(diagonal), "b": np.ones(3000), "lam": 1}
    assert 1 <= Lasso.unsolved(data).curvature()[0].item() / diagonal.max() ** 2 <= 1.0102


@seeded
@given(seeds, st.integers(1, 6), st.integers(1, 6), st.booleans())
def test_the_curvature_of_a_dense_matrix_is_its_squared_norm(seed, m, n, is_complex):
    A = random(np.random.default_rng(seed), (2, m, n), is_complex)
    L, _ = Lasso.unsolved({"A": A, "b": np.ones((2, m)), "lam": 1}).curvature()
    np.testing.assert_allclose(L, np.linalg.norm(A, 2, axis=(1, 2)) ** 2, rtol=1e-13)


@settings(seeded, max_examples=10)
@given(seeds, st.sampled_from([0.01, 0.4, 100]), st.sampled_from([1e-8, 1, 1e8]))
def test_a_gap_verifies_the_optimum_in_any_units(seed, lam, unit):
    A, b, _ = family(True, seed=seed).values()
    data = {"A": sparse.csc_array(unit * A), "x_shape": (3, 4), "b": b, "lam": unit * lam}
    found = drl2o.make_problem("lasso", data)["f_star"][0]
    assert found == pytest.approx(clarabel(A, b[0], lam)[1], rel=1e-6)


class Deblurring(CompositeProblem):
    """A two-dimensional plug-in without `curvature`: non-negative pixels under a blur of norm 1."""

    arrays = {"y": Spec("hw")}

    def objective(self, instance, x):
        blurred = 0.6 * x + 0.2 * jnp.roll(x, 1, 0) + 0.2 * jnp.roll(x, 1, 1)
        return jnp.sum((blurred - instance["y"]) ** 2) / 2

    def regulariser(self, instance, x):
        return jnp.zeros(())

    def proximal(self, instance, v, step):
        return jnp.maximum(v, 0)


class Fourier(SmoothProblem):
    """A smooth plug-in with a complex image, whose pixels come in any units."""

    arrays = {
        "y": Spec("hw", complex=True),
        "unit": Spec("hw"),
        "x0": Spec("hw", required=False, complex=True),
    }

    def objective(self, instance, x):
        misfit = jnp.fft.fft2(instance["unit"] * x, norm="ortho") - instance["y"]
        return jnp.vdot(misfit, misfit).real / 2


@pytest.mark.slow
def test_a_two_dimensional_plug_in_conforms_and_solves():
    data = {"y": random(np.random.default_rng(0), (3, 40, 30))}
    problem = drl2o.make_problem(Deblurring, data)
    assert 1 <= problem.constants.L <= 1.0102
    drl2o.check_conformance(problem, horizon=2)
    found = drl2o.solve(Deblurring, data, STEPS, tolerance=1e-10)
    np.testing.assert_allclose(found.x, problem["x_star"], atol=1e-7)
    assert found.x.shape == (3, 40, 30) and found.x.min() == 0


def test_a_large_complex_plug_in_is_solved_in_any_units():
    rng = np.random.default_rng(0)
    y, unit = random(rng, (24, 24), True), 10 ** rng.uniform(-4, 4, (24, 24))
    x = drl2o.make_problem(Fourier, {"y": y, "unit": unit})["x_star"][0]
    np.testing.assert_allclose(unit * x, np.fft.ifft2(y, norm="ortho"), atol=1e-6)


def test_a_plug_in_is_told_what_it_must_add():
    class Robust(Deblurring):
        def objective(self, instance, x):
            return jnp.sum(jnp.hypot(x - instance["y"], 100))

    class Unclear(Deblurring):
        arrays = {"y": Spec("hw"), "kernel": Spec("kl")}

    with pytest.raises(InputError, match="not quadratic.*'curvature'"):
        drl2o.solve(Robust, {"y": np.eye(2)})
    with pytest.raises(InputError, match="declare the axes of x"):
        drl2o.solve(Unclear, {"y": np.eye(2), "kernel": np.eye(2)})


@pytest.mark.slow
def test_the_deblurring_example(monkeypatch):
    monkeypatch.setitem(EXAMPLE["main"].__globals__, "LEVELS", 1)  # less to compile
    found, before, after = EXAMPLE["main"](side=32, training_side=8, count=6, steps=5)
    assert found.converged.all() and found.x.shape == (4, 32, 32) and after > before
