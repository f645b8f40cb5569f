"""EBIC with its price read from the data.

No one ``gamma`` suits all graphs: a high one loses most weak edges, and a low one finds hundreds in pure
noise. But a useless candidate lowers the deviance by a chi-squared on one degree of freedom, so we know how
many false ones any price lets in, and can lower the price for as long as it admits clearly more than those.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from spamtree.arrays import Floats
from spamtree.model_selection.grid import Descent, Grid
from spamtree.model_selection.information import naming_cost
from spamtree.model_selection.parallel import progress
from spamtree.model_selection.protocol import Fit, PathProblem
from spamtree.model_selection.result import Curve, Selection
from spamtree.model_selection.search import Search

# Set on simulated random, hub, band and scale-free graphs; the choice changes little near these values.
_STANDARD_DEVIATIONS = 3.0
_LARGEST_FALSE_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class AdaptiveEBIC(Grid):
    """EBIC at the ``gamma >= 0`` that maximises ``k - f - 3 sqrt(f)``.

    Here k is the size of the model that EBIC then chooses, and f the number of false candidates expected at
    that price, which may not exceed 0.6 k. It suits families whose deviance comes from an unpenalised refit
    with one parameter for each candidate, as the copula graph's does. Only the first variant is used.
    """

    patience: int | None = 4

    def choose(self, problem: PathProblem, search: Search) -> Selection:
        fits, deviances = self._walk(problem, search)
        sizes = np.array([len(fit.selected) for fit in fits])
        log_n, naming = math.log(max(problem.sample.total_weight, 2.0)), max(naming_cost(problem), 1.0)
        prices = np.arange(log_n + 4 * naming + 10, log_n, -0.1)
        winners = np.argmin(deviances + prices[:, None] * sizes, axis=1)
        points, first, count = np.unique(winners, return_index=True, return_counts=True)
        # A point wins over a range of prices. Its last entrants paid about the middle of a narrow one.
        prices = prices[first + np.minimum(count // 2, 15)]
        false = _expected_false(problem, prices, sizes[points])
        worth = sizes[points] - false - _STANDARD_DEVIATIONS * np.sqrt(false)
        best = int(np.argmax(worth.clip(min=0) * (false <= _LARGEST_FALSE_SHARE * sizes[points])))
        scores, fit = deviances + prices[best] * sizes, fits[points[best]]
        alphas = np.array([fit.alpha for fit in fits])
        curve = Curve(search.variants[0], alphas, scores, sizes, int(points[best]))
        details = {"gamma": float(prices[best] - log_n) / (2 * naming), "expected_false": float(false[best])}
        name = f"EBIC with an adaptive gamma of {details['gamma']:.2f}"
        return Selection(name, "EBIC", fit.alpha, curve.lowest, [curve], 0, fit, details=details)

    def _walk(self, problem: PathProblem, search: Search) -> tuple[list[Fit], Floats]:
        """Go down the path until new candidates no longer pay the lowest price that could be chosen."""
        variant = search.variants[0]
        alphas = search.alphas(self, problem, variant).tolist()
        descent = Descent(self, negligible=0.5)
        fits, deviances, paid, last_size = [], [], 0.0, 0
        for fit in progress(problem.solve(alphas, variant), search.verbose, "EBIC"):
            size = len(fit.selected)
            paid, last_size = paid + (size - last_size) * _lowest_price(problem, size), size
            fits.append(fit)
            deviances.append(problem.deviance(fit))
            descent.add(deviances[-1] + paid)
            if descent.points_needed == 0:
                break
        return fits, np.array(deviances)


def _bartlett(problem: PathProblem) -> float:
    """The factor that makes the deviance of one correlation chi-squared in small samples too."""
    return max(1 - 2.5 / problem.sample.total_weight, 0.05)


def _expected_false(problem: PathProblem, prices: Floats, sizes: Floats) -> Floats:
    return np.maximum(problem.n_candidates - sizes, 1) * special.chdtrc(1, prices * _bartlett(problem))


def _lowest_price(problem: PathProblem, size: int) -> float:
    tail = min(_LARGEST_FALSE_SHARE * max(size, 1) / max(problem.n_candidates - size, 1), 1.0)
    return max(math.log(problem.sample.total_weight), special.chdtri(1, tail) / _bartlett(problem))
