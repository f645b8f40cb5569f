"""The cheapest pruning of a grown tree, by dynamic programming inside branch and bound.

A pruning withdraws some columns from the whole tree, turns some cells into leaves (every cell that splits on
a withdrawn column must go), and lets each leaf give back the columns that it added, newest first.

Once the set of columns and the finest level are fixed, the cost adds over leaves, and one pass from the
leaves to the root minimises it. With some columns undecided, the same pass gives a lower bound if they may
be fitted and split on for nothing. The search branches on a column that the bound's own tree used.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamtree.arrays import Ints
from spamtree.compiling import compiled, inlined
from spamtree.tree.cells import LEAF, Cells, leaf_error, place
from spamtree.tree.penalties import Penalty, shared_size
from spamtree.tree.polynomials import Terms

MAX_VISITS = 3_000_000
"""After this many visits to cells, a search stops branching and reports its gap."""

UNREACHED, IS_LEAF, IS_SPLIT = range(3)
CHOICE = np.dtype([("role", "i8"), ("mask", "i8")])
"""A pruning gives each cell a role, and the active columns that it keeps as the bits of a mask."""

UNDECIDED, IN, OUT = range(3)
_MEMO = np.dtype([("key", "i8"), ("mask", "i8"), ("error", "f8"), ("rank", "i8")])
_VISIT = np.dtype(
    [("allowed", "i8"), ("certain", "i8"), ("mask", "i8"), ("role", "i8"), ("cost", "f8"), ("floor", "f8")]
)
_TIE = 1e-12


class Pruning(NamedTuple):
    """A pruning with its sum of squared errors, its size, and a lower bound on ``error + price * size``."""

    choices: NDArray[np.void]
    error: float
    size: float
    bound: float

    def cost(self, price: float) -> float:
        return self.error + price * self.size

    def gap(self, price: float) -> float:
        """How far above the least cost this one may be; exactly 0 if it is proved to be the least."""
        return self.cost(price) - self.bound if self.bound < self.cost(price) * (1 - 1e-9) else 0.0


class Workspace(NamedTuple):
    """Scratch arrays for one tree. ``memo`` keeps leaf fits from one price to the next."""

    memo: NDArray[np.void]
    visits: NDArray[np.void]
    queue: Ints
    states: Ints
    """For each feature: UNDECIDED, IN or OUT."""


def workspace(cells: Cells, n_features: int) -> Workspace:
    n_cells = len(cells.nodes)
    memo = np.zeros(max(4096, 16 << n_cells.bit_length()), _MEMO)
    return Workspace(
        memo, np.zeros(n_cells, _VISIT), np.zeros(n_cells, np.int64), np.zeros(n_features, np.int64)
    )


def prune_exactly(
    cells: Cells, terms: Terms, penalty: Penalty, space: Workspace, price: float, ceiling: float = np.inf
) -> Pruning:
    """Minimise ``error + price * size``. If nothing costs less than ``ceiling``, the error is infinite."""
    choices = np.zeros(len(cells.nodes), CHOICE)
    return Pruning(choices, *_search(cells, terms, penalty, space, price, ceiling, MAX_VISITS, choices))


@compiled
def _search(
    cells: Cells,
    terms: Terms,
    penalty: Penalty,
    space: Workspace,
    price: float,
    ceiling: float,
    budget: int,
    choices: NDArray[np.void],
) -> tuple[float, float, float]:
    states, trail = space.states, np.empty(len(space.states) + 1, np.int64)
    finest, cheapest = _prepare(cells, penalty, states)
    best_error, best_size, unproved = np.inf, 0.0, np.inf
    for level in range(0 if penalty.is_minimax else finest, finest + 1):
        for cell in range(len(choices)):
            space.visits[cell]["floor"] = price * (penalty.per_leaf + penalty.per_coefficient)
        depth, is_closed = np.int64(0), np.bool_(False)
        while depth >= 0:
            features = 0.0
            for turn in range(depth):
                features += penalty.per_feature[trail[turn]] * (states[trail[turn]] == IN)
            is_first = depth == 0 and not is_closed
            leaves, visited = _relax(cells, terms, penalty, space, price, level, is_first, is_closed)
            bound, budget = leaves + price * shared_size(penalty, features, level), budget - visited
            branch = -1
            if bound < ceiling * (1 - _TIE):
                error, size, branch = _settle(cells, terms, penalty, space)
                if error + price * size < ceiling * (1 - _TIE):
                    best_error, best_size, ceiling = error, size, error + price * size
                    _record(cells, space, choices)
            is_open = branch >= 0 and bound < ceiling * (1 - _TIE)
            # If no further column can pay for itself, one pass without any of them finishes this branch.
            is_closed = (
                is_open and leaves + price * shared_size(penalty, features + cheapest, level) >= ceiling
            )
            if is_open and not is_closed and budget <= 0:
                unproved, is_closed = min(unproved, bound), True
            if is_open and not is_closed:
                trail[depth], states[branch] = branch, IN
                depth += 1
            elif not is_closed:
                depth = _backtrack(states, trail, depth)
    return best_error, best_size, min(unproved, ceiling)


@inlined
def _prepare(cells: Cells, penalty: Penalty, states: Ints) -> tuple[int, float]:
    """Admit the columns that cost nothing. Returns the finest level, and the least size of another column."""
    finest, cheapest = 0, np.inf
    for cell in range(len(cells.nodes)):
        finest = max(finest, cells.nodes[cell]["level"])
        for slot in range(cells.nodes[cell]["size"]):
            size = penalty.per_feature[cells.active[cell, slot]]
            cheapest = min(cheapest, size) if size > 0 else cheapest
            states[cells.active[cell, slot]] = UNDECIDED if size > 0 else IN
    return finest, cheapest


@inlined
def _backtrack(states: Ints, trail: Ints, depth: int) -> int:
    """Withdraw the latest column that is in, and reopen those after it. Returns the depth, or -1."""
    while depth > 0 and states[trail[depth - 1]] == OUT:
        depth -= 1
        states[trail[depth]] = UNDECIDED
    if depth == 0:
        return -1
    states[trail[depth - 1]] = OUT
    return depth


@inlined
def _relax(
    cells: Cells,
    terms: Terms,
    penalty: Penalty,
    space: Workspace,
    price: float,
    level: int,
    is_first: bool,
    is_closed: bool,
) -> tuple[float, int]:
    """The least cost of leaves, with undecided columns free, or out if ``is_closed``; and the cells visited.

    Deciding a column only raises costs, so those of the first pass tell later ones where not to descend.
    """
    nodes, visits, queue, states = cells.nodes, space.visits, space.queue, space.states
    queue[0], head, count = 0, 0, 1
    while head < count:
        cell, head = queue[head], head + 1
        node, visit = nodes[cell], visits[cell]
        allowed = certain = first = 0
        if cell > 0:
            parent, above = nodes[node["parent"]], visits[node["parent"]]
            allowed, certain, first = above["allowed"], above["certain"] | 1 << parent["slot"], parent["size"]
        for slot in range(first, node["size"]):
            state = states[cells.active[cell, slot]]
            allowed |= (state == IN or (state == UNDECIDED and not is_closed)) << slot
            certain |= (state == IN) << slot
        visit["allowed"], visit["certain"], visit["role"], visit["cost"] = allowed, certain, IS_LEAF, np.inf
        for size in range(node["inherited"], node["size"] + 1):
            kept, newest = (1 << size) - 1, (1 << size >> 1) * (size > node["inherited"])
            if newest & ~allowed:
                continue
            cost, rank = recall(cells, terms, space.memo, cell, allowed & kept)
            if penalty.per_coefficient > 0 and (certain & kept) | newest != allowed & kept:
                rank = recall(cells, terms, space.memo, cell, (certain & kept) | newest)[1]
            cost += price * leaf_size(penalty, rank)
            if cost < visit["cost"] * (1 - _TIE):
                visit["cost"], visit["mask"] = cost, allowed & kept
        left = node["left"]
        if left == LEAF or nodes[left]["level"] > level:
            continue
        state = states[cells.active[left, node["slot"]]]
        may_pay = visits[left]["floor"] + visits[left + 1]["floor"] < visit["cost"]
        if may_pay and (state == IN or (state == UNDECIDED and not is_closed)):
            visit["role"], queue[count], queue[count + 1] = IS_SPLIT, left, left + 1
            count += 2
    for turn in range(count - 1, -1, -1):
        visit, left = visits[queue[turn]], nodes[queue[turn]]["left"]
        if visit["role"] == IS_SPLIT:
            cost = visits[left]["cost"] + visits[left + 1]["cost"]
            if cost < visit["cost"] * (1 - _TIE):
                visit["cost"], visit["mask"] = cost, visit["allowed"]
            else:
                visit["role"] = IS_LEAF
        if is_first:
            visit["floor"] = visit["cost"]
    return visits[0]["cost"], count


@inlined
def leaf_size(penalty: Penalty, rank: int) -> float:
    """What a leaf adds to the size. Only an empty one has no coefficient."""
    return penalty.per_leaf + penalty.per_coefficient * rank if rank else penalty.per_empty_leaf


@inlined
def recall(cells: Cells, terms: Terms, memo: NDArray[np.void], cell: int, mask: int) -> tuple[float, int]:
    """`leaf_error`, through a cache in which a newcomer overwrites whatever shares its place."""
    mask = mask if len(terms.stem) > 1 else 0
    entry = memo[((mask * 0x2545F4914F6CDD1D + cell * 0x1B03738712FAD5C9) >> 36) & (len(memo) - 1)]
    if entry["key"] != cell + 1 or entry["mask"] != mask:
        entry["key"], entry["mask"] = cell + 1, mask
        entry["error"], entry["rank"] = leaf_error(cells, terms, cell, mask)
    return entry["error"], entry["rank"]


@inlined
def _settle(cells: Cells, terms: Terms, penalty: Penalty, space: Workspace) -> tuple[float, float, int]:
    """The true error and size of the latest pass's tree, and the first undecided column in it, or -1."""
    queue, counted, n_counted = space.queue, np.empty(len(space.states) + 1, np.int64), np.int64(0)
    error = size = features = 0.0
    level, branch = 0, -1
    queue[0], head, count = 0, 0, 1
    while head < count:
        cell, head = queue[head], head + 1
        node, visit = cells.nodes[cell], space.visits[cell]
        for slot in range(cells.nodes[node["parent"]]["size"] if cell else 0, node["size"]):
            feature = cells.active[cell, slot]
            if visit["mask"] >> slot & 1 and place(counted, n_counted, feature) == n_counted:
                n_counted, features = n_counted + 1, features + penalty.per_feature[feature]
                branch = feature if branch < 0 and space.states[feature] == UNDECIDED else branch
        if visit["role"] == IS_SPLIT:
            queue[count], queue[count + 1] = node["left"], node["left"] + 1
            count += 2
        else:
            own, rank = recall(cells, terms, space.memo, cell, visit["mask"])
            error, size, level = error + own, size + leaf_size(penalty, rank), max(level, node["level"])
    return error, size + shared_size(penalty, features, level), branch


@inlined
def _record(cells: Cells, space: Workspace, choices: NDArray[np.void]) -> None:
    for cell in range(len(choices)):
        is_reached = cell == 0 or choices[cells.nodes[cell]["parent"]]["role"] == IS_SPLIT
        choices[cell]["role"] = space.visits[cell]["role"] if is_reached else UNREACHED
        choices[cell]["mask"] = space.visits[cell]["mask"] if is_reached else 0
