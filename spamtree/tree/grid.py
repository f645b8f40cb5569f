"""Each value's place on the dyadic grid, as the number of its finest cell."""

from __future__ import annotations

import numpy as np

from spamtree.arrays import Bools, Floats, Ints
from spamtree.compiling import compiled
from spamtree.tree.features import Source, blocks

MAX_LEVEL = 16
SCALINGS = ("quantile", "range")


def grid_codes(source: Source, rows: Ints, weights: Floats, by_rank: Bools, max_level: int) -> Ints:
    """Codes from 0 to ``2 ** max_level - 1``, with a row for each row of the table.

    A code's leading bits name the coarser cells that hold it. A value on a cut belongs to the cell below.
    """
    codes = np.zeros((len(weights), len(by_rank)), np.uint16)
    counts, places = weights[rows], slice(None) if len(rows) == len(weights) else rows
    for features, values in blocks(source, rows):
        ranked = by_rank[features]
        if not ranked.all():
            low = values.min(axis=1, keepdims=True)
            span = values.max(axis=1, keepdims=True) - low
            np.divide(values - low, span, out=values, where=~ranked[:, None])
        for line in np.flatnonzero(ranked):
            _to_mid_ranks(values[line], np.argsort(values[line]), counts)
        values *= 1 << max_level
        finest = np.ceil(values, out=values).clip(min=1, out=values)
        codes[places, features[0] : features[-1] + 1] = finest.T - 1
    return codes


@compiled
def _to_mid_ranks(values: Floats, order: Ints, weights: Floats) -> None:
    """Replace each value by the weight below it, plus half of that tied with it, over the total."""
    below, first = 0.0, 0
    while first < len(order):
        last, tied = first, 0.0
        while last < len(order) and values[order[last]] == values[order[first]]:
            tied += weights[order[last]]
            last += 1
        for i in range(first, last):
            values[order[i]] = below + tied / 2
        below, first = below + tied, last
    for i in range(len(values)):
        values[i] = values[i] / below - 1e-12  # so that rounding cannot lift the median over its cut
