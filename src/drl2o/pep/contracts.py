"""The two things that the risks are built from: an algorithm and a set of instances."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax
import numpy as np
from jax import Array

from drl2o.pep.oracles import Instance, Oracles
from drl2o.pep.tape import Scalar, Tape

Form = Literal["smooth", "composite", "saddle"]
Iterate = Any  # x, or (x, u) for a saddle problem


class Constants(NamedTuple):
    """The class: smoothness L (‖M‖ for a saddle problem), strong convexity μ and radius R."""

    L: Any
    mu: Any
    radius: Any

    def widened(self, margin: float) -> "Constants":
        """A larger class, by the share `margin` in each constant."""
        return Constants(self.L * (1 + margin), self.mu / (1 + margin), self.radius * (1 + margin))


Design = Callable[[Constants, int], np.ndarray]  # a schedule for a class and a horizon


@dataclass(frozen=True)
class Instances:
    """N instances of one problem and a class, as a pytree. See `drl2o.problems.base.Problem`."""

    each: dict[str, Any]  # arrays with the leading axis N
    shared: dict[str, Any]  # arrays without it
    constants: Constants

    form: ClassVar[Form]
    chunk: ClassVar[int] = 256  # instances that run side by side; 1 where one fills the cache

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(
            cls, lambda p: ((p.each, p.shared, p.constants), None), lambda _, parts: cls(*parts)
        )

    def __len__(self) -> int:
        return len(next(iter(self.each.values())))

    def take(self, index: Any) -> Self:
        """The instances at `index`, an array of positions or a slice."""
        return replace(self, each={name: array[index] for name, array in self.each.items()})

    def with_constants(self, constants: Constants) -> Self:
        return replace(self, constants=constants)

    def tightest(self) -> "Instances":
        """The same instances in the smallest function class that is known to hold them."""
        return self

    def oracles(self, tape: Tape, instance: Instance) -> Oracles:
        """The oracles of one instance. Only the thunks may read `instance`."""
        raise NotImplementedError

    def measure(self, oracles: Oracles, iterate: Iterate, metric: str) -> Scalar:
        """How far `iterate` is from optimal."""
        raise NotImplementedError


@dataclass(frozen=True)
class Algorithm:
    """A first-order method whose parameters are a schedule [K, len(columns)]."""

    name: str
    form: Form
    columns: tuple[str, ...]
    run: Callable[[Oracles, Array], Iterator[Iterate]]  # yields the iterates 1…K
    standard: Design  # the textbook schedule, which converges
    start: Design | None = None  # the flat start of training, if not `standard`
    known: tuple[Design, ...] = ()  # other starts, which a recipe asks for by name
    prepare: Callable[[Any], Any] | None = None  # adds arrays that `run` reads directly

    @property
    def has_pep(self) -> bool:
        """Whether `run` uses the oracles alone, as the symbolic run needs."""
        return self.prepare is None

    def prepared(self, problem: Any) -> Any:
        """The problem with the arrays that `run` reads."""
        return problem if self.prepare is None else self.prepare(problem)
