"""The cheapest pruning of a grown tree, by dynamic programming inside branch and bound.

A pruning withdraws some columns from the whole tree, turns some cells into leaves (every cell that splits on
a withdrawn column must go), and lets each leaf give back the columns that it added, newest first.

Once the set of columns and the finest level are fixed, the cost adds over leaves, and one pass from the
leaves to the root minimises it. With some columns undecided, the same pass gives a lower bound if they may
be fitted and split on for nothing. The search branches on a column that the bound's own tree used.

The worst case is exponential. Once a budget is spent, each open branch is finished by passes with its
undecided columns all out (and first all in, where columns are cheap), and its bound goes into the gap.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamtree.arrays import Ints
from spamtree.compiling import compiled, inlined
from spamtree.overheads import called, spliced, uncounted, widened
from spamtree.tree.cells import LEAF, Cells, moments_within, place
from spamtree.tree.least_squares import factorise
from spamtree.tree.penalties import Penalty, shared_size
from spamtree.tree.polynomials import Terms

UNREACHED, IS_LEAF, IS_SPLIT = range(3)
CHOICE = np.dtype([("role", "i8"), ("mask", "i8")])
"""A pruning gives each cell a role, and the active columns that it keeps as the bits of a mask."""

UNDECIDED, IN, OUT = range(3)
_MEMO = np.dtype([("key", "i8"), ("mask", "i8"), ("error", "f8"), ("rank", "i8")])
_VISIT = np.dtype(
    [("allowed", "i8"), ("certain", "i8"), ("mask", "i8"), ("role", "i8"), ("cost", "f8"), ("floor", "f8")]
)
_TIE = 1e-12
_WORK_PER_FIT = 20


class Pruning(NamedTuple):
    """A pruning with its sum of squared errors, its size, and a lower bound on ``error + price * size``."""

    choices: NDArray[np.void]
    error: float
    size: float
    bound: float

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.choices["role"] == IS_LEAF))

    def cost(self, price: float) -> float:
        return self.error + price * self.size

    def gap(self, price: float) -> float:
        """How far above the least cost this one may be; exactly 0 if it is proved to be the least."""
        return self.cost(price) - self.bound if self.bound < self.cost(price) * (1 - 1e-9) else 0.0


def kept_features(cells: Cells, pruning: Pruning) -> Ints:
    """The features that a pruning keeps, in order."""
    reached = np.flatnonzero(pruning.choices["mask"])
    masks = pruning.choices["mask"][reached]
    slots = np.arange(int(masks.max(initial=0)).bit_length())
    return np.flatnonzero(
        np.bincount(cells.active[reached, : len(slots)][(masks[:, None] >> slots) & 1 == 1])
    )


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
    cells: Cells, terms: Terms, penalty: Penalty, space: Workspace, price: float, ceiling: float, budget: int
) -> Pruning:
    """Minimise ``error + price * size``. If nothing costs less than ``ceiling``, the error is infinite.

    Costing a leaf of q coefficients takes about q^2 from the ``budget``, whether or not it is remembered, so
    that the result does not depend on earlier searches.
    """
    choices = np.zeros(len(cells.nodes), CHOICE)
    return Pruning(choices, *_search(cells, terms, penalty, space, price, ceiling, budget, choices))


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
    cells, terms, penalty, space, choices = uncounted((cells, terms, penalty, space, choices))
    states, trail = space.states, np.empty(len(space.states) + 1, np.int64)
    finest, cheapest = _prepare(cells, penalty, states)
    best_error, best_size, unproved = np.inf, 0.0, np.inf
    for level in range(0 if penalty.is_minimax else finest, finest + 1):
        for cell in range(len(choices)):
            space.visits[cell]["floor"] = price * (penalty.per_leaf + penalty.per_coefficient)
        depth, assumed = widened(0), widened(UNDECIDED)
        while depth >= 0:
            features = 0.0
            for turn in range(depth):
                features += penalty.per_feature[trail[turn]] * (states[trail[turn]] == IN)
            is_first = depth == 0 and assumed == UNDECIDED
            leaves, work = _relax(cells, terms, penalty, space, price, level, is_first, assumed)
            bound, budget = leaves + price * shared_size(penalty, features, level), budget - work
            branch = -1
            if bound < ceiling * (1 - _TIE):
                error, size, branch = _settle(cells, terms, penalty, space)
                if error + price * size < ceiling * (1 - _TIE):
                    best_error, best_size, ceiling = error, size, error + price * size
                    _record(cells, space, choices)
            if assumed == IN:
                assumed = OUT
            elif assumed == OUT or branch < 0 or bound >= ceiling * (1 - _TIE):
                depth, assumed = _backtrack(states, trail, depth), UNDECIDED
            elif leaves + price * shared_size(penalty, features + cheapest, level) >= ceiling:
                assumed = OUT  # no further column can pay for itself
            elif budget <= 0:
                unproved, assumed = min(unproved, bound), OUT if penalty.is_minimax else IN
            else:
                trail[depth], states[branch] = branch, IN
                depth += 1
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


@spliced
def _relax(
    cells: Cells,
    terms: Terms,
    penalty: Penalty,
    space: Workspace,
    price: float,
    level: int,
    is_first: bool,
    assumed: int,
) -> tuple[float, int]:
    """The least cost of leaves, with undecided columns in the ``assumed`` state; and the work that it took.

    Deciding a column only raises costs, so those of the first pass tell later ones where not to descend.
    """
    nodes, visits, queue, states = cells.nodes, space.visits, space.queue, space.states
    queue[0], head, count, work = 0, 0, 1, 0
    while head < count:
        cell, head = queue[head], head + 1
        node, visit = nodes[cell], visits[cell]
        allowed = certain = first = 0
        if cell > 0:
            parent, above = nodes[node["parent"]], visits[node["parent"]]
            allowed, certain, first = above["allowed"], above["certain"] | 1 << parent["slot"], parent["size"]
        for slot in range(first, node["size"]):
            state = states[cells.active[cell, slot]] or assumed
            allowed |= (state != OUT) << slot
            certain |= (state == IN) << slot
        visit["allowed"], visit["certain"], visit["role"] = allowed, certain, IS_LEAF
        work += _cost_as_leaf(cells, terms, penalty, space, price, cell)
        left = node["left"]
        if left == LEAF or nodes[left]["level"] > level:
            continue
        may_pay = visits[left]["floor"] + visits[left + 1]["floor"] < visit["cost"]
        if may_pay and (states[cells.active[left, node["slot"]]] or assumed) != OUT:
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
    return visits[0]["cost"], work


@spliced
def _cost_as_leaf(
    cells: Cells, terms: Terms, penalty: Penalty, space: Workspace, price: float, cell: int
) -> int:
    """Give a visit the cheapest of its cell's fits, paying only for certain columns. Returns the work."""
    node, visit, work = cells.nodes[cell], space.visits[cell], 0
    visit["cost"] = np.inf
    for size in range(node["size"], node["inherited"] - 1, -1):
        kept, newest = (1 << size) - 1, (1 << size >> 1) * (size > node["inherited"])
        if newest & ~visit["allowed"]:
            continue
        fitted, paid = visit["allowed"] & kept, visit["certain"] & kept | newest
        cost, rank = recall(cells, terms, space.memo, cell, fitted)
        work = max(work, rank**2) + _WORK_PER_FIT
        if penalty.per_coefficient > 0 and paid != fitted:
            if rank == _count_terms(terms, fitted):  # then no term of fewer columns is dependent either
                rank = _count_terms(terms, paid)
            else:
                rank = recall(cells, terms, space.memo, cell, paid)[1]
        cost += price * leaf_size(penalty, rank)
        if cost <= visit["cost"] * (1 + _TIE):
            visit["cost"], visit["mask"] = cost, fitted
    return work


