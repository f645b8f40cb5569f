"""Fitted trees together with the features that they read: all that prediction needs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.inputs import Table
from spamtree.tree.evaluation import evaluate, find_leaves
from spamtree.tree.features import Features, read
from spamtree.tree.flat import Trees, features_in, renumber
from spamtree.tree.polynomials import terms_of
from spamtree.tree.training import Training

_BLOCK_ROWS = 8192
_AVERAGED_ROWS = 128


@dataclass(frozen=True, eq=False)
class Model:
    """Trees over just the features in use.

    Attributes
    ----------
    ranges : each feature's least and greatest training value.
    typical : evenly spaced training quantiles of each feature, in random order. A value that training never
        saw gets the average effect: the mean of the predictions with each of these in its place.
    """

    trees: Trees
    degree: int
    features: Features
    ranges: Floats
    typical: Floats

    @classmethod
    def of(cls, trees: Trees, degree: int, training: Training) -> Model:
        used = features_in(trees)
        features, ranges = training.features.take(used), training.ranges[:, used]
        return cls(renumber(trees, used), degree, features, ranges, training.typical_values(used))

    def predict(self, table: Table) -> Floats:
        """Predictions by row and response."""
        source, features = self.features.source(table), np.arange(len(self.features))
        predictions = np.empty((table.n_rows, self.trees.limits.shape[1]))
        for first in range(0, table.n_rows, _BLOCK_ROWS):
            rows = np.arange(first, min(first + _BLOCK_ROWS, table.n_rows))
            self.evaluate(read(source, features, rows), predictions[first : first + _BLOCK_ROWS])
        return predictions

    def evaluate(self, values: Floats, predictions: Floats) -> None:
        """Predict from a line of values for each feature, averaging over those that are NaN."""
        self._evaluate(values, predictions)
        is_unknown = np.isnan(values)
        unknown_rows = np.flatnonzero(is_unknown.any(axis=0))
        for first in range(0, len(unknown_rows), _AVERAGED_ROWS):
            rows = unknown_rows[first : first + _AVERAGED_ROWS]
            copies = np.where(is_unknown[:, rows, None], self.typical[:, None], values[:, rows, None])
            each = np.empty((copies[0].size, predictions.shape[1]))
            self._evaluate(np.ascontiguousarray(copies.reshape(len(values), -1)), each)
            predictions[rows] = each.reshape(len(rows), -1, predictions.shape[1]).mean(axis=1)

    def apply(self, table: Table) -> Ints:
        """The first tree's leaf for each row. A value that training never saw counts as the median."""
        values = read(self.features.source(table), np.arange(len(self.features)), np.arange(table.n_rows))
        np.copyto(values, np.median(self.typical, axis=1)[:, None], where=np.isnan(values))
        leaves = np.empty(table.n_rows, np.int64)
        find_leaves(self.trees.nodes, values, leaves)
        return leaves

    def _evaluate(self, values: Floats, predictions: Floats) -> None:
        evaluate(self.trees, terms_of(self.degree), values, predictions)
