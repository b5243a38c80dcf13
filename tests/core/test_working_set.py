"""Solves that hold only some of the inequalities give the values of those that hold all."""

import jax
import numpy as np
import pytest
from reference import lifting_of, relative_error, small_problem

from drl2o.algorithms.known_schedules import silver
from drl2o.conic import attempts, newton, sizes, structured
from drl2o.conic.accuracy import TIGHT
from drl2o.conic.result import Status
from drl2o.pep.contracts import Constants
from drl2o.pep.risks import Robust, WorstCase, evaluate_risk

UNIT = Constants(L=1.0, mu=0.0, radius=1.0)


@pytest.fixture
def held(monkeypatch):
    """The size of the working set of each solve."""
    seen, solve = [], jax.jit(structured.solve, static_argnums=(4, 5))  # not a stored one
    monkeypatch.setattr(sizes, "solve_structured", lambda *a: seen.append(a[-1]) or solve(*a))
    return seen


def test_long_horizons_have_their_known_rates_on_a_third_of_the_rows(held, monkeypatch):
    monkeypatch.setattr(newton, "WIDE", 4)  # the products that horizons from 63 on use
    problem = small_problem("quadratic").with_constants(UNIT)
    rates = [(silver(UNIT, 31), 4 * (1 + np.sqrt(2)) ** 5 - 2), (np.ones((31, 1)), 4 * 31 + 2)]
    for schedule, reciprocal in rates:
        found = evaluate_risk(lifting_of(problem), problem, schedule, np.inf)
        assert found.status == Status.SOLVED
        assert found.value - found.gap <= (1 + 1e-7) / reciprocal
        assert 1 <= found.value * reciprocal <= 1 + 1e-5
    assert set(held) == {330}


@pytest.mark.slow
def test_the_longest_silver_schedule_needs_one_solve_beside_those_of_its_extent(held):
    problem = small_problem("quadratic").with_constants(UNIT)
    setting = lifting_of(problem), problem, silver(UNIT, 127), np.inf
    found = evaluate_risk(*setting, gradient=False)
    assert 1 <= found.value * (4 * (1 + np.sqrt(2)) ** 7 - 2) <= 1 + 3e-5
    assert len(held) <= 3


def test_training_keeps_the_gradient_when_the_schedule_jumps(held, monkeypatch):
    monkeypatch.setattr(sizes, "FEWEST_OF_MANY", 12)
    monkeypatch.setattr(sizes, "OF_MANY", (1,))
    problem, rng = small_problem("quadratic"), np.random.default_rng(0)
    lifting, memory = lifting_of(problem), {}
    for step in range(12):
        schedule = rng.uniform(0.05, 0.2, (5, 1))
        if step:
            memory["rows"] = np.zeros(())
        found = Robust(1e-4).evaluate(lifting, problem, schedule[None], memory=memory)
        tight = evaluate_risk(lifting, problem, schedule, 1e-4)
        assert found.value[0] == pytest.approx(tight.value, rel=2e-3)
        assert relative_error(found.gradient[0], tight.gradient) < 1e-2
    assert held.count(12) == 11


@pytest.mark.parametrize("room", ["grows", "stays"])
def test_a_working_set_that_is_too_small_grows_or_owns_up(room, held, monkeypatch):
    problem = small_problem("quadratic").with_constants(UNIT)
    programs = WorstCase().programs(lifting_of(problem), problem, silver(UNIT, 7)[None])
    program = jax.tree.map(lambda leaf: leaf[0], programs)
    view, rate = next(attempts.views(program)), 1 / (4 * (1 + np.sqrt(2)) ** 3 - 2)
    monkeypatch.setattr(sizes, "first", lambda _: 16)
    if room == "stays":
        monkeypatch.setattr(sizes, "MOST", 16)
    solution = attempts.structured_solvers(view, TIGHT)[0](view.program)
    found = attempts.proved(program, view, solution, TIGHT, np.inf).accuracy
    assert found.value - found.gap <= rate * (1 + 1e-7) and rate <= found.value
    assert held[1:] == {"grows": [16, 73], "stays": [16]}[room]
    assert (found.error <= TIGHT.accept) == (room == "grows")


def test_a_frame_with_a_vast_support_gets_no_more_rows(held, monkeypatch):
    problem = small_problem("quadratic").with_constants(UNIT)
    programs = WorstCase().programs(lifting_of(problem), problem, silver(UNIT, 7)[None])
    view = next(attempts.views(jax.tree.map(lambda leaf: leaf[0], programs)))
    monkeypatch.setattr(sizes, "first", lambda _: 16)
    first, *_ = attempts.structured_solvers(view._replace(extent=attempts.VAST), TIGHT)
    assert first(view.program).crowded and held[1:] == [16]
