"""Total-variation inpainting as a linear program (the paper's Appendix D.3).

x = (U, t) holds the pixels and a bound on each vertical and horizontal difference DU. The rows of
Mx − q are U − image at known pixels, then t − DU, then t + DU. A missing pixel keeps an all-zero
row with a zero multiplier, so that M is a stencil and all instances have one shape.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from drl2o.errors import InputError
from drl2o.pep.lifting import Lifting
from drl2o.pep.oracles import Instance
from drl2o.problems.arrays import Spec
from drl2o.problems.operator_norm import operator_norm
from drl2o.problems.reference.lp_optimality import StandardForm
from drl2o.problems.reference.lp_solution import saddle_point
from drl2o.problems.saddle import STARTS, SaddleProblem
from drl2o.problems.saddle_sizes import Pair


class Inpainting(SaddleProblem):
    """`image` is [channels, height, width] in [0, 1]; `known` is 1 at the pixels that are kept."""

    arrays = {
        "image": Spec("chw"),
        "known": Spec("hw"),
        "x0": Spec("n", required=False),
        "u0": Spec("r", required=False),
    }
    chunk = 1
    recipes = {
        "paper": {"batch_size": 5, "clip": 1},
        "tuned": {
            "batch_size": 9,
            "steps": 80,
            "opening": 2.5,
            "learning_rates": [0.1],
            "betas": [0.9, 0.99],
            "starts": ["flat", "grown"],
            "epsilons": [1e-6, 1e-5, 1e-4],
            "copy_count": 20,
        },
    }

    @classmethod
    def unsolved(cls, arrays: Mapping[str, Any]) -> Self:
        problem = super().unsolved(arrays)
        for name, usual in zip(STARTS, problem._usual_starts(), strict=True):
            if not problem.has(name):
                problem = problem.adding(**{name: usual})
            elif problem[name].shape != usual.shape:
                raise InputError(f"'{name}' needs {usual.shape[1]} entries for these images")
        return problem

    def validate(self) -> None:
        if self["image"].min() < 0 or self["image"].max() > 1:
            raise InputError("'image' must lie in [0, 1]")
        if not np.isin(self["known"], (0, 1)).all():
            raise InputError("'known' must hold only 0 and 1")

    def curvature(self) -> tuple[float, float]:
        """MᵀM = diag(known + 2DᵀD, 2I), and ‖D‖² ≤ 8. `solved` finds the norm itself."""
        return np.sqrt(17), 0.0

    def apply(self, instance: Instance, x: Array) -> Array:
        image = instance["image"]
        pixels, bounds = x[: image.size].reshape(image.shape), x[image.size :]
        jumps = _differences(pixels)
        return jnp.concatenate(
            [(instance["known"] * pixels).ravel(), bounds - jumps, bounds + jumps]
        )

    def adjoint(self, instance: Instance, u: Array) -> Array:
        image = instance["image"]
        above, below = u[image.size :].reshape(2, -1)
        (spread,) = jax.linear_transpose(_differences, image)(below - above)
        pixels = instance["known"] * u[: image.size].reshape(image.shape) + spread
        return jnp.concatenate([pixels.ravel(), above + below])

    def vectors(self, instance: Instance) -> tuple[Array, Array, Array, Array, Array]:
        pixels, jumps = _counts(instance["image"].shape)
        is_pixel = jnp.arange(pixels + jumps) < pixels
        is_equality = jnp.arange(pixels + 2 * jumps) < pixels
        kept = (instance["known"] * instance["image"]).ravel()
        return (
            jnp.where(is_pixel, 0.0, 1.0),
            jnp.pad(kept, (0, len(is_equality) - pixels)),
            jnp.zeros(()),
            jnp.where(is_pixel, 1.0, jnp.inf),
            jnp.where(is_equality, -jnp.inf, 0.0),
        )

    def implied_starts(self) -> list[str]:
        usual = dict(zip(STARTS, self._usual_starts(), strict=True))
        return [name for name in STARTS if np.array_equal(self[name], usual[name])]

    def start(self, instance: Instance) -> Pair:
        x, u = _usual_start(instance["image"].shape, instance["known"], jnp)
        return instance.get("x0", x), instance.get("u0", u)

    def solved(self) -> Self:
        results = [*map(_solve, self["image"], self["known"], self["x0"], self["u0"], strict=True)]
        return self.adding(**{name: np.stack([r[name] for r in results]) for name in results[0]})

    def stressed(self, factor: float) -> Self:
        """The contrast about mid-grey raised by `factor`, with saturation."""
        return self.adding(image=np.clip(0.5 + factor * (self["image"] - 0.5), 0, 1)).solved()

    def diagnostics(self, lifting: Lifting, schedule: Array) -> dict[str, Array]:
        """Also the `psnr`, in decibels against the LP's optimum."""
        offsets, _ = lifting.final_iterates(self, schedule)
        shape = (self.shared | self.each)["image"].shape[-3:]
        error = jnp.mean(offsets[:, : np.prod(shape)] ** 2, axis=1)
        psnr = -10 * jnp.log10(jnp.where(jnp.isnan(error), jnp.inf, error))
        return super().diagnostics(lifting, schedule) | {"psnr": psnr}

    def pixels(self, x: np.ndarray) -> np.ndarray:
        """The images [N, channels, height, width] within the primal points x [N, n]."""
        return x[:, : self["image"][0].size].reshape(self["image"].shape)

    def _usual_starts(self) -> list[np.ndarray]:
        starts = (_usual_start(self["image"].shape[1:], known, np) for known in self["known"])
        return [*map(np.stack, zip(*starts, strict=True))]


