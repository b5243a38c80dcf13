"""Arrays that must simply work, and arrays that must get one clear message."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drl2o import InputError
from drl2o.problems import get_problem

NAMES = ["quadratic", "lasso", "lp"]


def build(name, arrays):
    return get_problem(name).from_arrays(arrays)


@pytest.mark.parametrize("name", NAMES)
def test_float32_in_fortran_order_stays_inside_tight_constants(name, arrays, case):
    own = case(name).own_constants()
    tight = case(name).with_constants(own._make([own.L.max(), own.mu.min(), own.radius.max()]))
    data = arrays(name, **tight.named_constants())
    problem = build(name, {k: np.array(v, np.float32, order="F") for k, v in data.items()})
    problem.require_inside()
    np.testing.assert_allclose(problem["x_star"], tight["x_star"], atol=1e-4)


def test_integers_and_a_single_instance():
    problem = build("quadratic", {"Q": [[2, 0], [0, 4]], "x0": [4, 5], "b": [2, 4]})
    assert len(problem) == 1
    np.testing.assert_allclose(problem["x_star"], [[1, 1]])
    np.testing.assert_allclose(problem.constants, [4, 2, 5.5])
    assert problem["f_star"] == pytest.approx(-3)


def test_singular_q_takes_the_nearest_minimiser():
    problem = build("quadratic", {"Q": np.ones((2, 2)), "x0": [[3, 1], [1, -1]]})
    np.testing.assert_allclose(problem["x_star"], [[1, -1], [1, -1]])
    assert problem.constants.mu == 0


def test_equal_constants_leave_a_class_with_an_interior():
    problem = build("quadratic", {"Q": np.eye(2), "x0": [1, 0], "L": 1, "mu": 1})
    assert problem.constants.mu < problem.constants.L == 1
    problem.require_inside()


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(-12, 12), st.integers(-12, 12))
def test_lasso_solutions_follow_the_units(arrays, case, x_power, a_power):
    x, a, data = 10.0**x_power, 10.0**a_power, arrays("lasso")
    scaled = {"A": a * data["A"], "b": a * x * data["b"], "lam": a * a * x * data["lam"]}
    problem = build("lasso", scaled)
    np.testing.assert_allclose(problem["x_star"] / x, case("lasso")["x_star"], atol=1e-8)


def test_stated_constants_come_before_a_schedules(arrays):
    problem = build("quadratic", arrays("quadratic", radius=None, mu=None))
    placed = problem.in_class({"L": 99.0, "radius": 50.0})
    assert placed.constants == (10.0, problem.constants.mu, 50.0)


@pytest.mark.parametrize(
    ("name", "constant", "value", "field"),
    [
        ("quadratic", "L", 5.0, "own_L"),
        ("quadratic", "mu", 4.0, "own_mu"),
        ("lasso", "radius", 1.0, "own_radius"),
        ("lp", "operator_norm", 1.0, "own_L"),
    ],
)
def test_outside_names_the_instance_and_a_constant_that_covers(
    name, constant, value, field, arrays
):
    problem = build(name, arrays(name, **{constant: value}))
    worst = problem[field].argmin() if constant == "mu" else problem[field].argmax()
    with pytest.raises(InputError, match=f"instance {worst} lies outside") as raised:
        problem.require_inside()
    suggested = float(str(raised.value).split(f"{constant} = ")[1].split()[0])
    build(name, arrays(name, **{constant: suggested})).require_inside()


def test_an_unknown_array_is_reported(arrays, caplog):
    build("lp", arrays("lp", lb=0.0))
    assert "ignoring lb" in caplog.text


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("quadratic", {"x0": None}, "'x0' is missing"),
        ("quadratic", {"x0": np.ones((3, 12))}, r"'x0' has shape \(3, 12\).*N = 4"),
        ("quadratic", {"Q": np.ones((12, 11))}, "'Q' has shape"),
        ("quadratic", {"Q": np.ones((0, 12, 12))}, "'Q' is empty"),
        ("quadratic", {"Q": -np.eye(12)}, "indefinite"),
        ("quadratic", {"Q": np.triu(np.ones((12, 12)))}, "not symmetric"),
        ("quadratic", {"Q": np.ones((12, 12)), "b": np.arange(12)}, "unbounded"),
        ("quadratic", {"x0": np.full(12, np.nan)}, "'x0' holds NaN"),
        ("quadratic", {"x0": np.ones(12, complex)}, "not real numbers"),
        ("quadratic", {"x0": [[1.0], [1.0, 2.0]]}, "ragged"),
        ("quadratic", {"x_star": np.ones(12)}, "x_star is not optimal"),
        ("quadratic", {"mu": 11.0}, "larger than L"),
        ("quadratic", {"L": -1.0}, "'L' must be one positive number"),
        ("quadratic", {"radius": np.inf}, "'radius' holds inf"),
        ("quadratic", {"radius": 1e200}, "rescale"),
        ("lasso", {"lam": -1.0}, "negative"),
        ("lasso", {"x_star": np.zeros(24)}, "x_star is not optimal"),
        ("lp", {"b": None}, "'b' is missing"),
        ("lp", {"G": None}, "'G' is missing"),
        ("lp", {"u0": np.ones(3), "u_star": None}, "need 11 entries"),
        ("lp", {"lower": 2.0, "upper": 1.0}, "infeasible"),
        ("lp", {"x_star": np.zeros(14), "u_star": None}, "x_star is not optimal"),
        ("lp", {"h": np.full(8, -1e3), "x_star": None}, "instance 0 is infeasible"),
    ],
)
def test_bad_arrays(name, changes, message, arrays):
    with pytest.raises(InputError, match=message):
        build(name, arrays(name, **changes))