@inlined
def _count_terms(terms: Terms, mask: int) -> int:
    n_columns = 0
    while mask:
        mask, n_columns = mask & (mask - 1), n_columns + 1
    return terms.counts[n_columns]


@inlined
def leaf_size(penalty: Penalty, rank: int) -> float:
    """What a leaf adds to the size. Only an empty one has no coefficient."""
    return penalty.per_leaf + penalty.per_coefficient * rank if rank else penalty.per_empty_leaf


@inlined
def recall(cells: Cells, terms: Terms, memo: NDArray[np.void], cell: int, mask: int) -> tuple[float, int]:
    """`leaf_error`, through a cache in which a newcomer overwrites whatever shares its place.

    A factorisation also holds the fits without the newest columns, so those are stored on the way.
    """
    mask = mask if len(terms.stem) > 1 else 0
    entry = memo[_place(cell, mask, len(memo))]
    if entry["key"] == cell + 1 and entry["mask"] == mask:
        return entry["error"], entry["rank"]
    factor, kept = moments_within(cells, terms, cell, mask)
    factorise(factor, len(kept), len(factor) - len(kept))
    node = cells.nodes[cell]
    error, rank, term = node["total"], 0, 0
    for size in range(node["inherited"], node["size"] + 1):
        while term < len(kept) and kept[term] < terms.counts[size]:
            for line in range(len(kept), len(factor)):
                error = max(error - factor[line, term] ** 2, 0.0)
            rank, term = rank + (factor[term, term] > 0), term + 1
        older = mask & (1 << size) - 1
        entry = memo[_place(cell, older, len(memo))]
        entry["key"], entry["mask"], entry["error"], entry["rank"] = cell + 1, older, error, rank
    return error, rank


@inlined
def _place(cell: int, mask: int, n_places: int) -> int:
    return ((mask * 0x2545F4914F6CDD1D + cell * 0x1B03738712FAD5C9) >> 36) & (n_places - 1)


@called
def _settle(cells: Cells, terms: Terms, penalty: Penalty, space: Workspace) -> tuple[float, float, int]:
    """The true error and size of the latest pass's tree, and the first undecided column in it, or -1."""
    queue, counted, n_counted = space.queue, np.empty(len(space.states) + 1, np.int64), widened(0)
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
