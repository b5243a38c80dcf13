"""Run an algorithm on data, for its losses and lifts, and symbolically, for its conditions."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o.conic.affine import Affine, Lift, concatenate
from drl2o.conic.program import Program
from drl2o.errors import InputError
from drl2o.pep.contracts import Algorithm, Instances, Iterate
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
    tight_class: bool = False  # see `Instances.tightest`

    def __post_init__(self) -> None:
        if self.loss not in ("final", "weighted"):
            raise InputError(f"unknown loss '{self.loss}': give final or weighted")
        if self.norm not in ("unitless", "frobenius"):
            raise InputError(f"unknown norm '{self.norm}': give unitless or frobenius")

    def losses(self, problem: Instances, schedule: Array) -> Array:
        """The loss of each instance. A run that overflows has an infinite loss."""
        losses = _over_instances(problem, lambda z: self._run(problem, DataTape(), z, schedule)[1])
        return jnp.where(jnp.isfinite(losses), losses, jnp.inf)

    def final_iterates(self, problem: Instances, schedule: Array) -> Iterate:
        """The last iterate of each instance, in the coordinates of its oracles."""
        return _over_instances(
            problem, lambda z: [*self.algorithm.run(problem.oracles(DataTape(), z), schedule)][-1]
        )

    def lifts(self, problem: Instances, schedule: Array) -> Lift:
        """The lift of each instance, in the units of the norm."""

        def lift(instance: Instance) -> Lift:
            tape = DataTape()
            self._run(problem, tape, instance, schedule)
            return tape.lift()

        lifts = _over_instances(problem, lift)
        columns, value = self._units(problem, self._layout(problem, schedule))
        grams = tuple(
            gram / jnp.outer(columns[block], columns[block])
            for block, gram in zip(lifts.blocks, lifts.grams, strict=True)
        )
        return Lift(grams, lifts.values / value)

    def worst_case_program(self, problem: Instances, schedule: Array) -> Program:
        """PEP: the largest loss over the support Ξ, which does not depend on the norm."""
        return replace(self, norm="unitless")._support(problem, schedule)

    def robust_program(
        self, problem: Instances, schedule: Array, epsilon: Array, clusters: int | None = None
    ) -> Program:
        """DRO-PEP-P. With `clusters`, runs of consecutive lifts are replaced by their means."""
        lifts, count = self.lifts(problem, schedule), len(problem)
        groups = min(clusters or count, count)
        member = np.arange(count) * groups // count
        sizes = np.bincount(member)
        if groups < count:
            averaging = (member == np.arange(groups)[:, None]) / sizes[:, None]
            lifts = jax.tree.map(lambda leaf: jnp.tensordot(averaging, leaf, 1), lifts)
        return self._support(problem, schedule)._replace(
            centres=lifts, weights=jnp.asarray(sizes / count), radius=jnp.asarray(epsilon, float)
        )

    def _support(self, problem: Instances, schedule: Array) -> Program:
        problem = problem.tightest() if self.tight_class else problem
        layout = self._layout(problem, schedule)
        oracles, loss = self._run(problem, SymbolicTape(layout), {}, schedule)
        conditions = oracles.conditions()
        initial = problem.constants.radius**2 - oracles.squared_distance()
        columns, value = self._units(problem, layout)

        def rows(parts: list[Affine]) -> Affine:
            return concatenate(parts, sum(layout.sides), layout.values).in_units(columns, value)

        origin = tuple(jnp.zeros((1, side, side)) for side in layout.sides)
        return Program(
            objective=rows([loss[None]]),
            inequalities=rows([initial[None], *(p for c in conditions for p in c.inequalities)]),
            equalities=rows([part for c in conditions for part in c.equalities]),
            semidefinite=tuple(rows([part]) for c in conditions for part in c.semidefinite),
            centres=Lift(origin, jnp.zeros((1, layout.values))),
            weights=jnp.ones(1),
            radius=None,
            extent=jnp.max((problem.constants.radius / columns[0]) ** 2),
        )

    def _run(
        self, problem: Instances, tape: Tape, instance: Instance, schedule: Any
    ) -> tuple[Oracles, Scalar]:
        if problem.form != self.algorithm.form:
            raise InputError(
                f"{self.algorithm.name} solves {self.algorithm.form} problems, "
                f"and this one is {problem.form}"
            )
        oracles = problem.oracles(tape, instance)
        iterates = list(self.algorithm.run(oracles, schedule))
        if self.loss == "final":
            iterates = iterates[-1:]
        weights = DISCOUNT ** np.arange(len(iterates))[::-1]
        terms = zip((weights / weights.sum()).tolist(), iterates, strict=True)
        return oracles, sum(w * problem.measure(oracles, x, self.metric) for w, x in terms)

    def _layout(self, problem: Instances, schedule: Array) -> Layout:
        if not self.algorithm.has_pep:
            raise InputError(f"{self.algorithm.name} has no PEP: only L2O can train it")
        tape = SymbolicTape()
        jax.eval_shape(lambda: self._run(problem, tape, {}, np.ones(schedule.shape))[1])
        return tape.layout()

    def _units(self, problem: Instances, layout: Layout) -> tuple[Array, Array]:
        """The size, in the data's units, of each basis vector and of the values."""
        L, _, R = problem.constants if self.norm == "unitless" else (1.0, 0.0, 1.0)
        is_point = np.concatenate(layout.kinds) == "point"
        return jnp.where(is_point, R, L * R), jnp.asarray(L * R**2)


def _over_instances(problem: Instances, function: Any) -> Any:
    def one(own: dict[str, Array]) -> Any:
        return function(problem.shared | own)

    if len(problem) <= problem.chunk:
        return jax.vmap(one)(problem.each)
    # Recomputing a chunk for its derivative keeps the memory flat, and the work in the cache.
    size = problem.chunk if problem.chunk > 1 else None
    return jax.lax.map(jax.checkpoint(one), problem.each, batch_size=size)