def _counts(shape: tuple[int, ...]) -> tuple[int, int]:
    """Of the pixels, and of their differences."""
    channels, height, width = shape
    return channels * height * width, 2 * channels * (height - 1) * (width - 1)


def _usual_start(shape: tuple[int, ...], known: Any, xp: ModuleType) -> Pair:
    """x = 1/2, and u = 1 on every row that is not empty. `xp` is NumPy, or JAX's."""
    pixels, jumps = _counts(shape)
    multipliers = [xp.tile(known.ravel(), shape[0]), xp.ones(2 * jumps)]
    return xp.full(pixels + jumps, 0.5), xp.concatenate(multipliers)


def _differences(pixels: Array) -> Array:
    corner = pixels[:, :-1, :-1]
    down, right = pixels[:, 1:, :-1] - corner, pixels[:, :-1, 1:] - corner
    return jnp.concatenate([down.ravel(), right.ravel()])


def _channel_program(channel: np.ndarray, known: np.ndarray) -> StandardForm:
    at = np.arange(channel.size).reshape(channel.shape)
    pick = sparse.eye_array(channel.size, format="csr")
    corner = pick[at[:-1, :-1].ravel()]
    D = sparse.vstack([pick[at[1:, :-1].ravel()] - corner, pick[at[:-1, 1:].ravel()] - corner])
    bounds, kept = sparse.eye_array(D.shape[0]), known.ravel() > 0
    c = np.concatenate([np.zeros(channel.size), np.ones(D.shape[0])])
    return StandardForm(
        c=c,
        M=sparse.block_array([[pick[kept], None], [-D, bounds], [D, bounds]], format="csr"),
        q=np.concatenate([channel.ravel()[kept], np.zeros(2 * D.shape[0])]),
        equalities=int(kept.sum()),
        lower=np.zeros(len(c)),
        upper=np.where(c > 0, np.inf, 1.0),
    )


def _solve(
    image: np.ndarray, known: np.ndarray, x0: np.ndarray, u0: np.ndarray
) -> dict[str, np.ndarray]:
    """Solve channel by channel, since they decouple, and interleave the results."""
    programs = [_channel_program(channel, known) for channel in image]
    points = [saddle_point(lp, "the inpainting LP") for lp in programs]
    x, u, residuals = (np.stack(part) for part in zip(*points, strict=True))
    pixel_multipliers = np.zeros((len(image), known.size))
    pixel_multipliers[:, known.ravel() > 0] = u[:, : programs[0].equalities]
    bounds = np.split(x[:, known.size :], 2, axis=1)
    bound_multipliers = np.split(u[:, programs[0].equalities :], 4, axis=1)
    x_star = np.concatenate([x[:, : known.size], *bounds], axis=None)
    u_star = np.concatenate([pixel_multipliers, *bound_multipliers], axis=None)
    return {
        "x0": x0,
        "u0": u0,
        "x_star": x_star,
        "u_star": u_star,
        "f_star": x_star[image.size :].sum(),
        "residual": np.max(residuals),
        "own_L": np.array(operator_norm(programs[0].M)),
        "own_mu": np.zeros(()),
        "own_radius": np.hypot(np.linalg.norm(x0 - x_star), np.linalg.norm(u0 - u_star)),
    }


PROBLEM = Inpainting
