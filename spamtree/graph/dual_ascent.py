"""Row-by-row ascent on the dual of the graphical lasso, for one block of a correlation matrix S."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.compiling import compiled, inlined
from spamtree.graph.components import node_runs
from spamtree.graph.lasso import solve_lasso
from spamtree.graph.penalties import largest_ratio
from spamtree.graph.precision import Precision, log_determinant

# Blocks up to this size are solved far past the tolerance, which costs next to nothing.
_SMALL = 128
_OVER_RELAXATION = 1.4
# Past this size memory sets the pace, so the first sweeps use a copy of W in single precision. They end
# before the typical change of an entry falls to rounding.
_OUT_OF_CACHE = 500
_MOST_SINGLE_SWEEPS = 30
_LEAST_SINGLE_CHANGE = 1e-7
_ROUNDING = float(np.finfo(np.float32).eps)


class Solution(NamedTuple):
    precision: Precision
    objective: float
    gap: float
    n_sweeps: int


class DualAscent:
    """Improves the dual point ``covariance`` and each row's lasso ``coef`` in place."""

    def __init__(
        self, correlation: Floats, weights: Floats, alpha: float, covariance: Floats, coef: Floats
    ) -> None:
        self.alpha = alpha
        self._correlation, self._weights = correlation, weights
        self._covariance, self._coef = covariance, coef
        self._diagonal = np.ones(len(correlation))

    def solve(self, tol: float, max_iter: int, careful: bool = False) -> Solution | None:
        """Sweep until the gap is small. None if W stops being positive definite.

        Loose lassos and over-relaxed steps save most of the work; ``careful`` does without both.
        """
        d = len(self._correlation)
        goal = d * max(tol if d > _SMALL else 1e-4 * tol, 1e-14)
        accuracy, relaxation = 1e-12 if careful else 0.003 * self.alpha + 1e-12, 1.0
        # The gap is about this multiple of a sweep's squared change, and costs too much to check each time.
        gap_per_change, last_change = 0.0, np.inf
        is_single = d > _OUT_OF_CACHE and accuracy > 100 * _LEAST_SINGLE_CHANGE
        working = self._covariance.astype(np.float32) if is_single else self._covariance
        for sweep in range(1, max_iter + 1):
            change = self._sweep(working, accuracy, relaxation) + 1e-300
            if not np.isfinite(change):
                return None
            if sweep == _MOST_SINGLE_SWEEPS or np.sqrt(change) / d < _LEAST_SINGLE_CHANGE:
                working = self._unrounded(working)
            rate = change / last_change
            if rate > 0.1 and not careful:
                relaxation = _OVER_RELAXATION
            expected = change * (gap_per_change or (min(1.0, 4 * rate) if sweep > 1 else 0.05))
            if expected <= goal or sweep == max_iter:
                self._unrounded(working)
                solution = self._certify(sweep)
                is_stuck = max(np.sqrt(change) / d, accuracy) < 1e-14
                if solution.gap <= goal or sweep == max_iter or is_stuck:
                    return solution if np.isfinite(solution.gap) else None
                gap_per_change = min(solution.gap / change, 1e6)
            accuracy, last_change = max(min(accuracy, 0.3 * np.sqrt(change) / d), 1e-15), change
        return None

    def solve_from_inside(self, null: Floats, tol: float, max_iter: int) -> Solution:
        """Start between S and ``null``, the dual point of the emptiest model, which is positive definite."""
        top = largest_ratio(self._correlation - null, self._weights)
        share = self.alpha / top if self.alpha < top else 1.0
        for careful in (False, True):
            self._restart(null, share)
            if (solution := self.solve(tol, max_iter, careful)) is not None:
                return solution
        raise ValueError(
            f"alpha={round(self.alpha, 100):g} is too small: the correlation matrix is singular, so the "
            "graphical lasso has no solution that floating point can hold. Raise alpha."
        )

    def _restart(self, null: Floats, share: float) -> None:
        self._covariance[:] = self._correlation + share * (null - self._correlation)
        self._coef[:] = 0.0

    def _sweep(self, covariance: Floats, accuracy: float, relaxation: float) -> float:
        d, change = len(self._correlation), 0.0
        arrays = self._correlation, self._weights, covariance, self._coef, self._diagonal
        for first, last in node_runs(d, np.count_nonzero(self._coef[:: d // 8 + 1]) / 8 or min(d, 300)):
            change += _update_rows(*arrays, self.alpha, accuracy, relaxation, first, last)
            if not np.isfinite(change):
                break
        return change

    def _unrounded(self, working: Floats) -> Floats:
        """Bring W up to date with the copy that was swept, and return it."""
        if working is not self._covariance:
            _restore(self._correlation, self._weights, self.alpha, working, self._covariance)
        return self._covariance

    def _certify(self, n_sweeps: int) -> Solution:
        """P is the mean of the two versions that the rows give of each entry, where both are non-zero."""
        d, coef, diagonal = len(self._correlation), self._coef, self._diagonal
        used = coef != 0
        pairs = np.flatnonzero(np.triu(used & used.T))
        rows, columns = np.divmod(pairs, d)
        values = (coef.take(pairs) * diagonal[rows] + coef.take(columns * d + rows) * diagonal[columns]) / -2
        precision = Precision.definite(diagonal.copy(), pairs, values)
        weights = self._weights.take(precision.pairs) if len(self._weights) > 1 else 1.0
        penalty = 2 * self.alpha * float(np.sum(weights * np.abs(precision.values)))
        objective = precision.loss(self._correlation) + penalty
        gap = max(objective - log_determinant(self._covariance) - d, 0.0)
        return Solution(precision, objective, gap, n_sweeps)


@compiled
def extrapolate(
    correlation: Floats,
    weights: Floats,
    alpha: float,
    onward: float,
    covariance: Floats,
    coef: Floats,
    old_covariance: Floats,
    old_coef: Floats,
) -> None:
    """Continue the last step of the path by ``onward`` times its length, within the box and the signs."""
    for j in range(len(correlation)):
        center, weight = correlation[j], weights[j % len(weights)]
        row, old = covariance[j], old_covariance[j]
        for k in range(len(row)):
            guess, old[k] = row[k] + onward * (row[k] - old[k]), row[k]
            row[k] = max(center[k] - alpha * weight[k], min(center[k] + alpha * weight[k], guess))
        row[j] = 1.0
        row, old = coef[j], old_coef[j]
        for k in range(len(row)):
            guess, old[k] = row[k] + onward * (row[k] - old[k]), row[k]
            row[k] = guess if guess * row[k] > 0.0 else 0.0


@compiled
def _restore(correlation: Floats, weights: Floats, alpha: float, rounded: Floats, covariance: Floats) -> None:
    """Widen W to double precision. Entries within rounding of the box's wall go back onto it."""
    for j in range(len(correlation)):
        center, weight, source, row = correlation[j], weights[j % len(weights)], rounded[j], covariance[j]
        for k in range(len(row)):
            offset, bound = source[k] - center[k], alpha * weight[k]
            is_on_wall = abs(offset) + _ROUNDING * abs(source[k]) >= bound
            row[k] = center[k] + (np.copysign(bound, offset) if is_on_wall else offset)
        row[j] = 1.0


@compiled
def _update_rows(
    correlation: Floats,
    weights: Floats,
    covariance: Floats,
    all_coef: Floats,
    diagonal: Floats,
    alpha: float,
    accuracy: float,
    relaxation: float,
    first: int,
    last: int,
) -> float:
    """Solve for these rows of W in turn. Return the squared change, or inf if W is not positive definite."""
    d, change = len(correlation), 0.0
    members, coef, penalty, fitted = np.empty(d, np.int32), np.empty(d), np.empty(d), np.empty(d)
    for j in range(first, last):
        target, weight, row, dense = correlation[j], weights[j % len(weights)], covariance[j], all_coef[j]
        for k in range(d):
            penalty[k] = alpha * weight[k]
        penalty[j] = np.inf
        size = _take_working_set(dense, row, target, penalty, members, coef)
        # A slight violation is clipped below and enters in the next sweep, which saves a second solve.
        size = solve_lasso(covariance, target, penalty, members, coef, size, accuracy, 20 * accuracy, fitted)
        variance = 1.0
        for i in range(size):
            k, wall = members[i], 1.0 if coef[i] > 0.0 else -1.0
            variance -= coef[i] * (target[k] - wall * penalty[k])
            # Exactly on the wall, even if the lasso is loose: the gap is then of second order in the error.
            dense[k], fitted[k] = coef[i], target[k] - wall * penalty[k]
            row[k], change = fitted[k], change + (fitted[k] - row[k]) ** 2
        if not 1e-12 < variance < 2.0:
            return np.inf
        diagonal[j], fitted[j] = 1.0 / variance, 1.0
        for k in range(d):
            value = row[k] + relaxation * (fitted[k] - row[k])
            value = max(target[k] - penalty[k], min(target[k] + penalty[k], value))
            row[k], change = value, change + (value - row[k]) ** 2
        for k in range(d):
            covariance[k, j] = row[k]
    return change


@inlined
def _take_working_set(
    dense: Floats, row: Floats, target: Floats, penalty: Floats, members: Ints, coef: Floats
) -> int:
    """Move a row's coefficients out of ``dense``, and return how many variables to start with."""
    size = 0
    for k in range(len(dense)):
        # An entry that another row has pushed to the box's wall is likely to enter here too.
        members[size], coef[size] = k, dense[k]
        size += (dense[k] != 0.0) | (abs(row[k] - target[k]) + _ROUNDING >= penalty[k])
        dense[k] = 0.0
    return size
