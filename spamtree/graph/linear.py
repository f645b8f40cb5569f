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
    # the last that `pack_lower` read are still in the cache.
    for i in range(size - 1, -1, -6):
        a, p = _term(gram, members, coef, i)
        b, q = _term(gram, members, coef, i - 1)
        c, r = _term(gram, members, coef, i - 2)
        d, s = _term(gram, members, coef, i - 3)
        e, t = _term(gram, members, coef, i - 4)
        f, u = _term(gram, members, coef, i - 5)
        for k in range(len(out)):
            out[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k] + t * e[k] + u * f[k]


@inlined
def _term(gram: Floats, members: Ints, coef: Floats, i: int) -> tuple[Floats, float]:
    return gram[members[max(i, 0)]], coef[i] if i >= 0 else 0.0


@inlined
def aligned_rows(n_rows: int, length: int) -> Floats:
    """Empty rows of at least this length that start on cache lines, so that no vector load straddles two."""
    width = (length + 7) // 8 * 8
    spare = np.empty(n_rows * width + 8)
    first = -np.int64(spare.ctypes.data) % 64 // 8
    return spare[first : first + n_rows * width].reshape((n_rows, width))


@inlined
def pack_lower(gram: Floats, members: Ints, size: int, packed: Floats) -> None:
    """Copy the lower triangle of the chosen block, in whole 4 x 4 tiles. Padding repeats the last member.

    Gathering is dear, so we take half the block, and four rows for each index read.
    """
    n = len(packed)
    places = np.empty(n, np.uint32)  # unsigned: no test for negative indices
    for i in range(n):
        places[i] = members[min(i, size - 1)]
    for i in range(0, n, 4):
        a, b, c, d = gram[places[i]], gram[places[i + 1]], gram[places[i + 2]], gram[places[i + 3]]
        p, q, r, s = packed[i], packed[i + 1], packed[i + 2], packed[i + 3]
        for k in range(i + 4):
            place = places[k]
            p[k], q[k], r[k], s[k] = a[place], b[place], c[place], d[place]
