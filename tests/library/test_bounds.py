"""No instance of a class, and no distribution within ε, beats a reported bound."""

import functools
from dataclasses import dataclass, replace

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import drl2o
from drl2o.algorithms import get_algorithm
from drl2o.algorithms.known_schedules import chebyshev
from drl2o.certificates import certificate
from drl2o.certificates.witness import witness
from drl2o.conic import attempts, solver
from drl2o.conic.accuracy import TIGHT
from drl2o.conic.affine import inner
from drl2o.pep.classes.smooth_convex import SmoothConvex
from drl2o.pep.contracts import Constants
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import Robust, WorstCase, evaluate_risk
from drl2o.problems.quadratic import Quadratic
from drl2o.solving import evaluation

DESCENT = Lifting(get_algorithm("gradient_descent"))
powers = st.lists(st.floats(-12, 8), min_size=3, max_size=3)
quick = settings(max_examples=12, deadline=None, derandomize=True)


def unit_class(kind, mu):
    data = {"Q": np.diag([mu, 1.0]), "x0": [[0.5, 0.5]], "L": 1, "mu": mu, "radius": 1}
    return drl2o.make_problem(kind, data)


def certified(kind, mu, steps):
    return drl2o.certify(unit_class(kind, mu), drl2o.Schedule("gradient_descent", steps))


@pytest.mark.parametrize(("mu", "last", "least"), [(0.7, 1e8, 664_426), (0.5, 1e6, 238_417)])
def test_a_huge_step_after_fast_convergence(mu, last, least):
    found = certified("quadratic", mu, [1] * 9 + [last])
    assert least <= found.worst_case < 3 * least
    assert found.worst_case_gap < 1e-4 * found.worst_case


def test_chebyshev_steps_with_the_largest_first_have_their_rate(caplog):
    steps = np.sort(chebyshev(Constants(1, 0.1, 1), 10).ravel())[::-1]
    assert certified("exact_quadratic", 0.1, steps).worst_case == pytest.approx(4.0986e-6, rel=1e-4)
    assert not caplog.text


@pytest.mark.parametrize("step", [1e-16, 1e-13, 1e-12, 1e-10, 1e-8])
def test_tiny_steps_have_the_bound_at_the_start(step):
    assert certified("quadratic", 0.1, [step] * 3).worst_case == pytest.approx(0.5, rel=1e-6)


@functools.cache
def members(name):
    """Instances of the class L = R = 1, some of them at its edge."""
    rng = np.random.default_rng(0)
    x0 = rng.normal(size=(40, 2))
    x0 /= np.linalg.norm(x0, axis=1, keepdims=True)
    stretch = np.minimum(rng.uniform(0.3, 1.3, (40, 1, 2)), 1) * np.eye(2)
    data = {
        "lasso": {"A": stretch, "b": np.zeros(2), "lam": 10 ** rng.uniform(-3, 3, 40), "L": 1},
        "lp": {"c": np.zeros(2), "A": stretch, "b": np.zeros(2), "operator_norm": 1},
    }.get(name, {"Q": stretch, "L": 1, "mu": 0.3})
    return drl2o.make_problem(name, data | {"x0": x0, "radius": 1})


@pytest.mark.parametrize(
    "name",
    [
        "quadratic",
        pytest.param("exact_quadratic", marks=pytest.mark.slow),
        "lasso",
        pytest.param("lp", marks=pytest.mark.slow),
    ],
)
@quick
@given(powers=powers, seed=st.integers(0, 99))
def test_no_instance_or_nearby_distribution_beats_a_bound(name, powers, seed):
    """The solver's own bounds, before a certificate has held them against any loss."""
    problem, rng = members(name), np.random.default_rng(seed)
    lifting = Lifting(get_algorithm(problem.algorithm))
    schedule = 10.0 ** np.c_[powers]
    if name == "lp":
        schedule = np.c_[schedule, rng.uniform(0, 2, 3), rng.permutation(schedule)]
    losses = evaluation.losses(lifting, problem, schedule)
    worst = evaluate_risk(lifting, problem, schedule, np.inf).value
    assert max(losses.max(), witness(lifting, problem, schedule, np.inf)) <= worst * (1 + 1e-9)

    data, other = rng.permutation(len(problem))[:4].reshape(2, 2)
    other[0] = data[0]
    lifts = evaluation.lifts(lifting, problem, schedule)
    epsilon = certificate.wasserstein(lifts[data], lifts[other])
    programs = Robust(epsilon).programs(lifting, problem.take(data), schedule[None])
    (robust,) = solver.solve(programs).accuracy.value
    assert losses[other].mean() <= robust * (1 + 1e-9) + 1e-15


