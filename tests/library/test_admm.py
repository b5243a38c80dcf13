"""ADMM's schedules: what they compute, their certificates, and learning them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PEPit import PEP, null_expression, null_point
from PEPit.functions import ConvexFunction
from PEPit.primitive_steps import proximal_step

import drl2o
from drl2o.cli import main

MANUAL = Path(__file__).parents[2] / "docs" / "qp.md"
STEPS = np.array([[0.5, 1.8], [3.0, 1.2], [1.5, 0.9]])


def douglas_rachford(steps):
    """PEPit's largest fixed-point residual. A new step size keeps h's point and subgradient."""
    pep = PEP()
    f, h = (pep.declare_function(ConvexFunction) for _ in range(2))
    solution = f.stationary_point()  # a linear term moved from h to f changes no residual
    h.add_point((solution, null_point, null_expression))
    s = pep.set_initial_point()
    pep.set_initial_condition((s - solution) ** 2 <= 1)
    z, y, _ = proximal_step(s, h, 1)
    for size, share in steps:
        s = z + size * y
        reflected, _, _ = proximal_step(2 * z - s, f, size)
        z, y, _ = proximal_step(s + share * (reflected - z), h, size)
    pep.set_performance_metric((proximal_step(z - y, f, 1)[0] - z) ** 2)
    return pep.solve(verbose=0, solver="CLARABEL")


def test_the_worst_case_is_that_of_douglas_rachford(case):
    problem = case("qp")
    square = problem.constants.radius**2
    worst = drl2o.certify(problem, drl2o.Schedule("admm", STEPS)).worst_case
    expected = douglas_rachford([(1 / rho, relaxation) for rho, relaxation in STEPS.tolist()])
    assert worst / square == pytest.approx(expected, rel=1e-4)
    textbook = drl2o.certify(problem, drl2o.Schedule("admm", np.ones((3, 2)))).worst_case
    assert textbook / square == pytest.approx(3**3 / 4**4, rel=1e-5)  # Kᴷ/(K + 1)ᴷ⁺¹


def test_the_manual_runs_and_its_loop_is_the_librarys(capsys):
    example, loop = re.findall(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)
    names = {"steps": STEPS}
    exec(example + loop, names)
    assert f"# {capsys.readouterr().out}" in example
    points = drl2o.run("qp", names["data"], drl2o.Schedule("admm", STEPS))
    np.testing.assert_allclose(points.x[0], names["x"], atol=1e-12)
    np.testing.assert_allclose(points.y[0], names["y"], atol=1e-12)
    assert abs(names["x"] - names["found"].x).max() > 1e-3


def test_losses_do_not_depend_on_units_and_vanish_with_the_residuals(arrays, case):
    data, schedule = arrays("qp"), drl2o.Schedule("admm", STEPS)
    c, r = np.logspace(-3, 3, 6), np.logspace(2, -4, 8)
    other = {"P": data["P"] * c * c[:, None], "q": data["q"] * c, "A": r[:, None] * data["A"] * c}
    other = drl2o.make_problem("qp", other | {name: data[name] * r for name in "lu"})
    first, second = (drl2o.evaluate(problem, schedule) for problem in (case("qp"), other))
    np.testing.assert_allclose(first["loss"], second["loss"], rtol=1e-6, atol=1e-20)
    late = drl2o.evaluate(case("qp"), drl2o.Schedule("admm", [[1, 1.6]] * 5000))
    columns = ["loss", "primal_residual", "dual_residual"]
    assert late[columns].max().max() < 1e-8 and first[columns].max().min() > 1e-3


def test_a_schedule_that_diverges_is_undone(arrays, case):
    wild = drl2o.Schedule("admm", [[1, 50]] * 3)
    found = drl2o.solve("qp", arrays("qp"), wild, tolerance=1e-8)
    assert found.undone[1:].all() and found.converged.all()
    np.testing.assert_allclose(found.x, case("qp")["x_star"], atol=1e-6)
    points = drl2o.run("qp", arrays("qp"), wild, steps=5000)
    np.testing.assert_allclose(points.x, case("qp")["x_star"], atol=1e-6)


@pytest.mark.slow
def test_the_commands_learn_certify_and_solve_a_singular_family(arrays, tmp_path, capsys):
    data, steps, out = (str(tmp_path / name) for name in ("qp.npz", "steps.csv", "x.npz"))
    family = arrays("qp", P=np.diag([1.0, 2, 0, 0, 0, 0]))
    family |= {"l": np.maximum(family["l"], -20), "u": np.minimum(family["u"], 20)}
    np.savez(data, **family)
    optimal = drl2o.make_problem("qp", family)["x_star"]

    def command(name, *options):
        assert main([name, data, "--problem", "qp", "--json", "--quiet", *options]) == 0
        return json.loads(capsys.readouterr().out)

    learned = command("learn", "--horizon", "3", "--epsilon=1e-3", "--steps=30", "--out", steps)
    bounds = learned["certificate"]
    assert bounds["empirical"] < learned["standard"]["certificate"]["empirical"]
    again = command("certify", "--schedule", steps, "--epsilon", "1e-3", "--clusters", "1")
    for risk in ("empirical", "robust", "worst_case"):
        assert again[risk] == pytest.approx(bounds[risk], rel=1e-4)
    losses = command("evaluate", "--schedule", steps)["loss"]
    assert np.mean(losses) == pytest.approx(bounds["empirical"])

    blocks = command("learn", "--tolerance", "1e-8", "--steps", "20", "--relative", "--out", steps)
    assert blocks["validation_iterations"] <= blocks["standard"]["validation_iterations"]
    assert command("solve", "--schedule", steps, "--out", out)["solved"] == 12
    np.testing.assert_allclose(np.load(out)["x"], optimal, atol=1e-5)
    assert np.load(out)["y"].shape == (12, 8)
