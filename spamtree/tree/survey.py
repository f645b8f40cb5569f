"""A quick look at every column of a cell, from grid codes alone: where it would be cut, and its promise."""

from __future__ import annotations

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import inlined
from spamtree.overheads import called

NO_CUT = -1
_BINS = 8
# Two lines have two more parameters than one, so they must explain more to rank as high.
_BENT_DISCOUNT = 0.7


@called
def find_cuts(codes: Ints, rows: Ints, shifts: Ints) -> tuple[Ints, Ints]:
    """For each column, the coarsest midpoint with rows on both sides, and the bit that it decides.

    A cut is the least code on its right. ``shifts`` move each column's grid.
    """
    n_features = codes.shape[1]
    low, high = np.empty(n_features, np.uint16), np.empty(n_features, np.uint16)
    for j in range(n_features):
        low[j] = high[j] = codes[rows[0], j]
    for row in rows:
        for j in range(n_features):
            low[j], high[j] = min(low[j], codes[row, j]), max(high[j], codes[row, j])
    cuts, bits = np.empty(n_features, np.int64), np.empty(n_features, np.int64)
    for j in range(n_features):
        top = high[j] + shifts[j]
        differing, bit = (low[j] + shifts[j]) ^ top, 0
        for step in (16, 8, 4, 2, 1):
            bit += step if differing >> (bit + step) else 0
        cuts[j], bits[j] = ((top >> bit) << bit) - shifts[j] if differing else NO_CUT, bit
    return cuts, bits


@called
def promise(codes: Ints, rows: Ints, shifts: Ints, bits: Ints, frame: Floats, n_responses: int) -> Floats:
    """Roughly how much of the frame's residuals each column explains, by a line or by one on each side."""
    n_features = codes.shape[1]
    scores = np.empty(n_features)
    for response in range(n_responses):
        histogram = np.zeros((n_features, 2 * _BINS))
        for i in range(len(rows)):
            line, weight, residual = codes[rows[i]], frame[0, i] ** 2, frame[0, i] * frame[1 + response, i]
            for j in range(n_features):
                place = np.uint64((((line[j] + shifts[j]) << 3) >> (bits[j] & 63)) & (2 * _BINS - 2))
                histogram[j, place] += weight
                histogram[j, place + np.uint64(1)] += residual
        for j in range(n_features):
            scores[j] = (scores[j] if response else 0.0) + _explained(histogram, j)
    return scores


@inlined
def _explained(histogram: Floats, j: int) -> float:
    """The sum of squares of a straight line through a column's bins, or of one through each half of them."""
    straight = bent = 0.0
    for first, last in ((0, _BINS), (0, _BINS // 2), (_BINS // 2, _BINS)):
        weight = x = xx = y = xy = 0.0
        for k in range(first, last):
            count, residual = histogram[j, 2 * k], histogram[j, 2 * k + 1]
            weight, x, xx = weight + count, x + k * count, xx + k * k * count
            y, xy = y + residual, xy + k * residual
        inverse = 1.0 / weight if weight > 0.0 else 0.0
        spread, slope = xx - x * x * inverse, xy - x * y * inverse
        fit = y * y * inverse + (slope * slope / spread if spread > 1e-9 * weight else 0.0)
        if last - first == _BINS:
            straight = fit
        else:
            bent += fit
    return max(straight, _BENT_DISCOUNT * bent)


@called
def shortlist(scores: Floats, cuts: Ints, hurdles: Floats, active: Ints, n_known: int, n_new: int) -> Ints:
    """The most promising of the inactive columns that clear their hurdle, then of those that have none."""
    chosen, count = np.empty(n_known + n_new, np.int64), 0
    for turn in range(n_known + n_new):
        best, margin = -1, 0.0 if turn < n_new else -1.0
        for j in range(len(scores)):
            if cuts[j] == NO_CUT or scores[j] - hurdles[j] <= margin + 1e-9 * abs(margin):
                continue
            is_open = turn < n_new or hurdles[j] == 0.0
            for feature in active:
                is_open &= turn >= n_new or feature != j
            if is_open:
                best, margin = j, scores[j] - hurdles[j]
        if best >= 0:
            chosen[count], hurdles[best] = best, np.inf
            count += 1
    return chosen[:count]
