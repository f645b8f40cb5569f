"""Signs that the truth is many weak effects, on which a refit of a few columns does badly."""

from __future__ import annotations

import numpy as np

from spamtree.additive.bases.design import Design
from spamtree.additive.bases.levels import chunks
from spamtree.additive.refit.candidates import squared_scores
from spamtree.additive.refit.smoother import Smooth, Smoother
from spamtree.arrays import Ints

_MAX_ROWS_FOR_A_RIDGE = 600


def shows_weak_effects(design: Design, smoother: Smoother, smooth: Smooth, columns: Ints) -> bool:
    """Whether the columns left out matter together, or a ridge on all of them rivals the fit."""
    if _residual_has_trends(design, smoother, smooth, np.setdiff1d(columns, smooth.selected)):
        return True
    n_rows = len(design.row_shares)
    if n_rows > _MAX_ROWS_FOR_A_RIDGE or len(columns) < n_rows / 5:
        return False
    null = Smoother(smoother.terms, smoother.loss)
    sparse_gain = null.converge([], None, 1.0).cost - null.converge(smooth.terms, smooth, 1.0).cost
    sparse_gain -= 2 * np.log(len(columns)) * len(smooth.selected)
    # On a wide table the search has so much to choose from that its gain flatters it more.
    share = 0.4 if len(columns) >= n_rows else 0.8
    return _ridge_gain(design, null, columns) > max(share * sparse_gain, 6.0)


def _residual_has_trends(design: Design, smoother: Smoother, smooth: Smooth, columns: Ints) -> bool:
    """A score test: the excess of the squared z-scores of all trends is n times the share they explain."""
    squares = squared_scores(design, smoother, smooth, columns)[design.packed.columns["start"][columns]]
    n_tests, n_outputs = len(columns) * len(smooth.ridges), len(smooth.ridges)
    excess = squares.sum() - n_tests
    return bool(
        excess > max(3 * np.sqrt(2 * n_tests), 0.05 * n_outputs * design.features.levels.total_weight)
    )


def _ridge_gain(design: Design, null: Smoother, columns: Ints) -> float:
    """Twice the log evidence, over the empty model, of a linear ridge on every column."""
    levels, roots = design.features.levels, np.sqrt(design.row_shares)
    kernel = np.zeros((len(roots), len(roots)))
    for chunk in chunks(columns):
        trends = levels.rows(chunk).astype(np.float32)
        trends -= (trends @ design.row_shares.astype(np.float32))[:, None]
        trends *= roots.astype(np.float32)
        trends /= np.sqrt(np.vecdot(trends, trends))[:, None] + 1e-10
        kernel += trends.T @ trends
    variances, directions = np.linalg.eigh(kernel)
    variances = np.maximum(variances, 0) / variances.mean()
    energies = ((null.expansion.descent / roots) @ directions) ** 2
    energies /= energies.sum(axis=1, keepdims=True) + 1e-300
    inflations = 1 + np.geomspace(0.03, 100, 15)[:, None] * variances
    unexplained = energies @ (1 / inflations).T + 1e-300
    costs = (len(roots) - 1) * np.log(unexplained) + np.log(inflations).sum(axis=1)
    return -float(costs[energies.any(axis=1)].min(axis=1).sum())
