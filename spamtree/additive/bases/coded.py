"""Features at the training rows, held as look-ups where possible, and their products."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled

_CHUNK_CELLS = 1_000_000
_JOINT_COUNT_WORK = 1_000_000
_MAX_JOINT_LEVELS = 1024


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
        by_counting = _counting_is_cheaper(blocks, len(self._weights))
        (_fill_from_joint_counts if by_counting else _fill_from_rows)(matrix, blocks, len(old), self._weights)
        matrix[:n_old, n_old:] = matrix[n_old:, :n_old].T
        self._matrix = matrix
        self._places = {
            block: np.arange(span.start, span.stop) for block, span in zip(blocks, places, strict=True)
        }


def _counting_is_cheaper(blocks: Sequence[Coded], n_rows: int) -> bool:
    if any(block.codes is None or len(block.table) > _MAX_JOINT_LEVELS for block in blocks):
        return False
    mean_width = sum(block.width for block in blocks) / len(blocks)
    return n_rows * (mean_width**2 + 25) > _JOINT_COUNT_WORK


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


def _fill_from_joint_counts(matrix: Floats, blocks: Sequence[Coded], first_new: int, weights: Floats) -> None:
    places = spans(blocks)
    for block, place in zip(blocks[first_new:], places[first_new:], strict=True):
        for other, other_place in zip(blocks, places, strict=True):
            if other_place.start > place.start:
                break
            if other.codes is block.codes:
                product = (block.table.T * block.totals(weights)) @ other.table
            else:
                counts = _sum_by_pair(block.codes, other.codes, weights, len(block.table), len(other.table))
                product = block.table.T @ counts.reshape(len(block.table), -1) @ other.table
            matrix[place, other_place], matrix[other_place, place] = product, product.T


@compiled
def _sum_by_pair(first: Ints, second: Ints, values: Floats, n_first: int, n_second: int) -> Floats:
    """Sums for each pair of codes, flattened; with ``n_second = 0``, for each of the second codes alone."""
    sums = np.zeros(n_first * max(n_second, 1))
    for i in range(len(values)):
        sums[np.uint64(first[i] * n_second + second[i])] += values[i]
    return sums
