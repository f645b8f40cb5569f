"""EBIC with its price read from the data.

No one ``gamma`` suits all graphs: a high one loses most weak edges, and a low one finds hundreds in pure
noise. But a useless candidate lowers the deviance by a chi-squared on one degree of freedom, so we know how
many false ones any price lets in, and can choose the price that best balances precision and recall.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from spamtree.arrays import Floats, Ints
from spamtree.model_selection.grid import Descent, Grid
from spamtree.model_selection.information import naming_cost
from spamtree.model_selection.parallel import progress
from spamtree.model_selection.protocol import Fit, HasChanceRate, PathProblem
from spamtree.model_selection.result import Curve, Selection
from spamtree.model_selection.search import Search

# A model is in the running only if it is this many standard deviations larger than chance would make it.
_STANDARD_DEVIATIONS = 3.0
# These were set on simulated random, hub, band and scale-free graphs; the choice changes little near them.
_LARGEST_FALSE_SHARE = 0.7
_SIZE_EXPONENT = 0.4
_LEAST_SHARE_ADMITTED = 0.6


@dataclass(frozen=True, eq=False)
class AdaptiveEBIC(Grid):
    """EBIC at the ``gamma >= 0`` that maximises ``(k - f - sqrt(f)) / k^0.4``.

    Here k is the size of the model that EBIC then chooses, and f the number of false candidates expected in
    it, so this is about a geometric mean of precision and recall. The emptiest model stands unless f is below
    both ``0.7 k`` and ``k - 3 sqrt(f)``. It suits families whose deviance comes from an unpenalised refit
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
        # A false candidate must both pay the price and get past the penalty.
        paying, admitted = _paying_rates(problem, prices), [_chance_rate(problem, fits[i]) for i in points]
        rates = np.clip(admitted, _LEAST_SHARE_ADMITTED * paying, paying)
        false = np.maximum(problem.n_candidates - sizes[points], 1) * rates
        best = int(np.argmax(_worth(sizes[points], false)))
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
            paid, last_size = paid + (size - last_size) * _lowest_price(problem, fit), size
            fits.append(fit)
            deviances.append(problem.deviance(fit))
            descent.add(deviances[-1] + paid)
            if descent.points_needed == 0:
                break
        return fits, np.array(deviances)


def _worth(sizes: Ints, false: Floats) -> Floats:
    true = sizes - false
    is_credible = (true > _STANDARD_DEVIATIONS * np.sqrt(false)) & (false <= _LARGEST_FALSE_SHARE * sizes)
    return is_credible * (true - np.sqrt(false)) / np.maximum(sizes, 1) ** _SIZE_EXPONENT


def _chance_rate(problem: PathProblem, fit: Fit) -> float:
    return problem.chance_rate(fit) if isinstance(problem, HasChanceRate) else 1.0


def _bartlett(problem: PathProblem) -> float:
    """The factor that makes the deviance of one correlation chi-squared in small samples too."""
    return max(1 - 2.5 / problem.sample.total_weight, 0.05)


def _paying_rates(problem: PathProblem, prices: Floats) -> Floats:
    return special.chdtrc(1, prices * _bartlett(problem))


def _lowest_price(problem: PathProblem, fit: Fit) -> float:
    """That of BIC, or the one below which a model of this size would be mostly false."""
    size, bic = len(fit.selected), math.log(problem.sample.total_weight)
    rate = min(_LARGEST_FALSE_SHARE * max(size, 1) / max(problem.n_candidates - size, 1), 1.0)
    if _chance_rate(problem, fit) <= rate:
        rate = min(rate / _LEAST_SHARE_ADMITTED, 1.0)
    return max(bic, special.chdtri(1, rate) / _bartlett(problem))
