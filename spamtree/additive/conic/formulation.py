"""The penalised problem on some columns as cvxpy expressions, in units in which a solver is at ease.

The predictor is that of the intercept alone plus ``scale * (shift + coordinates U')``, and the objective is
divided by ``null_deviance``. So the variables and the objective are of order one, whatever the units of y.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csc_array

from spamtree.additive.bases.coded import Coded, gram, project
from spamtree.additive.bases.design import Design
from spamtree.additive.losses import Binomial, Huber, Loss, Multinomial, Poisson, Quantile
from spamtree.additive.solver.iterate import Iterate, Penalty
from spamtree.additive.solver.shapes import Cones
from spamtree.arrays import Floats, Ints

MAX_ENTRIES = 20_000_000
"""The most numbers in the dense part of a cone program. Solvers need a few hundred bytes for each."""


class Formulation:
    """The variables, the loss and the constraints that every cone program here starts from.

    Attributes
    ----------
    columns : the given columns, in the order of their coordinates.
    coordinates, shift : the variables, with a row for each output.
    """

    def __init__(self, design: Design, loss: Loss, cones: Cones, columns: Ints, weights: Floats) -> None:
        check_size(design, loss, columns)
        self._design, self._loss, self._cones, self._weights = design, loss, cones, weights
        # Penalised columns of equal rank lie side by side, so that one norm along an axis serves them all.
        self.columns = columns[np.lexsort((design.ranks[columns], weights[columns] == 0))]
        ends = np.cumsum(design.ranks[self.columns])
        self._starts = dict(
            zip(self.columns.tolist(), (ends - design.ranks[self.columns]).tolist(), strict=True)
        )
        self._start = loss.start()
        self.origin = (self._start - loss.offset) @ loss.shares
        self.null_deviance = float(loss.deviances(self._start).sum()) or 1.0
        spread = float((np.abs(loss.y - self._start) @ loss.shares).max())
        self.scale = (spread or 1.0) if loss.link == "identity" else 1.0
        self._point = cp.Variable((len(loss.y), 1 + int(design.ranks[columns].sum())))
        self.shift, self.coordinates = self._point[:, 0], self._point[:, 1:]
        self._blocks = [Coded.constant(len(loss.shares)), *map(design.coded, self.columns.tolist())]
        self.constraints = [
            self.block(j) @ cones.rows[j].T >= 0 for j in cones.among(columns) if len(cones.rows[j])
        ]
        if isinstance(loss, Multinomial):  # Otherwise a shift of all classes at once would be free.
            self.constraints.append(cp.sum(self._point, axis=0) == 0)
        self._deviance = self._sum_of_squares() if loss.is_quadratic else self._sum_over_rows()

    def block(self, j: int) -> cp.Expression:
        """The coordinates of one column."""
        return self._point[:, self._span(j)]

    def objective(self, alpha: Any, rho: Any) -> cp.Expression:
        """The loss and the penalties, which are numbers or parameters in the user's units.

        One that is None is left out: a cone that costs nothing is unbounded, which solvers dislike.
        """
        penalised = self.columns[self._weights[self.columns] > 0]
        prices, total = self._weights * (self.scale / self.null_deviance), self._deviance
        for multiplier, is_hilbert in (alpha, False), (rho, True):
            for group, norms in self.norms(penalised, is_hilbert) if multiplier is not None else ():
                total = total + multiplier * (prices[group] @ norms)
        return total

    def norms(self, columns: Ints, is_hilbert: bool) -> Iterator[tuple[Ints, cp.Expression]]:
        """Runs of equal rank among neighbouring columns, each with the vector of its norms."""
        ranks = self._design.ranks
        for group in np.split(columns, np.flatnonzero(np.diff(ranks[columns])) + 1) if len(columns) else []:
            positions, first = self._design.positions(group), 1 + self._starts[group[0]]
            blocks = self._point[:, first : first + len(positions)]
            if is_hilbert:
                factors = self._design.packed.eigenvalues[positions] ** -0.5
                blocks = cp.multiply(np.broadcast_to(factors, blocks.shape), blocks)
            yield group, cp.norm(cp.reshape(blocks, (-1, len(group)), order="F"), axis=0)

    @property
    def values(self) -> Floats:
        """The variables' values: the shift, then the coordinates."""
        return np.asarray(self._point.value)

    @values.setter
    def values(self, values: Floats) -> None:
        self._point.value = values

    def hold_shapes(self) -> None:
        """Project the variables on the shapes, which a solver meets only to its tolerance."""
        values = self.values.copy()
        for j in self._cones.among(self.columns):
            values[:, self._span(j)] = self._cones.step(j, values[:, self._span(j)], 0.0, 0.0)[0]
        self.values = values

    def solution(self) -> tuple[Floats, Floats]:
        """The coordinates and the intercept that the variables hold, in the loss's units."""
        values = self.scale * self.values
        return values[:, 1:], self.origin + values[:, 0]

    def slopes(self) -> Floats:
        """The solver's multipliers for the rows: the downward slope of half of each one's deviance."""
        return self._link.dual_value * self.null_deviance / (2 * self.scale * self._loss.shares)

    def scores(self) -> Floats:
        """The downward slope of half the loss in the coordinates, as the solver sees it."""
        if self._loss.is_quadratic:
            descent = -self._residuals.value @ self._root * (self.null_deviance / self.scale)
        else:
            descent = np.array([project(self._blocks, row) for row in self.slopes() * self._loss.shares])
        return descent[:, 1:]

    def _span(self, j: int) -> slice:
        return slice(1 + self._starts[j], 1 + self._starts[j] + int(self._design.ranks[j]))

    def _sum_of_squares(self) -> cp.Expression:
        """Squared error needs only a triangular root of the Gram matrix of the columns and the responses."""
        loss, size = self._loss, self._point.shape[1]
        blocks = [*self._blocks, Coded(((loss.y - self._start) / self.scale).T)]
        if len(loss.shares) < size / 2:
            root = np.hstack([block.rows(slice(None)) for block in blocks]) * np.sqrt(loss.shares)[:, None]
        else:
            triangle, pivots, rank, _ = dpstrf(gram(blocks, loss.shares))
            root = np.triu(triangle[:rank])[:, np.argsort(pivots)]
        root = root * (self.scale / np.sqrt(self.null_deviance))
        self._root = root[:, :size]
        self._residuals = self._point @ csc_array(self._root.T) - root[:, size:].T
        return cp.sum_squares(self._residuals)

    def _sum_over_rows(self) -> cp.Expression:
        """Any other loss. The move is a variable of its own, so that the dense matrix appears only once."""
        loss, start = self._loss, self._start
        move = cp.Variable(start.shape)
        features = np.hstack([block.rows(slice(None)) for block in self._blocks])
        self._link = move == self._point @ features.T
        self.constraints.append(self._link)
        return cp.sum(_row_deviances(loss, start, move, self.scale) @ (loss.shares / self.null_deviance))


