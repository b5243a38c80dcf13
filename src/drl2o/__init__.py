"""Learn step sizes of first-order methods, with a robustness certificate.

problem = drl2o.make_problem("lasso", {"A": A, "b": b, "lam": 0.4})
schedule = drl2o.learn(problem, tolerance=1e-6)
x = drl2o.solve("lasso", {"A": A, "b": new_b, "lam": 0.4}, schedule).x
"""

import importlib
from typing import TYPE_CHECKING, Any

from drl2o import runtime as runtime
from drl2o.errors import InputError, SolverError

if TYPE_CHECKING:
    from drl2o.api import certify as certify
    from drl2o.api import evaluate as evaluate
    from drl2o.api import make_problem as make_problem
    from drl2o.api import run as run
    from drl2o.certificates.certificate import Certificate as Certificate
    from drl2o.certificates.quantiles import Guarantee as Guarantee
    from drl2o.conformance import check_conformance as check_conformance
    from drl2o.formats.parametric import Parametric as Parametric
    from drl2o.formats.schedule import Schedule as Schedule
    from drl2o.learner import learn as learn
    from drl2o.learning.recipes import Recipe as Recipe
    from drl2o.pep.contracts import Algorithm as Algorithm
    from drl2o.pep.contracts import Parameter as Parameter
    from drl2o.pep.contracts import Recurrence as Recurrence
    from drl2o.pep.risks import Risk as Risk
    from drl2o.picture import plot as plot
    from drl2o.problems.base import Problem as Problem
    from drl2o.solver import Solver as Solver
    from drl2o.solver import solve as solve
    from drl2o.solving.run import Points as Points
    from drl2o.solving.solution import Solution as Solution

_MODULES = {
    "api": ["certify", "evaluate", "make_problem", "run"],
    "certificates.certificate": ["Certificate"],
    "certificates.quantiles": ["Guarantee"],
    "conformance": ["check_conformance"],
    "formats.parametric": ["Parametric"],
    "formats.schedule": ["Schedule"],
    "learner": ["learn"],
    "learning.recipes": ["Recipe"],
    "pep.contracts": ["Algorithm", "Parameter", "Recurrence"],
    "pep.risks": ["Risk"],
    "picture": ["plot"],
    "problems.base": ["Problem"],
    "solver": ["Solver", "solve"],
    "solving.run": ["Points"],
    "solving.solution": ["Solution"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = ["InputError", "SolverError"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    # Imported on first use: JAX takes seconds to load, and reads its thread limits as it does.
    if name not in _HOMES:
        raise AttributeError(f"module 'drl2o' has no attribute '{name}'")
    return getattr(importlib.import_module(f"drl2o.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "runtime"]
