"""Small dense linear algebra on chosen rows and columns of a symmetric matrix."""

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined


@compiled
def solve_block(gram: Floats, members: Ints, size: int, values: Floats) -> None:
    """Overwrite ``values[:size]`` with the solution of the system that ``members[:size]`` picks out.

    It reads the block's lower triangle. Pivots have a small floor, which acts as a ridge if it is singular.
    """
    factor = np.empty((size, size))
    for k in range(size):  # by columns, whose entries do not wait for each other
        pivot_row, place = factor[k], np.uint32(members[k])
        pivot, total = gram[place, place], values[k]
        for m in range(k):
            pivot, total = pivot - pivot_row[m] * pivot_row[m], total - pivot_row[m] * values[m]
        # The diagonal holds reciprocals, which saves a division for each entry.
        scale = pivot_row[k] = 1.0 / np.sqrt(max(pivot, 1e-12))
        values[k] = total * scale
        for i in range(k + 1, size):
            row, total = factor[i], gram[np.uint32(members[i]), place]
            for m in range(k):
                total -= row[m] * pivot_row[m]
            row[k] = total * scale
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
    # Six rows at a time, since otherwise the traffic to `out` sets the pace. They go backwards, because
    # the last that a lasso packed are still in the cache.
    for i in range(size - 1, -1, -6):
        a, b, c = gram[members[i]], gram[members[max(i - 1, 0)]], gram[members[max(i - 2, 0)]]
        d, e, f = gram[members[max(i - 3, 0)]], gram[members[max(i - 4, 0)]], gram[members[max(i - 5, 0)]]
        p, q, r = coef[i], coef[max(i - 1, 0)] * (i >= 1), coef[max(i - 2, 0)] * (i >= 2)
        s, t, u = (
            coef[max(i - 3, 0)] * (i >= 3),
            coef[max(i - 4, 0)] * (i >= 4),
            coef[max(i - 5, 0)] * (i >= 5),
        )
        for k in range(len(out)):
            out[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k] + t * e[k] + u * f[k]


@inlined
def aligned_rows(n_rows: int, length: int) -> Floats:
    """Empty rows of at least this length that start on cache lines, so that no vector load straddles two."""
    width = (length + 7) // 8 * 8
    spare = np.empty(n_rows * width + 8)
    first = -np.int64(spare.ctypes.data) % 64 // 8
    return spare[first : first + n_rows * width].reshape((n_rows, width))
