"""Block coordinate descent on a quadratic model of the loss, with Anderson acceleration."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spamtree.additive.bases.design import Packed
from spamtree.additive.solver.passes import matrix_times, score, subtract
from spamtree.additive.solver.shrinkage import block_norms, shrink
from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined

_MEMORY = 6
_MAX_INNER_STEPS = 20


class Quadratic(NamedTuple):
    """``sum residuals^2 / (2 weights)`` with the intercept profiled out, in a row for each output.

    ``residuals`` is the weighted working residual, and a row of ``weights`` may be one weight for all.
    ``centres`` and ``hessians`` are the blocks' feature means and Gram matrices under these weights.
    ``hessians`` is empty when they are all the identity, and a block's step is then exact at once.
    """

    residuals: Floats
    weights: Floats
    centres: Floats
    hessians: Floats


@compiled
def descend(
    design: Packed,
    model: Quadratic,
    working: Ints,
    positions: Ints,
    coefficients: Floats,
    a: Floats,
    m: Floats,
    roots: Floats,
    work: Floats,
    goal: float,
    reduction: float,
    max_sweeps: int,
) -> tuple[int, float]:
    """Sweep until the unrest falls to ``goal``, or by ``reduction``; return the sweeps made and the unrest.

    The unrest is the largest move of a block's gradient in a sweep times the sum of the blocks' norms,
    which is the size of the duality gap. ``positions`` lists the coefficients of the ``working`` columns.
    """
    n_outputs, n_rows = model.residuals.shape
    size = n_outputs * len(positions)
    # A line of the history: the coefficients after a sweep, the residuals there, and the sweep's move.
    history = np.empty((_MEMORY + 1, 2 * size + n_outputs * n_rows))
    products, mixture = np.empty((_MEMORY, _MEMORY)), np.empty(_MEMORY)
    unrest, n_stored = 0.0, 0
    for sweep in range(max_sweeps):
        unrest = _sweep(design, model, working, coefficients, a, m, roots, work)
        if sweep == 0:
            goal = max(goal, reduction * unrest)
        if unrest <= goal or sweep == max_sweeps - 1:
            return sweep + 1, unrest
        slot, current = n_stored % _MEMORY, history[_MEMORY]
        _exchange(history[slot], coefficients, positions, model.residuals, False)
        if sweep > 0:
            n_stored += 1
            _record_move(history, slot, min(n_stored, _MEMORY), size, products)
        for k in range(len(current) - size):
            current[k] = history[slot, k]
        if n_stored > 1 and _mix(history, products, min(n_stored, _MEMORY), size, mixture):
            before = _objective(design, model, working, coefficients, a, m)
            _exchange(current, coefficients, positions, model.residuals, True)
            if not _objective(design, model, working, coefficients, a, m) < before:
                _exchange(history[slot], coefficients, positions, model.residuals, True)
                _exchange(current, coefficients, positions, model.residuals, False)
    return max_sweeps, unrest


@inlined
def _sweep(
    design: Packed, model: Quadratic, working: Ints, coefficients: Floats, a: Floats, m: Floats,
    roots: Floats, work: Floats,
) -> float:  # fmt: skip
    n_outputs, widest = len(coefficients), 0
    for j in working:
        widest = max(widest, design.columns[j].width)
    gradient, block, step = np.empty((n_outputs, widest)), np.empty((n_outputs, widest)), np.empty(widest)
    totals = np.zeros(n_outputs)
    largest_move = norms = 0.0
    for j in working:
        start, rank = design.columns[j].start, design.columns[j].rank
        for output in range(n_outputs):
            centres = model.centres[output]
            score(design, j, model.residuals[output], totals[output], centres, work, gradient[output])
            for k in range(rank):
                block[output, k] = coefficients[output, np.uint64(start + k)]
        if model.hessians.size:
            curvature = _solve_curved(design, j, model.hessians, gradient, block, a[j], m[j], roots, work)
        else:
            curvature = 1.0
            for output in range(n_outputs):
                for k in range(rank):
                    block[output, k] += gradient[output, k]
            roots[j] = shrink(block, design.eigenvalues[start:], rank, a[j], m[j], roots[j], step)
        move = norm = 0.0
        for output in range(n_outputs):
            for k in range(rank):
                step[k] = block[output, k] - coefficients[output, np.uint64(start + k)]
                coefficients[output, np.uint64(start + k)] = block[output, k]
                move += step[k] ** 2
                norm += block[output, k] ** 2
            if move > 0:
                weights, centres = model.weights[output], model.centres[output]
                totals[output] += subtract(design, j, step, weights, centres, work, model.residuals[output])
        largest_move, norms = max(largest_move, curvature * np.sqrt(move)), norms + np.sqrt(norm)
    for output in range(n_outputs):
        if totals[output] != 0:
            _recentre(model.residuals[output], model.weights[output], totals[output])
    return largest_move * (norms + largest_move)


@inlined
def _recentre(residuals: Floats, weights: Floats, total: float) -> None:
    shift = total / weights.sum()
    for i in range(len(residuals)):
        residuals[i] -= total / len(residuals) if len(weights) == 1 else shift * weights[i]


@inlined
def _solve_curved(
    design: Packed, j: int, hessians: Floats, gradient: Floats, block: Floats, a: float, m: float,
    roots: Floats, work: Floats,
) -> float:  # fmt: skip
    """Proximal gradient steps on one block of the model; returns the block's mean curvature."""
    column = design.columns[j]
    rank, first, trial = column.rank, column.rotation_start, np.empty(block.shape)
    bound = trace = 0.0
    for output in range(len(block)):
        for k in range(rank):
            row_sum = 0.0
            for other in range(rank):
                row_sum += abs(hessians[output, first + k * rank + other])
            bound, trace = max(bound, row_sum), trace + hessians[output, first + k * rank + k]
    first_move = 0.0
    for _ in range(_MAX_INNER_STEPS):
        for output in range(len(block)):
            for k in range(rank):
                trial[output, k] = block[output, k] + gradient[output, k] / bound
        d = design.eigenvalues[column.start :]
        roots[j] = shrink(trial, d, rank, a / bound, m / bound, roots[j], work[0])
        move = 0.0
        for output in range(len(block)):
            for k in range(rank):
                work[0, k], block[output, k] = trial[output, k] - block[output, k], trial[output, k]
                move += work[0, k] ** 2
            matrix_times(hessians[output], first, rank, rank, work[0], work[1])
            for k in range(rank):
                gradient[output, k] -= work[1, k]
        first_move = max(first_move, move)
        if move <= 0.01 * first_move:
            break
    return trace / (rank * len(block))


