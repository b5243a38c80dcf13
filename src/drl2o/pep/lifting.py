"""Run an algorithm on data, for its losses and lifts, and symbolically, for its conditions."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.conic.affine import Affine, Lift, concatenate, inner
from drl2o.conic.program import Program
from drl2o.errors import InputError
from drl2o.pep.contracts import Algorithm, Iterate, Recurrence, State, require_unrollable
from drl2o.pep.instances import Instances
from drl2o.pep.oracles import Instance, Oracles
from drl2o.pep.tape import DataTape, Layout, Scalar, SymbolicTape, Tape

DISCOUNT = 0.9  # of the `weighted` loss


@dataclass(frozen=True)
class Lifting:
    """An algorithm, a loss and a norm. The methods are pure JAX in `schedule` [K, columns]."""

    algorithm: Algorithm
    loss: Literal["final", "weighted"] = "final"
    metric: str = "gap"
    norm: Literal["unitless", "frobenius"] = "unitless"

    def __post_init__(self) -> None:
        if self.loss not in ("final", "weighted"):
            raise InputError(f"unknown loss '{self.loss}': give final or weighted")
        if self.norm not in ("unitless", "frobenius"):
            raise InputError(f"unknown norm '{self.norm}': give unitless or frobenius")

    def losses(self, problem: Instances, schedule: Array) -> Array:
        """The loss of each instance. A run that overflows has an infinite loss."""

        def loss(instance: Instance) -> Array:
            if self.loss == "weighted":
                return _weights(len(schedule)) @ self._each_step(problem, instance, schedule)
            oracles = self._oracles(problem, DataTape(), instance)
            return problem.measure(oracles, self.algorithm.last(oracles, schedule), self.metric)

        losses = _weighted(problem, _over_instances(problem, loss))
        return jnp.where(jnp.isfinite(losses), losses, jnp.inf)

    def step_losses(self, problem: Instances, schedule: Array) -> Array:
        """The metric after each step, [N, K]."""
        losses = _over_instances(problem, lambda z: self._each_step(problem, z, schedule))
        return jnp.nan_to_num(losses, nan=jnp.inf, posinf=jnp.inf)

    def final_iterates(self, problem: Instances, schedule: Array) -> Iterate:
        """The last iterate of each instance, in the coordinates of its oracles."""
        return _over_instances(
            problem, lambda z: self.algorithm.last(self._oracles(problem, DataTape(), z), schedule)
        )

    def lifts(self, problem: Instances, schedule: Array) -> Lift:
        """The lift of each instance, in the units of the norm."""
        run, layout = self.algorithm.run, self._layout(problem, schedule)
        last = replace(self, loss="final")

        def lift(instance: Instance) -> Lift:
            # The layouts differ if earlier iterates' losses ask for samples that the steps do not.
            if isinstance(run, Recurrence) and (
                last == self or last._layout(problem, schedule) == layout
            ):
                found = self._looped(problem, run, instance, schedule)
                # A loop forgets earlier steps' samples, so a method that asks again gets more.
                sides = [len(gram) for gram in found.grams]
                if (sides, len(found.values)) == (layout.sides, layout.values):
                    return found
            return _recorded(self._run(problem, DataTape(), instance, schedule)[0]).lift()

        return self.in_norm(problem, schedule, _weighted(problem, _over_instances(problem, lift)))

    def in_norm(self, problem: Instances, schedule: Array, lifts: Lift) -> Lift:
        """Lifts from the data's units into those of the norm."""
        columns, value = self._units(problem, self._layout(problem, schedule))
        grams = tuple(
            gram / jnp.outer(columns[block], columns[block])
            for block, gram in zip(lifts.blocks, lifts.grams, strict=True)
        )
        return Lift(grams, lifts.values / value)

    def loss_of(self, problem: Instances, oracles: Oracles, schedule: Any) -> Scalar:
        """The loss of one run, with every call recorded by `oracles`."""
        require_unrollable(len(schedule))
        iterates = list(self.algorithm.run(oracles, schedule))
        if self.loss == "final":
            iterates = iterates[-1:]
        terms = zip(_weights(len(iterates)).tolist(), iterates, strict=True)
        return sum(w * problem.measure(oracles, x, self.metric) for w, x in terms)

    def worst_case_program(self, problem: Instances, schedule: Array) -> Program:
        """PEP: the largest loss over the support Ξ, which does not depend on the norm."""
        return replace(self, norm="unitless").support(problem, schedule, bounded=True)

    def robust_program(
        self, problem: Instances, schedule: Array, epsilon: Any, clusters: int | None = None
    ) -> Program:
        """DRO-PEP-P. With `clusters`, runs of consecutive lifts are replaced by their means."""
        lifts, count = self.lifts(problem, schedule), len(problem)
        groups = min(clusters or count, count)
        member = np.arange(count) * groups // count
        sizes = np.bincount(member)
        if groups < count:
            averaging = (member == np.arange(groups)[:, None]) / sizes[:, None]
            lifts = jax.tree.map(lambda leaf: jnp.tensordot(averaging, leaf, 1), lifts)
        return self.support(problem, schedule)._replace(
            centres=lifts, weights=jnp.asarray(sizes / count), radius=jnp.asarray(epsilon, float)
        )

    def support(self, problem: Instances, schedule: Array, bounded: bool = False) -> Program:
        """The loss and the conditions of Ξ. `bounded` cuts off what no worst case needs."""
        layout = self._layout(problem, schedule)
        oracles, loss = self._run(problem, SymbolicTape(layout), {}, schedule)
        conditions = oracles.conditions()
        columns, value = self._units(problem, layout)

        def rows(parts: list[Affine]) -> Affine:
            return concatenate(parts, sum(layout.sides), layout.values).in_units(columns, value)

        objective = [loss[None]]
        inequalities, equalities, semidefinite = (
            [part for parts in kind for part in parts] for kind in zip(*conditions, strict=True)
        )
        L, _, R = problem.constants
        initial = R**2 - oracles.squared_distance()
        if bounded and (slope := oracles.f.solution_gradient) is not None:
            # Nothing bounds ∇f(x*). Where it changes no row, the worst case has it zero.
            every = [*objective, *inequalities, *equalities, *semidefinite]
            idle = _ignore_the_slope(oracles, every, columns, value, L * R)
            initial -= jnp.where(idle, L**-2.0, 0.0) * inner(slope, slope)
        origin = tuple(jnp.zeros((1, side, side)) for side in layout.sides)
        return Program(
            objective=rows(objective),
            inequalities=rows([initial[None], *inequalities]),
            equalities=rows(equalities),
            semidefinite=tuple(rows([part]) for part in semidefinite),
            centres=Lift(origin, jnp.zeros((1, layout.values))),
            weights=jnp.ones(1),
            radius=None,
            extent=jnp.max((problem.constants.radius / columns[0]) ** 2),
        )

    def _run(
        self, problem: Instances, tape: Tape, instance: Instance, schedule: Any
    ) -> tuple[Oracles, Scalar]:
        oracles = self._oracles(problem, tape, instance)
        return oracles, self.loss_of(problem, oracles, schedule)

    def _each_step(self, problem: Instances, instance: Instance, schedule: Array) -> Array:
        """One instance's metric after each step."""
        require_unrollable(len(schedule))
        run, oracles = self.algorithm.run, self._oracles(problem, DataTape(), instance)
        if not isinstance(run, Recurrence):
            iterates = list(run(oracles, schedule))
            return jnp.stack([problem.measure(oracles, x, self.metric) for x in iterates])

        def step(state: State, row: Array) -> tuple[State, Array]:
            own = oracles.at(oracles.start)
            state = run.step(own, state, row)
            return state, problem.measure(own, state[0], self.metric)

        return jax.lax.scan(step, run.init(oracles), schedule)[1]

    def _looped(
        self, problem: Instances, run: Recurrence, instance: Instance, schedule: Array
    ) -> Lift:
        """The lift of the steps and the last loss, with all steps but the last compiled as one."""
        tape = DataTape()
        oracles = self._oracles(problem, tape, instance)

        def step(state: State, row: Array) -> tuple[State, tuple]:
            own = oracles.at(oracles.start)
            state = run.step(own, state, row)
            record = _recorded(own)
            return state, (dict(record.columns), record.values)

        state, record = jax.lax.scan(step, run.init(oracles), schedule[:-1])
        tape.extend(*record)
        problem.measure(oracles, run.step(oracles, state, schedule[-1])[0], self.metric)
        return _recorded(oracles).lift()

    def _oracles(self, problem: Instances, tape: Tape, instance: Instance) -> Oracles:
        self.algorithm.require_form(problem.form)
        return problem.seen_by(self.algorithm).oracles(tape, instance)

    def _layout(self, problem: Instances, schedule: Array) -> Layout:
        if not self.algorithm.has_pep:
            raise InputError(
                f"{self.algorithm.name} has no PEP, since it does more than combine linearly what "
                "its oracles return: only L2O can train it, and nothing can certify it"
            )
        tape = SymbolicTape()
        jax.eval_shape(lambda: self._run(problem, tape, {}, np.ones(schedule.shape))[1])
        return tape.layout()

    def _units(self, problem: Instances, layout: Layout) -> tuple[Array, Array]:
        """The size, in the data's units, of each basis vector and of the values."""
        L, _, R = problem.constants if self.norm == "unitless" else (1.0, 0.0, 1.0)
        is_point = np.concatenate(layout.kinds) == "point"
        return jnp.where(is_point, R, L * R), jnp.asarray(L * R**2)


