"""Learn step sizes of first-order methods, with a robustness certificate.

problem = drl2o.make_problem("lasso", {"A": A, "b": b, "lam": 0.4})
schedule = drl2o.learn(problem, horizon=10)
x = drl2o.run("lasso", {"A": A, "b": new_b, "lam": 0.4}, schedule).x
"""

import importlib
from typing import TYPE_CHECKING, Any

from drl2o.errors import InputError, SolverError

if TYPE_CHECKING:
    from drl2o.api import certify, evaluate, learn, make_problem, run
    from drl2o.conformance import check_conformance
    from drl2o.formats.schedule import Schedule

__all__ = [
    "InputError",
    "Schedule",
    "SolverError",
    "certify",
    "check_conformance",
    "evaluate",
    "learn",
    "make_problem",
    "run",
]


def __getattr__(name: str) -> Any:
    # Imported on first use: JAX takes seconds to load, and reads its thread limits as it does.
    if name not in __all__:
        raise AttributeError(f"module 'drl2o' has no attribute '{name}'")
    home = {"Schedule": "formats.schedule", "check_conformance": "conformance"}.get(name, "api")
    return getattr(importlib.import_module(f"drl2o.{home}"), name)


def __dir__() -> list[str]:
    return __all__
