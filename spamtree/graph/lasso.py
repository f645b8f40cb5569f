"""The lasso in Gram form, which neighbourhood selection and the graphical lasso share.

With G of unit diagonal, it minimises ``b'Gb / 2 - target'b + sum_k penalty_k |b_k|``. Coefficients are
sparse: ``coef[i]`` belongs to variable ``members[i]``, for ``i < size``.
"""

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled
from spamtree.graph.linear import combine_rows, solve_block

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
    fitted: Floats,
) -> int:
    """Improve the coefficients in place until optimality holds to about ``tol``; return the new size.

    The first working set is ``members[:size]``, zeros included. On return it holds no zeros, and ``fitted``
    is ``Gb``. An infinite penalty bars a variable.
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
        cut = _entry_level(excess, tol, size + 32)
        if cut < 0.0 or remaining == 0:
            break
        for k in range(len(target)):
            if excess[k] > cut:
                members[size], coef[size] = k, 0.0
                size += 1
    return size


@compiled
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


@compiled
def _descend(
    gram: Floats, target: Floats, penalty: Floats, members: Ints, coef: Floats, size: int, tol: float
) -> None:
    """Coordinate descent on a packed copy of the working set, with Newton steps where it is slow."""
    packed = np.empty((size, size))
    gradient, bound, is_packed = np.empty(size), np.empty(size), np.empty(size)
    for i in range(size):
        gradient[i], bound[i], is_packed[i] = target[members[i]], penalty[members[i]], 0.0
    since_newton, last_step = 0, np.inf
    for sweep in range(-1, _MAX_SWEEPS):
        largest, support, sign_changes = 0.0, 0, 0
        for i in range(size):
            old = step = coef[i]  # sweep -1 only brings the warm start into the gradient
            if sweep >= 0:
                free = old + gradient[i]
                new = coef[i] = free - max(-bound[i], min(bound[i], free))
                step = new - old
                sign_changes += step != 0.0 and new * old <= 0.0
            if step != 0.0:
                row = packed[i]
                if not is_packed[i]:
                    source, is_packed[i] = gram[members[i]], 1.0
                    for k in range(size):
                        row[k] = source[np.uint32(members[k])]  # unsigned: no test for negative indices
                for k in range(size):
                    gradient[k] -= step * row[k]
                largest = max(largest, abs(step))
                support += 1
        if sweep < 0:
            continue
        if not tol < largest < 1e9:  # done, or diverging because the matrix is indefinite
            return
        # A Newton step costs about this many sweeps. Take it when the present rate needs more.
        cost, since_newton = 2 + support // 4, since_newton + 1
        is_slow = largest * min(largest / last_step, 1.0) ** cost > tol
        if since_newton > 1 and is_slow and (sign_changes == 0 or since_newton > cost):
            _newton_step(packed, gradient, bound, coef, size)
            since_newton = 0
        last_step = largest


@compiled
def _newton_step(packed: Floats, gradient: Floats, bound: Floats, coef: Floats, size: int) -> None:
    """Move towards the minimum for the present signs, as far as the first coefficient that reaches zero."""
    active, direction = np.empty(size, np.int32), np.empty(size)
    count = np.int64(0)
    for i in range(size):
        if coef[i] != 0.0:
            active[count] = i
            direction[count] = gradient[i] - (bound[i] if coef[i] > 0.0 else -bound[i])
            count += 1
    solve_block(packed, active, count, direction)
    length, blocking = 1.0, -1
    for m in range(count):
        i = active[m]
        if bound[i] > 0.0 and coef[i] * (coef[i] + length * direction[m]) < 0.0:
            length, blocking = -coef[i] / direction[m], m
    for m in range(count):
        i = active[m]
        step = -coef[i] if m == blocking else length * direction[m]
        coef[i] += step
        row = packed[i]
        for k in range(size):
            gradient[k] -= step * row[k]
