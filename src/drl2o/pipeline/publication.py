"""The published results: copies of an experiment's small files, and where they came from."""

import json
import os
import platform
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from drl2o.files import replacing, write_text
from drl2o.pipeline import storage


def publish(
    output: Path, published: Path, study: str, files: list[Path], manifest: Mapping[str, Any]
) -> None:
    """Replace what was published of `study` by `files`, which are relative to `output`."""
    record = published / study / "manifest.json"
    names = sorted(file.as_posix() for file in files)
    before = json.loads(record.read_text())["files"] if record.exists() else []
    copy(output, published, files)
    whole = {**manifest, "versions": storage.versions(), "files": names}
    write_text(record, json.dumps(whole, indent=1, ensure_ascii=False) + "\n")
    for stale in (published / name for name in set(before) - set(names)):
        if stale.resolve().is_relative_to(published.resolve()):
            stale.unlink(missing_ok=True)


def copy(output: Path, published: Path, files: Iterable[Path]) -> None:
    for file in files:
        with replacing(published / file) as scratch:
            shutil.copyfile(output / file, scratch)


def commit(checkout: Path) -> str | None:
    """The checkout's commit, marked if tracked files outside results/ differ from it."""

    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", "-C", checkout, *arguments], text=True).strip()

    if not (checkout / ".git").exists():
        return None
    changed = git("status", "--porcelain", "--untracked-files=no", "--", ".", ":!results")
    return git("rev-parse", "HEAD") + ("-dirty" if changed else "")


def hardware() -> dict[str, Any]:
    """The machine that publishes, which on a cluster is not the one that trained."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "processor": models[0] if models else platform.processor(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
    }


def run_time(outputs: Iterable[str]) -> dict[str, Any]:
    """Totals from Snakemake's benchmark of the job behind each output."""
    jobs = pd.concat(pd.read_csv(Path(file).with_suffix(".tsv"), sep="\t") for file in outputs)
    return {
        "jobs": len(jobs),
        "job_hours": round(jobs["s"].sum() / 3600, 3),
        "peak_memory_mb": pd.to_numeric(jobs["max_rss"], errors="coerce").fillna(0).max().item(),
    }
