import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from snakemake.utils import update_config

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test can fall through to a real download."""
    monkeypatch.setenv("DRL2O_DATA", str(tmp_path / "image data"))
    monkeypatch.setenv("DRL2O_MIRROR", "unreachable://")


@pytest.fixture(scope="session")
def settings():
    """A function from presets and changes to the merged configuration, before it is checked."""

    def merged(*presets, **changes):
        raw = yaml.safe_load((ROOT / "config.yaml").read_text())
        for name in presets:
            update_config(raw, yaml.safe_load((ROOT / f"workflow/presets/{name}.yaml").read_text()))
        update_config(raw, changes)
        return raw

    return merged


class Checkout:
    """A copy of the workflow and the library, run from another folder. Both paths have spaces."""

    def __init__(self, folder):
        self.root, self.work = folder / "the code", folder / "my runs"
        self.work.mkdir()
        for name in ("src", "scripts", "workflow", "profiles", "envs"):
            shutil.copytree(ROOT / name, self.root / name)
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(ROOT / name, self.root)
        self.base = {}

    def start(self, *arguments, **changes):
        raw = yaml.safe_load(yaml.safe_dump(self.base))
        update_config(raw, changes)
        (self.work / "changes.yaml").write_text(yaml.safe_dump(raw))
        command = [sys.executable, "-m", "snakemake", *arguments, "--cores", "1"]
        command += ["--snakefile", self.root / "Snakefile", "--configfile"]
        command += [self.root / "workflow/presets/quick.yaml", "changes.yaml"]
        environment = os.environ | {
            "PYTHONPATH": str(self.root / "src"),
            "DRL2O_DATA": str(self.work / "images"),
            "DRL2O_MIRROR": "unreachable://",
        }
        return subprocess.Popen(
            command,
            cwd=self.work,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, fails=False, **changes):
        process = self.start(*arguments, **changes)
        output, _ = process.communicate()
        assert bool(process.returncode) == fails, output
        return output

    def pending(self, *arguments, **changes):
        """The number of jobs of each rule in a dry run."""
        output = self.run(*arguments, "--dry-run", **changes)
        counts = dict(re.findall(r"^(\w+) +(\d+)$", output, re.MULTILINE))
        return {rule: int(n) for rule, n in counts.items() if rule not in ("total", "all")}

    @contextmanager
    def edited(self, name):
        path = self.root / name
        text, before = path.read_bytes(), path.stat()
        path.write_bytes(text + b"# edited\n")
        try:
            yield
        finally:
            path.write_bytes(text)
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    made = Checkout(tmp_path_factory.mktemp("workflow"))
    made.base = {
        "only_experiments": "quadratic",
        "only_recipes": "tuned",
        "experiments": {"quadratic": {"horizons": [1]}},
    }
    # Checkpoints at every step, so that a test need not wait for one.
    module = made.root / "src/drl2o/learning/checkpoint.py"
    module.write_text(module.read_text() + "INTERVAL = 0.0\n")
    return made