def stated_objective(iterate: Iterate, penalty: Penalty) -> float:
    """The objective of the loss itself, where the iterate's own may be that of a smooth stand-in."""
    deviance = float(iterate.loss.deviances(iterate.predictor).sum())
    return deviance + penalty.value(iterate.design, iterate.working, iterate.coefficients)


def check_size(design: Design, loss: Loss, columns: Ints) -> None:
    """Refuse a program that a conic solver would need many gigabytes or many hours for."""
    (n_outputs, n_rows), size = loss.y.shape, 1 + int(design.ranks[columns].sum())
    entries = n_outputs * size * (min(n_rows, size) if loss.is_quadratic else n_rows)
    if entries > MAX_ENTRIES:
        raise ValueError(
            f"A cone program on {len(columns):,} columns and {n_rows:,} rows would hold {entries:,} numbers, "
            f"and the limit is {MAX_ENTRIES:,}. Use solver='native', or fewer columns or a lower n_basis."
        )


def _row_deviances(loss: Loss, start: Floats, move: cp.Variable, scale: float) -> Any:
    """Each row's deviance at the predictor ``start + scale * move``, with a row for each output or one."""
    if isinstance(loss, Huber):
        residuals = (loss.y - start) / scale - move
        limits = loss.threshold[:, 0] / scale
        return scale**2 * cp.vstack([cp.huber(residuals[k], limit) for k, limit in enumerate(limits)])
    if isinstance(loss, Quantile):
        residuals = (loss.y - start) / scale - move
        return 2 * scale * (cp.pos(residuals) + (loss.quantile - 1) * residuals)
    if isinstance(loss, Poisson):
        means = np.exp(start)
        change = cp.multiply(means, cp.exp(move) - 1) - cp.multiply(loss.y, move)
        return 2 * change + loss.deviances(start)[:, None]
    if isinstance(loss, Binomial):
        return 2 * (cp.logistic(start + move) - cp.multiply(loss.y, start + move))
    return 2 * (cp.log_sum_exp(start + move, axis=0) - cp.sum(cp.multiply(loss.y, start + move), axis=0))
