"""The class constants of a set of instances: those stated, and the rules for the others."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from drl2o.errors import InputError
from drl2o.pep.contracts import Constants
from drl2o.problems.arrays import numeric

RADIUS_MARGIN = 0.1
ROUNDING = 1e-9  # the share by which an instance may exceed a constant and still be inside
SINGLE_PRECISION = 1e-6  # the share by which a stated constant gives way to cover float32 data
SCALE_LIMIT = 1e60  # of R and L·R, whose fourth powers must stay finite


def class_of(own: Constants, stated: Mapping[str, float]) -> Constants:
    """The stated constants, and for the rest those that cover the instances' `own`."""
    tight = Constants(own.L.max(), own.mu.min(), own.radius.max())
    L = stated.get("L", tight.L or 1.0)
    mu = stated.get("mu", min(tight.mu, 0.9 * L))  # a thinner class is hard to solve over
    radius = stated.get("radius", (1 + RADIUS_MARGIN) * tight.radius or 1.0)
    if mu > L * (1 + SINGLE_PRECISION):
        raise InputError(f"mu = {mu:g} is larger than L = {L:g}")
    if not all(1 / SCALE_LIMIT <= size <= SCALE_LIMIT for size in (radius, L * radius)):
        raise InputError(
            f"radius = {radius:g} and L·radius = {L * radius:g} must lie between "
            f"{1 / SCALE_LIMIT:g} and {SCALE_LIMIT:g}: rescale the data"
        )
    if L < tight.L <= L * (1 + SINGLE_PRECISION):
        L = tight.L
    if mu > tight.mu >= mu - L * SINGLE_PRECISION:
        mu = tight.mu
    if radius < tight.radius <= radius * (1 + SINGLE_PRECISION):
        radius = tight.radius
    # The interpolation condition divides by L − μ; lowering μ only enlarges the class.
    return Constants(float(L), float(min(mu, 0.999 * L)), float(radius))


def checked(name: str, value: Any, may_be_zero: bool) -> float:
    array = numeric(name, value)
    if array.size != 1 or array.item() < 0 or (array.item() == 0 and not may_be_zero):
        found = array.item() if array.size == 1 else f"an array of shape {array.shape}"
        raise InputError(f"'{name}' must be one positive number, not {found}")
    return array.item()


def covers(constants: Constants, own: Constants) -> dict[str, np.ndarray]:
    """For each constant, whether it covers each instance."""
    return {
        "L": constants.L * (1 + ROUNDING) >= own.L,
        "mu": own.mu >= constants.mu - ROUNDING * constants.L,
        "radius": own.radius <= constants.radius * (1 + ROUNDING),
    }
