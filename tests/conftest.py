import pytest

from drl2o import runtime

runtime.configure(threads=1)


@pytest.fixture(autouse=True)
def room_for_compiled_code():
    """Many tests compile by themselves, outside the library's functions that see to this."""
    from drl2o.compiled import make_room

    make_room()
