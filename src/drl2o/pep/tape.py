"""The record of a run. Each oracle call adds a column to G, and perhaps a value to F.

An oracle hands the tape a thunk for each thing that it returns. A `DataTape` calls the thunk
and keeps the result for the lift. A `SymbolicTape` ignores it and returns a new basis vector.
Both see the same calls in the same order, so the lift and the conditions cannot disagree.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.conic.affine import Affine, Lift, inner

Kind = Literal["point", "gradient"]  # in units of R, or of L·R
Thunk = Callable[[], Array]
Scalar = Any  # an Array on data, an Affine in the symbolic run


class Tape(Protocol):
    """`space` numbers the Gram block: 0 for primal vectors, 1 for dual ones."""

    def vector(self, space: int, kind: Kind, compute: Thunk) -> Array: ...

    def value(self, compute: Thunk) -> Scalar: ...

    def proximal(self, space: int, v: Array, step: Array, compute: Thunk) -> tuple[Array, Array]:
        """The proximal point x of v, and the subgradient (v − x)/step."""

    def inner(self, u: Array, v: Array) -> Scalar: ...


class DataTape:
    """A run on one instance."""

    def __init__(self) -> None:
        self.columns: dict[int, list[Array]] = defaultdict(list)
        self.values: list[Array] = []

    def vector(self, space: int, kind: Kind, compute: Thunk) -> Array:
        self.columns[space].append(compute())
        return self.columns[space][-1]

    def value(self, compute: Thunk) -> Array:
        self.values.append(compute())
        return self.values[-1]

    def proximal(self, space: int, v: Array, step: Array, compute: Thunk) -> tuple[Array, Array]:
        x = compute()
        return x, self.vector(space, "gradient", lambda: (v - x) * (1 / step))

    def inner(self, u: Array, v: Array) -> Array:
        return jnp.vdot(u, v)

    def extend(self, columns: dict[int, list[Array]], values: list[Array]) -> None:
        """Add the record of a compiled loop, whose every entry has a leading axis of steps."""
        for space, own in columns.items():
            self.columns[space].append(jnp.stack(own, 1).reshape(-1, own[0].shape[-1]))
        if values:
            self.values.append(jnp.stack(values, 1).ravel())

    def lift(self) -> Lift:
        bases = [jnp.vstack(self.columns[space]) for space in sorted(self.columns)]
        return Lift(tuple(map(_gram, bases)), jnp.hstack(self.values))


@jax.custom_jvp
def _gram(basis: Array) -> Array:
    return jnp.inner(basis, basis)  # XLA would make a copy for `basis.T`


@_gram.defjvp
def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """By symmetry the derivative takes one product, where JAX's own takes two."""
    half = jnp.inner(tangents[0], primals[0])
    return _gram(*primals), half + half.T


class Layout(NamedTuple):
    """The kinds of the columns of each Gram block, and the length of F."""

    kinds: tuple[tuple[Kind, ...], ...]
    values: int

    @property
    def sides(self) -> list[int]:
        return [len(block) for block in self.kinds]


class SymbolicTape:
    """A run on coefficients. Without a layout its vectors are empty and it finds the layout."""

    def __init__(self, layout: Layout | None = None) -> None:
        self._sides = layout.sides if layout else []
        self._width = layout.values if layout else 0
        self._kinds: dict[int, list[Kind]] = defaultdict(list)
        self._values = 0

    def vector(self, space: int, kind: Kind, compute: Thunk) -> Any:
        column = sum(self._sides[:space]) + len(self._kinds[space])
        self._kinds[space].append(kind)
        return (np.arange(sum(self._sides)) == column).astype(float)

    def value(self, compute: Thunk) -> Affine:
        entry: Any = (np.arange(self._width) == self._values).astype(float)
        no_terms: Any = np.zeros((0, sum(self._sides)))
        self._values += 1
        return Affine(no_terms, no_terms, entry, jnp.zeros(()))

    def proximal(self, space: int, v: Array, step: Array, compute: Thunk) -> tuple[Array, Array]:
        g = self.vector(space, "gradient", compute)
        return v - step * g, g

    def inner(self, u: Array, v: Array) -> Affine:
        return inner(u, v)

    def layout(self) -> Layout:
        return Layout(tuple(tuple(self._kinds[s]) for s in sorted(self._kinds)), self._values)
