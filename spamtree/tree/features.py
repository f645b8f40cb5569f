"""The numbers that a tree splits and fits on, read straight from the user's table.

A numeric column is its own feature. A factor's feature is a score for each level. A column with gaps gives
two features: its values with the median in each gap, and a flag that is 1 in a gap.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamtree.arrays import Bools, Floats, Ints
from spamtree.compiling import compiled
from spamtree.inputs import Table

VALUE, SCORE, FLAG = range(3)
RECIPE = np.dtype([("column", "i8"), ("kind", "i8"), ("first_score", "i8"), ("fill", "f8")])
"""``fill`` stands in for a gap. It is NaN where training had none, as is the score of an unseen level."""

_BLOCK_ENTRIES = 1 << 17
_CACHED_ROWS = 128


class Source(NamedTuple):
    """A table as kernels read it. One of ``wide`` and ``narrow`` is empty.

    Any layout and precision thus has the same type, so nothing is copied and kernels compile once.
    """

    wide: Floats
    narrow: Floats
    row_stride: int
    column_stride: int
    recipes: NDArray[np.void]
    scores: Floats


@dataclass(frozen=True, eq=False)
class Features:
    """How to make each feature from a table."""

    recipes: NDArray[np.void]
    scores: Floats

    def __len__(self) -> int:
        return len(self.recipes)

    @property
    def columns(self) -> Ints:
        """The input column behind each feature."""
        return self.recipes["column"]

    def take(self, features: Ints | Bools) -> Features:
        return replace(self, recipes=self.recipes[features])

    def source(self, table: Table) -> Source:
        values = np.asarray(table.values)
        if not values.flags.forc:
            values = np.ascontiguousarray(values)
        strides = (values.shape[1], 1) if values.flags.c_contiguous else (1, len(values))
        flat = _read_only(values.ravel(order="K"))
        wide, narrow = (flat, _NO_NARROW) if flat.itemsize == 8 else (_NO_WIDE, flat)
        return Source(wide, narrow, strides[0], strides[1], self.recipes, self.scores)


def plain_features(table: Table, rows: Ints, weights: Floats) -> Features:
    """Every column's features as ``rows`` show them, with each level scored by its position."""
    recipes = np.zeros(table.n_columns, RECIPE)
    recipes["column"], recipes["fill"] = np.arange(table.n_columns), np.nan
    scores: list[float] = []
    for j, column in table.schema.coded.items():
        if column.levels:
            recipes["kind"][j], recipes["first_score"][j] = SCORE, len(scores) + 1
            scores += [np.nan, *range(len(column.levels))]  # the code UNSEEN is -1
    flagged = []
    for j in np.flatnonzero(table.schema.has_gaps).tolist():
        values = table.column(j)[rows]
        seen = ~np.isnan(values)
        if table.schema[j].is_factor:
            recipes["fill"][j] = np.nan if seen.all() else len(table.schema[j].levels)
        elif not seen.all():
            recipes["fill"][j] = quantiles(values[seen], weights[rows[seen]], 0.5) if seen.any() else 0.0
            flagged.append(j)
    flags = recipes[flagged]
    flags["kind"] = FLAG
    return Features(np.concatenate([recipes, flags]), np.array(scores, dtype=float))


def quantiles(values: Floats, weights: Floats, shares: Any) -> Any:
    """Quantiles that are values of the data, with weights as counts."""
    order = np.argsort(values)
    cumulated = np.cumsum(weights[order])
    return values[order[np.searchsorted(cumulated, shares * cumulated[-1])]]


def read(source: Source, features: Ints, rows: Ints) -> Floats:
    """A line of values for each of ``features``."""
    values = np.empty((len(features), len(rows)))
    gather(source, features, rows, values)
    return values


def blocks(source: Source, rows: Ints) -> Iterator[tuple[Ints, Floats]]:
    """All the features, a few at a time, each with its values."""
    count, step = len(source.recipes), max(2, _BLOCK_ENTRIES // len(rows))
    for first in range(0, count, step):
        features = np.arange(first, min(first + step, count))
        yield features, read(source, features, rows)


@compiled
def gather(source: Source, features: Ints, rows: Ints, values: Floats) -> None:
    """Write the values of ``features`` into the first lines of ``values``."""
    is_wide = len(source.wide) > 0
    for first in range(0, len(rows), _CACHED_ROWS):
        for line in range(len(features)):
            recipe = source.recipes[features[line]]
            start, kind, fill = recipe["column"] * source.column_stride, recipe["kind"], recipe["fill"]
            for i in range(np.uint64(first), np.uint64(min(first + _CACHED_ROWS, len(rows)))):
                entry = np.uint64(start + rows[i] * source.row_stride)
                value = source.wide[entry] if is_wide else source.narrow[entry]
                if kind == FLAG:
                    value = 1.0 if np.isnan(value) else 0.0
                elif np.isnan(value):
                    value = fill
                elif kind == SCORE:
                    value = source.scores[recipe["first_score"] + int(value)]
                values[line, i] = value


def _read_only(array: Floats) -> Floats:
    view = array.view()
    view.flags.writeable = False
    return view


_NO_WIDE, _NO_NARROW = _read_only(np.empty(0)), _read_only(np.empty(0, np.float32))
