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

BARE_PRICE = 1e30
"""A price at which only the bare root is left."""

QUICK, THOROUGH = 100_000, 300_000_000
"""Budgets for the exact prune: at each point that tuning visits, and for the tree that the user gets."""

# Under the minimax penalty columns are so dear that only branching finds a good tree, even for tuning.
_LEAST_FOR_MINIMAX = 30_000_000

_MOST_CELLS_FOR_GREEDY = 1_000  # its time is quadratic
_PROBES = (*8.0 ** -np.arange(2, 8), 0.0)


class TreeSearch(Protocol):
    def cheapest(self, price: float, budget: int) -> tuple[Cells, Pruning]:
        """The tree with the least ``error + price * size``, or the best that the budget finds."""


class PruningSearch:
    """Prunes each of some grown trees, exactly or greedily, and keeps the cheapest."""

    def __init__(self, trees: Sequence[Cells], terms: Terms, penalty: Penalty, is_exact: bool = True) -> None:
        self.trees, self._terms, self._penalty, self._is_exact = trees, terms, penalty, is_exact
        self._spaces = [workspace(cells, len(penalty.per_feature)) for cells in trees]

    def cheapest(self, price: float, budget: int) -> tuple[Cells, Pruning]:
        is_checked = budget == THOROUGH and self._penalty.is_minimax
        budget = max(budget, _LEAST_FOR_MINIMAX * self._penalty.is_minimax // len(self.trees))
        ceiling = bound = np.inf
        for cells, space in zip(self.trees, self._spaces, strict=True):
            arguments = (cells, self._terms, self._penalty, space, price)
            prunings = [
                prune_exactly(*arguments, ceiling, budget) if self._is_exact else prune_greedily(*arguments)
            ]
            # A prune that ran out of work should still be no costlier than the paper's.
            is_unproved = self._is_exact and prunings[0].bound < min(ceiling, prunings[0].cost(price)) * (
                1 - 1e-9
            )
            if is_checked and is_unproved and len(cells.nodes) <= _MOST_CELLS_FOR_GREEDY:
                prunings.append(prune_greedily(*arguments))
            bound = min(bound, prunings[0].bound)
            for pruning in prunings:
                if pruning.cost(price) < ceiling:
                    best, ceiling = (cells, pruning), pruning.cost(price)
        return best[0], best[1]._replace(bound=bound)


def top_price(search: TreeSearch) -> float:
    """The least price at which the bare root is cheapest, or 0 if it always is.

    Each tree's cost is a line in the price. Moving to where the cheapest line crosses the root's reaches the
    last crossing in a few steps (Dinkelbach's method). It starts from a high price, where searching is quick.
    """
    root = search.cheapest(BARE_PRICE, QUICK)[1]

    def rival(price: float) -> Pruning | None:
        tree = search.cheapest(price, QUICK)[1]
        is_rival = tree.size > root.size * (1 + 1e-9) and tree.error < root.error * (1 - 1e-12)
        return tree if is_rival else None

    price, tree = 0.0, next(filter(None, (rival(share * root.error) for share in _PROBES)), None)
    while tree is not None:
        price = (root.error - tree.error) / (tree.size - root.size) * (1 + 1e-9)
        tree = rival(price)
    return price
