"""Check a user's arrays against a problem's declaration, and tell shared from per-instance."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from drl2o.errors import InputError


class Spec(NamedTuple):
    """One array of an instance. `axes` has a letter for each axis; equal letters, equal sizes."""

    axes: str
    required: bool = True
    infinite: bool = False  # whether ±inf is allowed


def split(
    specs: Mapping[str, Spec], arrays: Mapping[str, Any]
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], dict[str, int]]:
    """The float64 arrays with the axis N, those without it, and the size of each axis."""
    each: dict[str, np.ndarray] = {}
    shared: dict[str, np.ndarray] = {}
    sizes: dict[str, tuple[int, str]] = {}
    for name, spec in specs.items():
        if name not in arrays:
            if spec.required:
                raise InputError(f"array '{name}' is missing; found {', '.join(arrays) or 'none'}")
            continue
        array = numeric(name, arrays[name], spec.infinite)
        if not spec.axes and array.size == 1:
            array = array.reshape(())
        if array.ndim not in (len(spec.axes), len(spec.axes) + 1):
            one, many = ", ".join(spec.axes), ", ".join("N" + spec.axes)
            raise InputError(f"'{name}' has shape {array.shape}, not ({one}) or ({many})")
        if array.size == 0 and spec.required:
            raise InputError(f"'{name}' is empty: its shape is {array.shape}")
        axes = spec.axes if array.ndim == len(spec.axes) else "N" + spec.axes
        for axis, size in zip(axes, array.shape, strict=True):
            expected, source = sizes.setdefault(axis, (size, name))
            if size != expected:
                raise InputError(
                    f"'{name}' has shape {array.shape}, but '{source}' makes {axis} = {expected}"
                )
        (shared if axes == spec.axes else each)[name] = array
    return each, shared, {"N": 1} | {axis: size for axis, (size, _) in sizes.items()}


def numeric(name: str, value: Any, infinite: bool = False) -> np.ndarray:
    """`value` as a C-ordered float64 array without NaN."""
    if sparse.issparse(value):
        raise InputError(f"'{name}' must be dense: only an LP's A and G may be sparse")
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"'{name}' is ragged: all instances need one shape") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"'{name}' holds {array.dtype}, not real numbers")
    array = np.array(array, dtype=float, order="C")
    bad = np.isnan(array) if infinite else ~np.isfinite(array)
    if bad.any():
        where = tuple(np.argwhere(bad)[0].tolist())
        entry = "NaN" if np.isnan(array[where]) else array[where]
        raise InputError(f"'{name}' holds {entry}" + (f" at index {where}" if where else ""))
    return array
