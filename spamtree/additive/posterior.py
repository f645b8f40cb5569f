"""The uncertainty of a fit, given its columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from spamtree.additive.bases.basis import Basis
from spamtree.additive.model import AdditiveFunction
from spamtree.arrays import Floats
from spamtree.inputs import Schema

_CELLS_PER_CHUNK = 2_000_000


class Piece(NamedTuple):
    """Features of one column, centred at ``means``, whose coefficients lie at ``span``."""

    column: int
    basis: Basis
    means: Floats
    span: slice


@dataclass(frozen=True, eq=False)
class Noise:
    """How observations scatter about the truth.

    ``dispersions`` is each output's variance under squared error, estimated with ``freedom`` degrees of
    freedom. For losses that assume no distribution, ``quantiles`` has a row of the outputs' residuals at each
    of equally spaced levels from 0 to 1.
    """

    dispersions: Floats
    freedom: float
    quantiles: Floats | None

    def multiplier(self, level: float) -> float:
        """How many standard errors a band of this level reaches to either side."""
        return float(stdtrit(self.freedom, (1 + level) / 2))

    def limits(self, errors: Floats, level: float) -> Floats:
        """How far below and above a prediction with these standard errors a new observation may fall."""
        multiplier = self.multiplier(level)
        if self.quantiles is None:
            width = multiplier * np.sqrt(self.dispersions + errors**2)
            return np.array([-width, width])
        last = len(self.quantiles) - 1
        low, middle, high = self.quantiles[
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
        limits = nbinom.ppf(tails, np.maximum(means, 1e-12) / excess, 1 / (1 + excess))
        # A very unsure mean piles that distribution up at zero, so the mean's own limit is kept too.
        highest = means * np.exp(np.minimum(self.multiplier(level) * errors, 300))
        limits[1] = np.maximum(limits[1], np.floor(highest))
        return limits


@dataclass(frozen=True, eq=False)
class Posterior:
    """A normal distribution for each output's coefficients, the first of which is the intercept.

    Outputs are taken to be independent. For classes that is an approximation, checked by simulation.
    ``missed`` is the variance of what the predictor lacks altogether: the part of a held-out loss that the
    noise and the coefficients do not account for.
    """

    pieces: Sequence[Piece]
    inverses: Callable[[], Floats]
    n_observations: float
    missed: Floats
    noise: Noise
    schema: Schema
    is_linear_beyond: bool

    @cached_property
    def covariances(self) -> Floats:
        """Made on first use, since most fits are never asked for a band."""
        return self.inverses() * (self.noise.dispersions / self.n_observations)[:, None, None]

    def component_variances(self, j: int, values: Floats) -> Floats:
        """Those of one component at some values, with a column for each output."""
        return self._variances({j: values}, len(values), with_intercept=False)

    def predictor_variances(self, columns: Mapping[int, Floats], n_rows: int) -> Floats:
        """Those of the predictor at these values of the selected columns, with a column for each output."""
        return self._variances(columns, n_rows, with_intercept=True) + self.missed

    def _variances(self, columns: Mapping[int, Floats], n_rows: int, with_intercept: bool) -> Floats:
        pieces = [piece for piece in self.pieces if piece.column in columns]
        functions = [(piece.column, self._as_function(piece)) for piece in pieces]
        places = np.r_[(0, *(piece.span for piece in pieces))]
        covariances = self.covariances[:, places[:, None], places]
        variances = np.empty((n_rows, len(covariances)))
        stride = max(_CELLS_PER_CHUNK // (len(places) * len(covariances)), 1)
        for first in range(0, n_rows, stride):
            rows = slice(first, first + stride)
            parts = [function.component(j, columns[j][rows]).T for j, function in functions]
            features = np.vstack([np.full(len(variances[rows]), float(with_intercept)), *parts])
            variances[rows] = np.einsum("kpi,pi->ik", covariances @ features, features)
        return np.maximum(variances, 0)

    def _as_function(self, piece: Piece) -> AdditiveFunction:
        """The features as outputs, so that they treat gaps, new levels and far values as a component does."""
        centred = piece.basis.combined(np.eye(piece.basis.width), piece.means)
        zeros = np.zeros(piece.basis.width)
        return AdditiveFunction(zeros, {piece.column: centred}, self.schema, self.is_linear_beyond)
