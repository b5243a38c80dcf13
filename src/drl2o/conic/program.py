"""The data of the conic program, which all back ends share."""

from typing import NamedTuple

from jax import Array

from drl2o.conic.affine import Affine, Lift


class Program(NamedTuple):
    """max Σ weightᵢ·objective(zᵢ) over zᵢ in Ξ, with Σ weightᵢ·‖zᵢ − centreᵢ‖ ≤ radius."""

    objective: Affine  # [1]
    inequalities: Affine  # ≥ 0
    equalities: Affine  # = 0
    semidefinite: tuple[Affine, ...]  # each one's `matrix` ⪰ 0
    centres: Lift  # [N, ...]
    weights: Array  # [N], summing to 1
    radius: Array | None  # None for the worst-case program, whose one centre is 0
    extent: Array  # the typical norm of a point of Ξ
