"""L-smooth, μ-strongly convex functions (Taylor, Hendrickx and Glineur, 2017)."""

from dataclasses import dataclass

from jax import Array

from drl2o.conic.affine import Affine, inner
from drl2o.pep.classes.base import FunctionClass, Samples


@dataclass(frozen=True)
class SmoothConvex(FunctionClass):
    """f − μ‖·‖²/2 is convex and (L − μ)-smooth, with 0 ≤ μ < L."""

    L: Array | float
    mu: Array | float = 0.0

    def inequality(self, a: Samples, b: Samples) -> Affine:
        dx = a.x - b.x
        dg = a.g - b.g - self.mu * dx
        lower_model = b.f + inner(b.g + self.mu / 2 * dx, dx)
        return a.f - lower_model - inner(dg, dg) / (2 * (self.L - self.mu))
