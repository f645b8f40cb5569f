"""The coordinates of the penalised problem, packed for the compiled loops.

Column j has features F with training means ``c`` and centred Gram matrix ``V diag(d) V'``. Its coordinates
are ``U = (F - c) R'`` with the rotation ``R = diag(d)^(-1/2) V'``. Then ``f = U b`` has empirical norm
``||b||`` and Hilbert norm ``||b / sqrt(d)||``. U is never formed: the loops look F up and apply R.
"""

from __future__ import annotations

import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spamtree.additive.bases.basis import Basis
from spamtree.additive.bases.coded import Coded
from spamtree.additive.bases.features import Features
from spamtree.additive.bases.levels import N_LEVELS, chunks
from spamtree.additive.bases.spectra import falling_spectra
from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled

# How a column's rows find their features.
BYTES = 0  # A byte for each row picks a line of the table.
ROWS = 1  # The table has a line for each row.
ENTRIES = 2  # Listed rows pick lines of the table, and all the others share the base level.

_FIELDS = "layout start width rank n_levels table_start rotation_start entry_start entry_stop base_level"
COLUMN = np.dtype([(name, np.int64) for name in _FIELDS.split()])

MAX_EXACT_CELLS = 10_000_000
_MOST_EXACT_ROWS = 20_000
_WORTH_NOT_COPYING = 100_000
_LOST_IN_ROUNDING = 1e-12


class Packed(NamedTuple):
    """Flat arrays that ``columns`` indexes. A table is stored feature by feature."""

    columns: NDArray[np.void]
    cells: NDArray[np.uint8]
    entry_rows: NDArray[np.uint32]
    entry_levels: NDArray[np.uint16]
    tables: Floats
    rotations: Floats
    eigenvalues: Floats


