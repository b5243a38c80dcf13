"""What JAX's cache, Clarabel, the keyboard and a system without locks can do to a run."""

import os
import subprocess
import sys
from compression import zstd

import cvxpy
import pytest

import drl2o
from drl2o import runtime
from drl2o.files import write_text
from drl2o.pipeline import job


def python(code, *words, **environment):
    command = [sys.executable, "-c", code, *words]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_a_truncated_cache_entry_is_written_again(tmp_path):
    code = "from drl2o import runtime; runtime.configure(1); import jax; jax.jit(abs)(1.0)"
    python(code, JAX_COMPILATION_CACHE_DIR=str(tmp_path))
    (entry,) = tmp_path.glob("*-cache")
    entry.write_bytes(entry.read_bytes()[:100])
    assert python(code, JAX_COMPILATION_CACHE_DIR=str(tmp_path)).stderr == ""
    assert zstd.decompress(entry.read_bytes())


def test_the_cache_keeps_what_was_used_last(tmp_path, monkeypatch):
    (cache := tmp_path / "drl2o").mkdir()
    for used, name in enumerate(["notes", "b-cache", "c-cache", "a-cache"]):
        (cache / name).write_bytes(bytes(10))
        os.utime(cache / name, (used, 0))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(runtime, "CACHE_BYTES", 25)
    runtime.configure()
    assert sorted(os.listdir(cache)) == ["a-cache", "c-cache", "notes"]


def test_ctrl_c_ends_a_command_even_where_it_would_be_swallowed():
    code = """
import signal
from drl2o import cli
def importing():
    try:
        signal.raise_signal(signal.SIGINT)
    except BaseException:
        pass
signal.signal(signal.SIGINT, signal.default_int_handler)
cli.runtime.configure = importing
cli.main()
"""
    ended = python(code, "evaluate", "d.npz", "--problem=lp", "--schedule=s.csv")
    assert (ended.returncode, ended.stderr) == (130, "drl2o: interrupted\n")


def test_a_panic_in_clarabel_is_a_failed_solve(case, cases, monkeypatch):
    from drl2o.conic import clarabel_backend

    class PanicException(BaseException):
        pass

    def panic(*arguments, **options):
        raise PanicException

    def attempt(*arguments, **options):
        raise StopAfter(solve(*arguments, **options).solution)

    class StopAfter(Exception):
        pass

    solve = clarabel_backend.solve
    monkeypatch.setattr(cvxpy.Problem, "solve", panic)
    monkeypatch.setattr(clarabel_backend, "solve", attempt)
    schedule = drl2o.Schedule.load(cases / "quadratic-1.csv", "gradient_descent")
    with pytest.raises(StopAfter, match="^None$"):
        drl2o.certify(case("quadratic"), schedule, 0.1, backend="clarabel")


def test_a_system_without_fcntl_still_writes(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    write_text(tmp_path / "a", "text")
    job.lock(tmp_path)
    assert (tmp_path / "a").read_text() == "text" and "one run at a time" in capsys.readouterr().err
