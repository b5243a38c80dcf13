"""Linear programs: min cᵀx with Ax = b, Gx ≤ h and lower ≤ x ≤ upper."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from drl2o.errors import InputError
from drl2o.pep.contracts import Constants
from drl2o.pep.oracles import Instance
from drl2o.problems import lp_preconditioner, matrices
from drl2o.problems.arrays import Spec, matched, numeric, oriented
from drl2o.problems.base import Arrays, require_optimal
from drl2o.problems.operator_norm import operator_norm
from drl2o.problems.reference import lp_optimality, lp_solution
from drl2o.problems.saddle import STARTS, SaddleProblem
from drl2o.problems.saddle_sizes import Pair, balanced

RIGHT_SIDES = {"A": "b", "G": "h"}
RUIZ_PASSES = 10


class LinearProgram(SaddleProblem):
    """A and G may each be dense or sparse; see `drl2o.problems.matrices`.

    In `shared`, `default_start` tells for x0 and for u0 whether the data left it out.
    """

    has_magnitudes = True
    arrays = {
        "c": Spec("n"),
        "A": Spec("pn", required=False),
        "b": Spec("p", required=False),
        "G": Spec("mn", required=False),
        "h": Spec("m", required=False),
        **dict.fromkeys(matrices.sparse_names("A"), Spec("a", required=False)),
        **dict.fromkeys(matrices.sparse_names("G"), Spec("g", required=False)),
        "lower": Spec("n", required=False, infinite=True),
        "upper": Spec("n", required=False, infinite=True),
        "x0": Spec("n", required=False),
        "u0": Spec("r", required=False),
        "x_star": Spec("n", required=False),
        "u_star": Spec("r", required=False),
    }

    @classmethod
    def defaults(cls, sizes: Mapping[str, int]) -> Arrays:
        n, p, m = sizes["n"], sizes.get("p", 0), sizes.get("m", 0)
        if sizes.get("r", p + m) != p + m:
            raise InputError(
                f"'u0' and 'u_star' need {p + m} entries, one for each row of A and of G, "
                f"not {sizes['r']}"
            )
        absent = {name: np.zeros((0, n)) for name, rows in (("A", p), ("G", m)) if rows == 0}
        return absent | {
            "b": np.zeros(0),
            "h": np.zeros(0),
            "lower": np.full(n, -np.inf),
            "upper": np.full(n, np.inf),
            "x0": np.zeros(n),
            "u0": np.zeros(p + m),
        }

    @classmethod
    def unsolved(cls, arrays: Mapping[str, Any]) -> Self:
        arrays, shapes = _normalised(arrays)
        problem = super().unsolved(arrays)
        for name, side in RIGHT_SIDES.items():
            shape = (problem[side].shape[1], problem["c"].shape[1])
            if shapes.get(name, shape) != shape:
                raise InputError(
                    f"'{name}' has shape {shapes[name]}, but '{side}' and 'c' make it {shape}"
                )
        lower, upper = problem["lower"], problem["upper"]
        if (empty := (lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
            i, j = np.argwhere(empty)[0]
            raise InputError(
                f"instance {i} is infeasible: x[{j}] has lower = {lower[i, j]:g} "
                f"and upper = {upper[i, j]:g}"
            )
        flags = {"default_start": np.array([name not in arrays for name in STARTS])}
        return replace(problem, shared=problem.shared | flags).runnable()

    def runnable(self) -> Self:
        """A copy in which the positions of sparse entries are integers within the matrices."""
        each, shared = dict(self.each), dict(self.shared)
        for name, side in RIGHT_SIDES.items():
            shape = (self[side].shape[1], self["c"].shape[1])
            for key, size in zip(matrices.sparse_names(name)[1:], shape, strict=True):
                holder = each if key in each else shared
                if key in holder:
                    holder[key] = matrices.checked_indices(key, holder[key], size)
        return replace(self, each=each, shared=shared)

    def apply(self, instance: Instance, x: Array) -> Array:
        Ax, Gx = (
            matrices.multiply(instance, name, x, len(instance[side]), transpose=False)
            for name, side in RIGHT_SIDES.items()
        )
        return jnp.concatenate([Ax, -Gx])

    def adjoint(self, instance: Instance, u: Array) -> Array:
        from_A, from_G = (
            matrices.multiply(instance, name, part, len(instance["c"]), transpose=True)
            for name, part in zip(RIGHT_SIDES, jnp.split(u, [len(instance["b"])]), strict=True)
        )
        return from_A - from_G

    def vectors(self, instance: Instance) -> tuple[Array, Array, Array, Array, Array]:
        z = instance
        floor = jnp.concatenate([jnp.full_like(z["b"], -jnp.inf), jnp.zeros_like(z["h"])])
        return z["c"], jnp.concatenate([z["b"], -z["h"]]), z["lower"], z["upper"], floor

    def magnitudes(self, instance: Instance, sizes: Pair) -> Pair:
        signs = {"A": 1, "A_data": 1, "G": -1, "G_data": -1}  # since M = [A; −G]
        z = {k: signs[k] * jnp.abs(v) if k in signs else v for k, v in instance.items()}
        return self.adjoint(z, sizes[1]), self.apply(z, sizes[0])

    def equilibration(self, instance: Instance) -> Pair:
        """Ruiz's, then one pass of Pock and Chambolle's, as in PDLP."""

        def ruiz(_: int, sizes: Pair) -> Pair:
            a, (of_A, of_G) = sizes[0], jnp.split(sizes[1], [len(instance["b"])])
            A, G = (matrices.largest(instance, k, a, b) for k, b in (("A", of_A), ("G", of_G)))
            return balanced(sizes, (jnp.maximum(A[0], G[0]), jnp.concatenate([A[1], G[1]])))

        sizes = jax.lax.fori_loop(0, RUIZ_PASSES, ruiz, super().equilibration(instance))
        return balanced(sizes, self.magnitudes(instance, sizes))

    def preconditioner(self) -> Arrays:
        return lp_preconditioner.fit(self)

    def preconditioned(self, learned: Mapping[str, Any]) -> Self:
        """Constants that the data stated are dropped, since they are in the user's units."""
        if not learned:
            return self
        arrays = lp_preconditioner.checked(learned, *(self[name].shape[1] for name in STARTS))
        # A `Solver` replaces a default start without a word to the problem.
        untouched = [name in self.shared and not self.shared[name].any() for name in STARTS]
        arrays["default_start"] = self.shared["default_start"] & untouched
        arrays["stated"] = np.zeros(len(Constants._fields), bool)
        problem = replace(self, shared=self.shared | arrays).without("own_L")._restarted()
        if not self.has("f_star"):
            return problem
        return problem.with_curvature().with_radius().in_class({})

    def implied_starts(self) -> list[str]:
        wanted = self.shared["default_start"] & self.has("start")
        return list(itertools.compress(STARTS, wanted))

    def start(self, instance: Instance) -> Pair:
        if "start" not in instance:
            return super().start(instance)
        x, u = self.projected(instance, lp_preconditioner.predicted(instance))
        return instance.get("x0", x), instance.get("u0", u)

    def standard_forms(self) -> Iterator[lp_optimality.StandardForm]:
        for i in range(len(self)):
            z = self.shared | self.take(i).each
            if i == 0 or self._matrix_varies():
                A, G = (
                    matrices.as_scipy(z, name, (len(z[side]), len(z["c"])))
                    for name, side in RIGHT_SIDES.items()
                )
                M = sparse.vstack([A, -G], format="csr")
            q = np.concatenate([z["b"], -z["h"]])
            yield lp_optimality.StandardForm(z["c"], M, q, len(z["b"]), z["lower"], z["upper"])

    def curvature(self) -> tuple[np.ndarray, np.ndarray]:
        forms = itertools.islice(self.standard_forms(), None if self._matrix_varies() else 1)
        norms = np.array([operator_norm(self._scaled(lp.M)) for lp in forms])
        return np.resize(norms, len(self)), np.zeros(len(self))

    def solved(self) -> Self:
        found = map(self._solution, range(len(self)), self.standard_forms(), strict=True)
        x, u, residual = map(np.array, zip(*found, strict=True))
        supplied = " or ".join(filter(self.has, ("x_star", "u_star")))
        require_optimal(residual, lp_optimality.OPTIMAL, f"{supplied} is not optimal")
        norm, mu = self.curvature()
        return self.adding(
            x_star=x,
            u_star=u,
            f_star=np.sum(self["c"] * x, axis=1),
            residual=residual,
            own_L=norm,
            own_mu=mu,
        ).with_radius()

    def stressed(self, factor: float) -> Self:
        """b, h and the bounds scaled by `factor`, which moves x* and keeps u*."""
        return self.scaled(factor, "b", "h", "lower", "upper", "x_star")._restarted().solved()

    def _restarted(self) -> Self:
        """A copy with the starts that its preconditioner gives for its present vectors."""
        if not (names := self.implied_starts()):
            return self
        starts = dict(zip(STARTS, self.without(*names).mapped(type(self).start), strict=True))
        return self.adding(**{name: starts[name] for name in names})

    def _scaled(self, M: sparse.csr_array) -> sparse.csr_array:
        if not self.has("x_scale"):
            return M
        return sparse.csr_array(M * self.shared["x_scale"] * self.shared["u_scale"][:, None])

    def _matrix_varies(self) -> bool:
        return any(name.partition("_")[0] in RIGHT_SIDES for name in self.each)

    def _solution(self, i: int, lp: lp_optimality.StandardForm) -> lp_optimality.Pair:
        # Any optimal x and any optimal u form a saddle point, so either may be supplied alone.
        names = ("x_star", "u_star")
        found = {name: self[name][i] for name in names if self.has(name)}
        if len(found) < len(names):
            pair = lp_solution.saddle_point(lp, f"instance {i}")
            if not found:
                return pair
            found = {"x_star": pair.x, "u_star": pair.u} | found
        x, u = found["x_star"], found["u_star"]
        return lp_optimality.Pair(x, u, lp_optimality.residual(lp, x, u))


