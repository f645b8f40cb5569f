"""How much evidence a column or a band would add to a fit, without fitting it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spamtree.additive.bases.design import Design
from spamtree.additive.refit.smoother import Smooth, Smoother
from spamtree.additive.refit.terms import Term
from spamtree.additive.solver.passes import score_columns
from spamtree.arrays import Floats, Ints

_WEIGHT_GRID = 10.0 ** np.arange(1, -9, -0.5)


def squared_scores(design: Design, smoother: Smoother, smooth: Smooth, columns: Ints) -> Floats:
    """The residual's squared z-score along each coordinate of these columns, summed over the outputs."""
    descent = smoother.descent(smooth)
    scores = np.zeros((len(descent), design.size))
    score_columns(
        design.packed, columns, descent, descent.sum(axis=1), design.centres, design.scratch(), scores
    )
    precisions = np.array([ridge.precision for ridge in smooth.ridges])
    return (precisions / smoother.expansion.curvature.sum(axis=1)) @ scores**2


def rough_gains(design: Design, squares: Floats, columns: Ints, n_outputs: int) -> Floats:
    """Each column's gain if it were unrelated to the fit, and its first 1, 2, 4, ... directions alike."""
    running = np.concatenate([[0.0], np.cumsum(squares)])
    starts, ranks = design.packed.columns["start"][columns], design.ranks[columns]
    counts = np.minimum(2 ** np.arange(int(ranks.max(initial=1)).bit_length() + 1)[:, None], ranks)
    means = (running[starts + counts] - running[starts]) / (counts * n_outputs)
    gains = counts * n_outputs * (means - 1 - np.log(np.maximum(means, 1)))
    return gains.max(axis=0)


def gains(smoother: Smoother, smooth: Smooth, candidates: Sequence[Term]) -> tuple[Floats, Floats]:
    """The fall in cost from adding each candidate alone, and each output's weight that gives it.

    The fit's own weights are held fixed, so what a candidate adds follows from a Schur complement.
    """
    size = smooth.coefficients.shape[1]
    total, weights = np.zeros(len(candidates)), np.empty((len(candidates), len(smooth.ridges)))
    systems = smoother.systems([*smooth.terms, *candidates])
    for output, (system, ridge) in enumerate(zip(systems, smooth.ridges, strict=True)):
        cross = system.gram[:size, size:]
        explained = ridge.root @ cross
        residual = system.moments[size:] - ridge.coefficients @ cross
        stop = 0
        for index, term in enumerate(candidates):
            span = slice(stop, stop := stop + term.basis.width)
            own = system.gram[size:, size:][span, span]
            variances, directions = np.linalg.eigh(own - explained[:, span].T @ explained[:, span])
            variances = np.maximum(variances, 0)
            grid = (own.trace() + 1e-20 * system.gram[0, 0]) * _WEIGHT_GRID[:, None]
            fitted = ridge.precision * (residual[span] @ directions) ** 2 / (variances + grid)
            falls = (fitted - np.log1p(variances / grid)).sum(axis=1)
            total[index] += falls.max()
            weights[index, output] = grid[falls.argmax(), 0]
    return total, weights
