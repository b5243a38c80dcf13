"""The start of a run and of each of its jobs. This module loads without NumPy and JAX."""

import os
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from drl2o import runtime
from drl2o.errors import InputError, SolverError


def start(snakemake: Any) -> dict[str, Any]:
    """Send output to the job's log, keep to its threads and devices, and give its settings."""
    log = os.open(snakemake.log[0], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log, stream.fileno())
    sys.excepthook = _report
    runtime.configure(snakemake.threads)
    if not has_gpu(snakemake):
        os.environ["JAX_PLATFORMS"] = "cpu"
        if jax := sys.modules.get("jax"):  # a forked job's, which has read the variable
            jax.config.update("jax_platforms", "cpu")
    return snakemake.params.get("settings", {})


def has_gpu(snakemake: Any) -> bool:
    return bool(snakemake.resources.get("gpu"))


def checkpoint_of(output: str) -> Path:
    """A training job's side file. Snakemake would delete a declared output before a rerun."""
    return Path(output).with_suffix(".checkpoint")


def call_python_by_name() -> None:
    """Snakemake does not quote the interpreter's path, so a space in it would fail every job."""
    if " " in sys.executable:
        folder, sys.executable = os.path.split(sys.executable)
        os.environ["PATH"] = folder + os.pathsep + os.environ["PATH"]


def lock(folder: Path) -> None:
    """Refuse a second run on `folder`. The system releases the lock however this process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        import fcntl

        fcntl.flock(
            os.open(folder / ".lock", os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB
        )
    except BlockingIOError:
        sys.exit(f"Another run is writing to {folder}: wait for it, or set another 'output'.")
    except (ImportError, OSError) as error:
        print(f"{folder} cannot be locked ({error}): start one run at a time.", file=sys.stderr)


def _report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    if isinstance(error, InputError | SolverError):
        print(f"Error: {error}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)
