"""Quadratic programs: their data, their answers against Clarabel's, and the solver's statuses."""

import functools

import cvxpy as cp
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import drl2o
from drl2o.problems.reference import qp_solution

INF = np.inf
seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def instance(data, i):
    return {k: v[i] if np.ndim(v) > 1 + (k in "PA") else v for k, v in data.items()}


def clarabel(z):
    """The status, x and the optimal value."""
    x, below, above = cp.Variable(len(z["q"])), np.isfinite(z["l"]), np.isfinite(z["u"])
    rows = [z["A"][below] @ x >= z["l"][below], z["A"][above] @ x <= z["u"][above]]
    program = cp.Problem(cp.Minimize(cp.quad_form(x, z["P"], True) / 2 + z["q"] @ x), rows)
    program.solve(cp.CLARABEL)
    return program.status, x.value, program.value


def residuals(z, x, y):
    Ax = z["A"] @ x
    where = np.where(y > 0, z["u"], np.where(y < 0, z["l"], np.clip(Ax, z["l"], z["u"])))
    return np.abs(Ax - where).max(), np.abs(z["P"] @ x + z["q"] + z["A"].T @ y).max()


def degenerate(seed, rank):
    """A solvable program with repeated, zero and weakly active rows, and its optimal value."""
    rng = np.random.default_rng(seed)
    root, A = rng.normal(size=(rank, 6)), rng.normal(size=(9, 6)) * (rng.random((9, 6)) < 0.7)
    A[1], A[3], A[8] = 2 * A[0], A[4], A[8] * rng.integers(2)
    x, side = rng.normal(size=6) * rng.integers(2), np.r_[0, 0, rng.integers(1, 4, 7)]
    y = rng.random(9) * (rng.random(9) < 0.7) * np.array([1, -1, 1, 0])[side]
    room = rng.choice([1.0, INF], 9)
    lower, upper = A @ x - np.where(side > 1, room, 0), A @ x + np.where(side % 2, room, 0)
    P = root.T @ root
    q = -P @ x - A.T @ y
    return {"P": P, "q": q, "A": A, "l": lower, "u": upper}, x @ P @ x / 2 + q @ x


def in_units(z, seed, decades):
    rng = np.random.default_rng(seed)
    c, r, f = (10 ** rng.uniform(-decades, decades, size) for size in (6, len(z["A"]), ()))
    matrices = {"P": f * z["P"] * c * c[:, None], "A": r[:, None] * z["A"] * c}
    return matrices | {"q": f * c * z["q"], "l": r * z["l"], "u": r * z["u"]}, f


def stack(instances):
    return {name: np.array([z[name] for z in instances]) for name in instances[0]}


@pytest.fixture(scope="module")
def solver(arrays):
    return drl2o.Solver("qp", arrays("qp"), tolerance=1e-8)


def test_answers_are_clarabels_and_the_residual_is_that_of_x_and_y(arrays, case, solver):
    found, early = solver(), drl2o.solve("qp", arrays("qp"), tolerance=1e-8, max_iterations=3)
    assert found.converged.all() and found.iterations.mean() < 30
    assert list(early.status) == ["solved"] + 11 * ["unsolved"]  # the first starts at its optimum
    for i in range(12):
        z = instance(arrays("qp"), i)
        np.testing.assert_allclose(found.x[i], clarabel(z)[1], atol=1e-5)
        assert max(residuals(z, found.x[i], found.y[i])) <= 1e-8
        assert max(residuals(z, early.x[i], early.y[i])) == pytest.approx(early.residual[i])
    np.testing.assert_allclose(case("qp")["x_star"], found.x, atol=1e-6)
    np.testing.assert_allclose(case("qp")["y_star"], found.y, atol=1e-6)


def test_the_relative_test_is_osqps(arrays):
    found = drl2o.solve("qp", arrays("qp"), relative=True, max_iterations=3)
    for i, (x, y) in enumerate(zip(found.x, found.y, strict=True)):
        z = instance(arrays("qp"), i)
        Ax = z["A"] @ x
        terms = [Ax, np.clip(Ax, z["l"], z["u"])], [z["P"] @ x, z["A"].T @ y, z["q"]]
        shares = np.divide(residuals(z, x, y), [1 + np.abs(part).max() for part in terms])
        assert found.residual[i] == pytest.approx(shares.max())


@functools.cache
def zoo():
    return [degenerate(seed, rank) for seed in range(16) for rank in (0, 2, 5, 8)]


