"""The polynomials of a pruned tree, and what each column contributes, from the stored moments."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.overheads import spliced, uncounted
from spamtree.tree.cells import Cells, leaf_error, moments_within
from spamtree.tree.least_squares import NEGLIGIBLE, back_substitute, factorise
from spamtree.tree.polynomials import Terms, substitute
from spamtree.tree.pruning import IS_LEAF, IS_SPLIT, UNREACHED

# The ridge, in rows, where a cell departs from its parent by as much as the noise.
_RIDGE = 8.0
# However little a cell departs from its parent, it is taken to depart by this share of the noise variance.
_LEAST_SIGNAL = 0.1
# The most that the ridge may cost, in noise variances for each coefficient.
_EXCESS = 2.0
_MAX_EASINGS = 8
# The ridge on the constant, and on terms of degree 2 and more, over that on a slope.
_INTERCEPT_SHARE = 0.2
_CURVATURE_SHARE = 1.5
# A cell with fewer degrees of freedom makes up the rest with its parent's noise variance.
_LEAST_FREEDOM = 8.0


@compiled
def fit_cells(
    cells: Cells, terms: Terms, choices: NDArray[np.void], lines: Ints, shrink: bool, coefficients: Floats
) -> None:
    """Fill zeros with coefficients by cell, response and term. ``lines`` numbers the cells that are reached.

    With ``shrink``, each cell is a ridge regression towards its parent's polynomial.
    """
    cells, terms, coefficients = uncounted((cells, terms, coefficients))
    n_responses = cells.response_spans.shape[1]
    noises, change = np.empty(len(choices)), np.empty((2, cells.active.shape[1]))
    noises[0] = 0.0
    for cell in range(len(choices)):
        node = cells.nodes[cell]
        if choices[cell]["role"] == UNREACHED or node["weight"] == 0.0:
            continue
        own, parent = coefficients[lines[cell]], node["parent"]
        moments, kept = moments_within(cells, terms, cell, choices[cell]["mask"])
        if shrink and cell > 0:
            size = cells.nodes[parent]["size"]
            for slot in range(size):
                inner, outer = cells.spans[cell, slot], cells.spans[parent, slot]
                change[0, slot] = (inner["centre"] - outer["centre"]) * outer["scale"]
                change[1, slot] = (inner["high"] - inner["low"]) * outer["scale"]
            substitute(terms, terms.counts[size], change, coefficients[lines[parent]], own)
            for response in range(n_responses):
                own[response, 0] -= cells.response_spans[cell, response]["centre"]
        ridge = departure = excess = 0.0
        if shrink:
            error, rank = leaf_error(cells, terms, cell, choices[cell]["mask"])
            freedom = max(node["weight"] - rank, 1e-9)
            borrowed = max(_LEAST_FREEDOM - freedom, 0.0) if cell > 0 else 0.0
            unexplained = error if error > NEGLIGIBLE * node["total"] else 0.0
            noise = noises[cell] = (unexplained + borrowed * noises[parent]) / (freedom + borrowed)
            departure = node["total"] + _shift_to_prior(moments, kept, own) - error
            signal = max(departure - rank * noise, 0.0) + _LEAST_SIGNAL * noise * node["weight"]
            ridge, excess = _RIDGE * noise / signal if noise > 0 else 0.0, _EXCESS * rank * noise
        moments = _factorise_ridge(terms, moments, kept, ridge, departure, excess)
        back_substitute(moments, len(kept), n_responses)
        for response in range(n_responses):
            own[response, 0] += cells.response_spans[cell, response]["centre"]
            for a in range(len(kept)):
                own[response, kept[a]] += moments[len(kept) + response, a]


@spliced
def _factorise_ridge(
    terms: Terms, moments: Floats, kept: Ints, ridge: float, departure: float, excess: float
) -> Floats:
    """The factor of a ridge regression that gives up at most ``excess`` of what least squares explains.

    If the ridge matches the true coefficients, it gives up about one noise variance for each. More than that
    means a signal among nearly collinear terms, and the ridge is eased.
    """
    factor = np.empty((len(moments), len(kept)))
    for _ in range(_MAX_EASINGS):
        for a in range(len(moments)):
            for b in range(min(a + 1, len(kept))):
                factor[a, b] = moments[a, b]
        for a in range(len(kept)):
            share = _CURVATURE_SHARE if terms.stem[kept[a]] else 1.0
            factor[a, a] *= 1.0 + ridge * (share if a else _INTERCEPT_SHARE)
        loss = departure - factorise(factor, len(kept), len(moments) - len(kept))[0]
        if ridge == 0.0 or loss <= excess:
            break
        ridge *= 0.5 * excess / loss
    return factor


@inlined
def _shift_to_prior(moments: Floats, kept: Ints, prior: Floats) -> float:
    """Subtract polynomials from the responses. Returns how much their sum of squares rises."""
    rise = 0.0
    for response in range(len(prior)):
        for a in range(len(kept)):
            fitted = 0.0
            for b in range(len(kept)):
                fitted += moments[max(a, b), min(a, b)] * prior[response, kept[b]]
            rise += prior[response, kept[a]] * (fitted - 2 * moments[len(kept) + response, a])
            moments[len(kept) + response, a] -= fitted
    return rise


@compiled
def credit(cells: Cells, terms: Terms, choices: NDArray[np.void], drops: Floats) -> None:
    """Add to each feature the drops in squared error as it joins a polynomial, and as it is split on."""
    for cell in range(len(choices)):
        node, mask = cells.nodes[cell], choices[cell]["mask"]
        if choices[cell]["role"] == UNREACHED:
            continue
        first, previous = node["inherited"] if cell > 0 else 0, 0.0
        for size in range(first, node["size"] + 1):
            error = leaf_error(cells, terms, cell, mask & (1 << size) - 1)[0]
            if size > first:
                drops[cells.active[cell, size - 1]] += previous - error
            elif cell > 0:
                drops[cells.active[cell, cells.nodes[node["parent"]]["slot"]]] -= error
            previous = error
        if choices[cell]["role"] == IS_SPLIT:
            drops[cells.active[node["left"], node["slot"]]] += previous


@compiled
def count_coefficients(cells: Cells, terms: Terms, choices: NDArray[np.void]) -> int:
    """How many independent coefficients the leaves have, for each response."""
    count = 0
    for cell in range(len(choices)):
        if choices[cell]["role"] == IS_LEAF:
            count += leaf_error(cells, terms, cell, choices[cell]["mask"])[1]
    return count
