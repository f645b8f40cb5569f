"""The lasso in Gram form, which neighbourhood selection and the graphical lasso share.

With G of unit diagonal, it minimises ``b'Gb / 2 - target'b + sum_k penalty_k |b_k|``. Coefficients are
sparse: ``coef[i]`` belongs to variable ``members[i]``, for ``i < size``.
"""

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.graph.linear import aligned_rows, combine_rows, solve_block

_MAX_SWEEPS = 2_000
_MAX_ROUNDS = 100
# numba counts the references to every array, so a working set is packed into one: its block of G, then
# these rows.
_N_VECTORS = 5
_COEF, _GOAL, _BOUND, _LATER, _SPARE = range(-_N_VECTORS, 0)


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
    for remaining in range(_MAX_ROUNDS, -1, -1):
        n = (size + 3) // 4 * 4
        room = aligned_rows(n + _N_VECTORS, n)
        _pack(gram, target, penalty, members, coef, size, room)
        _descend(room, tol)
        for i in range(size):
            coef[i] = room[_COEF, i]
        size = _drop_zeros(members, coef, size)
        combine_rows(gram, members, size, coef, fitted)
        if remaining == 0 or not count_violations(target, fitted, penalty, members, size, entry_tol):
            break
        size = _admit(target, fitted, penalty, members, coef, size, entry_tol)
    return size


@inlined
def count_violations(
    target: Floats, fitted: Floats, penalty: Floats, members: Ints, size: int, tol: float
) -> int:
    """How many variables outside the set have a gradient that exceeds their penalty by over ``tol``."""
    count = 0
    for k in range(len(target)):
        count += abs(target[k] - fitted[k]) - penalty[k] > tol
    for i in range(size):
        count -= abs(target[members[i]] - fitted[members[i]]) - penalty[members[i]] > tol
    return count


@inlined
def _drop_zeros(members: Ints, coef: Floats, size: int) -> int:
    kept = 0
    for i in range(size):
        members[kept], coef[kept] = members[i], coef[i]
        kept += coef[i] != 0.0
    return kept


@inlined
def _admit(
    target: Floats, fitted: Floats, penalty: Floats, members: Ints, coef: Floats, size: int, tol: float
) -> int:
    """Add the worst violators, about doubling the set at most, and return its size.

    Among correlated columns nearly all violate at first, and a few entrants satisfy the rest.
    """
    excess = np.empty(len(target))
    for k in range(len(target)):
        excess[k] = abs(target[k] - fitted[k]) - penalty[k]
    for i in range(size):
        excess[members[i]] = 0.0
    cut, worst = tol, tol
    for k in range(len(excess)):
        worst = max(worst, excess[k])
    for _ in range(20):
        count = 0
        for k in range(len(excess)):
            count += excess[k] > cut
        if count <= size + 32:
            break
        cut += 0.25 * (worst - cut)
    for k in range(len(excess)):
        if excess[k] > cut:
            members[size], coef[size] = k, 0.0
            size += 1
    return size


@inlined
def _pack(
    gram: Floats, target: Floats, penalty: Floats, members: Ints, coef: Floats, size: int, room: Floats
) -> None:
    """Copy the working set's problem: its lower triangle in whole 4 x 4 tiles, and its vectors.

    Gathering is dear, so we take half the block, and four rows for each index read. Padding repeats the last
    member, with an infinite penalty.
    """
    n, last = len(room) - _N_VECTORS, size - 1
    for i in range(0, n, 4):
        a, b = gram[members[i]], gram[members[min(i + 1, last)]]
        c, d = gram[members[min(i + 2, last)]], gram[members[min(i + 3, last)]]
        p, q, r, s = room[i], room[i + 1], room[i + 2], room[i + 3]
        for k in range(i + 4):
            place = np.uint32(members[np.uint32(min(k, last))])  # unsigned: no test for negative indices
            p[k], q[k], r[k], s[k] = a[place], b[place], c[place], d[place]
    for i in range(size):
        room[_COEF, i], room[_GOAL, i], room[_BOUND, i] = coef[i], target[members[i]], penalty[members[i]]
    for i in range(size, n):
        room[_COEF, i], room[_GOAL, i], room[_BOUND, i] = 0.0, 0.0, np.inf


@inlined
def _descend(room: Floats, tol: float) -> None:
    """Coordinate descent on the packed problem, with Newton steps where it is slow."""
    n = len(room) - _N_VECTORS
    since_newton, last_step, cost = 0, np.inf, 2 + n // 4  # a Newton step costs about this many sweeps
    for _ in range(_MAX_SWEEPS):
        if since_newton == 0:
            for i in range(n):
                room[_LATER, i] = 0.0
            for i in range(0, n, 4):
                _push(room, i, room[_COEF, i], room[_COEF, i + 1], room[_COEF, i + 2], room[_COEF, i + 3])
        largest, signs_changed = _sweep(room)
        if not tol < largest < 1e9:  # done, or diverging because the matrix is indefinite
            return
        since_newton += 1
        is_slow = largest * min(largest / last_step, 1.0) ** cost > tol
        if since_newton > 1 and is_slow and (not signs_changed or since_newton > cost):
            _newton_step(room)
            since_newton = 0
        last_step = largest


@inlined
def _sweep(room: Floats) -> tuple[float, bool]:
    """Update each coefficient once. Return the largest step, and whether any sign changed.

    Only the lower triangle is at hand. Earlier coefficients reach the gradient by a product with the row,
    and those of later blocks through ``later``.
    """
    n = len(room) - _N_VECTORS
    b, goal, bound, later, steps = room[_COEF], room[_GOAL], room[_BOUND], room[_LATER], room[_SPARE]
    for i in range(0, n, 4):
        p, q, r, s = room[i], room[i + 1], room[i + 2], room[i + 3]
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
        _push(room, i, w, x, y, z)
    largest, sign_changes = 0.0, 0
    for i in range(n):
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
def _push(room: Floats, i: int, w: float, x: float, y: float, z: float) -> None:
    """Add the effect of four values, of the block of variables at i, on all earlier variables."""
    p, q, r, s, later = room[i], room[i + 1], room[i + 2], room[i + 3], room[_LATER]
    for k in range(i):
        later[k] += w * p[k] + x * q[k] + y * r[k] + z * s[k]


@inlined
def _newton_step(room: Floats) -> None:
    """Move towards the minimum for the present signs, as far as the first coefficient that reaches zero."""
    n = len(room) - _N_VECTORS
    active, best = np.empty(n, np.int32), room[_SPARE]
    for i in range(n):
        active[i], best[i] = i, room[_COEF, i]
    count = _drop_zeros(active, best, n)
    for m in range(count):
        best[m] = room[_GOAL, active[m]] - np.copysign(room[_BOUND, active[m]], best[m])
    solve_block(room, active, count, best)
    length, blocking = 1.0, -1
    for m in range(count):
        now = room[_COEF, active[m]]
        if room[_BOUND, active[m]] > 0.0 and now * (now + length * (best[m] - now)) < 0.0:
            length, blocking = now / (now - best[m]), m
    for m in range(count):
        now = room[_COEF, active[m]]
        room[_COEF, active[m]] = 0.0 if m == blocking else now + length * (best[m] - now)
