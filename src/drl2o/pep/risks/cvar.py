"""Conditional value at risk (CVaR): the mean of the worst share α of the outcomes.

Its largest value within the Wasserstein distance ε is

    min over λ ≥ 0 of  λε/α + CVaR_α(Sᵢ(λ)),    Sᵢ(λ) = sup over z in Ξ of ℓ(z) − λ‖z − ẑᵢ‖.

A solution of the robust mean's program holds every Sᵢ at one price λ, and multipliers that prove
it. So this module only chooses which of those programs to solve.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o import compiled
from drl2o.conic import solver
from drl2o.conic.accuracy import SAMPLED, TIGHT, Tolerance
from drl2o.conic.program import Normalised, Rows, Solution, lagrangian, normalise
from drl2o.conic.proof import robust_bound
from drl2o.conic.result import Status
from drl2o.errors import InputError
from drl2o.pep.instances import Instances
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks.base import Evaluation, Risk
from drl2o.pep.risks.dr_l2o import Robust
from drl2o.pep.risks.l2o import Empirical

MAX_SOLVES = 30  # in the search for the price
OVERSHOOT, LEAP = 1.5, 30.0  # the power and the largest factor of a step that seeks a bracket
EDGE = 0.02  # the least share of a bracket that a solve cuts off
RANKINGS, TRAINING_RANKINGS = 12, 2  # of the instances, under shared multipliers


def require_cvar(cvar: float | None, clusters: int | None = None) -> None:
    """Check what a user asks for. None and 1 both stand for the mean."""
    if cvar is None:
        return
    if not 0 < cvar <= 1:
        raise InputError(
            f"cvar is the share of worst outcomes to average, above 0 and at most 1, not {cvar:g}"
        )
    if cvar < 1 and clusters is not None:
        raise InputError("cvar does not go with clusters: their means hide the worst instances")


def at_level(risk: Risk, cvar: float) -> Risk:
    """The risk with the CVaR in place of the mean. Multipliers are shared in place of clusters.

    >>> at_level(Robust(0.01, clusters=1), 0.1)
    RobustCVaR(cvar=0.1, epsilon=0.01, shared=True)
    """
    require_cvar(cvar)
    if cvar == 1 or not risk.reads_data:
        return risk
    if type(risk) is Empirical:
        return CVaR(cvar)
    if type(risk) is Robust:
        return RobustCVaR(cvar, risk.epsilon, shared=risk.clusters is not None)
    raise InputError(f"cvar needs the method dr-l2o, l2o or opt-pep, not {risk.name}")


def tail_mean(values: Any, cvar: float) -> Any:
    """CVaR_α = min over t of t + mean((values − t)₊)/α, for a NumPy or a JAX vector.

    >>> float(tail_mean(np.array([1.0, 8.0, 2.0, 4.0]), 0.5))
    6.0
    """
    if cvar == 1:
        return values.mean()
    shares = _shares(len(values), cvar)
    return values[(-values).argsort()[: len(shares)]] @ shares


@dataclass(frozen=True)
class CVaR(Risk):
    """CVaR_α(ℓ(zᵢ)), the mean loss of the worst share α = `cvar` of the instances.

    >>> at_level(Empirical(), 0.1)
    CVaR(cvar=0.1)
    """

    cvar: float

    name = "l2o"

    def value(self, lifting: Lifting, problem: Instances, schedule: Array) -> Array:
        return tail_mean(lifting.losses(problem, schedule), self.cvar)


@dataclass(frozen=True)
class RobustCVaR(Risk):
    """sup of CVaR_α(ℓ) over distributions on Ξ within the distance ε of the instances' lifts.

    With `shared`, one set of multipliers serves every instance. That gives an upper bound from
    programs of a single lift.

    >>> lifting = Lifting(drl2o.Schedule("ista", [0.1]).algorithm)
    >>> risks = CVaR(0.5), RobustCVaR(0.5, 0.01), RobustCVaR(0.5, 0.01, shared=True)
    >>> a, b, c = (r.evaluate(lifting, small_lasso, np.full((1, 2, 1), 0.1)).value for r in risks)
    >>> bool(a < b <= c)
    True
    """

    cvar: float
    epsilon: float = 1.0
    shared: bool = False

    name = "dr-l2o"
    has_radius = with_copies = True

    def evaluate(
        self,
        lifting: Lifting,
        problem: Instances,
        schedules: np.ndarray,
        backend: str = "structured",
        memory: dict[str, np.ndarray] | None = None,
    ) -> Evaluation:
        """Proved upper bounds. With `memory` they are only as tight as a gradient needs."""
        radius, tolerance, ceiling = self.epsilon / self.cvar, SAMPLED, np.inf
        if memory is None:
            tolerance, ceiling = TIGHT, Robust(radius).ceiling(lifting, problem, schedules)
        each = []
        for schedule in schedules:
            data, pullback = _lifted(lifting, problem, radius, schedule)
            program, losses = jax.device_get(data)
            tail = _Tail(program, losses, self.cvar, backend, tolerance, memory, ceiling)
            found = tail.shared() if self.shared else tail.exact()
            gradient = np.asarray(pullback(_derivative(data, found.weights, found.solution)))
            gradient = np.where(found.status == Status.FAILED, np.nan, gradient)
            gap = abs(found.upper - found.lower) if found.upper < np.inf else np.inf
            empirical, iterations = tail_mean(losses, self.cvar), found.solution.iterations
            each.append(Evaluation(found.upper, gap, gradient, empirical, iterations, found.status))
        return jax.tree.map(lambda *leaves: np.stack(leaves), *each)


class _Found(NamedTuple):
    upper: float
    lower: float
    weights: np.ndarray  # of the instances in the tail
    solution: Solution
    status: Status


class _Priced(NamedTuple):
    """What every instance does at one price. By convexity, a mixture of two is feasible too."""

    radius: Any  # of the robust mean's program that has this price
    solution: Solution
    bounds: np.ndarray  # on each Sᵢ
    lengths: np.ndarray  # of the moves


@dataclass(frozen=True)
class _Tail:
    """One schedule's problem. `program` is the robust mean's, at the radius ε/α."""

    program: Normalised
    losses: np.ndarray
    cvar: float
    backend: str
    tolerance: Tolerance
    memory: dict[str, np.ndarray] | None
    ceiling: float

    @property
    def budget(self) -> Any:
        """ε/α, in the program's units."""
        return self.program.radius

    def exact(self) -> _Found:
        """Find the price at which the tail's moves use up the radius, by a bracketing search.

        Solving for the tail's own weights would leave the other instances without multipliers.
        """
        budget = radius = self.budget
        over, worst, upper, sides = None, Status.SOLVED, np.inf, []
        for solves in range(MAX_SOLVES):
            solution, status, _ = self._solve(self.program._replace(radius=radius))
            if solves == 0:
                under = self._priced(0 * radius, jax.tree.map(np.zeros_like, solution))
            last, worst = self._priced(radius, solution), max(worst, status)
            spent = self._weights(last.bounds) @ last.lengths
            under, over = (last, over) if spent <= budget else (under, last)
            sides.append(spent <= budget)
            share, weights = self._crossing(under, over or under)
            mixed = jax.tree.map(functools.partial(_mix, share), under, over or under)
            upper = min(upper, self._proved(mixed.solution.multipliers, mixed.bounds))
            gains = _gains(self.program, mixed.solution.moves)
            lower = float(weights @ (self.losses + self.program.unit * gains))
            if status == Status.FAILED:  # its moves need not be feasible
                lower = tail_mean(self.losses, self.cvar)
            if status == Status.FAILED or self._closed(upper, lower):
                return _Found(upper, lower, weights, mixed.solution, worst)
            if over is None or under.radius == 0:
                radius = radius * np.clip(budget / max(spent, 1e-300), 1 / LEAP, LEAP) ** OVERSHOOT
            else:  # interpolation alone can creep up on the price from one side
                cut = 0.5 if sides[-1] == sides[-2] else np.clip(share, EDGE, 1 - EDGE)
                radius = _mix(cut, under.radius, over.radius)
        return _Found(upper, lower, weights, mixed.solution, Status.FAILED)

    def shared(self) -> _Found:
        """Solve at the tail's mean lift, rank the instances by those multipliers, and repeat.

        This is Frank and Wolfe's method on the tail's weights, in which that value is concave.
        """
        weights, upper, best = self._weights(self.losses), np.inf, None
        for ranking in range(RANKINGS if self.memory is None else TRAINING_RANKINGS):
            one, status, value = self._solve(_pooled(self.program, self.losses, weights))
            moves, multipliers = jax.tree.map(
                lambda leaf: leaf.repeat(len(self.losses), axis=0), (one.moves, one.multipliers)
            )
            bounds = np.asarray(_bounds(self.program, self.losses, multipliers))
            upper = min(upper, self._proved(multipliers, bounds))
            if best is None or (status != Status.FAILED and value > best.lower):
                solution = one._replace(moves=moves, multipliers=multipliers)
                best = _Found(upper, value, weights, solution, status)
            if status == Status.FAILED or self._closed(upper, best.lower):
                break
            weights = _mix(2 / (ranking + 2), weights, self._weights(bounds))
        assert best is not None
        return best._replace(upper=upper)

    def _solve(self, program: Normalised) -> tuple[Solution, Status, float]:
        """The solution, its status, and the least that the program's value may be."""
        stack = jax.tree.map(lambda leaf: np.asarray(leaf)[None], program)
        results = solver.solve(stack, self.backend, self.tolerance, self.memory, self.ceiling)
        result = jax.tree.map(lambda leaf: leaf[0], results)
        value, gap = float(result.accuracy.value), float(result.accuracy.gap)
        return result.solution, Status(result.status), value - gap if gap < np.inf else 0.0

    def _priced(self, radius: Any, solution: Solution) -> _Priced:
        bounds = np.asarray(_bounds(self.program, self.losses, solution.multipliers))
        squares = (
            np.square(leaf).reshape(len(leaf), -1) for leaf in jax.tree.leaves(solution.moves)
        )
        return _Priced(radius, solution, bounds, np.sqrt(np.hstack([*squares]).sum(axis=1)))

    def _crossing(self, under: _Priced, over: _Priced) -> tuple[float, np.ndarray]:
        """The share of `over` in the mixture whose tail uses up the radius, and that tail.

        The tail may change at that very share, and is then a mixture too.
        """

        def tail(share: float) -> tuple[np.ndarray, float]:
            weights = self._weights(_mix(share, under.bounds, over.bounds))
            return weights, weights @ _mix(share, under.lengths, over.lengths) - self.budget

        low, high = 0.0, 1.0
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (middle, high) if tail(middle)[1] <= 0 else (low, middle)
        (below, short), (above, excess) = tail(low), tail(high)
        return low, _mix(short / (short - excess) if excess > 0 else 0.0, below, above)

    def _weights(self, values: np.ndarray) -> np.ndarray:
        """The weights p with p·values = CVaR_α(values)."""
        weights, shares = np.zeros(len(values)), _shares(len(values), self.cvar)
        weights[np.argsort(-values)[: len(shares)]] = shares
        return weights

    def _proved(self, multipliers: Rows, bounds: np.ndarray) -> float:
        """λε/α + CVaR_α(bounds), for the least λ at which the multipliers hold."""
        priced = float(_price_of_radius(self.program, multipliers))
        # Without multipliers the bound is Theorem 2's, at the price of the Lipschitz constant.
        plain = tail_mean(self.losses, self.cvar) + self.program.unit * self.budget
        upper = np.fmin.reduce([tail_mean(bounds, self.cvar) + priced, plain, self.ceiling])
        return float(upper)

    def _closed(self, upper: float, lower: float) -> bool:
        size = abs(lower) + self.tolerance.floor * self.program.unit
        return bool(abs(upper - lower) <= self.tolerance.accept * size)


