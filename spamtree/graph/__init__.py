"""Undirected graphical models: the Gaussian copula, and additive neighbourhoods."""

from spamtree.graph.additive import AdditiveGraphicalModel
from spamtree.graph.copula import CopulaGraphicalModel

__all__ = ["AdditiveGraphicalModel", "CopulaGraphicalModel"]
