"""Schedules with occasional long steps, as starts for training.

They come from joining shorter schedules with one long step between them (Grimmer, Shu and Wang,
"Composing optimized stepsize schedules for gradient descent", 2024). Gradient methods rarely find
such a pattern from a constant start, since each arrangement of the long steps is a local minimum.
"""

import functools
from math import sqrt

import numpy as np

from drl2o.pep.contracts import Constants

Rated = tuple[float, tuple[float, ...]]  # a worst-case rate, and the steps in units of 1/L


def long_steps(constants: Constants, horizon: int) -> np.ndarray:
    """The join with the best worst-case gap at μ = 0, its reciprocals mapped into [μ, L]."""
    steps = np.array(_for_the_gap(horizon)[1])[:, None]
    return 1 / (constants.mu + (constants.L - constants.mu) / steps)


@functools.cache
def _for_the_gap(horizon: int) -> Rated:
    def join(first: Rated, second: Rated) -> Rated:
        a, b = first[0], second[0]
        root = sqrt(a * a + 8 * a * b)
        return 2 * a * b / (a + 4 * b + root), (*first[1], 1 + (root - a) / (4 * a * b), *second[1])

    joins = (join(_balanced(k), _for_the_gap(horizon - 1 - k)) for k in range(horizon))
    return min(joins, default=(1.0, ()))


@functools.cache
def _balanced(horizon: int) -> Rated:
    """The best opening; at 2ⁿ − 1 steps it is the silver schedule."""

    def join(first: Rated, second: Rated) -> Rated:
        a, b = first[0], second[0]
        root = sqrt(a * a + 6 * a * b + b * b)
        return 2 * a * b / (a + b + root), (*first[1], 1 + (root - a - b) / (2 * a * b), *second[1])

    joins = (join(_balanced(k), _balanced(horizon - 1 - k)) for k in range(horizon))
    return min(joins, default=(1.0, ()))
