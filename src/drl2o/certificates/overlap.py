"""Recognise instances that a schedule has seen, which would make a confidence bound false."""

import hashlib
from collections.abc import Collection

import numpy as np

from drl2o.errors import InputError
from drl2o.problems.base import Problem
from drl2o.problems.flat import flat
from drl2o.problems.matrices import sparse_names

DIGEST_BYTES = 8


def fingerprints(problem: Problem) -> list[str]:
    """A hash of each instance's data, which a copy in float32 or in another order shares.

    A matrix that is given as a function is left out, which can only make more instances match.
    """
    names = [name for name in problem.arrays if problem.has(name) and not name.endswith("_star")]
    columns = []
    while names:
        parts = sparse_names(names[0].removesuffix("_data"))
        parts, digest = (parts, _of_entries) if set(parts) <= set(names) else (names[:1], _digest)
        count = 1 if problem.shared.keys() >= set(parts) else len(problem)
        digests = [*map(digest, *(problem[name][:count] for name in parts), strict=True)]
        columns.append(digests * (len(problem) // count))
        names = [name for name in names if name not in parts]
    rows = map(b"".join, zip(*columns, strict=True))
    return [hashlib.blake2b(row, digest_size=DIGEST_BYTES).hexdigest() for row in rows]


def _digest(array: np.ndarray) -> bytes:
    mantissa, exponent = np.frexp(np.asarray(flat(np.asarray(array)), float) + 0.0)
    mantissa, carry = np.frexp(mantissa.astype(np.float32))
    return hashlib.blake2b(mantissa.tobytes() + (exponent + carry).tobytes()).digest()


def _of_entries(data: np.ndarray, row: np.ndarray, col: np.ndarray) -> bytes:
    """The digest of a sparse matrix, however its entries are ordered and padded."""
    order = np.lexsort((col, row))
    order = order[np.flatnonzero(data[order])]
    return b"".join(_digest(part[order]) for part in (data, row, col))


def require_unseen(calibration: Problem, seen: Collection[str], where: str) -> None:
    repeated = np.isin(fingerprints(calibration), list(seen))
    if repeated.any():
        raise InputError(
            f"{repeated.sum()} of the {len(calibration)} calibration instances, such as number "
            f"{repeated.argmax()}, are among {where}: calibration needs new ones"
        )