@settings(seeded, max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from([0, 1, 3]))
def test_degenerate_programs_are_solved_in_any_units(seed, decades):
    instances, factors = zip(*(in_units(z, seed, decades) for z, _ in zoo()), strict=True)
    data, optima = stack(instances), np.array([value for _, value in zoo()])
    found = drl2o.solve("qp", data, tolerance=1e-6, relative=True, max_iterations=3000)
    assert found.converged.all()
    values = drl2o.make_problem("qp", data)["f_star"] / factors
    np.testing.assert_allclose(values, optima, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("curvature", "distance"), [(1e-10, 0), (1e-4, 0), (0, 0), (1e8, 0), (1, 1e5)]
)
def test_a_solver_set_up_on_placeholders_copes_with_extreme_scales(curvature, distance):
    rng = np.random.default_rng(0)
    A, q = rng.normal(size=(30, 20)), rng.normal(size=(8, 20))
    middle = A @ rng.normal(size=20) * (1 + distance)
    data = {"P": curvature * np.eye(20), "A": A, "l": middle - 1, "u": middle + rng.random(30)}
    found = drl2o.Solver("qp", data | {"q": np.zeros(20)}, max_iterations=600)(q=q)
    for i in range(8):
        assert max(residuals(data | {"q": q[i]}, found.x[i], found.y[i])) <= 1e-4


def test_a_tolerance_below_rounding_leaves_a_good_answer_and_no_verdict():
    found = drl2o.solve("qp", stack([z for z, _ in zoo()]), tolerance=1e-30, max_iterations=1500)
    assert set(found.status) <= {"solved", "unsolved"} and found.residual.max() < 1e-7


def test_statuses_agree_with_clarabels():
    rng, instances = np.random.default_rng(0), []
    for z, _ in zoo():
        moved = rng.normal(size=9) * rng.integers(2)
        instances.append(z | {"q": rng.normal(size=6), "l": z["l"] + moved, "u": z["u"] + moved})
    found, seen = drl2o.solve("qp", stack(instances), tolerance=1e-7), set()
    for z, status, x in zip(instances, found.status, found.x, strict=True):
        feasible = clarabel(z | {"P": np.eye(6)})[0] == "optimal"
        expected, _, value = clarabel(z) if feasible else ("infeasible", None, None)
        seen.add(expected := expected.replace("optimal", "solved").removesuffix("_inaccurate"))
        assert status == expected
        if status == "solved":
            assert x @ z["P"] @ x / 2 + z["q"] @ x == pytest.approx(value, rel=1e-5, abs=1e-5)
    assert seen == {"solved", "infeasible", "unbounded"}


def test_each_way_to_lack_a_solution_is_reported_beside_the_solvable():
    A = np.array([[1.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 0]])
    cases = [
        ("solved", [1, 1, 0], [0, 0, 0, -INF], [1, 1, 1, -1e-17]),
        ("infeasible", [1, 1, 0], [0, 0, 0, -INF], [1, 1, 1, -1]),  # 0 ≤ −1
        ("infeasible", [1, 1, 0], [0, 2, 0, 0], [1, 3, 1, 1]),
        ("infeasible", [1, 1, 0], [0, 0, 2, 0], [1, 1, 1, 1]),  # crossed bounds
        ("unbounded", [1, 1, 0], [0, 0, -1e20, 0], [1, 1, 1, 1]),
        ("unbounded", [1, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1]),  # nothing sees x₃
    ]
    statuses, *vectors = zip(*cases, strict=True)
    data = {"P": np.diag([1.0, 0, 0]), "A": A} | dict(zip("qlu", vectors, strict=True))
    found = drl2o.solve("qp", data)
    assert tuple(found.status) == statuses and found.iterations.max() < 100
    for i, status in list(enumerate(statuses))[1:]:
        with pytest.raises(drl2o.InputError, match=f"instance 1: .*{status}"):
            drl2o.make_problem("qp", data | {k: [data[k][0], data[k][i]] for k in "qlu"})


@pytest.mark.parametrize("rows", [{}, {"A": np.eye(2), "l": [1, -1], "u": [1, -1]}])
def test_a_program_may_have_no_rows_or_no_freedom(rows):
    data = {"P": np.diag([1, 2]), "q": [-1, 2]} | rows
    found = drl2o.solve("qp", data)
    assert found.converged.all() and found.iterations == 0
    for x in (found.x, drl2o.make_problem("qp", data)["x_star"]):
        np.testing.assert_allclose(x, [[1, -1]])


def test_a_wrong_reference_is_refused_however_small_its_units(arrays, monkeypatch):
    right = qp_solution.solution
    monkeypatch.setattr(qp_solution, "solution", lambda z: 1.001 * right(z))
    data = arrays("qp")
    with pytest.raises(drl2o.InputError, match="no solution was verified"):
        drl2o.make_problem("qp", data | {name: 1e-12 * data[name] for name in "qlu"})


