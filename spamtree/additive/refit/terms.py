"""The pieces of a refit: each is one column's basis, at the training rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from spamtree.additive.bases.basis import Basis
from spamtree.additive.bases.coded import Coded
from spamtree.additive.bases.features import Features, Precision
from spamtree.additive.shapes import inequalities
from spamtree.arrays import Bools, Floats, Ints

MAX_DIRECTIONS = 256


@dataclass(frozen=True, eq=False)
class Term:
    """Directions ``first`` to ``stop`` of a column, centred at ``means``.

    Each of its ``groups`` of features, given by their sizes, is smoothed by a weight of its own: the
    trend, the curvature and a gap. ``variances`` sums each group's training variances, and ``is_curved``
    tells which is the curvature. ``constraints`` are rows A with ``A c >= 0`` for its coefficients.
    """

    column: int
    first: int
    stop: int
    basis: Basis
    means: Floats
    coded: Coded
    groups: Ints
    variances: Floats
    is_curved: Bools
    constraints: Floats


class Terms:
    """Makes each term once. With ``may_grow``, a column's basis can be doubled again and again."""

    def __init__(self, features: Features, precision: Precision, may_grow: bool) -> None:
        self.features, self.precision, self.may_grow = features, precision, may_grow
        self.constant = Coded.constant(features.table.n_rows)
        self._made: dict[tuple[int, int], Term] = {}
        self._bands: dict[Term, Term] = {}

    def get(self, j: int, stop: int = 0) -> Term:
        """A column's own basis, or one of ``stop`` directions."""
        if (j, stop) not in self._made:
            self._made[j, stop] = self._make(j, 0, stop)
        return self._made[j, stop]

    def next_band(self, term: Term) -> Term | None:
        """The directions that would double a basis, if its column has enough distinct values to need them."""
        features, j = self.features, term.column
        if not self.may_grow or features.is_factor[j] or j in features.shapes or term.stop >= MAX_DIRECTIONS:
            return None
        if term.stop >= min(
            int(np.count_nonzero(features.levels.shares[j])), features.levels.total_weight / 4
        ):
            return None
        if term not in self._bands:
            self._bands[term] = self._make(j, term.stop, min(2 * term.stop, MAX_DIRECTIONS))
        return self._bands[term] if self._bands[term].basis.width else None

    def is_lengthened(self, term: Term) -> bool:
        """Whether a term has more directions than its column's own basis."""
        return term.basis.width > self.features.basis(term.column).width

    def forget_all_but(self, terms: tuple[Term, ...]) -> None:
        """Free the memory of other terms."""
        self._made = {key: term for key, term in self._made.items() if term in terms}
        self._bands = {term: self._bands[term] for term in terms if term in self._bands}

    def _make(self, j: int, first: int, stop: int) -> Term:
        features = self.features
        basis = features.basis(j, first, stop)
        coded = features.coded(j, basis, self.precision)
        shares = features.levels.row_shares
        means = coded.project(shares)
        is_numeric, is_first = not features.is_factor[j], first == 0
        gap = int(is_first and is_numeric and features.levels.has_gaps[j])
        trend = int(is_first and is_numeric and features.kernels[j].has_trend and features.n_basis != "full")
        sizes = np.array([trend, basis.width - trend - gap, gap])
        groups, shapes = sizes[sizes > 0], features.shapes.get(j)
        constraints = inequalities(basis, shapes) if shapes else np.zeros((0, basis.width))
        centred = Coded(np.subtract(coded.table, means, order="C"), coded.codes)
        return Term(
            j,
            first,
            first + basis.width - gap,
            basis,
            means,
            centred,
            groups,
            np.add.reduceat(centred.totals(shares) @ centred.table**2, np.cumsum(groups) - groups),
            np.flatnonzero(sizes) == 1,
            constraints,
        )
