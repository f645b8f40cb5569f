"""A table as one byte a cell: 255 equally spaced levels of each scaled column, and one for gaps."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from spamtree.additive.bases.scaling import Scale, blended_scale, even_scale, rank_scale, rank_shares, tally
from spamtree.arrays import Bools, Floats, Ints
from spamtree.compiling import compiled
from spamtree.inputs import Table

N_LEVELS = 256
GAP_LEVEL = N_LEVELS - 1
_CELLS_PER_CALL = 50_000_000
_COLUMNS_PER_CHUNK = 256


class Levels:
    """Every column's scale, its level in each row, and the share of the weight on each level.

    A factor's level is its code. A sparse table keeps levels for its stored cells only.
    """

    def __init__(self, table: Table, weights: Floats, is_factor: Bools) -> None:
        self.table = table
        self.total_weight = float(weights.sum())
        self.row_shares = weights / self.total_weight
        self.is_weighted = bool(weights.min() < weights.max())
        self.low, self.high = _ranges(table)
        self.is_constant = ~(self.low < self.high)
        self.low[is_factor], self.high[is_factor] = 0, GAP_LEVEL - 1
        self._warps: dict[int, Scale] = {}
        self._distinct: dict[int, tuple[Floats, Ints]] = {}
        with np.errstate(divide="ignore", invalid="ignore"):
            steps = np.where(self.high > self.low, (GAP_LEVEL - 1) / (self.high - self.low), 0.0)
        self.shares = np.zeros((table.n_columns, N_LEVELS))
        if table.is_sparse:
            self._encode_sparse(steps)
        else:
            self._encode_dense(steps)
        self.has_gaps = self.shares[:, GAP_LEVEL] > 0

    def scale(self, j: int) -> Scale:
        """The map from column ``j`` to [0, 1]."""
        if j in self._warps:
            return self._warps[j]
        return even_scale(np.array([self.low[j], max(self.high[j], np.nextafter(self.low[j], np.inf))]))

    def positions(self, columns: Ints) -> Floats:
        """The scaled values of some columns, one row for each, without rounding."""
        values = self.table.block(columns=columns).T.astype(np.float64, order="C")
        spreads = np.where(self.is_constant[columns], 1.0, self.high[columns] - self.low[columns])
        positions = (values - self.low[columns, None]) / spreads[:, None]
        for place, j in enumerate(columns.tolist()):
            if j in self._warps:
                positions[place] = self._warps[j](values[place])
        return positions

    def column(self, j: int) -> NDArray[np.uint8]:
        """The level of every row."""
        if not self.table.is_sparse:
            return self.cells[j]
        levels = np.full(self.table.n_rows, self.zero_levels[j], dtype=np.uint8)
        levels[self.table.values.indices[self._stored(j)]] = self.cells[self._stored(j)]
        return levels

    def rows(self, columns: Ints) -> NDArray[np.uint8]:
        """The levels of several columns, one row for each."""
        return np.array([*map(self.column, columns)]) if self.table.is_sparse else self.cells[columns]

    def distinct(self, j: int) -> tuple[Floats, Ints]:
        """A column's distinct values, a gap among them, and which of them each row has."""
        if j not in self._distinct:
            values = self.table.column(j)
            distinct = np.unique(values)
            codes = np.searchsorted(distinct, values).astype(np.min_scalar_type(len(distinct) - 1))
            self._distinct[j] = distinct, codes
        return self._distinct[j]

    def tally(self, j: int) -> tuple[Floats, Floats]:
        """The distinct values of a column and their shares."""
        if not self.table.is_sparse:
            return tally(self.table.column(j), self.row_shares if self.is_weighted else None)
        matrix, stored = self.table.values, self._stored(j)
        values, shares = matrix.data[stored].astype(np.float64), self.row_shares[matrix.indices[stored]]
        if len(values) < self.table.n_rows:
            values, shares = np.append(values, 0.0), np.append(shares, max(1 - shares.sum(), 1e-16))
        return tally(values, shares)

    def varies_in_one_row(self) -> Bools:
        """Which columns have all their weight on one level, but for at most one observation."""
        return 1 - self.shares.max(axis=1) < 1.001 * min(1 / self.total_weight, self.row_shares.max())

    def warp_by_ranks(self, columns: Bools) -> None:
        """Scale these columns by their ranks."""
        for j in np.flatnonzero(columns & ~self.is_constant).tolist():
            self.warp(j, rank_scale(*self.tally(j)))

    def warp_if_crowded(self, columns: Bools) -> None:
        """Mix ranks into the scale of those among these columns that crowd into a part of their range."""
        for chunk in chunks(np.flatnonzero(columns & ~self.is_constant)):
            mixtures = rank_shares(self.shares[chunk, :GAP_LEVEL], self.total_weight)
            for j, mixture in zip(chunk[mixtures > 0].tolist(), mixtures[mixtures > 0], strict=True):
                distinct, shares = self.tally(j)
                if len(distinct) > 2:
                    self.warp(j, blended_scale(distinct, shares, mixture, self.total_weight))

    def warp(self, j: int, scale: Scale) -> None:
        """Give a column another scale."""
        self._warps[j] = scale
        if self.table.is_sparse:
            stored = self._stored(j)
            self.cells[stored] = nearest_level(scale(self.table.values.data[stored]), GAP_LEVEL)
            self.zero_levels[j] = nearest_level(scale(np.zeros(1)), GAP_LEVEL)[0]
            shares = self.row_shares[self.table.values.indices[stored]]
            self.shares[j] = np.bincount(self.cells[stored], shares, N_LEVELS)
            self.shares[j, self.zero_levels[j]] += max(1 - shares.sum(), 0.0)
        else:
            self.cells[j] = nearest_level(scale(self.table.column(j)), GAP_LEVEL)
            self.shares[j] = 0
            _sum_by_level(self.cells[j : j + 1], self.row_shares, self.shares[j : j + 1])

    def _stored(self, j: int) -> slice:
        return slice(*self.table.values.indptr[j : j + 2])

    def _encode_dense(self, steps: Floats) -> None:
        n_rows, n_columns = self.table.values.shape
        self.cells = np.empty((n_columns, n_rows), dtype=np.uint8)
        values = np.asarray(self.table.values).view()
        values.flags.writeable = False  # One compiled signature then serves read-only input too.
        stride = max(_CELLS_PER_CALL // n_columns, 1)
        for first in range(0, n_rows, stride):
            _round_rows(values, first, min(first + stride, n_rows), self.low, steps, self.cells)
        _sum_by_level(self.cells, self.row_shares, self.shares)

    def _encode_sparse(self, steps: Floats) -> None:
        matrix = self.table.values
        owners = np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))
        steps = steps / (GAP_LEVEL - 1)
        self.cells = nearest_level((matrix.data - self.low[owners]) * steps[owners], GAP_LEVEL).astype(
            np.uint8
        )
        self.zero_levels = nearest_level(np.clip(-self.low * steps, 0, 1), GAP_LEVEL)
        np.add.at(self.shares, (owners, self.cells), self.row_shares[matrix.indices])
        unstored = np.maximum(1 - self.shares.sum(axis=1), 0.0)
        self.shares[np.arange(len(steps)), self.zero_levels] += unstored


