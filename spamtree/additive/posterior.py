"""The uncertainty of a fit, given its columns and its smoothing weights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spamtree.additive.bases.basis import Basis
from spamtree.arrays import Floats
from spamtree.inputs import UNSEEN, Schema, Table

_CELLS_PER_CHUNK = 2_000_000


class Piece(NamedTuple):
    """Features of one column, centred at ``means``, whose coefficients lie at ``span``."""

    column: int
    basis: Basis
    means: Floats
    span: slice


@dataclass(frozen=True, eq=False)
class Posterior:
    """A normal distribution for each output's coefficients, the first of which is the intercept.

    ``dispersions`` is the noise variance under squared error. ``residual_quantiles`` has a row of the
    outputs' residuals at each of equally spaced levels from 0 to 1, for losses that assume no distribution.
    """

    pieces: Sequence[Piece]
    covariances: Floats
    dispersions: Floats
    residual_freedom: float
    residual_quantiles: Floats | None
    schema: Schema

    def component_errors(self, j: int, values: Floats) -> Floats:
        """Standard errors of one component at some values, with a column for each output."""
        pieces = [piece for piece in self.pieces if piece.column == j]
        return self._errors(pieces, {j: values}, len(values), with_intercept=False)

    def predictor_errors(self, table: Table) -> Floats:
        """Standard errors of the predictor, with a column for each output."""
        columns = {j: table.column(j) for j in {piece.column for piece in self.pieces}}
        return self._errors(self.pieces, columns, table.n_rows, with_intercept=True)

    def noise_limits(self, errors: Floats, level: float, multiplier: float) -> Floats:
        """How far below and above a prediction with these standard errors a new observation may fall."""
        if self.residual_quantiles is None:
            width = multiplier * np.sqrt(self.dispersions + errors**2)
            return np.array([-width, width])
        last = len(self.residual_quantiles) - 1
        low, middle, high = self.residual_quantiles[
            np.rint(last * (0.5 + level * np.array([-0.5, 0, 0.5]))).astype(int)
        ]
        # Training residuals are narrower than the noise by about as much as new ones are wider.
        extra = np.sqrt(2) * multiplier * errors
        return np.array([middle - np.hypot(middle - low, extra), middle + np.hypot(high - middle, extra)])

    def count_limits(self, means: Floats, errors: Floats, level: float) -> Floats:
        """Quantiles of the negative binomial with the variance of the noise and of the estimate."""
        from scipy.stats import nbinom

        excess = np.maximum(self.dispersions - 1, 0) + means * np.expm1(np.minimum(errors**2, 20)) + 1e-6
        tails = np.array([1 - level, 1 + level])[:, None, None] / 2
        return nbinom.ppf(tails, np.maximum(means, 1e-12) / excess, 1 / (1 + excess))

    def _errors(
        self, pieces: Sequence[Piece], columns: dict[int, Floats], n_rows: int, with_intercept: bool
    ) -> Floats:
        places = np.r_[(0, *(piece.span for piece in pieces))]
        covariances = self.covariances[:, places[:, None], places]
        variances = np.empty((n_rows, len(covariances)))
        stride = max(_CELLS_PER_CHUNK // len(places), 1)
        for first in range(0, n_rows, stride):
            rows = slice(first, first + stride)
            parts = [self._features(piece, columns[piece.column][rows]).T for piece in pieces]
            features = np.vstack([np.full(len(variances[rows]), float(with_intercept)), *parts])
            variances[rows] = np.einsum("kpi,pi->ik", covariances @ features, features)
        return np.sqrt(np.maximum(variances, 0))

    def _features(self, piece: Piece, values: Floats) -> Floats:
        features = piece.basis(values) - piece.means
        if not self.schema.has_gaps[piece.column]:
            features[np.isnan(values)] = 0
        if self.schema[piece.column].levels:
            features[values == UNSEEN] = 0
        return features
