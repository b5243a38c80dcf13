import numpy as np
import optax
import pytest

import drl2o
from drl2o.algorithms import get_algorithm

QUICK = {"steps": 10, "batch_size": 3, "progress": False}
DESCENT = drl2o.Schedule(get_algorithm("gradient_descent"), [0.1, 0.15, 0.2])


def in_units(name, data, x, f):
    """The arrays with x and f in other units, and the factor by which steps then change."""
    if name == "lp":
        scaled = ("b", "h", "lower", "upper", "c", "x0", "u0")
        return {k: v * (x if k in scaled else 1) for k, v in data.items()}, 1.0
    root = np.sqrt(f)
    units = {"Q": f / x**2, "x0": x, "A": root / x, "b": root, "lam": f / x}
    return {k: v * units[k] for k, v in data.items()}, x**2 / f


@pytest.mark.parametrize("name", ["quadratic", "lasso", pytest.param("lp", marks=pytest.mark.slow)])
def test_other_units_give_the_same_schedule_rescaled(name, arrays):
    worked_out = ("L", "mu", "operator_norm", "radius", "x_star", "u_star")
    data = arrays(name, **dict.fromkeys(worked_out))

    def learned(x, f):
        scaled, unit = in_units(name, data, x, f)
        problem = drl2o.make_problem(name, scaled)
        schedule = drl2o.learn(problem, 2, epsilons=(1e-3, 1e-2), **QUICK)
        has_units = np.array(schedule.algorithm.columns) != "momentum"
        return schedule.values / np.where(has_units, unit, 1)

    reference = learned(1.0, 1.0)
    for x, f in [(1e4, 1.0), (1e-4, 1.0), (1.0, 1e4), (1.0, 1e-4)][: 2 if name == "lp" else 4]:
        np.testing.assert_allclose(learned(x, f), reference, rtol=1e-3)


def test_the_margin_spares_stated_constants_and_certify_agrees(arrays):
    problem = drl2o.make_problem("quadratic", arrays("quadratic", radius=None))
    schedule = drl2o.learn(problem, 2, epsilon=1e-3, margin=0.5, **QUICK)
    radius = pytest.approx(1.5 * problem.constants.radius)
    assert schedule.constants == {"L": 10.0, "mu": 1.0, "radius": radius}
    again = drl2o.certify(problem, schedule, 1e-3, clusters=schedule.report["clusters"])
    assert again.as_dict() == pytest.approx(schedule.report["certificate"])


def test_any_optax_optimiser(case):
    def learned(optimiser):
        return drl2o.learn(case("quadratic"), 2, method="l2o", optimiser=optimiser, **QUICK).report

    still, moving = learned(optax.set_to_zero()), learned(optax.rmsprop(0.03))
    assert moving["validation_loss"] < still["validation_loss"]


def test_an_lp_is_learned_on_its_residual_under_either_recipe(case):
    settings = QUICK | {"loss": "final", "norm": "unitless"}  # to share the compiled code
    report = drl2o.learn(case("lp"), 2, recipe="paper", epsilon=np.inf, **settings).report
    assert report["metric"] == "combined"
    assert report["certificate"]["robust"] == report["certificate"]["worst_case"]


@pytest.mark.parametrize(
    "data",
    [
        {"Q": np.diag([1, 9]), "x0": [[1, 2]]},
        {"Q": np.diag([1, 9]), "x0": [[1, 2]] * 4},
        {"Q": np.diag([0, 9]), "x0": [[1, 2], [0, 0], [3, 0], [1, 1]]},
        {"Q": np.diag([1e-20, 9e-20]), "x0": [[1e30, 2e30]]},
        {"Q": np.diag([1, 9]), "x0": [[1, 2]], "radius": 1e9},
        {"Q": np.diag([1, 9]), "x0": [[0, 0]]},
    ],
    ids=["single", "duplicates", "singular and optimal", "units", "huge radius", "all optimal"],
)
def test_degenerate_instances_of_a_dimension_below_the_horizon(data):
    problem = drl2o.make_problem("quadratic", data)
    schedule = drl2o.Schedule(DESCENT.algorithm, 10 * DESCENT.values / problem.constants.L)
    found = drl2o.certify(problem, schedule, 0.01)
    reference = drl2o.certify(problem, schedule, 0.01, backend="clarabel")
    assert 0 <= found.empirical < found.robust <= found.worst_case < np.inf
    assert found.robust == pytest.approx(reference.robust, rel=1e-3)


def test_a_tiny_worst_case_is_still_certified():
    problem = drl2o.make_problem("quadratic", {"Q": np.eye(2), "x0": [[1, 2]]})
    found = drl2o.certify(problem, drl2o.Schedule(DESCENT.algorithm, [1, 1, 1]), 0.01)
    assert found.empirical <= found.robust <= found.worst_case < 1e-5


def test_run_needs_no_solutions_and_continues_safely(arrays, case):
    data = arrays("quadratic")
    first, later = (drl2o.run("quadratic", data, DESCENT, steps).x for steps in (None, 4))
    slope = (data["Q"] @ first[..., None])[..., 0]
    np.testing.assert_allclose(later, first - slope / case("quadratic")["own_L"].max())
    with pytest.raises(drl2o.InputError, match="all of its 3"):
        drl2o.run("quadratic", data, DESCENT, 2)


def test_an_exact_certificate_of_too_many_instances_is_refused(case):
    with pytest.raises(drl2o.InputError, match="past the limit.*clusters"):
        drl2o.certify(case("quadratic").take(np.zeros(2001, int)), DESCENT, 0.01)
