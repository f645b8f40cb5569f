"""Effects that greedy growth misses, found in the residuals of a whole tree.

A weak column may stand out in no single cell, yet do so over all the rows once the strong ones are fitted.
A checkerboard shows in neither of its columns alone, only in the product of their halves.
"""

from __future__ import annotations

import math

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.tree.cells import Data
from spamtree.tree.growing import NO_OPENING
from spamtree.tree.survey import NO_CUT, find_cuts, promise

MAX_PAIRED_COLUMNS = 2_000
_MAX_PRODUCTS = 4e9
_MAX_RESPONSES = 3
_BLOCK_ENTRIES = 1 << 18


def find_leftovers(
    data: Data, rows: Ints, residuals: Floats, entry_prices: Floats, add_price: float
) -> tuple[Ints, int]:
    """The columns that the residuals depend on, and one to split first if a pair of them acts together."""
    roots, shifts = np.sqrt(data.weights[rows]), np.zeros(len(entry_prices), np.int64)
    frame = np.vstack([roots, residuals.take(rows, axis=1)])
    noise = np.vdot(frame[1:], frame[1:]) / (roots @ roots)
    if noise < 1e-10 or not entry_prices.any():
        return np.empty(0, np.int64), NO_OPENING
    cuts, bits = find_cuts(data.codes, rows, shifts)
    scores = promise(data.codes, rows, shifts, bits, frame, len(residuals))
    missed = np.flatnonzero(scores > noise * (entry_prices + add_price))
    pair = _strongest_pair(data.codes, rows, cuts, frame)
    return (missed, NO_OPENING) if pair is None else (np.union1d(missed, pair), pair[0])


def _strongest_pair(codes: Ints, rows: Ints, cuts: Ints, frame: Floats) -> tuple[int, int] | None:
    """The columns whose halves' product explains most, if that is more than the best of all pairs on noise."""
    n_features = len(cuts)
    threshold = 4 * math.log(n_features) + 4
    if n_features > MAX_PAIRED_COLUMNS or frame[0] @ frame[0] < 2 * threshold:
        return None
    step = math.ceil(len(rows) * n_features**2 / _MAX_PRODUCTS)
    rows, frame = rows[::step], frame[:, ::step]
    errors = (frame[1:] ** 2).sum(axis=1)
    scores = np.zeros((n_features, n_features), np.float32)
    for response in np.argsort(-errors)[: min(_MAX_RESPONSES, np.count_nonzero(errors))]:
        products = _signed_products(codes, rows, cuts, frame[0] * frame[1 + response])
        np.maximum(scores, products**2 / np.float32(errors[response]), out=scores)
    scores[cuts == NO_CUT] = scores[:, cuts == NO_CUT] = 0
    first, second = divmod(int(np.triu(scores, 1).argmax()), n_features)
    return (first, second) if first != second and scores[first, second] > threshold else None


def _signed_products(codes: Ints, rows: Ints, cuts: Ints, residuals: Floats) -> Floats:
    """For each pair of columns, the residuals' sum where their sides agree, less that where they differ."""
    products, height = np.zeros((len(cuts), len(cuts)), np.float32), max(256, _BLOCK_ENTRIES // len(cuts))
    for first in range(0, len(rows), height):
        signs = (codes[rows[first : first + height]] >= cuts.astype(codes.dtype)).astype(np.float32)
        signs *= 2
        signs -= 1
        products += signs.T @ (signs * residuals[first : first + height, None].astype(np.float32))
    return products
