"""Lifts, the order of the risks, and their gradients."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import differences, lifting_of, relative_error, small_problem, small_schedule

from drl2o.certificates.certificate import lipschitz_constant
from drl2o.conic import sizes, solver, structured
from drl2o.errors import InputError
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import Robust, empirical_risk, evaluate_risk, robust_risk, worst_case_risk
from drl2o.problems import get_problem

FAMILIES = ["quadratic", "lasso", "lp"]
robust_program = jax.jit(Lifting.robust_program, static_argnums=0)


def setting(name):
    problem = small_problem(name)
    return lifting_of(problem), problem, small_schedule(name, 3)


@pytest.mark.parametrize("name", FAMILIES)
@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32))
def test_real_lifts_satisfy_their_conditions(name, seed):
    lifting, problem, schedule = setting(name)
    schedule = schedule * np.exp(np.random.default_rng(seed).normal(size=schedule.shape))
    program = robust_program(lifting, problem, schedule, 1.0)
    lifts, losses = program.centres, lifting.losses(problem, schedule)
    rounding = 1e-7 * max(1.0, np.abs(lifts.grams[0]).max())
    assert jax.vmap(program.inequalities)(lifts).min() > -rounding
    assert np.abs(jax.vmap(program.equalities)(lifts)).max(initial=0) < rounding
    for condition in program.semidefinite:
        assert np.linalg.eigvalsh(jax.vmap(condition.matrix)(lifts)).min() > -rounding
    np.testing.assert_allclose(jax.vmap(program.objective)(lifts)[:, 0], losses, rtol=1e-9)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_robust_risk_rises_from_the_empirical_risk_to_the_worst_case(name):
    """Proposition 2, and Theorem 2's bound."""
    lifting, problem, schedule = setting(name)
    radii = np.array([1e-12, 1e-6, 1e-3, 1e-2, 0.1, 1, 10, 1e4, 1e9])
    risks = np.array([evaluate_risk(lifting, problem, schedule, e).value for e in radii])
    empirical, worst = (evaluate_risk(lifting, problem, schedule, e).value for e in (0, np.inf))
    lipschitz = np.linalg.norm(robust_program(lifting, problem, schedule, 1.0).objective.values)
    assert (np.diff(risks) > -1e-5 * risks[1:]).all()
    assert risks[0] == pytest.approx(empirical, rel=1e-6)
    assert risks[-1] == pytest.approx(worst, rel=1e-4)
    assert (risks <= (empirical + radii * lipschitz) * (1 + 1e-6)).all()
    assert empirical < risks[3] < worst


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("epsilon", [0, 0.01, np.inf])
def test_the_gradient_matches_finite_differences(name, epsilon):
    lifting, problem, schedule = setting(name)
    expected = differences(lambda s: evaluate_risk(lifting, problem, s, epsilon).value, schedule)
    found = evaluate_risk(lifting, problem, schedule, epsilon).gradient
    assert relative_error(found, expected) < 1e-2


def test_the_gradient_at_a_kink_is_a_subgradient():
    """One step of 1.5/L is optimal: the worst case has the slopes −1/8 and 1/2 on its two sides."""
    problem = small_problem("quadratic")
    problem = problem.with_constants(problem.constants._replace(L=1.0, mu=0.0, radius=1.0))
    found = evaluate_risk(lifting_of(problem), problem, np.array([[1.5]]), np.inf)
    assert -1 / 8 <= found.gradient.item() <= 1 / 2


@pytest.mark.parametrize(("norm", "expected"), [("frobenius", 1.0), ("unitless", 1000.0)])
def test_the_lipschitz_constant_is_in_the_norm_of_the_radius(norm, expected):
    """The final gap is one entry of F, whose unit is 1 or LR²."""
    _, problem, schedule = setting("quadratic")
    found = lipschitz_constant(lifting_of(problem, norm=norm), problem, schedule)
    assert found == pytest.approx(expected)


def test_fewer_clusters_give_a_larger_bound():
    lifting, problem, schedule = setting("quadratic")
    one, uneven, exact = (
        evaluate_risk(lifting, problem, schedule, 0.02, clusters) for clusters in (1, 3, None)
    )
    assert one.value > uneven.value > exact.value
    assert uneven.empirical == pytest.approx(exact.empirical)


