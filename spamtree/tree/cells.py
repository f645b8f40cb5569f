"""A grown tree: its cells, and the moments from which any pruning of it can be costed and fitted."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamtree.arrays import Floats, Ints
from spamtree.compiling import inlined
from spamtree.overheads import called
from spamtree.tree.features import Source, gather
from spamtree.tree.least_squares import factorise, moments_of
from spamtree.tree.polynomials import Terms

LEAF = -1

NODE = np.dtype(
    [
        ("parent", "i8"),
        ("left", "i8"),  # LEAF, or the left child; the right one follows it
        ("slot", "i8"),  # where the split's column stands among the children's active columns
        ("cut", "i8"),  # the least grid code of the right child
        ("level", "i8"),  # the shortest side is 2 ** -level
        ("inherited", "i8"),  # how many of the active columns no pruning of this cell alone can drop
        ("size", "i8"),  # how many columns are active
        ("start", "i8"),  # the cell's rows, as a range of the grower's order
        ("stop", "i8"),
        ("offset", "i8"),  # where its moments begin
        ("next", "i8"),  # the cell that the grower takes after this one, or 0
        ("idle", "i8"),  # how many splits in a row, down to here, did not pay for themselves
        ("weight", "f8"),
        ("total", "f8"),  # the responses' sum of squares about their means
        ("noise", "f8"),  # the variance that its own fit leaves
    ]
)
SPAN = np.dtype([("low", "f8"), ("high", "f8"), ("centre", "f8"), ("scale", "f8")])
"""A variable within a cell. Polynomials are in ``(x - centre) * scale``, so narrow cells lose no digits."""


class Data(NamedTuple):
    """The training data as kernels read it, indexed by the table's rows."""

    source: Source
    codes: Ints
    responses: Floats
    weights: Floats


class Cells(NamedTuple):
    """Cell 0 is the root, and children come after their parent, whose active columns lead their own."""

    nodes: NDArray[np.void]
    active: Ints
    spans: NDArray[np.void]
    response_spans: NDArray[np.void]
    moments: Floats


def allocate(n_cells: int, width: int, n_responses: int, n_moments: int) -> Cells:
    """Room for cells of up to ``width`` active columns, and for one more column on trial."""
    return Cells(
        np.zeros(n_cells, NODE),
        np.zeros((n_cells, width + 1), np.int64),
        np.zeros((n_cells, width + 1), SPAN),
        np.zeros((n_cells, n_responses), SPAN),
        np.zeros(n_moments),
    )


@called
def describe(data: Data, terms: Terms, cells: Cells, cell: int, rows: Ints) -> Floats:
    """Record the spans and moments of a cell. Returns its frame, with a spare line for a column on trial."""
    node, n_responses = cells.nodes[cell], len(data.responses)
    size = node["size"]
    frame = np.empty((2 + n_responses + size, len(rows)))
    weights, places = frame[1 + n_responses + size], np.empty(len(rows), np.int64)
    node["weight"] = node["total"] = 0.0
    for i in range(len(rows)):
        places[i], weights[i] = i, data.weights[rows[i]]
        frame[0, i] = np.sqrt(weights[i])
        node["weight"] += weights[i]
    for response in range(n_responses):
        line, span = frame[1 + response], cells.response_spans[cell, response]
        for i in range(len(rows)):
            line[i] = data.responses[response, rows[i]]
        measure(line, frame[0], span)
        total = 0.0
        for i in range(len(rows)):
            line[i] = (line[i] - span["centre"]) * frame[0, i]
            total += line[i] ** 2
        node["total"] += total
    gather(data.source, cells.active[cell, :size], rows, frame[1 + n_responses :])
    for slot in range(size):
        standardise(frame[1 + n_responses + slot], frame[0], cells.spans[cell, slot])
    moments, n_terms = moments_of(frame, places, terms, size, n_responses), terms.counts[size]
    for a in range(n_terms + n_responses):
        for b in range(min(a + 1, n_terms)):
            cells.moments[node["offset"] + a * n_terms + b] = moments[a, b]
    return frame


@called
def measure(values: Floats, root_weights: Floats, span: Any) -> None:
    """Fill in the span of some values. That of no values runs from inf down to -inf."""
    low, high, weight, total = np.inf, -np.inf, 0.0, 0.0
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
        weight += root_weights[i] ** 2
        total += root_weights[i] ** 2 * (values[i] - values[0])
    span["low"], span["high"] = low, high
    span["centre"] = values[0] + total / weight if len(values) else 0.0
    span["scale"] = 1.0 / (high - low) if high - low > 1e-300 else 0.0


@inlined
def standardise(values: Floats, root_weights: Floats, span: Any) -> None:
    """Measure some values, and put them in the coordinates of their span."""
    measure(values, root_weights, span)
    centre, scale = span["centre"], span["scale"]
    for i in range(len(values)):
        values[i] = (values[i] - centre) * scale


@called
def moments_within(cells: Cells, terms: Terms, cell: int, mask: int) -> tuple[Floats, Ints]:
    """A copy of a cell's moments for the terms in the active columns of ``mask``, and which those are."""
    node, n_responses = cells.nodes[cell], cells.response_spans.shape[1]
    n_terms = terms.counts[node["size"]]
    lines, count = np.empty(n_terms + n_responses, np.int64), 0
    for line in range(n_terms + n_responses):
        if line >= n_terms or terms.uses[line] & ~mask == 0:
            lines[count] = line
            count += 1
    moments = np.empty((count, count - n_responses))
    for a in range(count):
        stored = cells.moments[node["offset"] + lines[a] * n_terms :]
        for b in range(min(a + 1, count - n_responses)):
            moments[a, b] = stored[np.uint64(lines[b])]
    return moments, lines[: count - n_responses]


@called
def leaf_error(cells: Cells, terms: Terms, cell: int, mask: int) -> tuple[float, int]:
    """The residual sum of squares of a cell's fit on the columns of ``mask``, and its coefficients' count."""
    moments, kept = moments_within(cells, terms, cell, mask)
    explained, rank = factorise(moments, len(kept), len(moments) - len(kept))
    return max(cells.nodes[cell]["total"] - explained, 0.0), rank


@inlined
def place(features: Ints, size: int, feature: int) -> int:
    """Where a feature is among the first ``size``, or else ``size``, where it is then written."""
    features[size], slot = feature, 0
    while features[slot] != feature:
        slot += 1
    return slot
