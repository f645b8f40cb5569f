"""Which basis each column gets, and that basis at the training rows."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, Self

import numpy as np

from spamtree.additive.bases.basis import Basis, FullBasis, full_table, leading_features, with_gap_row
from spamtree.additive.bases.coded import Coded
from spamtree.additive.bases.levels import GAP_LEVEL, N_LEVELS, Levels, nearest_level
from spamtree.additive.bases.scaling import even_scale
from spamtree.arrays import Floats, Ints
from spamtree.inputs import Table
from spamtree.kernels import Kernel

TOLERATED_ROUNDING = 0.005
"""The share of the residual variance that rounding to bytes may add to a fit's training values."""
MAX_FACTOR_LEVELS = 2_000
MAX_FULL_VALUES = 5_000
MAX_FULL_CELLS = 200_000_000
_N_SHAPE_KNOTS = 65
# Curvature is meant in a column's own units, so a basis on a warped scale must be able to undo each of its
# kinks. It gets fewer knots, and a direction for every one.
_N_KINKED_KNOTS = 33
# A function that levels off needs more directions than a free one, or the constraint stiffens all of it.
_FEWEST_FOR_A_SHAPE = 24
# With these, a contrast of two levels, or a gap's offset, costs about as much as a line that rises as far.
_LEVEL_SIZE = 0.5**0.5
_GAP_SIZE = 1.0

Precision = Literal["byte", "node", "exact"]
_MOST_LINES = {"byte": N_LEVELS, "node": 4_096, "exact": 16_384}
_FEWEST_ROWS_TO_GROUP = 2_000


