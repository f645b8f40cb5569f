"""Multivariate dyadic regression trees (Liu and Chen, 2010), and forests of them."""

from spamtree.tree.estimators import DyadicForestRegressor, DyadicTreeRegressor

__all__ = ["DyadicForestRegressor", "DyadicTreeRegressor"]
