"""The files between the stages: trees of arrays in HDF5, each with its provenance."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from drl2o.errors import InputError
from drl2o.files import replacing

FORMAT_VERSION = 1
PACKAGES = ("drl2o", "jax", "jaxlib", "optax", "numpy", "scipy", "clarabel", "h5py")


def versions() -> dict[str, str]:
    return {"python": sys.version.split()[0]} | {name: version(name) for name in PACKAGES}


def write(path: str | Path, tree: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    """Write nested mappings or data frames of arrays. `settings` includes the `seed`."""
    with (
        replacing(path) as scratch,
        h5py.File(scratch, "w", locking=False, track_order=True) as file,
    ):
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["settings"] = json.dumps(settings)
        file.attrs["seed"] = settings["seed"]
        file.attrs["versions"] = json.dumps(versions())
        _write_group(file, tree)


def read(path: str | Path, group: str = "/") -> dict[str, Any]:
    """The tree below `group`. A data frame comes back as a dictionary of columns."""
    with _opened(path) as file:
        return _read_group(file[group])


def settings(path: str | Path) -> dict[str, Any]:
    with _opened(path) as file:
        return json.loads(file.attrs["settings"])


def groups(path: str | Path) -> list[str]:
    with _opened(path) as file:
        return list(file)


@contextmanager
def _opened(path: str | Path) -> Iterator[h5py.File]:
    with h5py.File(path, "r", locking=False) as file:
        found = file.attrs.get("format_version")
        if found != FORMAT_VERSION:
            raise InputError(f"{path} has format version {found}, not {FORMAT_VERSION}")
        yield file


def _write_group(group: h5py.Group, tree: Mapping[str, Any]) -> None:
    for name, value in tree.items():
        if isinstance(value, Mapping) or hasattr(value, "columns"):
            _write_group(group.create_group(name, track_order=True), value)
        elif np.asarray(value).dtype.kind in "OU":
            group.create_dataset(name, data=np.asarray(value, object), dtype=h5py.string_dtype())
        else:
            group[name] = np.asarray(value)


def _read_group(group: h5py.Group) -> dict[str, Any]:
    return {
        name: _read_group(item)
        if isinstance(item, h5py.Group)
        else (item.asstr() if item.dtype.kind == "O" else item)[()]
        for name, item in group.items()
    }
