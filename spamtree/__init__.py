"""Sparse additive models, dyadic regression trees and copula graphs that tune themselves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spamtree import datasets, model_selection
    from spamtree.additive import SparseAdditiveClassifier, SparseAdditiveRegressor
    from spamtree.graph import AdditiveGraphicalModel, CopulaGraphicalModel
    from spamtree.tree import DyadicForestRegressor, DyadicTreeRegressor

__version__ = "0.1.0"

__all__ = [
    "AdditiveGraphicalModel",
    "CopulaGraphicalModel",
    "DyadicForestRegressor",
    "DyadicTreeRegressor",
    "SparseAdditiveClassifier",
    "SparseAdditiveRegressor",
    "datasets",
    "model_selection",
]

_FAMILIES = {
    "AdditiveGraphicalModel": "graph",
    "CopulaGraphicalModel": "graph",
    "DyadicForestRegressor": "tree",
    "DyadicTreeRegressor": "tree",
    "SparseAdditiveClassifier": "additive",
    "SparseAdditiveRegressor": "additive",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a user of one family does not wait for the others."""
    if name in _FAMILIES:
        return getattr(import_module(f"spamtree.{_FAMILIES[name]}"), name)
    if name in __all__:
        return import_module(f"spamtree.{name}")
    raise AttributeError(f"module 'spamtree' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
