"""The features behind an additive estimator, for people who write the program in their own way."""

from __future__ import annotations

from typing import Any

from sklearn.base import clone

from spamtree.additive.estimator import AdditiveEstimator
from spamtree.arrays import Floats


def kernel_features(estimator: AdditiveEstimator, X: Any, y: Any) -> list[Floats]:
    """For each column, the matrix F of the estimator's features, with a row for each row of X.

    A component is ``F w`` less its mean, and its Hilbert norm is the length of the shortest such ``w``.
    """
    problem = clone(estimator)._problem(X, y, None)
    features, table = problem.features, problem.sample.table
    return [features.basis(j)(table.column(j)) for j in range(table.n_columns)]
