import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from drl2o import InputError
from drl2o.algorithms import get_algorithm
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import Robust
from drl2o.problems.inpainting import Inpainting, _channel_program
from drl2o.problems.lp import LinearProgram
from drl2o.solving import evaluation
from drl2o.solving.run import run

PDHG = get_algorithm("pdhg")
build = LinearProgram.from_arrays


@pytest.mark.parametrize(
    ("data", "optimum"),
    [
        ({"c": [1, 2], "A": [[1, 1]], "b": [1], "lower": 0}, [1, 0]),
        ({"c": [1, 2], "G": -np.eye(2), "h": [1, 3]}, [-1, -3]),
        ({"c": [1, -2], "lower": [0, -np.inf], "upper": [np.inf, 3]}, [0, 3]),
        ({"c": [1, 2], "A": [], "b": [], "G": [[-1, -1]], "h": [-1], "lower": 0}, [1, 0]),
        ({"c": [1, 2], "A": [[1, 1]], "b": [1], "lower": 0, "upper": 1e30}, [1, 0]),
    ],
)
def test_absent_constraints_and_infinite_bounds(data, optimum):
    problem = build(data)
    np.testing.assert_allclose(problem["x_star"][0], optimum, atol=1e-7)
    points = run(problem, PDHG, PDHG.standard(problem.constants, 1), extra=500)
    np.testing.assert_allclose(points.x[0], optimum, atol=1e-6)


def test_unbounded():
    with pytest.raises(InputError, match="instance 1 is unbounded"):
        build({"c": [[1, 1], [1, -1]], "lower": 0})


def test_either_half_of_a_saddle_point_is_kept(arrays):
    for kept, dropped in (("x_star", "u_star"), ("u_star", "x_star")):
        data = arrays("lp", **{dropped: None})
        np.testing.assert_array_equal(build(data)[kept], data[kept])


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(-10, 10), st.integers(-10, 10), st.integers(-10, 10))
def test_optimum_follows_the_units(arrays, case, x_power, cost_power, row_power):
    x, cost, row, data = 10.0**x_power, 10.0**cost_power, 10.0**row_power, arrays("lp")
    units = {"c": cost, "A": row, "G": row, "b": row * x, "h": row * x, "lower": x, "upper": x}
    problem = build({name: unit * data[name] for name, unit in units.items()})
    np.testing.assert_allclose(problem["f_star"] / (x * cost), case("lp")["f_star"], rtol=1e-7)


def test_sparse_matches_dense(arrays):
    data = arrays("lp", x_star=None, u_star=None, radius=None)
    data["G"] = data["G"] * (np.abs(data["G"]) > 0.05)
    dense = build(data)
    thin = build(data | {name: [sparse.csr_array(m) for m in data[name]] for name in "AG"})
    assert not thin.has("A") and not thin.has("G")
    schedule = PDHG.standard(dense.constants, 3)
    frames = [evaluation.evaluate(p, PDHG, schedule).astype(float) for p in (dense, thin)]
    np.testing.assert_allclose(*frames, rtol=1e-9)


def test_a_matrix_too_large_to_densify():
    n = 300_000  # 720 GB if dense
    diagonal, index = np.r_[2.0, np.ones(n - 1)], np.arange(n)
    entries = {"A_data": diagonal, "A_row": index, "A_col": index}
    problem = LinearProgram.unsolved(entries | {"b": diagonal, "c": np.ones(n)})
    assert problem.curvature()[0] == pytest.approx(2)
    np.testing.assert_allclose(problem.apply(problem.shared, np.ones(n)), diagonal)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ({"A": sparse.eye_array(2)}, r"'A' has shape \(2, 2\)"),
        ({"A_data": [1], "A_row": [0], "A_col": [2]}, "'A_col' holds 2"),
        ({"A_data": [1], "A_row": [0.5], "A_col": [0]}, "'A_row' holds 0.5"),
        ({"A_data": [1], "A_row": [0]}, "'A_col' is missing"),
        ({"A_data": [1], "A": [[1, 1]]}, "both dense and sparse"),
    ],
)
def test_bad_sparse_matrices(matrix, message):
    with pytest.raises(InputError, match=message):
        build({"c": [1, 2], "b": [1]} | matrix)


def test_inpainting_optimum_matches_a_direct_model(image):
    total, known = 0.0, image["known"][0]
    for channel in image["image"][0]:
        U = cp.Variable(channel.shape, bounds=[0, 1])
        down, right = U[1:, :-1] - U[:-1, :-1], U[:-1, 1:] - U[:-1, :-1]
        model = cp.Problem(
            cp.Minimize(cp.sum(cp.abs(down) + cp.abs(right))),
            [cp.multiply(known, U - channel) == 0],
        )
        total += model.solve(cp.CLARABEL)
    assert image["f_star"][0] == pytest.approx(total, rel=1e-6)


def test_inpainting_stencil_is_the_sparse_matrix(image):
    channel, known = image["image"][0, 0], image["known"][0]
    grey = Inpainting.from_arrays({"image": channel[None], "known": known})
    instance, M = grey.shared | grey.take(0).each, _channel_program(channel, known).M
    rng = np.random.default_rng(1)
    x, u = rng.normal(size=M.shape[1]), rng.normal(size=len(instance["u0"]))
    rows = np.r_[known.ravel() > 0, np.ones(len(u) - known.size, bool)]
    product = np.asarray(grey.apply(instance, x))
    np.testing.assert_allclose(product[rows], M @ x, atol=1e-12)
    assert not product[~rows].any()
    np.testing.assert_allclose(grey.adjoint(instance, u), M.T @ u[rows], atol=1e-12)


def test_a_schedule_that_cheats_the_gap_has_a_large_residual(image):
    cheat = evaluation.evaluate(image, PDHG, [[0.01, 1, 3], [1, 1, 1e-9]]).iloc[0]
    honest = evaluation.evaluate(image, PDHG, PDHG.standard(image.constants, 2)).iloc[0]
    assert cheat.loss < honest.loss / 10
    assert cheat.residual > 10 * cheat.loss
    assert cheat.psnr < 10 and cheat.violation > honest.violation


@pytest.mark.slow
def test_schedules_on_images_have_together_the_risks_that_they_have_alone(image):
    lifting, risk = Lifting(PDHG, "weighted"), Robust(1e-3)
    schedules = np.stack([share * PDHG.standard(image.constants, 2) for share in (0.5, 0.9)])
    together = risk.evaluate(lifting, image, schedules)
    for index, schedule in enumerate(schedules):
        alone = risk.evaluate(lifting, image, schedule[None])
        np.testing.assert_allclose(together.value[index], alone.value[0], rtol=1e-5)
        np.testing.assert_allclose(together.gradient[index], alone.gradient[0], rtol=1e-2)
