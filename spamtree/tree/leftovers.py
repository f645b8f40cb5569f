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

MAX_PAIRED_COLUMNS = 2_000
_LEAST_SHARE = 2e-4  # of the error; a smaller gain is not worth growing again, however sure
_MAX_PRODUCTS = 4e9
_MAX_RESPONSES = 3
_BLOCK_ENTRIES = 1 << 18


def find_leftovers(
    data: Data, rows: Ints, residuals: Floats, prices: Floats, max_level: int
) -> tuple[Ints, int]:
    """The columns that earn their price in the residuals, and one to split first if two act together."""
    residuals = residuals.take(rows, axis=1)
    weights, errors = data.weights[rows], (residuals**2).sum(axis=1)
    if errors.sum() < 1e-10 * weights.sum():
        return np.empty(0, np.int64), NO_OPENING
    weighted = (residuals * np.sqrt(weights)).astype(np.float32)
    least = _LEAST_SHARE * weights.sum()
    hurdles = np.maximum(prices, least) * errors.sum() / weights.sum()
    missed = np.flatnonzero(_trends(data.codes, rows, weights, weighted) > hurdles)
    # On noise, the best of all pairs explains about 4 log d variances.
    threshold = max(4 * math.log(len(prices)) + 4, least)
    if not 1 < len(prices) <= MAX_PAIRED_COLUMNS or weights.sum() < 2 * threshold:
        return missed, NO_OPENING
    step = math.ceil(len(rows) * len(prices) ** 2 / _MAX_PRODUCTS)
    scores = np.zeros((len(prices), len(prices)), np.float32)
    for response in np.argsort(-errors)[:_MAX_RESPONSES]:
        products = _signed_products(
            data.codes, rows[::step], (1 << max_level) // 2, weighted[response, ::step]
        )
        scores = np.maximum(scores, products**2 / max(float((residuals[response, ::step] ** 2).sum()), 1e-20))
    np.fill_diagonal(scores, 0)
    pair = sorted(divmod(int(scores.argmax()), len(prices)))
    return (np.union1d(missed, pair), pair[0]) if scores.max() > threshold else (missed, NO_OPENING)


def _trends(codes: Ints, rows: Ints, weights: Floats, residuals: Floats) -> Floats:
    """The sum of squares that a straight line in each column's codes explains. Residuals sum to zero."""
    products = np.zeros((len(residuals), codes.shape[1]))
    sums, squares = np.zeros((2, codes.shape[1]))
    for places in _row_blocks(codes, rows):
        block, counts = codes[rows[places]].astype(np.float32), weights[places].astype(np.float32)
        block -= codes[rows[0]]
        products += residuals[:, places] @ block
        sums, squares = sums + counts @ block, squares + counts @ np.square(block, out=block)
    spread = squares - sums**2 / weights.sum()
    return np.divide(
        (products**2).sum(axis=0), spread, out=np.zeros(len(spread)), where=spread > 1e-4 * squares
    )


def _signed_products(codes: Ints, rows: Ints, middle: int, residuals: Floats) -> Floats:
    """For each pair of columns, the residuals' sum where their halves agree, less that where they differ."""
    products = np.zeros((codes.shape[1], codes.shape[1]), np.float32)
    for places in _row_blocks(codes, rows):
        signs = (codes[rows[places]] >= middle).astype(np.float32)
        signs *= 2
        signs -= 1
        products += signs.T @ (signs * residuals[places, None])
    return products


def _row_blocks(codes: Ints, rows: Ints) -> list[slice]:
    height = max(256, _BLOCK_ENTRIES // codes.shape[1])
    return [slice(first, first + height) for first in range(0, len(rows), height)]
