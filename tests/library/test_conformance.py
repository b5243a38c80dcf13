import re
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from drl2o import algorithms, check_conformance, plugins, problems
from drl2o.algorithms import get_algorithm
from drl2o.problems import get_problem
from drl2o.problems.quadratic import Quadratic

TUTORIAL = Path(__file__).parents[2] / "examples" / "logistic_regression.py"
SLOW = {"inpainting", "qp"}
PAIRS = [
    pytest.param(problem, algorithm.name, marks=[pytest.mark.slow] * (problem in SLOW))
    for problem in plugins.names(problems.__name__, "PROBLEM")
    for algorithm in map(get_algorithm, plugins.names(algorithms.__name__, "ALGORITHM"))
    if algorithm.form == get_problem(problem).form and algorithm.prepare is None
]


@pytest.mark.parametrize(("name", "algorithm"), PAIRS)
def test_everything_built_in_conforms(name, algorithm, arrays, image):
    data = "quadratic" if name == "exact_quadratic" else name  # a new problem needs a case here
    problem = image if name == "inpainting" else get_problem(name).from_arrays(arrays(data))
    check_conformance(problem, algorithm)


def test_the_manuals_algorithm_and_class_conform_from_their_files(arrays, tmp_path):
    manual = (TUTORIAL.parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
    files = [tmp_path / "my algorithm.py", tmp_path / "my problem.py"]
    for path, code in zip(files, re.findall(r"```python\n(.*?)```", manual, re.S), strict=False):
        path.write_text(code)
    problem = get_problem(str(files[1])).from_arrays(arrays("quadratic"))
    check_conformance(problem, str(files[0]))


def test_a_wrong_smoothness_is_caught(arrays):
    class Flattering(Quadratic):
        def solved(self):
            return super().solved().scaled(0.3, "own_L")

    with pytest.raises(AssertionError, match="violates an inequality"):
        check_conformance(Flattering.from_arrays(arrays("quadratic", L=None)))


def test_a_nonlinear_algorithm_is_caught(case):
    def normalised(oracles, schedule):
        x = oracles.x0
        for (step,) in schedule:
            g = oracles.f.grad(x)
            x = x - step * g / (1 + g @ g) ** 0.5
            yield x

    algorithm = replace(get_algorithm("gradient_descent"), run=normalised)
    with pytest.raises(AssertionError, match="violates|linearly"):
        check_conformance(case("quadratic"), algorithm)


@pytest.mark.slow
def test_the_tutorial_beats_nesterovs_own_schedule():
    assert len(TUTORIAL.read_text().splitlines()) < 60
    schedule, losses = runpy.run_path(str(TUTORIAL))["main"]()
    assert schedule.algorithm.name == "nesterov"
    assert losses["loss"].mean() < losses["nesterov"].mean() / 2
    assert losses["loss"][losses["inside"]].max() <= schedule.report["certificate"]["worst_case"]
