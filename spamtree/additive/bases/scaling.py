"""Increasing maps from a column's own units to [0, 1], where the kernels live."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from spamtree.arrays import Floats

_MAX_RANK_KNOTS = 4096
_MAX_RANK_SHARE = 0.75


class Scale(NamedTuple):
    """A piecewise linear map through ``(knots, positions)``, flat beyond them. Gaps stay NaN."""

    knots: Floats
    positions: Floats

    def __call__(self, values: Floats) -> Floats:
        return np.interp(values, self.knots, self.positions)

    def inverse(self, positions: Floats) -> Floats:
        """The values that land on these positions."""
        return np.interp(positions, self.positions, self.knots)


def even_scale(knots: Floats) -> Scale:
    """The map that spaces these values equally."""
    return Scale(knots, np.arange(len(knots)) / (len(knots) - 1))


def tally(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The distinct values of a column, gaps aside, and the share of the weight on each."""
    if weights is None:
        distinct, totals = np.unique(values, return_counts=True)
    else:
        distinct, codes = np.unique(values, return_inverse=True)
        totals = np.bincount(codes, weights)
    present = len(distinct) - np.isnan(distinct[-1])
    return distinct[:present], totals[:present] / totals[:present].sum()


def rank_scale(distinct: Floats, shares: Floats) -> Scale:
    """Mid-ranks, stretched to fill [0, 1]."""
    ranks = _mid_ranks(shares)
    if len(distinct) <= _MAX_RANK_KNOTS:
        return Scale(distinct, ranks)
    kept = np.unique(np.searchsorted(ranks, np.linspace(0, 1, _MAX_RANK_KNOTS)))
    return Scale(distinct[kept], ranks[kept])


def blended_scale(distinct: Floats, shares: Floats, rank_share: float, n_observations: float) -> Scale:
    """A mixture of the range map and smoothed ranks.

    Ranks give a crowded bulk room for its shape; the range keeps a trend in a long tail nearly straight.
    Few knots are used, because the jitter of raw ranks would make a smooth effect rough.
    """
    ranks = _mid_ranks(shares)
    n_pieces = int(np.clip(2.5 * np.cbrt(n_observations), 8, 48))
    tail_heavy = (1 - np.cos(np.linspace(0, np.pi, n_pieces + 1))) / 2
    kept = np.unique(np.searchsorted(ranks, tail_heavy))
    knots = distinct[kept]
    by_range = (knots - knots[0]) / (knots[-1] - knots[0])
    return Scale(knots, rank_share * ranks[kept] + (1 - rank_share) * by_range)


def rank_shares(level_shares: Floats, n_observations: float) -> Floats:
    """How much each column needs ranks, from its histogram over equal parts of its range.

    A column whose middle half is spread about as widely as a normal sample's needs none.
    """
    cumulative = level_shares.cumsum(axis=1)
    total = cumulative[:, -1:]
    lower, upper = ((cumulative > share * total).argmax(axis=1) for share in (0.2501, 0.7501))
    middle = (upper - lower) / level_shares.shape[1]
    normal_middle = ndtri(0.75) / ndtri(1 - 0.6 / max(n_observations, 4.0))
    return _MAX_RANK_SHARE * np.clip(3 * (0.8 - middle / normal_middle), 0, 1)


def _mid_ranks(shares: Floats) -> Floats:
    ranks = shares.cumsum() - shares / 2
    return (ranks - ranks[0]) / (ranks[-1] - ranks[0])
