"""The two norms of one block, ``a ||b / sqrt(d)|| + m ||b||``: their proximal map and their dual ball.

The dual ball is every point within ``m`` of the ellipsoid ``sum d z^2 <= a^2``. What is left of ``z``
beyond the ellipsoid is ``g = z s d / (s d + a)``, where ``s = ||g / sqrt(d)||``. The proximal map shortens
g by m. A block with several outputs behaves as one whose ``energy`` is ``z^2`` summed over them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from spamtree.additive.bases.design import Packed
from spamtree.arrays import Bools, Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.overheads import uncounted


@inlined
def beyond_ellipsoid(energy: Floats, d: Floats, rank: int, a: float, guess: float) -> tuple[float, float]:
    """``s`` and ``||g||``; both are 0 inside the ellipsoid. ``guess`` is any earlier s."""
    inside = length = 0.0
    for k in range(rank):
        inside += energy[k] * d[k]
        length += energy[k]
    if inside <= a * a:
        return 0.0, 0.0
    if a == 0:
        return 1.0, np.sqrt(length)
    # s solves F(s) = sum energy d / (s d + a)^2 = 1. F^(-1/2) is concave and nearly straight, so Newton's
    # method on it lands below the root from anywhere, and then climbs.
    s = guess
    for _ in range(100):
        value = slope = 0.0
        for k in range(rank):
            inverse = 1 / (s * d[k] + a)
            term = energy[k] * d[k] * inverse * inverse
            value += term
            slope += term * d[k] * inverse
        miss = np.sqrt(value) - 1
        s = max(s + miss * value / slope, 0.0)
        if abs(miss) < 1e-6:  # The step just taken has squared that.
            break
    length = 0.0
    for k in range(rank):
        length += energy[k] * (s * d[k] / (s * d[k] + a)) ** 2
    return s, np.sqrt(length)


@inlined
def gather_energy(blocks: Floats, start: int, rank: int, energy: Floats) -> None:
    """The squares of one block of each row, summed over the rows."""
    for k in range(rank):
        total = 0.0
        for output in range(len(blocks)):
            total += blocks[output, np.uint64(start + k)] ** 2
        energy[k] = total


@inlined
def shrink(z: Floats, d: Floats, rank: int, a: float, m: float, guess: float, energy: Floats) -> float:
    """Replace the first ``rank`` columns of ``z`` by their proximal map, and return s."""
    gather_energy(z, 0, rank, energy)
    s, length = beyond_ellipsoid(energy, d, rank, a, guess)
    kept = 1 - m / length if length > m else 0.0
    for output in range(len(z)):
        for k in range(rank):
            z[output, k] *= kept * s * d[k] / (s * d[k] + a) if kept > 0 else 0.0
    return s


@compiled
def measure_distances(
    design: Packed, columns: Ints, scores: Floats, a: Floats, roots: Floats, energy: Floats, distances: Floats
) -> None:
    """Store how far each column's score lies from its ellipsoid. Its block is zero if that is within m."""
    design, scores, energy = uncounted((design, scores, energy))
    for j in columns:
        start, rank = design.columns[j].start, design.columns[j].rank
        gather_energy(scores, start, rank, energy)
        roots[j], distances[j] = beyond_ellipsoid(energy, design.eigenvalues[start:], rank, a[j], roots[j])


@compiled
def measure_gauges(
    design: Packed, columns: Ints, scores: Floats, a: Floats, m: Floats, roots: Floats, energy: Floats
) -> Floats:
    """The factor by which each dual ball must grow to hold its column's score, which lies outside it."""
    design, scores, energy = uncounted((design, scores, energy))
    gauges = np.empty(len(columns))
    for place, j in enumerate(columns):
        start, rank = design.columns[j].start, design.columns[j].rank
        d, s, gauge = design.eigenvalues[start:], roots[j], 1.0
        gather_energy(scores, start, rank, energy)
        # The gauge is the largest <z, g> / penalty(g), and Dinkelbach's iteration climbs to it.
        for _ in range(100):
            s, length = beyond_ellipsoid(energy, d, rank, a[j] * gauge, s)
            if length <= m[j] * gauge:
                break
            step = length * (length - m[j] * gauge) / (a[j] * s + m[j] * length)
            gauge += step
            if step < 1e-8 * gauge:
                break
        gauges[place] = gauge
    return gauges


@compiled
def half_penalty(records: Any, d: Floats, columns: Ints, coefficients: Floats, a: Floats, m: Floats) -> float:
    """The two norms, summed over these columns."""
    total = 0.0
    for j in columns:
        hilbert = empirical = 0.0
        for output in range(len(coefficients)):
            for k in range(np.uint64(records[j].start), np.uint64(records[j].start + records[j].rank)):
                hilbert += coefficients[output, k] ** 2 / d[k]
                empirical += coefficients[output, k] ** 2
        total += a[j] * np.sqrt(hilbert) + m[j] * np.sqrt(empirical)
    return total


@compiled
def nonzero_columns(records: Any, columns: Ints, coefficients: Floats) -> Bools:
    """Which of these columns have any coefficient."""
    is_nonzero = np.zeros(len(columns), np.bool_)
    for place, j in enumerate(columns):
        for output in range(len(coefficients)):
            for k in range(records[j].start, records[j].start + records[j].rank):
                is_nonzero[place] |= coefficients[output, k] != 0
    return is_nonzero
