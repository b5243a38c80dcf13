import os

import pytest

from drl2o import runtime

# Most of the tests' time is compiling. Their own functions run once, and so are not optimised.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
runtime.configure(threads=1)


@pytest.fixture(autouse=True, scope="session")
def brief_work():
    """Long training runs, large inputs and the commands still get optimised code."""
    from drl2o.compiled import expecting

    with expecting(20):
        yield


@pytest.fixture(autouse=True)
def room_for_compiled_code():
    """Many tests compile by themselves, outside the library's functions that see to this."""
    from drl2o.compiled import make_room

    make_room()