class Design:
    """Every column's coordinates. Coefficients are flat: column j owns ``width`` from ``start``.

    Only the first ``rank`` of them are used. Columns start out rounded to bytes unless ``is_exact``;
    ``with_exact`` undoes that for the few that need it.
    """

    def __init__(self, features: Features, is_exact: bool = False) -> None:
        self.features = features
        table, levels = features.table, features.levels
        self.row_shares = levels.row_shares
        everything = np.arange(table.n_columns)
        kinds = [(kind, features.basis(kind[0])) for kind in features.kinds(everything)]
        columns = np.zeros(table.n_columns, dtype=COLUMN)
        for kind, basis in kinds:
            columns["width"][kind] = basis.width
        widths = columns["width"]
        columns["start"], columns["rotation_start"] = _starts(widths), _starts(widths**2)
        self.size = int(widths.sum())
        self.centres = np.zeros(self.size)
        self.is_exact = features.is_factor | levels.is_constant
        cells, rows, codes = levels.cells, np.zeros(0, np.uint32), np.zeros(0, np.uint16)
        if table.is_sparse:
            cells, rows, codes = np.zeros((0, 0), np.uint8), table.values.indices.astype(np.uint32), cells
            columns["layout"], columns["base_level"] = ENTRIES, levels.zero_levels
            columns["entry_start"], columns["entry_stop"] = table.values.indptr[:-1], table.values.indptr[1:]
        rotations = np.zeros((widths**2).sum())
        self.packed = Packed(
            columns, cells, rows, codes.astype(np.uint16), np.zeros(0), rotations, np.ones(self.size)
        )
        pieces = _Pieces(self.packed)
        for kind, basis in kinds:
            if not features.is_roundable(kind[0]):
                self._place_entries(pieces, kind[0], features.coded(kind[0], basis, "exact"))
            elif is_exact and not features.is_factor[kind[0]]:
                self._place_rows(pieces, kind, basis)
            else:
                self._place_bytes(pieces, kind, basis)
        self.packed = pieces.joined()

    @property
    def ranks(self) -> Ints:
        """How many coordinates each column uses; none if it is constant."""
        return self.packed.columns["rank"]

    def scratch(self) -> Floats:
        """Working memory for the compiled passes."""
        longest = max(self.packed.columns["n_levels"].max(), self.packed.columns["width"].max())
        length = -(-longest // 8) * 8
        return _aligned(2 * length).reshape(2, length)

    def span(self, j: int) -> slice:
        """Where a column's coefficients lie."""
        start = int(self.packed.columns["start"][j])
        return slice(start, start + int(self.ranks[j]))

    def positions(self, columns: Ints) -> Ints:
        """Where the coefficients of several columns lie."""
        return _positions(self.packed.columns, columns)

    def eigenvalues(self, j: int) -> Floats:
        """The falling variances ``d`` of a column's directions of unit Hilbert norm."""
        return self.packed.eigenvalues[self.span(j)]

    def rotation(self, j: int) -> Floats:
        """R, whose transpose turns coordinates into coefficients of the features."""
        first, width, rank = self.packed.columns[["rotation_start", "width", "rank"]][j].item()
        return self.packed.rotations[first : first + rank * width].reshape(rank, width)

    def feature_means(self, j: int) -> Floats:
        """The training means of a column's features."""
        start, width = self.packed.columns[["start", "width"]][j].item()
        return self.centres[start : start + width]

    def function(self, j: int, coordinates: Floats) -> Basis:
        """The centred functions of column ``j`` that have the rows of ``coordinates``, for any values."""
        return self.features.basis(j).combined(self.rotation(j).T @ coordinates.T, self.feature_means(j))

    def coded(self, j: int) -> Coded:
        """U at the training rows."""
        column, packed = self.packed.columns[j], self.packed
        table = packed.tables[column["table_start"] :][: column["width"] * column["n_levels"]]
        table = (table.reshape(-1, column["n_levels"]).T - self.feature_means(j)) @ self.rotation(j).T
        if column["layout"] != ENTRIES:
            return Coded(table, packed.cells[j] if column["layout"] == BYTES else None)
        entries = slice(column["entry_start"], column["entry_stop"])
        codes = np.full(len(self.row_shares), column["base_level"], dtype=np.uint16)
        codes[packed.entry_rows[entries]] = packed.entry_levels[entries]
        return Coded(table, codes)

    def with_exact(self, columns: Ints) -> Self:
        """A design in which these columns are not rounded, or in a long table, sixteen times less."""
        design = copy.copy(self)
        design.centres, design.is_exact = self.centres.copy(), self.is_exact.copy()
        packed = self.packed
        design.packed = packed._replace(
            columns=packed.columns.copy(),
            rotations=packed.rotations.copy(),
            eigenvalues=packed.eigenvalues.copy(),
        )
        pieces = _Pieces(design.packed)
        n_rows, width = len(self.row_shares), packed.columns["width"][columns].sum()
        fits_in_rows = n_rows <= _MOST_EXACT_ROWS and n_rows * width <= MAX_EXACT_CELLS
        for kind in self.features.kinds(columns[~self.is_exact[columns]]):
            if fits_in_rows or kind[0] in self.features.shapes:
                design._place_rows(pieces, kind, self.features.basis(kind[0]))
                continue
            for j in kind.tolist():
                design._place_entries(pieces, j, self.features.coded(j, self.features.basis(j), "node"))
        design.packed = pieces.joined()
        return design

    def _place_bytes(self, pieces: _Pieces, kind: Ints, basis: Basis) -> None:
        table = self.features.byte_table(kind[0], basis)
        self.packed.columns["n_levels"][kind] = N_LEVELS
        self.packed.columns["table_start"][kind] = pieces.add_table(table.T)
        is_many = len(kind) > basis.width
        pairs = (table[:, :, None] * table[:, None, :]).reshape(N_LEVELS, -1) if is_many else None
        for chunk in chunks(kind):
            shares = self.features.levels.shares[chunk]
            moments = (table.T * shares[:, None, :]) @ table if pairs is None else shares @ pairs
            self._rotate(chunk, shares @ table, moments.reshape(len(chunk), basis.width, basis.width))

    def _place_rows(self, pieces: _Pieces, kind: Ints, basis: Basis) -> None:
        tables = basis.stacked_at(self.features.levels.positions(kind))
        columns = self.packed.columns
        columns["layout"][kind], columns["n_levels"][kind] = ROWS, len(self.row_shares)
        columns["table_start"][kind] = pieces.add_table(tables) + tables[0].size * np.arange(len(kind))
        if self.features.levels.is_weighted:
            moments = (tables * self.row_shares) @ tables.mT
        else:
            moments = (tables @ tables.mT) * self.row_shares[0]
        self._rotate(kind, tables @ self.row_shares, moments)
        self.is_exact[kind] = True

    def _place_entries(self, pieces: _Pieces, j: int, coded: Coded) -> None:
        assert coded.codes is not None
        column, shares = self.packed.columns[j], coded.totals(self.row_shares)
        column["layout"], column["n_levels"], column["base_level"] = ENTRIES, len(shares), shares.argmax()
        column["table_start"] = pieces.add_shared_table(coded.table)
        rows = np.flatnonzero(coded.codes != column["base_level"])
        column["entry_start"], column["entry_stop"] = pieces.add_entries(rows, coded.codes[rows])
        self._rotate(
            np.array([j]), (shares @ coded.table)[None], ((coded.table.T * shares) @ coded.table)[None]
        )
        self.is_exact[j] = True

    def _rotate(self, kind: Ints, means: Floats, moments: Floats) -> None:
        """Diagonalise the centred Gram matrices of columns of equal width."""
        columns, width = self.packed.columns, means.shape[1]
        eigenvalues, vectors = falling_spectra(moments - means[:, :, None] * means[:, None, :])
        is_kept = eigenvalues > _LOST_IN_ROUNDING * np.einsum("jkk->j", moments)[:, None]
        is_kept[self.features.levels.is_constant[kind] & ~self.features.levels.has_gaps[kind]] = False
        eigenvalues[~is_kept] = 1.0
        columns["rank"][kind] = is_kept.sum(axis=1)
        places = columns["start"][kind, None] + np.arange(width)
        self.packed.eigenvalues[places], self.centres[places] = eigenvalues, means
        rotations = (vectors / np.sqrt(eigenvalues)[:, :, None]).reshape(len(kind), -1)
        self.packed.rotations[columns["rotation_start"][kind, None] + np.arange(width**2)] = rotations


class _Pieces:
    """Tables and entries to be appended to packed arrays in one copy."""

    def __init__(self, packed: Packed) -> None:
        self._packed = packed
        self._tables, self._rows, self._levels = [packed.tables], [packed.entry_rows], [packed.entry_levels]
        self._n_cells, self._n_entries = len(packed.tables), len(packed.entry_rows)
        self._shared: tuple[Floats | None, int] = None, 0

    def add_table(self, table: Floats) -> int:
        self._tables.append(table.ravel())
        self._n_cells += table.size
        return self._n_cells - table.size

    def add_shared_table(self, lines: Floats) -> int:
        """Add the transpose of ``lines``, unless it was the last to be added."""
        if lines is not self._shared[0]:
            self._shared = lines, self.add_table(lines.T)
        return self._shared[1]

    def add_entries(self, rows: Ints, levels: Ints) -> tuple[int, int]:
        self._rows.append(rows.astype(np.uint32))
        self._levels.append(levels.astype(np.uint16))
        self._n_entries += len(rows)
        return self._n_entries - len(rows), self._n_entries

    def joined(self) -> Packed:
        last = self._tables[-1]
        is_whole = len(last) == self._n_cells > _WORTH_NOT_COPYING
        return self._packed._replace(
            tables=last if is_whole else np.concatenate(self._tables, out=_aligned(self._n_cells)),
            entry_rows=np.concatenate(self._rows),
            entry_levels=np.concatenate(self._levels),
        )


def _aligned(size: int) -> Floats:
    """An array that starts on a cache line. Vector loads that straddle two cost a third more."""
    spare = np.empty(size + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][:size]


def _starts(sizes: Ints) -> Ints:
    return np.cumsum(sizes) - sizes


@compiled
def _positions(records: NDArray[np.void], columns: Ints) -> Ints:
    count = 0
    for j in columns:
        count += records[j].rank
    positions, count = np.empty(count, np.int64), 0
    for j in columns:
        for k in range(records[j].rank):
            positions[count] = records[j].start + k
            count += 1
    return positions
