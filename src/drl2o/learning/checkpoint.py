"""A side file from which an interrupted training run resumes exactly."""

import hashlib
import time
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np

from drl2o.files import replacing
from drl2o.identity import source_digest

INTERVAL = 15.0  # seconds between writes


def fingerprint(settings: Any, data: Any, sources: list[Path]) -> str:
    """A hash of the settings' `repr`, the arrays in `data`, the library and these source files."""
    versions = source_digest(), jax.__version__, np.__version__
    digest = hashlib.sha256(repr((settings, versions)).encode())
    for leaf in jax.tree.leaves(data):
        digest.update(np.ascontiguousarray(leaf).ravel().data)
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()


class Checkpoint:
    """Stores a dictionary of arrays under a fingerprint."""

    def __init__(self, path: Path, key: str) -> None:
        self._path, self._key, self._written = Path(path), key, time.monotonic()

    def load(self) -> dict[str, np.ndarray]:
        """What was saved under this fingerprint; nothing if the file is absent or damaged."""
        try:
            with np.load(self._path) as stored:
                if stored["fingerprint"] == self._key:
                    return {name: stored[name] for name in stored if name != "fingerprint"}
        except OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile:
            pass
        return {}

    def due(self) -> bool:
        return time.monotonic() - self._written >= INTERVAL

    def save(self, arrays: dict[str, Any]) -> None:
        with replacing(self._path) as scratch, scratch.open("wb") as file:
            np.savez(file, fingerprint=self._key, **arrays)
        self._written = time.monotonic()
