"""Each column's own distribution: ranks, normal scores, and the way back. Weights are counts throughout."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import special

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled
from spamtree.inputs import UNSEEN, Sample, Table

_BLOCK_CELLS = 1 << 17


def column_blocks(n_columns: int, n_rows: int) -> Iterator[slice]:
    """Runs of columns small enough to stay in the cache."""
    width = max(1, _BLOCK_CELLS // max(n_rows, 1))
    return (slice(first, first + width) for first in range(0, n_columns, width))


def columns_of(table: Table, rows: slice | Ints = slice(None)) -> Floats:
    """A float64 copy with one row for each column of the table. An unseen level becomes a gap."""
    columns = np.array(table.block(rows).T, dtype=np.float64, order="C")
    for j, column in table.schema.coded.items():
        if column.levels:
            columns[j, columns[j] == UNSEEN] = np.nan
    return columns


def counted_columns(sample: Sample) -> tuple[Floats, Floats]:
    """`columns_of` the rows that have weight, and their weights."""
    rows = slice(None) if sample.weights.all() else np.flatnonzero(sample.weights)
    return columns_of(sample.table, rows), np.array(sample.weights[rows])


@dataclass(frozen=True, eq=False)
class Ties:
    """For each column: its observed weight, its number of distinct values, and the commonest's weight."""

    total: Floats
    n_levels: Floats
    largest: Floats


def rank_in_place(columns: Floats, weights: Floats, as_scores: bool) -> Ties:
    """Replace each row's values by their mid-ranks, or by the normal scores of those.

    The ranks are what `scipy.stats.rankdata` would give with repeated rows. All the work is done in sorted
    order, since a long column does not fit in the cache.
    """
    n, ties = len(weights), np.zeros((len(columns), 3))
    is_weighted = (weights != 1).any()
    # Unweighted ranks without gaps are halves of whole numbers, and a look-up is quicker than ndtri.
    table = normal_scores(np.arange(2 * n + 1) / 2, n) if as_scores and not is_weighted else None
    for block in column_blocks(*columns.shape):
        places, cells = np.argsort(columns[block], axis=1), columns[block].reshape(-1)
        counts = weights[places] if is_weighted else weights[None]
        places += n * np.arange(len(places))[:, None]
        ordered = cells.take(places)
        _rank_sorted(ordered, counts, ties[block])
        if table is not None and (ties[block, 0] == n).all():
            ordered = table.take((2 * ordered).astype(np.intp))
        elif as_scores:
            ordered = normal_scores(ordered, ties[block, :1])
        cells[places] = ordered
    return Ties(*ties.T)


@compiled
def _rank_sorted(columns: Floats, counts: Floats, ties: Floats) -> None:
    n = columns.shape[1]
    for j in range(len(columns)):
        values, weights = columns[j], counts[j % len(counts)]
        first, below, n_levels, largest = 0, 0.0, 0.0, 0.0
        while first < n and values[first] == values[first]:  # gaps sort last
            last, tied = first + 1, weights[first]
            while last < n and values[last] == values[first]:
                last, tied = last + 1, tied + weights[last]
            for i in range(first, last):
                values[i] = below + 0.5 * (tied + 1.0)
            first, below, n_levels, largest = last, below + tied, n_levels + 1.0, max(largest, tied)
        ties[j, 0], ties[j, 1], ties[j, 2] = below, n_levels, largest


def normal_scores(ranks: Floats, total: float | Floats) -> Floats:
    """``Phi^-1(rank / n)``, the share kept within ``[e, 1 - e]``, ``e = 1 / (4 n^(1/4) sqrt(pi log n))``."""
    n = np.maximum(total, 2.0)
    margin = 1 / (4 * n**0.25 * np.sqrt(np.pi * np.log(n)))
    return special.ndtri(np.clip(ranks / n, margin, 1 - margin))