@pytest.mark.parametrize(
    ("risk", "epsilon"),
    [
        (empirical_risk, 0),
        (lambda *args: robust_risk(*args, 0.01), 0.01),
        (worst_case_risk, np.inf),
    ],
)
def test_the_risks_work_under_grad_jit_and_vmap(risk, epsilon):
    lifting, problem, schedule = setting("quadratic")
    schedules = np.stack([schedule, 0.6 * schedule])
    both = jax.jit(jax.vmap(jax.value_and_grad(lambda s: risk(lifting, problem, s))))
    for one, value, gradient in zip(schedules, *both(schedules), strict=True):
        expected = evaluate_risk(lifting, problem, one, epsilon, backend="clarabel")
        assert value == pytest.approx(expected.value, rel=1e-5)
        assert relative_error(gradient, expected.gradient) < 1e-2


@pytest.fixture
def missing(monkeypatch):
    """The structured solver stops early and claims nothing about it."""
    solve = sizes.solve_structured
    loose = solver.TIGHT._replace(aim=0.3)
    monkeypatch.setattr(sizes, "solve_structured", lambda p, _, *rest: solve(p, loose, *rest))


def test_a_miss_is_retried_on_clarabel(request):
    expected = evaluate_risk(*setting("quadratic"), 0.01)
    request.getfixturevalue("missing")
    found = evaluate_risk(*setting("quadratic"), 0.01)
    assert (expected.status, found.status) == (solver.Status.SOLVED, solver.Status.RETRIED)
    assert found.value == pytest.approx(expected.value, rel=1e-5)


@pytest.mark.parametrize(("nearly", "status"), [(0.0, "RETRIED"), (np.inf, "FAILED")])
def test_a_large_program_is_retried_only_if_its_bound_is_loose(
    nearly, status, request, monkeypatch
):
    tight = evaluate_risk(*setting("quadratic"), 0.01)
    request.getfixturevalue("missing")
    monkeypatch.setattr(sizes, "SMALL", 0)
    monkeypatch.setattr(solver, "NEARLY", nearly)
    found = evaluate_risk(*setting("quadratic"), 0.01)
    assert found.status == solver.Status[status]
    assert tight.value - tight.gap <= found.value < np.inf


def test_a_second_miss_gives_a_loose_bound_and_no_gradient(request, monkeypatch):
    from drl2o.conic import clarabel_backend

    expected = evaluate_risk(*setting("quadratic"), 0.01).value
    request.getfixturevalue("missing")
    nothing = clarabel_backend.Attempt(None, 0.0)
    monkeypatch.setattr(clarabel_backend, "solve", lambda *_, **__: nothing)
    found = evaluate_risk(*setting("quadratic"), 0.01)
    assert found.status == solver.Status.FAILED and np.isnan(found.gradient).all()
    assert found.value - found.gap <= expected < found.value < np.inf


def test_a_miss_under_jit_is_nan_not_a_gradient(monkeypatch):
    monkeypatch.setattr(structured, "MAX_ITERATIONS", 2)
    monkeypatch.setattr(sizes, "solve_structured", structured.solve)
    lifting, problem, schedule = setting("quadratic")
    both = jax.jit(jax.value_and_grad(lambda s: worst_case_risk(lifting, problem, s)))
    value, gradient = both(schedule[:1])
    assert np.isnan(value) and np.isnan(gradient).all()


def test_nearly_dependent_rows_are_solved_without_clarabel():
    """Near Chebyshev's steps the lifts of quadratics are almost singular."""
    rng = np.random.default_rng(0)
    Q = rng.uniform(1, 10, (4, 80, 1)) * np.eye(80)
    problem = get_problem("exact_quadratic").from_arrays({"Q": Q, "x0": rng.normal(size=(4, 80))})
    schedule = np.c_[
        [0.10086, 0.89476, 0.19747, 0.13268, 0.37654, 0.11758, 0.26118, 0.10691, 0.54828, 0.15852]
    ]
    found = evaluate_risk(lifting_of(problem), problem, schedule, 3e-4)
    assert found.status == solver.Status.SOLVED
    assert found.value > found.empirical and found.gap < 3e-5 * found.value


def test_a_program_past_the_memory_limit_is_refused(monkeypatch):
    monkeypatch.setattr(solver, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="use clusters"):
        Robust(1.0).require_supported(*setting("quadratic"), "structured")


@pytest.mark.parametrize("name", FAMILIES)
def test_the_robust_program_alone_stays_below_the_worst_case(name):
    """With no ceiling from the worst case, which the solver is given only for a wide ball."""
    lifting, problem, schedule = setting(name)
    worst = evaluate_risk(lifting, problem, schedule, np.inf).value
    for epsilon in (0.1, 3.0, 300.0):
        programs = Robust(epsilon).programs(lifting, problem, schedule[None])
        (robust,) = solver.solve(programs).accuracy.value
        assert robust <= worst * (1 + 1e-4)
    assert robust == pytest.approx(worst, rel=1e-4)
