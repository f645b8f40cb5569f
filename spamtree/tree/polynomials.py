"""The monomials of a leaf, in an order that makes those of fewer columns a prefix."""

from __future__ import annotations

from functools import cache
from itertools import combinations_with_replacement
from math import comb
from typing import NamedTuple

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.overheads import called

MAX_TERMS = 130
MAX_ACTIVE = 60
"""A set of a cell's active columns is held in the bits of one integer."""


class Terms(NamedTuple):
    """Term 0 is the constant, and term ``t`` is term ``stem[t]`` times active column ``slot[t]``."""

    stem: Ints
    slot: Ints
    uses: Ints
    """The slots that each term involves, as bits."""
    product: Ints
    """``product[t, s]`` is term ``t`` times slot ``s``, where the degree allows it."""
    counts: Ints
    """``counts[r]`` terms involve only the first ``r`` slots."""


@cache
def max_active(degree: int) -> int:
    """How many columns a leaf of this degree can hold."""
    return max(size for size in range(MAX_ACTIVE + 1) if comb(size + degree, degree) <= MAX_TERMS)


@cache
def monomials(degree: int) -> list[tuple[int, ...]]:
    """Each term as the sorted slots that it multiplies."""
    return [()] + [
        (*others, slot)
        for slot in range(max_active(degree))
        for power in range(degree)
        for others in combinations_with_replacement(range(slot + 1), power)
    ]


@cache
def terms_of(degree: int) -> Terms:
    """The tables for polynomials of a total degree."""
    terms, slots = monomials(degree), range(max_active(degree))
    position = {term: index for index, term in enumerate(terms)}
    return Terms(
        stem=np.array([position[term[:-1]] for term in terms]),
        slot=np.array([term[-1] if term else 0 for term in terms]),
        uses=np.array([sum(1 << slot for slot in set(term)) for term in terms]),
        product=np.array([[position.get(tuple(sorted((*term, s))), -1) for s in slots] for term in terms]),
        counts=np.array([comb(size + degree, degree) for size in range(len(slots) + 1)]),
    )


@called
def substitute(terms: Terms, n_terms: int, lines: Floats, old: Floats, new: Floats) -> None:
    """Add to ``new`` the polynomials ``old``, with each variable u replaced by ``lines[0] + lines[1] * u``.

    Polynomials are rows of coefficients, one row for each response.
    """
    images = np.zeros((n_terms, n_terms))
    images[0, 0] = 1.0
    for term in range(1, n_terms):
        stem, slot = terms.stem[term], terms.slot[term]
        for part in range(stem + 1):
            share = images[stem, part]
            if share != 0.0:
                images[term, part] += share * lines[0, slot]
                images[term, terms.product[part, slot]] += share * lines[1, slot]
    for response in range(len(old)):
        for term in range(n_terms):
            for part in range(term + 1):
                new[response, part] += old[response, term] * images[term, part]
