"""The cheapest of all dyadic trees: the pruning's recursion on the whole lattice, for each set of columns."""

from __future__ import annotations

from itertools import combinations
from typing import Any, cast

import numpy as np

from spamtree.arrays import Bools, Floats, Ints
from spamtree.compiling import compiled
from spamtree.overheads import widened
from spamtree.tree.cells import LEAF, Cells, allocate, describe
from spamtree.tree.greedy_pruning import whole_tree
from spamtree.tree.grower import Grower
from spamtree.tree.lattice import BARRED, EMPTY, Lattice, build_lattice
from spamtree.tree.penalties import Penalty, shared_size
from spamtree.tree.polynomials import Terms
from spamtree.tree.pruning import Pruning, leaf_size

_STAY = -1
_TIE = 1e-12

# These pieces of kernels are called from Python here.
_describe, _leaf_size, _shared_size = (
    compiled(cast(Any, f).py_func) for f in (describe, leaf_size, shared_size)
)


class OptimalSearch:
    """Tries each set of columns and finest level that the unrestricted optimum does not rule out."""

    def __init__(self, grower: Grower, terms: Terms, penalty: Penalty) -> None:
        training = grower.training
        self._grower, self._terms, self._penalty = grower, terms, penalty
        self._lattice = build_lattice(
            grower.data, training.rows, terms, training.forced, training.max_level, grower.min_samples_split
        )
        optional = np.flatnonzero(training.feature_weights)
        self._sets = [
            np.isin(np.arange(len(training.features)), [*training.forced, *chosen])
            for count in range(len(optional) + 1)
            for chosen in combinations(optional, count)
        ]

    def cheapest(self, price: float, budget: int) -> tuple[Cells, Pruning]:
        """Always proved, since the size of the lattice already limits the work."""
        penalty, finest = self._penalty, self._grower.training.max_level
        costs, moves = np.empty(len(self._lattice.errors)), np.empty(len(self._lattice.errors), np.int8)
        ceiling = np.inf
        for level in range(0 if penalty.is_minimax else finest, finest + 1):
            floors: list[tuple[Bools, float]] = []
            shared = [
                price * _shared_size(penalty, float(penalty.per_feature @ used), level) for used in self._sets
            ]
            # A set's leaves cost no less than those of a set that contains it, so large sets go first.
            for index in (0, *range(len(self._sets) - 1, 0, -1)):
                used = self._sets[index]
                floor = max((cost for larger, cost in floors if larger[used].all()), default=0.0)
                if floor + shared[index] >= ceiling * (1 - _TIE):
                    continue
                _solve(self._lattice, penalty, price, used, level, costs, moves)
                floors.append((used, costs[0]))
                if costs[0] + shared[index] < ceiling * (1 - _TIE):
                    ceiling, best = costs[0] + shared[index], moves.copy()
        cells, error, size = self._trace(best)
        return cells, Pruning(whole_tree(cells), error, size, error + price * size)

    def _trace(self, moves: Ints) -> tuple[Cells, float, float]:
        """The tree that some moves make from the root, with its error and size."""
        training, data, penalty = self._grower.training, self._grower.data, self._penalty
        # For each cell: its node, rows, active columns and the times that each column is halved.
        queue = [(0, training.rows, training.forced.tolist(), np.zeros(len(training.features), np.int64))]
        records: list[dict[str, int]] = [{"inherited": len(training.forced)}]
        error = size = 0.0
        for cell, (node, rows, active, levels) in enumerate(queue):
            node, feature = self._skip_to_split(node, moves, active, levels)
            records[cell] |= {"size": len(active), "left": LEAF, "level": levels.max(initial=0)}
            start = records[cell].setdefault("start", 0)
            records[cell]["stop"] = start + len(rows)
            if feature == _STAY:
                error += 0.0 if node == EMPTY else self._lattice.errors[node]
                size += _leaf_size(penalty, 0 if node == EMPTY else int(self._lattice.ranks[node]))
                continue
            levels[feature] += 1
            bit = training.max_level - int(levels[feature])
            cut = (int(data.codes[rows[0], feature]) >> bit | 1) << bit
            records[cell] |= {"left": len(queue), "slot": active.index(feature), "cut": cut}
            goes_right = data.codes[rows, feature] >= cut
            for child, part in zip(
                self._lattice.steps[node, feature], (~goes_right, goes_right), strict=True
            ):
                queue.append((child, rows[part], active.copy(), levels.copy()))
                records.append({"parent": cell, "inherited": len(active), "start": start})
                start += int(part.sum())
        used = sorted({feature for _, _, active, _ in queue for feature in active})
        level = max(int(record["level"]) for record in records)
        size += _shared_size(penalty, float(penalty.per_feature[used].sum()), level)
        return self._describe(records, [(rows, active) for _, rows, active, _ in queue]), error, size

    def _skip_to_split(self, node: int, moves: Ints, active: list[int], levels: Ints) -> tuple[int, int]:
        """Follow additions, and splits whose empty side costs nothing. Returns the node and its move."""
        while node != EMPTY and (feature := int(moves[node])) != _STAY:
            sides = self._lattice.steps[node, feature]
            if feature not in active:
                active.append(feature)
            elif EMPTY in sides and not self._penalty.is_minimax:
                levels[feature] += 1
            else:
                return node, feature
            node = int(sides.max())
        return node, _STAY

    def _describe(self, records: list[dict[str, int]], contents: list[tuple[Ints, list[int]]]) -> Cells:
        data, n_responses = self._grower.data, self._grower.training.n_responses
        n_terms = self._terms.counts[[record["size"] for record in records]]
        offsets = np.cumsum([0, *(n_terms * (n_terms + n_responses))])
        cells = allocate(len(records), max(record["size"] for record in records), n_responses, offsets[-1])
        cells.nodes["offset"] = offsets[:-1]
        for cell, (record, (rows, active)) in enumerate(zip(records, contents, strict=True)):
            for name, value in record.items():
                cells.nodes[name][cell] = value
            cells.active[cell, : len(active)] = active
            _describe(data, self._terms, cells, cell, rows)
        return cells


@compiled
def _solve(
    lattice: Lattice, penalty: Penalty, price: float, used: Bools, level: int, costs: Floats, moves: Ints
) -> None:
    """The least cost of leaves below each node, within some columns and a level, and its move."""
    empty, open_columns = price * penalty.per_empty_leaf, np.empty(len(used), np.int64)
    for shape in range(len(lattice.shapes) - 1, -1, -1):
        states, is_within, n_open = lattice.shapes[shape], True, 0
        for j in range(len(used)):
            is_within &= states[j] <= (level + 1) * used[j]
            open_columns[n_open] = j
            n_open += used[j] and states[j] <= level
        if not is_within:
            continue
        for node in range(lattice.first_nodes[shape], lattice.first_nodes[shape + 1]):
            best, move = (
                lattice.errors[node] + price * leaf_size(penalty, widened(lattice.ranks[node])),
                _STAY,
            )
            for turn in range(n_open):
                j = open_columns[turn]
                left, right = lattice.steps[node, j, 0], lattice.steps[node, j, 1]
                if left == BARRED:
                    continue
                cost = empty if left == EMPTY else costs[left]
                cost += 0.0 if right == BARRED else empty if right == EMPTY else costs[right]
                if cost < best * (1 - _TIE):
                    best, move = cost, j
            costs[node], moves[node] = best, move
