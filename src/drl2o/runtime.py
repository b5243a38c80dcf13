"""Process-wide settings that have to be made before JAX and NumPy are imported."""

import ctypes
import os
import platform
from pathlib import Path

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
    # These halve the compile time, and the compiled code is as fast.
    flags = "--xla_backend_optimization_level=1 --xla_cpu_use_fusion_emitters=false"
    os.environ.setdefault("XLA_FLAGS", flags)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "drl2o"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if platform.libc_ver()[0] == "glibc":
        # XLA frees its workspace after each call; faulting it in again costs more than the call.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
