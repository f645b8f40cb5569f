"""One compiled pass of block coordinate descent over a quadratic model of the loss."""

from __future__ import annotations

import numpy as np

from spamtree.additive.bases.design import Packed
from spamtree.additive.solver.passes import matrix_times, score, subtract
from spamtree.additive.solver.shrinkage import shrink
from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.overheads import uncounted

_MAX_INNER_STEPS = 20


@compiled
def sweep(
    design: Packed, order: Ints, coefficients: Floats, residuals: Floats, totals: Floats, weights: Floats,
    centres: Floats, hessians: Floats | None, a: Floats, m: Floats, roots: Floats, work: Floats,
    blocks: Floats,
) -> float:  # fmt: skip
    """Minimise over each block in turn, and keep ``residuals`` and their ``totals`` up to date.

    The arguments are those of `Quadratic`, and ``blocks`` is scratch for four blocks. Returns the unrest: the
    largest move of a block's gradient times the sum of the blocks' norms, which is about the size of the
    duality gap before the sweep.
    """
    design, coefficients, residuals, roots = uncounted((design, coefficients, residuals, roots))
    weights, centres, work, blocks = uncounted((weights, centres, work, blocks))
    n_outputs, gradient, block, trial, step = len(coefficients), blocks[0], blocks[1], blocks[2], blocks[3, 0]
    largest_move = norms = 0.0
    for j in order:
        start, rank = design.columns[j].start, design.columns[j].rank
        for output in range(n_outputs):
            score(design, j, residuals[output], totals[output], centres[output], work, gradient[output])
            for k in range(rank):
                block[output, k] = coefficients[output, np.uint64(start + k)]
        if hessians is not None:
            curvature = _solve_curved(
                design, j, uncounted(hessians), gradient, block, trial, a[j], m[j], roots, work
            )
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
                totals[output] += subtract(
                    design, j, step, weights[output], centres[output], work, residuals[output]
                )
        largest_move, norms = max(largest_move, curvature * np.sqrt(move)), norms + np.sqrt(norm)
    return largest_move * (norms + largest_move)


@inlined
def _solve_curved(
    design: Packed, j: int, hessians: Floats, gradient: Floats, block: Floats, trial: Floats, a: float,
    m: float, roots: Floats, work: Floats,
) -> float:  # fmt: skip
    """Proximal gradient steps on one block of the model; returns the block's mean curvature."""
    column = design.columns[j]
    rank, first = column.rank, column.rotation_start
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
