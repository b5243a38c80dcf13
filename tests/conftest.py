import gc
from pathlib import Path

import pytest

from drl2o import runtime

runtime.configure(threads=1)

MAPPINGS = Path("/proc/self/maps")


@pytest.fixture(autouse=True)
def release_compiled_code():
    """Each compiled kernel is a memory mapping, and XLA crashes at Linux's limit of 65,530."""
    yield
    if MAPPINGS.exists() and MAPPINGS.read_bytes().count(b"\n") > 30_000:
        import jax

        jax.clear_caches()
        gc.collect()