def chunks(columns: Ints) -> list[Ints]:
    """Runs of these columns that are short enough for work on their levels to stay in the cache."""
    return [
        columns[first : first + _COLUMNS_PER_CHUNK] for first in range(0, len(columns), _COLUMNS_PER_CHUNK)
    ]


def nearest_level(positions: Floats, n_levels: int) -> Ints:
    """The nearest of ``n_levels`` equally spaced points of [0, 1]. A gap gets the level after the last."""
    return np.fmin(positions * (n_levels - 1) + 0.5, n_levels).astype(np.uint16)


def _ranges(table: Table) -> tuple[Floats, Floats]:
    if table.is_sparse:
        ends = table.values.nanmin(axis=0).toarray().ravel(), table.values.nanmax(axis=0).toarray().ravel()
    else:
        ends = np.fmin.reduce(table.values, axis=0), np.fmax.reduce(table.values, axis=0)
    low, high = np.nan_to_num(np.array(ends, dtype=np.float64))
    return low, high


@compiled
def _round_rows(values: Floats, first: int, stop: int, low: Floats, steps: Floats, cells: Ints) -> None:
    # Tiles keep both the reads and the transposed writes in the cache, whatever the layout of the table.
    for tile in range(first, stop, 128):
        rows = values[tile : min(tile + 128, stop)]
        for j in range(values.shape[1]):
            levels, offset, step = cells[j, tile:], low[j], steps[j]
            for i in range(len(rows)):
                level = (rows[i, j] - offset) * step + 0.5
                levels[i] = np.int32(level if level < GAP_LEVEL else GAP_LEVEL)  # NaN fails the test.


@compiled
def _sum_by_level(cells: Ints, row_shares: Floats, shares: Floats) -> None:
    for j in range(len(cells)):
        for i in range(len(row_shares)):
            shares[j, cells[j, i]] += row_shares[i]
