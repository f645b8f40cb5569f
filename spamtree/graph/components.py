"""Splitting a graph into parts that can be solved apart."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spamtree.arrays import Ints

# Small components are solved together, since a call costs more than the zeros between them do.
_BATCH = 64
# Copying a component out costs more than it saves once it holds this share of the nodes.
_NEARLY_ALL = 0.85


def independent_parts(pairs: Ints, d: int) -> list[Ints]:
    """Disjoint sorted sets of nodes, each a union of components, that cover every node with an edge."""
    graph = coo_array((np.ones(len(pairs), dtype=bool), np.divmod(pairs, d)), shape=(d, d))
    labels = connected_components(graph, directed=False)[1]
    sizes = np.bincount(labels)
    if sizes.max() > max(_NEARLY_ALL * d, 1):
        return [np.arange(d)]
    small = np.where((sizes > 1) & (sizes < _BATCH), sizes, 0)
    batches = np.where(small, len(sizes) + (small.cumsum() - small) // _BATCH, np.arange(len(sizes)))
    return [np.flatnonzero(batches[labels] == batch) for batch in np.unique(batches[sizes > 1])]


def node_runs(d: int, degree: float) -> list[tuple[int, int]]:
    """Ranges of nodes that each take well under a second, so that Ctrl-C is heard and threads share work."""
    length = int(np.clip(3e8 / ((degree + 10) * (d + degree**2)), 1, max(256, d // 4)))
    return [(first, min(first + length, d)) for first in range(0, d, length)]
