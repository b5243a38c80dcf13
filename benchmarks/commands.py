"""Wall times of what users call, on all cores, beside another checkout such as a release."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import drl2o
from benchmarks import cases
from drl2o.algorithms.known_schedules import silver
from drl2o.pep.contracts import Constants

Rows = Iterator[dict[str, Any]]
CLI = "import sys; from drl2o.cli import main; sys.exit(main())"
LASSO = ["--problem", "lasso", "--quiet"]
SMALL = """
import numpy as np, drl2o
rng = np.random.default_rng(0)
A = rng.normal(size=(30, 60)) / np.sqrt(30)
signals = rng.normal(size=(300, 60)) * (rng.random((300, 60)) < 0.1)
drl2o.learn(drl2o.make_problem("lasso", {"A": A, "b": signals @ A.T, "lam": 0.1}), horizon=5)
"""
CALLS = {
    "solve": lambda data, schedule: drl2o.solve("lasso", data, schedule),
    "evaluate": lambda data, schedule: drl2o.evaluate(drl2o.make_problem("lasso", data), schedule),
    "certify": lambda data, schedule: drl2o.certify(
        drl2o.make_problem("lasso", data), schedule, 1e-4, clusters=10
    ),
}


class Bench(NamedTuple):
    folder: Path
    other: Path | None

    def timed(self, name: str, *arguments: str, compare: bool = True, again: bool = True) -> dict:
        """Seconds with an empty compilation cache, then with the cache that this leaves."""
        row: dict[str, Any] = {"case": name}
        for prefix, root in (("other_", compare and self.other), ("", cases.ROOT)):
            python = f"{root}/.venv/bin/python" if prefix else sys.executable
            with tempfile.TemporaryDirectory() as cache:
                for state in ("empty", "filled")[: 1 + again] if root else ():
                    words = [word.replace("{scratch}", cache) for word in arguments]
                    paths = {"PYTHONPATH": f"{root}/src", "XDG_CACHE_HOME": cache}
                    row[prefix + state], row[prefix + "mb"] = self._run([python, *words], paths)
        return row

    def _run(self, command: list[str], settings: dict[str, str]) -> tuple[float, float]:
        began, log = time.perf_counter(), self.folder / "log"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("XLA_", "JAX_"))}
        with log.open("w") as output:
            child = subprocess.Popen(
                command,
                cwd=self.folder,
                env=inherited | settings,
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(log.read_text())
        return time.perf_counter() - began, usage.ru_maxrss / 1024


def learning(bench: Bench) -> Rows:
    np.savez(bench.folder / "train.npz", **cases.drawn("lasso", "train", 1000))
    command = ["learn", "train.npz", *LASSO, "--horizon", "10", "--out", "steps.csv"]
    yield bench.timed("learn, 1,000 LASSO instances, K = 10", "-c", CLI, *command)
    yield bench.timed("learn in Python, 300 of 30 × 60, K = 5", "-c", SMALL, again=False)


def using(bench: Bench) -> Rows:
    """From the command line, and as a second call in one process. Both solve any references."""
    schedule = drl2o.Schedule("ista", silver(Constants(6.0, 0.0, 1.0), 10))
    schedule.save(bench.folder / "silver.csv")
    options = {"solve": ["--out", "X.npz"], "certify": ["--epsilon", "1e-4", "--clusters", "10"]}
    for size in (250, 2500):
        np.savez(bench.folder / "new.npz", **(data := cases.drawn("lasso", "new", size)))
        for name, call in CALLS.items():
            command = [name, "new.npz", *LASSO, "--schedule", "silver.csv", *options.get(name, [])]
            row = bench.timed(f"{name}, {size:,}", "-c", CLI, *command, compare=name != "solve")
            for _ in range(2):
                began = time.perf_counter()
                call(data, schedule)
            # A child's peak memory starts from this process's, which these calls have raised.
            row = {key: value for key, value in row.items() if not key.endswith("mb")}
            yield row | {"python": time.perf_counter() - began}


def long(bench: Bench) -> Rows:
    np.savez(bench.folder / "q.npz", Q=np.diag([0.0, 0.3, 1.0]), x0=np.eye(3), mu=0, L=1, radius=1)
    steps = silver(Constants(1.0, 0.0, 1.0), 127)
    drl2o.Schedule("gradient_descent", steps).save(bench.folder / "long.csv")
    command = ["certify", "q.npz", "--problem", "quadratic", "--schedule", "long.csv"]
    yield bench.timed(
        "certify, the silver schedule, K = 127", "-c", CLI, *command, compare=False, again=False
    )


def workflow(bench: Bench) -> Rows:
    command = [
        "reproduce",
        "--preset",
        "quick",
        "--cores",
        "all",
        "--config",
        "output={scratch}/out",
    ]
    yield bench.timed("the quick preset", "-c", CLI, *command, again=False)


def main() -> None:
    sections = {section.__name__: section for section in (learning, long, workflow, using)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="with its own .venv")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.against and options.against.resolve())
        for name in options.sections:
            table = pd.DataFrame(sections[name](bench))
            print(f"\n## {name}\n\n{table.to_markdown(index=False, floatfmt='.4g')}", flush=True)


if __name__ == "__main__":
    main()
