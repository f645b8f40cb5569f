"""A point of the penalised problem, as the back ends move it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from spamtree.additive.bases.coded import Coded, evaluate
from spamtree.additive.bases.design import Design
from spamtree.additive.losses import Expansion, Loss
from spamtree.additive.solver.shrinkage import half_penalty, nonzero_columns
from spamtree.arrays import Floats, Ints

_MAX_HALVINGS = 30


class Penalty:
    """``sum_j weights_j (rho ||f_j||_H + alpha ||f_j||_n)``.

    The solvers halve it, as they do the loss: ``hilbert`` and ``empirical`` are each column's a and m.
    """

    def __init__(self, alpha: float, rho: float, weights: Floats) -> None:
        self.alpha, self.rho, self.weights = alpha, rho, weights
        self.hilbert, self.empirical = rho / 2 * weights, alpha / 2 * weights

    def value(self, design: Design, columns: Ints, coefficients: Floats) -> float:
        """The penalty of these columns, not halved."""
        records, eigenvalues = design.packed.columns, design.packed.eigenvalues
        return 2 * half_penalty(records, eigenvalues, columns, coefficients, self.hilbert, self.empirical)


class Iterate:
    """Coefficients in the design's coordinates and the predictor, each with a row for each output.

    The predictor includes the offset and the intercept. Only ``working`` columns may be non-zero.
    """

    def __init__(self, design: Design, loss: Loss) -> None:
        self.design, self.loss = design, loss
        self.coefficients = np.zeros((len(loss.y), design.size))
        self.working: Ints = np.zeros(0, dtype=np.int64)
        self.scratch = design.scratch()
        self.move(loss.start())

    def move(self, predictor: Floats, expansion: Expansion | None = None) -> None:
        """Take the predictor that goes with new coefficients."""
        self.predictor, self._expansion = predictor, expansion

    @property
    def expansion(self) -> Expansion:
        """The loss's second-order terms here."""
        if self._expansion is None:
            self._expansion = self.loss.expand(self.predictor)
        return self._expansion

    @property
    def intercept(self) -> Floats:
        """The predictor's mean beyond the offset, since every component has mean zero."""
        return (self.predictor - self.loss.offset) @ self.loss.shares

    @property
    def active(self) -> Ints:
        """The columns that are not zero."""
        return self.working[nonzero_columns(self.design.packed.columns, self.working, self.coefficients)]

    def objective(self, penalty: Penalty) -> float:
        """The objective that the expansion belongs to."""
        return self.expansion.deviance + penalty.value(self.design, self.working, self.coefficients)

    def assign(self, columns: Ints, values: Floats, intercept: Floats) -> None:
        """Jump to the point where ``columns`` have ``values`` side by side, and all others are zero."""
        self.coefficients[:] = 0
        self.coefficients[:, self.design.positions(columns)] = values
        self.working = np.union1d(self.working, columns)
        blocks = [Coded.constant(len(self.loss.shares)), *map(self.design.coded, columns.tolist())]
        rows = np.column_stack([intercept, values])
        self.move(evaluate(blocks, rows) + self.loss.offset)

    def backtrack(
        self,
        penalty: Penalty,
        before: float,
        positions: Ints,
        trial: Callable[[float], tuple[Floats, Floats]],
    ) -> bool:
        """Move to the first of ``trial(1)``, ``trial(1/2)``, ... whose objective is not above ``before``.

        A trial gives the coefficients at ``positions`` and the predictor. Returns whether one was found.
        """
        origin = self.coefficients[:, positions], self.predictor, self._expansion
        for halvings in range(_MAX_HALVINGS):
            self.coefficients[:, positions], predictor = trial(0.5**halvings)
            self.move(predictor)
            if self.objective(penalty) <= before + 1e-13 * abs(before):
                return True
        self.coefficients[:, positions] = origin[0]
        self.move(*origin[1:])
        return False


class Backend(Protocol):
    """A way to solve the problem on the working set. One serves one design, along a whole path."""

    def improve(self, iterate: Iterate, penalty: Penalty, goal: float) -> float:
        """Move towards the optimum, leaving exact zeros, until an estimate of the gap falls to ``goal``.

        Returns the estimate. It need only be proportional to the gap: the caller learns the factor.
        """
