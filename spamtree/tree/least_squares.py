"""Polynomial least squares from moments.

A cell's rows are held as a *frame*, with one line of the array for each quantity: the square roots of the
weights, the p responses times those roots, then the active columns. Its *moments* have a line for each of
the q terms and then for each response, holding the products with the terms (lower triangle only).
"""

from __future__ import annotations

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled
from spamtree.tree.polynomials import Terms

_BLOCK = 128
# A term is left out when the terms before it explain all but this share of it.
_DEPENDENT = 1e-10


@compiled
def moments_of(frame: Floats, rows: Ints, terms: Terms, size: int, n_responses: int) -> Floats:
    """The moments of some rows in the first ``size`` active columns, with scrap past their edges."""
    n_terms = terms.counts[size]
    n_lines = n_terms + n_responses
    moments = np.zeros((n_lines + 1, n_terms + 3))
    block = np.zeros((n_lines + 3 + size, min(_BLOCK, len(rows))))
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


@compiled
def _add_tile(block: Floats, count: int, a: int, b: int, moments: Floats) -> None:
    """Two lines against four: eight products for six loads, which is what keeps the multipliers busy."""
    s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
    for i in range(count):
        u, v = block[a, i], block[a + 1, i]
        w0, w1, w2, w3 = block[b, i], block[b + 1, i], block[b + 2, i], block[b + 3, i]
        s0, s1, s2, s3 = s0 + u * w0, s1 + u * w1, s2 + u * w2, s3 + u * w3
        t0, t1, t2, t3 = t0 + v * w0, t1 + v * w1, t2 + v * w2, t3 + v * w3
    for offset, total in enumerate((s0, s1, s2, s3, t0, t1, t2, t3)):
        moments[a + offset // 4, b + offset % 4] += total


@compiled
def factorise(moments: Floats, n_terms: int, n_responses: int) -> tuple[float, int]:
    """Cholesky in place. Returns the sum of squares that the terms explain, and how many are independent.

    The diagonal is left inverted, and is zero for a dependent term, so no fit is ever rank deficient.
    """
    explained, rank = 0.0, 0
    for a in range(n_terms + n_responses):
        length = 0.0
        for b in range(min(a, n_terms)):
            rest = moments[a, b]
            for c in range(b):
                rest -= moments[a, c] * moments[b, c]
            moments[a, b] = rest * moments[b, b]
            length += moments[a, b] ** 2
        if a >= n_terms:
            explained += length
        elif moments[a, a] - length > _DEPENDENT * moments[a, a]:
            moments[a, a] = 1.0 / np.sqrt(moments[a, a] - length)
            rank += 1
        else:
            moments[a, a] = 0.0
    return explained, rank


@compiled
def back_substitute(factor: Floats, n_terms: int, n_responses: int) -> None:
    """Turn the responses' lines of a factor into their coefficients."""
    for line in range(n_terms, n_terms + n_responses):
        for a in range(n_terms - 1, -1, -1):
            coefficient = factor[line, a] * factor[a, a]
            factor[line, a] = coefficient
            for b in range(a):
                factor[line, b] -= coefficient * factor[a, b]


@compiled
def subtract_fit(frame: Floats, terms: Terms, n_terms: int, n_responses: int, solved: Floats) -> None:
    """Replace the frame's responses by their residuals, given coefficients from `back_substitute`."""
    block = np.zeros((n_terms, min(_BLOCK, frame.shape[1])))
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
