"""What an algorithm may ask of a problem. All vectors are measured from the solution."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from drl2o.pep.classes.base import Conditions, FunctionClass, Samples
from drl2o.pep.classes.linear_operator import BoundedOperator
from drl2o.pep.tape import DataTape, Scalar, Tape

Instance = Mapping[str, Array]  # one instance's arrays; empty in the symbolic run


class _Sample(NamedTuple):
    x: Array
    g: Array
    f: Scalar


@dataclass
class Function:
    """A function of a class, which remembers where it was sampled."""

    tape: Tape
    function_class: FunctionClass
    evaluate: Callable[[Array], Array]
    proximal: Callable[[Array, Array], Array] | None = None
    space: int = 0
    solution_gradient: Array | None = None  # zero if left out
    # The value at proximal(v, step), where rounding could move that point out of the domain.
    evaluate_proximal: Callable[[Array, Array], Array] | None = None
    gradient: Callable[[Array], Array] | None = None  # if there is a quicker way than `evaluate`'s

    def __post_init__(self) -> None:
        # Keyed by identity, since traced vectors cannot be compared.
        self._samples: dict[int, _Sample] = {}
        self._at_solution: Array | None = None

    def grad(self, x: Array) -> Array:
        """The gradient at x, or the subgradient that `prox` found there."""
        return self._sample(x).g

    def value(self, x: Array) -> Scalar:
        """The value at x less the value at the solution."""
        return self._sample(x).f

    def prox(self, v: Array, step: Any) -> Array:
        """The minimiser of step·f(x) + ‖x − v‖²/2."""
        proximal = self.proximal
        if proximal is None:
            raise TypeError("this function has no proximal operator")
        x, g = self.tape.proximal(self.space, v, step, lambda: proximal(v, step))
        exact = self.evaluate_proximal
        self._record(x, g, lambda: self.evaluate(x) if exact is None else exact(v, step))
        return x

    def conditions(self) -> Conditions:
        return self.function_class.conditions(self.samples())

    def sampled(self) -> list[_Sample]:
        return list(self._samples.values())

    def samples(self) -> Samples:
        """The solution, then every sample of a symbolic run."""
        samples = self.sampled()
        origin = jnp.zeros_like(samples[0].x)
        slope = origin if self.solution_gradient is None else self.solution_gradient
        solution = _Sample(origin, slope, 0.0 * samples[0].f)
        return Samples(*jax.tree.map(lambda *leaves: jnp.stack(leaves), solution, *samples))

    def _sample(self, x: Array) -> _Sample:
        if id(x) not in self._samples:
            both = functools.cache(lambda: self._value_and_grad(x))
            g = self.tape.vector(
                self.space, "gradient", lambda: self.gradient(x) if self.gradient else both()[1]
            )
            self._record(x, g, lambda: both()[0])
        return self._samples[id(x)]

    def _record(self, x: Array, g: Array, value: Callable[[], Array]) -> None:
        self._samples[id(x)] = _Sample(x, g, self.tape.value(lambda: value() - self._optimum(x)))

    @functools.cached_property
    def _value_and_grad(self) -> Callable[[Array], tuple[Array, Array]]:
        return jax.jit(jax.value_and_grad(self.evaluate))  # traced once, not once a step

    def _optimum(self, like: Array) -> Array:
        if self._at_solution is None:
            self._at_solution = self.evaluate(jnp.zeros_like(like))
        return self._at_solution


@dataclass
class Operator:
    """A linear map from the primal to the dual space, which remembers its arguments."""

    tape: Tape
    operator_class: BoundedOperator
    forward: Callable[[Array], Array]
    backward: Callable[[Array], Array]

    def __post_init__(self) -> None:
        self._applied: list[tuple[Array, Array]] = []
        self._transposed: list[tuple[Array, Array]] = []

    def apply(self, x: Array) -> Array:
        self._applied.append((x, self.tape.vector(1, "gradient", lambda: self.forward(x))))
        return self._applied[-1][1]

    def adjoint(self, u: Array) -> Array:
        self._transposed.append((u, self.tape.vector(0, "gradient", lambda: self.backward(u))))
        return self._transposed[-1][1]

    def conditions(self) -> Conditions:
        sides = (*zip(*self._applied, strict=True), *zip(*self._transposed, strict=True))
        return self.operator_class.conditions(*map(jnp.stack, sides))


@dataclass
class Oracles:
    """A problem as an algorithm sees it. What the problem's form lacks is None.

    smooth: min f(x).  composite: min f(x) + h(x).  saddle: min max f(x) + ⟨u, Mx⟩ − g(u).
    splitting: min f(x) + h(x) by proximal steps alone, from x0 and a subgradient u0 of h there.
    """

    tape: Tape
    instance: Instance
    x0: Array
    f: Function
    h: Any = None  # Function
    u0: Any = None  # Array
    g: Any = None  # Function
    M: Any = None  # Operator

    @property
    def start(self) -> Any:
        """The first iterate: x0, or (x0, u0)."""
        return self.x0 if self.u0 is None else (self.x0, self.u0)

    def at(self, iterate: Any) -> Oracles:
        """Oracles on data that start at `iterate`, with a record of their own, as a loop needs."""
        tape = DataTape()
        x0, u0 = (iterate, None) if self.u0 is None else iterate
        parts = {name: getattr(self, name) for name in "fhgM"}
        fresh = {name: part and replace(part, tape=tape) for name, part in parts.items()}
        return replace(self, tape=tape, x0=x0, u0=u0, **fresh)

    def tilted(self, vectors: Array, values: Array, slope: Array) -> tuple[Array, Array]:
        """Basis vectors in one dimension, and values, after slope·x has moved from h to f."""
        moved = vectors + slope * self.f.solution_gradient  # type: ignore[operator]
        for part, change in ((self.f, slope), (self.h, -slope)):
            x, g, f = part.samples()
            moved += change * g[1:].sum(axis=0)
            values += change * (x @ vectors) @ f.values
        return moved, values

    def level(self, tape: DataTape) -> None:
        """Change a run on data into that on f less its tangent at x*, and h plus that tangent."""
        if (slope := self.f.solution_gradient) is None:
            return
        changed = {id(slope): 0 * slope}
        for part, tilt in ((self.f, -slope), (self.h, slope)):
            for x, g, f in part.sampled():
                changed |= {id(g): g + tilt, id(f): f + tilt @ x}
        for record in (tape.columns[0], tape.values):
            record[:] = [changed.get(id(entry), entry) for entry in record]

    def conditions(self) -> list[Conditions]:
        return [part.conditions() for part in (self.f, self.h, self.g, self.M) if part is not None]

    def squared_distance(self) -> Scalar:
        """The squared distance from the start to the solution; in a splitting, that of x0 + u0."""
        if self.h is not None and self.u0 is not None:
            return self.tape.inner(self.x0 + self.u0, self.x0 + self.u0)
        return sum(self.tape.inner(v, v) for v in (self.x0, self.u0) if v is not None)
