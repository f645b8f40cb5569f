"""One pass over a matrix, which finds its gaps and refuses infinities."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from spamtree.arrays import Bools, Floats
from spamtree.inputs.schema import column_name

BLOCK_SIZE = 1 << 17
"""Entries in a block: few enough that a second look at it finds it in the cache."""


def find_gaps(values: Any, names: Sequence[str] | None, weights: Floats | None = None) -> Bools:
    """Which columns have a NaN in a row of positive weight."""
    if not isinstance(values, np.ndarray):
        return _sparse_gaps(values, names, weights)
    gaps = np.zeros(values.shape[1], dtype=bool)
    for rows, columns in _blocks(values):
        block = values[rows, columns]
        flat = block.ravel(order="K")
        # A sum of squares is finite only if every term is, and BLAS forms it as fast as memory is read.
        if np.vdot(flat, flat) < np.inf:
            continue
        if np.isinf(flat).any():
            row, column = np.argwhere(np.isinf(block))[0]
            raise _infinite(names, rows.start + row, columns.start + column)
        missing = np.isnan(block)
        if weights is not None and not weights[rows].all():
            missing = missing[weights[rows] > 0]
        gaps[columns] |= missing.any(axis=0)
    return gaps


def _blocks(values: Floats) -> Iterator[tuple[slice, slice]]:
    """Blocks that follow the order of the entries in memory."""
    n_rows, n_columns = values.shape
    by_rows = abs(values.strides[0]) >= abs(values.strides[1])
    height = max(1, BLOCK_SIZE // n_columns) if by_rows else min(n_rows, BLOCK_SIZE)
    width = n_columns if by_rows else BLOCK_SIZE // height
    for left in range(0, n_columns, width):
        for top in range(0, n_rows, height):
            yield slice(top, top + height), slice(left, left + width)


def _sparse_gaps(values: Any, names: Sequence[str] | None, weights: Floats | None) -> Bools:
    entries = np.flatnonzero(~np.isfinite(values.data))
    rows, columns = values.indices[entries], np.searchsorted(values.indptr, entries, side="right") - 1
    infinite = np.isinf(values.data[entries])
    if infinite.any():
        raise _infinite(names, rows[infinite][0], columns[infinite][0])
    counted = columns if weights is None else columns[weights[rows] > 0]
    return np.bincount(counted, minlength=values.shape[1]) > 0


def _infinite(names: Sequence[str] | None, row: int, column: int) -> ValueError:
    return ValueError(
        f"Column {column_name(names, column)!r} of X contains infinity, in row {row}. "
        "Replace it with a finite number, or with NaN if the value is unknown."
    )
