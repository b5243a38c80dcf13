"""First-order methods, one a file. Each file defines `ALGORITHM`."""

from drl2o import plugins
from drl2o.pep.contracts import Algorithm


def get_algorithm(name: str | Algorithm) -> Algorithm:
    """The algorithm in this package's module `name`, or in the Python file `name`."""
    return plugins.load(__name__, name, "ALGORITHM") if isinstance(name, str) else name
