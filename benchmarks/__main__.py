"""Run the benchmark on one core, each family in a process of its own, and print Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from drl2o import runtime

FAMILIES = ["quadratic", "lasso", "inpainting"]
SECTIONS = ["steps", "batches", "horizons", "job"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--largest", action="store_true", help="only the largest horizon's steps")
    parser.add_argument("--steps", type=int, default=100, help="of each run; at least 20")
    parser.add_argument("--out", type=Path, default=Path("results/benchmark"))
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    runtime.configure(threads=1)
    options.out.mkdir(parents=True, exist_ok=True)
    if options.worker:
        return _work(options)

    import pandas as pd

    for section in options.sections:
        rows = []
        for family in options.families:
            if section != "job":
                rows += _rows(options, section, family, {})
                continue
            with tempfile.TemporaryDirectory() as cache:
                for state in ("empty", "filled"):
                    began = time.perf_counter()
                    (row,) = _rows(options, section, family, {"JAX_COMPILATION_CACHE_DIR": cache})
                    rows.append(row | {"cache": state, "process_s": time.perf_counter() - began})
        table = pd.DataFrame(rows)
        if section == "steps":
            del table["peak_mb"]  # of a process that also ran Clarabel, diffcp and earlier cases
            table["speed_up"] = table["clarabel_ms"] / table["ms"]
        table.to_csv(options.out / f"{section}.csv", index=False)
        print(f"\n## {section}\n\n{table.to_markdown(index=False, floatfmt='.3g')}", flush=True)
        if section == "steps" and not options.largest:
            print(f"\nThe `paper` recipe's steps project to {_core_hours(table):.2f} core-hours.")


def _rows(options: Any, section: str, family: str, environment: dict[str, str]) -> list[dict]:
    command = [sys.executable, "-m", "benchmarks", "--worker", "--out", str(options.out)]
    command += ["--steps", str(options.steps), "--sections", section, "--families", family]
    command += ["--largest"] * options.largest
    output = subprocess.check_output(command, env=os.environ | environment, text=True)
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def _work(options: Any) -> None:
    from benchmarks import cases, sections

    (section,), (family,) = options.sections, options.families
    problem = cases.instances(family, options.out)
    if options.largest:
        cases.HORIZONS[family] = cases.HORIZONS[family][-1:]
    for row in getattr(sections, section)(family, problem, options.steps):
        print(json.dumps({"family": family} | row), flush=True)
        print(section, family, row.get("K", ""), f"{row['ms']:.1f} ms", file=sys.stderr)


def _core_hours(table: Any) -> float:
    """1000 steps of each method and radius at every horizon, interpolated linearly in K."""
    import numpy as np

    total = 0.0
    for _, rows in table[table["method"] != "one cluster"].groupby(["family", "epsilon"]):
        total += np.interp(range(1, rows["K"].max() + 1), rows["K"], rows["ms"]).sum()
    return total / 3600


if __name__ == "__main__":
    main()
