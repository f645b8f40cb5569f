"""Fitted trees as flat arrays in the data's own units."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamtree.arrays import Floats, Ints
from spamtree.tree.cells import LEAF, Cells
from spamtree.tree.leaves import fit_cells
from spamtree.tree.polynomials import Terms
from spamtree.tree.pruning import IS_LEAF, IS_SPLIT, UNREACHED
from spamtree.tree.training import Training

UNUSED = -1
BRANCH = np.dtype([("left", "i8"), ("feature", "i8"), ("threshold", "f8"), ("leaf", "i8")])
"""Values up to the threshold go to ``left``, and others to the node after it. A leaf's ``left`` is LEAF."""

# A leaf's polynomial holds flat once a value is this share of the leaf's span beyond its rows.
_MARGIN = 0.1
# Its predictions stop this share of their span beyond its responses, with its parent's for this many rows.
_RESPONSE_MARGIN = 0.05
_PARENT_ROWS = 10.0


class Trees(NamedTuple):
    """One tree or many. Arrays after ``nodes`` have an entry for each leaf, in order from left to right."""

    roots: Ints
    nodes: NDArray[np.void]
    features: Ints
    """The feature in each slot of the polynomial, or UNUSED."""
    sizes: Ints
    """How many slots there are, up to the last one in use."""
    spans: NDArray[np.void]
    coefficients: Floats
    """By leaf, response and term."""
    limits: Floats
    """By leaf and response, the least and the greatest prediction."""
    weights: Floats


def flatten(
    training: Training, cells: Cells, terms: Terms, choices: NDArray[np.void], shrink: bool, scaling: str
) -> Trees:
    """Fit the leaves of a pruned tree."""
    roles = choices["role"]
    lines = np.cumsum(roles != UNREACHED) - 1
    leaves, splits = np.flatnonzero(roles == IS_LEAF), np.flatnonzero(roles == IS_SPLIT)
    leaves = leaves[np.lexsort((cells.nodes["stop"][leaves], cells.nodes["start"][leaves]))]
    nodes = np.zeros(lines[-1] + 1, BRANCH)
    nodes["left"], nodes["leaf"][lines[leaves]] = LEAF, np.arange(len(leaves))
    left, slots = cells.nodes["left"][splits], cells.nodes["slot"][splits]
    nodes["left"][lines[splits]], nodes["feature"][lines[splits]] = lines[left], cells.active[left, slots]
    nodes["threshold"][lines[splits]] = _thresholds(training, cells, splits, scaling)

    weights = cells.nodes["weight"][leaves]
    fitted = np.where(weights > 0, leaves, cells.nodes["parent"][leaves])
    width = int(cells.nodes["size"][fitted].max())
    slot_numbers = np.arange(width)
    is_used = (choices["mask"][fitted, None] >> slot_numbers) & 1 == 1
    spans = np.ascontiguousarray(cells.spans.take(fitted, axis=0)[:, :width])
    margin = _MARGIN * (spans["high"] - spans["low"])
    spans["low"] -= margin
    spans["high"] += margin
    units, centres = training.response_scales[:, None], training.response_centres[:, None]
    coefficients = np.zeros((len(nodes), training.n_responses, terms.counts[width]))
    fit_cells(cells, terms, choices, lines, shrink, coefficients)
    coefficients = coefficients[lines[fitted]] * units
    coefficients[:, :, :1] += centres
    return Trees(
        roots=np.zeros(1, np.int64),
        nodes=nodes,
        features=np.where(is_used, cells.active[fitted, :width], UNUSED),
        sizes=(is_used * (slot_numbers + 1)).max(axis=1, initial=0),
        spans=spans,
        coefficients=coefficients,
        limits=_limits(training, cells, fitted, shrink) * units + centres,
        weights=weights,
    )


def _thresholds(training: Training, cells: Cells, splits: Ints, scaling: str) -> Floats:
    """The midpoint of the cell on a column's range, and on ranks the middle of the gap between the sides."""
    left, slots = cells.nodes["left"][splits], cells.nodes["slot"][splits]
    features = cells.active[left, slots]
    below, above = cells.spans["high"][left, slots], cells.spans["low"][left + 1, slots]
    low, high = training.ranges[:, features]
    on_range = low + (high - low) * cells.nodes["cut"][splits] / (1 << training.max_level)
    in_gap = np.maximum(below, low) / 2 + np.minimum(above, high) / 2
    cuts = np.where(training.by_rank(scaling)[features], in_gap, on_range)
    return np.clip(cuts, below, np.nextafter(above, -np.inf))  # rounding must not move a training row


def _limits(training: Training, cells: Cells, fitted: Ints, shrink: bool) -> Floats:
    spans, nodes = cells.response_spans, cells.nodes
    if shrink:  # a small leaf leans on its parent, so its own few responses are too tight a bound
        share, parents = (
            _PARENT_ROWS / (_PARENT_ROWS + nodes["weight"][fitted, None]),
            nodes["parent"][fitted],
        )
        low, high = (
            (1 - share) * spans[end][fitted] + share * spans[end][parents] for end in ("low", "high")
        )
        middle, reach = (low + high) / 2, (0.5 + _RESPONSE_MARGIN) * (high - low)
    else:  # no least-squares fit to a training row lies further out than this
        middle, reach = spans["centre"][fitted], np.sqrt(nodes["total"][fitted, None] / training.lightest_row)
    return np.stack([middle - reach, middle + reach], axis=2)


def join(trees: Sequence[Trees]) -> Trees:
    """Single trees as one forest."""
    if len(trees) == 1:
        return trees[0]
    roots = np.cumsum([0] + [len(tree.nodes) for tree in trees])
    first_leaves = np.cumsum([0] + [len(tree.sizes) for tree in trees])
    nodes = np.concatenate([tree.nodes for tree in trees])
    nodes["left"] += np.repeat(roots[:-1], np.diff(roots)) * (nodes["left"] != LEAF)
    nodes["leaf"] += np.repeat(first_leaves[:-1], np.diff(roots))
    fields = Trees._fields[2:]
    stacked = (_stack([getattr(tree, field) for tree in trees], field == "features") for field in fields)
    return Trees(roots[:-1], nodes, *stacked)


def _stack(arrays: list[Any], are_features: bool) -> Any:
    """Concatenate, padding the last axis."""
    if arrays[0].ndim == 1:
        return np.concatenate(arrays)
    shape = (sum(map(len, arrays)), *arrays[0].shape[1:-1], max(array.shape[-1] for array in arrays))
    stacked, first = np.full(shape, UNUSED) if are_features else np.zeros(shape, arrays[0].dtype), 0
    for array in arrays:
        stacked[first : first + len(array), ..., : array.shape[-1]] = array
        first += len(array)
    return stacked


def features_in(trees: Trees) -> Ints:
    """The sorted features that some leaf or split uses."""
    return np.unique(trees.features[trees.features != UNUSED])


def renumber(trees: Trees, features: Ints) -> Trees:
    """The same trees with each feature named by its place among the sorted ``features``."""
    nodes = trees.nodes.copy()
    nodes["feature"] = np.searchsorted(features, nodes["feature"])
    places = np.where(trees.features == UNUSED, UNUSED, np.searchsorted(features, trees.features))
    return trees._replace(nodes=nodes, features=places)