def standardise_in_place(columns: Floats, weights: Floats) -> None:
    """Give each row a weighted mean of 0 and a variance of 1, or of 0 if it is constant. Gaps stay."""
    for block in column_blocks(*columns.shape):
        values = columns[block]
        gaps = np.isnan(values)
        total: Floats = weights.sum(keepdims=True)
        if has_gaps := gaps.any():
            total, values[gaps] = np.maximum(~gaps @ weights, 1e-300), 0.0
        values -= (values @ weights / total)[:, None]
        if has_gaps:
            values[gaps] = 0.0
        spread = np.sqrt(np.square(values) @ weights / total)
        values *= np.divide(1.0, spread, out=np.zeros(len(spread)), where=spread > 1e-12)[:, None]
        if has_gaps:
            values[gaps] = np.nan


@dataclass(frozen=True, eq=False)
class EmpiricalMarginal:
    """A column's distinct values, and the weight below each of them followed by the total."""

    values: Floats
    below: Floats

    @classmethod
    def of(cls, column: Floats, weights: Floats) -> Self:
        count = len(column) - np.count_nonzero(np.isnan(column))  # gaps sort last
        if (weights == 1).all():  # a plain sort is several times quicker than one that tracks the rows
            ordered, below = np.sort(column)[:count], _whole_numbers(count)
        else:
            order = np.argsort(column)[:count]
            ordered, below = column[order], np.append(0.0, weights[order].cumsum())
        is_step = np.ones(count + 1, dtype=bool)
        is_step[1:-1] = ordered[1:] != ordered[:-1]
        return cls(ordered, below) if is_step.all() else cls(ordered[is_step[:-1]], below[is_step])

    def to_normal(self, x: Floats) -> Floats:
        """Normal scores. They depend on order alone, and the clipping keeps new extremes finite."""
        if len(self.values) < 2:
            return np.where(np.isnan(x), np.nan, 0.0)
        first = _search(self.values, x)
        last = first + (self.values.take(first, mode="clip") == x)
        scores = normal_scores((self.below[first] + self.below[last] + 1) / 2, self.below[-1])
        return np.where(np.isnan(x), np.nan, scores)

    def from_normal(self, z: Floats) -> Floats:
        """The training values at the same quantiles as ``z``."""
        if not len(self.values):
            return np.full(len(z), np.nan)
        return self.values[_search(self.below[1:-1], special.ndtr(z) * self.below[-1])]


@lru_cache(maxsize=1)
def _whole_numbers(last: int) -> Floats:
    """Cached, so that all the untied columns of a table share one array."""
    return np.arange(last + 1.0)


def _search(ordered: Floats, x: Floats) -> Ints:
    """`numpy.searchsorted`, with the keys in order so that neither the cache nor a branch is missed."""
    order, places = np.argsort(x), np.empty(len(x), np.intp)
    places[order] = ordered.searchsorted(x[order])
    return places


@dataclass(frozen=True, eq=False)
class GaussianMarginal:
    """A mean and a standard deviation: the marginal that Pearson's correlation assumes."""

    mean: float
    spread: float

    @classmethod
    def of(cls, column: Floats, weights: Floats) -> Self:
        observed = ~np.isnan(column)
        x, weights = column[observed], weights[observed]
        if not len(x) or not (width := np.ptp(x)):
            return cls(x[0] if len(x) else np.nan, 0.0)
        mean = x[0] + np.average(x - x[0], weights=weights)
        return cls(mean, width * np.sqrt(np.average(((x - mean) / width) ** 2, weights=weights)))

    def to_normal(self, x: Floats) -> Floats:
        return (x - self.mean) / self.spread if self.spread else 0.0 * x

    def from_normal(self, z: Floats) -> Floats:
        return self.mean + self.spread * z


Marginal = EmpiricalMarginal | GaussianMarginal


def to_normal(marginals: list[Marginal], columns: Floats) -> Floats:
    """Replace each row of ``columns`` by its scores, and return it."""
    for marginal, column in zip(marginals, columns, strict=True):
        column[:] = marginal.to_normal(column)
    return columns