def test_every_way_to_write_the_data_gives_the_same_answer(arrays, solver):
    data = arrays("qp")
    P, A = sparse.coo_matrix(np.triu(data["P"])), sparse.csc_matrix(data["A"])
    for changes in (
        {"P": P, "A": A},
        {"P": np.triu(data["P"])},
        {"P": None, "P_data": P.data, "P_row": P.row, "P_col": P.col},
        {"A": [A] * 12},
        {"l": np.maximum(data["l"], -1e20), "u": np.minimum(data["u"], 1e30)},
    ):
        found = drl2o.solve("qp", data | changes, tolerance=1e-8)
        np.testing.assert_allclose(found.x, solver().x, atol=1e-10)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"P": np.tril(np.ones((6, 6)))}, "neither symmetric nor an upper triangle"),
        ({"P": np.diag([1, 1, 1, 1, 1, -1e-3])}, "not convex"),
        ({"P": None}, "'P' is missing"),
        ({"A": None}, "'A' is missing"),
        ({"l": None, "u": None}, "'A' needs bounds"),
        ({"P": sparse.eye(5)}, r"'P' has shape \(5, 5\)"),
        ({"P_data": [1], "P_row": [0], "P_col": [0]}, "both dense and sparse"),
        ({"P": None, "P_data": [1], "P_row": [6], "P_col": [0]}, "'P_row' holds 6"),
        ({"l": np.full(8, INF)}, r"infeasible: l\[0\] is inf"),
        ({"P": sparse.eye(10**5), "q": np.ones(10**5), "A": sparse.eye(8, 10**5)}, "the limit is"),
    ],
)
def test_bad_data_is_refused_with_its_cause(arrays, changes, complaint):
    with pytest.raises(drl2o.InputError, match=complaint):
        drl2o.solve("qp", arrays("qp", **changes))


def test_warm_starts_save_iterations(arrays, solver):
    cold = solver()
    warm = {"x0": cold.x, "y0": cold.y}
    assert drl2o.solve("qp", arrays("qp", **warm), tolerance=1e-6).iterations.max() == 0
    moved = arrays("qp")["q"] + 1e-5
    assert solver(q=moved, **warm).iterations.mean() < 0.8 * solver(q=moved).iterations.mean()


@seeded
@given(st.integers(0, 11), st.sampled_from([0, 1e-3, 1, INF]), st.integers(2, 7), st.booleans())
def test_equalities_that_come_and_go_never_give_a_wrong_answer(arrays, solver, i, room, row, pin):
    z = instance(arrays("qp"), i)
    z["l"], z["u"] = z["l"].copy(), z["u"].copy()
    z["l"][0] -= room
    if pin:
        z["l"][row] = z["u"][row] = z["A"][row] @ solver().x[i]
    vectors = {name: z[name] for name in "qlu"}
    direct, traced = solver(**vectors), _traced(solver)(vectors)
    assert direct.converged and max(residuals(z, direct.x, direct.y)) <= 1e-8
    if traced.converged:
        np.testing.assert_allclose(traced.x, direct.x, atol=1e-6)
    else:
        assert room > 0 and traced.status == "outdated"


@functools.cache
def _traced(solver):
    return jax.jit(solver)


def test_the_solver_runs_under_vmap_and_takes_new_matrices(arrays, solver):
    data = arrays("qp")
    found = jax.jit(jax.vmap(solver))({name: data[name] for name in "qlu"})
    np.testing.assert_allclose(found.x, solver().x, atol=1e-10)
    other = instance(data, 3) | {"P": data["P"] + np.eye(6)}
    np.testing.assert_allclose(solver(P=other["P"]).x[3], clarabel(other)[1], atol=1e-5)
    with pytest.raises(drl2o.InputError, match="cannot change under jit"):
        jax.jit(lambda P: solver(P=P).x)(other["P"])


def test_a_parametric_cvxpy_problem_gives_back_its_own_variables():
    rng = np.random.default_rng(0)
    X, t = cp.Variable((2, 3), name="X"), cp.Variable(name="t", nonneg=True)
    target, price = cp.Parameter((2, 3), name="target"), cp.Parameter(name="price", value=0.5)
    gain = -cp.sum_squares(X - target) - cp.norm1(X) - (t - 1) ** 2
    model = cp.Problem(cp.Maximize(gain), [price * cp.sum(X) == t, X[0] <= t])
    values = [{target: 3 * rng.normal(size=(2, 3))} for _ in range(3)]
    assert sparse.issparse(drl2o.Parametric(model, values)["A"])
    values[1]["price"] = 2.0
    data = drl2o.Parametric(model, values)
    assert target.value is None and price.value == 0.5
    x = drl2o.solve("qp", data, tolerance=1e-8).x
    for i, chosen in enumerate(values):
        target.value, price.value = chosen[target], chosen.get("price", 0.5)
        model.solve(cp.CLARABEL)
        np.testing.assert_allclose(data.variables(x)["X"][i], X.value, atol=1e-5)
        assert data.variables(x[i])["t"] == pytest.approx(t.value, abs=1e-5)


def test_cvxpy_problems_and_values_that_do_not_fit_are_refused():
    v, p = cp.Variable(2), cp.Parameter(2, name="p")
    model = cp.Problem(cp.Minimize(cp.sum_squares(v - p)))
    for problem, values, complaint in [
        (cp.Problem(cp.Minimize(cp.norm2(v - p))), [{p: [0, 0]}], "not a convex, continuous"),
        (model, [], "at least one instance"),
        (model, [{}], "'p' has no value"),
        (model, [{"r": 1}], "'r' does not name"),
        (model, [{p: [0, 0]}, {p: [1, 2, 3]}], r"values\[1\]: .*dimensions"),
    ]:
        with pytest.raises(drl2o.InputError, match=complaint):
            drl2o.Parametric(problem, values)
