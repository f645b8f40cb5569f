"""Polynomial least squares from moments.

A cell's rows are held as a *frame*, with one line of the array for each quantity: the square roots of the
weights, the p responses times those roots, then the active columns. Its *moments* have a line for each of
the q terms and then for each response, holding the products with the terms (lower triangle only).
"""

from __future__ import annotations

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import inlined
from spamtree.overheads import called
from spamtree.tree.polynomials import Terms

_BLOCK = 128
NEGLIGIBLE = 1e-8
"""If a fit leaves less than this share of a term or a response, the rest is taken for rounding."""


@called
def moments_of(frame: Floats, rows: Ints, terms: Terms, size: int, n_responses: int) -> Floats:
    """The moments of some rows in the first ``size`` active columns, with scrap past their edges."""
    n_terms = terms.counts[size]
    n_lines = n_terms + n_responses
    moments = np.zeros((n_lines + 1, n_terms + 3))
    block = np.empty((n_lines + 3 + size, min(_BLOCK, len(rows))))
    for first in range(0, len(rows), _BLOCK):
        count = min(_BLOCK, len(rows) - first)
        for line in range(1 + n_responses + (size if n_terms > 1 else 0)):
            target = 0 if line == 0 else n_terms + line - 1 + (3 if line > n_responses else 0)
            for i in range(count):
                block[target, i] = frame[line, np.uint64(rows[np.uint64(first + i)])]
        for term in range(1, n_terms):
            stem, column, values = block[terms.stem[term]], block[n_lines + 3 + terms.slot[term]], block[term]
            for i in range(count):
                values[i] = stem[i] * column[i]
        for a in range(0, n_lines, 2):
            for b in range(0, min(a + 2, n_terms), 4):
                _add_tile(block, count, a, b, moments)
    return moments


@inlined
def _add_tile(block: Floats, count: int, a: int, b: int, moments: Floats) -> None:
    """Two lines against four: eight products for six loads, which is what keeps the multipliers busy."""
    s0, s1, s2, s3 = moments[a, b], moments[a, b + 1], moments[a, b + 2], moments[a, b + 3]
    t0, t1, t2, t3 = moments[a + 1, b], moments[a + 1, b + 1], moments[a + 1, b + 2], moments[a + 1, b + 3]
    for i in range(count):
        u, v = block[a, i], block[a + 1, i]
        w0, w1, w2, w3 = block[b, i], block[b + 1, i], block[b + 2, i], block[b + 3, i]
        s0, s1, s2, s3 = s0 + u * w0, s1 + u * w1, s2 + u * w2, s3 + u * w3
        t0, t1, t2, t3 = t0 + v * w0, t1 + v * w1, t2 + v * w2, t3 + v * w3
    moments[a, b], moments[a, b + 1], moments[a, b + 2], moments[a, b + 3] = s0, s1, s2, s3
    moments[a + 1, b], moments[a + 1, b + 1], moments[a + 1, b + 2], moments[a + 1, b + 3] = t0, t1, t2, t3


@called
def factorise(moments: Floats, n_terms: int, n_responses: int) -> tuple[float, int]:
    """Cholesky in place. Returns the sum of squares that the terms explain, and how many are independent.

    The diagonal is left inverted, and is zero for a dependent term, so no fit is ever rank deficient.
    """
    explained, rank, last = 0.0, 0, n_terms + n_responses - 1
    for b in range(n_terms):
        pivot = moments[b, b]
        for c in range(b):
            pivot -= moments[b, c] ** 2
        is_independent = pivot > NEGLIGIBLE * moments[b, b]
        inverse = moments[b, b] = 1.0 / np.sqrt(pivot) if is_independent else 0.0
        rank += is_independent
        for a0 in range(b + 1, last + 1, 4):  # four lines at once share their loads of line b
            a1, a2, a3 = min(a0 + 1, last), min(a0 + 2, last), min(a0 + 3, last)
            s0, s1, s2, s3 = moments[a0, b], moments[a1, b], moments[a2, b], moments[a3, b]
            for c in range(b):
                shared = moments[b, c]
                s0, s1 = s0 - moments[a0, c] * shared, s1 - moments[a1, c] * shared
                s2, s3 = s2 - moments[a2, c] * shared, s3 - moments[a3, c] * shared
            moments[a0, b], moments[a1, b] = s0 * inverse, s1 * inverse
            moments[a2, b], moments[a3, b] = s2 * inverse, s3 * inverse
        for a in range(n_terms, last + 1):
            explained += moments[a, b] ** 2
    return explained, rank


@inlined
def back_substitute(factor: Floats, n_terms: int, n_responses: int) -> None:
    """Turn the responses' lines of a factor into their coefficients."""
    for line in range(n_terms, n_terms + n_responses):
        for a in range(n_terms - 1, -1, -1):
            coefficient = factor[line, a] * factor[a, a]
            factor[line, a] = coefficient
            for b in range(a):
                factor[line, b] -= coefficient * factor[a, b]


@called
def subtract_fit(frame: Floats, terms: Terms, n_terms: int, n_responses: int, solved: Floats) -> None:
    """Replace the frame's responses by their residuals, given coefficients from `back_substitute`."""
    block = np.empty((n_terms, min(_BLOCK, frame.shape[1])))
    for first in range(0, frame.shape[1], _BLOCK):
        count = min(_BLOCK, frame.shape[1] - first)
        for i in range(count):
            block[0, i] = frame[0, np.uint64(first + i)]
        for term in range(1, n_terms):
            stem, column = block[terms.stem[term]], frame[1 + n_responses + terms.slot[term], first:]
            for i in range(count):
                block[term, i] = stem[i] * column[i]
        for response in range(n_responses):
            residuals = frame[1 + response, first:]
            for term in range(n_terms):
                coefficient = solved[n_terms + response, term]
                for i in range(count):
                    residuals[i] -= coefficient * block[term, i]
