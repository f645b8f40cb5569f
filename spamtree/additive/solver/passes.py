"""Compiled passes over one column: its inner products with a vector, and adding its function to one."""

from __future__ import annotations

from typing import Any

import numpy as np

from spamtree.additive.bases.design import BYTES, ROWS, Packed
from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.overheads import uncounted


@inlined
def matrix_times(flat: Floats, first: int, n_rows: int, n_columns: int, vector: Floats, out: Floats) -> None:
    """``out = M vector``, for the row-major matrix that starts at ``flat[first]``."""
    step, done = np.uint64(n_columns), 0
    while done + 4 <= n_rows:  # Four rows at a time share the loads of the vector.
        at = np.uint64(first + done * n_columns)
        s0 = s1 = s2 = s3 = 0.0
        for i in range(step):
            s0 += flat[at + i] * vector[i]
            s1 += flat[at + step + i] * vector[i]
            s2 += flat[at + step + step + i] * vector[i]
            s3 += flat[at + step + step + step + i] * vector[i]
        out[done], out[done + 1], out[done + 2], out[done + 3] = s0, s1, s2, s3
        done += 4
    for k in range(done, n_rows):
        at, total = np.uint64(first + k * n_columns), 0.0
        for i in range(step):
            total += flat[at + i] * vector[i]
        out[k] = total


@inlined
def add_times_matrix(
    vector: Floats, flat: Floats, first: int, n_rows: int, n_columns: int, out: Floats
) -> None:
    """``out += vector M``, for the row-major matrix that starts at ``flat[first]``."""
    step, done = np.uint64(n_columns), 0
    while done + 4 <= n_rows:
        at = np.uint64(first + done * n_columns)
        v0, v1, v2, v3 = vector[done], vector[done + 1], vector[done + 2], vector[done + 3]
        for i in range(step):
            low = v0 * flat[at + i] + v1 * flat[at + step + i]
            out[i] += low + v2 * flat[at + step + step + i] + v3 * flat[at + step + step + step + i]
        done += 4
    for k in range(done, n_rows):
        at, value = np.uint64(first + k * n_columns), vector[k]
        for i in range(step):
            out[i] += value * flat[at + i]


@inlined
def level_sums(design: Packed, j: int, values: Floats, total: float, work: Floats) -> Floats:
    """The sums of ``values``, which add up to ``total``, over the rows of each of a column's levels."""
    column = design.columns[j]
    if column.layout == ROWS:
        return values
    for level in range(column.n_levels):
        work[level] = 0.0
    if column.layout == BYTES:
        cells = design.cells
        for i in range(len(values)):
            work[cells[j, i]] += values[i]
        return work
    for entry in range(np.uint64(column.entry_start), np.uint64(column.entry_stop)):
        value = values[design.entry_rows[entry]]
        work[design.entry_levels[entry]] += value
        total -= value
    work[column.base_level] += total
    return work


@inlined
def score(
    design: Packed, j: int, values: Floats, total: float, centres: Floats, work: Floats, out: Floats
) -> None:
    """``out = U' values``, with the features centred at ``centres``. ``work`` has two rows of scratch."""
    column, raw = design.columns[j], work[1]
    sums = level_sums(design, j, values, total, work[0])
    matrix_times(design.tables, column.table_start, column.width, column.n_levels, sums, raw)
    for k in range(column.width):
        raw[k] -= total * centres[np.uint64(column.start + k)]
    matrix_times(design.rotations, column.rotation_start, column.rank, column.width, raw, out)


@inlined
def subtract(
    design: Packed, j: int, step: Floats, weights: Floats, centres: Floats, work: Floats, values: Floats
) -> float:
    """Take ``weights * (U step)`` from ``values``, and return the change in their sum.

    ``centres`` are the features' means under ``weights``, and one weight stands for all if there is only
    one. To leave the base level's rows untouched, a listed column shifts its function by a constant.
    """
    column, function, raw = design.columns[j], work[0], work[1]
    is_even = len(weights) == 1
    factor = -weights[0] if is_even else -1.0
    for k in range(column.width):
        raw[k] = 0.0
    add_times_matrix(step, design.rotations, column.rotation_start, column.rank, column.width, raw)
    mean = 0.0
    for k in range(column.width):
        raw[k] *= factor
        mean += raw[k] * centres[np.uint64(column.start + k)]
    for level in range(column.n_levels):
        function[level] = -mean
    add_times_matrix(raw, design.tables, column.table_start, column.width, column.n_levels, function)
    cells, change = design.cells, 0.0
    if column.layout == ROWS:
        for i in range(len(values)):
            values[i] += function[i] if is_even else function[i] * weights[i]
    elif column.layout == BYTES:
        for i in range(len(values)):
            values[i] += function[cells[j, i]] if is_even else function[cells[j, i]] * weights[i]
    else:
        base = function[column.base_level]
        for entry in range(np.uint64(column.entry_start), np.uint64(column.entry_stop)):
            row = design.entry_rows[entry]
            move = (function[design.entry_levels[entry]] - base) * (1.0 if is_even else weights[row])
            values[row] += move
            change += move
    return change


@compiled
def score_columns(
    design: Packed,
    columns: Ints,
    values: Floats,
    totals: Floats,
    centres: Floats,
    work: Floats,
    scores: Floats,
) -> None:
    """Store ``U' values`` for these columns, with a row of ``values`` and of ``scores`` for each output."""
    design, values, centres, work, scores = uncounted((design, values, centres, work, scores))
    for j in columns:
        for output in range(len(values)):
            out = scores[output, design.columns[j].start :]
            score(design, j, values[output], totals[output], centres, work, out)


@compiled
def curve_columns(
    design: Packed, columns: Ints, weights: Floats, work: Floats, centres: Floats, hessians: Floats
) -> None:
    """Store each column's feature means under ``weights``, and its ``U' diag(weights) U`` about them."""
    design, weights, work, centres, hessians = uncounted((design, weights, work, centres, hessians))
    total = weights.sum()
    for j in columns:
        column: Any = design.columns[j]
        width, rank, n_levels = column.width, column.rank, column.n_levels
        sums, means = level_sums(design, j, weights, total, work[0]), centres[column.start :]
        matrix_times(design.tables, column.table_start, width, n_levels, sums, means)
        table = design.tables[column.table_start :][: width * n_levels].reshape(width, n_levels)
        rotation = design.rotations[column.rotation_start :][: rank * width].reshape(rank, width)
        weighted = np.empty((width, n_levels))
        for k in range(width):
            means[k] /= total
            for level in range(n_levels):
                weighted[k, level] = (table[k, level] - means[k]) * sums[level]
        hessian = hessians[column.rotation_start :][: rank * rank].reshape(rank, rank)
        np.dot(np.dot(rotation, np.dot(weighted, table.T)), rotation.T, hessian)
