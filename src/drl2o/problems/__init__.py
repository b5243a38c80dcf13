"""Problems, one a file. Each file defines `PROBLEM`, a subclass of `base.Problem`."""

from drl2o import plugins
from drl2o.problems.base import Problem


def get_problem(name: str | type[Problem]) -> type[Problem]:
    """The problem in this package's module `name`, or in the Python file `name`."""
    return plugins.load(__name__, name, "PROBLEM") if isinstance(name, str) else name
