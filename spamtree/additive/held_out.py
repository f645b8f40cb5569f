"""The loss of a path's fits on other rows."""

from __future__ import annotations

import numpy as np

from spamtree.additive.bases.coded import Coded
from spamtree.additive.bases.design import Design
from spamtree.additive.bases.levels import nearest_level
from spamtree.additive.fit import AdditiveFit
from spamtree.additive.losses import Loss
from spamtree.additive.model import AdditiveFunction
from spamtree.arrays import Floats, Ints
from spamtree.inputs import Sample

_N_LEVELS = 1_024  # Four times finer than the rounding of the training values.


class HeldOut:
    """Scores fits on a sample. A column's features there are found once, and serve the whole path."""

    def __init__(self, sample: Sample, loss: Loss) -> None:
        self._table, self._loss = sample.table, loss.on(sample)
        self._columns: dict[tuple[Design, int], tuple[Coded, Ints]] = {}
        self._shared: dict[int, Floats] = {}

    def score(self, fit: AdditiveFit) -> float:
        """The mean deviance; inf for a refit that was too large to make."""
        if fit.is_refit and fit.smooth is None:
            return np.inf
        return float(self._loss.deviances(self._predictor(fit) + self._loss.offset).sum())

    def _predictor(self, fit: AdditiveFit) -> Floats:
        solution = fit.solution
        if fit.smooth:
            function = AdditiveFunction(fit.intercept, fit.functions(), solution.design.features.schema)
            return function(self._table).T
        design, predictor = solution.design, np.repeat(fit.intercept[:, None], self._table.n_rows, axis=1)
        for j, coordinates in zip(solution.selected.tolist(), solution.blocks, strict=True):
            if (design, j) not in self._columns:
                self._columns[design, j] = self._read(design, j)
            coded, is_unknown = self._columns[design, j]
            coefficients = coordinates @ design.rotation(j)
            component = coded.evaluate(coefficients) - (coefficients @ design.feature_means(j))[:, None]
            component[:, is_unknown] = 0
            predictor += component
        return predictor

    def _read(self, design: Design, j: int) -> tuple[Coded, Ints]:
        """A column's features, and the rows that get the average effect."""
        features, values = design.features, self._table.column(j)
        basis, unknown = features.basis(j), np.flatnonzero(features.schema.is_unknown(j, values))
        if len(values) <= _N_LEVELS:
            return Coded(basis(values)), unknown
        if features.is_factor[j] or not features.is_roundable(j):
            distinct, codes = np.unique(values, return_inverse=True)
            return Coded(basis(distinct), codes), unknown
        if id(basis.table) not in self._shared:
            self._shared[id(basis.table)] = basis.at(np.append(np.linspace(0, 1, _N_LEVELS), np.nan))
        return Coded(self._shared[id(basis.table)], nearest_level(basis.scale(values), _N_LEVELS)), unknown
