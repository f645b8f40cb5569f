"""Features at the training rows, held as look-ups where possible, and their products."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled

_CHUNK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Coded:
    """Row ``i`` has the features ``table[codes[i]]``; without codes, ``table[i]``."""

    table: Floats
    codes: Ints | None = None

    @classmethod
    def constant(cls, n_rows: int) -> Coded:
        """The intercept's feature."""
        return cls(np.ones((1, 1)), np.zeros(n_rows, dtype=np.uint8))

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def rows(self, rows: slice) -> Floats:
        """Some rows of the feature matrix."""
        return self.table[rows] if self.codes is None else self.table.take(self.codes[rows], axis=0)

    def totals(self, values: Floats) -> Floats:
        """The sum of ``values`` over the rows that share each line of the table."""
        if self.codes is None:
            return values
        return _sum_by_pair(self.codes, self.codes, values, len(self.table), 0)

    def project(self, values: Floats) -> Floats:
        """The inner product of each feature with ``values``, or with each of their rows."""
        if self.codes is not None and values.ndim == 2:
            return np.array([self.totals(row) for row in values]) @ self.table
        return self.totals(values) @ self.table

    def evaluate(self, coefficients: Floats) -> Floats:
        """The function with these coefficients, at every row; one for each row of them, if they have rows."""
        values = coefficients @ self.table.T
        return values if self.codes is None else values.take(self.codes, axis=-1)


def spans(blocks: Sequence[Coded]) -> list[slice]:
    """Where each block's features lie when the blocks stand side by side."""
    ends = np.cumsum([0] + [block.width for block in blocks]).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def project(blocks: Sequence[Coded], values: Floats) -> Floats:
    """``F' values``, where F holds the blocks side by side."""
    return np.concatenate([block.project(values) for block in blocks], axis=-1)


def evaluate(blocks: Sequence[Coded], coefficients: Floats) -> Floats:
    """``F coefficients``."""
    parts = (
        block.evaluate(coefficients[..., span]) for block, span in zip(blocks, spans(blocks), strict=True)
    )
    total = next(parts)
    for part in parts:
        total += part
    return total


def gram(blocks: Sequence[Coded], weights: Floats) -> Floats:
    """``F' diag(weights) F``."""
    return GramCache(weights)(blocks)


class GramCache:
    """Gram matrices under fixed weights, which reuse the products of the blocks that were seen last."""

    def __init__(self, weights: Floats) -> None:
        self._weights = weights
        self._places: dict[Coded, Ints] = {}
        self._matrix = np.zeros((0, 0))

    def __call__(self, blocks: Sequence[Coded]) -> Floats:
        """The Gram matrix of these blocks side by side."""
        new = [block for block in blocks if block not in self._places]
        if new:
            self._extend([block for block in blocks if block in self._places], new)
        return self._among(blocks)

    def _among(self, blocks: Sequence[Coded]) -> Floats:
        places = np.concatenate([self._places[block] for block in blocks])
        return self._matrix.take(places, axis=0).take(places, axis=1)

    def _extend(self, old: list[Coded], new: list[Coded]) -> None:
        blocks = old + new
        places = spans(blocks)
        n_old, size = places[len(old)].start, places[-1].stop
        matrix = np.zeros((size, size))
        if old:
            matrix[:n_old, :n_old] = self._among(old)
        by_pairs = _pairs_are_cheaper(blocks, len(old), len(self._weights))
        (_fill_by_pairs if by_pairs else _fill_from_rows)(matrix, blocks, len(old), self._weights)
        matrix[:n_old, n_old:] = matrix[n_old:, :n_old].T
        self._matrix = matrix
        self._places = {
            block: np.arange(span.start, span.stop) for block, span in zip(blocks, places, strict=True)
        }


def _pairs_are_cheaper(blocks: Sequence[Coded], first_new: int, n_rows: int) -> bool:
    """Compares rough nanoseconds: one large product is quicker a number, but pairs work on levels."""
    if all(block.codes is None for block in blocks[1:]):
        return False
    widths, lengths = np.array([(block.width, len(block.table)) for block in blocks], dtype=np.float64).T
    new = slice(first_new, None)
    products = np.outer(widths[new], widths)
    passes = n_rows * np.minimum(1 + np.minimum.outer(widths[new], widths) / 4, 1 + 1e5 / n_rows * widths)
    by_pairs = 8e3 + passes + np.minimum.outer(lengths[new], lengths) * products / 15
    return bool(np.tril(by_pairs, first_new).sum() < n_rows * (products.sum() / 40 + 2 * widths.sum()))


def _fill_from_rows(matrix: Floats, blocks: Sequence[Coded], first_new: int, weights: Floats) -> None:
    n_old = spans(blocks)[first_new].start
    stride = max(_CHUNK_CELLS // len(matrix), 512)
    for first in range(0, len(weights), stride):
        rows = slice(first, first + stride)
        features = np.concatenate([block.rows(rows) for block in blocks], axis=1)
        features *= np.sqrt(weights[rows])[:, None]
        new = features[:, n_old:]
        matrix[n_old:, :n_old] += new.T @ features[:, :n_old]
        matrix[n_old:, n_old:] += new.T @ new


def _fill_by_pairs(matrix: Floats, blocks: Sequence[Coded], first_new: int, weights: Floats) -> None:
    places = spans(blocks)
    for count in range(first_new, len(blocks)):
        for other, place in zip(blocks[: count + 1], places, strict=False):
            product = _product(blocks[count], other, weights)
            matrix[places[count], place], matrix[place, places[count]] = product, product.T


def _product(first: Coded, second: Coded, weights: Floats) -> Floats:
    """``first' diag(weights) second``, by summing the second's rows within each level of the first."""
    if first.codes is second.codes:
        return (first.table.T * first.totals(weights)) @ second.table
    if first.codes is None or (second.codes is not None and second.width > first.width):
        return _product(second, first, weights).T
    n_first, n_second = len(first.table), len(second.table)
    if second.codes is not None and n_first * n_second < 3 * len(weights):
        counts = _sum_by_pair(first.codes, second.codes, weights, n_first, n_second)
        return first.table.T @ (counts.reshape(n_first, n_second) @ second.table)
    return first.table.T @ _sum_rows_by_level(first.codes, n_first, second.table, second.codes, weights)


@compiled
def _sum_rows_by_level(
    levels: Ints, n_levels: int, table: Floats, codes: Ints | None, weights: Floats
) -> Floats:
    sums = np.zeros((n_levels, table.shape[1]))
    for i in range(len(weights)):
        level, row, weight = levels[i], np.uint64(i if codes is None else codes[i]), weights[i]
        for k in range(table.shape[1]):
            sums[level, k] += weight * table[row, k]
    return sums


@compiled
def _sum_by_pair(first: Ints, second: Ints, values: Floats, n_first: int, n_second: int) -> Floats:
    """Sums for each pair of codes, flattened; with ``n_second = 0``, for each of the second codes alone."""
    sums = np.zeros(n_first * max(n_second, 1))
    for i in range(len(values)):
        sums[np.uint64(first[i] * n_second + second[i])] += values[i]
    return sums
