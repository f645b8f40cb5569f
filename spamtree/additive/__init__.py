"""Sparse additive models."""

from spamtree.additive.classifier import SparseAdditiveClassifier
from spamtree.additive.regressor import SparseAdditiveRegressor

__all__ = ["SparseAdditiveClassifier", "SparseAdditiveRegressor"]
