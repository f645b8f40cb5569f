"""From a table to the correlation matrix of its latent Gaussian."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from spamtree.arrays import Bools, Floats
from spamtree.graph.kendall import kendall_tau
from spamtree.graph.latent import disattenuate, hermite_coefficients
from spamtree.graph.marginals import Ties, counted_columns, normal_scores, rank_in_place, standardise_in_place
from spamtree.graph.precision import log_determinant
from spamtree.inputs import Sample

CORRELATIONS = ("normal_scores", "spearman", "kendall", "pearson")

_MOST_ORDINAL_LEVELS = 10
_HEAVY_TIE = 0.25
_FEWEST_SHARED_ROWS = 3
_GAP_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Correlation:
    """An estimate of the latent correlation.

    Attributes
    ----------
    matrix : symmetric with a unit diagonal, perhaps indefinite. A constant column is uncorrelated with all.
    varies : the columns that can have an edge.
    ordinal : the columns that were treated as coarse steps of their latent variable.
    information : for each pair, the number of complete continuous rows that would tell as much about it.
        None if no column is ordinal or has a gap.
    """

    matrix: Floats
    varies: Bools
    ordinal: Bools
    information: Floats | None


def estimate_correlation(
    sample: Sample, kind: str, ordinal: Bools | None = None, n_jobs: int | None = None
) -> Correlation:
    """The correlation of one of the `CORRELATIONS`. By default ``ordinal`` is read from the data."""
    scores, weights = counted_columns(sample)
    if kind == "pearson":
        varies, ordinal = _rescale(scores), np.zeros(len(scores), dtype=bool)
    else:
        ties = rank_in_place(scores, weights, as_scores=kind == "normal_scores")
        varies = (ties.n_levels > 1) & ((ties.total - ties.largest > 1) | (ties.largest <= 1))
        ordinal = _looks_ordinal(ties, sample) & varies if ordinal is None else ordinal
    standardise_in_place(scores, weights)
    scores[~varies] = 0.0
    expansions = _expansions(scores, weights, kind, ordinal) if ordinal.any() else None
    tau = kendall_tau(scores, weights, n_jobs) if kind == "kendall" and not ordinal.all() else None
    matrix, counts = pairwise_correlation(scores, weights)
    smooth = np.ix_(~ordinal, ~ordinal)
    if tau is not None:
        matrix[smooth] = np.sin(np.pi / 2 * tau[smooth])
    elif kind == "spearman":
        matrix[smooth] = 2 * np.sin(np.pi / 6 * matrix[smooth])
    if counts is not None:
        matrix[counts < _FEWEST_SHARED_ROWS] = 0.0
    if expansions is not None:
        counts = np.full(matrix.shape, weights.sum()) if counts is None else counts
        _make_latent(matrix, counts, expansions, ordinal)
    np.clip(matrix, -1.0, 1.0, out=matrix)
    np.fill_diagonal(matrix, 1.0)
    return Correlation(matrix, varies, ordinal, counts)


def pairwise_correlation(scores: Floats, weights: Floats) -> tuple[Floats, Floats | None]:
    """Pearson's correlation of standardised rows, which it overwrites, and with gaps each pair's weight."""
    seen = ~np.isnan(scores)
    gappy = np.flatnonzero(~seen.all(axis=1))
    if len(gappy):
        scores[~seen] = 0.0
    root = np.sqrt(weights)
    scores *= root / np.sqrt(weights.sum())
    matrix = scores @ scores.T
    if not len(gappy):
        return matrix, None
    counts = np.full(matrix.shape, weights.sum())
    present, squares = seen * root, np.square(scores)
    for block in np.split(gappy, range(_GAP_BLOCK, len(gappy), _GAP_BLOCK)):
        count = present[block] @ present.T
        share = 1 / np.maximum(count, 1e-300)
        own, other = scores[block] @ present.T, present[block] @ scores.T
        own_spread = squares[block] @ seen.T - own * own * share
        other_spread = seen[block] @ squares.T - other * other * share
        rows = scores[block] @ scores.T - own * other * share
        is_defined = np.minimum(own_spread, other_spread) > 1e-12
        rows = rows * is_defined / np.sqrt(np.where(is_defined, own_spread * other_spread, 1.0))
        rows[:, block] = (rows[:, block] + rows[:, block].T) / 2
        matrix[block], matrix[:, block] = rows, rows.T
        counts[block], counts[:, block] = count, count.T
    return matrix, counts


def repair(matrix: Floats) -> Floats:
    """The matrix itself if it is positive semi-definite; else raise its low eigenvalues and rescale."""
    if np.isfinite(log_determinant(matrix + 1e-10 * np.eye(len(matrix)), overwrite=True)):
        return matrix
    # Columns that are correlated with nothing stay out, so that rounding cannot give them an edge.
    linked = np.count_nonzero(matrix, axis=1) > 1
    values, vectors = linalg.eigh(matrix[np.ix_(linked, linked)], overwrite_a=True, driver="evd")
    # The estimate is off by at least the negative eigenvalue, so an exact zero would claim too much.
    vectors *= np.sqrt(np.maximum(values, min(abs(values[0]), 0.01)))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    repaired = matrix.copy()
    repaired[np.ix_(linked, linked)] = vectors @ vectors.T
    np.fill_diagonal(repaired, 1.0)
    return repaired


def _rescale(columns: Floats) -> Bools:
    """Map each row to [0, 1], so that neither offsets nor units cost precision. Return which rows vary."""
    columns -= np.fmin.reduce(columns, axis=1, keepdims=True)
    width = np.fmax.reduce(columns, axis=1)
    columns /= np.where(width > 0, width, 1.0)[:, None]
    return width > 0


def _looks_ordinal(ties: Ties, sample: Sample) -> Bools:
    few_levels = ties.n_levels <= np.minimum(_MOST_ORDINAL_LEVELS, ties.total / 2)
    ordinal = few_levels | (ties.largest >= np.maximum(_HEAVY_TIE * ties.total, 5))
    ordinal[[j for j, column in sample.table.schema.coded.items() if column.levels]] = True
    return ordinal


def _expansions(scores: Floats, weights: Floats, kind: str, ordinal: Bools) -> Floats:
    """Hermite coefficients for each column. Continuous columns all have those of an untied column."""
    ranks, ones = np.arange(1.0, 1001.0)[None], np.ones(1000)
    untied = normal_scores(ranks, 1000) if kind == "normal_scores" else ranks
    standardise_in_place(untied, ones)
    expansions = np.tile(hermite_coefficients(untied[0], ones), (len(scores), 1))
    for j in np.flatnonzero(ordinal):
        expansions[j] = hermite_coefficients(scores[j], weights)
    return expansions


def _make_latent(matrix: Floats, counts: Floats, expansions: Floats, ordinal: Bools) -> None:
    """Correct each pair with an ordinal column, and discount its count by what the coarseness loses."""
    for j in np.flatnonzero(ordinal):
        others = np.flatnonzero(~ordinal | (np.arange(len(matrix)) < j))
        row = matrix[j, others]
        disattenuate(row, counts[j, others], expansions[j], expansions[others])
        matrix[j, others] = matrix[others, j] = row
    reliability = np.where(ordinal, expansions[:, 0] ** 2, 1.0)
    counts *= np.outer(reliability, reliability)
