"""What an algorithm is. One definition runs on data, in compiled loops, and on symbols."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, Self

import jax
import numpy as np
from jax import Array

from drl2o.errors import InputError
from drl2o.pep.oracles import Oracles

MAX_UNROLLED = 128  # steps that are compiled one by one, as those of a conic program are

State = tuple[Any, ...]  # the iterate, then whatever else the next step reads
Form = Literal["smooth", "composite", "saddle", "splitting"]
Iterate = Any  # x, or x and its multipliers for a saddle or a splitting problem


class Constants(NamedTuple):
    """The class: smoothness L (‖M‖ for a saddle problem), strong convexity μ and radius R."""

    L: Any
    mu: Any
    radius: Any

    def widened(self, margin: float) -> Constants:
        """A larger class, by the share `margin` in each constant."""
        return Constants(self.L * (1 + margin), self.mu / (1 + margin), self.radius * (1 + margin))


Design = Callable[[Constants, int], np.ndarray]  # a schedule for a class and a horizon


class Parameter(str):
    """The name of a schedule's column, with its domain and its units.

    A value is `positive`, or else non-negative. It scales as L to the `power`.

    >>> Parameter("step", positive=True, power=-1) == "step"
    True
    """

    positive: bool
    power: int

    def __new__(cls, name: str, positive: bool = False, power: int = 0) -> Self:
        parameter = super().__new__(cls, name)
        parameter.positive, parameter.power = positive, power
        return parameter


STEP, TAU, SIGMA = (Parameter(name, positive=True, power=-1) for name in ("step", "tau", "sigma"))


class Recurrence(NamedTuple):
    """An algorithm's loop as state₀ = init(oracles) and stateₖ = step(oracles, stateₖ₋₁, rowₖ).

    A state is a tuple that begins with the iterate. Called, this is the generator of the iterates.

    >>> halve = Recurrence(lambda oracles: (8.0,), lambda oracles, state, row: (state[0] * row,))
    >>> list(halve(None, [0.5, 0.5]))
    [4.0, 2.0]
    """

    init: Callable[[Oracles], State]
    step: Callable[[Oracles, State, Array], State]

    def __call__(
        self, oracles: Oracles, schedule: Array, state: State | None = None
    ) -> Iterator[Iterate]:
        state = state or self.init(oracles)
        for row in schedule:
            state = self.step(oracles, state, row)
            yield state[0]


def at_start(oracles: Oracles) -> State:
    """The first state of a method without memory."""
    return (oracles.start,)


def at_rest(oracles: Oracles) -> State:
    """The first state of a method that remembers the iterate before."""
    return oracles.start, oracles.start


@dataclass(frozen=True)
class Algorithm:
    """A first-order method whose parameters are a schedule [K, len(columns)].

    Gradient descent, xₖ = xₖ₋₁ − stepₖ·∇f(xₖ₋₁), is:

    >>> def run(oracles, schedule):
    ...     x = oracles.x0
    ...     for (step,) in schedule:
    ...         x = x - step * oracles.f.grad(x)
    ...         yield x
    >>> standard = lambda constants, horizon: np.full((horizon, 1), 1 / constants.L)
    >>> Algorithm("descent", "smooth", ("step",), run, standard).has_pep
    True

    A generator is unrolled when it is compiled. A `Recurrence` in its place compiles one step,
    and can be resumed with its memory intact.
    """

    name: str
    form: Form
    columns: tuple[str, ...]  # names, or `Parameter`s
    run: Callable[[Oracles, Array], Iterator[Iterate]] | Recurrence  # yields the iterates 1…K
    standard: Design  # the textbook schedule, which converges
    start: Design | None = None  # the flat start of training, if not `standard`
    known: tuple[Design, ...] = ()  # other starts, which a recipe asks for by name
    prepare: Callable[[Any], Any] | None = None  # adds arrays that `run` reads directly

    @property
    def parameters(self) -> list[Parameter]:
        """A plain name is a step size if it is step, tau or sigma, and otherwise a pure number."""
        usual: dict[str, Parameter] = {size: size for size in (STEP, TAU, SIGMA)}
        return [c if isinstance(c, Parameter) else usual.get(c, Parameter(c)) for c in self.columns]

    @functools.cached_property
    def has_pep(self) -> bool:
        """Whether `run` only combines linearly what its oracles return, as the symbolic run needs.

        Such a run commutes with every linear map of those vectors, which is tried on a random one.
        """
        embedding = np.random.default_rng(0).normal(size=(3, 5))
        try:
            with jax.ensure_compile_time_eval():
                plain, mapped = self._asked(np.eye(3)), self._asked(embedding)
            return self.prepare is None and np.allclose(plain @ embedding, mapped)
        except TypeError, ValueError, AttributeError, LookupError:
            return False

    def prepared(self, problem: Any) -> Any:
        """The problem with the arrays that `run` reads."""
        self.require_form(problem.form)
        return problem if self.prepare is None else self.prepare(problem)

    def require_form(self, form: Form) -> None:
        if form != self.form:
            raise InputError(f"{self.name} solves {self.form} problems, and this one is {form}")

    def begin(self, oracles: Oracles) -> State:
        """The state at the oracles' start."""
        return self.run.init(oracles) if isinstance(self.run, Recurrence) else at_start(oracles)

    def advance(self, oracles: Oracles, state: State, rows: Array) -> State:
        """The state after these rows, on data. A generator starts afresh from the iterate."""
        run = self.run
        if isinstance(run, Recurrence):

            def step(state: State, row: Array) -> tuple[State, None]:
                return run.step(oracles.at(state[0]), state, row), None

            return jax.lax.scan(step, state, rows)[0]
        require_unrollable(len(rows))
        return ([*run(oracles.at(state[0]), rows)][-1],)

    def last(self, oracles: Oracles, schedule: Array) -> Iterate:
        """The last iterate on data, with at least the last step's calls recorded by `oracles`."""
        if isinstance(self.run, Recurrence):
            state = self.advance(oracles, self.begin(oracles), schedule[:-1])
            return next(self.run(oracles, schedule[-1:], state))
        require_unrollable(len(schedule))
        return [*self.run(oracles, schedule)][-1]

    def _asked(self, embedding: np.ndarray) -> np.ndarray:
        """The arguments and iterates of a run whose oracles answer with random vectors."""
        rng = np.random.default_rng(1)
        asked: list[np.ndarray] = []

        def answer(*arguments: Any) -> np.ndarray:
            asked.extend(arguments[:1])
            return rng.normal(size=3) @ embedding

        part = SimpleNamespace(grad=answer, prox=answer, apply=answer, adjoint=answer)
        oracles: Any = SimpleNamespace(x0=answer(), u0=answer(), f=part, h=part, g=part, M=part)
        paired = self.form in ("saddle", "splitting")
        oracles.start = (oracles.x0, oracles.u0) if paired else oracles.x0
        schedule: Any = rng.uniform(0.5, 1.0, (4, len(self.columns)))
        iterates = list(self.run(oracles, schedule))
        return np.array(asked + jax.tree.leaves(iterates))


def require_unrollable(horizon: int) -> None:
    if not 1 <= horizon <= MAX_UNROLLED:
        raise InputError(f"the horizon is {horizon}, and the limit is 1 to {MAX_UNROLLED} steps")
