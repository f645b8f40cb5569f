"""A search finds the cheapest tree at any price. This one looks among the prunings of grown trees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from spamtree.tree.cells import Cells
from spamtree.tree.greedy_pruning import prune_greedily
from spamtree.tree.penalties import Penalty
from spamtree.tree.polynomials import Terms
from spamtree.tree.pruning import Pruning, prune_exactly, workspace

_BARE_PRICE = 1e30
_MAX_CROSSINGS = 200


class TreeSearch(Protocol):
    def cheapest(self, price: float) -> tuple[Cells, Pruning]:
        """The tree with the least ``error + price * size``."""


class PruningSearch:
    """Prunes each of some grown trees, exactly or greedily, and keeps the cheapest."""

    def __init__(self, trees: Sequence[Cells], terms: Terms, penalty: Penalty, is_exact: bool) -> None:
        self._trees, self._terms, self._penalty, self._is_exact = trees, terms, penalty, is_exact
        self._spaces = [workspace(cells, len(penalty.per_feature)) for cells in trees]

    def cheapest(self, price: float) -> tuple[Cells, Pruning]:
        ceiling = bound = np.inf
        for cells, space in zip(self._trees, self._spaces, strict=True):
            arguments = (cells, self._terms, self._penalty, space, price)
            exact = prune_exactly(*arguments, ceiling)
            prunings = [exact] if self._is_exact else []
            if not self._is_exact or exact.bound < min(ceiling, exact.error + price * exact.size):
                prunings.append(prune_greedily(*arguments))
            bound = min(bound, exact.bound)
            for pruning in prunings:
                if pruning.error + price * pruning.size < ceiling:
                    best, ceiling = (cells, pruning), pruning.error + price * pruning.size
        return best[0], best[1]._replace(bound=min(bound, ceiling))


def top_price(search: TreeSearch) -> float:
    """The least price at which the bare root is cheapest, or 0 if it always is.

    Each tree's cost is a line in the price. Moving to where the cheapest line crosses the root's reaches the
    last crossing in a few steps (Dinkelbach's method).
    """
    root, price = search.cheapest(_BARE_PRICE)[1], 0.0
    for _ in range(_MAX_CROSSINGS):
        tree = search.cheapest(price)[1]
        if tree.size <= root.size * (1 + 1e-9) or tree.error >= root.error * (1 - 1e-12):
            break
        price = (root.error - tree.error) / (tree.size - root.size) * (1 + 1e-9)
    return price
