"""Newton steps on a fixed support, where the objective is smooth.

They finish what coordinate descent does slowly: correlated columns, related outputs, unpenalised columns.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import numpy as np
from scipy.linalg import solve_triangular

from spamtree.additive.bases.coded import Coded, GramCache, evaluate, gram, project, spans
from spamtree.additive.shapes import multipliers
from spamtree.additive.solver.iterate import Iterate, Penalty
from spamtree.additive.solver.shapes import Cones
from spamtree.arrays import Floats, Ints

MAX_UNKNOWNS = 4_000


class Newton:
    """Takes the steps for one design. The unknowns are the intercept and the blocks, output by output."""

    def __init__(self, iterate: Iterate, cones: Cones) -> None:
        self._iterate, self._cones = iterate, cones
        self._constant = Coded.constant(len(iterate.loss.shares))
        self._blocks: dict[int, Coded] = {}
        self._grams = GramCache(iterate.loss.shares)

    def cost(self, columns: Ints) -> float:
        """Roughly the nanoseconds that a step on these columns takes; inf if it is too large."""
        loss = self._iterate.loss
        n_outputs, n_rows = loss.y.shape
        size = 1 + int(self._iterate.design.ranks[columns].sum())
        if size * n_outputs > MAX_UNKNOWNS:
            return np.inf
        n_grams = 0.1 if loss.is_quadratic else n_outputs * (n_outputs + 1) / 2
        per_gram = min(n_rows * size * (size / 30 + 2), len(columns) ** 2 * (n_rows + 1e5) / 2)
        passes = len(columns) * (4e4 + 5 * n_rows * n_outputs)
        return 2e5 + passes + (size * n_outputs) ** 3 / 40 + n_grams * per_gram

    def step(self, columns: Ints, penalty: Penalty) -> float:
        """Take one step on these columns, none of them penalised and zero. Returns the predicted gain."""
        iterate = self._iterate
        self._blocks = {j: self._blocks.get(j) or iterate.design.coded(j) for j in columns.tolist()}
        blocks = [self._constant, *self._blocks.values()]
        positions = iterate.design.positions(columns)
        point = np.column_stack([np.zeros(len(iterate.predictor)), iterate.coefficients[:, positions]])
        index = np.arange(point.size).reshape(point.shape)
        places = {j: index[:, span] for j, span in zip(self._blocks, spans(blocks)[1:], strict=True)}
        descent = project(blocks, iterate.expansion.descent).ravel()
        hessian = self._loss_hessian(blocks)
        for j, place in places.items():
            self._add_norms(j, penalty, point.ravel(), place, descent, hessian)
        direction = self._direction(hessian, descent, point.ravel(), places).reshape(point.shape)
        origin = iterate.predictor

        def trial(length: float) -> tuple[Floats, Floats]:
            moved = point + length * direction
            for j, place in places.items():
                # A block that would pass through the corner at zero stops there.
                if penalty.weights[j] > 0 and np.vdot(moved.take(place), point.take(place)) < 0:
                    moved.put(place, 0.0)
            return moved[:, 1:], origin + evaluate(blocks, moved - point)

        moved = iterate.backtrack(penalty, iterate.objective(penalty), positions, trial)
        return float(direction.ravel() @ descent) if moved else 0.0

    def _loss_hessian(self, blocks: list[Coded]) -> Floats:
        iterate = self._iterate
        n_outputs, size = len(iterate.predictor), spans(blocks)[-1].stop
        hessian = np.zeros((n_outputs, size, n_outputs, size))
        for k, curvature in enumerate(iterate.expansion.curvature):
            hessian[k, :, k] = self._grams(blocks) if iterate.loss.is_quadratic else gram(blocks, curvature)
        couplings = iterate.loss.couplings(iterate.predictor)
        if couplings is not None:
            for k, other in combinations(range(n_outputs), 2):
                weights = iterate.loss.shares * couplings[k] * couplings[other]
                hessian[k, :, other] = hessian[other, :, k] = -gram(blocks, weights)
        return hessian.reshape(n_outputs * size, -1)

    def _add_norms(
        self, j: int, penalty: Penalty, point: Floats, place: Ints, descent: Floats, hessian: Floats
    ) -> None:
        inverse = np.tile(1 / self._iterate.design.eigenvalues(j), len(place))
        place = place.ravel()
        block, curvature = point[place], np.zeros((len(place), len(place)))
        for weight, metric in (penalty.hilbert[j], inverse), (penalty.empirical[j], np.ones(len(place))):
            if weight > 0:
                norm = np.sqrt(block**2 @ metric)
                slope = metric * block / norm
                descent[place] -= weight * slope
                curvature += weight / norm * (np.diag(metric) - np.outer(slope, slope))
        hessian[place[:, None], place] += curvature

    def _direction(
        self, hessian: Floats, descent: Floats, point: Floats, places: Mapping[int, Ints]
    ) -> Floats:
        # Duplicate columns make the Hessian singular, and so does a shift of all classes at once.
        hessian[np.diag_indices_from(hessian)] *= 1 + 1e-11
        hessian[np.diag_indices_from(hessian)] += 1e-12 * np.median(hessian.diagonal())
        try:
            factor = np.linalg.cholesky(hessian)
        except np.linalg.LinAlgError:
            return descent / np.abs(hessian).sum(axis=1)
        whitened = solve_triangular(factor, descent, lower=True, check_finite=False)
        rows = [
            _widened(self._cones.rows[j], output, len(point))
            for j in self._cones.among(np.array(list(places)))
            for output in places[j]
        ]
        if rows:
            normals = solve_triangular(factor, np.vstack(rows).T, lower=True, check_finite=False).T
            whitened += multipliers(whitened + factor.T @ point, normals) @ normals
        return solve_triangular(factor.T, whitened, check_finite=False)


def _widened(rows: Floats, place: Ints, size: int) -> Floats:
    wide = np.zeros((len(rows), size))
    wide[:, place] = rows
    return wide
