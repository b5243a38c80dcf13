"""Start each local job as a fork of one process that has imported the libraries.

Importing them takes longer than most jobs. A job is still a process of its own, with its own log,
benchmark and exit status. On a cluster, or in a conda environment, Snakemake starts it as usual.
"""

import multiprocessing
import runpy
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from multiprocessing.connection import wait
from typing import Any

_context = multiprocessing.get_context("forkserver")
_lock = threading.Lock()  # starting a process polls the others, and two polls of one collide


def fork_scripts() -> None:
    """Make Snakemake's `script` directive use the fork server."""
    from snakemake.benchmark import benchmarked
    from snakemake.script import PythonScript

    _context.set_forkserver_preload(["drl2o.pipeline.preloaded"])
    usual: Callable = PythonScript.execute_script

    def execute(script: Any, path: str, edit: bool = False) -> None:
        if script.conda_env or script.container_img or script.env_modules or script.shadow_dir:
            return usual(script, path, edit)
        process = _context.Process(target=_run, args=(path,))
        with _lock:
            process.start()
        record = script.bench_record
        with nullcontext() if record is None else benchmarked(process.pid, record):
            wait([process.sentinel])
        with _lock:
            process.join()
        if process.exitcode:
            raise subprocess.CalledProcessError(process.exitcode, path)

    PythonScript.execute_script = execute  # type: ignore[method-assign,assignment]


def _run(path: str) -> None:
    try:
        runpy.run_path(path, run_name="__main__")
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)
