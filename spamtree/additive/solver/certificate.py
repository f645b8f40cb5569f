"""The duality gap, and the columns outside the working set that break optimality.

The dual point is the loss's downward slope, shrunk until every column's score ``z = U' slope`` lies in its
dual ball. U has orthonormal columns, so a score moves no further than the slope does: a column that was
far inside its ball needs no new pass over the rows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from spamtree.additive.solver.iterate import Iterate, Penalty
from spamtree.additive.solver.passes import score_columns
from spamtree.additive.solver.shapes import Cones
from spamtree.additive.solver.shrinkage import measure_distances, measure_gauges
from spamtree.arrays import Floats, Ints

_CELLS_PER_CALL = 500_000_000


class Gap(NamedTuple):
    """The duality gap, the part of it that is due to a smooth stand-in for the loss, and the columns
    whose scores lie outside their dual balls."""

    total: float
    of_stand_in: float
    outside: Ints


class Certifier:
    """Keeps the last score of each of the penalised ``columns``, and how far it may have drifted since."""

    def __init__(self, iterate: Iterate, columns: Ints, cones: Cones) -> None:
        self._iterate, self._columns, self._cones = iterate, columns, cones
        n_columns = len(iterate.design.ranks)
        self._scores = np.zeros_like(iterate.coefficients)
        self._descent = iterate.expansion.descent
        self._drifts = np.full(n_columns, np.inf)
        self._roots, self._distances = np.zeros(n_columns), np.zeros(n_columns)
        self._is_scored = False

    def suspects(self, penalty: Penalty, margin: float) -> Ints:
        """Columns whose last score would be outside if the penalty were ``margin`` times as large."""
        if not self._is_scored or self._cones.rows:
            self._rescore(self._columns[np.isinf(self._drifts[self._columns])], penalty)
            self._is_scored = True
        self._measure(self._columns, margin * penalty.hilbert)
        return self._columns[self._distances[self._columns] > margin * penalty.empirical[self._columns]]

    def strongest(self, columns: Ints, count: int, penalty: Penalty) -> Ints:
        """The ``count`` of these columns that were furthest outside."""
        if len(columns) <= count:
            return columns
        excess = penalty.empirical[columns] - self._distances[columns]
        return columns[np.argpartition(excess, count)[:count]]

    def gap(self, penalty: Penalty, active: Ints) -> Gap:
        """The gap at the iterate. ``suspects`` must have seen this penalty first."""
        iterate = self._iterate
        design, descent, shares = iterate.design, iterate.expansion.descent, iterate.loss.shares
        move = descent - self._descent
        self._drifts += math.sqrt(np.vdot(move, move / shares))
        self._descent = descent
        self._drifts[active] = np.inf
        is_doubtful = self._distances + self._drifts > penalty.empirical
        doubtful = self._columns[is_doubtful[self._columns]]
        self._rescore(doubtful, penalty)
        self._measure(doubtful, penalty.hilbert)
        outside = doubtful[self._distances[doubtful] > penalty.empirical[doubtful]]
        growth = max(self._gauges(outside, penalty).tolist(), default=1.0)
        reached = 2 * np.vdot(self._scores, iterate.coefficients) / growth
        of_penalty = penalty.value(design, active, iterate.coefficients) - float(reached)
        of_loss = iterate.loss.slack(iterate.predictor, descent / (shares * growth))
        of_stand_in = iterate.loss.stand_in_gap(iterate.predictor, iterate.expansion)
        return Gap(max(of_loss + of_penalty, 0.0), of_stand_in, outside)

    def entry_alphas(self, weights: Floats, rho: float, rho_ratio: float, columns: Ints | None) -> Floats:
        """The ``alpha`` at which each column would leave zero, given ``rho`` or a ``rho_ratio`` to alpha."""
        alphas = np.zeros(len(weights))
        columns, penalty = self._columns if columns is None else columns, Penalty(0.0, rho, weights)
        self._rescore(columns, penalty)
        self._measure(columns, penalty.hilbert)
        rounding = 1e-12 * math.sqrt(np.vdot(self._descent, self._descent / self._iterate.loss.shares))
        columns = columns[self._distances[columns] > rounding]
        alphas[columns] = 2 * self._distances[columns] / weights[columns]
        if rho_ratio > 0 and len(columns):
            smallest = 1e-9 * alphas.max() / (1 + rho_ratio)
            penalty = Penalty(smallest, smallest * rho_ratio, weights)
            alphas[columns] = smallest * self._gauges(columns, penalty)
        return alphas

    def _rescore(self, columns: Ints, penalty: Penalty) -> None:
        iterate = self._iterate
        design, totals = iterate.design, self._descent.sum(axis=1)
        stride = max(_CELLS_PER_CALL // self._descent.size, 1)
        for first in range(0, len(columns), stride):
            chunk = columns[first : first + stride]
            score_columns(
                design.packed, chunk, self._descent, totals, design.centres, iterate.scratch, self._scores
            )
        self._drifts[columns] = 0
        for j in self._cones.among(columns):
            # A shape's multipliers move the score, and fit only this penalty.
            span = design.span(j)
            self._scores[:, span] += self._cones.reaction(iterate, j, self._scores[:, span], penalty)
            self._drifts[j] = np.inf

    def _measure(self, columns: Ints, a: Floats) -> None:
        packed, scratch = self._iterate.design.packed, self._iterate.scratch[0]
        measure_distances(packed, columns, self._scores, a, self._roots, scratch, self._distances)

    def _gauges(self, columns: Ints, penalty: Penalty) -> Floats:
        packed, scratch = self._iterate.design.packed, self._iterate.scratch[0]
        a, m = penalty.hilbert, penalty.empirical
        return measure_gauges(packed, columns, self._scores, a, m, self._roots, scratch)
