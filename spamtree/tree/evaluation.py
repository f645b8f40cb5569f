"""Prediction. Rows are sorted into leaves first, so that each polynomial is evaluated on many at once."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.overheads import uncounted
from spamtree.tree.cells import LEAF
from spamtree.tree.flat import UNUSED, Trees
from spamtree.tree.polynomials import Terms

_LANES = 64


@compiled
def find_leaves(nodes: NDArray[np.void], values: Floats, leaves: Ints) -> None:
    """Write each row's leaf in the first tree, given a line of values for each feature."""
    for i in range(len(leaves)):
        node = nodes[0]
        while node["left"] != LEAF:
            node = nodes[node["left"] + (values[node["feature"], i] > node["threshold"])]
        leaves[i] = node["leaf"]


@compiled
def evaluate(trees: Trees, terms: Terms, values: Floats, predictions: Floats) -> None:
    """Write the mean over trees, by row and response, given a line of values for each feature."""
    trees, terms, values, predictions = uncounted((trees, terms, values, predictions))
    n_rows = len(predictions)
    order, spare = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    stack = np.empty((n_rows + 1, 3), np.int64)  # nodes, each with its rows as a range of the order
    lines = np.empty((trees.coefficients.shape[2] + trees.features.shape[1] + 1, _LANES))
    for i in range(n_rows):
        order[i] = i
    for tree in range(len(trees.roots)):
        stack[0, 0], stack[0, 1], stack[0, 2], depth = trees.roots[tree], 0, n_rows, 1
        while depth:
            depth -= 1
            node, start, stop = trees.nodes[stack[depth, 0]], stack[depth, 1], stack[depth, 2]
            if node["left"] == LEAF:
                for first in range(start, stop, _LANES):
                    rows = order[first : min(first + _LANES, stop)]
                    _average_in(trees, terms, tree, node["leaf"], values, rows, lines, predictions)
                continue
            middle = start + _partition(values[node["feature"]], node["threshold"], order[start:stop], spare)
            for child, low, high in ((node["left"], start, middle), (node["left"] + 1, middle, stop)):
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = child, low, high
                depth += low < high


@inlined
def _partition(values: Floats, threshold: float, rows: Ints, spare: Ints) -> int:
    """Put first the rows whose value is at most the threshold, and count them."""
    n_left = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[np.uint64(n_left)] = spare[np.uint64(i - n_left)] = row
        n_left += not values[row] > threshold
    for i in range(len(rows) - n_left):
        rows[np.uint64(n_left + i)] = spare[i]
    return n_left


@inlined
def _average_in(
    trees: Trees, terms: Terms, tree: int, leaf: int, values: Floats, rows: Ints, lines: Floats, means: Floats
) -> None:
    """Update the running means of some rows. ``lines`` is room for the terms, the columns and their sum."""
    n_terms, total, share = terms.counts[trees.sizes[leaf]], len(lines) - 1, 1.0 / (tree + 1)
    for i in range(len(rows)):
        lines[0, i] = 1.0
    for slot in range(trees.sizes[leaf] if n_terms > 1 else 0):
        span, feature = trees.spans[leaf, slot], trees.features[leaf, slot]
        low, high, centre, scale = span["low"], span["high"], span["centre"], span["scale"]
        source, column = values[max(feature, 0)], lines[n_terms + slot]
        for i in range(len(rows)):
            column[i] = 0.0 if feature == UNUSED else (min(max(source[rows[i]], low), high) - centre) * scale
    for term in range(1, n_terms):
        stem, column, product = lines[terms.stem[term]], lines[n_terms + terms.slot[term]], lines[term]
        for i in range(len(rows)):
            product[i] = stem[i] * column[i]
    for response in range(means.shape[1]):
        for i in range(len(rows)):
            lines[total, i] = 0.0
        for term in range(n_terms):
            coefficient, product, sums = trees.coefficients[leaf, response, term], lines[term], lines[total]
            for i in range(len(rows)):
                sums[i] += coefficient * product[i]
        low, high = trees.limits[leaf, response, 0], trees.limits[leaf, response, 1]
        for i in range(len(rows)):
            mean = means[rows[i], response] if tree else 0.0
            means[rows[i], response] = mean + (min(max(lines[total, i], low), high) - mean) * share
