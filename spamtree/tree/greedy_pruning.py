"""The paper's prune: take the cheapest single step down to the root, and keep the best tree seen."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from spamtree.arrays import Ints
from spamtree.compiling import compiled, inlined
from spamtree.overheads import uncounted
from spamtree.tree.cells import LEAF, Cells
from spamtree.tree.grid import MAX_LEVEL
from spamtree.tree.penalties import Penalty, shared_size
from spamtree.tree.polynomials import Terms
from spamtree.tree.pruning import CHOICE, IS_LEAF, IS_SPLIT, UNREACHED, Pruning, Workspace, leaf_size, recall


def whole_tree(cells: Cells) -> NDArray[np.void]:
    """The choices that prune nothing."""
    choices = np.zeros(len(cells.nodes), CHOICE)
    choices["role"] = np.where(cells.nodes["left"] == LEAF, IS_LEAF, IS_SPLIT)
    choices["mask"] = (1 << cells.nodes["size"]) - 1
    return choices


def prune_greedily(cells: Cells, terms: Terms, penalty: Penalty, space: Workspace, price: float) -> Pruning:
    """A step merges two sibling leaves, or drops from a leaf a column that the leaf added.

    Where coefficients have a price only the newest such column may go, as in the exact prune.
    The result carries no lower bound.
    """
    choices = whole_tree(cells)
    steps = np.empty(
        (len(choices) + int((cells.nodes["size"] - cells.nodes["inherited"]).sum()), 2), np.int64
    )
    error, size, n_steps = _descend(cells, terms, penalty, space.memo, price, choices.copy(), steps)
    _replay(cells, choices, steps[:n_steps])
    return Pruning(choices, error, size, 0.0)


@compiled
def _descend(
    cells: Cells,
    terms: Terms,
    penalty: Penalty,
    memo: NDArray[np.void],
    price: float,
    choices: NDArray[np.void],
    steps: Ints,
) -> tuple[float, float, int]:
    """Record each step as a cell and its new mask. Returns the best error and size, and the steps to them."""
    cells, terms, penalty, memo, choices = uncounted((cells, terms, penalty, memo, choices))
    nodes, n_steps = cells.nodes, 0
    uses, levels = np.zeros(len(penalty.per_feature), np.int64), np.zeros(MAX_LEVEL + 1, np.int64)
    leaves = np.zeros(3)  # their error and size, and the size of their columns
    for cell in range(len(nodes)):
        if choices[cell]["role"] == IS_LEAF:
            _count(cells, terms, penalty, memo, cell, choices[cell]["mask"], 1, leaves, uses, levels)
    best_error, best_size, best_steps = leaves[0], _size(penalty, leaves, levels), 0
    while True:
        cheapest, chosen, chosen_mask = np.inf, -1, 0
        for cell in range(len(nodes)):
            role, mask, left = choices[cell]["role"], choices[cell]["mask"], nodes[cell]["left"]
            may_merge = role == IS_SPLIT and choices[left]["role"] == choices[left + 1]["role"] == IS_LEAF
            if role != IS_LEAF and not may_merge:
                continue
            for slot in range(
                nodes[cell]["size"] if may_merge else nodes[cell]["inherited"], nodes[cell]["size"] + 1
            ):
                is_newest = mask >> slot == 1
                if not (may_merge or is_newest or (mask >> slot & 1 and penalty.per_coefficient == 0)):
                    continue
                smaller = mask & ~(1 << slot)
                _exchange(cells, terms, penalty, memo, choices, cell, smaller, 1, leaves, uses, levels)
                cost = leaves[0] + price * _size(penalty, leaves, levels)
                _exchange(cells, terms, penalty, memo, choices, cell, smaller, -1, leaves, uses, levels)
                if cost < cheapest or chosen < 0:
                    cheapest, chosen, chosen_mask = cost, cell, smaller
        if chosen < 0:
            return best_error, best_size, best_steps
        _exchange(cells, terms, penalty, memo, choices, chosen, chosen_mask, 1, leaves, uses, levels)
        steps[n_steps, 0], steps[n_steps, 1] = chosen, chosen_mask
        _replay(cells, choices, steps[n_steps : n_steps + 1])
        n_steps += 1
        if cheapest <= best_error + price * best_size:
            best_error, best_size, best_steps = leaves[0], _size(penalty, leaves, levels), n_steps


@compiled
def _replay(cells: Cells, choices: NDArray[np.void], steps: Ints) -> None:
    for step in range(len(steps)):
        choice, left = choices[steps[step, 0]], cells.nodes[steps[step, 0]]["left"]
        if choice["role"] == IS_SPLIT:
            choices[left]["role"] = choices[left + 1]["role"] = UNREACHED
            choices[left]["mask"] = choices[left + 1]["mask"] = 0
        choice["role"], choice["mask"] = IS_LEAF, steps[step, 1]


@inlined
def _exchange(
    cells: Cells,
    terms: Terms,
    penalty: Penalty,
    memo: NDArray[np.void],
    choices: NDArray[np.void],
    cell: int,
    mask: int,
    sign: int,
    leaves: NDArray[np.float64],
    uses: Ints,
    levels: Ints,
) -> None:
    """Count a cell as a leaf with ``mask`` instead of as it stands, or with a sign of -1, undo that."""
    is_split = choices[cell]["role"] == IS_SPLIT
    first = cells.nodes[cell]["left"] if is_split else cell
    for old in range(first, first + 1 + is_split):
        _count(cells, terms, penalty, memo, old, choices[old]["mask"], -sign, leaves, uses, levels)
    _count(cells, terms, penalty, memo, cell, mask, sign, leaves, uses, levels)


@inlined
def _count(
    cells: Cells,
    terms: Terms,
    penalty: Penalty,
    memo: NDArray[np.void],
    cell: int,
    mask: int,
    sign: int,
    leaves: NDArray[np.float64],
    uses: Ints,
    levels: Ints,
) -> None:
    error, rank = recall(cells, terms, memo, cell, mask)
    leaves[0] += sign * error
    leaves[1] += sign * leaf_size(penalty, rank)
    levels[cells.nodes[cell]["level"]] += sign
    for slot in range(cells.nodes[cell]["size"]):
        feature = cells.active[cell, slot]
        if mask >> slot & 1:
            uses[feature] += sign
            leaves[2] += sign * penalty.per_feature[feature] * (uses[feature] == (sign > 0))


@inlined
def _size(penalty: Penalty, leaves: NDArray[np.float64], levels: Ints) -> float:
    level = MAX_LEVEL
    while levels[level] == 0:
        level -= 1
    return leaves[1] + shared_size(penalty, max(leaves[2], 0.0), level)
