"""The attempts at one program, in the order that they are made. Each value is a proved bound."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from drl2o import compiled
from drl2o.conic import newton, proof, rescaling, sizes
from drl2o.conic.accuracy import Accuracy, Tolerance
from drl2o.conic.program import Normalised, Solution
from drl2o.conic.result import Result, assess

FRAMES = 12  # in which a worst case is tried, each fitted to the last
MAGNITUDES = (1e3, 1e6)  # the larger starts that are tried on a robust program
INTERIOR = Tolerance(1e-2, 1.0, 1.0, 1e-4)  # a solve that stops well inside a relaxed support
VAST = 1e8  # its start, since from a smaller one than the support it stalls outside it
ROOM = 1e-11  # added to each inequality, or the points of very short steps leave no interior
SHORT = 1e3  # the trace up to which a support needs no new frame for its length
AMPLE = 1e-6  # the room with which the extent of a flat support is sought again
FLOOR = 1e-15  # in place of the tolerance's for a worst case, whose frames resolve far more

Solver = Callable[[Normalised], Solution | None]


class View(NamedTuple):
    """A program as it is given to a solver."""

    program: Normalised
    pullback: Any = None  # from derivatives in `program` to those in the original
    extent: Any = 1.0  # a worst-case program's `proof.trace_bound`


def views(program: Normalised) -> Iterator[View]:
    """A robust program as it is, since the ball ties it to its units; a worst case in frames."""
    if program.radius is not None:
        yield View(program)
        return
    frame = rescaling.identity(program)
    for _ in range(FRAMES):
        framed, pullback = _in_frame(frame, program)
        widest = _widest(framed, 0.0)
        extent, following = _surveyed(framed, frame, widest)
        if not compiled.is_traced(program) and _is_too_flat(widest, extent):
            # Any multipliers give a true bound, so also those of a roomier support.
            extent = np.fmin(extent, _surveyed(framed, frame, _widest(framed, AMPLE))[0])
        frame = following
        yield View(framed, pullback, extent)


def _widest(program: Normalised, room: float) -> Solution:
    trace = _with_room(proof.trace_program(program), room)
    return _structured(INTERIOR, VAST, newton.SAFE, sizes.first(program), trace)


def _is_too_flat(widest: Solution, extent: Array) -> bool:
    """Whether the support seems short, and yet the proof of its extent is loose."""
    seen = 1 + sum(np.trace(gram[0]) for gram in jax.device_get(widest.moves.grams))
    return bool(seen < SHORT and extent > 2 * seen)


def _with_room(program: Normalised, room: float) -> Normalised:
    roomy = program.offsets._replace(inequalities=program.offsets.inequalities + room)
    return program._replace(offsets=roomy)


def structured_solvers(view: View, tolerance: Tolerance) -> list[Solver]:
    """A miss means too few digits, or a diverging schedule whose solution dwarfs the start."""
    program, first = view.program, sizes.first(view.program)
    if program.radius is None:  # it has further chances in other frames
        settings = [(1.0, newton.SAFE, first), (100.0, newton.EXACT, first)]
    else:
        most = sizes.at_least(program, sizes.MOST)
        settings = [(1.0, newton.SAFE, first), (1.0, newton.EXACT, most)]
        settings += [(magnitude, newton.SAFE, most) for magnitude in MAGNITUDES]
    # Where the support is still vast, the frame is at fault, and more rows would only cost more.
    grow = compiled.is_traced(program) or view.extent < VAST
    return [functools.partial(_structured, tolerance, *setting, grow=grow) for setting in settings]


def clarabel_solvers(tolerance: Tolerance) -> list[Solver]:
    from drl2o.conic import clarabel_backend  # CVXPY takes a second to import

    def solve(aim: float, regularise: bool, program: Normalised) -> Solution | None:
        settings = {"dynamic_regularization_enable": regularise}
        return clarabel_backend.solve(program, aim, **settings).solution

    # Clarabel's tolerances are absolute below 1, and the excess is often far smaller.
    aims = ((max(tolerance.aim / 100, 1e-9), False), (1e-11, True))
    return [functools.partial(solve, *aim) for aim in aims]


def proved(
    program: Normalised,
    view: View,
    solution: Solution,
    tolerance: Tolerance,
    ceiling: float,
    derivative: Normalised | None = None,
) -> Result:
    """The result with a proved value, at most `ceiling`, and an error that includes its gap."""
    result = assess(view.program, solution, tolerance)
    derivative = result.derivative if derivative is None else derivative
    if view.pullback is not None:
        derivative = view.pullback(derivative)
    bound = _bound(view.program, solution, view.extent, ceiling)
    floor = program.unit * (FLOOR if program.radius is None else tolerance.floor)
    accuracy = _accuracy(bound, result.accuracy, floor, tolerance)
    return result._replace(accuracy=accuracy, derivative=derivative)


@compiled.jit()
def _bound(program: Normalised, solution: Solution, extent: Array, ceiling: Array) -> Array:
    if program.radius is None:
        return proof.worst_case_bound(program, solution.multipliers, extent)
    # Without multipliers the bound is Theorem 2's: the radius times the loss's Lipschitz constant.
    ceiling = jnp.minimum(ceiling, program.base + program.unit * program.radius)
    return jnp.minimum(proof.robust_bound(program, solution.multipliers), ceiling)


@compiled.jit()
def _accuracy(bound: Array, measured: Accuracy, floor: Array, tolerance: Tolerance) -> Accuracy:
    credible = measured.error <= tolerance.accept
    gap = jnp.where(credible, jnp.abs(bound - measured.value) + measured.gap, bound)
    error = jnp.abs(gap) / (jnp.abs(bound) + floor)
    return Accuracy(bound, gap, jnp.where(bound < jnp.inf, error, jnp.inf))


def _structured(
    tolerance: Tolerance,
    magnitude: float,
    care: newton.Care,
    size: int,
    program: Normalised,
    grow: bool = True,
) -> Solution:
    if program.radius is None:
        # A long proof pays for the room of every row that it uses.
        room = ROOM / len(program.inequalities) if size < len(program.inequalities) else ROOM
        program = _with_room(program, room)
    for solution, _ in sizes.growing(program, tolerance, magnitude, care, size):
        if compiled.is_traced(program) or not (grow and solution.crowded):
            break
    return solution


@compiled.vjp()
def _in_frame(frame: rescaling.Frame, program: Normalised) -> Normalised:
    return rescaling.in_frame(program, frame)


@compiled.jit()
def _surveyed(program: Normalised, frame: rescaling.Frame, widest: Solution) -> tuple[Array, Any]:
    return proof.trace_bound(program, widest.multipliers), rescaling.refitted(frame, widest.moves)
