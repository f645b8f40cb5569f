"""Block coordinate descent on a quadratic model of the loss, with Anderson acceleration."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from spamtree.additive.solver.iterate import Iterate, Penalty
from spamtree.additive.solver.sweep import sweep
from spamtree.arrays import Floats, Ints

_MEMORY = 6
_FIRST_EPOCH = 3


class Quadratic(NamedTuple):
    """``sum residuals^2 / weights`` with the intercept profiled out, in a row for each output.

    ``residuals`` is the weighted working residual, and a row of ``weights`` may be one weight for all.
    ``centres`` and ``hessians`` are the blocks' feature means and Gram matrices under these weights.
    ``hessians`` is None when they are all the identity, and a block's step is then exact at once.
    """

    residuals: Floats
    weights: Floats
    centres: Floats
    hessians: Floats | None


class Descent:
    """Sweeps over an iterate's coefficients. Its predictor is left for the caller to bring up to date."""

    def __init__(self, iterate: Iterate) -> None:
        self._iterate = iterate
        self._roots = np.zeros(len(iterate.design.ranks))
        self._blocks = np.empty((4, len(iterate.predictor), iterate.design.packed.columns["width"].max()))
        self._generator = np.random.default_rng(0)

    def run(
        self,
        model: Quadratic,
        columns: Ints,
        penalty: Penalty,
        goal: float,
        reduction: float,
        max_sweeps: int,
    ) -> tuple[int, float]:
        """Sweep until the unrest falls to ``goal``, or by ``reduction``; return the sweeps and the unrest."""
        order, epoch, anderson = self._generator.permutation(columns), 0, None
        for count in range(1, max_sweeps + 1):
            unrest = self._sweep(model, order, penalty)
            goal = max(goal, reduction * unrest) if count == 1 else goal
            if unrest <= goal or count == max_sweeps:
                break
            # A fixed order crawls when all columns share a factor, and Anderson's method needs one. So
            # the order is drawn afresh for epochs that double in length.
            if count == 2 * epoch + _FIRST_EPOCH:
                order, epoch, anderson = self._generator.permutation(columns), count, None
            if count >= _FIRST_EPOCH:
                anderson = anderson or _Anderson(self._iterate, model, columns, penalty)
                anderson.accelerate()
        return count, unrest

    def _sweep(self, model: Quadratic, order: Ints, penalty: Penalty) -> float:
        iterate, totals = self._iterate, np.zeros(len(model.residuals))
        a, m = penalty.hilbert, penalty.empirical
        packed, work = iterate.design.packed, iterate.scratch
        unrest = sweep(
            packed,
            order,
            iterate.coefficients,
            model.residuals,
            totals,
            *model[1:],
            a,
            m,
            self._roots,
            work,
            self._blocks,
        )
        if len(packed.entry_rows):  # Listed columns leave the intercept's part of their steps until now.
            weights = np.broadcast_to(model.weights, model.residuals.shape)
            model.residuals[:] -= weights * (totals / weights.sum(axis=1))[:, None]
        return unrest


class _Anderson:
    """Jumps to the affine mixture of the last few sweeps' results whose moves cancel best, if it is lower."""

    def __init__(self, iterate: Iterate, model: Quadratic, columns: Ints, penalty: Penalty) -> None:
        self._iterate, self._model, self._columns, self._penalty = iterate, model, columns, penalty
        rows = np.arange(len(model.residuals))[:, None] * iterate.design.size
        self._places = (rows + iterate.design.positions(columns)).ravel()
        self._points, self._moves = np.empty((2, _MEMORY, len(self._places)))
        self._residuals = np.empty((_MEMORY, model.residuals.size))
        self._start: Floats | None = None
        self._count = 0

    def accelerate(self) -> None:
        """To be called after each sweep."""
        coefficients, residuals = self._iterate.coefficients, self._model.residuals.ravel()
        point = coefficients.take(self._places)
        start, self._start = self._start, point
        if start is None:
            return
        slot, self._count = self._count % _MEMORY, self._count + 1
        self._points[slot], self._moves[slot], self._residuals[slot] = point, point - start, residuals
        moves = self._moves[: self._count]
        if len(moves) < 2:
            return
        _, mixture, failure = dposv(moves.dot(moves.T), np.ones(len(moves)))
        if failure:
            return
        mixture /= mixture.sum()
        before, mixed = self._objective(), mixture.dot(self._points[: len(moves)])
        coefficients.put(self._places, mixed)
        np.dot(mixture, self._residuals[: len(moves)], out=residuals)
        if self._objective() < before and np.abs(mixture).max() < 1e4:  # Beyond that, rounding creeps in.
            self._start = mixed
        else:
            coefficients.put(self._places, point)
            residuals[:] = self._residuals[slot]

    def _objective(self) -> float:
        iterate, (residuals, weights, _, _) = self._iterate, self._model
        loss = np.vdot(residuals, residuals / weights)
        return loss + self._penalty.value(iterate.design, self._columns, iterate.coefficients)