def _normalised(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, tuple[int, ...]]]:
    """Plain arrays, with full bounds and without empty constraints, and SciPy matrices' shapes."""
    specs = LinearProgram.arrays
    arrays, shapes = matched(specs, given), {}
    for name, side in RIGHT_SIDES.items():
        parts = matrices.sparse_names(name)
        if found := matrices.as_entries(name, arrays.get(name)):
            del arrays[name]
            arrays, shapes[name] = arrays | found[0], found[1]
        is_sparse = any(part in arrays for part in parts)
        if is_sparse and name in arrays:
            raise InputError(f"'{name}' is given both dense and sparse")
        needed = [*(parts if is_sparse else [name]), side]
        if all(numeric(key, arrays[key]).size == 0 for key in needed if key in arrays):
            arrays = {key: value for key, value in arrays.items() if key not in needed}
        elif missing := [key for key in needed if key not in arrays]:
            raise InputError(f"array '{missing[0]}' is missing: {', '.join(needed)} go together")
    bounds = {k: numeric(k, arrays[k], True) for k in ("lower", "upper") if k in arrays}
    uniform = {name: bound.item() for name, bound in bounds.items() if bound.size == 1}
    sizes = {a: n for k, shape in shapes.items() for a, n in zip(specs[k].axes, shape, strict=True)}
    arrays |= oriented({k: spec for k, spec in specs.items() if k not in uniform}, arrays, sizes)
    if "c" in arrays:
        arrays |= {name: np.full(arrays["c"].shape[-1:], bound) for name, bound in uniform.items()}
    return arrays, shapes


PROBLEM = LinearProgram
