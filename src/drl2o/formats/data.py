"""Read a problem's arrays from a .npz or HDF5 file."""

import zipfile
import zlib
from pathlib import Path

import h5py
import numpy as np

from drl2o.errors import InputError

MAX_BYTES = 2**33  # of all arrays, uncompressed


def read_arrays(path: str | Path) -> dict[str, np.ndarray]:
    """The arrays at the top level of the file. Pickled objects are refused, never loaded."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    try:
        return _read_hdf5(path) if h5py.is_hdf5(path) else _read_npz(path)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is truncated, damaged, or neither .npz nor HDF5 ({error})"
        ) from error


def _read_npz(path: Path) -> dict[str, np.ndarray]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        _require_small(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            try:
                with archive.open(member) as stream:
                    arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise InputError(
                    f"'{name}' in {path} holds pickled objects, which are never loaded: save "
                    f"plain numbers, and a sparse matrix as {name}_data, {name}_row and {name}_col"
                ) from None
    return arrays


def _read_hdf5(path: Path) -> dict[str, np.ndarray]:
    with h5py.File(path, "r", locking=False) as file:
        found = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        _require_small(path, sum(item.nbytes for item in found.values()))
        # Scalars such as lam and L are often stored as attributes.
        numbers = {k: v for k, v in file.attrs.items() if isinstance(v, np.number)}
        return {k: np.asarray(v) for k, v in numbers.items()} | {k: v[()] for k, v in found.items()}


def _require_small(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds {size / 2**30:.1f} GiB, past the limit of {MAX_BYTES / 2**30:g} GiB"
        )
