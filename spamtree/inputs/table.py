"""A table of numbers together with what they stand for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from spamtree.arrays import Bools, Floats, Ints
from spamtree.inputs.schema import Schema


@dataclass(frozen=True, eq=False)
class Table:
    """Checked columns: NaN is a gap, nothing is infinite, and levels are codes or ``UNSEEN``.

    ``values`` is a 2-D float32 or float64 array in any layout, or a CSC array with sorted indices and no
    duplicates. It may be the user's own memory, or a file's: never write to it, and never copy it whole.
    """

    schema: Schema
    values: Any

    @property
    def names(self) -> tuple[str, ...]:
        """The columns' names."""
        return self.schema.names

    @property
    def n_rows(self) -> int:
        return self.values.shape[0]

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]

    @property
    def is_sparse(self) -> bool:
        return issparse(self.values)

    def position(self, column: str | int) -> int:
        """Where a column is, given its name or its position."""
        return self.schema.position(column)

    def column(self, j: int) -> Floats:
        """A contiguous float64 copy of one column."""
        if not self.is_sparse:
            return np.array(self.values[:, j], dtype=np.float64)
        stored = slice(self.values.indptr[j], self.values.indptr[j + 1])
        column = np.zeros(self.n_rows)
        column[self.values.indices[stored]] = self.values.data[stored]
        return column

    def block(self, rows: slice | Ints = slice(None), columns: slice | Ints = slice(None)) -> Floats:
        """A dense block in the table's own precision. Two slices of a dense table give a view."""
        if self.is_sparse:
            return self.values[:, columns][rows, :].toarray()
        if isinstance(rows, slice) or isinstance(columns, slice):
            return self.values[rows, columns]
        return self.values[np.ix_(rows, columns)]

    def take(self, rows: slice | Ints | Bools) -> Table:
        """Some rows, under the same schema. Unless ``rows`` is a slice, they are copied."""
        values = self.values[rows, :]
        if self.is_sparse:
            values.sort_indices()
        return Table(self.schema, values)