@pytest.mark.parametrize("risk", [Robust(0.01), WorstCase()])
@quick
@given(seed=st.integers(0, 99), power=st.floats(-9, 0))
def test_spoiled_multipliers_only_raise_the_bound(case, risk, seed, power):
    programs = risk.programs(DESCENT, case("quadratic"), np.full((1, 3, 1), 0.15))
    program, rng = jax.tree.map(lambda leaf: leaf[0], programs), np.random.default_rng(seed)
    view = next(attempts.views(program))
    solution = attempts.structured_solvers(view, TIGHT)[0](view.program)
    spoiled = jax.tree.map(lambda y: y * (1 + 10**power * rng.normal(size=y.shape)), solution)
    best, other = (
        attempts.proved(program, view, s, TIGHT, np.inf).accuracy for s in (solution, spoiled)
    )
    assert other.value >= best.value - best.gap > 0.999 * best.value


def test_a_bound_below_a_quadratics_loss_is_never_reported(monkeypatch):
    def too_low(*arguments):
        found = evaluate_risk(*arguments)
        return found._replace(value=found.value / 2)

    monkeypatch.setattr(certificate, "evaluate_risk", too_low)
    with pytest.raises(drl2o.SolverError, match="not certified"):
        certified("exact_quadratic", 0.1, [0.5, 0.5, 3])


def test_the_witness_spares_a_class_that_leaves_it_out():
    @dataclass(frozen=True)
    class Flat(SmoothConvex):
        def inequality(self, a, b):
            return SmoothConvex(self.L / 4, 0.0).inequality(a, b) + 0 * inner(a.x, b.x)

    class FlatQuadratic(Quadratic):
        def function_class(self):
            return Flat(self.constants.L)

    data = {"Q": [[0.2]], "x0": [1], "L": 1, "mu": 0, "radius": 1}
    found = drl2o.certify(FlatQuadratic.from_arrays(data), drl2o.Schedule("gradient_descent", [4]))
    assert found.worst_case == pytest.approx(0.25 / 6, rel=1e-5)


def test_a_method_with_another_fixed_point_has_no_finite_worst_case(case, caplog):
    def mismatched(oracles, schedule):
        x = oracles.x0
        for (step,) in schedule:
            yield (x := oracles.h.prox(x - step * oracles.f.grad(x), step / 2))

    algorithm = replace(get_algorithm("ista"), run=mismatched)
    assert drl2o.certify(case("lasso"), drl2o.Schedule(algorithm, [0.1])).worst_case == np.inf
    assert "not certified" in caplog.text


def test_a_nonlinear_method_gets_no_certificate(case):
    def clipped(oracles, schedule):
        yield oracles.x0 - schedule[0, 0] * jax.numpy.clip(oracles.f.grad(oracles.x0), -1, 1)

    schedule = drl2o.Schedule(replace(DESCENT.algorithm, run=clipped), [0.1])
    with pytest.raises(drl2o.InputError, match="nothing can certify it"):
        drl2o.certify(case("quadratic"), schedule)


def test_a_certificate_past_the_size_limit_is_refused_before_any_solve(case, monkeypatch):
    monkeypatch.setattr(solver, "solve", pytest.fail)
    monkeypatch.setattr(evaluation, "losses", pytest.fail)
    many = case("lasso").take(np.zeros(2000, int))
    with pytest.raises(drl2o.InputError, match="2000 lifts needs .* GB"):
        drl2o.certify(many, drl2o.Schedule("ista", [0.1] * 40), 0.01)