def _shares(count: int, cvar: float) -> np.ndarray:
    """The positive weights of the largest values. The last of them may count in part."""
    shares = np.diff(np.minimum(np.arange(count + 1), cvar * count)) / (cvar * count)
    return shares[shares > 0]


def _mix(share: Any, first: Any, second: Any) -> Any:
    with np.errstate(invalid="ignore"):
        return (1 - share) * first + share * second


@compiled.vjp(0)
def _lifted(lifting: Lifting, problem: Instances, radius: Any, schedule: Array) -> tuple:
    """The robust mean's program, and the loss of each lift."""
    program = lifting.robust_program(problem, schedule, radius)
    return normalise(program), jax.vmap(program.objective)(program.centres)[:, 0]


@compiled.jit()
def _derivative(data: tuple, weights: Array, solution: Solution) -> tuple:
    def value(data: tuple) -> Array:
        program, losses = data
        return lagrangian(program._replace(weights=weights, base=weights @ losses), solution)

    return jax.grad(value)(data)


def _pooled(program: Normalised, losses: np.ndarray, weights: np.ndarray) -> Normalised:
    """The program of one lift, the weighted mean of all."""
    offsets = jax.tree.map(lambda leaf: np.tensordot(weights[None], leaf, 1), program.offsets)
    return program._replace(offsets=offsets, weights=jnp.ones(1), base=weights @ losses)


@compiled.jit()
def _bounds(program: Normalised, losses: Array, multipliers: Rows) -> Array:
    """Sᵢ ≤ ℓ(ẑᵢ) + ⟨yᵢ, offsetsᵢ⟩: the bound on a program of one lift and no radius."""

    def one(loss: Array, offsets: Rows, own: Rows) -> Array:
        offsets, own = jax.tree.map(lambda leaf: leaf[None], (offsets, own))
        alone = program._replace(offsets=offsets, weights=jnp.ones(1), base=loss)
        return robust_bound(alone._replace(radius=jnp.zeros(())), own)

    return jax.vmap(one)(losses, program.offsets, multipliers)


@compiled.jit()
def _price_of_radius(program: Normalised, multipliers: Rows) -> Array:
    """λε/α: the bound on the program in which no lift has a weight."""
    empty = program._replace(weights=0 * program.weights, base=jnp.zeros(()))
    return robust_bound(empty, multipliers)


_gains = compiled.jit()(Normalised.gains)