def _weights(horizon: int) -> np.ndarray:
    weights = DISCOUNT ** np.arange(horizon)[::-1]
    return weights / weights.sum()


def _recorded(oracles: Oracles) -> DataTape:
    """The record of a run on data, as its lift needs it."""
    assert isinstance(oracles.tape, DataTape)
    if "loss_weight" in oracles.instance:  # near x*, ∇f(x*) would dwarf the rest of the lift
        oracles.level(oracles.tape)
    return oracles.tape


def _ignore_the_slope(
    oracles: Oracles, parts: list[Affine], columns: Array, value: Array, slope: Array
) -> Array:
    """Whether moving a linear function from h to f changes no row, tried at a random point."""
    rng = np.random.default_rng(0)
    width = max(part.values.shape[-1] for part in parts)
    rows = jax.lax.stop_gradient(concatenate(parts, len(columns), width))
    point = columns * rng.normal(size=len(columns)), value * rng.normal(size=width)
    tilted = oracles.tilted(*point, slope)

    def at(rows: Affine, vectors: Array, values: Array) -> Array:
        return jnp.sum((rows.left @ vectors) * (rows.right @ vectors), -1) + rows.values @ values

    size = at(*jax.tree.map(jnp.abs, (rows, *tilted)))
    return jnp.all(jnp.abs(at(rows, *tilted) - at(rows, *point)) <= 1e-13 * size)


def _weighted(problem: Instances, results: Any) -> Any:
    """Scaling x by √w and f by w keeps the class, and multiplies the loss and the lift by w."""
    if "loss_weight" not in problem.each:
        return results
    return jax.tree.map(
        lambda leaf: jax.vmap(jnp.multiply)(problem.each["loss_weight"], leaf), results
    )


def _over_instances(problem: Instances, function: Any) -> Any:
    def one(own: dict[str, Array]) -> Any:
        return function(problem.shared | own)

    if len(problem) <= problem.chunk:
        return jax.vmap(one)(problem.each)
    # Recomputing a chunk for its derivative keeps the memory flat, and the work in the cache.
    if problem.chunk == 1:
        return jax.lax.map(jax.checkpoint(one), problem.each)
    # The last chunk is filled up with repeats, since a shorter one would be compiled separately.
    count = len(problem)
    chunks = -(-count // problem.chunk)
    size = -(-count // chunks)
    each = jax.tree.map(lambda x: jnp.concatenate([x, x[: chunks * size - count]]), problem.each)
    found = jax.lax.map(jax.checkpoint(one), each, batch_size=size)
    return jax.tree.map(lambda leaf: leaf[:count], found)
