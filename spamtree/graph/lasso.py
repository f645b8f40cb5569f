"""The lasso in Gram form, which neighbourhood selection and the graphical lasso share.

With G of unit diagonal, it minimises ``b'Gb / 2 - target'b + sum_k penalty_k |b_k|``. Coefficients are
sparse: ``coef[i]`` belongs to variable ``members[i]``, for ``i < size``.
"""

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.graph.linear import combine_rows, pack_lower, solve_block

_MAX_SWEEPS = 2_000
_MAX_ROUNDS = 100


@compiled
def solve_lasso(
    gram: Floats,
    target: Floats,
    penalty: Floats,
    members: Ints,
    coef: Floats,
    size: int,
    tol: float,
    entry_tol: float,
    fitted: Floats,
) -> int:
    """Improve the coefficients in place until optimality holds to about ``tol``; return the new size.

    The first working set is ``members[:size]``, zeros included. On return it holds no zeros, and ``fitted``
    is ``Gb``. A variable outside the set enters if it violates optimality by over ``entry_tol``, so an
    infinite penalty bars it.
    """
    excess = np.empty(len(target))
    for remaining in range(_MAX_ROUNDS, -1, -1):
        _descend(gram, target, penalty, members, coef, size, tol)
        kept = 0
        for i in range(size):
            members[kept], coef[kept] = members[i], coef[i]
            kept += coef[i] != 0.0
        size = kept
        combine_rows(gram, members, size, coef, fitted)
        for k in range(len(target)):
            excess[k] = abs(target[k] - fitted[k]) - penalty[k]
        for i in range(size):
            excess[members[i]] = 0.0
        cut = _entry_level(excess, entry_tol, size + 32)
        if cut < 0.0 or remaining == 0:
            break
        for k in range(len(target)):
            if excess[k] > cut:
                members[size], coef[size] = k, 0.0
                size += 1
    return size


@inlined
def _entry_level(excess: Floats, tol: float, limit: int) -> float:
    """A level of at least ``tol`` that about ``limit`` violations exceed at most; -1 if none exceeds ``tol``.

    Among correlated columns nearly all violate at first, and a few entrants satisfy the rest.
    """
    count = 0
    for k in range(len(excess)):
        count += excess[k] > tol
    if count <= limit:
        return tol if count else -1.0
    cut, worst = tol, tol
    for k in range(len(excess)):
        worst = max(worst, excess[k])
    for _ in range(20):
        cut += 0.25 * (worst - cut)
        count = 0
        for k in range(len(excess)):
            count += excess[k] > cut
        if count <= limit:
            break
    return cut


@inlined
def _descend(
    gram: Floats, target: Floats, penalty: Floats, members: Ints, coef: Floats, size: int, tol: float
) -> None:
    """Coordinate descent on a packed copy of the working set, with Newton steps where it is slow."""
    packed = pack_lower(gram, members, size)
    n = len(packed)
    b, goal, bound, later, steps = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        b[i], goal[i], bound[i] = 0.0, 0.0, np.inf  # the padding stays at zero
    for i in range(size):
        b[i], goal[i], bound[i] = coef[i], target[members[i]], penalty[members[i]]
    since_newton, last_step, cost = 0, np.inf, 2 + size // 4  # a Newton step costs about this many sweeps
    for _ in range(_MAX_SWEEPS):
        if since_newton == 0:
            for i in range(n):
                later[i] = 0.0
            for i in range(0, n, 4):
                _push(packed, i, b, later)
        largest, signs_changed = _sweep(packed, goal, bound, b, later, steps)
        if not tol < largest < 1e9:  # done, or diverging because the matrix is indefinite
            break
        since_newton += 1
        is_slow = largest * min(largest / last_step, 1.0) ** cost > tol
        if since_newton > 1 and is_slow and (not signs_changed or since_newton > cost):
            _newton_step(packed, goal, bound, b, steps)
            since_newton = 0
        last_step = largest
    for i in range(size):
        coef[i] = b[i]


@inlined
def _sweep(
    packed: Floats, goal: Floats, bound: Floats, b: Floats, later: Floats, steps: Floats
) -> tuple[float, bool]:
    """Update each coefficient once. Return the largest step, and whether any sign changed.

    Only the lower triangle is at hand. Earlier coefficients reach the gradient by a product with the row,
    and those of later blocks through ``later``.
    """
    largest, signs_changed = 0.0, False
    for i in range(0, len(b), 4):
        p, q, r, s = packed[i], packed[i + 1], packed[i + 2], packed[i + 3]
        w = x = y = z = 0.0
        for k in range(i):
            w, x, y, z = w + p[k] * b[k], x + q[k] * b[k], y + r[k] * b[k], z + s[k] * b[k]
        steps[i], steps[i + 1], steps[i + 2], steps[i + 3] = w, x, y, z
        for m in range(i, i + 4):
            old = b[m]
            free = old + goal[m] - steps[m] - later[m]
            for k in range(4):
                free -= packed[m, i + k] * b[i + k]
            b[m] = free - max(-bound[m], min(bound[m], free))
            steps[m] = b[m] - old
            largest = max(largest, abs(steps[m]))
            signs_changed |= (steps[m] != 0.0) & (b[m] * old <= 0.0)
        _push(packed, i, steps, later)
    return largest, signs_changed


@inlined
def _push(packed: Floats, i: int, values: Floats, later: Floats) -> None:
    """Add the effect of the block of four ``values`` at i on all earlier variables."""
    p, q, r, s = packed[i], packed[i + 1], packed[i + 2], packed[i + 3]
    w, x, y, z = values[i], values[i + 1], values[i + 2], values[i + 3]
    for k in range(i):
        later[k] += w * p[k] + x * q[k] + y * r[k] + z * s[k]


@inlined
def _newton_step(packed: Floats, goal: Floats, bound: Floats, b: Floats, best: Floats) -> None:
    """Move towards the minimum for the present signs, as far as the first coefficient that reaches zero."""
    active, count = np.empty(len(b), np.int32), np.int64(0)
    for i in range(len(b)):
        if b[i] != 0.0:
            active[count], best[count] = i, goal[i] - (bound[i] if b[i] > 0.0 else -bound[i])
            count += 1
    solve_block(packed, active, count, best)
    length, blocking = 1.0, -1
    for m in range(count):
        now = b[active[m]]
        if bound[active[m]] > 0.0 and now * (now + length * (best[m] - now)) < 0.0:
            length, blocking = now / (now - best[m]), m
    for m in range(count):
        now = b[active[m]]
        b[active[m]] = 0.0 if m == blocking else now + length * (best[m] - now)
