"""Check a user's arrays against a problem's declaration, and tell shared from per-instance."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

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
    each, shared = {}, {}
    sizes: dict[str, tuple[int, str]] = {}
    for name, spec in specs.items():
        if name not in arrays:
            if spec.required:
                raise InputError(f"array '{name}' is missing; found {', '.join(arrays) or 'none'}")
            continue
        array = numeric(name, arrays[name], spec.infinite)
        if array.ndim not in (len(spec.axes), len(spec.axes) + 1):
            shape = ", ".join(spec.axes)
            raise InputError(f"'{name}' has shape {array.shape}, not ({shape}) or (N, {shape})")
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
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise InputError(f"'{name}' holds {array.dtype}, not real numbers")
    array = np.array(array, dtype=float, order="C")
    bad = np.isnan(array) if infinite else ~np.isfinite(array)
    if bad.any():
        where = tuple(np.argwhere(bad)[0].tolist())
        raise InputError(f"'{name}' holds {array[where]} at index {where}")
    return array
