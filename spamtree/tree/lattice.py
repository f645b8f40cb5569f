"""Every cell that some dyadic tree could reach, with every set of active columns, and its leaf cost.

A *shape* gives each column a state: 0 if it is inactive, and otherwise 1 more than the times it is halved.
The non-empty cells of a shape partition the rows. A node is such a cell; from it, raising a column's state
leads to one node (the column is added) or to two (it is split on, and one side may be empty).
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled
from spamtree.overheads import widened
from spamtree.tree.cells import Cells, Data, allocate, describe, leaf_error
from spamtree.tree.polynomials import Terms

EMPTY, BARRED = -1, -2


class Lattice(NamedTuple):
    """Nodes are numbered by shape, and every step leads to a later shape. Node 0 is the root."""

    shapes: Ints
    first_nodes: Ints
    errors: Floats
    ranks: Ints
    steps: Ints
    """By node, column and side: the next node, EMPTY, or BARRED. An addition has only its first side."""


def build_lattice(
    data: Data, rows: Ints, terms: Terms, forced: Ints, max_level: int, min_samples_split: float
) -> Lattice:
    """Cost each reachable node from its own rows, which keeps small cells as accurate as large ones."""
    n_features, n_responses = data.codes.shape[1], len(data.responses)
    n_terms = int(terms.counts[n_features])
    scratch = allocate(1, n_features, n_responses, n_terms * (n_terms + n_responses))
    codes = np.ascontiguousarray(data.codes[rows].T)
    shapes = list(product(*(range(j in forced, max_level + 2) for j in range(n_features))))
    weights = data.weights[rows]
    made: dict[tuple[int, ...], _Shape] = {}
    errors, ranks, steps, first_nodes = [], [], [], [0]
    for shape in shapes:
        earlier = {j: made[before] for j in range(n_features) if (before := _lowered(shape, j)) in made}
        keys, is_reached = np.zeros(len(rows), np.int64), np.full(len(rows), not earlier)
        for j, state in enumerate(shape):
            if state > 1:
                keys = keys << (state - 1) | codes[j] >> (max_level - state + 1)
            if j in earlier:
                is_reached |= earlier[j].may_split if state > 1 else earlier[j].cell_of >= 0
        places = np.flatnonzero(is_reached)
        places = places[np.argsort(keys[places], kind="stable")]
        starts = np.append(np.flatnonzero(np.diff(keys[places], prepend=-1)), len(places))
        own = made[shape] = _Shape(places, starts, weights, min_samples_split, n_features)
        for j, before_shape in earlier.items():
            sides = codes[j] >> (max_level - shape[j] + 1) & 1 if shape[j] > 1 else None
            before_shape.link(j, places[starts[:-1]], sides, first_nodes[-1])
        active = np.flatnonzero(shape)
        scratch.nodes["size"], scratch.active[0, : len(active)] = len(active), active
        errors.append(np.empty(len(starts) - 1))
        ranks.append(np.empty(len(starts) - 1, np.int16))
        _cost_cells(data, terms, scratch, rows[places], starts, errors[-1], ranks[-1])
        steps.append(own.steps)
        first_nodes.append(first_nodes[-1] + len(starts) - 1)
        if n_features:
            made.pop(_lowered(shape, 0), None)  # this was the last shape to follow it
    table = np.array(shapes, np.int64).reshape(len(shapes), n_features)
    return Lattice(
        table, np.array(first_nodes), np.concatenate(errors), np.concatenate(ranks), np.concatenate(steps)
    )


def _lowered(shape: tuple[int, ...], j: int) -> tuple[int, ...]:
    return (*shape[:j], shape[j] - 1, *shape[j + 1 :])


class _Shape:
    """The reachable cells of one shape, while later shapes still need them."""

    def __init__(self, places: Ints, starts: Ints, weights: Floats, least: float, n_features: int) -> None:
        n_cells = len(starts) - 1
        numbers = np.repeat(np.arange(n_cells), np.diff(starts))
        self.cell_of, self.may_split = np.full(len(weights), -1, np.int32), np.zeros(len(weights), bool)
        self.cell_of[places] = numbers
        self._is_heavy = np.bincount(numbers, weights[places], minlength=n_cells) >= least
        self.may_split[places] = self._is_heavy[numbers]
        self.steps = np.full((n_cells, n_features, 2), BARRED, np.int32)

    def link(self, j: int, members: Ints, sides: Ints | None, first_node: int) -> None:
        """Point column j's steps at the cells of the next shape, given one row of each."""
        follows = self.cell_of[members] >= 0 if sides is None else self.may_split[members]
        rows, nodes = members[follows], first_node + np.flatnonzero(follows)
        if sides is not None:
            self.steps[self._is_heavy, j] = EMPTY
        self.steps[self.cell_of[rows], j, 0 if sides is None else sides[rows]] = nodes


@compiled
def _cost_cells(
    data: Data, terms: Terms, scratch: Cells, rows: Ints, starts: Ints, errors: Floats, ranks: Ints
) -> None:
    mask = (1 << scratch.nodes[0]["size"]) - 1
    for cell in range(len(errors)):
        errors[cell], ranks[cell] = 0.0, 1
        if starts[cell + 1] - starts[cell] > 1:
            only = widened(0)
            describe(data, terms, scratch, only, rows[starts[cell] : starts[cell + 1]])
            errors[cell], ranks[cell] = leaf_error(scratch, terms, only, mask)
