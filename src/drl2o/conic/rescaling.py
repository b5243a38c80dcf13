"""Change the units of a worst-case program whose solution is too large for the solver."""

from dataclasses import replace

import jax
import jax.numpy as jnp

from drl2o.conic.affine import Lift, row_sizes
from drl2o.conic.program import Normalised, Solution, dot


def rescale(program: Normalised, attempt: Solution) -> Normalised:
    """The worst-case program in units fitted to a failed attempt, for a schedule that diverges.

    A column that grows has a small multiplier. Its own size is no guide where Ξ is unbounded.
    """
    duals = [jnp.diag(y[0]) for y in attempt.multipliers.matrices[: len(attempt.moves.grams)]]
    largest = jnp.concatenate(duals).max()
    sides = [
        jnp.sqrt(jnp.maximum(jnp.minimum(largest / dual, jnp.diag(gram[0])), 1.0))
        for dual, gram in zip(duals, attempt.moves.grams, strict=True)
    ]
    columns = jnp.concatenate(sides)
    # A value is as large as the smallest row that holds it.
    rows = jax.lax.stop_gradient(program.inequalities)
    least = jnp.min(
        row_sizes(rows.in_units(columns, jnp.zeros(())))[:, None] / abs(rows.values), axis=0
    )
    values = jnp.where(jnp.isfinite(least), least, 1.0)
    inequalities = program.inequalities.in_units(columns, values)
    equalities = program.equalities.in_units(columns, values)
    conditions = [part.in_units(columns, values) for part in program.semidefinite]
    # Scaling both sides of each row alike is a congruence, which keeps a matrix semidefinite.
    roots = [jnp.sqrt(row_sizes(part))[:, None, None] for part in conditions]
    units = Lift(tuple(jnp.outer(side, side) for side in sides), values)
    slope = jax.tree.map(jnp.multiply, program.objective, units)
    size, sizes = jax.lax.stop_gradient(jnp.sqrt(dot(slope, slope))), row_sizes(inequalities)
    return program._replace(
        objective=jax.tree.map(lambda leaf: leaf / size, slope),
        inequalities=inequalities / sizes,
        equalities=equalities / row_sizes(equalities),
        semidefinite=tuple(
            replace(part, left=part.left / root, right=part.right / root)
            for part, root in zip(conditions, roots, strict=True)
        ),
        offsets=program.offsets._replace(inequalities=program.offsets.inequalities / sizes),
        unit=program.unit * size,
    )
