"""Convex quadratics, min xᵀQx/2 − bᵀx, in the smooth strongly convex class."""

from collections.abc import Mapping
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.errors import InputError
from drl2o.pep.classes.base import FunctionClass
from drl2o.pep.classes.quadratic import ConvexQuadratic
from drl2o.pep.oracles import Function, Instance, Oracles
from drl2o.pep.tape import Tape
from drl2o.problems.arrays import Spec
from drl2o.problems.base import Arrays, require_optimal
from drl2o.problems.minimisation import OPTIMAL, SUPPLIED, SmoothProblem

NEGLIGIBLE = 1e-6  # asymmetry or negative curvature, relative to ‖Q‖, that float32 can cause


class Quadratic(SmoothProblem):
    """Runs happen in Q's eigenbasis, where they need only `spectrum` and `offset` = x0 − x*."""

    arrays = {
        "Q": Spec("dd"),
        "x0": Spec("d"),
        "b": Spec("d", required=False),
        "x_star": Spec("d", required=False),
    }

    @classmethod
    def defaults(cls, sizes: Mapping[str, int]) -> Arrays:
        return {"b": np.zeros(sizes["d"])}

    def objective(self, instance: Instance, x: Array) -> Array:
        return x @ (instance["Q"] @ x / 2 - instance["b"])

    def uncentred(self) -> Self:
        return super().uncentred().without("spectrum", "offset")

    def oracles(self, tape: Tape, instance: Instance) -> Oracles:
        if not self.has("spectrum"):
            return super().oracles(tape, instance)

        def objective(x: Array) -> Array:
            return jnp.sum(instance["spectrum"] * x**2) / 2

        x0 = tape.vector(0, "point", lambda: instance["offset"])
        return Oracles(tape, instance, x0, Function(tape, self.function_class(), objective))

    def curvature(self) -> tuple[np.ndarray, np.ndarray]:
        spectrum, _ = _eigendecomposition((self.shared | self.each)["Q"])
        return spectrum[:, -1], spectrum[:, 0]

    def solved(self) -> Self:
        spectrum, basis = _eigendecomposition((self.shared | self.each)["Q"])
        b, x0 = ((self[name][:, None] @ basis)[:, 0] for name in ("b", "x0"))
        spectrum = np.broadcast_to(spectrum, b.shape).copy()
        curved = spectrum > 0
        # Along a flat direction the nearest minimiser keeps the start's coordinate.
        minimiser = np.where(curved, b / np.where(curved, spectrum, 1.0), x0)
        size = spectrum[:, -1] * np.linalg.norm(curved * minimiser, axis=1)
        residual = _relative(spectrum * minimiser - b, size + np.linalg.norm(b, axis=1))
        require_optimal(residual, OPTIMAL, "f is unbounded below, as b is not in the range of Q")
        if self.has("x_star"):
            given = (self["x_star"][:, None] @ basis)[:, 0]
            size = spectrum[:, -1] * (np.linalg.norm(given, axis=1) + np.linalg.norm(x0, axis=1))
            error = _relative(spectrum * given - b, size + np.linalg.norm(b, axis=1))
            require_optimal(error, SUPPLIED, "x_star is not optimal")
        return self.adding(
            spectrum=spectrum,
            offset=x0 - minimiser,
            x_star=(basis @ minimiser[..., None])[..., 0],
            f_star=-np.sum(b * minimiser, axis=1) / 2,
            residual=residual,
            own_L=spectrum[:, -1],
            own_mu=spectrum[:, 0],
            own_radius=np.linalg.norm(x0 - minimiser, axis=1),
        )

    def stressed(self, factor: float) -> Self:
        """Q and b scaled, by a tenth of the change: the loss grows exponentially with curvature.

        A start further away would only scale the loss.
        """
        return self.scaled(1 + (factor - 1) / 10, "Q", "b", "spectrum", "f_star", "own_L", "own_mu")

    def tightest(self) -> "ExactQuadratic":
        return ExactQuadratic(self.each, self.shared, self.constants)


class ExactQuadratic(Quadratic):
    """The same instances in the class of quadratics, the paper's equation (3)."""

    def function_class(self) -> FunctionClass:
        return ConvexQuadratic(self.constants.L, self.constants.mu)


def _eigendecomposition(Q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    Q = Q.reshape(-1, *Q.shape[-2:])
    skew = np.abs(Q - Q.mT).max(axis=(1, 2)) > NEGLIGIBLE * np.abs(Q).max(axis=(1, 2))
    if skew.any():
        raise InputError(f"Q of instance {skew.argmax()} is not symmetric")
    spectrum, basis = np.linalg.eigh((Q + Q.mT) / 2)
    size = np.abs(spectrum).max(axis=1, keepdims=True)
    indefinite = (spectrum < -NEGLIGIBLE * size).any(axis=1)
    if indefinite.any():
        worst = indefinite.argmax()
        raise InputError(
            f"Q of instance {worst} is indefinite, not positive semidefinite: it has the "
            f"eigenvalue {spectrum[worst, 0]:.3g}"
        )
    noise = np.maximum(Q.shape[-1] * np.finfo(float).eps * size, -4 * spectrum[:, :1])
    return np.where(spectrum > noise, spectrum, 0.0), basis


def _relative(error: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.linalg.norm(error, axis=1) / np.where(size > 0, size, 1.0)


PROBLEM = Quadratic
