"""Eliminate a quadratic program's equalities, and scale what is left. This runs once, in NumPy.

With b the equalities' right side and x = lift·b + Z·w, the program becomes

    min ½wᵀHw + gᵀw  with  lower ≤ Bw ≤ upper,

where B is the other rows of A·Z, each times a factor that makes the diagonal of B·H⁻¹·Bᵀ one
(Jacobi scaling). Z is chosen so that BᵀB = diag(reach) and H = I − BᵀB. So ADMM's linear system
H + ρBᵀB is diagonal for every ρ, and the user's units play no part in its iterations.
"""

from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from drl2o.errors import InputError

RANK = 1e-11  # the share of the largest singular value below which one counts as zero
INDEFINITE = 1e-7  # the same for a negative eigenvalue of P; single precision stays within it
SINGULAR = 1e-8  # the same for H, which below it is lent curvature for the scaling
FAINT = 1e3  # it is also lent where that would multiply some row's curvature by more than this
LENT = 0.03  # that curvature, as a share of the objective's slope over the distance to a bound
PASSES = 10  # of Ruiz's equilibration


class Reduction(NamedTuple):
    """p rows are equalities and r are not, and w has k entries."""

    dense_P: np.ndarray  # [n, n], symmetric
    dense_A: np.ndarray  # [m, n]
    lift: np.ndarray  # [n, p]
    Z: np.ndarray  # [n, k]
    B: np.ndarray  # [r, k]
    reach: np.ndarray  # [k], from 0 to 1
    row_scale: np.ndarray  # [r], zero for a row that w cannot move
    flat: np.ndarray  # [n, any], the directions that neither P nor A sees
    row_units: np.ndarray  # [m], and
    column_units: np.ndarray  # [n], the factors that equilibrate P and A
    lent: np.ndarray  # the curvature that the scaling assumed along each row, or 0


class Vectors(NamedTuple):
    """Those of the instances that share the matrices, a row for each."""

    q: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def reduce(
    P: np.ndarray, A: np.ndarray, equal: np.ndarray, vectors: Vectors, lent: float | None = None
) -> Reduction:
    """`equal` marks the equalities. `vectors` matter only for a faint H, without `lent`."""
    rows, columns = _equilibrate(P, A)
    P = _convex(P, columns)
    U, s, Vt = np.linalg.svd((A * rows[:, None] * columns)[equal])
    rank = np.sum(s > RANK * s.max(initial=0))
    lift = columns[:, None] * (Vt[:rank].T / s[:rank]) @ U[:, :rank].T * rows[equal]
    Z, others = columns[:, None] * Vt[rank:].T, A[~equal]

    e, U = np.linalg.eigh(Z.T @ P @ Z)
    e, Z = e * (e > RANK * 1e-3 * norm(P * columns * columns[:, None])), Z @ U
    H, B = np.diag(e), others @ Z
    scale = _inverse(norm(B, axis=1), RANK * norm(others * columns, axis=1))
    B = B * scale[:, None]

    if lent is None:
        x = vectors.lower[:, equal] @ lift.T
        room = np.stack([vectors.lower, vectors.upper])[..., ~equal] - x @ others.T
        room = room[..., scale > 0] * scale[scale > 0]
        lent = _curvature((x @ P + vectors.q) @ Z, room)
        if (e <= SINGULAR * e.max(initial=0)).any():
            lent = lent + 1e-6 * float(norm(e)) or 1.0
        elif lent * (B**2 / e).sum(axis=1).max(initial=0) < FAINT:
            lent = 0.0
    jacobi = _unit(norm(B @ _whiten(H + lent * B.T @ B)[0], axis=1))
    B = B * jacobi[:, None]

    V, flat = _whiten(H + B.T @ B)
    reach, U = np.linalg.eigh((B @ V).T @ (B @ V))
    V, flat = V @ U, Z @ np.linalg.qr(flat).Q
    parts = lift, Z @ V, B @ V, reach.clip(0, 1), scale * jacobi, flat
    return Reduction(P, A, *parts, rows, columns, np.array(lent, float))


def stacked(reductions: list[Reduction]) -> Reduction:
    """With the leading axis N. Where ranks differ, zeros add entries to w that stay zero."""

    def stack(*arrays: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(arrays), *map(max, zip(*(a.shape for a in arrays), strict=True))))
        for i, array in enumerate(arrays):
            whole[i, ...][tuple(map(slice, array.shape))] = array
        return whole

    return Reduction(*map(stack, *reductions, strict=True))


def _convex(P: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The symmetric matrix that P stands for, which must be positive semidefinite."""
    if not np.tril(P, -1).any():
        P = P + np.triu(P, 1).T
    scaled = P * units * units[:, None]
    if (skew := np.abs(scaled - scaled.T)).max() > INDEFINITE * np.abs(scaled).max():
        i, j = np.unravel_index(skew.argmax(), P.shape)
        raise InputError(
            f"'P' is neither symmetric nor an upper triangle: P[{i}, {j}] is {P[i, j]:g} "
            f"and P[{j}, {i}] is {P[j, i]:g}"
        )
    e = np.linalg.eigvalsh(scaled)
    if e[0] < -INDEFINITE * e[-1]:
        raise InputError("'P' has a negative eigenvalue, so the program is not convex")
    return (P + P.T) / 2


def _equilibrate(P: np.ndarray, A: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Factors for A's rows and for the variables, so that ranks do not depend on units."""
    P, A = np.maximum(abs(P), abs(P.T)), abs(A)
    rows, columns = np.ones(len(A)), np.ones(len(P))
    for _ in range(PASSES):
        K, S = A * rows[:, None] * columns, P * columns[:, None] * columns
        rows = rows * _unit(K.max(axis=1)) ** 0.5
        columns = columns * _unit(np.maximum(K.max(axis=0, initial=0), S.max(axis=0))) ** 0.5
    return rows, columns


def _curvature(gradients: np.ndarray, room: np.ndarray) -> float:
    """What a typical slope and a typical distance to a bound suggest where P has no curvature."""
    slope = np.sqrt((gradients**2).sum(axis=1).mean() / max(room.shape[-1], 1))
    room = abs(room[np.isfinite(room) & (room != 0)])
    return LENT * slope / (np.median(room) if room.size else 1.0)


def _whiten(K: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """V with VᵀKV = I, and a basis of K's null space."""
    units = _unit(np.diag(K) * (np.diag(K) > RANK**2 * K.max(initial=0)))[:, None] ** 0.5
    e, V = np.linalg.eigh(K * units * units.T)
    seen = e > RANK * e.max(initial=0)
    return units * V[:, seen] / np.sqrt(e[seen]), units * V[:, ~seen]


def _inverse(a: np.ndarray, floor: np.ndarray) -> np.ndarray:
    return (a > floor) / np.where(a > floor, a, 1)


def _unit(a: np.ndarray) -> np.ndarray:
    return 1 / np.where(a > 0, a, 1)
