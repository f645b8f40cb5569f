"""Small dense linear algebra on chosen rows and columns of a symmetric matrix."""

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled


@compiled
def solve_block(gram: Floats, members: Ints, size: int, values: Floats) -> None:
    """Overwrite ``values[:size]`` with the solution of the system that ``members[:size]`` picks out.

    Pivots have a small floor, so a singular block is solved as if it had a slight ridge.
    """
    factor = np.empty((size, size))
    for i in range(size):
        source, row = gram[members[i]], factor[i]
        for k in range(i + 1):
            total, earlier = source[members[k]], factor[k]
            for m in range(k):
                total -= row[m] * earlier[m]
            # The diagonal holds reciprocals, which saves a division for each entry.
            row[k] = total * earlier[k] if k < i else 1.0 / np.sqrt(max(total, 1e-12))
        total = values[i]
        for m in range(i):
            total -= row[m] * values[m]
        values[i] = total * row[i]
    for i in range(size - 1, -1, -1):
        row = factor[i]
        value = values[i] = values[i] * row[i]
        for m in range(i):
            values[m] -= value * row[m]


@compiled
def combine_rows(gram: Floats, members: Ints, size: int, coef: Floats, out: Floats) -> None:
    """Set ``out`` to the sum of ``coef[i] * gram[members[i]]`` over ``i < size``."""
    for k in range(len(out)):
        out[k] = 0.0
    # Four rows at a time, since otherwise the traffic to `out` sets the pace.
    for i in range(0, size - 3, 4):
        a, b, c, d = gram[members[i]], gram[members[i + 1]], gram[members[i + 2]], gram[members[i + 3]]
        p, q, r, s = coef[i], coef[i + 1], coef[i + 2], coef[i + 3]
        for k in range(len(out)):
            out[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
    for i in range(size - size % 4, size):
        a, p = gram[members[i]], coef[i]
        for k in range(len(out)):
            out[k] += p * a[k]
