"""The loss of a path's fits on other rows."""

from __future__ import annotations

import numpy as np

from spamtree.additive.bases.coded import Coded
from spamtree.additive.bases.design import Design
from spamtree.additive.bases.levels import nearest_level
from spamtree.additive.fit import AdditiveFit
from spamtree.additive.losses import Loss
from spamtree.additive.model import AdditiveFunction
from spamtree.arrays import Floats
from spamtree.inputs import Sample

_MOST_DISTINCT_VALUES = 1_024


class HeldOut:
    """Scores fits on a sample. A column's coordinates there are found once, and serve the whole path."""

    def __init__(self, sample: Sample, loss: Loss) -> None:
        self._table, self._loss = sample.table, loss.on(sample)
        self._blocks: dict[tuple[Design, int], Coded] = {}

    def score(self, fit: AdditiveFit) -> float:
        """The mean deviance; inf for a refit that was too large to make."""
        if fit.is_refit and fit.smooth is None:
            return np.inf
        return float(self._loss.deviances(self._predictor(fit) + self._loss.offset).sum())

    def _predictor(self, fit: AdditiveFit) -> Floats:
        solution = fit.solution
        if fit.smooth:
            return AdditiveFunction(fit.intercept, fit.functions(), solution.design.features.schema)(
                self._table
            ).T
        predictor = np.repeat(fit.intercept[:, None], self._table.n_rows, axis=1)
        for j, coordinates in zip(solution.selected.tolist(), solution.blocks, strict=True):
            if (solution.design, j) not in self._blocks:
                self._blocks[solution.design, j] = self._coded(solution.design, j)
            predictor += self._blocks[solution.design, j].evaluate(coordinates)
        return predictor

    def _coded(self, design: Design, j: int) -> Coded:
        features, values, codes = design.features, self._table.column(j), None
        basis = features.basis(j)
        if len(values) > _MOST_DISTINCT_VALUES:
            # Four times finer than the rounding of the training values, and no wider than they.
            is_rounded = features.is_roundable(j) and not features.schema[j].levels
            keys = nearest_level(basis.scale(values), _MOST_DISTINCT_VALUES) if is_rounded else values
            _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
            values, codes = values[firsts], codes.astype(np.min_scalar_type(len(firsts)))
        table = (basis(values) - design.feature_means(j)) @ design.rotation(j).T
        table[features.schema.is_unknown(j, values)] = 0
        return Coded(table, codes)
