"""Process-wide settings that have to be made before JAX and NumPy are imported."""

import ctypes
import gc
import os
import platform
import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

CACHE_BYTES = 2**31
# These shorten compiling, and slow only the steps on images. XLA takes the second only as a flag.
QUICK: dict[str, Any] = {"xla_backend_optimization_level": 1}
_LEAN = "--xla_backend_extra_options=xla_cpu_disable_tiled_emitter,xla_cpu_disable_loop_unrolling"
_UNREADABLE = r"Error reading persistent compilation cache entry for '([^']+)'"
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # glibc's malloc.h


def configure(threads: int | None = None) -> None:
    """Keep to `threads` threads, reuse freed memory, and cache compiled code on disk.

    The cache is `$JAX_COMPILATION_CACHE_DIR`, by default `drl2o` in the user's cache folder.
    """
    # The factorisations are too small to gain from BLAS threads, whose spinning starves XLA's.
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ[name] = "1"
    if threads is not None:
        os.environ["PJRT_NPROC"] = str(threads)
    _add_flags(*(f"--{name}={value}" for name, value in QUICK.items()), _LEAN)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drl2o"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    _trim(cache)
    _repair_when_unreadable(Path(os.environ["JAX_COMPILATION_CACHE_DIR"]))
    gc.set_threshold(20_000)  # importing and tracing make many objects, and little garbage
    if platform.libc_ver()[0] == "glibc":
        # XLA frees its workspace after each call; faulting it in again costs more than the call.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def _add_flags(*flags: str) -> None:
    """Add those that the user has not set."""
    given = os.environ.get("XLA_FLAGS", "")
    new = [flag for flag in flags if flag.partition("=")[0] not in given]
    os.environ["XLA_FLAGS"] = " ".join([given, *new]).strip()


def _trim(cache: Path) -> None:
    """Keep the entries that were used last. JAX's own limit locks and scans at every write."""
    with suppress(OSError):  # another process is trimming it
        entries = {entry: entry.stat() for entry in cache.glob("*-cache")}
        total = 0
        for entry in sorted(entries, key=lambda entry: -entries[entry].st_atime):
            total += entries[entry].st_size
            if total > CACHE_BYTES:
                entry.unlink()


def _repair_when_unreadable(cache: Path) -> None:
    """JAX warns of a damaged entry and compiles again, but stores that only if it is gone."""
    show = warnings.showwarning

    def repair(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (found := re.match(_UNREADABLE, str(message))):
            return show(message, *details, **more)
        for entry in cache.glob(f"{found[1]}-*-cache"):  # the warning names only the function
            with suppress(OSError):
                entry.unlink()

    warnings.filterwarnings("always", _UNREADABLE)
    warnings.showwarning = repair  # type: ignore[assignment]
