"""What diffcp 1.1.9 does that its back end works around. If one fails, diffcp has changed."""

import diffcp
import numpy as np
import pytest
from reference import lifting_of, relative_error, small_problem, small_schedule
from scipy import sparse

from drl2o.conic import diffcp_backend
from drl2o.errors import InputError
from drl2o.pep.risks import evaluate_risk


def largest_eigenvalue(side, method):
    """min t with tI − C ⪰ 0: the dual residual, and the error of the value's derivative in C."""
    C = np.random.default_rng(0).normal(size=(side, side))
    C += C.T
    pack = diffcp.cones.vec_symm
    A, b, c = sparse.csc_matrix(-pack(np.eye(side))[:, None]), -pack(C), np.ones(1)
    options = {"eps": 1e-9} if method == "SCS" else {}
    x, y, _, _, adjoint = diffcp.solve_and_derivative(
        A, b, c, {"s": [side]}, solve_method=method, mode="dense", **options
    )
    values, vectors = np.linalg.eigh(C)
    assert x.item() == pytest.approx(values[-1], rel=1e-5)
    _, db, _ = adjoint(c, np.zeros_like(b), np.zeros_like(b))
    expected = -pack(np.outer(vectors[:, -1], vectors[:, -1]))
    return np.linalg.norm(A.T @ y + c), relative_error(db, expected)


@pytest.mark.parametrize(("side", "method"), [(3, "CLARABEL"), (4, "SCS"), (6, "SCS")])
def test_diffcp_is_right_with_scs_or_a_small_cone(side, method):
    assert max(largest_eigenvalue(side, method)) < 1e-3


@pytest.mark.parametrize("side", [4, 6])
def test_diffcp_with_clarabel_has_a_wrong_dual_and_derivative_from_side_four(side):
    assert min(largest_eigenvalue(side, "CLARABEL")) > 0.01


def test_diffcp_with_clarabel_does_not_raise_on_an_infeasible_program():
    A, b = sparse.csc_matrix([[1.0], [-1.0]]), np.array([-1.0, -1.0])
    x, *_ = diffcp.solve_and_derivative(A, b, np.ones(1), {"l": 2}, solve_method="CLARABEL")
    assert not (A @ x <= b).all()


def test_a_program_too_large_for_the_dense_derivative_is_refused(monkeypatch):
    monkeypatch.setattr(diffcp_backend, "MAX_SIZE", 10)
    problem, schedule = small_problem("quadratic"), small_schedule("quadratic", 3)
    with pytest.raises(InputError, match="another back end"):
        evaluate_risk(lifting_of(problem), problem, schedule, 0.01, backend="diffcp")
