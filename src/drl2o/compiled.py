"""Keep a long-lived process under Linux's limit on memory mappings.

Each compiled kernel takes some, a horizon takes thousands, and XLA crashes at the default 65,530.
"""

import gc
from pathlib import Path

import jax

MAPPINGS = Path("/proc/self/maps")
CROWDED = 30_000

_events: set[str] = set()  # JAX reports durations only as it compiles


def _note(event: str, duration_secs: float, **details: str | int) -> None:
    _events.add(event)


jax.monitoring.register_event_duration_secs_listener(_note)


def make_room() -> None:
    """Drop JAX's compiled code if it is crowding the process. What is used again is reloaded."""
    if _events and MAPPINGS.exists() and MAPPINGS.read_bytes().count(b"\n") > CROWDED:
        jax.clear_caches()
        gc.collect()
    _events.clear()