class Features:
    """The bases of a table's columns. Rows must have positive weights.

    Parameters
    ----------
    n_basis : how many of each kernel's leading directions to keep, or all with ``"full"``.
    shapes : constraints by column. Such a column is linear between knots in its own units, so that a
        shape that holds at the knots holds everywhere.
    """

    def __init__(
        self,
        table: Table,
        weights: Floats,
        kernels: Sequence[Kernel],
        n_basis: int | Literal["full"],
        scaling: str,
        shapes: Mapping[int, Sequence[str]],
    ) -> None:
        self.table, self.weights, self.kernels = table, weights, kernels
        self.n_basis, self.shapes = n_basis, shapes
        self.is_factor = table.schema.is_factor
        self._check_factors()
        self.levels = Levels(table, weights, self.is_factor)
        # A fold may lack the gaps that the whole sample has.
        self.schema = replace(table.schema, has_gaps=self.levels.has_gaps)
        numbers: dict[int, int] = {}
        kinds = np.array([numbers.setdefault(id(kernel), j) for j, kernel in enumerate(kernels)])
        if scaling == "quantile":
            self.levels.warp_by_ranks(~self.is_factor)
        elif scaling == "auto":
            fixed = [j for j in numbers.values() if kernels[j].has_fixed_shape]
            self.levels.warp_if_crowded(~self.is_factor & ~np.isin(kinds, fixed))
        if n_basis == "full":
            self._check_full()
        is_alone = self.is_factor | (n_basis == "full")
        is_alone[list(shapes)] = True
        # Columns of one kind share a table of features.
        self._kinds = np.where(is_alone, -1 - np.arange(len(kinds)), 2 * kinds + self.levels.has_gaps)
        self._smooth_scales = {j: self.levels.scale(j) for j in shapes}
        for j in shapes:
            self.levels.warp(j, even_scale(self._shape_knots(j)))
        self._bases: dict[tuple[int, int, int], Basis] = {}

    def resized(self, n_basis: int | Literal["full"]) -> Self:
        """The same columns with another number of directions."""
        if n_basis == self.n_basis:
            return self
        features = copy.copy(self)
        features.n_basis, features._bases = n_basis, {}
        return features

    def kinds(self, columns: Ints) -> Iterator[Ints]:
        """These columns, in groups that share a table of features."""
        order = columns[np.argsort(self._kinds[columns], kind="stable")]
        if len(order):
            yield from np.split(order, np.flatnonzero(np.diff(self._kinds[order])) + 1)

    def basis(self, j: int, first: int = 0, stop: int = 0) -> Basis:
        """The basis of a column, or the later band of its kernel's directions from ``first`` to ``stop``."""
        key = (int(self._kinds[j]), first, stop)
        if key not in self._bases:
            self._bases[key] = self._build(j, first, stop)
        shared = self._bases[key]
        return shared if key[0] < 0 else replace(shared, scale=self.levels.scale(j))

    def is_roundable(self, j: int) -> bool:
        """Whether a byte a row can stand for the column."""
        if self.is_factor[j]:
            return len(self.table.schema[j].levels) <= GAP_LEVEL
        return self.n_basis != "full"

    def byte_table(self, j: int, basis: Basis) -> Floats:
        """The features of each of the 256 levels."""
        if not self.is_factor[j]:
            return basis.at(np.append(np.linspace(0, 1, GAP_LEVEL), np.nan))
        table = np.zeros((N_LEVELS, basis.width))
        table[: len(basis.table) - 1], table[-1] = basis.table[:-1], basis.table[-1]
        return table

    def coded(self, j: int, basis: Basis, precision: Precision) -> Coded:
        """A basis at the training rows, with values rounded to a byte, to its nodes, or not at all."""
        if self.is_factor[j] and self.is_roundable(j):
            n_lines = N_LEVELS if self.levels.has_gaps[j] else len(basis.table) - 1
            return Coded(self.byte_table(j, basis)[:n_lines], self.levels.column(j))
        if not self.is_roundable(j) or self.has_few_values(j, precision):
            distinct, codes = self.levels.distinct(j)
            return Coded(np.ascontiguousarray(basis(distinct)), codes)
        if precision == "byte":
            return Coded(np.ascontiguousarray(self.byte_table(j, basis)), self.levels.column(j))
        values = self.table.column(j)
        if precision == "node" and j not in self.shapes:
            return Coded(basis.table, nearest_level(basis.scale(values), len(basis.table) - 1))
        return Coded(basis(values))

    def rounding_variances(self, j: int, function: Basis) -> Floats:
        """The mean squared error that rounding a column to bytes makes in each output of a function."""
        if self.is_factor[j] or not self.is_roundable(j):
            return np.zeros(function.width)
        steps = np.gradient(self.byte_table(j, function)[:GAP_LEVEL], axis=0)
        return self.levels.shares[j, :GAP_LEVEL] @ steps**2 / 12

    def has_few_values(self, j: int, precision: Precision) -> bool:
        """Whether a line for each distinct value costs no more than this precision would."""
        n_rows = self.table.n_rows
        if n_rows < _FEWEST_ROWS_TO_GROUP:
            return False
        most = min(_MOST_LINES[precision], n_rows // 4)
        some = self.table.block(slice(None, None, max(n_rows // (4 * most), 1)), slice(j, j + 1))
        return len(np.unique(some)) <= most and len(self.levels.distinct(j)[0]) <= most

    def _build(self, j: int, first: int, stop: int) -> Basis:
        gap_size = _GAP_SIZE if self.levels.has_gaps[j] and first == 0 else 0.0
        if self.is_factor[j]:
            n_levels = max(len(self.table.schema[j].levels), 2)
            table = with_gap_row(_LEVEL_SIZE * np.eye(n_levels), _LEVEL_SIZE * (gap_size > 0))
            return Basis(even_scale(np.arange(n_levels, dtype=np.float64)), table)
        scale, kernel = self._smooth_scales.get(j, self.levels.scale(j)), self.kernels[j]
        if self.n_basis == "full":
            distinct, shares = (
                (np.zeros(1), np.ones(1)) if self.levels.is_constant[j] else self.levels.tally(j)
            )
            table = with_gap_row(full_table(kernel, scale(distinct), shares), gap_size)
            basis: Basis = FullBasis(scale, table, kernel, scale(distinct))
        else:
            stop = stop or max(self.n_basis, self._fewest_directions(j))
            nodes = leading_features(kernel, stop)[:, first:]
            basis = Basis(scale, with_gap_row(nodes, gap_size))
        if j not in self.shapes:
            return basis
        knotted = self.levels.scale(j)
        return Basis(knotted, np.ascontiguousarray(basis(np.append(knotted.knots, np.nan))))

    def _fewest_directions(self, j: int) -> int:
        if j not in self.shapes:
            return 0
        return _N_KINKED_KNOTS - 1 if self._is_kinked(j) else _FEWEST_FOR_A_SHAPE

    def _is_kinked(self, j: int) -> bool:
        return len(self._smooth_scales[j].knots) > 2 and not {"convex", "concave"}.isdisjoint(self.shapes[j])

    def _shape_knots(self, j: int) -> Floats:
        scale = self.levels.scale(j)
        if self.levels.is_constant[j]:
            return scale.knots
        distinct, _ = self.levels.tally(j)
        n_knots = _N_KINKED_KNOTS if self._is_kinked(j) else _N_SHAPE_KNOTS
        if self.n_basis == "full" or len(distinct) <= n_knots:
            return distinct
        return np.unique(scale.inverse(np.linspace(0, 1, n_knots)))

    def _check_factors(self) -> None:
        for column in self.table.schema.coded.values():
            if column.is_factor and len(column.levels) > MAX_FACTOR_LEVELS:
                raise ValueError(
                    f"The factor {column.name!r} has {len(column.levels):,} levels, and an additive model "
                    f"takes at most {MAX_FACTOR_LEVELS:,}. Merge its rare levels, or drop it."
                )

    def _check_full(self) -> None:
        cells = 0
        for j in np.flatnonzero(~self.levels.is_constant).tolist():
            n_values = len(self.levels.tally(j)[0])
            cells += n_values**2
            if n_values > MAX_FULL_VALUES or cells > MAX_FULL_CELLS:
                raise ValueError(
                    f"n_basis='full' holds each column's kernel matrix, and allows {MAX_FULL_VALUES:,} "
                    f"distinct values a column and {MAX_FULL_CELLS:,} matrix entries in all. It passes that "
                    f"at {self.table.names[j]!r}, which has {n_values:,} values. Use n_basis='auto' or an "
                    "integer."
                )
