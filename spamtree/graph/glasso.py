"""The graphical lasso: minimise ``tr(S P) - log det P + alpha sum_{j != k} w_jk |P_jk|``.

Its dual maximises ``log det W + d`` over the box ``|W_jk - S_jk| <= alpha w_jk`` with a unit diagonal. We
ascend the dual a row at a time, each row a lasso (Friedman, Hastie and Tibshirani, 2008), build P from the
lassos' coefficients, and stop on the gap between the two objectives.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spamtree.arrays import Floats, Ints
from spamtree.graph.components import independent_parts
from spamtree.graph.dual_ascent import DualAscent, Solution, extrapolate
from spamtree.graph.penalties import forced_pairs, largest_ratio
from spamtree.graph.precision import Precision
from spamtree.graph.refit import complete


@dataclass(frozen=True, eq=False)
class GlassoFit:
    """The solution at one penalty."""

    alpha: float
    precision: Precision
    objective: float
    gap: float
    n_sweeps: int

    @property
    def selected(self) -> Ints:
        return self.precision.pairs


class Glasso:
    """The problem for one positive semi-definite correlation matrix."""

    def __init__(self, correlation: Floats, weights: Floats) -> None:
        self._correlation, self._weights = correlation, weights

    @cached_property
    def _null_covariance(self) -> Floats | None:
        """W at the top of the path, if unpenalised pairs make it other than the identity."""
        forced = forced_pairs(self._weights)
        if not len(forced):
            return None
        covariance, fit = complete(self._correlation, forced, ridge=1e-9, tol=1e-12)
        if fit.variances.min() < 1e-7:
            raise ValueError(
                "The columns joined by penalty_weights of 0 are linearly dependent, so the graphical lasso "
                "has no solution. Give those pairs a small positive weight."
            )
        return covariance

    @cached_property
    def top(self) -> float:
        """The smallest ``alpha`` at which only the unpenalised pairs are in use."""
        null = self._null_covariance
        return largest_ratio(self._correlation if null is None else self._correlation - null, self._weights)

    def path(self, alphas: Iterable[float], tol: float, max_iter: int) -> Iterator[GlassoFit]:
        """Solve at each penalty in turn, until the gap is at most ``tol`` times the number of columns."""
        d = len(self._correlation)
        # W and the lassos' coefficients at the last penalty, then at the one before it.
        state: list[Floats] = [np.eye(d), np.zeros((d, d)), np.eye(d), np.zeros((d, d))]
        parts: list[Ints] = []
        last = before = np.nan
        for alpha in alphas:
            if not (parts and len(parts[0]) == d and alpha <= last):
                # Pairs with |S| below their penalty never join two components, so the split is exact.
                linked = np.abs(self._correlation) > max(alpha, 1e-300) * self._weights
                parts = independent_parts(np.flatnonzero(linked), d)
            onward = min((last - alpha) / (before - last), 1.5) if before > last > alpha else 0.0
            onward = onward if alpha > last / 2 else np.nan
            solutions = [self._solve_part(nodes, state, alpha, onward, tol, max_iter) for nodes in parts]
            precision = Precision.from_blocks(d, zip(parts, (s.precision for s in solutions), strict=True))
            objective = d - sum(map(len, parts)) + sum(solution.objective for solution in solutions)
            before, last = last, alpha
            n_sweeps = max((solution.n_sweeps for solution in solutions), default=1)
            yield GlassoFit(
                alpha, precision, objective, sum(solution.gap for solution in solutions), n_sweeps
            )

    def _solve_part(
        self, nodes: Ints, state: list[Floats], alpha: float, onward: float, tol: float, max_iter: int
    ) -> Solution:
        """Start from the path's trend; if that fails or ``onward`` is NaN, from inside the box."""
        is_whole = len(nodes) == len(self._correlation)
        part = np.s_[:, :] if is_whole else np.ix_(nodes, nodes)
        correlation, local = self._correlation[part], [matrix[part] for matrix in state]
        weights = self._weights[part] if len(self._weights) > 1 else np.ones((1, len(nodes)))
        ascent = DualAscent(correlation, weights, max(alpha, 1e-300), local[0], local[1])
        solution = None
        if not np.isnan(onward):
            extrapolate(correlation, weights, ascent.alpha, onward, *local)
            solution = ascent.solve(tol, max_iter)
        if solution is None:
            null = np.eye(len(nodes)) if self._null_covariance is None else self._null_covariance[part]
            solution = ascent.solve_from_inside(null, tol, max_iter)
            local[2][:], local[3][:] = local[:2]
        if not is_whole:
            for matrix, block in zip(state, local, strict=True):
                matrix[part] = block
        return solution
