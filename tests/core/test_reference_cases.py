"""Every back end matches every reference value: 1e-4 on risks and 1e-2 on the gradient."""

import numpy as np
import pytest
from reference import CASES, lifting_of, relative_error, small_problem, small_schedule

from drl2o.conic.result import Status
from drl2o.conic.solver import BACKENDS
from drl2o.pep.risks import evaluate_risk


def marked(case):
    name = case["schedule"].removesuffix(".csv")
    marks = () if name.endswith("-3") else pytest.mark.slow
    return pytest.param(case, id=f"{name}-{case['epsilon']}", marks=marks)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", [marked(case) for case in CASES])
def test_reference_case(case, backend):
    problem = small_problem(case["problem"])
    schedule = small_schedule(*case["schedule"].removesuffix(".csv").split("-"))
    lifting = lifting_of(problem, loss=case["loss"], norm=case["norm"])

    def risk(epsilon, clusters=None, gradient=False):
        setting = lifting, problem, schedule, epsilon, clusters, backend
        found = evaluate_risk(*setting, gradient=gradient)
        assert found.status == Status.SOLVED
        return found

    robust = risk(case["epsilon"], gradient=True)
    assert robust.empirical == pytest.approx(case["empirical"], rel=1e-8)
    assert robust.value == pytest.approx(case["robust"], rel=1e-4)
    assert risk(case["epsilon"], 1).value == pytest.approx(case["robust_centroid"], rel=1e-4)
    assert risk(np.inf).value == pytest.approx(case["worst_case"], rel=1e-4)
    if case["robust_gradient"]:
        expected = np.column_stack([case["robust_gradient"][c] for c in lifting.algorithm.columns])
        assert relative_error(robust.gradient, expected) < 1e-2
