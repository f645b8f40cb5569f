"""A table made ready for a regression at each column: its scores, and each column as a response."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spamtree.arrays import Bools, Floats
from spamtree.graph.marginals import (
    EmpiricalMarginal,
    GaussianMarginal,
    Marginal,
    columns_of,
    counted_columns,
)
from spamtree.inputs import Sample, Table

# Rarer levels would give responses whose few outliers any smoother can fit.
_FEWEST_IN_LEVEL = 5
_MOST_CONTRASTS = 20


@dataclass(frozen=True, eq=False)
class Node:
    """One column's map to a predictor, and from there to a response with mean 0 and total variance 1.

    A numeric column has a ``marginal``. A factor stays as it is, and responds by the ``contrasts`` of its
    levels. A gap in a response gets the mean.
    """

    marginal: Marginal | None
    mean: float = 0.0
    scale: float = 0.0
    contrasts: Floats | None = None

    @classmethod
    def numeric(cls, column: Floats, weights: Floats, by_ranks: bool) -> Self:
        ranks = EmpiricalMarginal.of(column, weights)
        counts = np.diff(ranks.below)
        if len(counts) < 2 or (counts.max() > 1 and counts.sum() - counts.max() <= 1):
            return cls(GaussianMarginal(0.0, 0.0))  # constant, or so in all rows but one
        marginal = ranks if by_ranks else GaussianMarginal.of(column, weights)
        moments = GaussianMarginal.of(marginal.to_normal(column), weights)
        return cls(marginal, moments.mean, 1 / moments.spread if moments.spread else 0.0)

    @classmethod
    def factor(cls, codes: Floats, weights: Floats, n_levels: int) -> Self:
        seen = ~np.isnan(codes)
        counts = np.bincount(codes[seen].astype(np.intp), weights[seen], n_levels)
        common = np.argsort(-counts, kind="stable")[: _MOST_CONTRASTS + 1]
        common = common[counts[common] >= _FEWEST_IN_LEVEL]
        # Every other level joins the commonest, which needs no contrast of its own.
        indicators = (np.arange(n_levels)[:, None] == common[1:]).astype(np.float64)
        if not indicators.size:
            return cls(None)
        shares = counts / counts.sum()
        indicators -= shares @ indicators
        root = np.linalg.cholesky((indicators.T * shares) @ indicators * indicators.shape[1])
        return cls(None, scale=1.0, contrasts=np.linalg.solve(root, indicators.T).T)

    @property
    def responds(self) -> bool:
        """Whether the column varies enough to be regressed on the others."""
        return self.scale > 0

    def predictor(self, column: Floats) -> Floats:
        if self.marginal is None:
            return column
        return self.marginal.to_normal(column) if self.responds else np.zeros(len(column))

    def response(self, predictor: Floats) -> Floats:
        """A column for each output."""
        if self.contrasts is None:
            return np.nan_to_num((predictor - self.mean) * self.scale)[:, None]
        is_known = predictor >= 0
        return self.contrasts[np.where(is_known, predictor, 0).astype(np.intp)] * is_known[:, None]


def learn_nodes(sample: Sample, by_ranks: bool) -> list[Node]:
    """A `Node` for each column."""
    columns, weights = counted_columns(sample)
    return [
        Node.factor(values, weights, len(column.levels))
        if column.is_factor
        else Node.numeric(values, weights, by_ranks)
        for column, values in zip(sample.table.schema, columns, strict=True)
    ]


def predictors(nodes: list[Node], table: Table) -> Table:
    """The table with scores in place of every column but the factors."""
    columns = columns_of(table)
    is_factor: Bools = table.schema.is_factor
    for j, node in enumerate(nodes):
        columns[j] = table.column(j) if is_factor[j] else node.predictor(columns[j])
    factors = {j: column for j, column in table.schema.coded.items() if column.is_factor}
    return Table(replace(table.schema, coded=factors), columns.T)
