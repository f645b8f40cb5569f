"""Simulated data, each with its truth."""

from spamtree.datasets.graphs import GraphData, make_graph, make_nonlinear_graph, make_nonparanormal
from spamtree.datasets.regression import RegressionData
from spamtree.datasets.smoothness import make_polynomial, make_sobolev
from spamtree.datasets.standard import make_additive, make_multivariate

__all__ = [
    "GraphData",
    "RegressionData",
    "make_additive",
    "make_graph",
    "make_multivariate",
    "make_nonlinear_graph",
    "make_nonparanormal",
    "make_polynomial",
    "make_sobolev",
]