@inlined
def _exchange(line: Floats, coefficients: Floats, positions: Ints, residuals: Floats, restore: bool) -> None:
    """Save the coefficients and residuals to a line of the history, or restore them from it."""
    n_outputs, n_rows = residuals.shape
    for output in range(n_outputs):
        saved = line[output * len(positions) :]
        for k in range(len(positions)):
            if restore:
                coefficients[output, positions[k]] = saved[k]
            else:
                saved[k] = coefficients[output, positions[k]]
        saved = line[n_outputs * len(positions) + output * n_rows :]
        source, target = (saved, residuals[output]) if restore else (residuals[output], saved)
        for i in range(n_rows):
            target[i] = source[i]


@inlined
def _record_move(history: Floats, slot: int, count: int, size: int, products: Floats) -> None:
    move = history[slot, history.shape[1] - size :]
    for k in range(size):
        move[k] = history[slot, k] - history[_MEMORY, k]
    for other in range(count):
        other_move, product = history[other, history.shape[1] - size :], 0.0
        for k in range(size):
            product += move[k] * other_move[k]
        products[slot, other] = products[other, slot] = product


@inlined
def _mix(history: Floats, products: Floats, count: int, size: int, mixture: Floats) -> bool:
    """Put in the last line the affine mixture of the others whose moves cancel best."""
    system = products.copy()
    for row in range(count):
        system[row, row] *= 1 + 1e-9
        mixture[row] = 1.0
    for pivot in range(count):  # Gauss-Jordan: LAPACK would cost more to compile than this does to run.
        for row in range(count):
            factor = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
            mixture[row] -= factor * mixture[pivot]
            for k in range(count):
                system[row, k] -= factor * system[pivot, k]
    total = 0.0
    for row in range(count):
        mixture[row] /= system[row, row]
        total += mixture[row]
    if not 0 < total < np.inf:
        return False
    for row in range(count):
        weight, keep = mixture[row] / total, 1.0 if row else 0.0
        for k in range(history.shape[1] - size):
            history[_MEMORY, k] = keep * history[_MEMORY, k] + weight * history[row, k]
    return True


@inlined
def _objective(
    design: Packed, model: Quadratic, working: Ints, coefficients: Floats, a: Floats, m: Floats
) -> float:
    norms, value = block_norms(design, working, coefficients), 0.0
    for place, j in enumerate(working):
        value += a[j] * norms[0, place] + m[j] * norms[1, place]
    for output in range(len(coefficients)):
        residuals, weights = model.residuals[output], model.weights[output]
        for i in range(len(residuals)):
            value += residuals[i] ** 2 / (2 * (weights[0] if len(weights) == 1 else weights[i]))
    return value
