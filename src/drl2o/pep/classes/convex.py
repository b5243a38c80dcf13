"""Closed convex functions."""

from drl2o.conic.affine import Affine, inner
from drl2o.pep.classes.base import FunctionClass, Samples


class Convex(FunctionClass):
    """f(a) ≥ f(b) + ⟨g(b), a − b⟩."""

    def inequality(self, a: Samples, b: Samples) -> Affine:
        return a.f - b.f - inner(b.g, a.x - b.x)
