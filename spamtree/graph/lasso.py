"""The lasso in Gram form, which neighbourhood selection and the graphical lasso share.

With G of unit diagonal, it minimises ``b'Gb / 2 - target'b + sum_k penalty_k |b_k|``. Coefficients are
sparse: ``coef[i]`` belongs to variable ``members[i]``, for ``i < size``.
"""

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.graph.linear import aligned_rows, combine_rows, pack_lower, solve_block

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
        size = _drop_zeros(members, coef, size)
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
def _drop_zeros(members: Ints, coef: Floats, size: int) -> int:
    kept = 0
    for i in range(size):
        members[kept], coef[kept] = members[i], coef[i]
        kept += coef[i] != 0.0
    return kept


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
    n = (size + 3) // 4 * 4
    room = aligned_rows(n + 5, n)
    packed, b, goal, bound, later, steps = (
        room[:n],
        room[n],
        room[n + 1],
        room[n + 2],
        room[n + 3],
        room[n + 4],
    )
    pack_lower(gram, members, size, packed)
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
                _push(packed, i, b[i], b[i + 1], b[i + 2], b[i + 3], later)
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
    for i in range(0, len(packed), 4):
        p, q, r, s = packed[i], packed[i + 1], packed[i + 2], packed[i + 3]
        j, k, m = i + 1, i + 2, i + 3
        w, x, y, z = goal[i] - later[i], goal[j] - later[j], goal[k] - later[k], goal[m] - later[m]
        for h in range(i + 4):
            w, x, y, z = w - p[h] * b[h], x - q[h] * b[h], y - r[h] * b[h], z - s[h] * b[h]
        # Each gradient turns into its step. They wait for each other, so they must stay in registers.
        b[i], w = _shrink(b[i], w, bound[i])
        b[j], x = _shrink(b[j], x - q[i] * w, bound[j])
        b[k], y = _shrink(b[k], y - r[i] * w - r[j] * x, bound[k])
        b[m], z = _shrink(b[m], z - s[i] * w - s[j] * x - s[k] * y, bound[m])
        steps[i], steps[j], steps[k], steps[m] = w, x, y, z
        _push(packed, i, w, x, y, z, later)
    largest, sign_changes = 0.0, 0
    for i in range(len(packed)):
        largest = max(largest, abs(steps[i]))
        sign_changes += (steps[i] != 0.0) & (b[i] * (b[i] - steps[i]) <= 0.0)
    return largest, sign_changes > 0


@inlined
def _shrink(old: float, gradient: float, bound: float) -> tuple[float, float]:
    """The best value of one coefficient, and the step to it."""
    free = old + gradient
    new = free - max(-bound, min(bound, free))
    return new, new - old


@inlined
def _push(packed: Floats, i: int, w: float, x: float, y: float, z: float, later: Floats) -> None:
    """Add the effect of four values, of the block of variables at i, on all earlier variables."""
    p, q, r, s = packed[i], packed[i + 1], packed[i + 2], packed[i + 3]
    for k in range(i):
        later[k] += w * p[k] + x * q[k] + y * r[k] + z * s[k]


@inlined
def _newton_step(packed: Floats, goal: Floats, bound: Floats, b: Floats, best: Floats) -> None:
    """Move towards the minimum for the present signs, as far as the first coefficient that reaches zero."""
    active = np.empty(len(packed), np.int32)
    for i in range(len(packed)):
        active[i], best[i] = i, b[i]
    count = _drop_zeros(active, best, len(packed))
    for m in range(count):
        best[m] = goal[active[m]] - np.copysign(bound[active[m]], best[m])
    solve_block(packed, active, count, best)
    length, blocking = 1.0, -1
    for m in range(count):
        now = b[active[m]]
        if bound[active[m]] > 0.0 and now * (now + length * (best[m] - now)) < 0.0:
            length, blocking = now / (now - best[m]), m
    for m in range(count):
        now = b[active[m]]
        b[active[m]] = 0.0 if m == blocking else now + length * (best[m] - now)
