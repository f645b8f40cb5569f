"""Sparse additive models."""

from typing import TYPE_CHECKING, Any

from spamtree.additive.classifier import SparseAdditiveClassifier
from spamtree.additive.conic.kernel_features import kernel_features
from spamtree.additive.regressor import SparseAdditiveRegressor

if TYPE_CHECKING:
    from spamtree.additive.conic.program import AdditiveProgram

__all__ = ["AdditiveProgram", "SparseAdditiveClassifier", "SparseAdditiveRegressor", "kernel_features"]


def __getattr__(name: str) -> Any:
    """Import the modelling layer on first use, since cvxpy is slow to load."""
    if name == "AdditiveProgram":
        from spamtree.additive.conic.program import AdditiveProgram

        return AdditiveProgram
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
